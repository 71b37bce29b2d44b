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
from bayesreg.arguments import Array
from bayesreg.core.blocks import Variables
from bayesreg.core.capabilities import Capability
from bayesreg.priors import Flat, Gaussian, Prior
from bayesreg.priors.checks import is_symbolic
from bayesreg.pymc import symbolic
from bayesreg.pymc.bounds import Box
from bayesreg.pymc.hyperpriors import positive_variable
from bayesreg.pymc.symbolic import Tensor, collapsed, draw_shape, full_shape, nonzero_or_one, real

_require_proper = CheckAndRaise(ValueError, "a flat prior (factor 0 or strength 0) cannot be sampled")


def coefficients(
    name: str, prior: Prior, strengths: Mapping[str, Any], *, center: Any, sd: Any, factor: Any, dims: Any = None,
    shape: Any = None, bounds: tuple[Array, Array] | None = None,
) -> Tensor:  # fmt: skip
    """A variable x for which (x - center) * sd follows the prior, at these ``strengths`` in absolute units.

    It is flat where factor is 0. A prior with latent variables adds them, and x is then center + width * raw / sd for
    a standard normal "<name>_raw". ``bounds`` are those of x.
    """
    if prior.is_flat:  # Any strengths will do, and zeros have no logarithm.
        strengths, factor = dict.fromkeys(strengths or ["l2"], 1.0), 0 * factor
    density = prior.density(**{key: real(value) for key, value in strengths.items()})
    whole = {"dims": dims, "shape": full_shape(dims, shape, center, sd, factor, *strengths.values())}
    if (width := density.symbolic_sd(name, real(factor), symbolic, **whole)) is not None:
        kept = pt.neq(real(factor), 0)
        if not is_symbolic(factor) and np.all(factor):
            raw = pm.Normal(f"{name}_raw", real(0), real(1), **whole)
        else:
            raw = coefficients(f"{name}_raw", Gaussian(1.0), {"l2": 1.0}, center=0.0, sd=1.0, factor=kept, **whole)
        return pm.Deterministic(name, real(center) + pt.switch(kept, width, 1.0) * raw / real(sd), dims=dims)
    inputs = [real(value) for value in (center, sd, factor, *density.strengths.values())]
    box = Box(*bounds) if bounds is not None and np.isfinite(bounds).any() else None
    options = _formulas(density, list(strengths), joint := Capability.INDEPENDENT not in prior.offers, box)
    if not joint:
        return pm.CustomDist(name, *inputs, class_name=type(prior).__name__, dims=dims, shape=shape, **options)
    if not whole["shape"]:
        raise ValueError(f"{prior!r} is a prior on a vector, so to_pymc({name!r}) needs its length; give dims or shape")
    inputs = [pt.broadcast_to(value, whole["shape"]) for value in inputs]
    options["signature"] = ",".join(["(p)"] * len(inputs)) + "->(p)"
    return pm.CustomDist(name, *inputs, class_name=type(prior).__name__, dims=dims, **options)


def _formulas(template: Any, strengths: list[str], joint: bool, box: Box | None) -> dict[str, Any]:
    """CustomDist's functions of center, sd, factor and the density's fields. A ``joint`` prior is of vectors."""

    def unpack(fields: Any) -> tuple[Any, Tensor]:
        density = replace(template, **dict(zip(template.strengths, fields, strict=True)))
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
        if box is not None:
            total = pt.switch((box.lower <= x) & (x <= box.upper), total, -np.inf)
        conditions = [getattr(density, name) >= 0 for name in strengths] + [factor >= 0, (strength > 0) | flat]
        return check_parameters(total, *conditions, msg=f"factor >= 0, {' + '.join(strengths)} > 0, none negative")

    def draw(center: Tensor, sd: Tensor, factor: Tensor, *fields_then_size: Tensor) -> Tensor:
        *fields, size = fields_then_size
        density, strength = unpack(fields)
        u = density.symbolic_draw(factor, shape_of(size, center, sd, factor, *fields), symbolic)
        return center + _require_proper(u / sd, pt.all(factor * strength > 0))

    def support_point(rv: Tensor, size: Tensor, center: Tensor, *others: Tensor) -> Tensor:
        return pt.full(shape_of(size, center, *others), center if box is None else box.inside(center, 0.1 / others[0]))

    formulas = {"logp": logp, "dist": draw, "support_point": support_point}
    return formulas if box is None else formulas | {"default_transform": box}


