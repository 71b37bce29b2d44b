"""Modes over a range of strengths, and the choice among them by cross-validation."""

import textwrap
from typing import Any, NamedTuple

import numpy as np

from bayesreg import arguments
from bayesreg.arguments import Array, Immutable
from bayesreg.results.event import event_note
from bayesreg.results.setting import Setting


class Bands(NamedTuple):
    mean: Array
    lower: Array
    upper: Array


class Path(Immutable):
    """The mode at each of k strengths, and the posterior too if it was asked for.

    Attributes
    ----------
    strengths : (k,) array
        In penalty units; for an elastic net, l1 + l2.
    coef : (k, p) array
    intercept, optimality, converged : (k,) arrays
    local : bool
        As for a single mode.
    mean, lower, upper : (k, p) arrays or None
        The posterior mean and 95% interval.
    """

    strengths: Array
    coef: Array
    intercept: Array
    optimality: Array
    converged: Array
    local: bool
    mean: Array | None
    lower: Array | None
    upper: Array | None
    _setting: Setting

    def __init__(
        self, setting: Setting, strengths: Array, coef: Array, intercept: Array, *, optimality: Array,
        converged: Array, local: bool, bands: Bands | None = None,
    ) -> None:  # fmt: skip
        self._set(_setting=setting, strengths=strengths, coef=coef, intercept=intercept)
        self._set(optimality=optimality, converged=converged, local=local)
        self._set(**(dict.fromkeys(Bands._fields) if bands is None else bands._asdict()))

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self._setting.encoding.names

    def _nonzero(self) -> Array:
        return np.sum(self.coef != self._setting.centers_and_factors()[0], axis=1)

    def plot(self, ax: Any = None, *, chosen: float | None = None) -> Any:
        """Each coefficient against the strength, with any posterior bands; ``chosen`` marks a strength."""
        return self._plot(ax, {} if chosen is None else {"chosen": arguments.positive("chosen", chosen)})

    def _plot(self, ax: Any, marks: dict[str, float]) -> Any:
        from bayesreg.plots.paths import plot_path

        bands = None if self.mean is None else (self.mean, self.lower, self.upper)
        effects, title = self._effects(), f"Coefficient path{event_note(self._setting)}"
        return plot_path(
            self.strengths, self.coef, self.feature_names, effects, bands=bands, marks=marks, title=title, ax=ax
        )

    def _effects(self) -> Array:
        """How much each column moves the linear predictor, on average over the path."""
        moved = np.abs(self.coef - self._setting.centers_and_factors()[0]).mean(axis=0)
        return moved * np.sqrt(self._setting.column_variance)

    def __repr__(self) -> str:
        nonzero = self._nonzero()
        return (
            f"Path({type(self._setting.prior).__name__}{event_note(self._setting)}: "
            f"{self.strengths.size} strengths from {self.strengths[0]:.4g} to {self.strengths[-1]:.4g}, "
            f"{nonzero[0]} to {nonzero[-1]} of {self.coef.shape[1]} coefficients nonzero"
            f"{'' if self.mean is None else ', with posteriors'}{', local modes' * self.local}"
            f"{'' if self.converged.all() else ', NOT converged'})"
        )


class CrossValidation(Immutable):
    """Held-out error along a path, and the strengths that it picks.

    Attributes
    ----------
    best, one_se : Model
        The model at the strength with the least error (or largest AUC), and at the largest strength within one
        standard error of it.
    best_strength, one_se_strength : float
    l1_ratio : float or None
        The best mix, if mixes were given. The arrays below are for that mix.
    strengths, error, se : (k,) arrays
        The mean over folds of what ``scoring`` measures, and its standard error. With "auc" it is the AUC itself.
        Where rows differ in weight, folds count by their weight. The standard error of a log loss leaves out the
        entropy of proportions, which no fit changes. The deviance of rates is that of their counts.
    fold_error : (k, folds) array
    path : Path
        The modes on all the rows.
    """

    best: Any
    one_se: Any
    best_strength: float
    one_se_strength: float
    l1_ratio: float | None
    strengths: Array
    error: Array
    se: Array
    fold_error: Array
    path: Path
    _others: dict[float, tuple[Array, Array]]  # The strengths and errors of the other mixes.
    _measure: str  # What ``error`` holds.
    _larger_is_better: bool
    _groups: int  # 0 if none were given.
    _edge: str  # A sentence, if the end of the grid made the choice.

    def __init__(self, **attributes: Any) -> None:
        self._set(**attributes)

    @property
    def _marks(self) -> dict[str, float]:
        return {"best": self.best_strength, "one standard error": self.one_se_strength}

    @property
    def _quantity(self) -> str:
        return self._measure + " (larger is better)" * self._larger_is_better

    def plot(self, ax: Any = None) -> Any:
        """The error curve, with both choices marked."""
        from bayesreg.plots.paths import plot_error_curve

        others = {f"l1_ratio {ratio:g}": curve for ratio, curve in self._others.items()}
        label = None if self.l1_ratio is None else f"l1_ratio {self.l1_ratio:g}"
        name, title = self._quantity, f"Cross-validation{event_note(self.path._setting)}"
        return plot_error_curve(
            self.strengths, self.error, self.se, name, label=label, others=others, marks=self._marks, title=title, ax=ax
        )

    def plot_path(self, ax: Any = None) -> Any:
        """The path, with both choices marked."""
        return self.path._plot(ax, self._marks)

    def __repr__(self) -> str:
        folds = f"{self.fold_error.shape[1]} folds" + f" of {self._groups:,} groups" * bool(self._groups)
        lines = [f"CrossValidation({folds}, {self._quantity}{event_note(self.path._setting)})"]
        word = self._measure if self._larger_is_better else "error"
        for name, model, strength in (
            ("best", self.best, self.best_strength),
            ("one_se", self.one_se, self.one_se_strength),
        ):
            k = int(np.argmax(self.strengths == strength))
            lines.append(
                f"  {name + ':':8}{model.prior!r}, {word} {self.error[k]:.5g} +- {self.se[k]:.2g}, "
                f"{self.path._nonzero()[k]} nonzero"
            )
        return "\n".join(lines + textwrap.wrap(self._edge, 100, initial_indent="  ", subsequent_indent="  "))
