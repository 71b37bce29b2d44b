"""Whitened Hamiltonian Monte Carlo, for any likelihood and prior, with the other moves that a prior asks for.

Under a "selective" prior, sweeps and swaps decide which coefficients are large, and trajectories move only those.
Under a "whole" one, sweeps and radial moves join trajectories that follow the prior's own force.
Under any other, a chain whose warm-up meets a wall too steep for its step adds an occasional sweep.
"""

from typing import NamedTuple

import numpy as np

from bayesreg.arguments import Array
from bayesreg.compiled import kernel
from bayesreg.data.likelihood import Rows
from bayesreg.data.sparse import SparseDesign
from bayesreg.priors.interfaces import WholeState
from bayesreg.sampling.base import DIVERGED, Chain, Sampler, Target, Walker
from bayesreg.sampling.exchanges import find_exchanges
from bayesreg.sampling.metric import Metric, Selection, select_head
from bayesreg.sampling.scale_moves import Radial, Stretch, move_scales_given_coefficients, stretch_for
from bayesreg.sampling.swaps import find_swaps
from bayesreg.sampling.sweep import GibbsSweep, MetropolisSweep, Move, apply_if_any
from bayesreg.sampling.tiles import Tiles, tile_values
from bayesreg.sampling.trajectory import TUNED, WORST_ERROR, Flight, fly, new_flight, tune

_MOST_GRAM_COLUMNS = 1500
_MOST_SELECTED = 300
_WALL_ERROR = 10.0
_WALL_SWEEPS = 0.1


class Extras(NamedTuple):
    """Each is None unless the prior needs it."""

    radial: Move | None
    sweep: Move | None
    swaps: Move | None
    stretch: Move | None
    exchanges: Move | None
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
        for _ in range(extras.rounds):
            apply_if_any(extras.radial, walker, rows, eta, tuning, rng)
            apply_if_any(extras.sweep, walker, rows, eta, tuning, rng)
            apply_if_any(extras.swaps, walker, rows, eta, tuning, rng)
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
            records[draw, DIVERGED] = error > 1000.0
        walker.record(u[draw], records[draw])


class HmcSampler(Sampler):
    warmup = 300

    def __init__(self, target: Target, head: int | None = None) -> None:
        self.target, self.kind = target, target.scales.prior._sampling
        likelihood, size = target.problem.likelihood, target.problem.size
        self.likelihood = likelihood = likelihood.compressed if likelihood.worth_compressing else likelihood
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
        self.squares = np.zeros(size)  # Of u, summed over the warm-up window.
        self.flight = new_flight(height, size, 20 if sampler.kind == "whole" else 300)
        self.extras, self.z = self._extras(walker), walker.z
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
        extras = Extras(None, *moves, None, None, tiles, self.sampler.rounds)
        if kind == "mixture":
            return extras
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

    def _best_informed(self, squares: Array) -> Array:
        """Where the data most outweigh the prior. Heavy tails leave a large coefficient freer than most."""
        sampler, z = self.sampler, self.z
        with np.errstate(over="ignore"):  # Beside a flat prior, infinite is the right answer.
            variance = 1 / np.maximum(sampler.target.ridge_at(z), 1e-300) + squares * np.exp(-2 * z[0])
            return np.sort(np.argsort(-self.metric.diagonal * variance, kind="stable")[: sampler.head_size])

    def advance(self, u: Array, records: Array, tuning: bool) -> None:
        _advance(*self.state, tuning, self.rng, u, records)
        if tuning:
            self.squares += self.sampler.rounds * np.square(u).sum(axis=0)
        if self.sweep_chance[0]:  # Sweeps reach wherever a trajectory fails to.
            records[:, DIVERGED] = 0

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
            self._set_metric(self.flight.curvature / count, self.squares / count)
            self.flight.curvature[:] = self.squares[:] = self.flight.tuning[TUNED] = 0
        self.windows_left -= 1
