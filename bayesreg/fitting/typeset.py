"""A model's objective beside its posterior, typeset."""

from bayesreg.fitting.specification import Specification
from bayesreg.priors.typeset import latex_of, prior_markdown
from bayesreg.rendering.markdown import braced, paragraphs, side_by_side, verbatim


def model_markdown(title: str, spec: Specification) -> str:
    """The objective is in penalty units, so that the posterior is always exp(-objective / sigma^2)."""
    family, priors = spec.data.family, [prior for _, prior in spec.prior.titled_parts()]
    times, over = (r"\sigma^2 ", r" / \sigma^2") if family.has_dispersion else ("", "")
    loss = "" if family.modifiers else family.latex_loss
    penalty = r"\text{that of each block}"
    if len(priors) == 1:
        penalty = latex_of(priors[0]).penalty
        if times and priors[0].units == "absolute" and not priors[0].is_flat:
            penalty = rf"{times}\Big({penalty}\Big)"
        elif times and priors[0].units == "noise":
            penalty = rf"{times}\Big({penalty}\Big)_{{w \,\to\, w / \sigma}}"
    objective = braced(loss or rf"-{times}\log p(y \mid \eta)", "loss") + " + " + braced(penalty, "penalty")
    likelihood, prior = (rf"e^{{-\text{{{name}}}{over}}}" for name in ("loss", "penalty"))
    posterior = rf"p(w \mid y) \propto {braced(likelihood, 'likelihood')} \; {braced(prior, 'prior')}"
    return paragraphs(
        verbatim(title),
        side_by_side(rf"\min_w \; {objective}", posterior),
        " ".join(_explanations(spec, bool(loss))),
        prior_markdown(spec.prior, family.has_dispersion),
    )


def _explanations(spec: Specification, shows_rows: bool) -> list[str]:
    family = spec.data.family
    sample = spec.data.sample
    terms = [r"\mathrm{offset}_i"] * (sample.offset is not None) + ["w_0"] * spec.intercept + [r"x_i^\top w"]
    lines = [rf"The linear predictor is $\eta_i = {' + '.join(terms)}$, with the {family.link.name} link."]
    if shows_rows and (sample.weights != 1).any():
        lines.append("Each row's loss is multiplied by its weight.")
    if family.has_dispersion:
        lines.append(r"$\sigma^2$ is the dispersion.")
    if spec.prior.has_mode:
        lines.append("The minimum on the left is the peak of the posterior on the right.")
    if spec.prior.is_learned:
        lines.append("Both are at given strengths. The draws average over those that are learned.")
    return lines
