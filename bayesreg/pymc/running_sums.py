"""The running sums of Cox's partial likelihood, as PyTensor operations.

Built from PyTensor's own operations they would need a scan, which is many times slower. The levels cancel from the
likelihood, so they have no gradient, and the sums are linear in their values.
"""

import math
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from bayesreg.families.running_sums import BAND, running_levels, running_sums
from bayesreg.guards.arguments import Array


class _OnVectors(Op):
    __props__ = ()

    def make_node(self, *inputs: Any) -> Any:
        _register_backends()
        vectors = [pt.cast(pt.as_tensor(each), "float64") for each in inputs]
        return Apply(self, vectors, [vectors[0].type()])

    def infer_shape(self, *arguments: Any) -> Any:
        return arguments[-1][:1]  # PyTensor 2 and 3 differ in what comes before the inputs' shapes.


class RunningLevels(_OnVectors):
    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        output_storage[0][0] = running_levels(*inputs)

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[False]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        return [DisconnectedType()()]

    L_op: Any = pullback  # Its name in PyTensor 2.


class RunningSums(_OnVectors):
    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        output_storage[0][0] = running_sums(*inputs)

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[True], [False]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        """The transpose is the same sum, run backwards."""
        return [self(cotangents[0][::-1], -inputs[1][::-1])[::-1], DisconnectedType()()]  # type: ignore[index]

    L_op: Any = pullback  # Its name in PyTensor 2.


running_levels.register(pt.TensorVariable, RunningLevels())
running_sums.register(pt.TensorVariable, RunningSums())


def _levels_loop(exponents: Array) -> Array:
    levels, top, largest = np.empty(exponents.size), exponents.max(), -math.inf
    level = top
    for t in range(exponents.size):
        if exponents[t] > largest:
            largest = exponents[t]
            level = top - BAND * np.floor((top - largest) / BAND)
        levels[t] = level
    return levels


def _sums_loop(values: Array, levels: Array) -> Array:
    sums, total = np.empty(values.size), 0.0
    for t in range(values.size):
        if t and levels[t] != levels[t - 1]:
            total *= math.exp(levels[t - 1] - levels[t])
        total += values[t]
        sums[t] = total
    return sums


@cache
def _register_backends() -> None:
    """Only once a model needs them, as both take a second to import."""
    from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

    register_funcify_default_op_cache_key(RunningLevels)(lambda op, node=None, **options: numba_njit(_levels_loop))
    register_funcify_default_op_cache_key(RunningSums)(lambda op, node=None, **options: numba_njit(_sums_loop))
    if find_spec("jax") is None:
        return
    jax, register = import_module("jax"), import_module("pytensor.link.jax.dispatch").jax_funcify.register

    def levels(exponents: Any) -> Any:
        return jax.lax.stop_gradient(jax.lax.cummax(exponents))

    def join(earlier: Any, later: Any) -> Any:
        return earlier[0] * jax.numpy.exp(earlier[1] - later[1]) + later[0], later[1]

    register(RunningLevels)(lambda op, **options: levels)
    register(RunningSums)(lambda op, **options: lambda *inputs: jax.lax.associative_scan(join, inputs)[0])
