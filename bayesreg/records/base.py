"""What all results share."""

from dataclasses import dataclass, fields
from typing import Any, TypeVar, dataclass_transform

from bayesreg.guards.arguments import Immutable

Class = TypeVar("Class", bound=type)


@dataclass_transform(frozen_default=True, eq_default=False)
def record(cls: Class) -> Class:
    """A frozen dataclass that refuses assignment in ``Immutable``'s words, which say what to do instead."""
    frozen: Any = dataclass(frozen=True, eq=False, repr=False)(cls)
    del frozen.__setattr__, frozen.__delattr__
    return frozen


@record
class Record(Immutable):
    """Its arrays are read-only. A pickle holds its fields, and nothing that was cached from them."""

    def __post_init__(self) -> None:
        self._set(**vars(self))

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
