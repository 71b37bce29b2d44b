"""The numbers that a comparison sets side by side."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayesreg.arguments import Array
from bayesreg.results.mode import Mode

if TYPE_CHECKING:
    from bayesreg.results.posterior import Posterior


@dataclass(frozen=True, eq=False)
class Estimates:
    """``columns`` has one value per coefficient; ``others`` has the rows for the intercept and sampled scales."""

    names: tuple[str, ...]
    columns: dict[str, Array]
    others: list[tuple[str, dict[str, float]]]
    center: Array
    above_center: Array  # The posterior probability that each coefficient exceeds its centre.
    prob: float

    @classmethod
    def gather(cls, posterior: "Posterior", prob: float) -> "Estimates":
        setting, mode = posterior._setting, posterior.mode
        statistics, unpenalised = posterior._statistics(prob), posterior._find_unpenalised()
        first, count = int(setting.has_intercept), setting.encoding.count
        columns = {
            "mode": np.full(count, np.nan) if mode is None else mode.coef,
            "exact_zero": np.zeros(count, bool) if mode is None else mode._removed(),
        } | {name: values[first : first + count] for name, values in statistics.items()}
        if unpenalised is not None:
            columns["unpenalised"] = unpenalised.coef
        labels = posterior._labels()
        others = [
            (labels[row], {name: values[row] for name, values in statistics.items()})
            for row in [*range(first), *range(first + count, len(labels))]
        ]
        if first:
            others[0][1].update(_intercepts(mode=mode, unpenalised=unpenalised))
        center = setting.centers_and_factors()[0]
        above = (posterior._flat.coef > center).mean(axis=0) if center.any() else columns["p_positive"]
        return cls(posterior.feature_names, columns, others, center, above, float(prob))

    @property
    def level(self) -> str:
        return f"{100 * self.prob:.10g}%"

    def in_sds(self, distance: Array) -> Array:
        """|distance| in posterior standard deviations; 0 where it is missing or the draws do not vary."""
        sd = self.columns["sd"]
        return np.divide(np.abs(distance), sd, out=np.zeros(sd.size), where=(sd > 0) & ~np.isnan(distance))

    def by_notability(self) -> Array:
        """Positions, first those whose mode or mean is the most posterior sds from the centre."""
        mode, mean = (self.in_sds(self.columns[name] - self.center) for name in ("mode", "mean"))
        return np.argsort(-np.maximum(mode, mean), kind="stable")


def _intercepts(**fits: Mode | None) -> dict[str, float]:
    return {name: fit.intercept for name, fit in fits.items() if fit is not None}
