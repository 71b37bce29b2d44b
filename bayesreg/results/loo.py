"""Leave-one-out estimates of predictive accuracy."""

from typing import TYPE_CHECKING

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.records.base import Record, record

if TYPE_CHECKING:
    pass


@record
class Loo(Record):
    """The expected log predictive density of new data like the old. Larger is better.

    Attributes
    ----------
    elpd, se : float
        The estimate and its standard error: sqrt(n) times the observations' standard deviation, with divisor n.
    p : float
        The effective number of parameters.
    elpd_i, pareto_k : (n,) arrays
        Each row's part of ``elpd``, and its diagnostic: the part is unreliable if this exceeds ``good_k``.
    warning : bool
        Whether any does that matters: a row whose density hardly changes when it is left out does not.
    """

    elpd: float
    se: float
    p: float
    elpd_i: Array
    pareto_k: Array
    good_k: float
    warning: bool
    observations: Array  # Rows: each distinct observation's response, count and left-out density.
    doubtful: int  # The rows that set ``warning``.
    family: str
    discrete: bool | None  # Whether it scores probabilities and not densities, if that is known.
    event: str  # As a note for printouts.

    def __repr__(self) -> str:
        harmless = np.sum(self.pareto_k > self.good_k) - self.doubtful
        return (
            f"Loo(elpd {self.elpd:.2f} +- {self.se:.2f}, {self.p:.1f} effective parameters, "
            f"{self.doubtful} of {self.pareto_k.size} rows with Pareto k above {self.good_k:.2f}"
            f"{f' besides {harmless} that hardly change elpd' if harmless else ''}{self.event})"
        )
