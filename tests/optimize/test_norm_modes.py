"""The modes of Bridge, MaxNorm and SpikeSlab, against a general convex solver and enumeration."""

import itertools

import numpy as np
import pytest
from scipy import optimize, sparse, stats

import bayesreg as br
from tests.support.datasets import read_table
from tests.support.reference import FAMILY_LAWS, assert_same_mode, correlated

ignore_copies = pytest.mark.filterwarnings("ignore:The mode is not unique")


def loss(mode, X, y, family="gaussian", weights=1.0, offset=0.0):
    eta = offset + mode.intercept + X @ mode.coef
    rows = {"gaussian": (y - eta) ** 2 / 2, "binomial": np.logaddexp(0, eta) - y * eta}
    return np.sum(weights * (np.exp(eta) - y * eta if family == "poisson" else rows[family]))


def convex_solution(X, y, prior, family, weights, offset):
    cp = pytest.importorskip("cvxpy")
    coef, intercept = cp.Variable(X.shape[1]), cp.Variable()
    eta, u = offset + intercept + X @ coef, cp.abs(coef - prior.center)
    rows = {"gaussian": cp.square(y - eta) / 2, "binomial": cp.logistic(eta), "poisson": cp.exp(eta)}[family]
    total = weights @ rows - (family != "gaussian") * (weights * y) @ eta
    size = cp.max(cp.multiply(prior.factor, u)) if isinstance(prior, br.MaxNorm) else prior.factor @ u**prior.power
    problem = cp.Problem(cp.Minimize(total + prior.strength * size))
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-9, tol_gap_rel=1e-9)
    return coef.value, problem.value


@pytest.mark.filterwarnings("ignore::UserWarning:cvxpy")
@pytest.mark.parametrize("shape", [(60, 8), (15, 30)])
@pytest.mark.parametrize("family", list(FAMILY_LAWS))
@pytest.mark.parametrize("strength", [0.3, 6.0])
@pytest.mark.parametrize("power", [1.2, 1.75, np.inf])
def test_convex_mode_matches_a_general_solver(power, strength, family, shape, rng):
    X, y = correlated(*shape, family)
    columns = {"center": rng.normal(0, 0.1, shape[1]), "factor": np.r_[0, rng.uniform(0.5, 2, shape[1] - 1)]}
    prior = br.MaxNorm(strength, **columns) if power == np.inf else br.Bridge(strength, power=power, **columns)
    rows = {"weights": rng.uniform(0.5, 2, len(y)), "offset": rng.normal(0, 0.2, len(y))}
    mode = br.Model(X, y, prior, family, **rows).map()
    coef, least = convex_solution(X, y, prior, family, **rows)
    assert mode.converged and not mode.local
    assert loss(mode, X, y, family, **rows) + prior.penalty(mode.coef) <= least + 1e-7 * (1 + abs(least))
    np.testing.assert_allclose(mode.coef, coef, atol=2e-3 * np.abs(coef).max())


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("shape", [(60, 8), (15, 30)])
@pytest.mark.parametrize(("power", "same"), [(1, br.Laplace(3.0)), (2, br.Gaussian(6.0))])
def test_bridge_includes_laplace_and_gaussian(power, same, shape, family):
    (X, y), bridge = correlated(*shape, family), br.Bridge(3.0, power=power)
    expected = br.Model(X, y, same, family).map()
    assert_same_mode(br.Model(X, y, bridge, family).map(), expected.coef, expected.intercept)
    assert bridge.logpdf(X) == pytest.approx(same.logpdf(X))


def test_rounded_corners_give_no_exact_zeros():
    X, y = correlated(60, 8)
    assert not br.Model(X, y, br.Laplace(20.0)).map().coef.all()
    assert br.Model(X, y, br.Bridge(20.0, power=1.2)).map().coef.all()


@pytest.mark.parametrize("family", list(FAMILY_LAWS))
@pytest.mark.parametrize("shape", [(60, 8), (25, 40)])
def test_concave_mode_is_stationary_and_labelled_local(shape, family):
    (X, y), prior = correlated(*shape, family), br.Bridge(1.0, power=0.5)
    mode = br.Model(X, y, prior, family).map()
    used, pull = mode.coef != 0, X.T @ (y - mode.predict(X))
    assert mode.local and mode.converged and "local" in repr(mode) and 0 < used.sum() < used.size
    np.testing.assert_allclose(pull[used], 0.5 * np.sign(mode.coef[used]) / np.abs(mode.coef[used]) ** 0.5, rtol=1e-5)


