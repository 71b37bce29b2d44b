"""A fit's effects over some rows, as draws or as their summaries."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.analysis.draws import combinations, describe, in_blocks
from bayesreg.analysis.effects.averages import Averager, by_class
from bayesreg.analysis.effects.counterfactuals import Rows
from bayesreg.analysis.effects.definitions import Effect, Effects, RowsNeeded
from bayesreg.analysis.effects.in_passes import link_in_a_pass, response_in_a_pass
from bayesreg.analysis.influence import RobustIntervals, stretched
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import as_dense
from bayesreg.inputs.dataset import read_row_weights
from bayesreg.inputs.dummies import Dummies
from bayesreg.inputs.frames import Frame, is_frame
from bayesreg.inputs.profile import Profile, Spread, profile_of
from bayesreg.inputs.roles import at_prediction
from bayesreg.inputs.rows import TrainingRows, is_dask
from bayesreg.inputs.sources import HeldColumns, Source, sources_of
from bayesreg.messages.labels import listing
from bayesreg.records.draws import FlatDraws
from bayesreg.records.training import Training

if TYPE_CHECKING:
    from bayesreg.results.mode import Mode
    from bayesreg.results.posterior import Posterior

_POSTERIOR_COLUMNS = ("mean", "sd", "lower", "median", "upper", "p_positive")


class Fitted(NamedTuple):
    """What effects need of a mode or posterior. ``data`` are the training rows, if it holds them."""

    training: Training
    data: TrainingRows | None
    mode: FlatDraws | None
    draws: FlatDraws | None

    @classmethod
    def of(cls, fit: Mode | Posterior) -> Fitted:
        if not fit.has_draws:
            return cls(fit.training, fit.data, fit.flat, None)
        return cls(fit.training, fit.data, None if fit.mode is None else fit.mode.flat, fit.flat)

    def sampled(self) -> Fitted:
        """With rows in memory: on Dask, only some."""
        return self._replace(data=self.data and self.data.sample)


class Population(NamedTuple):
    """The rows to average over, if there are any, and what is known of the columns."""

    rows: Rows | None
    profile: Profile
    sources: list[Source]
    spreads: dict[str, Spread]
    dummies: dict[str, Dummies]  # By the name of each member.
    partitioned: TrainingRows | None = None  # In place of the rows.

    @classmethod
    def of(cls, fit: Fitted, X: Any, needs_offset: bool) -> Population:
        training, sources = fit.training, sources_of(fit.training.encoding)
        partitioned = fit.data if X is None and fit.data is not None and fit.data.is_partitioned else None
        rows = _training_rows(fit.data) if X is None else _given_rows(training, X, needs_offset)
        profile = training.profile
        numbers = profile.numbers
        if training.known_profile is None and rows is not None:
            own = profile_of(training.encoding, rows.matrix, rows.shares, rows.held)
            numbers, profile = own.numbers, profile._replace(levels=own.levels | profile.levels)
        names = (source.name for source in sources if not source.categorical)
        spreads, sets = dict(zip(names, map(Spread._make, numbers.tolist()), strict=True)), profile.dummies(sources)
        # A column that is the offset too moves more than its own feature, and so does a dummy if any of its set does.
        tied = {training.encoding.offset}
        for members in (each.members for each in sets):
            if any(not member.plain or member.name == training.encoding.offset for member in members):
                tied.update(member.name for member in members)
        sources = [source._replace(plain=False) if source.name in tied else source for source in sources]
        dummies = {member.name: each for each in sets for member in each.members}
        return cls(rows, profile, sources, spreads, dummies, partitioned)

    def named(self, argument: str, names: Iterable[Any]) -> list[Source]:
        """A column's name covers the mark of its gaps."""
        found: dict[str, dict[str, Source]] = {}
        for source in self.sources:
            for name in (source.name, source.column):
                found.setdefault(name, {})[source.name] = source
        names = list(map(str, names))
        if absent := [name for name in names if name not in found]:
            known = list(dict.fromkeys(source.column for source in self.sources))
            raise ValueError(f"{argument} names {listing(absent)}, which the model lacks; it has {listing(known, 10)}")
        return list({own: source for name in names for own, source in found[name].items()}.values())


def _training_rows(data: TrainingRows | None) -> Rows | None:
    return None if data is None or data.is_partitioned else Rows.of(data.sample.weighted_rows())


def _given_rows(training: Training, X: Any, needs_offset: bool) -> Rows:
    if is_dask(X):
        raise TypeError("X is on Dask; give the rows to average over in memory, such as X[:10000].compute()")
    if needs_offset and training.has_offset and training.encoding.offset is None:
        raise ValueError(
            "the answer depends on the offsets of X, but the model's offset was an array; fit with offset= the name of "
            "a column, or leave X out to use the training rows"
        )
    column, X = training.encoding.offset, training.encoding.as_fitted(X)
    matrix, offset, _ = training.read_rows(X, None if needs_offset else 0)
    if not (count := len(offset)):
        raise ValueError("X has no rows to average over; give at least one")
    named = is_frame(X) and training.encoding.terms
    held = HeldColumns.of(Frame(X), training.encoding) if named else HeldColumns({}, count)
    if column is not None and column in training.encoding.columns:
        place = None if is_frame(X) else training.encoding.names.index(column)
        held = held.with_value(
            column, Frame(X).numbers(column) if place is None else as_dense(matrix[:, [place]])[:, 0]
        )
    if not (weights := _given_weights(training, X, count)).any():
        raise ValueError(
            f"X has no rows to average over, as {listing(list(training.weight_columns.values()))} gives each a weight "
            "of 0; give other rows, or drop that column to count them alike"
        )
    rows = Rows(matrix, offset, weights / weights.sum(), held, np.arange(count))
    return rows if weights.all() else rows.take(np.flatnonzero(weights))


