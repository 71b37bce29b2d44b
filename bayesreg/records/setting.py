"""What a result remembers of its model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesreg.arguments import Array
from bayesreg.families import Family
from bayesreg.inputs.arrays import Matrix
from bayesreg.inputs.encoding import Encoding, Unseen
from bayesreg.inputs.frames import is_frame
from bayesreg.inputs.novelty import warn_if_far, warn_of_novelty
from bayesreg.inputs.profile import Profile, Training, guessed_profile
from bayesreg.inputs.roles import at_prediction
from bayesreg.labels import short_label
from bayesreg.priors import Prior


@dataclass(frozen=True, eq=False)
class Setting:
    """``prior`` is the model's own; it acts on (coef - center) * ``sd``. ``classes`` is (other, event) or None."""

    family: Family
    encoding: Encoding
    classes: tuple[Any, Any] | None
    prior: Prior
    sd: Array
    column_variance: Array
    has_intercept: bool
    has_offset: bool
    rows: int
    total_weight: float
    response_sd: float
    partitioned: bool = False  # Whether X was a Dask array.
    training: Training = field(default_factory=lambda: Training(None))

    def read_rows(self, X: Any, offset: Any) -> tuple[Matrix, Array, Unseen | None]:
        """New rows and their offsets, checked. Levels that training did not have add the prior's centre to those."""
        matrix, unseen = self.encoding.read(X)
        offset = self.encoding.offset if offset is None else offset
        if offset is None and self.has_offset:
            raise ValueError("the model was fitted with an offset, so predictions need offset= too (0 for none)")
        offset = at_prediction(X, "offset", 0 if offset is None else offset, matrix.shape[0])
        if is_frame(X):
            warn_if_far(self.encoding, matrix, *self.training.ranges(self.encoding))
        if unseen is not None:
            warn_of_novelty(self.encoding, unseen)
            offset = offset + unseen.matrix @ np.array([self.encoding.terms[place].center for place in unseen.terms])
        return matrix, offset, unseen

    @property
    def profile(self) -> Profile:
        return self.training.profile or guessed_profile(self.encoding, self.column_variance)

    @property
    def references(self) -> dict[str, str]:
        """For each category, the level that the others are shown as differences from."""
        return self.profile.commonest() | self.encoding.references

    def centers_and_factors(self) -> tuple[Array, Array]:
        return self.prior.per_column(self.encoding.count)

    def row_labels(self) -> list[str]:
        """Of a table with the intercept first."""
        return ["intercept"] * self.has_intercept + list(self.encoding.names)

    def with_intercept(self, intercept: Any, coef: Array) -> Array:
        """Values in the order of ``row_labels``."""
        return np.concatenate([[intercept], coef]) if self.has_intercept else coef


def event_note(setting: Setting) -> str:
    """For a printout or title, as in ", event 'case'". Empty where y held numbers, which speak for themselves."""
    return "" if setting.classes is None else f", event {short_label(repr(setting.classes[1]), 40)}"
