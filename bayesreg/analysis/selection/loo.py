"""A posterior's leave-one-out accuracy, and the ranking of models by it."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.analysis.counts import as_counts, warn_if_uncounted
from bayesreg.analysis.draws import in_blocks
from bayesreg.analysis.prediction import predictor_chunks
from bayesreg.analysis.selection.lone_effects import LoneEffects
from bayesreg.analysis.selection.psis import left_out_density, matters, relative_ess, stacking_weights, total_and_error
from bayesreg.arguments import Array
from bayesreg.core.capabilities import Capability, require
from bayesreg.front_end import row
from bayesreg.inputs.dataset import Dataset
from bayesreg.labels import listing
from bayesreg.records import FlatDraws, PosteriorRecord, Record, event_note

if TYPE_CHECKING:
    import pandas as pd


_FEWEST_DRAWS = 100
_MOST_NAMED = 3


@dataclass(frozen=True, eq=False)
class LooRecord(Record):
    """``Loo`` describes the fields that have no comment."""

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


def posterior_loo(posterior: PosteriorRecord) -> LooRecord:
    data, setting = posterior.rows("loo"), posterior.setting
    require("loo", [Capability.ROW_SUM_LOSS], setting.family, "Compare cv() errors, or concordance on held-out rows")
    shape = posterior.intercept.shape[:2]
    intercepts = np.moveaxis(posterior.intercept.reshape(*shape, -1), 2, 0)
    variables = [*intercepts] * setting.has_intercept + [*posterior.scales.values()]
    return leave_one_out(
        data,
        posterior.flat,
        relative_ess(posterior.coef.reshape(*shape, posterior.coef[0, 0].size), *variables),
        event_note(setting),
        LoneEffects(posterior, data),
    )


def leave_one_out(
    data: Dataset, draws: FlatDraws, relative_ess: float, event: str = "", lone: LoneEffects | None = None
) -> LooRecord:
    if draws.draws < _FEWEST_DRAWS:
        raise ValueError(f"loo needs at least {_FEWEST_DRAWS} draws in all, got {draws.draws}; sample more")
    warn_if_uncounted(data, "loo")
    data = as_counts(data)
    rows, y, counts = data.family.response.observations(data.y, data.counts)
    (left_out, kept_in, shapes), per_copy = np.empty((3, rows.size)), counts / data.repeats[rows]
    for chunk, eta in predictor_chunks(draws, data.X, data.offset_or_zeros):
        part = slice(*np.searchsorted(rows, [chunk.start, chunk.stop]))
        if rows[part].size:
            eta = np.swapaxes(eta, 0, 1)[rows[part] - chunk.start]
            precision = data.precision[rows[part], None]
            log_likelihood = data.family.log_likelihood(eta, y[part, None], 1.0, draws.parameters, precision)
            left_out[part], kept_in[part], shapes[part] = left_out_density(log_likelihood, per_copy[part], relative_ess)
    if lone is not None and (failed := np.flatnonzero(lone.rows[rows] & (shapes > _good_k(draws.draws)))).size:
        for i in failed:
            (left_out[i],), _, (shapes[i],) = left_out_density(
                lone.log_likelihood(rows[i])[None], np.ones(1), relative_ess
            )
        warn(
            f"Pareto k is above {_good_k(draws.draws):.2f} for {failed.size} of {data.y.size} rows that each have a "
            "random effect to themselves. They were scored with that effect integrated out, as rows of a new level. "
            "az.loo does not do so, and is too optimistic here.",
            ModelWarning,
        )
    y = data.family.response.numbers(y)
    about = data.family.name, data.family.response.is_discrete, event
    return _record((rows, y, counts), left_out, kept_in, shapes, draws.draws, data.weights > 0, data.name_row, *about)


def _good_k(draws: int) -> float:
    return min(1 - 1 / math.log10(draws), 0.7)


def arviz_loo(name: Any, idata: Any) -> LooRecord:
    """From the one variable of its group log_likelihood."""
    group = getattr(idata, "log_likelihood", None)
    if group is None or len(variables := list(group.data_vars)) != 1:
        cause = "no log likelihood; add it with pm.compute_log_likelihood(idata)"
        if group is not None:
            cause = f"a log likelihood for each of {listing(variables)}; keep only the response's"
        raise ValueError(f"posteriors[{name!r}] has {cause}")
    values = group[variables[0]].transpose("chain", "draw", ...).to_numpy()
    chains, draws = values.shape[:2]
    series, observed = values.reshape(chains * draws, -1).T, getattr(idata, "observed_data", {})
    if chains * draws < _FEWEST_DRAWS or not np.isfinite(series).all():
        raise ValueError(f"posteriors[{name!r}] needs a finite log likelihood in at least {_FEWEST_DRAWS} draws")
    y = np.ravel(observed[variables[0]]) if variables[0] in observed else np.zeros(0)
    posterior = getattr(idata, "posterior", None)
    efficiency = 1.0 if posterior is None else relative_ess(*(each.to_numpy() for each in posterior.data_vars.values()))
    if "bayesreg_family" in group.attrs and {"obs", "response", "count", "repeats"} <= set(group.coords):
        return _loo_of_labelled_entries(group, series, efficiency)
    left_out, kept_in, shapes = _left_out(series, np.ones(len(series)), efficiency)
    rows, ones = np.arange(len(series)), np.ones(len(series))
    # PyMC stores a discrete variable's data as integers. An export of ours keeps them as they were.
    discrete = True if y.dtype.kind in "iub" else False if (y % 1).any() or (series > 0).any() else None
    observations = rows, y.astype(float) if y.size == rows.size else np.nan * ones, ones
    family = "discrete" if discrete else "continuous"
    return _record(observations, left_out, kept_in, shapes, chains * draws, ones > 0, row, family, discrete, "")


def _left_out(series: Array, counts: Array, efficiency: float) -> Array:
    parts, start = [], 0
    for block in in_blocks(series):
        parts.append(left_out_density(block, counts[start : start + len(block)], efficiency))
        start += len(block)
    return np.hstack(parts)


def _loo_of_labelled_entries(group: Any, series: Array, efficiency: float) -> LooRecord:
    """Of ``to_idata``, where an observation's copies are entries in a row, or one entry times their number."""
    rows, y, counts, repeats = (group[name].to_numpy() for name in ("obs", "response", "count", "repeats"))
    first = np.flatnonzero(np.append(True, (np.diff(rows) != 0) | (np.diff(y) != 0)))
    totals = np.add.reduceat(counts, first)
    left_out, kept_in, shapes = _left_out(series[first] / counts[first, None], totals / repeats[first], efficiency)
    about = str(group.attrs["bayesreg_family"]), bool(group.attrs["bayesreg_discrete"]), ""
    observations = rows[first], y[first], totals
    return _record(observations, left_out, kept_in, shapes, series.shape[1], np.bincount(rows) > 0, row, *about)


