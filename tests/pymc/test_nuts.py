"""sample(method="nuts") under both of its engines."""

import signal
import sys

import numpy as np
import pytest
from scipy import sparse

import bayesreg as br
from bayesreg.pymc import nuts


@pytest.fixture(params=["nutpie", "PyMC"])
def engine(request, monkeypatch):
    if request.param == "nutpie":
        pytest.importorskip("nutpie")
    else:
        monkeypatch.setitem(sys.modules, "nutpie", None)
    return request.param


def data(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns)) + 0.5
    return X, 0.6 * X[:, 0] + rng.normal(size=rows)


def assert_moments(draws, mean, variance):
    import arviz as az

    for values, expected in ((draws, mean), ((draws - mean) ** 2, variance)):
        assert abs(values.mean() - expected) < 4 * np.asarray(az.mcse(np.array(values))).item()


def assert_quadrature(draws, grid, log_density):
    weights = np.exp(log_density - log_density.max())
    mean = np.average(grid, weights=weights)
    assert_moments(draws.values.reshape(draws.shape[:2]), mean, np.average((grid - mean) ** 2, weights=weights))


@pytest.mark.slow
def test_one_dimension(engine, capfd):
    X, y = data(15, 1)
    model = br.Model(sparse.csr_array(X), y > 0, br.ElasticNet(1.0, 0.5), "binomial", intercept=False)
    post, grid = model.sample(2000, seed=0, method="nuts"), np.linspace(-6, 6, 2401)
    eta = np.outer(grid, X)
    log_density = ((y > 0) * eta - np.logaddexp(0, eta)).sum(axis=1) - abs(grid) - grid**2 / 4
    assert_quadrature(post.idata.posterior["coef"], grid, log_density)
    assert engine in repr(post)
    printed = "".join(capfd.readouterr()).splitlines()
    assert not [line for line in printed if not line.startswith("bayesreg: compiling")]


@pytest.mark.slow
def test_two_dimensions(engine):
    X, y = data(15, 1)
    model = br.Model(X, y, br.Laplace(3.0), intercept=False, sigma=br.LogNormal(0, 0.5))
    draws = model.sample(2000, seed=0, method="nuts").idata.posterior
    w, sigma = np.meshgrid(np.linspace(-3, 3, 1201), np.linspace(0.2, 5, 500))
    objective = (y @ y - 2 * w * (y @ X) + w**2 * np.sum(X**2)) / 2 + 3 * abs(w)
    log_density = -objective / sigma**2 - (15 + 2 + 1) * np.log(sigma) - 2 * np.log(sigma) ** 2
    assert_quadrature(draws["coef"], w, log_density)
    assert_quadrature(draws["sigma"], sigma, log_density)


@pytest.mark.parametrize("shape", [(30, 3), pytest.param((6, 9), marks=pytest.mark.slow)])
@pytest.mark.parametrize("engine", ["nutpie", pytest.param("PyMC", marks=pytest.mark.slow)], indirect=True)
def test_conjugate_ridge(engine, shape):
    X, y = data(*shape)
    draws = br.Model(X, y, br.Gaussian(2.0), sigma=1.5).sample(1500, seed=0, method="nuts").idata.posterior
    Z = np.column_stack([np.ones(len(X)), X])
    inverse = np.linalg.inv(Z.T @ Z + np.diag([0] + [2.0] * shape[1]))
    series = [draws["intercept"].values, *np.moveaxis(draws["coef"].values, -1, 0)]
    for values, mean, variance in zip(series, inverse @ Z.T @ y, 1.5**2 * np.diag(inverse), strict=True):
        assert_moments(values, mean, variance)


@pytest.mark.slow
def test_a_seed_gives_the_same_draws_on_any_cores(engine):
    model = br.Model(*data(30, 2), br.Gaussian(1.0))
    with pytest.warns(br.ConvergenceWarning):
        runs = [model.sample(20, warmup=50, seed=s, cores=c, method="nuts") for s, c in ((0, 1), (0, 3), (1, 1))]
    np.testing.assert_array_equal(runs[0].coef, runs[1].coef)
    assert not np.array_equal(runs[0].coef, runs[2].coef)


@pytest.mark.slow
def test_ctrl_c_keeps_the_draws_so_far(engine, monkeypatch, request):
    if engine == "nutpie":
        from nutpie.sample import _BackgroundSampler

        def wait(self):
            while not any(table.num_rows > 150 for table in self.inspect().get_arrow_trace()[0]):
                pass
            raise KeyboardInterrupt

        monkeypatch.setattr(_BackgroundSampler, "wait", wait)
    else:
        advance, calls = nuts._PymcChain.advance, iter(range(10**9))

        def advance_then_interrupt(self, u, z, diverged, tuning):
            advance(self, u, z, diverged, tuning)
            if not tuning and next(calls) == 40:
                signal.raise_signal(signal.SIGINT)

        monkeypatch.setattr(nuts._PymcChain, "advance", advance_then_interrupt)
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts deaf to it.
        request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    with pytest.warns(br.ConvergenceWarning, match="interrupted"):
        post = br.Model(*data(30, 2), br.Gaussian(1.0)).sample(10**6, warmup=100, cores=1, seed=0, method="nuts")
    assert 0 < post.coef.shape[1] < 10**6
    assert np.isfinite(post.coef).all()


def test_unequal_chains_keep_the_most_draws():
    chains = [(np.zeros((length, 2)), np.zeros((length, 4))) for length in (100, 3, 80)]
    assert nuts._equal_chains(chains)[0].shape == (2, 80, 2)
    with pytest.raises(KeyboardInterrupt):
        nuts._equal_chains([])


def test_nuts_needs_a_warmup():
    with pytest.raises(ValueError, match="warmup=0"):
        br.Model(*data(30, 2), br.Gaussian(1.0)).sample(warmup=0, method="nuts")


@pytest.mark.slow
def test_a_learned_strength_with_more_columns_than_rows():
    X, y = data(8, 20)
    model = br.Model(X, y, br.Gaussian(br.LogNormal(2, 1)), intercept=False, sigma=1.0)
    draws, grid = model.sample(2000, seed=0, method="nuts").idata.posterior, np.linspace(-4, 9, 1301)
    eigenvalues, vectors = np.linalg.eigh(X @ X.T)
    variances = 1 + np.outer(np.exp(-grid), eigenvalues)  # Of y's components, with the coefficients integrated out.
    log_density = -0.5 * (np.log(variances) + (y @ vectors) ** 2 / variances).sum(axis=1) - 0.5 * (grid - 2) ** 2
    assert_quadrature(np.log(draws["l2"]), grid, log_density)
