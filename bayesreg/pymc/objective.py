"""A PyMC model's negative log density as a smooth loss plus penalties, in one vector u.

A penalised variable is centre + u / sd, so that its kink is at u = 0. Any other is start + u, under its transform.
"""

import math
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc import pytensorf
from pymc.initial_point import make_initial_point_fn
from pymc.logprob.basic import transformed_conditional_logp
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors

from bayesreg.arguments import Array
from bayesreg.priors import Laplace
from bayesreg.priors.l1_l2 import ElasticNetPenalty
from bayesreg.pymc.forms import Form, marks
from bayesreg.pymc.inspection import is_penalised, parameters
from bayesreg.pymc.symbolic import Tensor, real

_SECONDS_TO_COMPILE = 15.0


class Piece(NamedTuple):
    """A run of u, with the cost factor * penalty(u) + ridge * u^2 / 2. All that follow ``penalty`` are by element."""

    rv: Tensor
    span: slice
    penalty: Any  # None for a variable whose prior is part of the loss.
    factor: Array
    ridge: Array
    group: Array
    lower: Array
    upper: Array
    start: Array


def evaluate(graphs: list[Tensor], inputs: Mapping[Tensor, Array] | None = None) -> list[Array]:
    """Once, in Python: compiling would take longer."""
    inputs = inputs or {}
    function = pytensor.function(list(inputs), graphs, mode=_interpreted(), on_unused_input="ignore")
    with np.errstate(all="ignore"):
        return [np.array(value) for value in function(*inputs.values())]


def _interpreted() -> Any:
    return pytensor.compile.mode.Mode("py", "fast_compile")


