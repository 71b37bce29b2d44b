"""Scalar functions that libm lacks, or has in a form that does not vectorise."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from bayesreg.compiled.decorators import inline, inner
from bayesreg.compiled.random import Random

_LN2_HIGH = 0.6931471803691238  # Its low bits are zero, so multiples of it are exact.
_LN2_LOW = 1.9082149292705877e-10
_SQRT_HALF = math.sqrt(0.5)
_SQRT_PI = math.sqrt(math.pi)


@intrinsic
def _power_of_two(typing_context: Any, exponent: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        biased = builder.add(builder.sext(builder.fptosi(arguments[0], ir.IntType(32)), word), word(1023))
        return builder.bitcast(builder.shl(biased, word(52)), ir.DoubleType())

    return types.float64(types.float64), generate


@intrinsic
def _exponent(typing_context: Any, x: Any) -> Any:
    """floor(log2(x)), for a positive x."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word, half = ir.IntType(64), ir.IntType(32)
        biased = builder.trunc(builder.lshr(builder.bitcast(arguments[0], word), word(52)), half)
        return builder.sitofp(builder.sub(biased, half(1023)), ir.DoubleType())

    return types.float64(types.float64), generate


@intrinsic
def fused(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c in this order: the optimiser may not reassociate it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = ir.DoubleType()
        kind = ir.FunctionType(double, [double] * 3)
        return builder.call(builder.module.declare_intrinsic("llvm.fmuladd", [double], kind), arguments)

    return types.float64(types.float64, types.float64, types.float64), generate


@inline
def exp(x: float) -> float:
    """exp(x) = 2^k exp(r) with |r| <= log(2) / 2, by Taylor's series in r. Saturates beyond |x| = 700."""
    x = -700.0 if x < -700.0 else x
    x = 700.0 if x > 700.0 else x
    k = np.floor(x * 1.4426950408889634 + 0.5)
    r = fused(-k, _LN2_LOW, fused(-k, _LN2_HIGH, x))
    series = fused(r, 1 / 479001600, 1 / 39916800)
    series = fused(r, fused(r, fused(r, series, 1 / 3628800), 1 / 362880), 1 / 40320)
    series = fused(r, fused(r, fused(r, fused(r, series, 1 / 5040), 1 / 720), 1 / 120), 1 / 24)
    series = fused(r, fused(r, fused(r, fused(r, series, 1 / 6), 1 / 2), 1.0), 1.0)
    return series * _power_of_two(k)


@inline
def expm1(x: float) -> float:
    """exp(x) - 1, to 1e-13 of itself. Near 0, where the two would cancel, it is Taylor's series."""
    return x * fused(x, fused(x, fused(x, 1 / 24, 1 / 6), 1 / 2), 1.0) if abs(x) < 1e-3 else exp(x) - 1.0


@inline
def log1p_unit(x: float) -> float:
    """log(1 + x) = 2 atanh(s) with s = x / (2 + x), for 0 <= x <= 1, by the series in s."""
    s = x / (2.0 + x)
    t = s * s
    series = fused(t, fused(t, fused(t, 1 / 31, 1 / 29), 1 / 27), 1 / 25)
    series = fused(t, fused(t, fused(t, fused(t, series, 1 / 23), 1 / 21), 1 / 19), 1 / 17)
    series = fused(t, fused(t, fused(t, fused(t, series, 1 / 15), 1 / 13), 1 / 11), 1 / 9)
    series = fused(t, fused(t, fused(t, fused(t, series, 1 / 7), 1 / 5), 1 / 3), 1.0)
    return 2.0 * s * series


@inline
def log(x: float) -> float:
    """log(x) = k log(2) + log(x / 2^k), for x between 1e-300 and 1e300."""
    k = _exponent(x)
    return fused(k, _LN2_HIGH + _LN2_LOW, log1p_unit(fused(x, _power_of_two(-k), -1.0)))


@inline
def log1p(x: float) -> float:
    """For x >= 0. Saturates at 1e300."""
    x = 1e300 if x > 1e300 else x
    k = _exponent(1.0 + x)
    power = _power_of_two(-k)
    return fused(k, _LN2_HIGH + _LN2_LOW, log1p_unit(fused(x, power, fused(power, 1.0, -1.0))))


@inline
def normal_tail(z: float) -> tuple[float, float]:
    """P(Z > |z|), to 2e-13 of itself, and the density at z.

    Their ratio is t times a smooth function of t = 4 / (4 + |z|), which is interpolated at Chebyshev's points.
    """
    t = 4.0 / (4.0 + abs(z))
    s, density = 2.0 * t - 1.0, exp(-0.5 * z * z) / math.sqrt(2.0 * math.pi)
    series = fused(s, fused(s, -1.5324699e-08, 5.3890337e-08), 1.06828673e-07)
    series = fused(s, fused(s, fused(s, series, -5.54957966e-07), -3.31804873e-07), 3.618449251e-06)
    series = fused(s, fused(s, fused(s, series, 4.10691787e-07), -2.1965099946e-05), -1.181302845e-06)
    series = fused(s, fused(s, fused(s, series, 0.000144794524343), 8.3557885631e-05), -0.001021958706529)
    series = fused(s, fused(s, fused(s, series, -0.002180573415629), 0.004725112067648), 0.037847940555284)
    series = fused(s, fused(s, fused(s, series, 0.116885240786256), 0.242602388717285), 0.380942727704386)
    return density * t * fused(s, series, 0.473304765827121), density


@inner
def stirling_remainder(x: float) -> float:
    """log Gamma(x), less (x - 1/2) log(x) - x + log(2 pi) / 2. For large x it is a series, as the two would cancel."""
    if x < 30.0:
        return math.lgamma(x) - (x - 0.5) * math.log(x) + x - 0.5 * math.log(2.0 * math.pi)
    t = 1.0 / (x * x)
    return (1.0 / 12.0 - t * (1.0 / 360.0 - t * (1.0 / 1260.0 - t / 1680.0))) / x


@inner
def mills_ratio(a: float) -> float:
    """The integral of exp(-a x - x^2 / 2) over x > 0, which is sqrt(pi / 2) erfcx(a / sqrt 2)."""
    if a < 30.0:
        return _SQRT_PI * _SQRT_HALF * math.exp(0.5 * a * a) * math.erfc(a * _SQRT_HALF)
    t = 1.0 / (a * a)
    return (1.0 - t * (1.0 - 3.0 * t * (1.0 - 5.0 * t * (1.0 - 7.0 * t * (1.0 - 9.0 * t * (1.0 - 11.0 * t)))))) / a


@inner
def normal_excess(a: float, rng: Random) -> float:
    """Draw x > 0 with density exp(-a x - x^2 / 2): a normal's excess over a, precise however far out a is."""
    while a < 0.0:
        x = rng.normal() - a
        if x > 0.0:
            return x
    peak = 2.0 / (a + math.sqrt(a * a + 4.0))  # Also the mean of the best exponential envelope.
    while True:
        x = rng.exponential() * peak
        if 2.0 * rng.exponential() > (x - peak) ** 2:
            return x


@inline
def log_gamma_terms(x: float) -> tuple[float, float, float]:
    """log Gamma(x) and its first two derivatives, for x from 1e-100 to 1e20.

    Gamma(x) = Gamma(x + 10) / P(x), with P the product of x, x + 1, ..., x + 9. At x + 10, Stirling's series is exact
    to rounding.
    """
    product, slope, bend = x, 1.0, 0.0
    for k in range(1, 10):
        product, slope, bend = product * (x + k), slope * (x + k) + product, bend * (x + k) + 2.0 * slope
    far, ratio = x + 10.0, slope / product
    r, logged = 1.0 / far, log(far)
    t = r * r
    value = r * (1 / 12 - t * (1 / 360 - t * (1 / 1260 - t * (1 / 1680 - t * (1 / 1188 - t * 691 / 360360)))))
    first = t * (1 / 12 - t * (1 / 120 - t * (1 / 252 - t * (1 / 240 - t * (1 / 132 - t * 691 / 32760)))))
    second = r + t * (0.5 + r * (1 / 6 - t * (1 / 30 - t * (1 / 42 - t * (1 / 30 - t * 5 / 66)))))
    value += (far - 0.5) * logged - far + 0.5 * math.log(2.0 * math.pi) - log(product)
    return value, logged - 0.5 * r - first - ratio, second + ratio * ratio - bend / product
