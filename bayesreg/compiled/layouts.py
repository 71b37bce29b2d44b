"""What compiled code assumes of memory. If one of these were false it would read garbage, so each is checked first."""

import ctypes
from functools import cache

import numba
import numpy as np
from numba.extending import get_cython_function_address

# In NumPy's ABI an array's Python header is followed by one word each for its data, its ndim and its shape.
DATA_WORD = object.__basicsize__ // 8
SHAPE_WORD = DATA_WORD + 2
CHOLESKY_ADDRESS = get_cython_function_address("scipy.linalg.cython_lapack", "dpotrf")


@cache
def require_known_layouts() -> None:
    if numba.config.DISABLE_JIT:
        raise RuntimeError(
            "NUMBA_DISABLE_JIT is set, but bayesreg's solvers and samplers run only when they are compiled; unset it"
        )
    if (word := _word_bytes()) != 8:
        raise RuntimeError(f"bayesreg needs a 64-bit Python, and this one has {8 * word} bits; install one")
    if not _reads_array_header():
        raise RuntimeError(
            f"NumPy {np.__version__} lays out its arrays in a way that bayesreg does not know; upgrade bayesreg, or "
            "install NumPy 2"
        )
    if not _has_32_bit_lapack():
        raise RuntimeError(
            "this SciPy's LAPACK takes 64-bit integers, and bayesreg passes it 32-bit ones; install SciPy from PyPI or "
            "conda-forge"
        )


def _word_bytes() -> int:
    return ctypes.sizeof(ctypes.c_void_p)


def _reads_array_header() -> bool:
    """The address of the shape is followed only once the two words before it have proved right."""
    probe = np.empty((3, 5))
    words = (ctypes.c_size_t * (SHAPE_WORD + 1)).from_address(id(probe))
    dimensions = ctypes.c_int.from_address(id(probe) + 8 * (SHAPE_WORD - 1)).value
    if (words[DATA_WORD], dimensions) != (probe.ctypes.data, probe.ndim):
        return False
    return tuple((ctypes.c_int64 * probe.ndim).from_address(words[SHAPE_WORD])) == probe.shape


def _has_32_bit_lapack() -> bool:
    """Factor the matrix [[4]], with integers that read as 1 at either width, and see how much of ``info`` is set."""
    one, matrix, info = (ctypes.c_int32 * 2)(1, 0), ctypes.c_double(4.0), (ctypes.c_int32 * 2)(-1, -1)
    ctypes.CFUNCTYPE(None, *5 * [ctypes.c_void_p])(CHOLESKY_ADDRESS)(b"U", one, ctypes.byref(matrix), one, info)
    return matrix.value == 2.0 and tuple(info) == (0, -1)
