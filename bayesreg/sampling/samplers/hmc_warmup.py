"""Windowed adaptation of an HMC chain, in the manner of Stan's (Carpenter and others 2017).

Warm-up has four windows. A trajectory tunes its own step size throughout. The end of each window changes the kernel:

| After window | The kernel gets                                                                         |
|--------------|-----------------------------------------------------------------------------------------|
| 1, 2 and 3   | A new metric, from the window's mean curvature                                          |
| 1 or 2       | Slice steps for columns with extreme values, if the step size came out short            |
| 3            | Lines that move the family's parameters together, and more rounds if a strength is slow |
| 3 or 4       | An occasional coordinate sweep, if some trajectory had a large energy error             |
| 4            | A line for each of the coefficients that moved most slowly                              |

No change is made after warm-up, so the kept draws come from one Markov chain.
"""

import math

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.problem.likelihood import Likelihood
from bayesreg.problem.problem import Problem
from bayesreg.sampling.moves.base import Move
from bayesreg.sampling.moves.lines import History, lines_along
from bayesreg.sampling.moves.metric import set_head
from bayesreg.sampling.moves.parameters import decorrelate
from bayesreg.sampling.moves.sweeps import MetropolisSweep
from bayesreg.sampling.moves.walls import wall_sweep
from bayesreg.sampling.samplers.hmc_kernel import HmcKernel

_WINDOW_ENDS = np.array([0, 0.1, 0.3, 0.7, 1])  # As shares of the warm-up.
# The metric is dense on a "head" of the coefficients, and diagonal on the rest. The head has at least this many.
FEWEST_IN_HEAD = 100
_INFORMED = 0.05  # A further coefficient joins the head only if its prior variance is this share of its sampling one.
MOST_SELECTED = 300  # Under a sparse prior, so many coefficients at most are treated as large.
_SLOW_STRENGTH = 5.0  # An autocorrelation time, in draws.
ROUNDS_IF_SLOW = 4
_LARGE_ERROR = 10.0  # In energy. Such a trajectory is accepted about once in 20,000 times.
_SHARE_OF_SWEEPS = 0.05  # Of the draws, where sweeps are occasional.
_SHORT_STEP = 0.08  # In radians of a unit normal's orbit, so a quarter turn takes 20 steps.
# Columns with extreme values inflate the average curvature, so trajectories may run longer than the metric suggests.
_LONGEST_AMONG_WALLS = 5.5
_FEWEST_TO_JUDGE = 50  # Draws, for an autocorrelation.


def window_lengths(warmup: int) -> list[int]:
    return np.diff(np.round(warmup * _WINDOW_ENDS)).astype(int).tolist()


