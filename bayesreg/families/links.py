"""Links between the mean response and the linear predictor eta."""

import math
from collections.abc import Callable
from typing import NamedTuple

from bayesreg.arguments import Array
from bayesreg.core import numeric


class Link(NamedTuple):
    name: str
    predictor: Callable[[float], float]
    mean: Callable[[Array], Array]
    typical_sd: float | None  # Of eta over rows, before seeing the columns; None if it is the response's own.


IDENTITY = Link("identity", lambda mean: mean, lambda eta: eta, None)
# As much as the logistic noise behind the link.
LOGIT = Link(
    "logit", lambda mean: math.log(mean / (1 - mean)), lambda eta: 1 / (1 + numeric.exp(-eta)), math.pi / 3**0.5
)
# Means that differ by a factor of e, whatever their size.
LOG = Link("log", math.log, numeric.exp, 1.0)
# Over the last axis. The difference of two predictors is a logit.
SOFTMAX = Link("softmax", math.log, lambda eta: numeric.softmax(eta, axis=-1), math.pi / 6**0.5)
