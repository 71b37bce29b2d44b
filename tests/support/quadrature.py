"""Posterior moments of tiny models on a grid over the intercept, the coefficients and the logs of sampled scales."""

import numpy as np

from tests.support.reference import FAMILY_LAWS, absolute_strengths, draws_of, law_of, scales_of, standard_errors

_NODES = {1: 200, 2: 80, 3: 28, 4: 16}  # On each side of an axis's split, by the number of axes.


class Quadrature:
    """Takes the arguments of ``Model``, with an explicit sigma."""

    def __init__(
        self, X, y, prior, family, *, weights=1.0, offset=0.0, intercept=True, intercept_prior=None, sigma=1.0,
        standardize=False, nodes=None, frequency=1.0,
    ):  # fmt: skip
        self.X, self.y, self.prior, self.family, self.offset = X, y, prior, FAMILY_LAWS[family], offset
        self.weights, self.intercept = np.full(len(y), weights * frequency), intercept
        self.intercept_prior = intercept_prior
        self.precision = weights if family == "gaussian" else 1.0
        self.copies = self.weights / self.precision
        self.fixed, self.laws = scales_of(prior, sigma)
        variance = np.average((X - np.average(X, 0, self.weights)) ** 2, 0, self.weights)
        self.sd = np.sqrt(variance) if standardize else 1.0
        # Each axis is split where the density may have a kink.
        self.splits = np.r_[np.full(X.shape[1], prior.center), np.zeros(intercept + len(self.laws))]
        self.nodes = nodes or _NODES[self.splits.size]

    def log_density(self, points):
        count = self.X.shape[1]
        coef, level = points[:, :count], points[:, [count]] if self.intercept else 0.0
        sampled = {name: np.exp(points[:, [count + self.intercept + k]]) for k, name in enumerate(self.laws)}
        scales, law, factor = self.fixed | sampled, law_of(self.prior), np.full(count, self.prior.factor)
        strengths, kept = absolute_strengths(self.prior, scales), factor > 0
        u = ((coef - self.prior.center) * self.sd)[:, kept]
        sd = scales["sigma"] / np.sqrt(self.precision)
        total = self.family.log_likelihood(self.offset + level + coef @ self.X.T, self.y, sd) @ self.copies
        total -= law.penalty(u, factor[kept], **strengths) + law.log_normaliser(factor[kept], **strengths)
        if law.log_measure:
            total += law.log_measure(u, factor[kept], **strengths) + (u != 0) @ np.log(np.full(count, self.sd))[kept]
        for name, values in sampled.items():
            total += (self.laws[name].logpdf(values) + np.log(values))[:, 0]
        if self.intercept_prior is not None:
            total -= ((level[:, 0] - self.intercept_prior.center) / self.intercept_prior.scale) ** 2 / 2
        return total

    def _grid(self, low, high, nodes):
        """Gauss-Legendre points, crowded towards each split, and the log of their weights."""
        t, weight = np.polynomial.legendre.leggauss(nodes)
        reach, weight = np.sinh(1.5 * (t + 1)) / np.sinh(3), 1.5 * weight * np.cosh(1.5 * (t + 1)) / np.sinh(3)
        ends = np.column_stack([low, high]) - self.splits[:, None]
        axes = [split + np.outer(end, reach).ravel() for split, end in zip(self.splits, ends, strict=True)]
        logs = [np.log(np.outer(np.abs(end), weight)).ravel() for end in ends]
        if law_of(self.prior).log_measure:
            for j in np.flatnonzero(np.full(self.X.shape[1], self.prior.factor)):
                axes[j], logs[j] = np.append(axes[j], self.splits[j]), np.append(logs[j], 0.0)
        return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes)), sum(np.meshgrid(*logs)).ravel()

    def solve(self):
        """Points and their posterior masses, within the box where a coarse grid finds all but a trace."""
        reach = np.where(np.arange(self.splits.size) < self.X.shape[1] + self.intercept, 40.0, 4.0)
        points, _ = self._grid(self.splits - reach, self.splits + reach, max(9, _NODES[self.splits.size] // 2))
        density = self.log_density(points)
        matter = points[density > density.max() - 16] - self.splits
        low, high = np.minimum(1.3 * matter.min(axis=0), -0.5), np.maximum(1.3 * matter.max(axis=0), 0.5)
        points, log_weight = self._grid(self.splits + low, self.splits + high, self.nodes)
        density = np.concatenate([self.log_density(part) for part in np.array_split(points, 1 + len(points) // 20000)])
        mass = np.exp(density + log_weight - density.max())
        return points, mass / mass.sum()

    def worst_error(self, post):
        """Over all means, covariances and chances of lying to each side of a split, in Monte Carlo standard errors."""
        draws = draws_of(post)
        others = [draws["intercept"]] * self.intercept + [np.log(draws[name]) for name in self.laws]
        values, (points, mass) = np.dstack([draws["coef"], *others]), self.solve()
        mean, above = mass @ points, mass @ (points > self.splits)
        covariance = (mass * (points - mean).T) @ (points - mean)
        return max(
            standard_errors(values, mean).max(),
            standard_errors((values - mean)[..., None] * (values - mean)[..., None, :], covariance).max(),
            standard_errors(values > self.splits, above, 1e-4).max(),  # A rare side may go unvisited.
            standard_errors(values < self.splits, mass @ (points < self.splits), 1e-4).max(),
        )
