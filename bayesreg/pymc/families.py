"""Any family's likelihood as an observed variable."""

from collections.abc import Mapping
from typing import Any

import pymc as pm

from bayesreg.arguments import Array
from bayesreg.core.capabilities import Capability
from bayesreg.families import Family
from bayesreg.pymc import symbolic
from bayesreg.pymc.symbolic import Tensor, collapsed, draw_shape, real


def observe(
    family: Family, y: Array, eta: Tensor, parameters: Mapping[str, Any], weights: Array, dims: str | None = None
) -> Tensor:
    """The observed variable "y". The weights are copies, trials or exposures, as the family's ``tally`` says.

    A likelihood that is no product over rows is a potential of that name.
    """
    if Capability.ROW_SUM_LOSS not in family.offers:
        return pm.Potential("y", family.total_log_likelihood(eta, y, weights, parameters, symbolic))
    tally, names = family.tally(y, weights), list(parameters)

    def logp(value: Tensor, eta: Tensor, sizes: Tensor, copies: Tensor, *values: Tensor) -> Tensor:
        return copies * family.log_density(value, eta, dict(zip(names, values, strict=True)), sizes, symbolic)

    def draw(eta: Tensor, sizes: Tensor, copies: Tensor, *values_then_size: Tensor) -> Tensor:
        *values, size = values_then_size
        return family.symbolic_draw(eta, dict(zip(names, values, strict=True)), sizes, draw_shape(size, eta), symbolic)

    inputs = eta, real(collapsed(tally.size)), real(collapsed(tally.copies)), *map(real, parameters.values())
    several = {"signature": "(k),(),()->()"} if family.predictors else {}
    return pm.CustomDist("y", *inputs, **several, dist=draw, logp=logp, class_name=family.name, observed=y, dims=dims)
