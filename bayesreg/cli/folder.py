"""A folder of Parquet files as one table, whose parts are read by Dask's workers."""

import argparse
import bisect
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesreg.cli.console import say
from bayesreg.cli.formats import opened_parquet, read_parquet
from bayesreg.cli.table import Table, fold, tidy
from bayesreg.inputs.rows import FrameParts, Place, add
from bayesreg.messages import front_end
from bayesreg.partitioned.passes import Partitions

_PART_ROWS = 500_000  # A file's row groups are read together up to about this many.
_SAMPLED_ROWS, _SAMPLED_CELLS, _TARGET_VALUES = 50_000, 2_000_000, 100
# These formats keep removed rows on disk, and a log that says which files still count.
_TABLE_LOGS = {
    "a Delta Lake": "_delta_log",
    "an Apache Iceberg": "metadata/*.metadata.json",
    "an Apache Hudi": ".hoodie",
}


class Part(NamedTuple):
    """Some row groups of a file. ``keys`` are the columns that its folders' names give, as in year=2024."""

    path: Path
    place: Place
    groups: list[int]
    rows: int
    keys: dict[str, pa.Scalar]

    def read(self, wanted: Collection[str] | None = None) -> Table:
        table = read_parquet(self.path, self.groups, wanted)
        keys = {name: pa.repeat(value, self.rows) for name, value in self.keys.items() if name not in table.columns}
        places = range(self.place.first, self.place.first + self.rows)
        stored_as = dict.fromkeys(keys, "category") | table.stored_as
        return replace(table, columns=table.columns | keys, places=places, stored_as=stored_as)


class Folder:
    def __init__(self, path: Path) -> None:
        if find_spec("dask") is None:
            raise ValueError(f"{path} is a folder, which needs Dask; install bayesreg[dask], or give one file")
        self.parts = [part for file, keys in _files(path).items() for part in _parts(path, file, keys)]
        if not self.parts:
            raise ValueError(f"the folder {str(path)!r} holds no Parquet file with rows; check the name")
        self.starts = list(itertools.accumulate((part.rows for part in self.parts), initial=0))

    def where(self, row: int) -> str:
        k = bisect.bisect_right(self.starts, row) - 1
        return f"row {self.parts[k].place.first + row - self.starts[k]} of {self.parts[k].place.name}"

    def each(self, function: Callable[[Part], Any]) -> list[Any]:
        """``function`` of each part, on the workers."""
        return Partitions.of_frame(self.frames(None, None)).total(partial(_listed, function), add)

    def frames(self, read: Callable[[Part], Any] | None, example: Any) -> FrameParts:
        """Reading waits until the task that uses the part, so that its errors name the file."""
        from dask import delayed

        parts = [delayed([part], traverse=False)[0] for part in self.parts]
        return FrameParts(parts, [part.place for part in self.parts], example, load=read)

    def sample(self, target: str) -> Table:
        """Rows from all over the folder, or all of them if they are few, for deciding how to read each column."""
        tables = self.each(partial(_sample_of, self.starts[-1], target))
        _require_alike(tables, [part.place.name for part in self.parts])
        whole = pa.concat_tables([pa.table(table.columns) for table in tables], promote_options="permissive")
        columns = {name: whole[name].combine_chunks() for name in whole.column_names}
        places: Any = [
            f"{i} of {part.place.name}" for part, own in zip(self.parts, tables, strict=True) for i in own.places
        ]
        stored_as = {name: kind for table in reversed(tables) for name, kind in table.stored_as.items()}
        table = Table(columns, places, header=list(columns), stored_as=stored_as, whole=len(places) == self.starts[-1])
        front_end.locate_rows(replace(table, columns={}).where)
        return table


def _listed(function: Callable[[Part], Any], X: Part) -> list[Any]:
    return [function(X)]


def _files(folder: Path) -> dict[Path, dict[str, pa.Scalar]]:
    """The files that pyarrow's dataset reader finds, in its order, each with its values of the partition columns."""
    from pyarrow import dataset, fs

    root = folder.resolve()
    _refuse_table_formats([root, *root.parents])
    options = dataset.FileSystemFactoryOptions(partitioning=dataset.HivePartitioning.discover())
    try:
        factory = dataset.FileSystemDatasetFactory(
            fs.LocalFileSystem(), fs.FileSelector(root.as_posix(), recursive=True), dataset.ParquetFileFormat(), options
        )
        # The last schema is that of the folders' names. It is kept apart from the files' own, because some writers
        # store a partition column in the files too, with a type that pyarrow would refuse to merge.
        partitions = factory.inspect_schemas()[-1]
        fragments = list(factory.finish(partitions).get_fragments())
    except (pa.ArrowException, OSError) as error:
        raise ValueError(
            f"cannot read the folder {folder}: {error}. Each file in it must be whole Parquet, unless its name starts "
            "with a dot or an underscore"
        ) from error
    types = {key.name: pa.large_string() if key.type == pa.string() else key.type for key in partitions}
    files = {}
    for fragment in fragments:
        values = dataset.get_partition_keys(fragment.partition_expression)
        keys = {tidy(name): pa.scalar(values.get(name), kind) for name, kind in types.items()}
        files[folder / Path(fragment.path).relative_to(root)] = keys
    _refuse_table_formats(sorted({parent for file in files for parent in file.parents}))
    return files


