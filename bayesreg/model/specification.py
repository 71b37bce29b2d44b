"""A model's checked arguments, and the plain descriptions of it that algorithms and results get."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesreg import arguments
from bayesreg.arguments import Array, Immutable
from bayesreg.families import FAMILIES, Family
from bayesreg.front_end import either, option
from bayesreg.inputs.column_checks import warn_if_lopsided, warn_if_response_is_a_column, warn_of_constants
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.partitioned import PartitionedDataset
from bayesreg.inputs.partitions import is_dask
from bayesreg.inputs.profile import Training
from bayesreg.inputs.references import identified, with_references
from bayesreg.inputs.tables import require_frame_for
from bayesreg.labels import listing
from bayesreg.optimize.choose import choose_solver
from bayesreg.optimize.coding import Coding
from bayesreg.priors import Gaussian, HalfStudentT, Hyperprior, Laplace, Prior
from bayesreg.priors.base import Signal, is_symbolic
from bayesreg.problem.partitioned import PartitionedLikelihood
from bayesreg.problem.problem import Problem
from bayesreg.results.setting import Setting
from bayesreg.sampling.base import Target
from bayesreg.sampling.scales import Scales

LEARNED_LAPLACE = Laplace()


class Specification(Immutable):
    prior: Prior
    family: str
    intercept: bool
    intercept_prior: Gaussian | None
    standardize: bool
    sigma: float | Hyperprior | None
    _data: Dataset | PartitionedDataset

    def __init__(
        self,
        X: Any,
        y: Any,
        prior: Prior = LEARNED_LAPLACE,
        family: str = "gaussian",
        *,
        weights: Any = None,
        offset: Any = None,
        event: Any = None,
        intercept: bool = True,
        intercept_prior: Gaussian | None = None,
        standardize: bool = False,
        sigma: float | Hyperprior | None = None,
        missing: str = "raise",
        reference: Any = None,
    ) -> None:
        likelihood = FAMILIES[arguments.choice("family", family, FAMILIES)]
        self._set(prior=_checked_prior(prior), family=family, sigma=_checked_sigma(sigma, likelihood))
        self._set(intercept=arguments.flag("intercept", intercept))
        self._set(intercept_prior=_checked_intercept_prior(intercept_prior, intercept, likelihood))
        self._set(standardize=arguments.flag("standardize", standardize))
        missing = arguments.choice("missing", missing, ("raise", "drop", "indicate"))
        require_frame_for(X, {"y": y, "weights": weights, "offset": offset}, missing)
        given = X, y, likelihood, weights, offset, event
        self._set(_data=PartitionedDataset.read(*given) if is_dask(X) else Dataset.read(*given, missing))
        if reference is not None:
            self._set(_data=with_references(self._data.in_memory("reference="), reference))
        self._match_prior_to_columns()
        self._identify_unpenalised()
        if intercept_prior is None:
            self._data.check_varies()
        warn_of_constants(self._data, self.prior._columns(self._data.encoding.count)[1], intercept)
        if isinstance(self._data, Dataset):
            warn_if_response_is_a_column(self._data)
        if not standardize and not prior._ignores_standardize:
            learned = any(strength.learned for strength in self.prior._strengths())
            warn_if_lopsided(self._data, self.prior._columns(self._data.encoding.count)[1], learned)

    def _match_prior_to_columns(self) -> None:
        """Values given by name become one per column, and the encoding notes those for unseen levels."""
        encoding = self._data.encoding
        prior = self.prior if encoding.count else Laplace(0.0)  # The intercept alone leaves no strength to learn.
        if prior._features and encoding.labels and prior._features != encoding.labels:
            prior = _reordered(prior, prior._features, encoding.labels)
        given = {name: getattr(prior, name) for name in ("center", "factor")}
        if encoding.labels:
            given |= {name: dict(zip(own, given[name].tolist(), strict=True)) for name, own in prior._labels.items()}
        by_name = {
            name: encoding.by_column(name, given[name], default)
            for name, default in (("center", 0.0), ("factor", 1.0))
            if isinstance(given[name], dict)
        }
        self._set(prior=prior._replace(**by_name) if by_name else prior)
        self.prior._columns(encoding.count)
        if encoding.terms:
            self._set(_data=replace(self._data, encoding=encoding.with_prior(prior.center, prior.factor)))

    def _identify_unpenalised(self) -> None:
        """With no prior to share it out, the effect common to a category's levels could not be told from the rest."""
        if not isinstance(self._data, Dataset) or not self._data.encoding.terms:
            return
        flat = self.prior._columns(self._data.encoding.count)[1] == 0
        data, kept = identified(self._data, flat, self.intercept and self.intercept_prior is None)
        given = {name: getattr(self.prior, name) for name in ("center", "factor")}
        fewer = {name: values[kept] for name, values in given.items() if np.ndim(values) and not kept.all()}
        self._set(_data=data, prior=self.prior._replace(**fewer) if fewer else self.prior)

    def __getstate__(self) -> dict[str, Any]:
        """Without what is derived from the rest."""
        return {name: value for name, value in self.__dict__.items() if not hasattr(type(self), name)}

    def _with(self, **changes: Any) -> Self:
        """A copy with other attributes, which shares the rows."""
        model = object.__new__(type(self))
        model._set(**(self.__getstate__() | changes))
        return model

    def _restate(self, data: Dataset | PartitionedDataset) -> Problem:
        given = self.intercept_prior
        return Problem.build(
            data,
            *self.prior._columns(data.encoding.count),
            intercept=self.intercept,
            intercept_normal=None if given is None else (given.center, given.l2 * given.factor),
            standardize=self.standardize and not self.prior._ignores_standardize,
        )

    @cached_property
    def _problem(self) -> Problem:
        return self._restate(self._data)

    @cached_property
    def _signal(self) -> Signal:
        problem, expected_sd = self._problem, self._data.family.predictor_sd(self._data.response_sd())
        information = self._data.family.information(problem.likelihood.total_weight, self._data.response_mean())
        expected_variance = (expected_sd or 1.0) ** 2
        return Signal(problem.variance[problem.free :] / expected_variance, information * expected_variance)

    @cached_property
    def _setting(self) -> Setting:
        data, problem = self._data, self._problem
        return Setting(
            data.family,
            data.encoding,
            data.classes,
            self.prior._completed(problem.factor[problem.free :], self._signal),
            problem.coordinates.sd,
            problem.column_variance,
            self.intercept,
            data.offset is not None,
            data.weighted_count,
            problem.likelihood.total_weight,
            data.response_sd(),
            isinstance(data, PartitionedDataset),
            Training(data if isinstance(data, Dataset) else None),
        )

    @cached_property
    def _sigma(self) -> float | Hyperprior:
        if self.sigma is not None:
            return self.sigma
        if not self._data.family.has_sigma:
            return 1.0
        if self._setting.response_sd == 0:
            raise ValueError(
                f"{either('y - offset', 'the target')} is constant, so there is no scale for sigma's default prior; "
                f"give {option('sigma')}"
            )
        return HalfStudentT(3, self._setting.response_sd)

    @cached_property
    def _scales(self) -> Scales:
        return Scales(self._problem, self._setting.prior, self._sigma, self._setting.response_sd, self._signal)

    @property
    def _fixed_sigma(self) -> float:
        """NaN if sigma is sampled."""
        if isinstance(self.sigma, float):
            return self.sigma
        return math.nan if self._data.family.has_sigma else 1.0

    @property
    def _needs_passes(self) -> bool:
        """Whether each look at the loss is a pass over a Dask array, which rules out chains."""
        return isinstance(self._problem.likelihood, PartitionedLikelihood)

    @property
    def _target(self) -> Target:
        return Target(self._problem, self._scales, self._ridge_mode, self._level_shifts)

    def _level_shifts(self) -> Array:
        if not self._data.encoding.terms:
            return np.empty((0, self._problem.size))
        return Coding(self._data, self._problem).directions()

    def _ridge_mode(self, ridge: Array) -> Array:
        solver = choose_solver(Gaussian(1.0), self._problem.likelihood, ridge, np.zeros(ridge.size))
        return solver.solve(Gaussian(1.0)._penalty_kernel((0.0, 1.0)), tolerance=0.1).u

    def __repr__(self) -> str:
        options = {"intercept": True, "intercept_prior": None, "standardize": False, "sigma": None}
        changed = [
            f", {name}={getattr(self, name)!r}" for name, usual in options.items() if getattr(self, name) != usual
        ]
        rows, columns = self._data.X.shape
        return f"Model({rows} rows x {columns} columns, prior={self.prior!r}, family={self.family!r}{''.join(changed)})"


