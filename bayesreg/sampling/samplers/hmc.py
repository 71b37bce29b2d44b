"""Whitened Hamiltonian Monte Carlo, for any likelihood and priors, with the other moves that a prior asks for.

Under a prior that offers SELECTION, sweeps and swaps decide which coefficients are large, and trajectories move only
those. With thousands of columns and few rows, a draw is many short rounds, whose sweeps favour the prominent columns.
Under a prior that offers a GRADIENT in place of a mixture, sweeps and radial steps join the trajectories.
Otherwise, if warm-up sees an energy error over 10, 5% of iterations add a coordinate sweep; and the coefficients that
warm-up moved worst get lines of their own. If the step comes out short, columns with far values get slice steps. On a
sparse design, a draw takes several rounds of moves if a strength proved slow.
"""

import math

import numpy as np

from bayesreg.arguments import Array
from bayesreg.core.capabilities import Capability, require
from bayesreg.matrices.sparse import SparseDesign
from bayesreg.problem.likelihood import Likelihood
from bayesreg.sampling.moves.base import Move, RefreshPredictor, RefreshVariances
from bayesreg.sampling.moves.interweaving import interweaving, radial_steps
from bayesreg.sampling.moves.lines import History, lines_along
from bayesreg.sampling.moves.metric import Metric, SelectHead, set_head
from bayesreg.sampling.moves.null_space import find_null_space
from bayesreg.sampling.moves.parameters import decorrelate, given_coefficients
from bayesreg.sampling.moves.scores import choose_score, tile_values
from bayesreg.sampling.moves.swaps import find_swaps
from bayesreg.sampling.moves.sweeps import GibbsSweep, MetropolisSweep
from bayesreg.sampling.moves.trajectory import Trajectory
from bayesreg.sampling.moves.walls import wall_sweep
from bayesreg.sampling.samplers.base import Chain, MoveChain, Sampler
from bayesreg.sampling.target import Target

_MOST_GRAM_COLUMNS = 1500
_MOST_SELECTED = 300
_MANY_TO_SELECT, _SHORT_ROUNDS, _RARE_VISITS = 2000, 16, 0.125
_FEWEST_IN_HEAD = 100
_INFORMED = 0.05  # Beyond those, a column's prior variance must be this share of its sampling one.
_SLOW_STRENGTH, _ROUNDS_IF_SLOW = 5.0, 4  # The first is an autocorrelation time.
_LITTLE_WORK = 3e6  # A draw of under a millisecond.
_LARGE_ERROR, _SHARE_OF_SWEEPS = 10.0, 0.05
_SHORT_STEP = 0.08  # A quarter turn then takes 20.
_LONGEST_AMONG_WALLS = 5.5  # They add more to the mean curvature than they take from the spread.
_FEWEST_TO_JUDGE = 50  # Draws, for an autocorrelation.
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
            head = _MOST_SELECTED if self.swaps else max(_FEWEST_IN_HEAD, int((1000 * design.entries) ** (1 / 3)))
        self.head_size = min(head, problem.size)
        self.mobile[: problem.free] = self.mobile[problem.free :].any()
        self.null_space: list[Move] = []
        unbounded_normal = not self.by_gradient and not problem.lower.size  # Given the latent variables.
        if isinstance(design, SparseDesign) and unbounded_normal and (draws := find_null_space(design)).steps.size:
            self.null_space = _NULL_SPACE_REPEATS * [draws, RefreshVariances()]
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
            self.rounds, self.work = _ROUNDS_IF_SLOW * self.rounds, _ROUNDS_IF_SLOW * self.work

    def windows(self, warmup: int) -> list[int]:
        return np.diff(np.round(warmup * np.array([0, 0.1, 0.3, 0.7, 1]))).astype(int).tolist()

    def chain(self, rng: np.random.Generator) -> Chain:
        return _HmcChain(self, rng)


