"""Values of the coefficients and of the family's parameters, and the linear predictors that they give."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesreg.families import Family
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import Matrix


@dataclass(frozen=True, eq=False)
class FlatDraws:
    """All chains end to end. A mode is one draw, and a path has one for each strength."""

    coef: Array  # (draws, p), or (draws, classes, p).
    intercept: Array
    parameters: Array  # The family's, as one record for each draw.
    owners: Array | None = None  # Each column's predictor, if the family has further ones.

    @classmethod
    def of(cls, model: Any, coef: Array, intercept: Array, learned: Mapping[str, Array]) -> "FlatDraws":
        """From arrays whose first axes are (chains, draws). The ``model`` has a family and an encoding."""
        if model.family.has_thresholds and intercept.ndim > 2:  # As a problem gives them, and a path keeps them.
            intercept, learned = model.family.split_level(intercept)
        parameters = model.family.values(learned, intercept.shape[:2]).ravel()
        coef, intercept = (each.reshape(parameters.size, *each.shape[2:]) for each in (coef, intercept))
        return cls(coef, intercept, parameters, model.encoding.owners)

    @classmethod
    def at(cls, model: Any, coef: Array, intercept: Any) -> "FlatDraws":
        """One fit, with the parameters that the model's family holds."""
        return cls.of(model, coef[None, None], np.asarray(intercept, dtype=float)[None, None], {})

    @property
    def draws(self) -> int:
        return len(self.intercept)

    def take(self, kept: Any) -> "FlatDraws":
        return FlatDraws(self.coef[kept], self.intercept[kept], self.parameters[kept], self.owners)

    def mean(self) -> "FlatDraws":
        """Their average, as one draw."""
        parameters = self.parameters[:1].copy()
        for name in parameters.dtype.names or ():
            parameters[name] = self.parameters[name].mean(axis=0)
        return FlatDraws(self.coef.mean(axis=0)[None], self.intercept.mean(axis=0)[None], parameters, self.owners)

    @property
    def leading_coef(self) -> Array:
        """With 0 for the columns of further predictors."""
        return self.coef if self.owners is None else self.coef * (self.owners == 0)

    @property
    def offset_shares(self) -> Any:
        """How much of an offset each predictor takes. Further ones take none, nor any of the model's intercept."""
        return 1.0 if self.owners is None else np.eye(self.owners.max() + 1)[0]

    def stacked(self) -> "FlatDraws":
        """With a row of coefficients for each predictor, as classes have, which is 0 in the others' columns."""
        if self.owners is None:
            return self
        coef = self.coef[:, None] * (self.owners == np.arange(self.owners.max() + 1)[:, None])
        return replace(self, coef=coef, intercept=self.intercept[:, None] * self.offset_shares, owners=None)

    def stacked_offset(self, offset: Array) -> Array:
        return offset if self.owners is None else offset[:, None] * self.offset_shares

    def predictors(self, X: Matrix, offset: Array) -> Array:
        """eta (draws, rows), with a further axis if there are several predictors."""
        stacked = self.stacked()
        eta = X @ stacked.coef.reshape(stacked.intercept.size, X.shape[1]).T
        eta = eta.reshape(X.shape[0], *stacked.intercept.shape)
        eta += stacked.intercept
        if offset.any():
            eta += self.stacked_offset(offset)[:, None]
        return np.swapaxes(eta, 0, 1)

    def means(self, family: Family, X: Matrix, offset: Array) -> Array:
        return family.mean(self.predictors(X, offset), self.parameters[:, None])
