"""Whether one penalty means about the same for every column."""

import numpy as np

from bayesreg.alerts import ModelWarning, warn
from bayesreg.arguments import Array
from bayesreg.data.dataset import Dataset
from bayesreg.data.partitioned import PartitionedDataset

_LOPSIDED = 50  # A ratio of standard deviations.


def warn_if_lopsided(data: Dataset | PartitionedDataset, factor: Array) -> None:
    """For a model that does not standardise."""
    mean, variance, _ = data.weighted_rows().column_moments()
    with np.errstate(all="ignore"):
        binary = np.isclose(variance, mean * (1 - mean), rtol=1e-6, atol=0)  # As for every column of 0s and 1s.
    judged = np.flatnonzero((factor > 0) & (variance > 0) & np.isfinite(variance) & ~binary & ~data.encoding.indicators)
    if judged.size < 2:
        return
    sd = np.sqrt(variance[judged])
    # Factors in proportion to the sd or the variance are standardising by hand.
    if min(np.ptp(np.log(sd) - power * np.log(factor[judged])) for power in (0, 0.5, 1)) > np.log(_LOPSIDED):
        names = data.encoding.names
        wide, narrow = names[judged[sd.argmax()]], names[judged[sd.argmin()]]
        warn(
            f"The penalty is lopsided: column {wide!r} has {sd.max() / sd.min():,.0f} times the standard deviation of "
            f"{narrow!r}, so its effect is shrunk far less. Give standardize=True, or rescale the columns.",
            ModelWarning,
        )
