"""The solver needs nothing of a loss but ``SmoothLoss``."""

import math
from typing import NamedTuple

import numpy as np
from numpy.testing import assert_allclose

import bayesreg as br
from bayesreg.optimize.gram_step import minimise_with_gram
from bayesreg.optimize.loss import Policy, SmoothLoss
from bayesreg.optimize.working_set import WorkingSetSolver, elastic_net


class Derivatives(NamedTuple):
    loss: float
    gradient: np.ndarray
    hessian: np.ndarray


class FunctionLoss(SmoothLoss):
    """Knows only a function that returns the value, gradient and Hessian."""

    quadratic = False
    policy = Policy(True, 0, 0.3, 0.0, 4, 2, math.inf, 0.5 ** np.arange(40), 1e-13)

    def __init__(self, function, size):
        self.function = function
        self.norms = np.sqrt(np.diag(function(np.zeros(size)).hessian))

    def at(self, u):
        return self.function(u)

    def at_working_set(self, u):
        return self.function(np.eye(self.norms.size)[:, self.working_set] @ u)

    def residual_norm(self, point):
        return 1.0

    def score(self, point):
        return -point.gradient

    def step_accuracy(self, violation, tolerance):
        return 0.3 * tolerance

    def newton_target(self, point, u, score, ridge, terms, accuracy):
        hessian = point.hessian[np.ix_(self.working_set, self.working_set)] + np.diag(ridge)
        return minimise_with_gram(hessian, score, u, terms, accuracy)

    def is_unique(self, factor, u, loose):
        return True


def test_a_loss_without_rows_reaches_the_same_mode(rng):
    X = rng.normal(0, 0.3, (200, 40))
    y = rng.poisson(np.exp(X[:, :8].sum(axis=1)))

    def poisson(u):
        mean = np.exp(X @ u)
        return Derivatives(mean.sum() - y @ X @ u, X.T @ (mean - y), X.T @ (mean[:, None] * X))

    solver = WorkingSetSolver(FunctionLoss(poisson, 40), np.ones(40), np.zeros(40))
    solution = solver.solve(elastic_net(l1=8.0))
    expected = br.Model(X, y, br.Laplace(8.0), "poisson", intercept=False).map().coef
    assert 4 < np.count_nonzero(expected) < 40
    assert_allclose(solution.u, expected, atol=1e-8)
    assert np.array_equal(solution.u == 0, expected == 0)
