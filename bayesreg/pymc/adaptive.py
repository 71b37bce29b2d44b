"""The weighted lasso that stands for an adaptive prior in ``find_map``, as it does in our own modes.

Each coefficient's strength is integrated out of the PyMC model, so its posterior median is worked out from the draws
of the coefficient and of the prior's parameters.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import listing
from bayesreg.pymc.forms import Form, forms, marks
from bayesreg.pymc.graphs import function_of
from bayesreg.pymc.holding import in_model_order
from bayesreg.pymc.inspection import Inspection, parameters
from bayesreg.pymc.symbolic import Tensor

_MOST_DRAWS = 2000  # As many as our own modes use, so that the same draws give the same medians.


def is_adaptive(form: Form) -> bool:
    return Capability.ADAPTIVE_PENALTY in form.prior.offers


def require_draws(model: Any, posterior: Any, held: Mapping[Tensor, Array]) -> None:
    for rv in model.free_RVs:
        if posterior is None and rv not in held and any(map(is_adaptive, forms(rv))):
            raise ValueError(
                f"{rv.name!r} has an AdaptiveLaplace prior, whose mode is the lasso at the posterior median of each "
                "coefficient's strength, so find_map needs draws. Give given=idata from pm.sample(), or given=post "
                "from a bayesreg model's sample()"
            )


def median_strengths(inspection: Inspection, posterior: Any, held: Mapping[Tensor, Array]) -> dict[Form, Array]:
    """For each adaptive prior, the lasso's strength on each element, in absolute units."""
    found = {}
    for rv in inspection.model.free_RVs:
        if rv in held or not any(map(is_adaptive, forms(rv))):
            continue
        variables, facts, own = [rv, *inspection.parents(rv.owner.inputs)], marks(rv), parameters(rv)
        draws = _thinned_draws(inspection.model, posterior, variables)
        # An exported model takes its medians in penalty units, as its own mode does.
        multiplier = 1.0
        if "dispersion" in facts and all(each in held for each in variables[1:]):
            at_mode = facts["dispersion"]({each.name: value for each, value in held.items()})
            multiplier = facts["dispersion"]({each.name: values for each, values in draws.items()}) / at_mode
        if (gathered := facts.get("gathered")) is None:
            leaves = [(facts["form"], [rv, *own])]
        else:
            parts = zip(gathered.leaves, gathered.parts(rv), strict=True)
            leaves = [(leaf.form, [x, *leaf.arguments(own[1:])]) for leaf, x in parts if is_adaptive(leaf.form)]
        for form, graphs in leaves:
            function = function_of(variables, graphs)
            by_draw = [function(*values) for values in zip(*draws.values(), strict=True)]
            medians = _medians(form, multiplier, *map(np.array, zip(*by_draw, strict=True)))
            # A lasso has one strength for a column in all the classes. The weakest keeps a large effect in any one.
            classes = 1 if gathered is None else gathered.table[0]
            found[form] = np.tile(medians.reshape(classes, -1).min(axis=0), classes)
    return found


def _thinned_draws(model: Any, posterior: Any, variables: list[Tensor]) -> dict[Tensor, Array]:
    """Each has one leading axis, which runs over the draws."""
    if absent := [each.name for each in variables if each.name not in posterior]:
        raise ValueError(
            f"the draws in given lack {listing(absent)}, which the strengths of the AdaptiveLaplace prior of "
            f"{variables[0].name!r} depend on; give draws of this model"
        )
    found, every = {}, slice(None, None, -(-posterior.sizes["chain"] * posterior.sizes["draw"] // _MOST_DRAWS))
    for each in variables:
        draws = posterior[each.name].isel(draw=every).transpose("chain", "draw", ...)
        values = np.asarray(in_model_order(f"given[{each.name!r}]", draws, each.name, model), dtype=each.dtype)
        found[each] = values.reshape(-1, *values.shape[2:])
    return found


def _medians(form: Form, multiplier: Any, x: Array, *arguments: Array) -> Array:
    """The first axis of ``x`` and of the form's arguments runs over the draws."""
    aligned = (np.expand_dims(each, tuple(range(1, 1 + x.ndim - each.ndim))) for each in arguments)
    center, sd, factor, *fields = (np.broadcast_to(each, x.shape).reshape(len(x), -1) for each in aligned)
    u = (x.reshape(len(x), -1) - center) * sd
    if not np.ptp(factor, axis=0).any() and not any(np.ptp(field, axis=1).any() for field in fields):
        return form.density(*(field[:, 0] for field in fields)).median_strengths(u, factor[0], multiplier)
    # Otherwise each element has a density of its own, in which the factor is part of the strengths.
    degrees, medians = {row.name: row.degree for row in form.prior.strengths}, np.zeros(u.shape[1])
    for j in np.flatnonzero(factor.all(axis=0)):
        named = zip(form.template.strengths, fields, strict=True)
        density = form.density(*(field[:, j] * factor[:, j] ** degrees.get(name, 0) for name, field in named))
        (medians[j],) = density.median_strengths(u[:, [j]], np.ones(1), multiplier)
    return medians
