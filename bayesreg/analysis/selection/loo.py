"""A posterior's leave-one-out accuracy."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.analysis.counts import as_counts, warn_if_uncounted
from bayesreg.analysis.draws import in_blocks
from bayesreg.analysis.prediction import predictor_chunks
from bayesreg.analysis.selection.lone_effects import LoneEffects
from bayesreg.analysis.selection.psis import left_out_density, matters, relative_ess, total_and_error
from bayesreg.core import numeric
from bayesreg.core.capabilities import Capability, require
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.messages.front_end import row
from bayesreg.messages.labels import listing
from bayesreg.records.draws import FlatDraws
from bayesreg.records.training import event_note, rows_for

if TYPE_CHECKING:
    from bayesreg.results.posterior import Posterior


_FEWEST_DRAWS = 100
_MOST_NAMED = 3
_CACHED_NUMBERS = 2**17  # So many log likelihoods stay in the processor's cache through all the passes over them.
Figures = dict[str, Any]  # The fields of a ``Loo``.


def posterior_loo(posterior: Posterior) -> Figures:
    data, training = rows_for("loo", posterior), posterior.training
    require("loo", [Capability.ROW_SUM_LOSS], training.family, "Compare cv() errors, or concordance on held-out rows")
    shape = posterior.intercept.shape[:2]
    intercepts = np.moveaxis(posterior.intercept.reshape(*shape, -1), 2, 0)
    variables = [*intercepts] * training.has_intercept + [*posterior.scales.values()]
    return leave_one_out(
        data,
        posterior.flat,
        relative_ess(posterior.coef.reshape(*shape, posterior.coef[0, 0].size), *variables),
        event_note(training),
        LoneEffects(posterior, data),
    )


def leave_one_out(
    data: Dataset, draws: FlatDraws, relative_ess: float, event: str = "", lone: LoneEffects | None = None
) -> Figures:
    if draws.draws < _FEWEST_DRAWS:
        raise ValueError(f"loo needs at least {_FEWEST_DRAWS} draws in all, got {draws.draws}; sample more")
    warn_if_uncounted(data, "loo")
    data = as_counts(data)
    rows, y, counts = data.family.response.observations(data.y, data.counts)
    (left_out, kept_in, shapes), per_copy = np.empty((3, rows.size)), counts / data.repeats[rows]
    step, has_precisions = max(_CACHED_NUMBERS // draws.draws, 1), (data.precision != 1).any()
    parameters = draws.parameters
    for chunk, eta in predictor_chunks(draws, data.X, data.offset_or_zeros):
        start, stop = np.searchsorted(rows, [chunk.start, chunk.stop])
        for part in (slice(first, min(first + step, stop)) for first in range(start, stop, step)):
            own = np.swapaxes(eta, 0, 1)[rows[part] - chunk.start]
            precision = data.precision[rows[part], None] if has_precisions else 1.0
            log_likelihood = data.family.log_density(y[part, None], own, parameters, precision, numeric)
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
    return _figures((rows, y, counts), left_out, kept_in, shapes, draws.draws, data.weights > 0, data.name_row, *about)


def _good_k(draws: int) -> float:
    return min(1 - 1 / math.log10(draws), 0.7)


def arviz_loo(name: Any, idata: Any) -> Figures:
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
    return _figures(observations, left_out, kept_in, shapes, chains * draws, ones > 0, row, family, discrete, "")


def _left_out(series: Array, counts: Array, efficiency: float) -> Array:
    parts, start = [], 0
    for block in in_blocks(series):
        parts.append(left_out_density(block, counts[start : start + len(block)], efficiency))
        start += len(block)
    return np.hstack(parts)


def _loo_of_labelled_entries(group: Any, series: Array, efficiency: float) -> Figures:
    """Of ``to_idata``, where an observation's copies are entries in a row, or one entry times their number."""
    rows, y, counts, repeats = (group[name].to_numpy() for name in ("obs", "response", "count", "repeats"))
    first = np.flatnonzero(np.append(True, (np.diff(rows) != 0) | (np.diff(y) != 0)))
    totals = np.add.reduceat(counts, first)
    left_out, kept_in, shapes = _left_out(series[first] / counts[first, None], totals / repeats[first], efficiency)
    about = str(group.attrs["bayesreg_family"]), bool(group.attrs["bayesreg_discrete"]), ""
    observations = rows[first], y[first], totals
    return _figures(observations, left_out, kept_in, shapes, series.shape[1], np.bincount(rows) > 0, row, *about)


def _figures(
    observations: tuple[Array, Array, Array], left_out: Array, kept_in: Array, shapes: Array, draws: int, used: Array,
    name_row: Callable[[Any], str], family: str, discrete: bool | None, event: str,
) -> Figures:  # fmt: skip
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
    return {
        "elpd": elpd,
        "se": se,
        "p": float(counts @ (kept_in - left_out)),
        "elpd_i": np.bincount(rows, counts * left_out, used.size),
        "pareto_k": pareto_k,
        "good_k": good_k,
        "warning": bool(doubtful),
        "observations": np.array([y, counts, left_out]),
        "doubtful": int(doubtful),
        "family": family,
        "discrete": discrete,
        "event": event,
    }
