"""The standard deviation of each random effect."""

import math

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.labels import short_label
from bayesreg.records import FitRecord, ModeRecord


def spread_lines(fit: FitRecord) -> list[str]:
    """One for each term that is under a normal prior, as in "sd between the 18 levels of Subject: 25.5 (15 to 39)"."""
    encoding, prior = fit.setting.encoding, fit.prior if isinstance(fit, ModeRecord) else fit.setting.prior
    blocks, lines = prior.blocks(encoding.count), []
    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        block = next(each for each in blocks if span.start in each.columns) if term.pooled else None
        if (
            block is None
            or block.prior.is_flat
            or not {Capability.NORMAL, Capability.INDEPENDENT} <= block.prior.offers
        ):
            continue
        (row,), sigma, unit = block.prior.strengths, fit.sigma, ""
        if isinstance(fit, ModeRecord) and math.isnan(sigma):
            sigma, unit = 1.0, " times sigma"
        l2 = fit.scales[block.named(row.name)].ravel() if row.learned else row.value  # type: ignore[union-attr]
        sd = np.atleast_1d((term.factor * l2 / sigma**row.sigma_power) ** -0.5)
        middle, low, high = np.quantile(sd, [0.5, 0.025, 0.975])
        slope = ":".join(variable.text for variable in term.variables if variable not in term.categories)
        groups = ":".join(variable.text for variable in term.categories)
        lines.append(
            f"sd {f'of the slope of {short_label(slope)} ' * bool(slope)}between the {len(term.cells):,} levels of "
            f"{short_label(groups)}: {middle:.3g}{unit}{f' (95% interval {low:.3g} to {high:.3g})' * bool(low < high)}"
        )
    return lines
