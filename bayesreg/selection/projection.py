"""Projection predictive selection (Piironen, Paasiniemi and Vehtari 2020).

The projection of a draw onto some columns is the fit by those columns that is closest to it in Kullback-Leibler
divergence. For these families that is the unpenalised fit to the draw's mean response in place of y.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from bayesreg.arguments import Array
from bayesreg.data.dataset import Dataset
from bayesreg.data.problem import Problem
from bayesreg.families import Family
from bayesreg.selection.loo import left_out_weights, matters, total_and_error

NEGLIGIBLE_GAP = 2.0  # In elpd. Near the whole posterior the standard error vanishes along with the difference.
_SIZES_AFTER = 3
_SHORTLIST = 5  # Candidates refitted at each step, where the quadratic estimate of their gain is not exact.
_DEPENDENT = 1e-10  # A column with less than this share of its sum of squares unexplained adds nothing.
_RIDGE = 1e-9  # Keeps a projection finite where probabilities have rounded to 0 or 1.
_MOST_STEPS = 200


class Reference(NamedTuple):
    """The whole posterior on the rows: its mean response, and some draws of eta (draws, rows) and of sigma."""

    mean: Array
    eta: Array
    sigma: Array


class Step(NamedTuple):
    """A size: its columns in order of entry, the projection of the mean response, and the projected draws' score."""

    columns: Array
    coef: Array  # Of those columns.
    intercept: float
    elpd: float
    difference: float
    se: float

    @property
    def suffices(self) -> bool:
        return -self.difference <= max(self.se, NEGLIGIBLE_GAP)


class _Subset(NamedTuple):
    """Fits by a few columns, held densely as ``Z`` (columns, rows), with eta = base + u @ Z."""

    family: Family
    Z: Array
    base: Array
    weights: Array

    def at(self, u: Array, target: Array) -> tuple[float, Array, Array]:
        loss, residual, curvature = self.family.evaluate(self.base + u @ self.Z, target, self.weights)
        return loss + _RIDGE * (u @ u) / 2, residual, curvature

    def inverse_hessian(self, curvature: Array) -> Array:
        scaled = self.Z * np.sqrt(curvature)
        hessian = scaled @ scaled.T
        return np.linalg.inv(hessian + np.diag(_RIDGE + 1e-14 * np.diag(hessian)))

    def fit(self, target: Array, u: Array, inverse: Array | None = None, tolerance: float = 1e-14) -> Array:
        """Damped Newton steps from u. An inverse Hessian is kept for as long as it converges fast."""
        (loss, residual, curvature), previous = self.at(u, target), np.inf
        for _ in range(_MOST_STEPS):
            score = self.Z @ residual - _RIDGE * u
            if inverse is None or score @ inverse @ score > 0.05 * previous:
                inverse = self.inverse_hessian(curvature)
            step = inverse @ score
            decrement, rounding = score @ step, 1e-13 * abs(loss)
            if decrement <= tolerance or previous <= min(decrement, rounding):
                break
            for _ in range(100):
                if (trial := self.at(u + step, target))[0] <= loss + rounding:
                    break
                step /= 2
            else:
                break
            u, (loss, residual, curvature), previous = u + step, trial, decrement
        return u

    def project(self, reference: Reference, start: Array) -> tuple[Array, Array]:
        """Each draw's projected eta and sigma. ``start`` is the projection of the mean response."""
        if self.family.row_loss.quadratic:
            root = np.sqrt(self.weights)
            basis = qr((self.Z * root).T, mode="economic")[0] if len(self.Z) else self.Z.T
            eta = self.base + ((reference.eta - self.base) * root) @ basis @ (basis.T / root)
            misfit = (eta - reference.eta) ** 2 @ self.weights / self.weights.sum()
            return eta, np.sqrt(reference.sigma**2 + misfit)
        inverse = self.inverse_hessian(self.at(start, reference.mean)[2])
        u = np.array([self.fit(self.family.mean(eta), start, inverse, 1e-7) for eta in reference.eta])
        return self.base + u @ self.Z, reference.sigma


