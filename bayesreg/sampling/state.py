"""All that one chain knows, in compiled form."""

import math
from typing import Self

import numpy as np

from bayesreg.compiled import Indices, Matrix, Struct, Vector, inline, inner
from bayesreg.compiled.linalg import copy
from bayesreg.compiled.random import Random
from bayesreg.core.parameters import ParameterTable
from bayesreg.core.transforms import Constraint
from bayesreg.families.loss import Loss
from bayesreg.guards.arguments import Array
from bayesreg.matrices.base import Columns
from bayesreg.priors.interfaces import PriorState

_FURTHEST = 200.0  # Of an element of z, so that no value overflows.


class ParameterState(Struct):
    """A ``ParameterTable`` at one z. The loss and the priors read their own parts of ``values``."""

    z: Vector
    values: Vector
    origin: Vector  # Where the line that ``move`` follows begins.
    laws: Matrix  # One LogDensity for each element of z.
    floors: Vector
    in_sigma: Vector
    fixed_log_sigma: float
    changing: Indices  # The rows that depend on z.
    multipliers: Vector
    exponents: Matrix
    signed_places: Indices
    leans: Vector
    shape_places: Indices
    log_sigma: float
    noise_precision: float  # 1 / sigma^2
    log_priors: Vector  # Of each element of z; NaN until it is first needed.
    logs: Vector  # Of each value over its multiplier. These two spare a move whatever it leaves unchanged.
    constraints: tuple[Constraint, ...]  # Each holds a part of ``values``.

    @classmethod
    def at(cls, table: ParameterTable, z: Array) -> Self:
        laws, log_sigma = np.array(table.laws, dtype=float).reshape(z.size, 7), float(table.log_sigma(z))
        changing = np.flatnonzero(table.exponents.any(axis=1) | (table.signed_places >= 0))
        values = table.values(z)
        constraints = tuple(filter(None, (row.transform.compiled(values[table.rows_of(row)]) for row in table.tied)))
        return cls(
            z, values, z.copy(), laws, table.floors, table.in_sigma, table.fixed_log_sigma, changing,
            table.multipliers, table.exponents, table.signed_places, table.leans, table.shape_places, log_sigma,
            math.exp(-2 * log_sigma), np.full(z.size, np.nan), table.exponents @ z + table.leaning(z), constraints,
        )  # fmt: skip

    def mark(self) -> None:
        copy(self.z, self.origin)

    def move(self, step: Vector, t: float) -> float:
        """To the mark + t * step. Returns the log hyperprior there, up to a constant."""
        return _move(self, step, t)


@inner
def _move(state: ParameterState, step: Vector, t: float) -> float:
    z, total, log_sigma = state.z, 0.0, state.fixed_log_sigma
    for k in range(z.size):
        new = state.origin[k] + t * step[k]
        if new != z[k] or math.isnan(state.log_priors[k]):
            allowed = state.floors[k] <= new and abs(new) < _FURTHEST
            z[k], state.log_priors[k] = new, _log_density(state.laws[k], new) if allowed else -math.inf
        total += state.log_priors[k]
        log_sigma += state.in_sigma[k] * new
    if log_sigma != state.log_sigma:
        state.log_sigma, state.noise_precision = log_sigma, math.exp(-2.0 * log_sigma)
    for i in state.changing:
        log, place = 0.0, state.signed_places[i]
        for k in range(z.size):
            log += state.exponents[i, k] * z[k]
        if state.leans[i] != 0.0:
            log += min(state.leans[i] * math.exp(-z[state.shape_places[i]]), _FURTHEST)
        if log != state.logs[i] or place >= 0:
            state.logs[i] = log
            state.values[i] = state.multipliers[i] * math.exp(log) * (z[place] if place >= 0 else 1.0)
    for constraint in state.constraints:
        constraint.apply()
    return total


@inline
def _log_density(law: Vector, z: float) -> float:
    """``LogDensity.at``, without its constant."""
    s = law[1] * (z - law[0])
    total = (law[3] - law[4] * s) * s
    if law[5] != 0.0:
        total -= law[5] * math.exp(s)
    return total - law[6] * (s if s > 35.0 else math.log1p(math.exp(s))) if law[6] != 0.0 else total


class ChainState(Struct):
    u: Vector
    eta: Vector  # offset + Z u
    variance: Vector  # Of each coefficient, given the prior's latent variables; infinite where the prior is flat.
    parameters: ParameterState
    blocks: tuple[PriorState, ...]  # The first holds the free coefficients.
    columns: Columns
    offset: Vector
    loss: Loss
    rng: Random
    lower: Vector  # Of u. This and the next are empty if nothing is bounded.
    upper: Vector
    tuning: bool = True
    diverged: int = 0  # Whether a trajectory did, in this draw.

    def allows(self, j: int, u: float) -> bool:
        """A step that is right for the whole prior is right for the truncated one, if it is refused outside."""
        return self.lower.size == 0 or self.lower[j] <= u <= self.upper[j]

    def set_predictor(self) -> None:
        copy(self.offset, self.eta)
        self.columns.add_product(0, self.u, self.eta)

    def log_likelihood(self, loss: float) -> float:
        """Where the loss has this value."""
        normaliser = self.loss.total_weight * self.parameters.log_sigma + self.loss.log_normaliser()
        return -self.parameters.noise_precision * loss - normaliser

    def loss_change(self, j: int, shift: float) -> float:
        """If coefficient j moved by ``shift``."""
        after = self.columns.loss_along(j, shift, self.eta, self.loss)[0]
        return after - self.columns.loss_along(j, 0.0, self.eta, self.loss)[0]

    def standardise(self, sd: Vector, precision: Vector) -> None:
        """Write u = sd * x, where x has this prior precision. Nothing is infinite, even where a variance is 0."""
        variance = self.variance
        for j in range(sd.size):
            sd[j], precision[j] = (math.sqrt(variance[j]), 1.0) if variance[j] < math.inf else (1.0, 0.0)
