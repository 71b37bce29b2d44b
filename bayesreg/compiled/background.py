"""Work on another thread, so that Ctrl-C is heard at once.

Python acts on a signal only between its own instructions, and one call of compiled code or BLAS can last a minute.
"""

import contextvars
import ctypes
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

Result = TypeVar("Result")
POLL_SECONDS = 0.1  # On Windows a wait without a time limit is deaf to Ctrl-C.
_LARGE = 10**6  # Numbers in the design or its Gram matrix. Below it, no one call lasts a noticeable time.


class Background(Future[Result]):
    """A call on a thread of its own, which does not keep the process alive."""

    def __init__(self, function: Callable[[], Result]) -> None:
        super().__init__()
        self._thread = threading.Thread(target=contextvars.copy_context().run, args=(self._run, function), daemon=True)
        self._thread.start()

    def _run(self, function: Callable[[], Result]) -> None:
        try:
            self.set_result(function())
        except BaseException as error:
            self.set_exception(error)

    def abandon(self) -> None:
        """It ends as soon as its present call of compiled code does."""
        if not self.done():
            thread, ending = ctypes.c_ulong(self._thread.ident or 0), ctypes.py_object(SystemExit)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ending)


def heeding_ctrl_c(function: Callable[[], Result], entries: int, columns: int) -> Result:
    """The result of ``function``, which works on a design of this size and gives no warnings."""
    if max(entries, columns**2) < _LARGE or threading.current_thread() is not threading.main_thread():
        return function()
    job = Background(function)
    try:
        while not wait([job], POLL_SECONDS).done:
            pass
    finally:
        job.abandon()
    return job.result()
