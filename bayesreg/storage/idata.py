"""Draws in the installed ArviZ's own container: an InferenceData before ArviZ 1, a DataTree since."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.analysis.counts import as_counts
from bayesreg.analysis.prediction import predictor_chunks, simulate_responses
from bayesreg.analysis.prior_draws import draw_prior, flat_features
from bayesreg.analysis.survival import Hazards, censor_as_observed
from bayesreg.core.capabilities import Capability, PairingError, require
from bayesreg.families import Family
from bayesreg.guards import arguments, limits
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.messages.labels import listing
from bayesreg.records.draws import FlatDraws
from bayesreg.records.joint_prior import JointPrior
from bayesreg.records.training import Training, rows_for

if TYPE_CHECKING:
    from bayesreg.fitting.specification import Specification
    from bayesreg.results.posterior import Posterior

_PRIOR_DRAWS = 4000


def draws_only(posterior: Posterior) -> Any:
    """The groups posterior, sample_stats and, if the rows are at hand, observed_data. No draws are copied."""
    return _labelled(container(_groups_of(posterior, slice(None)), posterior.training), posterior)


def to_idata(posterior: Posterior, log_likelihood: bool, log_prior: bool) -> Any:
    """With posterior_predictive too, if the rows are at hand."""
    _require_parts(posterior, log_likelihood, log_prior)
    groups, data, flat = _groups_of(posterior, slice(None)), _rows_in_memory(posterior), posterior.flat
    added, entry_labels = {}, None
    if data is not None:
        counted = as_counts(data)
        copies = _whole_copies(counted) if log_likelihood else None
        entries = log_likelihood * (data.y.size if copies is None else copies.sum())
        _require_room(flat.draws, data.y.size, entries)
        added["posterior_predictive"] = _replicates(posterior, data, np.arange(flat.draws), np.random.default_rng(0))
        if log_likelihood:
            entry_labels, values = _log_likelihood(counted, flat, copies)
            added["log_likelihood"] = {"y": values}
    if log_prior and (spec := posterior.specification) is not None:
        scales = {name: values.ravel() for name, values in posterior.scales.items()}
        added["log_prior"] = JointPrior.of(spec.problem, spec.intercept_prior).log_densities(
            flat.coef, posterior.levels.reshape(flat.draws, *posterior.levels.shape[2:]), scales
        )
    for group, variables in added.items():
        groups[group] = {name: v.reshape(posterior.intercept.shape[:2] + v.shape[1:]) for name, v in variables.items()}
    stand_ins = ""
    if (spec := posterior.specification) is not None and spec.problem.prior_rows is None and not flat_features(spec):
        prior = draw_prior(spec, min(flat.draws, _PRIOR_DRAWS), rng := np.random.default_rng(1), "to_idata")
        groups, stand_ins = groups | prior.groups(spec, rng), prior.stand_ins
    return _noted(_labelled(container(groups, posterior.training, entry_labels), posterior), stand_ins)


def prior_predictive(spec: Specification, draws: int, seed: Any) -> Any:
    data = spec.data.in_memory("sample_prior_predictive", "use prior.sample()")
    if data.family.has_baseline:
        raise PairingError(
            f"sample_prior_predictive needs a prior for the baseline hazard, which family={data.family.name!r} leaves "
            "open; use prior.sample() for the coefficients"
        )
    limits.require_room_for_responses(draws, *data.X.shape)
    if spec.problem.prior_rows is None and (flat := flat_features(spec)):
        raise ValueError(f"a flat prior (factor 0 or strength 0) cannot be drawn; give {listing(flat)} a proper one")
    prior = draw_prior(
        spec, draws, rng := np.random.default_rng(arguments.seed_sequence(seed)), "sample_prior_predictive"
    )
    groups = prior.groups(spec, rng) | {"observed_data": observed_columns(data)}
    return _noted(container(groups, spec.training), prior.stand_ins)


def _noted(idata: Any, stand_ins: str) -> Any:
    for holder in (idata, idata.prior) if stand_ins else ():
        holder.attrs["stand_ins"] = stand_ins
    return idata


def with_replicates(posterior: Posterior, draws: int | None, seed: Any) -> Any:
    """With posterior_predictive, for ``draws`` of each chain."""
    chains, length = posterior.intercept.shape[:2]
    draws = length if draws is None else min(arguments.whole_number("draws", draws, 1), length)
    data = rows_for("sample_posterior_predictive", posterior)
    limits.require_room_for_responses(chains * draws, *data.X.shape)
    kept = np.arange(draws) * length // draws
    places = np.add.outer(length * np.arange(chains), kept).ravel()
    new = _replicates(posterior, data, places, np.random.default_rng(arguments.seed_sequence(seed)))
    groups = _groups_of(posterior, kept)
    groups["posterior_predictive"] = {name: values.reshape(chains, draws, -1) for name, values in new.items()}
    return _labelled(container(groups, posterior.training), posterior)


def _rows_in_memory(posterior: Posterior) -> Dataset | None:
    return None if posterior.training.partitioned else posterior.data


def _replicates(posterior: Posterior, data: Dataset, draws: Array, rng: np.random.Generator) -> dict[str, Array]:
    """Of each variable in observed_data. Survival times can be set beside those only if they are censored alike."""
    flat, baselines = posterior.flat, posterior.baseline
    hazards = None if baselines is None else Hazards.of_training_rows(baselines.take(draws), posterior.training, data)
    y = simulate_responses(data, flat if draws.size == flat.draws else flat.take(draws), rng, hazards)
    if not data.family.response.is_time:
        return {"y": y}
    return dict(zip(("y", "status"), censor_as_observed(y, data.y, data.counts, rng), strict=True))


def _require_parts(posterior: Posterior, log_likelihood: bool, log_prior: bool) -> None:
    if posterior.specification is None and (log_likelihood or log_prior):
        raise ValueError(
            "to_idata needs the training rows and the hyperpriors, which a saved fit does not hold; fit it again and "
            "keep to_idata().to_netcdf(path), or use idata for the draws alone"
        )
    if log_likelihood:
        require(
            "to_idata's log_likelihood",
            [Capability.ROW_SUM_LOSS],
            posterior.training.family,
            "Give log_likelihood=False",
        )
    if posterior.training.partitioned and log_likelihood:
        raise ValueError(
            "the log likelihood needs the rows in memory, and X is on Dask; give log_likelihood=False for the "
            "draws and their log prior, or fit X.compute()"
        )


def _require_room(draws: int, rows: int, entries: float) -> None:
    job = f"to_idata, with {draws:,} draws for each of {rows:,} rows"
    remedy = "use loo() and sample_posterior_predictive(draws=100), which need far less"
    if entries > rows:
        job, remedy = f"{job} and their {entries:,.0f} copies or trials", f"give log_likelihood=False, or {remedy}"
    limits.require_memory(8 * (draws * (rows + entries) + min(draws, _PRIOR_DRAWS) * rows), f"{job},", remedy)


def _whole_copies(data: Dataset) -> Array | None:
    """How often each of the family's ``observations`` occurs, if always a whole number of times."""
    counts = data.family.response.observations(data.y, data.counts)[2]
    whole = np.round(counts)
    # Rounding in a proportion grows with its trials.
    return whole if np.allclose(counts, whole, rtol=0, atol=min(1e-6 * counts.max(), 0.01)) else None


