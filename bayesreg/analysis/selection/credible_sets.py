"""Small sets of correlated columns of which at least one has an effect, as in fine mapping (Wang and others 2020)."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesreg.core.capabilities import Capability, require
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import as_dense

if TYPE_CHECKING:
    import pandas as pd

    from bayesreg.results.posterior import Posterior

LEAST_CORRELATION = 0.5  # Between any two columns of a set. Enough unrelated ones would always hold some effect.
_LEAST_INCLUSION, _MOST_CANDIDATES = 0.001, 1000
_BLOCK_NUMBERS = 2**22


class Candidates(NamedTuple):
    """The columns that a credible set may hold."""

    columns: Array
    correlation: Array


def _in_slab(posterior: Posterior) -> tuple[Array, Array]:
    """The columns that can be exactly zero, and whether each draw (draws, those columns) has them otherwise."""
    training = posterior.training
    center, factor = training.centers_and_factors()
    sparse = np.zeros(factor.size, dtype=bool)
    for block in training.prior.blocks(factor.size):
        sparse[block.columns] = Capability.POINT_MASS in block.prior.offers and not block.prior.is_composite
    columns = np.flatnonzero(sparse & (factor > 0))
    included = (posterior.flat.coef != center)[..., columns]
    return columns, included.any(axis=1) if training.family.class_axis else included


def find_candidates(posterior: Posterior) -> Candidates | None:
    """From the rows in memory. None without a point mass."""
    if Capability.POINT_MASS not in posterior.training.prior.offers:
        return None
    columns, included = _in_slab(posterior)
    inclusion, data = included.mean(axis=0), posterior.data
    chosen = np.argsort(-inclusion, kind="stable")[:_MOST_CANDIDATES]
    columns = np.sort(columns[chosen[inclusion[chosen] >= _LEAST_INCLUSION]])
    X, shares = data.X[:, columns], data.weights / data.weights.sum()
    mean, covariance, step = shares @ X, np.zeros((columns.size, columns.size)), _BLOCK_NUMBERS // max(columns.size, 1)
    for rows in (slice(start, start + step) for start in range(0, shares.size, step)):
        centred = (as_dense(X[rows]) - mean) * np.sqrt(shares[rows, None])
        covariance += centred.T @ centred
    sd = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    return Candidates(columns, np.clip(covariance / sd / sd[:, None], -1, 1))


def credible_sets(posterior: Posterior, prob: float) -> pd.DataFrame:
    import pandas as pd

    prob = arguments.probability("prob", prob)
    require("credible_sets", [Capability.POINT_MASS], posterior.training.prior, "Fit with SpikeSlab()")
    if (candidates := posterior.candidates) is None:
        raise ValueError("credible_sets needs the columns' correlations, which this fit does not hold; fit it again")
    columns, included = _in_slab(posterior)
    included, strength = included[:, np.searchsorted(columns, candidates.columns)], np.abs(candidates.correlation)
    np.fill_diagonal(strength, 1)
    names, unused, rows = posterior.training.encoding.names, np.ones(candidates.columns.size, dtype=bool), []
    for seed in np.argsort(-included.sum(axis=0), kind="stable"):
        if unused[seed] and (members := _grow(seed, included, strength >= LEAST_CORRELATION, unused, prob)):
            unused[members] = False
            own = tuple(names[j] for j in candidates.columns[members])
            held = included[:, members].any(axis=1).mean()
            rows.append((own, len(own), held, strength[np.ix_(members, members)].min()))
    return pd.DataFrame(rows, columns=["columns", "size", "probability", "min_correlation"]).rename_axis("set")


def _grow(seed: int, included: Array, close: Array, unused: Array, prob: float) -> list[int]:
    """Add the column that covers the most further draws, until a share ``prob`` are. Empty if that cannot be done."""
    members, open_draws, allowed = [seed], ~included[:, seed], unused & close[seed]
    while 1 - open_draws.mean() < prob:
        places = np.flatnonzero(allowed)
        part = included[np.ix_(open_draws, places)]
        if 1 - (open_draws.sum() - part.any(axis=1).sum()) / open_draws.size < prob:
            return []
        members.append(best := places[part.sum(axis=0).argmax()])
        open_draws, allowed = open_draws & ~included[:, best], allowed & close[best]
    for member in members[::-1]:  # Later ones may have made an earlier one needless.
        others = [each for each in members if each != member]
        if included[:, others].any(axis=1).mean() >= prob:
            members = others
    return sorted(members, key=lambda j: -included[:, j].sum())