class _Search:
    """Forward search against the mean response, over the standardised columns of a ``Problem``."""

    def __init__(self, data: Dataset, mean: Array, center: Array, factor: Array, intercept: bool) -> None:
        self.problem = Problem.build(
            replace(data, y=mean), center, factor, intercept=intercept, intercept_normal=None, standardize=True
        )
        self.design, self.family, self.mean = self.problem.likelihood.design, data.family, mean
        self.base = data.offset_or_zeros + self.problem.coordinates.origin + data.X @ center
        self.weights = data.weights / data.weights.mean()

    def subset(self, places: list[int]) -> _Subset:
        Z = self.design.take(np.array(places)).transposed() if places else np.empty((0, self.mean.size))
        return _Subset(self.family, Z, self.base, self.weights)

    def __iter__(self) -> Iterator[tuple[list[int], _Subset, Array]]:
        """At each size: the places in the design, their fits, and the projection of the mean response."""
        places = list(range(self.problem.free))
        subset = self.subset(places)
        u = subset.fit(self.mean, np.zeros(len(places)))
        while True:
            yield places, subset, u
            fits = []
            for place in self._candidates(places, subset, u):
                wider = self.subset([*places, place])
                fitted = wider.fit(self.mean, np.append(u, 0.0))
                fits.append((wider.at(fitted, self.mean)[0], [*places, place], wider, fitted))
            if not fits:
                return
            _, places, subset, u = min(fits, key=lambda fit: fit[0])

    def _candidates(self, places: list[int], subset: _Subset, u: Array) -> list[int]:
        """Those with the most gain, (z' residual)^2 / (z' H z less the part that the chosen columns explain)."""
        _, residual, curvature = subset.at(u, self.mean)
        root, squares = np.sqrt(curvature), self.design.squares(curvature)
        unexplained = squares.copy()
        for direction in qr((subset.Z * root).T, mode="economic")[0].T if places else ():
            unexplained -= self.design.scores(root * direction) ** 2
        unexplained[places] = 0
        usable = np.flatnonzero(unexplained > _DEPENDENT * squares)
        gain = self.design.scores(residual)[usable] ** 2 / unexplained[usable]
        return usable[np.argsort(-gain, kind="stable")[: 1 if self.family.row_loss.quadratic else _SHORTLIST]].tolist()

    def to_user(self, places: list[int], u: Array) -> tuple[Array, Array, float]:
        """The user's columns at these places, their coefficients, and the intercept."""
        coordinates, whole = self.problem.coordinates, np.zeros(self.problem.size)
        whole[places] = u
        first = int(coordinates.has_intercept)
        columns = coordinates.order[np.array(places[first:], dtype=int) - first]
        coef, intercept = coordinates.to_user(whole)
        return columns, coef[columns], float(intercept)


class _Scorer:
    """Left-out densities of any projection of the draws, by the whole posterior's importance weights."""

    def __init__(self, data: Dataset, reference: Reference) -> None:
        from scipy.special import log_softmax, logsumexp

        self.family = data.family
        self.rows, self.y, self.counts = data.family.observations(data.y, data.weights)
        log_likelihood = self._log_likelihood(reference.eta, reference.sigma)
        log_weights, pareto_k = left_out_weights(log_likelihood, self.counts, 1.0)
        self.log_weights = log_softmax(log_weights, axis=1)
        self.whole = self.left_out(reference.eta, reference.sigma)
        kept_in = logsumexp(log_likelihood, axis=1) - np.log(len(reference.eta))
        self.pareto_k = np.where(matters(kept_in, self.whole), pareto_k, 0.0)

    def _log_likelihood(self, eta: Array, sigma: Array) -> Array:
        return self.family.log_likelihood(eta.T[self.rows], self.y[:, None], np.ones(1), sigma)

    def left_out(self, eta: Array, sigma: Array) -> Array:
        terms = self.log_weights + self._log_likelihood(eta, sigma)
        largest = terms.max(axis=1)
        return largest + np.log(np.exp(terms - largest[:, None]).sum(axis=1))


def trace_sizes(
    data: Dataset, reference: Reference, center: Array, factor: Array, *, intercept: bool, max_size: int
) -> tuple[list[Step], Array]:
    """The steps until a few past the first that suffices, and the Pareto k of each observation that matters.

    Every row needs a positive weight. Columns of factor 0 are in every step; those left out stay at their center.
    """
    search, scorer = _Search(data, reference.mean, center, factor, intercept), _Scorer(data, reference)
    steps: list[Step] = []
    for places, subset, u in search:
        left_out = scorer.left_out(*subset.project(reference, u))
        comparison = total_and_error(left_out - scorer.whole, scorer.counts)
        steps.append(Step(*search.to_user(places, u), float(scorer.counts @ left_out), *comparison))
        if steps[-1].columns.size >= max_size or any(step.suffices for step in steps[:-_SIZES_AFTER]):
            break
    return steps, scorer.pareto_k
