"""A fit's coefficients in a few figures each."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bayesreg.analysis.draws import describe, in_blocks
from bayesreg.core.capabilities import Capability
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array

if TYPE_CHECKING:
    import pandas as pd

    from bayesreg.results.mode import Mode
    from bayesreg.results.posterior import Posterior


def mode_summary(mode: Mode) -> pd.DataFrame:
    import pandas as pd

    training = mode.training
    thresholds = [each for row in training.family.parameters for each in row.elements if training.family.has_thresholds]
    columns = {
        "mode": np.append(training.with_intercept(mode.intercept, mode.coef), [row.value for row in thresholds]),
        "exact_zero": np.pad(training.with_intercept(False, mode.removed), (0, len(thresholds))),
    }
    labels = training.row_labels() + [training.encoding.apart(row.name) for row in thresholds]
    return pd.DataFrame(columns, index=pd.Index(labels, name="feature"))


def statistics_of(posterior: Posterior, prob: float) -> dict[str, Array]:
    """The columns of ``summary`` that describe the draws, in the order of the posterior's labels."""
    coef, intercept = (
        each.reshape(len(each), each[0].size) for each in (posterior.flat.coef, posterior.flat.intercept)
    )
    blocks = [intercept.T] * posterior.training.has_intercept + list(in_blocks(coef.T))
    blocks += [draws.reshape(1, -1) for draws in posterior.scales.values()]
    columns = describe(blocks, arguments.probability("prob", prob))
    if posterior.moments is not None:
        rows = posterior.training.coefficient_rows
        columns["mean"][rows], columns["sd"][rows], columns["p_positive"][rows] = map(np.ravel, posterior.moments[:3])
    return columns


def inclusion_of(posterior: Posterior) -> Array | None:
    if Capability.POINT_MASS not in posterior.training.prior.offers:
        return None
    if posterior.moments is not None:
        return posterior.moments.nonzero.copy()
    return np.mean(posterior.flat.coef != posterior.training.centers_and_factors()[0], axis=0)


def posterior_summary(posterior: Posterior, prob: float) -> pd.DataFrame:
    import pandas as pd

    training, run = posterior.training, posterior.run
    columns = statistics_of(posterior, prob) | {"ess_bulk": run.ess, "r_hat": run.rhat}
    if (inclusion := inclusion_of(posterior)) is not None:
        columns["inclusion"] = np.append(training.with_intercept(1.0, inclusion), [np.nan] * len(posterior.scales))
    if run.ess_tail is not None:  # A file saved without it summarises as it did then.
        columns["ess_tail"] = run.ess_tail
    return pd.DataFrame(columns, index=pd.Index(posterior.labels, name="parameter"))
