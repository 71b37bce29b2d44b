"""Two blocks of coefficients, each with its own prior and learned strengths."""

import numpy as np
import pytest
from scipy import sparse, stats

import bayesreg as br
from bayesreg.core.blocks import Block
from bayesreg.core.registry import FAMILIES
from bayesreg.inputs.dataset import Dataset
from bayesreg.optimize.choose import choose_solver
from bayesreg.problem.building import build_problem
from bayesreg.sampling.run import run_chains
from bayesreg.sampling.samplers.choose import choose_sampler
from bayesreg.sampling.target import Target
from tests.support import reference
from tests.support.calibration import SMALLEST_P_VALUE, p_value_of_ranks, rank
from tests.support.sampler_cases import SIGMA, STRENGTH

LEVEL, WEAK = br.Gaussian(scale=0.8, center=0.3), br.LogNormal(-0.5, 0.5)
LASSO, RIDGE, NET = br.Laplace(STRENGTH, center=0.2), br.Gaussian(WEAK, factor=2), br.ElasticNet(STRENGTH, WEAK)
HORSESHOE, SPIKE = br.Horseshoe(scale=WEAK, slab_scale=1.5), br.SpikeSlab(WEAK, WEAK)
# Family, shape and priors; and the sampler that those lead to.
CASES = {
    "gram": ("gaussian", (12, 4), LASSO, RIDGE, "Gibbs"),
    "gram_reshaped": ("gaussian", (12, 4), NET, br.Laplace(WEAK, units="noise"), "Gibbs"),
    "row_gibbs": ("gaussian", (6, 10), LASSO, RIDGE, "row-space Gibbs"),
    "row_gibbs_selection": ("gaussian", (6, 10), RIDGE, HORSESHOE, "row-space Gibbs"),
    "row_slice": ("binomial", (6, 10), RIDGE, NET, "row-space slice"),
    "hmc": ("binomial", (12, 4), LASSO, RIDGE, "whitened HMC"),
    "hmc_selection": ("poisson", (12, 4), SPIKE, LASSO, "sweeps and"),
    "hmc_gradient": ("gaussian", (12, 4), RIDGE, br.MaxNorm(STRENGTH), "sweeps and"),
}


def build(X, y, family, first, second, **options):
    """The blocks' columns alternate."""
    family = FAMILIES[family]().given({"sigma": options.pop("sigma", SIGMA)})
    data, columns = (
        Dataset.read(X, family, {"y": y, "weights": None, "frequency": None, "offset": None}),
        np.arange(X.shape[1]),
    )
    blocks = [Block("odd", columns[1::2], first), Block("", columns[::2], second)]
    return data, blocks, build_problem(data, blocks, **options)


def sample(problem, draws, chains, rng):
    sampler, seeds = choose_sampler(Target(problem)), np.random.SeedSequence(rng.integers(2**32)).spawn(chains)
    found = run_chains(sampler, problem, draws=draws, warmup=sampler.warmup, seeds=seeds, cores=1, progress=False)
    return sampler.name, {"coef": found.coef, "intercept": found.intercept} | problem.parameters.to_user(found.z)


def simulate(X, family, first, second, rng):
    sigma = reference.scipy_law(SIGMA).rvs(random_state=rng) if family == "gaussian" else 1.0
    truth = {"coef": np.empty(X.shape[1]), "intercept": rng.normal(0.3, 0.8), "sigma": sigma}
    for prefix, own, prior in (("odd_", truth["coef"][1::2], first), ("", truth["coef"][::2], second)):
        fixed, laws = reference.scales_of(prior, sigma)
        drawn = {name: law.rvs(random_state=rng) for name, law in laws.items()}
        strengths = reference.absolute_strengths(prior, fixed | drawn)
        own[:] = prior.center + reference.law_of(prior).draw(rng, np.full(own.size, prior.factor), **strengths)
        truth |= {prefix + name: value for name, value in drawn.items()}
    return truth, reference.FAMILY_LAWS[family].simulate(rng, truth["intercept"] + X @ truth["coef"], sigma, 1)


