"""What every likelihood offers."""

import math
from collections.abc import Mapping
from dataclasses import fields, replace
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bayesreg import arguments
from bayesreg.arguments import Array
from bayesreg.core import numeric
from bayesreg.core.capabilities import ROW_BY_ROW, Capability
from bayesreg.core.hyperpriors import Hyperprior
from bayesreg.core.parameters import Parameter
from bayesreg.families.links import Link
from bayesreg.families.loss import Loss, evaluate
from bayesreg.families.quantiles import continuous_quantile, count_quantile
from bayesreg.front_end import option

Values = Any  # A family's parameters by name: a dict, or an array of records with one for each draw.


class Response(Enum):
    """What y is, and so what its weights may be."""

    MEASUREMENT = auto()
    PROPORTION = auto()  # Of trials.
    COUNT = auto()  # Or a rate, in some exposure.
    CLASS = auto()  # Its number, among several.
    SURVIVAL = auto()  # A time and a status.


class Tally(NamedTuple):
    """What each row records: ``copies`` observations, each of ``total`` events in ``size`` trials or units of exposure.

    So y = total / size and weight = copies * size. A measurement's size is its precision: like a proportion or a rate,
    it has the variance of a mean of so many units.
    """

    total: Array
    size: Array
    copies: Array


class Family:
    """A likelihood. A subclass is a frozen dataclass with a field for each parameter, where None means learned.

    ``weights``, ``size`` and ``parameters`` broadcast against eta, whose last axis runs over rows. With several
    ``predictors``, they have a further axis after that. A family that has no use for a method may leave it out.

    ``weights`` multiply the rows' losses. Each is the product of a number of copies and of one copy's ``precision``,
    which is 1 in a family whose ``weights_are_copies``.
    """

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()  # For the command line.
    link: ClassVar[Link]
    loss: ClassVar[type[Loss]]
    response: ClassVar[Response] = Response.MEASUREMENT
    offers: ClassVar[frozenset[Capability]] = frozenset({Capability.CONVEX_LOSS, *ROW_BY_ROW})
    loss_has_parameters: ClassVar[bool] = False  # If not, they enter only sigma and the normaliser.
    error_name: ClassVar[str] = "mean squared error"
    companions: ClassVar[tuple[str, ...]] = ()  # Arguments that may complete y. A second column of y is the first.
    ignores_level: ClassVar[bool] = False  # Whether a constant in eta cancels, so that there is no intercept.
    # If not, a row is one observation whatever its weight, which divides its dispersion if the family has one.
    weights_are_copies: ClassVar[bool] = True
    classes: tuple[Any, ...] = ()  # The labels of its predictors, if it has several.

    def __post_init__(self) -> None:
        for name, value, *_ in self.parameters:
            if value is not None and not isinstance(value, Hyperprior):
                object.__setattr__(self, name, arguments.positive(name, value))

    def __repr__(self) -> str:
        shown = (each.name for each in fields(self) if each.repr and getattr(self, each.name) != each.default)  # type: ignore
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return ()

    def completed_parameters(self, response_sd: float) -> tuple[Parameter, ...]:
        """With the defaults that depend on the data."""
        return self.parameters

    def weighted_parameters(self, response_sd: float, mean_precision: float) -> tuple[Parameter, ...]:
        """The same where rows have precisions. The defaults then describe a row of the mean precision.

        So multiplying every weight by a constant rescales the dispersion, and changes nothing else.
        """
        return self.completed_parameters(response_sd * math.sqrt(mean_precision))

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        """Of one copy of a row, as in ``tally``. Written with the functions of ``xp``, it serves NumPy and PyTensor."""
        raise NotImplementedError

    def cdf(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        """The probability of at most so many ``events`` in ``size`` trials or units, or that size * y is no more."""
        raise NotImplementedError

    def variance(self, mean: Array, parameters: Values) -> Array:
        """Of a response with this mean, in one trial or unit of exposure, or at precision 1."""
        raise NotImplementedError

    def simulate(self, rng: np.random.Generator, eta: Array, parameters: Values, size: Any) -> Array:
        """New responses, on the scale of y."""
        raise NotImplementedError

    def symbolic_draw(self, eta: Any, parameters: Values, size: Any, shape: Any, xp: Any) -> Any:
        """The same, from PyMC's distributions."""
        raise NotImplementedError

    def total_log_likelihood(
        self, eta: Any, y: Array, weights: Array, parameters: Values, xp: Any, precision: Any = 1.0
    ) -> Any:
        """Of one vector eta. A family that is no product over rows gives this in place of ``log_density``."""
        return xp.sum(weights / precision * self.log_density(y, eta, parameters, precision, xp))

    def compiled_loss(
        self, y: Array, weights: Array, parameters: Array, total_weight: float, constant: float, precision: Any = 1.0
    ) -> Loss:
        """For a ``loss`` that has more fields, or that wants y in another form."""
        return self.loss(y, weights, parameters, total_weight, constant)

    def convex_stand_in(self) -> "Family":
        """One whose mode is a good start for this one's."""
        return self

    def excess_curvature(self, eta: Array, y: Array, parameters: Values, precision: Any) -> Array:
        """For a loss that is not convex: what its compiled curvature adds to the second derivative, at weight 1."""
        return np.zeros(y.size)

    def join_response(self, y: Any, companions: dict[str, Any], rows: int) -> tuple[Any, Any]:
        """y with the ``companions`` that were given, and what they multiply the weights by."""
        return y, 1.0

    def read_response(self, y: Any, rows: int, event: Any) -> tuple[Array, tuple[Any, ...] | None]:
        """y as checked numbers, and its labels if it held classes. Two are in the order (other, event)."""
        self.refuse_event(event)
        try:
            return arguments.one_per_row("y", arguments.finite_array("y", y), rows), None
        except TypeError as error:
            classes = (
                f"For two classes, use {option('family', 'binomial')}, and for more {option('family', 'multinomial')}"
            )
            raise TypeError(f"{error}. {classes}") from None

    def refuse_event(self, event: Any) -> None:
        if event is not None:
            raise ValueError(
                f"{option('event', event)} applies to {option('family', 'binomial')} only, not {self.name!r}; "
                "leave it out"
            )

    def with_classes(self, classes: tuple[Any, ...] | None) -> Self:
        """For a family whose form depends on them."""
        return self

    def check_varies(self, y: Array) -> None:
        """Raise if the response, over rows of positive weight, leaves a flat intercept without an optimum."""

    def escape_direction(self, y: Array) -> Array:
        """Per row: +1 or -1 if its loss falls for ever as eta runs that way, else 0."""
        return np.zeros(y.size)

    def orderings(self, y: Array) -> tuple[Array, Array]:
        """The same for a coupled loss: it never rises if, of each pair of places in eta, the first gains no less."""
        raise NotImplementedError

    def as_score(self, error: Array, variance: Array, mean: Array, z: Array, sigma: Any) -> tuple[Array, Array]:
        """An error and its variance, rescaled to sigma^2 times a row's score. Under a canonical link it is that.

        The error is of the row's total. ``mean`` is that of y, and ``sigma`` the noise level of the total.
        """
        return error, variance

    def as_numbers(self, y: Array) -> Array:
        return y

    def typical_response(self, y: Array, weights: Array) -> float:
        """The mean that ``information`` takes."""
        return float(np.average(y, weights=weights))

    def spread(self, y: Array, shares: Array, offset: Array) -> float:
        """The weighted standard deviation of y - offset. It sets defaults where eta is in the units of y."""
        if self.response in (Response.CLASS, Response.SURVIVAL):
            return 1.0
        shifted = (y - offset) - (y - offset)[np.argmax(shares)]  # Exactly 0 when constant.
        return float(np.sqrt(shares @ (shifted - shares @ shifted) ** 2))

    def normal_score(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        """The standard normal quantile of ``cdf``."""
        return normal_quantile(self.cdf(events, eta, parameters, size))

    def predictive_quantiles(self, eta: Array, parameters: Array, size: Array, levels: Array) -> Array:
        """Quantiles (rows, levels) of a new response, from draws of eta (draws, rows) and of the parameters."""
        mean, parameters = size * self.mean(eta), parameters[:, None]
        noise = size * self.variance(mean / size, parameters)

        def cdf(events: Array) -> Array:
            return self.cdf(events, eta, parameters, size).mean(axis=0)

        if self.is_discrete:
            moments = mean.mean(axis=0), mean.var(axis=0) + noise.mean(axis=0)
            return np.column_stack([count_quantile(cdf, *moments, level) / size for level in levels])
        start = np.median(mean, axis=0), np.sqrt(np.median(noise, axis=0))
        return np.column_stack([continuous_quantile(cdf, *start, level) for level in levels])

    def error(self, eta: Array, y: Array) -> Array:
        """Each row's prediction error, as cross-validation reports it."""
        return (y - self.mean(eta)) ** 2

    def least_error(self, y: Array) -> Array:
        """Each row's ``error`` under a perfect fit. What is left without it is proportional to the deviance."""
        return np.zeros(y.size)

    def information(self, total_weight: float, mean: float) -> float:
        """The Fisher information about an intercept alone, at sigma = 1, where y has this weighted mean."""
        return total_weight

    def tally(self, y: Array, weights: Array) -> Tally:
        """What the weights mean: copies, trials, exposures or precisions. All the rows decide it together."""
        if self.weights_are_precisions:
            precision = np.where(weights > 0, weights, 1.0)
            return Tally(y * precision, precision, weights / precision)
        return Tally(y, np.ones(y.size), weights)

    def null_intercept(self, y: Array, shares: Array, offset: Array) -> float:
        """About the best intercept when no column is used. ``shares`` are the weights, scaled to sum to 1."""
        return self.link.predictor(float(shares @ y)) - float(shares @ offset)

    def observations(self, y: Array, weights: Array) -> tuple[Array, Array, Array]:
        """The single observations that the rows stand for, in row order: their row, response and count."""
        rows = np.flatnonzero(weights)
        return rows, y[rows], weights[rows]

    # What follows from the above.

    @property
    def is_discrete(self) -> bool:
        return self.response not in (Response.MEASUREMENT, Response.SURVIVAL)

    @property
    def predictors(self) -> tuple[int, ...]:
        """The shape of one row's eta."""
        return (len(self.classes),) if self.classes else ()

    @property
    def row_by_row(self) -> bool:
        return self.offers.issuperset(ROW_BY_ROW)

    @property
    def has_dispersion(self) -> bool:
        return any(row.in_sigma for row in self.parameters)

    @property
    def weights_are_precisions(self) -> bool:
        return self.has_dispersion and not self.weights_are_copies

    def mean(self, eta: Array) -> Array:
        return self.link.mean(eta)

    def values(self, learned: Mapping[str, Any], shape: Any = ()) -> Array:
        """Records of the parameters: as in ``learned``, or else as fixed, or else NaN."""
        records = np.empty(shape, dtype=[(row.name, float) for row in self.parameters])
        for row in self.parameters:
            records[row.name] = learned.get(row.name, math.nan if row.learned else row.value)
        return records

    def given(self, values: Mapping[str, Any]) -> Self:
        """With those of its parameters that are named set to these numbers or hyperpriors."""
        return replace(self, **{row.name: values[row.name] for row in self.parameters if row.name in values})  # type: ignore

    @property
    def fixed_sigma(self) -> float:
        """NaN if the dispersion is learned."""
        return float(self.sigma_at(self.values({})))

    def sigma_at(self, parameters: Values) -> Any:
        """The square root of the dispersion."""
        return math.prod((parameters[row.name] ** row.in_sigma for row in self.parameters if row.in_sigma), start=1.0)

    def log_likelihood(self, eta: Array, y: Array, copies: Any, parameters: Values, precision: Any = 1.0) -> Array:
        """Each row's log likelihood times its copies. A proportion stands for single trials, in a fixed order."""
        return copies * self.log_density(y, eta, parameters, precision, numeric)

    def evaluate(
        self, eta: Array, y: Array, weights: Array, parameters: Array, precision: Any = 1.0
    ) -> tuple[float, Array, Array]:
        """The summed loss, and each row's weighted residual and curvature. ``parameters`` is one record."""
        y, weights = np.ascontiguousarray(y), np.ascontiguousarray(weights)
        values = np.array(parameters.item(), dtype=float)
        return evaluate(self.compiled_loss(y, weights, values, math.nan, 0.0, precision), eta)


def is_whole(values: Array) -> Array:
    """To within what single precision loses."""
    return np.abs(values - np.round(values)) <= 3e-7 * np.abs(values)


def normal_quantile(probability: Array) -> Array:
    """Within +-8, as a probability cannot be told from 1 beyond that."""
    from scipy.special import ndtri

    return np.clip(ndtri(np.clip(probability, 0, 1)), -8, 8)
