"""From a posterior to its comparison, with plain sentences on where it and the mode disagree."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from bayesreg.analysis.checks.overlap import overlap_notes
from bayesreg.analysis.comparison.estimates import Estimates
from bayesreg.analysis.contrasts import treatment_contrasts
from bayesreg.analysis.log_odds import log_odds, rivals
from bayesreg.analysis.printing import spread_lines, stand_in_notes
from bayesreg.analysis.strength import strength_of
from bayesreg.core.capabilities import Capability
from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import counted, printable, short_label
from bayesreg.optimize.certificate import CONVERGED
from bayesreg.records.training import event_note

if TYPE_CHECKING:
    from bayesreg.results.mode import Mode
    from bayesreg.results.posterior import Posterior

CLEAR_LEAN = 0.8  # Odds of four to one.
SMALL_GAP = 0.2  # In posterior sds: four Monte Carlo errors of a mean at an effective sample size of 400.
_MOST_NAMED = 3
Compared = tuple[str, Estimates, Estimates, tuple[str, ...]]  # The fields of a ``Comparison``.


def compare(posterior: Posterior, prob: float, problems: list[str]) -> Compared:
    """``problems`` are those of the checks. A report that has given them already leaves them out."""
    training = posterior.training
    coefficients, shown = estimates_of(posterior, prob, posterior.unpenalised)
    title = f"{training.prior!r} prior, {training.family.name} family{event_note(training)}"
    if names := training.coef_classes:
        title += f": log odds against {short_label(names[training.commonest_class], 40)!r}"
    return title, coefficients, shown, _remarks(posterior, shown, problems)


def estimates_of(posterior: Posterior, prob: float, unpenalised: Mode | None) -> tuple[Estimates, Estimates]:
    """Of the coefficients themselves, and as they are shown: against a reference level and class."""
    training, contrasts = posterior.training, None
    if training.encoding.terms:
        contrasts = treatment_contrasts(training.encoding, training.has_level, training.references)
    # Where every level has a column, only differences have an unpenalised estimate.
    redundant = contrasts is not None and contrasts.features.size < training.encoding.count
    shown = coefficients = Estimates.gather(posterior, prob, None if redundant else unpenalised)
    if names := training.coef_classes:
        parts = {}
        for k in rivals(training):
            own, classical = log_odds(posterior, k), unpenalised and log_odds(unpenalised, k)
            parts[names[k]] = Estimates.gather(own, prob, classical)
            if contrasts is not None:
                parts[names[k]] = parts[names[k]].contrasted(own, contrasts, classical)
        shown = Estimates.of_classes(parts, training.has_intercept)
    elif contrasts is not None:
        shown = coefficients.contrasted(posterior, contrasts, unpenalised)
    return coefficients, shown


def _remarks(posterior: Posterior, estimates: Estimates, problems: list[str]) -> tuple[str, ...]:
    """Doubts about the computation and the model come first, as they qualify all the rest."""
    mode = posterior.mode
    found = posterior.troubles + problems + posterior.run.caveats() + stand_in_notes(posterior.training)
    if mode is None:
        clear = np.sum(~_covers_center(estimates))
        found.append(
            f"This prior has no mode, so there is no penalised fit to compare. The {estimates.level} interval "
            f"excludes {estimates.center_word} for {clear:,} of {counted(len(estimates.names), 'coefficient')}."
        )
    else:
        training = posterior.training
        normal = Capability.NORMAL in training.prior.offers and Capability.QUADRATIC_LOSS in training.family.offers
        found += disagreements(estimates, mode.optimality, mode.local, mode.unique, normal)
    found += overlap_notes(posterior.findings) + [f"The {line}." for line in spread_lines(posterior)]
    if "unpenalised" not in estimates.columns and not posterior.training.encoding.has_own_prior.any():
        found.append(
            "There is no unpenalised estimate to show: it needs linearly independent columns (so enough rows) that "
            "do not separate the responses, and is skipped for very large problems."
        )
    learned = posterior.training.prior.is_learned
    verb = ", learned, has its posterior median at" if learned else " is"
    if posterior.training.prior.strengths:
        found.append(f"The strength{verb} {strength_of(posterior)}.")
    return tuple(map(printable, found))


def disagreements(
    estimates: Estimates, optimality: float, local: bool, unique: bool = True, normal: bool = False
) -> list[str]:
    doubts = _doubts(optimality, local, unique)
    return [*doubts, *_zeros(estimates), *_uncertain_survivors(estimates), *_gap(estimates, normal)]


def _doubts(optimality: float, local: bool, unique: bool) -> Iterator[str]:
    if not optimality <= CONVERGED:
        yield f"The optimiser did not converge (optimality {optimality:.1e}), so the mode is approximate."
    if local:
        yield "The mode is a local one: the objective is not known to be convex, and a better mode may lie elsewhere."
    if not unique:
        yield "The mode is not unique: other coefficients, perhaps with other zeros, reach the same objective."


def _zeros(estimates: Estimates) -> Iterator[str]:
    removed, above = estimates.columns["exact_zero"], estimates.above_center
    if not removed.any():
        return
    yield (
        f"The mode puts {removed.sum():,} of {counted(removed.size, 'coefficient')} exactly at "
        f"{estimates.center_word}. That is where the density peaks, and does not rule out an effect."
    )
    lean = np.maximum(above, 1 - above)
    if (leaning := _ranked(removed & (lean >= CLEAR_LEAN), lean)).size:
        sides = ("below the centre", "above the centre") if estimates.center.any() else ("negative", "positive")
        named = [
            f"{estimates.label(j)} ({_percent(lean[j])} {sides[int(above[j] > 0.5)]})" for j in leaning[:_MOST_NAMED]
        ]
        yield f"The posterior leans clearly one way for {leaning.size:,} of those: {_listed(named, leaning.size)}."


def _uncertain_survivors(estimates: Estimates) -> Iterator[str]:
    kept, center = ~estimates.columns["exact_zero"], estimates.center_word
    distance = estimates.in_sds(estimates.columns["mode"] - estimates.center)
    if (unsure := _ranked(kept & _covers_center(estimates), distance)).size:
        named = [estimates.label(j) for j in unsure[:_MOST_NAMED]]
        yield (
            f"The {estimates.level} interval covers {center} for {unsure.size:,} of the "
            f"{counted(kept.sum(), 'coefficient')} that the mode keeps away from it: {_listed(named, unsure.size)}."
        )


def _gap(estimates: Estimates, normal: bool) -> Iterator[str]:
    """``normal`` says that prior and likelihood are both normal in the coefficients."""
    mode, mean = estimates.columns["mode"], estimates.columns["mean"]
    if not estimates.columns["sd"].any():
        return
    gaps = estimates.in_sds(mode - mean)
    j = int(gaps.argmax())
    if gaps[j] < SMALL_GAP:
        yield f"Mode and posterior mean agree: the largest gap is {gaps[j]:.2f} posterior sds."
    else:
        yield (
            f"Mode and posterior mean are furthest apart for {estimates.label(j)}: "
            f"{mode[j]:.4g} against {mean[j]:.4g}, a gap of {gaps[j]:.2f} posterior sds."
        )
    if normal:
        yield (
            "With a Gaussian prior and likelihood the two are equal given sigma and the strength, so any gap comes "
            "from Monte Carlo error or from averaging over those."
        )


def _covers_center(estimates: Estimates) -> Array:
    return (estimates.columns["lower"] <= estimates.center) & (estimates.center <= estimates.columns["upper"])


def _ranked(chosen: Array, score: Array) -> Array:
    positions = np.flatnonzero(chosen)
    return positions[np.argsort(-score[positions], kind="stable")]


def _percent(share: float) -> str:
    return "over 99%" if share > 0.99 else f"{share:.0%}"


def _listed(named: list[str], total: int) -> str:
    *first, last = named + [f"{total - len(named):,} more"] * (total > len(named))
    return f"{', '.join(first)} and {last}" if first else last
