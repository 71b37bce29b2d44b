"""The families with shapes, classes or risk sets, written again without the package.

``log_likelihood`` is the total for one eta, with the parameters by name. ``simulate`` gives y as Model takes it.
Its third argument is the frequency. Where weights are not copies, ``weights`` are given by that name.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from scipy import special, stats

import bayesreg as br

CLASSES = 3


class Law(NamedTuple):
    family: type
    log_likelihood: Callable
    simulate: Callable
    parameters: dict = {}  # Values for tests that fix them.
    hyperpriors: dict = {}
    dispersion: Callable = lambda **parameters: 1.0
    predictors: tuple = ()
    has_intercept: bool = True
    weights_are_copies: bool = True

    def fixed(self):
        return self.family(**self.parameters)

    def weighted(self, eta, y, frequency, weights, **parameters):
        if self.weights_are_copies:
            return self.log_likelihood(eta, y, frequency * weights, **parameters)
        kept = np.broadcast_to(weights, len(y)) > 0
        return self.log_likelihood(eta, y, frequency * kept, weights=np.where(kept, weights, 1), **parameters)


def _partial(eta, y, frequency=1, ties="efron", weights=1):
    """Row by row, with a row of frequency k written out k times. Tied events share their mean weight."""
    copies = np.broadcast_to(frequency, len(y)).astype(int)
    weights = np.repeat(np.broadcast_to(weights, len(y)), copies)
    eta, (time, status), total = np.repeat(eta, copies), np.repeat(y, copies, axis=0).T, 0.0
    for at in np.unique(time[status == 1]):
        dead, risk = (time == at) & (status == 1), weights * np.exp(eta)
        spared = np.arange(dead.sum()) / dead.sum() * (ties == "efron")
        total += weights[dead] @ eta[dead]
        total -= weights[dead].mean() * np.log(risk[time >= at].sum() - spared * risk[dead].sum()).sum()
    return total


def _times(rng, eta):
    """Censored after three in four have ended, so that the partial likelihood is exactly that of their order."""
    times = rng.exponential(np.exp(-eta))
    end = np.sort(times)[3 * times.size // 4 - 1]
    return np.column_stack([np.minimum(times, end), times <= end])


LAWS = {
    "negative_binomial": Law(
        br.families.NegativeBinomial,
        lambda eta, y, frequency=1, *, shape: np.sum(
            frequency * stats.nbinom.logpmf(y, shape, shape / (shape + np.exp(eta)))
        ),
        lambda rng, eta, shape: rng.negative_binomial(shape, shape / (shape + np.exp(eta))).astype(float),
        {"shape": 1.7},
        {"shape": br.LogNormal(0.5, 0.7)},
    ),
    "gamma": Law(
        br.families.Gamma,
        lambda eta, y, frequency=1, *, shape, weights=1: np.sum(
            frequency * stats.gamma.logpdf(y, shape * weights, scale=np.exp(eta) / (shape * weights))
        ),
        lambda rng, eta, shape: rng.gamma(shape, np.exp(eta) / shape),
        {"shape": 2.5},
        {"shape": br.LogNormal(0.8, 0.5)},
        lambda shape: 1 / shape,
        weights_are_copies=False,
    ),
    "student_t": Law(
        br.families.StudentT,
        lambda eta, y, frequency=1, *, df, sigma, weights=1: np.sum(
            frequency * stats.t.logpdf(y, df, eta, sigma / np.sqrt(weights))
        ),
        lambda rng, eta, df, sigma: eta + sigma * rng.standard_t(df, eta.shape),
        {"df": 3.0, "sigma": 0.7},
        {"df": br.LogNormal(1.3, 0.5), "sigma": br.LogNormal(-0.2, 0.4)},
        lambda df, sigma: sigma**2,
        weights_are_copies=False,
    ),
    "multinomial": Law(
        br.families.Multinomial,
        lambda eta, y, frequency=1: np.sum(
            frequency * special.log_softmax(eta, axis=1)[np.arange(len(y)), y.astype(int)]
        ),
        lambda rng, eta: (rng.random((len(eta), 1)) > special.softmax(eta, axis=1).cumsum(axis=1)).sum(axis=1),
        predictors=(CLASSES,),
    ),
    "cox": Law(br.families.Cox, _partial, _times, has_intercept=False, weights_are_copies=False),
}
BY_ROWS = ["negative_binomial", "gamma", "student_t"]
every_law = pytest.mark.parametrize("name", LAWS)


def simulated(name, rows=80, columns=4, seed=0):
    """X, y and the true coefficients. Survival times have ties, and are censored at random too."""
    law, rng = LAWS[name], np.random.default_rng(seed)
    X, coef = rng.normal(0.3, 1, (rows, columns)), np.zeros((*law.predictors, columns))
    coef[..., :2] = np.array([[0.8, -0.5], [0, 0.7], [-0.8, 0]])[slice(None) if law.predictors else 0]
    y = law.simulate(rng, 0.4 + X @ coef.T, **law.parameters)
    if name == "cox":
        y = np.column_stack([np.round(y[:, 0], 1), y[:, 1] * (rng.random(rows) < 0.85)])
    return X, y, coef


def score(name, X, y, mode, weights=1, offset=0, step=1e-5):
    """The negative gradient of the loss in eta, by central differences along the columns and then the intercept."""
    law, columns = LAWS[name], np.column_stack([X, np.ones(len(X))])
    eta, found = offset + mode.intercept + X @ mode.coef.T, np.empty((*law.predictors, columns.shape[1]))
    for *k, j in np.ndindex(found.shape):
        change = np.zeros(eta.shape)
        change[(slice(None), *k)] = step * columns[:, j]
        up, down = (law.weighted(eta + sign * change, y, 1, weights, **law.parameters) for sign in (1, -1))
        found[(*k, j)] = law.dispersion(**law.parameters) * (up - down) / (2 * step)
    return found[..., :-1], found[..., -1]
