"""The model's formulas, written again without the package. A new prior or family adds one entry to a table here."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from scipy import integrate, special, stats

import bayesreg as br
from bayesreg.core.hyperpriors import Powered

MOST_STANDARD_ERRORS = 4.5


class PriorLaw(NamedTuple):
    """In absolute units. Strengths come by name, and broadcast against u's last axis."""

    degrees: dict[str, float]  # Each strength's term is homogeneous of this degree in u.
    penalty: Callable
    log_normaliser: Callable
    draw: Callable
    log_measure: Callable | None = None  # Against du, where the density is taken against a unit mass at 0 and more.


def _net_penalty(u, factor, l1=0.0, l2=0.0):
    return np.sum(factor * (l1 * np.abs(u) + l2 * u**2 / 2), axis=-1)


def _net_log_normaliser(factor, l1=0.0, l2=0.0):
    a, b = l1 * factor, l2 * factor
    if not np.any(l2):
        return np.sum(np.log(2 / a), axis=-1)
    return np.sum(np.log(8 * np.pi / b) / 2 + a**2 / (2 * b) + special.log_ndtr(-a / np.sqrt(b)), axis=-1)


def _net_draw(rng, factor, l1=0.0, l2=0.0):
    if not l2:
        return rng.laplace(0, 1 / (l1 * factor))
    sd = (l2 * factor) ** -0.5
    edge = l1 * factor * sd
    tail = -special.ndtri_exp(special.log_ndtr(-edge) - rng.exponential(size=factor.size))
    return rng.choice([-1, 1], factor.size) * sd * (tail - edge)


def bridge_law(power):
    def law(factor, strength):
        return stats.gennorm(power, scale=(strength * factor) ** (-1 / power))

    return PriorLaw(
        {"strength": power},
        lambda u, factor, strength: np.sum(strength * factor * np.abs(u) ** power, axis=-1),
        lambda factor, strength: -np.sum(law(factor, strength).logpdf(0), axis=-1),
        lambda rng, factor, strength: law(factor, strength).rvs(factor.size, random_state=rng),
    )


def _max_norm_draw(rng, factor, strength):
    """The norm is gamma distributed, and the direction uniform on the surface of a cube."""
    direction = rng.uniform(-1, 1, factor.size)
    return rng.gamma(factor.size) / strength * direction / np.abs(direction).max() / factor


_MAX_NORM = PriorLaw(
    {"strength": 1},
    lambda u, factor, strength: np.max(strength * factor * np.abs(u), axis=-1),
    lambda factor, strength: special.gammaln(factor.size + 1) + np.sum(np.log(2 / (strength * factor)), axis=-1),
    _max_norm_draw,
)
_SPIKE_SLAB = PriorLaw(
    {"l0": 0, "l2": 2},
    lambda u, factor, l0, l2: np.sum(factor * (l0 * (u != 0) + l2 * u**2 / 2), axis=-1),
    lambda factor, l0, l2: -np.sum(special.log_expit(l0 * factor), axis=-1),
    lambda rng, factor, l0, l2: rng.binomial(1, special.expit(-l0 * factor)) * rng.normal(0, (l2 * factor) ** -0.5),
    lambda u, factor, l0, l2: np.sum((u != 0) * np.log(l2 * factor / (2 * np.pi)) / 2, axis=-1),
)


def _horseshoe(slab_scale):
    def sd(local, factor):
        return (local**-2.0 + factor / slab_scale**2) ** -0.5

    def log_density(u, tau, factor):
        pairs, places = np.unique(np.abs(u) + 1j * tau, return_inverse=True)  # Grids repeat themselves.
        ratios = np.exp(np.arange(-25, 25, 0.25))
        normals = stats.norm.pdf(pairs.real[:, None], 0, sd(pairs.imag[:, None] * ratios, factor))
        return np.log(normals @ (0.25 * ratios * stats.halfcauchy.pdf(ratios)))[places]

    def penalty(u, factor, strength):
        tau = 1 / (strength * factor)
        return -sum(log_density(u[..., j], tau[..., j], factor[j]) for j in range(factor.size))

    return PriorLaw(
        {"strength": 1},
        penalty,
        lambda factor, strength: 0.0,
        lambda rng, factor, strength: rng.normal(0, sd(rng.standard_cauchy(factor.size) / (strength * factor), factor)),
    )


