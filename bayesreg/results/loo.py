"""Leave-one-out estimates of predictive accuracy, and the ranking of models by them or by their evidence."""

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.analysis.selection.loo import arviz_loo
from bayesreg.analysis.selection.psis import stacking_weights, total_and_error
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.records.base import Record, record
from bayesreg.results.evidence import Evidence

if TYPE_CHECKING:
    import pandas as pd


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


def compare_models(posteriors: Mapping[Any, Any], by: str = "loo") -> "pd.DataFrame":
    """Rank posteriors of the same responses, by their leave-one-out accuracy or their evidence.

    They need the same rows and weights, and "gaussian" compares with no family of counts or classes.

    Parameters
    ----------
    posteriors : dict
        By name: posteriors, the results of their ``loo()`` or ``evidence()``, or for "loo" ArviZ data with the log
        likelihood of one variable.
    by : {"loo", "evidence"}
        LOO asks how well each predicts once it has been fitted. The evidence asks how well its prior predicted these
        rows, so it depends far more on that prior.

    Returns
    -------
    pandas.DataFrame
        Best first: ``rank``, ``elpd``, ``se``, ``p``, the difference from the best ``elpd_diff`` and its standard
        error ``dse``, the stacking ``weight``, and whether Pareto k gave a ``warning``. By the evidence:
        ``rank``, ``log_evidence``, ``se``, the ``bayes_factor`` against the best, the ``probability`` of each model if
        all were equally likely before, ``sensitivity`` to the prior, and a ``warning`` for an unreliable estimate.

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
    if arguments.choice("by", by, ("loo", "evidence")) == "evidence":
        return _rank_by_evidence({name: _evidence(name, fit) for name, fit in posteriors.items()})
    for name, fit in posteriors.items():
        if not isinstance(fit, Loo) and not hasattr(fit, "loo") and not _is_arviz(fit):
            raise TypeError(f"posteriors[{name!r}] must be the result of model.sample() or pm.sample(), got {fit!r}")
    records = {
        name: Loo(**arviz_loo(name, fit)) if _is_arviz(fit) else fit if isinstance(fit, Loo) else fit.loo()
        for name, fit in posteriors.items()
    }
    return _rank_models(records)


def _is_arviz(fit: Any) -> bool:
    return hasattr(fit, "posterior") or hasattr(fit, "log_likelihood")


def _why_incomparable(one: Loo, other: Loo) -> str:
    """Empty if both score the same observations, and both by probabilities or both by densities."""
    if {one.discrete, other.discrete} == {True, False}:
        return (
            f"their families are {one.family!r} and {other.family!r}, and a density, which changes with "
            "the units of y, is no match for a probability. Compare their errors on held-out rows instead"
        )
    (y, counts, _), (other_y, other_counts, _) = one.observations, other.observations
    # ArviZ data without observed_data can be matched only by their number.
    same_y = y.shape == other_y.shape and not (np.abs(y - other_y) > 1e-6 * np.ptp(y)).any()
    if same_y and np.allclose(counts, other_counts, rtol=1e-6, atol=0):
        return ""
    if one.event and other.event and one.event != other.event:
        return f"they have different y, with{one.event[1:]} and{other.event[1:]}; give both the same event="
    if same_y or y.shape != other_y.shape:
        return (
            f"they were fitted to different y or weights, which make {counts.sum():,.6g} and "
            f"{other_counts.sum():,.6g} observations; use the same rows, with the same weights, frequency or trials"
        )
    return (
        "they were fitted to different y; use the same rows in the same order. If one y is a function of the other, "
        "such as its logarithm, their densities are in different units: compare their errors on held-out rows instead"
    )


def _rank_models(results: Mapping[Any, Loo]) -> "pd.DataFrame":
    import pandas as pd

    names = sorted(results, key=lambda name: -results[name].elpd)
    _, counts, best = results[names[0]].observations
    for first, name in itertools.combinations(names, 2):
        if cause := _why_incomparable(results[first], results[name]):
            raise ValueError(f"{first!r} and {name!r} cannot be compared: {cause}")
    left_out = np.array([results[name].observations[2] for name in names])
    differences, errors = np.array([total_and_error(values - best, counts) for values in left_out]).T
    table: dict[str, Any] = {"rank": range(len(names))}
    table |= {field: [getattr(results[name], field) for name in names] for field in ("elpd", "se", "p")}
    table |= {"elpd_diff": differences, "dse": errors, "weight": stacking_weights(left_out, counts)}
    return pd.DataFrame(table | {"warning": [results[name].warning for name in names]}, index=names)


def _evidence(name: Any, fit: Any) -> Evidence:
    if not isinstance(fit, Evidence) and not hasattr(type(fit), "evidence"):
        raise TypeError(f"posteriors[{name!r}] must be the result of model.sample() or of its evidence(), got {fit!r}")
    return fit if isinstance(fit, Evidence) else fit.evidence()


def _rank_by_evidence(results: Mapping[Any, Evidence]) -> "pd.DataFrame":
    from bayesreg.rendering.frames import NotedFrame

    names = sorted(results, key=lambda name: -results[name].log)
    each = [results[name] for name in names]
    for name, other in zip(names, each, strict=True):
        pair = f"{names[0]!r} and {name!r} cannot be compared by their evidence"
        if other.scored != each[0].scored:
            raise ValueError(
                f"{pair}: they have different rows, y or frequencies, or one has a density where the other has a "
                "probability. Fit both to the same rows, or compare their errors on held-out ones"
            )
        if other.flat != each[0].flat:
            raise ValueError(
                f"{pair}: a flat prior cancels only if both have it, but the first is flat in "
                f"{each[0].flat or 'nothing'} "
                f"and the second in {other.flat or 'nothing'}. Give those proper priors, as with intercept_prior=, or "
                f"use "
                "by='loo'"
            )
    log, se, slopes = np.array([(own.log, own.se, own.sensitivity) for own in each]).T
    factors = np.exp(log - log[0])
    table = {"rank": range(len(names)), "log_evidence": log, "se": se, "bayes_factor": factors}
    table |= {"probability": factors / factors.sum(), "sensitivity": slopes}
    frame = NotedFrame(table | {"warning": [not own.reliable for own in each]}, index=names)
    frame.attrs["note"] = (
        "The evidence scores each prior's prediction of these rows, where LOO scores the fitted model's prediction of "
        "new ones. So it depends on the prior: one twice as wide would add about its sensitivity to a log evidence, "
        f"here at most {np.abs(slopes).max():.2g} in size, beside a lead of {log[0] - log[1]:.2g}."
    )
    return frame
