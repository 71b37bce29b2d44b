"""Which variables of a PyMC model set the scale of another.

The graph says which variables meet, and where. What happens there is read by evaluating it at a few generic points,
so that no list of distributions or operations is needed. A variable s sets the scale of z in any of three ways.

1. Centred: s enters the prior of z, and does more than shift it.
2. Non-centred: some node is linear in z with a slope that depends on s, and a change in s can be undone there by a
   change in z. Then the data see only the product, and z's prior pulls z to zero while s grows. That is true of
   ``tau * z`` and of ``cholesky(K(length)) @ z``, but not of ``z[group] * exp(-rate * time)``.
3. By a potential that is symmetric about z = 0, as a penalty is, and whose steepness depends on s.
"""

from collections.abc import Collection, Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import ancestors
from scipy.sparse.linalg import LinearOperator, lsqr

from bayesreg.guards.arguments import Array
from bayesreg.pymc.forms import marks
from bayesreg.pymc.graphs import detached, function_of, in_order, log_densities
from bayesreg.pymc.inspection import PEAKED_AT_ZERO, Inspection, distribution, is_penalised
from bayesreg.pymc.symbolic import Tensor

_STEP = 0.2  # From the initial point, under each variable's transform.
_BETWEEN = 0.37  # A third point on a line, at which no symmetry hides a bend.
_ROUNDING = {"float64": 1e-11, "float32": 1e-5}  # Relative differences that rounding in a long graph can make.
_UNDONE = 1e-4  # The share of a change that least squares may leave, if it is to count as undone.

Values = Mapping[Tensor, Array]


