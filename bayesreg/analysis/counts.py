"""Rates with their exposures as weights, restated as the counts that were observed."""

from dataclasses import replace

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.inputs.dataset import Dataset
from bayesreg.messages.front_end import row
from bayesreg.responses import is_whole


def as_counts(data: Dataset) -> Dataset:
    """The same likelihood, with log(exposure) in the offset, so that every weight counts copies or trials."""
    if not data.family.response.has_exposures:
        return data
    count, exposure, copies = data.tally()
    if (exposure == 1).all():
        return data
    return replace(data, y=count, weights=copies, offset=data.offset_or_zeros + np.log(exposure))


def warn_if_uncounted(data: Dataset, purpose: str) -> None:
    """For a ``purpose`` that needs the probability of each count, and not only the shape of the likelihood."""
    if not data.family.response.has_exposures:
        return
    count, _, copies = data.tally()
    if (broken := ~is_whole(count) & (copies > 0)).any():
        events = data.y * data.copy_weights
        i = int(np.argmax(np.abs(events - np.round(events)) + 1e-9 * broken))
        warn(
            f"{purpose} needs counts, but neither y nor y times its weight is whole throughout ({row(i)} has "
            f"{data.y[i]:.6g} times {data.copy_weights[i]:.6g}). Each y is taken as a count of its own and its "
            "weight as copies, which is wrong for rates. Give the counts as y, with log(exposure) as the offset.",
            ModelWarning,
        )
