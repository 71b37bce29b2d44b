"""Integrates the learned parameters out: the posterior becomes a mixture of normals, one for each of a few values of z.

The idea is that of INLA, the integrated nested Laplace approximation. With the rows' sites held as they are, the normal
at any z costs no pass over the rows, and gives the slope of the log posterior of z. That posterior is taken to be a
product along some axes, z = peak + axes @ t, and the density of each t[k] is found by integrating the slope. So it
keeps the skew and the long tails that a variance has when there are few groups.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.special import ndtr

from bayesreg.approximate.propagation import Approximation
from bayesreg.guards.arguments import Array

_LONGEST_PROBE = 0.5  # In z, for the curvature at the peak.
_WIDEST = 3.0  # The most that the curvature may say of an sd of z, whose posterior can be almost flat at its peak.
_NARROW = 0.1  # Up to this sd, the logarithm of a scale is as good as normal.
_DEPTH = 8.0  # An axis is followed until the log density has fallen this far,
_FIRST_STEP, _GROWTH, _MOST_STEPS = 0.8, 1.25, 12  # in steps that start at this many sds, and grow.
_FURTHEST = 20.0  # In z. A prior that is wider by more could leave the precision singular.
_SPLINE_POINTS, _SPLINE_REACH = 25, 6.0  # The family's own parameters are judged at so many points, this far out.
_GRID = 401  # Points on which the density along an axis is tabulated.
_NEGLIGIBLE = 0.005  # An axis that widens no coefficient's sd by this share needs no nodes of its own.
_MANY_NODES = 48
# Each point costs a few factorisations. So many columns get fewer nodes, and a scale's slight skew is left out.
_MANY_COLUMNS, _SOME_NODES, _NEARLY_NARROW = 500, 12, 0.25
_REACH = 3.0  # The nodes' weights are a normal's masses on an even grid out to this many sds.


class Axis(NamedTuple):
    """The distribution function of one element of t, on a grid."""

    points: Array
    cdf: Array

    @classmethod
    def of(cls, points: Array, log_density: Array) -> "Axis":
        mass = cumulative_trapezoid(np.exp(log_density - log_density.max()), points, initial=0)
        return cls(points, mass / mass[-1])

    def quantile(self, probabilities: Array) -> Array:
        return np.interp(probabilities, self.cdf, self.points)


_POINTS = np.linspace(-1, 1, _GRID) * np.sqrt(2 * _DEPTH)
_NORMAL = Axis.of(_POINTS, -(_POINTS**2) / 2)


class Mixture(NamedTuple):
    """A weighted Latin hypercube: node i stands for the quantiles ``starts[i]`` to ``starts[i] + widths[i]`` of t.

    On an axis that matters to the coefficients those ranges tile 0 to 1, and on any other each is all of it. So every
    element of t has exactly its own distribution.
    """

    fit: Approximation
    axes: Array
    marginals: list[Axis]
    weights: Array
    starts: Array
    widths: Array

    def parameters(self, node: int, count: int) -> Array:
        """So many values of z, spread evenly over the node's ranges."""
        return self.fit.z + self._places(node, count) @ self.axes.T

    def _places(self, node: int, count: int) -> Array:
        shares = self.starts[node] + self.widths[node] * (_scrambled_ranks(count, len(self.marginals)) + 0.5) / count
        for axis, own in zip(self.marginals, shares.T, strict=True):
            own[:] = axis.quantile(own)
        return shares

    def counts(self, total: int) -> Array:
        """How many of ``total`` draws each node gets."""
        return np.diff(np.rint(total * np.cumsum(self.weights)).astype(int), prepend=0)

    def normals(self) -> Iterator[Approximation]:
        """One at a time, as each may hold a large matrix."""
        if self.weights.size == 1:
            yield self.fit
            return
        places = np.array([self._places(node, 64) for node in range(self.weights.size)])
        centres, within = places.mean(axis=1), self.weights @ places.var(axis=1)
        # The nodes' means vary less than t does, so on the axes that they divide they are spread out to match.
        offsets = centres - self.weights @ centres
        between = np.where(self.widths[0] < 1, self.weights @ offsets**2, np.inf)
        for t in centres + offsets * (np.sqrt(1 + within / between) - 1):
            yield self.fit.given(self.fit.z + self.axes @ t)


def integrate(fit: Approximation) -> Mixture:
    """If nothing is learned, or the iteration has not found the peak, z stays where it is."""
    if not fit.z.size or not fit.converged:
        return Mixture(fit, np.zeros((fit.z.size, 0)), [], np.ones(1), np.zeros((1, 0)), np.zeros((1, 0)))
    axes, growth = _axes(fit)
    costly, matters = fit.mean.size > _MANY_COLUMNS, growth > _NEGLIGIBLE
    narrow = np.abs(axes).max(axis=0) <= (_NEARLY_NARROW if costly else _NARROW)
    marginals = [_NORMAL if own else _along(fit, axis) for axis, own in zip(axes.T, narrow, strict=True)]
    nodes = _SOME_NODES if costly else _MANY_NODES
    if matters.sum() <= 1 and narrow[matters].all():
        nodes = 3 if matters.any() else 1  # Three points integrate a normal's first five moments.
    # The lightest nodes lie in the tails of the first axis, where a variance that is poorly known adds most.
    weights = np.diff(ndtr(np.linspace(-_REACH, _REACH, nodes + 1)[1:-1]), prepend=0, append=1)
    starts, widths = np.zeros((nodes, fit.z.size)), np.ones((nodes, fit.z.size))
    for k, ranks in zip(np.flatnonzero(matters), _scrambled_ranks(nodes, int(matters.sum())).T, strict=True):
        starts[:, k], widths[:, k] = np.cumsum(weights[np.argsort(ranks)])[ranks] - weights, weights
    return Mixture(fit, axes, marginals, weights, starts, widths)


