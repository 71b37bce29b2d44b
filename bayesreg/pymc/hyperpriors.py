"""Hyperpriors in PyMC, all from the one form of their log density."""

import math
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import log as log_transform
from pymc.logprob.transforms import Transform

from bayesreg.core.hyperpriors import LogDensity
from bayesreg.core.parameters import Parameter
from bayesreg.pymc import symbolic
from bayesreg.pymc.forms import mark
from bayesreg.pymc.symbolic import Tensor, draw_shape, real


def log_density(law: LogDensity, z: Tensor) -> Tensor:
    """``law.at(z)`` as a graph."""
    s = law.power * (z - law.location)
    total = law.constant + law.linear * s - law.quadratic * s**2 - law.softplus * pt.softplus(s)
    return total - law.exponential * pt.exp(s) if law.exponential else total


def positive_variable(name: str, law: LogDensity, shift: Any = 0.0) -> Tensor:
    """A random variable x for which log(x) - shift follows ``law``."""

    def logp(x: Tensor, shift: Tensor) -> Tensor:
        return pt.switch(x > 0, log_density(law, pt.log(x) - shift) - pt.log(x), -math.inf)

    def draw(shift: Tensor, size: Tensor) -> Tensor:
        return pt.exp(shift + law.location + _draw_standardised(law, draw_shape(size, shift)) / law.power)

    def support_point(rv: Tensor, size: Tensor, shift: Tensor) -> Tensor:
        return pt.full(draw_shape(size, shift), pt.exp(shift + law.location))

    options = {"support_point": support_point, "default_transform": log_transform, "class_name": "Hyperprior"}
    return mark(pm.CustomDist(name, real(shift), dist=draw, logp=logp, **options), hyperprior=True)


def signed_variable(name: str, law: LogDensity, log_stretch: Any = 0.0) -> Tensor:
    """A random variable x, of either sign, for which x / exp(log_stretch) follows ``law``."""

    def logp(x: Tensor, log_stretch: Tensor) -> Tensor:
        return log_density(law, x * pt.exp(-log_stretch)) - log_stretch

    def draw(log_stretch: Tensor, size: Tensor) -> Tensor:
        return pt.exp(log_stretch) * (law.location + _draw_standardised(law, draw_shape(size, log_stretch)) / law.power)

    def support_point(rv: Tensor, size: Tensor, log_stretch: Tensor) -> Tensor:
        return pt.full(draw_shape(size, log_stretch), pt.exp(log_stretch) * law.peak())

    options = {"support_point": support_point, "class_name": "SignedHyperprior"}
    return mark(pm.CustomDist(name, real(log_stretch), dist=draw, logp=logp, **options), hyperprior=True)


class _FreeNumbers(Transform):
    """One of our transforms, in the form in which PyMC samples it."""

    name = "free"

    def __init__(self, row: Parameter) -> None:
        self.row, self.ndim_supp = row, int(row.size is not None)

    def split(self, x: Tensor) -> list[Tensor]:
        return [x] if self.row.size is None else [x[..., k] for k in range(self.row.size)]

    def joined(self, elements: Any) -> Tensor:
        return elements[0] if self.row.size is None else pt.stack(elements, axis=-1)

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        return self.joined(self.row.transform.free(self.split(value), symbolic))

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        return self.joined(self.row.transform.constrain(self.split(value), symbolic))

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        free = self.split(value)
        return pt.zeros_like(free[0]) + self.row.transform.log_jacobian(free, symbolic)


def constrained_variable(row: Parameter, is_held: bool = True) -> Tensor:
    """A family's parameter whose free numbers follow their own laws. A mode holds it at its median if ``is_held``."""
    numbers, laws = _FreeNumbers(row), [element.law for element in row.elements]

    def logp(x: Tensor, peak: Tensor) -> Tensor:
        free = numbers.forward(x)
        total = sum(map(log_density, laws, numbers.split(free))) - numbers.log_jac_det(free)
        return pt.switch(pt.isnan(total), -math.inf, total)

    def draw(peak: Tensor, size: Tensor) -> Tensor:
        return numbers.backward(
            numbers.joined([law.location + _draw_standardised(law, size) / law.power for law in laws])
        )

    def support_point(rv: Tensor, size: Tensor, peak: Tensor) -> Tensor:
        return numbers.backward(peak)  # Asking rv for its shape would make PyMC 5 draw it, which a flat law cannot do.

    peak = numbers.joined([real(law.peak()) for law in laws])
    options = {"support_point": support_point, "default_transform": numbers, "class_name": "Constrained"}
    options["signature"] = "()->()" if row.size is None else "(n)->(n)"
    return mark(pm.CustomDist(row.name, peak, dist=draw, logp=logp, **options), hyperprior=is_held)


def covariance_variables(row: Parameter) -> list[Tensor]:
    """Each standard deviation and correlation is a variable of its own, as in our draws, and a potential has their
    joint prior. Returns what the density reads."""
    order = row.transform.order  # type: ignore[attr-defined]
    values = [pm.HalfFlat(name) if k < order else pm.Uniform(name, -1, 1) for k, name in enumerate(row.element_names)]
    free, laws = row.transform.free(values, symbolic), [element.law for element in row.elements]
    total = sum(map(log_density, laws, free)) - row.transform.log_jacobian(free, symbolic)
    pm.Potential(
        f"{row.name}_prior", pt.switch(pt.isnan(total), -math.inf, total + (len(values) - order) * math.log(2))
    )
    return row.transform.internal(free, symbolic)


def _draw_standardised(law: LogDensity, size: Any) -> Tensor:
    """s is normal, or exp(s) is gamma, or exp(s) is a ratio of gammas: whichever term closes the right tail."""
    if law.quadratic:
        return pm.Normal.dist(law.linear / (2 * law.quadratic), (2 * law.quadratic) ** -0.5, size=size)
    rate = real(law.exponential) if law.exponential else pm.Gamma.dist(law.softplus - law.linear, 1.0, size=size)
    return pt.log(pm.Gamma.dist(law.linear, 1.0, size=size) / rate)
