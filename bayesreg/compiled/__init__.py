"""Building blocks of the numba code. Python allocates; compiled code fills in.

Every entry point has one signature, read from its annotations, so it is compiled once and cached on disk.
Likelihoods, priors, matrices and moves are ``Struct``s. An algorithm knows each only as its ``Interface``, and calls it
through function pointers: once a pass or a column, never once a row.
"""

from bayesreg.compiled.annotations import Cube, Given, Indices, Matrix, Vector, array_of
from bayesreg.compiled.decorators import inline, inner, kernel
from bayesreg.compiled.structs import Interface, Struct

__all__ = [
    "Cube",
    "Given",
    "Indices",
    "Interface",
    "Matrix",
    "Struct",
    "Vector",
    "array_of",
    "inline",
    "inner",
    "kernel",
]
