"""A model's checked arguments, and the plain descriptions of it that algorithms and results get."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesreg.core.blocks import Block
from bayesreg.core.capabilities import Capability, PairingError
from bayesreg.core.registry import FAMILIES
from bayesreg.families import Family
from bayesreg.families.modifiers import modified
from bayesreg.fitting.carrying import knows_intercept, read_rows_for, settled_priors
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.inputs.column_checks import (
    warn_if_response_is_a_column,
    warn_of_constants,
)
from bayesreg.inputs.features import NamedColumns
from bayesreg.inputs.references import identified, require_references_for_bounds
from bayesreg.inputs.rows import TrainingRows
from bayesreg.messages.front_end import option
from bayesreg.optimize.coding import Coding
from bayesreg.priors import Blocks, Correlated, Differences, Flat, Gaussian, Hyperprior, Laplace, Prior, conventions
from bayesreg.priors.adaptive_laplace import default_prior
from bayesreg.priors.blocks import rest_of, set_apart, with_defaults
from bayesreg.priors.carried import JointNormal
from bayesreg.priors.checks import is_symbolic
from bayesreg.problem.building import build_problem
from bayesreg.problem.problem import Problem
from bayesreg.records.base import Record, record
from bayesreg.records.training import Training
from bayesreg.sampling.target import Target

_SEPARABLE = {Capability.INDEPENDENT, Capability.GROUP_PENALTY, Capability.BOUND_PENALTY}
_RANDOM_EFFECT, _CORRELATED, _SMOOTH = Gaussian(), Correlated(), Differences(Gaussian(), order=2)
_FURTHER_INTERCEPT_SD = 2.5  # On a logarithmic scale, so 95% lie within a factor of 130.


@record
class Specification(Record):
    data: TrainingRows
    prior: Prior
    intercept: bool
    intercept_prior: Gaussian | None
    standardize: bool | None  # As the user gave it. Each block's prior holds what came of it.
    sigma: float | Hyperprior | str | None
    joint: JointNormal | None = None  # What an update carries, where no prior can hold it.

    @property
    def family(self) -> str:
        return self.data.family.name

    @property
    def has_level(self) -> bool:
        """Whether a constant column would add nothing."""
        return self.intercept or self.data.family.ignores_level

    @property
    def coefficients(self) -> int:
        return self.data.encoding.count * math.prod(self.data.family.class_axis)

    def replace(self, **changes: Any) -> Self:
        """A copy with other fields, which shares the rows. Nothing is checked again."""
        return replace(self, **changes)

    def matched_to_columns(self) -> Self:
        """Values given by name become one per column, and the encoding notes those for unseen levels."""
        encoding, columns = self.data.encoding, NamedColumns(self.data.encoding)
        # The intercept alone leaves no strength to learn.
        prior = self.prior if encoding.count or self.prior.size == 0 else Laplace(0.0)
        fresh = [term for term in encoding.terms if not term.inherited]
        joint = ([encoding.terms[k] for k in places] for places in encoding.correlated)
        own: dict[Any, Prior] = {tuple(term.name for term in each): _CORRELATED for each in joint if each[0] in fresh}
        own |= {term.name: _RANDOM_EFFECT for term in fresh if term.pooled}
        own |= {term.name: _SMOOTH for term in fresh if term.is_smooth}
        if intercepts := [term for term in fresh if term.is_intercept]:
            kind = prior.rest if isinstance(prior, Blocks) else prior
            centers = self.data.family.further_intercepts(self.data.response_sd(), self.data.mean_precision)
            for term, guess in zip(intercepts, centers, strict=True):
                wide = Gaussian(scale=_FURTHER_INTERCEPT_SD, center=guess).marked(is_default=True)
                own[term.name] = Flat() if kind.is_flat else wide
            for term in (term for term in fresh if term.predictor and term.name not in own):
                own[term.prefix] = kind.replace(**kind.by_column)  # Its centres, factors and bounds are not for these.
        prior = with_defaults(prior, own, columns)
        matched = prior.matched(columns)
        scaled = [block.prior.with_scaling(self.standardize) for block in matched.blocks(encoding.count)]
        spec = self.replace(prior=matched.with_blocks(scaled))
        if not encoding.terms:
            return spec
        # A value that was given by a term's name holds for its new levels, even if the old ones have their own.
        given = (getattr(prior, name) for name in ("center", "factor"))
        pairs = zip(given, spec.prior.per_column(encoding.count), strict=True)
        center, factor = (named if isinstance(named, dict) else each for named, each in pairs)
        if not prior.is_composite and not np.ndim(spec.prior.factor):
            factor = spec.prior.factor  # Whatever the strength.
        return spec.replace(data=self.data.with_encoding(encoding.with_prior(center, factor)))

    def holding(self, learned: Mapping[str, float]) -> Self:
        """With the family's parameters at these values, if a mode depends on them."""
        family = self.data.family
        return self.replace(data=self.data.with_family(family.given(learned))) if family.mode_needs_parameters else self

    @property
    def blocks(self) -> list[Block]:
        return self.prior.blocks(self.data.encoding.count)

    def warn_if_unlike_source(self) -> None:
        unscaled_indicators = bool(self.standardize and self.data.encoding.indicators.any())
        conventions.warn_if_unlike_source(self.prior, self.family, self.intercept, unscaled_indicators)

    def restate(self, data: TrainingRows) -> Problem:
        return build_problem(
            data, self.blocks, intercept=self.intercept, intercept_prior=self.intercept_prior, joint=self.joint
        )

    @cached_property
    def problem(self) -> Problem:
        return self.restate(self.data)

    @cached_property
    def training(self) -> Training:
        return Training.of(self.data, self.problem, self.prior)

    @property
    def needs_passes(self) -> bool:
        """Whether each look at the loss is a pass over rows on Dask, which rules out chains."""
        return not self.problem.likelihood.in_memory

    @property
    def target(self) -> Target:
        return Target(self.problem, self._level_shifts)

    def _level_shifts(self) -> list[Array]:
        return list(Coding(self.data, self.problem).directions()) if self.data.encoding.terms else []


