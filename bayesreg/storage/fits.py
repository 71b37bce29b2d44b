"""Modes and posteriors as the fields of a saved file. docs/reference/formats.md describes it."""

from __future__ import annotations

import math
import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.records.baseline import Baselines
from bayesreg.records.run import ApproximateRun, Run
from bayesreg.records.training import Training
from bayesreg.sampling.storage import Moments
from bayesreg.storage import values
from bayesreg.storage.carried import write_normal
from bayesreg.storage.netcdf import StoredArray, write_file

if TYPE_CHECKING:
    from bayesreg.results.mode import Mode
    from bayesreg.results.posterior import Posterior

Fields = dict[str, Any]

_FEATURE, _DRAWS = ("feature",), ("chain", "draw")
MODE_NUMBERS, MODE_FLAGS = ("sigma", "objective", "optimality"), ("converged", "unique", "local")
BASELINE_ARRAYS = (
    ("times", ("event",), "times"),
    ("log_hazard", ("event",), "log_hazard"),
    ("knots", ("knot",), "knots"),
    ("log_draws", ("sample", "knot"), "draws"),
)
MOMENTS = {
    "mean": "moments/mean",
    "sd": "moments/sd",
    "positive": "moments/p_positive",
    "nonzero": "moments/p_nonzero",
}


def write_fit(fit: Mode | Posterior, path: str | os.PathLike[str], sparse_rows: bool = False) -> None:
    variables: dict[str, StoredArray] = {}  # Each writer adds its arrays here, and returns its part of the description.
    description: Fields = {"model": _write_training(fit.training, variables), "posterior": None, "unpenalised": None}
    labels = {}
    if not fit.has_draws:
        description["mode"] = _write_mode(fit, "mode", variables)
    else:
        description["posterior"] = _write_posterior(fit, variables)
        variables |= write_normal(fit, sparse_rows)
        description["mode"] = _write_mode(fit.mode, "mode", variables)
        description["unpenalised"] = _write_mode(fit.unpenalised, "unpenalised", variables)
        if fit.run.approximate:
            labels["approximation"] = " ".join(fit.troubles + fit.run.caveats())
    coordinates = {"feature": fit.training.encoding.names, "class": fit.training.coef_classes}
    write_file(path, description, variables, coordinates, labels)


def _class(training: Training) -> tuple[str, ...]:
    """The dimension that several predictors add."""
    return ("class",) * len(training.family.class_axis)


def _write_training(training: Training, variables: dict[str, StoredArray]) -> Fields:
    variables["columns/prior_unit"] = StoredArray(_FEATURE, training.sd)
    variables["columns/variance"] = StoredArray(_FEATURE, training.column_variance)
    if (profile := training.known_profile) is not None:
        variables["profile/numbers"] = StoredArray(("number", "statistic"), profile.numbers)
        if profile.overlaps is not None:
            variables["profile/overlaps"] = StoredArray(("number",), profile.overlaps)
    return {
        "profile": profile
        and {name: getattr(profile, name) for name in ("levels", "total", "per_weight", "level_rows")},
        **values.write_family(training.family),
        "encoding": training.encoding.to_dict(),
        "classes": None if training.classes is None else [values.write_label(label) for label in training.classes],
        "prior": values.write_prior(training.prior),
        "has_intercept": bool(training.has_intercept),
        "has_offset": bool(training.has_offset),
        "rows": int(training.rows),
        "total_weight": values.write_number(training.total_weight),
        "response_sd": values.write_number(training.response_sd),
        "partitioned": bool(training.partitioned),
        "commonest_class": training.commonest_class,
        "mean_weight": values.write_number(training.mean_weight),
        "weight_columns": training.weight_columns,
        "role_columns": training.role_columns,
        "earlier_rows": float(training.earlier_rows),
        "carried_exactly": training.carried_exactly,
    }


def _write_mode(mode: Mode | None, group: str, variables: dict[str, StoredArray]) -> Fields | None:
    if mode is None:
        return None
    variables[f"{group}/coef"] = StoredArray(_class(mode.training) + _FEATURE, mode.coef)
    variables[f"{group}/intercept"] = StoredArray(_class(mode.training), np.array(mode.level))
    return {
        "baselines": _write_baselines(mode.baseline, f"{group}_baseline", variables),
        "prior": values.write_prior(mode.prior),
        "fixed": values.write_family(mode.training.family)["fixed"],
        **{name: values.write_number(getattr(mode, name)) for name in MODE_NUMBERS},
        **{name: getattr(mode, name) for name in MODE_FLAGS},
    }


