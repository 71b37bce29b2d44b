"""Modes over a range of strengths, and the choice among them by cross-validation."""

from functools import cached_property
from typing import Any

import numpy as np

from bayesreg import arguments
from bayesreg.analysis.printing import cross_validation_text, path_text
from bayesreg.arguments import Array
from bayesreg.records import CrossValidationRecord, PathRecord
from bayesreg.results.face import Face, reads_from


@reads_from("record")
class Path(Face[PathRecord]):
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

    strengths: Array
    coef: Array
    optimality: Array
    converged: Array
    local: bool
    mean: Array | None
    lower: Array | None
    upper: Array | None

    @property
    def intercept(self) -> Array:
        return self.record.intercept if self.record.setting.has_intercept else np.zeros(self.record.intercept.shape)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.record.setting.encoding.names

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

        return plot_modes(self.record, {} if chosen is None else {"chosen": arguments.positive("chosen", chosen)}, ax)

    def __repr__(self) -> str:
        return path_text(self.record)


@reads_from("record", besides=("best", "one_se"))
class CrossValidation(Face[CrossValidationRecord]):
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

    def __init__(self, record: CrossValidationRecord, best: Any, one_se: Any) -> None:
        self._set(record=record, best=best, one_se=one_se)

    @cached_property
    def path(self) -> Path:
        return Path(self.record.path)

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

        return plot_error_curve(self.record, ax)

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

        return plot_modes(self.record.path, self.record.marks, ax)

    def __repr__(self) -> str:
        return cross_validation_text(self.record)
