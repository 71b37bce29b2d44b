"""A family: a ``Declaration``, a ``Distribution``, and here the loss by which it is fitted and scored."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from bayesreg.core.capabilities import ROW_BY_ROW, Capability
from bayesreg.families.declaration import Values, as_vector
from bayesreg.families.distribution import Distribution
from bayesreg.families.loss import Loss, evaluate
from bayesreg.guards.arguments import Array
from bayesreg.responses import Classes

RowScore = Callable[[Array, Array, Any], Array]  # From eta, y and the precisions, for each row at weight 1.


class Family(Distribution):
    """A likelihood.

    ``weights`` multiply the rows' losses. Each is the product of a number of copies and of one copy's ``precision``,
    which is 1 in a family whose ``weights_are_copies``.
    """

    loss: ClassVar[type[Loss]]
    offers: ClassVar[frozenset[Capability]] = frozenset({Capability.CONVEX_LOSS, *ROW_BY_ROW})
    loss_has_parameters: ClassVar[bool] = False  # If not, they enter only sigma and the normaliser.
    ignores_level: ClassVar[bool] = False  # Whether a constant in eta cancels, so that there is no intercept.
    has_baseline: ClassVar[bool] = False  # Whether it leaves a baseline hazard open, so that a mean is only relative.
    error_name: ClassVar[str] = "deviance"  # Of ``error``.
    error_aliases: ClassVar[tuple[str, ...]] = ()  # The other values of scoring= that mean it.
    sklearn_estimator: ClassVar[str] = ""  # The class there that has this loss, if there is one.

    @property
    def row_by_row(self) -> bool:
        return self.offers.issuperset(ROW_BY_ROW)

    @property
    def mode_needs_parameters(self) -> bool:
        """Whether a mode, or its predictions, depend on the parameters."""
        return self.loss_has_parameters or not self.mean_follows_link

    @property
    def glmnet_options(self) -> tuple[str, ...] | None:
        """What glmnet must be told to use this loss, beyond a family of the same name. None if it has no such loss."""
        return None

    # The loss.

    def compiled_loss(
        self, y: Array, weights: Array, parameters: Array, total_weight: float, constant: float, precision: Any = 1.0
    ) -> Loss:
        """For a ``loss`` that has more fields, or that wants y in another form."""
        return self.loss(y, weights, parameters, total_weight, constant)

    def evaluate(
        self, eta: Array, y: Array, weights: Array, parameters: Array, precision: Any = 1.0
    ) -> tuple[float, Array, Array]:
        """The summed loss, and each row's weighted residual and curvature. ``parameters`` is one record."""
        y, weights = np.ascontiguousarray(y), np.ascontiguousarray(weights)
        return evaluate(self.compiled_loss(y, weights, as_vector(parameters), math.nan, 0.0, precision), eta)

    def convex_stand_in(self) -> "Family":
        """One whose mode is a good start for this one's."""
        return self

    def excess_curvature(self, eta: Array, y: Array, parameters: Values, precision: Any) -> Array:
        """For a loss that is not convex: what its compiled curvature adds to the second derivative, at weight 1."""
        return np.zeros(eta.size)

    # Where its minimum lies, if it has one.

    def check_varies(self, y: Array) -> None:
        self.response.check_varies(y)

    def escape_direction(self, y: Array) -> Array:
        """Per row: +1 or -1 if its loss falls for ever as eta runs that way, else 0."""
        return np.zeros(y.size)

    def orderings(self, y: Array) -> tuple[Array, Array]:
        """The same for a coupled loss: it cannot rise along a direction d with d[a] >= d[b] for every pair (a, b)."""
        raise NotImplementedError

    def null_intercept(self, y: Array, shares: Array, offset: Array) -> float:
        """About the best intercept when no column is used. ``shares`` are the weights, scaled to sum to 1."""
        return self.link.predictor(float(shares @ self.response.numbers(y))) - float(shares @ offset)

    def further_intercepts(self, spread: float, mean_precision: float) -> list[float]:
        """A guess at each further predictor's, where y has this spread. It is the centre of their default prior."""
        return [0.0] * len(self.further_predictors)

    def with_threshold_rows(self) -> "Family":
        """If it ``has_thresholds``: the form in which eta ends with them."""
        raise NotImplementedError

    def null_thresholds(self, y: Array, weights: Array) -> tuple[Array, Array]:
        """Their best distances from the first when no column is used, and the weight of the rows beside each."""
        raise NotImplementedError

    def information(self, total_weight: float, mean: float) -> float:
        """The Fisher information about an intercept alone, at sigma = 1, where y has this weighted mean."""
        return total_weight

    # Scores of held-out rows.

    def error(self, eta: Array, y: Array) -> Array:
        """Each row's error, as cross-validation reports it. A parameter that is not held only rescales it."""
        return -2 * self.log_likelihood(
            eta, y, 1.0, self.values({row.name: 1 for row in self.parameters if row.learned})
        )

    def weighted_error(self, eta: Array, y: Array, precision: Any) -> Array:
        """The same for each unit of a row's weight, in a family where that depends on its precision."""
        return self.error(eta, y)

    def risk(self, eta: Array) -> Array:
        """For survival times: a number that is larger for a row whose event tends to come sooner."""
        return eta

    def least_error(self, y: Array) -> Array:
        """Each row's ``error`` under a perfect fit. What is left without it is proportional to the deviance."""
        return np.zeros(y.size)

    @property
    def deviance(self) -> RowScore | None:
        """None if the ``error`` is the deviance."""
        return None

    def twice_excess_error(self, eta: Array, y: Array, precision: Any) -> Array:
        """The deviance, where the ``error`` is the negative log likelihood."""
        return 2 * (self.error(eta, y) - self.least_error(y))


@dataclass(frozen=True, repr=False)
class ClassFamily(Family):
    """One whose response is a label among several, and whose prediction is a probability for each."""

    classes: tuple[Any, ...] = field(default=(), repr=False, kw_only=True)

    response_type = Classes
    error_name, error_aliases = "log loss", ("log_loss",)

    def with_classes(self, classes: tuple[Any, ...] | None) -> Self:
        return replace(self, classes=classes or ())

    def information(self, total_weight: float, mean: float) -> float:
        return total_weight * mean * (1 - mean)

    def error(self, eta: Array, y: Array) -> Array:
        return -self.log_likelihood(eta, y, 1.0, self.values({}))

    @property
    def deviance(self) -> RowScore:
        return self.twice_excess_error
