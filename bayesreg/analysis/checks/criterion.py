"""What a check is: one object with its test, its words and its remedies."""

from __future__ import annotations

import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from bayesreg.analysis.checks import noise_checks
from bayesreg.analysis.checks.observations import Observations
from bayesreg.analysis.checks.residuals import Residuals
from bayesreg.families import Family
from bayesreg.guards.arguments import Array
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.features import effect_spelling
from bayesreg.inputs.terms import Term, Variable
from bayesreg.messages.front_end import either, option
from bayesreg.messages.labels import printable, short_label
from bayesreg.records.draws import FlatDraws
from bayesreg.records.findings import Finding, Findings
from bayesreg.records.training import Training

if TYPE_CHECKING:
    from bayesreg.analysis.checks.widths import Widths
    from bayesreg.results.posterior import Posterior

_MOST_TERMS = 15
FIFTHS = ("lowest", "second lowest", "middle", "second highest", "highest")


class Topic(Enum):
    """Problems of one topic mostly have one cause, so only one of each is told."""

    PRIOR = auto()
    MEAN = auto()
    NOISE = auto()
    WIDTH = auto()


@dataclass(eq=False)
class Evidence:
    """What the tests may look at. If ``brief``, those that cannot name a cause wait for one that does."""

    training: Training
    draws: FlatDraws
    rows: Observations
    residuals: Residuals
    brief: bool = False
    posterior: Posterior | None = None  # If the rows are its own.
    risks: Any = None  # For survival times.
    widths: Widths | None = None
    found: dict[str, Finding] = field(default_factory=dict)  # By the tests that have run so far.

    @property
    def family(self) -> Family:
        return self.training.family

    @cached_property
    def ends_at_events(self) -> bool:
        """Whether these look like survival times that were split into periods, each with its length as the exposure.

        Their likelihood is the Poisson's but their distribution is not, as an event ends its row's exposure.
        """
        is_count = self.family.response.is_discrete and not self.family.response.is_label
        return bool(is_count and self.rows.events.max() == 1 and np.ptp(self.rows.offset + np.log(self.rows.size)) > 0)

    @cached_property
    def coverage(self) -> list[Finding]:
        """Over all the rows, and in the worst fifth of predictions."""
        return list(noise_checks.coverage(self.residuals))

    @cached_property
    def outliers(self) -> tuple[Finding, Array]:
        """The finding, and where they are."""
        return noise_checks.outliers(self.residuals, self.rows.places)


class Context(NamedTuple):
    """What the words may draw on. ``new`` says that the rows were not those of the fit."""

    findings: Findings
    family: Family
    encoding: Encoding
    new: bool = False
    roles: Mapping[str, str] = {}  # The named fields of y.

    @property
    def y(self) -> str:
        name = self.encoding.response  # A series that was worked out from a column may still bear its name.
        return "y" if name is None or name in self.encoding.columns else in_formula(short_label(name, 60))

    def formula(self, y: str | None = None, without: str | None = None, added: str | None = None) -> str:
        """The model's own, with another left side or with one term in the place of another."""
        written = [
            name
            for name in (self.encoding.offset, *self.roles.values())
            if name and name.startswith(("offset(", "strata("))
        ]
        return (
            f"{y or self.y} ~ {' + '.join([*self._terms(without, pooled=True), *filter(None, [added]), *written]) or 1}"
        )

    @property
    def further_formula(self) -> str:
        """For a second predictor: the model's own terms, but for its random effects."""
        return f"~ {' + '.join(self._terms(None, pooled=False)) or 1}"

    def _terms(self, without: str | None, pooled: bool) -> list[str]:
        encoding, effects = self.encoding, dict[Any, list[Term]]()
        for term in (term for term in encoding.terms if not term.predictor and term.variables[0].source != "gaps"):
            if term.name != without and (pooled or not term.pooled):
                effects.setdefault(term.effect or term.name, []).append(term)
        names = [_as_written(terms, encoding.categorical) for terms in effects.values()]
        if not encoding.terms:
            names = [in_formula(name) for name in encoding.names[: _MOST_TERMS + 2] if name != without]
        if len(names) > _MOST_TERMS:  # So many come from a whole frame, for which a dot stands.
            return ["." if without is None else f". - {in_formula(without)}"]
        return names

    def other(self, name: str) -> Finding | None:
        return next((each for each in self.findings.checks if each.check == name), None)


class Remedy(str):
    """A sentence, with the arguments of the fit that would follow it."""

    options: dict[str, Any]

    def __new__(cls, text: str, **options: Any) -> Remedy:
        remedy = super().__new__(cls, text)
        remedy.options = options
        return remedy


class Criterion(ABC):
    """A saved fit holds its ``name`` and its findings' details, so neither may change."""

    name: ClassVar[str]
    topic: ClassVar[Topic]
    meaning: ClassVar[str]  # Of the figure. Braces stand for the finding's column, fifth and unit.

    @abstractmethod
    def test(self, evidence: Evidence) -> Finding | None:
        """None where it does not apply."""

    @abstractmethod
    def title(self, finding: Finding) -> str:
        """A few words for the problem."""

    @abstractmethod
    def cause(self, finding: Finding, context: Context) -> str:
        """What is so of the rows, in plain words, and then what it harms."""

    @abstractmethod
    def remedies(self, finding: Finding, context: Context) -> list[str]:
        """At most two sentences, the first with something to paste. One that changes what is estimated says so."""

    def depth(self, finding: Finding, context: Context) -> int:
        """Within a topic, the least depth is told: 0 for a cause that explains the others, and more for a symptom."""
        return 1


def _as_written(terms: list[Term], categories: tuple[str, ...]) -> str:
    """One term, or those of one random effect."""

    def spelled(variable: Variable) -> str:
        text = in_formula(variable.text) if variable.source == "column" else variable.text
        is_code = variable.categorical and variable.source == "column" and variable.text not in categories
        return f"C({text})" if is_code else text

    return f"({effect_spelling(terms, spelled)})" if terms[0].pooled else ":".join(map(spelled, terms[0].variables))


def column_of(finding: Finding) -> str:
    return repr(short_label(finding.details.get("column", ""), 60))


def fifth_of(finding: Finding) -> str:
    return FIFTHS[finding.details.get("fifth", 0)]


def in_formula(name: str) -> str:
    return name if name.isidentifier() or "(" in name else f"`{name}`"


def as_formula(text: str) -> str:
    return either(f"the formula {text!r}", f"--formula {printable(shlex.quote(text))}")


def use_family(name: str, because: str) -> str:
    return Remedy(f"Use {option('family', name)}, {because}.", family=name)


def use_modifier(context: Context, name: str, value: Any, because: str) -> str:
    """``because`` completes "..., which"."""
    options = {"family": context.family.name} | context.family.modifiers | {name: value}
    return Remedy(f"Give {option(name, value)}, which {because}.", **options)
