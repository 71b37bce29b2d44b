"""Markdown with typeset maths, which is what notebooks show for a prior or a model."""

import re

from bayesreg.messages.labels import printable


def verbatim(text: str) -> str:
    """As a code span, where neither Markdown nor MathJax reads anything. Its fence outruns any backticks inside."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {printable(text)} {fence}"


def side_by_side(*formulas: str) -> str:
    return "$$\n" + r" \qquad\quad ".join(formulas) + "\n$$"


def braced(formula: str, label: str) -> str:
    return rf"\underbrace{{{formula}}}_{{\text{{{label}}}}}"


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
