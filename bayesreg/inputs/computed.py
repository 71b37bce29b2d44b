"""Roles that a formula works out, as in offset(log(x)), strata(a, b) and Surv(time, status == 2).

Such a role goes by its text, as another goes by its column's name, so that new rows can work it out again.
"""

import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from bayesreg.guards.arguments import Array, numbering_rows
from bayesreg.inputs.frames import Frame, Levels
from bayesreg.inputs.random_effects import without_quotes
from bayesreg.inputs.terms import Reader, Variable
from bayesreg.messages.labels import level_name
from bayesreg.responses import ROLES

_CALL = re.compile(r"(offset|strata|I)\((.*)\)", re.DOTALL)
_NAME = re.compile(r"`[^`]+`|[\w.]+")


def _split(text: str, mark: str) -> Iterator[str]:
    """At each mark that is outside all brackets and quotes."""
    depth, start = 0, 0
    for place, letter in enumerate(without_quotes(text) + mark):
        depth += (letter in "([") - (letter in ")]")
        if letter == mark and not depth:
            yield text[start:place].strip()
            start = place + 1


def _variables(name: str, labels: Collection[str]) -> list[Variable]:
    if name in labels or not (found := _CALL.fullmatch(name)):
        return [Variable(name)]
    parts = _split(found[2], ",") if found[1] == "strata" else [found[2].strip()]
    return [Variable(part.strip("`")) if _NAME.fullmatch(part) else Variable(part, "expression") for part in parts]


def columns_behind(name: str, labels: Collection[str]) -> list[str]:
    """Those that a role of this name reads, in a table whose columns have these ``labels``."""
    return list(dict.fromkeys(column for variable in _variables(name, labels) for column in variable.columns))


def values_of(frame: Frame, name: str, as_numbers: bool, training: bool = False) -> Array:
    """Several strata give the labels of their combinations, as in "male, north"."""
    variables, parts = _variables(name, frame.labels), []
    for variable in variables:
        if variable.source == "column":
            parts.append((frame.numbers if as_numbers else frame.values)(variable.text))
            continue
        with numbering_rows(frame.places):
            values = Reader(frame, frame.is_categorical, {}).read(variable, learning=training)
        if variable.states:
            raise ValueError(f"{name} would depend on the other rows; give it a column, or plain arithmetic")
        parts.append(np.array(values.names, dtype=object)[values.codes] if isinstance(values, Levels) else values)
    if len(parts) == 1:
        return parts[0]
    return np.array([", ".join(map(level_name, row)) for row in zip(*(part.tolist() for part in parts), strict=True)])


def split_roles(formula: Any) -> tuple[Any, dict[str, str]]:
    """The formula without the response's further columns, offset() and strata(); and the text of each role."""
    if not isinstance(formula, str) or len(sides := list(_split(formula, "~"))) != 2:
        return formula, {}
    left, roles = _left_side(sides[0])
    kept, found = list[str](), {"offset": list[str](), "strata": list[str]()}
    for term in _split(sides[1], "+"):
        first, *removed = _split(term, "-")
        if (call := _CALL.fullmatch(first)) and call[1] in found and list(_split(call[2], "\0")) == [call[2].strip()]:
            found[call[1]].append(call[2].strip())
            kept += [f"-{each}" for each in removed]
        else:
            kept.append(term)
    if not roles and not any(found.values()):
        return formula, {}
    roles |= {
        name: f"{name}({mark.join(found[name])})" for name, mark in (("offset", " + "), ("strata", ", ")) if found[name]
    }
    return f"{left} ~ {' + '.join(kept or ['1']).replace('+ -', '- ')}", roles


def _left_side(text: str) -> tuple[str, dict[str, str]]:
    """A form such as Surv({y}, {role}) that names only columns is preferred to one that needs expressions."""
    if not (call := re.fullmatch(r"(\w+)\s*\((.*)\)", text, re.DOTALL)):
        return text, {}
    given = list(_split(call[2], ","))
    for argument in (_NAME.pattern, ".+"):
        for role, form in [(each, form) for each in ROLES.values() for form in each.in_formula]:
            words = re.findall(r"\{\w+\}|\w+|\S", form.replace("{role}", f"{{{role.name}}}").replace(",", "\0"))
            pattern = r"\s*".join(
                (f"(?P={word[1:-1]})" if word in words[:k] else f"(?P<{word[1:-1]}>{argument})")
                if word[0] == "{"
                else re.escape(word)
                for k, word in enumerate(words)
            )
            if len(given) == form.count(",") + 1 and (
                found := re.fullmatch(pattern, f"{call[1]}({chr(0).join(given)})")
            ):
                parts = {
                    name: part if _NAME.fullmatch(part) else f"I({part})" for name, part in found.groupdict().items()
                }
                return parts.pop("y"), {name: part.strip("`") for name, part in parts.items()}
    return text, {}
