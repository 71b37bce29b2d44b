"""A posterior continued with further rows, which are read as its own were."""

import inspect
import math
from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.analysis.information import joint_normal
from bayesreg.analysis.updating import OPEN, carried_prior, normal_of
from bayesreg.core.capabilities import Capability
from bayesreg.fitting.posteriors import sample
from bayesreg.fitting.specification import Specification, specify
from bayesreg.guards import arguments
from bayesreg.inputs.formulas import Formula
from bayesreg.inputs.frames import is_frame
from bayesreg.inputs.novelty import warn_if_respelled
from bayesreg.inputs.rows import is_in_parts
from bayesreg.inputs.terms import Term, Variable
from bayesreg.messages.labels import listing
from bayesreg.priors.carried import JointNormal
from bayesreg.records.training import Training
from bayesreg.responses import ROLES
from bayesreg.results.posterior import Posterior

_OF_SAMPLING = [*inspect.signature(sample).parameters][1:]
_COMMON_ROLES = "weights", "frequency", "offset"


def updated(posterior: Posterior, X: Any, y: Any, forget: Any, options: dict[str, Any]) -> Posterior:
    if not 0 < (forget := arguments.number("forget", forget)) <= 1:
        raise ValueError(
            f"forget={forget:g} must be above 0 and at most 1: it is the share of what was known that is kept"
        )
    known = [
        *_OF_SAMPLING,
        "missing",
        *_COMMON_ROLES,
        *(role.name for role in posterior.training.family.response.roles),
    ]
    if unknown := [name for name in options if name not in known]:
        raise TypeError(
            f"update keeps the model as it is, so it has no {listing(unknown)}; it takes {listing(known, 20)}"
        )
    sampling = {name: options[name] for name in _OF_SAMPLING if name in options}
    spec = _continued(posterior, X, y, forget, {name: options[name] for name in options.keys() - sampling})
    return sample(spec, **{"method": "approx" if posterior.run.approximate else "auto"} | sampling)


def _continued(posterior: Posterior, X: Any, y: Any, forget: float, options: dict[str, Any]) -> Specification:
    training, family = posterior.training, posterior.training.family
    missing = options.pop("missing", "raise" if training.encoding.fills is None else "indicate")
    X, y, roles = _as_before(training, training.encoding.as_fitted(X), y, options)
    joint = None if Capability.ONE_PREDICTOR_LOSS in family.offers else joint_normal(posterior)
    prior = carried_prior(posterior, normal_of(posterior).without_rows() if joint is None else None, forget)
    plain = family.plain.given({row.name: None for row in family.plain.parameters if row.learned and not row.size})
    unused = "event", "intercept_prior", "standardize", "reference", "treatment", "sigma", "zero", "censor"
    settings: dict[str, Any] = (
        dict.fromkeys(unused) | family.modifiers | {"intercept": training.has_intercept, "missing": missing}
    )
    spec = specify(X, y, prior, plain, roles=roles, is_update=True, **settings)
    warn_if_respelled(training.encoding, spec.data.encoding)
    encoding = replace(spec.data.encoding, treatment=training.encoding.treatment)
    spec = spec.replace(data=spec.data.with_encoding(encoding))
    return spec if joint is None else _with_joint(spec, joint._replace(covariance=joint.covariance / forget), training)


def _as_before(training: Training, X: Any, y: Any, given: dict[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
    """X, y and the other values of each row, with the columns that the earlier fit named wherever they are left out."""
    encoding, has_names = training.encoding, is_frame(X) or is_in_parts(X)
    named = {"offset": encoding.offset} | training.weight_columns | training.role_columns if has_names else {}
    if given.keys() & {name for name, role in ROLES.items() if role.is_size}:
        named = {role: name for role, name in named.items() if role not in ROLES or not ROLES[role].is_size}
    column = named.pop("y", None)
    y, roles = column if y is None else y, dict.fromkeys(_COMMON_ROLES) | named | given
    if y is None:
        raise ValueError("update needs y, as the earlier fit was not given its response as a column of X")
    if training.has_offset and roles["offset"] is None:
        raise ValueError("the model was fitted with an offset, so update needs offset= too (0 for none)")
    if lacking := [
        role for role in training.weight_columns | training.role_columns if role not in {*roles, *given, "y"}
    ]:
        raise ValueError(f"the model was fitted with {lacking[0]}=, so update needs that too")
    if not has_names or encoding.labels is None:
        if encoding.terms:
            raise TypeError(f"the model was fitted to a frame, so X must be one, with {listing(encoding.columns)}")
        return X, y, roles
    terms = [term for term in encoding.terms if term.variables[0].source != "gaps"]
    terms = terms if encoding.terms else [Term((Variable(name),)) for name in encoding.labels]
    is_named = isinstance(y, str)
    return Formula.of_terms(X, y if is_named else None, terms, training.has_intercept), None if is_named else y, roles


def _with_joint(spec: Specification, joint: JointNormal, earlier: Training) -> Specification:
    """The model's own prior has the right one for each new level. That moves into the joint normal too."""
    encoding, places = spec.data.encoding, {name: j for j, name in enumerate(earlier.encoding.names)}
    source = np.array([places.get(name, -1) for name in encoding.names], dtype=int)
    center, factor = spec.prior.per_column(encoding.count)
    joint = joint.extended(source, math.prod(earlier.family.class_axis), center, 1 / factor)
    return spec.replace(joint=joint, prior=spec.prior.replace(factor=np.where(source < 0, OPEN * factor, factor)))
