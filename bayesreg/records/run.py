"""Whether a run's draws can be trusted, and what to do if not."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import ClassVar

import numpy as np

from bayesreg.guards.arguments import Array
from bayesreg.messages.front_end import either, option

RHAT_LIMIT = 1.01
ESS_PER_CHAIN = 100
DIVERGENT_SHARE = 0.001


@dataclass(frozen=True, eq=False)
class Run:
    """How the draws were made. ``rhat``, ``ess`` and ``ess_tail`` follow the rows of the posterior's summary."""

    sampler: str
    diverging: Array  # (chains, draws)
    rhat: Array
    ess: Array
    interrupted: bool = False
    thinning: int = 1
    ess_tail: Array | None = None  # A saved fit may lack it.
    backed_up: int = 0  # Divergences in chains whose sweeps reach wherever a trajectory fails to.
    whole: tuple[int, int] | None = None  # ``judged``, if draws were left out afterwards.
    lengthened: int = 1  # To mix, the chains ran this many times as long as was planned, and were thinned to match.
    approximate: ClassVar[bool] = False

    @property
    def judged(self) -> tuple[int, int]:
        """The draws of each chain that the diagnostics describe, and the divergences among all those."""
        return self.whole or (self.diverging.shape[1], int(self.diverging.sum()))

    def caveats(self) -> list[str]:
        """What to know about sound draws."""
        if self.thinning == 1:
            return []
        purpose, users = ("To bound memory", ", diagnostics") if self.whole is None else ("For a smaller file", "")
        return [
            f"{purpose}, 1 draw in {self.thinning} was kept ({self.diverging.size:,} in all). The coefficients' "
            f"means, sds and probabilities use every draw; intervals{users} and predictions use those kept."
        ]

    def rhat_limit(self) -> float:
        """Among thousands of parameters, short chains that mix well still pass 1.01 by chance.

        Then the limit is what the largest of them would reach 1 time in 100, with half the draws effective: R-hat^2 - 1
        is about (chi^2 / df - 1) / (effective draws of a split chain). The quantile is Wilson and Hilferty's.
        """
        chains, draws = len(self.diverging), self.judged[0]
        if self.rhat.size <= 100:
            return RHAT_LIMIT
        spread = 2 / (9 * (2 * chains - 1))
        ratio = (1 - spread - NormalDist().inv_cdf(0.01 / self.rhat.size) * spread**0.5) ** 3
        return max(RHAT_LIMIT, min(round((1 + (ratio - 1) / (draws / 4)) ** 0.5, 3), 1.05))

    @property
    def least_ess(self) -> Array:
        return self.ess if self.ess_tail is None else np.fmin(self.ess, self.ess_tail)

    @property
    def unmixed(self) -> Array:
        """Which parameters fail the diagnostics."""
        return (self.rhat > self.rhat_limit()) | (self.least_ess < ESS_PER_CHAIN * len(self.diverging))

    @property
    def has_mixed(self) -> bool:
        return not self.unmixed.any()

    @property
    def can_mix(self) -> bool:
        """Whether so many draws are kept that they would pass the diagnostics, were they independent."""
        return self.judged[0] >= 2 * ESS_PER_CHAIN

    def troubles(self, labels: Sequence[str]) -> list[str]:
        """One sentence for each reason to doubt the draws."""
        chains, (draws, diverged) = len(self.diverging), self.judged
        found = [f"Sampling was interrupted; the first {draws} draws of each chain are kept."] * self.interrupted
        if np.isnan(self.ess).all():
            more_draws = f"Take more, as in {option('draws', 1000)}."
            return [*found, f"Mixing cannot be judged from these {draws} draws a chain. {more_draws}"]
        limit, ess = self.rhat_limit(), self.least_ess
        worst, fewest, needed = int(np.nanargmax(self.rhat)), int(np.nanargmin(ess)), ESS_PER_CHAIN * chains
        if count := np.sum(self.unmixed):
            more = np.clip(max(2 * needed / ess[fewest], 200 * (self.rhat[worst] - 1)), 2, 20)
            kind = "tail " if ess[fewest] < self.ess[fewest] else ""
            found.append(
                f"The chains did not mix well for {count} of {len(labels)} parameters. The largest R-hat is "
                f"{self.rhat[worst]:.3f} ({labels[worst]}; should be at most {limit}) and the smallest {kind}"
                f"effective sample size is {ess[fewest]:.0f} ({labels[fewest]}; should be at least {needed}). "
                f"Sample again with {option('draws', int(np.ceil(draws * self.lengthened * more / 500) * 500))}"
                f"{either(' and a longer warmup', '')}; if that is not enough, use a stronger prior."
            )
        if diverged - self.backed_up > DIVERGENT_SHARE * chains * draws:
            found.append(
                f"{diverged} of {chains * draws} trajectories diverged, so the tails may be missed. "
                f"Use {either('a longer warmup, ', '')}a stronger prior."
            )
        return found


@dataclass(frozen=True, eq=False, kw_only=True)
class ApproximateRun(Run):
    """Draws from an approximation. They form no chain, so ``rhat`` and ``ess`` are NaN."""

    passes: int
    change: float  # The largest that was left, in posterior sds.
    tolerance: float
    estimated: tuple[str, ...]  # Scales held at one estimate: in a run that did not converge, or in an older file.
    approximate: ClassVar[bool] = True

    def caveats(self) -> list[str]:
        found = [
            f"This posterior is an approximation: at given scales it is a normal, fitted by {self.sampler}. That "
            "leaves out skew and heavy tails, and R-hat and effective sample sizes do not apply. "
            f"With the rows in memory, {option('method', 'auto')} gives exact draws."
        ]
        if self.estimated:
            found.append(f"The uncertainty of {' and '.join(self.estimated)} is left out: one estimate stands in.")
        if self.thinning > 1:
            found.append(
                f"To bound memory, {self.diverging.size:,} draws were {'kept' if self.whole else 'made'}. The "
                "coefficients' means, sds and probabilities do not depend on them; intervals and predictions do."
            )
        return found

    def troubles(self, labels: Sequence[str]) -> list[str]:
        if self.change <= self.tolerance:
            return []
        return [
            f"The approximation did not converge: after {self.passes} passes over the rows it still moves by "
            f"{self.change:.2g} posterior sds (should be at most {self.tolerance:g}). "
            f"Use {option('method', 'auto')}{either(',', ' or')} a stronger prior."
        ]