class Scales:
    def __init__(self, inspection: Inspection, initial: Values, held: Collection[Tensor]) -> None:
        self.inspection, self.model, self.initial = inspection, inspection.model, initial
        self.stand_ins = {rv: rv.type() for rv in self.model.free_RVs}
        self.moving = [rv for rv in self.model.free_RVs if rv not in held and rv.dtype.startswith("float")]
        self.rounding = max((_ROUNDING[rv.dtype] for rv in self.moving), default=0.0)
        self.here, self.there, self.wider = self._generic_points()
        self._affine = cache(self._changes_of_affine_nodes)

    def setters(self, z: Tensor) -> list[Tensor]:
        """The variables that set its scale, and those of which that cannot be told."""
        if z not in self.moving or z.name.endswith("_unobserved"):  # Missing data share the observed data's scale.
            return []
        found = {*self._in_prior(z), *self._in_products(z), *self._in_loops(z), *self._in_potentials(z)}
        return [each for each in self.moving if each in found]

    def _generic_points(self) -> list[dict[Tensor, Array]]:
        """Two unrelated points, and one at which every element is larger than at the first."""
        rng, points = np.random.default_rng(0), [dict(self.initial) for _ in range(3)]
        for rv in self.moving:
            origin, backward = self.initial[rv], lambda value: [value]
            if (transform := self.model.rvs_to_transforms.get(rv)) is not None and "gathered" not in marks(rv):
                forward = transform.forward(rv, *rv.owner.inputs)
                (origin,), free = self._function([forward])(self.initial), forward.type()
                backward = self._function([transform.backward(free, *rv.owner.inputs)], free, at=self.initial)
            signs = rng.choice([-1, 1], (2, *origin.shape)) if origin.size > 1 else np.ones((2, *origin.shape))
            near, far = signs * rng.uniform(0.3, 0.5, signs.shape) * _STEP
            for point, step in zip(points, (near, 2 * far, near + _STEP), strict=True):
                if np.isfinite(origin).all():  # Otherwise the start is impossible, which is reported later.
                    (point[rv],) = backward(origin + step)
        return points

    def _function(self, graphs: list[Tensor], *others: Tensor, at: Values | None = None) -> Any:
        """Of a point, unless that is ``at``, and then of the ``others``."""
        function = function_of([*self.stand_ins.values(), *others], detached(self.model, graphs, self.stand_ins))

        def run(point: Values, *values: Array) -> list[Array]:
            return function(*(point[rv] for rv in self.stand_ins), *values)

        return run if at is None else lambda *values: run(at, *values)

    def _with(self, point: Values, *variables: Tensor) -> dict[Tensor, Array]:
        """With these variables moved to the second generic point."""
        return {**point, **{rv: self.there[rv] for rv in variables}}

    def _differ(self, a: Array, b: Array, *sources: Array) -> bool:
        """By more than the rounding of the numbers that they came from. What is not finite differs from everything."""
        size = max(np.abs(each).max(initial=0) for each in (a, b, *sources))
        return not (np.isfinite(size) and np.abs(a - b).max(initial=0) <= self.rounding * size)

    def _transform(self, rv: Tensor) -> str:
        return getattr(self.model.rvs_to_transforms.get(rv), "name", "")

    def _is_signed(self, rv: Tensor) -> bool:
        return is_penalised(rv) or self._transform(rv) in ("", "zerosum", "ordered")

    # The first way.

    def _in_prior(self, z: Tensor) -> list[Tensor]:
        parents = [each for each in self.inspection.parents(z.owner.inputs) if each in self.moving]
        if not parents or "gathered" in marks(z):  # The latter's only parents are strengths.
            return parents
        try:
            center = support_point(z)
        except NotImplementedError:
            return parents
        prior = self._function([*log_densities(self.model, [z], self.stand_ins), center])
        height, center = prior(self.here)

        def is_shift(s: Tensor) -> bool:
            moved = self._with(self.here, s)
            new_center = prior(moved)[1]
            if not self._differ(prior(moved | {z: self.here[z] + (new_center - center)})[0], height, np.ones(1)):
                return True
            # The mean of a logarithm is a location too, unless z can follow it down to zero, as a half-normal can.
            if self._transform(z) != "log" or not self._is_signed(s) or height.shape != center.shape:
                return False
            ratio = new_center / center
            stretched = prior(moved | {z: self.here[z] * ratio})[0] + np.log(ratio)
            vanishes = np.isneginf(prior(moved | {z: 0 * self.here[z]})[0]).all()
            return vanishes and not self._differ(stretched, height, np.ones(1))

        return [s for s in parents if not is_shift(s)]

    # The second way.

    @cached_property
    def _sources(self) -> dict[Tensor, set[Tensor]]:
        """The moving variables behind each real-valued node that is a function of them, inputs before outputs."""
        model, sources, random = self.model, dict[Tensor, set[Tensor]](), set[Tensor]()
        ends = [each for rv in model.basic_RVs for each in rv.owner.inputs] + model.potentials
        for node in in_order(ends, model.basic_RVs):
            inputs = [] if node.owner is None or node in model.basic_RVs else node.owner.inputs
            sources[node] = {node} & set(self.moving) | {rv for each in inputs for rv in sources[each]}
            if "Generator" in str(node.type) or random.intersection(inputs):
                random.add(node)
        self._random = random | set(model.basic_RVs)
        return {
            node: behind
            for node, behind in sources.items()
            if behind and node not in random and isinstance(node.type, pt.TensorType) and node.dtype.startswith("float")
        }

    @cached_property
    def _nodes_at(self) -> Any:
        function = self._function(list(self._sources))
        return lambda point: dict(zip(self._sources, function(point), strict=True))

    @cached_property
    def _base(self) -> dict[Tensor, Array]:
        return self._nodes_at(self.here)

    def _changes_of_affine_nodes(self, z: Tensor) -> dict[Tensor, Array]:
        """For each node that is linear in z, but for a constant, how it changes as z moves."""
        far = self._nodes_at(self._with(self.here, z))
        between = self._nodes_at(self.here | {z: self.here[z] + _BETWEEN * (self.there[z] - self.here[z])})
        changes = {node: far[node] - self._base[node] for node, behind in self._sources.items() if z in behind}
        return {
            node: change
            for node, change in changes.items()
            if not self._differ(between[node], self._base[node] + _BETWEEN * change, far[node])
        }

    def _multiplied(self, z: Tensor, *others: Tensor) -> set[Tensor]:
        """The nodes that are linear in z with a slope that depends on the ``others``."""
        if not (met := [node for node in self._affine(z) if self._sources[node].intersection(others)]):
            return set()
        near, far = (self._nodes_at(self._with(self.here, *others, *moved)) for moved in ([], [z]))
        return {
            node
            for node in met
            if self._differ(far[node] - near[node], self._affine(z)[node], far[node], near[node], self._base[node])
        }

    def _in_products(self, z: Tensor) -> list[Tensor]:
        others = [each for each in self.moving if each is not z]
        if not others or not (self._is_signed(z) or distribution(z) in PEAKED_AT_ZERO):
            return []
        found, multiplied = [], self._multiplied(z, *others)
        for s in (each for each in others if any(each in self._sources[node] for node in multiplied)):
            nodes = self._multiplied(z, s)
            products = [node for node in nodes if not nodes.intersection(node.owner.inputs)]
            products = [node for node in products if self._is_the_multiplier(s, z, node)]
            if any(self._can_undo(s, z, node, self._anchors(z, multiplied)) for node in products):
                found.append(s)
        return found

    def _is_the_multiplier(self, s: Tensor, z: Tensor, product: Tensor) -> bool:
        """A product is symmetric, so which of its factors is the scale follows from their signs and sizes."""
        is_shared = self.here[s].size < self.here[z].size and (self.here[s].size == 1 or s.ndim < z.ndim)
        if self._is_signed(s) and product in self._affine(s):
            return is_shared and self._is_signed(z) and not is_penalised(s) and self._base[product].size > 1
        if not self._is_signed(z):
            return is_shared
        if is_penalised(z) or min(self.here[z].size, self._base[product].size) > 1:
            return True
        # Of two single numbers, s is a scale only if z is centred at zero and s has no other use.
        ends = [each for rv in self.model.basic_RVs for each in rv.owner.inputs] + self.model.potentials
        return not self.initial[z].any() and s not in ancestors(ends, blockers=[product, *self.model.basic_RVs])

    def _anchors(self, z: Tensor, multiplied: set[Tensor]) -> list[Tensor]:
        """The linear functions of z that the observations see with no multiplier, as in a measurement of z."""
        affine, observed = self._affine(z), self.model.observed_RVs
        seen = ancestors([each for rv in observed for each in rv.owner.inputs], blockers=self.model.basic_RVs)
        users = [node for node in seen if node.owner and node not in self.model.basic_RVs and node not in affine]
        users = [node for node in users if node in self._sources or node in self._random] + observed
        used = dict.fromkeys(each for node in users for each in node.owner.inputs)
        return [node for node in used if node in affine and node not in multiplied and affine[node].any()]

    def _can_undo(self, s: Tensor, z: Tensor, product: Tensor, anchors: list[Tensor]) -> bool:
        """Whether the variables in which the product is linear can mimic a change in s, and leave the anchors be."""
        operands = [self._base[each].size for each in product.owner.inputs if each in self._affine(z)]
        if not anchors and self._base[product].size <= min(self.here[z].size, max(operands, default=0)):
            return True  # Each element of the product has an element of z to itself.
        linear = [rv for rv in self._sources[product] if rv is not s and self._is_signed(rv)]
        linear = [rv for rv in self.moving if rv is z or (rv in linear and product in self._affine(rv))]
        stacked = pt.concatenate([node.ravel() / np.linalg.norm(self._affine(z)[node]) for node in [product, *anchors]])
        (stacked,), weights = detached(self.model, [stacked], self.stand_ins), pt.dvector()
        forward = self._function([stacked])
        gradients: Any = pytensor.grad(stacked @ weights, [self.stand_ins[rv] for rv in linear])
        backward = self._function(gradients, weights, at=self.here)
        (base,), ends = forward(self.here), np.cumsum([self.here[rv].size for rv in linear])

        def times(step: Array) -> Array:
            parts = zip(linear, np.split(step, ends[:-1]), strict=True)
            points = (self.here | {rv: self.here[rv] + part.reshape(self.here[rv].shape)} for rv, part in parts)
            return np.sum([forward(point)[0] - base for point in points], axis=0)

        jacobian = LinearOperator(
            (base.size, ends[-1]), times, lambda rows: np.concatenate(backward(rows), axis=None), dtype=float
        )
        for point in (self.wider, self.there):
            change = forward(self.here | {s: point[s]})[0] - base
            if not np.isfinite(change).all():
                return True  # It cannot be told.
            if self._differ(change, 0 * change, base):
                left = lsqr(jacobian, change, atol=1e-9, btol=_UNDONE / 2, conlim=0, iter_lim=300)[3]
                if left < _UNDONE * np.linalg.norm(change):
                    return True
        return False

    def _in_loops(self, z: Tensor) -> list[Tensor]:
        """A nonlinear loop hides its products. A positive variable that enters one beside a vector z may scale it."""
        loops = [
            node for node in self._sources if isinstance(node.owner.op, HasInnerGraph) and node not in self._random
        ]
        if not (loops and self._is_signed(z) and self.here[z].size > 1):
            return []
        found = []
        for node in (each for each in loops if z in self._sources[each] and each not in self._affine(z)):
            if any(each in self._affine(z) for each in node.owner.inputs):
                found += [s for s in self._sources[node] if self._transform(s) == "log"]
        return found

    # The third way.

    def _in_potentials(self, z: Tensor) -> list[Tensor]:
        found = []
        for potential in self.model.potentials if self._is_signed(z) else []:
            behind = self._sources.get(potential, set())
            if z not in behind or len(behind) == 1:
                continue
            height = self._function([potential.sum()])
            centred = self.here | {rv: 0 * self.here[rv] for rv in behind if self._is_signed(rv)}
            for s in behind - {z}:
                near, mirrored, far = np.array(
                    [
                        [height(centred | {z: value, s: point[s]})[0] for point in (self.here, self.there)]
                        for value in (self.here[z], -self.here[z], self.there[z])
                    ]
                )
                if not self._differ(near, mirrored) and self._differ(*(far - near), near, far):
                    found.append(s)
        return found
