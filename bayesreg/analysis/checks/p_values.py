"""Tail probabilities of the checks' statistics."""

import math


def normal_tails(z: float, tries: int = 1) -> float:
    """The two-sided p-value of the most extreme of so many standard normal statistics, by Bonferroni's bound."""
    return min(1.0, tries * math.erfc(abs(z) / math.sqrt(2)))


def chi_square_tail(x: float, df: int) -> float:
    """By Q(df + 2) = Q(df) + (x / 2)^(df / 2) exp(-x / 2) / (df / 2)!, which spares a Gaussian fit SciPy's import."""
    terms = ((x / 2) ** (k / 2) * math.exp(-x / 2) / math.gamma(k / 2 + 1) for k in range(df % 2, df, 2))
    return min(1.0, df % 2 * math.erfc(math.sqrt(x / 2)) + sum(terms))
