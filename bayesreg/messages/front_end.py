"""The words of the front end in use, for messages: arguments in Python, flags on the command line."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any


@dataclass
class _FrontEnd:
    """One for the whole process, not one for each thread: a command's worker threads must speak as it does."""

    command_line: bool = False
    place: Callable[[int], str] | None = None
    said: list[str] | None = None  # Where messages go, if not to the user.


_process = _FrontEnd()
_current = ContextVar("front_end", default=_process)


@contextmanager
def command_line() -> Iterator[None]:
    """Messages made inside speak of flags."""
    _process.command_line = True
    try:
        yield
    finally:
        _process.command_line, _process.place = False, None


@contextmanager
def on_worker(command_line: bool, place: Callable[[int], str], said: list[str] | None = None) -> Iterator[None]:
    """For one task on one part of a table, which may run in another process."""
    token = _current.set(_FrontEnd(command_line, place, said))
    try:
        yield
    finally:
        _current.reset(token)


def set_aside(message: str) -> bool:
    """Whether a worker has kept the message, to send it back with its result."""
    if (said := _current.get().said) is not None:
        said.append(message)
    return said is not None


def locate_rows(place: Callable[[int], str]) -> None:
    """Until the command ends, call row i of the data ``place(i)``, such as "line 17"."""
    _current.get().place = place


def either(python: str, command_line: str) -> str:
    return command_line if _current.get().command_line else python


def option(name: str, value: Any = None) -> str:
    """``draws=2000`` or ``--draws 2000``; with no value, ``draws=`` or ``--draws``."""
    flag = f"--{name.replace('_', '-')}"
    if value is None:
        return either(f"{name}=", flag)
    return either(f"{name}={value!r}", shlex.join([flag, *as_words(value)]))


def as_words(value: Any) -> list[str]:
    """What follows a flag on the command line."""
    if isinstance(value, tuple | list):
        return ["none" if each is None else f"{each:.15g}" if isinstance(each, float) else str(each) for each in value]
    return [str(value)]


def row(index: Any) -> str:
    """A row of the data as its user finds it: counted from 0 in Python, by its place in the file otherwise."""
    return f"row {index}" if (place := _current.get().place) is None else place(int(index))
