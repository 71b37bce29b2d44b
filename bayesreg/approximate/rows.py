"""The rows' sites. This is the only code that sees the data, and it remembers nothing between calls.

A row's site has the slope and curvature of its loss, averaged over the normal that its linear predictor has now.
That is the variational update: unlike a cavity it needs no earlier site, and a frequency of k is exactly k copies.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bayesreg.approximate.normal import Covariance, Curvature
from bayesreg.guards.arguments import Array
from bayesreg.problem.likelihood import Likelihood

_REACH = 7  # Of the quadrature, in standard deviations.
_WIDEST_GAP = 1.4  # Between nodes, in eta. The trapezoid rule then errs by about exp(-2 pi^2 / gap) on a logistic.
_MOST_HALVINGS = 7
_FURTHEST_ETA = 200.0  # From a row's mean, so that exp(eta) stays finite.
_BLOCK_NUMBERS = 2**18


class Belief(NamedTuple):
    """The current approximation, as the rows need it."""

    mean: Array
    previous: Array  # The mean before the last step.
    spread: Covariance
    parameters: Array  # Records of the family's: as they are, then any nearby values at which to judge the rows.


@dataclass(frozen=True, eq=False)
class RowSums:
    """What a block of rows contributes at sigma = 1. Blocks combine with ``+``."""

    curvature: Curvature
    score: Array  # Z' E[residual]
    loss: float  # E[loss]; for a quadratic loss, its value at the mean.
    rise: float  # How much the last step of the mean added to ``loss``; 0 for a quadratic, where steps are exact.
    log_likelihoods: Any = 0.0  # Their expectations at each of the belief's parameters, if it has several.

    def __add__(self, other: "RowSums") -> "RowSums":
        curvature = Curvature(*map(operator.add, self.curvature, other.curvature))
        return RowSums(
            curvature,
            self.score + other.score,
            self.loss + other.loss,
            self.rise + other.rise,
            self.log_likelihoods + other.log_likelihoods,
        )


def update_rows(likelihood: Likelihood, belief: Belief, first_row: int = 0) -> RowSums:
    """Update the sites of one block of rows, whose place among all the rows starts at ``first_row``."""
    design, rise, judged = likelihood.design, 0.0, np.zeros(belief.parameters.size)
    if likelihood.quadratic:
        loss, residual, precisions, _ = likelihood.at(belief.mean)
    else:
        sd = np.sqrt(belief.spread.predictor_variances(design))
        likelihood = replace(likelihood, parameters=belief.parameters[0])
        loss, residual, precisions = _expected_terms(likelihood, belief.mean, sd)
        for rows, points, weights in _nodes(likelihood, belief.mean, sd) if judged.size > 1 else ():
            y, precision = likelihood.y[rows], np.broadcast_to(likelihood.precision, sd.shape)[rows]
            each = (
                likelihood.family.log_likelihood(points, y, weights / precision, at, precision)
                for at in belief.parameters
            )
            judged += [values.sum() for values in each]
        rise = loss - _expected_terms(likelihood, belief.previous, sd)[0]
    return RowSums(belief.spread.curvature(design, precisions, first_row), design.scores(residual), loss, rise, judged)


def _nodes(likelihood: Likelihood, mean: Array, sd: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Groups of rows, with the values (nodes, rows) of their eta and the weight of each."""
    eta = likelihood.offset + likelihood.design.product(mean)
    # Where eta is in the units of y, the loss bends within a fraction of the row's noise level.
    noise = likelihood.family.sigma_at(likelihood.parameters) / np.sqrt(likelihood.precision)
    unit = np.broadcast_to(1.0 if likelihood.family.link.typical_sd else noise / 2, sd.shape)
    for rows, nodes in _grids(sd / unit):
        masses = np.exp(-0.5 * nodes**2)
        furthest = _FURTHEST_ETA * unit[rows]
        points = eta[rows] + np.clip(np.outer(nodes, sd[rows]), -furthest, furthest)
        yield rows, points, np.outer(masses / masses.sum(), likelihood.weights[rows])


def _expected_terms(likelihood: Likelihood, mean: Array, sd: Array) -> tuple[float, Array, Array]:
    total, residual, curvature = 0.0, np.empty(sd.size), np.empty(sd.size)
    for rows, points, weights in _nodes(likelihood, mean, sd):
        y, precision = np.tile(likelihood.y[rows], len(points)), likelihood.precision
        precision = np.tile(precision[rows], len(points)) if isinstance(precision, np.ndarray) else precision
        loss, *terms = likelihood.family.evaluate(points.ravel(), y, weights.ravel(), likelihood.parameters, precision)
        residual[rows], curvature[rows] = (term.reshape(points.shape).sum(axis=0) for term in terms)
        total += loss
    return total, residual, curvature


def _grids(sd: Array) -> Iterator[tuple[Array, Array]]:
    """Groups of rows, each with evenly spaced standard normal nodes. Wide predictors get more of them."""
    halvings = np.minimum(np.ceil(np.log2(np.maximum(sd / _WIDEST_GAP, 1))), _MOST_HALVINGS)
    for level in np.unique(halvings):
        rows, nodes = np.flatnonzero(halvings == level), np.linspace(-_REACH, _REACH, 2 * _REACH * 2 ** int(level) + 1)
        step = _BLOCK_NUMBERS // nodes.size
        for start in range(0, rows.size, step):
            yield rows[start : start + step], nodes
