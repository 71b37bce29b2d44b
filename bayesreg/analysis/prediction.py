"""Predictions from posterior draws, a few rows at a time: no array of all rows by all draws is ever made."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from bayesreg.alerts import ModelWarning, warn
from bayesreg.analysis.counts import warn_if_uncounted
from bayesreg.analysis.survival import Hazards
from bayesreg.analysis.unseen import UnseenEffects
from bayesreg.families import Family
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import Matrix
from bayesreg.inputs.dataset import Dataset
from bayesreg.messages.front_end import either, row
from bayesreg.messages.progress import Progress
from bayesreg.records.draws import FlatDraws

_CHUNK_NUMBERS = 2**20


def predictor_chunks(
    draws: FlatDraws, X: Matrix, offset: Array, unseen: UnseenEffects | None = None
) -> Iterator[tuple[slice, Array]]:
    """Some rows, and their linear predictors."""
    draws, offset = draws.stacked(), draws.stacked_offset(offset)
    if sparse.issparse(X):  # SciPy would otherwise copy all the draws for every chunk.
        used = np.flatnonzero(np.diff(X.indptr))
        by_column = np.ascontiguousarray(np.moveaxis(draws.coef, -1, 0)[used])
        X, draws = X[:, used].tocsr(), replace(draws, coef=np.moveaxis(by_column, 0, -1))
    step = max(1, _CHUNK_NUMBERS // draws.intercept.size)
    with Progress("Predicting", X.shape[0]) as bar:
        for start in range(0, X.shape[0], step):
            rows = slice(start, start + step)
            eta = draws.predictors(X[rows], offset[rows])
            yield rows, eta if unseen is None else eta + unseen.at(rows)
            bar.advance(eta.shape[1])


def average_response(family: Family, draws: FlatDraws, X: Matrix, offset: Array) -> Array:
    """The plain average over the draws."""
    if family.mean_is_eta:
        return offset + draws.intercept.mean() + X @ draws.coef.mean(axis=0)
    result = np.empty(X.shape[0])
    for rows, eta in predictor_chunks(draws, X, offset):
        result[rows] = family.mean(eta, draws.parameters[:, None]).mean(axis=0)
    return result


def mean_response(
    family: Family, draws: FlatDraws, X: Matrix, offset: Array, unseen: UnseenEffects | None = None
) -> Array:
    """The posterior mean of each row's mean response, or its median where the draws show no mean."""
    if family.mean_is_eta:
        return average_response(family, draws, X, offset) + (unseen.means() if unseen else 0)
    if unseen is not None and family.link.is_exponential:
        unseen = unseen.nameless()
    result, wild = np.empty((X.shape[0], *family.mean_shape)), np.zeros(X.shape[0], dtype=bool)
    for rows, eta in predictor_chunks(draws, X, offset, unseen):
        response = family.mean(eta, draws.parameters[:, None])
        result[rows] = response.mean(axis=0)
        if family.link.is_exponential:  # Probabilities are bounded, and always have a mean.
            wild[rows] = _has_no_mean(response, rows, unseen, exponential=True)
            result[rows][wild[rows]] = np.median(response[:, wild[rows]], axis=0)
    _warn_of_wild(
        wild,
        f"The {'rate' if family.response.is_discrete else 'prediction'} has no mean",
        "its posterior median is given",
    )
    return result


def predictive_sd(
    family: Family, draws: FlatDraws, X: Matrix, offset: Array, unseen: UnseenEffects | None = None
) -> Array:
    """var(y) = var(mean) + E[noise variance]."""
    unseen = unseen and unseen.nameless()
    variance, wild = np.empty(X.shape[0]), np.zeros(X.shape[0], dtype=bool)
    for rows, eta in predictor_chunks(draws, X, offset, unseen):
        response = np.minimum(family.mean(eta, draws.parameters[:, None]), 1e150)
        squares = (response - response.mean(axis=0)) ** 2
        spread = squares.mean(axis=0)
        wild[rows] = _has_no_mean(squares, rows, unseen, exponential=family.link.is_exponential)
        low, high = np.quantile(response[:, wild[rows]], [0.1587, 0.8413], axis=0)
        spread[wild[rows]] = ((high - low) / 2) ** 2
        eta_for_noise = eta.copy()
        eta_for_noise[:, wild[rows]] = np.median(eta[:, wild[rows]], axis=0)
        noise = family.variance(eta_for_noise, draws.parameters[:, None]).mean(axis=0)
        variance[rows] = spread + noise
        if (endless := np.isinf(noise)).any():
            ends = family.predictive_quantiles(
                eta[:, endless], draws.parameters, np.ones(1), np.array([0.1587, 0.8413])
            )
            variance[rows][endless], wild[rows][endless] = (np.diff(ends)[:, 0] / 2) ** 2, True
    _warn_of_wild(wild, "The prediction has no standard deviation", "half the width of its central 68% stands in")
    return np.sqrt(variance)


def _has_no_mean(values: Array, rows: slice, unseen: UnseenEffects | None, exponential: bool) -> Array:
    """For positive values (draws, rows): whether their mean is infinite, or is set by a tail that the draws miss.

    The sign of that is one draw with a large share of the sum. An unseen level's effect is drawn from the prior, and
    exp(effect) has no mean at all if the prior's scale is learned, however well the draws behave.
    """
    total, count = values.sum(axis=0), len(values)
    largest = values.max(axis=0)
    wild = largest > max(0.1, 20 / count) * total
    wild[wild] = (values[:, wild] > total[wild] / count).mean(axis=0) < 0.025  # It lies outside its 95% interval.
    if unseen is None:
        return wild
    heavy = (exponential and unseen.scale_is_learned) | (largest > max(0.05, 20 / count) * total)
    return wild | (unseen.present(rows) & heavy)


def _warn_of_wild(wild: Array, lack: str, instead: str) -> None:
    if wild.any():
        warn(
            f"{lack} that draws can estimate for {wild.sum():,} of {wild.size:,} rows (the first is "
            f"{row(wild.argmax())}), so {instead}. The prior's tails set it, as for a level that training did not "
            f"have or a row far from the data. Quote {either('predict_interval', 'the interval')} for those rows.",
            ModelWarning,
        )


def simulate_responses(
    data: Dataset, draws: FlatDraws, rng: np.random.Generator, hazards: Hazards | None = None
) -> Array:
    """(draws, rows), on the scale of y, each with the trials, exposure or precision of its row."""
    warn_if_uncounted(data, "Drawing new responses")
    return response_draws(
        data.family,
        draws,
        data.X,
        data.offset_or_zeros,
        None,
        kind="observation",
        sizes=data.tally().size,
        rng=rng,
        hazards=hazards,
    )


def response_draws(
    family: Family, draws: FlatDraws, X: Matrix, offset: Array, unseen: UnseenEffects | None, *, kind: str,
    sizes: Array, rng: np.random.Generator, hazards: Hazards | None = None,
) -> Array:  # fmt: skip
    """(draws, rows) of the "link", the "mean" response or a new "observation"."""
    of_row = {"link": family.eta_shape, "mean": family.mean_shape, "observation": ()}[kind]
    result = np.empty((draws.draws, X.shape[0], *of_row))
    for rows, eta in predictor_chunks(draws, X, offset, unseen):
        if kind == "observation" and hazards is not None:
            result[:, rows] = hazards.simulate(rows, eta, rng)
        elif kind == "observation":
            result[:, rows] = family.simulate(rng, eta, draws.parameters[:, None], sizes[rows])
        else:
            result[:, rows] = eta if kind == "link" else family.mean(eta, draws.parameters[:, None])
    return result