def block_variable(
    name: str, prior: Prior, variables: Variables, strengths: Mapping[str, Any], *, center: Array, sd: Array,
    copies: int = 1, dims: Any = None,
) -> Tensor:  # fmt: skip
    """(copies, columns): the coefficients or, under a change of variables, those variables.

    Of those, the penalised are the variable ``name`` and the flat are "<name>_flat".
    """
    size, change = variables.factor.size, variables.change

    def variable(name: str, prior: Prior, places: Array, strengths: Mapping[str, Any], **options: Any) -> Tensor:
        places = np.tile(places, copies)
        origin, unit = (center[places], sd[places]) if change is None else (0.0, 1.0)
        bounds = origin + variables.lower[places] / unit, origin + variables.upper[places] / unit
        by_column = {"center": origin, "sd": unit, "factor": variables.factor[places]}
        options |= {key: collapsed(values) for key, values in by_column.items()}
        options |= {} if options.get("dims") else {"shape": places.size}
        return coefficients(name, prior.of_variables(variables, places), strengths, bounds=bounds, **options)

    if change is None:
        return variable(name, prior, np.arange(size), strengths, dims=dims).reshape((copies, size))
    v, penalised = pt.zeros((copies, size)), np.flatnonzero(variables.factor)
    if penalised.size:
        v = v[:, penalised].set(variable(name, prior, penalised, strengths).reshape((copies, -1)))
    if (flat := np.flatnonzero(change.kept & (variables.factor == 0))).size:
        v = v[:, flat].set(variable(f"{name}_flat", Flat(), flat, {}).reshape((copies, -1)))
    return v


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
    if not (prior.is_composite or prior.numbers is not None or prior.given.keys() & {"lower", "upper"}):
        return coefficients(
            name, prior, strengths, center=prior.center, sd=1.0, factor=prior.factor, dims=dims, shape=shape
        )
    return _structured_variable(prior, name, strengths, dims, shape, _last_length(model, dims, shape) or prior.size)


def _structured_variable(
    prior: Prior, name: str, strengths: Mapping[str, Tensor], dims: Any, shape: Any, count: int | None
) -> Tensor:
    """Groups, bounds, blocks and changes of variables all need to know their coefficients one by one."""
    if any(
        is_symbolic(getattr(block.prior, key)) for block in prior.blocks(count or 1) for key in ("center", "factor")
    ):
        raise TypeError(f"{prior!r} takes PyMC variables only as its strengths; give center and factor as numbers")
    if not prior.is_composite:
        variables = prior.variables(np.ones(count or 1))
        places = np.arange(count) if count else np.zeros((), dtype=int)
        options = {
            "center": prior.center,
            "factor": prior.factor,
            "dims": dims,
            "shape": shape if shape or dims else count,
        }
        bounds = tuple(bound[places] for bound in prior.limits(count or 1))
        return coefficients(name, prior.of_variables(variables, places), strengths, sd=1.0, bounds=bounds, **options)
    if count is None or len(full_shape(dims, shape or (None if dims else count))) != 1:
        raise ValueError(
            f"{prior!r} is a prior on one vector, so to_pymc({name!r}) needs its length; give dims or shape"
        )
    coef, center = pt.zeros(count), prior.per_column(count)[0]
    for block in prior.blocks(count):
        own, ones = block.columns, np.ones(block.columns.size)
        values = {row.name: strengths[block.named(row.name)] for row in block.prior.strengths}
        change = (variables := block.prior.variables(ones)).change
        label = f"{name}_{block.name or ('rest' if change is None else 'changed')}"
        part = block_variable(label, block.prior, variables, values, center=center[own], sd=ones)[0]
        coef = coef[own].set(part if change is None else center[own] + part @ change.forward(np.eye(own.size)))
    return pm.Deterministic(name, coef, dims=dims)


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