def calibration(case, replicates, fitted_priors=None):
    family, shape, *priors, sampler = CASES[case]
    rng, ranks = np.random.default_rng(3), []
    X = rng.normal(0.3, 1, shape)
    for _ in range(replicates):
        truth, y = simulate(X, family, *priors, rng)
        name, draws = sample(build(X, y, family, *(fitted_priors or priors), intercept_prior=LEVEL)[2], 400, 1, rng)
        assert sampler in name

        def quantities(values, names=tuple(draws)[1:]):
            coef = values["coef"]
            sizes = np.abs(coef[..., ::2]).sum(axis=-1), np.abs(coef[..., 1::2]).sum(axis=-1)
            return [coef[..., 0], coef[..., 1], coef @ X[0], *sizes, *(values[name] for name in names)]

        ranks.append([rank(*pair, rng) for pair in zip(quantities(draws), quantities(truth), strict=True)])
    return p_value_of_ranks(np.array(ranks))


@pytest.mark.parametrize("case", [c if c == "gram" else pytest.param(c, marks=pytest.mark.slow) for c in CASES])
def test_ranks_are_uniform(case):
    assert calibration(case, 200) > SMALLEST_P_VALUE


def test_calibration_catches_a_block_with_the_other_s_hyperprior():
    assert calibration("gram", 100, (LASSO, br.Gaussian(STRENGTH, factor=2))) < SMALLEST_P_VALUE


@pytest.mark.parametrize("matrix", [np.asarray, sparse.csr_array])
def test_the_mode_meets_each_block_s_own_conditions(matrix):
    X, y = reference.base_data("binomial")
    problem = build(matrix(X), y, "binomial", br.Gaussian(3.0), br.Laplace(8.0, factor=[1, 0, 1]))[2]
    penalties = tuple(density.solver_penalty() for density in problem.densities(np.zeros(0))[1:])
    solution = choose_solver(problem, problem.likelihood, problem.ridge(1.0), penalties).solve(penalties)
    coef, intercept = problem.coordinates.to_user(solution.u)
    score = X.T @ (y - reference.FAMILY_LAWS["binomial"].mean(intercept + X @ coef))
    np.testing.assert_allclose(score[:4], [8 * np.sign(coef[0]), 3 * coef[1], 0, 3 * coef[3]], atol=1e-7)
    assert coef[4] == 0 and abs(score[4]) < 8 and solution.optimality < 1e-6


def exported(family):
    from bayesreg.pymc.export import export_model

    X, y = reference.base_data(family, rows=40)
    data, blocks, problem = build(X, y, family, RIDGE, LASSO, intercept_prior=LEVEL)
    return X, y, problem, export_model(data, blocks, problem, LEVEL)


def test_the_pymc_export_has_the_joint_density(rng):
    X, y, _, model = exported("gaussian")
    coef, (sigma, l1, l2) = rng.normal(size=5), rng.uniform(0.5, 2, 3)
    point = {"coef_gathered__": np.append(coef[1::2], coef[::2]), "intercept": 0.5}
    point |= {"sigma_log__": np.log(sigma), "l1_log__": np.log(l1), "odd_l2_log__": np.log(l2)}
    terms = [
        stats.norm.logpdf(y, 0.5 + X @ coef, sigma),
        stats.norm.logpdf(0.5, 0.3, 0.8),
        stats.norm.logpdf(coef[1::2], 0, sigma / np.sqrt(2 * l2)),
        stats.laplace.logpdf(coef[::2], 0.2, sigma**2 / l1),
        *(reference.scipy_law(law).logpdf(x) for law, x in ((SIGMA, sigma), (STRENGTH, l1), (WEAK, l2))),
    ]
    assert model.compile_logp(jacobian=False, mode="FAST_COMPILE")(point) == pytest.approx(sum(map(np.sum, terms)))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_draws_match_pymc_s(family, rng):
    import pymc as pm

    _, _, problem, model = exported(family)
    theirs = pm.sample(5000, chains=2, cores=1, model=model, nuts_sampler="nutpie", random_seed=0, progressbar=False)
    for name, ours in sample(problem, 5000, 2, rng)[1].items():
        for power in (1, 2):
            difference = ours**power - theirs.posterior[name].to_numpy() ** power
            reference.assert_mean(difference, 0.0)
