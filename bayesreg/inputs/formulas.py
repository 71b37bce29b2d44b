"""Formulas. formulaic splits the text into terms; ``expressions`` alone works them out."""

import re
from dataclasses import dataclass
from typing import Any

from bayesreg.inputs.expressions import Expression
from bayesreg.inputs.formula_checks import check_right_side, tokens_of
from bayesreg.inputs.frames import KINDS, Frame, is_frame, refuse_lazy_frame
from bayesreg.inputs.terms import Term, Variable
from bayesreg.labels import listing


@dataclass(frozen=True)
class Formula:
    """A parsed formula with its frame. It takes the place of X, and holds y."""

    frame: Frame
    response: Variable
    terms: tuple[Term, ...]
    intercept: bool

    @classmethod
    def parse(cls, text: str, data: Any, reserved: list[str]) -> "Formula":
        """A dot stands for every column but the response's and the ``reserved``."""
        from formulaic.errors import FormulaicError

        if not isinstance(text, str):
            raise TypeError(f"formula must be text such as 'y ~ a + b', got {text!r}")
        refuse_lazy_frame("data", data)
        if not is_frame(data):
            raise TypeError(f"data must be {KINDS}, got {type(data).__name__}")
        frame = Frame(data)
        try:
            response, right = _sides(text, frame, reserved)
        except (FormulaicError, SyntaxError) as error:
            raise ValueError(f"formula={text!r} cannot be read: {str(error).splitlines()[0]}{_hint(text)}") from None
        kept = [term for term in right if not _is_intercept(term)]
        if not right:
            raise ValueError(f"formula={text!r} leaves nothing to fit; add a column, or keep the intercept")
        terms = tuple(Term(tuple(map(_variable, term.factors))) for term in kept)
        _refuse_leak(text, response, terms)
        return cls(frame, response, terms, len(kept) < len(right))


def _hint(text: str) -> str:
    """For R's spellings that are not even Python's syntax."""
    if re.search(r"\|\s*[\w`:.]+\s*\)", text):
        return " A formula has no | for random effects; C(g) gives each level of g a penalised effect."
    return "; for a category, write C(x)" if "as.factor(" in text else ""


def _sides(text: str, frame: Frame, reserved: list[str]) -> tuple[Variable, list[Any]]:
    """The response, and formulaic's terms for the right side."""
    import formulaic
    from formulaic.parser import DefaultFormulaParser

    tree: Any = DefaultFormulaParser().get_ast(text, context={})
    if (
        getattr(tree, "operator", None) is None
        or tree.operator.symbol != "~"
        or len(tree.args) != 2
        or text.rstrip()[-1] == "~"
    ):
        raise ValueError(f"formula={text!r} must have the form 'y ~ a + b', with one ~ and no |")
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
    parsed: Any = formulaic.Formula(text, _context={"__formulaic_variables_available__": available})
    return response, list(parsed.rhs)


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
    expression = Expression(factor.expr)
    if expression.column is not None:
        return Variable(expression.column, categorical=expression.categorical)
    return Variable(factor.expr, "expression")
