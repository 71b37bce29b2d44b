"""A prior's penalty beside its density, typeset."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayesreg.priors.provenance import Scaling
from bayesreg.rendering.markdown import braced, paragraphs, side_by_side, verbatim

if TYPE_CHECKING:
    from bayesreg.priors.base import Prior


class Latex(NamedTuple):
    """In terms of the variables that the prior acts on. One is written u_j or u_g, and all of them together u_*."""

    penalty: str = r"\operatorname{penalty}(u_*)"
    density: str = r"p(u_*) \propto e^{-\operatorname{penalty}(u_*)}"
    symbols: Mapping[str, str] = {}  # For the strengths and other arguments, by their names.
    remark: str = ""
    variable: str = ""  # What u_j is, if it is not simply a coefficient's distance from its centre.


FLAT = Latex("0", r"p(u_*) \propto 1")


def latex_of(prior: Prior) -> Latex:
    """Where u is the coefficient itself, it is written w."""
    latex = FLAT if prior.is_flat else prior.latex
    distance = "w_j" if isinstance(prior.center, float) and prior.center == 0 else "(w_j - c_j)"
    is_scaled = prior.provenance.scaling not in (None, Scaling.NONE)
    variable = latex.variable.replace("w_j", distance) or (rf"\mathrm{{sd}}_j \, {distance}" if is_scaled else distance)
    letter = "w" if variable == "w_j" or prior.is_flat else "u"
    penalty, density, remark = (
        text.replace("u_*", letter).replace("u_", f"{letter}_") for text in (latex.penalty, latex.density, latex.remark)
    )
    return Latex(penalty, density, latex.symbols, remark, "" if letter == "w" else variable)


def prior_markdown(prior: Prior, has_sigma: bool = True) -> str:
    """``has_sigma`` is False for a family without a dispersion, where the units make no difference."""
    parts = []
    for title, part in prior.titled_parts():
        latex = latex_of(part)
        formulas = side_by_side(braced(latex.penalty, "penalty"), braced(latex.density, "prior density"))
        parts += [verbatim(title), formulas, " ".join(_explanations(part, latex, has_sigma))]
    return paragraphs(*parts)


def _explanations(prior: Prior, latex: Latex, has_sigma: bool) -> Iterator[str]:
    if prior.is_flat:
        return
    values = {row.name: None if row.learned else row.value for row in prior.strengths}
    for name, symbol in latex.symbols.items():
        yield f"${symbol}$ is `{name}`, {_value(values.get(name, getattr(prior, name, None)))}."
    if latex.variable:
        yield f"$u_j = {latex.variable}$."
    if "c_j" in latex.variable:
        yield "$c$ is `center`."
    if "{sd}_j" in latex.variable:
        yield r"$\mathrm{sd}_j$ is the column's standard deviation, or 1 for a level."
    if latex.remark:
        yield latex.remark
    inner = getattr(prior, "prior", prior)
    if not isinstance(inner.factor, float) or inner.factor != 1:
        yield "Each term of the penalty is multiplied by its `factor`."
    if inner.given.keys() & {"lower", "upper"}:
        yield "The density is cut off at `lower` and `upper`, and rescaled."
    if has_sigma and prior.units != "absolute":
        effect = (
            r"the penalty is divided by $\sigma^2$" if prior.units == "penalty" else r"coefficients are in $\sigma$s"
        )
        yield rf"That density is at a noise level $\sigma$ of 1. At another, {effect}."


def _value(value: Any) -> str:
    if isinstance(value, float | int | np.floating):
        return f"here {value:.4g}"
    return "which is learned" if value is None else "which is a variable"
