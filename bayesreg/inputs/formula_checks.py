"""Formulas that parse, but mean something else than their writer did, or have too many terms to expand.

Outside I(), the operators of a formula act on sets of terms, not on numbers: x**2 and x*x are both just x.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from bayesreg.alerts import ModelWarning, warn
from bayesreg.guards.limits import MOST_POWER_PRODUCTS, MOST_TERMS, require_at_most
from bayesreg.inputs.expressions import Expression
from bayesreg.inputs.frames import Frame

Terms = set[frozenset[str]]
_INTERCEPT = frozenset({"1"})


def _nodes(tree: Any) -> Iterator[Any]:
    """Operands before their operator. A sum of thousands of names is too deep a tree for recursion."""
    order, waiting = [], [tree]
    while waiting:
        order.append(node := waiting.pop())
        waiting += getattr(node, "args", ())
    return reversed(order)


def tokens_of(tree: Any) -> Iterator[Any]:
    return (node for node in _nodes(tree) if not hasattr(node, "operator"))


def check_right_side(text: str, tree: Any, frame: Frame, left_out: set[str]) -> None:
    """``tree`` is formulaic's. A dot in it stands for the frame's columns but those ``left_out``."""
    from formulaic.parser.algos import tokenize

    for token in tokenize(text):  # As typed: the tree has lost the parentheses that Python finds redundant.
        if token.kind and token.kind.value == "python":
            Expression(token.token).refuse_loose_logic()
    stack: list[Terms] = []
    for node in _nodes(tree):
        if not hasattr(node, "operator"):
            stack.append({frozenset({node.token})})
        elif not node.args:
            stack.append({frozenset({name}) for name in frame.labels if name not in left_out})
        else:
            second, first = stack.pop(), stack.pop() if len(node.args) == 2 else set()
            if node.operator.symbol == "+":
                first |= second
            elif node.operator.symbol == "-":
                _warn_if_not_there(first, second, left_out)
                first -= second
            else:
                first = _product(text, node, first, second, frame)
            stack.append(first)


def _warn_if_not_there(terms: Terms, removed: Terms, left_out: set[str]) -> None:
    if idle := {term for term in removed - terms - {_INTERCEPT} if not term <= left_out}:
        warn(
            f"The formula removes {_spell(idle)}, which is not among the terms before it, so nothing is removed. "
            "Spell it as it was added; for a difference of two columns, write I(a - b).",
            ModelWarning,
        )


def _product(text: str, node: Any, first: Terms, second: Terms, frame: Frame) -> Terms:
    symbol = node.operator.symbol
    if symbol in "|~":
        raise ValueError(f"formula={text!r} must have the form 'y ~ a + b', with one ~, and | only as in (1 | g)")
    spelled = f"{_spell(first)} {symbol} {_spell(second)}"
    constants = [arg.token for arg in node.args if not hasattr(arg, "operator") and arg.kind.value == "value"]
    if symbol in ("**", "^"):
        return _power(first, constants[-1] if constants else "", spelled)
    if set(constants) - {"1"} or (first == second and len(first) == 1):
        raise _not_arithmetic(spelled)
    if symbol == "/" and _is_quantity(first, frame) and _is_quantity(second, frame):
        warn(
            f"In a formula, {spelled} means {_spell(first)} + {_spell(first)}:{_spell(second)}, one nested in the "
            f"other. For the ratio, write I({spelled}).",
            ModelWarning,
        )
    first, second = (second, first) if symbol == "in" else (first, second)
    parents = first if symbol in ("*", ":") else {frozenset().union(*first)}
    alone = set() if symbol == ":" else first | second if symbol == "*" else first
    _require_few(len(parents) * len(second) + len(alone), MOST_TERMS)
    return alone | {a | b for a in parents for b in second}


def _power(terms: Terms, exponent: str, spelled: str) -> Terms:
    """All interactions of up to so many of the terms."""
    if not exponent.isdecimal() or (len(terms) == 1 and int(exponent) != 1):
        raise _not_arithmetic(spelled)
    _require_few(len(terms) ** min(int(exponent), 64), MOST_POWER_PRODUCTS)
    sizes = range(1, min(int(exponent), len(terms)) + 1)
    _require_few(sum(math.comb(len(terms), size) for size in sizes), MOST_TERMS)
    return {frozenset().union(*some) for size in sizes for some in itertools.combinations(terms, size)}


def _is_quantity(terms: Terms, frame: Frame) -> bool:
    name = _spell(terms)
    return len(terms) == 1 and (frame.kind(name) == "number" if name in frame.labels else not name.startswith("C("))


def _spell(terms: Terms) -> str:
    names = sorted(":".join(sorted(term)) for term in itertools.islice(terms, 4))
    return names[0] if len(names) == 1 else f"({' + '.join(names + ['...'] * (len(terms) > 4))})"


def _not_arithmetic(spelled: str) -> ValueError:
    arithmetic = spelled.replace(" ^ ", " ** ").replace(" : ", " * ")
    return ValueError(
        f"in a formula, {spelled} combines terms and does no arithmetic (x**2 and x*x are both just x); "
        f"write I({arithmetic})"
    )


def _require_few(count: int, limit: int) -> None:
    remedy = "ask for fewer interactions, as in (a + b + c)**2 for all pairs"
    require_at_most("the number of terms that the formula multiplies out to", count, limit, remedy)
