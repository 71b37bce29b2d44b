"""Whether the responses scatter about their predictions as the family says."""

import math
from statistics import NormalDist

import numpy as np

from bayesreg.analysis.checks.residuals import GROUPS, Residuals, left_over, normal_tails, studentise
from bayesreg.guards.arguments import Array
from bayesreg.records.findings import RARE, Finding

LEVEL, Z_LEVEL = 0.95, 1.959964
HEAVY = 1.15  # Student's t has this ratio of sd to robust sd at 6 degrees of freedom.
_MAD = 1.4826  # A normal's sd, in median absolute deviations.
_MOST_NAMED = 5
_FEWEST_IN_FIFTH, _FEWEST_IN_HEAP = 8, 10


def dispersion(residuals: Residuals) -> Finding:
    """Pearson's statistic over its residual degrees of freedom. At 1.5, a 95% interval covers 89%."""
    shares, count, draws = residuals.shares, residuals.count, len(residuals.z)
    squares = residuals.pearson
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


def zeros(residuals: Residuals, events: Array, dispersion: float) -> Finding:
    """The share of rows with no events. A gap of 5% of the rows is all that a 95% interval may miss."""
    assert residuals.zero is not None
    shares, zero = residuals.shares, residuals.zero
    observed, expected = float(shares @ (events == 0)), zero @ shares
    variance = np.maximum((zero * (1 - zero)) @ shares, ((events == 0) - zero) ** 2 @ shares) + 1e-12
    statistic = float(studentise((observed - expected) * np.sqrt(residuals.count / variance)))
    mean = float(expected.mean())
    # The first is sharper where the rows' probabilities differ, and the second where zeros should be rare.
    p_value = normal_tails(max(abs(statistic), abs(_binomial_z(observed, mean, residuals.count))))
    # A negative binomial whose variance is phi times its mean has P(0) = (Poisson's) ^ (log phi / (phi - 1)).
    power = math.log(dispersion) / (dispersion - 1) if dispersion > 1 else 1
    details = {"if_overdispersed": float(np.mean(zero**power @ shares))}
    return Finding("zeros", observed, mean, p_value, abs(observed - mean) >= 0.05, abs(observed - mean), details)


def floor_at_zero(residuals: Residuals, y: Array, precision: Array) -> Finding | None:
    """For a measurement that piles up at a least value of 0, as hours worked do. None if it does not.

    The model gives no weight to 0 itself, so it is credited with all that would round to it.
    """
    if y.min() != 0 or (observed := float(residuals.shares @ (y == 0))) < 0.05 or np.isin(y, (0, 1)).all():
        return None
    from scipy.special import ndtr

    half = precision * y[y > 0].min() / 2
    above, below = (ndtr((end - residuals.mean) / np.sqrt(residuals.variance)) for end in (half, -half))
    expected = float(np.mean((above - below) @ residuals.shares))
    p_value = normal_tails(max(_binomial_z(observed, expected, residuals.count), 0))
    return Finding(
        "zeros", observed, expected, p_value, observed - expected >= 0.1, observed - expected, {"near_zero": True}
    )


def heap(residuals: Residuals, y: Array, known: tuple[float, float]) -> Finding | None:
    """For a measurement that piles up at its greatest value, or at a least one other than 0. None if it does not.

    Rounding makes ties too, so the heap must be several times any other value's, and they many. It matters from 5%.
    """
    if max(np.count_nonzero(y == y.min()), np.count_nonzero(y == y.max())) < _FEWEST_IN_HEAP:
        return None
    values, places = np.unique(y, return_inverse=True)
    shares = np.bincount(places, residuals.shares)
    ends = [k for k in (0, -1) if values[k] not in known and (k or values[k])]
    if (
        not ends
        or values.size < _FEWEST_IN_HEAP
        or shares[end := max(ends, key=shares.__getitem__)] < 3 * shares[1:-1].max()
    ):
        return None
    observed, expected = float(shares[end]), float(shares[1:-1].max())
    details = {"value": float(values[end]), "is_upper": bool(end)}
    p_value = normal_tails(_binomial_z(observed, expected, residuals.count))
    return Finding("heap", observed, expected, p_value, observed >= 0.05, observed - expected, details)


