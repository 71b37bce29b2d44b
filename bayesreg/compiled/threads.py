"""Who gets the cores."""

import functools
import operator
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  Its BLAS must be loaded before the controller looks for it.
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limits: list[Any] = []
_PART_WORK, _MOST_PARTS = 1e6, 16
Total = TypeVar("Total")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def blas_threads_for(entries: int) -> AbstractContextManager[None]:
    """Waking BLAS threads for each product with a small design costs more than the product."""
    return nullcontext() if entries > 10**7 else single_threaded_blas()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS threads from fighting ours, and their number from changing how sums round.

    The limit is process-wide, so when uses overlap, the last to leave restores what the first one found.
    """
    with _lock:
        _limits.append(None if _limits else _controller().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            if (first := _limits.pop()) is not None:
                first.restore_original_limits()


def _allowed_threads() -> int:
    """As many as the user lets BLAS have. Work that is already on one of several threads gets no more."""
    if threading.current_thread().name.startswith("ThreadPoolExecutor"):
        return 1
    with _lock:
        found = _limits[0].get_original_num_threads()["blas"] if _limits else None
        found = found or min((each["num_threads"] for each in _controller().info()), default=1)
    return min(found, available_cores())


def sum_over_rows(part: Callable[[int, int], Total], rows: int, entries: int) -> Total:
    """The sum of part(start, stop), on every core. The parts depend on the size alone, and so does the rounding."""
    if (count := int(min(entries / _PART_WORK, _MOST_PARTS, rows // 2000))) < 2:
        return part(0, rows)
    ends = [rows * k // count for k in range(count + 1)]
    with ThreadPoolExecutor(_allowed_threads()) as pool, single_threaded_blas():
        return functools.reduce(operator.add, pool.map(part, ends[:-1], ends[1:]))
