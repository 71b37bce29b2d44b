"""A local mode of a loss that is not convex: the best of the descents from several robust starts.

From a poor start such a loss has minima that fit the outliers, and that pass the certificate.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.optimize.base import TIGHT, Penalties, Solution
from bayesreg.optimize.certificate import Structure
from bayesreg.optimize.row_losses import smooth_loss
from bayesreg.optimize.working_set import WorkingSetSolver, elastic_net
from bayesreg.problem.likelihood import Likelihood

_ROUGH, _ROUGHER = 1e-2, 1.0  # Tolerances: for comparing modes, and for a start.
_NARROWING = 1 / 8
_FAR = 4.0  # In robust sds of a column.


class RestartingSolver(WorkingSetSolver):
    """It goes on from its last answer, and also starts from the modes of the family's convex stand-in."""

    def __init__(self, likelihood: Any, factor: Array, ridge: Array, structure: Structure | None = None) -> None:
        super().__init__(smooth_loss(likelihood), factor, ridge, structure)
        stand_ins = [likelihood.with_family(likelihood.family.convex_stand_in())]
        if likelihood.in_memory and (trust := _trust(likelihood)).min() < 1:
            stand_ins.append(replace(stand_ins[0], weights=likelihood.weights * trust))
        self.guides = [WorkingSetSolver(smooth_loss(each), factor, ridge, structure) for each in stand_ins]

    def solve(self, penalties: Penalties, tolerance: float = TIGHT) -> Solution:
        best = super().solve(penalties, max(tolerance, _ROUGH))
        for guide in self.guides:
            self.start_at(guide.solve(penalties, _ROUGHER).u)
            found = super().solve(penalties, max(tolerance, _ROUGH))
            best = found if found.objective < best.objective - 1e-6 * abs(best.objective) else best
        self.start_at(best.u.copy())
        return super().solve(penalties, tolerance)


def _trust(likelihood: Likelihood) -> Array:
    """Mallows's weights. A row far out in a column can pull any convex loss to itself, so it gets little."""
    distance = np.zeros(likelihood.shape[0])
    for column in () if likelihood.design.is_sparse else likelihood.design.transposed():
        deviation = np.abs(column - np.median(column))
        if (spread := 1.4826 * np.median(deviation)) > 0:
            distance = np.maximum(distance, deviation / spread)
    return np.where(distance > _FAR, np.maximum(distance, _FAR) ** -2.0, 1.0)


def separable_solver(
    likelihood: Any, factor: Array, ridge: Array, structure: Structure | None = None
) -> WorkingSetSolver:
    """For convex penalties on each coefficient, whether or not the loss is convex."""
    if likelihood.family.convex_stand_in() is likelihood.family:
        return WorkingSetSolver(smooth_loss(likelihood), factor, ridge, structure)
    return RestartingSolver(likelihood, factor, ridge, structure)


def ridge_mode(likelihood: Likelihood, ridge: Array, structure: Structure | None = None) -> Array:
    """Roughly the mode under a normal prior with these precisions, in penalty units.

    A learned sigma starts as wide as y itself, at which a fit to the outliers may look best. So it is narrowed here.
    """
    family = likelihood.family
    if family.convex_stand_in() is not family and math.isnan(family.fixed_sigma):
        held = {
            row.name: likelihood.parameters[row.name] * (_NARROWING ** (1 / row.in_sigma) if row.in_sigma else 1)
            for row in family.parameters
        }
        likelihood, ridge = replace(likelihood, parameters=family.values(held)), ridge * _NARROWING**2
    return separable_solver(likelihood, ridge, 0 * ridge, structure).solve(elastic_net(l2=1.0), tolerance=0.1).u
