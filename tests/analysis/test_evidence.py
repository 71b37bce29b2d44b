"""The marginal likelihood, against closed forms, cubature of densities that are written again, and published
numbers."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import integrate, special, stats
from sklearn.datasets import load_diabetes

import bayesreg as br
from bayesreg.analysis.evidence.tempering import tempered
from bayesreg.core.capabilities import PairingError
from bayesreg.fitting import evidence
from bayesreg.sampling.likelihoods import LogLikelihood
from tests.support import likelihoods, variants
from tests.support.reference import FAMILY_LAWS

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
SCALE, NOISE = br.LogNormal(-0.7, 0.6), br.LogNormal(-0.3, 0.5)
NAMES = [*FAMILY_LAWS, *likelihoods.LAWS, *variants.VARIANTS]


def assert_near(found, expected, error=0.0):
    assert found.reliable and abs(found.log - expected) < min(0.1, 4 * math.hypot(found.se, error) + 1e-3)


def case(name, prior):
    """A model of 40 rows, and its log likelihood at a dictionary of its variables."""
    if name in variants.VARIANTS:
        variant, rows = variants.VARIANTS[name], variants.table(name, 40)
        if variant.second:
            prior = br.Blocks({f"{variant.second}~intercept": br.Gaussian(scale=1)}, prior)
        model = variant.model(rows, prior, variant.fixed, "a", "~ 1", standardize=False)
        names = model.specification.data.encoding.names

        def of_variant(coef, intercept=0, **cutpoints):
            return variant.log_density(
                rows, *variants.predictors(rows, names, coef, intercept), **variant.fixed, **cutpoints
            ).sum()

        return model, of_variant
    if name in FAMILY_LAWS:
        law, X = FAMILY_LAWS[name], (rng := np.random.default_rng(0)).normal(1, 1, (40, 1))
        y = law.simulate(rng, 0.5 * X[:, 0] - 0.3, 1.0, 1)
        model = br.Model(X, y, prior, name, sigma=1, standardize=False)
        return model, lambda coef, intercept: law.log_likelihood(intercept + X @ coef, y, 1.0).sum()
    law, (X, y, _) = likelihoods.LAWS[name], likelihoods.simulated(name, 40, 2)
    model = br.Model(X[:, :1], y, prior, law.fixed(), standardize=False)
    return model, lambda coef, intercept=0: law.log_likelihood(intercept + X[:, :1] @ coef.T, y, **law.parameters)


def by_cubature(post, log_likelihood, learned):
    """Over Sobol points, which the draws only place. A learned scale is integrated out by Gauss-Hermite quadrature."""
    nodes, masses = np.polynomial.hermite_e.hermegauss(20)
    scales, masses = (np.exp(SCALE.mu + SCALE.sd * nodes), masses / masses.sum()) if learned else ([0.5], [1.0])
    draws = {key: own.to_numpy() for key, own in post.idata.posterior.items() if key != "l1"}
    if classes := post.coef.ndim == 4:  # Only the intercepts' differences are parameters.
        draws["intercept"] = draws["intercept"][..., :-1] - draws["intercept"][..., -1:]
    theta = np.hstack([own.reshape(post.flat.draws, -1) for own in draws.values()])
    laws, root = stats.t(5), 1.1 * np.linalg.cholesky(np.atleast_2d(np.cov(theta.T)))
    scores, logs = laws.ppf(stats.qmc.Sobol(theta.shape[1], rng=0).random(1024)), []
    is_level = np.array(["~" in name for name in post.feature_names])
    for point in theta.mean(axis=0) + scores @ root.T:
        parts = np.split(point, np.cumsum([own[0, 0].size for own in draws.values()]))
        values = {key: part.reshape(own.shape[2:]) for (key, own), part in zip(draws.items(), parts, strict=False)}
        values |= {"intercept": np.append(values["intercept"], 0)} if classes else {}
        slopes = values["coef"][..., ~is_level].ravel()
        prior = np.log(np.prod(np.exp(-np.outer(abs(slopes), np.reciprocal(scales))) / 2 / scales, axis=0) @ masses)
        prior -= np.sum(values["coef"][..., is_level] ** 2 + np.log(2 * np.pi)) / 2
        logs.append(-np.inf if (np.diff(values.get("cutpoints", [0])) <= 0).any() else log_likelihood(**values) + prior)
    return special.logsumexp(logs - laws.logpdf(scores).sum(axis=1), b=1 / 1024) + np.log(np.diag(root)).sum()


@pytest.mark.parametrize("learned", [False, True], ids=["given", "learned"])
@pytest.mark.parametrize(
    "name", [each if each in FAMILY_LAWS else pytest.param(each, marks=pytest.mark.slow) for each in NAMES]
)
def test_each_family_against_cubature(name, learned):
    model, log_likelihood = case(name, br.Laplace(scale=SCALE if learned else 0.5))
    post = model.sample(seed=0)
    assert_near(post.evidence(), by_cubature(post, log_likelihood, learned), 0.015)


@pytest.mark.parametrize("name", NAMES)
def test_a_tempered_likelihood_is_a_power_of_the_whole(name, rng):
    problem = case(name, br.Laplace(1))[0].specification.problem
    u, z = rng.normal(0, 0.1, (5, problem.size)), np.zeros((5, 0))
    whole, part = (LogLikelihood(each, u[0], z[0])(u, z) for each in (problem, tempered(problem, 0.3)))
    assert np.ptp(part - 0.3 * whole) < 1e-9 < np.ptp(whole)


def gaussian_evidence(X, y, variances, sigma):
    """With a flat intercept of density 1."""
    contrasts = np.linalg.svd(np.ones((len(y), 1)))[0][:, 1:].T
    covariance = contrasts @ (X * variances) @ X.T @ contrasts.T + sigma**2 * np.eye(len(y) - 1)
    return stats.multivariate_normal.logpdf(contrasts @ y, cov=covariance) - math.log(len(y)) / 2


def regression(rows, columns, seed=0):
    X = (rng := np.random.default_rng(seed)).normal(0.5, 1, (rows, columns))
    return X, 3 + X[:, 0] - 0.5 * X[:, 1] + rng.normal(0, 0.7, rows)


def over_sigma(function):
    grid = np.linspace(-3, 2, 100)
    logs = np.array([function(math.exp(each)) for each in grid]) + stats.norm.logpdf(grid, NOISE.mu, NOISE.sd)
    return math.log(integrate.trapezoid(np.exp(logs - logs.max()), grid)) + logs.max()


def best_subsets(X, y):
    subsets = np.array(list(itertools.product([0, 1], repeat=X.shape[1])))
    logs = [gaussian_evidence(X, y, own, 0.7) + stats.bernoulli.logpmf(own, 0.3).sum() for own in subsets]
    return special.logsumexp(logs)


@pytest.mark.parametrize("shape", [(50, 4), (20, 60)])
def test_a_ridge_in_penalty_units_with_sigma_learned(shape):
    X, y = regression(*shape)
    found = br.Model(X, y, br.Gaussian(8.0), sigma=NOISE).sample(seed=0).evidence()
    assert_near(found, over_sigma(lambda sigma: gaussian_evidence(X, y, sigma**2 / 8, sigma)))


def test_the_ladder_finds_a_ridge_of_many_columns():
    X, y = regression(12, 700)
    found = br.Model(X, y, br.Gaussian(scale=0.05), sigma=NOISE).sample(seed=0).evidence()
    assert_near(found, over_sigma(lambda sigma: gaussian_evidence(X, y, 0.05**2, sigma)))


def test_a_point_mass_against_every_subset():
    X, y = regression(25, 4)
    found = br.Model(X, y, br.SpikeSlab(inclusion=0.3, scale=1), sigma=0.7).sample(seed=0).evidence()
    assert_near(found, best_subsets(X, y))


@pytest.mark.slow
@pytest.mark.parametrize(
    "prior", [br.Gaussian(scale=1), br.SpikeSlab(inclusion=0.3, scale=1)], ids=["bridge", "ladder"]
)
def test_the_stated_error_is_honest(prior):
    X, y = regression(25, 4)
    expected = best_subsets(X, y) if isinstance(prior, br.SpikeSlab) else gaussian_evidence(X, y, 1.0, 0.7)
    found = [br.Model(X, y, prior, sigma=0.7).sample(seed=seed).evidence(seed=seed) for seed in range(20)]
    errors = np.array([(each.log - expected) / each.se for each in found])
    assert np.sum(np.abs(errors) < 3) >= 19 and 0.5 < np.sqrt(np.mean(errors**2)) < 1.6


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize(
    "prior",
    [None, br.ElasticNet(), br.Bridge(power=0.7), br.MaxNorm(), br.Horseshoe(), br.GroupLaplace(groups=[0, 0, 1, 1]),
     br.Laplace(lower=-0.2), br.Differences(br.Laplace()), br.Blocks({0: br.Flat(lower=0, upper=3)}, br.Gaussian())],
    ids=repr,
)  # fmt: skip
def test_the_two_estimators_agree_under_every_prior(prior, family, monkeypatch):
    """The bridge uses the prior's density, and the ladder only its draws."""
    X, y = regression(30, 4)
    post = br.Model(X, y if family == "gaussian" else y > 3.2, prior, family).sample(seed=0)
    direct = post.evidence()
    monkeypatch.setattr(evidence, "has_density", lambda problem: False)
    assert abs(direct.log - (other := post.evidence()).log) < 4 * math.hypot(direct.se, other.se) < 0.4