class Objective:
    def __init__(self, model: Any, held: Mapping[Tensor, Array], start: Mapping[Tensor, Array]) -> None:
        self.model, self.u, self.pieces = model, pt.dvector("u"), list[Piece]()
        self.values: dict[Tensor, Tensor] = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        self.offsets: dict[Tensor, Tensor] = {}  # Each penalised variable's distance from its kink.
        self.pinning = real(0)
        plain = self._initial_values({})
        for argument, given in (("given", held), ("start", start)):
            for rv, value in given.items():
                if value.shape not in ((), plain[rv.name].shape):
                    raise ValueError(
                        f"{argument}[{rv.name!r}] has shape {value.shape}; give one number, or the variable's shape, "
                        f"{plain[rv.name].shape}"
                    )
        given = {rv: np.broadcast_to(x, plain[rv.name].shape).astype(rv.dtype) for rv, x in {**start, **held}.items()}
        initial = self._initial_values(given) | {rv.name: x for rv, x in given.items()} if given else plain
        for rv in model.free_RVs:
            value = initial[rv.name]
            if rv in held:
                graph = pt.constant(value)
            elif is_penalised(rv):
                graph = self._penalised(rv, value, rv in start or model.rvs_to_initial_values.get(rv) is not None)
            else:
                graph = self._smooth(rv, value)
            self.values[rv] = rv.type.filter_variable(pt.specify_shape(graph, value.shape).astype(rv.dtype))
        self.terms = self._log_densities([rv for rv in model.basic_RVs if rv not in self.offsets])

    def _initial_values(self, given: Mapping[Tensor, Array]) -> dict[str, Array]:
        with pytensor.config.change_flags(mode=_interpreted()), np.errstate(all="ignore"):
            return make_initial_point_fn(model=self.model, overrides=given, jitter_rvs=set(), return_transformed=False)(
                0
            )

    @property
    def size(self) -> int:
        return self.pieces[-1].span.stop if self.pieces else 0

    def column(self, field: str) -> Array:
        return np.concatenate([getattr(piece, field) for piece in self.pieces] or [np.zeros(0)])

    @property
    def start(self) -> Array:
        return self.column("start")

    def resolved(self, graphs: list[Tensor]) -> list[Tensor]:
        """As functions of u."""

        def one(graph: Tensor) -> Tensor:  # Before PyTensor 3, a variable that lies only behind another is an error.
            nearest = {x: self.values[x] for x in ancestors([graph], blockers=self.values) if x in self.values}
            return graph_replace(graph, nearest, strict=False) if nearest else graph

        return [self.values[x] if x in self.values else one(x) for x in graphs]

    def at_start(self, graphs: list[Tensor]) -> list[Array]:
        return evaluate(graphs, {self.u: self.start})

    def _add(self, rv: Tensor, size: int, penalty: Any = None, **given: Any) -> Tensor:
        given = {"factor": 0.0, "ridge": 0.0, "group": -1, "lower": -math.inf, "upper": math.inf, "start": 0.0} | given
        span = slice(self.size, self.size + size)
        self.pieces.append(Piece(rv, span, penalty, **{key: np.full(size, np.ravel(x)) for key, x in given.items()}))
        return self.u[span]

    def _smooth(self, rv: Tensor, value: Array) -> Tensor:
        if (transform := self.model.rvs_to_transforms.get(rv)) is None:
            return value + self._add(rv, value.size).reshape(value.shape)
        inputs = self.resolved(list(rv.owner.inputs))
        (origin,) = self.at_start([transform.forward(pt.constant(value), *inputs)])
        if not np.isfinite(origin).all():
            raise ValueError(
                f"the density is zero where {rv.name!r} starts, outside or on its bounds; give another start="
            )
        return transform.backward(origin + self._add(rv, origin.size).reshape(origin.shape), *inputs)

    def _penalised(self, rv: Tensor, value: Array, starts_there: bool) -> Tensor:
        own = self.resolved(parameters(rv))
        if (gathered := marks(rv).get("gathered")) is not None:
            starts = evaluate(gathered.parts(pt.constant(value))) if starts_there else [None] * len(gathered.leaves)
            found = [
                self._leaf(rv, leaf.form, (leaf.places.size,), start, *leaf.arguments(own[1:]))
                for leaf, start in zip(gathered.leaves, starts, strict=True)
            ]
            parts = [x for x, _ in found]
            self.pinning += gathered.pinning(parts)
            graph = gathered.joined(parts)
            self.offsets[rv] = graph - gathered.joined([x - offset for x, offset in found])
            return graph
        if (form := marks(rv).get("form")) is None:
            form, fields = Form.of(Laplace(1.0), {"l1": 1 / own[1]})
            own = [own[0], real(1), real(1), *fields]
        graph, self.offsets[rv] = self._leaf(rv, form, value.shape, value if starts_there else None, *own)
        return graph

    def _leaf(self, rv: Tensor, form: Form, shape: Any, start: Any, *graphs: Tensor) -> tuple[Tensor, Tensor]:
        """Its value, and its distance from its centre."""
        center, sd, factor, *fields = (np.broadcast_to(x, shape).ravel() for x in self.at_start(list(graphs)))
        size, factor = math.prod(shape), factor * (not form.prior.is_flat)
        if not all((np.isfinite(x) & (x >= 0)).all() for x in (factor, *fields)):
            raise ValueError(f"the prior of {rv.name!r} has a scale that is not positive; check the values in given")
        by_element: dict[str, Any] = {"factor": factor}
        if form.template.strengths.keys() == {"l1", "l2"}:  # They may differ between the elements.
            penalty, by_element = (
                ElasticNetPenalty(1.0, 0.0),
                {"factor": factor * fields[0], "ridge": factor * fields[1]},
            )
        elif any(np.ptp(x) for x in fields):
            raise ValueError(f"find_map needs one strength for all of {rv.name!r}; use factor= for the differences")
        else:
            penalty = form.density(*(float(x[0]) for x in fields)).solver_penalty()
        if (numbers := form.prior.numbers) is not None:
            by_element["group"] = self.size + np.add.outer(np.arange(0, size, numbers.size), numbers)
        lower, upper = np.full(size, -np.inf), np.full(size, np.inf)
        if form.box is not None:
            lower, upper = ((np.broadcast_to(x, shape).ravel() - center) * sd for x in (form.box.lower, form.box.upper))
        start = np.clip(0.0 if start is None else (np.ravel(start) - center) * sd, lower, upper)
        offset = (self._add(rv, size, penalty, lower=lower, upper=upper, start=start, **by_element) / sd).reshape(shape)
        value = graphs[0] + offset
        return value, offset

    def _log_densities(self, rvs: list[Tensor]) -> dict[str, Tensor]:
        """By name, with the potentials."""
        stand_ins = {rv: rv.type() if rv in self.model.free_RVs else self.values[rv] for rv in self.model.basic_RVs}
        terms = transformed_conditional_logp(
            rvs, rvs_to_values=stand_ins, rvs_to_transforms=dict.fromkeys(stand_ins), jacobian=False
        )
        values = {stand_ins[rv]: self.values[rv] for rv in self.model.free_RVs}
        terms = graph_replace(list(terms), values, strict=False) + self.resolved(self.model.potentials)
        return dict(zip((each.name for each in rvs + self.model.potentials), terms, strict=True))

    def loss_function(self) -> "_LossFunction":
        loss = pytensorf.rewrite_pregrad(-sum((term.sum() for term in self.terms.values()), self.pinning))
        return _LossFunction(self.u, [loss, pytensor.grad(loss, self.u, disconnected_inputs="ignore")])


class _LossFunction:
    """The loss and its gradient. It runs on NumPy until that has cost about as much as compiling would."""

    def __init__(self, u: Tensor, outputs: list[Tensor]) -> None:
        self.u, self.outputs, self.seconds_left = u, outputs, _SECONDS_TO_COMPILE
        self._build(pytensor.compile.mode.Mode("py", "fast_run").excluding("fusion", "inplace", "BlasOpt"))

    def _build(self, mode: Any) -> None:
        self.function = pytensorf.compile([self.u], self.outputs, mode=mode, on_unused_input="ignore")
        self.function.trust_input = True

    def __call__(self, u: Array) -> Any:
        if self.seconds_left < 0:
            self._build(None)
            self.seconds_left = math.inf
        start, result = time.process_time(), self.function(u)
        self.seconds_left -= time.process_time() - start
        return result
