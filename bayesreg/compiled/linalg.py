"""Dense linear algebra inside compiled code. Matrices are row-major; symmetric ones use their lower triangle."""

import math
from typing import Any

import llvmlite.binding
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bayesreg.alerts import DegeneratePosteriorError
from bayesreg.compiled.decorators import inline, inner
from bayesreg.compiled.layouts import CHOLESKY_ADDRESS
from bayesreg.compiled.special import fused
from bayesreg.guards.arguments import Array

# A named symbol survives numba's disk cache; a ctypes pointer does not.
llvmlite.binding.add_symbol("bayesreg_dpotrf", CHOLESKY_ADDRESS)

_LAPACK_FROM = 48  # Smaller matrices are factored before LAPACK has set up.


@intrinsic
def _lapack_cholesky(typing_context: Any, matrix: Any, size: Any, stride: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer = ir.IntType(32)
        info = cgutils.alloca_once_value(builder, integer(0))
        pointers = [
            cgutils.alloca_once_value(builder, ir.IntType(8)(ord("U"))),  # Fortran's upper triangle is our lower.
            cgutils.alloca_once_value(builder, builder.trunc(arguments[1], integer)),
            context.make_array(signature.args[0])(context, builder, arguments[0]).data,
            cgutils.alloca_once_value(builder, builder.trunc(arguments[2], integer)),
            info,
        ]
        kind = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "bayesreg_dpotrf"), pointers)
        return builder.load(info)

    return types.int32(matrix, types.int64, types.int64), generate


@inline
def dot(x: Array, y: Array, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += x[i] * y[i]
    return total


@inline
def add_multiple(multiple: float, x: Array, out: Array, size: int) -> None:
    for i in range(size):
        out[i] += multiple * x[i]


@inline
def copy(source: Array, out: Array) -> None:
    for i in range(source.size):
        out[i] = source[i]


@inline
def fill(value: float, out: Array) -> None:
    for i in range(out.size):
        out[i] = value


@inline
def rescale(multiple: float, x: Array) -> None:
    for i in range(x.size):
        x[i] *= multiple


@inner
def multiply(matrix: Array, x: Array, out: Array) -> None:
    """out = matrix @ x, four rows at a time so that they share the loads of x."""
    whole = matrix.shape[0] // 4 * 4
    for i in range(0, whole, 4):
        a, b, c, d = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
        sa = sb = sc = sd = 0.0
        for j in range(x.size):
            sa += a[j] * x[j]
            sb += b[j] * x[j]
            sc += c[j] * x[j]
            sd += d[j] * x[j]
        out[i], out[i + 1], out[i + 2], out[i + 3] = sa, sb, sc, sd
    for i in range(whole, matrix.shape[0]):
        out[i] = dot(matrix[i], x, x.size)


@inner
def add_combination(matrix: Array, x: Array, out: Array) -> None:
    """out += x @ matrix, skipping the rows that x leaves out."""
    whole = x.size // 4 * 4
    for i in range(0, whole, 4):
        a, b, c, d = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
        xa, xb, xc, xd = x[i], x[i + 1], x[i + 2], x[i + 3]
        if xa != 0.0 or xb != 0.0 or xc != 0.0 or xd != 0.0:
            for j in range(out.size):
                out[j] += xa * a[j] + xb * b[j] + xc * c[j] + xd * d[j]
    for i in range(whole, x.size):
        add_multiple(x[i], matrix[i], out, out.size)


@inner
def cholesky(matrix: Array, size: int) -> bool:
    """Overwrite the leading block with L, where L L' is that block. False if it is not positive definite."""
    if size >= _LAPACK_FROM:
        return _lapack_cholesky(matrix, size, matrix.shape[1]) == 0
    for j in range(size):
        row = matrix[j]
        pivot = row[j] - dot(row, row, j)
        if not pivot > 0.0:
            return False
        row[j] = math.sqrt(pivot)
        inverse = 1.0 / row[j]
        for i in range(j + 1, size):
            matrix[i, j] = (matrix[i, j] - dot(matrix[i], row, j)) * inverse
    return True


@inner
def factor_precision(matrix: Array, size: int) -> None:
    """``cholesky`` for a sampler, which cannot go on without it."""
    if not cholesky(matrix, size):
        raise DegeneratePosteriorError(
            "the posterior is too ill-conditioned to sample: the prior is over 1e7 times wider than the data "
            "allow in some direction. Use a stronger prior, standardise the columns, or drop redundant ones"
        )


@inner
def solve_lower(lower: Array, x: Array, size: int) -> None:
    """x <- inverse(L) x."""
    for i in range(size):
        x[i] = (x[i] - dot(lower[i], x, i)) / lower[i, i]


@inner
def solve_upper(lower: Array, x: Array, size: int) -> None:
    """x <- inverse(L') x."""
    for i in range(size - 1, -1, -1):
        x[i] /= lower[i, i]
        add_multiple(-x[i], lower[i], x, i)


@inner
def log_diagonal(lower: Array, size: int) -> float:
    """log det L."""
    total = 0.0
    for i in range(size):
        total += math.log(lower[i, i])
    return total


@inner
def add_weighted_products(matrix: Array, weight: Array, first: int, stop: int, out: Array) -> None:
    """Add M diag(weight) M', over columns first to stop, to the lower triangle of out. M has few, long rows."""
    rows = matrix.shape[0]
    for start in range(first, stop, 512):  # The slab stays in cache while every pair of rows visits it.
        for i in range(0, rows, 4):
            for j in range(0, i + 1, 4):
                _add_tile(matrix, weight, i, j, start, min(start + 512, stop), out)


@inline
def _add_tile(matrix: Array, weight: Array, i: int, j: int, start: int, stop: int, out: Array) -> None:
    """Sixteen sums at once, each in a register. Past the last row the tile repeats it and discards the result."""
    last = matrix.shape[0] - 1
    w = weight[start:stop]
    a0, a1 = matrix[i][start:stop], matrix[min(i + 1, last)][start:stop]
    a2, a3 = matrix[min(i + 2, last)][start:stop], matrix[min(i + 3, last)][start:stop]
    b0, b1 = matrix[j][start:stop], matrix[min(j + 1, last)][start:stop]
    b2, b3 = matrix[min(j + 2, last)][start:stop], matrix[min(j + 3, last)][start:stop]
    s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = s20 = s21 = s22 = s23 = s30 = s31 = s32 = s33 = 0.0
    for k in range(w.size):
        x0, x1 = fused(a0[k], w[k], -0.0), fused(a1[k], w[k], -0.0)
        x2, x3 = fused(a2[k], w[k], -0.0), fused(a3[k], w[k], -0.0)
        y0, y1, y2, y3 = b0[k], b1[k], b2[k], b3[k]
        s00, s01, s02, s03 = s00 + x0 * y0, s01 + x0 * y1, s02 + x0 * y2, s03 + x0 * y3
        s10, s11, s12, s13 = s10 + x1 * y0, s11 + x1 * y1, s12 + x1 * y2, s13 + x1 * y3
        s20, s21, s22, s23 = s20 + x2 * y0, s21 + x2 * y1, s22 + x2 * y2, s23 + x2 * y3
        s30, s31, s32, s33 = s30 + x3 * y0, s31 + x3 * y1, s32 + x3 * y2, s33 + x3 * y3
    sums = (s00, s01, s02, s03, s10, s11, s12, s13, s20, s21, s22, s23, s30, s31, s32, s33)
    for row in range(min(4, last + 1 - i)):
        for column in range(min(4, last + 1 - j)):
            out[i + row, j + column] += sums[4 * row + column]