def _given_weights(training: Training, X: Any, count: int) -> Array:
    """As in training, from those of its named columns that X has."""
    names = {role: training.column_in(X, role) for role in training.weight_columns}
    given = {role: at_prediction(X, role, name, count) for role, name in names.items() if name is not None}
    weights = read_row_weights(given.get("weights"), given.get("frequency"), count)[0]
    for role in given.keys() & {"trials", "failures"}:
        arguments.require(role, given[role], given[role] >= 0, f"{role} are whole numbers from 0")
    if "failures" not in given:
        return weights * given.get("trials", 1.0)
    if (successes := training.encoding.response) is None or successes not in Frame(X).labels:
        raise ValueError(
            f"X has the failures {names['failures']!r} but not the successes, so its rows' trials are unknown; add the "
            f"response's column, or drop {names['failures']!r} to count the rows alike"
        )
    return weights * (given["failures"] + at_prediction(X, "response", successes, count))


def rows_needed(what: str) -> ValueError:
    return ValueError(
        f"{what} depends on the rows, and a loaded fit does not hold its training rows; give the rows to average over "
        "as X"
    )


def warn_of_unseen(unseen: set[str]) -> None:
    if unseen:
        warn(
            f"The average needs combinations of levels that no training row has: {listing(sorted(unseen), 3)}. They "
            "are held at the prior's centre, so the intervals leave out their uncertainty. Give as X only rows for "
            "which the comparison occurs, or drop the interaction.",
            ModelWarning,
        )


def has_ratios(training: Training) -> bool:
    """Whether eta is a logarithm."""
    logged = re.fullmatch(r"(np\.)?log\([^()]*\)", training.encoding.response or "")
    return training.family.link.gives_ratios or bool(logged)


class Drawn(NamedTuple):
    """Some effects, and the function that gives their values under any draws, in blocks (effects, draws)."""

    effects: list[Effect]
    blocks: Callable[[FlatDraws], Iterable[Array]]
    is_ratio: bool  # If so, the blocks hold logarithms.

    def values(self, draws: FlatDraws, robust: RobustIntervals | None = None) -> Iterator[Array]:
        blocks = self.blocks(draws) if robust is None else map(robust.widened, self.blocks(draws))
        return map(np.exp, blocks) if self.is_ratio else iter(blocks)

    def stretched(self, factors: Array) -> Drawn:
        """With the draws of each effect so many times as far from their mean."""

        def blocks(draws: FlatDraws) -> Iterator[Array]:
            start = 0
            for block in self.blocks(draws):
                yield stretched(block, factors[start : (start := start + len(block))])

        return self if (factors == 1).all() else self._replace(blocks=blocks)

    def figures(self, fit: Fitted, prob: float, robust: RobustIntervals | None = None) -> dict[str, Array]:
        """The ``mode``, and the posterior's summaries."""
        mode = np.full(len(self.effects), np.nan) if fit.mode is None else describe(self.values(fit.mode), prob)["mean"]
        if fit.draws is None:
            return {"mode": mode}
        posterior = describe(self.values(fit.draws, robust), prob, float(self.is_ratio))
        if robust is not None:  # Student's t widens the interval, and is no part of the error.
            posterior["sd"] /= robust.student
        return {"mode": mode} | {name: posterior[name] for name in _POSTERIOR_COLUMNS}


def work_out(
    fit: Fitted, population: Population, sources: list[Source], scale: str, references: Mapping[str, str],
    reference_class: int | None = None,
) -> Drawn:  # fmt: skip
    """Classes have their effects in turn. On the link scale those are differences from the ``reference_class``, whose
    own are 0."""
    training, rows = fit.training, population.rows
    classes = range(len(training.class_names if scale == "response" else training.coef_classes))
    for source in sources:
        if source.categorical and source.name not in references:  # A file without a profile knows no such levels.
            raise rows_needed(f"the effect of {source.name!r}")
    effects = Effects(
        training.encoding, sources, population.profile, population.spreads, references, population.dummies
    )
    if scale == "response" and not training.family.mean_is_eta:
        if rows is None and population.partitioned is None:
            raise rows_needed("an effect on the response scale")

        def blocks(draws: FlatDraws) -> Iterable[Array]:
            if population.partitioned is not None:
                return in_blocks(response_in_a_pass(population.partitioned, effects, draws))
            assert rows is not None
            return in_blocks(by_class(effects.on_response(Averager(training.family, draws, rows)), training.family))
    else:
        try:
            matrix, constant = effects.on_link(*((None, None) if rows is None else (rows.held, rows.shares)))
        except RowsNeeded as error:
            if population.partitioned is None:
                raise rows_needed(f"the effect of {error.args[0]!r}") from None
            matrix, constant = link_in_a_pass(population.partitioned, effects)

        def blocks(draws: FlatDraws) -> Iterable[Array]:
            linear = combinations(matrix, draws.leading_coef, constant)
            if classes:
                other = draws.coef[:, training.commonest_class if reference_class is None else reference_class]
                linear = chain(*(combinations(matrix, draws.coef[:, k] - other, 0 * constant) for k in classes))
            return linear

    listed = [effect._replace(of_class=k) for k in classes for effect in effects.effects] or effects.effects

    def blocks_and_warning(draws: FlatDraws) -> Iterator[Array]:
        yield from blocks(draws)
        warn_of_unseen(effects.unseen - warned)
        warned.update(effects.unseen)

    warned = set[str]()
    return Drawn(listed, blocks_and_warning, scale == "ratio")
