"""The words of the front end in use, for messages: arguments in Python, flags on the command line."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any


@dataclass
class _FrontEnd:
    """One for the whole process, not one for each thread: a command's worker threads must speak as it does."""

    command_line: bool = False
    place: Callable[[int], str] | None = None


_current = _FrontEnd()


@contextmanager
def command_line() -> Iterator[None]:
    """Messages made inside speak of flags."""
    _current.command_line = True
    try:
        yield
    finally:
        _current.command_line, _current.place = False, None


def locate_rows(place: Callable[[int], str]) -> None:
    """Until the command ends, call row i of the data ``place(i)``, such as "line 17"."""
    _current.place = place


def either(python: str, command_line: str) -> str:
    return command_line if _current.command_line else python


def option(name: str, value: Any = None) -> str:
    """``draws=2000`` or ``--draws 2000``; with no value, ``draws=`` or ``--draws``."""
    flag = f"--{name.replace('_', '-')}"
    return either(f"{name}=", flag) if value is None else either(f"{name}={value!r}", f"{flag} {value}")


def row(index: Any) -> str:
    """A row of the data as its user finds it: counted from 0 in Python, by its place in the file otherwise."""
    return f"row {index}" if _current.place is None else _current.place(int(index))
