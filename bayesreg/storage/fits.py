"""Modes and posteriors, to and from the fields of a saved file. docs/storage.md describes the format."""

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayesreg import arguments
from bayesreg.analysis.selection.credible_sets import find_candidates
from bayesreg.arguments import Array
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.profile import Levels, Profile, Spread
from bayesreg.inputs.sources import sources_of
from bayesreg.inputs.training import Training
from bayesreg.priors import Prior
from bayesreg.records import (
    ApproximateRun,
    Baseline,
    Candidates,
    Findings,
    FitRecord,
    ModeRecord,
    PosteriorRecord,
    Run,
    Setting,
    already_found,
)
from bayesreg.sampling.storage import Moments
from bayesreg.storage import values
from bayesreg.storage.carried import read_normal, write_normal
from bayesreg.storage.netcdf import StoredArray, read_file, reporting_damage, write_file

Fields = dict[str, Any]
Arrays = Mapping[str, Array]

_FEATURE, _DRAWS = ("feature",), ("chain", "draw")
_MODE_NUMBERS, _MODE_FLAGS = ("sigma", "objective", "optimality"), ("converged", "unique", "local")
_MOMENTS = {
    "mean": "moments/mean",
    "sd": "moments/sd",
    "positive": "moments/p_positive",
    "nonzero": "moments/p_nonzero",
}


def write_fit(
    fit: FitRecord, findings: Findings | None, path: str | os.PathLike[str], sparse_rows: bool = False
) -> None:
    """``findings`` are those of a posterior's training rows."""
    variables: dict[str, StoredArray] = {}  # Each writer adds its arrays here, and returns its part of the description.
    description: Fields = {"model": _write_setting(fit.setting, variables), "posterior": None, "unpenalised": None}
    labels = {}
    if isinstance(fit, ModeRecord):
        description["mode"] = _write_mode(fit, "mode", variables)
    else:
        description["posterior"] = _write_posterior(fit, findings, variables)
        variables |= write_normal(fit, sparse_rows)
        description["mode"] = _write_mode(fit.mode, "mode", variables)
        description["unpenalised"] = _write_mode(fit.find_unpenalised(), "unpenalised", variables)
        if fit.run.approximate:
            labels["approximation"] = " ".join(fit.troubles() + fit.run.caveats())
    coordinates = {"feature": fit.setting.encoding.names, "class": fit.setting.coef_classes}
    write_file(path, description, variables, coordinates, labels)


def read_fit(path: str | os.PathLike[str]) -> FitRecord:
    description, arrays = read_file(path)
    with reporting_damage(path):
        setting = _read_setting(description["model"], arrays)
        if description["posterior"] is None:
            return _read_mode(description["mode"], "mode", arrays, setting)
        mode, unpenalised = (
            None if description[group] is None else _read_mode(description[group], group, arrays, setting)
            for group in ("mode", "unpenalised")
        )
        return _read_posterior(description["posterior"], arrays, setting, mode, unpenalised)


def _class(setting: Setting) -> tuple[str, ...]:
    """The dimension that several predictors add."""
    return ("class",) * len(setting.family.class_axis)


def _shaped(arrays: Arrays, key: str, *shape: int) -> Array:
    if arrays[key].shape != shape:
        raise ValueError(f"{key} has shape {arrays[key].shape}, not {shape}")
    return arrays[key]


def _write_setting(setting: Setting, variables: dict[str, StoredArray]) -> Fields:
    variables["columns/prior_unit"] = StoredArray(_FEATURE, setting.sd)
    variables["columns/variance"] = StoredArray(_FEATURE, setting.column_variance)
    if (profile := setting.training.profile) is not None:
        variables["profile/numbers"] = StoredArray(("number", "statistic"), profile.numbers)
        if profile.overlaps is not None:
            variables["profile/overlaps"] = StoredArray(("number",), profile.overlaps)
    return {
        "profile": profile
        and {name: getattr(profile, name) for name in ("levels", "total", "per_weight", "level_rows")},
        **values.write_family(setting.family),
        "encoding": setting.encoding.to_dict(),
        "classes": None if setting.classes is None else [values.write_label(label) for label in setting.classes],
        "prior": values.write_prior(setting.prior),
        "has_intercept": bool(setting.has_intercept),
        "has_offset": bool(setting.has_offset),
        "rows": int(setting.rows),
        "total_weight": values.write_number(setting.total_weight),
        "response_sd": values.write_number(setting.response_sd),
        "partitioned": bool(setting.partitioned),
        "commonest_class": setting.commonest_class,
        "mean_weight": values.write_number(setting.mean_weight),
        "weight_columns": setting.weight_columns,
    }


