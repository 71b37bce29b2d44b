"""Modes over a range of strengths, and the choice among them by cross-validation."""

from typing import Any

import numpy as np

from bayesreg.analysis.printing import cross_validation_text, path_text
from bayesreg.analysis.short_tables import cross_validation_table, path_table
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.records.base import Record, record
from bayesreg.records.training import Training


@record
class Path(Record):
    """The mode at each of k strengths, and the posterior too if it was asked for.

    Attributes
    ----------
    strengths : (k,) array
        In penalty units; for an elastic net, l1 + l2.
    coef : (k, p) array, or (k, classes, p)
    intercept, optimality, converged : (k,) arrays
    local : bool
        As for a single mode.
    mean, lower, upper : (k, p) arrays or None
        The posterior mean and 95% interval.
    """

    training: Training
    strengths: Array
    coef: Array
    level: Array  # As for a mode.
    optimality: Array
    converged: Array
    local: bool
    mean: Array | None = None
    lower: Array | None = None
    upper: Array | None = None

    @property
    def intercept(self) -> Array:
        return self.level if self.training.has_intercept else np.zeros(self.coef.shape[:-1])

    @property
    def nonzero(self) -> Array:
        return np.sum(self.coef != self.training.centers_and_factors()[0], axis=tuple(range(1, self.coef.ndim)))

    @property
    def influence(self) -> Array:
        # This is how much each column moves the linear predictor, on average over the path.
        moved = np.abs(self.coef - self.training.centers_and_factors()[0]).mean(axis=0)
        return np.ravel(moved * np.sqrt(self.training.column_variance))

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.training.encoding.names

    def plot(self, ax: Any = None, *, chosen: float | None = None) -> Any:
        """Each coefficient against the strength, with any posterior bands; ``chosen`` marks a strength.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default those of a new figure.
        chosen : float, optional

        Returns
        -------
        matplotlib Axes

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = br.Model(X, y, br.Laplace(900), standardize=True)
        >>> model.path().plot(chosen=900).get_xscale()
        'log'
        """
        from bayesreg.plots.paths import plot_modes

        return plot_modes(self, {} if chosen is None else {"chosen": arguments.positive("chosen", chosen)}, ax)

    def __repr__(self) -> str:
        return path_text(self)

    def _repr_html_(self) -> str:
        return path_table(self).html()


@record
class CrossValidation(Record):
    """Held-out error along a path, and the strengths that it picks.

    Attributes
    ----------
    best, one_se : Model
        The model at the strength with the least error (or largest AUC), and at the largest strength within one
        standard error of it.
    best_strength, one_se_strength : float
    l1_ratio : float or None
        The best mix, if mixes were given. The arrays below are for that mix.
    strengths, error, se : (k,) arrays
        The mean over folds of what ``scoring`` measures, and its standard error. With "auc" it is the AUC itself.
        Where rows differ in weight, folds count by their weight. The standard error of a log loss leaves out the
        entropy of proportions, which no fit changes. The deviance of rates is that of their counts.
    fold_error : (k, folds) array
    path : Path
        The modes on all the rows.
    """

    best: Any
    one_se: Any
    best_strength: float
    one_se_strength: float
    l1_ratio: float | None
    strengths: Array
    error: Array
    se: Array
    fold_error: Array
    path: Path
    others: dict[float, tuple[Array, Array]]  # The strengths and errors of the other mixes.
    measure: str  # What ``error`` holds.
    larger_is_better: bool
    groups: int  # 0 if none were given.
    edge: str  # A sentence, if the end of the grid made the choice.

    @property
    def marks(self) -> dict[str, float]:
        return {"best": self.best_strength, "one standard error": self.one_se_strength}

    @property
    def quantity(self) -> str:
        return self.measure + " (larger is better)" * self.larger_is_better

    def plot(self, ax: Any = None) -> Any:
        """The error curve, with both choices marked.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default those of a new figure.

        Returns
        -------
        matplotlib Axes

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = br.Model(X, y, br.Laplace(900), standardize=True)
        >>> model.cv(5).plot().get_ylabel()
        'held-out mean squared error'
        """
        from bayesreg.plots.paths import plot_error_curve

        return plot_error_curve(self, ax)

    def plot_path(self, ax: Any = None) -> Any:
        """The path, with both choices marked.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default those of a new figure.

        Returns
        -------
        matplotlib Axes

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = br.Model(X, y, br.Laplace(900), standardize=True)
        >>> model.cv(5).plot_path().get_xscale()
        'log'
        """
        from bayesreg.plots.paths import plot_modes

        return plot_modes(self.path, self.marks, ax)

    def __repr__(self) -> str:
        return cross_validation_text(self)

    def _repr_html_(self) -> str:
        return cross_validation_table(self).html()
