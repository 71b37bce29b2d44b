"""From checked rows and blocks of priors to a ``Problem``, in four steps.

1. Describe each column: its block, its unit, and the factor and bounds of the variable that stands in its place.
2. Choose the layout of the design, which orders, centres and scales the columns.
3. Restate the rows in that layout, with the predictors end to end if there are several.
4. Give each block its run of u.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayesreg.core.blocks import Block, PlacedBlock, Variables
from bayesreg.core.parameters import ParameterTable
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.rows import TrainingRows
from bayesreg.matrices.changed import ChangedDesign
from bayesreg.priors import Gaussian
from bayesreg.priors.carried import JointNormal
from bayesreg.problem.coordinates import Coordinates, stack
from bayesreg.problem.likelihood import Layout, Likelihood, restate_rows, stack_predictors
from bayesreg.problem.prior_rows import PriorRows, prior_design, split_prior_rows, with_joint_rows, with_prior_rows
from bayesreg.problem.problem import Problem
from bayesreg.problem.scaling import column_units
from bayesreg.problem.thresholds import with_thresholds
from bayesreg.problem.variables import Changes, banded_design, block_variables, changed_rows

_UNIT_NORMAL = Gaussian(scale=1.0)  # With precisions as its factors.


class _ColumnPriors(NamedTuple):
    """Each array has a value for each of the user's columns."""

    block: Array  # Its number, counted from 1; or 0 if the column is not penalised.
    place: Array  # Within its block.
    sd: Array
    center: Array
    factor: Array
    lower: Array
    upper: Array
    is_default: Array  # Whether the user left its prior out.
    variables: list[Variables]  # This and the next are by block.
    changes: Changes

    @classmethod
    def of(cls, data: TrainingRows, blocks: Sequence[Block], has_level: bool) -> "_ColumnPriors":
        sd = column_units(data, blocks)
        variables = block_variables(data, blocks, sd, has_level)
        factor, lower, upper = (_by_column(blocks, (own[k] for own in variables)) for k in range(3))
        center = _by_column(blocks, (block.prior.per_column(block.columns.size)[0] for block in blocks))
        number = _by_column(blocks, range(1, len(blocks) + 1), int) * (factor != 0)
        place = _by_column(blocks, (np.arange(block.columns.size) for block in blocks), int)
        changes = [(block.columns, own.change) for block, own in zip(blocks, variables, strict=True) if own.change]
        is_default = _by_column(blocks, (block.prior.provenance.is_default for block in blocks), bool)
        return cls(number, place, sd, center, factor, lower, upper, is_default, variables, changes)

    @property
    def bounded(self) -> Array:
        return np.isfinite(self.lower) | np.isfinite(self.upper)


def _by_column(blocks: Sequence[Block], parts: Iterable[Any], kind: type = float) -> Array:
    values: Array = np.empty(sum(block.columns.size for block in blocks), kind)
    for block, own in zip(blocks, parts, strict=True):
        values[block.columns] = own
    return values


