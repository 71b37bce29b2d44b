"""Checks of arguments. Every error names the argument, the value received and the fix."""

import math
import numbers
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesreg.messages import front_end

Array = NDArray[Any]


class ElementError(ValueError):
    """The element of ``name`` at ``place`` breaks a rule. It keeps its parts, so that its row can be renumbered."""

    def __init__(self, name: str, place: tuple[int, ...], problem: str, by_row: bool = False) -> None:
        """``by_row`` is for what has a value in each row but cannot be indexed, such as a formula's term."""
        super().__init__(name, place, problem, by_row)
        self.name, self.place, self.problem, self.by_row = name, place, problem, by_row

    def from_row(self, start: int) -> "ElementError":
        """The same error among all rows, if it arose in a part of them that begins at ``start``."""
        return self.in_row(self.place[0] + start) if self.place else self

    def in_row(self, row: int) -> "ElementError":
        return ElementError(self.name, (row, *self.place[1:]), self.problem, self.by_row)

    def __str__(self) -> str:
        if not self.place:
            return f"{self.name} {self.problem}"
        if self.by_row:
            return f"{self.name} in {front_end.row(self.place[0])} {self.problem}"
        element = f"{self.name}[{', '.join(map(str, self.place))}]"
        if self.name in _PER_ROW:
            element = front_end.either(element, f"{_PER_ROW[self.name]} in {front_end.row(self.place[0])}")
        return f"{element} {self.problem}"


_PER_ROW = {"X": "the value", "y": "the target", "weights": "the weight", "offset": "the offset"}
_PER_ROW |= {"status": "the status", "trials": "the number of trials", "failures": "the number of failures"}
_PER_ROW |= {"frequency": "the frequency"}


@contextmanager
def numbering_rows(places: Array | None) -> Iterator[None]:
    """Where only the rows at ``places`` were kept, an error inside names its row as the user counts them."""
    try:
        yield
    except ElementError as error:
        if places is None or not error.place:
            raise
        raise error.in_row(int(places[error.place[0]])) from None


class Immutable:
    """Refuses assignment after construction, and keeps its arrays read-only, also when unpickled."""

    def _set(self, **attributes: Any) -> None:
        for value in attributes.values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)
        self.__dict__.update(attributes)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable: make a new one instead of changing {name!r}")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)


def number(name: str, value: Any) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a single number, got {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, got {value}")
    return float(value)


def non_negative(name: str, value: Any) -> float:
    if number(name, value) < 0:
        raise ValueError(f"{name} must be zero or positive, got {value}")
    return float(value)


def positive(name: str, value: Any) -> float:
    if number(name, value) <= 0:
        raise ValueError(f"{name} must be positive, got {value}")
    return float(value)


def probability(name: str, value: Any) -> float:
    if not 0 < number(name, value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, got {value}")
    return float(value)


def whole_number(name: str, value: Any, minimum: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {value}")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}")
    return value


def seed_sequence(seed: Any) -> np.random.SeedSequence:
    if isinstance(seed, np.random.Generator):
        return np.random.SeedSequence(seed.integers(2**63, size=4).tolist())
    return np.random.SeedSequence(None if seed is None else whole_number("seed", seed, 0))


def real_array(name: str, values: Any) -> Array:
    """The values as float64, sharing memory with them if they already are."""
    parts = values if isinstance(values, list | tuple) and values and np.ndim(values[0]) else [values]
    if any(map(np.ma.is_masked, parts)):
        raise ValueError(f"{name} has masked entries; fill them or drop their rows")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "biufO":
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from None
    raise TypeError(f"{name} must hold real numbers, got dtype {array.dtype}; convert it first")


def require(name: str, values: Array, valid: Array, rule: str) -> None:
    """Raise at the first place where ``valid`` is False."""
    if not valid.all():
        place = np.unravel_index(np.argmin(valid), valid.shape)
        raise ElementError(name, tuple(map(int, place)), f"is {values[place]}: {rule}")


def finite_array(name: str, values: Any) -> Array:
    """A private float64 copy, with no NaN or infinity."""
    array = np.array(real_array(name, values), order="C")
    require(name, array, np.isfinite(array), "every value must be finite; replace or drop NaN and infinite ones")
    return array


def one_per_row(name: str, array: Array, rows: int) -> Array:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.shape != (rows,):
        raise ValueError(f"{name} has shape {array.shape} but X has {rows} rows; give one value per row")
    return array


def row_values(name: str, values: Any, rows: int) -> Array:
    """One finite number per row; a single number serves every row."""
    array = finite_array(name, values)
    return np.full(rows, array) if array.ndim == 0 else one_per_row(name, array, rows)