def _read_setting(stored: Fields, arrays: Arrays) -> Setting:
    encoding, classes = Encoding.from_dict(stored["encoding"]), stored["classes"]
    classes = None if classes is None else tuple(map(values.read_label, classes))
    return Setting(
        family=values.read_family(stored, classes),
        encoding=encoding,
        classes=classes,
        prior=values.read_prior(stored["prior"]),
        sd=_shaped(arrays, "columns/prior_unit", encoding.count),
        column_variance=_shaped(arrays, "columns/variance", encoding.count),
        has_intercept=bool(stored["has_intercept"]),
        has_offset=bool(stored["has_offset"]),
        rows=int(stored["rows"]),
        total_weight=float(stored["total_weight"]),
        response_sd=float(stored["response_sd"]),
        partitioned=bool(stored["partitioned"]),
        training=Training(None, _read_profile(stored["profile"], arrays, encoding)),
        commonest_class=int(stored["commonest_class"]),
        mean_weight=arguments.positive("mean_weight", float(stored["mean_weight"])),
        weight_columns={role: str(name) for role, name in stored["weight_columns"].items()},
    )


def _read_profile(stored: Fields | None, arrays: Arrays, encoding: Encoding) -> Profile | None:
    if stored is None:
        return None
    count = sum(not source.categorical for source in sources_of(encoding))
    level_rows = None if stored["level_rows"] is None else _read_levels(stored["level_rows"])
    numbers = _shaped(arrays, "profile/numbers", count, len(Spread._fields))
    total, per_weight = float(stored["total"]), float(stored["per_weight"])
    overlaps = _shaped(arrays, "profile/overlaps", count).astype(int) if "profile/overlaps" in arrays else None
    return Profile(numbers, _read_levels(stored["levels"]), total, per_weight, level_rows, overlaps)


def _read_levels(stored: Fields) -> Levels:
    return {name: {level: float(value) for level, value in sums.items()} for name, sums in stored.items()}


def _write_mode(mode: ModeRecord | None, group: str, variables: dict[str, StoredArray]) -> Fields | None:
    if mode is None:
        return None
    variables[f"{group}/coef"] = StoredArray(_class(mode.setting) + _FEATURE, mode.coef)
    variables[f"{group}/intercept"] = StoredArray(_class(mode.setting), np.array(mode.intercept))
    return {
        "follow_up": _write_baseline(mode.baseline, f"{group}_baseline", variables),
        "prior": values.write_prior(mode.prior),
        "fixed": values.write_family(mode.setting.family)["fixed"],
        **{name: values.write_number(getattr(mode, name)) for name in _MODE_NUMBERS},
        **{name: getattr(mode, name) for name in _MODE_FLAGS},
    }


def _read_mode(stored: Fields, group: str, arrays: Arrays, setting: Setting) -> ModeRecord:
    intercept = _shaped(arrays, f"{group}/intercept", *setting.family.class_axis)
    figures: Fields = {name: float(stored[name]) for name in _MODE_NUMBERS}
    figures |= {name: bool(stored[name]) for name in _MODE_FLAGS}
    return ModeRecord(
        replace(setting, family=setting.family.given(stored["fixed"])),
        _with_scaling(values.read_prior(stored["prior"]), setting),
        _shaped(arrays, f"{group}/coef", *setting.family.class_axis, setting.encoding.count),
        intercept if intercept.ndim else float(intercept),
        baseline=_read_baseline(stored["follow_up"], f"{group}_baseline", arrays, 1),
        **figures,
    )


def _with_scaling(prior: Prior, setting: Setting) -> Prior:
    """Where a stored prior does not say whether its model was standardised, the columns' units show it."""
    if any(block.prior.provenance.scaling for block in prior.blocks(setting.encoding.count)):
        return prior
    return prior.with_scaling(bool(np.any(setting.sd != 1)))


def _write_baseline(baseline: Baseline | None, group: str, variables: dict[str, StoredArray]) -> float | None:
    if baseline is None:
        return None
    variables[f"{group}/times"] = StoredArray(("event",), baseline.times)
    variables[f"{group}/log_hazard"] = StoredArray(("event",), baseline.log_hazard)
    variables[f"{group}/knots"] = StoredArray(("knot",), baseline.knots)
    variables[f"{group}/log_draws"] = StoredArray(("sample", "knot"), baseline.draws)
    return baseline.follow_up