def test_a_flat_column_counts_with_density_1_in_its_own_units():
    X, y = regression(30, 3)
    prior = br.Blocks({0: br.Flat()}, br.Gaussian(scale=1))
    found = br.Model(X * [10, 1, 1], y, prior, sigma=0.7, standardize=False).sample(seed=0).evidence()
    assert_near(
        found, gaussian_evidence(X * [10, 1, 1], y, np.array([1e4, 1, 1]), 0.7) + math.log(2 * math.pi * 1e4) / 2
    )


def lasso_profile(X, y, strengths, rng):
    """Up to a constant, by weighting exact draws from the posterior of a flat prior, which is wider than all these."""
    fitted, (squares,), *_ = np.linalg.lstsq(X, y - y.mean())
    sigma = np.sqrt(squares / rng.chisquare(len(y) - 1, 400_000))[:, None]
    scaled = fitted / sigma + rng.multivariate_normal(0 * fitted, np.linalg.inv(X.T @ X), sigma.size)
    return np.array([fitted.size * np.log(s) + special.logsumexp(-s * np.abs(scaled).sum(axis=1)) for s in strengths])


def test_park_and_casella_s_peak_and_interval(rng):
    """They give (0.125, 0.430). The evidence has fallen by only 1.4 at the first of those, and not by 1.92."""
    X, y = load_diabetes(return_X_y=True)
    path = br.Model(X, y, br.Laplace(units="noise"), standardize=False).evidence_path()
    assert path.best_strength == pytest.approx(0.237, abs=0.004) == path.best.prior.l1
    top, *others = lasso_profile(X, y, [path.best_strength, *path.interval, 0.125], rng)
    np.testing.assert_allclose(top - np.array(others), [1.92, 1.92, 1.4], atol=0.08)
    assert path.interval[1] == pytest.approx(0.430, abs=0.01)
    labels = path.plot().get_legend_handles_labels()[1]
    assert [label.split(":")[0] for label in labels[:3]] == ["its peak", "learned", "cross-validated"]
    pyplot.close("all")