@pytest.mark.parametrize("strength", [1.0, 8.0, 15.0, 30.0])
def test_concave_mode_of_orthogonal_columns_is_the_global_one(strength, rng):
    X = 4 * np.linalg.qr(rng.normal(size=(20, 6)))[0]
    truth, grid = np.array([3, -2, 1.4, 1, -0.5, 0.1]), np.arange(-40_000, 40_001)[:, None] / 1e4
    best = grid[np.argmin(8 * (grid - truth) ** 2 + strength * np.abs(grid) ** 0.5, axis=0), 0]
    mode = br.Model(X, X @ truth, br.Bridge(strength, power=0.5), intercept=False).map()
    np.testing.assert_allclose(mode.coef, best, atol=1e-4)


def every_subset(X, y, weights, ridge):
    """Each pattern of columns, and its least loss + ridge * coef^2 / 2 beside a free intercept."""
    root = np.sqrt(weights)
    X, y = root[:, None] * (X - np.average(X, 0, weights)), root * (y - np.average(y, 0, weights))
    patterns = np.array(list(itertools.product([False, True], repeat=X.shape[1])))
    grams = (X.T @ X + np.diag(ridge)) * patterns[:, None] * patterns[..., None]
    coef = np.einsum("kij,kj->ki", np.linalg.pinv(grams, 1e-12, hermitian=True), X.T @ y * patterns)
    return patterns, np.sum((y - coef @ X.T) ** 2, axis=1) / 2 + coef**2 @ ridge / 2


@ignore_copies
@pytest.mark.parametrize("l2", [0.0, 2.0])
@pytest.mark.parametrize("case", ["plain", "copies", "wide", "factors", "weights"])
def test_best_subset_matches_enumeration(case, l2, rng):
    X, y = correlated(9 if case == "wide" else 40, 12)
    if case == "copies":
        X[:, 5], X[:, 6], X[:, 7] = X[:, 0], X[:, 1] - X[:, 2], 1.0
    factor = np.r_[rng.uniform(0.3, 3, 11), 0] if case == "factors" else np.ones(12)
    weights = rng.integers(0, 4, len(y)) if case == "weights" else np.ones(len(y))
    patterns, losses = every_subset(X, y, weights, l2 * factor)
    for l0 in (0.02, 0.3, 2.0, 500.0):
        prior = br.SpikeSlab(l0, l2, factor=factor)
        mode = br.Model(X, y, prior, weights=weights).map()
        assert mode.converged and not mode.local
        assert mode.objective == pytest.approx(np.min(losses + l0 * patterns @ factor))
        assert mode.objective == pytest.approx(loss(mode, X, y, weights=weights) + prior.penalty(mode.coef))
    for budget in (0, 1, 3, 6):
        mode = br.Model(X, y, prior, weights=weights).map(budget=budget)
        reached = loss(mode, X, y, weights=weights) + l2 * factor @ mode.coef**2 / 2
        assert np.count_nonzero(mode.coef[factor > 0]) <= budget
        assert reached == pytest.approx(losses[patterns[:, factor > 0].sum(axis=1) <= budget].min())


def test_best_subset_is_exact_up_to_thirty_columns():
    X, y = correlated(100, 31)
    exact = br.Model(X[:, :30], y, br.SpikeSlab(0.3, 0)).map()
    searched = br.Model(np.column_stack([X[:, :30], np.zeros(100)]), y, br.SpikeSlab(0.3, 0)).map()
    assert not exact.local and searched.local and "local" in repr(searched)
    assert exact.objective <= searched.objective * (1 + 1e-9)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_swap_search_finds_the_best_of_a_few_columns(family):
    (X, y), law = correlated(80, 6, family), FAMILY_LAWS[family]

    def least(pattern):
        def objective(w):
            return w[1:] @ w[1:] / 4 - law.log_likelihood(w[0] + X[:, list(pattern)] @ w[1:], y, 1).sum()

        return optimize.minimize(objective, np.zeros(1 + sum(pattern))).fun + 1.5 * sum(pattern)

    mode = br.Model(X, y, br.SpikeSlab(1.5, 0.5), family).map()
    assert mode.local
    assert tuple(mode.coef != 0) == min(itertools.product([False, True], repeat=6), key=least)


