"""The mode under a penalty on differences, in time linear in the length of their chain.

It works with the columns' own coefficients b. There the Hessian G is banded, and so is the matrix A whose rows give the
penalised variables. Each proximal Newton step minimises b'Gb / 2 - c'b + sum kink |A b|, by a primal-dual interior
point method (Kim, Koh, Boyd and Gorinevsky 2009, "L1 trend filtering"), and then holds exactly at zero the differences
that it finds near zero.
"""

import math

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import reverse_cuthill_mckee

from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.matrices.changed import ChangedDesign
from bayesreg.optimize.base import TIGHT, Penalties, Solution, Solver
from bayesreg.optimize.certificate import CONVERGED, Structure, Terms, assess
from bayesreg.optimize.working_set import loose_columns
from bayesreg.problem.likelihood import Likelihood

_MOST_NEWTON_STEPS, _MOST_INTERIOR_STEPS, _MOST_EXCHANGES = 50, 100, 12
_DAMPING = 1e-11  # Of G's diagonal. Levels that add up to the intercept make G singular.
_GAP = 1e-12  # The last duality gap, as a share of what the fit can gain.


class _Saddle:
    """Solves [[G, A'], [A, -diag(slack)]] x = r. It is banded but for the rows and columns of a narrow ``border``."""

    def __init__(self, G: sparse.csr_array, A: sparse.csr_array, is_border: Array) -> None:
        self.G, self.A, self.size = G, A, G.shape[0]
        diagonal = G.diagonal()
        self.damping = _DAMPING * np.where(diagonal > 0, diagonal, diagonal.mean())
        whole = sparse.block_array([[G + sparse.diags_array(self.damping), A.T], [A, None]], format="csr")
        is_border = np.append(is_border, abs(A) @ is_border > 0)
        self.border, inner = np.flatnonzero(is_border), np.flatnonzero(~is_border)
        self.inner = inner[reverse_cuthill_mckee(whole[inner][:, inner], symmetric_mode=True)]
        band = whole[self.inner][:, self.inner].tocoo()
        self.width = int(np.abs(band.row - band.col).max())
        self.band = np.zeros((3 * self.width + 1, inner.size), order="F")
        self.band[2 * self.width + band.row - band.col, band.col] = band.data
        self.edge, self.corner = (whole[self.border][:, each].toarray() for each in (self.inner, self.border))

    def factor(self, slack: Array) -> None:
        added, band = np.append(np.zeros(self.size), -slack), self.band.copy("F")
        band[2 * self.width] += added[self.inner]
        self._lu, self._pivots, _ = lapack.dgbtrf(band, self.width, self.width, overwrite_ab=True)
        self._across = self._inner(self.edge.T) if self.border.size else self.edge.T
        self._schur = self.corner + np.diag(added[self.border]) - self.edge @ self._across

    def _inner(self, right: Array) -> Array:
        return lapack.dgbtrs(self._lu, self.width, self.width, right, self._pivots)[0]

    def solve(self, top: Array, bottom: Array) -> tuple[Array, Array]:
        right = np.append(top, bottom)
        x, inner = np.empty(right.size), self._inner(right[self.inner])
        x[self.border] = np.linalg.solve(self._schur, right[self.border] - self.edge @ inner)
        x[self.inner] = inner - self._across @ x[self.border]
        return x[: self.size], x[self.size :]


