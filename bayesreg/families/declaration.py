"""What a family declares of itself: its response, its linear predictors and its parameters."""

import math
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bayesreg.core.hyperpriors import HalfStudentT
from bayesreg.core.parameters import Parameter
from bayesreg.families.links import Link
from bayesreg.guards.arguments import Array
from bayesreg.messages.front_end import either, option
from bayesreg.responses import Response

Values = Any  # A family's parameters by name: a dict, or an array of records with one for each draw.


class Predictor(NamedTuple):
    """One linear predictor. Without a ``formula`` it has the model's own columns, intercept and offset.

    With one, such as "~ age + site", it has the further columns "name~intercept", "name~age" and so on. Its slopes are
    a block with the model's kind of prior. Its intercept has a wide normal prior, unless that kind is flat.
    """

    name: str = ""
    formula: str | None = None
    typical_sd: float = 1.0  # Over the rows, before seeing the columns. It sets the default strength of those slopes.
    needs_residuals: bool = False  # Whether it describes what the first predictor leaves unexplained.


class Declaration:
    """A subclass is a frozen dataclass with a field for each parameter, where None means learned."""

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()  # For the command line.
    link: ClassVar[Link]
    latex_loss: ClassVar[str] = ""  # For notebooks, where it has a short form in y_i and eta_i.
    response_type: ClassVar[type[Response]] = Response
    # If not, a row is one observation whatever its weight, which divides its dispersion if the family has one.
    weights_are_copies: ClassVar[bool] = True
    classes: tuple[Any, ...] = ()  # The labels, if a prediction is a probability for each.
    # Whether its one parameter is a rising list of intercepts, which are fitted and sampled with the coefficients.
    has_thresholds: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for row in self.parameters:
            object.__setattr__(self, row.name, row.checked())

    def __repr__(self) -> str:
        shown = (each.name for each in fields(self) if each.repr and getattr(self, each.name) != each.default)  # type: ignore
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    @property
    def plain(self) -> Any:
        """Without its ``modifiers``."""
        return self

    @property
    def modifiers(self) -> dict[str, Any]:
        """The arguments of ``Model`` that made it of a plain family, such as zero="~ x"."""
        return {}

    @property
    def response(self) -> Response:
        return self.response_type(self)

    def with_classes(self, classes: tuple[Any, ...] | None) -> Self:
        """For a family whose form depends on the labels that y turned out to hold."""
        return self

    # Predictors.

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        """Either all have the model's columns, with coefficients of their own, or only the first has."""
        return (Predictor(),)

    @property
    def further_predictors(self) -> tuple[Predictor, ...]:
        return tuple(each for each in self.predictors if each.formula is not None)

    @property
    def eta_shape(self) -> tuple[int, ...]:
        """Of one row's eta."""
        return (count,) if (count := len(self.predictors)) > 1 else ()

    @property
    def class_axis(self) -> tuple[int, ...]:
        """The axis that predictors which share their columns add to the coefficients, the intercept and the offset."""
        return () if self.further_predictors else self.eta_shape

    @property
    def mean_shape(self) -> tuple[int, ...]:
        """Of one row's prediction."""
        return (len(self.classes),) if self.classes else ()

    def leading(self, eta: Any) -> Any:
        """Without any further predictors."""
        return eta[..., 0] if self.further_predictors else eta

    # Parameters.

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return ()

    def completed_parameters(self, response_sd: float, mean_precision: float) -> tuple[Parameter, ...]:
        """With the defaults that depend on the data. They should describe a row of the mean precision.

        Then multiplying every weight by a constant rescales the dispersion, and changes nothing else.
        """
        return self.parameters

    def values(self, learned: Mapping[str, Any], shape: Any = ()) -> Array:
        """Records of the parameters: as in ``learned``, or else as fixed, or else NaN."""
        rows = self.parameters
        records = np.empty(shape, [(row.name, float, () if row.size is None else (row.size,)) for row in rows])
        for row in rows:
            value = row.among(learned)
            records[row.name] = value if value is not None else math.nan if row.learned else row.value
        return records

    def given(self, values: Mapping[str, Any]) -> Self:
        """With those of its parameters that are named set to these numbers or hyperpriors."""
        named = (row for row in self.parameters if not values.keys().isdisjoint([row.name, *row.element_names]))
        return replace(self, **{row.name: row.among(values) for row in named})  # type: ignore[type-var]

    @property
    def held(self) -> dict[str, Any]:
        """The parameters that have numbers."""
        return {row.name: row.value for row in self.parameters if not row.learned}

    def split_level(self, level: Array) -> tuple[Array, dict[str, Array]]:
        """What a problem gives for the intercept, as a result's intercept and as thresholds by name."""
        if not self.has_thresholds:
            return level, {}
        names = self.parameters[0].element_names
        return np.zeros(level.shape[:-1]), dict(zip(names, np.moveaxis(level, -1, 0), strict=True))

    def sigma_at(self, parameters: Values) -> Any:
        """The square root of the dispersion."""
        return math.prod((parameters[row.name] ** row.in_sigma for row in self.parameters if row.in_sigma), start=1.0)

    @property
    def fixed_sigma(self) -> float:
        """NaN if the dispersion is learned."""
        return float(self.sigma_at(self.values({})))

    @property
    def has_dispersion(self) -> bool:
        return any(row.in_sigma for row in self.parameters)

    @property
    def weights_are_precisions(self) -> bool:
        return self.has_dispersion and not self.weights_are_copies


def as_vector(record: Array) -> Array:
    """One record of parameters as the compiled loss reads it: all their elements, end to end."""
    return np.frombuffer(record.tobytes()).copy()


_FLOOR = 1e-9  # As a share of y's spread. Below it the data are fitted exactly, and the level has no posterior.


def noise_level(row: Parameter, response_sd: float, mean_precision: float) -> Parameter:
    """For a noise level in the response's units, the default hyperprior HalfStudentT(3, sd(y - offset)). Chains start
    no higher than that sd."""
    response_sd *= math.sqrt(mean_precision)  # The level is that of a row of weight 1.
    if response_sd:
        limits = {"floor": math.log(_FLOOR * response_sd), "highest_start": math.log(response_sd)}
        return row._replace(default=HalfStudentT(3, response_sd).law(), **limits)  # type: ignore[arg-type]
    if row.value is None:
        raise ValueError(
            f"{either('y - offset', 'the target')} is constant, so there is no scale for {row.name}'s default prior; "
            f"give {option(row.name)}"
        )
    return row