def _reordered(prior: Prior, old: tuple[str, ...], new: tuple[str, ...]) -> Prior:
    """An earlier fit's prior, matched to these columns by name."""
    places = {name: j for j, name in enumerate(old)}
    if unknown := [name for name in new if name not in places]:
        raise ValueError(
            f"prior comes from a fit without the feature {listing(unknown)}; use the same columns and levels, or "
            "give center and factor by name"
        )
    center, factor = prior._columns(len(old))
    order = [places[name] for name in new]
    return prior._replace(center=center[order], factor=factor[order])


def _checked_prior(prior: Any) -> Prior:
    if not isinstance(prior, Prior):
        raise TypeError(f"prior must be a prior such as bayesreg.Laplace(1.0), got {prior!r}")
    if any(map(is_symbolic, [prior.center, prior.factor, *(strength.value for strength in prior._strengths())])):
        raise TypeError(f"prior={prior!r} holds a PyMC variable, which only prior.to_pymc takes; use a hyperprior")
    return prior


def _checked_sigma(sigma: Any, family: Family) -> float | Hyperprior | None:
    if sigma is not None and not family.has_sigma and sigma != 1:
        raise ValueError(
            f"{option('sigma', sigma)} applies to {option('family', 'gaussian')} only, not {family.name!r}; "
            "leave it out"
        )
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
