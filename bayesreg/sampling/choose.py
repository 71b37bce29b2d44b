"""Which sampler suits a problem's shape."""

from bayesreg.sampling.base import Sampler, Target
from bayesreg.sampling.conjugate import ConjugateSampler
from bayesreg.sampling.gram import GramSampler
from bayesreg.sampling.hmc import HmcSampler
from bayesreg.sampling.row_gibbs import RowGibbsSampler
from bayesreg.sampling.row_slice import RowSliceSampler

_MOST_GRAM_COLUMNS = 3000
_ROW_SPACE_BARGAIN = 1000  # An exact row-space draw may cost this many passes over the design's entries.


def choose_sampler(target: Target) -> Sampler:
    problem, likelihood = target.problem, target.problem.likelihood
    rows, columns = likelihood.design.shape
    row_space = rows**2 * columns <= max(_ROW_SPACE_BARGAIN * likelihood.design.entries, 1e8)
    prior = target.scales.prior
    if prior._sampling != "mixture":
        # Thousands of small effects stand in for noise, and only row space lets sigma past them.
        crowded = prior._sampling == "selective" and not prior._has_point_mass and columns > rows
        return RowGibbsSampler(target) if crowded and likelihood.quadratic and row_space else HmcSampler(target)
    if not likelihood.quadratic:
        return RowSliceSampler(target) if columns > rows and row_space else HmcSampler(target)
    fits_gram = columns <= _MOST_GRAM_COLUMNS
    if prior._is_normal and not problem.free_precision.any() and (fits_gram or row_space):
        return ConjugateSampler(target)
    # Given nearly as many coefficients as rows, sigma barely moves; row space integrates them out.
    if columns > 0.7 * rows and (row_space or (fits_gram and columns > rows)):
        return RowGibbsSampler(target)
    return GramSampler(target) if fits_gram else HmcSampler(target)
