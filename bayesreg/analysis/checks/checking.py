"""Running the checks of a posterior, on its own rows or on new ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayesreg.analysis.checks.classes import against_the_rest, worst_class
from bayesreg.analysis.checks.criterion import Context, Criterion, Evidence
from bayesreg.analysis.checks.hazards import Risks, martingale_residuals
from bayesreg.analysis.checks.observations import Observations, observe, response_kind
from bayesreg.analysis.checks.residuals import Residuals, fitted_residuals, predictive_residuals
from bayesreg.analysis.checks.widths import Widths
from bayesreg.analysis.checks.wording import CRITERIA, OF_POSTERIOR, OF_RESIDUALS, told
from bayesreg.analysis.prediction import predictor_chunks
from bayesreg.analysis.unseen import UnseenEffects
from bayesreg.compiled.threads import single_threaded_blas
from bayesreg.core.capabilities import Capability
from bayesreg.families import Binomial, Family
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import NO_WEIGHT, Dataset, read_row_weights
from bayesreg.inputs.frames import Frame, is_frame
from bayesreg.inputs.responses import response_roles
from bayesreg.inputs.roles import Roles, as_arrays, at_prediction, labels_at_prediction
from bayesreg.inputs.rows import is_dask
from bayesreg.records.draws import FlatDraws
from bayesreg.records.findings import Finding, Findings
from bayesreg.records.training import Training
from bayesreg.responses import ROLES, Reading

if TYPE_CHECKING:
    from bayesreg.results.posterior import Posterior

_WIDTH_WORK, _QUICK_WIDTH_WORK = 2e6, 6e4  # Rows times effects. The second takes 10 to 20 ms.
_SMALL_FIT = 30  # Columns. With fewer, a Gaussian fit takes milliseconds.
_BORDERLINE = 0.4  # A harm below which the noise in a sample of rows may have made it large enough.
_RESIDUALS = 2**19  # The most held at once, unless one draw has more.


class Examined(NamedTuple):
    """Where only the findings were saved, there are no rows or residuals. ``new`` rows are not the fit's own."""

    findings: Findings
    rows: Observations | None = None
    residuals: Residuals | None = None
    new: bool = False
    about: str = ""  # The class that the rows and residuals set against the rest.


def problems(training: Training, findings: Findings | None, new: bool = False) -> list[str]:
    if findings is None:
        return []
    return [
        each.text for each in told(Context(findings, training.family, training.encoding, new, training.role_columns))
    ]


def _run(criteria: Sequence[Criterion], evidence: Evidence) -> list[Finding]:
    """With the findings that the evidence held already."""
    for criterion in criteria:
        if (finding := criterion.test(evidence)) is not None:
            evidence.found[finding.check] = finding
    return list(evidence.found.values())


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
    widths = Widths.of(posterior, data, _QUICK_WIDTH_WORK * (1 if cheap_fit else 10))
    findings = _check_own_rows(posterior, data, widths, most, brief).findings
    harms = [each.harm for each in findings.checks if each.problem and CRITERIA[each.check] in OF_RESIDUALS]
    if findings.rows == training.rows or not harms:
        return findings
    # A learned sigma suits all the rows. If it does not suit these, it was set by a few that the sample missed.
    if posterior.learns_sigma and findings.checks[0].problem:
        return _check_own_rows(posterior, data, widths, brief=brief).findings
    return findings if max(harms) >= _BORDERLINE else _check_own_rows(posterior, data, widths, 8 * most, brief).findings


def check_own_rows(posterior: Posterior, data: Dataset) -> Examined:
    with single_threaded_blas():
        return _check_own_rows(posterior, data, Widths.of(posterior, data, _WIDTH_WORK))


def _check_own_rows(
    posterior: Posterior, data: Dataset, widths: Widths | None, most: int = 2**62, brief: bool = False
) -> Examined:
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
            check = _check_hazards(training, flat, rows, eta, min(count, training.rows), new=False)
        else:
            check = _check_rows(training, flat, rows, residuals_of, min(count, training.rows), brief)
        if check.residuals is None:
            return check
        found = {finding.check: finding for finding in check.findings.checks}
        evidence = Evidence(training, flat, rows, check.residuals, brief, posterior, widths=widths, found=found)
        checks = tuple(_run(OF_POSTERIOR, evidence))
    return check._replace(findings=check.findings._replace(checks=checks))


def _check_rows(
    training: Training, flat: FlatDraws, rows: Observations, residuals_of: Callable[..., Residuals], count: int,
    brief: bool = False,
) -> Examined:  # fmt: skip
    """``residuals_of`` takes a family, the rows and, if that is to be set against the rest, the number of a class."""
    if not training.class_names:
        residuals = residuals_of(training.family, rows, None)
        checks = _run(OF_RESIDUALS, Evidence(training, flat, rows, residuals, brief))
        return Examined(Findings(tuple(checks), count, response_kind(training.family, rows)), rows, residuals)
    binomial = replace(training, family=Binomial())

    def check(own: Observations, k: int) -> tuple[list[Finding], Residuals]:
        residuals = residuals_of(binomial.family, own, k)
        of_class = replace(flat, coef=flat.coef[:, k]) if training.coef_classes else flat
        return _run(OF_RESIDUALS, Evidence(binomial, of_class, own, residuals)), residuals

    checks, rows, residuals, about = worst_class(training.class_names, rows, check)
    return Examined(Findings(tuple(checks), count, "other"), rows, residuals, about=about)


def _check_hazards(
    training: Training, flat: FlatDraws, rows: Observations, eta: Array, count: int, new: bool
) -> Examined:
    """The rows' own risk sets stand in for the baseline, whether or not they are new."""
    if not rows.y["status"].any():
        return Examined(Findings((), count, "other"), new=new)
    risks = Risks.of(training.family, rows, eta)
    residuals = martingale_residuals(risks, eta, 1 + new * count / training.rows)
    evidence = Evidence(training, flat, rows._replace(events=risks.sets.events * 1.0), residuals, risks=risks)
    return Examined(Findings(tuple(_run(OF_RESIDUALS, evidence)), count, "other"), rows, residuals, new)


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
    y, sizes, *_ = _read_response(training, X, response, count)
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
    others = {
        role: labels_at_prediction(X, role, each) if ROLES[role].is_label else at_prediction(X, role, each, count)
        for role, each in (training.role_columns | response).items()
        if role != "y"
    }
    if isinstance(y, str):
        if not is_frame(X) or y not in (frame := Frame(X)).labels:
            raise ValueError(f"X lacks the response's column {y!r}; add it, or give y as values")
        y = frame.values(y)
    return training.family.response.read_like(as_arrays(X, {"y": y})["y"], others, count, training.classes)
