"""Projection predictive selection (Piironen, Paasiniemi and Vehtari 2020).

The projection of a draw onto some columns is the fit by those columns that is closest to it in Kullback-Leibler
divergence. For these families that is the unpenalised fit to the draw's mean response in place of y.

A search flatters the rows that it saw, so sizes are judged by searches that saw neither a fold's rows nor a posterior
that was fitted to them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from bayesreg import families
from bayesreg.analysis.selection.psis import total_and_error
from bayesreg.core.blocks import Block
from bayesreg.core.capabilities import Capability
from bayesreg.families import Family
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.priors import Gaussian
from bayesreg.problem.building import build_problem
from bayesreg.problem.problem import Problem

NEGLIGIBLE_GAP = 2.0  # In elpd. Near the whole posterior the standard error vanishes along with the difference.
_FIRST_GAP = 4.0  # For any column to enter at all. On pure noise the whole posterior gains 2 about 1 time in 50.
_SIZES_AFTER = 3
_SHORTLIST = 5  # Candidates refitted at each step, where the quadratic estimate of their gain is not exact.
_DEPENDENT = 1e-10  # A column with less than this share of its sum of squares unexplained adds nothing.
_RIDGE = 1e-9  # Keeps a projection finite where probabilities have rounded to 0 or 1.
_MOST_STEPS, _JOINT_STEPS = 200, 20
_DRAW_TOLERANCE = 1e-4  # Twice the log likelihood that a draw's projection may fall short by.


class Step(NamedTuple):
    """A size: its columns in order of entry, the projection of the mean response, and the size's held-out score."""

    columns: Array
    coef: Array  # Of those columns.
    intercept: float
    elpd: float
    difference: float
    se: float
    negligible: float  # A shortfall that passes whatever its standard error.

    @property
    def suffices(self) -> bool:
        return -self.difference <= max(self.se, self.negligible)


class Fold(NamedTuple):
    """Which rows are held out, and the posterior without them.

    That is given on all the rows: its mean response, and some draws of eta (draws, rows) and of the parameters.
    """

    held_out: Array
    mean: Array
    eta: Array
    parameters: Array


class _Subset(NamedTuple):
    """Fits by a few columns, held densely as ``Z`` (columns, rows), with eta = base + u @ Z."""

    family: Family
    Z: Array
    base: Array
    weights: Array

    def at(self, u: Array, target: Array) -> tuple[float, Array, Array]:
        loss, residual, curvature = self.terms(self.base + u @ self.Z, target, self.weights)
        return loss + _RIDGE * (u @ u) / 2, residual, curvature

    def terms(self, eta: Array, y: Array, weights: Array) -> tuple[float, Array, Array]:
        return self.family.evaluate(eta, y, weights, self.family.values({}))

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

    def project(self, fold: Fold, start: Array, mean_precision: float = 1.0) -> tuple[Array, Array]:
        """Each draw's projected eta and parameters. ``start`` is the projection of the mean response."""
        if self.family.mean_is_eta:
            root = np.sqrt(self.weights)
            eta = self.base + ((fold.eta - self.base) * root) @ np.linalg.pinv(self.Z * root) @ self.Z
            misfit = (eta - fold.eta) ** 2 @ self.weights / self.weights.sum() * mean_precision
            parameters = fold.parameters.copy()
            if "sigma" in (parameters.dtype.names or ()):
                parameters["sigma"] = np.sqrt(parameters["sigma"] ** 2 + misfit)
            return eta, parameters
        # All draws step together by the Hessian at ``start``. The few for which that is slow or fails go alone.
        inverse, targets = self.inverse_hessian(self.at(start, fold.mean)[2]), self.family.link.mean(fold.eta)
        u, waiting = np.tile(start, (len(targets), 1)), np.arange(len(targets))
        with np.errstate(over="ignore", invalid="ignore"):
            for _ in range(_JOINT_STEPS):
                eta, weights = self.base + u[waiting] @ self.Z, np.tile(self.weights, waiting.size)
                residual = self.terms(eta.ravel(), targets[waiting].ravel(), weights)[1].reshape(eta.shape)
                score = residual @ self.Z.T - _RIDGE * u[waiting]
                u[waiting] += (step := score @ inverse)
                waiting = waiting[~(np.sum(score * step, axis=1) <= _DRAW_TOLERANCE)]
        for k in waiting:
            u[k] = self.fit(targets[k], start, inverse, _DRAW_TOLERANCE)
        return self.base + u @ self.Z, fold.parameters


