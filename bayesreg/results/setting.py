"""What a result remembers of its model, without the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg import arguments
from bayesreg.arguments import Array
from bayesreg.data.encoding import Encoding, Unseen
from bayesreg.data.frames import Frame, column_gaps, describe_gaps, is_frame
from bayesreg.data.matrices import Matrix
from bayesreg.families import Family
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

    def read_rows(self, X: Any, offset: Any) -> tuple[Matrix, Array]:
        """New rows and their offsets, checked. Levels that training did not have add the prior's centre to those."""
        return self.read_with_unseen(X, offset)[:2]

    def read_with_unseen(self, X: Any, offset: Any) -> tuple[Matrix, Array, Unseen | None]:
        matrix, unseen = self.encoding.read(X)
        offset = arguments.row_values("offset", self._offset(X, offset), matrix.shape[0])
        if unseen is not None:
            offset = offset + unseen.matrix @ np.array([self.encoding.terms[place].center for place in unseen.terms])
        return matrix, offset, unseen

    def _offset(self, X: Any, offset: Any) -> Any:
        name = self.encoding.offset if offset is None else offset
        if isinstance(name, str):
            if not is_frame(X) or name not in (frame := Frame.of(X)).labels:
                raise ValueError(f"X lacks the offset's column {name!r}; add it, or give offset= (0 for none)")
            if gaps := describe_gaps(column_gaps(frame, [name])):
                raise ValueError(f"the offset's {gaps}; fill or drop those rows")
            return frame.numbers(name)
        if offset is None and self.has_offset:
            raise ValueError("the model was fitted with an offset, so predictions need offset= too (0 for none)")
        return 0 if offset is None else offset

    def centers_and_factors(self) -> tuple[Array, Array]:
        return self.prior._columns(self.encoding.count)

    def row_labels(self) -> list[str]:
        """Of a table with the intercept first."""
        return ["intercept"] * self.has_intercept + list(self.encoding.names)

    def with_intercept(self, intercept: Any, coef: Array) -> Array:
        """Values in the order of ``row_labels``."""
        return np.concatenate([[intercept], coef]) if self.has_intercept else coef
