"""Sentences in which the user's names stay apart from our words."""

from typing import NamedTuple

from bayesreg.messages.labels import short_label

_LONGEST_NAME = 80


class Words(NamedTuple):
    """Each part has its text, and whether that is a name of the user's."""

    parts: tuple[tuple[str, bool], ...]

    @property
    def text(self) -> str:
        return "".join(f"'{text}'" if is_name else text for text, is_name in self.parts)

    def capitalised(self) -> "Words":
        (first, is_name), *rest = self.parts
        return self if is_name else Words(((first[:1].upper() + first[1:], False), *rest))


def name(text: object) -> Words:
    return Words(((short_label(str(text), _LONGEST_NAME), True),))


def words(*parts: Words | str) -> Words:
    return Words(tuple(each for part in parts for each in (part.parts if isinstance(part, Words) else [(part, False)])))
