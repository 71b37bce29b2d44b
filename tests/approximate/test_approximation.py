"""method="approx" against closed forms, quadrature and exact draws."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, optimize, sparse, stats

import bayesreg as br
from bayesreg.approximate import choose, propagation
from bayesreg.approximate.dense import DenseNormal
from bayesreg.approximate.rows import Belief, update_rows
from bayesreg.approximate.sparse import SparseNormal
from bayesreg.approximate.tilted import tilted_moments
from bayesreg.fitting.approximation import fit_approximation
from bayesreg.matrices.sparse import SparseDesign

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
FAMILIES = ["gaussian", "binomial", "poisson"]


def simulate(shape, family, seed=0):
    rng = np.random.default_rng(seed)
    if shape == "sparse":  # Three fields, the last nested in the second.
        first, last = rng.zipf(1.3, (2, 1500)) % [[40], [120]]
        X = sparse.csc_array(np.hstack([np.eye(40)[first], np.eye(30)[last // 4], np.eye(120)[last]]))
    else:
        X = rng.standard_normal({"dense": (150, 8), "wide": (30, 90)}[shape])
        X[:, 1:] += 0.5 * X[:, :-1]
    eta = X @ rng.laplace(0, 0.08 if shape == "wide" else 0.3, X.shape[1]) - 0.5
    if family == "gaussian":
        return X, eta + rng.standard_normal(eta.size)
    return X, rng.poisson(np.exp(eta)) if family == "poisson" else rng.random(eta.size) < 1 / (1 + np.exp(-eta))


@pytest.fixture
def probes(monkeypatch):
    """Sends small sparse problems the way of large ones."""
    monkeypatch.setattr(choose, "MOST_DENSE_COLUMNS", 100)
    monkeypatch.setattr("bayesreg.approximate.sparse._HEAD", 30)


def coefficients(posterior):
    return posterior.summary().loc[list(posterior.feature_names)]


def ridge_posterior(X, y, l2, sigma, weights=1.0):
    Z = np.column_stack([np.ones(len(y)), X])
    inverse = np.linalg.inv(Z.T * weights @ Z + np.diag([0, *l2]))
    return inverse @ (Z.T * weights) @ y, sigma**2 * inverse


@pytest.mark.parametrize("shape", ["dense", "wide"])
def test_ridge_posterior_is_exact(shape):
    X, y = simulate(shape, "gaussian")
    factor, weights = np.arange(X.shape[1])[::-1] % 5, 1.0 + np.arange(len(y)) % 3
    X = X + 3
    model = br.Model(X, y, br.Gaussian(4.0, factor=factor), sigma=0.7, weights=weights, standardize=True)
    post = model.sample(method="approx")
    variances = np.cov(X.T, aweights=weights, ddof=0).diagonal()
    mean, covariance = ridge_posterior(X, y, 4 * factor * variances, 0.7, weights)
    np.testing.assert_allclose(coefficients(post)["mean"], mean[1:], rtol=1e-7, atol=1e-10)
    np.testing.assert_allclose(coefficients(post)["sd"], covariance.diagonal()[1:] ** 0.5, rtol=1e-7)
    draws = np.column_stack([post.flat.intercept, post.flat.coef])[:2000]
    white = np.linalg.solve(np.linalg.cholesky(covariance), (draws - mean).T)
    assert np.abs(np.cov(white) - np.eye(mean.size)).max() < 4.5 * (2 / 2000) ** 0.5


def test_probes_recover_a_sparse_ridge_posterior(probes):
    X, y = simulate("sparse", "gaussian")
    post = br.Model(X, y, br.Gaussian(4.0), sigma=0.7).sample(method="approx")
    mean, covariance = ridge_posterior(X.toarray(), y, np.full(X.shape[1], 4.0), 0.7)
    sd, error = covariance.diagonal()[1:] ** 0.5, (2 * 64) ** -0.5  # Of an sd from the probes alone.
    assert np.abs((coefficients(post)["mean"] - mean[1:]) / sd).max() < 0.01
    ratios = np.log(coefficients(post)["sd"] / sd)
    assert 1e-4 < ratios.std() < error
    assert np.abs(ratios).max() < 3 * error
    # Predictors are far surer than their terms, so their spread tests the correlations.
    Z = np.column_stack([np.ones(200), X[:200].toarray()])
    drawn = (post.flat.intercept + X[:200] @ post.flat.coef.T).std(axis=1)
    assert np.abs(np.log(drawn / np.sum(Z @ covariance * Z, axis=1) ** 0.5)).max() < 3 * error


def integrated(log_density, peak, prior):
    """The mean, the variance and the expected penalty."""

    def moment(function):
        def term(u):
            return function(u) * np.exp(log_density(u) - log_density(peak))

        edges = np.unique([-np.inf, peak - 1, 0, peak, peak + 1, np.inf])
        return sum(integrate.quad(term, a, b)[0] for a, b in zip(edges[:-1], edges[1:], strict=True))

    mass = moment(lambda u: 1)
    mean = moment(lambda u: u) / mass
    return mean, moment(lambda u: (u - mean) ** 2) / mass, moment(prior.penalty) / mass


PRIORS = [br.Laplace(3.0), br.ElasticNet(3.0, 2.0), br.Bridge(3.0, power=1.0), br.Bridge(3.0, power=1.4)]


@pytest.mark.parametrize("prior", PRIORS, ids=repr)
@pytest.mark.parametrize(("h", "g"), [(1e-8, 0), (1e-8, -2), (0.05, 1), (1, 6), (40, -4), (400, 900)])
def test_tilted_moments_match_quadrature(prior, h, g):
    def log_density(u):
        return g * u - h * u**2 / 2 - 2 * prior.penalty([u])

    expected = integrated(log_density, g / h if h > 100 else 0, prior)
    strengths = prior.absolute_strengths()
    found = tilted_moments(prior, strengths, np.array([2.0]), np.array([float(h)]), np.array([float(g)]))
    found = np.ravel([found.mean, found.variance, sum(value * found.sizes[name] for name, value in strengths.items())])
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("prior", PRIORS, ids=repr)
def test_one_coefficient_is_exact_at_the_kink(prior):
    x, y = np.array([1.0, -0.5, 0.8]), np.array([1.2, -0.3, 1.0])
    post = br.Model(x[:, None], y, prior, sigma=1.0, intercept=False).sample(method="approx")
    mean, variance, _ = integrated(lambda u: -np.sum((y - x * u) ** 2) / 2 - prior.penalty([u]), 0, prior)
    np.testing.assert_allclose(coefficients(post)[["mean", "sd"]].iloc[0], [mean, variance**0.5], rtol=2e-4)


def assert_close_to_exact_draws(model):
    exact, found = model.sample(2500, seed=1), model.sample(method="approx")
    truth, table = coefficients(exact), coefficients(found)
    assert np.max(np.abs(table["mean"] - truth["mean"]) / truth["sd"]) < 0.25
    assert np.max(np.abs(table["sd"] / truth["sd"] - 1)) < 0.25
    for name, draws in exact.scales.items():
        assert abs(np.log(np.median(found.scales[name]) / np.median(draws))) < 0.5 * np.log(draws).std()


# Each pairing compiles an exact sampler of its own.
QUICK = [("dense", "gaussian"), ("dense", "binomial"), ("dense", "poisson"), ("wide", "binomial")]
PAIRINGS = [
    pytest.param(shape, family, marks=[] if (shape, family) in QUICK else pytest.mark.slow)
    for shape in ("dense", "wide", "sparse")
    for family in FAMILIES
]


@pytest.mark.parametrize(("shape", "family"), PAIRINGS)
def test_close_to_exact_draws(shape, family, probes):
    assert_close_to_exact_draws(br.Model(*simulate(shape, family), br.Laplace(8.0 if shape == "wide" else 3.0), family))


@pytest.mark.slow
@pytest.mark.parametrize("prior", [br.Laplace(), br.Gaussian(), br.ElasticNet()], ids=repr)
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_learned_strengths_are_close_to_exact_draws(prior, family):
    assert_close_to_exact_draws(br.Model(*simulate("dense", family), prior, family))


def test_the_peak_maximises_the_ridge_evidence():
    X, y = simulate("wide", "gaussian")
    sigma_prior, l2_prior = br.LogNormal(0, 0.5), br.LogNormal(3, 1)
    spec = br.Model(X, y, br.Gaussian(l2_prior), sigma=sigma_prior, intercept=False).specification
    found = spec.problem.parameters.to_user(fit_approximation(spec).z)

    def cost(logs):
        sigma, l2 = np.exp(logs)
        evidence = stats.multivariate_normal(cov=sigma**2 * (np.eye(len(y)) + X @ X.T / l2)).logpdf(y)
        return -(evidence + sigma_prior.logpdf(sigma) + l2_prior.logpdf(l2) + logs.sum())

    expected = np.exp(optimize.minimize(cost, [0, 3]).x)
    np.testing.assert_allclose([found["sigma"], found["l2"]], expected, rtol=2e-3)


def test_counts_far_from_the_start_converge():
    X = np.eye(4)[np.arange(40) % 4]
    y = X @ [0, 3, 50, 2e6]
    post = br.Model(X[:, 1:], y + (np.arange(40) == 0), br.Gaussian(scale=20), "poisson").sample(method="approx")
    np.testing.assert_allclose(post.predict(X[1:4, 1:]), [3, 50, 2e6], rtol=0.02)


def test_aggregated_rows_give_the_same_fit():
    X, y = simulate("dense", "binomial")
    X, y = np.tile(X[:30], (5, 1)), y.astype(float)
    expanded = br.Model(X, y, br.Laplace(1.0), "binomial")
    merged = br.Model(X[:30], y.reshape(5, 30).mean(axis=0), br.Laplace(1.0), "binomial", weights=np.full(30, 5))
    first, second = (coefficients(model.sample(method="approx"))[["mean", "sd"]] for model in (expanded, merged))
    np.testing.assert_allclose(first, second, atol=1e-8)


@pytest.mark.parametrize("kind", [DenseNormal, SparseNormal])
def test_blocks_of_rows_add_up(kind):
    X, y = simulate("sparse", "binomial")
    model = br.Model(X, y, br.Laplace(3.0), "binomial", intercept=False)
    problem, whole, blocks = model.specification.problem, model.specification.problem.likelihood, []
    for rows in (slice(0, 401), slice(401, None)):
        design = SparseDesign.build(X[rows], np.arange(190), np.zeros(190), np.ones(190), False)
        parts = {name: getattr(whole, name)[rows] for name in ("y", "weights", "offset")}
        blocks.append(replace(whole, design=design, **parts))

    def split(belief: Belief):
        belief = pickle.loads(pickle.dumps(belief))
        return update_rows(blocks[1], belief, 401) + update_rows(blocks[0], belief, 0)

    first, second = (
        propagation.propagate(rows, kind(190), problem) for rows in (split, lambda belief: update_rows(whole, belief))
    )
    np.testing.assert_allclose([first.mean, first.variances], [second.mean, second.variances], atol=1e-7)


@pytest.mark.parametrize("shape", ["dense", "wide", "sparse"])
def test_deterministic_and_the_seed_moves_only_the_draws(shape, probes):
    model = br.Model(*simulate(shape, "binomial"), br.Laplace(8.0), "binomial")
    first, again, other = (model.sample(33, chains=3, method="approx", seed=seed) for seed in (None, None, 5))
    assert first.coef.shape[:2] == (3, 33)
    assert np.array_equal(first.coef, again.coef)
    assert not np.array_equal(first.coef, other.coef)
    assert coefficients(first)[["mean", "sd"]].equals(coefficients(other)[["mean", "sd"]])


@pytest.mark.filterwarnings("error::bayesreg.ModelWarning")
def test_labelled_everywhere():
    X, y = simulate("dense", "gaussian")
    post = pickle.loads(pickle.dumps(br.Model(X, y, br.Laplace()).sample(method="approx")))
    assert "approximate" in repr(post)
    assert "R-hat" not in repr(post)
    assert post.summary()[["r_hat", "ess_bulk"]].isna().all().all()
    labels = [" ".join(post.compare().notes), post.idata.attrs["approximation"]]
    for text in [*labels, post.sample_posterior_predictive(5).posterior.attrs["approximation"]]:
        assert "is an approximation" in text and "uncertainty" not in text
    lower, upper = post.predict_interval(X, prob=0.8).T
    assert abs(np.mean((lower < y) & (y < upper)) - 0.8) < 0.1


def test_draws_respect_the_memory_bound(monkeypatch):
    monkeypatch.setattr("bayesreg.sampling.storage.DRAWS_BYTES", 8 * 9 * 1000)
    post = br.Model(*simulate("dense", "gaussian"), br.Laplace(3.0)).sample(method="approx")
    assert post.coef.shape == (4, 250, 8)
    assert "1,000 draws were made" in " ".join(post.compare().notes)


def test_warns_if_it_does_not_converge(monkeypatch):
    monkeypatch.setattr(propagation, "MOST_PASSES", 3)
    with pytest.warns(br.ConvergenceWarning, match=r"after 3 passes.*moves by \d.*method='auto'"):
        br.Model(*simulate("dense", "binomial"), br.Laplace(3.0), "binomial").sample(method="approx")


@pytest.mark.parametrize("prior", [br.Horseshoe(), br.SpikeSlab(), br.MaxNorm(1.0), br.Bridge(power=0.5)], ids=repr)
def test_refuses_other_priors(prior):
    with pytest.raises(ValueError, match=f"method='approx'.*{type(prior).__name__}.*method='auto'"):
        br.Model(*simulate("dense", "gaussian"), prior).sample(method="approx")


def test_refuses_an_exact_fit():
    X, _ = simulate("dense", "gaussian")
    with pytest.raises(ValueError, match="sigma collapses"):
        br.Model(X, X[:, 0], br.Laplace(scale=1.0)).sample(method="approx")
