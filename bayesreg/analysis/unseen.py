"""What levels that training did not have add to a posterior's predictions: draws from the prior."""

import copy
import hashlib
import math
from typing import Any

import numpy as np

from bayesreg.arguments import Array
from bayesreg.core.capabilities import Capability
from bayesreg.inputs.encoding import Unseen
from bayesreg.labels import listing
from bayesreg.priors import Gaussian
from bayesreg.priors.density import Density
from bayesreg.records import Setting

_HAS_SPREAD = {Capability.INDEPENDENT, Capability.GROUP_PENALTY}


class UnseenEffects:
    """Their coefficients less the prior's centre. They are made when needed, so that few are held at once."""

    _by_name = True

    def __init__(self, setting: Setting, unseen: Unseen, scales: dict[str, Array], sigma: Array, coef: Array) -> None:
        """The last three have a value for each draw."""
        encoding, blocks = setting.encoding, setting.prior.blocks(setting.encoding.count)
        self._densities: dict[int, Density] = {}  # This and the next three are by term.
        self._sd, self._widths, self._starts = dict[int, float](), dict[int, int](), dict[int, int]()
        self._factors, self.scale_is_learned = [encoding.terms[place].factor for place in unseen.terms], False
        for place in set(unseen.terms):
            term, span = encoding.terms[place], encoding.spans[place]
            block = next((each for each in blocks if span.start in each.columns), blocks[-1])
            prior, names = block.prior, [name for name, k in zip(unseen.names, unseen.terms, strict=True) if k == place]
            if (flat := not term.factor or prior.is_flat) or not prior.offers & _HAS_SPREAD:
                cause = (
                    "their prior is flat" if flat else f"{type(prior).__name__} has no prior for one coefficient alone"
                )
                raise ValueError(
                    f"X has levels that training did not have, {listing(names)}, and {cause}, so they cannot be drawn; "
                    "drop those rows, predict from the mode, or use another prior"
                )
            # A level times a number is standardised like the others of its term.
            self._sd[place] = float(np.median(setting.sd[span])) if term.size else 1.0
            self._widths[place], self._starts[place] = term.width, unseen.terms.index(place)
            self.scale_is_learned |= prior.is_learned
            if Capability.INDEPENDENT in prior.offers:  # Within the bounds, if any, of the term's first level.
                prior = prior.of_variables(prior.variables(setting.sd[block.columns]), block.columns == span.start)
                values = {row.name: scales.get(block.named(row.name), row.value) for row in prior.strengths}
                strengths = {row.name: np.ravel(values[row.name]) / sigma**row.sigma_power for row in prior.strengths}
                self._densities[place] = prior.density(**strengths)
            else:  # A group's coefficients are normal with one variance, which those of the term estimate.
                u = (coef[..., span] - setting.centers_and_factors()[0][span]) * setting.sd[span]
                variance = np.mean(u.reshape(sigma.size, -1) ** 2, axis=1)
                self._densities[place] = Gaussian().density(l2=1 / (term.factor * variance))
        self._unseen, self._draws, self._predictors = unseen, sigma.size, setting.family.predictors

    def nameless(self) -> "UnseenEffects":
        """The same, with one set of draws for all of a term's levels: for averages that the largest draws sway."""
        shared = copy.copy(self)
        shared._by_name = False
        return shared

    def _coefficient(self, j: int) -> Array:
        """One for each draw and predictor. Its seed is its name or term, so other rows of X make no difference."""
        place = self._unseen.terms[j]
        digest = hashlib.sha256(self._unseen.names[j].encode(errors="surrogatepass")).digest()
        within_level = (j - self._starts[place]) % self._widths[place]
        rng = np.random.default_rng(int.from_bytes(digest) if self._by_name else [place, within_level])
        factor = np.full(self._draws, self._factors[j])
        u = [self._densities[place].draw(rng, factor) for _ in range(math.prod(self._predictors))]
        return np.reshape(np.transpose(u), -1) / self._sd[self._unseen.terms[j]]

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
        means = [self._coefficient(j).mean() if self._densities[place].has_mean else 0.0 for j, place in terms]
        return self._unseen.matrix @ np.array(means)

    def present(self, rows: slice) -> Array:
        """Which of the rows have an unseen level."""
        return abs(self._unseen.matrix[rows]) @ np.ones(len(self._factors)) > 0
