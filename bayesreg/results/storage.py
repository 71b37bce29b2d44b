"""Loading a saved fit. ``storage/fits.py`` writes what is read here; see docs/reference/formats.md."""

import math
import os
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayesreg.analysis.selection.credible_sets import Candidates
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.profile import Levels, Profile, Spread
from bayesreg.inputs.sources import sources_of
from bayesreg.priors import Prior
from bayesreg.records.baseline import Baseline, Baselines
from bayesreg.records.run import ApproximateRun, Run
from bayesreg.records.training import Training
from bayesreg.results.mode import Mode
from bayesreg.results.posterior import Kept, Posterior
from bayesreg.sampling.storage import Moments
from bayesreg.storage import values
from bayesreg.storage.carried import read_joint, read_normal
from bayesreg.storage.fits import MODE_FLAGS, MODE_NUMBERS, MOMENTS, Fields, level_key
from bayesreg.storage.netcdf import read_file, reporting_damage

Arrays = Mapping[str, Array]


def load(path: str | os.PathLike[str]) -> Mode | Posterior:
    """The mode or posterior that ``fit.save(path)`` wrote. No code in the file is run, and the file is left closed.

    It predicts and summarises as the original did. ``loo``, ``select`` and ``sample_posterior_predictive`` need the
    training rows, which are not saved.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Mode or Posterior

    Raises
    ------
    ValueError
        If the file is damaged, is not a saved fit, or has a newer format.

    Examples
    --------
    >>> import bayesreg as br
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> mode = br.Model(X, y, br.Laplace(900), standardize=True).map()
    >>> mode.save("mode.nc")
    >>> br.load("mode.nc").predict(X[:3]).round()
    array([203.,  74., 175.])
    """
    description, arrays = read_file(path)
    with reporting_damage(path):
        training = _read_training(description["model"], arrays)
        if description["posterior"] is None:
            return _read_mode(description["mode"], "mode", arrays, training)
        mode, unpenalised = (
            None if description[group] is None else _read_mode(description[group], group, arrays, training)
            for group in ("mode", "unpenalised")
        )
        return _read_posterior(description["posterior"], arrays, training, mode, unpenalised)


def _shaped(arrays: Arrays, key: str, *shape: int) -> Array:
    if arrays[key].shape != shape:
        raise ValueError(f"{key} has shape {arrays[key].shape}, not {shape}")
    return arrays[key]


def _read_training(stored: Fields, arrays: Arrays) -> Training:
    encoding, classes = Encoding.from_dict(stored["encoding"]), stored["classes"]
    classes = None if classes is None else tuple(map(values.read_label, classes))
    return Training(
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
        saved_profile=_read_profile(stored["profile"], arrays, encoding),
        commonest_class=int(stored["commonest_class"]),
        mean_weight=arguments.positive("mean_weight", float(stored["mean_weight"])),
        weight_columns={role: str(name) for role, name in stored["weight_columns"].items()},
        role_columns={role: str(name) for role, name in stored["role_columns"].items()},
        earlier_rows=float(stored["earlier_rows"]),
        carried_exactly=bool(stored["carried_exactly"]),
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


def _read_mode(stored: Fields, group: str, arrays: Arrays, training: Training) -> Mode:
    intercept = _shaped(arrays, f"{group}/intercept", *training.family.class_axis)
    figures: Fields = {name: float(stored[name]) for name in MODE_NUMBERS}
    figures |= {name: bool(stored[name]) for name in MODE_FLAGS}
    return Mode(
        replace(training, family=training.family.given(stored["fixed"])),
        _with_scaling(values.read_prior(stored["prior"]), training),
        _shaped(arrays, f"{group}/coef", *training.family.class_axis, training.encoding.count),
        intercept if intercept.ndim else float(intercept),
        baseline=_read_baselines(stored["baselines"], f"{group}_baseline", arrays, 1),
        **figures,
    )


def _with_scaling(prior: Prior, training: Training) -> Prior:
    """Where a stored prior does not say whether its model was standardised, the columns' units show it."""
    if any(block.prior.provenance.scaling for block in prior.blocks(training.encoding.count)):
        return prior
    return prior.with_scaling(bool(np.any(training.sd != 1)))


def _read_baselines(stored: Fields | None, group: str, arrays: Arrays, draws: int) -> Baselines | None:
    if stored is None or not stored["follow_up"]:
        return None if stored is None else Baselines(())
    events, knots = np.cumsum(stored["events"]), np.cumsum(stored["knots"])
    parts = (
        np.split(_shaped(arrays, f"{group}/times", events[-1]), events[:-1]),
        np.split(_shaped(arrays, f"{group}/log_hazard", events[-1]), events[:-1]),
        np.split(_shaped(arrays, f"{group}/knots", knots[-1]).astype(int), knots[:-1]),
        np.split(_shaped(arrays, f"{group}/log_draws", draws, knots[-1]), knots[:-1], axis=1),
        map(float, stored["follow_up"]),
    )
    return Baselines(tuple(Baseline(*each) for each in zip(*parts, strict=True)), tuple(map(str, stored["strata"])))


def _read_posterior(
    stored: Fields, arrays: Arrays, training: Training, mode: Mode | None, unpenalised: Mode | None
) -> Posterior:
    shape, count = arrays["posterior/coef"].shape[:2], training.encoding.count
    classes, parameters = training.family.class_axis, training.coefficient_rows.stop + len(stored["scales"])
    moments = None
    if MOMENTS["mean"] in arrays:
        moments = Moments(**{name: _shaped(arrays, key, *classes, count) for name, key in MOMENTS.items()})
    return Posterior(
        training,
        _shaped(arrays, "posterior/coef", *shape, *classes, count),
        _shaped(arrays, level_key(training), *shape, *classes) if training.has_level else np.zeros(shape + classes),
        {name: _shaped(arrays, f"posterior/{name}", *shape) for name in stored["scales"]},
        run=_read_run(stored["run"], arrays, shape, parameters),
        mode=mode,
        moments=moments,
        kept=Kept(
            findings=values.read_findings(stored["findings"], training.family, training.encoding),
            baseline=_read_baselines(stored["baselines"], "baseline", arrays, math.prod(shape)),
            candidates=_read_candidates(stored["candidates"], arrays),
            unpenalised=unpenalised,
            normal=read_normal(arrays, count),
            joint=read_joint(arrays, count * math.prod(classes)),
        ),
    )


def _read_candidates(count: int | None, arrays: Arrays) -> Candidates | None:
    if not count:
        return None if count is None else Candidates(np.zeros(0, dtype=int), np.zeros((0, 0)))
    columns = _shaped(arrays, "candidates/columns", count).astype(int)
    return Candidates(columns, _shaped(arrays, "candidates/correlation", count, count))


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
