"""A prior's density and draws as graphs, from the symbolic formulas of its ``Density``."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pytensor.raise_op import CheckAndRaise

from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.priors import Prior
from bayesreg.pymc import symbolic
from bayesreg.pymc.bounds import Box
from bayesreg.pymc.symbolic import Tensor, nonzero_or_one, real

require_proper = CheckAndRaise(ValueError, "a flat prior (factor 0 or strength 0) cannot be sampled")


@dataclass(frozen=True, eq=False)
class Form:
    """Of a variable x for which (x - center) * sd follows the prior, and which is flat where factor is 0.

    Each method takes center, sd, factor and the density's ``fields``, in that order.
    """

    prior: Prior
    template: Any  # The density, with whatever it has besides its strengths.
    strengths: list[str]
    box: Box | None

    @classmethod
    def of(
        cls, prior: Prior, strengths: Mapping[str, Any], bounds: tuple[Array, Array] | None = None
    ) -> tuple["Form", list[Tensor]]:
        """And its fields, at these ``strengths`` in absolute units. ``bounds`` are those of x."""
        if prior.is_flat:  # Any strengths will do, and zeros have no logarithm.
            strengths = dict.fromkeys(strengths or ["l2"], 1.0)
        density = prior.density(**strengths)
        fields, template = list(map(real, density.strengths.values())), prior.density(**dict.fromkeys(strengths, 1.0))
        box = Box(*bounds) if bounds is not None and np.isfinite(bounds).any() else None
        return cls(prior, template, list(strengths), box), fields

    @property
    def joint(self) -> bool:
        """Whether it is a density of whole vectors."""
        return Capability.INDEPENDENT not in self.prior.offers

    def density(self, *fields: Any) -> Any:
        return self.template.with_strengths(dict(zip(self.template.strengths, fields, strict=True)))

    def logp(self, x: Tensor, center: Tensor, sd: Tensor, factor: Tensor, *fields: Tensor) -> Tensor:
        density, flat, u = self.density(*fields), pt.eq(factor, 0), (x - center) * sd
        if self.joint:
            total = density.symbolic_log_density(u, factor, symbolic) + pt.switch(flat, 0.0, pt.log(sd)).sum(axis=-1)
        else:
            jacobian = pt.log(sd) * (pt.neq(u, 0) if Capability.POINT_MASS in self.prior.offers else 1)
            total = pt.switch(flat, 0.0, density.symbolic_log_density(u, nonzero_or_one(factor), symbolic) + jacobian)
        if self.box is not None:
            total = pt.switch((self.box.lower <= x) & (x <= self.box.upper), total, -np.inf)
        values = [getattr(density, row.name) for row in self.prior.strengths if not row.signed]
        conditions = [value >= 0 for value in values] + [
            factor >= 0,
            (sum(values, real(0 if values else 1)) > 0) | flat,
        ]
        return check_parameters(total, *conditions, msg=f"factor >= 0, {' + '.join(self.strengths)} > 0, none negative")

    def draw(self, shape: Any, center: Tensor, sd: Tensor, factor: Tensor, *fields: Tensor) -> Tensor:
        density = self.density(*fields)
        if density.normals:
            normals = [pm.Normal.dist(real(0), real(1), size=shape) for _ in range(density.normals)]
            u = density.symbolic_from_normals(normals, factor, symbolic)
        else:
            u = density.symbolic_draw(factor, shape, symbolic)
        values = [getattr(density, row.name) for row in self.prior.strengths if not row.signed]
        strength = sum(values, real(0 if values else 1))
        return center + require_proper(u / sd, pt.all(factor * strength > 0))

    def support_point(self, shape: Any, center: Tensor, sd: Tensor, *others: Tensor) -> Tensor:
        return pt.full(shape, center if self.box is None else self.box.inside(center, 0.1 / sd))


def mark(variable: Tensor, **facts: Any) -> Tensor:
    """For ``find_map``. They go on the class that PyMC made for this variable, so copies of the model keep them."""
    type(variable.owner.op).bayesreg = marks(variable) | facts
    return variable


def marks(variable: Tensor) -> dict[str, Any]:
    return getattr(variable.owner.op, "bayesreg", {})


def forms(variable: Tensor) -> list[Form]:
    """The priors of ours that it has: one for each of its blocks."""
    facts = marks(variable)
    if "gathered" in facts:
        return [leaf.form for leaf in facts["gathered"].leaves]
    return [facts["form"]] if "form" in facts else []
