"""The normalised log prior density of each draw, in the user's units."""

import numpy as np

from bayesreg.arguments import Array
from bayesreg.core.capabilities import Capability
from bayesreg.records.posterior import JointPrior


def log_densities(joint: JointPrior, coef: Array, intercept: Array, sampled: dict[str, Array]) -> dict[str, Array]:
    """Each factor by its variable's name, for draws of coef (draws, p) and the rest (draws,). Flat ones add 0."""
    table, prior, found = joint.parameters, joint.prior, {"coef": np.zeros(len(coef))}
    center, factor = prior.per_column(coef.shape[1])
    if (kept := factor > 0).any():
        u = ((coef - center) * joint.sd)[:, kept]
        # A coefficient that sits at a point mass has no Jacobian.
        jacobian = ((u != 0) | (Capability.POINT_MASS not in prior.offers)) @ np.log(joint.sd[kept])
        density = prior.density(**table.group(2, table.from_user(sampled)))
        found["coef"] = density.log_densities(u, factor[kept]) + jacobian
    if joint.intercept is not None:
        found["intercept"] = joint.intercept.logpdf(intercept[:, None])
    return found | table.log_priors(sampled)
