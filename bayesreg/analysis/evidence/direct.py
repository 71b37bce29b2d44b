"""The evidence by one bridge, from a density that is fitted to half of the draws to the other half."""

from dataclasses import replace

import numpy as np

from bayesreg.analysis.evidence.bridge import Estimate, bridge
from bayesreg.analysis.evidence.joint import Points, log_prior_of_the_penalised, log_prior_of_the_rest
from bayesreg.analysis.evidence.proposal import Proposal
from bayesreg.guards.arguments import Array
from bayesreg.problem.problem import Problem
from bayesreg.sampling.likelihoods import LogLikelihood


def direct_evidence(problem: Problem, points: Points, rng: np.random.Generator) -> Estimate:
    first, second = points.halves()
    first = first.flat()
    proposal = Proposal(np.hstack(first), _expected_correlation(problem, first))
    log_likelihood = LogLikelihood(problem, first.u[-1], first.z[-1])

    def log_ratio(x: Array) -> Array:
        own = Points(x[..., : problem.size], x[..., problem.size :])
        with np.errstate(all="ignore"):
            prior = log_prior_of_the_rest(problem, own) + log_prior_of_the_penalised(problem, own)
            return log_likelihood(*own) + prior - proposal.log_density(x)

    return bridge(log_ratio(proposal.draw(rng, len(first.u))[None]), log_ratio(np.dstack(second))).estimate


def _expected_correlation(problem: Problem, points: Points) -> Array:
    """From the loss's curvature and a normal prior. Nothing is expected of the learned parameters."""
    table, z = problem.parameters, np.median(points.z, axis=0)
    rows = replace(problem.likelihood.for_many_passes, parameters=problem.family.values(table.to_user(z)))
    precision = rows.hessian(rows.at(points.u.mean(axis=0))) * np.exp(-2 * table.log_sigma(z))
    ridge = 1 / np.maximum(problem.prior_variances(z), np.mean(points.u**2, axis=0)) + 1e-10 * np.diag(precision)
    covariance, expected = np.linalg.inv(precision + np.diag(ridge)), np.eye(problem.size + z.size)
    sds = np.sqrt(np.diag(covariance))
    expected[: problem.size, : problem.size] = covariance / sds / sds[:, None]
    return expected
