"""What every response offers. The base class is a measurement: any real number."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.messages.front_end import option


class Role(NamedTuple):
    """A further column of the response. It is an argument of ``Model`` and of ``check``, and a flag."""

    name: str
    help: str
    in_formula: tuple[str, ...] = ()  # The ways to write it to the left of ~, as in "Surv({y}, {role})".
    is_outcome: bool = True  # Whether it is part of what happened, and so would predict itself as a feature.
    is_size: bool = False  # Whether it goes into the row's weight. Otherwise it becomes a field of y.
    is_needed: bool = True  # If it is such a field.
    is_label: bool = False  # Whether it may be text. Its field then holds each label's place among them.


ROLES: dict[str, Role] = {}  # Of every response that has been defined.


class Reading(NamedTuple):
    y: Array  # Numbers, or records whose first field has the numbers and whose others are roles.
    sizes: Any = 1.0  # They multiply the rows' weights.
    classes: tuple[Any, ...] | None = None  # The labels, if y held any. Two are in the order (other, event).
    strata: tuple[str, ...] = ()  # The labels of a role that has them.


class Tally(NamedTuple):
    """What each row records: ``copies`` observations, each of ``total`` events in ``size`` trials or units of exposure.

    So y = total / size and weight = copies * size. A measurement's size is its precision: like a proportion or a rate,
    it has the variance of a mean of so many units.
    """

    total: Array
    size: Array
    copies: Array


class Vocabulary(NamedTuple):
    """The words for a response in sentences and on axes. Braces stand for its name and for the event's label."""

    prediction: str = "{y}"
    axis: str = "mean {y}"
    means: str = "amounts"  # What several predictions are.
    coefficient_unit: str = ""  # Empty where the link decides it.
    misfit_unit: str = "residual sds"  # Of a curve that is left in the residuals.
    percent_unit: str = ""  # Follows a change in the prediction, if that is given in hundredths.


