"""Draws in the installed ArviZ's own container: an InferenceData before ArviZ 1, a DataTree since."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from bayesreg import arguments, limits
from bayesreg.alerts import ModelWarning, warn
from bayesreg.analysis.counts import as_counts
from bayesreg.analysis.prediction import predictor_chunks, simulate_responses
from bayesreg.arguments import Array
from bayesreg.core.capabilities import Capability, require
from bayesreg.families.base import Response
from bayesreg.inputs.dataset import Dataset
from bayesreg.records import FlatDraws, PosteriorRecord, Setting


def draws_only(posterior: PosteriorRecord) -> Any:
    """The groups posterior, sample_stats and, if the rows are at hand, observed_data. No draws are copied."""
    return _labelled(container(_groups_of(posterior, slice(None)), posterior.setting), posterior)


def to_idata(posterior: PosteriorRecord, log_likelihood: bool, log_prior: bool) -> Any:
    """With posterior_predictive too, if the rows are at hand."""
    _require_parts(posterior, log_likelihood, log_prior)
    groups, data, flat = _groups_of(posterior, slice(None)), posterior.data, posterior.flat
    added, rows = {}, None
    if data is not None:
        counted = as_counts(data)
        copies = _whole_copies(counted) if log_likelihood else None
        entries = log_likelihood * (data.y.size if copies is None else copies.sum())
        _require_room(flat.draws, data.y.size, entries)
        added["posterior_predictive"] = {
            "y": simulate_responses(data, flat, np.random.default_rng(0), posterior.baseline)
        }
        if log_likelihood:
            rows, values = _log_likelihood(counted, flat, copies)
            added["log_likelihood"] = {"y": values}
    if log_prior and posterior.joint_prior is not None:
        scales = {name: values.ravel() for name, values in posterior.scales.items()}
        added["log_prior"] = posterior.joint_prior.log_densities(flat.coef, flat.intercept, scales)
    for group, variables in added.items():
        groups[group] = {name: v.reshape(posterior.intercept.shape[:2] + v.shape[1:]) for name, v in variables.items()}
    return _labelled(container(groups, posterior.setting, rows), posterior)


def with_replicates(posterior: PosteriorRecord, draws: int | None, seed: Any) -> Any:
    """With posterior_predictive, for ``draws`` of each chain."""
    chains, length = posterior.intercept.shape[:2]
    draws = length if draws is None else min(arguments.whole_number("draws", draws, 1), length)
    data = posterior.rows("sample_posterior_predictive")
    limits.require_room_for_responses(chains * draws, *data.X.shape)
    kept = np.arange(draws) * length // draws
    places = np.add.outer(length * np.arange(chains), kept).ravel()
    flat = FlatDraws(*(values[places] for values in posterior.flat))
    baseline = posterior.baseline and replace(posterior.baseline, draws=posterior.baseline.draws[places])
    y = simulate_responses(data, flat, np.random.default_rng(arguments.seed_sequence(seed)), baseline)
    groups = _groups_of(posterior, kept) | {"posterior_predictive": {"y": y.reshape(chains, draws, -1)}}
    return _labelled(container(groups, posterior.setting), posterior)


def _require_parts(posterior: PosteriorRecord, log_likelihood: bool, log_prior: bool) -> None:
    if posterior.joint_prior is None and (log_likelihood or log_prior):
        raise ValueError(
            "to_idata needs the training rows and the hyperpriors, which a saved fit does not hold; fit it again and "
            "keep to_idata().to_netcdf(path), or use idata for the draws alone"
        )
    if log_likelihood:
        require(
            "to_idata's log_likelihood",
            [Capability.ROW_SUM_LOSS],
            posterior.setting.family,
            "Give log_likelihood=False",
        )
    if posterior.data is None and log_likelihood:
        raise ValueError(
            "the log likelihood needs the rows in memory, and X is on Dask; give log_likelihood=False for the "
            "draws and their log prior, or fit X.compute()"
        )


def _require_room(draws: int, rows: int, entries: float) -> None:
    job = f"to_idata, with {draws:,} draws for each of {rows:,} rows"
    remedy = "use loo() and sample_posterior_predictive(draws=100), which need far less"
    if entries > rows:
        job, remedy = f"{job} and their {entries:,.0f} copies or trials", f"give log_likelihood=False, or {remedy}"
    limits.require_memory(8 * draws * (rows + entries), f"{job},", remedy)


def _whole_copies(data: Dataset) -> Array | None:
    """How often each of the family's ``observations`` occurs, if always a whole number of times."""
    counts = data.family.observations(data.y, data.weights)[2]
    whole = np.round(counts)
    # Rounding in a proportion grows with its trials.
    return whole if np.allclose(counts, whole, rtol=0, atol=min(1e-6 * counts.max(), 0.01)) else None


