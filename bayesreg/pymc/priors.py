"""Any prior as a random variable, from the symbolic formulas of its ``Density``."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.shape_utils import rv_size_is_none
from pytensor.raise_op import CheckAndRaise

from bayesreg import arguments
from bayesreg.core.capabilities import Capability
from bayesreg.priors import Gaussian, Prior
from bayesreg.priors.checks import is_symbolic
from bayesreg.pymc import symbolic
from bayesreg.pymc.hyperpriors import positive_variable
from bayesreg.pymc.symbolic import Tensor, draw_shape, full_shape, nonzero_or_one, real

_require_proper = CheckAndRaise(ValueError, "a flat prior (factor 0 or strength 0) cannot be sampled")


def coefficients(
    name: str, prior: Prior, strengths: Mapping[str, Any], *, center: Any, sd: Any, factor: Any, dims: Any = None,
    shape: Any = None,
) -> Tensor:  # fmt: skip
    """A variable x for which (x - center) * sd follows the prior, at these ``strengths`` in absolute units.

    It is flat where factor is 0. A prior with latent variables adds them, and x is then center + width * raw / sd for
    a standard normal "<name>_raw".
    """
    if prior.is_flat:  # Any strengths will do, and zeros have no logarithm.
        strengths, factor = dict.fromkeys(strengths, 1.0), 0 * factor
    density = prior.density(**{key: real(value) for key, value in strengths.items()})
    whole = {"dims": dims, "shape": full_shape(dims, shape, center, sd, factor, *strengths.values())}
    if (width := density.symbolic_sd(name, real(factor), symbolic, **whole)) is not None:
        kept = pt.neq(real(factor), 0)
        if not is_symbolic(factor) and np.all(factor):
            raw = pm.Normal(f"{name}_raw", real(0), real(1), **whole)
        else:
            raw = coefficients(f"{name}_raw", Gaussian(1.0), {"l2": 1.0}, center=0.0, sd=1.0, factor=kept, **whole)
        return pm.Deterministic(name, real(center) + pt.switch(kept, width, 1.0) * raw / real(sd), dims=dims)
    inputs = [real(value) for value in (center, sd, factor, *vars(density).values())]
    options = _formulas(density, list(strengths), joint := Capability.INDEPENDENT not in prior.offers)
    if not joint:
        return pm.CustomDist(name, *inputs, class_name=type(prior).__name__, dims=dims, shape=shape, **options)
    if not whole["shape"]:
        raise ValueError(f"{prior!r} is a prior on a vector, so to_pymc({name!r}) needs its length; give dims or shape")
    inputs = [pt.broadcast_to(value, whole["shape"]) for value in inputs]
    options["signature"] = ",".join(["(p)"] * len(inputs)) + "->(p)"
    return pm.CustomDist(name, *inputs, class_name=type(prior).__name__, dims=dims, **options)


def _formulas(template: Any, strengths: list[str], joint: bool) -> dict[str, Any]:
    """CustomDist's functions of center, sd, factor and the density's fields. A ``joint`` prior is of vectors."""

    def unpack(fields: Any) -> tuple[Any, Tensor]:
        density = replace(template, **dict(zip(vars(template), fields, strict=True)))
        return density, sum(getattr(density, name) for name in strengths)

    def shape_of(size: Tensor, center: Tensor, *others: Tensor) -> Any:
        if not joint:
            return draw_shape(size, center, *others)
        return tuple(center.shape) if rv_size_is_none(size) else (*size, center.shape[-1])

    def logp(x: Tensor, center: Tensor, sd: Tensor, factor: Tensor, *fields: Tensor) -> Tensor:
        (density, strength), flat, u = unpack(fields), pt.eq(factor, 0), (x - center) * sd
        if joint:
            total = density.symbolic_log_density(u, factor, symbolic) + pt.switch(flat, 0.0, pt.log(sd)).sum(axis=-1)
        else:
            total = pt.switch(flat, 0.0, density.symbolic_log_density(u, nonzero_or_one(factor), symbolic) + pt.log(sd))
        conditions = [getattr(density, name) >= 0 for name in strengths] + [factor >= 0, (strength > 0) | flat]
        return check_parameters(total, *conditions, msg=f"factor >= 0, {' + '.join(strengths)} > 0, none negative")

    def draw(center: Tensor, sd: Tensor, factor: Tensor, *fields_then_size: Tensor) -> Tensor:
        *fields, size = fields_then_size
        density, strength = unpack(fields)
        u = density.symbolic_draw(factor, shape_of(size, center, sd, factor, *fields), symbolic)
        return center + _require_proper(u / sd, pt.all(factor * strength > 0))

    def support_point(rv: Tensor, size: Tensor, center: Tensor, *others: Tensor) -> Tensor:
        return pt.full(shape_of(size, center, *others), center)

    return {"logp": logp, "dist": draw, "support_point": support_point}


def absolute_strengths(prior: Prior, learned: Mapping[str, Tensor], sigma: Any) -> dict[str, Tensor]:
    """From the prior's own strengths, and the variables that stand for the learned ones."""
    values = {row.name: learned[row.name] if row.learned else row.value for row in prior.strengths}
    return {row.name: real(values[row.name]) * real(sigma) ** -row.sigma_power for row in prior.strengths}


def prior_variable(prior: Prior, name: str, *, dims: Any, shape: Any, sigma: Any) -> Tensor:
    """The prior in the open model. A strength with a hyperprior becomes the variable ``<name>_<strength>``."""
    model = pm.Model.get_context(error_if_none=False)
    if model is None:
        raise TypeError(f"to_pymc({name!r}) needs an open model; call it inside `with pymc.Model():`")
    sigma = sigma if is_symbolic(sigma) else arguments.positive("sigma", sigma)
    for strength in prior.strengths:
        if strength.value is None:
            argument = strength.argument or strength.name
            raise ValueError(
                f"{prior!r} leaves {argument} out, and to_pymc has no data to choose a default by; give a number, as "
                f"in {argument}=1.0, or a PyMC variable to learn it"
            )
    prior.require_density()
    _check_lengths(prior, _last_length(model, dims, shape))
    learned = {
        strength.name: positive_variable(f"{name}_{strength.name}", strength.value.law())
        for strength in prior.strengths
        if strength.learned
    }
    strengths = absolute_strengths(prior, learned, sigma)
    return coefficients(
        name, prior, strengths, center=prior.center, sd=1.0, factor=prior.factor, dims=dims, shape=shape
    )


def _last_length(model: Any, dims: Any, shape: Any) -> int | None:
    """The number of coefficients, where it is known without running the graph."""
    if shape is not None:
        last = shape[-1] if isinstance(shape, tuple | list) and shape else shape
        return int(last) if isinstance(last, int | np.integer) else None
    labels = model.coords.get(dims if isinstance(dims, str) else dims[-1]) if dims else None
    return None if labels is None else len(labels)


def _check_lengths(prior: Prior, count: int | None) -> None:
    for name, value in (("center", prior.center), ("factor", prior.factor)):
        if isinstance(value, np.ndarray):
            count = value.size if count is None else count
            if value.size != count:
                raise ValueError(f"{name} has {value.size} values for {count} coefficients; give one, or one each")
