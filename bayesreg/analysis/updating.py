"""A posterior as the normal prior of the next fit."""

import numpy as np

from bayesreg.arguments import Array
from bayesreg.core.capabilities import Capability, require
from bayesreg.priors import Gaussian
from bayesreg.priors.base import Level
from bayesreg.records import PosteriorRecord

ONE_CENTER = "A prior has one center for each column, so fit the old and new rows together"
_DRAWS_PER_COLUMN = 10


def matching_normal(posterior: PosteriorRecord, correlated: bool) -> Gaussian:
    require("as_prior", [Capability.ONE_PREDICTOR_LOSS], posterior.setting.family, ONE_CENTER)
    prior = _correlated(posterior) if correlated else _independent(posterior)
    return prior.marked(own_units=True, features=posterior.setting.encoding.labels)


def _independent(posterior: PosteriorRecord) -> Gaussian:
    mean, variance = posterior.flat.coef.mean(axis=0), posterior.flat.coef.var(axis=0)
    # A coefficient that never left a point mass is known to within the chance of one draw doing so.
    variance = np.where(variance > 0, variance, variance.max(initial=0) / len(posterior.flat.coef))
    if not variance.all():
        raise ValueError("as_prior needs draws that vary; sample more of them")
    return Gaussian(scale=1.0, center=mean, factor=1 / variance)


def _correlated(posterior: PosteriorRecord) -> Gaussian:
    """The intercept goes along as its normal distribution given the coefficients."""
    mean, covariance = (posterior.find_normal and posterior.find_normal()) or _moments_of_draws(posterior)
    sd = np.sqrt(np.diag(covariance)[1:])
    correlation = covariance[1:, 1:] / np.outer(*[np.where(sd > 0, sd, 1)] * 2)
    if (found := np.linalg.eigh(correlation))[0][0] < 1e-12:
        name = posterior.setting.encoding.names[np.abs(found[1][:, 0]).argmax()]
        raise ValueError(
            f"the draws of {name!r} never vary, or follow exactly from the others', as in a smooth term, so no normal "
            "has their correlations; use as_prior(), or fit the old and new rows together"
        )
    precision = np.linalg.inv(correlation) / np.outer(sd, sd)
    prior = Gaussian(scale=1.0, center=mean[1:], precision=(precision + precision.T) / 2)
    if not posterior.setting.has_intercept:
        return prior
    slopes = -precision @ covariance[0, 1:]
    variance = covariance[0, 0] + slopes @ covariance[0, 1:]
    return prior.marked(level=Level(float(mean[0] + slopes @ mean[1:]), float(variance**0.5), slopes))


def _moments_of_draws(posterior: PosteriorRecord) -> tuple[Array, Array]:
    (draws, count), flat = posterior.flat.coef.shape, posterior.flat
    if draws < _DRAWS_PER_COLUMN * (count + 1):
        raise ValueError(
            f"as_prior(correlated=True) needs {_DRAWS_PER_COLUMN * (count + 1):,} draws in all for the correlations of "
            f"{count:,} coefficients, and has {draws:,}; sample more, or use as_prior()"
        )
    values = np.column_stack([flat.intercept, flat.coef])
    return values.mean(axis=0), np.cov(values.T, ddof=count + 2)  # With this divisor the inverse is unbiased.