def _interior_signs(system: _Saddle, c: Array, kink: Array) -> Array:
    """The signs of A b at the minimum, by Mehrotra's predictor and corrector.

    A b = parts[0] - parts[1], with both positive. The dual variable nu has the room kink - nu above it and kink + nu
    below, and each product part * room is driven to 0.
    """
    G, A, sides = system.G, system.A, np.array([[1.0], [-1.0]])
    # The start is a smooth fit, under a ridge that would leave each kink about as strong.
    system.factor(np.full(kink.size, 1 / np.mean(G.diagonal())))
    b = system.solve(c, 0 * kink)[0]
    nu, spread = np.zeros(kink.size), np.abs(A @ b).mean() + 1e-300
    parts, rooms = np.maximum(sides * (A @ b), 0) + spread, np.array([kink, kink])
    gap, last = np.mean(parts * rooms), _GAP * abs(c @ b) / kink.size
    for _ in range(_MOST_INTERIOR_STEPS):
        system.factor(np.sum(parts / rooms, axis=0))
        top, wanted = c - G @ b - A.T @ nu, np.zeros(parts.shape)
        for is_corrector in (False, True):
            step, dual = system.solve(top, np.sum(sides * wanted / rooms, axis=0) - A @ b)
            moves, closing = (wanted + parts * sides * dual) / rooms - parts, -sides * dual
            length = 1 / max(1, np.max(-moves / parts) / 0.99, np.max(-closing / rooms) / 0.99)
            if not is_corrector:
                reached = np.mean((parts + length * moves) * (rooms + length * closing))
                wanted = gap * (reached / gap) ** 3 - moves * closing
        b, nu, parts, rooms = b + length * step, nu + length * dual, parts + length * moves, rooms + length * closing
        if not (gap := np.mean(parts * rooms)) > last:
            break
    is_moving = moves / parts > closing / rooms  # Of each pair, the one that is on its way to 0 falls faster.
    return 1.0 * is_moving[0] - is_moving[1]


def _with_signs(
    system: _Saddle, pull: Array, values: Array, kink: Array, signs: Array, exchanges: int
) -> tuple[Array, Array, bool]:
    """The step to the minimum with these signs of A b, after exchanging those that prove wrong; and whether all are now
    right. At the start A b has these ``values``, and c - G b is the ``pull``.

    Working in steps keeps their rounding small, which matters as high differences are summed again and again.
    """
    G, A, step = system.G, system.A, np.zeros(pull.size)
    for _ in range(exchanges):
        used = signs
        system.factor(np.where(used == 0, 0.0, 1e100))  # A row with so much slack constrains nothing.
        nu = used * kink
        for _ in range(3):  # Each round takes out what the damping and rounding left.
            more, dual = system.solve(pull - G @ step - A.T @ nu, -(values + A @ step))
            step, nu = step + more, nu + dual
        is_kept = used * (values + A @ step) > 0
        signs = np.where(used == 0, np.sign(nu) * (np.abs(nu) > kink * (1 + 1e-10)), used * is_kept)
        if np.array_equal(signs, used):
            return step, used, True
    return step, used, False


