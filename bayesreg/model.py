"""The model: data, a likelihood and a prior. Its methods leave the work to ``fitting``."""

import math
from typing import TYPE_CHECKING, Any, Self

from bayesreg.analysis.new_rows import read_sizes
from bayesreg.compiled.threads import blas_threads_for
from bayesreg.families import Family
from bayesreg.fitting import sizes
from bayesreg.fitting.chains import DRAWS
from bayesreg.fitting.density import log_density
from bayesreg.fitting.modes import find_mode
from bayesreg.fitting.paths import cross_validate, mode_within_budget, trace_path
from bayesreg.fitting.posteriors import sample
from bayesreg.fitting.specification import Specification, specify
from bayesreg.fitting.treatment import with_confounders_spared
from bayesreg.fitting.typeset import model_markdown
from bayesreg.guards import arguments, limits
from bayesreg.guards.arguments import Immutable
from bayesreg.inputs.computed import split_roles
from bayesreg.inputs.formulas import Formula
from bayesreg.messages.labels import listing
from bayesreg.messages.progress import Progress
from bayesreg.priors import Gaussian, Hyperprior, Prior
from bayesreg.responses import ROLES
from bayesreg.results.evidence import EvidencePath
from bayesreg.results.mode import Mode
from bayesreg.results.path import CrossValidation, Path
from bayesreg.results.posterior import Posterior
from bayesreg.storage.idata import prior_predictive

if TYPE_CHECKING:
    from bayesreg.explorer import Explorer


