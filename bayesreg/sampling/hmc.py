"""Whitened Hamiltonian Monte Carlo on the coefficients, given the prior's variances, so that there is no kink.

The metric is Z'HZ / sigma^2 plus the prior's precision, with the rows' curvature H averaged over warm-up. It is
dense among the ``head`` columns and diagonal elsewhere. A step kicks by tan(angle / 2), drifts by sin(angle) and
kicks again: where the metric is exact that is an exact rotation, so large steps are accepted.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import inner, kernel, with_methods
from bayesreg.compiled.linalg import add_multiple, copy, dot, factor_precision, solve_lower, solve_upper
from bayesreg.data.likelihood import Rows
from bayesreg.sampling.base import DIVERGED, Chain, Sampler, Target, Walker
from bayesreg.sampling.scale_moves import StretchWork, move_scales_given_coefficients, stretch, stretch_work

_ACCEPTANCE = 0.8
_MOST_STEPS = 300
_LOG_ANGLE, _DURATION, _TUNED = range(3)  # Elements of Flight.tuning.


@with_methods
class Metric(NamedTuple):
    head: Array
    gram: Array  # Z'HZ among the head.
    diagonal: Array  # Of all of Z'HZ.
    factor: Array
    scale: Array  # u's change per unit of momentum, before the head's triangular solve.
    work: Array  # Three rows.

    def prepare(self, walker: Walker) -> None:
        sd, precision = self.work[0], self.work[1]
        walker.standardise(sd, precision)
        noise_precision = math.exp(-2.0 * walker.z[0])
        for j in range(sd.size):
            self.scale[j] = sd[j] / math.sqrt(sd[j] ** 2 * self.diagonal[j] * noise_precision + precision[j])
        for a, j in enumerate(self.head):
            self.scale[j] = sd[j]
            for b in range(a + 1):
                self.factor[a, b] = sd[j] * noise_precision * self.gram[a, b] * sd[self.head[b]]
            self.factor[a, a] += precision[j]
        factor_precision(self.factor, self.head.size)

    def whiten_force(self, force: Array) -> None:
        packed = self.work[2]
        for j in range(force.size):
            force[j] *= self.scale[j]
        for a, j in enumerate(self.head):
            packed[a] = force[j]
        solve_lower(self.factor, packed, self.head.size)
        for a, j in enumerate(self.head):
            force[j] = packed[a]

    def velocity(self, momentum: Array, out: Array) -> None:
        packed = self.work[2]
        for a, j in enumerate(self.head):
            packed[a] = momentum[j]
        solve_upper(self.factor, packed, self.head.size)
        copy(momentum, out)
        for a, j in enumerate(self.head):
            out[j] = packed[a]
        for j in range(out.size):
            out[j] *= self.scale[j]


class Flight(NamedTuple):
    """One chain's trajectory, and what warm-up learns about it."""

    position: Array
    momentum: Array
    force: Array
    precision: Array  # Of the prior; 0 for a coefficient that is pinned at zero.
    eta: Array
    residual: Array
    tuning: Array
    curvature: Array  # Summed over the warm-up window.


@inner
def _push(rows: Rows, metric: Metric, flight: Flight, noise_precision: float) -> None:
    """The whitened gradient of the log density, at the position whose eta the flight holds."""
    rows.residuals(flight.eta, flight.residual)
    rows.columns.scores(flight.residual, flight.force)
    for j in range(flight.force.size):
        flight.force[j] = noise_precision * flight.force[j] - flight.precision[j] * flight.position[j]
    metric.whiten_force(flight.force)


@inner
def _energy(flight: Flight, loss: float) -> float:
    total = dot(flight.momentum, flight.momentum, flight.momentum.size)
    for j in range(flight.position.size):
        total += flight.precision[j] * flight.position[j] ** 2
    return loss + 0.5 * total


@inner
def _fly(walker: Walker, rows: Rows, eta: Array, metric: Metric, flight: Flight, rng: np.random.Generator) -> float:
    """One trajectory, accepted or not. Returns its error in energy."""
    size, free = walker.u.size, walker.free_precision.size
    noise_precision = math.exp(-2.0 * walker.z[0])
    for j in range(size):
        flight.position[j], flight.momentum[j] = walker.u[j], rng.standard_normal()
        if j < free:
            flight.precision[j] = walker.free_precision[j]
        else:
            flight.precision[j] = 1.0 / walker.variance[j - free] if walker.variance[j - free] > 0.0 else 0.0
    copy(eta, flight.eta)
    before = _energy(flight, noise_precision * rows.loss(eta))

    # Random steps and lengths avoid resonances, and let a chain out of corners that are too stiff for its step.
    duration = flight.tuning[_DURATION] * (0.6 + 0.8 * rng.random())
    angle = math.exp(flight.tuning[_LOG_ANGLE]) * (1.0 - 0.8 * rng.random() ** 3)
    steps = min(math.ceil(duration / angle), _MOST_STEPS)
    angle = min(angle, duration / steps)
    kick, drift = math.tan(0.5 * angle), math.sin(angle)
    for step in range(steps + 1):
        _push(rows, metric, flight, noise_precision)
        add_multiple(kick if step == 0 or step == steps else 2.0 * kick, flight.force, flight.momentum, size)
        if step < steps:
            metric.velocity(flight.momentum, flight.force)
            add_multiple(drift, flight.force, flight.position, size)
            rows.predictor(flight.position, flight.eta)

    error = _energy(flight, noise_precision * rows.loss(flight.eta)) - before
    if error < rng.standard_exponential():
        copy(flight.position, walker.u)
        copy(flight.eta, eta)
    return error if error == error else math.inf