def build_problem(
    data: TrainingRows, blocks: Sequence[Block], *, intercept: bool = True, intercept_prior: Gaussian | None = None,
    joint: JointNormal | None = None,
) -> Problem:  # fmt: skip
    """Each column is in one of the ``blocks``. A ``joint`` normal multiplies their priors."""
    data, family, encoding = data.weighted_rows(), data.family, data.encoding
    blocks, prior_rows = split_prior_rows(blocks, family, encoding.count)
    mean, variance, _ = data.column_moments()
    if not np.isfinite(variance).all():
        column = encoding.names[np.argmin(np.isfinite(variance))]
        raise ValueError(f"X's column {column!r} holds values too large to square; rescale it")
    intercept = intercept or family.has_thresholds
    columns = _ColumnPriors.of(data, blocks, intercept or family.ignores_level)
    layout, level = _choose_layout(data, columns, intercept, intercept_prior, prior_rows)
    known = None if joint is None else joint.mean[: joint.levels]
    if known is not None and intercept:  # These rows may be too few to choose a start, as where they lack a class.
        level = float(layout.shift @ columns.center + (-known[0] if family.has_thresholds else known.mean()))
    response_sd = data.response_sd()
    likelihood, level, design_variance = _restate(data, columns.changes, layout, level, response_sd, prior_rows)

    shift = mean if family.ignores_level and not intercept else layout.shift
    shift = shift if encoding.owners is None else shift * (encoding.owners == 0)
    limits = zip(*(block.prior.limits(block.columns.size) for block in blocks), strict=True)
    coordinates = Coordinates(
        intercept, layout.order, columns.center, columns.sd, shift, level - float(shift @ columns.center),
        tuple(columns.changes), tuple(_by_column(blocks, each) for each in limits) if columns.bounded.any() else (), (),
    )  # fmt: skip
    precision = 0.0 if intercept_prior is None else intercept_prior.l2 * intercept_prior.factor
    if family.class_axis:
        likelihood, coordinates = _for_each_class(data, likelihood, coordinates, columns, precision)
    elif family.has_thresholds:
        likelihood, coordinates = with_thresholds(likelihood, coordinates, known)
    elif encoding.owners is not None:
        likelihood, coordinates = _with_further_predictors(
            data.in_memory(""), likelihood, coordinates, layout.shift, columns.factor == 0
        )

    if joint is not None:
        likelihood, prior_rows = with_joint_rows(likelihood, coordinates, joint)
    sources = coordinates.columns

    def internal(values: Array, of_intercept: float = 0) -> Array:
        return np.append(values, np.array(of_intercept, values.dtype))[sources]

    factor, free_precision, place = internal(columns.factor), precision * (sources < 0), internal(columns.place)
    ends = np.cumsum(np.bincount(internal(columns.block), minlength=len(blocks) + 1)).tolist()
    placed = [PlacedBlock("", slice(0, ends[0]), _UNIT_NORMAL, free_precision[: ends[0]])]
    for block, own, span in zip(blocks, columns.variables, map(slice, ends[:-1], ends[1:]), strict=True):
        placed.append(PlacedBlock(block.name, span, block.prior.of_variables(own, place[span]), factor[span]))
    bounds = internal(columns.lower, -np.inf), internal(columns.upper, np.inf)
    lower, upper = bounds if columns.bounded.any() else np.zeros((2, 0))
    return Problem(
        likelihood=likelihood, coordinates=coordinates, blocks=tuple(placed), variables=tuple(columns.variables),
        factor=factor, free_precision=free_precision, lower=lower, upper=upper, variance=internal(design_variance),
        column_variance=variance, response_mean=data.response_mean(), response_sd=response_sd, encoding=encoding,
        prior_rows=prior_rows,
    )  # fmt: skip


def _choose_layout(
    data: TrainingRows,
    columns: _ColumnPriors,
    intercept: bool,
    intercept_prior: Gaussian | None,
    prior_rows: PriorRows | None,
) -> tuple[Layout, Any]:
    """And the level of eta at u = 0, or None where the rows are to choose it."""
    mean, variance, worth_centring = data.column_moments()
    kept, worth_centring, center = np.ones(mean.size, dtype=bool), worth_centring.copy(), columns.center
    for own, change in columns.changes:
        kept[own], worth_centring[own] = change.kept, not change.is_sparse
    order = np.flatnonzero(kept)[np.argsort(columns.block[kept], kind="stable")]
    # Centring moves effect into the intercept, which changes nothing only if its prior is flat.
    is_free = (intercept and intercept_prior is None) or data.family.ignores_level
    shift, level = np.where(is_free & worth_centring, mean, 0.0), None if intercept else 0.0
    if intercept_prior is not None:
        level, carried = intercept_prior.center, intercept_prior.provenance.level
        shift = shift if carried is None else carried.slopes
    if prior_rows is not None and (prior_rows.has_intercept or intercept_prior is None):
        shift = shift * (prior_rows.columns & (mean**2 > 4 * variance))  # Each shifted column fills those rows in.
        level = prior_rows.mean[0] + shift @ center if prior_rows.has_intercept else level
    if (owners := data.encoding.owners) is not None:
        # The default prior of such an intercept is meant for a typical row, so it allows centring too.
        free = [j for j in _further_intercepts(data) if columns.factor[j] == 0 or columns.is_default[j]]
        has_free = np.isin(owners, owners[free])
        shift = np.where(owners == 0, shift, mean * (has_free & worth_centring & (variance > 0)))
        center = center * (owners == 0)  # The others go to the offsets of their own predictors.
    return Layout(order, shift, columns.sd, center, intercept), level


