"""What a fit keeps of its training rows."""

from functools import cached_property
from typing import Any

import numpy as np

from bayesreg.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.partitioned import PartitionedDataset
from bayesreg.inputs.profile import Profile, profile_of_rows
from bayesreg.inputs.sources import sources_of


def training_profile(data: Dataset | PartitionedDataset) -> Profile:
    if isinstance(data, Dataset):
        return profile_of_rows(data.weighted_rows())
    profile = data.summary.profile or profile_of_rows(data.sample)
    return profile._replace(levels=data.encoding.ordered(profile.levels))


class Training:
    """The training rows, if they are at hand, and their profile. A pickle keeps only the profile."""

    def __init__(self, data: Dataset | PartitionedDataset | None, profile: Profile | None = None) -> None:
        self.data = data
        self._ranges: tuple[Array, Array, Array] | None = None
        if data is None:
            self.__dict__["profile"] = profile

    @cached_property
    def profile(self) -> Profile | None:
        assert self.data is not None
        return training_profile(self.data)

    def ranges(self, encoding: Encoding) -> tuple[Array, Array, Array]:
        """The features that are the user's own numbers and vary, and their least and greatest values."""
        if self._ranges is None:
            numeric = [source for source in sources_of(encoding) if not source.categorical]
            low, high = np.zeros((2, len(numeric))) if self.profile is None else self.profile.numbers[:, 2:4].T
            kept = np.array([source.plain for source in numeric], dtype=bool) & (low < high)
            self._ranges = np.array([source.place for source in numeric], dtype=int)[kept], low[kept], high[kept]
        return self._ranges

    def __reduce__(self) -> Any:
        return Training, (None, self.profile)
