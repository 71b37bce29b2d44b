"""The regressions that the explorer shows: made-up ones, or one on two of a user's columns."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayesreg.core.capabilities import ROW_BY_ROW, require
from bayesreg.families import Gaussian
from bayesreg.fitting.chains import Plan, medians
from bayesreg.fitting.posteriors import draw_posterior
from bayesreg.fitting.specification import Specification
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import as_dense
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.features import NamedColumns
from bayesreg.messages.labels import listing, short_label
from bayesreg.optimize.existence import is_separated
from bayesreg.optimize.rank import has_full_rank
from bayesreg.priors import Flat, Prior

LEAST_SQUARES = np.array([1.5, 0.5])
CORRELATIONS, ROWS = [0.0, 0.5, 0.9], [8, 32, 128]
STRENGTHS = np.geomspace(0.3, 30, 17)
MOST_ROWS = 2000  # A hundred posteriors must take seconds, and with more rows each would be a dot.


class Scene(NamedTuple):
    """Rows with two columns, whose family has no parameter left to learn."""

    data: Dataset
    intercept: bool
    unpenalised: Array

    def under(self, prior: Prior) -> Specification:
        return Specification(self.data, prior, self.intercept, None, False, None).matched_to_columns()


class Scenes(NamedTuple):
    grid: list[list[Scene]]  # By correlation, and then by rows.
    about: str
    names: tuple[str, ...] = ()  # Of the user's columns.
    strengths: Array | None = None  # None where each prior needs its own.


def regression(correlation: float, rows: int) -> tuple[Array, Array]:
    """Made of waves, which are orthogonal. So the correlation, the noise sd of 1 and least squares are all exact."""
    angles = np.linspace(0, 2 * np.pi, rows, endpoint=False)
    first, other, noise = np.sqrt(2) * np.array([np.cos(angles), np.sin(angles), np.cos(2 * angles)])
    X = np.column_stack([first, correlation * first + np.sqrt(1 - correlation**2) * other])
    return X, X @ LEAST_SQUARES + noise


def made_up_scenes() -> Scenes:
    def scene(X: Array, y: Array) -> Scene:
        roles = {"y": y, "weights": None, "frequency": None, "offset": None}
        return Scene(Dataset.read(X, Gaussian(1.0), roles), False, LEAST_SQUARES)

    grid = [[scene(*regression(correlation, rows)) for rows in ROWS] for correlation in CORRELATIONS]
    about = "The rows are made up so that least squares always gives w₁ = 1.5 and w₂ = 0.5, and the noise sd is 1."
    return Scenes(grid, about, strengths=STRENGTHS)


def own_scenes(spec: Specification, columns: Any) -> Scenes:
    require("explore", ROW_BY_ROW, spec.data.family, "Draw path().plot() instead")
    places, data = _places(spec.data.encoding, columns), spec.data.sample.weighted_rows()
    names = tuple(spec.data.encoding.names[j] for j in places)
    data = replace(data, X=np.ascontiguousarray(as_dense(data.X[:, places])), encoding=Encoding(2, None), held=None)
    if data.y.size > MOST_ROWS:
        data = data.take(np.sort(np.random.default_rng(0).choice(data.y.size, MOST_ROWS, replace=False)))
    # Coefficients of about the same size whatever the units are what lets one elastic net suit every table.
    link = data.family.link
    sd = np.sqrt(data.column_moments()[1]) / (1.0 if link.gives_ratios else data.response_sd() or 1.0)
    data = replace(data, X=data.X / np.where(sd > 0, sd, 1))
    flat = Scene(data, spec.intercept, np.zeros(2)).under(Flat())
    if not sd.all() or not has_full_rank(flat.problem.likelihood) or is_separated(flat.problem.likelihood):
        raise ValueError(
            f"columns {listing(names)} have no unpenalised fit to start from: one is constant, they are copies, or "
            "they separate the responses. Choose another pair"
        )
    posterior = draw_posterior(flat, Plan(500, 2, None, 1, 0, False))
    assert posterior.mode is not None
    scene = Scene(data.with_family(data.family.given(medians(posterior.scales))), spec.intercept, posterior.mode.coef)
    rows = f"{data.y.size:,} rows" + (", taken at random" if data.y.size < spec.data.weighted_count else "")
    unit = {"": "y, in sds,", "log": "the log of the mean"}.get(link.scale, f"the {link.scale}")
    about = (
        f"This is a {data.family.name} regression on these two columns alone, over {rows}. A coefficient is the change "
        f"in {unit} for one sd of its column."
    )
    return Scenes([[scene]], about, tuple(short_label(name, 60) for name in names))


def _places(encoding: Encoding, columns: Any) -> list[int]:
    given = range(encoding.count) if columns is None else [columns] if np.ndim(columns) == 0 else list(columns)
    places: list[int] = []
    for each in given:
        if isinstance(each, str):
            places += NamedColumns(encoding).places_of("columns", each).tolist()
        elif each in range(encoding.count):
            places.append(int(each))
        else:
            raise ValueError(f"columns has {each!r}; give a name, or a number below {encoding.count}")
    if len(places) != 2 or places[0] == places[1]:
        found = [encoding.names[j] for j in dict.fromkeys(places)]
        raise ValueError(f"explore draws two coefficients, but columns={columns!r} has {listing(found)}; name two")
    return places
