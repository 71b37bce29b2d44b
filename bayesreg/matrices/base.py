"""What every kind of design matrix Z offers to the algorithms."""

from abc import abstractmethod
from typing import Any, Protocol

from bayesreg.compiled import Interface, Vector
from bayesreg.families.loss import Loss
from bayesreg.guards.arguments import Array


class Columns(Interface):
    """The compiled form of a design matrix. Loops over rows live inside these methods, where they vectorise."""

    @abstractmethod
    def add_product(self, first: int, u: Vector, out: Vector) -> None:
        """out += Z u, over the ``u.size`` columns from ``first``."""

    @abstractmethod
    def scores(self, first: int, residual: Vector, out: Vector) -> None:
        """out = Z' residual, over the ``out.size`` columns from ``first``."""

    @abstractmethod
    def column_dot(self, j: int, residual: Vector) -> float: ...

    @abstractmethod
    def add_column(self, j: int, multiple: float, weights: Vector, out: Vector) -> None:
        """out += multiple * weights * column j."""

    @abstractmethod
    def shift_by_column(self, j: int, multiple: float, out: Vector) -> None:
        """out += multiple * column j."""

    @abstractmethod
    def loss_along(self, j: int, shift: float, eta: Vector, loss: Loss) -> tuple[float, float, float]:
        """At eta + shift * column j: the loss, up to a constant, and its residual and curvature in shift."""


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

    def largest(self) -> Array:
        """Each column's largest absolute value."""

    def gram(self, weights: Array) -> Array:
        """Z' diag(weights) Z."""

    def normal_equations(self, weights: Array, response: Array) -> tuple[Array, Array]:
        """``gram``, and Z' diag(weights) response."""

    def cross(self, columns: Array, weights: Array) -> Array:
        """These rows of ``gram``."""

    def take(self, columns: Array) -> "Design": ...

    def transposed(self) -> Array:
        """Z' as a dense array, not to be written to."""

    def symbolic_product(self, u: Any, xp: Any) -> Any:
        """Z u in PyTensor."""
