"""Whitened Hamiltonian Monte Carlo, for any likelihood and priors, with the other moves that a prior asks for.

Under a prior that offers SELECTION, sweeps and swaps decide which coefficients are large, and trajectories move only
those. With thousands of columns and few rows, a draw is many short rounds, whose sweeps favour the prominent columns.
Under a prior that offers a GRADIENT in place of a mixture, sweeps and radial steps join the trajectories.
``hmc_warmup`` tunes each chain, and adds the moves that only some posteriors need.
"""

import numpy as np

from bayesreg.core.capabilities import Capability, require
from bayesreg.guards.arguments import Array
from bayesreg.matrices.sparse import SparseDesign
from bayesreg.sampling.moves.base import Move, RefreshVariances
from bayesreg.sampling.moves.interweaving import interweaving, radial_steps
from bayesreg.sampling.moves.lines import lines_along, passing_directions
from bayesreg.sampling.moves.metric import Metric, SelectHead
from bayesreg.sampling.moves.null_space import find_null_space
from bayesreg.sampling.moves.parameters import given_coefficients
from bayesreg.sampling.moves.quantiles import quantile_steps
from bayesreg.sampling.moves.scores import choose_score, tile_values
from bayesreg.sampling.moves.swaps import find_swaps
from bayesreg.sampling.moves.sweeps import GibbsSweep, MetropolisSweep
from bayesreg.sampling.moves.trajectory import Trajectory
from bayesreg.sampling.samplers.base import Chain, MoveChain, Sampler
from bayesreg.sampling.samplers.hmc_kernel import HmcKernel
from bayesreg.sampling.samplers.hmc_warmup import FEWEST_IN_HEAD, MOST_SELECTED, ROUNDS_IF_SLOW, Warmup, window_lengths
from bayesreg.sampling.target import Target

_MOST_GRAM_COLUMNS = 1500  # Up to here a chain keeps the whole Hessian, of 18 MB, from which to take any head's.
# From this many columns, a draw under a sparse prior is so many short rounds, whose sweeps visit this share of them.
_MANY_TO_SELECT, _SHORT_ROUNDS, _RARE_VISITS = 2000, 16, 0.125
_MOST_PASSING = 30  # Columns that are tried for lines against a random effect.
_LITTLE_WORK = 3e6  # Operations, for a draw of under a millisecond.
_NULL_SPACE_REPEATS = 3  # The variances hold u back too, and cost far less than a trajectory, so the two alternate.


