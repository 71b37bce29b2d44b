"""Whether the responses scatter about their predictions as the family says."""

import math

import numpy as np

from bayesreg.analysis.findings import RARE, Finding, normal_tails
from bayesreg.analysis.residuals import GROUPS, Residuals, left_over, studentise
from bayesreg.arguments import Array

LEVEL, Z_LEVEL = 0.95, 1.959964
HEAVY = 1.15  # Student's t has this ratio of sd to robust sd at 6 degrees of freedom.
_MOST_NAMED = 5


def dispersion(residuals: Residuals) -> Finding:
    """Pearson's statistic over its residual degrees of freedom. At 1.5, a 95% interval covers 89%."""
    shares, count, draws = residuals.shares, residuals.count, len(residuals.z)
    squares = residuals.error**2 / residuals.variance
    pearson = squares @ shares
    # A draw's own noise fills the part of each residual that the fit absorbed, and is never misfit.
    kept = float(left_over(residuals.leverage @ shares, draws * min(count, 16)))
    figure = max(1 + (float(pearson.sum()) / draws - 1) / kept, float(pearson.min()) / 2, 1e-12)
    # The sum of z^2 is chi-squared, and its cube root normal (Wilson and Hilferty).
    cube_root = np.cbrt(residuals.z**2 @ shares)
    statistic = float(studentise((cube_root - 1 + 2 / (9 * count)) * math.sqrt(4.5 * count)))
    if residuals.zero is not None and figure > 1:  # Randomising dilutes small counts, where Pearson's own is sharper.
        spread = np.maximum(np.square(squares - 1) @ shares, 2)
        statistic = max(statistic, float(np.mean((pearson - 1) * np.sqrt(count / spread))))
    p_value = normal_tails(statistic) if (statistic > 0) == (figure > 1) else 1.0
    return Finding("dispersion", figure, 1.0, p_value, not 0.5 < figure < 1.5, abs(math.log(figure)) / 2, {})


def zeros(residuals: Residuals, events: Array) -> Finding:
    """The share of rows with no events. A gap of 5% of the rows is all that a 95% interval may miss."""
    assert residuals.zero is not None
    shares, zero = residuals.shares, residuals.zero
    observed, expected = float(shares @ (events == 0)), zero @ shares
    variance = np.maximum((zero * (1 - zero)) @ shares, ((events == 0) - zero) ** 2 @ shares) + 1e-12
    p_value = normal_tails(float(studentise((observed - expected) * np.sqrt(residuals.count / variance))))
    gap = abs(observed - float(expected.mean()))
    return Finding("zeros", observed, float(expected.mean()), p_value, gap >= 0.05, gap, {})


def spread(residuals: Residuals) -> Finding | None:
    """The residuals' sd in the highest fifth of predictions over that in the lowest.

    It is tested by the correlation of the fifth with the distance from that fifth's mean, as by Levene, which heavy
    tails do not upset. At a ratio of 1.5, a 95% interval covers 90% at one end.
    """
    z, fifth, shares, draws = residuals.z, residuals.fifth, residuals.shares, len(residuals.z)
    weight = residuals.by_fifth(np.broadcast_to(shares, z.shape))
    filled = np.flatnonzero(weight.sum(axis=0) > 0.02 * draws)
    if filled.size < 2:
        return None
    center = residuals.by_fifth(z * shares) / np.maximum(weight, 1e-300)
    distance = np.abs(z - center[np.arange(draws)[:, None], fifth])
    sd = np.sqrt(residuals.by_fifth(distance**2 * shares).sum(axis=0)[filled] / weight.sum(axis=0)[filled])
    rank, distance = fifth - (fifth @ shares)[:, None], distance - (distance @ shares)[:, None]
    variance = (rank**2 @ shares**2) * (distance**2 @ shares) * residuals.inflation
    statistic = studentise((rank * distance) @ shares / np.sqrt(variance + 1e-300))
    figure = float((sd[-1] + 1e-9) / (sd[0] + 1e-9))
    harm = abs(math.log(figure))
    return Finding("spread", figure, 1.0, normal_tails(float(statistic)), harm >= math.log(1.5), 0.75 * harm, {})


