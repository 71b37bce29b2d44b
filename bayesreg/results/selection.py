"""The fewest columns that predict about as well as the whole posterior."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg import arguments
from bayesreg.alerts import ModelWarning, warn
from bayesreg.arguments import Array, Immutable
from bayesreg.compiled.threads import single_threaded_blas
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.encoding import Encoding
from bayesreg.labels import short_label
from bayesreg.results.event import event_note
from bayesreg.results.prediction import FlatDraws, average_response, predictor_chunks
from bayesreg.results.setting import Setting
from bayesreg.selection.counts import as_counts, warn_if_uncounted
from bayesreg.selection.folds import deal_rows
from bayesreg.selection.projection import Fold, Step, trace_sizes

if TYPE_CHECKING:
    import pandas as pd

_FEWEST_DRAWS = 100
_FEW_ROWS = 1000  # Up to here there are 10 folds. Beyond it 5 leave enough to train on, at half the cost.
_REFITTED_DRAWS = 400  # Or a tenth of the posterior's own, if that is more.
_PROJECTED_DRAWS = 1000  # Of all the folds together.
_MOST_ROWS = 10_000
_USUAL_ADDITIONS = 50
_MOST_NAMED = 12
_MOST_LEVELS = 4

Refit = Callable[[Array, int, int], FlatDraws]  # From training rows, a number of draws and a seed.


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
        A row for each ``size`` tried: the ``feature`` added, the cross-validated ``elpd``, its difference from the
        whole posterior's ``elpd_diff``, and the standard error of that, ``dse``. The scores are those of the size:
        each fold's own search may have picked other columns.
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
        names = _describe(setting.encoding, self.indices.tolist())
        names = names[:_MOST_NAMED] + ["..."] * (len(names) > _MOST_NAMED)
        lines = [
            f"Selection({self.size} of {setting.encoding.count} columns{event_note(setting)}: "
            f"{', '.join(names) or 'none'})",
            f"  cross-validated elpd {self._scale * chosen.difference:+.1f} +- {self._scale * chosen.se:.1f} "
            f"against the whole posterior{'' if chosen.suffices else ': NO size tried predicts as well'}",
        ]
        if self._rows < setting.rows:
            lines.append(f"  estimated from a random {self._rows:,} of the {setting.rows:,} rows")
        return "\n".join(lines)


def _describe(encoding: Encoding, chosen: list[int]) -> list[str]:
    """In order of entry. A category is named once, with its chosen levels set against the rest, which are pooled."""
    names = dict(zip(chosen, (short_label(encoding.names[j]) for j in chosen), strict=True))
    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        own = [j for j in chosen if span.start <= j < span.stop]
        if not own or not term.is_indicator or term.variables[0].source == "gaps":
            continue
        levels = {j: short_label(":".join(cell), 20) for j, cell in enumerate(term.cells, span.start)}
        picked, rest = [levels.pop(j) for j in own], list(levels.values())
        shown = ", ".join(picked[:_MOST_LEVELS]) + f" and {len(own) - _MOST_LEVELS} more" * (len(own) > _MOST_LEVELS)
        others = " and ".join(rest) if len(rest) <= 2 else f"the other {len(rest):,} levels"
        names = {j: name for j, name in names.items() if j not in own[1:]}
        names[own[0]] = f"{short_label(term.name)} ({shown}{f' against {others}' * bool(rest)})"
    return list(names.values())


def select_columns(setting: Setting, data: Dataset, draws: FlatDraws, refit: Refit, max_size: int | None) -> Selection:
    center, factor = setting.centers_and_factors()
    max_size = _checked_size(max_size, int(np.sum(factor == 0)))
    if draws.intercept.size < _FEWEST_DRAWS:
        raise ValueError(f"select needs at least {_FEWEST_DRAWS} draws in all, got {draws.intercept.size}; sample more")
    warn_if_uncounted(data, "select")
    data, rng = as_counts(data), np.random.default_rng(0)
    rows = np.flatnonzero(data.weights)
    if rows.size > _MOST_ROWS:
        rows = np.sort(rng.choice(rows, _MOST_ROWS, replace=False))
    used = data if rows.size == data.y.size else data.take(rows)
    dealt = deal_rows(used, 10 if rows.size <= _FEW_ROWS else 5, rng)
    held_out = [dealt == k for k in range(dealt.max() + 1)]
    if len(held_out) < 2:
        raise ValueError("select cross-validates its search, which needs at least 2 rows of positive weight")
    with single_threaded_blas():
        training = [np.delete(np.arange(data.y.size), rows[test]) for test in held_out]
        refits = _refits(refit, training, draws)
        folds = [
            _fold(used, test, own, _PROJECTED_DRAWS // len(held_out))
            for own, test in zip(refits, held_out, strict=True)
        ]
        mean = average_response(used.family, draws, used.X, used.offset_or_zeros)
        steps = trace_sizes(used, mean, folds, center, factor, intercept=setting.has_intercept, max_size=max_size)
    selection = Selection(setting, steps, rows.size, data.weights.sum() / used.weights.sum())
    _warn_if_short(selection)
    return selection


def _checked_size(max_size: int | None, unpenalised: int) -> int:
    if max_size is None:
        return unpenalised + _USUAL_ADDITIONS
    if arguments.whole_number("max_size", max_size, 0) < unpenalised:
        raise ValueError(f"max_size={max_size} is fewer than the {unpenalised} unpenalised columns; raise it")
    return int(max_size)


def _refits(refit: Refit, training: list[Array], whole: FlatDraws) -> Iterator[FlatDraws]:
    """The posterior given each set of rows. Where there is none, the ``whole`` one stands in, with a warning."""
    causes = []
    for seed, rows in enumerate(training):
        try:
            yield refit(rows, max(_REFITTED_DRAWS, whole.intercept.size // 10), seed)
        except ValueError as error:
            causes.append(error)
            yield whole
    if causes:
        warn(
            f"For {len(causes)} of the {len(training)} folds the model cannot be fitted without their rows, so the "
            f"posterior of all the rows stands in, and the curve is optimistic. Without them, {causes[0]}",
            ModelWarning,
        )


def _fold(data: Dataset, held_out: Array, draws: FlatDraws, most: int) -> Fold:
    count, offset = min(most, draws.intercept.size), data.offset_or_zeros
    thinned = FlatDraws(*(values[np.arange(count) * draws.intercept.size // count] for values in draws))
    eta = np.empty((count, data.y.size))
    for rows, chunk in predictor_chunks(thinned, data.X, offset):
        eta[:, rows] = chunk
    return Fold(held_out, average_response(data.family, draws, data.X, offset), eta, thinned.sigma)


def _warn_if_short(selection: Selection) -> None:
    if not selection._chosen.suffices:
        warn(
            f"No set of up to {selection._steps[-1].columns.size} columns predicts as well as the whole posterior; "
            f"the best of them, with {selection.size}, is returned. Raise max_size, or fit a prior that favours a few "
            "large effects, such as Horseshoe().",
            ModelWarning,
        )