def _read_baseline(follow_up: float | None, group: str, arrays: Arrays, draws: int) -> Baseline | None:
    if follow_up is None:
        return None
    times, knots = arrays[f"{group}/times"], arrays[f"{group}/knots"].astype(int)
    hazard = _shaped(arrays, f"{group}/log_hazard", times.size)
    return Baseline(times, hazard, knots, _shaped(arrays, f"{group}/log_draws", draws, knots.size), float(follow_up))


def _write_posterior(
    posterior: PosteriorRecord, findings: Findings | None, variables: dict[str, StoredArray]
) -> Fields:
    classes = _class(posterior.setting)
    variables["posterior/coef"] = StoredArray(_DRAWS + classes + _FEATURE, posterior.coef)
    if posterior.setting.has_level:
        variables[_level_key(posterior.setting)] = StoredArray(_DRAWS + classes, posterior.intercept)
    variables |= {f"posterior/{name}": StoredArray(_DRAWS, draws) for name, draws in posterior.scales.items()}
    if posterior.moments is not None:
        variables |= {
            key: StoredArray(classes + _FEATURE, getattr(posterior.moments, name)) for name, key in _MOMENTS.items()
        }
    if (candidates := find_candidates(posterior)) is not None and candidates.columns.size:
        variables["candidates/columns"] = StoredArray(("candidate",), candidates.columns)
        variables["candidates/correlation"] = StoredArray(("candidate", "other"), candidates.correlation)
    return {
        "candidates": candidates and int(candidates.columns.size),
        "scales": list(posterior.scales),
        "follow_up": _write_baseline(posterior.baseline, "baseline", variables),
        "fixed_sigma": values.write_number(posterior.setting.family.fixed_sigma),
        "run": _write_run(posterior.run, variables),
        "findings": values.write_findings(findings),
    }


def _level_key(setting: Setting) -> str:
    return "posterior/intercept" if setting.has_intercept else "baseline/level"


def _read_posterior(
    stored: Fields, arrays: Arrays, setting: Setting, mode: ModeRecord | None, unpenalised: ModeRecord | None
) -> PosteriorRecord:
    shape, count = arrays["posterior/coef"].shape[:2], setting.encoding.count
    classes, parameters = setting.family.class_axis, setting.coefficient_rows.stop + len(stored["scales"])
    moments = None
    if _MOMENTS["mean"] in arrays:
        moments = Moments(**{name: _shaped(arrays, key, *classes, count) for name, key in _MOMENTS.items()})
    return PosteriorRecord(
        setting,
        _shaped(arrays, "posterior/coef", *shape, *classes, count),
        _shaped(arrays, _level_key(setting), *shape, *classes) if setting.has_level else np.zeros(shape + classes),
        {name: _shaped(arrays, f"posterior/{name}", *shape) for name in stored["scales"]},
        run=_read_run(stored["run"], arrays, shape, parameters),
        mode=mode,
        find_unpenalised=partial(already_found, unpenalised),
        moments=moments,
        find_normal=read_normal(arrays, count),
        saved_findings=values.read_findings(stored["findings"], setting.family),
        saved_baseline=_read_baseline(stored["follow_up"], "baseline", arrays, math.prod(shape)),
        saved_candidates=_read_candidates(stored["candidates"], arrays),
    )


def _read_candidates(count: int | None, arrays: Arrays) -> Candidates | None:
    if not count:
        return None if count is None else Candidates(np.zeros(0, dtype=int), np.zeros((0, 0)))
    columns = _shaped(arrays, "candidates/columns", count).astype(int)
    return Candidates(columns, _shaped(arrays, "candidates/correlation", count, count))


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


def _read_run(stored: Fields, arrays: Arrays, shape: tuple[int, ...], parameters: int) -> Run:
    common: Fields = {
        "sampler": str(stored["sampler"]),
        "diverging": _shaped(arrays, "sample_stats/diverging", *shape) > 0,
        "rhat": _shaped(arrays, "diagnostics/r_hat", parameters),
        "ess": _shaped(arrays, "diagnostics/ess_bulk", parameters),
        "interrupted": bool(stored["interrupted"]),
        "thinning": int(stored["thinning"]),
        "ess_tail": _shaped(arrays, "diagnostics/ess_tail", parameters) if "diagnostics/ess_tail" in arrays else None,
        "backed_up": int(stored["backed_up"]),
        "lengthened": int(stored["lengthened"]),
        "whole": (int(whole[0]), int(whole[1])) if (whole := stored["whole"]) else None,
    }
    if (approximation := stored["approximation"]) is None:
        return Run(**common)
    return ApproximateRun(
        **common,
        passes=int(approximation["passes"]),
        change=float(approximation["change"]),
        tolerance=float(approximation["tolerance"]),
        estimated=tuple(approximation["estimated"]),
    )