def _any_is_slow(strengths: Array) -> bool:
    """A strength and the many levels that the data barely touch hold each other back, whichever is moved first.

    With lag-one autocorrelation r, the autocorrelation time is about (1 + r) / (1 - r), and 1 - r is half the mean
    squared jump over the variance.
    """
    jumps = np.mean(np.diff(strengths, axis=0) ** 2, axis=0)
    return bool(np.any(4 * strengths.var(axis=0) > (_SLOW_STRENGTH + 1) * jumps))


class _HmcChain(MoveChain):
    def __init__(self, sampler: HmcSampler, rng: np.random.Generator) -> None:
        target, likelihood, (height, size) = sampler.target, sampler.likelihood, sampler.likelihood.shape
        self.state = state = target.state(likelihood, target.ridge_mode.copy(), rng)
        self.sampler, self.windows_left, self.history = sampler, 3, History(state.u)
        self.visited: list[Array] = []  # By z, in this window.
        self.metric = metric = Metric.of(sampler.head_size, sampler.mobile)
        score = choose_score(likelihood, sampler.tiles, metric)
        self.trajectory = Trajectory.of(state, metric, score, sampler.by_gradient)
        self.sweeps, self.stiffness = sampler.always_sweeps, np.zeros(size)
        self.chances, self.prominence = np.where(sampler.mobile, 1, sampler.rare_visits), np.zeros(size)
        self.selection, stored = None, size if size <= _MOST_GRAM_COLUMNS else 0
        if sampler.swaps:
            self.selection = SelectHead(metric, np.empty((stored, stored)), np.empty(height), np.zeros(height))
        self._set_metric(sampler.curvature, state.u**2)

        moves = radial_steps(state, sampler.by_gradient)
        if self.sweeps and likelihood.quadratic:
            moves.append(GibbsSweep(likelihood.squares, np.empty(height)))
        elif self.sweeps:
            moves.append(MetropolisSweep(state.u.copy(), self.chances))
        moves += [*sampler.swaps, *given_coefficients(state, target.directions, likelihood.family.loss_has_parameters)]
        repeats = 4 if sampler.rare_visits < 1 else 1  # Thousands of coefficients pin a strength unless they follow it.
        moves += [RefreshVariances(), *interweaving(target, state, repeats), *sampler.null_space]
        moves += [self.selection, self.trajectory] if self.selection else [self.trajectory]
        self.round = moves
        super().__init__(target.problem, state, [RefreshPredictor(16), *sampler.rounds * moves])

    def _set_metric(self, curvature: Array, squares: Array) -> None:
        rows, selection = self.sampler.likelihood, self.selection
        curvature = np.maximum(curvature, 1e-10 * rows.weights)

        def gram(part: Likelihood) -> Array:
            if rows.family.row_by_row:
                return part.design.gram(curvature)
            return np.mean([part.hessian(rows.at(u)) for u in self.history.recent], axis=0)

        stiffness = self.stiffness + self._pressure()
        self.metric.diagonal[:] = rows.design.squares(curvature) + stiffness
        if selection is None:
            if self.metric.head.size < squares.size:
                set_head(self.metric, self._best_informed(squares))
            self.metric.gram[:] = gram(rows.take(self.metric.head) if self.metric.head.size < squares.size else rows)
            self.metric.gram.flat[:: self.metric.head.size + 1] += stiffness[self.metric.head]
        else:
            selection.curvature[:] = curvature
            if selection.gram.size:
                selection.gram[:] = gram(rows) + np.diag(stiffness)

    def _pressure(self) -> Array | float:
        """A coefficient that keeps near a bound has a spread about as small as its distance from it."""
        state = self.state
        if not state.lower.size:
            return 0.0
        u = self.history.mean() if self.history.count else state.u
        distance = np.maximum(np.minimum(u - state.lower, state.upper - u), 1e-100)
        return 0.5 / state.parameters.noise_precision / distance**2

    def _prior_variances(self, squares: Array) -> Array:
        """Over sigma^2, given the mean ``squares`` of u: heavy tails leave a large coefficient freer than most."""
        parameters = self.state.parameters
        variances = self.sampler.target.problem.prior_variances(parameters.z)
        return np.minimum((variances + squares) * parameters.noise_precision, 1e300)

    def _best_informed(self, squares: Array) -> Array:
        with np.errstate(over="ignore"):  # Beside a flat prior, infinite is the right answer.
            information = self.metric.diagonal * self._prior_variances(squares)
        count = min(max(np.count_nonzero(information > _INFORMED), _FEWEST_IN_HEAD), self.sampler.head_size)
        return np.sort(np.argsort(-information, kind="stable")[:count])

    def _lines(self) -> list[Move]:
        """Each is a column of the metric's inverse: how the other coefficients move, on average, with a slow one."""
        head, gram, history = self.metric.head, self.metric.gram, self.history
        ridge = 1 / self._prior_variances(history.mean_square())[head] + 1e-10 * np.diag(gram)
        slowest = history.slowest()
        directions = np.zeros((slowest.size, self.state.u.size))
        for direction, j in zip(directions, slowest, strict=True):
            if j in head:
                direction[head] = np.linalg.solve(gram + np.diag(ridge), head == j)
            else:
                direction[j] = 1
            direction /= direction[j]
        return lines_along(list(directions), 6 * history.variance()[slowest] ** 0.5, self.sampler.likelihood.design)

    def _favour_the_prominent(self) -> None:
        """Among thousands of columns a few take turns to be large, and the strength waits on them."""
        np.maximum(self.prominence, self.history.mean_square() * self.metric.diagonal, out=self.prominence)
        self.prominence[: self.sampler.target.problem.free] = np.inf
        self.chances[:] = np.where(self.sampler.mobile, 1, self.sampler.rare_visits)
        self.chances[np.argsort(-self.prominence, kind="stable")[:_MOST_SELECTED]] = 1

    def _mind_walls(self) -> None:
        sigma, variances = math.exp(self.state.parameters.log_sigma), self._prior_variances(0 * self.stiffness)
        sweep, self.stiffness = wall_sweep(self.sampler.likelihood.design.largest(), variances, sigma)
        if sweep.columns.size:
            self.moves.insert(-1, sweep)
            self.trajectory.longest = _LONGEST_AMONG_WALLS

    def advance(self, u: Array, z: Array, diverged: Array, tuning: bool) -> None:
        super().advance(u, z, diverged, tuning)
        if tuning:
            self.history.add(u)
            self.visited.append(z)
        if self.sweeps:  # They reach where a trajectory fails to.
            diverged *= -1

    def adapt(self) -> None:
        trajectory, family = self.trajectory, self.sampler.likelihood.family
        steep = self.windows_left <= 1 and trajectory.worst_error > _LARGE_ERROR
        if steep and not self.sweeps and not self.sampler.likelihood.quadratic:
            self.moves.insert(1, MetropolisSweep(self.history.mean(), self.chances, _SHARE_OF_SWEEPS))
            self.sweeps = True
        trajectory.worst_error = 0
        cramped = self.windows_left >= 2 and trajectory.log_angle < math.log(_SHORT_STEP) and not self.stiffness.any()
        if cramped and not self.sampler.always_sweeps and not self.sampler.likelihood.quadratic:
            self._mind_walls()
        if self.windows_left and trajectory.tuned:  # The last window only settles the step.
            self._set_metric(trajectory.curvature / trajectory.tuned, self.history.mean_square())
            trajectory.curvature[:] = trajectory.tuned = 0
        if self.windows_left == 1 and sum(map(len, self.visited)) >= _FEWEST_TO_JUDGE:
            z, of_family = np.concatenate(self.visited), sum(row.learned for row in family.parameters)
            decorrelate(self.state, self.moves, z[:, :of_family])
            if self.sampler.likelihood.design.is_sparse and not self.sampler.always_sweeps:
                self.moves += _any_is_slow(z[:, of_family:]) * (_ROUNDS_IF_SLOW - 1) * self.round
        if self.sampler.rare_visits < 1 and self.history.count:
            self._favour_the_prominent()
        self.visited = []
        if self.windows_left > 1:
            self.history = History(self.state.u)
        elif not self.windows_left and not self.sampler.always_sweeps and self.history.count >= _FEWEST_TO_JUDGE:
            self.moves[1:1] = self._lines()  # Before the variances are refreshed.
        self.windows_left -= 1
