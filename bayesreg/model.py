"""The model: data, a likelihood and a prior. The one place where optimiser and samplers meet."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from bayesreg import arguments
from bayesreg.alerts import ConvergenceWarning, ModelWarning, warn
from bayesreg.arguments import Array, Immutable
from bayesreg.compiled.threads import available_cores, single_threaded_blas
from bayesreg.data.dataset import Dataset
from bayesreg.data.problem import Problem
from bayesreg.families import FAMILIES, Family
from bayesreg.optimize.certificate import CONVERGED
from bayesreg.optimize.existence import has_full_rank, is_separated, is_unique
from bayesreg.optimize.working_set import WorkingSetSolver
from bayesreg.priors import Gaussian, HalfStudentT, Hyperprior, Laplace, Prior
from bayesreg.priors.base import is_symbolic
from bayesreg.results.convergence import Run
from bayesreg.results.mode import Mode
from bayesreg.results.posterior import Posterior
from bayesreg.results.setting import Setting
from bayesreg.sampling.base import DIVERGED, Target
from bayesreg.sampling.choose import choose_sampler
from bayesreg.sampling.diagnostics import mixing
from bayesreg.sampling.run import Draws, run_chains
from bayesreg.sampling.scales import Scales

_LEARNED_LAPLACE = Laplace()
_UNPENALISED_WORK = 1e11  # rows * columns^2, beyond which the comparison goes without the unpenalised fit.


class Model(Immutable):
    """A penalised regression, and the posterior whose mode it is.

    With eta = offset + intercept + X @ coef, the objective is the summed loss plus the prior's penalty. In the
    prior's default units the posterior is proportional to exp(-objective / sigma^2).

    Parameters
    ----------
    X : (n, p) array, SciPy sparse matrix or numeric data frame
        A frame's column names label the results.
    y : (n,) array
        For "binomial": proportions within [0, 1], with the trials as ``weights``, or any two labels.
    prior : Prior
    family : {"gaussian", "binomial"}
    weights : (n,) array, optional
        A weight of k counts as k copies of the row.
    offset : (n,) array, optional
    event : optional
        Which of two labels is the event; by default the later in sort order.
    intercept : bool
    intercept_prior : Gaussian, optional
        Such as ``Gaussian(scale=5, center=0)``. By default the intercept's prior is flat.
    standardize : bool
        Penalise each coefficient times its column's standard deviation. Results stay in the units of X.
    sigma : float or hyperprior, optional
        The noise level, for "gaussian". By default ``HalfStudentT(3, sd(y - offset))``.
    """

    prior: Prior
    family: str
    intercept: bool
    intercept_prior: Gaussian | None
    standardize: bool
    sigma: float | Hyperprior | None
    _data: Dataset

    def __init__(
        self,
        X: Any,
        y: Any,
        prior: Prior = _LEARNED_LAPLACE,
        family: str = "gaussian",
        *,
        weights: Any = None,
        offset: Any = None,
        event: Any = None,
        intercept: bool = True,
        intercept_prior: Gaussian | None = None,
        standardize: bool = False,
        sigma: float | Hyperprior | None = None,
    ) -> None:
        likelihood = FAMILIES[arguments.choice("family", family, FAMILIES)]
        self._set(prior=_checked_prior(prior), family=family, sigma=_checked_sigma(sigma, likelihood))
        self._set(intercept=arguments.flag("intercept", intercept))
        self._set(intercept_prior=_checked_intercept_prior(intercept_prior, intercept, likelihood))
        self._set(standardize=arguments.flag("standardize", standardize))
        self._set(_data=Dataset.read(X, y, likelihood, weights, offset, event))
        prior._columns(self._data.encoding.count)
        if intercept_prior is None:
            likelihood.check_varies(self._data.y[self._data.weights > 0])
        if likelihood.has_sigma and sigma is None and self._data.response_sd() == 0:
            raise ValueError("y - offset is constant, so there is no scale for sigma's default prior; give sigma=")

    def __getstate__(self) -> dict[str, Any]:
        """Without what is derived from the rest."""
        return {name: value for name, value in self.__dict__.items() if not hasattr(type(self), name)}

    def _with(self, **changes: Any) -> "Model":
        """A copy with other attributes, which shares the rows."""
        model = object.__new__(type(self))
        model._set(**(self.__getstate__() | changes))
        return model

    @cached_property
    def _problem(self) -> Problem:
        given = self.intercept_prior
        return Problem.build(
            self._data,
            *self.prior._columns(self._data.encoding.count),
            intercept=self.intercept,
            intercept_normal=None if given is None else (given.center, given.l2 * given.factor),
            standardize=self.standardize,
        )

    @cached_property
    def _setting(self) -> Setting:
        data, problem = self._data, self._problem
        return Setting(
            data.family,
            data.encoding,
            data.classes,
            self.prior,
            problem.coordinates.sd,
            self.intercept,
            data.offset is not None,
            problem.likelihood.y.size,
            problem.likelihood.total_weight,
            data.response_sd(),
        )

    @cached_property
    def _sigma(self) -> float | Hyperprior:
        if self.sigma is not None:
            return self.sigma
        return HalfStudentT(3, self._setting.response_sd) if self._data.family.has_sigma else 1.0

    @cached_property
    def _scales(self) -> Scales:
        return Scales(self._problem, self.prior, self._sigma, self._setting.response_sd)

    def map(self, *, seed: Any = 0) -> Mode:
        """The posterior mode: the penalised fit, with its exact zeros.

        If it depends on a sigma or strength that is sampled, it is the mode at their posterior medians, which a
        short run estimates from ``seed``.
        """
        needs_sigma = self._mode_depends_on_sigma and isinstance(self._sigma, Hyperprior)
        if needs_sigma or any(strength.learned for strength in self.prior._strengths()):
            mode = self._mode_at(self._short_run_medians(seed))
        else:
            self._require_optimum()
            mode = self._mode_at({})
        if not mode.unique:
            warn(
                "The mode is not unique: some columns are copies or combinations of others, and other coefficients "
                "reach the same objective and the same fitted values. Drop the redundant columns, or use an "
                "ElasticNet, which shares the effect among them.",
                ModelWarning,
            )
        return mode

    @property
    def _mode_depends_on_sigma(self) -> bool:
        strengths = [strength for strength in self.prior._strengths() if strength.learned or strength.value != 0]
        in_other_units = any(self.prior._sigma_power(strength) != 2 for strength in strengths)
        return in_other_units or self.intercept_prior is not None

    def _mode_at(self, scales: dict[str, float]) -> Mode:
        """``scales`` holds a value for each sampled scale that the mode depends on."""
        sigma = scales.get("sigma", self._sigma if isinstance(self._sigma, float) else 1.0)
        learned = {name: value for name, value in scales.items() if name != "sigma"}
        prior = self.prior._replace(**learned) if learned else self.prior
        penalty_prior = prior._in_penalty_units(sigma)
        problem, penalty = self._problem, prior._penalty_kernel(penalty_prior._theta())
        ridge = problem.free_precision * sigma**2
        solution = WorkingSetSolver(problem.likelihood, problem.factor, ridge).solve(penalty)
        converged = solution.optimality <= CONVERGED
        if not converged:
            warn(
                f"The optimiser stopped with an optimality violation of {solution.optimality:.1e}, above the "
                f"{CONVERGED:.0e} that certifies a mode. Use a stronger prior or standardize=True, or drop nearly "
                "redundant columns.",
                ConvergenceWarning,
            )
        return Mode(
            self._setting,
            penalty_prior if "sigma" in scales and self._mode_depends_on_sigma else prior,
            *problem.coordinates.to_user(solution.u.copy()),
            objective=solution.objective,
            optimality=solution.optimality,
            converged=converged,
            unique=is_unique(problem.likelihood, problem.factor, ridge, penalty, solution),
        )

    def _short_run_medians(self, seed: Any) -> dict[str, float]:
        with single_threaded_blas():
            self._require_proper()
            _, draws = self._run_chains(500, 2, None, available_cores(), seed, None)
        if draws.interrupted:
            raise KeyboardInterrupt
        scales = self._checked_scales(draws)
        figures = mixing(np.stack(list(scales.values()), axis=-1))
        if figures.rhat.max() > 1.1 or figures.ess.min() < 30:
            warn(
                f"The short run that sets {' and '.join(scales)} for the mode did not mix (R-hat "
                f"{figures.rhat.max():.2f}, effective sample size {figures.ess.min():.0f}). Use "
                "sample(draws=4000).mode, or give the strength.",
                ConvergenceWarning,
            )
        return _medians(scales)

    def _unpenalised(self) -> Mode | None:
        """The maximum likelihood fit, if it exists and is unique."""
        rows, columns = self._problem.likelihood.design.shape
        if columns > rows or rows * columns**2 > _UNPENALISED_WORK:
            return None
        likelihood = self._problem.likelihood
        if not has_full_rank(likelihood) or is_separated(likelihood):
            return None
        return self._with(prior=Laplace(0.0), intercept_prior=None)._mode_at({})

    def _require_optimum(self) -> None:
        problem = self._problem
        only_intercept = problem.flat.size <= (self.intercept and self.intercept_prior is None)
        if not only_intercept and is_separated(problem.likelihood.take(problem.flat)):
            raise ValueError(
                "no optimum exists and the posterior is improper: the unpenalised columns separate the responses, "
                "so the fit improves for ever as their coefficients grow. Give them a positive strength and factor"
            )

    def _require_proper(self) -> None:
        self._require_optimum()
        if not has_full_rank(self._problem.likelihood.take(self._problem.flat)):
            raise ValueError(
                "the posterior is improper: the unpenalised columns and the intercept are rank deficient (one is "
                "constant or a combination of others). Drop it, or give it a positive strength and factor"
            )

    def sample(
        self,
        draws: int = 1000,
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
        draws, chains : int
            Draws kept from each chain, and the number of chains.
        warmup : int, optional
            Iterations discarded first; by default what the chosen sampler needs.
        cores : int, optional
            Threads to use; by default all. It does not change the draws.
        seed : int, optional
        progress : bool, optional
            By default a bar appears on a terminal after two seconds.
        method : {"auto", "nuts"}
            A compiled sampler chosen by the problem's shape, or PyMC's NUTS (through nutpie if it is installed).
        """
        draws, chains = arguments.whole_number("draws", draws, 1), arguments.whole_number("chains", chains, 1)
        warmup = None if warmup is None else arguments.whole_number("warmup", warmup, 0)
        cores = available_cores() if cores is None else arguments.whole_number("cores", cores, 1)
        progress = None if progress is None else arguments.flag("progress", progress)
        run = self._run_nuts if arguments.choice("method", method, ("auto", "nuts")) == "nuts" else self._run_chains
        with single_threaded_blas():
            self._require_proper()
            posterior = self._posterior(*run(draws, chains, warmup, cores, seed, progress), cores)
        if troubles := posterior._troubles():
            warn(" ".join(troubles), ConvergenceWarning)
        return posterior

    @property
    def _target(self) -> Target:
        return Target(self._problem, self._scales, self._ridge_mode)

    def _ridge_mode(self, ridge: Array) -> Array:
        solver = WorkingSetSolver(self._problem.likelihood, ridge, np.zeros(ridge.size))
        return solver.solve(Gaussian(1.0)._penalty_kernel((0.0, 1.0)), tolerance=0.1).u

    def _run_chains(
        self, draws: int, chains: int, warmup: int | None, cores: int, seed: Any, progress: bool | None
    ) -> tuple[str, Draws]:
        seeds = arguments.seed_sequence(seed).spawn(chains)
        sampler = choose_sampler(self._target)
        warmup = sampler.warmup if warmup is None else warmup
        options: dict[str, Any] = {"draws": draws, "warmup": warmup, "cores": cores, "progress": progress}
        return sampler.name, run_chains(sampler, self._problem.size, seeds=seeds, **options)

    def _run_nuts(
        self, draws: int, chains: int, warmup: int | None, cores: int, seed: Any, progress: bool | None
    ) -> tuple[str, Draws]:
        from bayesreg.pymc.nuts import run_nuts

        options: dict[str, Any] = {"draws": draws, "warmup": warmup, "cores": cores, "progress": progress}
        return run_nuts(self._target, chains=chains, seed=arguments.seed_sequence(seed), **options)

    def to_pymc(self) -> Any:
        """The same density as a PyMC model, whose variables have the names that they have in ``Posterior.idata``."""
        from bayesreg.pymc.export import export_model

        return export_model(self._data, self._problem, self._scales, self.intercept_prior)

    def _checked_scales(self, draws: Draws) -> dict[str, Array]:
        if np.median(draws.records[..., 0]) < self._scales.floor + 1:
            raise ValueError(
                "the posterior is improper: the columns fit y exactly, so sigma collapses to 0. "
                "Give sigma= a number, or drop the column that y was computed from"
            )
        return self._scales.to_user(draws.records)

    def _posterior(self, sampler: str, draws: Draws, cores: int) -> Posterior:
        scales = self._checked_scales(draws)
        coef, intercept = self._problem.coordinates.to_user(draws.u)
        blocks = [intercept[..., None]] * self.intercept + [coef] + [values[..., None] for values in scales.values()]
        rhat, ess = np.hstack([mixing(block, cores) for block in blocks])
        return Posterior(
            self._setting,
            coef,
            intercept,
            scales,
            fixed_sigma=self._sigma if isinstance(self._sigma, float) else math.nan,
            run=Run(sampler, draws.records[..., DIVERGED] > 0, rhat, ess, draws.interrupted),
            mode=self._mode_at(_medians(scales)),
            data=self._data,
            find_unpenalised=self._unpenalised,
        )

    def logp(self, coef: Any, intercept: float | None = None, **scales: float) -> float:
        """The log posterior density, up to a constant that depends on the data alone.

        Give ``intercept`` if the model has one, and ``sigma`` and each strength by name if they are sampled.
        """
        coef, problem = arguments.finite_array("coef", coef), self._problem
        if coef.shape != (self._data.encoding.count,):
            raise ValueError(
                f"coef has shape {coef.shape}; give one value for each of {self._data.encoding.count} columns"
            )
        if intercept is None and self.intercept:
            raise ValueError("the model has an intercept; give its value as intercept=")
        if intercept and not self.intercept:
            raise ValueError(f"intercept={intercept} was given, but the model has none; leave it out")
        if "sigma" in scales and scales["sigma"] == self._sigma:
            del scales["sigma"]
        if scales.keys() != self._scales.sampled.keys():
            raise ValueError(f"logp takes exactly the sampled scales {list(self._scales.sampled)}, got {list(scales)}")
        if any(arguments.number(name, value) <= 0 for name, value in scales.items()):
            return -math.inf
        z, rows = self._scales.from_user(scales), problem.likelihood
        u = problem.coordinates.to_internal(coef, arguments.number("intercept", intercept or 0))
        total = rows.family.log_likelihood(
            rows.offset + rows.design.product(u), rows.y, rows.weights, np.exp(z[0])
        ).sum()
        total += self.prior._logpdf(coef, self._scales.theta(z), problem.coordinates.sd) + self._scales.log_prior(
            scales
        )
        return float(total if self.intercept_prior is None else total + self.intercept_prior.logpdf(intercept))

    def __repr__(self) -> str:
        options = {"intercept": True, "intercept_prior": None, "standardize": False, "sigma": None}
        changed = [
            f", {name}={getattr(self, name)!r}" for name, usual in options.items() if getattr(self, name) != usual
        ]
        rows, columns = self._data.X.shape
        return f"Model({rows} rows x {columns} columns, prior={self.prior!r}, family={self.family!r}{''.join(changed)})"