def _binomial_z(observed: float, expected: float, count: float) -> float:
    """The signed root of the deviance of a share of so many rows, which is near normal far into the tails."""
    pairs = (observed, expected), (1 - observed, 1 - expected)
    deviance = 2 * count * sum(share * math.log(share / max(mean, 1e-12)) for share, mean in pairs if share > 0)
    return math.copysign(math.sqrt(max(deviance, 0)), observed - expected)


def spread(residuals: Residuals) -> Finding | None:
    """The residuals' sd in the highest fifth of predictions over that in the lowest.

    It is tested by the correlation of the fifth with the distance from that fifth's mean, as by Levene, which heavy
    tails do not upset. It matters from a ratio of 2, or from 1.5 if at the wide end a 95% interval covers 88%.
    """
    z, fifth, shares = residuals.z, residuals.fifth, residuals.shares
    weight = residuals.by_fifth(shares)
    total = weight.sum(axis=0)
    filled = np.flatnonzero(total > 0.02 * len(z))
    if filled.size < 2:
        return None
    distance = np.abs(z - (residuals.by_fifth(z * shares) / (weight + 1e-300)).ravel()[residuals.cells])
    squares = residuals.by_fifth(distance**2 * shares).sum(axis=0) + 1e-18
    low, high = (math.sqrt(squares[group] / total[group]) for group in (filled[0], filled[-1]))
    rank, distance = fifth - (fifth @ shares)[:, None], distance - (distance @ shares)[:, None]
    variance = (rank**2 @ shares**2) * (distance**2 @ shares) * residuals.inflation
    statistic = float(studentise((rank * distance) @ shares / np.sqrt(variance + 1e-300)))
    ratio, widest = max(high / low, low / high), max(low, high) / math.sqrt(squares.sum() / len(z))
    large = ratio >= 2 or (ratio >= 1.5 and widest >= 1.25)
    return Finding("spread", high / low, 1.0, normal_tails(statistic), large, 0.75 * math.log(min(ratio, 10)), {})


def spread_along(residuals: Residuals, x: Array, name: str) -> Finding | None:
    """The residuals' sd in the fifth of x where it is greatest, over that where it is least. It matters from 2.

    The test is Brown and Forsythe's: whether the distance from each fifth's median differs between the fifths.
    """
    from scipy.special import fdtrc

    fifth = np.searchsorted(np.quantile(x, np.arange(1, GROUPS) / GROUPS), x)
    kept = [k for k in range(GROUPS) if np.sum(fifth == k) >= _FEWEST_IN_FIFTH]
    if len(kept) < 2:
        return None
    z = [residuals.studentised[fifth == k] for k in kept]
    distances, sds = [np.abs(own - _median(own)) for own in z], np.array([own.std() for own in z]) + 1e-9
    pooled, means = np.concatenate(distances), np.array([own.mean() for own in distances])
    within = sum(own.var() * own.size for own in distances) / (pooled.size - len(kept)) + 1e-300
    between = (means - pooled.mean()) ** 2 @ [own.size for own in z] / (len(kept) - 1)
    p_value, ratio = fdtrc(len(kept) - 1, pooled.size - len(kept), between / within), float(sds.max() / sds.min())
    details = {"column": name, "fifth": kept[sds.argmax()], "narrowest": kept[sds.argmin()]}
    return Finding("spread by column", ratio, 1.0, float(p_value), ratio >= 2, 0.7 * math.log(min(ratio, 10)), details)


def spread_by_weight(residuals: Residuals, precision: Array) -> Finding | None:
    """The same along the precisions, which the residuals allow for. A survey's weights, for one, are no precisions."""
    finding = spread_along(residuals, precision, "") if np.ptp(precision) > 1e-9 * precision.max() else None
    return finding and finding._replace(check="spread by weight")


