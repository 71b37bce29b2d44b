"""Random numbers in compiled code, from NumPy's own C functions. numba's versions take seconds to compile."""

import ctypes
from typing import Any, Self

import llvmlite.binding
import numpy as np
from numba import types

from bayesreg.compiled.structs import Struct

_LIBRARY = ctypes.CDLL(np.random._generator.__file__)  # type: ignore[attr-defined]  # As NumPy's CFFI example has it.


def _external(name: str, *arguments: Any) -> Any:
    """A named symbol survives numba's disk cache; a ctypes pointer does not."""
    address = ctypes.cast(getattr(_LIBRARY, f"random_standard_{name}"), ctypes.c_void_p).value
    llvmlite.binding.add_symbol(f"bayesreg_{name}", address)
    return types.ExternalFunction(f"bayesreg_{name}", types.float64(types.intp, *arguments))


_uniform, _normal, _exponential = map(_external, ("uniform", "normal", "exponential"))
_gamma = _external("gamma", types.float64)


class Random(Struct):
    """Standard variables. It shares its stream with the generator that it came from."""

    bits: int

    @classmethod
    def of(cls, generator: np.random.Generator) -> Self:
        rng = cls(generator.bit_generator.ctypes.bit_generator.value)
        vars(rng)["generator"] = generator  # It must outlive its address.
        return rng

    def uniform(self) -> float:
        return _uniform(self.bits)

    def normal(self) -> float:
        return _normal(self.bits)

    def exponential(self) -> float:
        return _exponential(self.bits)

    def gamma(self, shape: float) -> float:
        return _gamma(self.bits, shape)
