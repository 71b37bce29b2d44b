"""Modes and posteriors, to and from the fields of a saved file. docs/storage.md describes the format."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from bayesreg.arguments import Array
from bayesreg.families import FAMILIES
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.profile import Profile, Spread, Training
from bayesreg.inputs.sources import sources_of
from bayesreg.results.convergence import ApproximateRun, Run
from bayesreg.results.mode import Mode
from bayesreg.results.posterior import Posterior
from bayesreg.results.setting import Setting
from bayesreg.results.storage_file import Variable, read_file, reporting_damage, write_file
from bayesreg.results.storage_findings import read_findings, write_findings
from bayesreg.results.storage_values import read_label, read_prior, write_label, write_number, write_prior
from bayesreg.sampling.storage import Moments

Fields = dict[str, Any]
Arrays = Mapping[str, Array]

_FEATURE, _DRAWS = ("feature",), ("chain", "draw")
_MOMENTS = {
    "mean": "moments/mean",
    "sd": "moments/sd",
    "positive": "moments/p_positive",
    "nonzero": "moments/p_nonzero",
}


def save(fit: Mode | Posterior, path: str | os.PathLike[str]) -> None:
    variables: dict[str, Variable] = {}  # Each writer adds its arrays here, and returns its part of the description.
    description: Fields = {"model": _write_setting(fit._setting, variables), "posterior": None, "unpenalised": None}
    labels = {}
    if isinstance(fit, Mode):
        description["mode"] = _write_mode(fit, "mode", variables)
    else:
        description["posterior"] = _write_posterior(fit, variables)
        description["mode"] = _write_mode(fit.mode, "mode", variables)
        description["unpenalised"] = _write_mode(fit._find_unpenalised(), "unpenalised", variables)
        if fit._run.approximate:
            labels["approximation"] = " ".join(fit._troubles() + fit._run.caveats())
    # A reader of version 1 would take a level without a column for one that training lacked.
    version = 2 if fit._setting.encoding.references else 1
    write_file(path, description, variables, fit.feature_names, labels, version)


def load(path: str | os.PathLike[str]) -> Mode | Posterior:
    """The mode or posterior that ``fit.save(path)`` wrote. No code in the file is run, and the file is left closed.

    It predicts and summarises as the original did. ``loo``, ``select`` and ``sample_posterior_predictive`` need the
    training rows, which are not saved.

    Raises
    ------
    ValueError
        If the file is damaged, is not a saved fit, or has a newer format.
    """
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
        "family": setting.family.name,
        "encoding": setting.encoding.to_dict(),
        "classes": None if setting.classes is None else [write_label(label) for label in setting.classes],
        "prior": write_prior(setting.prior),
        "has_intercept": bool(setting.has_intercept),
        "has_offset": bool(setting.has_offset),
        "rows": int(setting.rows),
        "total_weight": write_number(setting.total_weight),
        "response_sd": write_number(setting.response_sd),
        "partitioned": bool(setting.partitioned),
    }


def _read_setting(stored: Fields, arrays: Arrays) -> Setting:
    encoding, classes = Encoding.from_dict(stored["encoding"]), stored["classes"]
    return Setting(
        family=FAMILIES[stored["family"]],
        encoding=encoding,
        classes=None if classes is None else (read_label(classes[0]), read_label(classes[1])),
        prior=read_prior(stored["prior"]),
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


def _write_mode(mode: Mode | None, group: str, variables: dict[str, Variable]) -> Fields | None:
    if mode is None:
        return None
    variables[f"{group}/coef"] = Variable(_FEATURE, mode.coef)
    variables[f"{group}/intercept"] = Variable((), np.array(mode.intercept))
    return {
        "prior": write_prior(mode.prior),
        "sigma": write_number(mode._sigma),
        "objective": write_number(mode.objective),
        "optimality": write_number(mode.optimality),
        "converged": mode.converged,
        "unique": mode.unique,
        "local": mode.local,
    }


def _read_mode(stored: Fields, group: str, arrays: Arrays, setting: Setting) -> Mode:
    return Mode(
        setting,
        read_prior(stored["prior"]),
        _shaped(arrays, f"{group}/coef", setting.encoding.count),
        _shaped(arrays, f"{group}/intercept"),
        sigma=float(stored["sigma"]),
        objective=float(stored["objective"]),
        optimality=float(stored["optimality"]),
        converged=stored["converged"],
        unique=stored["unique"],
        local=stored["local"],
    )


def _write_posterior(posterior: Posterior, variables: dict[str, Variable]) -> Fields:
    variables["posterior/coef"] = Variable(_DRAWS + _FEATURE, posterior._coef)
    if posterior._setting.has_intercept:
        variables["posterior/intercept"] = Variable(_DRAWS, posterior._intercept)
    variables |= {f"posterior/{name}": Variable(_DRAWS, draws) for name, draws in posterior._scales.items()}
    if posterior._moments is not None:
        variables |= {key: Variable(_FEATURE, getattr(posterior._moments, name)) for name, key in _MOMENTS.items()}
    return {
        "scales": list(posterior._scales),
        "fixed_sigma": write_number(posterior._fixed_sigma),
        "run": _write_run(posterior._run, variables),
        "findings": write_findings(posterior._findings),
    }


def _read_posterior(
    stored: Fields, arrays: Arrays, setting: Setting, mode: Mode | None, unpenalised: Mode | None
) -> Posterior:
    shape, count = arrays["posterior/coef"].shape[:2], setting.encoding.count
    moments = None
    if _MOMENTS["mean"] in arrays:
        moments = Moments(**{name: _shaped(arrays, key, count) for name, key in _MOMENTS.items()})
    posterior = Posterior(
        setting,
        _shaped(arrays, "posterior/coef", *shape, count),
        _shaped(arrays, "posterior/intercept", *shape) if setting.has_intercept else np.zeros(shape),
        {name: _shaped(arrays, f"posterior/{name}", *shape) for name in stored["scales"]},
        fixed_sigma=float(stored["fixed_sigma"]),
        run=_read_run(stored["run"], arrays, shape, setting.has_intercept + count + len(stored["scales"])),
        mode=mode,
        data=None,
        find_unpenalised=partial(_already_found, unpenalised),  # A lambda would not pickle.
        moments=moments,
    )
    posterior._set(_findings=read_findings(stored.get("findings"), setting.family))
    return posterior


def _already_found(mode: Mode | None) -> Mode | None:
    return mode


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
            "change": write_number(run.change),
            "tolerance": write_number(run.tolerance),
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
