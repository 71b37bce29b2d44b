"""Blocks of coefficients, each with its own prior."""

from dataclasses import dataclass
from typing import Any

from bayesreg.arguments import Array


@dataclass(frozen=True, eq=False)
class Block:
    """``prior`` acts on these ``columns``, and has one center and factor for each, or one for all.

    Its strengths are called "<name>_l1" and so on, or plain "l1" if the name is empty.
    """

    name: str
    columns: Array
    prior: Any


@dataclass(frozen=True, eq=False)
class PlacedBlock:
    """A block as the algorithms see it: a run of the internal coefficients u."""

    name: str
    span: slice
    prior: Any
    factor: Array
