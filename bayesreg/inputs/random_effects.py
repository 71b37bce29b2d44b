"""A formula's random effects, as lme4 writes them: (1 | g), (x | g), (x || g), (1 | a:b) and (1 | a/b)."""

import re
from typing import NamedTuple

_QUOTED = re.compile(r"""`[^`]*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_NAME = re.compile(r"\s*(?:`([^`]+)`|([\w.]+)|C\(\s*(?:`([^`]+)`|([\w.]+))\s*\))\s*")


class RandomEffect(NamedTuple):
    text: str
    slopes: str  # A formula's right side, which has an intercept unless it says otherwise.
    independent: bool
    groups: list[tuple[str, ...]]  # The columns whose levels, together, make each set of groups.


def without_quotes(text: str) -> str:
    """With what is quoted blanked out, so that every place stays as it is."""
    return _QUOTED.sub(lambda found: "_" * len(found[0]), text)


def split_random_effects(formula: str) -> tuple[str, list[RandomEffect]]:
    """The formula without them, and each of them."""
    bare = without_quotes(formula)
    found, kept, done, depth, start, bar = [], "", 0, 0, 0, 0
    for place, letter in enumerate(bare):
        depth += (letter == "(") - (letter == ")")
        if letter == "(" and depth == 1:
            start, bar = place, 0
        elif letter == "|" and depth == 1 and not bar and not re.search(r"\w\s*$", bare[:start]):  # Not in I(a | b).
            bar = place
        elif letter == ")" and depth == 0 and bar:
            text, before, after = formula[start : place + 1], bare[:start].rstrip(), bare[place + 1 :].lstrip()
            if before[-1:] not in ("+", "~") or "~" not in before or after[:1] not in ("", "+", "-"):
                raise ValueError(f"the random effect {text} must be added on the right of ~, as in y ~ x + {text}")
            double = bare[bar + 1] == "|"
            groups = _groups(text, formula[bar + 1 + double : place], bare[bar + 1 + double : place])
            found.append(RandomEffect(text, formula[start + 1 : bar], double, groups))
            kept += formula[done : len(before) - 1] + ("~ 1" if before[-1] == "~" else "")
            done, bar = place + 1, 0
    return kept + formula[done:], found


def _groups(text: str, side: str, bare: str) -> list[tuple[str, ...]]:
    """a/b is a, and b within a."""
    groups, names, start = [], [], 0
    for end, mark in [*((found.start(), found[0]) for found in re.finditer("[:/]", bare)), (len(side), "/")]:
        if not (name := _NAME.fullmatch(side[start:end])):
            raise ValueError(f"in {text}, the groups must be a column's name, or names joined by : or /")
        names.append(next(filter(None, name.groups())))
        groups += [tuple(names)] * (mark == "/")
        start = end + 1
    return groups
