"""Blocks of coefficients, each with its own prior."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesreg.core.changes import Change
from bayesreg.guards.arguments import Array


@dataclass(frozen=True, eq=False)
class Block:
    """``prior`` acts on these ``columns``, and has one center and factor for each, or one for all.

    Its strengths are called "<name>_l1" and so on, or plain "l1" if the name is empty.
    """

    name: str
    columns: Array
    prior: Any

    def named(self, strength: str) -> str:
        return f"{self.name}_{strength}" if self.name else strength


class Variables(NamedTuple):
    """What a block's density is a function of: u = (coef - center) * sd or, after a ``change``, v."""

    factor: Array
    lower: Array
    upper: Array
    change: Change | None = None

    @classmethod
    def unbounded(cls, factor: Array, change: Change | None = None) -> "Variables":
        return cls(factor, np.full(factor.size, -np.inf), np.full(factor.size, np.inf), change)

    @property
    def bounded(self) -> Array:
        return np.isfinite(self.lower) | np.isfinite(self.upper)


@dataclass(frozen=True, eq=False)
class PlacedBlock:
    """A block as the algorithms see it: a run of the internal coefficients u, and the prior of just those."""

    name: str
    span: slice
    prior: Any
    factor: Array
