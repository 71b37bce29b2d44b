"""Bounds on a PyMC variable, each of which may be infinite."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from bayesreg.guards.arguments import Array
from bayesreg.pymc.symbolic import Tensor


class Box(Transform):
    """x = edge + reach * g(t), where g is the logistic between two bounds, exp beside one, and else the identity."""

    name, ndim_supp = "interval", 0

    def __init__(self, lower: Array, upper: Array) -> None:
        self.lower, self.upper = lower, upper
        below, above = np.isfinite(lower), np.isfinite(upper)
        self.both, self.one = below & above, below ^ above
        self.edge = np.where(below, lower, np.where(above, upper, 0.0))
        self.reach = np.where(self.both, upper - lower, np.where(above, -1.0, 1.0))

    def inside(self, center: Any, step: Any) -> Tensor:
        """The point nearest ``center`` that keeps a ``step`` from the bounds, or a quarter of their gap."""
        margin = pt.minimum(step, (self.upper - self.lower) / 4)
        return pt.clip(center, self.lower + margin, self.upper - margin)

    def snapped(self, x: Array) -> Array:
        """With what is a rounding error from a bound set on it."""
        for bound in (self.lower, self.upper):
            x = np.where(np.isclose(x, bound, rtol=1e-14, atol=0), bound, x)
        return np.clip(x, self.lower, self.upper)

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        unit = pt.switch(self.both, pt.sigmoid(value), pt.switch(self.one, pt.exp(value * self.one), value))
        return self.edge + self.reach * unit

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        unit = (value - self.edge) / self.reach
        return pt.switch(self.both | self.one, pt.log(unit) - pt.log1p(-unit * self.both), unit)

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        return np.log(np.abs(self.reach)) + self.one * value - self.both * (pt.softplus(value) + pt.softplus(-value))
