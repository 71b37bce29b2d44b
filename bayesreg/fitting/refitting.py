"""Fitting again: to some of the rows, and so as to keep a chain of fits true to the prior that it began with.

A normal stands in for that prior only near the posterior that it was fitted to. After a few rows, it would hold a
strength at a rough guess, and go on shrinking an effect that later rows show to be large. So from the second step on,
the first prior is sampled again beside the quadratic summary of all the rows so far, and the stand-in is fitted afresh.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from bayesreg import families
from bayesreg.analysis.information import carried_normal, stand_in
from bayesreg.analysis.unseen import new_level_sds
from bayesreg.compiled.threads import available_cores
from bayesreg.core.capabilities import Capability
from bayesreg.fitting.chains import Plan, run_plan
from bayesreg.fitting.specification import Specification
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.features import NamedColumns
from bayesreg.matrices.dense import DenseDesign
from bayesreg.optimize.existence import require_proper
from bayesreg.priors import Prior
from bayesreg.priors.carried import CarriedNormal, FirstModel, QuadraticTerm
from bayesreg.problem.building import build_problem
from bayesreg.problem.likelihood import Likelihood
from bayesreg.problem.problem import Problem
from bayesreg.records.draws import FlatDraws
from bayesreg.sampling.run import run_chains
from bayesreg.sampling.samplers.choose import choose_sampler
from bayesreg.sampling.target import Target

if TYPE_CHECKING:
    from bayesreg.results.posterior import Posterior

_LARGEST_SUMMARY = 10**6  # Rows times columns. Beyond it the sampling would take minutes, and the stand-in is kept.
_CHAINS, _FEWEST_DRAWS, _MOST_DRAWS, _WORK = 2, 1000, 4000, 3e8


@dataclass(frozen=True, eq=False, kw_only=True)
class _AllRows(Dataset):
    """Some rows that report the moments of all so far, from which a prior takes its units and its defaults."""

    first: FirstModel
    predictor_sd: float

    def column_moments(self) -> tuple[Array, Array, Array]:
        return self.first.mean[1:], self.first.variance[1:], np.ones(self.encoding.count, dtype=bool)

    def response_sd(self) -> float:
        return self.predictor_sd


def normal_for_next_fit(spec: Specification, posterior: Posterior) -> CarriedNormal:
    normal = carried_normal(posterior, spec.problem, spec.blocks, spec.data)
    earlier, these = normal.first, _first_model(spec)
    if math.prod(normal.data.rows.shape) > _LARGEST_SUMMARY or not len(normal):
        return replace(normal, first=None)
    if earlier is None:
        return replace(normal, first=these if _gains_from_refits(spec) else None)
    try:
        first = earlier.joined(these, _matched(earlier, spec))
        problem = _summarised(spec, normal, first, first.learns_sigma and posterior.learns_sigma)
        require_proper(problem)
    except ValueError:  # The first prior cannot take these columns, as where it gave a group for each by position.
        return replace(normal, first=None)
    return _refitted(posterior, replace(normal, first=first), problem, first.prior)


def _gains_from_refits(spec: Specification) -> bool:
    problem = spec.problem
    if problem.free_precision.any() or any(block.prior.provenance.own_units for block in spec.blocks):
        return False
    return spec.prior.is_learned or not problem.offers(Capability.NORMAL) or _first_model(spec).learns_sigma


def _first_model(spec: Specification) -> FirstModel:
    """As if the chain began with this model."""
    data, problem = spec.data.weighted_rows(), spec.problem
    mean, variance, _ = data.column_moments()
    weight = data.weight_sum
    learns_sigma = problem.likelihood.quadratic and all(row.value is None for row in data.family.parameters)
    return FirstModel(
        spec.training.prior, data.encoding.labels, weight / data.mean_precision, weight,
        np.append(problem.response_mean, mean), np.append(problem.response_sd**2, variance), learns_sigma,
    )  # fmt: skip


def _matched(first: FirstModel, spec: Specification) -> Prior:
    """The first prior, for this model's columns."""
    return first.prior.marked(features=first.labels).matched(NamedColumns(_without_stand_ins(spec.data.encoding)))


def _without_stand_ins(encoding: Encoding) -> Encoding:
    """A new level then gets the first prior itself, and not a normal in its place."""
    return replace(encoding, terms=tuple(replace(term, sd=None) for term in encoding.terms))


