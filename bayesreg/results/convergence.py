"""Whether a run's draws can be trusted, and what to do if not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesreg.arguments import Array

RHAT_LIMIT = 1.01
ESS_PER_CHAIN = 100
DIVERGENT_SHARE = 0.001


@dataclass(frozen=True, eq=False)
class Run:
    """How the draws were made. ``rhat`` and ``ess`` follow the rows of the posterior's summary."""

    sampler: str
    diverging: Array  # (chains, draws)
    rhat: Array
    ess: Array
    interrupted: bool = False

    def troubles(self, labels: Sequence[str]) -> list[str]:
        """One sentence for each reason to doubt the draws."""
        chains, draws = self.diverging.shape
        found = [f"Sampling was interrupted; the first {draws} draws of each chain are kept."] * self.interrupted
        if np.isnan(self.ess).all():
            return [*found, f"Mixing cannot be judged from these {draws} draws a chain. Take more, as in draws=1000."]
        worst, fewest, needed = int(np.nanargmax(self.rhat)), int(np.nanargmin(self.ess)), ESS_PER_CHAIN * chains
        if self.rhat[worst] > RHAT_LIMIT or self.ess[fewest] < needed:
            count = np.sum((self.rhat > RHAT_LIMIT) | (self.ess < needed))
            more = np.clip(max(2 * needed / self.ess[fewest], 200 * (self.rhat[worst] - 1)), 2, 20)
            found.append(
                f"The chains did not mix well for {count} of {len(labels)} parameters. The largest R-hat is "
                f"{self.rhat[worst]:.3f} ({labels[worst]}; should be at most {RHAT_LIMIT}) and the smallest effective "
                f"sample size is {self.ess[fewest]:.0f} ({labels[fewest]}; should be at least {needed}). "
                f"Sample again with draws={int(np.ceil(draws * more / 500) * 500)} and a longer warmup; if that is "
                "not enough, use a stronger prior or standardize=True."
            )
        if self.diverging.mean() > DIVERGENT_SHARE:
            found.append(
                f"{self.diverging.sum()} of {self.diverging.size} trajectories diverged, so the tails may be missed. "
                "Use a longer warmup, a stronger prior or standardize=True."
            )
        return found
