"""The mode of a user's own PyMC model, by the solver and certificate of our own modes."""

import math
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from scipy import sparse

from bayesreg.alerts import ConvergenceWarning, warn
from bayesreg.arguments import Array
from bayesreg.labels import listing
from bayesreg.optimize.base import Solution
from bayesreg.optimize.certificate import CONVERGED, SHARE_OF_RESIDUAL, Structure
from bayesreg.optimize.function_loss import FunctionLoss
from bayesreg.optimize.working_set import WorkingSetSolver
from bayesreg.priors.interfaces import BoundPenalty
from bayesreg.priors.l1_l2 import ElasticNetPenalty
from bayesreg.pymc.bounds import Box
from bayesreg.pymc.gathered import Gathered
from bayesreg.pymc.holding import by_variable, held_values
from bayesreg.pymc.inspection import Inspection, open_model
from bayesreg.pymc.objective import Objective, Piece, evaluate

_NO_CURVATURE = 1e3  # An sd in the logarithm or log odds of a variable, from which it has reached its boundary.
_FAR = 25.0  # Likewise a distance in those, for a search that did not end.


class PointRecord(NamedTuple):
    """``Point`` describes the fields that have no comment."""

    values: dict[str, Array]
    centers: dict[str, Array]  # Of the penalised variables.
    free: tuple[str, ...]
    held: tuple[str, ...]
    dims: dict[str, tuple[Any, ...]]
    coords: dict[str, tuple[Any, ...]]
    optimality: float
    converged: bool
    local: bool


def find_point(model: Any, given: Any, start: Any) -> PointRecord:
    inspection = Inspection(model := open_model(model))
    inspection.refuse_spikes()
    held = held_values(inspection, given)
    inspection.refuse_other_kinks(held)
    derived = [each.name for each in model.deterministics + model.value_vars]
    objective = Objective(model, held, by_variable("start", {} if start is None else start, model, derived))
    u, optimality = objective.start, 0.0
    search = _Search(objective)
    if u.size:
        solution = search.solve()
        u, optimality = solution.u, search.judge(solution, inspection.steps_in(held))
    variables = model.free_RVs + model.deterministics
    graphs = objective.resolved(variables) + [objective.values[rv] - away for rv, away in objective.offsets.items()]
    found = evaluate(graphs, {objective.u: u})
    values = dict(zip((each.name for each in variables), found, strict=False))
    values |= _inside_bounds(objective, u, values)
    return PointRecord(
        values,
        dict(zip((rv.name for rv in objective.offsets), found[len(variables) :], strict=True)),
        tuple(rv.name for rv in model.free_RVs),
        tuple(rv.name for rv in held),
        {name: tuple(dims) for name, dims in model.named_vars_to_dims.items() if name in values},
        {dim: labels for dim, labels in model.coords.items() if labels is not None},
        float(optimality),
        bool(optimality <= CONVERGED),
        not inspection.is_convex(held),
    )


def _inside_bounds(objective: Objective, u: Array, values: dict[str, Array]) -> dict[str, Array]:
    """A mode may lie on a bound, where no sampler can start. PyMC prefers these transformed values, just inside."""
    found, model = {}, objective.model
    for rv in model.free_RVs:
        if isinstance(transform := model.rvs_to_transforms.get(rv), Box):
            values[rv.name] = transform.snapped(values[rv.name])
        if isinstance(transform, Box | Gathered):
            inputs = objective.resolved(list(rv.owner.inputs))
            (value,) = evaluate([transform.forward(pt.constant(values[rv.name]), *inputs)], {objective.u: u})
            if not np.isfinite(value).all():
                found[model.rvs_to_values[rv].name] = np.nan_to_num(value, nan=-10, posinf=10, neginf=-10)
    return found