def _adaptive_law(prior):
    """The size of u is the lesser of a generalised Pareto variable and an exponential one, whose rate is the slab."""
    slab = 1 / (prior.slab_scale or np.inf)

    def penalty(u, factor, l1, tail):
        size, pareto = factor * np.abs(u), stats.genpareto(1 / tail, scale=1 / l1)
        return np.sum(slab * size - np.log(factor * (pareto.pdf(size) + slab * pareto.sf(size)) / 2), axis=-1)

    def draw(rng, factor, l1, tail):
        return rng.laplace(0, 1 / (factor * (slab + rng.gamma(tail, l1 / tail, factor.size))))

    return PriorLaw({"l1": 1, "tail": 0}, penalty, lambda factor, l1, tail: 0.0, draw)


def _group_law(prior):
    """Each group has a gamma-distributed length, and any direction."""
    groups = [np.flatnonzero(np.asarray(prior.groups) == label) for label in np.unique(prior.groups)]

    def rates(factor, strength):
        return [(own, strength * factor[own[0]] * np.sqrt(own.size)) for own in groups]

    def log_normaliser(factor, strength):
        spheres = {own.size: 2 * np.pi ** (own.size / 2) / special.gamma(own.size / 2) for own in groups}
        each = rates(factor, strength)
        return sum(np.log(spheres[own.size] * special.gamma(own.size) / rate**own.size) for own, rate in each)

    def draw(rng, factor, strength):
        u = rng.standard_normal(factor.size)
        for own, rate in rates(factor, strength):
            u[own] *= rng.gamma(own.size) / rate / np.linalg.norm(u[own])
        return u

    def penalty(u, factor, strength):
        return sum(rate * np.linalg.norm(u[..., own], axis=-1) for own, rate in rates(factor, strength))

    return PriorLaw({"strength": 1}, penalty, log_normaliser, draw)


_NET = _net_penalty, _net_log_normaliser, _net_draw
PRIOR_LAWS = {
    br.Laplace: PriorLaw({"l1": 1}, *_NET),
    br.Gaussian: PriorLaw({"l2": 2}, *_NET),
    br.ElasticNet: PriorLaw({"l1": 1, "l2": 2}, *_NET),
    br.AdaptiveLaplace: _adaptive_law,
    br.Bridge: lambda prior: bridge_law(prior.power),
    br.GroupLaplace: _group_law,
    br.MaxNorm: _MAX_NORM,
    br.SpikeSlab: _SPIKE_SLAB,
    br.Horseshoe: lambda prior: _horseshoe(prior.slab_scale),
}


def law_of(prior):
    law = PRIOR_LAWS[type(prior)]
    return law(prior) if callable(law) else law


class FamilyLaw(NamedTuple):
    mean: Callable
    log_likelihood: Callable  # Of one row at weight 1.
    simulate: Callable  # The mean of ``weights`` observations.
    cdf: Callable  # Of the mean of ``trials`` observations.
    has_sigma: bool = False


def _rate(eta):
    return np.exp(np.minimum(eta, 700))


FAMILY_LAWS = {
    "gaussian": FamilyLaw(
        lambda eta: eta,
        lambda eta, y, sigma: -(((y - eta) / sigma) ** 2) / 2 - np.log(sigma * np.sqrt(2 * np.pi)),
        lambda rng, eta, sigma, weights: rng.normal(eta, sigma / np.sqrt(weights)),
        lambda y, eta, sigma, trials: stats.norm.cdf(y, eta, sigma),
        has_sigma=True,
    ),
    "binomial": FamilyLaw(
        special.expit,
        lambda eta, y, sigma: y * special.log_expit(eta) + (1 - y) * special.log_expit(-eta),
        lambda rng, eta, sigma, weights: rng.binomial(np.int64(weights), special.expit(eta)) / weights,
        lambda y, eta, sigma, trials: stats.binom.cdf(np.floor(y * trials + 1e-12), trials, special.expit(eta)),
    ),
    "poisson": FamilyLaw(
        _rate,
        lambda eta, y, sigma: y * eta - _rate(eta) - special.gammaln(y + 1),
        lambda rng, eta, sigma, weights: rng.poisson(weights * np.exp(np.minimum(eta, 30))) / weights,
        lambda y, eta, sigma, trials: stats.poisson.cdf(y, _rate(eta)),
    ),
}

HYPERPRIOR_LAWS = {
    br.LogNormal: lambda law: stats.lognorm(law.sd, scale=np.exp(law.mu)),
    br.Gamma: lambda law: stats.gengamma(law.shape, law.power, scale=law.rate ** (-1 / law.power)),
    br.HalfStudentT: lambda law: _half_t(law.df, law.scale),
    Powered: lambda law: stats.lognorm(law.base.sd * abs(law.exponent), scale=np.exp(law.base.mu * law.exponent)),
}


