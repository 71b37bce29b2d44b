"""What modes, posteriors, paths, cross-validations and selections print."""

from __future__ import annotations

import math
import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.analysis.checks.overlap import overlap_notes
from bayesreg.analysis.strength import strength_of
from bayesreg.analysis.unseen import level_covariances
from bayesreg.core.capabilities import Capability
from bayesreg.inputs.encoding import Encoding
from bayesreg.messages.labels import short_label
from bayesreg.priors import Prior
from bayesreg.records.training import Training, event_note

if TYPE_CHECKING:
    from bayesreg.results.mode import Mode
    from bayesreg.results.path import CrossValidation, Path
    from bayesreg.results.posterior import Posterior
    from bayesreg.results.selection import Selection

_MOST_NAMED = 12
_MOST_LEVELS = 4


def family_note(training: Training) -> str:
    """Its name, with the classes' number and the parameters that were given or held, but for sigma."""
    family = training.family
    fixed = [element for row in family.parameters if not row.learned for element in row.elements]
    given = [f", {row.name} {row.value:.4g}" for row in fixed if row.name != "sigma" and not family.has_thresholds]
    given += [f", {name}={value!r}" for name, value in family.modifiers.items()]
    return family.name + "".join(given) + "".join(f", {k} classes" for k in family.mean_shape) + event_note(training)


def stand_in_notes(training: Training) -> list[str]:
    """Where the prior stands for an earlier posterior, or for a default that could not be used."""
    if training.earlier_rows:
        how = "exactly" if training.carried_exactly else "as a normal approximation"
        return [f"The prior is the posterior of {training.earlier_rows:,.0f} earlier rows, carried {how}."]
    defaults = (block.prior for block in training.blocks if block.prior.provenance.is_default)
    if any(prior.is_learned and Capability.ADAPTIVE_PENALTY not in prior.offers for prior in defaults):
        return ["The default prior here is Laplace(), as the approximation cannot take AdaptiveLaplace()."]
    return []


def prior_name(training: Training, prior: Prior) -> str:
    return "an earlier posterior" if training.earlier_rows else repr(prior)


def strength_notes(fit: Mode | Posterior) -> list[str]:
    own = [] if fit.training.earlier_rows else [f"strength: {strength_of(fit)}", *spread_lines(fit)]
    return [*own, *stand_in_notes(fit.training)]


def mode_text(mode: Mode) -> str:
    return "\n  ".join([mode_title(mode), *strength_notes(mode)])


def mode_title(mode: Mode) -> str:
    state = "optimiser converged" if mode.converged else "optimiser NOT converged"
    return (
        f"Mode({prior_name(mode.training, mode.prior)}, {family_note(mode.training)}: "
        f"{np.sum(~mode.removed)} of {mode.coef.size} coefficients nonzero, objective {mode.objective:.6g}, "
        f"{state} with optimality {mode.optimality:.1e}"
        f"{'' if mode.unique else ', not unique'}{', a local mode' * mode.local})"
    )


def posterior_title(posterior: Posterior) -> str:
    (chains, draws), count = posterior.coef.shape[:2], posterior.coef[0, 0].size
    run = posterior.run
    judged = not np.isnan(run.ess).all()
    mixing = f", R-hat <= {np.nanmax(run.rhat):.3f}, ESS >= {np.nanmin(run.ess):.0f}" if judged else ""
    if judged and run.ess_tail is not None:
        mixing += f", tail ESS >= {np.nanmin(run.ess_tail):.0f}"
    source = f"approximate, {chains * draws} draws" if run.approximate else f"{chains} chains of {draws} draws"
    if run.lengthened > 1:
        source += f" (1 in {run.lengthened * run.thinning} kept)"
    return (
        f"Posterior({prior_name(posterior.training, posterior.training.prior)}, {family_note(posterior.training)}: "
        f"{count} coefficients, {source} by {run.sampler}{mixing})"
    )


def posterior_text(posterior: Posterior, problems: list[str]) -> str:
    return "\n  ".join([posterior_title(posterior), *strength_notes(posterior)]) + "".join(
        "\n" + textwrap.fill(line, 100, initial_indent=f"  {kind}: ", subsequent_indent="    ")
        for kind, lines in (("problem", problems), ("note", overlap_notes(posterior.findings)))
        for line in lines
    )


def path_text(path: Path) -> str:
    nonzero = path.nonzero
    return (
        f"Path({type(path.training.prior).__name__}{event_note(path.training)}: "
        f"{path.strengths.size} strengths from {path.strengths[0]:.4g} to {path.strengths[-1]:.4g}, "
        f"{nonzero[0]} to {nonzero[-1]} of {path.coef[0].size} coefficients nonzero"
        f"{'' if path.mean is None else ', with posteriors'}{', local modes' * path.local}"
        f"{'' if path.converged.all() else ', NOT converged'})"
    )


def cross_validation_title(cv: CrossValidation) -> str:
    folds = f"{cv.fold_error.shape[1]} folds" + f" of {cv.groups:,} groups" * bool(cv.groups)
    return f"CrossValidation({folds}, {cv.quantity}{event_note(cv.path.training)})"