class _Search:
    """Forward search against a mean response, over the standardised columns of a ``Problem``.

    Rows of weight 0 have no say. No projection depends on how columns are scaled, so all folds share one problem.
    """

    def __init__(self, problem: Problem, family: Family, base: Array, mean: Array, weights: Array) -> None:
        self.problem, self.design, self.family = problem, problem.likelihood.design, family
        self.base, self.mean, self.weights = base, mean, weights / weights.mean()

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
        return usable[np.argsort(-gain, kind="stable")[: 1 if self.family.mean_is_eta else _SHORTLIST]].tolist()

    def to_user(self, places: list[int], u: Array) -> tuple[Array, Array, float]:
        """The user's columns at these places, their coefficients, and the intercept."""
        coordinates, whole = self.problem.coordinates, np.zeros(self.problem.size)
        whole[places] = u
        first = int(coordinates.has_intercept)
        columns = coordinates.order[np.array(places[first:], dtype=int) - first]
        coef, intercept = coordinates.to_user(whole)
        return columns, coef[columns], float(intercept)


def _held_out_density(data: Dataset, fold: Fold, eta: Array, parameters: Array) -> Array:
    """The log predictive density of each observation in the fold's rows, from draws of eta and the parameters."""
    from scipy.special import logsumexp

    rows, y, _ = data.family.response.observations(data.y, data.counts * fold.held_out)
    eta, precision = eta[:, rows], data.precision[rows]
    if Capability.QUADRATIC_LOSS in data.family.offers:
        # One normal with the draws' mean and variance. Where sigma is small beside the spread of eta, as with more
        # columns than rows, a mixture of a few hundred draws has gaps in its tails.
        spread = np.sqrt(eta.var(axis=0) + np.mean(data.family.sigma_at(parameters) ** 2) / precision)
        return data.family.log_likelihood(eta.mean(axis=0), y, np.ones(1), {"sigma": spread})
    by_draw = data.family.log_likelihood(eta, y, 1.0, parameters[:, None], precision)
    return logsumexp(by_draw, axis=0) - np.log(len(eta))


def _held_out_by_size(data: Dataset, fold: Fold, search: _Search) -> Iterator[Array]:
    """Without end: a search that runs out of columns stays as it is."""
    for _, subset, u in search:
        density = _held_out_density(data, fold, *subset.project(fold, u, data.mean_precision))
        yield density
    yield from repeat(density)


def trace_sizes(
    data: Dataset, mean: Array, folds: Sequence[Fold], center: Array, factor: Array, *, intercept: bool, max_size: int
) -> list[Step]:
    """The steps of the search against ``mean``, scored by the folds' own, until a few past the first that suffices.

    Every row needs a positive weight. Columns of factor 0 are in every step; those left out stay at their center.
    """
    blocks = [Block("", np.arange(center.size), Gaussian(1.0, center=center, factor=factor).with_scaling(True))]
    # Under an identity link the projection is least squares. Otherwise it is at the parameters' typical values.
    family = families.Gaussian() if data.family.mean_is_eta else data.family
    typical = {name: float(np.median(folds[0].parameters[name])) for name in folds[0].parameters.dtype.names or ()}
    problem = build_problem(replace(data, y=mean, family=family.given(typical)), blocks, intercept=intercept)
    shared = problem, problem.family, data.offset_or_zeros + problem.coordinates.origin + data.X @ center
    search = _Search(*shared, mean, data.weights)
    scores = [_held_out_by_size(data, f, _Search(*shared, f.mean, data.weights * ~f.held_out)) for f in folds]
    counts = np.concatenate(
        [data.family.response.observations(data.y, data.counts * fold.held_out)[2] for fold in folds]
    )
    whole = np.concatenate([_held_out_density(data, fold, fold.eta, fold.parameters) for fold in folds])
    steps: list[Step] = []
    for places, _, u in search:
        density = np.concatenate([next(score) for score in scores])
        score = float(counts @ density), *total_and_error(density - whole, counts)
        steps.append(Step(*search.to_user(places, u), *score, NEGLIGIBLE_GAP if steps else _FIRST_GAP))
        if steps[-1].columns.size >= max_size or any(step.suffices for step in steps[:-_SIZES_AFTER]):
            break
    return steps
