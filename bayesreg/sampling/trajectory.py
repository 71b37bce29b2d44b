"""One Hamiltonian trajectory on the coefficients, given the prior's variances, so that there is no kink.

A step kicks by tan(angle / 2), drifts by sin(angle) and kicks again. Where the metric is exact that is an exact
rotation, so large steps are accepted. A prior that is no mixture of normals gives its own energy and force.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import inner
from bayesreg.compiled.linalg import add_multiple, copy, dot
from bayesreg.priors.interfaces import WholeState
from bayesreg.problem.likelihood import Rows
from bayesreg.sampling.base import Walker
from bayesreg.sampling.metric import Metric
from bayesreg.sampling.tiles import Tiles

_ACCEPTANCE = 0.8
_SHORTEST = 0.9  # Of a trajectory; a quarter turn is 1.57. A wide range serves slow directions, and avoids resonances.
LOG_ANGLE, TUNED, WORST_ERROR = range(3)  # Elements of Flight.tuning.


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
    most_steps: int
    longest: float


def new_flight(rows: int, size: int, most_steps: int) -> Flight:
    position, momentum, force, precision = np.zeros((4, size))
    eta, residual, curvature = np.zeros((3, rows))
    # A half turn leaves a well-whitened coefficient as far out as it was, and among thousands some would stay there.
    longest = 3.6 if size <= 200 else 2.8
    tuning = np.array([math.log(0.3), 0.0, 0.0])
    return Flight(position, momentum, force, precision, eta, residual, tuning, curvature, most_steps, longest)


@inner
def _push(
    walker: Walker, rows: Rows, metric: Metric, flight: Flight, whole: WholeState | None, tiles: Tiles | None
) -> None:
    """The whitened gradient of the log density, at the flight's position. Without tiles, its eta must be current."""
    noise_precision, free = math.exp(-2.0 * walker.z[0]), walker.free_precision.size
    if tiles is None:
        rows.residuals(flight.eta, flight.residual)
        metric.scores(rows, flight.residual, flight.force)
    else:
        tiles.gradient(rows, flight.position, flight.force)
    for j in range(flight.force.size):
        flight.force[j] = noise_precision * flight.force[j] - flight.precision[j] * flight.position[j]
    if whole is not None:
        whole.add_force(flight.position[free:], walker.hyper.current(walker.z)[1], flight.force[free:])
    metric.whiten_force(flight.force)


@inner
def _energy(walker: Walker, rows: Rows, flight: Flight, whole: WholeState | None) -> float:
    total = dot(flight.momentum, flight.momentum, flight.momentum.size)
    for j in range(flight.position.size):
        total += flight.precision[j] * flight.position[j] ** 2
    if whole is not None:
        total += 2.0 * whole.energy(flight.position[walker.free_precision.size :], walker.hyper.current(walker.z)[1])
    return math.exp(-2.0 * walker.z[0]) * rows.loss(flight.eta) + 0.5 * total


@inner
def fly(
    walker: Walker, rows: Rows, eta: Array, metric: Metric, flight: Flight, whole: WholeState | None,
    tiles: Tiles | None, rng: np.random.Generator,
) -> float:  # fmt: skip
    """One trajectory, accepted or not. Returns its error in energy."""
    size, free = walker.u.size, walker.free_precision.size
    for j in range(size):
        moves = metric.scale[j] != 0.0
        flight.position[j], flight.force[j] = walker.u[j], 0.0
        flight.momentum[j] = rng.standard_normal() if moves else 0.0
        if j < free:
            flight.precision[j] = walker.free_precision[j]
        else:
            flight.precision[j] = 1.0 / walker.variance[j - free] if moves and whole is None else 0.0
    copy(eta, flight.eta)
    before = _energy(walker, rows, flight, whole)

    # An occasional short step lets a chain out of corners that are too stiff for its step.
    duration = _SHORTEST + (flight.longest - _SHORTEST) * rng.random()
    angle = math.exp(flight.tuning[LOG_ANGLE]) * (1.0 - 0.8 * rng.random() ** 3)
    steps = math.ceil(min(duration / angle, flight.most_steps))
    angle = min(angle, duration / steps)
    kick, drift = math.tan(0.5 * angle), math.sin(angle)
    for step in range(steps + 1):
        _push(walker, rows, metric, flight, whole, tiles)
        add_multiple(kick if step == 0 or step == steps else 2.0 * kick, flight.force, flight.momentum, size)
        if step < steps:
            metric.displacement(flight.momentum, drift, flight.force)
            add_multiple(1.0, flight.force, flight.position, size)
            if tiles is None:
                rows.columns.add_product(flight.force, flight.eta)
    if tiles is not None:
        rows.predictor(flight.position, flight.eta)

    error = _energy(walker, rows, flight, whole) - before
    if error < rng.standard_exponential():
        copy(flight.position, walker.u)
        copy(flight.eta, eta)
    return error if error == error else math.inf


@inner
def tune(rows: Rows, eta: Array, flight: Flight, error: float) -> None:
    flight.tuning[TUNED] += 1.0
    flight.tuning[WORST_ERROR] = max(flight.tuning[WORST_ERROR], error)
    change = (math.exp(min(-error, 0.0)) - _ACCEPTANCE) * 1.5 / (flight.tuning[TUNED] + 2.0) ** 0.6
    flight.tuning[LOG_ANGLE] = min(flight.tuning[LOG_ANGLE] + change, 0.4)
    for i in range(eta.size):
        flight.curvature[i] += rows.weights[i] * rows.row_loss.terms(eta[i], rows.y[i])[2]
