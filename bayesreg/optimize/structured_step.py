"""Minimise a quadratic plus a penalty that has groups or bounds.

As in ``gram_step``, sweeps find which coefficients and groups are free to move, and Newton steps move those together.
For a group, the penalty rate |u| has the gradient rate n and the Hessian (rate / |u|) (I - n n'), where n = u / |u|.
"""

import math
from abc import abstractmethod
from typing import Any, Protocol

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from bayesreg.compiled import Indices, Interface, Matrix, Vector, inner, kernel
from bayesreg.compiled.linalg import add_multiple
from bayesreg.guards.arguments import Array
from bayesreg.matrices.base import Columns
from bayesreg.optimize.certificate import Terms, length_of
from bayesreg.optimize.cg_step import ImplicitHessian, minimise_with_cg
from bayesreg.optimize.gram_step import minimise_with_gram

_ROUNDS, _SWEEPS, _HALVINGS = 200, 2, 30
_CG_STEPS, _CG_REDUCTION = 200, 1e-3


def target_by_gram(hessian: Array, score: Array, u: Array, terms: Terms, tolerance: float) -> Array:
    if not terms.is_structured():
        return minimise_with_gram(hessian, score, u, terms, tolerance)
    return _minimise(_Gram(np.diag(hessian).copy(), np.ascontiguousarray(hessian), score.copy()), u, terms, tolerance)


def target_by_columns(quadratic: ImplicitHessian, residual: Array, u: Array, terms: Terms, tolerance: float) -> Array:
    if not terms.is_structured():
        return minimise_with_cg(quadratic, residual, u, terms, tolerance)
    left, weights, right, ridge, diagonal, _ = quadratic
    form = _ByColumns(diagonal, left.columns, weights, right.columns, ridge, residual.copy(), u.copy())
    vars(form)["quadratic"] = quadratic
    return _minimise(form, u, terms, tolerance)


class QuadraticForm(Interface):
    """A quadratic, at a point that moves one coefficient at a time."""

    diagonal: Vector

    @abstractmethod
    def score(self, j: int) -> float: ...

    @abstractmethod
    def move(self, j: int, step: float) -> None: ...


class _Newton(Protocol):
    """The operations of a ``QuadraticForm`` that run in Python, and not in compiled code.

    The system is H + diag(added) - normals' normals on the ``support``.
    """

    def solve(self, support: Array, added: Array, normals: Any, gradient: Array) -> Array: ...

    def bend(self, change: Array) -> float:
        """change' H change"""


class _Gram(QuadraticForm):
    hessian: Matrix
    scores: Vector

    def score(self, j: int) -> float:
        return self.scores[j]

    def move(self, j: int, step: float) -> None:
        add_multiple(-step, self.hessian[j], self.scores, self.scores.size)

    def solve(self, support: Array, added: Array, normals: tuple[Array, Array], gradient: Array) -> Array:
        system = np.empty((support.size, support.size))
        for ridge in 1e-13 * 100.0 ** np.arange(8):  # It turns a singular direction into a very long step.
            _fill_system(self.hessian, support, added + ridge * self.diagonal[support], *normals, system)
            _, step, failed = lapack.dposv(system.T, gradient, overwrite_a=True)
            if not failed:
                return step
        return 0 * gradient

    def bend(self, change: Array) -> float:
        return float(change @ self.hessian @ change)


@kernel
def _fill_system(hessian: Matrix, support: Indices, added: Vector, group: Indices, normal: Vector, out: Matrix) -> None:
    for a in range(support.size):
        source, row = hessian[support[a]], out[a]
        for b in range(a + 1):
            row[b] = source[support[b]] - (normal[a] * normal[b] if group[a] == group[b] else 0.0)
        row[a] += added[a]


