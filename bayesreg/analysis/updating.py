"""A fit as the prior of the next one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayesreg.analysis.information import floored_variances, normal_of_draws
from bayesreg.analysis.unseen import new_level_sds
from bayesreg.compiled.threads import single_threaded_blas
from bayesreg.core import numeric
from bayesreg.core.capabilities import Capability, require
from bayesreg.core.hyperpriors import FreeNormal, Gamma, Hyperprior, LogNormal
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.terms import Term
from bayesreg.priors import Gaussian, Prior
from bayesreg.priors.carried import CarriedNormal, suits_dense
from bayesreg.priors.elastic_net import with_normal
from bayesreg.priors.provenance import EarlierFit
from bayesreg.records.training import Training

if TYPE_CHECKING:
    from bayesreg.results.mode import Mode
    from bayesreg.results.posterior import Posterior

OPEN = 1e-8  # A precision, as a share of the posterior's.
ONE_CENTER = "A prior has one center for each column, so fit the old and new rows together"


def centred_on_mode(mode: Mode) -> Prior:
    training = mode.training
    require("as_prior", [Capability.ONE_PREDICTOR_LOSS], training.family, ONE_CENTER)
    factor, encoding = mode.prior.per_column(training.encoding.count)[1], training.encoding
    pairs = zip(encoding.terms, encoding.spans, strict=True)
    terms = tuple(replace(term, factor=0.0) if term.size and not factor[span].any() else term for term, span in pairs)
    earlier = EarlierFit(_with_terms(training, terms), training.classes)
    return mode.prior.replace(center=mode.coef).marked(features=training.encoding.labels, earlier=earlier)


def matching_normal(posterior: Posterior, correlated: bool) -> Gaussian:
    training, coef = posterior.training, posterior.flat.coef
    require("as_prior", [Capability.ONE_PREDICTOR_LOSS], training.family, "Use update")
    if correlated:
        return carried_prior(posterior, normal_of(posterior))
    prior = Gaussian(scale=1.0, center=coef.mean(axis=0), factor=1 / floored_variances(coef))
    return prior.marked(own_units=True, features=training.encoding.labels, earlier=_earlier_fit(posterior))


def carried_prior(posterior: Posterior, normal: CarriedNormal | None, forget: float = 1.0) -> Gaussian:
    """With all else that the next model takes over. Without a ``normal``, it is so wide as to leave the prior open."""
    training = posterior.training
    earlier = _earlier_fit(posterior, () if normal is None else normal.new_level_sds)._replace(
        family=training.family.name,
        parameters=_hyperpriors(posterior, () if normal is None else normal.log_sigma, forget),
        rows=training.rows + training.earlier_rows,
        is_exact=normal is not None and _is_normal(posterior) and suits_dense(len(normal), normal.entries),
    )
    if normal is None:
        coef = posterior.flat.coef.reshape(-1, training.encoding.count)
        center = 0.0 if training.family.class_axis else coef.mean(axis=0)
        prior = Gaussian(scale=1.0, center=center, factor=OPEN / floored_variances(coef))
    else:
        prior = with_normal(Gaussian(scale=1.0), normal.faded(forget))
    return prior.marked(own_units=True, features=training.encoding.labels, earlier=earlier)


def _is_normal(posterior: Posterior) -> bool:
    training = posterior.training
    is_conjugate = Capability.QUADRATIC_LOSS in training.family.offers and not posterior.scales
    has_normals = all(Capability.NORMAL in block.prior.offers for block in training.blocks)
    is_whole = posterior.normal is not None and (training.carried_exactly or not training.earlier_rows)
    return is_conjugate and has_normals and is_whole


def normal_of(posterior: Posterior) -> CarriedNormal:
    with single_threaded_blas():
        return normal_of_draws(posterior) if posterior.normal is None else posterior.normal


def _earlier_fit(posterior: Posterior, refitted_sds: tuple[float, ...] = ()) -> EarlierFit:
    """Its terms note the normal prior of a new level, and keep it through every later step."""
    training = posterior.training
    *sds, gap_sd = refitted_sds or new_level_sds(posterior)
    if not refitted_sds and (before := training.prior.provenance.earlier) is not None:
        gap_sd = before.gap_sd or gap_sd
    terms = [replace(term, sd=sd or None) for term, sd in zip(training.encoding.terms, sds, strict=True)]
    return EarlierFit(_with_terms(training, terms), training.classes, gap_sd)


def _with_terms(training: Training, terms: Sequence[Term]) -> Encoding:
    return replace(training.encoding, terms=tuple(terms), earlier_references=training.references if terms else {})


def _hyperpriors(posterior: Posterior, log_sigma: tuple[float, ...], forget: float) -> dict[str, Hyperprior]:
    """For the family's learned parameters, with the mean and about the variance that their logarithms have now."""
    from scipy.special import digamma  # It is slow to import, and most fits never need it.

    found: dict[str, Hyperprior] = {}
    for row in posterior.training.family.parameters:
        if row.name in posterior.scales and row.signed:
            (free,) = row.transform.free([posterior.scales[row.name]], numeric)
            found[row.name] = FreeNormal(
                float(free.mean()), math.sqrt((free.var() or 1 / posterior.training.rows) / forget)
            )
        elif row.name in posterior.scales:
            logs = np.log(posterior.scales[row.name])
            # A value that was only estimated is as uncertain as a standard deviation of so many rows.
            mean, variance = float(logs.mean()), float(logs.var()) if np.ptp(logs) else 0.5 / posterior.training.rows
            mean, variance = log_sigma or (mean, variance)  # Only a family with no other parameter has it.
            variance /= forget
            if row.in_sigma:  # The conjugate prior: 1 / sigma^2 is gamma, and its log has variance 1 / (shape - 1/2).
                power = -2 * row.in_sigma
                shape = 1 / (power**2 * variance) + 0.5
                found[row.name] = Gamma(shape, math.exp(digamma(shape) - power * mean), power)
            else:
                found[row.name] = LogNormal(mean, math.sqrt(variance))
    return found
