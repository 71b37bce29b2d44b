"""One search for a mode of a user's model, from one start, and what kind of point it ended at."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import listing
from bayesreg.optimize.base import Solution
from bayesreg.optimize.certificate import CONVERGED, SHARE_OF_RESIDUAL, Structure, smooth_part
from bayesreg.optimize.function_loss import FunctionLoss
from bayesreg.optimize.working_set import WorkingSetSolver
from bayesreg.priors.interfaces import BoundPenalty
from bayesreg.priors.l1_l2 import ElasticNetPenalty
from bayesreg.pymc.objective import Objective, Piece

_NO_CURVATURE = 1e3  # An sd in the logarithm or log odds of a variable, from which it has reached its boundary.
_FAR = 25.0  # Likewise a distance in those, for a search that did not end.
_LEVEL, _DOWNHILL = 1e-6, -1e-3  # Eigenvalues of a Hessian with a unit diagonal, which differences give to about 1e-4.
_PROBES = np.geomspace(3, 1e-3, 8)  # Steps away from a suspected saddle, in sds.
_MOST_ESCAPES = 20
_RELAXED = 0.1  # The share of the penalty under which a start first settles, if it might otherwise collapse to zero.


class Ending(NamedTuple):
    u: Array
    objective: float
    optimality: float
    running_off: list[str]  # The variables along which the density is level or still rises.
    saddle: list[str]  # Those along which it curves upwards, if the search could not leave.

    @property
    def is_mode(self) -> bool:
        return self.optimality <= CONVERGED and not self.running_off and not self.saddle


class Search:
    def __init__(self, objective: Objective, is_convex: bool) -> None:
        self.objective, self.is_convex = objective, is_convex
        pieces, zero = objective.pieces, ElasticNetPenalty(0.0, 0.0)
        terms = dict(zip(objective.terms, objective.at_start(list(objective.terms.values())), strict=True))
        if impossible := [name for name, values in terms.items() if not np.isfinite(values).all()]:
            raise ValueError(
                f"the density is zero at the start: the log density of {listing(impossible)} is not finite. Give "
                "start= values at which it is, and check the data and the values in given"
            )
        self.largest = [piece for piece in pieces if isinstance(piece.penalty, BoundPenalty)]
        if len(self.largest) > 1:
            raise ValueError(
                f"find_map takes one MaxNorm prior, not those of {listing([p.rv.name for p in self.largest])}"
            )
        self.penalties = tuple(
            zero if p.penalty is None or isinstance(p.penalty, BoundPenalty) else p.penalty for p in pieces
        )
        self.factor, self.ridge = objective.column("factor"), objective.column("ridge")
        owner = np.repeat(np.arange(len(pieces)), [piece.factor.size for piece in pieces])
        structure = Structure(owner, objective.column("group").astype(np.int64))
        self.group = np.where(structure.sizes() > 1, structure.group, -1)
        self.box = objective.column("lower"), objective.column("upper")
        self.structure = Structure(owner, *[self.group] * bool((self.group >= 0).any()))
        for piece in self.largest:
            self.factor[piece.span] = 0
        if owner.size:
            self.observations = sum(terms[rv.name].size for rv in objective.model.observed_RVs) or owner.size
            self.kinks = self.factor * np.array([penalty.kink for penalty in self.penalties])[owner]
            self.function = objective.loss_function()
            self._forget_curvatures()

    def _forget_curvatures(self) -> None:
        norms = np.maximum(self.kinks / SHARE_OF_RESIDUAL / math.sqrt(self.observations), 1e-100)
        self.loss = FunctionLoss(self.function, norms, self.observations)

    def run(self, u: Array, relaxed: bool = False) -> Ending:
        """It goes on from any saddle that it meets."""
        self._forget_curvatures()
        if self.loss.at(u).loss == math.inf:
            raise ValueError("the gradient of the log density is not finite at the start; give another start=")
        if relaxed and not self.largest:
            u = self._solver(u, _RELAXED).solve(self.penalties, 1e-2).u
        for _ in range(_MOST_ESCAPES):
            ending, lower = self._judge(self._solve(u))
            if lower is None:
                break
            u = lower
        return ending

    def _solver(self, u: Array, share: float = 1.0) -> WorkingSetSolver:
        bounded = np.isfinite(self.box).any()
        structure = self.structure._replace(lower=self.box[0], upper=self.box[1]) if bounded else self.structure
        self.solver = WorkingSetSolver(self.loss, share * self.factor, self.ridge, structure)
        self.solver.start_at(np.clip(u, *self.box))
        return self.solver

    def _solve(self, u: Array) -> Solution:
        if self.largest:
            return self._bounding_the_largest(self.largest[0], u)
        solver = self._solver(u)
        # As a path does, fit the rest first: a poor sigma lets all in.
        if self.factor.any() and not u[self.factor > 0].any():
            solver.solve(tuple(ElasticNetPenalty(1e100 * each.kink, 0.0) for each in self.penalties), 1e-2)
        return solver.solve(self.penalties)

    def _bounding_the_largest(self, piece: Piece, u: Array) -> Solution:
        """As a bound on factor |u| grows, the sum of |score| / factor falls. At the mode it is the strength."""
        from scipy.optimize import brentq

        tied, strength = piece.span.start + np.flatnonzero(piece.factor), piece.penalty.strength
        tried: list[Any] = []
        factor = piece.factor[piece.factor > 0]

        def excess(bound: float) -> float:
            self.box[0][tied], self.box[1][tied] = -bound / factor, bound / factor
            tried.append(self._solver(tried[-1].u if tried else u).solve(self.penalties))
            return float(np.abs(tried[-1].score[tied]) @ (1 / factor)) / strength - 1

        if excess(0.0) <= 0:
            return tried[-1]
        low, high = 0.0, float(np.nanmax(self.loss.sds[tied] * factor, initial=1e-6))
        while excess(high) > 0 and high < 1e100:
            low, high = high, 4 * high
        left = abs(excess(brentq(excess, low, high, xtol=1e-300, rtol=1e-11, disp=False)))
        return tried[-1]._replace(optimality=max(tried[-1].optimality, left))

    def _judge(self, solution: Solution) -> tuple[Ending, Array | None]:
        """By the curvatures where the search ended. If that is a saddle, it also gives a lower point beside it."""
        u, loss = solution.u, self.loss
        inside = (self.box[0] < u) & (u < self.box[1])
        if self.is_convex:
            in_use = inside & (self.factor == 0)
        else:
            # A variable on its bound counts unless its slope presses it there: that of a squared amplitude is zero.
            resting = np.abs(solution.score) <= SHARE_OF_RESIDUAL * loss.norms
            in_use = (inside | resting) & ((u != 0) | (self.kinks == 0))
        columns = np.flatnonzero(in_use)
        hessian = loss.hessian(loss.at(u), columns) + self._penalty_curvature(u, columns)
        certified = self.solver.certify(self.penalties, u)
        optimality = max(certified.optimality, solution.optimality * bool(self.largest))
        converged, lower, saddle = optimality <= CONVERGED, None, list[str]()
        if converged and not self.is_convex:
            lower, saddle = self._way_down(certified, *_part(hessian, columns, inside))
            if lower is None and not inside[columns].all():
                lower = self._way_down(certified, hessian, columns)[0]
        running_off = self._running_off(certified, converged, *_part(hessian, columns, inside & (self.factor == 0)))
        bounding = sum(p.penalty.strength * np.abs(p.factor * u[p.span]).max() for p in self.largest)
        return Ending(u, certified.objective + bounding, optimality, running_off, saddle), lower

    def _penalty_curvature(self, u: Array, columns: Array) -> Any:
        """A group's penalty, rate |v|, has the Hessian (rate / |v|) (I - v v' / |v|^2)."""
        terms, slope, diagonal = self.solver.terms(self.penalties), np.empty(u.size), np.empty(u.size)
        smooth_part(terms, u, slope, diagonal)
        grouped = np.flatnonzero((self.group >= 0) & (u != 0))
        group = np.unique(self.group[grouped], return_inverse=True)[1]
        length = np.sqrt(np.bincount(group, u[grouped] ** 2))[group]
        diagonal[grouped] = np.abs(slope[grouped]) / length
        entries = np.sqrt(diagonal[grouped]) * u[grouped] / length
        along = sparse.csr_array((entries, (grouped, group)), shape=(u.size, group.size))[columns]
        return sparse.diags_array((diagonal + self.ridge)[columns]) - along @ along.T

    def _objective_at(self, u: Array, columns: Array, step: Array) -> tuple[float, Array]:
        trial = u.copy()
        trial[columns] += step
        trial = np.clip(trial, *self.box)
        return self.solver.certify(self.penalties, trial).objective, trial

    def _way_down(self, at: Solution, hessian: Any, columns: Array) -> tuple[Array | None, list[str]]:
        """A lower point along a direction that does not curve upwards, and the variables of one that curves down."""
        if not columns.size:
            return None, []
        scale, values, vectors = _flattest(hessian)
        names = self._names(columns, vectors[:, 0]) if values[0] < _DOWNHILL else []
        for vector in vectors.T[values < -_DOWNHILL]:
            trials = (self._objective_at(at.u, columns, t * vector / scale) for t in np.r_[_PROBES, -_PROBES])
            level, lower = min(trials, key=lambda trial: trial[0])
            if level < at.objective - 1e-10 * (abs(at.objective) + self.observations):
                return lower, self._names(columns, vector)
        return None, names

    def _running_off(self, at: Solution, converged: bool, hessian: Any, smooth: Array) -> list[str]:
        u, loss, names = at.u, self.loss, []
        for piece in filter(self.objective.is_transformed, self.objective.pieces):
            moved = np.abs(u[piece.span])
            if ((moved > 5) & ~(loss.sds[piece.span] < _NO_CURVATURE) | (moved > _FAR) & (not converged)).any():
                names.append(piece.rv.name)
        if not names and smooth.size and converged:
            scale = _unit_scale(hessian)
            directions = [np.where(loss.sds > 1e3 * loss.first_sds, u, 0)[smooth]]
            if not sparse.issparse(hessian):
                _, values, vectors = _flattest(hessian)
                directions += [sign * 1e3 * vectors[:, 0] / scale for sign in (1, -1) if abs(values[0]) < _LEVEL]
            for direction in filter(np.any, directions):
                level, trial = self._objective_at(u, smooth, direction)
                # A bound that cuts the step short leaves a ridge of modes, but none at infinity.
                if level < at.objective + 1e-4 and np.allclose(trial[smooth], u[smooth] + direction):
                    names += self._names(smooth, direction * scale)
        return list(dict.fromkeys(names))

    def _names(self, columns: Array, direction: Array) -> list[str]:
        """Of the variables that take part in it."""
        owners = self.structure.owner[columns[np.abs(direction) > 0.01 * np.abs(direction).max()]]
        return list(dict.fromkeys(self.objective.pieces[k].rv.name for k in owners))


def _part(hessian: Any, columns: Array, wanted: Array) -> tuple[Any, Array]:
    kept = np.flatnonzero(wanted[columns])
    return (hessian.tocsr() if sparse.issparse(hessian) else hessian)[kept][:, kept], columns[kept]


def _unit_scale(hessian: Any) -> Array:
    diagonal = np.abs(hessian.diagonal())
    return np.sqrt(np.where(diagonal > 0, diagonal, 1.0))


def _flattest(hessian: Any) -> tuple[Array, Array, Array]:
    """The scale that gives it a unit diagonal, and then its least few eigenvalues with their vectors."""
    scale = _unit_scale(hessian)
    if sparse.issparse(hessian) and scale.size > 1:
        from scipy.sparse.linalg import eigsh

        # The shift keeps the wanted eigenvalue away from zero, as the tolerance is relative to it.
        inverse = sparse.diags_array(1 / scale)
        shifted = inverse @ hessian @ inverse + sparse.eye_array(scale.size)
        values, vectors = eigsh(shifted, 1, which="SA", tol=1e-4, v0=np.cos(np.arange(scale.size)))
        return scale, values - 1, vectors
    values, vectors = np.linalg.eigh(
        (hessian.toarray() if sparse.issparse(hessian) else hessian) / scale / scale[:, None]
    )
    return scale, values[:3], vectors[:, :3]
