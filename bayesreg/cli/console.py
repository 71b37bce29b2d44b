"""Progress and warnings, which go to standard error so that standard output holds only results."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bayesreg.alerts import is_misfit
from bayesreg.messages.front_end import set_aside
from bayesreg.messages.labels import printable

history: list[str] = []  # What the running command has said, for its report.


def say(message: str) -> None:
    # Each use of the same rows would warn of them again.
    if not set_aside(message) and (line := printable(message)) not in history:
        history.append(line)
        print(line, file=sys.stderr, flush=True)


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def plain_warnings() -> Iterator[None]:
    def show(message: Warning | str, *where: Any, **more: Any) -> None:
        # The report's verdict gives the findings of the full checks in place of the quick ones'.
        (progress if is_misfit(message) else say)(printable(f"Warning: {message}"))

    history.clear()
    with warnings.catch_warnings():
        warnings.showwarning = show
        yield