class Warmup:
    def __init__(self, problem: Problem, kernel: HmcKernel, curvature: Array) -> None:
        """``curvature`` is each row's at the start, and gives the first metric."""
        self.problem, self.kernel, self.rows, self.state = problem, kernel, kernel.likelihood, kernel.state
        self.window, self.history, self.parameter_draws = 0, History(self.state.u), list[Array]()
        self.base_chances, self.most_in_head = kernel.visit_chances.copy(), kernel.metric.head.size
        self.prominence = np.zeros(
            problem.size
        )  # Each coefficient's largest mean square so far, in sampling variances.
        self.wall_curvature = np.zeros(problem.size)  # What columns with extreme values add to the metric's diagonal.
        self._set_metric(curvature, self.state.u**2)

    def record(self, u: Array, z: Array) -> None:
        self.history.add(u)
        self.parameter_draws.append(z)

    def end_window(self) -> None:
        kernel, trajectory = self.kernel, self.kernel.trajectory
        self.window += 1
        # A quadratic loss has neither steep places nor walls, and sweeps in every round already deal with both.
        may_be_steep = not self.rows.quadratic and not kernel.sweeps_every_round
        if may_be_steep and self.window >= 3 and trajectory.worst_error > _LARGE_ERROR and not kernel.occasional_sweeps:
            kernel.occasional_sweeps = [MetropolisSweep(self.history.mean(), kernel.visit_chances, _SHARE_OF_SWEEPS)]
        trajectory.worst_error = 0
        if may_be_steep and self.window <= 2 and trajectory.log_angle < math.log(_SHORT_STEP):
            self._add_wall_sweep()
        if self.window <= 3 and trajectory.tuned:
            self._set_metric(trajectory.curvature / trajectory.tuned, self.history.mean_square())
            trajectory.curvature[:] = trajectory.tuned = 0
        if self.window == 3 and sum(map(len, self.parameter_draws)) >= _FEWEST_TO_JUDGE:
            self._adapt_to_parameters(np.concatenate(self.parameter_draws))
        if (self.base_chances < 1).any() and self.history.count:
            self._favour_the_prominent()
        if self.window == 4 and not kernel.sweeps_every_round and self.history.count >= _FEWEST_TO_JUDGE:
            kernel.slow_lines = self._slow_lines()
        self.parameter_draws = []
        if self.window <= 2:  # The slowest coefficients are judged on the last two windows together.
            self.history = History(self.state.u)

    def _set_metric(self, curvature: Array, squares: Array) -> None:
        """It is the loss's Hessian at this ``curvature`` of the rows. ``squares`` are the mean squares of u."""
        rows, metric, selection = self.rows, self.kernel.metric, self.kernel.selection
        curvature = np.maximum(curvature, 1e-10 * rows.weights)

        def gram(part: Likelihood) -> Array:
            if rows.family.row_by_row:
                return part.design.gram(curvature)
            return np.mean([part.hessian(rows.at(u)) for u in self.history.recent], axis=0)

        added = self.wall_curvature + self._bound_curvature()
        metric.diagonal[:] = rows.design.squares(curvature) + added
        if selection is None:
            is_partial = metric.head.size < squares.size
            if is_partial:
                set_head(metric, self._best_informed(squares))
            metric.gram[:] = gram(rows.take(metric.head) if is_partial else rows)
            metric.gram.flat[:: metric.head.size + 1] += added[metric.head]
        else:
            selection.curvature[:] = curvature
            if selection.gram.size:
                selection.gram[:] = gram(rows) + np.diag(added)

    def _bound_curvature(self) -> Array | float:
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
        return np.minimum((self.problem.prior_variances(parameters.z) + squares) * parameters.noise_precision, 1e300)

    def _best_informed(self, squares: Array) -> Array:
        with np.errstate(over="ignore"):  # Beside a flat prior, infinite is the right answer.
            information = self.kernel.metric.diagonal * self._prior_variances(squares)
        count = min(max(np.count_nonzero(information > _INFORMED), FEWEST_IN_HEAD), self.most_in_head)
        return np.sort(np.argsort(-information, kind="stable")[:count])

    def _add_wall_sweep(self) -> None:
        if self.kernel.wall_sweeps:
            return
        sigma, variances = math.exp(self.state.parameters.log_sigma), self._prior_variances(np.zeros(self.problem.size))
        sweep, self.wall_curvature = wall_sweep(self.rows.design.largest(), variances, sigma)
        if sweep.columns.size:
            self.kernel.wall_sweeps = [sweep]
            self.kernel.trajectory.longest = _LONGEST_AMONG_WALLS

    def _adapt_to_parameters(self, z: Array) -> None:
        """The columns of ``z`` are the family's learned parameters, and then the strengths."""
        of_family = self.problem.parameters.of_family
        decorrelate(self.state, self.kernel.conditionals, z[:, :of_family])
        if self.rows.design.is_sparse and not self.kernel.sweeps_every_round and _any_is_slow(z[:, of_family:]):
            self.kernel.extra_rounds = ROUNDS_IF_SLOW - 1

    def _favour_the_prominent(self) -> None:
        """Among thousands of columns a few take turns to be large, and the strength waits on them. So every sweep
        visits those that have been largest."""
        np.maximum(self.prominence, self.history.mean_square() * self.kernel.metric.diagonal, out=self.prominence)
        self.prominence[: self.problem.free] = np.inf
        self.kernel.visit_chances[:] = self.base_chances
        self.kernel.visit_chances[np.argsort(-self.prominence, kind="stable")[:MOST_SELECTED]] = 1

    def _slow_lines(self) -> list[Move]:
        """Each is a column of the metric's inverse: how the other coefficients move, on average, with a slow one."""
        head, gram, history = self.kernel.metric.head, self.kernel.metric.gram, self.history
        ridge = 1 / self._prior_variances(history.mean_square())[head] + 1e-10 * np.diag(gram)
        slowest = history.slowest()
        directions = np.zeros((slowest.size, self.problem.size))
        for direction, j in zip(directions, slowest, strict=True):
            if j in head:
                direction[head] = np.linalg.solve(gram + np.diag(ridge), head == j)
            else:
                direction[j] = 1
            direction /= direction[j]
        return lines_along(list(directions), 6 * history.variance()[slowest] ** 0.5, self.rows.design)


def _any_is_slow(strengths: Array) -> bool:
    """A strength and the many levels that the data barely touch hold each other back, whichever is moved first.

    With lag-one autocorrelation r, the autocorrelation time is about (1 + r) / (1 - r), and 1 - r is half the mean
    squared jump over the variance.
    """
    jumps = np.mean(np.diff(strengths, axis=0) ** 2, axis=0)
    return bool(np.any(4 * strengths.var(axis=0) > (_SLOW_STRENGTH + 1) * jumps))