def specify(
    X: Any, y: Any, prior: Prior | None, family: str | Family, *, event: Any, intercept: bool,
    intercept_prior: Gaussian | None, standardize: bool | None, sigma: Any, zero: Any, censor: Any, missing: str,
    reference: Any, treatment: Any, roles: dict[str, Any], is_update: bool = False,
) -> Specification:  # fmt: skip
    """From the arguments of ``Model``. ``roles`` has those with a value for each row, such as the weights.

    An update needs no variety in its responses, as the earlier rows had that.
    """
    formula = sigma if isinstance(sigma, str) else None
    likelihood, prior = modified(_checked_family(family, sigma), formula, zero, censor), _checked_prior(prior)
    sigma = sigma if sigma is None or isinstance(sigma, Hyperprior | str) else float(sigma)
    intercept = arguments.flag("intercept", intercept) and not likelihood.ignores_level
    intercept_prior = _checked_intercept_prior(intercept_prior, intercept, likelihood)
    standardize = None if standardize is None else arguments.flag("standardize", standardize)
    data = read_rows_for(prior, X, y, likelihood, event=event, reference=reference, missing=missing, roles=roles)
    spec = Specification(data, prior, intercept, intercept_prior, standardize, sigma).matched_to_columns()
    spec = _identified(spec if treatment is None else _with_free_treatment(spec, treatment))
    if not is_update:
        _require_residuals(spec)
    priors, intercept_prior = settled_priors(spec.data, spec.blocks, intercept, intercept_prior)
    spec = spec.replace(prior=spec.prior.with_blocks(priors), intercept_prior=intercept_prior)
    if intercept_prior is None and not knows_intercept(spec.blocks) and not is_update:
        spec.data.check_varies()
    unknown = spec.prior.per_column(spec.data.encoding.count)[1]
    for block in (block for block in spec.blocks if block.prior.provenance.earlier):
        unknown[block.columns] = 0  # A column that these rows hold constant may have varied in the earlier ones.
    warn_of_constants(spec.data, unknown, spec.has_level)
    if not spec.data.is_partitioned:
        warn_if_response_is_a_column(spec.data.sample)
    return spec


def _require_residuals(spec: Specification) -> None:
    """Where the mean can pass through every row, the density rises without end as their sigmas fall."""
    encoding, rows = spec.data.encoding, spec.data.weighted_count
    for predictor in (each for each in spec.data.family.further_predictors if each.needs_residuals):
        if (columns := np.count_nonzero(encoding.owners == 0)) + spec.intercept >= rows:
            raise PairingError(
                f"{option(predictor.name, predictor.formula)} needs residuals, but {columns:,} columns can fit "
                f"{rows:,} rows exactly; leave it out, or use fewer columns"
            )