def _axes(fit: Approximation) -> tuple[Array, Array]:
    """A root of z's covariance by Laplace's method, and the largest share by which each axis widens a coefficient's sd.

    It is Cholesky's, with the widest parameter first: each axis moves one parameter, and the narrower ones follow it.
    """
    steps = np.maximum(np.abs(fit.rough_curvature().diagonal()), _LONGEST_PROBE**-2) ** -0.5
    hessian, shifts, stretches = [], [], []
    for step, axis in zip(steps, np.eye(steps.size), strict=True):
        below, above = fit.given(fit.z - step * axis), fit.given(fit.z + step * axis)
        hessian.append((below.slope() - above.slope()) / (2 * step))
        shifts.append((above.mean - below.mean) / np.sqrt(fit.variances) / (2 * step))
        stretches.append(np.log(above.variances / below.variances) / (4 * step))
    curvatures, directions = np.linalg.eigh((np.array(hessian) + np.transpose(hessian)) / 2)
    covariance = directions / np.maximum(curvatures, _WIDEST**-2) @ directions.T
    order = np.argsort(-covariance.diagonal(), kind="stable")
    axes = np.linalg.cholesky(covariance[np.ix_(order, order)])[np.argsort(order)]
    # If a mean moves by a sds and a log sd by b for each sd of z, the mixture's sd is greater by a^2 / 2 + b^2.
    return axes, np.max((axes.T @ shifts) ** 2 / 2 + (axes.T @ stretches) ** 2, axis=1, initial=0)


def _along(fit: Approximation, axis: Array) -> Axis:
    """The density of t at z = peak + t * axis, where the curvature at the peak gives t an sd of 1."""
    correction, reach = _correction(fit, axis)
    sides = [point for end in (-reach, reach) for point in _walk(fit, axis, correction, end)]
    places, slopes = np.transpose(sorted([(0.0, 0.0), *sides]))
    points = np.linspace(places[0], places[-1], _GRID)
    return Axis.of(points, PchipInterpolator(places, slopes).antiderivative()(points))


def _correction(fit: Approximation, axis: Array) -> tuple[Callable[[float], float], float]:
    """What to add to the slope at each t, and the greatest |t| for which that is known.

    The iteration knows the likelihood of a shape or of Student's degrees of freedom only as a quadratic about the peak.
    Where they are poorly determined it is far from one, as it levels off towards the Poisson or the normal.
    """
    own = axis[: fit.problem.parameters.of_family]
    if fit.quadratic or np.abs(own).max(initial=0) <= _NARROW / 2:
        return lambda _: 0.0, _FURTHEST / np.abs(axis).max()
    reach = _SPLINE_REACH / max(np.abs(own).max(), 0.5)
    places = np.linspace(-reach, reach, _SPLINE_POINTS)
    return CubicSpline(places, fit.interpolation_errors(fit.z + np.outer(places, axis))).derivative(), reach


def _walk(
    fit: Approximation, axis: Array, correction: Callable[[float], float], end: float
) -> Iterator[tuple[float, float]]:
    """Values of t from the peak towards ``end``, each with the slope of the log density there."""
    direction = np.sign(end)
    step = direction * _FIRST_STEP / max(np.abs(axis).max(), 1)
    here, t, slope, fall = fit, 0.0, 0.0, 0.0
    for _ in range(_MOST_STEPS):
        t, before = direction * min(abs(t + step), abs(end)), slope
        here = here.given(fit.z + t * axis)
        slope = float(here.slope() @ axis + correction(t))
        if direction * slope > 0 and fall > 1:  # So far out the rows' sites no longer hold, and the rise is theirs.
            return
        yield t, slope
        fall -= step * (before + slope) / 2
        if fall > _DEPTH or t == end or here.at_floor:
            return
        # Where the density drops steeply, a long step would land far beyond the depth.
        step = direction * min(_GROWTH * abs(step), _DEPTH / 2 / max(abs(slope), 1e-9))


def _scrambled_ranks(count: int, dimensions: int) -> Array:
    """Each column orders 0 to count - 1: the first in sequence, and the others so that any two fill a square evenly.

    They are the ranks of a Kronecker sequence, whose steps are the square roots of the primes.
    """
    primes = [k for k in range(2, 20 * dimensions) if all(k % j for j in range(2, int(k**0.5) + 1))]
    points = np.outer(np.arange(count) + 0.5, [1 / max(count, 1), *np.sqrt(primes)][:dimensions]) % 1
    return np.argsort(np.argsort(points, axis=0), axis=0)
