"""Formulas. formulaic splits the text into terms; ``expressions`` alone works them out."""

import itertools
import keyword
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bayesreg.guards import limits
from bayesreg.inputs.computed import columns_behind
from bayesreg.inputs.expressions import Expression, guard_keywords, unguarded
from bayesreg.inputs.formula_checks import check_right_side, tokens_of
from bayesreg.inputs.frames import KINDS, Frame, is_frame, refuse_lazy_frame
from bayesreg.inputs.random_effects import RandomEffect, split_random_effects
from bayesreg.inputs.rows import example_of, is_in_parts
from bayesreg.inputs.terms import Term, Variable, level_order
from bayesreg.messages.labels import listing


@dataclass(frozen=True)
class Formula:
    """A parsed formula with its frame. It takes the place of X, and holds y."""

    frame: Frame
    response: Variable | None  # None if y is given apart.
    terms: tuple[Term, ...]
    intercept: bool
    parts: Any = None  # The table, if it is on Dask. The frame then shows only its columns.

    @classmethod
    def parse(cls, text: str, data: Any, reserved: list[str]) -> "Formula":
        """A dot stands for every column but the response's, the random effects' groups and the ``reserved``."""
        from formulaic.errors import FormulaicError

        if not isinstance(text, str):
            raise TypeError(f"formula must be text such as 'y ~ a + b', got {text!r}")
        frame, parts = _frame_and_parts(data)
        reserved = [column for name in reserved for column in columns_behind(name, frame.labels)]
        fixed, effects = split_random_effects(text)
        groups = [name for effect in effects for names in effect.groups for name in names]
        try:
            response, right = _sides(fixed, frame, reserved + groups)
            numbers = itertools.count(1)
            pooled = [term for each in effects for term in _pooled_terms(each, fixed.partition("~")[0], frame, numbers)]
        except (FormulaicError, SyntaxError) as error:
            raise ValueError(f"formula={text!r} cannot be read: {str(error).splitlines()[0]}{_hint(text)}") from None
        kept = [term for term in right if not _is_intercept(term)]
        if not right and not pooled:
            raise ValueError(f"formula={text!r} leaves nothing to fit; add a column, or keep the intercept")
        ordinary = [Term(_variables(term.factors)) for term in kept]
        terms = (*ordinary, *(_apart_from(ordinary, term, frame) for term in pooled))
        _refuse_clashes(terms, frame)
        _refuse_leak(text, response, terms)
        return cls(frame, response, terms, len(kept) < len(right), parts)

    @classmethod
    def of_terms(cls, data: Any, response: str | None, terms: Sequence[Term], intercept: bool) -> "Formula":
        """``response`` is a column's name, or the text of an expression."""
        frame, parts = _frame_and_parts(data)
        is_column = response in frame.labels or not re.fullmatch(r"[\w.]+\(.*\)", response or "", re.DOTALL)
        variable = None if response is None else Variable(response, "column" if is_column else "expression")
        return cls(frame, variable, tuple(terms), intercept, parts)


def _frame_and_parts(data: Any) -> tuple[Frame, Any]:
    parts, data = (data, example_of(data)) if is_in_parts(data) else (None, data)
    refuse_lazy_frame("data", data)
    if not is_frame(data):
        raise TypeError(f"data must be {KINDS}, got {type(data).__name__}")
    return Frame(data), parts


def further_terms(frame: Frame, predictor: str, formula: str, reserved: list[str]) -> tuple[Term, ...]:
    """Those of one of a family's further predictors, with its intercept first."""
    if not formula.lstrip().startswith("~"):
        raise ValueError(f"{predictor}={formula!r} must be a formula with no left side, such as '~ x' or '~ 1'")
    # The parser wants a response. Only the columns' names and types are read here, so any further column will do.
    stand_in = max(frame.labels, key=len) + "_"
    try:
        parsed = Formula.parse(f"`{stand_in}` {formula}", frame.with_blank_column(stand_in), reserved)
    except ValueError as error:  # The user never wrote the stand-in.
        message = str(error).replace(f"`{stand_in}` ", "").replace(f", {stand_in!r}", "")
        raise ValueError(f"in {predictor}=, {message}") from None
    if not parsed.intercept:
        raise ValueError(f"{predictor}={formula!r} removes the intercept, which that predictor needs; keep it")
    return tuple(
        replace(term, predictor=predictor) for term in (Term((Variable("intercept", "constant"),)), *parsed.terms)
    )


def _hint(text: str) -> str:
    """For R's spellings that are not even Python's syntax."""
    return "; for a category, write C(x)" if "as.factor(" in text else ""


def _sides(text: str, frame: Frame, reserved: list[str]) -> tuple[Variable, list[Any]]:
    """The response, and formulaic's terms for the right side."""
    import formulaic
    from formulaic.parser import DefaultFormulaParser

    guarded = guard_keywords(text)
    tree: Any = DefaultFormulaParser().get_ast(guarded, context={})
    if (
        getattr(tree, "operator", None) is None
        or tree.operator.symbol != "~"
        or len(tree.args) != 2
        or text.rstrip()[-1] == "~"
    ):
        raise ValueError(f"formula={text!r} must have the form 'y ~ a + b', with one ~, and | only as in (1 | g)")
    left, right = tree.args
    if hasattr(left, "operator"):
        raise ValueError(
            f"formula={text!r} needs one response to the left of ~; for arithmetic there, write it inside I(), as in "
            "I(a - b)"
        )
    response = _variables([left.to_factor()])[0]
    named = _variables(token.to_factor() for token in tokens_of(tree) if token.kind.value != "value")
    if absent := [name for name in dict.fromkeys(n for v in named for n in v.columns) if name not in frame.labels]:
        raise ValueError(f"the data have no column {listing(absent)}; they have {listing(list(frame.labels), 10)}")
    left_out = {*reserved, *response.columns}
    check_right_side(text, right, frame, left_out)
    available = [name for name in frame.labels if name not in left_out]
    parsed: Any = formulaic.Formula(guarded, _context={"__formulaic_variables_available__": available})
    return response, list(parsed.rhs)


