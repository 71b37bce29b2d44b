"""Simulation-based calibration of the structured priors, and of collapsed Gibbs. The truths are drawn here, from
SciPy's distributions."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from scipy import sparse, stats

import bayesreg as br
from bayesreg.priors.truncated import TruncatedDensity
from bayesreg.sampling.samplers.choose import choose_sampler
from bayesreg.sampling.samplers.fields import FieldSampler, find_fields
from bayesreg.sampling.samplers.hmc import HmcSampler
from tests.support.calibration import SMALLEST_P_VALUE, p_value_of_ranks, rank
from tests.support.reference import FAMILY_LAWS, draws_of, law_of, scipy_law
from tests.support.sampler_cases import SIGMA

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
LAW, LEVEL = br.LogNormal(0.3, 0.8), br.Gaussian(scale=0.8, center=0.3)
LOWER, UPPER = np.array([0, -0.3, 0.2, -np.inf, -0.2, 0]), np.array([np.inf, 0.4, 1.5, 0.1, 0.2, 0.5])
GROUPED = br.GroupLaplace(LAW, groups=[0, 1, 0, 0, 2, 1])
PRECISION = np.eye(6) / 2 + 0.8 ** np.abs(np.subtract.outer(range(6), range(6)))


def truncated(rng, law, lower, upper):
    return law.ppf(rng.uniform(law.cdf(lower), law.cdf(upper), 6))


def net_above_zero(rng, l1, l2):
    return stats.truncnorm.rvs(l1 / l2**0.5, np.inf, -l1 / l2, l2**-0.5, size=6, random_state=rng)


def dense(rng, rows=10):
    return rng.normal(0.3, 1, (rows, 6))


def fields(rng):
    """Two numbers, a field, another nested in it, and slopes by a crossed one."""
    fine, crossed = np.eye(6)[np.arange(14) % 6], np.eye(3)[rng.permutation(14) % 3]
    coarse = fine.reshape(14, 3, 2).sum(axis=2)
    return sparse.csr_array(np.hstack([rng.normal(0.3, 1, (14, 2)), coarse, fine, crossed * rng.normal(size=(14, 1))]))


def mixed(rng, l1, l2, **ridges):
    sds = np.repeat([ridge**-0.5 for ridge in ridges.values()], [3, 6, 3])
    return np.append(law_of(br.ElasticNet()).draw(rng, np.ones(2), l1=l1, l2=l2), rng.normal(0, sds))


class Case(NamedTuple):
    prior: br.Prior
    draw: Callable  # Of the coefficients, from the strengths in absolute units.
    family: str = "gaussian"
    design: Callable = dense
    build: Callable = choose_sampler


def group_case(*rest):
    return Case(GROUPED, lambda rng, strength: law_of(GROUPED).draw(rng, np.ones(6), strength), *rest)


BOX = Case(
    br.Laplace(LAW, lower=LOWER, upper=UPPER), lambda rng, l1: truncated(rng, stats.laplace(0, 1 / l1), LOWER, UPPER)
)
FIELDS = Case(
    br.Blocks({range(a, b): br.Gaussian(LAW) for a, b in ((2, 5), (5, 11), (11, 14))}, br.ElasticNet(LAW, LAW)),
    mixed,
    design=fields,
    build=lambda target: FieldSampler(target, find_fields(target.problem, fewest=3)),
)
CASES = {
    "group": group_case(),
    "group_wide": group_case("gaussian", lambda rng: dense(rng, 5)),
    "group_binomial": group_case("binomial"),
    "group_binomial_wide": group_case("binomial", lambda rng: dense(rng, 5)),
    "box": BOX,
    "box_outside_the_head": BOX._replace(family="poisson", build=lambda target: HmcSampler(target, head=3)),
    "box_normal": Case(
        br.Gaussian(LAW, lower=LOWER, upper=UPPER, center=0.3),
        lambda rng, l2: truncated(rng, stats.norm(0.3, l2**-0.5), LOWER, UPPER),
        "binomial",
    ),
    "positive_net": Case(br.ElasticNet(LAW, LAW, lower=0), net_above_zero, "binomial"),
    "precision": Case(
        br.Gaussian(LAW, precision=PRECISION),
        lambda rng, l2: rng.multivariate_normal([0] * 6, np.linalg.inv(l2 * PRECISION)),
    ),
    # The columns sum to 1 with equal means, so the coefficients sum to 0, and the prior is proper.
    "fused": Case(
        br.Differences(br.Laplace(LAW)),
        lambda rng, l1: (w := np.cumsum(np.append(0, rng.laplace(0, 1 / l1, 5)))) - w.mean(),
        design=lambda rng: np.eye(6)[np.arange(12) % 6],
    ),
    "beside_a_spike": Case(
        br.Blocks({range(3): br.GroupLaplace(LAW, groups=[0] * 3)}, br.SpikeSlab(0.5, 1)),
        lambda rng, columns_0_to_2_strength: np.append(
            law_of(br.GroupLaplace(groups=[0] * 3)).draw(rng, np.ones(3), columns_0_to_2_strength),
            law_of(br.SpikeSlab()).draw(rng, np.ones(3), 0.5, 1),
        ),
        "binomial",
    ),
    "fields": FIELDS,
}
QUICK = ("group", "box", "fields")


def smallest_p_value(case, replicates, monkeypatch):
    monkeypatch.setattr("bayesreg.fitting.chains.choose_sampler", case.build)
    monkeypatch.setattr("bayesreg.fitting.posteriors._warn_of_doubts", lambda posterior: None)
    monkeypatch.setattr("bayesreg.fitting.posteriors.mode_at", lambda *arguments, **options: None)
    rng, ranks, family = np.random.default_rng(5), [], FAMILY_LAWS[case.family]
    X, names = case.design(rng), [row.name for row in case.prior.strengths if row.learned]
    for _ in range(replicates):
        sigma = scipy_law(SIGMA).rvs(random_state=rng) if family.has_sigma else 1.0
        truth = {name: scipy_law(LAW).rvs(random_state=rng) for name in names}
        coef = case.draw(rng, **{name: value / sigma**2 for name, value in truth.items()})
        truth |= {"coef": coef, "intercept": rng.normal(0.3, 0.8)} | ({"sigma": sigma} if family.has_sigma else {})
        y = family.simulate(rng, truth["intercept"] + X @ coef, sigma, 1)
        with warnings.catch_warnings(action="ignore", category=br.ConvergenceWarning):
            model = br.Model(
                X, y, case.prior, case.family, intercept_prior=LEVEL, sigma=SIGMA if family.has_sigma else None
            )
            draws = draws_of(model.sample(300, chains=1, seed=rng, cores=1))
        lower, upper = model.prior.limits(coef.size)
        assert (lower <= draws["coef"]).all() and (draws["coef"] <= upper).all()

        def quantities(values, truth=truth):
            coef = values["coef"]
            total = coef.sum(axis=-1).round(9)  # Where it must be 0, rounding errors would decide its rank.
            found = [coef[..., 0], coef[..., 2], coef[..., -1], np.abs(coef).sum(axis=-1), total]
            return found + [values[name] for name in truth if name != "coef"]

        ranks.append([rank(*pair, rng) for pair in zip(quantities(draws), quantities(truth), strict=True)])
    return p_value_of_ranks(np.array(ranks))


@pytest.mark.parametrize("case", [c if c in QUICK else pytest.param(c, marks=pytest.mark.slow) for c in CASES])
def test_ranks_are_uniform(case, monkeypatch):
    assert smallest_p_value(CASES[case], 150 if case in QUICK else 250, monkeypatch) > SMALLEST_P_VALUE


def test_it_catches_a_truncated_prior_with_the_whole_one_s_normaliser(monkeypatch):
    monkeypatch.delattr(TruncatedDensity, "state")
    assert smallest_p_value(BOX, 100, monkeypatch) < SMALLEST_P_VALUE


@pytest.mark.slow
def test_it_catches_groups_that_are_not_weighted_by_their_size(monkeypatch):
    monkeypatch.setattr("bayesreg.priors.group_laplace.GroupDensity._weights", lambda self, factor: 1.0 * factor)
    assert smallest_p_value(CASES["group"], 500, monkeypatch) < SMALLEST_P_VALUE


@pytest.mark.slow
@pytest.mark.parametrize(("case", "change"), [("precision", "Whitening"), ("fused", "Summing")])
def test_it_catches_a_design_that_does_not_match_the_change(case, change, monkeypatch):
    monkeypatch.setattr(f"bayesreg.core.changes.{change}.design", lambda self, X: X)
    assert smallest_p_value(CASES[case], 250, monkeypatch) < SMALLEST_P_VALUE


@pytest.mark.slow
def test_it_catches_a_field_without_its_determinant(monkeypatch):
    def build(target):
        sampler = FIELDS.build(target)
        sampler.fields[2][3][2] = 0
        return sampler

    assert smallest_p_value(FIELDS._replace(build=build), 100, monkeypatch) < SMALLEST_P_VALUE