def cross_validation_text(cv: CrossValidation) -> str:
    lines = [cross_validation_title(cv)]
    word = cv.measure if cv.larger_is_better else "error"
    for name, prior, strength in (
        ("best", cv.best.prior, cv.best_strength),
        ("one_se", cv.one_se.prior, cv.one_se_strength),
    ):
        k = int(np.argmax(cv.strengths == strength))
        lines.append(
            f"  {name + ':':8}{prior!r}, {word} {cv.error[k]:.5g} +- {cv.se[k]:.2g}, {cv.path.nonzero[k]} nonzero"
        )
    return "\n".join(lines + textwrap.wrap(cv.edge, 100, initial_indent="  ", subsequent_indent="  "))


def selection_text(selection: Selection) -> str:
    chosen, training = selection.chosen, selection.training
    names = _describe(training.encoding, selection.indices.tolist())
    names = names[:_MOST_NAMED] + ["..."] * (len(names) > _MOST_NAMED)
    lines = [
        f"Selection({selection.size} of {training.encoding.count} columns{event_note(training)}: "
        f"{', '.join(names) or 'none'})",
        f"  cross-validated elpd {selection.scale * chosen.difference:+.1f} +- {selection.scale * chosen.se:.1f} "
        f"against the whole posterior{'' if chosen.suffices else ': NO size tried predicts as well'}",
    ]
    if selection.rows < training.rows:
        lines.append(f"  estimated from a random {selection.rows:,} of the {training.rows:,} rows")
    return "\n".join(lines)


def _describe(encoding: Encoding, chosen: list[int]) -> list[str]:
    """In order of entry. A category is named once, with its chosen levels set against the rest, which are pooled."""
    names = dict(zip(chosen, (short_label(encoding.names[j]) for j in chosen), strict=True))
    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        own = [j for j in chosen if span.start <= j < span.stop]
        if not own or not term.is_indicator or term.variables[0].source == "gaps":
            continue
        levels = {j: short_label(":".join(cell), 20) for j, cell in enumerate(term.cells, span.start)}
        picked, rest = [levels.pop(j) for j in own], list(levels.values())
        shown = ", ".join(picked[:_MOST_LEVELS]) + f" and {len(own) - _MOST_LEVELS} more" * (len(own) > _MOST_LEVELS)
        others = " and ".join(rest) if len(rest) <= 2 else f"the other {len(rest):,} levels"
        names = {j: name for j, name in names.items() if j not in own[1:]}
        names[own[0]] = f"{short_label(term.name)} ({shown}{f' against {others}' * bool(rest)})"
    return list(names.values())


def spread_lines(fit: Mode | Posterior) -> list[str]:
    """One for each term that is under a normal prior, as in "sd between the 18 levels of Subject: 25.5 (15 to 39)"."""
    encoding, prior = fit.training.encoding, fit.prior if not fit.has_draws else fit.training.prior
    blocks, lines = prior.blocks(encoding.count), []
    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        block = next(each for each in blocks if span.start in each.columns) if term.pooled else None
        if block is None or block.prior.is_flat:
            continue
        sigma, unit = fit.sigma, ""
        if not fit.has_draws and math.isnan(sigma):
            sigma, unit = 1.0, " times sigma"
        scales = fit.scales if fit.has_draws else {}
        groups = f"between the {len(term.cells):,} levels of {short_label(':'.join(v.text for v in term.categories))}"
        if (layout := block.prior.layout) is not None and span.start == block.columns[0]:
            covariances, names = level_covariances(block, scales, sigma), list(map(short_label, layout.labels))
            sds = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
            lines += [
                _spread_line(f"sd {_of_slope(name)}{groups}", sd, unit) for name, sd in zip(names, sds.T, strict=True)
            ]
            lines += [
                _spread_line(
                    f"correlation of {names[j]} and {names[i]} {groups}", covariances[:, i, j] / sds[:, i] / sds[:, j]
                )
                for i, j in zip(*np.tril_indices(len(names), -1), strict=True)
            ]
        elif {Capability.NORMAL, Capability.INDEPENDENT} <= block.prior.offers:
            (row,) = block.prior.strengths
            l2 = scales[block.named(row.name)].ravel() if row.learned else row.value
            slope = ":".join(variable.text for variable in term.variables if variable not in term.categories)
            sd = (term.factor * l2 / sigma**row.sigma_power) ** -0.5
            lines.append(_spread_line(f"sd {_of_slope(short_label(slope))}{groups}", sd, unit))
    return lines


def _of_slope(name: str) -> str:
    return f"of the slope of {name} " * (name not in ("", "intercept"))


def _spread_line(what: str, draws: Any, unit: str = "") -> str:
    middle, low, high = np.quantile(draws, [0.5, 0.025, 0.975])
    return (
        f"{what}: {middle:.3g}{unit}{f' (95% interval {low:.3g} to {high:.3g})' * bool(high - low > 1e-12 * abs(high))}"
    )
