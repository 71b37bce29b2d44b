"""Any family's likelihood as an observed variable."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesreg.core.capabilities import Capability
from bayesreg.families import Family
from bayesreg.guards.arguments import Array
from bayesreg.pymc import running_sums, symbolic  # noqa: F401  (Importing it lets Cox's sums take tensors.)
from bayesreg.pymc.forms import mark
from bayesreg.pymc.symbolic import Tensor, collapsed, draw_shape, real


def row_sizes(sizes: Array, copies: Array) -> dict[str, Array]:
    """Each row's "sizes" (trials, exposure or precision) and "copies", unless all are 1."""
    return {name: values for name, values in (("sizes", sizes), ("copies", copies)) if (values != 1).any()}


def observed_fields(y: Array) -> dict[str, Array]:
    """y by the names of the containers that hold it: "y_observed", and any further columns of the response."""
    first, *further = y.dtype.names or [""]
    return {"y_observed": np.array(y[first] if first else y)} | {name: np.array(y[name]) for name in further}


def observe(
    family: Family, eta: Tensor, parameters: Mapping[str, Any], rows: Mapping[str, Any], fields: Sequence[str] | None,
    dims: str | None = None,
) -> Tensor:  # fmt: skip
    """The observed variable "y", for a likelihood that is a product over rows.

    ``rows`` has the ``row_sizes`` and the ``observed_fields``. ``fields`` are the names in y's own records, if it has
    any.
    """
    further, names = list(fields or ())[1:], list(parameters)

    def logp(value: Tensor, eta: Tensor, sizes: Tensor, copies: Tensor, *rest: Tensor) -> Tensor:
        y = dict(zip(fields, (value, *rest), strict=False)) if fields else value
        return copies * family.log_density(y, eta, dict(zip(names, rest[len(further) :], strict=True)), sizes, symbolic)

    def draw(eta: Tensor, sizes: Tensor, copies: Tensor, *rest: Tensor) -> Tensor:
        values, shape = rest[len(further) : -1], draw_shape(rest[-1], eta[..., 0] if family.eta_shape else eta)
        return family.symbolic_draw(eta, dict(zip(names, values, strict=True)), sizes, shape, symbolic)

    by_row = rows.get("sizes", 1.0), rows.get("copies", 1.0), *(rows[name] for name in further)
    axes = ["(k)" if family.eta_shape else "()", *["()"] * len(by_row)]
    axes += [f"(n{k})" if row.size else "()" for k, row in enumerate(family.parameters)]
    options: dict[str, Any] = {"signature": ",".join(axes) + "->()"} if set(axes) != {"()"} else {}
    options |= {"class_name": family.name, "observed": rows["y_observed"], "dims": dims, "shape": eta.shape[:1]}
    inputs = eta, *map(real, by_row), *map(real, parameters.values())
    return mark(pm.CustomDist("y", *inputs, dist=draw, logp=logp, **options), family=family)


def whole_parameters(family: Family, elements: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """In the family's order, from those that are whole already and the elements of the others."""
    return {
        row.name: elements[row.name]
        if row.name in elements
        else pt.stack([elements[name] for name in row.element_names])
        for row in family.parameters
    }


def observe_fixed_rows(
    family: Family, y: Array, eta: Tensor, parameters: Mapping[str, Any], weights: Array, precision: Any
) -> Tensor:
    """A likelihood that is no product over rows, or that ends in a prior's rows, is a potential of that name."""
    if Capability.ROW_SUM_LOSS in family.offers and isinstance(family, Family):
        if family.weights_are_copies:
            rows = row_sizes(*family.response.tally(y, weights)[1:])
        else:
            rows = row_sizes(np.broadcast_to(precision, y.shape), weights / precision)
        rows = {name: collapsed(values) for name, values in rows.items()} | observed_fields(y)
        return observe(family, eta, parameters, rows, y.dtype.names)
    potential = pm.Potential("y", family.total_log_likelihood(eta, y, weights, parameters, symbolic, precision))
    if Capability.CONVEX_LOSS in family.offers and not parameters:
        potential.tag.convex_in = eta
    return potential
