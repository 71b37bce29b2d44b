"""A Gibbs step for all the coefficients at once, given the prior's variances."""

import math

from bayesreg.compiled import Matrix, Vector
from bayesreg.compiled.linalg import add_multiple, factor_precision, solve_lower, solve_upper
from bayesreg.core.capabilities import Capability
from bayesreg.sampling.moves.base import Move
from bayesreg.sampling.state import ChainState


class BlockDraw(Move):
    """With u = S x, x is normal with precision A = S Z'Z S / sigma^2 + I and mean inverse(A) S Z'y / sigma^2.

    It is over-relaxed (Adler 1981).
    """

    needs = (Capability.QUADRATIC_LOSS, Capability.SCALE_MIXTURE)
    gram: Matrix
    correlation: Vector  # Z'y
    lower: Matrix  # A's Cholesky factor.
    work: Matrix
    overshoot: float  # The draw lands this share of its old distance beyond the mean; 0 for an independent one.

    def apply(self, state: ChainState) -> None:
        sd, precision, x, lower = self.work[0], self.work[1], self.work[2], self.lower
        state.standardise(sd, precision)
        for i in range(x.size):
            scale, source, out = sd[i] * state.parameters.noise_precision, self.gram[i], lower[i]
            for j in range(i + 1):
                out[j] = scale * source[j] * sd[j]
            out[i] += precision[i]
            x[i] = scale * self.correlation[i]
        factor_precision(lower, x.size)
        solve_lower(lower, x, x.size)
        old, spread = self.work[1], math.sqrt(1.0 - self.overshoot**2)
        for i in range(x.size):
            old[i] = 0.0
            add_multiple(state.u[i] / sd[i], lower[i], old, i + 1)
        for i in range(x.size):
            x[i] += self.overshoot * (x[i] - old[i]) + spread * state.rng.normal()
        solve_upper(lower, x, x.size)
        for i in range(x.size):
            state.u[i] = sd[i] * x[i]
        state.set_predictor()
