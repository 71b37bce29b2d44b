"""What a prior or family offers, and what a solver or move needs. Algorithms ask this, and never for a class."""

from collections.abc import Iterable
from enum import Enum
from typing import Protocol


class Capability(Enum):
    """Each value completes the sentence "... needs"."""

    # Of a prior's penalty, for the mode. A prior that offers none of these seven has no mode.
    ADAPTIVE_PENALTY = "a lasso penalty in which each coefficient has a learned strength of its own"
    CONVEX_PENALTY = "a convex penalty on each coefficient separately"
    CONCAVE_PENALTY = "a penalty that is concave in each coefficient's size"
    SUBSET_PENALTY = "a price for each nonzero coefficient"
    BOUND_PENALTY = "a penalty on the largest coefficient"
    GROUP_PENALTY = "a penalty on the length of each group of coefficients"
    COVARIANCE_PENALTY = "a normal prior on the effects of each level, whose covariance is learned"
    ELASTIC_NET = "a penalty of the form l1 |u| + l2 u^2 / 2"
    # Of its density. The samplers need one of the first two.
    SCALE_MIXTURE = "a prior that is normal given latent variances"
    GRADIENT = "the gradient of the prior's density"
    SELECTION = "a prior that leaves most coefficients at or near zero"
    HEAVY_TAILS = "a prior under which one of several correlated columns may carry their whole effect"
    QUANTILES = "the distribution function of each coefficient's prior"
    NORMAL = "a normal prior"
    POINT_MASS = "a prior with a point mass"
    INDEPENDENT = "a prior for each coefficient alone"
    BY_LEVEL = "a joint prior on the effects of each level"
    SCALE_FAMILY = "a prior whose strengths can widen it without changing its shape"
    # Of a family.
    CONVEX_LOSS = "a convex loss"
    ROW_SUM_LOSS = "a likelihood that is a product over rows"
    ONE_PREDICTOR_LOSS = "a likelihood of one linear predictor and no cutpoints"
    QUADRATIC_LOSS = "a quadratic loss"

    @property
    def of_family(self) -> bool:
        return self.name.endswith("_LOSS")


PENALTIES = frozenset(each for each in Capability if each.name.endswith("_PENALTY"))
ROW_BY_ROW = Capability.ONE_PREDICTOR_LOSS, Capability.ROW_SUM_LOSS  # Each element of eta has a loss of its own.


class Provider(Protocol):
    @property
    def offers(self) -> frozenset[Capability]: ...


class PairingError(ValueError):
    """An algorithm was given a prior or family that it cannot work with."""


def require(algorithm: str, needs: Iterable[Capability], provider: Provider, instead: str = "") -> None:
    for need in needs:
        if need not in provider.offers:
            remedy = f". {instead}" if instead else ""
            raise PairingError(f"{algorithm} needs {need.value}, which {provider!r} does not offer{remedy}")