def _medians(scales: dict[str, Array]) -> dict[str, float]:
    return {name: float(np.median(values)) for name, values in scales.items()}


def _checked_prior(prior: Any) -> Prior:
    if not isinstance(prior, Prior):
        raise TypeError(f"prior must be a prior such as bayesreg.Laplace(1.0), got {prior!r}")
    if any(map(is_symbolic, [prior.center, prior.factor, *(strength.value for strength in prior._strengths())])):
        raise TypeError(f"prior={prior!r} holds a PyMC variable, which only prior.to_pymc takes; use a hyperprior")
    return prior


def _checked_sigma(sigma: Any, family: Family) -> float | Hyperprior | None:
    if sigma is not None and not family.has_sigma and sigma != 1:
        raise ValueError(f"sigma={sigma!r} applies to family='gaussian' only, not {family.name!r}; leave it out")
    return sigma if sigma is None or isinstance(sigma, Hyperprior) else arguments.positive("sigma", sigma)


def _checked_intercept_prior(prior: Any, intercept: bool, family: Family) -> Gaussian | None:
    if prior is None:
        return None
    if not intercept:
        raise ValueError("intercept_prior was given with intercept=False; leave one of them out")
    if not isinstance(prior, Gaussian):
        raise TypeError(f"intercept_prior must be a normal such as bayesreg.Gaussian(scale=5), got {prior!r}")
    plain = all(isinstance(value, float) for value in (prior.l2, prior.center, prior.factor))
    if not plain or prior.l2 * prior.factor == 0 or (family.has_sigma and prior.units != "absolute"):
        raise ValueError(
            f"intercept_prior needs one fixed scale in absolute units, as in Gaussian(scale=5); got {prior!r}"
        )
    return prior
