"""Leave-one-out estimates of predictive accuracy, and the comparison of models by them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from bayesreg.analysis.selection.loo import LooRecord, arviz_loo, loo_text, rank_models
from bayesreg.arguments import Array
from bayesreg.results.face import Face, reads_from

if TYPE_CHECKING:
    import pandas as pd


@reads_from("record")
class Loo(Face[LooRecord]):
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

    def __repr__(self) -> str:
        return loo_text(self.record)


def compare_models(posteriors: Mapping[Any, Any]) -> "pd.DataFrame":
    """Rank posteriors of the same responses by their leave-one-out accuracy. No figure is rounded.

    They need the same rows and weights, and "gaussian" compares with no family of counts or classes.

    Parameters
    ----------
    posteriors : dict
        By name: posteriors, the results of their ``loo()``, or ArviZ data with the log likelihood of one variable.

    Returns
    -------
    pandas.DataFrame
        Best first: ``rank``, ``elpd``, ``se``, ``p``, the difference from the best ``elpd_diff`` and its standard
        error ``dse``, the stacking ``weight``, and whether Pareto k gave a ``warning``.

    References
    ----------
    Vehtari, Gelman and Gabry (2017). Practical Bayesian model evaluation using leave-one-out cross-validation and WAIC.
    Statistics and Computing 27, 1413-1432.

    Examples
    --------
    >>> import bayesreg as br
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> post = br.Model(X, y).sample(seed=0)
    >>> small = br.Model(X[["age"]], y, br.Flat()).sample(seed=0)
    >>> br.compare_models({"age alone": small, "all": post}).index.tolist()
    ['all', 'age alone']
    """
    if not isinstance(posteriors, Mapping) or len(posteriors) < 2:
        raise ValueError(
            f"posteriors must be a dict of two or more, as in {{'a': post1, 'b': post2}}; got {posteriors!r}"
        )
    for name, fit in posteriors.items():
        if not isinstance(fit, Loo) and not hasattr(fit, "loo") and not _is_arviz(fit):
            raise TypeError(f"posteriors[{name!r}] must be the result of model.sample() or pm.sample(), got {fit!r}")
    records = {
        name: arviz_loo(name, fit) if _is_arviz(fit) else (fit if isinstance(fit, Loo) else fit.loo()).record
        for name, fit in posteriors.items()
    }
    return rank_models(records)


def _is_arviz(fit: Any) -> bool:
    return hasattr(fit, "posterior") or hasattr(fit, "log_likelihood")
