"""Running a function on every row partition of a Dask array. The only place that imports Dask, and only when used."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from bayesreg import arguments
from bayesreg.inputs.roles import as_arrays

_FAN_IN = 4  # Results merged by one task.


def is_dask(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] == "dask"


def needs_rows(purpose: str, instead: str = "") -> ValueError:
    remedy = f"{instead}, or fit" if instead else "fit"
    return ValueError(
        f"{purpose} needs the rows in memory, but X is a Dask array; {remedy} a sample of rows, such as X[:k].compute()"
    )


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


def _apply(function: Callable[..., Any], start: int, names: tuple[str, ...], *pieces: Any) -> Any:
    try:
        return function(**dict(zip(names, pieces, strict=True)))
    except arguments.ElementError as error:
        raise error.from_row(start) from None


def _attempt(function: Callable[..., Any], start: int, names: tuple[str, ...], *pieces: Any) -> Any:
    """Bad input is returned, not raised, so that the first bad partition is reported whichever finishes first."""
    try:
        return _apply(function, start, names, *pieces)
    except (TypeError, ValueError) as error:
        return error


def _merge_all(merge: Callable[[Any, Any], Any], *results: Any) -> Any:
    errors = [result for result in results if isinstance(result, Exception)]
    present = [result for result in results if result is not None]
    return errors[0] if errors else reduce(merge, present) if present else None


def add(first: Any, second: Any) -> Any:
    """The sum of numbers, arrays, or tuples of them."""
    if not isinstance(first, tuple):
        return first + second
    return getattr(first, "_make", tuple)(map(add, first, second))


class Partitions:
    """Named arrays, cut into the same runs of rows as the Dask array X. Nothing is kept between passes.

    A cluster forgets a persisted array once nothing refers to it, and an optimised graph does not. So this object
    holds the arrays, and a graph that is to outlive it must be made with ``optimise=False``.
    """

    def __init__(self, X: Any, *, optimise: bool = True, **per_row: Any) -> None:
        require_row_partitions(X)
        self.sources = [values for values in (X, *per_row.values()) if is_dask(values)]
        self.heights, per_row = X.chunks[0], as_arrays(None, per_row)
        self.pieces = {name: _pieces(name, values, self.heights, optimise) for name, values in per_row.items()}
        self.pieces["X"] = list(X.to_delayed(optimize_graph=optimise)[:, 0])
        self.starts = np.cumsum((0, *self.heights)).tolist()

    def _tasks(self, runner: Callable[..., Any], function: Callable[..., Any], names: Any) -> dict[int, Any]:
        from dask import delayed

        shared = delayed([function], traverse=False)[0]  # One copy in the graph, however many partitions use it.
        return {  # By position: Dask optimises the graphs of keyword arguments.
            k: delayed(runner)(shared, self.starts[k], tuple(names), *(self.pieces[name][k] for name in names))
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
            level = [delayed(_merge_all)(merge, *level[k : k + _FAN_IN]) for k in range(0, len(level), _FAN_IN)]
        if isinstance(result := level[0].compute(), Exception):
            raise result
        return result

    def lazy(self, function: Callable[..., Any], trailing: tuple[int, ...]) -> Any:
        """A Dask array of shape (rows, *trailing), from ``function`` of each partition."""
        import dask.array as da

        tasks = self._tasks(_apply, function, self.pieces)
        blocks = [da.from_delayed(task, (self.heights[k], *trailing), dtype=float) for k, task in tasks.items()]
        return da.concatenate(blocks) if blocks else da.empty((0, *trailing))


def predict_lazily(predict: Callable[..., Any], X: Any, **per_row: Any) -> Any:
    """``predict`` of each partition. One made-up row goes first, so that wrong arguments fail at once."""
    partitions = Partitions(X, optimise=False, **per_row)  # Dask optimises the result when it is computed.
    stand_ins = {name: 1 if is_dask(values) or np.ndim(values) else values for name, values in per_row.items()}
    return partitions.lazy(predict, predict(np.zeros((1, X.shape[1])), **stand_ins).shape[1:])
