"""Two ways in which one Laplace-like scale misleads: it cannot be both tight at zero and wide in the tails."""

import numpy as np

from bayesreg.analysis.log_odds import one_predictor_views
from bayesreg.arguments import Array
from bayesreg.core.capabilities import Capability
from bayesreg.front_end import either
from bayesreg.records import ModeRecord, PosteriorRecord

_SHRUNK = 0.9  # In simulated sparse designs shrunk further, 95% intervals covered at most 3 of 5 true effects.
_CROWDED = 0.7


def _remedy() -> str:
    return (
        f"For a sparse fit use {either('cv()', '--strength cv')}; for honest intervals use a heavier-tailed prior, "
        f"such as {either('Horseshoe()', '--prior horseshoe')}."
    )


def traps(posterior: PosteriorRecord) -> list[str]:
    offers = posterior.setting.prior.offers  # Priors that select are the way out of the traps.
    if posterior.mode is None or Capability.SELECTION in offers or Capability.INDEPENDENT not in offers:
        return []
    found = (
        interpolation(each.mode) + over_shrinkage(each.mode, each.flat.coef)
        for each in one_predictor_views(posterior)
        if each.mode
    )
    return next(filter(None, found), [])


def interpolation(mode: ModeRecord) -> list[str]:
    """A learned strength so weak that the mode uses nearly as many columns as there are rows."""
    setting, removed = mode.setting, mode.removed()
    kept, rows = np.sum(~removed), setting.rows
    learned = setting.prior.is_learned
    if not (learned and removed.any() and removed.size >= rows >= 10 and kept >= _CROWDED * rows):
        return []
    return [
        f"The learned strength is so weak that the mode keeps {kept} coefficients for {rows} rows and nearly "
        f"interpolates the data. That strength suits the dense posterior, not a sparse fit. {_remedy()}"
    ]


def over_shrinkage(mode: ModeRecord, draws: Array) -> list[str]:
    """A sparse mode whose effects the posterior, ``draws`` (draws, p), spreads over the other columns."""
    setting, removed = mode.setting, mode.removed()
    center, factor = setting.centers_and_factors()
    kept = np.flatnonzero(~removed & (factor > 0) & (setting.column_variance > 0))
    if not kept.size or removed.mean() < 0.5:
        return []
    effect, effects = mode.coef[kept] - center[kept], draws[:, kept] - center[kept]
    for term, span in zip(setting.encoding.terms, setting.encoding.spans, strict=True):
        # Draws share an effect between a category's levels; only contrasts with those at zero compare with the mode.
        levels, zeros = (span.start <= kept) & (kept < span.stop), span.start + np.flatnonzero(removed[span])
        if term.is_indicator and levels.any() and zeros.size:
            effects[:, levels] -= (draws[:, zeros] - center[zeros]).mean(axis=1, keepdims=True)
    weight = effect * setting.column_variance[kept]
    # Each draw's size along the mode's own direction, where the mode has size 1.
    along = effects @ weight / (effect @ weight)
    if along.mean() > _SHRUNK or np.mean(along >= 1) > 0.025:
        return []
    return [
        f"The posterior over-shrinks the mode's {kept.size} nonzero coefficients: their posterior means are "
        f"{along.mean():.0%} of their size at the mode, and the rest is spread over the other columns or put down to "
        f"noise. If the truth is sparse, these intervals will miss it. {_remedy()}"
    ]
