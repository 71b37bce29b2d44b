"""Normal and Student-t noise in standard units, z = (y - eta) / sigma, for losses that censor it or vary its sigma.

An exact row has the loss -log f(z). One that is known only to lie above z has -log P(Z > z), and one below, by
symmetry, -log P(Z > -z).
"""

import math
from abc import abstractmethod

from bayesreg.compiled import Vector, inline, inner, special
from bayesreg.families.loss import Loss

Triple = tuple[float, float, float]
_LOG_ROOT_TWO_PI = 0.5 * math.log(2.0 * math.pi)
_MOST_FRACTIONS = 500


class Noise(Loss):
    sides: Vector  # 0 for an exact row, 1 for one at the upper bound and -1 for one at the lower.
    exact: float  # The number of exact observations.

    @abstractmethod
    def noise(self, z: float, row: int) -> Triple:
        """The row's loss, up to a constant, and its first two derivatives in z."""

    def exact_normaliser(self) -> float:
        """What an exact row's loss leaves out, of that which depends on the noise's shape."""
        return 0.0


class NormalNoise(Noise):
    def noise(self, z: float, row: int) -> Triple:
        return 0.5 * z * z, z, 1.0


class CensoredNormalNoise(Noise):
    def noise(self, z: float, row: int) -> Triple:
        """With h = f / P, the hazard, the derivatives of -log P are h and h (h - z)."""
        side = self.sides[row]
        tail, density = special.normal_tail(z)
        is_far = side * z > 0.0
        hazard = density / (tail if is_far else 1.0 - tail)
        logged = special.log(hazard if is_far else 1.0 - tail)
        loss = 0.5 * z * z + _LOG_ROOT_TWO_PI + logged if is_far else -logged
        bend = min(max(hazard * (hazard - side * z), 0.0), 1.0)
        return (0.5 * z * z, z, 1.0) if side == 0.0 else (loss, side * hazard, bend)


@inline
def student_normaliser(df: float) -> float:
    """log(Gamma(df / 2) sqrt(df / 2) / Gamma((df + 1) / 2)), by Stirling's form so that nothing cancels."""
    half = 0.5 * df
    remainders = special.stirling_remainder(half) - special.stirling_remainder(half + 0.5)
    return 0.5 - half * math.log1p(0.5 / half) + remainders


@inline
def _student_terms(z: float, df: float) -> Triple:
    inverse = 1.0 / (df + z * z)
    slope = (df + 1.0) * inverse
    return 0.5 * (df + 1.0) * special.log1p(z * z * (1.0 / df)), slope * z, slope * (df - z * z) * inverse


class StudentNoise(Noise):
    """The degrees of freedom are the last parameter."""

    def noise(self, z: float, row: int) -> Triple:
        return _student_terms(z, self.parameters[self.parameters.size - 1])

    def exact_normaliser(self) -> float:
        return student_normaliser(self.parameters[self.parameters.size - 1])


class CensoredStudentNoise(StudentNoise):
    def noise(self, z: float, row: int) -> Triple:
        side, df = self.sides[row], self.parameters[self.parameters.size - 1]
        if side == 0.0:
            return _student_terms(z, df)
        loss, hazard, bend = _student_tail(side * z, df)
        return loss, side * hazard, bend


@inner
def _student_tail(z: float, df: float) -> Triple:
    """P(Z > |z|) = I(x; df / 2, 1 / 2) / 2 at x = df / (df + z^2), where I is the incomplete beta function."""
    loss, slope, _ = _student_terms(z, df)
    log_density, x = -loss - student_normaliser(df) - _LOG_ROOT_TWO_PI, df / (df + z * z)
    density = math.exp(log_density)
    if x < (df + 2.0) / (df + 5.0):
        ratio = abs(z) * _beta_fraction(0.5 * df, 0.5, x) / df  # P / f
        if z > 0.0:
            return -log_density - math.log(ratio), 1.0 / ratio, (1.0 / ratio - slope) / ratio
        above = 1.0 - density * ratio
    else:
        above = 0.5 - density * z * _beta_fraction(0.5, 0.5 * df, z * z / (df + z * z))
    return -math.log(above), density / above, density / above * (density / above - slope)


@inner
def _beta_fraction(a: float, b: float, x: float) -> float:
    """1 / (1 + d1 / (1 + d2 / ...)), as in Abramowitz and Stegun's 26.5.8, by the recurrence of its convergents."""
    earlier, value, ratio = 0.0, 1.0, 1.0  # Two numerators and a denominator, each over the latest denominator.
    for step in range(1, _MOST_FRACTIONS):
        m = step // 2
        d = x * (m * (b - m) if step % 2 == 0 else -(a + m) * (a + b + m)) / ((a + step - 1.0) * (a + step))
        ratio = 1.0 / (1.0 + d * ratio)
        earlier, value, last = value * ratio, (value + d * earlier) * ratio, value
        if abs(value - last) < 1e-15 * value:
            break
    return value