def test_the_sensitivity_is_the_slope_in_the_prior_s_width():
    X, y = regression(50, 4)
    ends = [gaussian_evidence(X, y, (2 * 2**step) ** 2, 0.7) for step in (-0.01, 0.01)]
    found = br.Model(X, y, br.Gaussian(scale=2), sigma=0.7).sample(seed=0).evidence()
    assert found.sensitivity == pytest.approx(np.diff(ends)[0] / 0.02, abs=0.01)


@pytest.mark.slow
def test_model_probabilities_are_calibrated(rng):
    """Among the data sets where the Laplace has a probability of about p, it made that share."""
    X, stated, truths = rng.normal(size=(60, 25)), [], np.arange(200) % 2
    priors = {"gaussian": br.Gaussian(scale=math.sqrt(2)), "laplace": br.Laplace(scale=1)}
    for seed, is_laplace in enumerate(truths):
        y = rng.normal(X @ (rng.laplace(0, 1, 25) if is_laplace else rng.normal(0, math.sqrt(2), 25)))
        fits = {name: br.Model(X, y, prior, sigma=1).sample(seed=seed) for name, prior in priors.items()}
        stated.append(br.compare_models(fits, by="evidence").probability["laplace"])
    for part in np.array_split(np.argsort(stated := np.array(stated)), 4):
        assert abs(np.sum(truths[part] - stated[part])) < 3.5 * np.sqrt(stated[part] @ (1 - stated[part]))
    assert stated[truths == 1].mean() > stated[truths == 0].mean() + 0.15


