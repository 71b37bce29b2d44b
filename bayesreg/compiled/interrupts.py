"""Ctrl-C while numba compiles.

LLVM calls back into Python, and its objects have finalisers. Python prints and forgets an exception raised in either,
so there a KeyboardInterrupt would be lost. It is held back until the compiler's next pass instead.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event
from numba.core.compiler_lock import global_compiler_lock


class _HeldInterrupt(event.Listener):
    def __init__(self, handler: Callable[..., Any]) -> None:
        self.handler, self.held = handler, False

    def receive(self, number: int, frame: Any) -> None:
        if global_compiler_lock.is_locked():  # By this thread.
            self.held = True
        else:
            self.handler(number, frame)

    def deliver(self) -> None:
        if self.held and threading.current_thread() is threading.main_thread():
            self.held = False
            self.handler(signal.SIGINT, None)

    def on_start(self, compiler_pass: Any) -> None:
        self.deliver()

    def on_end(self, compiler_pass: Any) -> None:
        """The next pass, or the end of compiling, follows at once."""


@contextmanager
def interruptible_compiling() -> Iterator[None]:
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield  # Python raises nothing here on Ctrl-C.
        return
    interrupt = _HeldInterrupt(handler)
    try:
        signal.signal(signal.SIGINT, interrupt.receive)
        with event.install_listener("numba:run_pass", interrupt):
            yield
    finally:
        signal.signal(signal.SIGINT, handler)
        interrupt.deliver()