class _ByColumns(QuadraticForm):
    left: Columns
    weights: Vector
    right: Columns
    ridge: Vector
    residual: Vector
    u: Vector

    def score(self, j: int) -> float:
        return self.left.column_dot(j, self.residual) - self.ridge[j] * self.u[j]

    def move(self, j: int, step: float) -> None:
        self.right.add_column(j, -step, self.weights, self.residual)
        self.u[j] += step

    def solve(self, support: Array, added: Array, normals: tuple[Array, Array], gradient: Array) -> Array:
        from scipy.sparse.linalg import LinearOperator, cg

        part, (group, normal), size = vars(self)["quadratic"].take(support), normals, support.size
        across = sparse.csr_array((normal, (group + 1, np.arange(size))))
        added, scale = added + part.ridge + 1e-10 * part.diagonal, (part.diagonal + added - normal**2) ** -0.5

        def product(x: Array) -> Array:
            v = scale * x
            return scale * (part.left.scores(part.bend(part.right.product(v))) + added * v - (across @ v) @ across)

        system = LinearOperator((size, size), product, dtype=float)
        return scale * cg(system, scale * gradient, rtol=_CG_REDUCTION, maxiter=_CG_STEPS)[0]

    def bend(self, change: Array) -> float:
        whole = vars(self)["quadratic"]
        return float(whole.left.product(change) @ whole.bend(whole.right.product(change)) + self.ridge @ change**2)


def _minimise(form: Any, u: Array, terms: Terms, tolerance: float) -> Array:
    u, work = u.copy(), np.empty((4, u.size))
    for _ in range(_ROUNDS):
        if _sweeps(form, u, terms, tolerance, work):
            break
        for _ in range(u.size):
            if not _newton_step(form, u, terms, work):
                break
    return u


@kernel
def _sweeps(form: QuadraticForm, u: Vector, terms: Terms, tolerance: float, work: Matrix) -> bool:
    """True once a sweep finds nothing to do."""
    scores = work[0]
    for _ in range(_SWEEPS):
        settled = True
        for j in range(u.size):
            h = form.diagonal[j]
            if h > 0.0 and not terms.is_grouped(j):
                g = form.score(j)
                if terms.bounded_violation(j, u[j], g) > tolerance:
                    settled = False
                    _set(form, u, j, terms.clipped(j, terms.best(j, h, g + h * u[j])))
        for k in range(terms.starts.size - 1):
            own = terms.members[terms.starts[k] : terms.starts[k + 1]]
            for j in own:
                scores[j] = form.score(j)
            if terms.group_violation(own, u, scores) > tolerance:
                settled = False
                _group_step(form, u, own, terms.threshold(own[0]), work)
        if settled:
            return True
    return False


@inner
def _set(form: QuadraticForm, u: Vector, j: int, new: float) -> None:
    if new != u[j]:
        form.move(j, new - u[j])
        u[j] = new


@inner
def _group_step(form: QuadraticForm, u: Vector, own: Indices, rate: float, work: Matrix) -> None:
    """Zero, if that is best. Otherwise the best point on a ray, then a sweep with the length's tangent quadratic."""
    scores, at_zero, ray = work[0], work[1], work[2]
    for j in own:
        ray[j] = u[j]
        _set(form, u, j, 0.0)
    for j in own:
        at_zero[j] = form.score(j)
    if length_of(own, at_zero) <= rate:
        return
    multiple = _along_ray(own, ray, at_zero, scores, rate)
    if not multiple > 0.0:  # The score's own direction always gains.
        trace = 0.0
        for j in own:
            trace += form.diagonal[j]
        for j in own:
            ray[j] = at_zero[j] / trace
            _set(form, u, j, ray[j])
        for j in own:
            scores[j] = form.score(j)
        multiple = _along_ray(own, ray, at_zero, scores, rate)
    for j in own:
        _set(form, u, j, multiple * ray[j])
    ridge = rate / length_of(own, u) if multiple > 0.0 else math.inf
    for j in own:
        if form.diagonal[j] + ridge > 0.0:
            _set(form, u, j, (form.score(j) + form.diagonal[j] * u[j]) / (form.diagonal[j] + ridge))


