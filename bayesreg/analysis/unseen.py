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
from bayesreg.records import Setting


class UnseenEffects:
    """Their coefficients less the prior's centre. They are made when needed, so that few are held at once."""

    _by_name = True

    def __init__(self, setting: Setting, unseen: Unseen, scales: dict[str, Array], sigma: Array) -> None:
        prior, encoding = setting.prior, setting.encoding
        factors = [encoding.terms[place].factor for place in unseen.terms]
        flat = [name for name, factor in zip(unseen.names, factors, strict=True) if not factor or prior.is_flat]
        if flat or Capability.INDEPENDENT not in prior.offers:
            cause = "their prior is flat" if flat else f"{type(prior).__name__} has no prior for one coefficient alone"
            raise ValueError(
                f"X has levels that training did not have, {listing(flat or unseen.names)}, and {cause}, so they "
                "cannot be drawn; drop those rows, predict from the mode, or use another prior"
            )
        values = {row.name: scales[row.name].ravel() if row.learned else row.value for row in prior.strengths}
        self._density = prior.density(
            **{row.name: values[row.name] / sigma**row.sigma_power for row in prior.strengths}
        )
        # A level times a number is standardised like the others of its term.
        spans = {place: setting.sd[encoding.spans[place]] for place in set(unseen.terms)}
        self._sd = {place: float(np.median(sd)) if sd.size else 1.0 for place, sd in spans.items()}
        self._widths = {place: encoding.terms[place].width for place in spans}
        self._starts = {place: unseen.terms.index(place) for place in spans}
        self.scale_is_learned, self._predictors = prior.is_learned, setting.family.predictors
        self._unseen, self._factors, self._draws = unseen, factors, sigma.size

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
        u = [
            self._density.draw(rng, np.full(self._draws, self._factors[j])) for _ in range(math.prod(self._predictors))
        ]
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
        if not self._density.has_mean:
            return np.zeros(self._unseen.matrix.shape[0])
        return self._unseen.matrix @ np.array([self._coefficient(j).mean() for j in range(len(self._factors))])

    def present(self, rows: slice) -> Array:
        """Which of the rows have an unseen level."""
        return abs(self._unseen.matrix[rows]) @ np.ones(len(self._factors)) > 0
