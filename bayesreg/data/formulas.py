"""Formulas. formulaic splits the text into terms; ``expressions`` alone works them out."""

from dataclasses import dataclass
from typing import Any

from bayesreg.data.expressions import Expression
from bayesreg.data.frames import Frame, is_frame
from bayesreg.data.terms import Term, Variable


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
        if not isinstance(text, str):
            raise TypeError(f"formula must be text such as 'y ~ a + b', got {text!r}")
        if not is_frame(data):
            raise TypeError(f"data must be a pandas or Polars data frame, got {type(data).__name__}")
        frame = Frame.of(data)
        left, right = _sides(text, [name for name in frame.labels if name not in reserved])
        if len(left) != 1 or len(left[0].factors) != 1:
            raise ValueError(f"formula={text!r} needs one response to the left of ~")
        response = _variable(left[0].factors[0])
        kept = [term for term in right if not _is_intercept(term)]
        terms = tuple(Term(tuple(map(_variable, term.factors))) for term in kept)
        return cls(frame, response, terms, len(kept) < len(right))


def _sides(text: str, available: list[str]) -> tuple[list[Any], list[Any]]:
    import formulaic
    from formulaic.errors import FormulaicError

    try:
        parsed: Any = formulaic.Formula(text, _context={"__formulaic_variables_available__": available})
    except (FormulaicError, SyntaxError) as error:
        raise ValueError(f"formula={text!r} cannot be read: {str(error).splitlines()[0]}") from None
    left, right = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
    if not isinstance(left, formulaic.SimpleFormula) or not isinstance(right, formulaic.SimpleFormula):
        raise ValueError(f"formula={text!r} must have the form 'y ~ a + b', with one ~ and no |")
    return list(left), list(right)


def _is_intercept(term: Any) -> bool:
    return [(factor.expr, factor.eval_method.value) for factor in term.factors] == [("1", "literal")]


def _variable(factor: Any) -> Variable:
    if factor.eval_method.value == "lookup":
        return Variable(factor.expr)
    expression = Expression(factor.expr)
    if expression.column is not None:
        return Variable(expression.column, categorical=expression.categorical)
    return Variable(factor.expr, "expression")
