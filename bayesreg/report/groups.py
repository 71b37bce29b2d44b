"""Random effects as sentences: how far the groups lie from the average one."""

import numpy as np

from bayesreg.analysis.effects.table import Fitted
from bayesreg.rendering.numbers import rounded
from bayesreg.rendering.words import Words, name, words


def group_sentences(fit: Fitted) -> list[Words]:
    training, draws, found = fit.training, fit.draws or fit.mode, []
    encoding, unit = training.encoding, training.family.response.words.coefficient_unit
    unit = unit or (f"the {training.family.link.scale} of the mean" if training.family.link.gives_ratios else "")
    is_relative = training.family.link.is_exponential and training.family.mean_follows_link
    scale = "%" if is_relative else f" in {unit}" if unit else ""

    def shown(value: float, beside: float = 0) -> str:
        return rounded(100 * np.expm1(value), 100 * beside) if is_relative else rounded(value, beside)

    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        if not term.pooled or draws is None:
            continue
        groups = words(f"The {len(term.cells):,} levels of ", name(":".join(each.text for each in term.categories)))
        # Averaging the squares over the draws undoes the shrinkage of each level's own estimate.
        sd = float(np.sqrt(np.mean(draws.coef[..., span] ** 2)))
        slope = ":".join(each.text for each in term.variables if not each.categorical)
        if not slope:
            found.append(words(groups, f" typically lie {shown(sd)}{scale} above or below the average one."))
        elif term.prefix + slope in encoding.names and not training.coef_classes:
            own = draws.coef[:, span].mean(axis=0) + draws.coef[:, encoding.names.index(term.prefix + slope)].mean()
            low, high = (shown(end, np.ptp(own)) for end in (own.min(), own.max()))
            found.append(
                words(
                    groups, " have their own slopes of ", name(slope), f", from {low} to {high}{scale} for each unit."
                )
            )
        else:
            found.append(
                words(groups, " have slopes of ", name(slope), f" that typically differ by {shown(sd)}{scale}.")
            )
    return found