class HmcSampler(Sampler):
    warmup = 300

    def __init__(self, target: Target, head: int | None = None) -> None:
        problem, self.target = target.problem, target
        self.likelihood = likelihood = problem.likelihood.for_many_passes
        design, mixtures = likelihood.design, target.blocks_offering(Capability.SCALE_MIXTURE)
        self.by_gradient = [number for number in range(len(problem.blocks)) if number not in mixtures]
        for number in self.by_gradient:
            require("HMC, without a scale mixture,", [Capability.GRADIENT], problem.priors[number])
        self.curvature = likelihood.at(target.ridge_mode).curvature
        self.swaps = find_swaps(target, design, self.curvature)
        self.mobile = np.ones(problem.size)
        for number in target.blocks_offering(Capability.SELECTION):
            self.mobile[problem.blocks[number].span] = 0
        if head is None:  # As large as can be factored for the price of a trajectory.
            head = MOST_SELECTED if self.swaps else max(FEWEST_IN_HEAD, int((1000 * design.entries) ** (1 / 3)))
        self.head_size = min(head, problem.size)
        self.mobile[: problem.free] = self.mobile[problem.free :].any()
        self.null_space: list[Move] = []
        unbounded_normal = not self.by_gradient and not problem.lower.size  # Given the latent variables.
        if isinstance(design, SparseDesign) and unbounded_normal and (draws := find_null_space(design)).steps.size:
            self.null_space = _NULL_SPACE_REPEATS * [draws, RefreshVariances()]
        self.passing: list[Array] = []
        covariances = target.blocks_offering(Capability.COVARIANCE_PENALTY)
        for span in (problem.blocks[number].span for number in covariances if self.head_size < problem.size):
            others = np.delete(np.arange(problem.size), span)[:_MOST_PASSING]
            self.passing += passing_directions(design, span, others)
        self.tiles = None if self.swaps else tile_values(likelihood)
        self.always_sweeps = bool(self.swaps or self.by_gradient)
        self.rounds, self.name = (3, "sweeps and whitened HMC") if self.always_sweeps else (1, "whitened HMC")
        self.rare_visits = 1.0
        if (
            self.swaps
            and not likelihood.quadratic
            and not self.by_gradient
            and problem.size > max(_MANY_TO_SELECT, 10 * likelihood.shape[0])
        ):
            self.rounds, self.rare_visits = _SHORT_ROUNDS, _RARE_VISITS
        passes = 30 * (design.entries + 20 * likelihood.offset.size + self.head_size**2)
        self.work = self.rounds * self.rare_visits * (passes + 1000 * problem.size)
        # A few correlated columns may carry an effect, or many share it, and a strength passes slowly between the two.
        if target.learns_strength and self.work < _LITTLE_WORK and any(swaps.signs.size for swaps in self.swaps):
            self.rounds, self.work = ROUNDS_IF_SLOW * self.rounds, ROUNDS_IF_SLOW * self.work

    def windows(self, warmup: int) -> list[int]:
        return window_lengths(warmup)

    def chain(self, rng: np.random.Generator) -> Chain:
        kernel = self._kernel(rng)
        return _HmcChain(kernel, Warmup(self.target.problem, kernel, self.curvature))

    def _kernel(self, rng: np.random.Generator) -> HmcKernel:
        target, likelihood, (height, size) = self.target, self.likelihood, self.likelihood.shape
        state, metric = target.state(likelihood, target.ridge_mode.copy(), rng), Metric.of(self.head_size, self.mobile)
        trajectory = Trajectory.of(state, metric, choose_score(likelihood, self.tiles, metric), self.by_gradient)
        chances, selection = np.where(self.mobile, 1, self.rare_visits), None
        if self.swaps:
            stored = size if size <= _MOST_GRAM_COLUMNS else 0
            selection = SelectHead(metric, np.empty((stored, stored)), np.empty(height), np.zeros(height))

        moves = radial_steps(state, self.by_gradient)
        if self.always_sweeps and likelihood.quadratic:
            moves.append(GibbsSweep(likelihood.squares, np.empty(height)))
        elif self.always_sweeps:
            moves.append(MetropolisSweep(state.u.copy(), chances))
        moves += [*self.swaps, *given_coefficients(state, target.directions, likelihood.family.loss_has_parameters)]
        moves += quantile_steps(target, state) + lines_along(
            self.passing, np.ones(len(self.passing)), likelihood.design
        )
        repeats = 4 if self.rare_visits < 1 else 1  # Thousands of coefficients pin a strength unless they follow it.
        moves += [RefreshVariances(), *interweaving(target, state, repeats), *self.null_space]
        return HmcKernel(
            likelihood=likelihood,
            state=state,
            metric=metric,
            trajectory=trajectory,
            selection=selection,
            conditionals=moves,
            rounds=self.rounds,
            sweeps_every_round=self.always_sweeps,
            visit_chances=chances,
        )


class _HmcChain(MoveChain):
    def __init__(self, kernel: HmcKernel, warmup: Warmup) -> None:
        super().__init__(warmup.problem, kernel.state, kernel.moves())
        self.kernel, self.warmup = kernel, warmup

    def advance(self, u: Array, z: Array, diverged: Array, tuning: bool) -> None:
        super().advance(u, z, diverged, tuning)
        if tuning:
            self.warmup.record(u, z)
        if self.kernel.has_sweeps:  # They reach where a trajectory diverges, so the sign marks that as harmless.
            diverged *= -1

    def adapt(self) -> None:
        self.warmup.end_window()
        self.moves = self.kernel.moves()