def _log_likelihood(data: Dataset, draws: FlatDraws, copies: Array | None) -> tuple[Array, Array]:
    """The row of each entry, and the entries (draws, entries), which sum to the model's log likelihood."""
    if copies is None:
        events = ", or the events that they imply," if data.family.response is Response.PROPORTION else ""
        warn(
            f"The weights{events} are not whole numbers, so "
            "log_likelihood holds each row's log density times its weight. az.loo then leaves out whole rows, and "
            "differs from loo(), which leaves out one observation at a time. Quote loo() and compare_models().",
            ModelWarning,
        )
        rows = np.flatnonzero(data.weights)
        y, weights = data.y[rows], data.weights[rows]
    else:
        rows, y = (np.repeat(each, copies.astype(int)) for each in data.family.observations(data.y, data.weights)[:2])
        weights = np.ones(rows.size)
    values = np.empty((draws.draws, rows.size))
    for chunk, eta in predictor_chunks(draws, data.X, data.offset_or_zeros):
        first, last = np.searchsorted(rows, [chunk.start, chunk.stop])
        for start in range(first, last, eta.shape[1]):  # However many copies there are, no more at once than rows.
            part = slice(start, min(start + eta.shape[1], last))
            own = eta[:, rows[part] - chunk.start]
            values[:, part] = data.family.log_likelihood(own, y[part], weights[part], draws.parameters[:, None])
    return rows, values


def _labelled(idata: Any, posterior: PosteriorRecord) -> Any:
    """An approximation says so in the attributes of the container and of its posterior group."""
    if posterior.run.approximate:
        for holder in (idata, idata.posterior):
            holder.attrs["approximation"] = " ".join(posterior.troubles() + posterior.run.caveats())
    return idata


def _groups_of(posterior: PosteriorRecord, kept: Any) -> dict[str, dict[str, Array]]:
    """With the ``kept`` draws of each chain."""
    intercept = {"intercept": posterior.intercept} if posterior.setting.has_intercept else {}
    variables = {"coef": posterior.coef} | intercept | posterior.scales
    groups = {
        "posterior": {name: values[:, kept] for name, values in variables.items()},
        "sample_stats": {"diverging": posterior.run.diverging[:, kept]},
    }
    if (data := posterior.data) is None:
        return groups
    status = {"status": data.y["status"]} if data.family.response is Response.SURVIVAL else {}
    return groups | {"observed_data": {"y": data.family.as_numbers(data.y)} | status}


def container(groups: Mapping[str, Mapping[str, Array]], setting: Setting, rows: Array | None = None) -> Any:
    """From arrays by group and name. Outside observed_data their first two axes are chain and draw.

    ``rows`` has the row of each entry of log_likelihood.
    """
    from arviz_base import dict_to_dataset, from_dict, rc_context

    classes = {"class": setting.class_names} if setting.class_names else {}
    dims: dict[Any, Any] = {"coef": [*classes, "feature"], "intercept": [*classes], "y": ["obs"], "status": ["obs"]}
    # The layout is known, so neither the user's ArviZ settings nor a run with more chains than draws may change it.
    with rc_context({"data.sample_dims": ("chain", "draw"), "data.index_origin": 0}):
        datasets: dict[str, Any] = {
            group: dict_to_dataset(
                variables,
                coords={"feature": list(setting.encoding.names)}
                | classes
                | ({"obs": rows} if group == "log_likelihood" and rows is not None else {}),
                dims={} if group == "log_prior" else dims,
                sample_dims=[] if group == "observed_data" else None,
                check_conventions=False,
            )
            for group, variables in groups.items()
        }
    if not version("arviz").startswith("0."):
        tree = from_dict({})
        for group, dataset in datasets.items():
            tree[group] = dataset
        return tree
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
        import arviz
    return arviz.InferenceData(**datasets)
