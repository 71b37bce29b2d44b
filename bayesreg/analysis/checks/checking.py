"""Running the checks of a posterior, on its own rows or on new ones."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayesreg.analysis.checks import mean_checks, noise_checks, prior_checks
from bayesreg.analysis.checks.classes import against_the_rest, worst_class
from bayesreg.analysis.checks.hazards import Risks, martingale_residuals, proportionality
from bayesreg.analysis.checks.observations import Observations, observe, response_kind
from bayesreg.analysis.checks.residuals import Residuals, fitted_residuals, predictive_residuals
from bayesreg.analysis.checks.wording import Wording
from bayesreg.analysis.prediction import predictor_chunks
from bayesreg.analysis.unseen import UnseenEffects
from bayesreg.compiled.threads import single_threaded_blas
from bayesreg.core.capabilities import Capability
from bayesreg.families import Binomial, Family
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import as_dense
from bayesreg.inputs.dataset import NO_WEIGHT, Dataset, read_row_weights
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.frames import Frame, is_frame
from bayesreg.inputs.responses import response_roles
from bayesreg.inputs.roles import Roles, as_arrays, at_prediction
from bayesreg.inputs.rows import is_dask
from bayesreg.records.draws import FlatDraws
from bayesreg.records.findings import Finding, Findings
from bayesreg.records.training import Training
from bayesreg.responses import Reading, is_whole

if TYPE_CHECKING:
    from bayesreg.results.posterior import Posterior

_SMALL_FIT = 30  # Columns. With fewer, a Gaussian fit takes milliseconds.
_BORDERLINE = 0.4  # A harm below which the noise in a sample of rows may have made it large enough.
_RESIDUALS = 2**19  # The most held at once, unless one draw has more.
_CURVED_NUMBERS = 2 * 10**7  # The most entries of X that are searched for curvature.
_MOST_FREE = 20
_FEWEST_ROWS = 10  # For a pattern among them.


class Examined(NamedTuple):
    """Where only the findings were saved, there are no rows or residuals. ``new`` rows are not the fit's own."""

    findings: Findings
    rows: Observations | None = None
    residuals: Residuals | None = None
    new: bool = False
    about: str = ""  # The class that the rows and residuals set against the rest.


def problems(training: Training, findings: Findings | None, new: bool = False) -> list[str]:
    return [] if findings is None else Wording(findings, training.family, training.encoding.response, new).problems()


def check_posterior(
    posterior: Posterior, X: Any, y: Any, weights: Any, frequency: Any, offset: Any, **columns: Any
) -> Examined:
    training = posterior.training
    if X is not None and y is not None:
        return check_new_rows(posterior, X, response_roles(training.family, y, columns), weights, frequency, offset)
    if any(given is not None for given in (X, y, weights, frequency, offset, *columns.values())):
        raise ValueError("check needs both X and y for new rows; give no arguments to check the training rows")
    if (rows := posterior.data) is not None:
        return check_own_rows(posterior, rows.sample)
    if posterior.findings is not None:
        return Examined(posterior.findings)
    raise ValueError("this fit was saved without findings, and holds no rows; give it some, as in check(X, y)")


def _evenly(total: int, count: int) -> Array:
    count = max(1, min(count, total))
    return (2 * np.arange(count) + 1) * total // (2 * count)


def quick_findings(posterior: Posterior, data: Dataset) -> Findings:
    """On as many rows as cost a small part of the fit. If that is all of them, the figures are ``check``'s own."""
    training, columns = posterior.training, posterior.training.encoding.count
    cheap_fit = Capability.QUADRATIC_LOSS in training.family.offers or posterior.run.approximate
    most = min(max(600, 30 * columns), max(3000, 4 * columns)) if cheap_fit else 5000
    brief = cheap_fit and columns < _SMALL_FIT
    findings = check_own_rows(posterior, data, most, brief).findings
    harms = [finding.harm for finding in findings.checks if finding.problem]
    if findings.rows == training.rows or not harms:
        return findings
    # A learned sigma suits all the rows. If it does not suit these, it was set by a few that the sample missed.
    if posterior.learns_sigma and findings.checks[0].problem:
        return check_own_rows(posterior, data, brief=brief).findings
    return findings if max(harms) >= _BORDERLINE else check_own_rows(posterior, data, 8 * most, brief).findings


