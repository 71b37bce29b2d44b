"""A PyMC model's negative log density as a smooth loss plus penalties, in one vector u.

A penalised variable is centre + u / sd, so that its kink is at u = 0. One whose mode may lie on a bound is u
itself. Any other is start + u, under its transform.
"""

import math
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc import pytensorf
from pytensor.graph.replace import clone_replace, graph_replace
from pytensor.graph.traversal import ancestors

from bayesreg.guards.arguments import Array
from bayesreg.priors import Laplace
from bayesreg.priors.l1_l2 import ElasticNetPenalty
from bayesreg.pymc.forms import Form, marks
from bayesreg.pymc.graphs import evaluate, function_of, log_densities
from bayesreg.pymc.inspection import is_penalised, parameters
from bayesreg.pymc.symbolic import Tensor, real

_SECONDS_TO_COMPILE = 15.0
_BEYOND_UNDERFLOW = 1e4  # The exponential of minus this is exactly zero.
_TRIED_ELEMENTS = 30  # Of a longer vector, some element is taken to be able to reach its bound.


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


class Objective:
    def __init__(
        self, model: Any, initial: Mapping[Tensor, Array], *, held: Collection[Tensor], started: Collection[Tensor],
        lassos: Mapping[Form, Array], bounds: Mapping[Tensor, tuple[Array, Array]],
    ) -> None:  # fmt: skip
        """Of the penalised variables, only the ``started`` ones begin at their ``initial`` values.

        ``lassos`` has the strengths that stand for each adaptive prior. A variable in ``bounds`` is kept within them,
        in place of its transform.
        """
        self.model, self.lassos, self.bounds = model, lassos, bounds
        self.u, self.pieces = pt.dvector("u"), list[Piece]()
        self.values: dict[Tensor, Tensor] = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        self.offsets: dict[Tensor, Tensor] = {}  # Each penalised variable's distance from its kink.
        self.pinning = real(0)
        for rv in model.free_RVs:
            value = initial[rv]
            if rv in held:
                graph = pt.constant(value)
            elif is_penalised(rv):
                graph = self._penalised(rv, value, rv in started or model.rvs_to_initial_values.get(rv) is not None)
            elif rv in bounds:
                graph = self._add(rv, value.size, lower=bounds[rv][0], upper=bounds[rv][1], start=value)
                graph = graph.reshape(value.shape)
            else:
                graph = self._smooth(rv, value)
            self.values[rv] = rv.type.filter_variable(pt.specify_shape(graph, value.shape).astype(rv.dtype))
        self.terms = self._log_densities([rv for rv in model.basic_RVs if rv not in self.offsets])

    def is_transformed(self, piece: Piece) -> bool:
        transform = self.model.rvs_to_transforms.get(piece.rv)
        return piece.penalty is None and piece.rv not in self.bounds and transform is not None

    def reachable_bounds(self) -> dict[Tensor, tuple[Array, Array]]:
        """The range of each variable whose mode may lie at an end of it, since the density is positive there.

        That is true of a half-normal coefficient, but not of a half-normal noise sd, which is better left to its
        transform. The ends are where the transform takes a very large number.
        """
        found = {}
        for piece in filter(self.is_transformed, self.pieces):
            rv, name = piece.rv, self.model.rvs_to_transforms[piece.rv].name
            has_fixed_ends = self.u not in ancestors(self.resolved(parameters(rv))) if name == "interval" else False
            if not (has_fixed_ends or name in ("log", "logodds")):
                continue
            total = sum(term.sum() for term in self.terms.values())
            function = function_of([self.u], [self.values[rv], self.terms[rv.name], total])

            def at_end(places: Any, sign: int, function: Any = function) -> list[Array]:
                u = self.start
                u[places] = sign * _BEYOND_UNDERFLOW
                return function(u)

            ends = {sign: at_end(piece.span, sign) for sign in (-1, 1)}
            signs = [sign for sign, (value, prior, _) in ends.items() if np.isfinite(value + prior).any()]
            places = range(piece.span.start, piece.span.stop)[:_TRIED_ELEMENTS]
            is_long = piece.factor.size > _TRIED_ELEMENTS
            if any(is_long or np.isfinite(at_end(j, sign)[2]) for sign in signs for j in places):
                found[rv] = np.minimum(ends[-1][0], ends[1][0]), np.maximum(ends[-1][0], ends[1][0])
        return found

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

        def one(graph: Tensor) -> Tensor:
            """Through stand-ins, because PyTensor 2 cannot replace a variable and one of its parents at once."""
            nearest = {x: x.type() for x in ancestors([graph], blockers=self.values) if x in self.values}
            values = {stand_in: self.values[x] for x, stand_in in nearest.items()}
            return graph_replace(clone_replace(graph, nearest), values, strict=False) if nearest else graph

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
        if form in self.lassos:
            penalty, by_element = ElasticNetPenalty(1.0, 0.0), {"factor": self.lassos[form]}
        elif form.template.strengths.keys() == {"l1", "l2"}:  # They may differ between the elements.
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
        stand_ins = {rv: rv.type() for rv in self.model.free_RVs}
        values = {stand_in: self.values[rv] for rv, stand_in in stand_ins.items()}
        terms = graph_replace(log_densities(self.model, rvs, stand_ins), values, strict=False)
        terms += self.resolved(self.model.potentials)
        return dict(zip((each.name for each in rvs + self.model.potentials), terms, strict=True))

    def loss_function(self) -> Callable[[Array], Any]:
        loss = pytensorf.rewrite_pregrad(-sum((term.sum() for term in self.terms.values()), self.pinning))
        function = _LossFunction(self.u, [loss, pytensor.grad(loss, self.u, disconnected_inputs="ignore")])
        lower, upper = self.column("lower"), self.column("upper")
        inward = 1e-12 * np.where(np.isfinite(upper - lower), upper - lower, 1.0)

        def with_slopes_at_bounds(u: Array) -> Any:
            """A formula such as 0 log(0) has a value on a bound but no derivative, which is then taken just inside."""
            loss, gradient = function(u)
            if np.isfinite(loss) and not np.isfinite(gradient).all():
                gradient = function(u + inward * (u == lower) - inward * (u == upper))[1]
            return loss, gradient

        return with_slopes_at_bounds if self.bounds else function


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
