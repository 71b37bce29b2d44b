"""What the rest of the package may ask of training rows, whether they are a ``Dataset`` in memory or lie on Dask.

Rows on Dask answer with a few figures that one pass gathered, with a bounded ``sample``, or with a ``total`` over their
partitions. They refuse ``in_memory``. The package ``partitioned`` holds that side.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import reduce
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

from bayesreg.families import Family
from bayesreg.guards.arguments import Array
from bayesreg.inputs.frames import is_dask_frame
from bayesreg.messages import front_end

if TYPE_CHECKING:
    from bayesreg.inputs.dataset import Dataset
    from bayesreg.inputs.encoding import Encoding

MOST_SUMMARISED = 2000  # Columns. Their sufficient statistics take 32 MB a partition.
OfRows = Callable[["Dataset", int], Any]  # It also gets the number of the partition's first row.
Merge = Callable[[Any, Any], Any]


class TrainingRows(Protocol):
    """``Dataset`` describes the members that have no docstring."""

    is_partitioned: ClassVar[bool]

    @property
    def family(self) -> Family: ...

    @property
    def encoding(self) -> "Encoding": ...

    @property
    def classes(self) -> tuple[Any, ...] | None: ...

    @property
    def offset(self) -> Any: ...

    @property
    def weight_columns(self) -> dict[str, str]: ...

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def is_sparse(self) -> bool: ...

    @property
    def entries(self) -> int: ...

    @property
    def weight_sum(self) -> float: ...

    @property
    def copy_count(self) -> float: ...

    @property
    def weighted_count(self) -> int: ...

    @property
    def repeated_count(self) -> int: ...

    @property
    def observation_count(self) -> float: ...

    @property
    def mean_precision(self) -> float: ...

    @property
    def sample(self) -> "Dataset": ...

    def total(self, function: OfRows, merge: Merge) -> Any:
        """One pass: ``function`` of each partition's rows of positive weight, merged."""

    def in_memory(self, purpose: str, instead: str = "") -> "Dataset": ...

    def weighted_rows(self) -> Self: ...

    def with_family(self, family: Family) -> Self: ...

    def with_encoding(self, encoding: "Encoding") -> Self: ...

    def with_columns(self, encoding: "Encoding", kept: Array) -> Self: ...

    def read_again(self, X: Any, encoding: "Encoding") -> Self: ...

    def check_varies(self) -> None: ...

    def response_mean(self) -> float: ...

    def response_sd(self) -> float: ...

    def column_moments(self) -> tuple[Array, Array, Array]: ...


class Place(NamedTuple):
    """Where a part of a table is, for messages. Its rows are numbered from ``first``."""

    name: str
    first: int = 0
    command_line: bool = False

    def speaking(self, said: list[str] | None = None) -> AbstractContextManager[None]:
        return front_end.on_worker(self.command_line, lambda row: f"row {self.first + row}", said)


class FrameParts(NamedTuple):
    """A table in parts, each a Dask task that gives a pandas frame. ``example`` has their columns and types."""

    parts: Sequence[Any]
    places: Sequence[Place]
    example: Any
    source: Any = None  # A cluster forgets a persisted frame once nothing refers to it.
    load: Callable[[Any], Any] | None = None  # Makes the frame, if the task gives only what it is made from.

    @classmethod
    def of(cls, X: Any, columns: Sequence[str] | None = None) -> "FrameParts":
        """With only these ``columns``, the others are not even read from their files."""
        if isinstance(X, FrameParts):
            return X
        some = X if columns is None else X[[name for name in X.columns if str(name) in columns]]
        parts = some.to_delayed()
        return cls(parts, [Place(f"partition {k}") for k in range(len(parts))], example_of(some), X)


def example_of(X: Any) -> Any:
    """Made-up rows with the columns and types of a table on Dask."""
    from dask.dataframe.utils import make_meta, meta_nonempty

    return X.example if isinstance(X, FrameParts) else meta_nonempty(make_meta(X))


def is_in_parts(value: Any) -> bool:
    return isinstance(value, FrameParts) or is_dask_frame(value)


def is_dask(value: Any) -> bool:
    return isinstance(value, FrameParts) or type(value).__module__.partition(".")[0] == "dask"


def needs_rows(purpose: str, instead: str = "") -> ValueError:
    remedy = f"{instead}, or fit" if instead else "fit"
    cause, sample = (
        front_end.either("X is on Dask", "the data are a folder"),
        front_end.either("a sample of rows, such as X[:k].compute() or X.head(k)", "one of its files"),
    )
    return ValueError(f"{purpose} needs the rows in memory, but {cause}; {remedy} {sample}")


def merge_present(merge: Callable[[Any, Any], Any], *results: Any) -> Any:
    errors = [result for result in results if isinstance(result, Exception)]
    present = [result for result in results if result is not None]
    return errors[0] if errors else reduce(merge, present) if present else None


def add(first: Any, second: Any) -> Any:
    """The sum of numbers, arrays, or tuples of them."""
    if not isinstance(first, tuple):
        return first + second
    return getattr(first, "_make", tuple)(map(add, first, second))


def needs_summary(purpose: str) -> ValueError:
    """For what works on sufficient statistics, but not in passes."""
    return needs_rows(
        f"{purpose}, unless the family is 'gaussian' with at most {MOST_SUMMARISED} columns,",
        "use a Laplace, Gaussian or ElasticNet prior",
    )
