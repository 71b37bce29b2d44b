"""One mode out of the many that differ only because every level of a category has a column.

A category's columns add up to the intercept's, and an interaction's to those of the terms within it. Effect can pass
between the two sides without changing any prediction or contrast, and often without changing an L1 penalty either.
Of such modes, the one returned has as few nonzero coefficients as the ties allow, with zeros at the earlier levels.
An effect that is common to all of a multinomial's classes is as idle, and is centred. Under the max norm, which
has no zeros, the mode returned is the one with the least sum of squares.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.inputs.rows import TrainingRows
from bayesreg.optimize.base import Penalties, Solution, Solver
from bayesreg.optimize.certificate import CONVERGED
from bayesreg.optimize.corners import Corners
from bayesreg.optimize.cube import shortest_in_cube
from bayesreg.problem.problem import Problem

_ROUNDING = 1e-11  # A column that moves eta by less than this share of y's spread is not in the fit.
_NEARLY_TIED = 1e-3
_MOST_DIRECTIONS = 50
_MOST_SUMS = 2000  # Beyond this many, their combinations are not worked out.
_NO_COLUMN = -1  # The place of a reference level. A sum that needs one does not hold.
_LEVEL = -2  # That of the intercept, where the likelihood ignores it.

_Columns = list[tuple[int, dict[str, str]]]  # Each one's place in u, and its level of each category in its term.


class Coding:
    """Each column of ``sums`` is a change of the user's intercept and coefficients, in u's order, that keeps eta."""

    def __init__(self, data: TrainingRows, problem: Problem) -> None:
        self.problem = problem
        self._last: tuple[Any, Any] = None, None
        self._corners: Corners | None = None
        self._corners_key = b""
        coordinates = problem.coordinates
        self.first, self.sd = coordinates.intercepts, coordinates.scales
        self.flat = (problem.factor == 0) & (problem.free_precision == 0)
        sums = (
            list(_equal_sums(self._terms(data))) if data.encoding.categorical or data.encoding.indicators.any() else []
        )
        shape = coordinates.has_intercept + coordinates.order.size, len(sums)
        entries = [(place, k, sign) for k, signs in enumerate(sums) for place, sign in signs.items() if place != _LEVEL]
        places, numbers, signs = np.array(entries, dtype=int).reshape(-1, 3).T
        self.sums = coordinates.neutral_changes(sparse.csr_array((signs.astype(float), (places, numbers)), shape=shape))

    def _terms(self, data: TrainingRows) -> dict[Any, dict[frozenset[str], _Columns]]:
        """The columns by the numbers that they multiply, then by their categories. The intercept has neither."""
        terms: dict[Any, dict[frozenset[str], _Columns]] = defaultdict(lambda: defaultdict(list))
        if self.first or data.family.ignores_level:
            terms[frozenset()][frozenset()].append((0 if self.first else _LEVEL, {}))
        mean, variance, _ = data.weighted_rows().column_moments()
        order, places = self.problem.coordinates.order, np.full(data.encoding.count, _NO_COLUMN)
        places[order] = bool(self.first) + np.arange(order.size)
        for columns, _ in self.problem.coordinates.changes:  # In u, other variables stand in their place.
            places[columns] = _NO_COLUMN
        for j, numbers, levels in data.encoding.describe_features():
            if mean[j] or variance[j]:  # A level with no rows of positive weight takes no part.
                terms[numbers][frozenset(levels)].append((places[j], levels))
        for term in data.encoding.terms:
            for cell, product in itertools.product(term.omitted, itertools.product(*term.bases)):
                levels = {variable.text: level for variable, level in zip(term.categories, cell, strict=True)}
                terms[frozenset(product)][frozenset(levels)].append((_NO_COLUMN, levels))
        return terms

    def _within(self, loose: Array) -> Any:
        """The sums that may have a part in a change of the ``loose`` columns alone."""
        if np.array_equal(loose, self._last[0]):  # Along a path it seldom changes.
            return self._last[1]
        sums = self.sums
        while sums.shape[1]:
            fixed = abs(sums[~loose])
            blocked = fixed[fixed.sum(axis=1) == 1].sum(axis=0) > 0  # No other sum can undo its change there.
            if not blocked.any():
                break
            sums = sums[:, ~blocked]
        self._last = loose, sums
        return sums

    def _changes(self, loose: Array) -> Array | None:
        """Columns that span the changes of the ``loose`` columns alone; None if there are too many to work out."""
        sums = self._within(loose)
        if sums.shape[1] > _MOST_SUMS:
            return None
        values, vectors = np.linalg.eigh((sums[~loose].T @ sums[~loose]).toarray())
        return sums @ vectors[:, values < 1e-9]

    @cached_property
    def _unpenalised_changes(self) -> Array | None:
        return self._changes(self.flat)

    def _moved(self, u: Array, change: Array) -> Array:
        return u + self.problem.coordinates.internal_change(change)

    def directions(self) -> Array:
        """The shortest of the sums that hold a penalised column, as rows of changes to u."""
        sums, penalised = self.sums.tocsc(), self.problem.factor > 0
        lengths = abs(sums).T @ penalised.astype(float)
        chosen = [k for k in np.argsort(lengths, kind="stable") if lengths[k]][:_MOST_DIRECTIONS]
        changes = [self._moved(np.zeros(penalised.size), sums[:, [k]].toarray().ravel()) for k in chosen]
        return np.reshape(changes, (len(chosen), penalised.size))

    def may_change(self, solver: Solver, penalties: Penalties, solution: Solution) -> bool:
        """Whether ``canonical`` needs this rough solution made precise, to tell its ties."""
        if not solver.is_convex or not self.sums.shape[1]:
            return False
        return bool(self._within(solver.loose(penalties, solution, _NEARLY_TIED)).shape[1])

    def canonical(self, solver: Solver, penalties: Penalties, solution: Solution) -> Solution:
        """The chosen mode among those as good as this one, without coefficients that are only rounding."""
        if solver.needs is Capability.BOUND_PENALTY and self.sums.shape[1]:
            return solution._replace(u=self._shortest(solver, solution.u))
        if not solver.is_convex:
            return solution._replace(u=self._later_twins(solution.u)) if solver.has_zeros else solution
        u = solution.u
        if self.sums.shape[1]:
            u, pinned = self._unpenalised_references(u)
            loose = solver.loose(penalties, solution) & ~pinned
            u = self.problem.coordinates.balanced(self._vertex(u, np.sign(solution.score), loose), loose)
        used = np.flatnonzero(u)
        if (rounding := used[has_rounding(solver, u, used)]).size:
            u = u.copy()
            u[rounding[solver.kinked(penalties)[rounding]]] = 0.0
        if u is solution.u or np.array_equal(u, solution.u):
            return solution
        chosen = solver.certify(penalties, u)
        return chosen if chosen.optimality <= max(solution.optimality, CONVERGED) else solution

    def _unpenalised_references(self, u: Array) -> tuple[Array, Array]:
        """With the first level of each unpenalised category at zero, and which columns that pins."""
        changes = self._unpenalised_changes
        if changes is None or not changes.size:
            return u, np.zeros(u.size, dtype=bool)
        pinned = _first_independent(changes, self.flat & (np.arange(u.size) >= self.first))
        steps = np.linalg.lstsq(changes[pinned], -(u / self.sd)[pinned], rcond=1e-9)[0]
        return np.where(pinned, 0.0, self._moved(u, np.where(self.flat, changes @ steps, 0.0))), pinned

    def _vertex(self, u: Array, signs: Array, loose: Array) -> Array:
        """The modes form a polytope, on which the loose columns keep the signs of their scores. Find a corner of it.

        Charging the earlier columns a little more picks the same corner wherever the solver stopped.
        """
        sums = self._within(loose)
        if not sums.shape[1]:
            return u
        key = loose.tobytes() + signs[loose & ~self.flat].tobytes()
        if self._corners is None or key != self._corners_key:
            self._corners, self._corners_key = (
                Corners(sums, loose, self.flat, signs, self.problem.factor * self.sd),
                key,
            )
        moving, size = self._corners.moving, np.abs(u / self.sd)[self._corners.moving]
        if not size.any() or (corner := self._corners.cheapest(size / size.max())) is None:
            return u
        steps, zeros = corner
        u = self._moved(u, np.where(loose, size.max() * (sums @ steps), 0.0))
        u[moving[zeros]] = 0.0
        return u

    def _shortest(self, solver: Solver, u: Array) -> Array:
        """Under the max norm, any change that stays within the bound is free. One of those modes is the shortest."""
        u, pinned = self._unpenalised_references(u)
        changes, own = self._changes((solver.ridge == 0) & ~pinned), solver.factor > 0
        if changes is None or not changes.size or not u[own].any():
            return u
        steps = shortest_in_cube((solver.factor * u)[own], (solver.factor * self.sd)[own, None] * changes[own])
        return self._moved(u, changes @ steps)

    def _twins(self) -> Iterator[tuple[int, int, Array]]:
        """Pairs of equally penalised columns that stand for each other, as a category's two levels do."""
        factor, sums = self.problem.factor * self.sd, self.sums.tocsc()
        for k in np.flatnonzero(abs(sums[~self.flat]).sum(axis=0) == 2):
            change = sums[:, [k]].toarray().ravel()
            first, second = np.flatnonzero(change * ~self.flat).tolist()
            if factor[first] == factor[second] > 0 and self.sd[first] == self.sd[second]:
                yield first, second, change

    def _later_twins(self, u: Array) -> Array:
        for first, second, change in self._twins():
            if u[first] and not u[second]:
                u = self._moved(u, -u[first] / self.sd[first] * change[first] * change)
                u[first] = 0.0
        return u

    def is_unique(self, solver: Solver, penalties: Penalties, solution: Solution) -> bool:
        """Apart from what the coding leaves open: just enough columns are pinned to close that."""
        pinned = np.zeros(solution.u.size, dtype=bool)
        if self.sums.shape[1] and solver.has_zeros and not solver.is_convex:
            pinned[[first for first, _, _ in self._twins()]] = True
        elif self.sums.shape[1]:
            loose = solver.loose(penalties, solution)
            has_zeros = solver.is_convex and not self.problem.family.class_axis  # A balanced mode may have none.
            spare = loose & (solution.u == 0) if has_zeros else loose.copy()
            spare[: self.first] = False  # With centred columns the intercept may be 0 too, by chance.
            changes = self._changes(loose)
            if changes is None and solver.needs is Capability.BOUND_PENALTY:  # No choice was made among the modes.
                return False
            pinned = spare if changes is None else _first_independent(changes, spare)
        return solver.is_unique(penalties, solution, pinned)


