"""The likelihoods for ordered, zero-heavy, censored and bounded responses, written again without the package.

``log_density`` and ``simulate`` are for each row. They take eta, the second predictor if there is one, and the family's
parameters by name.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesreg as br
from bayesreg.core.registry import FAMILIES

LOW, HIGH = -0.3, 1.5


class Variant(NamedTuple):
    family: str
    log_density: Callable
    simulate: Callable  # It gives y, or a dictionary of columns.
    parameters: dict = {}  # Values for tests that fix them.
    options: dict = {}
    second: str = ""  # The argument that takes the second predictor's formula.
    dispersion: Callable = lambda **parameters: 1.0

    def model(self, rows, prior=None, parameters=None, right="a + b + g", second="~ b", **options):
        left, own = "Surv(y, died)" if "died" in rows else "y", {self.second: second} if self.second else {}
        family = FAMILIES[self.family](**parameters or {})
        return br.Model.from_formula(f"{left} ~ {right}", rows, prior, family, **self.options, **own, **options)

    @property
    def fixed(self):
        """The parameters that a user may give."""
        return {name: value for name, value in self.parameters.items() if name != "cutpoints"}

    def with_responses(self, rows, rng, eta, second, **parameters):
        drawn = self.simulate(rng, np.asarray(eta), np.asarray(second), **parameters)
        return rows.assign(**drawn if isinstance(drawn, dict) else {"y": drawn})


def _ordered(rows, eta, second, cutpoints):
    cuts, k = np.array([-np.inf, *cutpoints, np.inf]), rows.y.to_numpy(int)
    return np.log(special.expit(cuts[k + 1] - eta) - special.expit(cuts[k] - eta))


def _with_zeros(family, law, parameters):
    def log_density(rows, eta, second, **values):
        own, y, extra = law(np.exp(eta), **values), rows.y.to_numpy(), special.expit(second)
        rest = np.where(y > 0, own.pdf(y), 0) if family == "gamma" else own.pmf(y)
        return np.log(extra * (y == 0) + (1 - extra) * rest)

    def simulate(rng, eta, second, **values):
        return law(np.exp(eta), **values).rvs(random_state=rng) * (rng.random(eta.size) > special.expit(second)) * 1.0

    return Variant(family, log_density, simulate, parameters, second="zero")


def _measured(parameters, censor=None):
    """Without a sigma among the parameters, the second predictor is its logarithm."""
    low, high = censor or (-np.inf, np.inf)

    def law(eta, second, sigma=None, df=None):
        sd = np.exp(second) if sigma is None else sigma
        return stats.norm(eta, sd) if df is None else stats.t(df, eta, sd)

    def log_density(rows, eta, second, **values):
        own, y = law(eta, second, **values), rows.y.to_numpy()
        return np.where(y <= low, own.logcdf(y), np.where(y >= high, own.logsf(y), own.logpdf(y)))

    return Variant(
        "student_t" if "df" in parameters else "gaussian",
        log_density,
        lambda rng, eta, second, **values: np.clip(law(eta, second, **values).rvs(random_state=rng), low, high),
        parameters,
        {"censor": censor} if censor else {},
        "" if "sigma" in parameters else "sigma",
        lambda sigma=1.0, df=None: sigma**2,
    )


def _claims(eta, power, dispersion):
    """The mean number of them, and the shape and scale of each."""
    mean = np.exp(eta)
    count = mean ** (2 - power) / ((2 - power) * dispersion)
    return count, (2 - power) / (power - 1), dispersion * (power - 1) * mean ** (power - 1)


def _tweedie(rows, eta, second, power, dispersion):
    (count, shape, scale), y, j = _claims(eta, power, dispersion), rows.y.to_numpy(), np.arange(1, 250)[:, None]
    terms = stats.poisson.logpmf(j, count) + stats.gamma.logpdf(np.where(y > 0, y, 1), j * shape, scale=scale)
    return np.where(y > 0, special.logsumexp(terms, axis=0), -count)


def _total_of_claims(rng, eta, second, power, dispersion):
    count, shape, scale = _claims(eta, power, dispersion)
    return rng.gamma(shape * rng.poisson(count), scale)


def _share(eta, precision):
    return stats.beta(precision * special.expit(eta), precision * special.expit(-eta))


def _weibull(rows, eta, second, scale):
    law = stats.weibull_min(1 / scale, scale=np.exp(eta))
    return np.where(rows.died, law.logpdf(rows.y), law.logsf(rows.y))


def _lifetimes(rng, eta, second, scale):
    times, ends = np.exp(eta) * rng.weibull(1 / scale, eta.size), rng.uniform(1, 6, eta.size)
    return {"y": np.minimum(times, ends), "died": times <= ends}


VARIANTS = {
    "ordinal": Variant(
        "ordinal",
        _ordered,
        lambda rng, eta, second, cutpoints: np.searchsorted(cutpoints, rng.logistic(eta)),
        {"cutpoints": (-0.5, 0.6, 1.8)},
    ),
    "inflated_poisson": _with_zeros("poisson", stats.poisson, {}),
    "inflated_negative_binomial": _with_zeros(
        "negative_binomial", lambda mean, shape: stats.nbinom(shape, shape / (shape + mean)), {"shape": 3.0}
    ),
    "hurdle": _with_zeros("gamma", lambda mean, shape: stats.gamma(shape, scale=mean / shape), {"shape": 2.5}),
    "spread": _measured({}),
    "student_spread": _measured({"df": 4.0}),
    "tobit": _measured({"sigma": 0.7}, (LOW, HIGH)),
    "student_tobit": _measured({"sigma": 0.7, "df": 4.0}, (LOW, HIGH)),
    "tobit_spread": _measured({}, (LOW, HIGH)),
    "tweedie": Variant(
        "tweedie",
        _tweedie,
        _total_of_claims,
        {"power": 1.4, "dispersion": 1.3},
        dispersion=lambda power, dispersion: dispersion,
    ),
    "beta": Variant(
        "beta",
        lambda rows, eta, second, precision: _share(eta, precision).logpdf(rows.y),
        lambda rng, eta, second, precision: _share(eta, precision).rvs(random_state=rng).clip(1e-12, 1 - 1e-12),
        {"precision": 9.0},
    ),
    "weibull": Variant("weibull", _weibull, _lifetimes, {"scale": 0.7}),
}
every_variant = pytest.mark.parametrize("name", VARIANTS)


def table(name, rows=300, seed=0):
    """Two numbers, a category and the response."""
    variant, rng = VARIANTS[name], np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(0.3, 1, (rows, 2)), columns=["a", "b"]).assign(g=np.resize(list("pqr"), rows))
    eta = 0.4 + 0.6 * frame.a - 0.3 * frame.b + 0.4 * (frame.g == "r")
    return variant.with_responses(frame, rng, eta, 0.5 * frame.b - 0.7, **variant.parameters)


def predictors(rows, names, coef, intercept):
    """Eta and the second predictor, from coefficients that have these names."""
    columns = rows.assign(intercept=1.0, **{f"g[{level}]": rows.g == level for level in "pqr" if "g" in rows})
    X, own = columns[[name.rpartition("~")[2] for name in names]].to_numpy(float), np.array(["~" in n for n in names])
    return X @ (coef * ~own) + intercept, X @ (coef * own)
