"""Exact draws on tall data, for about one look at the rows each.

A cheap chain runs on the real priors and a quadratic likelihood. Each of its states is then kept, on average, in
proportion to its weight, the real density over that one. That makes the real posterior the chain's limit (Andral, Douc,
Marival and Robert 2024, "The importance Markov chain"). A pilot run decides whether the weights are even enough.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.sampling.expansion import Expansion, Remainder
from bayesreg.sampling.samplers.base import Chain, Sampler
from bayesreg.sampling.target import Target

_FEWEST_ROWS, _ROWS_PER_COEFFICIENT, _MOST_COEFFICIENTS = 400, 20, 1000  # Elsewhere a pilot would seldom pass.
_TAIL_FREEDOM = 30  # The family's parameters are proposed from a Student-t, as their tails are longer than a normal's.
_GLANCE, _PILOT, _MOST_EXPANSIONS, _MOST_THINNING = 20, 200, 4, 4
# Variances of the log weights. A median moves by less than their standard deviation, in posterior sds, and in practice
# by far less. At the last, a draw takes e proposals.
_NEGLIGIBLE, _HOPELESS, _USABLE = 0.02, 30.0, 1.0
# A pilot never sees the tails, so they are probed. With this excess of log weight so many sds out, about 1 in 2,000 of
# the posterior lies beyond.
_PROBE_SDS, _MOST_EXCESS = 4.0, 2.5


class Proposals(NamedTuple):
    u: Array
    z: Array
    diverged: Array


class TallSampler(Sampler):
    """``inner`` samples the expansion's surrogate. On average, a proposal gives exp(log weight - ``level``) draws."""

    name = "resampled quadratic"

    def __init__(self, expansion: Expansion, inner: Sampler, level: float | None = None) -> None:
        """Without a ``level``, every proposal is kept once."""
        self.expansion, self.inner, self.level, self.warmup = expansion, inner, level, inner.warmup
        rows = expansion.target.problem.likelihood
        look = 0 if level is None else rows.design.entries + 20 * rows.offset.size
        # Where a look at the rows costs far more than a step of the cheap chain, several steps come between two looks.
        self.thinning = int(np.clip(look / (30 * inner.work), 1, _MOST_THINNING))
        self.work = self.thinning * inner.work + look

    def windows(self, warmup: int) -> list[int]:
        return self.inner.windows(warmup)

    def chain(self, rng: np.random.Generator) -> "_TallChain":
        return _TallChain(self, rng)

    def log_weights(self, remainder: Remainder, u: Array, z: Array) -> Array:
        expansion = self.expansion
        mean, slopes, root = expansion.given_u
        offsets = z[:, : mean.size] - mean - (u - expansion.center[: u.shape[1]]) @ slopes.T
        distance = np.sum(np.linalg.solve(root, offsets.T) ** 2, axis=0)
        proposed = expansion.log_density(u) - (_TAIL_FREEDOM + mean.size) / 2 * np.log1p(distance / _TAIL_FREEDOM)
        return remainder(u, z, expansion.held) - proposed


class _TallChain(Chain):
    def __init__(self, sampler: TallSampler, rng: np.random.Generator) -> None:
        self.sampler, self.rng, self.inner = sampler, rng, sampler.inner.chain(rng)
        self.remainder = None if sampler.level is None else Remainder(sampler.expansion.target)
        # The proposals lie end to end, each as long as its weight, and draws are taken at unit steps along them.
        self.waiting, self.ends, self.place = self.propose(0, True), np.zeros(0), rng.uniform()

    def adapt(self) -> None:
        self.inner.adapt()

    def propose(self, count: int, tuning: bool) -> Proposals:
        expansion = self.sampler.expansion
        problem, (mean, slopes, root) = expansion.target.problem, expansion.given_u
        every = 1 if tuning else self.sampler.thinning
        u, strengths = (
            np.empty((every * count, size)) for size in (problem.size, len(problem.parameters.laws) - mean.size)
        )
        self.inner.advance(u, strengths, diverged := np.empty(every * count, np.int64), tuning)
        u, strengths, diverged = u[::every], strengths[::every], diverged[::every]
        noise = self.rng.standard_normal((count, mean.size)) @ root.T
        noise /= np.sqrt(self.rng.chisquare(_TAIL_FREEDOM, (count, 1)) / _TAIL_FREEDOM)
        own = mean + (u - expansion.center[: problem.size]) @ slopes.T + noise
        return Proposals(u, np.hstack([own, strengths]), diverged)

    def advance(self, u: Array, z: Array, diverged: Array, tuning: bool) -> None:
        if tuning or self.remainder is None:
            u[:], z[:], diverged[:] = self.propose(len(u), tuning)
            return
        done = 0
        while done < len(u):
            places = np.searchsorted(self.ends, self.place + np.arange(len(u) - done), side="right")
            places = places[places < self.ends.size]
            for out, values in zip((u, z, diverged), self.waiting, strict=True):
                out[done : done + places.size] = values[places]
            done, self.place = done + places.size, self.place + places.size
            if done < len(u):
                self.place -= self.ends[-1] if self.ends.size else 0
                self.waiting = self.propose(max(len(u) - done, 8), False)
                log_weights = self.sampler.log_weights(self.remainder, *self.waiting[:2]) - self.sampler.level
                self.ends = np.cumsum(np.exp(np.minimum(log_weights, 30)))


