"""The marginal likelihood of a model, and its course along a strength."""

from typing import Any

from bayesreg.guards.arguments import Array
from bayesreg.records.base import Record, record


@record
class Evidence(Record):
    """The probability of the responses under a model, averaged over its prior.

    Attributes
    ----------
    log, se : float
        Its logarithm, and the Monte Carlo standard error of that.
    reliable : bool
        False if the error may be larger than ``se``.
    sensitivity : float
        About how much ``log`` would rise if the coefficients' prior were twice as wide.
    flat : str
        What has a flat prior, and so counts with density 1. Only models that agree in this can be compared.

    Examples
    --------
    >>> import bayesreg as br
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> round(br.Model(X, y, br.Laplace()).sample(seed=0).evidence().log)
    -2409
    """

    log: float
    se: float
    reliable: bool
    sensitivity: float
    flat: str
    scored: str  # A digest of the observations.

    def __repr__(self) -> str:
        flat = f"; flat, with density 1: {self.flat}" * bool(self.flat)
        return f"Evidence(log {self.log:.2f} +- {self.se:.2f}{', UNRELIABLE' * (not self.reliable)}{flat})"


@record
class EvidencePath(Record):
    """The evidence at each of several strengths, in the prior's own units.

    Attributes
    ----------
    strengths, log, se : (k,) array
    best : Model
        At ``best_strength``, the peak of a smooth curve through those.
    interval : (float, float)
        The strengths whose log evidence is within 1.92 of the peak's. An end beyond the grid is 0 or infinite.
    learned : array
        Posterior draws of the strength, when it is learned instead.

    Examples
    --------
    >>> import bayesreg as br
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> path = br.Model(X, y, br.Laplace(units="noise"), standardize=False).evidence_path()
    >>> round(path.best_strength, 2)
    0.24
    """

    strengths: Array
    log: Array
    se: Array
    best: Any
    best_strength: float
    interval: tuple[float, float]
    learned: Array
    name: str  # Of the strength.
    units: str
    for_cv: tuple[Any, Any, float] | None  # The model, its block, and what takes penalty units to the prior's own.

    def plot(self, ax: Any = None) -> Any:
        """The evidence, with the strengths that it, learning and cross-validation choose. It runs the last of those.

        Parameters
        ----------
        ax : matplotlib Axes, optional

        Returns
        -------
        matplotlib Axes

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> ax = br.Model(X, y, br.Laplace()).evidence_path().plot()
        """
        from bayesreg.plots.paths import plot_evidence

        if self.for_cv is None:
            return plot_evidence(self, None, ax)
        model, block, to_own = self.for_cv
        chosen = {row.name: row.value for row in model.cv(block=block).best.prior.strengths}
        return plot_evidence(self, to_own * chosen[self.name], ax)

    def __repr__(self) -> str:
        (low, high), at_edge = self.interval, self.best_strength in (self.strengths.min(), self.strengths.max())
        return (
            f"EvidencePath({self.strengths.size} strengths in {self.units} units: highest at {self.name} = "
            f"{self.best_strength:.3g}{', the edge of the grid' * at_edge}, 95% interval {low:.3g} to {high:.3g})"
        )
