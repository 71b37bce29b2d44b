"""What all records share."""

from dataclasses import dataclass, fields
from typing import Any

from bayesreg.guards.arguments import Immutable


@dataclass(frozen=True, eq=False)
class Record(Immutable):
    """A frozen dataclass whose arrays are read-only. A pickle holds its fields, and nothing cached from them."""

    def __post_init__(self) -> None:
        self._set(**vars(self))

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
