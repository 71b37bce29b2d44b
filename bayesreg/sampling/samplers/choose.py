"""Which sampler suits a problem's shape."""

from bayesreg.core.capabilities import Capability
from bayesreg.sampling.samplers.base import Sampler
from bayesreg.sampling.samplers.conjugate import ConjugateSampler
from bayesreg.sampling.samplers.fields import FieldSampler, find_fields
from bayesreg.sampling.samplers.gram import GramSampler
from bayesreg.sampling.samplers.hmc import HmcSampler
from bayesreg.sampling.samplers.row_gibbs import RowGibbsSampler
from bayesreg.sampling.samplers.row_slice import RowSliceSampler
from bayesreg.sampling.samplers.tall import tall_sampler
from bayesreg.sampling.target import Target

_FEW_COLUMNS, _MOST_GRAM_COLUMNS = 200, 3000
_ROW_SPACE_BARGAIN = 1000  # An exact row-space draw may cost this many passes over the design's entries.


def choose_sampler(target: Target) -> Sampler:
    return tall_sampler(target, _for_surrogate) or _by_shape(target)


def choose_for_medians(target: Target) -> Sampler:
    """Its draws may be a little off, but their medians are right to well within their Monte Carlo error."""
    return tall_sampler(target, _for_surrogate, for_medians=True) or _by_shape(target)


def _for_surrogate(target: Target) -> Sampler:
    needs_more = Capability.COVARIANCE_PENALTY, Capability.POINT_MASS, Capability.SELECTION
    is_plain = target.problem.offers(Capability.SCALE_MIXTURE) and not any(map(target.blocks_offering, needs_more))
    return GramSampler(target) if is_plain and not target.problem.lower.size else HmcSampler(target)


def _by_shape(target: Target) -> Sampler:
    problem, likelihood = target.problem, target.problem.likelihood
    rows, columns = likelihood.design.shape
    row_space = rows**2 * columns <= max(_ROW_SPACE_BARGAIN * likelihood.design.entries, 1e8)
    if covariances := target.blocks_offering(Capability.COVARIANCE_PENALTY):
        plain = {*covariances, *target.blocks_offering(Capability.SCALE_MIXTURE)}
        plain -= {*target.blocks_offering(Capability.SELECTION), *target.blocks_offering(Capability.POINT_MASS)}
        can_collapse = likelihood.quadratic and len(plain) == len(problem.blocks) and not problem.lower.size
        return FieldSampler(target, fields) if can_collapse and (fields := find_fields(problem)) else HmcSampler(target)
    if not problem.offers(Capability.SCALE_MIXTURE) or target.blocks_offering(Capability.POINT_MASS):
        return HmcSampler(target)
    if problem.lower.size:  # Its trajectories bounce off the bounds.
        return HmcSampler(target)
    if target.blocks_offering(Capability.SELECTION):
        # Thousands of small effects stand in for noise, and only row space lets sigma past them.
        return RowGibbsSampler(target) if columns > rows and likelihood.quadratic and row_space else HmcSampler(target)
    if not likelihood.quadratic:
        return RowSliceSampler(target) if columns > rows and row_space else HmcSampler(target)
    fits_gram, one_normal = (
        columns <= _MOST_GRAM_COLUMNS,
        len(problem.blocks) == 2 and problem.offers(Capability.NORMAL),
    )
    if (not one_normal or columns > _FEW_COLUMNS) and (fields := find_fields(problem)):
        return FieldSampler(target, fields)
    if one_normal and not problem.free_precision.any() and (fits_gram or row_space):
        return ConjugateSampler(target)
    # Given nearly as many coefficients as rows, sigma barely moves; row space integrates them out.
    if columns > 0.7 * rows and (row_space or (fits_gram and columns > rows)):
        return RowGibbsSampler(target)
    return GramSampler(target) if fits_gram else HmcSampler(target)
