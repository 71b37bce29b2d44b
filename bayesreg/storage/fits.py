"""Modes and posteriors, to and from the fields of a saved file. docs/storage.md describes the format."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayesreg.arguments import Array
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.profile import Profile, Spread, Training
from bayesreg.inputs.sources import sources_of
from bayesreg.records import (
    ApproximateRun,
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
from bayesreg.storage.netcdf import Variable, read_file, reporting_damage, write_file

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


def write_fit(fit: FitRecord, findings: Findings | None, path: str | os.PathLike[str]) -> None:
    """``findings`` are those of a posterior's training rows."""
    variables: dict[str, Variable] = {}  # Each writer adds its arrays here, and returns its part of the description.
    description: Fields = {"model": _write_setting(fit.setting, variables), "posterior": None, "unpenalised": None}
    labels = {}
    if isinstance(fit, ModeRecord):
        description["mode"] = _write_mode(fit, "mode", variables)
    else:
        description["posterior"] = _write_posterior(fit, findings, variables)
        description["mode"] = _write_mode(fit.mode, "mode", variables)
        description["unpenalised"] = _write_mode(fit.find_unpenalised(), "unpenalised", variables)
        if fit.run.approximate:
            labels["approximation"] = " ".join(fit.troubles() + fit.run.caveats())
    # A reader of version 1 would take a level without a column for one that training lacked.
    version = 2 if fit.setting.encoding.references else 1
    write_file(path, description, variables, fit.setting.encoding.names, labels, version)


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


def _shaped(arrays: Arrays, key: str, *shape: int) -> Array:
    if arrays[key].shape != shape:
        raise ValueError(f"{key} has shape {arrays[key].shape}, not {shape}")
    return arrays[key]


def _write_setting(setting: Setting, variables: dict[str, Variable]) -> Fields:
    variables["columns/prior_unit"] = Variable(_FEATURE, setting.sd)
    variables["columns/variance"] = Variable(_FEATURE, setting.column_variance)
    if (profile := setting.training.profile) is not None:
        variables["profile/numbers"] = Variable(("number", "statistic"), profile.numbers)
    return {
        "profile": profile and {"levels": profile.levels, "total": profile.total, "per_weight": profile.per_weight},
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
    }


def _read_setting(stored: Fields, arrays: Arrays) -> Setting:
    encoding, classes = Encoding.from_dict(stored["encoding"]), stored["classes"]
    return Setting(
        family=values.read_family(stored),
        encoding=encoding,
        classes=None if classes is None else (values.read_label(classes[0]), values.read_label(classes[1])),
        prior=values.read_prior(stored["prior"]),
        sd=_shaped(arrays, "columns/prior_unit", encoding.count),
        column_variance=_shaped(arrays, "columns/variance", encoding.count),
        has_intercept=bool(stored["has_intercept"]),
        has_offset=bool(stored["has_offset"]),
        rows=int(stored["rows"]),
        total_weight=float(stored["total_weight"]),
        response_sd=float(stored["response_sd"]),
        partitioned=bool(stored["partitioned"]),
        training=Training(None, _read_profile(stored.get("profile"), arrays, encoding)),
    )


def _read_profile(stored: Fields | None, arrays: Arrays, encoding: Encoding) -> Profile | None:
    if stored is None:
        return None
    count = sum(not source.categorical for source in sources_of(encoding))
    levels = {name: {level: float(weight) for level, weight in own.items()} for name, own in stored["levels"].items()}
    numbers = _shaped(arrays, "profile/numbers", count, len(Spread._fields))
    return Profile(numbers, levels, float(stored["total"]), float(stored["per_weight"]))


def _write_mode(mode: ModeRecord | None, group: str, variables: dict[str, Variable]) -> Fields | None:
    if mode is None:
        return None
    variables[f"{group}/coef"] = Variable(_FEATURE, mode.coef)
    variables[f"{group}/intercept"] = Variable((), np.array(mode.intercept))
    return {
        "prior": values.write_prior(mode.prior),
        "fixed": values.write_family(mode.setting.family)["fixed"],
        **{name: values.write_number(getattr(mode, name)) for name in _MODE_NUMBERS},
        **{name: getattr(mode, name) for name in _MODE_FLAGS},
    }


def _read_mode(stored: Fields, group: str, arrays: Arrays, setting: Setting) -> ModeRecord:
    figures: Fields = {name: float(stored[name]) for name in _MODE_NUMBERS}
    figures |= {name: bool(stored[name]) for name in _MODE_FLAGS}
    return ModeRecord(
        replace(setting, family=setting.family.given(stored.get("fixed", {}))),
        values.read_prior(stored["prior"]),
        _shaped(arrays, f"{group}/coef", setting.encoding.count),
        float(_shaped(arrays, f"{group}/intercept")),
        **figures,
    )


def _write_posterior(posterior: PosteriorRecord, findings: Findings | None, variables: dict[str, Variable]) -> Fields:
    variables["posterior/coef"] = Variable(_DRAWS + _FEATURE, posterior.coef)
    if posterior.setting.has_intercept:
        variables["posterior/intercept"] = Variable(_DRAWS, posterior.intercept)
    variables |= {f"posterior/{name}": Variable(_DRAWS, draws) for name, draws in posterior.scales.items()}
    if posterior.moments is not None:
        variables |= {key: Variable(_FEATURE, getattr(posterior.moments, name)) for name, key in _MOMENTS.items()}
    return {
        "scales": list(posterior.scales),
        "fixed_sigma": values.write_number(posterior.setting.family.fixed_sigma),
        "run": _write_run(posterior.run, variables),
        "findings": values.write_findings(findings),
    }


def _read_posterior(
    stored: Fields, arrays: Arrays, setting: Setting, mode: ModeRecord | None, unpenalised: ModeRecord | None
) -> PosteriorRecord:
    shape, count = arrays["posterior/coef"].shape[:2], setting.encoding.count
    if "sigma" not in stored["scales"]:  # Some files give a fixed sigma here alone.
        setting = replace(setting, family=setting.family.given({"sigma": float(stored["fixed_sigma"])}))
    moments = None
    if _MOMENTS["mean"] in arrays:
        moments = Moments(**{name: _shaped(arrays, key, count) for name, key in _MOMENTS.items()})
    return PosteriorRecord(
        setting,
        _shaped(arrays, "posterior/coef", *shape, count),
        _shaped(arrays, "posterior/intercept", *shape) if setting.has_intercept else np.zeros(shape),
        {name: _shaped(arrays, f"posterior/{name}", *shape) for name in stored["scales"]},
        run=_read_run(stored["run"], arrays, shape, setting.has_intercept + count + len(stored["scales"])),
        mode=mode,
        find_unpenalised=partial(already_found, unpenalised),
        moments=moments,
        saved_findings=values.read_findings(stored.get("findings"), setting.family),
    )


def _write_run(run: Run, variables: dict[str, Variable]) -> Fields:
    variables["sample_stats/diverging"] = Variable(_DRAWS, run.diverging)
    variables["diagnostics/r_hat"] = Variable(("parameter",), run.rhat)
    variables["diagnostics/ess_bulk"] = Variable(("parameter",), run.ess)
    if run.ess_tail is not None:
        variables["diagnostics/ess_tail"] = Variable(("parameter",), run.ess_tail)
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
        "backed_up": int(stored.get("backed_up", 0)),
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
