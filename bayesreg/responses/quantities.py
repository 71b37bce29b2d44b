"""Responses that have a bound: amounts, counts, rates, shares and censored measurements."""

import numpy as np

from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.messages.front_end import either, option
from bayesreg.responses.base import Response, Tally, Vocabulary, is_whole


class Amount(Response):
    """A positive measurement, such as a cost."""

    def check_range(self, y: Array) -> None:
        zeros = f"{option('family', 'tweedie')}, or {option('zero', '~ 1')} for a separate chance of zero"
        arguments.require("y", y, y > 0, f"{self.named} needs a positive response. For exact zeros, use {zeros}")


class AmountOrZero(Response):
    def check_range(self, y: Array) -> None:
        arguments.require("y", y, y >= 0, f"{self.named} needs amounts that are zero or positive")

    def check_varies(self, y: Array) -> None:
        if not y.any():
            raise ValueError(f"every y is zero, so no optimum exists; {self.named} needs a positive one")

    def strata(self, y: Array) -> Array:
        return y > 0


class Share(Response):
    words = Vocabulary(means="shares", misfit_unit="log odds")

    def check_range(self, y: Array) -> None:
        if ((y == 0) | (y == 1)).any() and y.min() >= 0 and y.max() <= 1:
            remedy = (
                f"For successes out of trials, use {option('family', 'binomial')}; for shares that pile up at an end, "
                f"{option('family', 'gaussian')} with {option('censor', (0, 1))}"
            )
        else:
            remedy = "Divide percentages by 100"
        arguments.require("y", y, (y > 0) & (y < 1), f"{self.named} needs shares strictly between 0 and 1. {remedy}")


class WithinBounds(Response):
    """A measurement that is recorded as one of its family's ``atoms`` whenever it lies beyond it."""

    def check_range(self, y: Array) -> None:
        low, high = self.family.atoms
        rule = (
            f"under {option('censor', self.family.modifiers['censor'])}, a value beyond a bound is recorded as that "
            "bound. Clip y to the bounds, or move them"
        )
        arguments.require("y", y, (y >= low) & (y <= high), rule)

    def check_varies(self, y: Array) -> None:
        if np.isin(y, self.family.atoms).all():
            raise ValueError(
                f"every y is at a bound of {option('censor', self.family.modifiers['censor'])}, so the rows say "
                f"nothing of sigma; check the bounds, or use {option('family', 'binomial')}"
            )


class Count(Response):
    words = Vocabulary(means="counts", coefficient_unit="the log of the count", misfit_unit="log rates")
    is_discrete = True

    def check_range(self, y: Array) -> None:
        exposure = either("log(exposure) as the offset", "--exposure")
        rule = f"{self.named} needs whole counts, zero or positive. For a rate, give its count, and {exposure}"
        arguments.require("y", y, (y >= 0) & is_whole(y), rule)

    def check_varies(self, y: Array) -> None:
        if not y.any():
            raise ValueError(
                "every count in y is zero, so no optimum exists and the posterior is improper; "
                f"{self.named} needs a positive count in a row of positive "
                f"weight{either(', or an intercept_prior', '')}"
            )

    def strata(self, y: Array) -> Array:
        return y > 0


class CountOrRate(Count):
    """A rate has its exposure as its weight. That suits only a family in which a sum of counts is such a count too."""

    has_exposures = True
    wider_family = "negative_binomial"

    def check_range(self, y: Array) -> None:
        arguments.require("y", y, y >= 0, f"{self.named} needs counts or rates that are zero or positive")

    def tally(self, y: Array, weights: Array) -> Tally:
        """The weights are exposures if every y * weight is a count, and some row's y or weight is not whole.

        A rate may have been rounded for print, so its count may be off by a hundredth of itself, up to 0.05.
        """
        events = y * weights
        counts = np.round(events)
        counted = is_whole(events) | ((np.abs(events - counts) <= np.minimum(0.01 * counts, 0.05)) & (weights != 1))
        if counted.all() and not (is_whole(y) & is_whole(weights))[counts > 0].all():
            return Tally(counts, np.where(weights > 0, weights, 1.0), (weights > 0).astype(float))
        return super().tally(y, weights)


class InflatedCount(Count):
    """An extra zero would not scale with an exposure, so there are no rates."""

    @property
    def wider_family(self) -> str:  # type: ignore[override]
        return self.family.plain.response.wider_family