class BandedSolver(Solver):
    """For elastic nets without bounds, and a convex loss that is a sum over rows."""

    needs = Capability.ELASTIC_NET
    is_convex = True
    likelihood: Likelihood
    design: ChangedDesign
    structure: Structure
    X: sparse.csr_array  # With a first column of ones, if there is an intercept.
    rows: sparse.csr_array
    is_border: Array
    u: Array

    def __init__(self, likelihood: Likelihood, factor: Array, ridge: Array, structure: Structure) -> None:
        super().__init__(factor, ridge)
        assert isinstance(design := likelihood.design, ChangedDesign)
        self.likelihood, self.design, self.structure = likelihood, design, structure
        self.X = sparse.hstack([np.ones((design.shape[0], design.first)), design.X], format="csr")
        self.is_border = np.ones(self.X.shape[1], dtype=bool)
        for own, _ in design.changes:
            self.is_border[design.first + own] = False
        self.rows = self._variable_rows()
        self.norms, self.u = np.sqrt(likelihood.squares), np.zeros(factor.size)
        self.null_norm = likelihood.residual_norm(likelihood.at(self.u))

    def _variable_rows(self) -> sparse.csr_array:
        """Row j gives u_j from b, wherever u_j is penalised."""
        design, rows = self.design, sparse.diags_array(1.0 * self.is_border, format="csr")
        for own, change in design.changes:
            part = change.differences().tocoo()
            places = design.first + own[part.row], design.first + own[part.col]
            rows += sparse.csr_array((part.data, places), shape=rows.shape)
        return rows[np.append(np.arange(design.first), design.first + design.order)]

    def start_at(self, u: Array) -> None:
        self.u = u.copy()

    def _own_coefficients(self, u: Array) -> Array:
        b = self.design.coefficients(u)
        return np.append(u[: self.design.first] - self.design.shift @ b, b)

    def _model(self, penalties: Penalties, u: Array, is_held: Array) -> tuple[_Saddle, Array]:
        """The quadratic model at u, with the rows of A that ``is_held`` marks. Returns also c - G b."""
        point = self.likelihood.at(u)
        curvature = self.likelihood.floored(point.curvature)
        l2 = self.factor * np.array([penalty.curvature(1.0) for penalty in penalties])[self.structure.owner]
        G = self.X.T @ self.X.multiply(curvature[:, None]) + self.rows.T @ self.rows.multiply(l2[:, None])
        pull = point.residual @ self.X - (l2 * u) @ self.rows
        return _Saddle(sparse.csr_array(G), self.rows[np.flatnonzero(is_held)], self.is_border), pull

    def solve(self, penalties: Penalties, tolerance: float = TIGHT) -> Solution:
        kinked, first = self.kinked(penalties), self.design.first
        kink = (self.factor * np.array([penalty.kink for penalty in penalties])[self.structure.owner])[kinked]
        best = self.certify(penalties, self.u)
        for _ in range(_MOST_NEWTON_STEPS):
            if best.optimality <= tolerance:
                break
            (system, pull), values = self._model(penalties, best.u, kinked), best.u[kinked]
            step, signs, is_exact = _with_signs(system, pull, values, kink, np.sign(values), 3 if values.any() else 1)
            if not is_exact:
                signs = _interior_signs(system, pull + system.G @ self._own_coefficients(best.u), kink)
                step, signs, _ = _with_signs(system, pull, values, kink, signs, _MOST_EXCHANGES)
            target = best.u + self.design.variables(step[:first], step[first:])
            target[np.flatnonzero(kinked)[signs == 0]] = 0.0
            rounding = 1e-12 * abs(best.objective)
            trials = (self.certify(penalties, best.u + (target - best.u) / 2**k if k else target) for k in range(30))
            trial = next((each for each in trials if each.objective <= best.objective + rounding), best)
            is_stalled = trial.objective > best.objective - rounding and not trial.optimality < best.optimality / 2
            best = best if is_stalled and best.optimality < trial.optimality else trial
            if is_stalled or (self.likelihood.quadratic and best.optimality <= CONVERGED):
                break
        self.u = best.u.copy()
        return best

    def _terms(self, penalties: Penalties, residual_norm: float = math.nan) -> Terms:
        return Terms.of(penalties, self.structure, self.factor, self.norms, residual_norm, self.null_norm)

    def certify(self, penalties: Penalties, u: Array) -> Solution:
        point = self.likelihood.at(u)
        score, terms = self.design.scores(point.residual), self._terms(penalties, self.likelihood.residual_norm(point))
        worst, cost = assess(terms, u, score, np.empty(u.size))
        return Solution(u, point.loss + cost, worst, score)

    def kinked(self, penalties: Penalties) -> Array:
        return self._terms(penalties).kinked()

    def loose(self, penalties: Penalties, solution: Solution, slack: float = CONVERGED) -> Array:
        return loose_columns(self, self.structure, penalties, solution, slack, math.nan)

    def is_unique(self, penalties: Penalties, solution: Solution, pinned: Array) -> bool:
        """By inverse iteration: only the damping resists a change of the loose variables that leaves the fit alone, so
        such a change would swamp the answer to a random push."""
        is_held, first = ~self.loose(penalties, solution) | pinned, self.design.first
        is_held &= (self.kinked(penalties) | pinned) & (np.diff(self.rows.indptr) > 0)
        system = self._model(penalties, solution.u, is_held)[0]
        system.factor(np.zeros(np.count_nonzero(is_held)))
        push = np.random.default_rng(0).standard_normal(system.size) * np.sqrt(system.damping)
        b = system.solve(push, np.zeros(np.count_nonzero(is_held)))[0]
        b = self._own_coefficients(self.design.variables(b[:first], b[first:]))
        return bool(b @ (system.G @ b) > 100 * system.damping @ b**2)
