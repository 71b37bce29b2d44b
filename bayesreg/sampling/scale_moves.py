"""Updates of sigma and the strengths.

Given the coefficients, a strength is known to 1 / sqrt(p), so alone that update crawls when p is large. The other
updates hold only the prior's latent variables, and let the coefficients follow (``Stretched``) or integrate them out
(``marginal.Marginal``). Both are a ``View``.
"""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import inner, with_methods
from bayesreg.compiled.linalg import add_multiple, copy
from bayesreg.problem.likelihood import Rows
from bayesreg.sampling.base import Walker
from bayesreg.sampling.scales import Hyper
from bayesreg.sampling.slice import slice_step

GIVEN_U, GIVEN_U_RESHAPING, STRETCHED, CARRIED, COLLAPSED = range(5)  # Rows of Walker.widths.
# In log(width). From a poor start almost anywhere is better, even widths at which nothing can be factored.
_WIDEST_WARMUP_STEP = 3.0


@with_methods
class GivenCoefficients(NamedTuple):
    walker: Walker
    direction: Array
    loss: float
    sigma_count: float
    moves_prior: bool

    def at(self, t: float) -> float:
        walker = self.walker
        total, log_sigma, theta = walker.hyper.along(walker.z, self.direction, t)
        total -= self.loss * math.exp(-2.0 * log_sigma) + self.sigma_count * log_sigma
        return total + walker.prior.log_density(walker.penalised, theta) if self.moves_prior else total


@inner
def move_scales_given_coefficients(
    walker: Walker, loss: float, sigma_count: float, tuning: bool, rng: np.random.Generator
) -> None:
    walker.prior.summarise(walker.penalised)
    for row in (GIVEN_U, GIVEN_U_RESHAPING):
        directions = walker.hyper.widenings if row == GIVEN_U else walker.hyper.reshapings
        for i in range(directions.shape[0]):
            moves_prior = row == GIVEN_U_RESHAPING or directions[i, 3] != 0.0
            line = GivenCoefficients(walker, directions[i], loss, sigma_count, moves_prior)
            add_multiple(slice_step(line, walker.widths[row], i, tuning, rng), directions[i], walker.z, 3)


class WidthView(Protocol):
    """The likelihood as a function of the prior's width."""

    def widened(self, log_width: float, log_sigma: float) -> float:
        """Its log when every prior standard deviation is multiplied by exp(log_width)."""

    def widen(self, width: float) -> None:
        """Make that change."""


class View(WidthView, Protocol):
    """The likelihood as a function of all the prior's variances."""

    def reshaped(self, old: Array, new: Array, log_sigma: float) -> float:
        """Its log at any new variances."""

    def reshape(self) -> None:
        """Make the change last given to ``reshaped``."""


@with_methods
class Widening(NamedTuple):
    likelihood: WidthView
    hyper: Hyper
    z: Array
    direction: Array
    log_width: float

    def at(self, t: float) -> float:
        total, log_sigma, _ = self.hyper.along(self.z, self.direction, t)
        if total == -math.inf:
            return total
        return total + self.likelihood.widened(self.log_width + t * self.direction[3], log_sigma)


@inner
def widen_prior(walker: Walker, view: WidthView, row: int, tuning: bool, rng: np.random.Generator) -> None:
    log_width = 0.0
    for i in range(walker.hyper.widenings.shape[0]):
        direction = walker.hyper.widenings[i]
        if direction[3] != 0.0 or row == COLLAPSED:  # Otherwise it is the move given the coefficients again.
            line = Widening(view, walker.hyper, walker.z, direction, log_width)
            t = slice_step(line, walker.widths[row], i, tuning, rng)
            if tuning and abs(t * direction[3]) > _WIDEST_WARMUP_STEP:
                t = math.copysign(_WIDEST_WARMUP_STEP / direction[3], t)
            add_multiple(t, direction, walker.z, 3)
            log_width += t * direction[3]
    if log_width != 0.0:
        width = math.exp(log_width)
        view.widen(width)
        for j in range(walker.variance.size):
            walker.variance[j] *= width * width


@inner
def reshape_prior(walker: Walker, view: View, row: int, tuning: bool, rng: np.random.Generator) -> None:
    """Metropolis steps, since each trial costs a pass over the data.

    Where the prior can be widened freely, the proposal is widened to keep the total variance, which the data know
    far better than the shape. That is a shear in z, so its Jacobian is 1.
    """
    hyper, z, old, new = walker.hyper, walker.z, walker.variance, walker.trial_variance
    widths = walker.widths[row][hyper.widenings.shape[0] :]
    for i in range(hyper.reshapings.shape[0]):
        direction, saved = hyper.reshapings[i], (z[0], z[1], z[2])
        before, log_sigma, theta = hyper.along(z, direction, 0.0)
        before += walker.prior.variances(theta, old) + view.widened(0.0, log_sigma)
        add_multiple(widths[i] * rng.standard_normal(), direction, z, 3)
        after = walker.prior.variances(hyper.current(z)[1], new)
        if hyper.rewiden[1] != 0.0 or hyper.rewiden[2] != 0.0:
            ratio = _total(old) / _total(new)
            add_multiple(0.5 * math.log(ratio), hyper.rewiden, z, 3)
            for j in range(new.size):
                new[j] *= ratio
        after += hyper.along(z, direction, 0.0)[0]
        accepted = after > -math.inf and after + view.reshaped(old, new, z[0]) > before - rng.standard_exponential()
        if accepted:
            view.reshape()
            copy(new, old)
        else:
            z[0], z[1], z[2] = saved
        if tuning:
            widths[i] *= math.exp(0.15 * (accepted - 0.44))


