"""How well a fit of classes or survival times predicts unseen rows, where there is no error to square."""

import numpy as np

from bayesreg.analysis.prediction import linear_predictors
from bayesreg.analysis.selection.folds import deal_rows
from bayesreg.cli.wording import percent
from bayesreg.compiled.threads import available_cores
from bayesreg.families.base import Response
from bayesreg.families.risk_sets import concordance
from bayesreg.inputs.dataset import Dataset
from bayesreg.model.chains import Plan, run_plan
from bayesreg.model.modes import mode_at
from bayesreg.model.specification import Specification
from bayesreg.optimize.existence import require_optimum
from bayesreg.records import FitRecord, ModeRecord

_FOLDS, _FOLD_DRAWS, _ENOUGH_ROWS = 5, 100, 5000
_CLEAR_GAIN = 1.645  # Standard errors, one-sided at 5%.


def measure_ranking(spec: Specification, fit: FitRecord, data: Dataset, seed: int) -> tuple[str, str]:
    """How it was measured, and a sentence."""
    fold, mode = deal_rows(data, _FOLDS, np.random.default_rng(seed)), fit if isinstance(fit, ModeRecord) else fit.mode
    if data.family.response is Response.CLASS:  # The only row of a class always stays in training.
        fold[np.bincount(data.y.astype(int))[data.y.astype(int)] == 1] = -1
    tests = []
    for k in range(min(_FOLDS, -(-_FOLDS * _ENOUGH_ROWS // data.y.size))):
        part, test = spec.replace(data=data.take(np.flatnonzero(fold != k))), data.take(np.flatnonzero(fold == k))
        if mode is None:
            draws = run_plan(part, Plan(_FOLD_DRAWS, 1, None, available_cores(), seed, False))[1]
            coef, intercept = part.problem.coordinates.to_user(draws.u.mean(axis=1))
        else:
            require_optimum((part := part.replace(prior=mode.prior)).problem)
            found = mode_at(part, {})
            coef, intercept = found.coef[None], np.array([found.intercept])
        tests.append((test, linear_predictors(test.X, coef, intercept, test.offset_or_zeros)[0]))
    how = "the posterior mean" if mode is None else "the mode, at the same strength,"
    method = f"each was predicted by {how} of a new fit to four fifths of the rows, without it"
    return method, _hits(tests, fit) if data.family.response is Response.CLASS else _concordance(tests)


def _hits(tests: list[tuple[Dataset, np.ndarray]], fit: FitRecord) -> str:
    y, weights = (np.concatenate([getattr(test, name) for test, _ in tests]) for name in ("y", "weights"))
    hits, guesses = y == np.concatenate([eta.argmax(axis=1) for _, eta in tests]), y == fit.setting.commonest_class
    shares, gain = weights / weights.sum(), 1.0 * hits - guesses
    unsure = shares @ gain <= _CLEAR_GAIN * np.linalg.norm(shares * (gain - shares @ gain))
    return (
        f"On unseen rows it picks the right class {percent(shares @ hits)} of the time, against "
        f"{percent(shares @ guesses)} without the columns.{' Any gain may be chance.' * bool(unsure)}"
    )


def _concordance(tests: list[tuple[Dataset, np.ndarray]]) -> str:
    values = np.array([concordance(test.y, test.weights, eta[None])[0] for test, eta in tests])
    if not (values := values[~np.isnan(values)]).size:
        raise ValueError("no two unseen rows can be compared")
    # A pair's result has an sd of at most a half, and an event's share of the pairs one of about 0.29.
    unsure = values.mean() - 0.5 <= _CLEAR_GAIN * 0.29 / sum(test.y["status"].sum() for test, _ in tests) ** 0.5
    return (
        f"Given two unseen rows, it picks the one whose event comes first {percent(values.mean())} of the time (the "
        f"concordance), against 50% by chance.{' Any gain may be chance.' * bool(unsure)}"
    )
