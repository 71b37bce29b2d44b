"""Any family's likelihood as an observed variable."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm

from bayesreg.arguments import Array
from bayesreg.core.capabilities import Capability
from bayesreg.families import Family
from bayesreg.pymc import running_sums, symbolic  # noqa: F401  (Importing it lets Cox's sums take tensors.)
from bayesreg.pymc.forms import mark
from bayesreg.pymc.symbolic import Tensor, collapsed, draw_shape, real


def row_sizes(sizes: Array, copies: Array) -> dict[str, Array]:
    """Each row's "sizes" (trials, exposure or precision) and "copies", unless all are 1."""
    return {name: values for name, values in (("sizes", sizes), ("copies", copies)) if (values != 1).any()}


def observe(
    family: Family, y: Any, eta: Tensor, parameters: Mapping[str, Any], rows: Mapping[str, Any], dims: str | None = None
) -> Tensor:
    """The observed variable "y", for a likelihood that is a product over rows. ``rows`` are as from ``row_sizes``."""
    names = list(parameters)

    def logp(value: Tensor, eta: Tensor, sizes: Tensor, copies: Tensor, *values: Tensor) -> Tensor:
        return copies * family.log_density(value, eta, dict(zip(names, values, strict=True)), sizes, symbolic)

    def draw(eta: Tensor, sizes: Tensor, copies: Tensor, *values_then_size: Tensor) -> Tensor:
        *values, size = values_then_size
        return family.symbolic_draw(eta, dict(zip(names, values, strict=True)), sizes, draw_shape(size, eta), symbolic)

    inputs = eta, real(rows.get("sizes", 1.0)), real(rows.get("copies", 1.0)), *map(real, parameters.values())
    options: dict[str, Any] = {"signature": "(k),(),()->()"} if family.predictors else {}
    options |= {"class_name": family.name, "observed": y, "dims": dims, "shape": eta.shape[:1]}
    return mark(pm.CustomDist("y", *inputs, dist=draw, logp=logp, **options), family=family)


def observe_fixed_rows(
    family: Family, y: Array, eta: Tensor, parameters: Mapping[str, Any], weights: Array, precision: Any
) -> Tensor:
    """A likelihood that is no product over rows, or that ends in a prior's rows, is a potential of that name."""
    if Capability.ROW_SUM_LOSS in family.offers and isinstance(family, Family):
        if family.weights_are_copies:
            rows = row_sizes(*family.tally(y, weights)[1:])
        else:
            rows = row_sizes(np.broadcast_to(precision, y.shape), weights / precision)
        return observe(family, y, eta, parameters, {name: collapsed(values) for name, values in rows.items()})
    potential = pm.Potential("y", family.total_log_likelihood(eta, y, weights, parameters, symbolic, precision))
    if Capability.CONVEX_LOSS in family.offers and not parameters:
        potential.tag.convex_in = eta
    return potential