def test_a_comparison_has_bayes_factors_and_says_what_they_rest_on():
    X, y = regression(50, 4)
    fits = {scale: br.Model(X, y, br.Gaussian(scale=scale), sigma=0.7).sample(seed=0) for scale in (2.0, 0.6)}
    table, gap = (
        br.compare_models(fits, by="evidence"),
        np.subtract(*(gaussian_evidence(X, y, s**2, 0.7) for s in fits)),
    )
    assert list(table.index) == [0.6, 2.0] and table.bayes_factor[2.0] == pytest.approx(math.exp(gap), rel=0.05)
    assert (
        table.probability.sum() == pytest.approx(1) and "LOO" in repr(table) and "twice as wide" in table._repr_html_()
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prior": br.Blocks({0: br.Flat()}, br.Gaussian())}, "a flat prior cancels only if both have it"),
        ({"family": "student_t"}, "a flat prior cancels only if both have it"),
        ({"intercept_prior": br.Gaussian(scale=5)}, "nothing"),
        ({"frequency": 2}, "different rows, y or frequencies"),
        ({"censor": (None, 4)}, "density where the other has a probability"),
    ],
)
def test_a_comparison_in_which_something_does_not_cancel_is_refused(changes, message):
    X, y = regression(40, 2)
    fits = {
        k: br.Model(X, y.clip(max=4), **{"prior": br.Gaussian()} | each).sample(seed=0)
        for k, each in enumerate([{}, changes])
    }
    with pytest.raises(ValueError, match=message):
        br.compare_models(fits, by="evidence")


@pytest.mark.filterwarnings("ignore:The chains did not mix")
def test_an_estimate_that_cannot_be_trusted_says_so():
    X, y = regression(3000, 120)
    post = br.Model(X, y + X.sum(axis=1), br.SpikeSlab(inclusion=0.9, scale=1e4), sigma=0.7).sample(100, seed=0)
    with pytest.warns(br.ConvergenceWarning, match="log evidence is unreliable.*draws=400"):
        assert "UNRELIABLE" in repr(post.evidence(draws=100))


def test_an_approximation_gets_the_exact_evidence_and_a_loaded_fit_none(tmp_path):
    X, y = regression(50, 4)
    post = br.Model(pd.DataFrame(X).add_prefix("x"), y, br.Gaussian(scale=1), sigma=0.7).sample(method="approx")
    assert_near(post.evidence(), gaussian_evidence(X, y, 1.0, 0.7))
    post.save(tmp_path / "fit.nc")
    with pytest.raises(ValueError, match="evidence needs the training rows"):
        br.load(tmp_path / "fit.nc").evidence()
    with pytest.raises(PairingError, match="normalised prior"):
        br.Model(X, np.digitize(y, [2.5, 3.5]), family="ordinal").sample(seed=0).update(X, 0 * y, seed=0).evidence()


def test_the_evidence_of_two_steps_multiplies_to_that_of_one():
    X, y = regression(50, 4)
    first = br.Model(X[:30], y[:30], br.Gaussian(scale=1), sigma=0.7).sample(seed=0)
    second = first.update(X[30:], y[30:], seed=0).evidence()
    assert_near(second, gaussian_evidence(X, y, 1.0, 0.7) - gaussian_evidence(X[:30], y[:30], 1.0, 0.7))