def _pooled_terms(effect: RandomEffect, left: str, frame: Frame, numbers: Iterator[int]) -> list[Term]:
    """One for the intercept and each slope, in each set of groups. Those that are correlated share a number."""
    right = _sides(f"{left} ~ {effect.slopes}", frame, [])[1]
    slopes, has_level = list[tuple[Variable, ...]](), any(map(_is_intercept, right))
    for term in right:
        variables = () if _is_intercept(term) else _variables(term.factors)
        each = [_indicators(v, frame, effect)[has_level:] if _is_category(v, frame) else [v] for v in variables]
        slopes += itertools.product(*each)
        has_level = has_level or any(_is_category(variable, frame) for variable in variables)
    if not slopes:
        raise ValueError(f"{effect.text} has nothing that varies; for an intercept write (1 | g)")
    may_be_several = len(slopes) > 1 or any(variable.source == "expression" for variable in slopes[0])
    terms = []
    for names in effect.groups:
        groups = tuple(Variable(name, categorical=True) for name in names)
        number = next(numbers) if may_be_several and not effect.independent else 0
        terms += [Term((*slope, *groups), pooled=True, effect=number) for slope in slopes]
    return terms


def _indicators(category: Variable, frame: Frame, effect: RandomEffect) -> list[Variable]:
    """A number for each of its levels, so that each has a variance of its own, as in lme4."""
    if category.source != "column" or not frame.rows:
        raise ValueError(
            f"the levels of {category.text} in {effect.text} are not known; write I(x == 'level') for each"
        )
    levels, name = (
        level_order(frame.levels(category.text).names, frame.listed_levels(category.text)),
        _quoted(category.text),
    )
    limits.require_at_most(f"{effect.text}, with {len(levels):,} slopes,", len(levels), limits.MOST_CORRELATED,
        f"for one variance, write (1 | g) + (1 | g:{name})")  # fmt: skip
    is_number = not frame.is_categorical(category.text)
    return [Variable(f"I({name} == {level if is_number else repr(level)})", "expression") for level in levels]


def _quoted(name: str) -> str:
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"


def _is_category(variable: Variable, frame: Frame) -> bool:
    if variable.source == "expression":
        return Expression(variable.text).categorical
    return variable.categorical or frame.kind(variable.text) in ("text", "category")


def _apart_from(ordinary: list[Term], pooled: Term, frame: Frame) -> Term:
    """In year + (1 | year) one column is both a number and a set of groups. The groups are then called C(year)."""
    texts = {variable.text for variable in pooled.variables}
    twin = next((term for term in ordinary if {variable.text for variable in term.variables} == texts), None)
    numbers = {variable.text for variable in twin.variables if not _is_category(variable, frame)} if twin else ()

    def as_groups(name: str) -> Variable:
        return Variable(f"C({_quoted(name)})", "expression", categorical=True)

    variables = (as_groups(v.text) if v.categorical and v.text in numbers else v for v in pooled.variables)
    return replace(pooled, variables=tuple(variables))


def _refuse_clashes(terms: tuple[Term, ...], frame: Frame) -> None:
    seen: dict[frozenset[str], Term] = {}
    for term in terms:
        if curves := [each.text for each in term.variables if Term((each,)).is_smooth]:
            if len(curves) > 1 or term.pooled:
                raise ValueError(f"{term.name!r} cannot be fitted; for a curve in each group, write s(x, by=g)")
            if any(_is_category(each, frame) for each in term.variables) and curves[0] in (t.name for t in terms):
                raise ValueError(
                    f"the curves of {term.name!r} hold all that {curves[0]} could, and the data cannot tell them "
                    f"apart; leave {curves[0]} out"
                )
        other = seen.setdefault(frozenset(variable.text for variable in term.variables), term)
        if other is not term and term.pooled:
            twice = "a random effect twice" if other.pooled else "both an ordinary term and a random effect"
            remedy = "; (x | g) has the intercept already, and (0 + x | g) has not" if other.pooled else ""
            raise ValueError(f"the formula has {term.name!r} as {twice}; leave one of them out{remedy}")


def _refuse_leak(text: str, response: Variable, terms: tuple[Term, ...]) -> None:
    """Part of a response may be a feature, as the baseline of a change is. All of it together predicts itself."""
    used = {name for term in terms for variable in term.variables for name in variable.columns}
    if used.issuperset(response.columns):
        raise ValueError(
            f"formula={text!r} uses the response {listing(list(dict.fromkeys(response.columns)))} as a feature too, "
            "so it would predict itself; remove it from the right of ~"
        )


def _is_intercept(term: Any) -> bool:
    return [(factor.expr, factor.eval_method.value) for factor in term.factors] == [("1", "literal")]


def _variables(factors: Iterable[Any]) -> tuple[Variable, ...]:
    """A smooth one comes first."""
    found = []
    for factor in factors:
        if factor.eval_method.value == "lookup":
            found.append(Variable(factor.expr))
            continue
        for each in Expression(unguarded(factor.expr)).factors:
            column = each.column
            found.append(
                Variable(each.text, "expression") if column is None else Variable(column, categorical=each.categorical)
            )
    return tuple(sorted(found, key=lambda variable: not Term((variable,)).is_smooth))
