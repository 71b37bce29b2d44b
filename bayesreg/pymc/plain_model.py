"""The ordinary PyMC model behind what a user gives ``find_map``: an open model, Bambi's, or one of ``pymc.dims``."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pymc.distributions import transforms
from pytensor.graph import rewrite_graph
from pytensor.graph.replace import clone_replace, graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.random.op import RandomVariable

from bayesreg.pymc.graphs import evaluate, in_order
from bayesreg.pymc.symbolic import Tensor


def plain_model(model: Any) -> Any:
    model = pm.Model.get_context(error_if_none=False) if model is None else model
    if type(model).__module__.partition(".")[0] == "bambi" and hasattr(model, "build"):
        if model.backend is None:
            raise ValueError("this Bambi model has no PyMC model yet; call its build() or fit() before find_map")
        model = model.backend.model
    if not isinstance(model, pm.Model):
        raise TypeError(
            f"find_map needs a PyMC model, as its argument or open in `with pm.Model():`; got {model!r}. For a "
            "bayesreg.Model, use model.map()"
        )
    model = model.root
    graphs = model.basic_RVs + model.deterministics + model.potentials
    return _without_named_dims(model) if any(map(_has_named_dims, ancestors(graphs))) else model


def _has_named_dims(variable: Tensor) -> bool:
    return hasattr(variable.type, "dims")


def _without_named_dims(model: Any) -> Any:
    """A copy in plain tensors, with the same names, dims and coords."""
    from pytensor.xtensor import as_xtensor

    new: dict[Tensor, Tensor] = {}

    def lowered(graph: Tensor) -> Tensor:
        """Rewriting copies a graph, so the random variables are taken out for it, and the new ones put in after."""
        stand_ins = {rv: new[rv].type() for rv in ancestors([graph], blockers=new) if rv in new}
        named = {rv: as_xtensor(x, dims=rv.type.dims) if _has_named_dims(rv) else x for rv, x in stand_ins.items()}
        graph = clone_replace(graph.values if _has_named_dims(graph) else graph, named)
        graph = rewrite_graph(graph, include=("lower_xtensor",))
        return graph_replace(graph, {x: new[rv] for rv, x in stand_ins.items()}, strict=False) if stand_ins else graph

    with pm.Model(model=None) as plain:
        for dim, labels in model.coords.items():
            plain.add_coord(dim, labels, length=int(evaluate([model.dim_lengths[dim]])[0]))
        for rv in (each for each in in_order(model.basic_RVs, ()) if each in model.basic_RVs):
            variable, dims = lowered(rv), model.named_vars_to_dims.get(rv.name)
            if _has_named_dims(rv):
                variable = _as_random_variable(variable, rv.name)
            if rv in model.free_RVs:
                options = {"default_transform": _plain_transform(rv, model.rvs_to_transforms[rv])}
                options["initval"] = model.rvs_to_initial_values[rv]
            else:
                options = {"observed": evaluate([lowered(model.rvs_to_values[rv])])[0]}
            new[rv] = plain.register_rv(variable, rv.name, dims=dims, **options)
        for add, graphs in ((pm.Deterministic, model.deterministics), (pm.Potential, model.potentials)):
            for graph in graphs:
                add(graph.name, lowered(graph), dims=model.named_vars_to_dims.get(graph.name))
    return plain


def _as_random_variable(variable: Tensor, name: str) -> Tensor:
    """PyMC registers only a distribution's own output, so a transposition of that is moved onto its parameters."""
    op, order = variable.owner.op, list(range(variable.ndim))
    if isinstance(op, DimShuffle) and op.is_transpose:
        variable, order = variable.owner.inputs[0], list(op.shuffle)
    node, rng = variable.owner, pytensor.shared(np.random.default_rng(0))
    if isinstance(node.op, RandomVariable) and not any(node.op.ndims_params):
        size = [node.inputs[1][axis] for axis in order] if hasattr(node.inputs[1], "ndim") else None
        return node.op.make_node(rng, size, *(each.dimshuffle(order) for each in node.inputs[2:])).outputs[1]
    if order != sorted(order) or not hasattr(node.op, "dist_params"):
        raise _cannot_lower(name)
    return variable


def _plain_transform(rv: Tensor, transform: Any) -> Any:
    if transform is None or not _has_named_dims(rv):
        return transform
    if transform.name in ("log", "logodds", "circular"):
        return getattr(transforms, transform.name)
    if transform.name == "zerosum":
        return transforms.ZeroSumTransform([rv.type.dims.index(dim) - rv.ndim for dim in transform.dims])
    if transform.name == "simplex" and transform.core_dim == rv.type.dims[-1]:
        return transforms.simplex
    if transform.name == "interval" and transform.lower.ndim == transform.upper.ndim == 0:
        bounds = (float(each.data) for each in (transform.lower, transform.upper))
        return transforms.Interval(*(bound if np.isfinite(bound) else None for bound in bounds))
    raise _cannot_lower(rv.name)


def _cannot_lower(name: str) -> Exception:
    return ValueError(
        f"find_map cannot read the pymc.dims variable {name!r}. Declare it with the ordinary distribution, as in "
        f"pymc.dims.as_xtensor(pm.Normal({name!r}, ..., dims=dims), dims=dims)"
    )
