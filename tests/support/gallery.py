"""Models of the kinds in PyMC's example gallery, on simulated rows.

Each builds its variables in the open model, and returns the values of those that ``find_map`` must hold.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special

_rng = np.random.default_rng(0)
N = 120
X, NOISE, GROUP = _rng.normal(size=(N, 4)), _rng.normal(size=N), np.arange(N) % 8
Y = 1 + X @ [1.0, -0.5, 0, 0] + 0.5 * NOISE
GROUPED = Y + _rng.normal(0, 0.7, 8)[GROUP] + _rng.normal(0, 0.5, 8)[GROUP] * X[:, 0]
TIME = np.linspace(0, 6, 40)
SERIES = np.sin(TIME) + 0.2 * NOISE[:40]
COUNTS = _rng.poisson(np.exp(Y / 2))
BINARY = (_rng.random(N) < special.expit(2 * X[:, 0])) * 1
LINES = np.where(NOISE > 0, 2, -2) * X[:, 0] + 0.3 * X[:, 1]


def lasso(name="w", size=4):
    return pm.Laplace(name, 0, 0.05, shape=size)


def regress(mean, y=Y):
    pm.Normal("y", pm.Normal("a", 0, 5) + mean, pm.HalfNormal("sigma", 2), observed=y)


def robust_regression():
    pm.StudentT("y", pm.Gamma("df", 2, 0.1), mu=X @ lasso() + 1, sigma=pm.HalfCauchy("sigma", 1), observed=Y)
    return {}


def negative_binomial_regression():
    mean = pm.math.exp(pm.Normal("a", 0, 2) + X @ lasso())
    pm.NegativeBinomial("y", mean, pm.Gamma("shape", 2, 0.2), observed=COUNTS)
    return {}


def varying_intercepts():
    regress(pm.Normal("level", 0, pm.Exponential("tau", 1), shape=8)[GROUP] + X @ lasso(), GROUPED)
    return {"tau": 0.7}


def non_centred_intercepts_and_a_group_predictor():
    means = pm.Normal("g") * np.linspace(-1, 1, 8)
    regress((means + pm.Normal("z", shape=8) * pm.HalfNormal("tau"))[GROUP] + X @ lasso(), GROUPED)
    return {"tau": 0.7}


def correlated_slopes():
    chol = pm.LKJCholeskyCov("packed", n=2, eta=2, sd_dist=pm.Exponential.dist(1, shape=2))[0]
    own = (chol @ pm.Normal("z", shape=(2, 8))).T[GROUP]
    regress(own[:, 0] + own[:, 1] * X[:, 0] + X @ lasso(), GROUPED)
    return {"packed": [0.7, 0.05, 0.5]}


def centred_correlated_slopes():
    chol = pm.LKJCholeskyCov("packed", n=2, eta=2, sd_dist=pm.Exponential.dist(1, shape=2))[0]
    own = pm.MvNormal("own", pm.Normal("means", 0, 2, shape=2), chol=chol, shape=(8, 2))[GROUP]
    pm.Normal("y", own[:, 0] + own[:, 1] * X[:, 0], pm.HalfNormal("sigma"), observed=GROUPED)
    return {"packed": [0.7, 0.05, 0.5]}


def team_strengths():
    attack = pm.ZeroSumNormal("attack", pm.HalfNormal("spread"), shape=8)
    pm.Poisson("y", pm.math.exp(pm.Normal("home") + attack[GROUP] - attack[GROUP[::-1]]), observed=COUNTS)
    return {"spread": 0.3}


def random_walk_smoother():
    path = pm.GaussianRandomWalk("path", sigma=pm.HalfNormal("step"), init_dist=pm.Normal.dist(0, 3), shape=40)
    pm.Normal("y", path, 0.2, observed=SERIES)
    return {"step": 0.15}


def stochastic_volatility():
    path = pt.cumsum(pm.Normal("z", shape=40)) * pm.Exponential("step", 10)
    pm.StudentT("y", 5, sigma=pm.math.exp(pm.Normal("level") + path), observed=NOISE[:40] * np.exp(SERIES))
    return {"step": 0.2}


def autoregression():
    options = {"constant": True, "init_dist": pm.Normal.dist(0, 3)}
    pm.AR("y", pm.Normal("rho", 0, 1, shape=2), sigma=pm.HalfNormal("sigma"), observed=SERIES, **options)
    return {}


def marginal_gaussian_process():
    """The function is integrated out, so its scales belong to the likelihood and have a mode."""
    kernel = pm.HalfNormal("height", 2) ** 2 * pm.gp.cov.ExpQuad(1, pm.Gamma("length", 3, 2))
    pm.gp.Marginal(cov_func=kernel).marginal_likelihood("y", TIME[:, None], SERIES, pm.HalfNormal("sigma"))
    return {}


def latent_gaussian_process():
    kernel = pm.HalfNormal("height", 2) ** 2 * pm.gp.cov.Matern32(1, pm.Gamma("length", 3, 2))
    pm.Bernoulli("y", logit_p=pm.gp.Latent(cov_func=kernel).prior("f", TIME[::2, None]), observed=SERIES[::2] > 0)
    return {"height": 2.0, "length": 1.5}


def item_response():
    ability, hardness = pm.Normal("ability", shape=15), pm.Normal("hardness", 0, pm.HalfNormal("spread"), shape=8)
    pm.Bernoulli("y", logit_p=ability[:, None] - hardness, observed=BINARY.reshape(15, 8))
    return {"spread": 1.0}


def weibull_survival():
    law = pm.Weibull.dist(pm.Gamma("shape", 2, 1), pm.math.exp(pm.Normal("a", 0, 3) + X @ lasso()))
    pm.Censored("y", law, lower=None, upper=8, observed=np.minimum(np.exp(Y), 8))
    return {}


def decay_curves():
    """The rate multiplies each group's height, but is no scale of it."""
    height = pm.Normal("height", 2, 1, shape=8)[GROUP]
    decayed = (2 + GROUP / 8) * np.exp(-0.5 * np.abs(X[:, 0])) + 0.05 * NOISE
    pm.Normal("y", height * pm.math.exp(-pm.HalfNormal("rate") * np.abs(X[:, 0])), 0.05, observed=decayed)
    return {}


def mixture_of_regressions():
    means = X[:, :1] * pm.Normal("slopes", 0, 3, shape=2)
    pm.NormalMixture("y", pm.Dirichlet("shares", [2, 2]), means, sigma=pm.HalfNormal("sigma"), observed=LINES)
    return {}


def neural_network():
    hidden = pm.math.tanh(X[:, :2] @ pm.Laplace("inner", 0, 1, shape=(2, 3)))
    pm.Normal("y", hidden @ pm.Laplace("outer", 0, 1, shape=3), 0.2, observed=2 * np.tanh(2 * X[:, 0]) + 0.2 * NOISE)
    return {}


def positive_media_effects():
    regress(X[:, :2] @ pm.HalfNormal("first", 1, shape=2) + X[:, 1:3] @ pm.Exponential("second", 20, shape=2))
    return {}


GALLERY = {
    each.__name__: each
    for each in (
        robust_regression, negative_binomial_regression, varying_intercepts,
        non_centred_intercepts_and_a_group_predictor, correlated_slopes, centred_correlated_slopes, team_strengths,
        random_walk_smoother, stochastic_volatility, autoregression, marginal_gaussian_process,
        latent_gaussian_process, item_response, weibull_survival, decay_curves, mixture_of_regressions, neural_network,
        positive_media_effects,
    )
}  # fmt: skip
