"""What levels that training did not have add to a posterior's predictions: draws from the prior."""

from __future__ import annotations

import copy
import hashlib
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayesreg.core.blocks import Block
from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.inputs.encoding import Encoding, Unseen
from bayesreg.inputs.terms import Term, Variable
from bayesreg.messages.labels import listing
from bayesreg.priors import Gaussian
from bayesreg.priors.density import Density
from bayesreg.records.training import Training

if TYPE_CHECKING:
    from bayesreg.results.posterior import Posterior

_HAS_SPREAD = {Capability.INDEPENDENT, Capability.GROUP_PENALTY}
_FLAT = 100  # The sd that stands in for a flat prior, over the sd that the linear predictor is expected to have.
_DRAWS_FOR_SD, _WINSORISED = 40_000, 0.999  # Sizes are cut off at that quantile, which lowers a Laplace's sd by 0.4%.


class _LevelPrior(NamedTuple):
    """A new level's coefficient is the term's center + u / unit. The ``density`` of u has strengths for each draw."""

    density: Density
    factor: float
    unit: float
    is_learned: bool
    is_normal: bool


def _block_of(training: Training, span: slice) -> Block:
    blocks = training.prior.blocks(training.encoding.count)
    return next((each for each in blocks if span.start in each.columns), blocks[-1])


def _level_prior(
    training: Training, term: Term, span: slice, scales: dict[str, Array], sigma: Array, coef: Array
) -> _LevelPrior | None:
    """None if the prior is flat, or says nothing of one coefficient alone."""
    if term.sd is not None:
        return _LevelPrior(Gaussian().density(l2=np.full(sigma.size, term.sd**-2)), 1.0, 1.0, False, True)
    block = _block_of(training, span)
    prior = block.prior
    if not term.factor or prior.is_flat or not prior.offers & _HAS_SPREAD:
        return None
    # A level times a number is standardised like the others of its term.
    unit = float(np.median(training.sd[span])) if term.size else 1.0
    if Capability.INDEPENDENT in prior.offers:  # Within the bounds, if any, of the term's first level.
        own = prior.of_variables(prior.variables(training.sd[block.columns]), block.columns == span.start)
        values = {row.name: scales.get(block.named(row.name), row.value) for row in own.strengths}
        density = own.density(
            **{row.name: np.ravel(values[row.name]) / sigma**row.sigma_power for row in own.strengths}
        )
        return _LevelPrior(density, term.factor, unit, prior.is_learned, Capability.NORMAL in prior.offers)
    # A group's coefficients are normal with one variance, which those of the term estimate.
    like: Any = span if term.size else block.columns
    u = (coef[..., like] - training.centers_and_factors()[0][like]) * training.sd[like]
    variance = np.mean(u.reshape(sigma.size, -1) ** 2, axis=1)
    return _LevelPrior(Gaussian().density(l2=1 / variance), 1.0, unit, prior.is_learned, True)


def level_covariances(block: Block, scales: Mapping[str, Array], sigma: Any) -> Array:
    """(draws, k, k), under a prior BY_LEVEL."""
    values = {row.name: scales[block.named(row.name)] for row in block.prior.strengths if row.learned}
    return block.prior.covariances(values, np.atleast_1d(sigma))


def _joint_prior(
    encoding: Encoding, block: Block, span: slice, scales: dict[str, Array], sigma: Array
) -> tuple[Array, int, int]:
    """A root of each draw's covariance, the place in it of this term's first effect, and the block's first term."""
    covariances = level_covariances(block, scales, sigma)
    sds = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))[..., None]
    values, vectors = np.linalg.eigh(covariances / sds / sds.swapaxes(1, 2))
    slot = block.columns[block.prior.layout.grid(block.columns.size)[0]].tolist().index(span.start)
    first = [each.start for each in encoding.spans].index(block.columns[0])
    return sds * vectors * np.sqrt(np.maximum(values, 0))[:, None], slot, first


def new_level_draws(posterior: Posterior, prefix: str, seed: int) -> dict[str, Array]:
    """For each category of the predictor with this ``prefix``: a new level's coefficient under each draw, unless it
    has no proper prior."""
    training, rng, found = posterior.training, np.random.default_rng(seed), {}
    for term, span in zip(training.encoding.terms, training.encoding.spans, strict=True):
        is_own = term.prefix == prefix and term.is_indicator and bool(term.categories)
        if is_own and (
            own := _level_prior(training, term, span, posterior.scales, posterior.sigma, posterior.flat.coef)
        ):
            found[term.variables[0].text] = own.density.draw(rng, np.full(posterior.flat.draws, own.factor)) / own.unit
    return found


def new_level_sds(posterior: Posterior) -> tuple[float, ...]:
    """For each term, or 0 if it has no levels; and last, for the mark of a column's gaps that has no term yet."""
    encoding = posterior.training.encoding
    gaps, end = Term((Variable("", "gaps", True),), ()), slice(encoding.count, encoding.count)
    return tuple(
        _new_level_sd(posterior, term, span) if any(variable.categorical for variable in term.variables) else 0.0
        for term, span in zip([*encoding.terms, gaps], [*encoding.spans, end], strict=True)
    )


