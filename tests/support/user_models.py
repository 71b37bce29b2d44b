"""PyMC models as users write them, each with its smooth log density written out again in NumPy.

A case gives the model, what to hold, the rate of each Laplace variable, and that density as a function of a point.
"""

import numpy as np
import pymc as pm
from scipy import special, stats


def columns(rows, count, rng):
    """In raw units: their sds run from 0.01 to 100, and their means are not 0."""
    sd = np.geomspace(0.01, 100, count)
    X = (rng.normal(size=(rows, count)) + 0.5 * rng.normal(size=(rows, 1)) + 1) * sd
    return X, (X[:, :3] / sd[:3] - 1) @ [1, -0.8, 0.6], 6 * sd


def censored(rng):
    X, signal, rate = columns(200, 8, rng)
    y = np.maximum(signal + rng.normal(size=200), 0)
    with pm.Model() as model:
        mean = pm.Normal("a", 0, 10) + X @ pm.Laplace("w", 0, 1 / rate, shape=8)
        pm.Censored("y", pm.Normal.dist(mean, pm.HalfNormal("sigma", 3)), lower=0, observed=y)

    def density(p):
        law = stats.norm(p["a"] + X @ p["w"], p["sigma"])
        return np.where(y > 0, law.logpdf(y), law.logcdf(0)).sum() - p["a"] ** 2 / 200 - p["sigma"] ** 2 / 18

    return model, None, {"w": rate}, density


def ordinal(rng):
    X, signal, rate = columns(300, 8, rng)
    y, rate = np.digitize(signal + rng.logistic(size=300), [-1, 0.3, 1.5]), 2 * rate
    with pm.Model() as model:
        cuts = pm.Normal("cuts", [-1, 0, 1], 5, transform=pm.distributions.transforms.ordered)
        pm.OrderedLogistic("y", X @ pm.Laplace("w", 0, 1 / rate, shape=8), cuts, observed=y, compute_p=False)

    def density(p):
        edges, eta = np.r_[-np.inf, p["cuts"], np.inf], X @ p["w"]
        chances = special.expit(edges[y + 1] - eta) - special.expit(edges[y] - eta)
        return np.log(chances).sum() - np.sum((p["cuts"] - [-1, 0, 1]) ** 2) / 50

    return model, None, {"w": rate}, density


def zero_inflated(rng):
    X, signal, rate = columns(300, 8, rng)
    y = rng.poisson(np.exp(1 + signal / 2)) * (rng.random(300) < special.expit(1 + signal))
    with pm.Model() as model:
        w, v = pm.Laplace("w", 0, 0.2 / rate, shape=8), pm.Laplace("v", 0, 1 / rate, shape=8)
        a = pm.Flat("a", shape=2)
        pm.ZeroInflatedPoisson("y", pm.math.sigmoid(a[1] + X @ v), pm.math.exp(a[0] + X @ w), observed=y)

    def density(p):
        psi, mean = special.expit(p["a"][1] + X @ p["v"]), np.exp(p["a"][0] + X @ p["w"])
        return np.log(psi * stats.poisson.pmf(y, mean) + (1 - psi) * (y == 0)).sum()

    return model, None, {"w": 5 * rate, "v": rate}, density


def nonlinear(rng):
    """A saturating dose response, whose half-way dose depends on the columns."""
    (X, signal, rate), dose = columns(200, 8, rng), rng.uniform(0.1, 10, 200)
    y = 40 * dose / (dose + np.exp(signal / 2)) + 2 * rng.standard_t(4, 200)
    with pm.Model() as model:
        half = pm.LogNormal("k", 0, 2) * pm.math.exp(X @ pm.Laplace("w", 0, 0.1 / rate, shape=8))
        pm.StudentT(
            "y", 4, mu=pm.HalfNormal("top", 50) * dose / (dose + half), sigma=pm.HalfNormal("sigma", 9), observed=y
        )

    def density(p):
        mean = p["top"] * dose / (dose + p["k"] * np.exp(X @ p["w"]))
        priors = stats.lognorm.logpdf(p["k"], 2) - p["top"] ** 2 / 5000 - p["sigma"] ** 2 / 162
        return stats.t.logpdf(y, 4, mean, p["sigma"]).sum() + priors

    return model, None, {"w": 10 * rate}, density


def hierarchy(rng, sites=12):
    rows = 20 * sites
    (X, signal, rate), site = columns(rows, 8, rng), np.arange(rows) % sites
    y = signal + rng.normal(2, 0.7, sites)[site] + rng.normal(size=rows)
    with pm.Model() as model:
        level = pm.Normal("level", pm.Normal("mu", 0, 10), pm.HalfNormal("tau", 1), shape=sites)
        w = pm.Deterministic("w", pm.HalfCauchy("b", 1) * pm.Laplace("raw", 0, 1 / rate, shape=8))
        pm.Normal("y", level[site] + X @ w, pm.HalfNormal("sigma", 3), observed=y)

    def density(p):
        priors = -np.sum((p["level"] - p["mu"]) ** 2) / (2 * 0.7**2) - p["mu"] ** 2 / 200 - p["sigma"] ** 2 / 18
        return stats.norm.logpdf(y, p["level"][site] + 0.3 * X @ p["raw"], p["sigma"]).sum() + priors

    return model, {"tau": 0.7, "b": 0.3}, {"raw": rate}, density


def wide(rng, count=2000):
    X = rng.normal(size=(100, count))
    y = X[:, :5] @ [3, -2, 2, 1.5, -1] + rng.normal(size=100)
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("a") + X @ pm.Laplace("w", 0, 1 / 20, shape=count), 1, observed=y)
    return model, None, {"w": 20}, lambda p: -np.sum((y - p["a"] - X @ p["w"]) ** 2) / 2


CASES = {each.__name__: each for each in (censored, ordinal, zero_inflated, nonlinear, hierarchy, wide)}