@inner
def _tune(rows: Rows, eta: Array, flight: Flight, error: float) -> None:
    flight.tuning[_TUNED] += 1.0
    change = (math.exp(min(-error, 0.0)) - _ACCEPTANCE) * 1.5 / (flight.tuning[_TUNED] + 2.0) ** 0.6
    flight.tuning[_LOG_ANGLE] = min(flight.tuning[_LOG_ANGLE] + change, 0.4)
    for i in range(eta.size):
        flight.curvature[i] += rows.weights[i] * rows.row_loss.terms(eta[i], rows.y[i])[2]


@kernel
def _advance(
    walker: Walker, rows: Rows, eta: Array, metric: Metric, flight: Flight, stretching: StretchWork | None,
    tuning: bool, rng: np.random.Generator, u: Array, records: Array,
) -> None:  # fmt: skip
    for draw in range(u.shape[0]):
        walker.refresh_variances(rng)
        stretch(walker, rows, eta, stretching, tuning, rng)
        metric.prepare(walker)
        error = _fly(walker, rows, eta, metric, flight, rng)
        if tuning:
            _tune(rows, eta, flight, error)
        loss = rows.loss(eta) if rows.sigma_count > 0.0 else 0.0
        move_scales_given_coefficients(walker, loss, rows.sigma_count, tuning, rng)
        walker.record(u[draw], records[draw])
        records[draw, DIVERGED] = error > 1000.0


class HmcSampler(Sampler):
    name = "whitened HMC"
    warmup = 300

    def __init__(self, target: Target, head: int | None = None) -> None:
        self.target, self.likelihood = target, target.problem.likelihood
        size, entries = target.problem.size, self.likelihood.design.entries
        self.start = target.ridge_mode(target.typical_ridge)
        self.curvature = self.likelihood.at(self.start).curvature
        # The head is as large as can be factored for the price of a trajectory, and holds the best-informed columns.
        head = min(size, max(100, int((300 * entries) ** (1 / 3))) if head is None else head)
        with np.errstate(over="ignore"):  # Beside a flat prior, infinite is the right answer.
            information = self.likelihood.design.squares(self.curvature) / np.maximum(target.typical_ridge, 1e-300)
        self.head = np.sort(np.argsort(-information, kind="stable")[:head])
        self.head_design = self.likelihood.design if head == size else self.likelihood.design.take(self.head)
        self.work = 30 * (entries + 20 * self.likelihood.y.size + head**2) + head**3 / 6

    def windows(self, warmup: int) -> list[int]:
        return np.diff(np.round(warmup * np.array([0, 0.1, 0.3, 0.7, 1]))).astype(int).tolist()

    def chain(self, rng: np.random.Generator) -> Chain:
        return _HmcChain(self, rng)


class _HmcChain(Chain):
    def __init__(self, sampler: HmcSampler, rng: np.random.Generator) -> None:
        self.sampler, self.rng = sampler, rng
        likelihood, head = sampler.likelihood, sampler.head
        height, size = likelihood.design.shape
        walker = sampler.target.walker(sampler.start.copy(), rng)
        gram, factor = np.empty((2, head.size, head.size))
        self.metric = Metric(head, gram, np.empty(size), factor, np.empty(size), np.empty((3, size)))
        position, momentum, force, precision = np.empty((4, size))
        eta, residual, curvature = np.zeros((3, height))
        tuning = np.array([math.log(0.3), 2.0, 0.0])
        self.flight = Flight(position, momentum, force, precision, eta, residual, tuning, curvature)
        self._set_metric(sampler.curvature)
        self.windows_left = 3
        eta = likelihood.offset + likelihood.design.product(walker.u)
        self.state = walker, likelihood.rows, eta, self.metric, self.flight, stretch_work(walker.hyper, height, size)

    def _set_metric(self, curvature: Array) -> None:
        curvature = np.maximum(curvature, 1e-10 * self.sampler.likelihood.weights)
        self.metric.gram[:] = self.sampler.head_design.gram(curvature)
        self.metric.diagonal[:] = self.sampler.likelihood.design.squares(curvature)

    def advance(self, u: Array, records: Array, tuning: bool) -> None:
        _advance(*self.state, tuning, self.rng, u, records)

    def adapt(self) -> None:
        count = self.flight.tuning[_TUNED]
        if self.windows_left and count:  # The last window only settles the step.
            self._set_metric(self.flight.curvature / count)
            self.flight.curvature[:] = self.flight.tuning[_TUNED] = 0
        self.windows_left -= 1