def _new_level_sd(posterior: Posterior, term: Term, span: slice) -> float:
    """Of the normal that stands in for the prior of a new level of the term, whose columns are the ``span``.

    A prior with heavy tails may have no variance, so that of its winsorised draws is taken.
    """
    if term.sd is not None:
        return term.sd
    training, coef, sigma = posterior.training, posterior.flat.coef, posterior.sigma
    found = _level_prior(training, term, span, posterior.scales, sigma, coef)
    if found is None and term.factor and not _block_of(training, span).prior.is_flat and term.size:
        return float(np.sqrt(np.mean((coef[:, span] - term.center) ** 2)))  # It is taken to be like the old levels.
    if found is None:
        variance = 1.0 if term.is_indicator else training.column_variance[span].sum() / term.width
        return _FLAT * (training.family.link.typical_sd or training.response_sd or 1.0) / math.sqrt(variance or 1.0)
    factor, rng = np.full(sigma.size, found.factor), np.random.default_rng(0)
    if found.is_normal:
        return math.sqrt(np.mean(found.density.variance(factor))) / found.unit
    sizes = np.abs([found.density.draw(rng, factor) for _ in range(-(-_DRAWS_FOR_SD // sigma.size))])
    most = np.quantile(sizes, _WINSORISED) or np.inf  # A point mass may hold that share alone.
    return math.sqrt(np.mean(np.minimum(sizes, most) ** 2) or 1 / sizes.size) / found.unit


class UnseenEffects:
    """Their coefficients less the prior's centre. They are made when needed, so that few are held at once."""

    _by_name = True

    def __init__(self, training: Training, unseen: Unseen, scales: dict[str, Array], sigma: Array, coef: Array) -> None:
        """The last three have a value for each draw."""
        encoding = training.encoding
        self._priors: dict[int, _LevelPrior] = {}  # This and the next two are by term.
        self._widths, self._starts, self.scale_is_learned = dict[int, int](), dict[int, int](), False
        self._joint: dict[int, tuple[Array, int, int]] = {}
        for place in set(unseen.terms):
            term, span = encoding.terms[place], encoding.spans[place]
            self._widths[place], self._starts[place] = term.width, unseen.terms.index(place)
            if (block := _block_of(training, span)).prior.layout is not None and not block.prior.is_flat:
                self._joint[place] = _joint_prior(encoding, block, span, scales, sigma)
                self.scale_is_learned |= block.prior.is_learned
                continue
            if (found := _level_prior(training, term, span, scales, sigma, coef)) is None:
                prior = _block_of(training, span).prior
                names = [name for name, k in zip(unseen.names, unseen.terms, strict=True) if k == place]
                alone = f"{type(prior).__name__} has no prior for one coefficient alone"
                raise ValueError(
                    f"X has levels that training did not have, {listing(names)}, and "
                    f"{'their prior is flat' if not term.factor or prior.is_flat else alone}, so they cannot be drawn; "
                    "drop those rows, predict from the mode, or use another prior"
                )
            self._priors[place] = found
            self.scale_is_learned |= found.is_learned
        self._unseen, self._draws, self._predictors = unseen, sigma.size, training.family.eta_shape
        self._owners = (
            {} if encoding.owners is None else {k: encoding.owners[encoding.spans[k].start] for k in self._widths}
        )

    def nameless(self) -> UnseenEffects:
        """The same, with one set of draws for all of a term's levels: for averages that the largest draws sway."""
        shared = copy.copy(self)
        shared._by_name = False
        return shared

    def _coefficient(self, j: int) -> Array:
        """One for each draw and predictor. Its seed is its name or term, so other rows of X make no difference."""
        place = self._unseen.terms[j]
        level, within_level = divmod(j - self._starts[place], self._widths[place])
        copies = range(math.prod(self._predictors))
        if place in self._joint:  # All of a level's effects come from the same normals, those of its first column.
            roots, slot, first = self._joint[place]
            rng = self._generator(self._starts[first] + level * self._widths[first], [first, 0])
            u = [np.sum(roots[:, slot + within_level] * rng.standard_normal(roots.shape[:2]), axis=1) for _ in copies]
        else:
            prior, rng = self._priors[place], self._generator(j, [place, within_level])
            u = [prior.density.draw(rng, np.full(self._draws, prior.factor)) / prior.unit for _ in copies]
        if place in self._owners:
            u = [own * (k == self._owners[place]) for k, own in enumerate(u)]
        return np.reshape(np.transpose(u), -1)

    def _generator(self, j: int, nameless_seed: list[int]) -> np.random.Generator:
        digest = hashlib.sha256(self._unseen.names[j].encode(errors="surrogatepass")).digest()
        return np.random.default_rng(int.from_bytes(digest) if self._by_name else nameless_seed)

    def at(self, rows: slice) -> Any:
        """Shaped as eta is, or 0."""
        part = self._unseen.matrix[rows]
        used = np.unique(part.indices)
        if not used.size:
            return 0.0
        effects = part[:, used] @ np.array([self._coefficient(j) for j in used])
        return np.swapaxes(effects.reshape(-1, self._draws, *self._predictors), 0, 1)

    def means(self) -> Array:
        """Where the prior has no mean, its centre stands in."""
        terms = enumerate(self._unseen.terms)
        lacking = {place for place, prior in self._priors.items() if not prior.density.has_mean}
        means = [0.0 if place in lacking else self._coefficient(j).mean() for j, place in terms]
        return self._unseen.matrix @ np.array(means)

    def present(self, rows: slice) -> Array:
        """Which of the rows have an unseen level."""
        return abs(self._unseen.matrix[rows]) @ np.ones(len(self._unseen.terms)) > 0