class Model(Immutable):
    """A penalised regression, and the posterior whose mode it is.

    With eta = offset + intercept + X @ coef, the objective is the summed loss plus the prior's penalty. In the
    prior's default units the posterior is proportional to exp(-objective / sigma^2).

    Parameters
    ----------
    X : (n, p) array, SciPy sparse matrix, pandas, Polars or Arrow data frame, or Dask array or data frame
        A frame's column names label the results, and each level of a text or categorical column becomes a penalised
        column named ``column[level]``. Rows on Dask are never gathered.
    y : (n,) array or column name
        For "binomial": proportions within [0, 1], with the trials as ``weights``, or any two labels; or successes,
        with ``trials`` or ``failures``, which may be a second column of y. For "multinomial": labels. For "ordinal":
        an ordered category, or numbers. For "cox" and "weibull": times, with ``status``, which may be a second column.
        For "poisson": counts, with log(exposure) as ``offset``, or rates, with the exposure as ``weights``.
    prior : Prior, optional
        By default ``AdaptiveLaplace()``, which learns from the data how sparse and how large the effects are.
    family : name, or an object from ``bayesreg.families``
        "gaussian", "student_t", "gamma", "tweedie", "beta", "binomial", "multinomial", "ordinal", "poisson",
        "negative_binomial", "cox" or "weibull". An object can fix a parameter, as in ``NegativeBinomial(shape=2)``.
    weights : (n,) array or column name, optional
        For "gaussian", "student_t", "gamma" and "tweedie" they are precisions, as in R's ``lm`` and ``glm``: a row is
        one observation, whose variance is divided by its weight. Known standard errors are
        ``weights=1 / se**2, sigma=1``. For "cox" they are ``coxph``'s case weights. Otherwise, and with ``censor``,
        they are trials, exposures or copies. A weight of 0 leaves the row out.
    frequency : (n,) array or column name, optional
        A frequency of k counts as k copies of the row, in any family.
    offset : (n,) array or column name, optional
        Predictions take a named offset from the same column. For "multinomial" it is (n, classes).
    event : optional
        Which of two labels is the event; by default the later in sort order.
    intercept : bool
    intercept_prior : Gaussian, optional
        Such as ``Gaussian(scale=5, center=0)``. By default the intercept's prior is flat.
    standardize : bool, optional
        Penalise each coefficient times its column's standard deviation. Results stay in the units of X. By default a
        prior whose strength is left out is standardised, but for levels and 0/1 columns, and one with a given strength,
        scale or hyperprior is not.
    sigma : float, hyperprior or formula, optional
        The noise level at weight 1, for "gaussian" and "student_t". By default ``HalfStudentT(3, sd(y - offset))``,
        times the square root of the mean weight. A formula such as ``"~ age"`` makes its logarithm a second predictor.
    zero : formula, optional
        The log odds of an extra zero, such as ``"~ age"`` or ``"~ 1"``: zero inflation for "poisson" and
        "negative_binomial", and a hurdle for "gamma".
    censor : (low, high), optional
        For "gaussian" and "student_t": a y at a bound is known only to lie beyond it. Either may be None.
    missing : {"raise", "drop", "indicate"}
        For a frame's missing values. "drop" leaves out their rows, with a warning. "indicate" makes a missing category
        a level, and a missing number the column's mean plus an indicator ``column[missing]``.
    reference : dict or "first", optional
        Levels that get no column, as in ``{"sex": "male"}``; "first" takes every category's first level. The
        other levels are then shrunk towards that one. An unpenalised category gets its commonest level by itself.
    treatment : column name or number, or a list of them, optional
        The column whose effect the question is about. It is not shrunk, and the columns that predict it get a wide
        prior, as whatever is shrunk out of their effects would pass to it.
    **columns : (n,) arrays or column names
        The response's further columns. For survival times, ``status`` is 1 where the time ended in an event, and 0
        where it was censored. "cox" also takes ``strata``, and ``entry`` for rows that are at risk only after it. For
        "binomial", where y counts successes, give either ``trials`` or ``failures``.

    Examples
    --------
    >>> import bayesreg as br
    >>> import pandas as pd
    >>> homes = pd.DataFrame({"town": list("ababab"), "area": [5, 6, 7, 8, 9, 10], "price": [9, 15, 14, 20, 17, 24]})
    >>> br.Model(homes, "price").map().feature_names
    ('town[a]', 'town[b]', 'area')
    """

    specification: Specification
    prior: Prior
    family: str
    intercept: bool
    intercept_prior: Gaussian | None
    standardize: bool | None
    sigma: float | Hyperprior | str | None

    def __init__(
        self,
        X: Any,
        y: Any,
        prior: Prior | None = None,
        family: str | Family = "gaussian",
        *,
        weights: Any = None,
        frequency: Any = None,
        offset: Any = None,
        event: Any = None,
        intercept: bool = True,
        intercept_prior: Gaussian | None = None,
        standardize: bool | None = None,
        sigma: float | Hyperprior | str | None = None,
        zero: str | None = None,
        censor: tuple[float | None, float | None] | None = None,
        missing: str = "raise",
        reference: Any = None,
        treatment: Any = None,
        **columns: Any,
    ) -> None:
        roles = {"weights": weights, "frequency": frequency, "offset": offset} | columns
        specification = specify(
            X, y, prior, family, event=event, intercept=intercept, intercept_prior=intercept_prior,
            standardize=standardize, sigma=sigma, zero=zero, censor=censor, missing=missing, reference=reference,
            treatment=treatment, roles=roles,
        )  # fmt: skip
        self._describe(specification if treatment is None else with_confounders_spared(specification))

    def _describe(self, spec: Specification) -> None:
        shown = "prior", "family", "intercept", "intercept_prior", "standardize", "sigma"
        self._set(specification=spec, **{name: getattr(spec, name) for name in shown})

    @classmethod
    def from_specification(cls, specification: Specification) -> Self:
        # For the package's own layers, whose arguments are checked. Without a docstring it stays out of the manual.
        model = object.__new__(cls)
        model._describe(specification)
        return model

    @classmethod
    def from_formula(
        cls, formula: str, data: Any, prior: Prior | None = None, family: str | Family = "gaussian", **options: Any
    ) -> Self:
        """A model such as ``"y ~ a * group + log(b) + poly(c, 2)"`` of a data frame.

        Every level gets a penalised column, and ``- 1`` removes the intercept. A formula runs no code: it takes
        arithmetic, comparisons and a fixed set of functions. The ``options`` are those of ``Model``. The left side may
        also be ``Surv(time, status)``, ``Surv(start, stop, status)``, ``cbind(successes, failures)`` or
        ``cbind(successes, trials - successes)``, and the right may have ``offset(log(x))`` and ``strata(g)``.

        ``(1 | g)``, ``(x | g)`` and ``(x || g)`` are random effects, and ``s(x)`` and ``s(x, by=g)`` are smooth curves.
        Each has a normal prior whose variances are learned, unless ``Blocks`` names it. ``prior`` is for the rest.

        Parameters
        ----------
        formula : str
        data : pandas, Polars, Arrow or Dask data frame
        prior, family, **options
            As for ``Model``.

        Returns
        -------
        Model

        References
        ----------
        Eilers and Marx (1996). Flexible smoothing with B-splines and penalties. Statistical Science 11, 89-121.

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = br.Model.from_formula("y ~ bmi * sex + I(bp**2)", X.assign(y=y), br.Gaussian(0.1))
        >>> model.map().feature_names
        ('bmi', 'sex', 'I(bp ** 2)', 'bmi:sex')
        """
        formula, paired = split_roles(formula)
        for role in (role for role in paired if options.get(role) is not None):
            raise ValueError(f"{role} is given both in the formula and as an argument; leave one of them out")
        options |= paired
        roles = "weights", "frequency", "offset", *ROLES
        reserved = [options[role] for role in roles if isinstance(options.get(role), str)]
        parsed = Formula.parse(formula, data, reserved)
        if options.setdefault("intercept", parsed.intercept) and not parsed.intercept:
            raise ValueError(f"formula={formula!r} removes the intercept, but intercept=True; leave one of them out")
        return cls(parsed, None, prior, family, **options)

    def map(self, *, budget: float | None = None, seed: Any = 0) -> Mode:
        """The posterior mode: the penalised fit, with its exact zeros.

        If it depends on a sigma or strengths that are sampled, it is the mode at their posterior medians, which a
        short run estimates from ``seed``. So under the default prior it is a weighted lasso, ``mode.prior``.

        With ``budget``, the least loss among coefficients of at most that size, whatever the prior's strength;
        ``mode.prior`` has the strength that gives it. Size is the prior's norm, or the penalty at l1 + l2 = 1 for an
        elastic net.

        Parameters
        ----------
        budget : float, optional
        seed : int
            For the short run, if there is one.

        Returns
        -------
        Mode

        References
        ----------
        Lee, Sun and Saunders (2014). Proximal Newton-type methods for minimizing composite functions. SIAM Journal on
        Optimization 24, 1420-1443.

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = br.Model(X, y, br.Laplace(900), standardize=True)
        >>> model.map().coef.round()
        array([   0., -158.,  518.,  276.,  -56.,    0., -211.,    0.,  486.,
                 35.])
        """
        sizes.check_fit(self.specification)
        with blas_threads_for(math.prod(self.specification.data.shape)), Progress("Finding the mode"):
            if budget is None:
                return find_mode(self.specification, seed)
            return mode_within_budget(self.specification, arguments.non_negative("budget", budget), seed)

    def sample(
        self,
        draws: int | None = None,
        *,
        chains: int = 4,
        warmup: int | None = None,
        cores: int | None = None,
        seed: Any = None,
        progress: bool | None = None,
        method: str = "auto",
    ) -> Posterior:
        """Draw from the posterior. Ctrl-C stops early and keeps the draws so far.

        Parameters
        ----------
        draws : int, optional
            Kept from each chain. By default 1,000 are kept, and chains that have not mixed by then go on, thinned, for
            up to 8 times as long.
        chains : int
        warmup : int, optional
            Iterations discarded first; by default what the chosen sampler needs.
        cores : int, optional
            Threads to use; by default all. It does not change the draws.
        seed : int, optional
        progress : bool, optional
            By default a bar appears on a terminal after two seconds.
        method : {"auto", "nuts", "approx"}
            A compiled sampler chosen by the problem's shape, or PyMC's NUTS (through nutpie if it is installed).
            "approx" is not exact: it draws from a mixture of normals fitted by expectation propagation, for when
            sampling is too slow. It gives the same result every time, and ignores ``warmup`` and ``cores``.
            Under it the default prior is ``Laplace()``.
            With a Dask X, "auto" means "approx" unless the family is "gaussian" with at most 2,000 columns.

        Returns
        -------
        Posterior

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = br.Model(X, y)
        >>> model.sample(seed=0).idata.posterior["coef"].shape
        (4, 1000, 10)
        """
        return sample(self.specification, draws, chains, warmup, cores, seed, progress, method)

    def path(
        self, strengths: Any = None, *, posterior: bool = False, draws: int = 1000, seed: Any = 0, block: Any = None
    ) -> Path:
        """The modes at many strengths, in penalty units, each solved from the last.

        Under the default prior they are the plain lasso's, as are those of ``cv`` and of a budget.

        Parameters
        ----------
        strengths : array or int, optional
            The strengths, or how many: by default 100 (20 with ``posterior``), evenly spaced in the logarithm from
            the one that zeroes every coefficient. An elastic net's strength is l1 + l2 at the prior's own mix, or at
            l1 = l2 if either is learned.
        posterior : bool
            Also sample at each strength, with 4 chains of ``draws``, for means and 95% bands.
        block : key of ``Blocks``, or a term's name, optional
            Whose strength moves; by default that of ``rest``. The others are held, at their posterior medians if they
            are learned.
        draws, seed : int
            For ``posterior``.

        Returns
        -------
        Path

        References
        ----------
        Friedman, Hastie and Tibshirani (2010). Regularization paths for generalized linear models via coordinate
        descent. Journal of Statistical Software 33, 1-22.

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = br.Model(X, y)
        >>> (model.path([15_000, 5000, 900]).coef != 0).sum(axis=1)
        array([2, 4, 7])
        """
        draws = sizes.count("draws", draws, 1, limits.MOST_DRAWS)
        draws = draws if arguments.flag("posterior", posterior) else 0
        sizes.check_path(self.specification, strengths, draws)
        with blas_threads_for(math.prod(self.specification.data.shape)):
            return trace_path(self.specification, strengths, draws, seed, block)

    def cv(
        self, folds: Any = 10, *, strengths: Any = None, l1_ratio: Any = None, groups: Any = None, scoring: Any = None,
        seed: Any = 0, cores: int | None = None, block: Any = None,
    ) -> CrossValidation:  # fmt: skip
        """Choose the strength by the held-out error of the mode. It warns if the grid's edge makes the choice.

        Parameters
        ----------
        folds : int, scikit-learn splitter, or pairs of training and test rows
            A number of folds is dealt at random from ``seed``, stratified by class, status or zeros. The copies that
            ``frequency`` counts are dealt one by one; a splitter, pairs or ``groups`` keep them together.
        strengths : array or int, optional
            As for ``path``, on the scale of all the rows. Each fold gets its share of the weight times them.
        l1_ratio : float or sequence, optional
            For an elastic net, the mixes l1 / (l1 + l2) to try.
        groups : (n,) array or column name, optional
            Rows of one group, such as a patient, are never split between training and test. A name may be any column
            of the training frame, a feature or not. A splitter is given the groups.
        scoring : {"deviance", "squared_error", "absolute_error", "auc", "concordance"} or callable, optional
            By default the family's own: squared or absolute error, log loss or deviance. The largest AUC or
            concordance is chosen, and the least of anything else. A function ``f(y, prediction)`` gets a fold's
            responses (1 for an event; a class's place; records of time and status) and what ``predict`` would give,
            and returns a number for which lower is better. It gets the rows' weights too if it has a parameter
            ``weights`` or ``sample_weight``.
        cores : int, optional
            Folds fitted at once; by default one per core.
        block : optional
            As for ``path``.
        seed : int

        Returns
        -------
        CrossValidation

        References
        ----------
        Hastie, Tibshirani and Friedman (2009). The Elements of Statistical Learning, 2nd edition, section 7.10.

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = br.Model(X, y)
        >>> cv = model.cv(5)
        >>> cv.one_se_strength > cv.best_strength
        True
        >>> mode = cv.one_se.map()
        """

        def with_prior(prior: Prior) -> "Model":
            return self.from_specification(self.specification.replace(prior=prior))

        cores = sizes.core_count(cores)
        return cross_validate(
            self.specification, with_prior, folds, strengths, l1_ratio, groups, scoring, seed, cores, block
        )

    def evidence_path(self, strengths: Any = None, *, seed: Any = 0, block: Any = None) -> EvidencePath:
        """The log marginal likelihood at many strengths: the choice of empirical Bayes, which holds no rows out.

        It moves the prior's first strength, and integrates over any other that is learned. Under the default prior it
        is the plain lasso's.

        Parameters
        ----------
        strengths : array, optional
            In the prior's own units. By default 13, around the strength that would be learned.
        seed : int
        block : optional
            As for ``path``.

        Returns
        -------
        EvidencePath

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> br.Model(X, y, br.Gaussian()).evidence_path().log.shape
        (13,)
        """
        from bayesreg.fitting.evidence import evidence_path

        sizes.check_run(self.specification, DRAWS, 4, 0, "auto")
        return evidence_path(self.specification, self.from_specification, strengths, seed, block)

    def explore(self, columns: Any = None) -> "Explorer":
        """The explorer, on a regression of y on two of the columns. It shows in a notebook, or ``save`` writes it.

        The other columns are left out, and these two are standardised. It has the model's family, weights and offset,
        and six priors in place of the model's own. From more than 2,000 rows it takes that many at random.

        Parameters
        ----------
        columns : two names or numbers
            A level is named as in ``"sex[male]"``. They may be left out if the model has just two.

        Returns
        -------
        Explorer

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> br.Model(X, y).explore(["bmi", "s3"]).save("explorer.html")
        """
        from bayesreg.explorer import Explorer
        from bayesreg.explorer.frames import compute_frames
        from bayesreg.explorer.scenes import own_scenes

        return Explorer(compute_frames(own_scenes(self.specification, columns)))

    def sample_prior_predictive(self, draws: int = 1000, *, seed: Any = None) -> Any:
        """Parameters from the prior and responses from them, as ArviZ's groups prior and prior_predictive.

        A flat intercept cannot be drawn, so it is put around the value that gives the mean response at the columns'
        means. The result's ``attrs["stand_ins"]`` says where. Give ``intercept_prior`` to choose for yourself.

        Parameters
        ----------
        draws : int
        seed : int, optional

        Returns
        -------
        ArviZ data

        Examples
        --------
        >>> import bayesreg as br
        >>> model = br.Model([[0], [1], [2]], [1, 3, 4])
        >>> model.sample_prior_predictive(100, seed=0).prior_predictive["y"].shape
        (1, 100, 3)
        """
        return prior_predictive(self.specification, sizes.count("draws", draws, 1, limits.MOST_DRAWS), seed)

    def to_pymc(self) -> Any:
        """The same density as a PyMC model, whose variables have the names that they have in ``Posterior.idata``.

        So PyMC's predictive functions take our draws as they take its own. Its rows are data containers, which
        ``pymc_data`` fills for new ones.

        Returns
        -------
        pymc.Model

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = br.Model(X, y, br.Laplace(900), standardize=True)
        >>> sorted(each.name for each in model.to_pymc().free_RVs)
        ['coef', 'intercept', 'sigma']
        """
        from bayesreg.pymc.export import export_model

        spec = self.specification
        data = spec.data.in_memory("to_pymc", "use sample()")
        return export_model(data, spec.blocks, spec.problem, spec.intercept_prior)

    def pymc_data(self, X: Any, *, offset: Any = None, trials: Any = 1, weights: Any = None) -> dict[str, Any]:
        """New rows, as for ``predict``, in the form that ``pymc.set_data`` needs for the model from ``to_pymc``.

        Each stands for one observation, with its ``trials`` or weight. Its response, "y_observed", is set to 0.

        Parameters
        ----------
        X, offset, trials, weights
            As for ``Posterior.predict_interval``.

        Returns
        -------
        dict
            An array for each of the export's data containers.

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = br.Model(X, y, br.Laplace(900), standardize=True)
        >>> model.pymc_data(X[:3])["X"].shape
        (3, 10)
        """
        from bayesreg.pymc.export import new_rows

        spec = self.specification
        matrix, offset, unseen = spec.training.read_rows(X, offset)
        if unseen is not None:
            raise ValueError(
                f"the exported model has no coefficient for {listing(unseen.names)}; use Posterior.predict"
            )
        row_sizes = read_sizes(spec.training, X, matrix.shape[0], trials, weights)
        return new_rows(spec.data.in_memory("pymc_data"), matrix, offset, row_sizes)

    def logp(self, coef: Any, intercept: Any = None, **scales: float) -> float:
        """The log posterior density, up to a constant that depends on the data alone.

        Give ``intercept`` if the model has one, and by name each strength or family parameter that is sampled.
        Under ``SpikeSlab`` it is taken against that prior's own measure, which changes with the slab's width.

        Parameters
        ----------
        coef : (p,) array
        intercept : float, optional
        **scales : float

        Returns
        -------
        float

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = br.Model(X, y, br.Laplace(900), standardize=True)
        >>> mode = model.map()
        >>> model.logp(mode.coef, mode.intercept, sigma=55) > model.logp(0.9 * mode.coef, mode.intercept, sigma=55)
        True
        """
        return log_density(self.specification, coef, intercept, scales)

    def __repr__(self) -> str:
        options = {"intercept": True, "intercept_prior": None, "standardize": None, "sigma": None}
        changed = [
            f", {name}={getattr(self, name)!r}" for name, usual in options.items() if getattr(self, name) != usual
        ]
        likelihood = self.specification.data.family
        changed += [f", {name}={value!r}" for name, value in likelihood.modifiers.items() if name != "sigma"]
        own = likelihood.plain.given({"sigma": None})
        family = self.family if repr(own).endswith("()") else own
        rows, columns = self.specification.data.shape
        return f"Model({rows} rows x {columns} columns, prior={self.prior!r}, family={family!r}{''.join(changed)})"

    def _repr_markdown_(self) -> str:
        return model_markdown(repr(self), self.specification)