def _summarised(spec: Specification, normal: CarriedNormal, first: FirstModel, learns_sigma: bool) -> Problem:
    """The first prior, with a Gaussian likelihood that has the summary's slope and curvature."""
    actual, sample = spec.data.family, spec.data.sample.weighted_rows()
    family = families.Gaussian(None if learns_sigma else normal.sigma)
    some = {field.name: getattr(sample, field.name) for field in fields(sample)}
    some |= {"y": np.zeros(sample.y.size), "weights": np.ones(sample.y.size), "frequency": None, "family": family}
    predictor_sd = actual.link.typical_sd or math.sqrt(first.variance[0]) or 1.0
    data = _AllRows(**some, first=first, predictor_sd=predictor_sd)
    problem = build_problem(data, first.prior.blocks(len(normal)), intercept=spec.has_level)
    loss = normal.data.times(normal.sigma**2)
    root = loss.rows.toarray() * np.sqrt(loss.weights)[:, None]
    if actual.ignores_level:  # One more row holds the intercept, which the summary knows nothing of.
        root = np.vstack([root, np.eye(1, normal.mean.size)])
    origin, changes = problem.coordinates.affine_map(problem.size)
    Z = root @ changes
    residual = np.linalg.lstsq(Z.T, -loss.slope @ changes, rcond=None)[0]
    y = root @ (normal.mean - origin) + residual
    # Empty rows carry the loss that no coefficient can explain, and let a sampler see that the data are tall.
    unexplained = max(loss.value - 0.5 * residual @ residual, 0.0)
    height = max(y.size + learns_sigma, int(min(first.observations, 3 * problem.size)))
    if height > y.size:
        y = np.append(y, np.full(height - y.size, math.sqrt(2 * unexplained / (height - y.size))))
    information = actual.information(first.weight, first.mean[0])
    weight, values = information / height, np.zeros((problem.size, height))
    values[:, : len(Z)] = Z.T / math.sqrt(weight)
    likelihood = Likelihood(
        DenseDesign(values), family, family.values({}), y / math.sqrt(weight), np.full(height, weight),
        np.zeros(height), first.observations, mean_precision=information / first.observations,
    )  # fmt: skip
    return replace(problem, likelihood=likelihood)


def _refitted(posterior: Posterior, normal: CarriedNormal, problem: Problem, prior: Prior) -> CarriedNormal:
    sampler = choose_sampler(Target(problem))
    count, seeds = int(np.clip(_WORK / sampler.work, _FEWEST_DRAWS, _MOST_DRAWS)), np.random.SeedSequence(0)
    found = run_chains(
        sampler, problem, draws=count, warmup=sampler.warmup, seeds=seeds.spawn(_CHAINS), cores=_CHAINS, progress=None
    )
    if found.interrupted:
        raise KeyboardInterrupt
    training = replace(
        posterior.training, family=problem.family, encoding=_without_stand_ins(problem.encoding), prior=prior,
        sd=problem.coordinates.sd, column_variance=problem.column_variance, response_sd=problem.response_sd,
    )  # fmt: skip
    scales = problem.parameters.to_user(found.z)
    draws = replace(posterior, training=training, coef=found.coef, intercept=found.intercept, scales=scales)
    mean = np.append(draws.flat.intercept.mean() * normal.has_intercept, draws.flat.coef.mean(axis=0))
    normal = normal.at_sigma(math.sqrt(np.mean(draws.sigma**2))).about(mean)
    likelihood, center = problem.likelihood, problem.coordinates.to_internal(mean[1:], mean[0])
    rows = sparse.csr_array(likelihood.design.transposed().T)
    used, slope = np.diff(rows.indptr) > 0, -likelihood.design.scores(likelihood.at(center).residual)
    loss = QuadraticTerm(0 * center, rows[used], likelihood.weights[used], slope).times(normal.sigma**-2)
    logs = np.log(draws.sigma)
    log_sigma = (float(logs.mean()), float(logs.var())) if draws.learns_sigma else ()
    parts = stand_in(draws, problem, center, loss)
    return replace(normal, prior=parts, log_sigma=log_sigma, new_level_sds=new_level_sds(draws)).at_peak()


def refit(spec: Specification, approximate: bool, rows: Array, draws: int, seed: int) -> FlatDraws:
    """About ``draws`` in all, given only these rows. Standardisation and default hyperpriors come from them too."""
    part = spec.replace(data=spec.data.in_memory("select").take(rows))
    plan = Plan(draws // _CHAINS, _CHAINS, None, available_cores(), seed, progress=False)
    if approximate:
        from bayesreg.fitting.approximation import approximate_draws

        return FlatDraws.of(spec.data, *approximate_draws(part, plan)[:3])
    _, found, scales = run_plan(part, plan)
    return FlatDraws.of(spec.data, found.coef, found.intercept, scales)
