"""Groups, differences, bounds, precisions and blocks, against cvxpy."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from scipy import optimize, sparse

import bayesreg as br
from tests.support.reference import FAMILY_LAWS, correlated

GROUPS = np.array([0, 0, 0, 1, 1, 2, 3, 3, 3, 3, 1, 4])
LOWER = np.array([0, 0, -0.05, 0.1, -np.inf, 0, 0, 0, -np.inf, -0.3, 0, -1])
UPPER = np.array([np.inf, 0.2, 0.05, 2, 0, np.inf, 1, np.inf, -0.02, 0.3, np.inf, 0.1])
PRECISION = np.eye(12) + 0.6 ** np.abs(np.subtract.outer(range(12), range(12)))


def grouped(u, groups=GROUPS):
    return sum(np.sqrt(np.sum(groups == g)) * cp.norm(u[np.flatnonzero(groups == g)]) for g in np.unique(groups))


def box(w):
    low, high = np.flatnonzero(np.isfinite(LOWER)), np.flatnonzero(np.isfinite(UPPER))
    return [w[low] >= LOWER[low], w[high] <= UPPER[high]]


# At strength s: our prior, cvxpy's penalty of u, and its constraints on the coefficients.
CASES = {
    "group": (lambda s: br.GroupLaplace(s, groups=GROUPS), lambda u, s: s * grouped(u), None),
    "fused": (lambda s: br.Differences(br.Laplace(s)), lambda u, s: s * cp.norm1(cp.diff(u)), None),
    "trend": (lambda s: br.Differences(br.Laplace(s), order=2), lambda u, s: s * cp.norm1(cp.diff(u, 2)), None),
    "spline": (
        lambda s: br.Differences(br.Gaussian(s), order=3),
        lambda u, s: s / 2 * cp.sum_squares(cp.diff(u, 3)),
        None,
    ),
    "positive": (lambda s: br.Laplace(s, lower=0), lambda u, s: s * cp.norm1(u), lambda w: [w >= 0]),
    "box": (
        lambda s: br.ElasticNet(s / 2, s / 2, lower=LOWER, upper=UPPER),
        lambda u, s: s / 2 * cp.norm1(u) + s / 4 * cp.sum_squares(u),
        box,
    ),
    "precision": (lambda s: br.Gaussian(s, precision=PRECISION), lambda u, s: s / 2 * cp.quad_form(u, PRECISION), None),
    "blocks": (
        lambda s: br.Blocks(
            {0: br.Flat(upper=0.1), (3, 1, 2): br.Differences(br.Laplace(4)), range(4, 6): br.Gaussian(3, center=1)},
            br.GroupLaplace(s, groups=GROUPS[6:]),
        ),
        lambda u, s: (
            4 * cp.norm1(cp.diff(u[[3, 1, 2]])) + 1.5 * cp.sum_squares(u[4:6]) + s * grouped(u[6:], GROUPS[6:])
        ),
        lambda w: [w[0] <= 0.1],
    ),
}
# The columns whose differences are penalised. They are never standardised.
DIFFERENCED = {"fused": slice(None), "trend": slice(None), "spline": slice(None), "blocks": [1, 2, 3]}


def solve(X, y, family, case, strength, standardize=False):
    prior, penalty, constraints = CASES[case]
    w, level = cp.Variable(X.shape[1]), cp.Variable()
    eta, center = (
        X @ w + level,
        prior(strength).per_column(X.shape[1])[0] if case != "blocks" else np.isin(range(12), (4, 5)),
    )
    loss = {
        "gaussian": lambda: cp.sum_squares(y - eta) / 2,
        "binomial": lambda: cp.sum(cp.logistic(eta)) - y @ eta,
        "poisson": lambda: cp.sum(cp.exp(eta)) - y @ eta,
    }[family]()
    units = X.std(axis=0) if standardize else np.ones(X.shape[1])
    units[DIFFERENCED.get(case, [])] = 1
    u = cp.multiply(w - center * 1.0, units)
    problem = cp.Problem(cp.Minimize(loss + penalty(u, strength)), constraints(w) if constraints else [])
    # On these cones an interior point settles the objective, but not six digits of the solution.
    if case == "group" or (case, family) in (("precision", "poisson"), ("blocks", "gaussian")):
        problem.solve(cp.SCS, eps=1e-11)
    else:
        problem.solve(cp.CLARABEL, tol_gap_abs=1e-13, tol_gap_rel=1e-13, tol_feas=1e-13)

    def objective(coef, intercept):
        w.value, level.value = coef, intercept
        return problem.objective.value

    return w.value.copy(), problem.value, objective


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("case", CASES)
def test_modes_equal_cvxpy_s(case, family):
    X, y = correlated(120, 12, family)
    X = X * np.linspace(0.5, 2, 12) + 0.3
    for standardize, matrix in ((False, np.asarray), (True, sparse.csr_array)):
        mode = br.Model(matrix(X), y, CASES[case][0](9.0), family, standardize=standardize).map()
        coef, least, objective = solve(X, y, family, case, 9.0, standardize)
        assert mode.converged and mode.unique
        assert objective(mode.coef, mode.intercept) <= least + 1e-9 * abs(least)
        np.testing.assert_allclose(mode.coef, coef, atol=1e-6)
        if case in ("group", "positive", "box"):
            assert (mode.coef == 0).tolist() == (np.abs(coef) < 1e-7).tolist()
        if case == "box":
            at_bound = np.isclose(coef, LOWER, atol=1e-7) | np.isclose(coef, UPPER, atol=1e-7)
            assert at_bound.any() and ((mode.coef == LOWER) | (mode.coef == UPPER)).tolist() == at_bound.tolist()
        if case == "fused":
            assert (np.diff(mode.coef) == 0).tolist() == (np.abs(np.diff(coef)) < 1e-7).tolist()


@pytest.mark.parametrize("case", CASES)
def test_a_path_is_the_modes_at_its_strengths(case):
    X, y = correlated(80, 12, "binomial")
    path = br.Model(X, y, CASES[case][0](1.0), "binomial").path(8)
    assert path.converged.all()
    for strength, coef in zip(path.strengths[::3], path.coef[::3], strict=True):
        np.testing.assert_allclose(coef, br.Model(X, y, CASES[case][0](strength), "binomial").map().coef, atol=2e-5)
    moving = {"group": path.coef, "positive": path.coef, "blocks": path.coef[:, 6:], "fused": np.diff(path.coef)}
    if case in moving:  # It starts just where the first leaves zero.
        weaker = br.Model(X, y, CASES[case][0](0.99 * path.strengths[0]), "binomial").map().coef
        assert np.abs(moving[case][0]).max() < 1e-6 < np.abs(weaker - path.coef[0]).max()


@pytest.mark.parametrize("matrix", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_wide_problems_meet_the_conditions(family, matrix, rng):
    rows, groups = (60, 2000)[matrix is not np.asarray], np.arange(1500) // 5
    X = rng.normal(size=(rows, 1500)) * (rng.random((rows, 1500)) < 40 / rows)
    y = FAMILY_LAWS[family].simulate(rng, X[:, :10].sum(axis=1), 1.0, 1)

    def scores(prior):
        mode = br.Model(matrix(X), y, prior, family).map()
        return mode.coef, X.T @ (y - mode.predict(X))

    coef, score = (each.reshape(-1, 5) for each in scores(br.GroupLaplace(1.0, groups=groups)))
    used = coef.any(axis=1)
    assert 0 < used.sum() < 300 and np.linalg.norm(score[~used], axis=1).max() < 5**0.5
    np.testing.assert_allclose(
        score[used], 5**0.5 * coef[used] / np.linalg.norm(coef[used], axis=1)[:, None], atol=1e-6
    )
    coef, score = scores(br.Gaussian(1.0, lower=0))
    np.testing.assert_allclose(np.maximum(score, 0), coef, atol=1e-6)


def test_a_flat_prior_with_a_bound_is_non_negative_least_squares():
    X, y = correlated(50, 12)
    mode = br.Model(X, y, br.Flat(lower=0), intercept=False).map()
    np.testing.assert_allclose(mode.coef, optimize.nnls(X, y)[0], atol=1e-9)


def test_rising_differences_are_isotonic_regression(rng):
    y = np.linspace(0, 3, 40) + rng.normal(size=40)
    mode = br.Model(np.eye(40), y, br.Differences(br.Flat(lower=0))).map()
    np.testing.assert_allclose(mode.predict(np.eye(40)), optimize.isotonic_regression(y).x, atol=1e-9)


@pytest.mark.parametrize("order", [1, 2])
def test_filtering_a_long_signal_leaves_the_level_to_the_intercept(order, rng):
    y = 50 + np.abs(np.arange(400) - 150) / 40 + (np.arange(400) > 300) + 0.3 * rng.normal(size=400)
    mode = br.Model(sparse.eye_array(400), y, br.Differences(br.Laplace(5), order=order)).map()
    fit = cp.Variable(400)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(y - 50 - fit) / 2 + 5 * cp.norm1(cp.diff(fit, order))))
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-12, tol_feas=1e-12)
    assert mode.unique and mode.intercept == pytest.approx(y.mean())
    np.testing.assert_allclose(mode.intercept + mode.coef, 50 + fit.value, atol=1e-6)


def test_best_subset_beside_a_ridge_is_found_by_enumeration():
    X, y = correlated(40, 8)
    mode = br.Model(X, y, br.Blocks({range(3): br.Gaussian(5)}, br.SpikeSlab(2, 0))).map()
    X, y, best = X - X.mean(axis=0), y - y.mean(), np.inf
    for chosen in itertools.product([False, True], repeat=5):
        part = X[:, [True] * 3 + list(chosen)]
        score, ridge = part.T @ y, np.diag([5] * 3 + [0] * sum(chosen))
        best = min(best, (y @ y - score @ np.linalg.solve(part.T @ part + ridge, score)) / 2 + 2 * sum(chosen))
    assert mode.objective == pytest.approx(best)


@pytest.mark.parametrize("other", [br.Bridge(3, power=0.5), br.MaxNorm(9)], ids=repr)
def test_another_solver_takes_a_ridge_as_rows_of_zeros(other):
    X, y = correlated(40, 8)
    mode = br.Model(X, y, br.Blocks({range(3): br.Gaussian(4)}, other), intercept=False).map()
    padded = np.vstack([X, 2 * np.eye(3, 8)]), np.append(y, np.zeros(3))
    same = br.Model(*padded, other.replace(factor=np.arange(8) > 2), intercept=False).map()
    np.testing.assert_allclose(mode.coef, same.coef, atol=1e-6)


def test_a_prior_that_no_solver_takes_beside_the_others_still_has_a_posterior():
    model = br.Model(*correlated(40, 4), br.Blocks({0: br.Laplace(1)}, br.MaxNorm(1)))
    with pytest.raises(ValueError, match=r"MaxNorm\(strength=1\) can be found beside Gaussian and Flat.*sample\(\)"):
        model.map()
    assert model.sample(seed=0).mode is None


def test_a_multinomial_group_holds_a_column_for_every_class(rng):
    X = rng.normal(size=(150, 6))
    y = (X[:, :2] @ rng.normal(size=(2, 3)) + rng.gumbel(size=(150, 3))).argmax(axis=1)
    mode = br.Model(X, y, br.GroupLaplace(8, groups=range(6)), "multinomial").map()
    score, used = (np.eye(3)[y] - mode.predict(X)).T @ X, mode.coef.any(axis=0)
    assert used[:2].all() and not used.all() and mode.coef[:, used].all()
    direction = mode.coef[:, used] / np.linalg.norm(mode.coef[:, used], axis=0)
    np.testing.assert_allclose(score[:, used], 8 * 3**0.5 * direction, atol=1e-6)
