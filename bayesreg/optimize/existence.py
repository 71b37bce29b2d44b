"""Whether a mode exists."""

from functools import partial

import numpy as np
from scipy.linalg import eigvalsh

from bayesreg.guards.arguments import Array
from bayesreg.messages.front_end import either, option
from bayesreg.messages.labels import listing
from bayesreg.optimize.certificate import CONVERGED
from bayesreg.optimize.rank import has_full_rank, independent_columns
from bayesreg.optimize.row_losses import LossOverRows, smooth_loss
from bayesreg.optimize.working_set import WorkingSetSolver, elastic_net
from bayesreg.problem.likelihood import Likelihood
from bayesreg.problem.problem import Problem

_MOST_PASSES = 30
_FLAT = 1e-6  # A curvature, as a share of that at the start.
_LARGEST_PROGRAMME = 5 * 10**7  # Entries. Beyond it, Newton's failure to find a minimum is taken as proof.
_MOST_NAMED = 1000  # Columns that are searched for those to name.
_MOST_TRIED = 50  # Columns, one by one, for an error that names the culprit.


def require_optimum(problem: Problem) -> None:
    flat = problem.flat
    only_intercept = flat.size and flat[-1] < problem.coordinates.intercepts
    if only_intercept:
        problem.likelihood.check_varies()
    elif flat.size and is_separated(problem.likelihood.take(flat), sides=_open_sides(problem)[flat]):
        for predictor in problem.family.further_predictors:
            raise ValueError(
                f"no optimum exists and the posterior is improper: under a flat prior the rows do not identify "
                f"{option(predictor.name, predictor.formula)}, as the fit improves for ever while some of "
                f"{listing(problem.names_of(_separating(problem)))} grow. Leave the prior out, or give that formula "
                "fewer terms, or leave it out"
            )
        raise ValueError(
            "no optimum exists and the posterior is improper: the unpenalised columns separate the responses, "
            f"so the fit improves for ever as their coefficients grow. They are "
            f"{listing(problem.names_of(_separating(problem)))}. Give them a positive "
            + either("strength and factor", "--strength")
        )


def _separating(problem: Problem) -> Array:
    """The flat columns that separate the responses alone, as a level with no events does; or else all of them."""
    intercepts, flat = np.split(problem.flat, [np.sum(problem.flat < problem.coordinates.intercepts)])
    own = np.isin(problem.coordinates.columns[flat], [column for column, _ in problem.coordinates.further])
    if own.any():
        intercepts, flat = np.append(intercepts, flat[own]), flat[~own] if (~own).any() else flat
    flat, sides = flat[:_MOST_TRIED], _open_sides(problem)

    def separates(column: int) -> bool:
        own = np.union1d(intercepts, column)
        return is_separated(problem.likelihood.take(own), quick=True, sides=sides[own])

    alone = [column for column in flat if problem.likelihood.in_memory and separates(column)]
    return np.array(alone) if alone else flat


def _open_sides(problem: Problem) -> Array:
    """1 where u has only a lower bound, so that it can go on for ever only upwards; -1 for only an upper; else 0."""
    return np.isfinite(problem.lower) * 1 - np.isfinite(problem.upper) if problem.lower.size else np.zeros(problem.size)


def require_proper(problem: Problem) -> None:
    require_optimum(problem)
    if not has_full_rank(problem.likelihood.take(problem.flat)):
        raise ValueError(
            "the posterior is improper: the unpenalised columns and the intercept are rank deficient (one is "
            f"constant or a combination of others). The data cannot tell apart {listing(_confounded(problem))}. "
            "Drop one, or give it a positive " + either("strength and factor", "--strength")
        )


def _confounded(problem: Problem) -> list[str]:
    """The flat columns in one combination that leaves the fit as it is."""
    flat = problem.flat[: min(problem.likelihood.shape[0] + 1, _MOST_NAMED)]
    gram = problem.likelihood.take(flat).gram()
    norms = np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1))
    weights = np.abs(np.linalg.eigh(gram / norms / norms[:, None])[1][:, 0])
    names = problem.names_of(flat[weights > 1e-6])
    return names + [problem.encoding.apart("intercept")] * (len(names) == 1 and problem.coordinates.has_intercept)


