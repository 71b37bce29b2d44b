"""What the families share that ``censor=``, ``zero=`` and a formula for ``sigma=`` make of a plain one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.core.parameters import Parameter
from bayesreg.families.base import Family
from bayesreg.families.declaration import Values, as_vector
from bayesreg.families.pair_loss import PairLoss, excess_of
from bayesreg.guards.arguments import Array


def _of_base(name: str) -> Any:
    return property(lambda self: getattr(self.base, name))


@dataclass(frozen=True, repr=False)
class Modified(Family):
    """It goes by the name of its ``base``, whose link and parameters it has."""

    base: Family

    name, link, plain = _of_base("name"), _of_base("link"), _of_base("plain")
    weights_are_copies, weights_are_precisions = _of_base("weights_are_copies"), _of_base("weights_are_precisions")
    loss_has_parameters = _of_base("loss_has_parameters")

    def __post_init__(self) -> None:
        """The base has checked the parameters."""

    def __repr__(self) -> str:
        return f"{self.plain!r} with {' and '.join(f'{name}={value!r}' for name, value in self.modifiers.items())}"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.restated(self.base.parameters)

    def completed_parameters(self, response_sd: float, mean_precision: float) -> tuple[Parameter, ...]:
        return self.restated(self.base.completed_parameters(response_sd, mean_precision))

    def restated(self, rows: tuple[Parameter, ...]) -> tuple[Parameter, ...]:
        """Its own parameters, from these of the base."""
        return rows

    def given(self, values: Mapping[str, Any]) -> Self:
        return replace(self, base=self.base.given(values))

    def null_intercept(self, y: Array, shares: Array, offset: Array) -> float:
        return self.base.null_intercept(y, shares, offset)

    def information(self, total_weight: float, mean: float) -> float:
        return self.base.information(total_weight, mean)

    def weighted_error(self, eta: Array, y: Array, precision: Any) -> Array:
        return -2 * self.log_likelihood(eta, y, 1.0, self.values({}), precision) / precision


class TwoPredictors(Modified):
    """Its loss is the plain negative log likelihood, as a ``PairLoss`` that is weighted by the copies alone."""

    offers = frozenset({Capability.ROW_SUM_LOSS})

    def excess_curvature(self, eta: Array, y: Array, parameters: Values, precision: Any) -> Array:
        loss = self.compiled_loss(y, np.ones(eta.size), as_vector(parameters), np.nan, 0.0, precision)
        assert isinstance(loss, PairLoss)
        return excess_of(loss, eta) / np.resize(precision, eta.size)
