"""A fit's coefficients in a few figures each."""

from typing import TYPE_CHECKING

import numpy as np

from bayesreg import arguments
from bayesreg.analysis.draws import describe, in_blocks
from bayesreg.arguments import Array
from bayesreg.core.capabilities import Capability
from bayesreg.records import ModeRecord, PosteriorRecord

if TYPE_CHECKING:
    import pandas as pd


def mode_summary(mode: ModeRecord) -> "pd.DataFrame":
    import pandas as pd

    setting = mode.setting
    columns = {
        "mode": setting.with_intercept(mode.intercept, mode.coef),
        "exact_zero": setting.with_intercept(False, mode.removed()),
    }
    return pd.DataFrame(columns, index=pd.Index(setting.row_labels(), name="feature"))


def statistics_of(posterior: PosteriorRecord, prob: float) -> dict[str, Array]:
    """The columns of ``summary`` that describe the draws, in the order of the posterior's labels."""
    coef, intercept = (
        each.reshape(len(each), each[0].size) for each in (posterior.flat.coef, posterior.flat.intercept)
    )
    blocks = [intercept.T] * posterior.setting.has_intercept + list(in_blocks(coef.T))
    blocks += [draws.reshape(1, -1) for draws in posterior.scales.values()]
    columns = describe(blocks, arguments.probability("prob", prob))
    if posterior.moments is not None:
        rows = posterior.setting.coefficient_rows
        columns["mean"][rows], columns["sd"][rows], columns["p_positive"][rows] = map(np.ravel, posterior.moments[:3])
    return columns


def inclusion_of(posterior: PosteriorRecord) -> Array | None:
    if Capability.POINT_MASS not in posterior.setting.prior.offers:
        return None
    if posterior.moments is not None:
        return posterior.moments.nonzero.copy()
    return np.mean(posterior.flat.coef != posterior.setting.centers_and_factors()[0], axis=0)


def posterior_summary(posterior: PosteriorRecord, prob: float) -> "pd.DataFrame":
    import pandas as pd

    setting, run = posterior.setting, posterior.run
    columns = statistics_of(posterior, prob) | {"ess_bulk": run.ess, "r_hat": run.rhat}
    if (inclusion := inclusion_of(posterior)) is not None:
        columns["inclusion"] = np.append(setting.with_intercept(1.0, inclusion), [np.nan] * len(posterior.scales))
    if run.ess_tail is not None:  # A file saved without it summarises as it did then.
        columns["ess_tail"] = run.ess_tail
    return pd.DataFrame(columns, index=pd.Index(posterior.labels(), name="parameter"))