def _record(
    observations: tuple[Array, Array, Array], left_out: Array, kept_in: Array, shapes: Array, draws: int, used: Array,
    name_row: Callable[[Any], str], family: str, discrete: bool | None, event: str,
) -> LooRecord:  # fmt: skip
    """``observations`` are each one's row, response and count. ``used`` marks the rows of positive weight."""
    (rows, y, counts), pareto_k = observations, np.where(used, -np.inf, 0.0)
    np.maximum.at(pareto_k, rows, shapes)
    good_k = _good_k(draws)
    leaned_on = np.bincount(rows, (kept_in - left_out) * ((shapes > good_k) & matters(kept_in, left_out)), used.size)
    if doubtful := np.count_nonzero(leaned_on):
        named = [
            f"{name_row(i)} with k = {pareto_k[i]:.2f}" for i in np.argsort(-leaned_on)[: min(doubtful, _MOST_NAMED)]
        ]
        warn(
            f"Pareto k is above {good_k:.2f} for {doubtful} of {pareto_k.size} rows that matter (most of all "
            f"{', '.join(named)}): the fit leans on them too much for this estimate, which is then too optimistic. "
            "Use cv(), or refit without each of those rows to score it.",
            ModelWarning,
        )
    elpd, se = total_and_error(left_out, counts)
    return LooRecord(
        elpd=elpd,
        se=se,
        p=float(counts @ (kept_in - left_out)),
        elpd_i=np.bincount(rows, counts * left_out, used.size),
        pareto_k=pareto_k,
        good_k=good_k,
        warning=bool(doubtful),
        observations=np.array([y, counts, left_out]),
        doubtful=int(doubtful),
        family=family,
        discrete=discrete,
        event=event,
    )


def _why_incomparable(one: LooRecord, other: LooRecord) -> str:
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


def rank_models(results: Mapping[Any, LooRecord]) -> "pd.DataFrame":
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


def loo_text(loo: LooRecord) -> str:
    harmless = np.sum(loo.pareto_k > loo.good_k) - loo.doubtful
    return (
        f"Loo(elpd {loo.elpd:.2f} +- {loo.se:.2f}, {loo.p:.1f} effective parameters, "
        f"{loo.doubtful} of {loo.pareto_k.size} rows with Pareto k above {loo.good_k:.2f}"
        f"{f' besides {harmless} that hardly change elpd' if harmless else ''}{loo.event})"
    )
