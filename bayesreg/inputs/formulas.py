"""Formulas. formulaic splits the text into terms; ``expressions`` alone works them out."""

import keyword
from dataclasses import dataclass, replace
from typing import Any

from bayesreg.inputs.expressions import Expression, guard_keywords, unguarded
from bayesreg.inputs.formula_checks import check_right_side, tokens_of
from bayesreg.inputs.frames import KINDS, Frame, is_frame, refuse_lazy_frame
from bayesreg.inputs.random_effects import RandomEffect, split_random_effects
from bayesreg.inputs.rows import example_of, is_in_parts
from bayesreg.inputs.terms import Term, Variable
from bayesreg.messages.labels import listing


@dataclass(frozen=True)
class Formula:
    """A parsed formula with its frame. It takes the place of X, and holds y."""

    frame: Frame
    response: Variable
    terms: tuple[Term, ...]
    intercept: bool
    parts: Any = None  # The table, if it is on Dask. The frame then shows only its columns.

    @classmethod
    def parse(cls, text: str, data: Any, reserved: list[str]) -> "Formula":
        """A dot stands for every column but the response's, the random effects' groups and the ``reserved``."""
        from formulaic.errors import FormulaicError

        if not isinstance(text, str):
            raise TypeError(f"formula must be text such as 'y ~ a + b', got {text!r}")
        parts, data = (data, example_of(data)) if is_in_parts(data) else (None, data)
        refuse_lazy_frame("data", data)
        if not is_frame(data):
            raise TypeError(f"data must be {KINDS}, got {type(data).__name__}")
        frame = Frame(data)
        fixed, effects = split_random_effects(text)
        groups = [name for effect in effects for names in effect.groups for name in names]
        try:
            response, right = _sides(fixed, frame, reserved + groups)
            pooled = [term for effect in effects for term in _pooled_terms(effect, fixed.partition("~")[0], frame)]
        except (FormulaicError, SyntaxError) as error:
            raise ValueError(f"formula={text!r} cannot be read: {str(error).splitlines()[0]}{_hint(text)}") from None
        kept = [term for term in right if not _is_intercept(term)]
        if not right and not pooled:
            raise ValueError(f"formula={text!r} leaves nothing to fit; add a column, or keep the intercept")
        ordinary = [Term(tuple(map(_variable, term.factors))) for term in kept]
        terms = (*ordinary, *(_apart_from(ordinary, term, frame) for term in pooled))
        _refuse_clashes(terms)
        _refuse_leak(text, response, terms)
        return cls(frame, response, terms, len(kept) < len(right), parts)


def further_terms(frame: Frame, predictor: str, formula: str, reserved: list[str]) -> tuple[Term, ...]:
    """Those of one of a family's further predictors, with its intercept first."""
    if not isinstance(formula, str) or not formula.lstrip().startswith("~"):
        raise ValueError(f"{predictor}={formula!r} must be a formula with no left side, such as '~ x' or '~ 1'")
    # The parser wants a response. Only the columns' names and types are read here, so any further column will do.
    stand_in = max(frame.labels, key=len) + "_"
    parsed = Formula.parse(f"`{stand_in}` {formula}", frame.with_blank_column(stand_in), reserved)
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
    response = _variable(left.to_factor())
    named = (_variable(token.to_factor()) for token in tokens_of(tree) if token.kind.value != "value")
    if absent := [name for name in dict.fromkeys(n for v in named for n in v.columns) if name not in frame.labels]:
        raise ValueError(f"the data have no column {listing(absent)}; they have {listing(list(frame.labels), 10)}")
    left_out = {*reserved, *response.columns}
    check_right_side(text, right, frame, left_out)
    available = [name for name in frame.labels if name not in left_out]
    parsed: Any = formulaic.Formula(guarded, _context={"__formulaic_variables_available__": available})
    return response, list(parsed.rhs)


def _pooled_terms(effect: RandomEffect, left: str, frame: Frame) -> list[Term]:
    """One for the intercept and each slope, in each set of groups."""
    right = _sides(f"{left} ~ {effect.slopes}", frame, [])[1]
    slopes = [() if _is_intercept(term) else tuple(map(_variable, term.factors)) for term in right]
    for variable in (variable for slope in slopes for variable in slope if _is_category(variable, frame)):
        groups = ":".join(effect.groups[-1])
        raise ValueError(
            f"{effect.text} gives each level of {variable.text!r} its own variance and correlations, and correlated "
            f"random effects are not available. For one variance, write (1 | {groups}) + (1 | {groups}:"
            f"{variable.columns[0]}); for a level's own, write (0 + I({variable.columns[0]} == 'level') | {groups})"
        )
    if len(slopes) > 1 and not effect.independent:
        raise ValueError(
            f"{effect.text} asks for correlated random effects, which are not available; for independent ones write "
            f"{effect.text.replace('|', '||')}. Leave the slope's column as it is: moving its 0 changes what the other "
            "terms mean"
        )
    if not slopes:
        raise ValueError(f"{effect.text} has nothing that varies; for an intercept write (1 | g)")
    return [
        Term((*slope, *(Variable(name, categorical=True) for name in names)), pooled=True)
        for names in effect.groups
        for slope in slopes
    ]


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
        plain = name.isidentifier() and not keyword.iskeyword(name)
        return Variable(f"C({name})" if plain else f"C(`{name}`)", "expression", categorical=True)

    variables = (as_groups(v.text) if v.categorical and v.text in numbers else v for v in pooled.variables)
    return replace(pooled, variables=tuple(variables))


def _refuse_clashes(terms: tuple[Term, ...]) -> None:
    seen: dict[frozenset[str], Term] = {}
    for term in terms:
        if len(term.variables) > 1 and any(replace(term, variables=(each,)).is_smooth for each in term.variables):
            raise ValueError(
                f"a smooth term stands alone, and cannot be part of {term.name!r}; for a curve in each group, write "
                "g * bs(x, df=5)"
            )
        other = seen.setdefault(frozenset(variable.text for variable in term.variables), term)
        if other is not term and term.pooled:
            twice = "a random effect twice" if other.pooled else "both an ordinary term and a random effect"
            remedy = "; (x || g) has the intercept already, and (0 + x | g) has not" if other.pooled else ""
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


def _variable(factor: Any) -> Variable:
    if factor.eval_method.value == "lookup":
        return Variable(factor.expr)
    expression = Expression(unguarded(factor.expr))
    if expression.column is not None:
        return Variable(expression.column, categorical=expression.categorical)
    return Variable(expression.text, "expression")
