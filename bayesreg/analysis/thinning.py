"""A posterior with fewer draws, and with what all of them showed."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from bayesreg.analysis.selection.credible_sets import find_candidates
from bayesreg.analysis.updating import normal_of
from bayesreg.priors.carried import CarriedNormal
from bayesreg.records import PosteriorRecord
from bayesreg.sampling.storage import Moments


def with_fewer_draws(posterior: PosteriorRecord, most: int) -> PosteriorRecord:
    """At ``most`` from each chain. Rounding them instead would blur the differences of correlated coefficients."""
    run, (chains, draws) = posterior.run, posterior.run.diverging.shape
    if (step := math.ceil(draws / most)) == 1:
        return posterior
    coef, center = posterior.flat.coef, posterior.setting.centers_and_factors()[0]
    moments = posterior.moments or Moments(
        coef.mean(axis=0), coef.std(axis=0, ddof=1), np.mean(coef > 0, axis=0), np.mean(coef != center, axis=0)
    )
    if (baseline := posterior.baseline) is not None:
        kept = baseline.draws.reshape(chains, draws, -1)[:, ::step]
        baseline = replace(baseline, draws=kept.reshape(-1, baseline.knots.size))
    return replace(
        posterior,
        coef=posterior.coef[:, ::step],
        intercept=posterior.intercept[:, ::step],
        scales={name: values[:, ::step] for name, values in posterior.scales.items()},
        run=replace(run, diverging=run.diverging[:, ::step], thinning=run.thinning * step, whole=run.judged),
        moments=moments,
        data=None,
        find_normal=posterior.find_normal and partial(_normal_of_all, posterior),
        saved_baseline=baseline,
        saved_candidates=find_candidates(posterior),
    )


def _normal_of_all(whole: PosteriorRecord, thinned: PosteriorRecord) -> CarriedNormal:
    return normal_of(whole)