def is_separated(likelihood: Likelihood, quick: bool = False, sides: Array | None = None) -> bool:
    """Whether the loss falls for ever along some direction of u, so that it has no minimum.

    Where ``sides`` is not 0 there is a bound, and a direction must have that sign. With ``quick``, Newton's failure to
    find a minimum is enough: the proof that there is none is slow on many rows. So it is for partitioned rows, as that
    proof needs them in memory.
    """
    if likelihood.quadratic or not likelihood.shape[1] or not (kept := independent_columns(likelihood)).size:
        return False
    if likelihood.family.further_predictors:
        return _runs_off(likelihood.take(kept if sides is None else kept[sides[kept] == 0]))
    loss = smooth_loss(likelihood.take(kept))
    if (heading := _newton_runs_off(loss)) is None:
        return False
    sides = np.zeros(likelihood.shape[1]) if sides is None else sides
    if loss.in_memory and not quick:  # A column that repeats a bounded one may be free to go the other way.
        return _has_escape(likelihood, sides) if sides.any() else _has_escape(loss.likelihood, sides[kept])
    # The coefficients that Newton's method takes through their bounds would stop there. The others may yet run off.
    others = np.setdiff1d(np.arange(sides.size), kept[heading * sides[kept] < 0])
    return others.size == sides.size or (others.size > 0 and is_separated(likelihood.take(others), True, sides[others]))


def _runs_off(likelihood: Likelihood) -> bool:
    """For a loss that the tests below do not hold for: whether the descent fails, or ends where the loss has gone
    flat along some direction."""
    if not (zeros := np.zeros(likelihood.shape[1])).size:
        return False
    with np.errstate(all="ignore"):
        found = WorkingSetSolver(smooth_loss(likelihood), zeros, zeros).solve(elastic_net())
        if not found.optimality <= CONVERGED:
            return True
        start, end = (likelihood.design.gram(likelihood.at(u).curvature) for u in (zeros, found.u))
    norms = np.sqrt(np.outer(np.diag(start), np.diag(start)))
    return bool(eigvalsh(end / norms, start / norms + 1e-14 * np.eye(zeros.size))[0] < _FLAT)


def _newton_runs_off(loss: LossOverRows) -> Array | None:
    """None after a quick proof that a minimum exists, in one pass a step. Otherwise the point that it got to.

    The residuals after a Newton step d, r - h Z d, are orthogonal to every column. If they keep the sign of r on the
    rows that could escape, Stiemke's lemma rules out any direction that harms none of them.
    """
    u = step = np.zeros(loss.norms.size)
    least, norms = np.inf, loss.norms
    whole = False  # Whether ``step`` is a Newton step from u, not yet shortened.
    for _ in range(_MOST_PASSES):
        flipped, value, score, hessian = loss.total(partial(_try_step, u, step))
        if whole and not flipped:
            return None
        if not (whole := value <= least):
            step = step / 4
            continue
        try:
            u, least, step = u + step, value, np.linalg.solve(hessian / norms / norms[:, None], score / norms) / norms
        except np.linalg.LinAlgError:
            break
    return u


def _try_step(u: Array, step: Array, rows: Likelihood) -> tuple[int, float, Array, Array]:
    """How many rows the step's r - h Z d could flip, and the loss, score and Hessian after the step."""
    point, trial, move = rows.at(u), rows.at(u + step), rows.design.product(step)
    if rows.family.row_by_row:
        kept = point.curvature * np.abs(move) < 0.5 * np.abs(point.residual)
        flipped = int(np.count_nonzero(~kept & (rows.family.escape_direction(rows.y) != 0)))
    else:  # To first order, each share p becomes p (1 + its move - the mean move).
        flipped = int(not np.ptp(move) < 0.5)
    with np.errstate(over="ignore", invalid="ignore"):  # A step that overflows is rejected for its loss.
        return flipped, trial.loss, rows.design.scores(trial.residual), rows.hessian(trial)


def _has_escape(likelihood: Likelihood, sides: Array) -> bool:
    """The linear programme: push rows the way they can escape, by at most 1 each, while the others stay put."""
    from scipy.optimize import LinearConstraint, milp

    columns, family = likelihood.design.transposed(), likelihood.family
    sizes = np.abs(columns).max(axis=1, keepdims=True)
    columns = (columns / np.where(sizes > 0, sizes, 1)).T
    if family.row_by_row:
        escape = family.escape_direction(likelihood.y)
        signed = columns * np.where(escape == 0, 1, escape)[:, None]
    else:
        ahead, behind = family.orderings(likelihood.y)
        if ahead.size * columns.shape[1] > _LARGEST_PROGRAMME:
            return True
        signed, escape = columns[ahead] - columns[behind], np.ones(ahead.size)
    limits = LinearConstraint(signed, 0, np.abs(escape))
    bounds = np.where(sides > 0, 0, -np.inf), np.where(sides < 0, 0, np.inf)
    result = milp(-signed.sum(axis=0), constraints=limits, bounds=bounds)
    return not result.success or -result.fun > 0.5  # An escape can be scaled until one row reaches 1.
