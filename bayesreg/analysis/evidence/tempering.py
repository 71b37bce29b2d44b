"""The evidence in any dimension and under any prior, by bridges down a ladder of powers of the likelihood.

At the foot the likelihood is so weak that the penalised coefficients are nearly as their prior has them, and one last
bridge reaches a density whose mass is 1 (Gelman and Meng 1998).
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesreg.analysis.evidence.bridge import Bridge, Estimate, bridge, error_of
from bayesreg.analysis.evidence.joint import Points, log_prior_of_the_rest
from bayesreg.analysis.evidence.proposal import Proposal
from bayesreg.guards.arguments import Array
from bayesreg.problem.problem import Problem
from bayesreg.records.joint_prior import draw_penalised
from bayesreg.sampling.likelihoods import LogLikelihood

_SPACING = 1.4  # The sd of the log ratio of two neighbours.
_SHORTEST, _LONGEST = 0.15, 1.0  # Of a step in the logarithm of the power.
_ENOUGH_OVERLAP, _TRIAL_DRAWS, _LAST_DRAWS = 0.3, 100, 4000
_LEAST_POWER = 1e-15


def tempered(problem: Problem, power: float) -> Problem:
    """The same prior, with each row counted ``power`` times."""
    rows, family = problem.likelihood, problem.family
    is_case_weight = not family.weights_are_copies and not family.weights_are_precisions
    weaker = replace(
        rows, weights=power * rows.weights, total_weight=power * rows.total_weight, constant=power * rows.constant,
        precision=np.resize(power * rows.precision, rows.y.size) if is_case_weight else rows.precision,
    )  # fmt: skip
    found = replace(problem, likelihood=weaker)
    vars(found).update(priors=problem.priors, parameters=problem.parameters)  # Their defaults look at the rows.
    return found


def tempered_evidence(
    problem: Problem, points: Points, sample: Callable[[Problem], Points], rng: np.random.Generator
) -> Estimate:
    """``points`` are from the posterior, and ``sample`` draws from that of another problem."""
    log_likelihood = LogLikelihood(problem, points.u[0, -1], points.z[0, -1])
    # Beside k flat coefficients, a learned dispersion needs more than k observations for a proper posterior.
    needs_rows = problem.parameters.in_sigma.any()
    least = (problem.free + 2) / problem.likelihood.total_weight if needs_rows else _LEAST_POWER
    power, logs, total, influence = 1.0, log_likelihood(*points), Estimate(), np.zeros(points.u.shape[:2])

    def to_the_prior(draws: int) -> Bridge:
        return _bridge_to_the_prior(problem, points, lambda own: power * log_likelihood(*own), draws, rng)

    while power > least and to_the_prior(_TRIAL_DRAWS).overlap < _ENOUGH_OVERLAP:
        step = np.clip(_SPACING / max(power * logs.std(), 1e-10), _SHORTEST, _LONGEST)
        lower = max(power * math.exp(-step), least)
        points = sample(tempered(problem, lower))
        below = log_likelihood(*points)
        link = bridge((power - lower) * below, (power - lower) * logs)
        total = total.plus(error_of(influence - link.upper)._replace(log=link.log))
        power, logs, influence = lower, below, link.lower
    return total.plus(error_of(influence)).plus(to_the_prior(min(logs.size, _LAST_DRAWS)).estimate)


def _bridge_to_the_prior(
    problem: Problem, points: Points, log_likelihood: Callable[[Points], Array], draws: int, rng: np.random.Generator
) -> Bridge:
    """The unpenalised elements may have no proper prior, so they and the family's parameters get a fitted density."""
    free, of_family = problem.free, problem.parameters.of_family

    def head(own: Points) -> Array:
        return np.concatenate([own.u[..., :free], own.z[..., :of_family]], axis=-1)

    def log_ratio(own: Points) -> Array:
        return log_likelihood(own) + log_prior_of_the_rest(problem, own) - proposal.log_density(head(own))

    first, second = points.halves()
    proposal, z = Proposal(head(first.flat())), problem.parameters.draw(rng, draws)
    heads = proposal.draw(rng, draws)
    z[:, :of_family] = heads[:, free:]
    with np.errstate(all="ignore"):
        u = draw_penalised(problem, z, rng)
        u[:, :free] = heads[:, :free]
        return bridge(log_ratio(Points(u[None], z[None])), log_ratio(second))
