"""The two values of a number between which its slope is taken: a tiny step, or a finite one if it has no derivative."""

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.expressions import Expression
from bayesreg.inputs.profile import Spread
from bayesreg.inputs.sources import HeldColumns, Source, term_at
from bayesreg.inputs.terms import Variable

_MOST_UNITS = 100  # Whole numbers with a larger sd are amounts, such as dollars, to which one unit is nothing.
_GRID = 1001
_STEEPER = 10  # Than the change over a unit. The slope of log(x + 1) at 0 is 1.4 times that, and of log(x + 0.01) 22.


def around(encoding: Encoding, source: Source, spread: Spread, held: HeldColumns) -> tuple[Array, Array]:
    """For each row, the lower value and the higher."""
    if spread.binary:
        return np.zeros(held.rows), np.ones(held.rows)
    x = held.reader(encoding).column(source.name)
    if not spread.sd > 0:
        spread = spread._replace(sd=float(np.abs(x).max()) or 1.0)
    transforms = _Transforms(encoding, source, spread, held)
    if transforms.have_derivatives(x):
        step = _tiny(x, spread)
    else:  # At a jump or a root's foot the slope is infinite, but the change over a usual step is not.
        step = np.full(x.size, 1.0 if transforms.in_units else 0.1 * spread.sd)
    usual = _either_side(x, step, spread)
    if transforms.in_units and (step == 1).all():
        usual = x - (x >= spread.high), x + (x < spread.high)
    # Where a transform reads other columns too, as sqrt(x - z) does, it may exist on only one side of a row.
    choices = (usual, (x, x + step), (x - step, x))
    return next((ends for ends in choices if all(transforms.at(end) is not None for end in ends)), usual)


def _tiny(x: Array, spread: Spread) -> Array:
    return 1e-5 * np.clip(np.abs(x), 1e-4 * spread.sd, spread.sd)  # Small beside x too, for a logarithm near 0.


def _either_side(x: Array, step: Array | float, spread: Spread) -> tuple[Array, Array]:
    """Beyond the training range a spline or a root may not exist."""
    if not spread.low < spread.high:
        return x - step, x + step
    return np.maximum(x - step, np.minimum(spread.low, x)), np.minimum(x + step, np.maximum(spread.high, x))


class _Transforms:
    """The expressions of a formula that read one column."""

    def __init__(self, encoding: Encoding, source: Source, spread: Spread, held: HeldColumns) -> None:
        self.encoding, self.name, self.spread, self.held = encoding, source.name, spread, held
        self.in_units = spread.whole == 1 and spread.sd <= _MOST_UNITS
        variables = (variable for place in source.terms for variable in term_at(encoding, place)[0].variables)
        self.variables = {v.text: v for v in variables if v.source == "expression" and source.name in v.columns}

    def at(self, x: Array) -> list[Array] | None:
        """None if one cannot be worked out there."""
        reader = self.held.with_value(self.name, x).reader(self.encoding)
        try:
            return [reader.read(variable) for variable in self.variables.values()]
        except ValueError:
            return None

    def have_derivatives(self, x: Array) -> bool:
        """A transform of this column alone is tried across the training range too, so any rows get the same step."""
        spread = self.spread
        if any(self.name in Expression(text).stepped for text in self.variables):
            return False
        grid = np.array([spread.low, spread.high])
        if self.in_units:
            grid = np.unique(np.linspace(spread.low, spread.high, _GRID).round())
        for variable in self.variables.values():
            if set(variable.columns) != {self.name}:
                smooth = self._is_smooth(variable, self.held, x)
            else:
                points = np.unique(np.append(x, grid[~np.isnan(grid)]))
                smooth = self._is_smooth(variable, HeldColumns({}, points.size), points)
            if not smooth:
                return False
        return True

    def _is_smooth(self, variable: Variable, held: HeldColumns, x: Array) -> bool:
        def read(values: Array) -> Array:
            return held.with_value(self.name, values).reader(self.encoding).read(variable).reshape(x.size, -1)

        def slopes(step: Array | float) -> list[Array]:
            """To the left and to the right, or NaN at the end of the range."""
            sides = _either_side(x, step, self.spread)
            return [(read(side) - here) / np.where(side == x, np.nan, side - x)[:, None] for side in sides]

        def steepest(sides: list[Array]) -> float:
            return max(float(np.nanmax(np.abs(side), initial=0)) for side in sides)

        try:
            here, tiny = read(x), _tiny(x, self.spread)
            left, right = near = slopes(tiny)
            # A slope that grows as its step shrinks has no limit. That of x^0.98 at 0 grows by a twentieth.
            if (most := steepest(near)) > 1.05 * steepest(slopes(10 * tiny)):
                return False
            # Many rows of whole numbers lie just on a corner, as of maximum(age - 40, 0), where the two sides differ.
            return not self.in_units or (
                steepest([right - left]) <= 0.01 * most <= 0.01 * _STEEPER * steepest(slopes(1))
            )
        except ValueError:  # A row lies at the edge of the transform's domain.
            return False
