"""Whitened Hamiltonian Monte Carlo, for any likelihood and prior, with the other moves that a prior asks for.

Under a "selective" prior, sweeps and swaps decide which coefficients are large, and trajectories move only those.
Under a "whole" one, sweeps and radial moves join trajectories that follow the prior's own force.
Under any other, a chain whose warm-up meets a wall too steep for its step adds an occasional sweep, and the
coefficients that it moved worst get lines of their own.
"""

from typing import NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import kernel
from bayesreg.matrices.sparse import SparseDesign
from bayesreg.priors.interfaces import WholeState
from bayesreg.problem.likelihood import Rows
from bayesreg.sampling.base import DIVERGED, Chain, Sampler, Target, Walker
from bayesreg.sampling.exchanges import find_exchanges
from bayesreg.sampling.lines import History, Lines, no_lines
from bayesreg.sampling.metric import Metric, Selection, select_head
from bayesreg.sampling.scale_moves import Radial, Stretch, move_scales_given_coefficients, stretch_for
from bayesreg.sampling.swaps import find_swaps
from bayesreg.sampling.sweep import GibbsSweep, MetropolisSweep, Move, apply_if_any
from bayesreg.sampling.tiles import Tiles, tile_values
from bayesreg.sampling.trajectory import TUNED, WORST_ERROR, Flight, fly, new_flight, tune

_MOST_GRAM_COLUMNS = 1500
_MOST_SELECTED = 300
_WALL_ERROR = 10.0
_WALL_SWEEPS = 0.05
_FEWEST_TO_JUDGE = 50  # Draws, for an autocorrelation.


class Extras(NamedTuple):
    """Each is None unless the prior needs it."""

    radial: Move | None
    sweep: Move | None
    swaps: Move | None
    stretch: Move | None
    exchanges: Move | None
    lines: Lines | None
    selection: Selection | None
    whole: WholeState | None
    tiles: Tiles | None
    rounds: int  # Of all the moves, for each draw.


@kernel
def _advance(
    walker: Walker, rows: Rows, eta: Array, metric: Metric, flight: Flight, extras: Extras, tuning: bool,
    rng: np.random.Generator, u: Array, records: Array,
) -> None:  # fmt: skip
    for draw in range(u.shape[0]):
        if draw % 16 == 0:  # Updates to eta add up their rounding.
            rows.predictor(walker.u, eta)
        records[draw, DIVERGED] = 0.0
        for _ in range(extras.rounds):
            apply_if_any(extras.radial, walker, rows, eta, tuning, rng)
            apply_if_any(extras.sweep, walker, rows, eta, tuning, rng)
            apply_if_any(extras.swaps, walker, rows, eta, tuning, rng)
            apply_if_any(extras.lines, walker, rows, eta, tuning, rng)
            loss = rows.loss(eta) if rows.sigma_count > 0.0 else 0.0
            move_scales_given_coefficients(walker, loss, rows.sigma_count, tuning, rng)
            walker.refresh_variances(rng)
            apply_if_any(extras.stretch, walker, rows, eta, tuning, rng)
            apply_if_any(extras.exchanges, walker, rows, eta, tuning, rng)
            select_head(walker, rows, metric, extras.selection, rng)
            metric.prepare(walker)
            error = fly(walker, rows, eta, metric, flight, extras.whole, extras.tiles, rng)
            if tuning:
                tune(rows, eta, flight, error)
            if error > 1000.0:
                records[draw, DIVERGED] = 1.0
        walker.record(u[draw], records[draw])


class HmcSampler(Sampler):
    warmup = 300

    def __init__(self, target: Target, head: int | None = None) -> None:
        self.target, self.kind = target, target.scales.prior._sampling
        self.likelihood = likelihood = target.problem.likelihood.for_many_passes
        size = target.problem.size
        self.start = target.ridge_mode(target.typical_ridge)
        self.curvature = likelihood.at(self.start).curvature
        entries, selective = likelihood.design.entries, self.kind == "selective"
        if head is None:  # As large as can be factored for the price of a trajectory.
            head = _MOST_SELECTED if selective else max(100, int((1000 * entries) ** (1 / 3)))
        self.head_size = min(head, size)
        self.swaps = find_swaps(likelihood.design, self.curvature, target.problem.free) if selective else None
        design = likelihood.design
        self.exchanges = find_exchanges(design) if isinstance(design, SparseDesign) and self.kind != "whole" else None
        self.tiles = None if selective else tile_values(likelihood)
        self.rounds = 1 if self.kind == "mixture" else 3
        self.name = "whitened HMC" if self.kind == "mixture" else "sweeps and whitened HMC"
        self.work = self.rounds * (30 * (entries + 20 * likelihood.y.size + self.head_size**2) + 1000 * size)

    def windows(self, warmup: int) -> list[int]:
        return np.diff(np.round(warmup * np.array([0, 0.1, 0.3, 0.7, 1]))).astype(int).tolist()

    def chain(self, rng: np.random.Generator) -> Chain:
        return _HmcChain(self, rng)


