"""What every kind of design matrix Z offers to the algorithms."""

from typing import Protocol, Self

from bayesreg.arguments import Array
from bayesreg.families.base import RowLoss


class Columns(Protocol):
    """The compiled form of a design matrix. Loops over rows live inside these methods, where they vectorise."""

    def add_product(self, u: Array, out: Array) -> None:
        """out += Z u."""

    def scores(self, residual: Array, out: Array) -> None:
        """out = Z' residual."""

    def column_dot(self, j: int, residual: Array) -> float: ...

    def add_column(self, j: int, multiple: float, weights: Array, out: Array) -> None:
        """out += multiple * weights * column j."""

    def shift_by_column(self, j: int, multiple: float, out: Array) -> None:
        """out += multiple * column j."""

    def column_terms(
        self, j: int, shift: float, eta: Array, row_loss: RowLoss, y: Array, weights: Array
    ) -> tuple[float, float, float]:
        """At eta + shift * column j: the loss of the rows it touches, and its ``terms`` as a function of shift."""


class Design(Protocol):
    is_sparse: bool

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def entries(self) -> int:
        """How many numbers a pass over it touches."""

    @property
    def columns(self) -> Columns: ...

    def product(self, u: Array) -> Array:
        """Z u."""

    def scores(self, residual: Array) -> Array:
        """Z' residual."""

    def squares(self, weights: Array) -> Array:
        """The diagonal of ``gram``."""

    def gram(self, weights: Array) -> Array:
        """Z' diag(weights) Z."""

    def normal_equations(self, weights: Array, response: Array) -> tuple[Array, Array]:
        """``gram``, and Z' diag(weights) response."""

    def cross(self, columns: Array, weights: Array) -> Array:
        """These rows of ``gram``."""

    def take(self, columns: Array) -> Self: ...

    def transposed(self) -> Array:
        """Z' as a dense array, not to be written to."""
