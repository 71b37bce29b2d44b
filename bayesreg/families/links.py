"""Links between the mean response and the linear predictor eta."""

import math
from collections.abc import Callable
from typing import NamedTuple

from bayesreg.core import numeric
from bayesreg.guards.arguments import Array


class Link(NamedTuple):
    name: str
    predictor: Callable[[float], float]
    mean: Callable[[Array], Array]
    typical_sd: float | None  # Of eta over rows, before seeing the columns; None if it is the response's own.
    scale: str = ""  # What eta is of the mean, in words.
    is_exponential: bool = False  # If so, the tail of a posterior can leave a prediction without a mean.
    over_classes: bool = False  # Whether it takes an eta for each class.

    @property
    def gives_ratios(self) -> bool:
        """Whether eta is a logarithm, so that exp of an effect is a ratio."""
        return bool(self.scale)


IDENTITY = Link("identity", lambda mean: mean, lambda eta: eta, None)
# Its typical sd is that of the logistic noise behind the link.
LOGIT = Link(
    "logit", lambda mean: math.log(mean / (1 - mean)), lambda eta: 1 / (1 + numeric.exp(-eta)), math.pi / 3**0.5,
    "log odds",
)  # fmt: skip
# Typical means differ by a factor of e, whatever their size.
LOG = Link("log", math.log, numeric.exp, 1.0, "log", is_exponential=True)
# It acts over the last axis. The difference of two predictors is a logit.
SOFTMAX = Link(
    "softmax", math.log, lambda eta: numeric.softmax(eta, axis=-1), math.pi / 6**0.5, "log odds", over_classes=True
)
