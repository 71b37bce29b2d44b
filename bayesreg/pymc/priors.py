"""Any prior as a random variable.

A prior's ``_pymc_module`` names a module of this package, whose ``variable`` has the signature of
``coefficients``. It may add latent variables to the open model, under names that begin with its own.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np
import pymc as pm

from bayesreg import arguments
from bayesreg.priors import Prior
from bayesreg.priors.base import is_symbolic
from bayesreg.pymc.hyperpriors import positive_variable
from bayesreg.pymc.tensors import Tensor, real


def coefficients(
    name: str, prior: Prior, theta: list[Any], *, center: Any, sd: Any, factor: Any, dims: Any = None, shape: Any = None
) -> Tensor:
    """A variable x for which (x - center) * sd follows the prior, at the strengths ``theta`` in absolute units."""
    module = import_module(f"bayesreg.pymc.{prior._pymc_module}")
    return module.variable(name, prior, theta, center=center, sd=sd, factor=factor, dims=dims, shape=shape)


def absolute_strengths(prior: Prior, learned: Mapping[str, Tensor], sigma: Any) -> list[Any]:
    """theta, from the prior's own strengths and the variables that stand for the learned ones."""
    theta: list[Any] = [0.0, 0.0]
    for strength in prior._strengths():
        value = learned[strength.name] if strength.learned else strength.value
        theta[strength.slot] = real(value) * real(sigma) ** -prior._sigma_power(strength)
    return theta


def prior_variable(prior: Prior, name: str, *, dims: Any, shape: Any, sigma: Any) -> Tensor:
    """The prior in the open model. A strength with a hyperprior becomes the variable ``<name>_<strength>``."""
    model = pm.Model.get_context(error_if_none=False)
    if model is None:
        raise TypeError(f"to_pymc({name!r}) needs an open model; call it inside `with pymc.Model():`")
    sigma = sigma if is_symbolic(sigma) else arguments.positive("sigma", sigma)
    for strength in prior._strengths():
        if strength.value is None:
            argument = prior._how_to_give(strength)
            raise ValueError(
                f"{prior!r} leaves {argument} out, and to_pymc has no data to choose a default by; give a number, as "
                f"in {argument}=1.0, or a PyMC variable to learn it"
            )
    prior._require_density()
    _check_lengths(prior, _last_length(model, dims, shape))
    learned = {
        strength.name: positive_variable(f"{name}_{strength.name}", strength.value._log_density())
        for strength in prior._strengths()
        if strength.learned
    }
    theta, factor = absolute_strengths(prior, learned, sigma), 0 * prior.factor if prior._is_flat() else prior.factor
    return coefficients(name, prior, theta, center=prior.center, sd=1.0, factor=factor, dims=dims, shape=shape)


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
