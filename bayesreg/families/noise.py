"""A parameter that is a noise level in the response's own units."""

import math

from bayesreg.core.hyperpriors import HalfStudentT
from bayesreg.core.parameters import Parameter
from bayesreg.front_end import either, option

_FLOOR = 1e-9  # As a share of y's spread. Below it the data are fitted exactly, and the level has no posterior.


def noise_level(row: Parameter, response_sd: float, mean_precision: float) -> Parameter:
    """With the default hyperprior HalfStudentT(3, sd(y - offset)). Chains start no higher than that sd."""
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
