"""The posterior: draws, their summaries, and predictions."""

import os
import textwrap
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg import arguments, limits
from bayesreg.analysis.draws import describe, in_blocks, interval_levels
from bayesreg.analysis.findings import Findings
from bayesreg.analysis.log_prior import JointPrior
from bayesreg.arguments import Array
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.partitions import is_dask, needs_rows, predict_lazily
from bayesreg.inputs.roles import at_prediction
from bayesreg.priors import Gaussian
from bayesreg.results.check import Check, check_posterior
from bayesreg.results.check_wording import Wording
from bayesreg.results.checking import check_own_rows
from bayesreg.results.convergence import Run
from bayesreg.results.effects import Coefficients, Fitted
from bayesreg.results.event import event_note
from bayesreg.results.fit import Fit
from bayesreg.results.loo import Loo, leave_one_out
from bayesreg.results.mode import Mode
from bayesreg.results.prediction import (
    FlatDraws,
    mean_response,
    response_draws,
    response_quantiles,
    simulate_responses,
)
from bayesreg.results.selection import Refit, Selection, select_columns
from bayesreg.results.setting import Setting
from bayesreg.results.strength import StrengthReport, report_strength
from bayesreg.results.traps import interpolation, over_shrinkage
from bayesreg.results.unseen import UnseenEffects
from bayesreg.sampling.storage import Moments
from bayesreg.selection.loo import relative_ess

if TYPE_CHECKING:
    import pandas as pd

    from bayesreg.results.comparison import Comparison