def test_separating_subset_needs_a_slab():
    X, _ = correlated(30, 4)
    with pytest.raises(ValueError, match="l2"):
        br.Model(X, X[:, 0] > X[:, 0].mean(), br.SpikeSlab(1.0, 0), "binomial").map()


def test_prostate_subset():
    """The Elements of Statistical Learning, table 3.3."""
    frame, y = read_table("prostate", "lpsa")
    train = frame.pop("train").to_numpy(dtype=bool)
    X = stats.zscore(frame.to_numpy(), ddof=1)
    mode = br.Model(X[train], y[train], br.SpikeSlab(l2=0)).map(budget=2)
    np.testing.assert_allclose(mode.coef, [0.740, 0.316, 0, 0, 0, 0, 0, 0], atol=5e-4)
    assert np.mean((y[~train] - mode.predict(X[~train])) ** 2) == pytest.approx(0.4925, abs=5e-5)


SIZES = {
    "round": (br.Bridge(power=1.5), lambda coef: np.linalg.norm(coef, 1.5)),
    "max": (br.MaxNorm(), lambda coef: np.abs(coef).max()),
    "root": (br.Bridge(power=0.5), lambda coef: np.linalg.norm(coef, 0.5)),
    "subset": (br.SpikeSlab(l2=0.1), np.count_nonzero),
}


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("name", SIZES)
def test_budget_bounds_the_size(name, family):
    (prior, size), (X, y) = SIZES[name], correlated(80, 8, family)
    budget = 0.3 if name in ("round", "max") else 2
    mode = br.Model(X, y, prior, family, standardize=False).map(budget=budget)
    assert 0 < size(mode.coef) <= budget * (1 + 1e-7)
    if name != "root":
        assert size(mode.coef) == pytest.approx(budget)
    if name in ("round", "max"):
        assert_same_mode(br.Model(X, y, mode.prior, family).map(), mode.coef, mode.intercept)
    assert not br.Model(X, y, prior, family).map(budget=0).coef.any()


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("name", SIZES)
def test_path_runs_from_nothing_to_the_unpenalised_fit(name, family):
    (prior, size), (X, y) = SIZES[name], correlated(80, 8, family)
    path = br.Model(X, y, prior, family, standardize=False).path(12)
    free = br.Model(X, y, br.Gaussian(0.1 * (name == "subset")), family).map().coef
    assert path.converged.all()
    assert path.local == (name == "root" or (name, family) == ("subset", "binomial"))
    assert size(path.coef[0]) <= 0.01 * size(free)
    np.testing.assert_allclose(path.coef[-1], free, atol=0.05 * np.abs(free).max())
    if not path.local:
        alone = br.Model(X, y, prior.replace(**{prior.strengths[0].name: path.strengths[5]}), family).map()
        np.testing.assert_allclose(path.coef[5], alone.coef, atol=1e-5)


@pytest.mark.parametrize("name", SIZES)
def test_cross_validation_finds_the_signal(name):
    X, y = correlated(260, 8)
    best = br.Model(X[:60], y[:60], SIZES[name][0]).cv(4, strengths=12, cores=1).best.map()
    assert type(best.prior) is type(SIZES[name][0])
    assert np.mean((y[60:] - best.predict(X[60:])) ** 2) < 1.4 < y[60:].var()


@pytest.mark.slow
@pytest.mark.parametrize(
    "prior", [br.Bridge(2.0, power=1.5), br.Bridge(2.0, power=0.5), br.MaxNorm(9.0), br.SpikeSlab(1.0, 1.0)], ids=repr
)
def test_sparse_matrix_gives_the_same_mode(prior):
    X, y = correlated(60, 8, "binomial")
    X[np.abs(X) < 0.7] = 0
    dense = br.Model(X, y, prior, "binomial", standardize=True).map()
    mode = br.Model(sparse.csr_array(X), y, prior, "binomial", standardize=True).map()
    assert_same_mode(mode, dense.coef, dense.intercept)