def tall_sampler(target: Target, inner: Callable[[Target], Sampler], for_medians: bool = False) -> TallSampler | None:
    """None where no quadratic is near enough. ``for_medians``, the weights are ignored if they are all but equal."""
    problem = target.problem
    if (
        problem.likelihood.quadratic
        or problem.likelihood.y.size < max(_FEWEST_ROWS, _ROWS_PER_COEFFICIENT * problem.size)
        or problem.size > _MOST_COEFFICIENTS
        or (problem.parameters.ties_priors_to_family and target.blocks_offering(Capability.POINT_MASS))
    ):
        return None
    try:
        with np.errstate(all="ignore"):
            return _piloted(target, inner, for_medians)
    except np.linalg.LinAlgError:  # The family's parameters have no peak.
        return None


def _piloted(target: Target, inner: Callable[[Target], Sampler], for_medians: bool) -> TallSampler | None:
    # The pilot has a seed of its own, so that the choice of sampler depends on the problem alone.
    remainder, rng, spread = Remainder(target), np.random.default_rng(0), math.inf
    if (expansion := Expansion.near_mode(target, remainder)) is None:
        return None
    for number in range(1, _MOST_EXPANSIONS + 1):
        sampler = TallSampler(expansion, inner(expansion.surrogate()))
        u, z = _pilot(sampler, rng)
        few = slice(None, None, _PILOT // _GLANCE)
        before, spread = spread, float(np.var(sampler.log_weights(remainder, u[few], z[few])))
        if spread < _NEGLIGIBLE and for_medians:
            return sampler
        if not math.isfinite(spread) or (number > 2 and spread > _HOPELESS):
            return None
        if spread < _NEGLIGIBLE or number == _MOST_EXPANSIONS or (spread > before / 2 and number > 2):
            break
        # Each point comes with its mirror image, so that their mean is that of the whole pilot.
        mirrored = np.vstack([u[few], np.clip(2 * u.mean(axis=0) - u[few], *_bounds(target))])
        centred = z[few] - z[few].mean(axis=0) + z.mean(axis=0)
        expansion = Expansion.over(target, remainder, mirrored, np.vstack([centred, centred]))
    some = few if spread < _NEGLIGIBLE else slice(None)
    log_weights = sampler.log_weights(remainder, u[some], z[some])
    middle, spread = float(log_weights.mean()), float(log_weights.var())
    if (
        not spread < _USABLE
        or not sampler.log_weights(remainder, *_probes(expansion, u, z)).max() < middle + _MOST_EXCESS
    ):
        return None
    # Uneven weights leave about exp(-spread) of the proposals effective, so that many are kept.
    return TallSampler(expansion, sampler.inner, middle + math.log(np.exp(log_weights - middle).mean()) + spread)


def _bounds(target: Target) -> tuple[Array | float, Array | float]:
    return (target.problem.lower, target.problem.upper) if target.problem.lower.size else (-np.inf, np.inf)


def _pilot(sampler: TallSampler, rng: np.random.Generator) -> tuple[Array, Array]:
    chain = sampler.chain(rng)
    for window in sampler.windows(sampler.warmup):
        chain.propose(window, True)
        chain.adapt()
    return chain.propose(_PILOT, False)[:2]


def _probes(expansion: Expansion, u: Array, z: Array) -> tuple[Array, Array]:
    """Points far out in each element of x, both ways, with the others where they would then be."""
    problem, count = expansion.target.problem, expansion.held.size
    x = np.hstack([u, z[:, :count]])
    ridge = np.append(np.where(problem.factor > 0, 1 / np.maximum(np.mean(u**2, axis=0), 1e-100), 0), np.zeros(count))
    covariance = np.linalg.inv(expansion.hessian + np.diag(ridge + 1e-10 * np.diag(expansion.hessian)))
    steps = _PROBE_SDS * covariance * (x.std(axis=0) / np.diag(covariance))[:, None]
    points = x.mean(axis=0) + np.vstack([steps, -steps])
    strengths = np.tile(np.median(z[:, count:], axis=0), (len(points), 1))
    u = np.clip(points[:, : problem.size], *_bounds(expansion.target))
    return u, np.hstack([points[:, problem.size :], strengths])