def _write_baselines(baselines: Baselines | None, group: str, variables: dict[str, StoredArray]) -> Fields | None:
    """Those of the strata lie end to end."""
    if baselines is None:
        return None
    each = baselines.each
    for name, dims, field in BASELINE_ARRAYS if each else ():
        variables[f"{group}/{name}"] = StoredArray(dims, np.concatenate([getattr(own, field) for own in each], axis=-1))
    return {
        "strata": list(baselines.strata),
        "follow_up": [own.follow_up for own in each],
        "events": [own.times.size for own in each],
        "knots": [own.knots.size for own in each],
    }


def _write_posterior(posterior: Posterior, variables: dict[str, StoredArray]) -> Fields:
    classes = _class(posterior.training)
    variables["posterior/coef"] = StoredArray(_DRAWS + classes + _FEATURE, posterior.coef)
    if posterior.training.has_level:
        variables[level_key(posterior.training)] = StoredArray(_DRAWS + classes, posterior.intercept)
    variables |= {f"posterior/{name}": StoredArray(_DRAWS, draws) for name, draws in posterior.scales.items()}
    if posterior.moments is not None:
        variables |= {
            key: StoredArray(classes + _FEATURE, getattr(posterior.moments, name)) for name, key in MOMENTS.items()
        }
    if (candidates := posterior.candidates) is not None and candidates.columns.size:
        variables["candidates/columns"] = StoredArray(("candidate",), candidates.columns)
        variables["candidates/correlation"] = StoredArray(("candidate", "other"), candidates.correlation)
    return {
        "candidates": candidates and int(candidates.columns.size),
        "scales": list(posterior.scales),
        "baselines": _write_baselines(posterior.baseline, "baseline", variables),
        "fixed_sigma": values.write_number(posterior.training.family.fixed_sigma),
        "run": _write_run(posterior.run, variables),
        "findings": values.write_findings(posterior.findings),
    }


def level_key(training: Training) -> str:
    return "posterior/intercept" if training.has_intercept else "baseline/level"


def _write_run(run: Run, variables: dict[str, StoredArray]) -> Fields:
    variables["sample_stats/diverging"] = StoredArray(_DRAWS, run.diverging)
    variables["diagnostics/r_hat"] = StoredArray(("parameter",), run.rhat)
    variables["diagnostics/ess_bulk"] = StoredArray(("parameter",), run.ess)
    if run.ess_tail is not None:
        variables["diagnostics/ess_tail"] = StoredArray(("parameter",), run.ess_tail)
    approximation = None
    if isinstance(run, ApproximateRun):
        approximation = {
            "passes": int(run.passes),
            "change": values.write_number(run.change),
            "tolerance": values.write_number(run.tolerance),
            "estimated": list(run.estimated),
        }
    return {
        "sampler": run.sampler,
        "interrupted": bool(run.interrupted),
        "thinning": int(run.thinning),
        "backed_up": int(run.backed_up),
        "lengthened": int(run.lengthened),
        "whole": run.whole,
        "approximation": approximation,
    }


def with_fewer_draws(posterior: Posterior, most: int) -> Posterior:
    """For one without its rows, at ``most`` from each chain.

    Rounding them instead would blur the differences of correlated coefficients.
    """
    run, (chains, draws) = posterior.run, posterior.run.diverging.shape
    if (step := math.ceil(draws / most)) == 1:
        return posterior
    coef, center = posterior.flat.coef, posterior.training.centers_and_factors()[0]
    moments = posterior.moments or Moments(
        coef.mean(axis=0), coef.std(axis=0, ddof=1), np.mean(coef > 0, axis=0), np.mean(coef != center, axis=0)
    )
    if (baseline := posterior.baseline) is not None:
        baseline = baseline.take(np.arange(chains * draws).reshape(chains, draws)[:, ::step].ravel())
    return replace(
        posterior,
        coef=posterior.coef[:, ::step],
        intercept=posterior.intercept[:, ::step],
        scales={name: values[:, ::step] for name, values in posterior.scales.items()},
        run=replace(run, diverging=run.diverging[:, ::step], thinning=run.thinning * step, whole=run.judged),
        moments=moments,
        kept=posterior.kept._replace(baseline=baseline),
    )
