"""The likelihood of a row with the random effects that it alone informs integrated out, as in a meta-analysis.

Without the row, such an effect goes back to its prior, which importance sampling cannot reach from a far narrower
posterior. But for a Gaussian response the integral is normal: the effect's prior variance adds to the noise's. What
is left to reweight are the parameters that all rows share.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Dataset

if TYPE_CHECKING:
    from bayesreg.results.posterior import Posterior


class LoneEffects:
    """``rows`` marks those that are the only observation of a level of some random effect with a normal prior."""

    def __init__(self, posterior: Posterior, data: Dataset) -> None:
        training, encoding = posterior.training, posterior.training.encoding
        self._posterior, self._data = posterior, data
        self._center, factor = training.centers_and_factors()
        # A coefficient's prior variance in a draw is its element of ``_scale`` times its block's of ``_variances``.
        self._scale, self._block, variances = np.zeros(encoding.count), np.zeros(encoding.count, int), list[Array]()
        pooled = np.zeros(encoding.count, dtype=bool)
        for term, span in zip(encoding.terms, encoding.spans, strict=True):
            pooled[span] = term.pooled and Capability.QUADRATIC_LOSS in data.family.offers
        for block in training.prior.blocks(encoding.count):
            prior, columns = block.prior, block.columns[pooled[block.columns] & (factor[block.columns] > 0)]
            if not columns.size or not prior.offers >= {Capability.NORMAL, Capability.INDEPENDENT}:
                continue
            if prior.is_composite or prior.is_flat or np.isfinite(prior.limits(block.columns.size)).any():
                continue
            values = {row.name: posterior.scales.get(block.named(row.name), row.value) for row in prior.strengths}
            absolute = {
                row.name: np.ravel(values[row.name]) / posterior.sigma**row.sigma_power for row in prior.strengths
            }
            self._scale[columns], self._block[columns] = 1 / (factor * training.sd**2)[columns], len(variances)
            variances.append(prior.density(**absolute).variance(np.ones(posterior.flat.draws)))
        self._variances, columns = np.array(variances), np.flatnonzero(self._scale)
        part = sparse.csc_array(data.X[:, columns])
        lone = (part != 0).T @ data.counts == 1
        self._columns, self._entries = columns[lone], part[:, lone].tocsr()
        self.rows = (np.diff(self._entries.indptr) > 0) & (data.counts == 1)

    def log_likelihood(self, row: int) -> Array:
        """Under each draw."""
        data, draws, entries = self._data, self._posterior.flat, self._entries[[row]]
        columns, x = self._columns[entries.indices], entries.data
        eta = draws.predictors(data.X[[row]], data.offset_or_zeros[[row]])[:, 0]
        eta -= (draws.coef[:, columns] - self._center[columns]) @ x
        variance = (x**2 * self._scale[columns]) @ self._variances[self._block[columns]]
        variance += self._posterior.sigma**2 / data.precision[row]
        return -0.5 * ((data.y[row] - eta) ** 2 / variance + np.log(2 * np.pi * variance))