def tails_and_outliers(residuals: Residuals, places: Array) -> list[Finding]:
    """Heavy tails are the sd over the robust sd (1.4826 median absolute deviations), tested by Geary's ratio.

    Outliers are rows beyond Bonferroni's bound. They matter if they hold a tenth of the squared residuals, or if one
    moves its own prediction by half a posterior sd.
    """
    from scipy.special import ndtri

    studentised, count = residuals.studentised, residuals.studentised.size
    distance = np.abs(studentised - _median(studentised))
    robust_sd, sd = max(1.4826 * _median(distance), 1e-9), max(math.sqrt(distance @ distance / count), 1e-9)
    geary = math.sqrt(2 / math.pi) - float(distance.sum()) / count / sd
    tails_p = normal_tails(max(geary, 0) * math.sqrt(count / residuals.inflation) / 0.2123)

    beyond = (np.abs(studentised) - residuals.slack.sum(axis=0) / len(residuals.z)) / max(robust_sd, 1)
    far = np.flatnonzero(beyond > -ndtri(RARE / 2 / count))
    farthest, share, shift, rest, details = float(beyond.max()), 0.0, 0.0, sd, {}
    if far.size:
        squares = residuals.shares * studentised**2
        share = float(squares[far].sum() / squares.sum())
        shift = float(np.max(beyond[far] * np.sqrt(residuals.leverage[far])))
        rest = math.sqrt(np.mean(np.delete(distance, far) ** 2)) if far.size < count else sd
        pearson = np.mean(np.abs(residuals.error[:, far]) / np.sqrt(residuals.variance[:, far]), axis=0)
        named = list(dict.fromkeys(places[far[np.argsort(-pearson)]].tolist()))
        details = {"rows": named[:_MOST_NAMED], "count": len(named), "farthest": float(pearson.max()), "share": share}
    tails = {"without_outliers": rest / robust_sd, "skewed_up": bool(studentised.sum() > count * _median(studentised))}
    harm = -math.log1p(-min(share, 0.999999)) / 2
    return [
        Finding("tails", sd / robust_sd, 1.0, tails_p, sd >= HEAVY * robust_sd, math.log(sd / robust_sd), tails),
        Finding(
            "outliers", details.get("count", 0), 0, normal_tails(max(farthest, 0), count),
            share >= 0.1 or shift >= 0.5, harm, details,
        ),
    ]  # fmt: skip


def _median(values: Array) -> float:
    ordered = np.sort(values)
    return float(ordered[values.size // 2] + ordered[(values.size - 1) // 2]) / 2


def coverage_by_fifth(residuals: Residuals) -> tuple[Array, Array]:
    """The share of rows inside their 95% interval, and the share of the weight, in each fifth of predictions."""
    shares = np.broadcast_to(residuals.shares, residuals.z.shape)
    weight = residuals.by_fifth(shares).sum(axis=0)
    missed = residuals.by_fifth((np.abs(residuals.z) - residuals.slack > Z_LEVEL) * shares).sum(axis=0)
    return 1 - missed / np.maximum(weight, 1e-300), weight / len(shares)


def coverage(residuals: Residuals) -> list[Finding]:
    """Over all rows, and in the worst fifth. It is a problem when intervals miss twice as often as they should.

    An interval for a count holds whole values, and so covers more than its level.
    """
    slack = residuals.slack.sum(axis=0) / len(residuals.z)
    overall = float(residuals.shares @ (np.abs(residuals.studentised) - slack <= Z_LEVEL))
    covered, weight = coverage_by_fifth(residuals)
    p_values = [_too_few(c, w * residuals.count) for c, w in zip(covered.tolist(), weight.tolist(), strict=True)]
    worst = min(np.flatnonzero(weight).tolist(), key=lambda group: (p_values[group], covered[group]))
    least, p_value = float(covered[worst]), min(1.0, GROUPS * p_values[worst])
    return [
        Finding("coverage", overall, LEVEL, _too_few(overall, residuals.count), overall <= 0.9, LEVEL - overall, {}),
        Finding("coverage by prediction", least, LEVEL, p_value, least <= 0.88, (LEVEL - least) / 2, {"fifth": worst}),
    ]


def _too_few(covered: float, count: float) -> float:
    """The binomial probability of covering no more."""
    from scipy.special import betainc

    return float(betainc(count * (1 - covered), count * covered + 1, 1 - LEVEL)) if 0 <= covered < 1 and count else 1.0
