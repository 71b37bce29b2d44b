"""The variables that the blocks' priors are of, one in the place of each column, and the design in terms of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from bayesreg.core.blocks import Block, Variables
from bayesreg.core.changes import Centring, Chained, Change
from bayesreg.guards import limits
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import Matrix, as_dense, read_matrix
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.rows import TrainingRows
from bayesreg.matrices.changed import ChangedDesign
from bayesreg.problem.likelihood import Layout

Changes = Sequence[tuple[Array, Change]]  # Each with the columns that it acts on.
_LONG_CHAIN, _WIDEST_BAND, _MOST_OTHERS = 200, 8, 50  # In columns.


def block_variables(data: TrainingRows, blocks: Sequence[Block], sd: Array, has_level: bool) -> list[Variables]:
    centrings: list[list[Centring]] = [[] for _ in blocks]
    if composite := [block.prior for block in blocks if block.prior.is_composite]:
        for number, centring in _centrings(data.in_memory(f"the prior {composite[0]!r}"), blocks, has_level):
            centrings[number].append(centring)
    return [block.prior.variables(sd[block.columns], own) for block, own in zip(blocks, centrings, strict=True)]


def _centrings(data: Dataset, blocks: Sequence[Block], has_level: bool) -> Iterator[tuple[int, Centring]]:
    """With their blocks' places, for the terms whose columns add up to a constant that their prior leaves flat.

    Such a term can stand in for an intercept. It does so only if nothing else can, and a smooth term is the last to be
    asked, so that in y ~ g + s(x) - 1 the levels of g are the groups' means.
    """
    mean, variance, _ = data.column_moments()
    is_curve, factor, shifts = data.encoding.has_own_prior, np.zeros(mean.size), []
    # Only columns that are constant, or that hold 0 and 1, are looked at as possible parts of an intercept.
    further = np.zeros(mean.size, dtype=bool) if data.encoding.owners is None else data.encoding.owners > 0
    marks = ~is_curve & ~further & (mean != 0) & ((variance == 0) | np.isclose(variance, mean * (1 - mean)))
    for number, block in enumerate(blocks):
        factor[block.columns] = block.prior.per_column(block.columns.size)[1]
        for places in (
            own for term in block.prior.flat_shifts(block.columns.size) for own in _apart(data, block, term)
        ):
            marks[columns := block.columns[places]] = False
            shifts.append((number, places, columns))
    for number, places, columns in sorted(shifts, key=lambda shift: bool(is_curve[shift[2]].all())):
        sums = data.X[:, columns] @ np.ones(columns.size)
        if _has_main_effect(data, columns[0]):
            yield number, Centring(places, mean[columns] / mean[columns].sum())
        elif np.ptp(sums) < 1e-9 * abs(sums[0]):
            # A further predictor always has an intercept of its own.
            if (
                has_level
                or further[columns[0]]
                or _span_a_constant(data.X[:, np.flatnonzero(marks & (is_curve[columns[0]] | (factor == 0)))])
            ):
                yield number, Centring(places, mean[columns] / sums[0])
            has_level = has_level or not further[columns[0]]


def _has_main_effect(data: Dataset, column: int) -> bool:
    """Whether it belongs to s(x, by=g) in a model that has g too. Each curve then averages 0 over its own rows."""
    terms = data.encoding.terms
    own = next((term for term, span in zip(terms, data.encoding.spans, strict=True) if column < span.stop), None)
    if own is None or not own.is_smooth or not own.categories or len(own.variables) > 1 + len(own.categories):
        return False
    return any(term.prefix == own.prefix and list(term.variables) == own.categories for term in terms)


def _apart(data: Dataset, block: Block, chains: Sequence[Array]) -> Sequence[Array]:
    """The places of each of a term's chains, if each is centred alone; or else of all of them together."""
    if not _has_main_effect(data, block.columns[chains[0][0]]):
        return [np.concatenate(chains)]
    return [chain for chain in chains if data.column_moments()[0][block.columns[chain]].any()]


def _span_a_constant(X: Matrix) -> bool:
    from scipy.sparse.linalg import lsmr

    ones = np.ones(X.shape[0])
    return bool(X.shape[1]) and lsmr(X, ones, atol=1e-12, btol=1e-12, maxiter=10 * X.shape[1])[3] < 1e-4


def banded_design(data: Dataset, changes: Changes, layout: Layout) -> ChangedDesign | None:
    """For long chains of differences, if each row touches only a few neighbours in them, as levels and splines do."""
    if not all(isinstance(change, Chained) for _, change in changes):
        return None
    changed = np.concatenate([own for own, _ in changes])
    is_gauged = layout.shift[changed].any() or not any(change.centrings for _, change in changes)
    if changed.size < _LONG_CHAIN or layout.sd.size - changed.size > _MOST_OTHERS or not is_gauged:
        return None
    if not sparse.issparse(data.X) and np.count_nonzero(data.X) > (_WIDEST_BAND + _MOST_OTHERS) * data.y.size:
        return None
    X = sparse.csr_array(sparse.csr_array(data.X).multiply(1 / layout.sd))
    own = X[:, changed].sorted_indices()
    used = np.flatnonzero(np.diff(own.indptr))
    if np.any(own.indices[own.indptr[used + 1] - 1] - own.indices[own.indptr[used]] >= _WIDEST_BAND):
        return None
    return ChangedDesign(X, layout.shift / layout.sd, changes, layout.order, layout.intercept)


def changed_rows(data: Dataset, changes: Changes, layout: Layout) -> tuple[Dataset, Layout]:
    """With each changed block's columns replaced by those of its variables, which need no more shifting or scaling."""
    changed, filled = (
        np.concatenate([own for own, _ in changes]),
        sum(own.size for own, each in changes if not each.is_sparse),
    )
    job = f"a prior that ties {filled:,} columns together, over {data.y.size:,} rows,"
    limits.require_memory(32 * data.y.size * filled, job, "use fewer columns")
    shift, sd, center, offset, parts = layout.shift.copy(), layout.sd.copy(), layout.center.copy(), 0.0, []
    for own, change in changes:
        centred = data.X[:, own] if change.is_sparse else as_dense(data.X[:, own]) - shift[own]
        parts.append(change.design(centred * (1 / sd[own]) if change.is_sparse else centred / sd[own]))
        offset += centred @ center[own]
        shift[own], sd[own], center[own] = 0.0, 1.0, 0.0
    # Otherwise it is mostly filled in, and dense is faster.
    if filled < changed.size or (sparse.issparse(data.X) and 2 * filled < sd.size):
        place = np.arange(sd.size)
        place[changed] = sd.size + np.arange(changed.size)
        X = read_matrix(sparse.hstack(list(map(sparse.csc_array, [data.X, *parts])), format="csc")[:, place])
    else:
        X = np.array(as_dense(data.X), order="C")
        X[:, changed] = np.hstack(parts)
    rows = replace(data, X=X, offset=(data.offset_or_zeros.T + offset).T)
    return rows, layout._replace(shift=shift, sd=sd, center=center)