def _log_likelihood(data: Dataset, draws: FlatDraws, copies: Array | None) -> tuple[dict[str, Array], Array]:
    """The labels of the entries, and the entries (draws, entries), which sum to the model's log likelihood.

    "obs" has each one's row. The other labels let ``compare_models`` tell which observations the entries stand for.
    """
    if copies is None:
        events = ", or the events that they imply," if data.family.response.has_trials else ""
        warn(
            f"The {'weights' if data.frequency is None else 'frequencies'}{events} are not whole numbers, so "
            "log_likelihood holds each observation's log density times that number. az.loo leaves them all out, and "
            "differs from loo(), which leaves out one observation at a time. Quote loo() and compare_models().",
            ModelWarning,
        )
        rows, y, counts = data.family.response.observations(data.y, data.counts)
    else:
        rows, y = (
            np.repeat(each, copies.astype(int)) for each in data.family.response.observations(data.y, data.counts)[:2]
        )
        counts = np.ones(rows.size)
    values = np.empty((draws.draws, rows.size))
    for chunk, eta in predictor_chunks(draws, data.X, data.offset_or_zeros):
        first, last = np.searchsorted(rows, [chunk.start, chunk.stop])
        for start in range(first, last, eta.shape[1]):  # However many copies there are, no more at once than rows.
            part = slice(start, min(start + eta.shape[1], last))
            own, parameters = eta[:, rows[part] - chunk.start], draws.parameters[:, None]
            values[:, part] = data.family.log_likelihood(
                own, y[part], counts[part], parameters, data.precision[rows[part]]
            )
    return {
        "obs": rows,
        "response": data.family.response.numbers(y),
        "count": counts,
        "repeats": data.repeats[rows],
    }, values


