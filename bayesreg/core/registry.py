"""Every family and prior by name. The command line, saved files and the test batteries all read these."""

from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)


class Registry(dict[str, Any]):
    """A saved file holds these names, so one that has been released never changes."""

    def register(self, cls: Class) -> Class:
        """A decorator. It files the class under its ``name``."""
        name = cls.name  # type: ignore[attr-defined]
        if name in self and self[name].__module__ != cls.__module__:  # Its own module may be run again.
            raise ValueError(f"the name {name!r} is taken by {self[name].__module__}; choose another")
        self[name] = cls
        return cls


FAMILIES, PRIORS = Registry(), Registry()