def _refuse_table_formats(folders: Iterable[Path]) -> None:
    for folder, (kind, log) in itertools.product(folders, _TABLE_LOGS.items()):
        if any(folder.glob(log)):
            raise ValueError(
                f"{folder} is {kind} table, whose files may hold rows that were deleted or overwritten; export its "
                "current rows to plain Parquet, and give those"
            )


def _parts(folder: Path, file: Path, keys: dict[str, pa.Scalar]) -> Iterator[Part]:
    with opened_parquet(file) as opened:
        heights = [opened.metadata.row_group(k).num_rows for k in range(opened.num_row_groups)]
    name, first = file.relative_to(folder), 1
    starts = list(itertools.accumulate(heights, initial=0))
    for _, run in itertools.groupby(range(len(heights)), lambda k: starts[k] // _PART_ROWS):
        groups = list(run)
        if rows := sum(heights[k] for k in groups):
            yield Part(file.resolve(), Place(name.as_posix(), first, command_line=True), groups, rows, keys)
        first += rows


def _sample_of(all_rows: int, target: str, part: Part) -> Table:
    """Evenly spaced rows, with one for each value of the target and one where each column is not empty."""
    table = part.read()
    most = min(_SAMPLED_ROWS, _SAMPLED_CELLS // len(table.columns))
    chosen = [np.arange(0, part.rows, -(-all_rows // most))]
    for name, column in table.columns.items():
        chosen.append(np.array([max(pc.index(column.is_valid(), True).as_py(), 0)]))
        if fold(name) == fold(target) and not pa.types.is_nested(column.type):
            codes = column.dictionary_encode().indices.fill_null(-1).to_numpy()
            chosen.append(np.unique(codes, return_index=True)[1][:_TARGET_VALUES])
    rows = np.unique(np.concatenate(chosen))
    columns = {name: column.take(rows) for name, column in table.columns.items()}
    return replace(table, columns=columns, places=(part.place.first + rows).tolist())


def _require_alike(tables: Sequence[Table], files: Sequence[str]) -> None:
    kinds: dict[str, tuple[str, str]] = {}
    for table, file in zip(tables, files, strict=True):
        for name in sorted(table.columns.keys() ^ tables[0].columns.keys()):
            has, lacks = (file, files[0]) if name in table.columns else (files[0], file)
            raise ValueError(f"{has} has the column {name!r}, and {lacks} lacks it; give every file the same columns")
        for name, column in table.columns.items():
            if column.null_count == len(column):  # Writers guess the type of an empty column.
                table.columns[name] = pa.nulls(len(column))
            elif (seen := kinds.setdefault(name, (kind := _kind(column.type), file)))[0] != kind:
                raise ValueError(
                    f"the column {name!r} holds {seen[0]} in {seen[1]}, but {kind} in {file}; write it with one type"
                )


def _kind(stored: Any) -> str:
    if pa.types.is_integer(stored) or pa.types.is_floating(stored) or pa.types.is_decimal(stored):
        return "numbers"
    return "text" if stored == pa.large_string() else str(stored)


@contextmanager
def scheduler(options: argparse.Namespace) -> Iterator[None]:
    """Without --scheduler, Dask's own runs the parts on this machine's threads."""
    if not options.data.is_dir():
        raise ValueError(f"--scheduler is for a folder of Parquet files, and {options.data} is no folder; leave it out")
    if find_spec("dask") is None or find_spec("distributed") is None:
        raise ValueError("--scheduler needs Dask; install bayesreg[dask]")
    from dask.distributed import Client

    try:
        client = Client(options.scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"--scheduler {options.scheduler!r} does not answer ({error}); start one with `dask scheduler`, and give "
            "the address that it prints"
        ) from None
    with client:
        if not client.nthreads():
            say(f"The scheduler has no workers yet, so this waits; start some with `dask worker {options.scheduler}`.")
        yield
