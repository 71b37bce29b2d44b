"""What the regressor and the classifier share: their parameters, the reading of rows, and the fit."""

import numbers
import sys
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from bayesreg.core.capabilities import Capability
from bayesreg.estimators.nested import parameters_of, with_parameters
from bayesreg.families import Family
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.inputs.encoding import columns_of
from bayesreg.inputs.roles import as_arrays
from bayesreg.model import Model
from bayesreg.priors import Gaussian, Prior
from bayesreg.responses import is_whole
from bayesreg.results.mode import Mode
from bayesreg.results.posterior import Posterior


def by_position(**per_row: Any) -> dict[str, Any]:
    """As arrays, without regard to row labels: a pipeline renumbers the rows of X, but not those of y."""
    return {role: as_arrays(None, {role: values})[role] for role, values in per_row.items()}


def _role_of_weights(family: Any, y: Array) -> str:
    """A rate is no copy of a count, so its weight can only be its exposure."""
    rates = isinstance(family, Family) and family.response.has_exposures and not is_whole(y).all()
    return "weights" if rates else "frequency"


def has_draws(estimator: Any) -> bool:
    """Only a posterior can take in further rows, so ``partial_fit`` is offered on this condition."""
    if estimator.inference == "mode":
        raise AttributeError("partial_fit needs draws, and inference='mode' makes none; use inference='posterior'")
    return True


