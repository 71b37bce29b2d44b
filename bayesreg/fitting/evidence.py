"""A model's evidence: which estimator it gets, from which draws, and how it changes with a strength."""

import hashlib
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bayesreg.alerts import ConvergenceWarning, warn
from bayesreg.analysis.evidence.bridge import Estimate
from bayesreg.analysis.evidence.direct import direct_evidence
from bayesreg.analysis.evidence.joint import Points, has_density, sensitivity
from bayesreg.analysis.evidence.tempering import tempered_evidence
from bayesreg.compiled.threads import available_cores, single_threaded_blas
from bayesreg.core.capabilities import PairingError
from bayesreg.fitting import sizes
from bayesreg.fitting.adaptive import with_plain_lasso
from bayesreg.fitting.chains import DRAWS
from bayesreg.fitting.specification import Specification
from bayesreg.guards import arguments, limits
from bayesreg.guards.arguments import Array
from bayesreg.messages.progress import Progress
from bayesreg.optimize.existence import require_proper
from bayesreg.problem.problem import Problem
from bayesreg.results.evidence import Evidence, EvidencePath
from bayesreg.sampling.run import run_chains
from bayesreg.sampling.samplers.choose import choose_sampler
from bayesreg.sampling.target import Target

_PRECISE, _WITHIN_REACH, _RELIABLE = 0.04, 0.6, 0.5  # Standard errors.
_DRAWS_PER_DIMENSION, _FEWEST_DRAWS = 8, 100  # For a fitted density, and in each chain.
_RUNG_WORK, _FEWEST_ON_RUNG, _MOST_ON_RUNG = 3e9, 800, 4000
_POINTS, _SPREAD = 13, 4.5  # A path's strengths span so many sds of the learned one's logarithm, on each side.


def _sampled(problem: Problem, draws: int | None, chains: int, rng: np.random.Generator) -> Points:
    """Without ``draws``, as many as a fixed amount of work gives."""
    sampler = choose_sampler(Target(problem))
    draws = draws or int(np.clip(_RUNG_WORK / sampler.work, _FEWEST_ON_RUNG, _MOST_ON_RUNG))
    seeds = np.random.SeedSequence(rng.integers(2**63)).spawn(chains)
    found = run_chains(
        sampler, problem, draws=draws, warmup=sampler.warmup, seeds=seeds, cores=available_cores(), progress=False
    )
    if found.interrupted:
        raise KeyboardInterrupt
    return Points.of(problem, found.coef, found.intercept, found.z)


def _estimate(problem: Problem, points: Points, draws: int | None, rng: np.random.Generator) -> Estimate:
    """One bridge where that will do, if need be from more draws, and otherwise the ladder."""
    if has_density(problem) and math.prod(points.u.shape[:2]) >= _DRAWS_PER_DIMENSION * problem.size:
        if (found := direct_evidence(problem, points, rng)).se <= _PRECISE and draws is None:
            return found
        if found.se <= _WITHIN_REACH:
            return direct_evidence(problem, _sampled(problem, draws or 3 * DRAWS, 4, rng), rng)
    return tempered_evidence(problem, points, partial(_sampled, draws=draws, chains=2, rng=rng), rng)


def _checked_problem(spec: Specification) -> Problem:
    spec.data.in_memory("the evidence", "compare errors on held-out rows")
    spec.prior.require_density()
    if spec.problem.prior_rows is not None:
        raise PairingError(
            "the evidence needs a normalised prior, and the one that was carried from the earlier fit is held without "
            "its constant; score that fit's predictions of these rows instead"
        )
    require_proper(spec.problem)
    return spec.problem


def evidence_of(spec: Specification, posterior: Any, draws: Any, seed: Any) -> Evidence:
    """An approximation's draws will not do, so exact ones are made."""
    draws = None if draws is None else sizes.count("draws", draws, _FEWEST_DRAWS, limits.MOST_DRAWS)
    problem, rng = _checked_problem(spec), np.random.default_rng(arguments.seed_sequence(seed))
    with single_threaded_blas(), Progress("Working out the evidence"):
        if posterior.run.approximate or posterior.coef.shape[1] < _FEWEST_DRAWS:
            points = _sampled(problem, DRAWS, 4, rng)
        else:
            z = problem.parameters.from_user(posterior.scales)
            points = Points.of(problem, posterior.coef, posterior.levels, z)
        found, slope = _estimate(problem, points, draws, rng), sensitivity(problem, points)
    if doubt := _doubt(found, draws):
        warn(doubt, ConvergenceWarning)
    return Evidence(found.log, found.se, not doubt, slope, _improper_part(spec), _what_is_scored(spec))


def _doubt(found: Estimate, draws: int | None) -> str:
    if found.se <= _RELIABLE and found.has_mixed:
        return ""
    cause = "some of its chains did not mix" if found.se <= _RELIABLE else "its steps hardly overlap"
    return (
        f"The log evidence is unreliable, as {cause}: its error may be more than the stated {found.se:.2f}. Give "
        f"draws={4 * (draws or DRAWS)}, or compare the models by loo()."
    )


