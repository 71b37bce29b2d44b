"""The posterior: draws, their summaries, and predictions."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from bayesreg.analysis.checks.checking import check_own_rows, check_posterior, problems
from bayesreg.analysis.comparison.compare import compare
from bayesreg.analysis.information import joint_normal
from bayesreg.analysis.new_rows import new_rows, prediction_draws, prediction_intervals
from bayesreg.analysis.prediction import mean_response
from bayesreg.analysis.printing import posterior_text
from bayesreg.analysis.selection.columns import select_columns
from bayesreg.analysis.selection.credible_sets import Candidates, credible_sets, find_candidates
from bayesreg.analysis.selection.loo import posterior_loo
from bayesreg.analysis.short_tables import posterior_table
from bayesreg.analysis.strength import StrengthReport, strength_of
from bayesreg.analysis.summaries import inclusion_of, posterior_summary
from bayesreg.analysis.updating import matching_normal
from bayesreg.compiled.threads import single_threaded_blas
from bayesreg.core.capabilities import ROW_BY_ROW, Capability, PairingError, require
from bayesreg.fitting.specification import Specification
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.inputs.rows import is_dask
from bayesreg.messages.progress import Progress
from bayesreg.priors import Gaussian
from bayesreg.priors.carried import CarriedNormal, JointNormal
from bayesreg.records.base import record
from bayesreg.records.baseline import Baselines
from bayesreg.records.draws import FlatDraws
from bayesreg.records.findings import Findings
from bayesreg.records.run import Run
from bayesreg.records.training import rows_for
from bayesreg.results.check import Check
from bayesreg.results.comparison import Comparison
from bayesreg.results.evidence import Evidence
from bayesreg.results.fit import Fit
from bayesreg.results.loo import Loo
from bayesreg.results.mode import Mode
from bayesreg.results.selection import Selection
from bayesreg.sampling.storage import Moments
from bayesreg.storage.fits import with_fewer_draws
from bayesreg.storage.idata import draws_only, to_idata, with_replicates

if TYPE_CHECKING:
    import pandas as pd

    from bayesreg.serving import PosteriorScorer


class Kept(NamedTuple):
    """What was worked out from a posterior's rows before they were left behind."""

    findings: Findings | None = None
    baseline: Baselines | None = None
    candidates: Candidates | None = None
    unpenalised: Mode | None = None
    normal: CarriedNormal | None = None
    joint: JointNormal | None = None  # In its place, where there are several predictors or cutpoints.


