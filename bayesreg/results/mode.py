"""The posterior mode: the penalised fit."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.arguments import Array
from bayesreg.inputs.encoding import Encoding
from bayesreg.inputs.partitions import is_dask, predict_lazily
from bayesreg.labels import listing
from bayesreg.priors import Prior
from bayesreg.results.effects import Coefficients, Fitted
from bayesreg.results.event import event_note
from bayesreg.results.fit import Fit
from bayesreg.results.setting import Setting
from bayesreg.results.strength import StrengthReport, report_strength
from bayesreg.serving import Scorer

if TYPE_CHECKING:
    import pandas as pd


class Mode(Fit):
    """The coefficients that minimise loss + penalty.

    Attributes
    ----------
    coef : (p,) array
        A coefficient that the penalty removes is exactly its centre, 0 by default.
    intercept : float
    objective : float
        The summed loss plus the penalty in penalty units.
    optimality : float
        The largest violation of the optimality conditions, as a share of the strength.
    converged : bool
        Whether ``optimality`` is at most 1e-6.
    unique : bool
        False when other coefficients reach the same objective, as with copied columns under L1. Effect that can
        pass between a category's levels and the intercept does not count: it changes no contrast or prediction, and
        under L1 the mode returned has an exact zero at the earliest level that can have one.
    local : bool
        True when the penalty is not convex and the search was not exhaustive, so a better mode may lie elsewhere.
    prior
        The model's prior, with learned strengths at the values used. If the mode depends on a sampled sigma, the
        prior is restated in penalty units at sigma's posterior median.
    """

    coef: Array
    intercept: float
    objective: float
    optimality: float
    converged: bool
    unique: bool
    local: bool
    prior: Prior
    _setting: Setting
    _sigma: float  # NaN if it is sampled and the mode does not depend on it.

    def __init__(
        self, setting: Setting, prior: Prior, coef: Array, intercept: Any, *, sigma: float, objective: float,
        optimality: float, converged: bool, unique: bool, local: bool,
    ) -> None:  # fmt: skip
        self._set(_setting=setting, prior=prior, coef=coef, intercept=float(intercept), objective=float(objective))
        self._set(optimality=float(optimality), converged=bool(converged), unique=bool(unique), _sigma=sigma)
        self._set(local=bool(local))

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self._setting.encoding.names

    @property
    def strength(self) -> StrengthReport:
        """The strength in penalty units, in scikit-learn's and glmnet's, and as a prior scale."""
        return report_strength(self._setting, self.prior, self._sigma)

    def as_prior(self) -> Prior:
        """The same prior, centred on these coefficients: the next model is shrunk towards this one."""
        return self.prior._replace(center=self.coef)._for_features(self._setting.encoding.labels)

    def _fitted(self) -> Fitted:
        mode = Coefficients(self.coef[None], np.array([self.intercept]))
        return Fitted(self._setting, self._setting.training.data, mode, None)

    def _removed(self) -> Array:
        """Which coefficients the penalty holds exactly at their centre."""
        center, factor = self._setting.centers_and_factors()
        return (self.coef == center) & (factor > 0)

    def predict(self, X: Any, offset: Any = None) -> Array:
        """The mean response of each row of ``X``: for "binomial", the probability of the event.

        A Dask array gives a lazy one.
        """
        if is_dask(X):
            return predict_lazily(self.predict, X, offset=offset)
        matrix, offset = self._setting.read_rows(X, offset)
        return self._setting.family.mean(offset + self.intercept + matrix @ self.coef)

    def scorer(self) -> Scorer:
        """The nonzero coefficients alone, for serving: it scores as ``predict`` does, and needs only NumPy."""
        setting = self._setting
        _require_scorable(setting.encoding)
        return Scorer._from_fit(
            self.feature_names, self.coef, setting.family.name, intercept=self.intercept, classes=setting.classes,
            named=setting.encoding.labels is not None, needs_offset=setting.has_offset,
            takes_missing=setting.encoding.fills is not None,
        )  # fmt: skip

    def summary(self) -> "pd.DataFrame":
        """The intercept and coefficients by name, and whether the penalty removed each."""
        import pandas as pd

        setting = self._setting
        columns = {
            "mode": setting.with_intercept(self.intercept, self.coef),
            "exact_zero": setting.with_intercept(False, self._removed()),
        }
        return pd.DataFrame(columns, index=pd.Index(setting.row_labels(), name="feature"))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file for ``bayesreg.load``, without the training rows. A failed write changes nothing."""
        from bayesreg.results.storage import save

        save(self, path)

    def __repr__(self) -> str:
        state = "optimiser converged" if self.converged else "optimiser NOT converged"
        return (
            f"Mode({self.prior!r}, {self._setting.family.name}{event_note(self._setting)}: "
            f"{np.sum(~self._removed())} of {self.coef.size} coefficients nonzero, objective {self.objective:.6g}, "
            f"{state} with optimality {self.optimality:.1e}"
            f"{'' if self.unique else ', not unique'}{', a local mode' * self.local})\n  strength: {self.strength}"
        )


def _require_scorable(encoding: Encoding) -> None:
    """A scorer takes what it does not know as 0, so it would be silently wrong about these."""
    plain = {term.name for term in encoding.terms if not term.is_indicator}
    levels = [term for term in encoding.terms if term.is_indicator and term.variables[0].source == "column"]
    if derived := encoding.derived + [f"C({term.name})" for term in levels if term.name in plain]:
        raise ValueError(
            f"a scorer reads columns and levels as they are, so it cannot compute {listing(derived)}; "
            "make those columns of the frame and fit again, or save this fit and use predict"
        )
    if centred := [term.name for term in levels if term.center]:
        raise ValueError(
            f"a scorer gives unseen levels 0, but the prior centres those of {listing(centred)} elsewhere; "
            "give them center=0, or save this fit and use predict"
        )
