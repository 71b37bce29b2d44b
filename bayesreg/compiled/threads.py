"""Who gets the cores."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  Its BLAS must be loaded before the controller looks for it.
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limits: list[Any] = []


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
