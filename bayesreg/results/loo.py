"""Leave-one-out estimates of predictive accuracy, and the comparison of models by them."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.arguments import Array, Immutable
from bayesreg.families import FAMILIES
from bayesreg.inputs.dataset import Dataset
from bayesreg.results.prediction import FlatDraws, predictor_chunks
from bayesreg.selection.counts import as_counts, warn_if_uncounted
from bayesreg.selection.loo import left_out_density, matters, stacking_weights, total_and_error

if TYPE_CHECKING:
    import pandas as pd

_FEWEST_DRAWS = 100
_MOST_NAMED = 3


class Loo(Immutable):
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
    _observations: Array  # Rows: each distinct observation's response, count and left-out density.
    _doubtful: int  # The rows that set ``warning``.
    _family: str
    _event: str  # As a note for printouts.

    def __init__(self, **attributes: Any) -> None:
        self._set(**attributes)

    def __repr__(self) -> str:
        harmless = np.sum(self.pareto_k > self.good_k) - self._doubtful
        return (
            f"Loo(elpd {self.elpd:.2f} +- {self.se:.2f}, {self.p:.1f} effective parameters, "
            f"{self._doubtful} of {self.pareto_k.size} rows with Pareto k above {self.good_k:.2f}"
            f"{f' besides {harmless} that hardly change elpd' if harmless else ''}{self._event})"
        )


def leave_one_out(data: Dataset, draws: FlatDraws, relative_ess: float, event: str = "") -> Loo:
    if draws.intercept.size < _FEWEST_DRAWS:
        raise ValueError(f"loo needs at least {_FEWEST_DRAWS} draws in all, got {draws.intercept.size}; sample more")
    warn_if_uncounted(data, "loo")
    data = as_counts(data)
    rows, y, counts = data.family.observations(data.y, data.weights)
    left_out, kept_in, shapes = np.empty((3, rows.size))
    for chunk, eta in predictor_chunks(draws, data.X, data.offset_or_zeros):
        part = slice(*np.searchsorted(rows, [chunk.start, chunk.stop]))
        if rows[part].size:
            eta = eta.T[rows[part] - chunk.start]
            log_likelihood = data.family.log_likelihood(eta, y[part, None], np.ones(1), draws.sigma)
            left_out[part], kept_in[part], shapes[part] = left_out_density(log_likelihood, counts[part], relative_ess)

    pareto_k = np.where(data.weights > 0, -np.inf, 0.0)
    np.maximum.at(pareto_k, rows, shapes)
    good_k = min(1 - 1 / math.log10(draws.intercept.size), 0.7)
    leaned_on = np.bincount(rows, (kept_in - left_out) * ((shapes > good_k) & matters(kept_in, left_out)), data.y.size)
    if doubtful := np.count_nonzero(leaned_on):
        named = [
            f"{data.name_row(i)} with k = {pareto_k[i]:.2f}"
            for i in np.argsort(-leaned_on)[: min(doubtful, _MOST_NAMED)]
        ]
        warn(
            f"Pareto k is above {good_k:.2f} for {doubtful} of {pareto_k.size} rows that matter (most of all "
            f"{', '.join(named)}): the fit leans on them too much for this estimate, which is then too optimistic. "
            "Use cv(), or refit without each of those rows to score it.",
            ModelWarning,
        )
    elpd, se = total_and_error(left_out, counts)
    return Loo(
        elpd=elpd,
        se=se,
        p=float(counts @ (kept_in - left_out)),
        elpd_i=np.bincount(rows, counts * left_out, data.y.size),
        pareto_k=pareto_k,
        good_k=good_k,
        warning=bool(doubtful),
        _observations=np.array([y, counts, left_out]),
        _doubtful=int(doubtful),
        _family=data.family.name,
        _event=event,
    )


def _why_incomparable(one: Loo, other: Loo) -> str:
    """Empty if both score the same observations, and both by probabilities or both by densities."""
    if FAMILIES[one._family].has_sigma != FAMILIES[other._family].has_sigma:
        return (
            f"their families are {one._family!r} and {other._family!r}, and a density, which changes with the units "
            "of y, is no match for a probability. Compare their errors on held-out rows instead"
        )
    (y, counts, _), (other_y, other_counts, _) = one._observations, other._observations
    same_y = y.shape == other_y.shape and np.allclose(y, other_y, rtol=0, atol=1e-6 * np.ptp(y))
    if same_y and np.allclose(counts, other_counts, rtol=1e-6, atol=0):
        return ""
    if one._event and other._event and one._event != other._event:
        return f"they have different y, with{one._event[1:]} and{other._event[1:]}; give both the same event="
    if same_y or y.shape != other_y.shape:
        return (
            f"they were fitted to different y or weights, which make {counts.sum():,.6g} and "
            f"{other_counts.sum():,.6g} observations; use the same rows, with the same weights or trials"
        )
    return (
        "they were fitted to different y; use the same rows in the same order. If one y is a function of the other, "
        "such as its logarithm, their densities are in different units: compare their errors on held-out rows instead"
    )


def compare_models(posteriors: Mapping[Any, Any]) -> "pd.DataFrame":
    """Rank posteriors of the same responses by their leave-one-out accuracy. No figure is rounded.

    They need the same rows and weights, and "gaussian" compares with no family of counts or classes.

    Parameters
    ----------
    posteriors : dict
        Posteriors, or the results of their ``loo()``, by name.

    Returns
    -------
    pandas.DataFrame
        Best first: ``rank``, ``elpd``, ``se``, ``p``, the difference from the best ``elpd_diff`` and its standard
        error ``dse``, the stacking ``weight``, and whether Pareto k gave a ``warning``.
    """
    import pandas as pd

    if not isinstance(posteriors, Mapping) or len(posteriors) < 2:
        raise ValueError(
            f"posteriors must be a dict of two or more, as in {{'a': post1, 'b': post2}}; got {posteriors!r}"
        )
    for name, fit in posteriors.items():
        if not isinstance(fit, Loo) and not hasattr(fit, "loo"):
            raise TypeError(f"posteriors[{name!r}] must be the result of model.sample(), got {fit!r}")
    results = {name: fit if isinstance(fit, Loo) else fit.loo() for name, fit in posteriors.items()}
    names = sorted(results, key=lambda name: -results[name].elpd)
    _, counts, best = results[names[0]]._observations
    for name in names[1:]:
        if cause := _why_incomparable(results[names[0]], results[name]):
            raise ValueError(f"{names[0]!r} and {name!r} cannot be compared: {cause}")
    left_out = np.array([results[name]._observations[2] for name in names])
    differences, errors = np.array([total_and_error(values - best, counts) for values in left_out]).T
    table: dict[str, Any] = {"rank": range(len(names))}
    table |= {field: [getattr(results[name], field) for name in names] for field in ("elpd", "se", "p")}
    table |= {"elpd_diff": differences, "dse": errors, "weight": stacking_weights(left_out, counts)}
    return pd.DataFrame(table | {"warning": [results[name].warning for name in names]}, index=names)