class _HmcChain(Chain):
    def __init__(self, sampler: HmcSampler, rng: np.random.Generator) -> None:
        self.sampler, self.rng, self.windows_left = sampler, rng, 3
        likelihood, head = sampler.likelihood, np.arange(sampler.head_size)
        height, size = likelihood.design.shape
        walker = sampler.target.walker(sampler.start.copy(), rng)
        gram, factor = np.empty((2, head.size, head.size))
        moves_tail, count = sampler.kind != "selective", np.array([head.size])
        self.metric = Metric(head, count, moves_tail, gram, np.empty(size), factor, np.empty(size), np.empty((3, size)))
        self.flight = new_flight(height, size, 20 if sampler.kind == "whole" else 300)
        self.walker, self.extras, self.history = walker, self._extras(walker), History(walker.u)
        self._set_metric(sampler.curvature, sampler.start**2)
        self.state = walker, likelihood.rows, np.empty(height), self.metric, self.flight, self.extras

    def _extras(self, walker: Walker) -> Extras:
        likelihood, kind = self.sampler.likelihood, self.sampler.kind
        height, size = likelihood.design.shape
        values, sweep = self.sampler.tiles, None
        tiles = None if values is None else Tiles(values, np.zeros(values.shape[2]), np.empty(size))
        self.sweep_chance = np.array([float(kind != "mixture")])
        if not likelihood.quadratic:
            sweep = MetropolisSweep(walker.u.copy(), self.sweep_chance)
        moves = sweep, self.sampler.swaps, stretch_for(walker, height), self.sampler.exchanges
        extras = Extras(None, *moves, None, None, None, tiles, self.sampler.rounds)
        if kind == "mixture":
            return extras._replace(lines=no_lines(height, size))
        if likelihood.quadratic:
            extras = extras._replace(sweep=GibbsSweep(likelihood.squares, np.empty(height), 1))
        if kind == "whole":
            radial = Radial(Stretch(np.empty((4, height)), np.empty(size)), np.ones(1))
            return extras._replace(radial=radial, whole=walker.prior)  # type: ignore[arg-type]
        stored = size if size <= _MOST_GRAM_COLUMNS else 0
        return extras._replace(selection=Selection(np.empty((stored, stored)), np.empty(height), np.zeros(height)))

    def _set_metric(self, curvature: Array, squares: Array) -> None:
        design, selection = self.sampler.likelihood.design, self.extras.selection
        curvature = np.maximum(curvature, 1e-10 * self.sampler.likelihood.weights)
        self.metric.diagonal[:] = design.squares(curvature)
        if selection is None:
            if self.metric.head.size < squares.size:
                self.metric.head[:] = self._best_informed(squares)
                design = design.take(self.metric.head)
            self.metric.gram[:] = design.gram(curvature)
        else:
            selection.curvature[:] = curvature
            if selection.gram.size:
                selection.gram[:] = design.gram(curvature)

    def _prior_variances(self, squares: Array) -> Array:
        """Over sigma^2, given the mean ``squares`` of u: heavy tails leave a large coefficient freer than most."""
        z = self.walker.z
        return 1 / np.maximum(self.sampler.target.ridge_at(z), 1e-300) + squares * np.exp(-2 * z[0])

    def _best_informed(self, squares: Array) -> Array:
        with np.errstate(over="ignore"):  # Beside a flat prior, infinite is the right answer.
            information = self.metric.diagonal * self._prior_variances(squares)
        return np.sort(np.argsort(-information, kind="stable")[: self.sampler.head_size])

    def _set_lines(self, lines: Lines) -> None:
        """Each is a column of the metric's inverse: how the other coefficients move, on average, with a slow one."""
        head, gram, history = self.metric.head, self.metric.gram, self.history
        ridge = 1 / self._prior_variances(history.mean_square())[head] + 1e-10 * np.diag(gram)
        for k, j in enumerate(history.slowest()):
            direction = lines.directions[k]
            if j in head:
                direction[head] = np.linalg.solve(gram + np.diag(ridge), head == j)
            else:
                direction[j] = 1
            direction /= direction[j]
            lines.changes[k] = self.sampler.likelihood.design.product(direction)
            lines.widths[k] = 6 * history.variance()[j] ** 0.5

    def advance(self, u: Array, records: Array, tuning: bool) -> None:
        _advance(*self.state, tuning, self.rng, u, records)
        if tuning:
            self.history.add(u)
        if self.sweep_chance[0]:  # Sweeps reach wherever a trajectory fails to.
            records[:, DIVERGED] *= -1

    def adapt(self) -> None:
        count = self.flight.tuning[TUNED]
        if (
            self.windows_left <= 1
            and self.flight.tuning[WORST_ERROR] > _WALL_ERROR
            and not self.sampler.likelihood.quadratic
        ):
            self.sweep_chance[0] = max(self.sweep_chance[0], _WALL_SWEEPS)
        self.flight.tuning[WORST_ERROR] = 0
        if self.windows_left and count:  # The last window only settles the step.
            self._set_metric(self.flight.curvature / count, self.history.mean_square())
            self.flight.curvature[:] = self.flight.tuning[TUNED] = 0
        if self.windows_left > 1:
            self.history = History(self.walker.u)
        elif not self.windows_left and self.extras.lines is not None and self.history.count >= _FEWEST_TO_JUDGE:
            self._set_lines(self.extras.lines)
        self.windows_left -= 1
