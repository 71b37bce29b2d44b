"""Any prior as a random variable in the open model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import rv_size_is_none

from bayesreg.core.capabilities import Capability
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.priors import Gaussian, Prior
from bayesreg.priors.checks import is_symbolic
from bayesreg.problem.prior_rows import PriorRows
from bayesreg.pymc import symbolic
from bayesreg.pymc.forms import Form, mark
from bayesreg.pymc.gathered import Gathered
from bayesreg.pymc.hyperpriors import positive_variable
from bayesreg.pymc.symbolic import Tensor, draw_shape, full_shape, nonzero_or_one, real


def coefficients(
    name: str, prior: Prior, strengths: Mapping[str, Any], *, center: Any, sd: Any, factor: Any, dims: Any = None,
    shape: Any = None, bounds: tuple[Array, Array] | None = None,
) -> Tensor:  # fmt: skip
    """A variable x for which (x - center) * sd follows the prior, at these ``strengths`` in absolute units.

    It is flat where factor is 0. Under a prior with latent variables it is a function of those, among them a standard
    normal "<name>_raw". ``bounds`` are those of x.
    """
    (form, fields), factor = Form.of(prior, strengths, bounds), 0 * factor if prior.is_flat else factor
    density, whole = (
        form.density(*fields),
        {"dims": dims, "shape": full_shape(dims, shape, center, sd, factor, *fields)},
    )
    if density.normals:
        kept, width = pt.neq(real(factor), 0), density.symbolic_sd(name, real(factor), symbolic, **whole)
        if not is_symbolic(factor) and np.all(factor):
            raw = pm.Normal(f"{name}_raw", real(0), real(1), **whole)
        else:
            raw = coefficients(f"{name}_raw", Gaussian(1.0), {"l2": 1.0}, center=0.0, sd=1.0, factor=kept, **whole)
        raw.tag.latent_of = name
        u = (
            density.symbolic_from_normals([raw], nonzero_or_one(real(factor)), symbolic)
            if width is None
            else width * raw
        )
        if Capability.POINT_MASS in prior.offers:
            pm.Deterministic(f"{name}_included", (pt.neq(u, 0) | ~kept).astype("int64"), dims=dims)
        return pm.Deterministic(name, real(center) + pt.switch(kept, u, raw) / real(sd), dims=dims)

    def shape_of(size: Tensor, center: Tensor, *others: Tensor) -> Any:
        if not form.joint:
            return draw_shape(size, center, *others)
        return tuple(center.shape) if rv_size_is_none(size) else (*size, center.shape[-1])

    options: dict[str, Any] = {
        "logp": form.logp,
        "dist": lambda *inputs: form.draw(shape_of(inputs[-1], *inputs[:-1]), *inputs[:-1]),
        "support_point": lambda rv, size, *inputs: form.support_point(shape_of(size, *inputs), *inputs),
    } | ({} if form.box is None else {"default_transform": form.box})
    inputs = [real(center), real(sd), real(factor), *fields]
    if not form.joint:
        options["shape"] = shape
    elif not whole["shape"]:
        raise ValueError(f"{prior!r} is a prior on a vector, so to_pymc({name!r}) needs its length; give dims or shape")
    else:
        inputs = [pt.broadcast_to(value, whole["shape"]) for value in inputs]
        options["signature"] = ",".join(["(p)"] * len(inputs)) + "->(p)"
    return mark(pm.CustomDist(name, *inputs, class_name=type(prior).__name__, dims=dims, **options), form=form)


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
        lower, upper = (bound[places] for bound in prior.limits(count or 1))
        own = prior.of_variables(variables, places)
        return coefficients(name, own, strengths, sd=1.0, bounds=(lower, upper), **options)
    if count is None or len(full_shape(dims, shape or (None if dims else count))) != 1:
        raise ValueError(
            f"{prior!r} is a prior on one vector, so to_pymc({name!r}) needs its length; give dims or shape"
        )
    gathered, fields, center = Gathered((count,), np.zeros(count)), list[Tensor](), prior.per_column(count)[0]
    for block in prior.blocks(count):
        values, ones = (
            {row.name: strengths[block.named(row.name)] for row in block.prior.strengths},
            np.ones(block.columns.size),
        )
        fields += gathered.add(block, block.prior.variables(ones), values, center[block.columns], ones, len(fields))
    return gathered.variable(name, fields, dims)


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


def add_prior_rows(rows: PriorRows, coef: Tensor, intercept: Any, sigma: Tensor) -> None:
    """The part of a sparse precision that is off its diagonal, as a potential."""
    eta = symbolic.product(rows.rows, pt.concatenate([real(intercept)[None], coef]) - rows.mean)
    pm.Potential("earlier_rows", -0.5 * pt.sum(rows.weights * eta**2) / sigma**2 - rows.determined * pt.log(sigma))