class Response:
    """Of one ``family``, whose name its messages give."""

    roles: ClassVar[tuple[Role, ...]] = ()  # If y comes in two columns, the second has the first of these.
    words: ClassVar[Vocabulary] = Vocabulary()
    scorings: ClassVar[tuple[str, ...]] = ("squared_error", "absolute_error")  # Besides the family's own.
    is_discrete: ClassVar[bool] = False
    is_label: ClassVar[bool] = False  # Whether y may hold labels. A prediction is then a probability.
    is_ordered: ClassVar[bool] = False  # Whether those labels need an order.
    is_time: ClassVar[bool] = False  # Whether y is a survival time, which may be known only to be longer.
    has_event: ClassVar[bool] = False  # Whether one of two labels is singled out.
    has_trials: ClassVar[bool] = False  # Whether a weight may be a number of trials.
    has_exposures: ClassVar[bool] = False  # Whether a weight may be the exposure of a rate.
    wider_family: ClassVar[str] = ""  # One with the same mean that allows for more spread.

    def __init_subclass__(cls) -> None:
        ROLES.update({role.name: role for role in cls.roles})

    def __init__(self, family: Any) -> None:
        self.family = family

    @property
    def named(self) -> str:
        """The family as its user asks for it."""
        return option("family", self.family.name)

    # Reading.

    def read(self, y: Any, columns: Mapping[str, Any], rows: int, event: Any = None) -> Reading:
        """``columns`` has the values of those ``roles`` that were given."""
        self.refuse_event(event)
        try:
            y = read_numbers(y, rows)
        except TypeError as error:
            remedy = (
                f"For two classes, use {option('family', 'binomial')}, and for more {option('family', 'multinomial')}"
            )
            raise TypeError(f"{error}. {remedy}") from None
        if self.roles:
            y = self._with_roles(y, columns)
        self.check_range(y)
        return Reading(y)

    def read_like(self, y: Any, columns: Mapping[str, Any], rows: int, classes: tuple[Any, ...] | None) -> Reading:
        """Further rows of a response that had these ``classes``, whichever of them the rows hold."""
        return self.read(y, columns, rows)

    def in_order(self, reading: Reading, order: list[str] | None) -> Reading:
        """``order`` has the levels that y's type declares, if it is an ordered category."""
        return reading

    def _with_roles(self, y: Array, columns: Mapping[str, Any], field: str = "y") -> Array:
        for role in (role for role in self.roles if role.is_needed and role.name not in columns):
            raise ValueError(f"{self.named} needs {option(role.name)}: {role.help}")
        names = [role.name for role in self.roles if role.name in columns]
        records = np.empty(y.size, [(name, float) for name in (field, *names)])
        records[field] = y
        for name in names:
            records[name] = arguments.row_values(name, columns[name], y.size)
        return records

    def refuse_event(self, event: Any) -> None:
        if event is not None:
            raise ValueError(
                f"{option('event', event)} applies to {option('family', 'binomial')} only, not {self.family.name!r}; "
                "leave it out"
            )

    def check_range(self, y: Array) -> None:
        """Raise if some row holds what this response cannot be."""

    def check_varies(self, y: Array) -> None:
        """Raise if the response, over rows of positive weight, leaves a flat intercept without an optimum."""

    def warn_if_misread(self, y: Array, given: Mapping[str, str | None]) -> None:
        """``given`` has the weights and roles that the user gave, each with the name of its column if it has one."""

    # What the rows stand for.

    def numbers(self, y: Array) -> Array:
        return y if y.dtype.names is None else y[y.dtype.names[0]]

    def typical(self, y: Array, weights: Array) -> float:
        """The mean that the family's ``information`` takes."""
        return float(np.average(self.numbers(y), weights=weights))

    def spread(self, y: Array, shares: Array, offset: Array) -> float:
        """The weighted standard deviation of y - offset. It sets defaults where eta is in the units of y."""
        shifted = self.numbers(y) - offset
        shifted = shifted - shifted[np.argmax(shares)]  # So a constant response has a spread of exactly 0.
        return float(np.sqrt(shares @ (shifted - shares @ shifted) ** 2))

    def tally(self, y: Array, weights: Array) -> Tally:
        """What the weights mean: copies, trials, exposures or precisions. All the rows decide it together."""
        if self.family.weights_are_precisions:
            precision = np.where(weights > 0, weights, 1.0)
            return Tally(self.numbers(y) * precision, precision, weights / precision)
        return Tally(self.numbers(y), np.ones(y.size), weights)

    def observations(self, y: Array, weights: Array) -> tuple[Array, Array, Array]:
        """The single observations that the rows stand for, in row order: their row, response and count."""
        rows = np.flatnonzero(weights)
        return rows, y[rows], weights[rows]

    @property
    def has_zeros(self) -> bool:
        """Whether an exact 0 has a probability of its own."""
        return self.is_discrete or self.family.atoms[0] == 0

    def is_binary(self, y: Array) -> bool:
        """Whether every row is one of two outcomes."""
        return False

    # Folds and scores.

    def strata(self, y: Array) -> Array | None:
        """Each fold gets a like share of each of these values, so that every fold trains on some events."""
        return None

    def outcomes(self, y: Array) -> list[tuple[str, Array]]:
        """Each kind of outcome, with a name if no fit can do without it, and its share of each row."""
        return []

    def on_scale_of_mean(self, y: Array) -> Array:
        """What a prediction is compared with."""
        return self.numbers(y)

    # Residuals and remedies.

    def probability_range(self, y: Array, total: Array, cdf: Callable[[Array], Array]) -> tuple[Array, Array] | None:
        """The stretch of the distribution function that each observation covers; None if that is a single point.

        ``total`` is as in the ``tally``. A quantile residual is drawn uniformly from that stretch.
        """
        if self.is_discrete:
            return cdf(np.round(total) - 1), cdf(np.round(total))
        low, high = self.family.atoms
        if np.isinf([low, high]).all():
            return None
        inside = cdf(np.where(y >= high, np.nextafter(total, low), total))
        return np.where(y <= low, 0.0, inside), np.where(y >= high, 1.0, inside)

    def remedy_for_spread(self, too_little: bool) -> str:
        """Where the family allows ``too_little`` spread, or too much. Empty if the response has no remedy."""
        return ""


def read_numbers(y: Any, rows: int) -> Array:
    return arguments.one_per_row("y", arguments.finite_array("y", y), rows)


def is_whole(values: Array) -> Array:
    """To within what single precision loses."""
    return np.abs(values - np.round(values)) <= 3e-7 * np.abs(values)
