"""A Laplace prior in which each coefficient has a strength of its own.

    u | s ~ Laplace(rate s)        s ~ Gamma(shape tail, mean l1)

With s integrated out this is the generalised double Pareto of Armagan, Dunson and Lee (2013), whose density is
(l1 / 2) (1 + l1 |u| / tail)^-(tail + 1). A small ``tail`` lets a few effects be far larger than the rest, and a large
one gives the Laplace prior. A column's factor multiplies its s.

Where a column separates the classes, only the prior limits its effect, and such tails cannot: beside a flat intercept
the posterior is improper if tail <= 1. So a constant ``slab`` may be added to every s, which makes the far tails those
of a Laplace prior. With x = l1 |u| / tail, the size of u then has

    the cumulative hazard H = slab |u| + tail log(1 + x),    and the density (slab + l1 / (1 + x)) exp(-H) / 2.

That density has a peak for every subset of the columns, so the mode is not taken from it. Like any other sampled
strength each s is held at its posterior median, which leaves a weighted lasso: convex, and with exact zeros.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesreg.compiled import Matrix, Vector, inline, inner, special
from bayesreg.compiled.random import Random
from bayesreg.core.capabilities import Capability
from bayesreg.core.hyperpriors import Gamma, Hyperprior
from bayesreg.core.parameters import Parameter
from bayesreg.core.registry import PRIORS
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.priors.base import Prior
from bayesreg.priors.checks import checked_slab_scale, checked_strength, is_symbolic
from bayesreg.priors.defaults import SLAB, DataScale
from bayesreg.priors.density import Density
from bayesreg.priors.elastic_net import Laplace
from bayesreg.priors.interfaces import BlockArrays, PriorState
from bayesreg.priors.l1_l2 import draw_mixing, draw_two_sided
from bayesreg.priors.provenance import Scaling
from bayesreg.priors.typeset import Latex

# These two kept both the error and the coverage near the better of the Laplace prior's and the horseshoe's, on
# simulated truths from one effect to an effect in every column. The first gives even chances that the tail is above
# 3.8, which is nearly a Laplace prior, and one in four that it is below 1.3, since few rows seldom tell the two apart.
_DEFAULT_TAIL = Gamma(0.2, 0.3, power=-2)
_LEAN = 0.7
_SMALLEST_TAIL = 0.1  # Below it, the prior's draws span more than floating point does.
_LAPLACE_TAIL = 1e10  # From here the prior is a Laplace prior, to ten digits.
_ALMOST_ONE = 1 - 2**-53
_EVEN_STEPS = (math.sqrt(5) - 1) / 2, math.sqrt(2)  # Their multiples, modulo 1, fill the unit square evenly.
_ROOT_TWO_PI = math.sqrt(2 * math.pi)
_BLOCK_NUMBERS = 2**20


class AdaptiveLaplaceState(PriorState):
    """Given s, u is normal with variance t / s^2, where t is exponential with mean 2, as under any Laplace prior.

    ``latent`` holds t. Each s is stored as two numbers whose laws hardly depend on the tail, so that the tail can move
    while thousands of them stay put. With a = tail, (s - slab) a / l1 is Gamma(a), and so equals W exp(-E / a) for a
    unit exponential E and W ~ Gamma(a + 1). In turn W = d (1 + x / sqrt(9 d))^3 with d = a + 2 / 3, where x is very
    nearly a standard normal (Marsaglia and Tsang 2000).
    """

    l1: Vector
    tail: Vector
    slab: Vector
    pivots: Matrix  # Its two rows hold E and x.
    resolution: Vector
    quantiles: Vector  # Of each u among the values that are smaller than ``resolution``, with u's sign.

    def log_density(self) -> float:
        u, factor, l1, tail, slab, total = self.u, self.factor, self.l1[0], self.tail[0], self.slab[0], 0.0
        rate = l1 / tail
        for j in range(u.size):
            total += special.log1p(rate * factor[j] * abs(u[j]))
        return u.size * math.log(l1) - (tail + 1.0) * total + _log_slab(u, factor, l1, tail, slab)

    def refresh(self, rng: Random) -> None:
        l1, tail, slab = self.l1[0], min(self.tail[0], _LAPLACE_TAIL), self.slab[0]
        d, u, factor, exponentials, normals = tail + 2.0 / 3.0, self.u, self.factor, self.pivots[0], self.pivots[1]
        for j in range(u.size):
            size = factor[j] * abs(u[j])
            gamma = _draw_gamma(size, l1, tail, slab, rng)
            # W is the Gamma(a) variable plus an independent unit exponential.
            exponentials[j], normals[j] = gamma, gamma + rng.exponential()
            self.latent[j] = draw_mixing((slab + gamma * l1 / tail) * size, rng)
        for j in range(u.size):
            exponentials[j] = tail * special.log1p((normals[j] - exponentials[j]) / exponentials[j])
            normals[j] = math.sqrt(9.0 * d) * special.expm1(special.log(normals[j] / d) / 3.0)

    def set_variances(self) -> float:
        """Of the latent variables, only x has a density that depends on the tail."""
        tail, exponentials, normals = min(self.tail[0], _LAPLACE_TAIL), self.pivots[0], self.pivots[1]
        d, slab, latent, factor, variance = tail + 2.0 / 3.0, self.slab[0], self.latent, self.factor, self.variance
        step, unit, total, outside = 1.0 / math.sqrt(9.0 * d), self.l1[0] * d / tail, 0.0, 0.0
        for j in range(latent.size):
            y = step * normals[j]
            outside += 1.0 if y <= -1.0 else 0.0
            root = max(1.0 + y, 1e-10)
            strength = slab + unit * root * root * root * special.exp(max(-exponentials[j] / tail, -100.0))
            variance[j] = latent[j] / (factor[j] * strength) ** 2
            total += 3.0 * (special.log(root) - y) - y * y * (3.0 + y)
        constant = (tail + 0.5) * math.log1p(-1.0 / (3.0 * tail + 3.0)) - special.stirling_remainder(tail + 1.0)
        return -math.inf if outside else d * total + latent.size * constant

    def draw(self, j: int, h: float, g: float, rng: Random) -> float:
        """Where the likelihood is the narrower of the two, a Gibbs step through s.

        Otherwise u may lie either near 0 or near the likelihood's peak, and that step would seldom cross between them.
        So a Metropolis step proposes from the prior or from the likelihood, at about the odds of those two places.
        """
        factor, old, tail = self.factor[j], self.u[j], self.tail[0]
        l1, slab = self.l1[0] * factor, self.slab[0] * factor
        if l1 * l1 < h:
            return draw_two_sided(h, g, slab + _draw_gamma(abs(old), l1, tail, slab, rng) * l1 / tail, rng)
        if not h > 0.0:
            new = math.copysign(self.size_at(j, rng.exponential()), rng.uniform() - 0.5)
            return new if g * (old - new) < rng.exponential() else old
        peak, sd = g / h, 1.0 / math.sqrt(h)
        odds = min(_height(peak, l1, tail, slab) * math.exp(min(0.5 * g * peak, 600.0)) * _ROOT_TWO_PI * sd, 9.0)
        if rng.uniform() * (1.0 + odds) < 1.0:
            new = math.copysign(self.size_at(j, rng.exponential()), rng.uniform() - 0.5)
        else:
            new = peak + sd * rng.normal()
        # The proposal's density over the target's is 1 / likelihood + odds / prior, with each normalised.
        before = _ROOT_TWO_PI * sd * math.exp(0.5 * h * (old - peak) ** 2) + odds / _height(old, l1, tail, slab)
        after = _ROOT_TWO_PI * sd * math.exp(0.5 * h * (new - peak) ** 2) + odds / _height(new, l1, tail, slab)
        return new if rng.uniform() * after < before else old

    def exchange(self, j: int, k: int, ratio: float) -> float:
        u, l1, tail, slab, first, second = (
            self.u,
            self.l1[0],
            self.tail[0],
            self.slab[0],
            self.factor[j],
            self.factor[k],
        )
        gain = _height(first * ratio * u[k], l1, tail, slab) / _height(first * u[j], l1, tail, slab)
        return math.log(gain * _height(second * u[j] / ratio, l1, tail, slab) / _height(second * u[k], l1, tail, slab))

    def hazard(self, j: int) -> float:
        size, tail = self.factor[j] * abs(self.u[j]), self.tail[0]
        return self.slab[0] * size + tail * math.log1p(self.l1[0] * size / tail)

    def size_at(self, j: int, hazard: float) -> float:
        """In y = log(1 + x) the hazard is convex, so Newton's method falls to the answer from any upper bound."""
        tail, unit = self.tail[0], self.tail[0] / self.l1[0]
        y, slab = min(hazard / tail, 100.0), self.slab[0] * unit
        x = math.expm1(y)
        if slab * x > hazard:
            y, x = math.log1p(hazard / slab), hazard / slab
        for _ in range(50 if slab > 0.0 else 0):
            step = (tail * y + slab * x - hazard) / (tail + slab * (1.0 + x))
            y -= step
            x = math.expm1(y)
            if step < 1e-6 * min(y, 1.0):  # The error that is left is about its square.
                break
        return unit * x / self.factor[j]

    def hold_quantiles(self) -> None:
        """They are quantiles of the prior without its slab, which has a closed form."""
        u, factor, resolution, quantiles, tail = self.u, self.factor, self.resolution, self.quantiles, self.tail[0]
        rate = self.l1[0] / tail
        for j in range(u.size):
            below = special.expm1(-tail * special.log1p(rate * factor[j] * abs(u[j])))
            share = below / min(special.expm1(-tail * special.log1p(rate * factor[j] * resolution[j])), -1e-300)
            quantiles[j] = math.copysign(min(share, _ALMOST_ONE) if abs(u[j]) < resolution[j] else 1.0, u[j])

    def follow_quantiles(self) -> float:
        u, factor, resolution, quantiles, tail = self.u, self.factor, self.resolution, self.quantiles, self.tail[0]
        l1, log_l1, total = self.l1[0], math.log(self.l1[0]), 0.0
        for j in range(u.size):
            quantile, old, limit, rate = quantiles[j], u[j], resolution[j], l1 / tail * factor[j]
            small = abs(quantile) < 1.0
            logarithm = special.log1p(rate * (limit if small else abs(old)))
            mass = max(-special.expm1(-tail * logarithm), 1e-300)  # P(|u| < resolution)
            below, log_mass = min(abs(quantile), _ALMOST_ONE) * mass, special.log(mass)
            new = math.copysign(special.expm1(special.log1p(below / (1.0 - below)) / tail) / rate, quantile)
            u[j] = new if small else old
            total += log_mass if small else log_l1 - (tail + 1.0) * logarithm
        return total + _log_slab(u, factor, l1, tail, self.slab[0])


