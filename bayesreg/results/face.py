"""How a public class shows the value that it holds."""

import inspect
from collections.abc import Callable
from operator import attrgetter
from typing import Generic, TypeVar

from bayesreg.arguments import Immutable

Class = TypeVar("Class", bound=type)
Held = TypeVar("Held")


class Face(Immutable, Generic[Held]):
    record: Held

    def __init__(self, record: Held) -> None:
        self._set(record=record)


def reads_from(holder: str, besides: tuple[str, ...] = ()) -> Callable[[Class], Class]:
    """Each attribute that the class annotates becomes a property, which reads its namesake in ``holder``."""

    def decorate(cls: Class) -> Class:
        for name in inspect.get_annotations(cls).keys() - {holder, *besides}:
            setattr(cls, name, property(attrgetter(f"{holder}.{name}")))
        return cls

    return decorate
