"""Trying the likelihoods that the checks name, on a short run, to see whether rows left out prefer one."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayesreg.analysis.checks.checking import quick_findings
from bayesreg.analysis.checks.criterion import Context, Remedy, Topic
from bayesreg.analysis.checks.wording import CRITERIA, Misfit, told
from bayesreg.analysis.prediction import predictor_chunks
from bayesreg.analysis.selection.psis import left_out_density
from bayesreg.compiled.threads import available_cores, single_threaded_blas
from bayesreg.core.registry import FAMILIES
from bayesreg.fitting.chains import Plan, run_plan
from bayesreg.fitting.specification import Specification
from bayesreg.guards.arguments import Array
from bayesreg.records.run import Run
from bayesreg.results.posterior import Posterior

_MOST_ROWS, _MOST_NUMBERS = 3000, 100_000  # Of those that are tried, and their entries of X.
_ROWS_PER_COLUMN = 5  # With fewer, a fit leans on single rows too much to say how it would predict them.
_DRAWS, _MOST_STEPS = 200, 3


class Improvement(NamedTuple):
    """The arguments of ``Model`` that mend a ``misfit``, and what they add to a row's log score."""

    options: dict[str, Any]
    misfit: str
    gain: float


def follow_remedies(
    spec: Specification, specify: Callable[[dict[str, Any]], Specification]
) -> tuple[Specification, list[Improvement]]:
    """One after another, for as long as a remedy gains two standard errors. ``specify`` takes a remedy's options."""
    data, steps = spec.data.sample, list[Improvement]()
    rows, rng = np.flatnonzero(data.weights), np.random.default_rng(0)
    most = min(_MOST_ROWS, int(_MOST_NUMBERS * data.y.size / max(data.entries, 1)))
    rows = np.sort(rng.choice(rows, most, replace=False)) if rows.size > most else rows
    if spec.data.is_partitioned or rows.size < _ROWS_PER_COLUMN * (1 + data.shape[1]) or data.family.response.is_label:
        return spec, steps
    # These fits are trials, and their warnings would seem to be about the user's.
    with warnings.catch_warnings(action="ignore"), single_threaded_blas():
        fit = _trial(spec, rows)
        while fit is not None and len(steps) < _MOST_STEPS and (misfit := _misfit_of_noise(fit)) is not None:
            found = []
            remedies = (each for each in misfit.remedies if isinstance(each, Remedy))
            for options in (each.options for each in remedies if _keeps_the_question(each, spec)):
                try:
                    other = specify(options)
                except ValueError:  # As where a row that the checks did not see is outside that family's range.
                    continue
                if (trial := _trial(other, rows)) is not None:
                    found.append((*_gain(fit, trial), options, other, trial))
            if not (found := [each for each in found if each[0] > 2 * each[1]]):
                break
            gain, _, options, spec, fit = max(found, key=lambda each: each[0])
            steps.append(Improvement(options, misfit.title, gain))
    return spec, steps


def _keeps_the_question(remedy: Remedy, spec: Specification) -> bool:
    """Whether it changes only the likelihood, to one that is still about the mean of the same response."""
    if "formula" in remedy.options or "family" not in remedy.options:
        return False
    family, own = FAMILIES[remedy.options["family"]](), spec.data.family
    has_offset = spec.data.sample.offset is not None  # It would mean something else under another link.
    is_alike = family.response.is_discrete == own.response.is_discrete and (family.link is own.link or not has_offset)
    return is_alike and family.convex_stand_in() is family


def _trial(spec: Specification, rows: Array) -> Posterior | None:
    part = spec.replace(data=spec.data.sample.take(rows))
    try:
        sampler, draws, scales = run_plan(part, Plan(_DRAWS, 2, None, available_cores(), 0, progress=False))
    except ValueError:
        return None
    unjudged = Run(sampler, draws.diverged != 0, np.zeros(0), np.zeros(0))
    return Posterior(part.training, draws.coef, draws.intercept, scales, unjudged, specification=part)


def _misfit_of_noise(fit: Posterior) -> Misfit | None:
    misfits = told(Context(quick_findings(fit, fit.data), fit.training.family, fit.training.encoding))
    return next((each for each in misfits if CRITERIA[each.finding.check].topic is Topic.NOISE), None)


def _gain(fit: Posterior, other: Posterior) -> tuple[float, float]:
    """In the mean log score of a row that is left out, and its standard error."""
    atoms = other.training.family.atoms
    gains, shares = _scores(other, atoms) - _scores(fit, atoms), fit.data.counts / fit.data.counts.sum()
    return float(shares @ gains), float(np.linalg.norm(shares * (gains - shares @ gains)))


def _scores(fit: Posterior, atoms: tuple[float, float]) -> Array:
    """A density cannot be set beside a probability. So at one of the ``atoms``, a family that has none there is
    credited with all that lies beyond it."""
    data, family, parameters = fit.data, fit.training.family, fit.flat.parameters[:, None]
    scores = np.empty(data.y.size)
    for rows, eta in predictor_chunks(fit.flat, data.X, data.offset_or_zeros):
        y, precision = data.y[rows], data.precision[rows]
        logs = family.log_likelihood(eta, y, 1.0, parameters, precision)
        for is_upper, atom in enumerate(atoms):
            if atom not in family.atoms and (at := y == atom).any():
                below = family.cdf((precision * y)[at], eta[:, at], parameters, precision[at])
                logs[:, at] = np.log(np.maximum(1 - below if is_upper else below, 1e-300))
        scores[rows] = left_out_density(logs.T, np.ones(y.size), 1.0)[0]
    return scores