@record
class Posterior(Fit):
    """Draws from the posterior, beside its mode.

    Attributes
    ----------
    mode : Mode or None
        The penalised fit, at the posterior medians of whatever scales it depends on.
    idata
        The draws in the installed ArviZ's own container.
    """

    coef: Array  # (chains, draws, p)
    intercept: Array  # (chains, draws). Without an intercept it is the level, as for a mode.
    scales: dict[str, Array]  # The learned parameters: the family's, then the strengths.
    run: Run
    moments: Moments | None = None  # Better than the stored draws give, where those are only some.
    mode: Mode | None = None
    specification: Specification | None = None  # The model with its rows, which a loaded fit lacks.
    kept: Kept = Kept()  # It stands in for them there.

    has_draws: ClassVar[Literal[True]] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for draws in self.scales.values():
            draws.setflags(write=False)

    @cached_property
    def flat(self) -> FlatDraws:
        return FlatDraws.of(self.training, self.coef, self.intercept, self.scales)

    @property
    def sigma(self) -> Array:
        # This is the square root of the dispersion, for each of the flat draws.
        return np.broadcast_to(self.training.family.sigma_at(self.flat.parameters), self.flat.draws)

    @property
    def levels(self) -> Array:
        # This is what a problem's coordinates take for the intercept: any thresholds stand in its place.
        family = self.training.family
        return family.parameters[0].among(self.scales) if family.has_thresholds else self.intercept

    @property
    def learns_sigma(self) -> bool:
        return any(row.in_sigma and row.learned for row in self.training.family.parameters)

    @property
    def labels(self) -> list[str]:
        return self.training.row_labels() + list(map(self.training.encoding.apart, self.scales))

    @property
    def troubles(self) -> list[str]:
        return self.run.troubles(self.labels)

    @property
    def data(self) -> Any:
        return None if self.specification is None else self.specification.data

    # Each of these five is worked out from the rows when it is first needed, or else was kept.

    @cached_property
    def findings(self) -> Findings | None:
        return self.kept.findings if self.data is None else check_own_rows(self, self.data.sample).findings

    @cached_property
    def baseline(self) -> Baselines | None:
        if self.data is None or not self.training.family.has_baseline:
            return self.kept.baseline
        return Baselines.estimate(self.data, self.flat.coef, self.flat.intercept, uncertain=True)

    @cached_property
    def candidates(self) -> Candidates | None:
        return self.kept.candidates if self.data is None or self.training.partitioned else find_candidates(self)

    @cached_property
    def unpenalised(self) -> Mode | None:
        from bayesreg.fitting.chains import medians
        from bayesreg.fitting.modes import classical_mode

        spec = self.specification
        return self.kept.unpenalised if spec is None else classical_mode(spec.holding(medians(self.scales)))

    @cached_property
    def normal(self) -> CarriedNormal | None:
        from bayesreg.fitting.refitting import normal_for_next_fit

        with single_threaded_blas():
            return self.kept.normal if self.specification is None else normal_for_next_fit(self.specification, self)

    def _for_workers(self) -> "Posterior":
        """Dask's only predict, so they are not sent the rows."""
        return replace(self, specification=None, kept=Kept(baseline=self.baseline))

    def _detached(self) -> "Posterior":
        """With all that it needs the rows for worked out, and without them."""
        kept = Kept(self.findings, self.baseline, self.candidates, self.unpenalised)
        # The fit is still worth saving without it, and an update will go by its draws or say why it cannot.
        with suppress(ValueError):
            is_plain = Capability.ONE_PREDICTOR_LOSS in self.training.family.offers
            kept = kept._replace(normal=self.normal) if is_plain else kept._replace(joint=joint_normal(self))
        return replace(self, specification=None, kept=kept)

    @cached_property
    def idata(self) -> Any:
        return draws_only(self)

    def to_idata(self, *, log_likelihood: bool = True, log_prior: bool = True) -> Any:
        """``idata`` with what ArviZ needs for ``loo``, ``compare``, predictive plots and prior sensitivity.

        It adds posterior_predictive, an array of draws by rows that is always the same for a given fit, and the groups
        of ``sample_prior_predictive`` unless some column's prior is flat. A fit that is loaded or on Dask has no rows,
        so it lacks the predictive groups and needs ``log_likelihood=False``.

        Parameters
        ----------
        log_likelihood : bool
            Add that group, with an entry for each observation that ``loo()`` leaves out: a row of k copies or trials
            has k, and ``obs`` numbers their rows. If some such number is not whole, each row has one entry, times its
            number; ``az.loo`` then differs from ``loo()``, and a warning says so.
        log_prior : bool
            Add that group: the normalised log density of ``coef`` given the scales, of each sampled scale, and of the
            intercept if it has a prior. A loaded fit lacks its hyperpriors, and needs False.

        Returns
        -------
        ArviZ data

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> post = br.Model(X, y).sample(seed=0)
        >>> post.to_idata().log_likelihood["y"].shape
        (4, 1000, 442)
        """
        log_likelihood = arguments.flag("log_likelihood", log_likelihood)
        return to_idata(self, log_likelihood, arguments.flag("log_prior", log_prior))

    def compare(self, prob: float = 0.95) -> Comparison:
        """The mode beside the posterior and the unpenalised fit. It prints, and has ``.table`` and ``.plot()``.

        Parameters
        ----------
        prob : float
            Of the equal-tailed intervals.

        Returns
        -------
        Comparison

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> post = br.Model(X, y).sample(seed=0)
        >>> list(post.compare().table.columns)
        ['mode', 'exact_zero', 'mean', 'sd', 'lower', 'median', 'upper', 'p_positive', 'unpenalised']
        """
        return Comparison(*compare(self, prob, problems(self.training, self.findings)))

    def check(
        self,
        X: Any = None,
        y: Any = None,
        *,
        weights: Any = None,
        frequency: Any = None,
        offset: Any = None,
        **columns: Any,
    ) -> Check:
        """Whether the model describes the data. It prints, and has ``.table``, ``.problems`` and ``.plot()``.

        A given fit always gives the same findings. A loaded fit gives those that were saved with it.

        Parameters
        ----------
        X : optional
            New rows, as for ``predict``. By default the training rows are checked, allowing for having been fitted.
        y : array or column name, optional
            Their responses, on the scale that was fitted: for ``"log(price) ~ ..."``, the logarithms.
        weights, frequency, offset, **columns : array or column name, optional
            Of the new rows, as for ``Model``, such as their ``status`` or ``trials``.
            Weights and frequencies that the model named are read from X if it has
            them. Otherwise a row's precision is the mean training weight.

        Returns
        -------
        Check

        References
        ----------
        Dunn and Smyth (1996). Randomized quantile residuals. Journal of Computational and Graphical Statistics 5,
        236-244.

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> post = br.Model(X, y).sample(seed=0)
        >>> check = post.check()
        >>> list(check.table.columns)
        ['figure', 'expected', 'p_value', 'problem', 'meaning']
        """
        return Check(self.training, *check_posterior(self, X, y, weights, frequency, offset, **columns))

    @property
    def inclusion(self) -> Array | None:
        """Each coefficient's probability of being nonzero, shape (p,). None unless the prior has a point mass."""
        return inclusion_of(self)

    @property
    def strength(self) -> StrengthReport:
        """The strength in penalty units, in scikit-learn's and glmnet's, and as a prior scale.

        What was sampled is taken at its posterior median.
        """
        return strength_of(self)

    def as_prior(self, *, correlated: bool = True) -> Gaussian:
        """This posterior as a normal prior, with which a model of further rows continues this fit.

        That model reads its rows as this one did, with the same knots, reference levels and so on. Levels that its rows
        lack keep their coefficients, and a new level gets the prior that this fit would have given it. The prior is in
        the coefficients' own units, whatever that model's ``standardize``.

        Parameters
        ----------
        correlated : bool
            Keep the correlations, and pass on what is known of the intercept, sigma and the family's other parameters,
            unless the next model gives its own. Where the posterior is normal, two steps then give exactly what one fit
            would. With many columns the precision is sparse. False gives independent normals for the coefficients.

        Returns
        -------
        Gaussian

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> post = br.Model(X, y).sample(seed=0)
        >>> later = br.Model(X[:50], y[:50], post.as_prior())
        >>> later.prior.precision.shape
        (10, 10)
        """
        return matching_normal(self, arguments.flag("correlated", correlated))

    def effect_draws(
        self, X: Any = None, *, columns: Any = None, scale: str = "link", reference: Any = None, prob: float = 0.95,
        by: Any = None, robust: bool = False, cluster: Any = None, lags: int = 0,
    ) -> "pd.DataFrame":  # fmt: skip
        """The draws behind ``effects``, for a difference between two effects or the chance that one is the larger.

        Parameters
        ----------
        X, columns, scale, reference, prob, by, robust, cluster, lags
            As for ``effects``. Robust draws are stretched effect by effect, and keep the posterior's correlations.

        Returns
        -------
        pandas.DataFrame
            A row for each draw, and a column for each row of ``effects``.

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> draws = br.Model(X, y).sample(seed=0).effect_draws()
        >>> float((draws["bmi"] > draws["age"]).mean())
        1.0
        """
        from bayesreg.analysis.effects.frames import EffectsRequest, effect_draws

        return effect_draws(self, EffectsRequest(X, columns, scale, reference, prob, by, robust, cluster, lags))

    def credible_sets(self, prob: float = 0.95) -> "pd.DataFrame":
        """Under ``SpikeSlab``: small sets of correlated columns, each of which holds an effect with this probability.

        Among near copies no column is sure, but one of them is. A column that is sure is a set of one. No column is in
        two sets, and any two in a set have a correlation of at least 0.5 in size.

        Parameters
        ----------
        prob : float

        Returns
        -------
        pandas.DataFrame
            A row for each set: its ``columns``, the likeliest first; its ``size``; the ``probability`` that at least
            one of them is nonzero; and the least absolute correlation among them, ``min_correlation``.

        References
        ----------
        Wang, Sarkar, Carbonetto and Stephens (2020). A simple new approach to variable selection in regression, with
        application to genetic fine mapping. JRSS B 82, 1273-1300.

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> post = br.Model(X[["bmi", "age"]], y, br.SpikeSlab()).sample(seed=0)
        >>> post.credible_sets()["columns"].tolist()
        [('bmi',)]
        """
        return credible_sets(self, prob)

    def loo(self) -> Loo:
        """Leave-one-out accuracy by Pareto-smoothed importance sampling.

        Of a row's k copies or trials, one is left out. A row whose weight is a precision is left out whole, and so is a
        rate, which is scored as its count.

        Returns
        -------
        Loo

        References
        ----------
        Vehtari, Gelman and Gabry (2017). Practical Bayesian model evaluation using leave-one-out cross-validation and
        WAIC. Statistics and Computing 27, 1413-1432.

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> post = br.Model(X, y).sample(seed=0)
        >>> round(post.loo().elpd, -2)
        -2400.0
        """
        return Loo(**posterior_loo(self))

    def evidence(self, *, draws: int | None = None, seed: Any = 0) -> Evidence:
        """The log marginal likelihood, with its standard error. It integrates over everything that was sampled.

        Where this fit's draws are not enough, as with more columns than rows, it samples further.

        Parameters
        ----------
        draws : int, optional
            For each chain of each further run. Four times as many halve the error.
        seed : int

        Returns
        -------
        Evidence

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> br.Model(X, y).sample(seed=0).evidence().se < 0.05
        True
        """
        from bayesreg.fitting.evidence import evidence_of

        rows_for("evidence", self)
        assert self.specification is not None  # It comes with the rows.
        return evidence_of(self.specification, self, draws, seed)

    def plot_prior(self, columns: Any = None, *, ax: Any = None) -> Any:
        """Each coefficient's prior beside its posterior, with the mode. A learned strength is averaged over.

        Parameters
        ----------
        columns : name or list of names, optional
            By default the six coefficients that move the predictions most.
        ax : array of matplotlib Axes, optional
            One for each coefficient.

        Returns
        -------
        array of matplotlib Axes

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> len(br.Model(X, y).sample(seed=0).plot_prior(["bmi", "age"]))
        2
        """
        from bayesreg.plots.learning import plot_prior

        return plot_prior(self, columns, ax)

    def update(self, X: Any, y: Any = None, *, forget: float = 1.0, **options: Any) -> "Posterior":
        """The posterior after further rows, for which this one is the prior. The old rows are not needed.

        The family, terms and named columns are this fit's, and levels may come and go. What is known so far is carried
        as a normal, and the result says if that is only an approximation.

        Parameters
        ----------
        X : data frame, array or sparse matrix
        y : optional
            By default the column, or the formula's left side, that this fit read.
        forget : float
            Multiplies the information of the old rows. Below 1, the fit can follow effects that drift.
        **options
            Those of ``Model.sample``; ``missing``; and ``weights``, ``offset`` and the like, where this fit did not
            name their columns. An approximate fit is continued by ``method="approx"``.

        Returns
        -------
        Posterior

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> first = br.Model(X[:300], y[:300]).sample(seed=0)
        >>> first.update(X[300:], y[300:], seed=0).predict(X[:1]).round(-1)
        array([200.])
        """
        from bayesreg.fitting.updating import updated

        return updated(self, X, y, forget, options)

    def scorer(self, *, draws: int | None = None) -> "PosteriorScorer":
        """The draws alone, for serving: means, intervals and Thompson sampling, with only NumPy.

        Parameters
        ----------
        draws : int, optional
            Keep at most so many in all, evenly spaced. By default all are kept, and it scores just as ``predict`` does.

        Returns
        -------
        PosteriorScorer

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> scorer = br.Model(X, y).sample(seed=0).scorer(draws=200)
        >>> scorer.interval(X.iloc[0].to_dict()).shape
        (2,)
        """
        from bayesreg.storage.scorer import make_posterior_scorer

        return make_posterior_scorer(self, None if draws is None else arguments.whole_number("draws", draws, 1))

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

        Returns
        -------
        Selection

        References
        ----------
        Piironen, Paasiniemi and Vehtari (2020). Projective inference in high-dimensional problems: prediction and
        feature selection. Electronic Journal of Statistics 14, 2155-2197.

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> post = br.Model(X, y).sample(seed=0)
        >>> sorted(post.select(max_size=6).features[:2])
        ['bmi', 's5']
        """
        from bayesreg.fitting.refitting import refit

        data = rows_for("select", self)
        require("select", ROW_BY_ROW, data.family, "For a sparse fit, use cv().one_se.map()")
        if not data.family.mean_follows_link:
            raise PairingError(
                f"select projects a mean that the link alone gives, which {data.family!r} lacks; use cv().one_se.map()"
            )
        for block in self.training.blocks:
            if block.prior.is_composite or np.isfinite(block.prior.limits(block.columns.size)).any():
                raise PairingError(
                    f"select fits columns one by one and freely, which {block.prior!r} does not allow; use cv()"
                )
        assert self.specification is not None  # It comes with the rows.
        without = partial(refit, self.specification, self.run.approximate)
        with Progress("Selecting columns"):
            return Selection(self.training, *select_columns(self.training, data, self.flat, without, max_size))

    def sample_posterior_predictive(self, draws: int | None = None, *, seed: Any = None) -> Any:
        """``idata`` with a group posterior_predictive: new responses for the training rows, one set for each draw.

        That is an array of rows by draws; ``draws`` thins each chain to so many first.

        Parameters
        ----------
        draws : int, optional
        seed : int, optional

        Returns
        -------
        ArviZ data

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> post = br.Model(X, y).sample(seed=0)
        >>> post.sample_posterior_predictive(50, seed=0).posterior_predictive["y"].shape
        (4, 50, 442)
        """
        return with_replicates(self, draws, seed)

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """A row for the intercept, each coefficient and each sampled scale.

        The columns are mean, sd, the equal-tailed interval (lower, upper) around the median, the probability of
        being positive, the bulk effective sample size and R-hat. Then come ``inclusion``, if the prior has a point
        mass, and ``ess_tail``: the effective sample size of the 5% and 95% quantiles, whichever is less.

        Parameters
        ----------
        prob : float
            Of the equal-tailed intervals.

        Returns
        -------
        pandas.DataFrame

        References
        ----------
        Vehtari and others (2021). Rank-normalization, folding, and localization: an improved R-hat. Bayesian Analysis
        16, 667-718.

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> post = br.Model(X, y).sample(seed=0)
        >>> list(post.summary().columns)
        ['mean', 'sd', 'lower', 'median', 'upper', 'p_positive', 'ess_bulk', 'r_hat', 'ess_tail']
        """
        return posterior_summary(self, prob)

    def predict(self, X: Any, offset: Any = None) -> Array:
        """The mean response of each row of ``X``, averaged over the posterior. Rows on Dask give a lazy array.

        Where a Poisson rate has no finite mean, as for a level that training lacked, it gives the median and warns.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            New rows. A frame's columns are matched by name.
        offset : (rows,) array or column name, optional
            Needed if the model's own was an array.

        Returns
        -------
        (rows,) array, or (rows, classes)

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> post = br.Model(X, y, br.Laplace(900), standardize=True).sample(seed=0)
        >>> post.predict(X[:3]).round(-1)
        array([200.,  70., 180.])
        """
        if is_dask(X):
            from bayesreg.partitioned.passes import predict_lazily

            return predict_lazily(self._for_workers().predict, X, offset=offset)
        return mean_response(self.training.family, self.flat, *new_rows(self, X, offset))

    def predict_interval(
        self, X: Any, prob: float = 0.95, kind: str = "observation", offset: Any = None, trials: Any = 1,
        weights: Any = None,
    ) -> Array:  # fmt: skip
        """Equal-tailed intervals, shape (rows, 2), on the scale of y. A given fit always gives the same ones.

        ``kind="observation"`` bounds a new response: for "binomial", the proportion of events in ``trials``.
        For "poisson" it is a count: in one unit of exposure, unless ``offset`` holds log(exposure).
        ``kind="mean"`` bounds what ``predict`` gives. For "cox" a new observation is a time, which is infinite if it
        lies past the last event. A class has no interval, so for "multinomial" and "ordinal" both kinds bound the
        probabilities, in the shape (rows, classes, 2).

        Parameters
        ----------
        X : array, sparse matrix or data frame
            New rows. A frame's columns are matched by name.
        prob : float
        kind : {"observation", "mean"}
        offset : (rows,) array or column name, optional
            Needed if the model's own was an array.
        trials : int, (rows,) array or column name
        weights : float, (rows,) array or column name, optional
            The precision of each new observation, where weights are precisions. By default it is read from
            the column that the model's ``weights`` named, and where X lacks that it is the mean training weight.

        Returns
        -------
        (rows, 2) array
            The lower and upper ends.

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> post = br.Model(X, y).sample(seed=0)
        >>> post.predict_interval(X[:1]).round(-2)
        array([[100., 300.]])
        """
        if is_dask(X):
            from bayesreg.partitioned.passes import predict_lazily

            predict = partial(self._for_workers().predict_interval, prob=prob, kind=kind)
            return predict_lazily(predict, X, offset=offset, trials=trials, weights=weights)
        return prediction_intervals(self, X, prob, kind, offset, trials, weights)

    def predict_draws(
        self, X: Any, *, kind: str = "mean", offset: Any = None, trials: Any = 1, weights: Any = None, seed: Any = None
    ) -> Array:
        """A prediction of each row for each posterior draw, to work out any quantity with its uncertainty.

        Parameters
        ----------
        X, offset, trials, weights
            As for ``predict_interval``.
        kind : {"mean", "link", "observation"}
            The mean response, the linear predictor, or a new response with its noise. A new class is given by its
            place in ``classes``; the other two kinds have a last axis for them.
        seed : int, optional
            For that noise.

        Returns
        -------
        (draws, rows) array
            The chains lie end to end, so row k goes with the k-th draw of ``idata`` in that order.

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> post = br.Model(X, y).sample(seed=0)
        >>> draws = post.predict_draws(X[:2])
        >>> float((draws[:, 0] > draws[:, 1]).mean())  # The probability that the first patient's mean is higher.
        1.0
        """
        return prediction_draws(self, X, kind, offset, trials, weights, seed)

    def save(self, path: str | os.PathLike[str], *, draws: int | None = None, sparse_rows: bool = False) -> None:
        """Write one netCDF file for ``bayesreg.load``, without the training rows. A failed write changes nothing.

        Parameters
        ----------
        path : str or path
        draws : int, optional
            Keep at most this many from each chain, evenly spaced, for a smaller file. Intervals and predictions are
            then rougher. The coefficients' means and sds, the mode and the diagnostics stay as they are.
        sparse_rows : bool
            Let the file hold rows of a sparse X with over 500 columns, without their y. Only with them is a loaded
            fit's ``as_prior()`` this one's; otherwise it keeps the correlations of the commonest few hundred columns.

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> post = br.Model(X, y).sample(seed=0)
        >>> post.save("posterior.nc", draws=100)
        >>> br.load("posterior.nc").predict_draws(X[:3]).shape
        (400, 3)
        """
        from bayesreg.storage.fits import write_fit

        most = self.coef.shape[1] if draws is None else arguments.whole_number("draws", draws, 10)
        write_fit(with_fewer_draws(self._detached(), most), path, arguments.flag("sparse_rows", sparse_rows))

    def __repr__(self) -> str:
        return posterior_text(self, problems(self.training, self.findings))

    def _repr_html_(self) -> str:
        return posterior_table(self, problems(self.training, self.findings)).html()