class _Search:
    def __init__(self, objective: Objective) -> None:
        self.objective, pieces, zero = objective, objective.pieces, ElasticNetPenalty(0.0, 0.0)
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
        group = np.where(structure.sizes() > 1, structure.group, -1)
        self.box = objective.column("lower"), objective.column("upper")
        self.structure = Structure(owner, *[group] * bool((group >= 0).any()))
        for piece in self.largest:
            self.factor[piece.span] = 0
        if owner.size:
            observations = sum(terms[rv.name].size for rv in objective.model.observed_RVs) or owner.size
            kinks = self.factor * np.array([penalty.kink for penalty in self.penalties])[owner]
            norms = np.maximum(kinks / SHARE_OF_RESIDUAL / math.sqrt(observations), 1e-100)
            self.loss = FunctionLoss(objective.loss_function(), norms, observations)

    def _solver(self, u: Array) -> WorkingSetSolver:
        bounded = np.isfinite(self.box).any()
        structure = self.structure._replace(lower=self.box[0], upper=self.box[1]) if bounded else self.structure
        self.solver = WorkingSetSolver(self.loss, self.factor, self.ridge, structure)
        self.solver.start_at(np.clip(u, *self.box))
        return self.solver

    def solve(self) -> Solution:
        with np.errstate(all="ignore"):
            u = self.objective.start
            if self.loss.at(u).loss == math.inf:
                raise ValueError("the gradient of the log density is not finite at the start; give another start=")
            if self.largest:
                return self._bounding_the_largest(self.largest[0], u)
            solver = self._solver(u)
            if not u.any() and self.factor.any():  # As a path does, fit the rest first: a poor sigma lets all in.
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

    def judge(self, solution: Solution, rough: list[str]) -> float:
        """The optimality, by the curvatures where the search ended. Raises if that is no mode at all."""
        u, loss = solution.u, self.loss
        inside = (self.box[0] < u) & (u < self.box[1]) & (self.factor == 0)
        with np.errstate(all="ignore"):
            hessian = loss.hessian(loss.at(u), smooth := np.flatnonzero(inside))
            optimality = max(
                self.solver.certify(self.penalties, u).optimality, solution.optimality * bool(self.largest)
            )
            if names := self._running_off(u, optimality <= CONVERGED, hessian, smooth):
                raise ValueError(
                    f"there is no mode: {listing(names)} runs off to a boundary or to infinity, or the data cannot "
                    f"settle it. Give it a prior that falls to zero there, or hold it, with given={{{names[0]!r}: ...}}"
                )
        if not optimality <= CONVERGED and rough:
            raise ValueError(
                f"the search stopped short of a mode, probably at a kink that find_map cannot treat: {listing(rough)} "
                "passes through abs, maximum, clip or switch. Use a smooth function there, such as softplus"
            )
        if not optimality <= CONVERGED:
            warn(
                f"find_map did not converge: it stopped with an optimality violation of {optimality:.1e}, above the "
                f"{CONVERGED:.0e} that certifies a mode. Give a better start=, or stronger priors.",
                ConvergenceWarning,
            )
        return optimality

    def _running_off(self, u: Array, converged: bool, hessian: Any, smooth: Array) -> list[str]:
        """The variables along which the density is level or still rises."""
        pieces, loss, suspects = self.objective.pieces, self.loss, np.zeros(u.size, dtype=bool)
        for piece in pieces:
            if piece.penalty is None and self.objective.model.rvs_to_transforms.get(piece.rv) is not None:
                moved = np.abs(u[piece.span])
                suspects[piece.span] = ((moved > 5) & ~(loss.sds[piece.span] < _NO_CURVATURE)) | (moved > _FAR) & (
                    not converged
                )
        if not suspects.any() and smooth.size and converged:
            scale = np.sqrt(np.abs(hessian.diagonal()) + self.ridge[smooth] + 1e-300)
            directions = [np.where(loss.sds > 1e3 * loss.first_sds, u, 0)[smooth]]
            if not sparse.issparse(hessian):
                values, vectors = np.linalg.eigh((hessian + np.diag(self.ridge[smooth])) / scale / scale[:, None])
                if values[0] < -1e-3:
                    raise ValueError(
                        "the search ended at a saddle, as it may from a symmetric start; give another start="
                    )
                directions += [sign * 1e3 * vectors[:, 0] / scale for sign in (1, -1) if values[0] < 1e-6]
            level = self.solver.certify(self.penalties, u).objective
            for direction in filter(np.any, directions):
                trial = u.copy()
                trial[smooth] += direction
                if self.solver.certify(self.penalties, np.clip(trial, *self.box)).objective < level + 1e-4:
                    suspects[smooth] |= np.abs(direction * scale) > 0.01 * np.abs(direction * scale).max()
        return list(dict.fromkeys(piece.rv.name for piece in pieces if suspects[piece.span].any()))
