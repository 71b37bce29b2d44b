"""--reference COLUMN=LEVEL: the level that a category's others are reported against."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from bayesreg.cli.table import fold
from bayesreg.inputs.profile import Training
from bayesreg.labels import listing
from bayesreg.model import Model


def with_reported_references(model: Model, pairs: Sequence[str]) -> Model:
    """Every level keeps its column, so the fit is the same. The saved fit remembers the choice."""
    if not pairs:
        return model
    data = model.specification.data.in_memory("--reference")
    profile = Training(data).profile
    assert profile is not None
    chosen: dict[str, str] = {}
    for pair in pairs:
        column, level = _read(pair, profile.levels)
        if chosen.setdefault(column, level) != level:
            raise ValueError(f"--reference gives {column!r} both {chosen[column]!r} and {level!r}; choose one")
    encoding = replace(data.encoding, references=data.encoding.references | chosen)
    return Model.from_specification(model.specification.replace(data=replace(data, encoding=encoding)))


def _read(pair: str, levels: Mapping[str, Mapping[str, float]]) -> tuple[str, str]:
    """Either name may hold an equals sign of its own."""
    splits = [(_match(pair[:k], levels), pair[k + 1 :]) for k, letter in enumerate(pair) if letter == "="]
    if not (named := [(column, level) for column, level in splits if column is not None]):
        known = f"the categories are {listing(list(levels), 10)}" if levels else "there are none"
        raise ValueError(
            f"--reference {pair!r} must be COLUMN=LEVEL for a category, and {known}; --categorical makes numbers one"
        )
    for column, level in named:
        if (found := _match(level, levels[column])) is not None:
            return column, found
    raise ValueError(
        f"--reference gives {column!r} the level {level!r}, which no fitted row has; choose one of "
        f"{listing(list(levels[column]), 10)}"
    )


def _match(word: str, names: Iterable[str]) -> str | None:
    alike = [name for name in names if fold(name) == fold(word)]
    return word if word in alike else alike[0] if len(alike) == 1 else None