def has_rounding(solver: Solver, u: Array, columns: Array) -> Array:
    """Which of these penalised coefficients are nonzero by rounding alone. The rest of ``u``, or its rows, is zero."""
    size = np.abs(u[..., columns]) * (solver.norms[columns] * (solver.factor[columns] > 0))
    return (size > 0) & (size <= _ROUNDING * np.maximum(size.max(axis=-1, initial=0, keepdims=True), solver.null_norm))


def _equal_sums(terms: dict[Any, dict[frozenset[str], _Columns]]) -> Iterator[dict[int, int]]:
    """Two terms of the same numbers have the same sum of columns within each cell of the categories they share."""
    for alike in terms.values():
        for one, other in itertools.combinations(alike, 2):
            if (shared := one & other) in alike and shared not in (one, other):
                continue  # It follows from the sums that each has with the shared term.
            cells: dict[tuple[str, ...], dict[int, int]] = defaultdict(dict)
            for sign, categories in ((1, one), (-1, other)):
                for place, levels in alike[categories]:
                    cells[tuple(levels[name] for name in sorted(shared))][place] = sign
            yield from (signs for signs in cells.values() if _NO_COLUMN not in signs)


def _first_independent(changes: Array, candidates: Array) -> Array:
    """Which rows of ``changes``, among the ``candidates``, are no combination of earlier ones."""
    chosen, basis = np.zeros(candidates.size, dtype=bool), np.empty((0, changes.shape[1]))
    for j in np.flatnonzero(candidates & changes.any(axis=1)):
        rest = changes[j] - basis @ changes[j] @ basis
        if (length := np.linalg.norm(rest)) > 1e-7:
            chosen[j], basis = True, np.vstack([basis, rest / length])
    return chosen
