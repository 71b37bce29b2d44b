"""Progress and warnings, which go to standard error so that standard output holds only results."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bayesreg.labels import printable

_ARGUMENT = re.compile(r"(?<![\w'(])(draws|event|family|method|missing|sigma|strengths)=(?:'([\w-]+)'|(\d+))?(?!\w)")
history: list[str] = []  # What the running command has said, for its report.


def as_flags(message: str) -> str:
    """One line, with the library's ``draws=2000`` as the command line's ``--draws 2000``."""
    return printable(_ARGUMENT.sub(lambda found: f"--{found[1]} {found[2] or found[3] or ''}".strip(), message))


def say(message: str) -> None:
    history.append(printable(message))
    print(history[-1], file=sys.stderr, flush=True)


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def plain_warnings() -> Iterator[None]:
    def show(message: Warning | str, *where: Any, **more: Any) -> None:
        say(f"Warning: {as_flags(str(message))}")

    history.clear()
    with warnings.catch_warnings():
        warnings.showwarning = show
        yield