def outliers(residuals: Residuals, places: Array) -> tuple[Finding, Array]:
    """The rows beyond Bonferroni's bound, in robust sds if those are the larger; and where they are.

    They matter if they hold a tenth of the squared residuals, or if one moves its prediction by half a posterior sd.
    """
    count, distance, size = places.size, residuals.least_distance, np.abs(residuals.studentised)
    squares = residuals.pearson.sum(axis=0) / len(residuals.z)
    if (capped := distance > 7.99).any():  # A quantile residual may stop at 8, where Pearson's goes on.
        distance, size = (np.where(capped, np.maximum(values, np.sqrt(squares)), values) for values in (distance, size))
    beyond = distance / max(_MAD * _median(size), 1)
    far = np.flatnonzero(beyond > -NormalDist().inv_cdf(RARE / 2 / count))
    p_value = normal_tails(max(float(beyond.max()), 0), count)
    if not far.size:
        return Finding("outliers", 0, 0, p_value, False, 0.0, {}), far
    share = float(squares[far] @ residuals.shares[far] / (squares @ residuals.shares))
    shift = float(np.max(beyond[far] * np.sqrt(residuals.leverage[far])))
    named = list(dict.fromkeys(places[far[np.argsort(-squares[far])]].tolist()))
    farthest = math.sqrt(squares[far].max())
    details = {"rows": named[:_MOST_NAMED], "farthest": farthest, "share": share}
    harm = -math.log1p(-min(share, 0.999999)) / 2
    return Finding("outliers", len(named), 0, p_value, share >= 0.1 or shift >= 0.5, harm, details), far


def tails(residuals: Residuals, far: Array) -> Finding:
    """The residuals' sd over their robust sd, tested by Geary's ratio. ``far`` is where the outliers are."""
    count = residuals.shares.size
    centred = residuals.studentised - _median(residuals.studentised)
    distance = np.abs(centred)
    sd = math.sqrt(distance @ distance / count) + 1e-300
    robust_sd = max(_MAD * _median(distance), sd / 100)
    # For a normal, mean |z| / sd is sqrt(2 / pi), with a standard error of 0.2123 / sqrt(rows).
    geary = math.sqrt(2 / math.pi) - float(distance.sum()) / count / sd
    p_value = normal_tails(max(geary, 0) * math.sqrt(count / residuals.inflation) / 0.2123)
    rest = math.sqrt(max(sd**2 - distance[far] @ distance[far] / count, 0))
    details = {"without_outliers": rest / robust_sd, "skewed_up": bool(centred.sum() > 0.05 * count * sd)}
    return Finding("tails", sd / robust_sd, 1.0, p_value, sd >= HEAVY * robust_sd, math.log(sd / robust_sd), details)


def _median(values: Array) -> float:
    ordered = np.sort(values)
    return float(ordered[values.size // 2] + ordered[(values.size - 1) // 2]) / 2


def coverage_by_fifth(residuals: Residuals) -> tuple[Array, Array]:
    """The share of rows inside their 95% interval, and the share of the weight, in each fifth of predictions."""
    shares = residuals.shares
    weight = residuals.by_fifth(shares).sum(axis=0)
    missed = residuals.by_fifth((np.abs(residuals.z) - residuals.slack > Z_LEVEL) * shares).sum(axis=0)
    return 1 - missed / np.maximum(weight, 1e-300), weight / len(residuals.z)


def coverage(residuals: Residuals) -> list[Finding]:
    """Over all rows, and in the worst fifth. It is a problem when intervals miss twice as often as they should.

    An interval for a count holds whole values, and so covers more than its level.
    """
    overall = float(residuals.shares @ (residuals.least_distance <= Z_LEVEL))
    covered, weight = coverage_by_fifth(residuals)
    p_values = [_too_few(c, w * residuals.count) for c, w in zip(covered.tolist(), weight.tolist(), strict=True)]
    worst = min(np.flatnonzero(weight).tolist(), key=lambda group: (p_values[group], covered[group]))
    least, p_value = float(covered[worst]), min(1.0, GROUPS * p_values[worst])
    return [
        Finding("coverage", overall, LEVEL, _too_few(overall, residuals.count), overall <= 0.9, LEVEL - overall, {}),
        Finding("coverage by prediction", least, LEVEL, p_value, least <= 0.88, (LEVEL - least) / 2, {"fifth": worst}),
    ]


def _too_few(covered: float, count: float) -> float:
    """The probability of covering no more, with half a row's correction for continuity."""
    return NormalDist().cdf(_binomial_z(min(covered + 0.5 / count, 1), LEVEL, count)) if count else 1.0