def _with_free_treatment(spec: Specification, treatment: Any) -> Specification:
    encoding, prior = spec.data.encoding, spec.prior
    given = list(treatment) if isinstance(treatment, list | tuple) else [treatment]
    if not given or not all(isinstance(each, str) or each in range(encoding.count) for each in given):
        raise ValueError(f"{option('treatment', treatment)} must be a column's name or number, or a list of them")
    features: list[str] = []
    for name in dict.fromkeys(each if isinstance(each, str) else encoding.names[each] for each in given):
        columns, (rest, others) = NamedColumns(encoding).places_of("treatment", name), rest_of(prior, encoding.count)
        features += [encoding.names[j] for j in columns]
        if not prior.per_column(encoding.count)[1][columns].any():
            continue
        if not np.isin(columns, others).all():
            raise ValueError(
                f"{option('treatment', name)} is never shrunk, but it has a prior of its own, from Blocks or as a "
                "smooth term or a random effect; leave that out"
            )
        if rest.is_composite or rest.provenance.earlier or not rest.offers & _SEPARABLE:
            raise PairingError(
                f"{option('treatment')} needs a prior that can spare some columns, which {rest!r} cannot; give that "
                "prior to its own columns with Blocks"
            )
        key = name if encoding.labels else tuple(columns.tolist())
        prior = set_apart(prior, key, Flat().with_scaling(False), columns, encoding.count)
    return spec.replace(prior=prior, data=spec.data.with_encoding(replace(encoding, treatment=tuple(features))))


def _identified(spec: Specification) -> Specification:
    """With no prior to share it out, the effect common to a category's levels could not be told from the rest."""
    if not spec.data.encoding.terms:
        return spec
    encoding = spec.data.encoding
    require_references_for_bounds(encoding, np.isfinite(spec.prior.limits(encoding.count)).any(axis=0), spec.has_level)
    flat, chained = spec.prior.per_column(encoding.count)[1] == 0, np.zeros(encoding.count, dtype=bool)
    for block in spec.blocks:
        chained[block.columns] = isinstance(block.prior, Differences)
    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        # A chain's level is flat too. That of a category alone is centred instead.
        if len(term.variables) > 1 and not term.is_smooth:
            flat[span] |= chained[span]
    data, kept = identified(spec.data, flat, spec.has_level and spec.intercept_prior is None)
    return spec.replace(data=data, prior=spec.prior if kept.all() else spec.prior.take(np.flatnonzero(kept)))


def _checked_prior(prior: Any) -> Prior:
    if prior is None:
        return default_prior()
    if not isinstance(prior, Prior):
        raise TypeError(f"prior must be a prior such as bayesreg.Laplace(1.0), got {prior!r}")
    if any(map(is_symbolic, [prior.center, prior.factor, *(strength.value for strength in prior.strengths)])):
        raise TypeError(f"prior={prior!r} holds a PyMC variable, which only prior.to_pymc takes; use a hyperprior")
    return prior


def _checked_family(family: Any, sigma: Any) -> Family:
    if isinstance(family, type) and issubclass(family, Family):
        family = family()
    if isinstance(family, Hyperprior | Prior):
        raise TypeError(f"family={family!r} is a prior; give a name such as 'gamma', or one of bayesreg.families")
    if not isinstance(family, Family):
        family = FAMILIES[arguments.choice("family", family, FAMILIES)]()
    own = {row.name: row.value for row in family.parameters}
    if sigma is not None and own.get("sigma") is not None:
        raise ValueError(f"sigma is given twice, as sigma={sigma!r} and in {family!r}; leave one of them out")
    if sigma is not None and "sigma" not in own and sigma != 1:
        others = [name for name, each in FAMILIES.items() if "sigma" in vars(each())]
        raise ValueError(
            f"{option('sigma', sigma)} applies to {' and '.join(option('family', name) for name in others)} only, "
            f"not {family.name!r}; leave it out"
        )
    return family if sigma is None or isinstance(sigma, str) else family.given({"sigma": sigma})


def _checked_intercept_prior(prior: Any, intercept: bool, family: Family) -> Gaussian | None:
    if prior is None:
        return None
    if family.ignores_level:
        raise ValueError(f"{option('family', family.name)} has no intercept; leave intercept_prior out")
    if not intercept:
        raise ValueError("intercept_prior was given with intercept=False; leave one of them out")
    if not isinstance(prior, Gaussian) or Capability.ELASTIC_NET not in prior.offers:
        raise TypeError(f"intercept_prior must be a normal such as bayesreg.Gaussian(scale=5), got {prior!r}")
    plain = all(isinstance(value, float) for value in (prior.l2, prior.center, prior.factor))
    if not plain or prior.l2 * prior.factor == 0 or (family.has_dispersion and prior.units != "absolute"):
        raise ValueError(
            f"intercept_prior needs one fixed scale in absolute units, as in Gaussian(scale=5); got {prior!r}"
        )
    return prior
