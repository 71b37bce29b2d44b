"""Two ways in which a prior decides an answer that seems to come from the data."""

import math

import numpy as np
from scipy import sparse

from bayesreg.analysis.checks.observations import Observations
from bayesreg.analysis.checks.residuals import Residuals, left_over, normal_tails
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import Matrix, as_dense
from bayesreg.inputs.encoding import Encoding
from bayesreg.records.findings import Finding

_MOST_STEPS, _PERMUTATIONS = 30, 100
_ABSORBED = 2 / 3


def dictated_sigma(residuals: Residuals, sigma: Array, dispersion: Finding) -> Finding:
    """For a fixed penalty that is stated relative to sigma, and so makes the coefficients' size evidence about it.

    The figure is the mean leverage: the share of the rows' degrees of freedom that the fit uses up. It is a problem
    if few are left and sigma's interval is 1.5 times narrower than they allow (sd(log sigma) = 1 / sqrt(2 df)), or if
    the residuals contradict sigma.
    """
    used = float(residuals.leverage @ residuals.shares)
    allowed = 1 / math.sqrt(2 * max(residuals.count * (1 - used), 1))
    narrowing = allowed / max(float(np.log(sigma[:: sigma.size // 500 + 1]).std()), 1e-9)
    large = (used >= _ABSORBED and narrowing >= 1.5) or dispersion.problem
    details = {"sigma": np.quantile(sigma, [0.5, 0.025, 0.975]).tolist()} if large else {}
    return Finding("sigma", used, math.nan, math.nan, large, max(math.log(narrowing), dispersion.harm), details)


def shrinkage_bias(
    residuals: Residuals, rows: Observations, coef: Array, free: Array, intercept: bool, encoding: Encoding
) -> Finding | None:
    """How far shrinking the other columns has moved the worst of the ``free`` ones (Hahn and others 2018).

    With d the part of a column x that the others do not explain, d'(y - mean) / d'Wx is the step to its debiased
    estimate (Zhang and Zhang 2014), which for few columns is the unpenalised one. If the prior is right, the step is
    noise, and the test is Hausman's. ``coef`` has the draws (draws, p). It matters from one posterior sd.
    """
    shares, draws = residuals.shares, len(residuals.z)
    # The errors are the scores times sigma^2, as are these weights times the information.
    variance = residuals.variance.sum(axis=0) / draws
    weights = shares * (variance if residuals.zero is not None else rows.size)
    own = as_dense(rows.X[:, free])
    apart = _unexplained(rows.X, free, weights, intercept)
    slopes = np.asarray(rows.X.T @ (weights[:, None] * apart))  # Of d'(mean) in each coefficient.
    slope = slopes[free, np.arange(free.size)]
    known = slope > 1e-3 * (weights @ (own - intercept * (weights @ own) / weights.sum()) ** 2)
    if not known.any():  # Each is a combination of the other columns, so that nothing but the prior can settle it.
        return None
    moved = coef @ slopes
    # The average over all the draws, from that over the few that made the residuals.
    sampled = residuals.eta.sum(axis=0) / draws - rows.offset - rows.X @ coef.mean(axis=0)  # d is blind to a constant.
    score = (residuals.error.sum(axis=0) / draws * shares + weights * sampled) @ apart
    noise = (variance * shares**2) @ apart**2 + 1e-300
    noise_left = noise * left_over(moved.var(axis=0) / noise, len(coef))
    statistic = np.where(known, score / np.sqrt(noise_left), 0)
    j = int(np.argmax(np.abs(statistic)))
    estimate, sd, step = float(coef[:, free[j]].mean()), float(coef[:, free[j]].std()), float(score[j] / slope[j])
    in_sds = abs(step) / sd if sd else 0.0
    # A random effect predicts any column that is constant in its groups, and its learned spread allows for that.
    plain = ~encoding.has_own_prior
    details = {"column": encoding.names[free[j]], "sds": in_sds}
    p_value, large = normal_tails(float(statistic[j]), int(known.sum())), in_sds >= 1
    is_wide = 2 * plain.sum() > shares.size
    if is_wide and (predicted := _chance_of_predicting(rows.X, plain, free, j)) < min(p_value, 0.01):
        p_value, large = predicted * free.size, True  # Hausman's test has little power without a fit free of the prior.
    return Finding("shrinkage bias", estimate, estimate + step, p_value, large, math.log1p(in_sds**2) / 2, details)


def _chance_of_predicting(X: Matrix, plain: Array, free: Array, j: int) -> float:
    """That unrelated ``plain`` columns would correlate as much with the j-th of the ``free`` ones.

    The statistic is the sum of the correlations' fourth powers, which a few related columns raise as well as many.
    """
    own = np.column_stack([np.ones(X.shape[0]), as_dense(X[:, np.delete(free, j)])])
    x, rng = as_dense(X[:, [free[j]]])[:, 0], np.random.default_rng(0)
    x = x - own @ np.linalg.lstsq(own, x, rcond=None)[0]
    shuffled = np.column_stack([x, *(rng.permutation(x) for _ in range(_PERMUTATIONS))]) / np.linalg.norm(x)
    variance = np.asarray((X * X).mean(axis=0)).ravel() - np.asarray(X.mean(axis=0)).ravel() ** 2
    variance[free] = variance[~plain] = 0
    logs = np.log(
        np.sum((X.T @ shuffled)[variance > 1e-12] ** 4 / variance[variance > 1e-12, None] ** 2, axis=0) + 1e-300
    )
    return normal_tails(max(logs[0] - logs[1:].mean(), 0) / (logs[1:].std() + 1e-12)) / 2


def _unexplained(X: Matrix, columns: Array, weights: Array, intercept: bool) -> Array:
    """The residuals (rows, columns) of each of these columns on all the others, by conjugate gradients.

    With over half as many columns as rows, a ridge keeps them from explaining everything.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    rows, count = X.shape
    weights = weights / weights.sum()
    mean = X.T @ weights * intercept
    squares = X.power(2).T @ weights if sparse.issparse(X) else np.einsum("ij,ij,i->j", X, X, weights)
    variance = squares - mean**2
    scale = np.where(variance > 1e-12 * squares, np.maximum(variance, 1e-300) ** -0.5, 0)
    ridge = 0.25 * count / rows * (2 * count > rows)

    def residual(j: int) -> Array:
        """x - Z b, where (Z'WZ + ridge) b = Z'Wx, and Z has the other columns, standardised."""
        x, others = as_dense(X[:, [j]])[:, 0] - mean[j], np.where(np.arange(count) == j, 0, scale)
        Z = LinearOperator(X.shape, lambda b: X @ (others * b) - mean @ (others * b), dtype=float)
        gram = LinearOperator((count, count), lambda b: others * (X.T @ (weights * (Z @ b))) + ridge * b, dtype=float)
        tolerance = math.sqrt(1e-5 * abs(variance[j])) + 1e-300
        b, _ = cg(gram, others * (X.T @ (weights * x)), rtol=0, atol=tolerance, maxiter=_MOST_STEPS)
        return x - Z @ b

    return np.column_stack([residual(j) for j in columns])
