"""The compiled losses and NumPy densities of the families in tests.support.likelihoods, against its formulas."""

import numpy as np
import pytest
from scipy import sparse, stats

import bayesreg as br
from bayesreg.compiled import Vector, kernel, special
from bayesreg.core.registry import FAMILIES
from bayesreg.families.loss import Loss
from bayesreg.families.risk_sets import concordance
from bayesreg.matrices.base import Columns
from bayesreg.optimize.restarts import ridge_mode
from tests.support.likelihoods import BY_ROWS, LAWS, every_law, simulated
from tests.support.reference import FAMILY_LAWS, assert_mean
from tests.support.variants import VARIANTS


@kernel
def _compiled(loss: Loss, eta: Vector) -> tuple[float, float]:
    return loss.value(eta), loss.log_normaliser()


@kernel
def _along(columns: Columns, j: int, shift: float, eta: Vector, loss: Loss) -> tuple[float, float, float]:
    return columns.loss_along(j, shift, eta, loss)


@kernel
def _logarithms(x: float) -> tuple[float, float]:
    return special.log(x), special.log1p(x)


@kernel
def _remainder(x: float) -> float:
    return special.stirling_remainder(x)


def weighted(name, rng, family=None, form=np.asarray):
    """A problem with weights, frequencies, offsets and some zeros in X, and the total log likelihood at its u."""
    law, (X, y, _) = LAWS[name], simulated(name, 40, 3)
    X, frequency, offset = X * (X > -0.3), rng.integers(1, 4, 40), rng.normal(0, 0.3, (40, *law.predictors))
    weights = 0.5 + np.arange(40) % 4 / 2
    model = br.Model(
        form(X), y, br.Gaussian(1), family or law.fixed(), weights=weights, frequency=frequency, offset=offset
    )
    problem = model.specification.problem

    def log_likelihood(u, **options):
        coef, intercept = problem.coordinates.to_user(u.copy())
        return law.weighted(offset + intercept + X @ coef.T, y, frequency, weights, **law.parameters | options)

    return problem, log_likelihood


def test_every_family_has_formulas_in_one_of_the_tables():
    assert FAMILIES.keys() == LAWS.keys() | FAMILY_LAWS.keys() | {each.family for each in VARIANTS.values()}


def test_the_vectorised_logarithms():
    for x in np.append(np.geomspace(1e-290, 1e290, 300), [0.5, 1 - 1e-9, 1, 2, 2 - 1e-15]):
        assert _logarithms(x) == (pytest.approx(np.log(x), rel=1e-14, abs=1e-15), pytest.approx(np.log1p(x), rel=1e-14))


@every_law
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array], ids=["dense", "sparse"])
def test_loss_score_and_hessian(name, form, rng):
    (problem, expected), law = weighted(name, rng, form=form), LAWS[name]
    rows, u, dispersion = problem.likelihood, rng.normal(0, 0.2, problem.size), law.dispersion(**law.parameters)
    if name == "student_t":  # Only near a mode is its Hessian positive definite, and so used as it is.
        u = ridge_mode(rows, np.ones(u.size))
    point, steps = rows.at(u), 1e-5 * np.eye(u.size)
    assert rows.log_likelihood(u, law.parameters) == pytest.approx(expected(u), rel=1e-12)
    assert point.loss - rows.at(0 * u).loss == pytest.approx(dispersion * (expected(0 * u) - expected(u)))
    score = [dispersion * (expected(u + step) - expected(u - step)) / 2e-5 for step in steps]
    np.testing.assert_allclose(rows.design.scores(point.residual), score, atol=1e-6)
    bends = [rows.design.scores(rows.at(u - step).residual - rows.at(u + step).residual) / 2e-5 for step in steps]
    np.testing.assert_allclose(rows.hessian(point), bends, atol=1e-5)
    loss = rows.compiled(np.array(rows.parameters.item(), dtype=float))
    for j, step in enumerate(np.eye(u.size)):
        (here, g, h), (there, *_) = (_along(rows.design.columns, j, shift, point.eta, loss) for shift in (0.0, 0.3))
        assert (there - here, g) == pytest.approx((rows.at(u + 0.3 * step).loss - point.loss, score[j]), abs=1e-6)
        assert h >= bends[j][j] - 1e-5 if name == "student_t" else h == pytest.approx(bends[j][j], abs=1e-5)


@pytest.mark.parametrize("name", BY_ROWS)
def test_the_compiled_likelihood_follows_the_parameters(name, rng):
    (problem, expected), law = weighted(name, rng), LAWS[name]
    rows, u, gaps = problem.likelihood, rng.normal(0, 0.2, problem.size), []
    for multiple in (0.02, 0.3, 1, 7, 40, 1e4):
        values = {key: multiple * value for key, value in law.parameters.items()}
        loss = rows.compiled(np.array([values[row.name] for row in rows.family.parameters]))
        (value, normaliser), dispersion = _compiled(loss, rows.at(u).eta), law.dispersion(**values)
        gaps.append(
            value / dispersion + rows.total_weight * np.log(dispersion) / 2 + normaliser + expected(u, **values)
        )
    assert np.ptp(gaps) < 1e-6


