"""Which columns are linearly independent, and so whether a mode is the only one."""

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.problem.likelihood import Likelihood, gram_root

_RANK_TOLERANCE = 1e-12
_RANK_COLUMNS = 2000  # Beyond this many, only copies of columns are looked for.


def independent_columns(likelihood: Likelihood) -> Array:
    """The places of a largest linearly independent set of columns."""
    return gram_root(likelihood.gram(), _RANK_TOLERANCE)[1]


def has_full_rank(likelihood: Likelihood) -> bool:
    rows, width = likelihood.shape
    return width == 0 or (width <= rows and independent_columns(likelihood).size == width)


def is_unique(likelihood: Likelihood, factor: Array, u: Array, loose: Array) -> bool:
    """False when the objective is flat along some direction from the mode.

    Such a direction leaves eta alone and uses only ``loose`` columns, whose penalty is linear there.
    """
    active = loose & ((factor == 0) | (u != 0))
    tied = loose & ~active
    if np.sum(active | tied) > _RANK_COLUMNS:
        return active.sum() <= likelihood.shape[0] and not has_copies(likelihood, active, tied)
    rank = independent_columns(likelihood.take(np.flatnonzero(active))).size if active.any() else 0
    if rank < active.sum() or not tied.any():
        return bool(rank == active.sum())
    # A tied zero can take over from the active columns if they span it.
    gram = likelihood.take(np.concatenate([np.flatnonzero(active), np.flatnonzero(tied)])).gram()
    whitened = np.linalg.solve(np.linalg.cholesky(gram[:rank, :rank]), gram[:rank, rank:])
    return bool(np.all((whitened**2).sum(axis=0) < (1 - 1e-10) * np.diag(gram)[rank:]))


def has_copies(likelihood: Likelihood, active: Array, tied: Array) -> bool:
    """Whether an active column is repeated among the active and tied ones, told by a random projection."""
    prints = np.abs(likelihood.fingerprints())
    return np.unique(prints[active]).size < active.sum() or bool(np.isin(prints[tied], prints[active]).any())
