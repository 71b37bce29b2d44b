"""Whether a cross-validation's choice was set by the end of its grid, and not by a least error."""

from typing import Any

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.messages.front_end import either
from bayesreg.records.draws import FlatDraws

_GAIN_IN_ERRORS, _GAIN_AS_SHARE = 0.2, 0.01  # Either is worth having. With few rows, standard errors are large.
_NEAR = 4  # As a ratio of strengths.
_CROWDED = 0.9  # Coefficients for each row.
_UNEXPLAINED = 0.05  # Of the deviance.


def still_improves(grid: Array, loss: Array, se: Array, best: int, trend: str, *, stronger: bool) -> str:
    """A sentence if the best strength is the weakest (or, with ``stronger``, the strongest) and more would be gained.

    Near no penalty, the loss is about linear in the strength; near an infinite one, in its inverse. The gain is that
    line carried on to 0, from the last doubling. So a curve that has levelled off passes, however fine the grid.
    """
    x = 1 / grid if stronger else grid
    if x[best] > x.min() or x.max() == x.min():
        return ""
    inner = np.argmin(np.where(x >= min(2 * x[best], x.max()), x, np.inf))
    gain = (loss[inner] - loss[best]) * x[best] / (x[inner] - x[best])
    if gain <= min(_GAIN_IN_ERRORS * se[best], _GAIN_AS_SHARE * abs(loss[best])):
        return ""
    end, way, power = ("strongest", "stronger", 1) if stronger else ("weakest", "weaker", -1)
    wider = [f"{grid[best] * 10.0 ** (power * k):.2g}" for k in range(4)]
    remedy = either(f"strengths=[{', '.join(wider)}]", f"--strengths {' '.join(wider)}, in the cv command")
    return (
        f"The held-out {trend} at the {end} strength tried, {grid[best]:.4g}, so the choice is the grid's "
        f"edge and not a minimum. Try {way} ones, as in {remedy}."
    )


def interpolates(data: Dataset, grid: Array, best: int, coef: Array, intercept: Any, nonzero: int) -> str:
    """A sentence if the best strength is about the weakest, and its fit passes through the rows.

    With as many coefficients as rows, the curve levels off there too, but at no least squares fit.
    """
    data = data.weighted_rows()
    if grid[best] >= min(_NEAR * grid.min(), grid.max()) or nonzero < _CROWDED * data.repeated_count:
        return ""
    if data.family.response.is_time or not data.family.mean_follows_link:  # Their errors have no known least value.
        return ""
    family, shares, offset = data.family, data.weights / data.weights.sum(), data.offset_or_zeros
    fits = (coef, intercept), (0 * coef, family.null_intercept(data.y, shares, offset))
    fitted, null = (
        shares
        @ (family.error(FlatDraws.at(data, *fit).predictors(data.X, offset)[0], data.y) - family.least_error(data.y))
        for fit in fits
    )
    if fitted > _UNEXPLAINED * null:
        return ""
    return (
        f"Cross-validation ended at the weak edge of its grid (strength {grid[best]:.4g}, in a grid down to "
        f"{grid.min():.4g}), where {nonzero:,} coefficients all but reproduce the {data.repeated_count:,} rows. Weaker "
        "strengths predict alike, so the data do not settle this one, and a posterior at it would be too sure of "
        f"itself. Use {either('one_se', 'the strength within one standard error')}, or leave the prior out and "
        f"{either('use sample()', 'use fit without --strength')}, which learns how sparse the effects are."
    )