def _labelled(idata: Any, posterior: Posterior) -> Any:
    """An approximation says so in the attributes of the container and of its posterior group."""
    if posterior.run.approximate:
        for holder in (idata, idata.posterior):
            holder.attrs["approximation"] = " ".join(posterior.troubles + posterior.run.caveats())
    return idata


def _groups_of(posterior: Posterior, kept: Any) -> dict[str, dict[str, Array]]:
    """With the ``kept`` draws of each chain."""
    intercept = {"intercept": posterior.intercept} if posterior.training.has_intercept else {}
    variables = {"coef": posterior.coef} | intercept | posterior.scales
    groups = {
        "posterior": {name: values[:, kept] for name, values in variables.items()},
        "sample_stats": {"diverging": posterior.run.diverging[:, kept]},
    }
    if (data := _rows_in_memory(posterior)) is None:
        return groups
    return groups | {"observed_data": observed_columns(data)}


def observed_columns(data: Dataset) -> dict[str, Array]:
    """y, and the response's further columns. Those that hold only 0 and 1 become integers."""
    further = {name: data.y[name] for name in (data.y.dtype.names or ())[1:]}
    marks = {name: values.astype(np.int8) for name, values in further.items() if np.isin(values, (0, 1)).all()}
    return {"y": data.family.response.numbers(data.y)} | further | marks


def _with_whole_parameters(variables: Mapping[str, Array], family: Family) -> dict[str, Array]:
    """The elements of a parameter become one variable, with a last axis for them."""
    whole = dict(variables)
    for row in family.parameters:
        if row.size and row.element_names[0] in whole:
            whole[row.name] = np.stack([whole.pop(name) for name in row.element_names], axis=-1)
    return whole


def _with_whole_responses(groups: Mapping[str, Mapping[str, Array]], training: Training) -> dict[str, Any]:
    """ArviZ tells counts and classes from measurements by their type. Rates and proportions stay as they are."""
    names = [name for name in ("observed_data", "posterior_predictive", "prior_predictive") if name in groups]
    responses = (part for name in names for part in np.atleast_2d(groups[name]["y"]))
    if not training.family.response.is_discrete or not all(
        ((y == np.rint(y)) & (y < 2.0**63)).all() for y in responses
    ):
        return dict(groups)
    return {**groups, **{name: {**groups[name], "y": groups[name]["y"].astype(np.int64)} for name in names}}


def container(
    groups: Mapping[str, Mapping[str, Array]], training: Training, entry_labels: Mapping[str, Array] | None = None
) -> Any:
    """From arrays by group and name. Outside observed_data their first two axes are chain and draw.

    ``entry_labels`` are those of log_likelihood.
    """
    from arviz_base import dict_to_dataset, from_dict, rc_context

    classes: dict[Any, Any] = {"class": training.coef_classes} if training.coef_classes else {}
    dims: dict[Any, Any] = {"coef": [*classes, "feature"], "intercept": [*classes]}
    dims |= {name: ["obs"] for name in ("y", *(role.name for role in training.family.response.roles))}
    # The layout is known, so neither the user's ArviZ settings nor a run with more chains than draws may change it.
    with rc_context({"data.sample_dims": ("chain", "draw"), "data.index_origin": 0}):
        datasets: dict[str, Any] = {
            group: dict_to_dataset(
                _with_whole_parameters(variables, training.family),
                coords={"feature": list(training.encoding.names)} | classes,
                dims={} if group == "log_prior" else dims,
                sample_dims=[] if group == "observed_data" else None,
                check_conventions=False,
            )
            for group, variables in _with_whole_responses(groups, training).items()
        }
    if entry_labels is not None:
        labelled = datasets["log_likelihood"].assign_coords({name: ("obs", own) for name, own in entry_labels.items()})
        datasets["log_likelihood"] = labelled.assign_attrs(
            bayesreg_family=training.family.name, bayesreg_discrete=int(training.family.response.is_discrete)
        )
    if not version("arviz").startswith("0."):
        tree = from_dict({})
        for group, dataset in datasets.items():
            tree[group] = dataset
        return tree
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
        import arviz
    return arviz.InferenceData(**datasets)
