"""Running a function on every row partition of a Dask array or frame. Dask is imported only when it is used."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayesreg.guards import arguments
from bayesreg.inputs.frames import is_dask_frame
from bayesreg.inputs.roles import as_arrays
from bayesreg.inputs.rows import FrameParts, Place, example_of, is_dask, merge_present

_FAN_IN = 4  # Results merged by one task.


def _require_known_chunks(name: str, array: Any) -> None:
    if not hasattr(array, "chunks"):
        raise TypeError(f"{name} is a Dask {type(array).__name__}; give {name}.to_dask_array(lengths=True)")
    if np.isnan(array.shape).any():
        raise ValueError(f"{name} has chunks of unknown size; call {name}.compute_chunk_sizes() first")


def require_row_partitions(X: Any) -> None:
    _require_known_chunks("X", X)
    if X.ndim != 2:
        raise ValueError(
            f"X must have two dimensions (rows, columns), got shape {X.shape}; use X[:, None] for one column"
        )
    if X.numblocks[1] > 1:
        raise ValueError(
            f"X's columns are split into {X.numblocks[1]} chunks, but each chunk must hold whole rows; "
            "use X.rechunk({1: -1})"
        )


def require_names(per_row: dict[str, Any]) -> None:
    """Nothing outside a Dask frame can be lined up with its rows."""
    for role, values in per_row.items():
        if is_dask(values) or np.ndim(values):
            raise TypeError(
                f"X is a Dask data frame, so {role} must be the name of one of its columns; add it with X.assign"
            )


def _pieces(name: str, values: Any, heights: tuple[int, ...], optimise: bool) -> list[Any]:
    """``values`` cut as X's rows are. None or a single number serves every partition."""
    from dask import delayed

    if is_dask(values):
        _require_known_chunks(name, values)
        column: Any = arguments.one_per_row(name, values, sum(heights))
        return list(column.rechunk((heights,)).to_delayed(optimize_graph=optimise))
    array = np.array(values, subok=np.ma.isMaskedArray(values))
    if array.ndim == 0 and name != "y":
        return [values] * len(heights)
    pieces = np.split(arguments.one_per_row(name, array, sum(heights)), np.cumsum(heights)[:-1])
    return [delayed(piece, traverse=False) for piece in pieces]


def _apply(function: Callable[..., Any], where: int | Place, names: tuple[str, ...], *pieces: Any) -> Any:
    """An array's partition is known by its first row."""
    given = dict(zip(names, pieces, strict=True))
    if isinstance(where, Place):
        with where.speaking():
            try:
                return function(**given)
            except (TypeError, ValueError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(f"in {where.name}, {error}") from None
    try:
        return function(**given)
    except arguments.ElementError as error:
        raise error.from_row(where) from None


def _attempt(function: Callable[..., Any], where: int | Place, names: tuple[str, ...], *pieces: Any) -> Any:
    """Bad input is returned, not raised, so that the first bad partition is reported whichever finishes first."""
    try:
        return _apply(function, where, names, *pieces)
    except (TypeError, ValueError) as error:
        return error


class Partitions(NamedTuple):
    """Named ``pieces``, one for each run of rows. Nothing is kept between passes. A height of NaN is not yet known.

    A cluster forgets a persisted array once nothing refers to it, and an optimised graph does not. So this object
    holds the ``sources``, and a graph that is to outlive it must be made with ``optimise=False``.
    """

    pieces: dict[str, Sequence[Any]]
    heights: Sequence[Any]
    places: Sequence[int | Place]
    sources: list[Any]

    @classmethod
    def of_array(cls, X: Any, *, optimise: bool = True, **per_row: Any) -> "Partitions":
        require_row_partitions(X)
        sources = [values for values in (X, *per_row.values()) if is_dask(values)]
        heights, per_row = X.chunks[0], as_arrays(None, per_row)
        pieces: dict[str, Any] = {name: _pieces(name, values, heights, optimise) for name, values in per_row.items()}
        pieces["X"] = list(X.to_delayed(optimize_graph=optimise)[:, 0])
        return cls(pieces, heights, np.cumsum((0, *heights)).tolist(), sources)

    @classmethod
    def of_frame(cls, X: FrameParts) -> "Partitions":
        return cls({"X": X.parts}, [np.nan] * len(X.parts), X.places, [X.source])

    def numbered(self, heights: Sequence[int]) -> "Partitions":
        """With a further piece, ``first_row``."""
        return self._replace(pieces=self.pieces | {"first_row": np.cumsum((0, *heights)).tolist()}, heights=heights)

    def _tasks(self, runner: Callable[..., Any], function: Callable[..., Any], names: Any) -> dict[int, Any]:
        from dask import delayed

        shared = delayed([function], traverse=False)[0]  # One copy in the graph, however many partitions use it.
        return {  # By position: Dask optimises the graphs of keyword arguments.
            k: delayed(runner)(shared, self.places[k], tuple(names), *(self.pieces[name][k] for name in names))
            for k, height in enumerate(self.heights)
            if height
        }

    def total(self, function: Callable[..., Any], merge: Callable[[Any, Any], Any], only: str | None = None) -> Any:
        """One pass: ``function`` of each partition's pieces by name, merged on the workers in a fixed order.

        A result of None is skipped.
        """
        from dask import delayed

        level = list(self._tasks(_attempt, function, [only] if only else self.pieces).values())
        while len(level) > 1:
            level = [delayed(merge_present)(merge, *level[k : k + _FAN_IN]) for k in range(0, len(level), _FAN_IN)]
        if isinstance(result := level[0].compute(), Exception):
            raise result
        return result

    def lazy(self, function: Callable[..., Any], trailing: tuple[int, ...]) -> Any:
        """A Dask array of shape (rows, *trailing), from ``function`` of each partition."""
        import dask.array as da

        tasks = self._tasks(_apply, function, self.pieces)
        blocks = [da.from_delayed(task, (self.heights[k], *trailing), dtype=float) for k, task in tasks.items()]
        return da.concatenate(blocks) if blocks else da.empty((0, *trailing))


def _of_partition(X: Any, function: Callable[..., Any], partition_info: Any = None) -> Any:
    return _apply(function, Place(f"partition {partition_info['number']}"), ("X",), X)


def predict_lazily(predict: Callable[..., Any], X: Any, **per_row: Any) -> Any:
    """``predict`` of each partition. A trial without real rows goes first, so that wrong arguments fail at once."""
    if is_dask_frame(X):
        require_names(per_row)
        predict = partial(predict, **per_row)
        return X.map_partitions(_of_partition, predict, meta=predict(example_of(X)[:0]), enforce_metadata=False)
    partitions = Partitions.of_array(X, optimise=False, **per_row)
    stand_ins = {name: 1 if is_dask(values) or np.ndim(values) else values for name, values in per_row.items()}
    return partitions.lazy(predict, predict(np.zeros((1, X.shape[1])), **stand_ins).shape[1:])