class BayesianLinearModel(BaseEstimator):
    intercept_: Any
    mode_: Mode | None
    posterior_: Posterior | None

    def __init__(
        self, prior: Prior | None = None, *, inference: str = "posterior", fit_intercept: bool = True,
        intercept_prior: Gaussian | None = None, standardize: bool | None = None, draws: int | None = None,
        chains: int = 4, warmup: int | None = None, method: str = "auto", cores: int | None = None,
        random_state: Any = 0,
    ) -> None:  # fmt: skip
        self.prior = prior
        self.inference = inference
        self.fit_intercept = fit_intercept
        self.intercept_prior = intercept_prior
        self.standardize = standardize
        self.draws = draws
        self.chains = chains
        self.warmup = warmup
        self.method = method
        self.cores = cores
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The estimator's parameters.

        Parameters
        ----------
        deep : bool
            Whether to include those of the priors and the family, such as ``prior__l1``.

        Returns
        -------
        dict

        Examples
        --------
        >>> import bayesreg as br
        >>> br.estimators.BayesianRegressor(br.Laplace(2.0)).get_params()["prior__l1"]
        2.0
        """
        own = super().get_params(deep=False)
        nested = {argument: parameters_of(argument, value) for argument, value in own.items() if deep}
        return own | {f"{argument}__{name}": each for argument in nested for name, each in nested[argument].items()}

    def set_params(self, **params: Any) -> Self:
        """Change parameters. A nested one, such as ``prior__l1``, replaces the prior with a changed copy.

        Parameters
        ----------
        **params
            By the names that ``get_params`` gives.

        Returns
        -------
        self

        Examples
        --------
        >>> import bayesreg as br
        >>> br.estimators.BayesianRegressor(br.Laplace()).set_params(prior__l1=5).prior
        Laplace(l1=5)
        """
        nested: dict[str, dict[str, Any]] = {}
        for key in [key for key in params if "__" in key]:
            argument, _, name = key.partition("__")
            nested.setdefault(argument, {})[name] = params.pop(key)
        for argument, changes in nested.items():
            params[argument] = with_parameters(argument, params.get(argument, getattr(self, argument, None)), changes)
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in self.__dict__

    @property
    def coef_(self) -> Array:
        if not self.__sklearn_is_fitted__():
            raise AttributeError(f"this {type(self).__name__} has no coef_ until it is fitted")
        # scikit-learn's selectors take coef_ for one sparse value a column whenever it exists, and offer no way to
        # decline. Hidden from them, it gives way to feature_importances_.
        if sys._getframe(1).f_globals.get("__name__", "").startswith("sklearn.feature_selection."):
            raise AttributeError("coef_ may be dense, or have a value for each level; use feature_importances_")
        return self.__dict__["coef_"]

    @coef_.setter
    def coef_(self, coef: Array) -> None:
        self.__dict__["coef_"] = coef

    @property
    def feature_importances_(self) -> Array:
        """One for each column of X: the size of its coefficient at the mode, or its levels' largest contrast.

        Of several classes, the largest counts. A column that was standardised unasked is measured in those units, and
        under a prior with no mode the posterior mean stands in.
        """
        coef, fit = self.coef_, self.posterior_ or self.mode_
        if fit is None:  # One class had all the weight.
            return np.zeros(self.n_features_in_)
        training = fit.training
        coef, encoding = np.atleast_2d(coef if self.mode_ is None else self.mode_.coef), training.encoding
        coef = coef * training.sd if self.standardize is None else coef
        if not encoding.terms:
            return np.abs(coef).max(axis=0)
        spans = zip(encoding.terms, encoding.spans, strict=True)
        sizes = [
            np.ptp(coef[:, span], axis=1) if term.is_indicator else abs(coef[:, span.start]) for term, span in spans
        ]
        largest = dict.fromkeys(encoding.columns, 0.0)  # A further predictor has terms of the same columns.
        for term, size in zip(encoding.terms, np.max(sizes, axis=1), strict=True):
            largest |= {name: max(largest[name], size) for name in columns_of([term])}
        return np.array(list(largest.values()))

    @property
    def penalty(self) -> str | None:
        """It is "l1" if the fitted mode selects columns, which tells ``SelectFromModel`` to keep the nonzero ones."""
        if not self.__sklearn_is_fitted__() or self.mode_ is None:
            return None
        has_kink = Capability.ELASTIC_NET in (offers := self.mode_.prior.offers) and Capability.NORMAL not in offers
        return "l1" if has_kink or self.mode_.removed.any() else None

    def _rows(self, X: Any, *, fitting: bool) -> Any:
        """A frame with named columns reaches the model whole, which encodes its categories and keeps its names."""
        if not fitting:
            check_is_fitted(self)
        if not hasattr(X, "columns"):
            return validate_data(self, X, reset=fitting, accept_sparse=("csc", "csr"), ensure_min_samples=1 + fitting)
        validate_data(self, X, reset=fitting, skip_check_array=True)
        return X if hasattr(self, "feature_names_in_") else check_array(X, estimator=self, input_name="X")

    def _training_rows(
        self, X: Any, y: Any, sample_weight: Any, dtype: Any, first: bool = True
    ) -> tuple[Any, Array, Any]:
        if first:  # A failed fit must not leave old coefficients beside new column names.
            self.__dict__.pop("coef_", None)
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        y, sample_weight = by_position(y=y, sample_weight=sample_weight).values()
        X = self._rows(X, fitting=first)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y", estimator=self), warn=True)
        check_consistent_length(X, y)
        if sample_weight is not None:
            sample_weight = arguments.row_values("sample_weight", sample_weight, y.size)
            arguments.require("sample_weight", sample_weight, sample_weight >= 0, "weights must be zero or positive")
            if not sample_weight.any():
                raise ValueError("every sample_weight is zero; at least one row needs a positive weight")
        return X, y, sample_weight

    def _infer(self, X: Any, y: Array, sample_weight: Any, family: Any, **options: Any) -> tuple[Array, Any]:
        """Set ``mode_`` and ``posterior_``, and return the coefficients and intercept that ``inference`` asks for."""
        inference = arguments.choice("inference", self.inference, ("mode", "posterior"))
        options[_role_of_weights(family, y)] = sample_weight
        model = Model(
            X, y, self.prior, family,
            intercept=arguments.flag("fit_intercept", self.fit_intercept), intercept_prior=self.intercept_prior,
            standardize=self.standardize, **options,
        )  # fmt: skip
        if inference == "mode":
            self.mode_, self.posterior_ = model.map(seed=self._sampling()["seed"]), None
            return self.mode_.coef.copy(), self.mode_.intercept
        return self._keep(model.sample(**self._sampling()))

    def _sampling(self) -> dict[str, Any]:
        seed = self.random_state
        seed = seed if isinstance(seed, numbers.Integral) else check_random_state(seed).randint(2**31 - 1)
        return {name: getattr(self, name) for name in ("draws", "chains", "warmup", "cores", "method")} | {
            "seed": seed,
            "progress": False,
        }

    def _keep(self, post: Posterior) -> tuple[Array, Any]:
        self.mode_, self.posterior_ = post.mode, post
        intercept = post.flat.intercept.mean(axis=0) * post.training.has_intercept
        return post.flat.coef.mean(axis=0), intercept if intercept.ndim else float(intercept)

    def _update(self, X: Any, y: Any, sample_weight: Any, **roles: Any) -> tuple[Array, Any]:
        post = self._posterior("partial_fit")
        role = _role_of_weights(post.training.family, y)
        return self._keep(post.update(X, y, **roles, **{role: sample_weight}, **self._sampling()))

    def _posterior(self, purpose: str) -> Posterior:
        check_is_fitted(self)
        if self.posterior_ is None:
            raise ValueError(f"{purpose} needs draws, and inference='mode' makes none; fit with inference='posterior'")
        return self.posterior_