@inner
def _total(values: Array) -> float:
    total = 0.0
    for j in range(values.size):
        total += values[j]
    return total


@with_methods
class Stretched(NamedTuple):
    """The view in which each coefficient keeps its size relative to its prior standard deviation.

    With ``carry``, widening stretches the free coefficients too: when classes separate, the intercept has to keep
    pace with the rest.
    """

    rows: Rows
    u: Array
    free_precision: Array
    work: Array  # Rows: the free and the penalised part of eta, a trial of the latter, and scratch.
    trial: Array
    carry: bool

    def widened(self, log_width: float, log_sigma: float) -> float:
        width, total = math.exp(log_width), 0.0
        if self.carry:
            for j in range(self.free_precision.size):
                total += log_width - 0.5 * self.free_precision[j] * (width * self.u[j]) ** 2
        return total + _stretched_likelihood(self, width if self.carry else 1.0, width, self.work[1], log_sigma)

    def widen(self, width: float) -> None:
        for j in range(0 if self.carry else self.free_precision.size, self.u.size):
            self.u[j] *= width
        for part in range(0 if self.carry else 1, 2):
            for i in range(self.work.shape[1]):
                self.work[part, i] *= width

    def reshaped(self, old: Array, new: Array, log_sigma: float) -> float:
        free = self.free_precision.size
        for j in range(self.u.size):
            self.trial[j] = 0.0 if j < free or self.u[j] == 0.0 else self.u[j] * (new[j - free] / old[j - free]) ** 0.5
        _product(self.rows, self.trial, self.work[2])
        return _stretched_likelihood(self, 1.0, 1.0, self.work[2], log_sigma)

    def reshape(self) -> None:
        free = self.free_precision.size
        copy(self.trial[free:], self.u[free:])
        copy(self.work[2], self.work[1])


@inner
def _product(rows: Rows, u: Array, out: Array) -> None:
    for i in range(out.size):
        out[i] = 0.0
    rows.columns.add_product(u, out)


@inner
def _stretched_likelihood(view: Stretched, free_width: float, width: float, signal: Array, log_sigma: float) -> float:
    free_part, eta = view.work[0], view.work[3]
    for i in range(eta.size):
        eta[i] = view.rows.offset[i] + free_width * free_part[i] + width * signal[i]
    return -view.rows.loss(eta) * math.exp(-2.0 * log_sigma) - view.rows.sigma_count * log_sigma


@with_methods
class Stretch(NamedTuple):
    """Moves the learned strengths with the coefficients following."""

    parts: Array  # The ``work`` of a Stretched view.
    trial: Array

    def apply(self, walker: Walker, rows: Rows, eta: Array, tuning: bool, rng: np.random.Generator) -> None:
        self.split(walker, rows)
        for row in range(STRETCHED, CARRIED + (not rows.row_loss.quadratic)):
            view = Stretched(rows, walker.u, walker.free_precision, self.parts, self.trial, row == CARRIED)
            if row == STRETCHED:
                reshape_prior(walker, view, row, tuning, rng)
            widen_prior(walker, view, row, tuning, rng)
        self.join(rows, eta)

    def split(self, walker: Walker, rows: Rows) -> None:
        """From u, not from eta: each stretch would multiply eta's rounding error too."""
        _product(rows, walker.u[: walker.free_precision.size], self.parts[0])
        _product(rows, walker.u, self.parts[1])
        add_multiple(-1.0, self.parts[0], self.parts[1], self.parts.shape[1])

    def join(self, rows: Rows, eta: Array) -> None:
        for i in range(eta.size):
            eta[i] = rows.offset[i] + self.parts[0, i] + self.parts[1, i]


def stretch_for(walker: Walker, rows: int) -> Stretch | None:
    return Stretch(np.empty((4, rows)), np.empty(walker.u.size)) if walker.hyper.learns_strength else None


@with_methods
class RadialLine(NamedTuple):
    walker: Any
    likelihood: Stretched

    def at(self, t: float) -> float:
        walker, width = self.walker, math.exp(t)
        scaled = walker.trial_variance
        for j in range(scaled.size):
            scaled[j] = width * walker.penalised[j]
        prior = scaled.size * t - walker.prior.energy(scaled, walker.hyper.current(walker.z)[1])
        return prior + self.likelihood.widened(t, walker.z[0])


@with_methods
class Radial(NamedTuple):
    """Multiplies all penalised coefficients by one number, under a prior that is no product over them."""

    stretch: Stretch
    width: Array

    def apply(self, walker: Walker, rows: Rows, eta: Array, tuning: bool, rng: np.random.Generator) -> None:
        self.stretch.split(walker, rows)
        view = Stretched(rows, walker.u, walker.free_precision, self.stretch.parts, self.stretch.trial, False)
        view.widen(math.exp(slice_step(RadialLine(walker, view), self.width, 0, tuning, rng)))
        self.stretch.join(rows, eta)
        walker.prior.refresh(walker.penalised, walker.hyper.current(walker.z)[1], rng)
