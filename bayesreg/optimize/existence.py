"""Whether a mode exists, and whether it is the only one."""

from functools import partial

import numpy as np

from bayesreg.arguments import Array
from bayesreg.front_end import either
from bayesreg.problem.likelihood import Likelihood, Point, gram_root
from bayesreg.problem.partitioned import PartitionedLikelihood
from bayesreg.problem.problem import Problem

_MOST_PASSES = 30
_RANK_TOLERANCE = 1e-12
_RANK_COLUMNS = 2000  # Beyond this many, only copies of columns are looked for.


def require_optimum(problem: Problem) -> None:
    flat = problem.flat
    only_intercept = flat.size == 1 and flat[0] == 0 and problem.coordinates.has_intercept
    if only_intercept:
        problem.likelihood.check_varies()
    elif flat.size and is_separated(problem.likelihood.take(flat)):
        raise ValueError(
            "no optimum exists and the posterior is improper: the unpenalised columns separate the responses, "
            "so the fit improves for ever as their coefficients grow. Give them a positive "
            + either("strength and factor", "--strength")
        )


def require_proper(problem: Problem) -> None:
    require_optimum(problem)
    if not has_full_rank(problem.likelihood.take(problem.flat)):
        raise ValueError(
            "the posterior is improper: the unpenalised columns and the intercept are rank deficient (one is "
            "constant or a combination of others). Drop it, or give it a positive "
            + either("strength and factor", "--strength")
        )


def independent_columns(likelihood: Likelihood) -> Array:
    """The places of a largest linearly independent set of columns."""
    return gram_root(likelihood.gram(), _RANK_TOLERANCE)[1]


def has_full_rank(likelihood: Likelihood) -> bool:
    rows, width = likelihood.shape
    return width == 0 or (width <= rows and independent_columns(likelihood).size == width)


def is_separated(likelihood: Likelihood, quick: bool = False) -> bool:
    """Whether the loss falls for ever along some direction of u, so that it has no minimum.

    With ``quick``, Newton's failure to find one is enough: the proof that there is none is slow on many rows.
    """
    if isinstance(likelihood, PartitionedLikelihood):
        return not likelihood.quadratic and not _passes_find_minimum(likelihood.take(independent_columns(likelihood)))
    escape = likelihood.family.escape_direction(likelihood.y)
    if not escape.any() or not likelihood.design.shape[1] or not (kept := independent_columns(likelihood)).size:
        return False
    likelihood = likelihood.take(kept)
    return not _newton_finds_minimum(likelihood, escape) and (quick or _has_escape(likelihood, escape))


def _newton_finds_minimum(likelihood: Likelihood, escape: Array) -> bool:
    """A quick proof that a minimum exists.

    The residuals after a Newton step d, r - h Z d, are orthogonal to every column. If they keep the sign of r on the
    rows that could escape, Stiemke's lemma rules out any direction that harms none of them.
    """
    design, u = likelihood.design, np.zeros(likelihood.design.shape[1])
    point, norms = likelihood.at(u), np.sqrt(likelihood.squares)
    for _ in range(25):
        try:
            hessian = design.gram(point.curvature) / norms / norms[:, None]
            step = np.linalg.solve(hessian, design.scores(point.residual) / norms) / norms
        except np.linalg.LinAlgError:
            return False
        if _keeps_signs(point, design.product(step), escape):
            return True
        for _ in range(30):
            if (trial := likelihood.at(u + step)).loss <= point.loss:
                break
            step /= 2
        u, point = u + step, trial
    return False


def _keeps_signs(point: Point, change: Array, escape: Array) -> bool:
    return bool(np.all((point.curvature * np.abs(change) < 0.5 * np.abs(point.residual))[escape != 0]))


def _passes_find_minimum(likelihood: PartitionedLikelihood) -> bool:
    """``_newton_finds_minimum``, in one pass a step. The linear programme needs the rows, so this has the last word."""
    u = step = np.zeros(likelihood.shape[1])
    least, norms = np.inf, np.sqrt(likelihood.squares)
    whole = False  # Whether ``step`` is a Newton step from u, not yet shortened.
    for _ in range(_MOST_PASSES):
        flipped, loss, score, hessian = likelihood.total(partial(_try_step, u, step))
        if whole and not flipped:
            return True
        if not (whole := loss <= least):
            step = step / 4
            continue
        try:
            u, least, step = u + step, loss, np.linalg.solve(hessian / norms / norms[:, None], score / norms) / norms
        except np.linalg.LinAlgError:
            return False
    return False


def _try_step(u: Array, step: Array, rows: Likelihood) -> tuple[int, float, Array, Array]:
    kept = _keeps_signs(rows.at(u), rows.design.product(step), rows.family.escape_direction(rows.y))
    trial = rows.at(u + step)
    with np.errstate(over="ignore", invalid="ignore"):  # A step that overflows is rejected for its loss.
        return int(not kept), trial.loss, rows.design.scores(trial.residual), rows.design.gram(trial.curvature)


def _has_escape(likelihood: Likelihood, escape: Array) -> bool:
    """The linear programme: push rows the way they can escape, by at most 1 each, while the others stay put."""
    from scipy.optimize import LinearConstraint, milp

    columns = likelihood.design.transposed()
    signed = (columns / np.abs(columns).max(axis=1, keepdims=True) * np.where(escape == 0, 1, escape)).T
    limits = LinearConstraint(signed, 0, np.abs(escape))
    result = milp(-signed.sum(axis=0), constraints=limits, bounds=(-np.inf, np.inf))
    return not result.success or -result.fun > 0.5  # An escape can be scaled until one row reaches 1.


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
