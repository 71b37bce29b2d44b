"""The fewest columns that predict about as well as the whole posterior."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg import arguments
from bayesreg.alerts import ModelWarning, warn
from bayesreg.arguments import Array, Immutable
from bayesreg.compiled.threads import single_threaded_blas
from bayesreg.data.dataset import Dataset
from bayesreg.labels import short_label
from bayesreg.results.event import event_note
from bayesreg.results.prediction import FlatDraws, average_response, predictor_chunks
from bayesreg.results.setting import Setting
from bayesreg.selection.counts import as_counts, warn_if_uncounted
from bayesreg.selection.projection import Reference, Step, trace_sizes

if TYPE_CHECKING:
    import pandas as pd

_FEWEST_DRAWS = 100
_PROJECTED_DRAWS = 400
_MOST_ROWS = 10_000
_USUAL_ADDITIONS = 50
_MOST_NAMED = 12
_GOOD_K = 0.7
_DOUBTFUL_SHARE = 0.2  # A few observations with unreliable weights hardly move a difference that shares them.


class Selection(Immutable):
    """A subset of the columns, and the projection of the posterior onto it.

    Attributes
    ----------
    features : tuple of str
        The chosen columns in their order of entry, unpenalised ones first.
    indices : (size,) array
        Their positions in X.
    size : int
    coef : (p,) array
        The fit by the chosen columns that is closest to the posterior's mean prediction. The other columns stay at
        the prior's center, which is usually 0.
    intercept : float
    curve : pandas.DataFrame
        A row for each ``size`` tried: the ``feature`` added, the leave-one-out ``elpd``, its difference from the
        whole posterior's ``elpd_diff``, and the standard error of that, ``dse``.
    """

    features: tuple[str, ...]
    indices: Array
    size: int
    coef: Array
    intercept: float
    _setting: Setting
    _steps: tuple[Step, ...]
    _chosen: Step
    _rows: int  # How many were used.
    _scale: float  # From sums over those rows to sums over all.

    def __init__(self, setting: Setting, steps: list[Step], rows: int, scale: float) -> None:
        chosen = next((step for step in steps if step.suffices), max(steps, key=lambda step: step.elpd))
        coef = np.array(setting.centers_and_factors()[0])
        coef[chosen.columns] = chosen.coef
        self._set(features=tuple(setting.encoding.names[j] for j in chosen.columns), indices=chosen.columns)
        self._set(size=chosen.columns.size, coef=coef, intercept=chosen.intercept)
        self._set(_setting=setting, _steps=tuple(steps), _chosen=chosen, _rows=rows, _scale=scale)

    @property
    def curve(self) -> "pd.DataFrame":
        import pandas as pd

        names, steps = self._setting.encoding.names, self._steps
        scores = self._scale * np.array([(step.elpd, step.difference, step.se) for step in steps])
        table: dict[str, Any] = {"size": [step.columns.size for step in steps]}
        table["feature"] = ["", *(names[step.columns[-1]] for step in steps[1:])]
        return pd.DataFrame(table | dict(zip(("elpd", "elpd_diff", "dse"), scores.T, strict=True)))

    def predict(self, X: Any, offset: Any = None) -> Array:
        """The mean response of each row of ``X``, which has all the model's columns, by ``coef`` and ``intercept``."""
        matrix, offset = self._setting.read_rows(X, offset)
        return self._setting.family.mean(offset + self.intercept + matrix @ self.coef)

    def plot(self, ax: Any = None) -> Any:
        """Performance against size, with the choice marked."""
        from bayesreg.plots.selection import plot_sizes

        curve = self.curve
        sizes, difference, se = (curve[name].to_numpy() for name in ("size", "elpd_diff", "dse"))
        title = f"Size against performance{event_note(self._setting)}"
        return plot_sizes(sizes, difference, se, list(curve["feature"]), chosen=self.size, title=title, ax=ax)

    def __repr__(self) -> str:
        chosen, setting = self._chosen, self._setting
        names = [short_label(name) for name in self.features[:_MOST_NAMED]] + ["..."] * (self.size > _MOST_NAMED)
        lines = [
            f"Selection({self.size} of {setting.encoding.count} columns{event_note(setting)}: "
            f"{', '.join(names) or 'none'})",
            f"  elpd {self._scale * chosen.difference:+.1f} +- {self._scale * chosen.se:.1f} against the whole "
            f"posterior{'' if chosen.suffices else ': NO size tried predicts as well'}",
        ]
        if self._rows < setting.rows:
            lines.append(f"  estimated from a random {self._rows:,} of the {setting.rows:,} rows")
        return "\n".join(lines)


def select_columns(setting: Setting, data: Dataset, draws: FlatDraws, max_size: int | None) -> Selection:
    center, factor = setting.centers_and_factors()
    max_size = _checked_size(max_size, int(np.sum(factor == 0)))
    if draws.intercept.size < _FEWEST_DRAWS:
        raise ValueError(f"select needs at least {_FEWEST_DRAWS} draws in all, got {draws.intercept.size}; sample more")
    warn_if_uncounted(data, "select")
    data = as_counts(data).weighted_rows()
    total_weight = data.weights.sum()
    if data.y.size > _MOST_ROWS:
        data = data.take(np.sort(np.random.default_rng(0).choice(data.y.size, _MOST_ROWS, replace=False)))
    with single_threaded_blas():
        steps, pareto_k = trace_sizes(
            data, _reference(data, draws), center, factor, intercept=setting.has_intercept, max_size=max_size
        )
    selection = Selection(setting, steps, data.y.size, total_weight / data.weights.sum())
    _warn_of_doubts(selection, pareto_k)
    return selection


def _checked_size(max_size: int | None, unpenalised: int) -> int:
    if max_size is None:
        return unpenalised + _USUAL_ADDITIONS
    if arguments.whole_number("max_size", max_size, 0) < unpenalised:
        raise ValueError(f"max_size={max_size} is fewer than the {unpenalised} unpenalised columns; raise it")
    return int(max_size)


def _reference(data: Dataset, draws: FlatDraws) -> Reference:
    count, offset = min(_PROJECTED_DRAWS, draws.intercept.size), data.offset_or_zeros
    thinned = FlatDraws(*(values[np.arange(count) * draws.intercept.size // count] for values in draws))
    eta = np.empty((count, data.y.size))
    for rows, chunk in predictor_chunks(thinned, data.X, offset):
        eta[:, rows] = chunk
    return Reference(average_response(data.family, draws, data.X, offset), eta, thinned.sigma)


def _warn_of_doubts(selection: Selection, pareto_k: Array) -> None:
    if not selection._chosen.suffices:
        warn(
            f"No set of up to {selection._steps[-1].columns.size} columns predicts as well as the whole posterior; "
            f"the best of them, with {selection.size}, is returned. Raise max_size, or fit a prior that favours a few "
            "large effects, such as Horseshoe().",
            ModelWarning,
        )
    if (doubtful := np.sum(pareto_k > _GOOD_K)) > _DOUBTFUL_SHARE * pareto_k.size:
        warn(
            f"Pareto k is above {_GOOD_K} for {doubtful} of {pareto_k.size} observations: the posterior leans on "
            "single rows too much for the curve and the chosen size to be reliable. Check them on held-out rows, or "
            "fit a stronger or sparser prior.",
            ModelWarning,
        )
