"""Searches from several seeded starts, for a model that may have several modes."""

import math
from collections.abc import Iterator

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.pymc.graphs import function_of
from bayesreg.pymc.search import Ending, Search

# By default it makes the fewest, and goes on only if they end at different heights.
_FEWEST_STARTS, _MOST_STARTS = 4, 12
_SAME_HEIGHT = 1e-6
_WAKING_ZEROS = 30  # So many zeros are moved besides the dormant ones, since each adds a column to the Hessian.
_WORST_START = 100.0  # How far a start's log density may lie below the first ending's, for each observation.


def best_ending(search: Search, starts: int | None, has_kinks: bool) -> Ending:
    """The highest mode found. Where the loss ``has_kinks``, a higher point that is not certified comes before it."""
    endings = [search.run(search.objective.start)]
    if not search.is_convex and starts != 1:
        for u, relaxed in _scattered(search, endings[0]):
            endings.append(search.run(u, relaxed))
            agree = np.ptp([each.objective for each in endings]) < _SAME_HEIGHT * search.observations
            hopeless = all(each.running_off for each in endings)
            if len(endings) >= (starts or (_FEWEST_STARTS if agree or hopeless else _MOST_STARTS)):
                break
    stopped = [each for each in endings if not (each.running_off or each.saddle)]
    modes = [each for each in stopped if each.is_mode]
    if not (eligible := stopped if has_kinks or not modes else modes):
        return endings[0]
    # Of those that tie, as a mixture's relabellings do, the earliest mode is taken.
    lowest = min(each.objective for each in eligible) + 1e-9 * search.observations
    return min((each for each in eligible if not each.objective > lowest), key=lambda each: not each.is_mode)


def _scattered(search: Search, first: Ending) -> Iterator[tuple[Array, bool]]:
    """Starts around the first ending, each with whether it should first settle under a weaker penalty.

    A variable's units are unknown. So its spread is by turns what one observation would leave of it, and its prior's.
    """
    rng, loss, objective = np.random.default_rng(0), search.loss, search.objective
    center = first.u if first.is_mode else objective.start
    point, zeros = loss.at(center), (center == 0) & (search.kinks > 0)
    # The loss has no slope along a dormant zero, as along a weight of a hidden unit whose other weights are zero.
    dormant = zeros & (np.abs(point.score) < 1e-3 * search.kinks)
    others = np.flatnonzero(zeros & ~dormant)
    moved = ~zeros | dormant
    moved[rng.permutation(others)[:_WAKING_ZEROS]] = True
    loss.hessian(point, np.flatnonzero(moved & np.isnan(loss.sds)))
    by_data, by_prior = np.nan_to_num(loss.sds * math.sqrt(search.observations), nan=1.0), _prior_widths(search)
    narrow = np.where(dormant, 1.0, np.minimum(by_data, 2 * by_prior))
    spreads = narrow, np.where(np.isfinite(by_prior), by_prior, 3 * by_data)
    while True:
        for spread in spreads:
            step = moved * spread * rng.normal(size=center.size)
            for _ in range(60):
                u = np.clip(center + step, *search.box)
                if loss.at(u).loss < point.loss + _WORST_START * search.observations:
                    break
                step /= 2
            else:
                u = center
            yield u, bool(dormant.any())


def _prior_widths(search: Search) -> Array:
    """About the step in each element of u that lowers its log prior by 1/2. It is infinite for a flat prior."""
    objective, costs = search.objective, np.array([penalty.cost(1.0) for penalty in search.penalties])
    widths = 1 / (search.factor * costs[search.structure.owner] + np.sqrt(search.ridge))
    smooth, start = [piece for piece in objective.pieces if piece.penalty is None], objective.start
    priors = function_of([objective.u], [objective.terms[piece.rv.name].sum() for piece in smooth])
    for k, (piece, height) in enumerate(zip(smooth, priors(start), strict=True)):
        direction = np.zeros(start.size)
        direction[piece.span] = 1
        for width in np.geomspace(1e-4, 1e6, 21):
            if not max(priors(start + t * direction)[k] for t in (width, -width)) > height - piece.factor.size / 2:
                widths[piece.span] = width / 2
                break
        if objective.is_transformed(piece):  # A logarithm or log odds has no units, and 1 is a long way in it.
            widths[piece.span] = np.minimum(widths[piece.span], 1.0)
    return widths