def check_own_rows(posterior: Posterior, data: Dataset, most: int = 2**62, brief: bool = False) -> Examined:
    training, flat, rows = posterior.training, posterior.flat, observe(data, most)
    count, columns = rows.X.shape
    # Draws are needed in step with the leverage, which they must measure.
    wanted = max(4, round(256 * min((columns + 1) / training.rows, 1) ** 2))
    room = _RESIDUALS // max(len(training.family.predictors), len(training.family.classes))
    kept = _evenly(flat.draws, min(wanted, max(room // count, 2 * (room < _RESIDUALS)), 8 * room // max(columns, 1)))
    # Waking BLAS threads costs more than these products, and for the smallest so does holding them back.
    with nullcontext() if brief else single_threaded_blas():
        eta = np.ascontiguousarray(flat.take(kept).predictors(rows.X, rows.offset))

        def residuals_of(family: Family, rows: Observations, k: int | None) -> Residuals:
            own = (
                eta
                if k is None
                else against_the_rest(training.family.class_scores(eta, flat.parameters[kept, None]), k)
            )
            return fitted_residuals(family, rows, own, flat.parameters[kept])

        if training.family.has_baseline:
            return _check_hazards(training, flat, rows, eta, min(count, training.rows), new=False)
        check = _check_rows(training, flat, rows, residuals_of, min(count, training.rows), brief)
        if check.about or check.residuals is None or training.family.eta_shape:
            return check
        checks = check.findings.checks
        checks += tuple(_prior_checks(posterior, rows, check.residuals, list(checks)))
    return check._replace(findings=check.findings._replace(checks=checks))


def _check_rows(
    training: Training, flat: FlatDraws, rows: Observations, residuals_of: Callable[..., Residuals], count: int,
    brief: bool = False,
) -> Examined:  # fmt: skip
    """``residuals_of`` takes a family, the rows and, if that is to be set against the rest, the number of a class."""
    if not training.class_names:
        residuals = residuals_of(training.family, rows, None)
        checks = _residual_checks(training, flat, rows, residuals, brief)
        return Examined(Findings(tuple(checks), count, response_kind(training.family, rows)), rows, residuals)
    binomial = replace(training, family=Binomial())

    def check(own: Observations, k: int) -> tuple[list[Finding], Residuals]:
        residuals = residuals_of(binomial.family, own, k)
        of_class = replace(flat, coef=flat.coef[:, k]) if training.coef_classes else flat
        return _residual_checks(binomial, of_class, own, residuals), residuals

    checks, rows, residuals, about = worst_class(training.class_names, rows, check)
    return Examined(Findings(tuple(checks), count, "other"), rows, residuals, about=about)


def _check_hazards(
    training: Training, flat: FlatDraws, rows: Observations, eta: Array, count: int, new: bool
) -> Examined:
    """The rows' own risk sets stand in for the baseline, whether or not they are new."""
    if not rows.y["status"].any():
        return Examined(Findings((), count, "other"), new=new)
    risks = Risks.of(training.family, rows, eta)
    residuals, checks = martingale_residuals(risks, eta, 1 + new * count / training.rows), []
    if np.count_nonzero(risks.sets.events) >= _FEWEST_ROWS:
        counted = rows._replace(events=risks.sets.events * 1.0)
        checks = [
            proportionality(risks, rows, training.encoding.names),
            *_mean_checks(training, flat, counted, residuals, False)[:2],
        ]
    return Examined(Findings(tuple(filter(None, checks)), count, "other"), rows, residuals, new)


def _prior_checks(
    posterior: Posterior, rows: Observations, residuals: Residuals, earlier: list[Finding]
) -> list[Finding]:
    training, flat, prior = posterior.training, posterior.flat, posterior.training.prior
    penalised = training.centers_and_factors()[1] > 0
    if not penalised.any():
        return []
    checks: list[Finding | None] = []
    relative = posterior.learns_sigma and any(
        row.sigma_power for row in prior.strengths if row.active and not row.learned
    )
    if relative and "sigma" in posterior.scales and (2 * penalised.size >= residuals.count or earlier[0].problem):
        checks.append(prior_checks.dictated_sigma(residuals, posterior.sigma, earlier[0]))
    free = np.flatnonzero(~penalised & (training.column_variance > 0))[:_MOST_FREE]
    if free.size and rows.events.size >= max(_FEWEST_ROWS, training.rows):  # It needs every row.
        coef = flat.coef[_evenly(flat.draws, min(1000, 8 * _RESIDUALS // penalised.size))]
        names = training.encoding.names
        checks.append(prior_checks.shrinkage_bias(residuals, rows, coef, free, training.has_intercept, names))
    return [check for check in checks if check is not None]


def check_new_rows(
    posterior: Posterior, X: Any, response: Roles, weights: Any, frequency: Any, offset: Any
) -> Examined:
    training = posterior.training
    if any(map(is_dask, (X, *response.values(), weights, frequency, offset))):
        raise TypeError("check needs its rows in memory; give it some, as in X[:50_000].compute(), and y likewise")
    matrix, offset, unseen = training.read_rows(X, offset)
    if not (count := matrix.shape[0]):
        raise ValueError("X has no rows; check needs at least one")
    weights, frequency = _read_weights(training, X, weights, frequency, count)
    if not weights.any():
        raise ValueError(NO_WEIGHT)
    y, sizes, _ = _read_response(training, X, response, count)
    data = Dataset(matrix, y, weights * sizes, offset, training.family, training.encoding, None, frequency=frequency)
    rows = observe(data)
    kept = _evenly(posterior.flat.draws, max(200, 2**20 // rows.events.size))
    flat = posterior.flat
    flat = flat if kept.size == flat.draws else flat.take(kept)
    scales = {name: values.ravel()[kept] for name, values in posterior.scales.items()}
    effects = unseen and UnseenEffects(
        training, unseen._replace(matrix=unseen.matrix[rows.places]), scales, posterior.sigma[kept], flat.coef
    )
    chunks, count = partial(predictor_chunks, flat, rows.X, rows.offset, effects), data.repeated_count
    if training.family.has_baseline:
        eta = np.concatenate([each.mean(axis=0) for _, each in chunks()])
        return _check_hazards(training, flat, rows, eta[None], count, new=True)

    def residuals_of(family: Family, rows: Observations, k: int | None) -> Residuals:
        own = (
            (
                part,
                eta if k is None else against_the_rest(training.family.class_scores(eta, flat.parameters[:, None]), k),
            )
            for part, eta in chunks()
        )
        return predictive_residuals(family, rows, own, flat.parameters, training.rows)

    return _check_rows(training, flat, rows, residuals_of, count)._replace(new=True)


def _read_weights(training: Training, X: Any, weights: Any, frequency: Any, count: int) -> tuple[Array, Array | None]:
    """As given, or else from the columns that training named."""

    def read(role: str, given: Any, otherwise: float | None) -> Any:
        given = training.column_in(X, role) if given is None else given
        return otherwise if given is None else at_prediction(X, role, given, count)

    return read_row_weights(read("weights", weights, training.mean_weight), read("frequency", frequency, None), count)


def _read_response(training: Training, X: Any, response: Roles, count: int) -> Reading:
    y = response["y"]
    others = {role: at_prediction(X, role, each, count) for role, each in response.items() if role != "y"}
    if isinstance(y, str):
        if not is_frame(X) or y not in (frame := Frame(X)).labels:
            raise ValueError(f"X lacks the response's column {y!r}; add it, or give y as values")
        y = frame.values(y)
    return training.family.response.read_like(as_arrays(X, {"y": y})["y"], others, count, training.classes)


def _residual_checks(
    training: Training, flat: FlatDraws, rows: Observations, residuals: Residuals, brief: bool = False
) -> list[Finding]:
    """Those that apply. Dispersion comes first, unless y is single trials, whose mean settles all the rest.

    If ``brief``, only those that could name a cause, and coverage only to describe a problem that they found.
    """
    family, patterns = training.family, rows.events.size >= _FEWEST_ROWS
    single = family.response.has_trials and bool((rows.size == 1).all())
    # A fraction of an event has no probability, and so no quantile; it still has a mean and a variance.
    has_quantiles = not family.response.is_discrete or bool(is_whole(rows.events).all())
    checks: list[Finding | None] = [] if single else [dispersion := noise_checks.dispersion(residuals)]
    if has_quantiles:
        outliers, far = noise_checks.outliers(residuals, rows.places)
        if family.response.is_discrete and not single:
            checks.append(noise_checks.zeros(residuals, rows.events, dispersion.figure))
        elif Capability.QUADRATIC_LOSS in family.offers:
            checks.append(noise_checks.floor_at_zero(residuals, rows.events / rows.size, rows.size))
        # Under a gross misfit the residuals pile up at their limit, and have no shape left to judge.
        if patterns and not single and np.count_nonzero(np.abs(residuals.z[0]) == 8) < 0.2 * rows.events.size:
            checks += [noise_checks.spread(residuals), noise_checks.tails(residuals, far)]
            checks.append(_spread_along_curves(training.encoding, rows, residuals))
            if family.weights_are_precisions:
                checks.append(noise_checks.spread_by_weight(residuals, rows.size))
        checks.append(outliers)
        if not single and (not brief or any(check and check.problem for check in checks)):
            checks += noise_checks.coverage(residuals)
    if patterns:
        checks += _mean_checks(training, flat, rows, residuals, brief)
    return [check for check in checks if check is not None]


def _spread_along_curves(encoding: Encoding, rows: Observations, residuals: Residuals) -> Finding | None:
    """The worst. Where predictions rise and fall along a column, their fifths mix its quiet and noisy stretches."""
    found = []
    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        if term.is_smooth:  # B-splines, weighted by their numbers, sum to a function that rises with x.
            x = rows.X[:, span] @ np.arange(term.size)
            found.append(noise_checks.spread_along(residuals, x, term.variables[0].columns[0]))
    worst = min(filter(None, found), key=lambda finding: finding.p_value, default=None)
    return worst and worst._replace(p_value=min(1.0, len(found) * worst.p_value))


def _mean_checks(
    training: Training, flat: FlatDraws, rows: Observations, residuals: Residuals, brief: bool
) -> list[Finding | None]:
    columns = mean_checks.may_bend(rows.X, _numeric_columns(training.encoding))
    if columns.size > (most := math.ceil(_CURVED_NUMBERS / rows.events.size)):
        effect = np.abs(flat.coef[_evenly(len(flat.coef), 32)].mean(axis=0)) * np.sqrt(training.column_variance)
        columns = np.sort(columns[np.argsort(-effect[columns])[:most]])
    if brief:  # Few columns, so one look serves them and the predictions.
        sizes = mean_checks.bend_sizes(residuals, np.concatenate([as_dense(rows.X).T[columns], residuals.eta[:1]]))
        if not mean_checks.may_matter(residuals, sizes):
            return []
        sizes = sizes[:-1]
    else:
        sizes = mean_checks.column_bend_sizes(residuals, rows.X, columns)
    by_column = mean_checks.column_curvature(residuals, rows.X, columns, sizes, training.encoding.names)
    return [mean_checks.curvature(residuals), by_column, None if brief else mean_checks.calibration(residuals, rows)]


def _numeric_columns(encoding: Encoding) -> Array:
    """Those that are one quantity each: not levels, interactions or parts of a basis."""
    if not encoding.terms:
        return np.arange(encoding.count)
    spans = zip(encoding.terms, encoding.spans, strict=True)
    plain = [
        span.start
        for term, span in spans
        if not term.predictor and len(term.variables) == term.size == 1 and not term.is_indicator
    ]
    return np.array(plain, dtype=int)