def _half_t(df, scale):
    """SciPy has no half Student t."""

    class Folded(stats.rv_continuous):
        def _logpdf(self, x):
            return np.log(2) + stats.t.logpdf(x, df)

        def _cdf(self, x):
            return 2 * stats.t.cdf(x, df) - 1

        def _ppf(self, q):
            return stats.t.ppf((1 + q) / 2, df)

    return Folded(a=0)(scale=scale)


def scipy_law(hyperprior):
    return HYPERPRIOR_LAWS[type(hyperprior)](hyperprior)


def scales_of(prior, sigma):
    """The fixed numbers and the SciPy laws of the sampled ones, among sigma and the strengths."""
    given = {"sigma": sigma} | {name: getattr(prior, name) for name in law_of(prior).degrees}
    laws = {name: scipy_law(value) for name, value in given.items() if type(value) in HYPERPRIOR_LAWS}
    return {name: value for name, value in given.items() if name not in laws}, laws


def absolute_strengths(prior, scales):
    def power(name, degree):
        return 0 if name == "tail" else {"penalty": 2, "absolute": 0, "noise": degree}[prior.units]

    degrees = law_of(prior).degrees
    return {name: scales[name] / scales["sigma"] ** power(name, degree) for name, degree in degrees.items()}


def base_data(family="gaussian", rows=200, seed=1):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, 5))
    return X, FAMILY_LAWS[family].simulate(rng, 0.5 + X @ [2, -1.5, 1, 0, 0], 1.0, 1)


def draws_of(post):
    """Arrays of shape (chains, draws, ...) by name, without the cost of importing ArviZ."""
    return {"intercept": post.intercept, "coef": post.coef} | post.scales


def standard_errors(values, expected, expected_error=0.0):
    """How far the mean of ``values`` (chains, draws, ...) is from ``expected``, judged by 100 batch means."""
    batches = values.reshape(100, -1, *values.shape[2:]).mean(axis=1)
    error = np.hypot(batches.std(axis=0, ddof=1) / 10, expected_error)
    return np.abs(batches.mean(axis=0) - expected) / error


def assert_mean(values, expected, expected_error=0.0):
    assert standard_errors(values, expected, expected_error).max() < MOST_STANDARD_ERRORS


def assert_moments(values, mean, variance):
    assert_mean(values, mean)
    assert_mean((values - mean) ** 2, variance)


def assert_same_mode(mode, coef, intercept, tolerance=1e-5):
    largest = np.abs(coef).max()
    np.testing.assert_allclose(mode.coef, coef, rtol=0, atol=tolerance * largest)
    np.testing.assert_array_equal(mode.coef == 0, coef == 0)
    assert mode.intercept == pytest.approx(intercept, abs=tolerance * max(largest, abs(intercept)))


def assert_optimal(mode, X, y, prior, family="gaussian", weights=1.0, offset=0.0, intercept=True, standardize=False):
    """The subgradient conditions of an elastic net in penalty units, each relative to the size of its terms."""
    X = X.toarray() if X.shape[1] * X.shape[0] < 1e6 and hasattr(X, "toarray") else X
    weights = np.broadcast_to(weights, y.shape)
    sd = np.ones(X.shape[1])
    if standardize:
        variance = np.average((X - np.average(X, 0, weights)) ** 2, 0, weights)
        sd = np.sqrt(np.where(variance > 1e-25, variance, 1))
    residual = weights * (y - FAMILY_LAWS[family].mean(offset + mode.intercept + X @ mode.coef))
    pull, size = X.T @ residual / sd, abs(X).T @ np.abs(residual) / sd
    u, l1, l2 = (mode.coef - prior.center) * sd, prior.l1 * prior.factor, prior.l2 * prior.factor
    miss = np.where(u == 0, np.abs(pull) - l1, np.abs(pull - l1 * np.sign(u) - l2 * u))
    rounding = 1e-11 * (abs(X).T @ (weights * np.abs(y).max())) / sd
    assert mode.converged
    assert np.all(miss <= 1e-6 * np.where(l1 > 0, l1, size) + rounding)
    allowed = 1e-6 * np.abs(residual).sum() + 1e-11 * y.size * max(1, np.abs(y).mean())
    assert abs(residual.sum()) <= allowed if intercept else mode.intercept == 0


def correlated(rows, columns, family="gaussian", seed=0):
    rng = np.random.default_rng(seed)
    standard = 0.7 * rng.normal(size=(rows, columns)) + 0.7 * rng.normal(size=(rows, 1))
    y = FAMILY_LAWS[family].simulate(rng, 0.3 + standard[:, :4] @ [1, -1, 0.6, -0.4], 1.0, 1)
    return standard * rng.uniform(0.3, 3, columns) + rng.normal(size=columns), y


def mass(prior, low, high):
    return integrate.quad(lambda w: np.exp(prior.logpdf([w])), low, high)[0]
