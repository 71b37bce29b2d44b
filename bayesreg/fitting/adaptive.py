"""The prior that stands for an adaptive one, or for a learned covariance: in a mode, on a path, and in the
approximation."""

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.fitting.specification import Specification
from bayesreg.guards.arguments import Array
from bayesreg.priors import Prior
from bayesreg.records.training import Training

_FEWEST_DRAWS, _MOST_DRAWS = 250, 2000  # They give a median strength to about 8% and 3%.
_MOST_NUMBERS, _BLOCK_NUMBERS = 2**25, 2**20


def is_adaptive(prior: Prior) -> bool:
    return Capability.ADAPTIVE_PENALTY in prior.offers


def has_adaptive_block(model: Specification | Training) -> bool:
    return any(is_adaptive(block.prior) for block in model.blocks)


def at_median_strengths(spec: Specification, coef: Array, intercept: Array, scales: dict[str, Array]) -> Prior:
    """The model's prior, with each adaptive block as the lasso at the posterior medians of its coefficients' strengths,
    and each learned covariance at its median.

    The draws have the axes (chains, draws) first.
    """
    problem, table, priors = spec.problem, spec.problem.parameters, [block.prior for block in spec.blocks]
    if any(table.tied_in[1:]):  # The medians of the free numbers do not depend on where the slopes have their 0.
        middle = table.to_user(np.median(table.from_user(scales), axis=(0, 1)))
        for place, block in enumerate(spec.blocks):
            if table.tied_in[place + 2]:
                priors[place] = block.prior.replace(
                    **{row.name: middle[block.named(row.name)] for row in block.prior.strengths}
                )
    if not has_adaptive_block(spec):
        return spec.prior.with_blocks(priors) if any(table.tied_in[1:]) else spec.prior
    most = np.clip(_MOST_NUMBERS // problem.size, _FEWEST_DRAWS, _MOST_DRAWS)
    every = slice(None, None, -(-intercept.shape[0] * intercept.shape[1] // most))

    def flat(values: Array) -> Array:
        return values[:, every].reshape(-1, *values.shape[2:])

    def internal(span: slice) -> Array:
        """A few draws at a time, as the conversion makes several copies of them."""
        step = max(_BLOCK_NUMBERS // problem.size, 1)
        chains = zip(coef[:, every], intercept[:, every], strict=True)
        parts = ((own[k : k + step], level[k : k + step]) for own, level in chains for k in range(0, len(own), step))
        return np.concatenate([problem.coordinates.to_internal(*part)[:, span].copy() for part in parts])

    z = table.from_user({name: flat(values) for name, values in scales.items()})
    dispersion = np.exp(2 * table.log_sigma(z))  # It takes a strength from absolute units to penalty units.
    for number, block in enumerate(spec.blocks, 1):
        placed, strengths = problem.blocks[number], np.full(spec.data.encoding.count, np.inf)
        if is_adaptive(block.prior) and placed.factor.size:
            medians = problem.densities(z)[number].median_strengths(internal(placed.span), placed.factor, dispersion)
            # A lasso has one factor for a column in all the classes. The weakest keeps a large effect in any one.
            np.minimum.at(strengths, problem.coordinates.columns[placed.span], medians)
        priors[number - 1] = priors[number - 1].as_lasso(np.nan_to_num(strengths[block.columns], posinf=0))
    return spec.prior.with_blocks(priors)


def with_plain_lasso(spec: Specification, places: list[int], is_default: bool = False) -> Specification:
    """With one strength for all the coefficients of each block at these places."""
    priors = [block.prior for block in spec.blocks]
    if not (places := [place for place in places if is_adaptive(priors[place])]):
        return spec
    for place in places:
        priors[place] = priors[place].as_lasso().marked(is_default=is_default)
    return spec.replace(prior=spec.prior.with_blocks(priors))


def for_approximation(spec: Specification) -> Specification:
    """One normal cannot stand for a heavy-tailed posterior, so here the default prior is ``Laplace()``."""
    defaults = [place for place, block in enumerate(spec.blocks) if block.prior.provenance.is_default]
    return with_plain_lasso(spec, defaults, is_default=True)