class Posterior(Fit):
    """Draws from the posterior, beside its mode.

    Attributes
    ----------
    mode : Mode or None
        The penalised fit, at the posterior medians of whatever scales it depends on.
    idata
        The draws in the installed ArviZ's own container.
    """

    mode: Mode | None
    _setting: Setting
    _coef: Array  # (chains, draws, p)
    _intercept: Array  # (chains, draws); zeros if the model has none.
    _scales: dict[str, Array]  # Sigma and the strengths that were sampled.
    _fixed_sigma: float
    _run: Run
    _moments: Moments | None  # Better than the stored draws give, where those are only some.
    _data: Dataset | None
    _find_unpenalised: Callable[[], Mode | None]
    _joint_prior: JointPrior | None  # A loaded fit lacks this and the next.
    _refit: Refit | None

    def __init__(
        self, setting: Setting, coef: Array, intercept: Array, scales: dict[str, Array], *, fixed_sigma: float,
        run: Run, mode: Mode | None, data: Dataset | None, find_unpenalised: Callable[[], Mode | None],
        moments: Moments | None = None, joint_prior: JointPrior | None = None, refit: Refit | None = None,
    ) -> None:  # fmt: skip
        for draws in scales.values():
            draws.setflags(write=False)
        self._set(_setting=setting, _coef=coef, _intercept=intercept, _scales=scales, _fixed_sigma=fixed_sigma)
        self._set(_run=run, mode=mode, _data=data, _find_unpenalised=find_unpenalised, _moments=moments)
        self._set(_joint_prior=joint_prior, _refit=refit)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name not in ("idata", "_flat")}

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self._setting.encoding.names

    @cached_property
    def _flat(self) -> FlatDraws:
        sigma = self._scales.get("sigma", np.full(self._intercept.shape, self._fixed_sigma))
        return FlatDraws(self._coef.reshape(sigma.size, self._coef.shape[2]), self._intercept.ravel(), sigma.ravel())

    @cached_property
    def idata(self) -> Any:
        from bayesreg.results.idata import draws_only

        return draws_only(self)

    def to_idata(self, *, log_likelihood: bool = True, log_prior: bool = True) -> Any:
        """``idata`` with what ArviZ needs for ``loo``, ``compare``, predictive plots and prior sensitivity.

        It adds posterior_predictive, an array of draws by rows that is always the same for a given fit. A fit that is
        loaded or on Dask has no rows, so it lacks that group and needs ``log_likelihood=False``.

        Parameters
        ----------
        log_likelihood : bool
            Add that group, with an entry for each observation that ``loo()`` leaves out: a row of whole weight k has
            k, and ``obs`` numbers their rows. If some weight is not whole, each row has one entry, times its weight;
            ``az.loo`` then differs from ``loo()``, and a warning says so.
        log_prior : bool
            Add that group: the normalised log density of ``coef`` given the scales, of each sampled scale, and of the
            intercept if it has a prior. A loaded fit lacks its hyperpriors, and needs False.
        """
        from bayesreg.results.idata import to_idata

        return to_idata(self, arguments.flag("log_likelihood", log_likelihood), arguments.flag("log_prior", log_prior))

    def compare(self, prob: float = 0.95) -> "Comparison":
        """The mode beside the posterior and the unpenalised fit. It prints, and has ``.table`` and ``.plot()``."""
        from bayesreg.results.comparison import Comparison

        return Comparison(self, prob)

    def _fitted(self) -> Fitted:
        mode = None if self.mode is None else self.mode._fitted().mode
        return Fitted(self._setting, self._data, mode, Coefficients(self._flat.coef, self._flat.intercept))

    def _labels(self) -> list[str]:
        return self._setting.row_labels() + list(self._scales)

    def _troubles(self) -> list[str]:
        return self._run.troubles(self._labels())

    def _traps(self) -> list[str]:
        if self.mode is None or self._setting.prior._sampling != "mixture":  # The others are the way out of them.
            return []
        return interpolation(self.mode) + over_shrinkage(self.mode, self._flat.coef)

    def check(self, X: Any = None, y: Any = None, *, weights: Any = None, offset: Any = None) -> Check:
        """Whether the model describes the data. It prints, and has ``.table``, ``.problems`` and ``.plot()``.

        A given fit always gives the same findings. A loaded fit gives those that were saved with it.

        Parameters
        ----------
        X : optional
            New rows, as for ``predict``. By default the training rows are checked, allowing for having been fitted.
        y : array or column name, optional
            Their responses, on the scale that was fitted: for ``"log(price) ~ ..."``, the logarithms.
        weights, offset : array or column name, optional
            Of the new rows, as for ``Model``. Trials and exposures are weights.
        """
        return check_posterior(self, X, y, weights, offset)

    @cached_property
    def _findings(self) -> Findings | None:
        """Of the training rows. None on Dask; ``load`` sets those that were saved."""
        return None if self._data is None else check_own_rows(self, self._data).findings

    def _problems(self) -> list[str]:
        if self._findings is None:
            return []
        return Wording(self._findings, self._setting.family, self._setting.encoding.response).problems()

    def _without_rows(self) -> "Posterior":
        """A copy to send to Dask's workers, which only predicts."""
        light = object.__new__(Posterior)
        light._set(**(self.__getstate__() | {"_data": None, "_find_unpenalised": None, "_refit": None}))
        return light

    def _rows(self, purpose: str) -> Dataset:
        if self._setting.partitioned:
            raise needs_rows(purpose, "score predict() on held-out rows")
        if self._data is None:
            raise ValueError(f"{purpose} needs the training rows, which this posterior does not hold; fit it again")
        return self._data

    @property
    def inclusion(self) -> Array | None:
        """Each coefficient's probability of being nonzero, shape (p,). None unless the prior has a point mass."""
        if not self._setting.prior._has_point_mass:
            return None
        if self._moments is not None:
            return self._moments.nonzero.copy()
        return np.mean(self._flat.coef != self._setting.centers_and_factors()[0], axis=0)

    @property
    def strength(self) -> StrengthReport:
        """The strength in penalty units, in scikit-learn's and glmnet's, and as a prior scale.

        What was sampled is taken at its posterior median.
        """
        medians = {name: float(np.median(values)) for name, values in self._scales.items()}
        sigma = medians.pop("sigma", self._fixed_sigma)
        return report_strength(self._setting, self._setting.prior._replace(**medians), sigma)

    def as_prior(self) -> Gaussian:
        """Independent normals with this posterior's means and standard deviations, for the next model.

        Correlations are dropped. It is in the coefficients' own units, whatever that model's ``standardize``.
        """
        mean, variance = self._flat.coef.mean(axis=0), self._flat.coef.var(axis=0)
        # A coefficient that never left a point mass is known to within the chance of one draw doing so.
        variance = np.where(variance > 0, variance, variance.max(initial=0) / len(self._flat.coef))
        if not variance.all():
            raise ValueError("as_prior needs draws that vary; sample more of them")
        prior = Gaussian(scale=1.0, center=mean, factor=1 / variance)
        return prior._in_own_units()._for_features(self._setting.encoding.labels)

    def loo(self) -> Loo:
        """Leave-one-out accuracy by Pareto-smoothed importance sampling.

        A weight of k leaves out one of k copies or trials. A rate is left out whole, and scored as its count.
        """
        data, variables = self._rows("loo"), [self._intercept] * self._setting.has_intercept + [*self._scales.values()]
        return leave_one_out(data, self._flat, relative_ess(self._coef, *variables), event_note(self._setting))

    def select(self, *, max_size: int | None = None) -> Selection:
        """The fewest columns whose projection of the posterior predicts about as well as the whole.

        Columns enter by forward search, after the intercept and any unpenalised ones. The size is chosen by
        cross-validating the whole procedure, in 10 folds (5 beyond 1,000 rows): without each fold the posterior is
        sampled again, in a shorter run, and the search repeated. The choice is the smallest size whose held-out elpd
        is within one standard error, or 2, of the whole posterior's; for choosing no column, 4. Of more than 10,000
        rows, a fixed random 10,000 are searched and scored.

        Parameters
        ----------
        max_size : int, optional
            The most columns to try; by default 50 besides the unpenalised ones.
        """
        data = self._rows("select")
        assert self._refit is not None  # It comes with the rows.
        return select_columns(self._setting, data, self._flat, self._refit, max_size)

    def sample_posterior_predictive(self, draws: int | None = None, *, seed: Any = None) -> Any:
        """``idata`` with a group posterior_predictive: new responses for the training rows, one set for each draw.

        That is an array of rows by draws; ``draws`` thins each chain to so many first.
        """
        from bayesreg.results.idata import container, groups_of, labelled

        chains, length = self._intercept.shape
        draws = length if draws is None else min(arguments.whole_number("draws", draws, 1), length)
        limits.require_room_for_responses(chains * draws, *self._rows("sample_posterior_predictive").X.shape)
        kept = np.arange(draws) * length // draws
        flat = FlatDraws(*(values[np.add.outer(length * np.arange(chains), kept).ravel()] for values in self._flat))
        y = simulate_responses(
            self._rows("sample_posterior_predictive"), flat, np.random.default_rng(arguments.seed_sequence(seed))
        )
        groups = groups_of(self, kept) | {"posterior_predictive": {"y": y.reshape(chains, draws, -1)}}
        return labelled(container(groups, self.feature_names), self)

    def _statistics(self, prob: float) -> dict[str, Array]:
        """The columns of ``summary`` that describe the draws, in the order of ``_labels``."""
        coef = self._flat.coef
        blocks = [self._flat.intercept[None]] * self._setting.has_intercept + list(in_blocks(coef.T))
        blocks += [draws.reshape(1, -1) for draws in self._scales.values()]
        columns = describe(blocks, arguments.probability("prob", prob))
        if self._moments is not None:
            rows = slice(self._setting.has_intercept, self._setting.has_intercept + coef.shape[1])
            columns["mean"][rows], columns["sd"][rows], columns["p_positive"][rows] = self._moments[:3]
        return columns

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """A row for the intercept, each coefficient and each sampled scale.

        The columns are mean, sd, the equal-tailed interval (lower, upper) around the median, the probability of
        being positive, the bulk effective sample size and R-hat. Then come ``inclusion``, if the prior has a point
        mass, and ``ess_tail``: the effective sample size of the 5% and 95% quantiles, whichever is less.
        """
        import pandas as pd

        columns = self._statistics(prob) | {"ess_bulk": self._run.ess, "r_hat": self._run.rhat}
        if (inclusion := self.inclusion) is not None:
            columns["inclusion"] = np.append(self._setting.with_intercept(1.0, inclusion), [np.nan] * len(self._scales))
        if self._run.ess_tail is not None:  # A file saved without it summarises as it did then.
            columns["ess_tail"] = self._run.ess_tail
        return pd.DataFrame(columns, index=pd.Index(self._labels(), name="parameter"))

    def _read_rows(self, X: Any, offset: Any) -> tuple[Any, Array, UnseenEffects | None]:
        matrix, offset, unseen = self._setting.read_with_unseen(X, offset)
        return matrix, offset, unseen and UnseenEffects(self._setting, unseen, self._scales, self._flat.sigma)

    def predict(self, X: Any, offset: Any = None) -> Array:
        """The mean response of each row of ``X``, averaged over the posterior. A Dask array gives a lazy one.

        Where a Poisson rate has no finite mean, as for a level that training lacked, it gives the median and warns.
        """
        if is_dask(X):
            return predict_lazily(self._without_rows().predict, X, offset=offset)
        return mean_response(self._setting.family, self._flat, *self._read_rows(X, offset))

    def predict_interval(
        self, X: Any, prob: float = 0.95, kind: str = "observation", offset: Any = None, trials: Any = 1
    ) -> Array:
        """Equal-tailed intervals, shape (rows, 2), on the scale of y. A given fit always gives the same ones.

        ``kind="observation"`` bounds a new response: for "binomial", the proportion of events in ``trials``.
        For "poisson" it is a count: in one unit of exposure, unless ``offset`` holds log(exposure).
        ``kind="mean"`` bounds the mean response.
        """
        if is_dask(X):
            predict = partial(self._without_rows().predict_interval, prob=prob, kind=kind)
            return predict_lazily(predict, X, offset=offset, trials=trials)
        levels = interval_levels(arguments.probability("prob", prob))
        matrix, offset, unseen = self._read_rows(X, offset)
        trials = self._trials(X, trials, matrix.shape[0])
        of_mean = arguments.choice("kind", kind, ("observation", "mean")) == "mean"
        return response_quantiles(
            self._setting.family, self._flat, matrix, offset, levels, None if of_mean else trials, unseen
        )

    def _trials(self, X: Any, trials: Any, rows: int) -> Array:
        trials = at_prediction(X, "trials", trials, rows)
        arguments.require("trials", trials, (trials >= 1) & (trials % 1 == 0), "trials must be whole numbers from 1")
        if (trials != 1).any() and not self._setting.family.has_trials:
            raise ValueError(f"trials applies to family='binomial' only, not {self._setting.family.name!r}")
        return trials

    def predict_draws(
        self, X: Any, *, kind: str = "mean", offset: Any = None, trials: Any = 1, seed: Any = None
    ) -> Array:
        """A prediction of each row for each posterior draw, to work out any quantity with its uncertainty.

        Parameters
        ----------
        X, offset, trials
            As for ``predict_interval``.
        kind : {"mean", "link", "observation"}
            The mean response, the linear predictor, or a new response with its noise.
        seed : int, optional
            For that noise.

        Returns
        -------
        (draws, rows) array
            The chains lie end to end, so row k goes with the k-th draw of ``idata`` in that order.
        """
        kind = arguments.choice("kind", kind, ("mean", "link", "observation"))
        rng = np.random.default_rng(arguments.seed_sequence(seed))
        if is_dask(X):
            raise TypeError("X is on Dask; give predict_draws rows in memory, or use predict_interval")
        matrix, offset, unseen = self._read_rows(X, offset)
        count = self._intercept.size
        job = f"{count:,} draws for each of {offset.size:,} rows"
        limits.require_memory(8 * count * offset.size, job, "give fewer rows at a time, or use predict_interval")
        trials = self._trials(X, trials, offset.size)
        return response_draws(
            self._setting.family, self._flat, matrix, offset, unseen, kind=kind, trials=trials, rng=rng
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file for ``bayesreg.load``, without the training rows. A failed write changes nothing."""
        from bayesreg.results.storage import save

        save(self, path)

    def __repr__(self) -> str:
        chains, draws, count = self._coef.shape
        run = self._run
        judged = not np.isnan(run.ess).all()
        mixing = f", R-hat <= {np.nanmax(run.rhat):.3f}, ESS >= {np.nanmin(run.ess):.0f}" if judged else ""
        if judged and run.ess_tail is not None:
            mixing += f", tail ESS >= {np.nanmin(run.ess_tail):.0f}"
        source = f"approximate, {chains * draws} draws" if run.approximate else f"{chains} chains of {draws} draws"
        return (
            f"Posterior({self._setting.prior!r}, {self._setting.family.name}{event_note(self._setting)}: "
            f"{count} coefficients, {source} by {run.sampler}{mixing})\n  strength: {self.strength}"
        ) + "".join(
            "\n" + textwrap.fill(problem, 100, initial_indent="  problem: ", subsequent_indent="    ")
            for problem in self._problems()
        )