@pytest.mark.parametrize("spread", [0, 1e-9, 0.3, 5])
def test_the_gamma_s_normaliser_is_the_sum_over_rows_whatever_their_precisions(spread, rng):
    precision, y = 3 * rng.lognormal(0, spread, 500), np.ones(500)
    for shape in (1e-6, 0.1, 2.0, 50.0):
        loss = br.families.Gamma().compiled_loss(y, 2 * precision, np.array([shape]), 1000.0, 0.0, precision)
        expected = 2 * sum(map(_remainder, shape * precision))
        assert _compiled(loss, 0 * y)[1] == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("shape", [1e6, 1e10, 1e14, 1e80])
def test_the_negative_binomial_tends_to_the_poisson(shape):
    (X, y, _), family = simulated("negative_binomial"), br.families.NegativeBinomial(shape)
    eta, near = X[:, 0].copy(), {"rtol": 1e3 / shape + 1e-12}
    value, normaliser = _compiled(family.compiled_loss(y, np.ones(80), np.array([shape]), 80.0, 0.0), eta)
    np.testing.assert_allclose(value + normaliser, np.sum(np.exp(eta) - y * eta), **near)
    np.testing.assert_allclose(
        family.log_likelihood(eta, y, 1, vars(family)), stats.poisson.logpmf(y, np.exp(eta)), **near
    )
    np.testing.assert_allclose(family.cdf(y, eta, vars(family), 1), stats.poisson.cdf(y, np.exp(eta)), **near)
    limit = br.Model(X, y, br.Laplace(3), "poisson").map()
    np.testing.assert_allclose(br.Model(X, y, br.Laplace(3), family).map().coef, limit.coef, atol=1e3 / shape + 1e-8)


@every_law
@pytest.mark.parametrize("size", [40.0, 800.0, 1e8])
def test_wild_predictors_give_a_large_loss_and_no_nan(name, size, rng):
    rows = weighted(name, rng)[0].likelihood
    point = rows.at(size * rng.choice([-1, 1], rows.shape[1]))
    assert point.loss > rows.at(np.zeros(rows.shape[1])).loss
    assert not np.isnan([*point.residual, *point.curvature]).any() and point.curvature.min() >= 0


def test_breslow_s_ties(rng):
    problem, expected = weighted("cox", rng, br.families.Cox("breslow"))
    u = rng.normal(0, 0.5, problem.size)
    assert -problem.likelihood.at(u).loss == pytest.approx(expected(u, ties="breslow"))
    assert problem.likelihood.log_likelihood(u, {}) == pytest.approx(expected(u, ties="breslow"))


def test_many_tied_copies_cost_little_and_lose_little():
    X, y, _ = simulated("cox", 30, 2)
    pooled, copied = (
        br.Model(*rows, br.Gaussian(1), "cox", frequency=frequency).map()
        for rows, frequency in [((X, y), 3000), ((np.repeat(X, 3000, axis=0), np.repeat(y, 3000, axis=0)), 1)]
    )
    np.testing.assert_allclose(pooled.coef, copied.coef, rtol=1e-5)
    assert br.Model(X, y, br.Gaussian(1), "cox", frequency=10**12).map().converged


@pytest.mark.parametrize("name", BY_ROWS)
def test_simulations_and_predictive_quantiles_follow_the_distribution(name, rng):
    law, levels = LAWS[name], np.array([0.025, 0.4, 0.975])
    family, eta = law.fixed(), rng.normal([-1, 1, 3], 0.4, (200, 3))
    parameters = family.values({key: value * rng.lognormal(0, 0.2, 200) for key, value in law.parameters.items()}, 200)
    quantiles = family.predictive_quantiles(eta, parameters, np.ones(3), levels)
    many, by_name = np.tile(eta, (100, 1)), {key: np.tile(parameters[key], 100)[:, None] for key in law.parameters}
    for drawn in (family.simulate(rng, many, by_name, 1), law.simulate(rng, many, **by_name)):
        for column, level in enumerate(levels):
            reached = family.cdf(quantiles[:, column], eta, parameters[:, None], 1).mean(axis=0)
            below = family.cdf(quantiles[:, column] - 1, eta, parameters[:, None], 1).mean(axis=0)
            assert (
                np.all((below < level) & (level <= reached))
                if family.response.is_discrete
                else reached == pytest.approx(level, abs=1e-4)
            )
            assert_mean(rng.permutation(drawn <= quantiles[:, column])[None] * 1.0, reached)


def test_concordance_counts_every_comparable_pair(rng):
    (X, y, _), weights = simulated("cox"), rng.integers(1, 4, 80).astype(float)
    (time, status), risk = y.T, np.round(X[:, 0])
    first = (status[:, None] == 1) & ((time[:, None] < time) | ((time[:, None] == time) & (status == 0)))
    pairs, right = first * np.outer(weights, weights), (np.sign(risk[:, None] - risk) + 1) / 2
    outcome = br.Model(X, y, br.Laplace(1), "cox").specification.data.y
    assert concordance(outcome, weights, risk[None])[0] == pytest.approx(np.sum(pairs * right) / pairs.sum())