@inner
def _along_ray(own: Indices, ray: Vector, at_zero: Vector, at_ray: Vector, rate: float) -> float:
    """The best multiple of ``ray``, from the scores at its two ends; 0 if rounding hides its curvature."""
    slope = bend = 0.0
    for j in own:
        slope += ray[j] * at_zero[j]
        bend += ray[j] * (at_zero[j] - at_ray[j])
    return max(slope - rate * length_of(own, ray), 0.0) / bend if bend > 1e-10 * abs(slope) else 0.0


@kernel
def _smooth_part(form: QuadraticForm, u: Vector, terms: Terms, work: Matrix) -> None:
    """Rows of ``work``: the score, the objective's negative gradient, its added curvature (NaN for a coefficient that
    is held), and n sqrt(rate / |u|) for a group."""
    scores, gradient, added, normal = work[0], work[1], work[2], work[3]
    for j in range(u.size):
        scores[j], added[j], normal[j] = form.score(j), math.nan, 0.0
        if u[j] != 0.0 and form.diagonal[j] > 0.0 and terms.is_inside(j, u[j]) and not terms.is_grouped(j):
            gradient[j], added[j] = scores[j] - terms.slope(j, u[j]), max(terms.curvature(j, u[j]), 0.0)
    for k in range(terms.starts.size - 1):
        own = terms.members[terms.starts[k] : terms.starts[k + 1]]
        length = length_of(own, u)
        for j in own[: own.size if length > 0.0 else 0]:
            added[j] = terms.threshold(j) / length
            gradient[j], normal[j] = scores[j] - added[j] * u[j], math.sqrt(added[j]) * u[j] / length


@kernel
def _project(u: Vector, step: Vector, length: float, terms: Terms, trial: Vector) -> tuple[float, float]:
    """u + length * step, with each coefficient stopped at its kink or bound, and a group that reverses at zero.

    Returns the penalty there, and the shortest length at which a coefficient stops.
    """
    first = math.inf
    for j in range(u.size):
        trial[j] = u[j] + length * step[j]
        if step[j] != 0.0 and not terms.is_grouped(j):
            kinked = terms.threshold(j) > 0.0 and u[j] * step[j] < 0.0
            stop = terms.clipped(j, 0.0 if kinked else math.copysign(math.inf, step[j]))
            first = min(first, (stop - u[j]) / step[j])
            trial[j] = stop if (stop - u[j]) / step[j] <= length else terms.clipped(j, trial[j])
    for k in range(terms.starts.size - 1):
        own, along = terms.members[terms.starts[k] : terms.starts[k + 1]], 0.0
        for j in own:
            along += u[j] * trial[j]
        for j in own[: own.size if along <= 0.0 else 0]:
            trial[j] = 0.0
    return terms.structured_total(trial), first


@kernel
def _move_to(form: QuadraticForm, u: Vector, trial: Vector) -> None:
    for j in range(u.size):
        _set(form, u, j, trial[j])


def _newton_step(form: Any, u: Array, terms: Terms, work: Array) -> bool:
    """True if a coefficient reached its kink or bound, so that the others have further to go."""
    _smooth_part(form, u, terms, work)
    scores, gradient, added, normal = work
    if not (support := np.flatnonzero(~np.isnan(added))).size:
        return False
    newton: _Newton = form
    group = terms.group[support] if terms.group.size else np.full(support.size, -1)
    step, trial = np.zeros((2, u.size))
    before = _project(u, step, 0.0, terms, trial)[0]
    step[support] = newton.solve(support, added[support], (group, normal[support]), gradient[support])
    length = 1.0
    for _ in range(_HALVINGS):
        penalty, first = _project(u, step, length, terms, trial)
        change = trial - u
        gain = scores @ change
        if penalty - gain + 0.5 * newton.bend(change) <= before + 1e-13 * (before + abs(gain)):
            _move_to(form, u, trial)
            return first <= length
        length = max(first, length / 4) if length > first and length > 0.1 else min(first, length / 2)
    return False