def _restate(
    data: TrainingRows, changes: Changes, layout: Layout, level: Any, response_sd: float, prior_rows: PriorRows | None
) -> tuple[Any, Any, Array]:
    """The likelihood of one predictor, its level, and the variance that each column has in its design."""
    family, typical = data.family, {}
    if family.loss_has_parameters:  # They are put where chains would start.
        table = ParameterTable([("", family.completed_parameters(response_sd, data.mean_precision))])
        typical = table.group(0, table.center)
    if changes:
        rows = data.in_memory("a change of variables")
        if prior_rows is None and (design := banded_design(rows, changes, layout)) is not None:
            return _restate_banded(rows, design, layout, family.values(typical), level)
        data, layout = changed_rows(rows, changes, layout)
    likelihood, level = restate_rows(data, layout, family.values(typical), level)
    if prior_rows is not None:
        likelihood = with_prior_rows(likelihood, prior_design(prior_rows, layout), prior_rows)
    return likelihood, level, data.column_moments()[1] / layout.sd**2


def _restate_banded(
    data: Dataset, design: ChangedDesign, layout: Layout, parameters: Array, level: Any
) -> tuple[Any, Any, Array]:
    offset = data.X @ layout.center - layout.shift @ layout.center
    rows, unmoved = replace(data, offset=(data.offset_or_zeros.T + offset).T), 0 * layout.center
    likelihood, level = restate_rows(rows, layout._replace(shift=unmoved, center=unmoved), parameters, level)
    shares, variance = data.weights / data.weights.sum(), np.zeros(layout.sd.size)
    variance[layout.order] = np.maximum(design.rough().squares(shares) - design.scores(shares) ** 2, 0)[design.first :]
    return replace(likelihood, design=design), level, variance


def _for_each_class(
    data: TrainingRows, likelihood: Likelihood, single: Coordinates, columns: _ColumnPriors, intercept_precision: float
) -> tuple[Likelihood, Coordinates]:
    for j in np.flatnonzero(columns.bounded & (columns.factor == 0))[:1]:
        raise ValueError(
            f"column {data.encoding.names[j]!r} has bounds but no penalty, and only a penalty says which class its "
            "effect belongs to; give it a positive strength and factor"
        )
    flat = np.append(columns.factor, intercept_precision)[single.columns] == 0
    stacked = stack(single, len(data.family.predictors), np.append(columns.block, 0)[single.columns], flat)
    return stack_predictors(likelihood, stacked.source, stacked.predictor, likelihood.offset), stacked


def _further_intercepts(data: TrainingRows) -> list[int]:
    return [
        span.start for term, span in zip(data.encoding.terms, data.encoding.spans, strict=True) if term.is_intercept
    ]


def _with_further_predictors(
    data: Dataset, likelihood: Likelihood, coordinates: Coordinates, shift: Array, flat: Array
) -> tuple[Likelihood, Coordinates]:
    """A flat intercept is given the centre that the family suggests, so that u = 0 is a good start."""
    owners, center = data.encoding.owners, coordinates.center.copy()
    assert owners is not None
    starts = data.family.further_intercepts(data.response_sd(), data.mean_precision)
    offsets, further = [likelihood.offset], []
    for place, (column, start) in enumerate(zip(_further_intercepts(data), starts, strict=True), 1):
        if flat[column]:
            center[column] = start
        offsets.append(data.X @ (center * (owners == place)))
        further.append((column, shift * (owners == place)))
    sources = coordinates.columns
    stacked = stack_predictors(
        likelihood, np.arange(sources.size), np.append(owners, 0)[sources], np.column_stack(offsets)
    )
    return stacked, replace(coordinates, center=center, further=tuple(further))