def _improper_part(spec: Specification) -> str:
    """In words, which are the same for two models if that part of their priors cancels."""
    problem = spec.problem
    names = problem.names_of(problem.flat)
    if problem.lower.size:
        bounded = np.isfinite([problem.lower, problem.upper]).any(axis=0)[problem.flat]
        names += [f"a bound on {name}" for name in problem.names_of(problem.flat[bounded])]
    return f"{', '.join(sorted(names))} (family {spec.family!r})" * bool(names)


def _what_is_scored(spec: Specification) -> str:
    """A digest of the observations, and of which of them have probabilities and not densities."""
    data, family = spec.data.sample.weighted_rows(), spec.data.family
    atoms = np.isin(family.response.numbers(data.y), family.atoms) | family.response.is_discrete
    parts = data.y.tobytes(), data.counts.astype(np.float32).tobytes(), atoms.tobytes(), bytes([family.has_baseline])
    return hashlib.sha256(b"".join(parts)).hexdigest()


def evidence_path(
    spec: Specification, model_of: Callable[[Specification], Any], strengths: Any, seed: Any, block: Any
) -> EvidencePath:
    if not any(row.degree for row in spec.prior.strengths):
        raise ValueError(f"evidence_path moves a strength, and {spec.prior!r} has none; use sample().evidence()")
    spec = with_plain_lasso(spec, [place := spec.prior.moving(block)[1]])
    moved, rng = spec.blocks[place], np.random.default_rng(arguments.seed_sequence(seed))
    if (row := next((row for row in moved.prior.strengths if row.degree), None)) is None:
        raise ValueError(f"evidence_path moves a strength, and {moved.prior!r} has none; give another block=")
    given = None if strengths is None else _checked_strengths(strengths)

    def at(value: Any) -> Specification:
        priors = [each.prior for each in spec.blocks]
        priors[place] = moved.prior.replace(**{row.name: value})
        return spec.replace(prior=spec.prior.with_blocks(priors))

    learning, found = at(row.value if row.learned else None), []
    with single_threaded_blas(), Progress("Following the evidence", _POINTS if given is None else given.size) as bar:
        problem = _checked_problem(learning)
        z = _sampled(problem, DRAWS, 4, rng).flat().z
        learned = problem.parameters.to_user(z)[moved.named(row.name)]
        reach = np.clip(_SPREAD * np.log(learned).std(), 1.5, 6)
        grid = np.median(learned) * np.exp(np.linspace(reach, -reach, _POINTS)) if given is None else given
        for each in (at(value).problem for value in grid.tolist()):
            found.append(_estimate(each, _sampled(each, DRAWS, 4, rng), None, rng))
            bar.advance()
    if doubtful := [each for each in found if _doubt(each, None)]:
        warn(
            f"The log evidence is unreliable at {len(doubtful)} of {grid.size} strengths, where its error may be more "
            f"than the stated {max(each.se for each in doubtful):.2f}. Learn the strength, or use cv().",
            ConvergenceWarning,
        )
    log, se = np.array([(each.log, each.se) for each in found]).T
    best, interval = _peak(grid, log, se)
    # A strength in penalty units is the absolute one times sigma^2, and in the prior's own times sigma^sigma_power.
    to_own = math.exp((row.sigma_power - 2) * np.median(problem.parameters.log_sigma(z)))
    has_cv = spec.prior.has_mode and row.name not in moved.prior.held_on_paths
    return EvidencePath(
        grid, log, se, model_of(at(best)), best, interval, learned, moved.named(row.name), moved.prior.units,
        (model_of(learning), block, to_own) if has_cv else None,
    )  # fmt: skip


def _checked_strengths(strengths: Any) -> Array:
    grid = np.atleast_1d(arguments.finite_array("strengths", strengths))
    if grid.ndim != 1 or not grid.size:
        raise ValueError(f"strengths must be a list of one or more numbers, got shape {grid.shape}")
    limits.require_at_most(f"{grid.size:,} strengths", grid.size, limits.MOST_STRENGTHS, "use fewer")
    arguments.require("strengths", grid, grid > 0, "strengths must be positive, as a flat prior has no evidence")
    return grid


def _peak(grid: Array, log: Array, se: Array) -> tuple[float, tuple[float, float]]:
    """Of a smooth curve through the estimates, and the 95% likelihood-ratio interval, where that is within 1.92 of its
    top. An end that the grid does not reach is 0 or infinite."""
    from scipy.interpolate import make_splrep

    x, places = np.unique(np.log(grid), return_index=True)
    if x.size == 1:
        return float(grid[0]), (0.0, math.inf)
    curve = make_splrep(x, log[places], w=1 / np.maximum(se[places], 1e-3), k=min(x.size - 1, 3), s=x.size / 2)
    fine = np.linspace(x[0], x[-1], 4000)
    heights = curve(fine)
    near = fine[heights > heights.max() - 1.92]
    ends = math.exp(near[0]) if near[0] > x[0] else 0.0, math.exp(near[-1]) if near[-1] < x[-1] else math.inf
    top = heights.argmax()
    return float(grid[places[-bool(top)]]) if top in (0, fine.size - 1) else math.exp(fine[top]), ends