@inline
def _height(u: float, l1: float, tail: float, slab: float) -> float:
    """The density at u."""
    x = l1 * abs(u) / tail
    return 0.5 * (slab + l1 / (1.0 + x)) * math.exp(-min(slab * abs(u) + tail * math.log1p(x), 600.0))


@inner
def _log_slab(u: Vector, factor: Vector, l1: float, tail: float, slab: float) -> float:
    """What the slab adds to the log density."""
    total = 0.0
    for j in range(u.size if slab > 0.0 else 0):
        size = factor[j] * abs(u[j])
        total += special.log1p(slab / l1 + slab / tail * size) - slab * size
    return total


@inline
def _draw_gamma(size: float, l1: float, tail: float, slab: float, rng: Random) -> float:
    """(s - slab) tail / l1, given |u|. The factor s in the Laplace density raises the gamma's shape by 1, but for the
    part of s that is the slab."""
    stretch = 1.0 + l1 * size / tail
    raised = slab == 0.0 or rng.uniform() * (slab * stretch + l1) < l1
    return max(rng.gamma(tail + 1.0 if raised else tail) / stretch, 1e-250)


@dataclass(frozen=True)
class AdaptiveLaplaceDensity(Density):
    """If E is a unit exponential, then without a slab |u| = (tail / l1) (exp(E / tail) - 1).

    Hazards add, so with one |u| is the lesser of that and an exponential variable of rate ``slab``.
    """

    l1: Any
    tail: Any
    slab: Any = 0.0

    def penalty(self, u: Array, factor: Array) -> Array:
        return self._cost(factor * np.abs(u), np).sum(axis=-1)

    def _cost(self, size: Any, xp: Any) -> Any:
        """How far the log density lies below that at 0."""
        x, share = self.l1 * size / self.tail, self.slab / (self.slab + self.l1)
        return self.slab * size + (self.tail + 1) * xp.log1p(x) - xp.log1p(share * x)

    def log_normaliser(self, factor: Array) -> float:
        return float(np.log(2 / ((self.l1 + self.slab) * factor)).sum())

    def log_densities(self, u: Array, factor: Array) -> Array:
        each = self.with_strengths({name: np.reshape(value, (-1, 1)) for name, value in self.strengths.items()})
        return each.symbolic_log_density(u, factor, np).sum(axis=1)

    def draw(self, rng: np.random.Generator, factor: Array) -> Array:
        return self._from_laplace(rng.laplace(size=factor.shape), rng.standard_exponential(factor.shape), np) / factor

    def _from_laplace(self, signed: Any, exponential: Any, xp: Any) -> Any:
        size = self.tail / self.l1 * xp.expm1(xp.abs(signed) / self.tail)
        return xp.sign(signed) * size / xp.maximum(1, size * self.slab / exponential)

    def variance(self, factor: Array) -> Array:
        """It may have none. This is about the square at H = sqrt(2), which for a Laplace prior is the variance."""
        size = self.tail / self.l1 * np.expm1(math.sqrt(2) / self.tail)
        return (size / (1 + size * self.slab / math.sqrt(2)) / factor) ** 2

    def state(self, block: BlockArrays, strengths: Mapping[str, Array], resolution: Array) -> PriorState:
        pivots, slab = np.outer([1.0, 0.0], np.ones(block.u.size)), strengths.get("slab", np.zeros(1))
        return AdaptiveLaplaceState(
            *block, strengths["l1"], strengths["tail"], slab, pivots, resolution, np.empty(block.u.size)
        )

    @property
    def has_mean(self) -> bool:
        """An average of its draws settles only if they have a variance."""
        return bool(np.all((self.tail > 2) | (self.slab > 0)))

    def widths(self, factor: float) -> dict[str, float]:
        return {"Laplace scale near 0": 1 / ((self.l1 + self.slab) * factor)}

    def median_strengths(self, u: Array, factor: Array, multiplier: Array) -> Array:
        """Given u, s - slab is Gamma(tail + 1), or now and then Gamma(tail), over the rate tail / l1 + |u|.

        So each draw of u gives one of s. The gamma variables are evenly spread quantiles, which adds almost no noise.
        """
        from scipy.special import gammaincinv

        l1, tail, slab = (np.broadcast_to(values, len(u)) for values in (self.l1, self.tail, self.slab))
        levels, choices = (0.5 + np.outer(_EVEN_STEPS, np.arange(len(u)))) % 1
        raised, plain = gammaincinv(tail + 1, levels), gammaincinv(tail, levels) if slab.any() else 0.0

        def medians(own: slice) -> Array:
            rate = tail / l1 + factor[own, None] * np.abs(u[:, own].T)
            gammas = np.where(choices * (slab * rate + tail) < tail, raised, plain)
            return factor[own] * np.median(multiplier * (slab + gammas / rate), axis=1)

        step = max(1, _BLOCK_NUMBERS // len(u))
        return np.concatenate([medians(slice(start, start + step)) for start in range(0, factor.size, step)])

    def symbolic_log_density(self, u: Any, factor: Any, xp: Any) -> Any:
        return xp.log((self.l1 + self.slab) * factor / 2) - self._cost(factor * xp.abs(u), xp)

    def symbolic_draw(self, factor: Any, shape: Any, xp: Any) -> Any:
        signed = xp.Laplace.dist(xp.real(0), xp.real(1), size=shape)
        return self._from_laplace(signed, xp.Exponential.dist(xp.real(1), size=shape), xp) / factor


@PRIORS.register
class AdaptiveLaplace(Prior):
    r"""The default prior: a Laplace prior in which each coefficient has a strength of its own.

    Those strengths are gamma distributed, with mean ``l1`` and shape ``tail``, so the data decide whether there are a
    few large effects or many small ones. The density is

    .. math:: \frac{l_1}{2} (1 + l_1 |u| / \text{tail})^{-(\text{tail} + 1)}

    The mode is the lasso with each coefficient's strength at its posterior median, and ``mode.prior`` is that
    ``Laplace``. Paths, cross-validation and budgets move one strength, so they give the plain lasso.

    Parameters
    ----------
    l1 : float or hyperprior, optional
        The mean strength. Left out, or given as a hyperprior, it is learned.
    tail : float or hyperprior, optional
        At least 0.1, and learned likewise. Near 1 the prior is as heavy-tailed as the horseshoe, and as ``tail`` grows
        it becomes ``Laplace(l1)``.
    slab_scale : float, optional
        The Laplace scale that the largest effects are held to: its inverse is added to every strength. By default there
        is none, unless ``tail`` is left out and the family has a log or logit link, where the data may put no limit on
        an effect. Then it is 2.5 standard deviations of the linear predictor. ``inf`` gives none.
    center, factor, units
        As for every prior; u = coef - center.

    References
    ----------
    Armagan, Dunson and Lee (2013). Generalized double Pareto shrinkage. Statistica Sinica 23, 119-143.

    Zou (2006). The adaptive lasso and its oracle properties. JASA 101, 1418-1429.

    Examples
    --------
    >>> import bayesreg as br
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 50))
    >>> y = 3 * X[:, 0] - 2 * X[:, 1] + rng.normal(size=100) / 10
    >>> br.Model(X, y, br.AdaptiveLaplace()).map().coef[:4].round(1) + 0
    array([ 3., -2.,  0.,  0.])
    """

    l1: Any
    tail: Any
    slab_scale: Any
    name, aliases = "adaptive-laplace", ("adaptive",)
    offers = frozenset(
        {Capability.ADAPTIVE_PENALTY, Capability.HEAVY_TAILS, Capability.QUANTILES}
        | {Capability.SCALE_MIXTURE, Capability.INDEPENDENT, Capability.SCALE_FAMILY}
    )

    def __init__(
        self, l1: Any = None, *, tail: Any = None, slab_scale: Any = None, center: Any = 0, factor: Any = 1,
        units: str | None = None,
    ) -> None:  # fmt: skip
        if not (tail is None or isinstance(tail, Hyperprior) or is_symbolic(tail)):
            tail = arguments.number("tail", tail)
            if tail < _SMALLEST_TAIL:
                raise ValueError(f"tail must be at least {_SMALLEST_TAIL}, got {tail:g}; leave it out to learn it")
        self._set(l1=checked_strength("l1", l1), tail=tail, slab_scale=checked_slab_scale(slab_scale))
        if isinstance(self.l1, float) and self.l1 == 0:
            raise ValueError("l1 must be positive, got 0; for no penalty use Flat()")
        super().__init__({"l1": self.l1, "tail": tail, "slab_scale": self.slab_scale}, center, factor, units)

    @property
    def latex(self) -> Latex:
        return Latex(
            r"\sum_j s_j |u_j|",
            r"p(u_* \mid s) = \prod_j \frac{s_j}{2} e^{-s_j |u_j|}, \; s_j \sim \mathrm{Gamma}(a, a / \lambda_1)",
            {"l1": r"\lambda_1", "tail": "a"},
            r"Each coefficient has a strength $s_j$ of its own, with shape $a$ and mean $\lambda_1$."
            + ("" if self.slab_scale is None else " The inverse of `slab_scale` is added to each."),
        )

    @property
    def strengths(self) -> tuple[Parameter, ...]:
        rows = self._strength("l1", self.l1, 1.0), Parameter("tail", self.tail, is_shape=True)
        if self.slab_scale is None:
            return rows
        return *rows, Parameter("slab", 1 / self.slab_scale, degree=1.0, argument="slab_scale")

    def replace(self, **changes: Any) -> Self:
        given = self.given | {"center": self.center, "factor": self.factor, "units": self.units} | changes
        return type(self)(**given).marked(**self.provenance.lasting())

    def completed(self, factor: Array, signal: DataScale) -> Self:
        if self.tail is not None or self.slab_scale is not None or signal.link_sd is None:
            return self
        # A standardised coefficient, like a level's, is in the units of the linear predictor.
        raw = self.provenance.scaling in (None, Scaling.NONE)
        return self.replace(slab_scale=SLAB * (signal.typical(factor**-2) ** -0.5 if raw else signal.link_sd))

    def density(self, **strengths: Any) -> Density:
        return AdaptiveLaplaceDensity(**strengths)

    def completed_strengths(self, factor: Array, signal: DataScale) -> tuple[Parameter, ...]:
        """The default for l1 is that of ``Laplace()``, times p^(0.7 / tail) for p coefficients.

        The largest of p draws grows as p^(1 / tail), so without that a heavy tail would also mean a huge prior variance
        of the linear predictor. With it, the tail says how the signal is shared out, and little of how large it is.
        """
        l1, tail, *slab = self.strengths
        law, lean = Laplace().default_hyperprior(l1, factor, signal), _LEAN * math.log(max(factor.size, 1))
        if l1.value is None and tail.learned:
            l1 = l1._replace(default=law, lean=lean)
        elif l1.value is None:
            l1 = l1._replace(default=law._replace(location=law.location + lean / self.tail))
        return l1, tail._replace(default=_DEFAULT_TAIL.law()), *slab

    def as_lasso(self, strengths: Array | None = None) -> Prior:
        if strengths is None:
            lasso = Laplace(self.l1, center=self.center, factor=self.factor, units=self.units)
        else:
            l1 = float(np.median(strengths[strengths > 0])) if strengths.any() else 1.0
            lasso = Laplace(l1, center=self.center, factor=strengths / l1)
        return lasso.marked(**self.provenance._asdict())


def default_prior() -> Prior:
    """What a model gets if it is given none."""
    return AdaptiveLaplace().marked(is_default=True)
