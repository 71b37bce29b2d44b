"""Fit a table, say how well it predicts and what matters, and save the effects, the model and a report."""

import argparse
import shlex
from functools import partial
from pathlib import Path
from typing import Any

from bayesreg.cli import flags
from bayesreg.cli.console import history, progress, say
from bayesreg.cli.output import Writer, check_destinations, csv_file, write_all
from bayesreg.guards import limits
from bayesreg.messages.front_end import as_words
from bayesreg.messages.labels import listing, printable
from bayesreg.responses import ROLES

_FILES = ("coefficients.csv", "effects.csv", "model.nc", "report.html")
_VALUES = {"--mode-only": 0, "--censor": 2}  # How many follow a flag, if not one.
_STATISTICS = ("mean", "sd", "lower", "upper")
_number = flags.number("zero or positive, or cv", lambda value: value >= 0)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help=f"the folder for {', '.join(_FILES)}")
    flags.add_model(parser).add_argument(
        "--strength", type=lambda text: text if text == "cv" else _number(text), metavar="S",
        help="the penalty on the summed loss, or cv to cross-validate it (default: learned)",
    )  # fmt: skip
    parser.add_argument(
        "--reference", metavar="COLUMN=LEVEL", nargs="+", action="extend", default=[],
        help="the level that a category's others are compared with (default: the commonest); the fit is the same",
    )  # fmt: skip
    add = parser.add_argument_group("posterior").add_argument
    add("--mode-only", action="store_true", help="only the penalised fit: fast, but with no intervals")
    add("--draws", type=flags.whole(1, limits.MOST_DRAWS), metavar="N",
        help="from each of 4 chains (default: 1000, from longer chains if they need it to mix)")  # fmt: skip
    add("--method", choices=("auto", "nuts", "approx"), default="auto", help="approx is fast on large data, not exact")


def run(options: argparse.Namespace) -> None:
    paths = [options.out / name for name in _FILES]
    check_destinations(paths, options.data)

    from bayesreg.analysis.checks.overlap import overlapping_sets
    from bayesreg.analysis.comparison.compare import compare
    from bayesreg.analysis.comparison.printout import comparison_printout
    from bayesreg.analysis.effects.table import Fitted
    from bayesreg.fitting.accuracy import measure_accuracy
    from bayesreg.report.answer import Answer
    from bayesreg.report.effects import EffectTable
    from bayesreg.report.mode_table import mode_printout
    from bayesreg.report.page import render_report
    from bayesreg.report.sentences import Narrator
    from bayesreg.results.comparison import Comparison

    model = _model(options)
    fit = _fit(model, options)
    progress("Working out the effects, and testing on unseen rows...")
    effects = EffectTable.of(Fitted.of(fit), _robust_intervals(fit))
    if effects.note:
        say(effects.note)
    accuracy = measure_accuracy(model.specification, fit, options.method, options.seed)
    check = None if options.mode_only else fit.check()
    sets, status = (
        overlapping_sets(check and check.findings),
        options.status if fit.training.family.response.is_time else "",
    )
    answer = Answer.of(fit, accuracy, Narrator(effects, fit.training, sets, status), partial(_command, options))
    table = (
        mode_printout(fit, effects)
        if options.mode_only
        else comparison_printout(Comparison(*compare(fit, 0.95, problems=[])))
    )
    page = render_report(options.data.name, fit, answer, accuracy, table, check, history)
    writers = [
        _coefficients(fit),
        csv_file(*effects.cells()),
        fit.save,
        lambda path: path.write_text(page, encoding="utf-8"),
    ]
    write_all(dict(zip(paths, writers, strict=True)))
    print(f"{answer.text()}\n\n{table.text()}")  # Last, so that a closed pipe loses no files.


def _robust_intervals(fit: Any) -> Any:
    """Those that the checks call for, if any."""
    from bayesreg.analysis.checks.widths import dependence_behind
    from bayesreg.analysis.influence import Jackknife, RobustIntervals
    from bayesreg.report.answer import misfits_of

    for misfit in (each for each in misfits_of(fit) if each.is_of_width):
        data = fit.data.sample.weighted_rows()
        return RobustIntervals(Jackknife(fit, data), dependence_behind(misfit.finding, data))
    return None


def _command(options: argparse.Namespace, changes: dict[str, Any] | None) -> str:
    """This one with some flags changed, or one that predicts. A report is passed around, so it shows no folders."""
    if changes is None:
        return printable(shlex.join(["bayesreg", "predict", options.out.name or ".", f"new{options.data.suffix}"]))
    dropped = (
        {f"--{name.replace('_', '-')}" for name in changes}
        | {"--out", "--scheduler"}
        | ({"--target"} if "formula" in changes else set())
    )
    words, skips = ["bayesreg"], 0
    for word in options.words:
        if not skips and word.partition("=")[0] not in dropped:
            words.append(options.data.name if Path(word) == options.data else word)
        skips = _VALUES.get(word, 1) if word in dropped else max(skips - 1, 0)
    words += [part for name, value in changes.items() if value for part in (f"--{name}", *as_words(value))]
    if "formula" in changes and options.formula is not None:  # Its left side had these, as in Surv(time, status).
        words += [
            part
            for role in ROLES
            if getattr(options, role) and f"--{role}" not in words and f"{role}(" not in changes["formula"]
            for part in (f"--{role}", getattr(options, role))
        ]
    return printable(shlex.join([*words, "--out", f"{options.out.name or 'fit'}-2"]))


def _model(options: argparse.Namespace) -> Any:
    from bayesreg.cli.training import build_model, make_prior, with_reported_references
    from bayesreg.fitting.adaptive import for_approximation

    prior = make_prior(options, 1.0 if options.strength == "cv" else options.strength)
    # A strength that is given has the units of the plain loss, and the other methods take few of the remedies.
    model = build_model(options, prior, mends=options.strength is None and options.method == "auto")
    model = with_reported_references(model, options.reference)
    if model.specification.needs_passes or (options.method == "approx" and not options.mode_only):
        model = model.from_specification(for_approximation(model.specification))
    if options.strength == "cv":
        progress("Cross-validating...")
        model = model.cv(seed=options.seed).best
    source = {None: "learned from the data", "cv": "chosen by 10-fold cross-validation"}.get(options.strength, "given")
    encoding = model.specification.data.encoding
    for block in model.specification.blocks:
        names = [encoding.names[j] for j in block.columns]
        is_own = encoding.has_own_prior[block.columns].any() or (
            encoding.owners is not None and encoding.owners[block.columns].any()
        )
        if block.name and not (is_own or names[0] in encoding.treatment):
            say(f"Prior of the columns that predict the treatment ({listing(names)}): {block.prior!r}.")
        elif block.name:
            say(f"Prior of {block.name}: {block.prior!r}.")
        else:
            others = " of the other terms" * (len(model.specification.blocks) > 1)
            say(f"Prior{others}: {type(block.prior).__name__}, with its strength {source}.")
    return model


def _fit(model: Any, options: argparse.Namespace) -> Any:
    progress("Finding the mode..." if options.mode_only else "Finding the mode and the posterior...")
    if options.mode_only:
        return model.map(seed=options.seed)
    posterior = model.sample(options.draws, seed=options.seed, method=options.method)
    if posterior.run.interrupted:
        raise KeyboardInterrupt  # Part of a run must not replace earlier results.
    return posterior


def _coefficients(fit: Any) -> Writer:
    import numpy as np

    from bayesreg.analysis.summaries import statistics_of

    training, mode = fit.training, getattr(fit, "mode", fit)
    thresholds = training.family.parameters[0].element_names if training.family.has_thresholds else []
    blank = np.full(training.coefficient_rows.stop + len(thresholds), np.nan)
    statistics = dict.fromkeys(_STATISTICS, blank) if fit is mode else statistics_of(fit, 0.95)
    columns = [blank if mode is None else mode.summary()["mode"].to_numpy()]
    columns += [statistics[name][: blank.size] for name in _STATISTICS]
    intercept = ["(intercept)" if "intercept" in training.encoding.names else "intercept"] * training.has_intercept
    names = training.for_each_class(intercept) + training.for_each_class(training.encoding.names) + thresholds
    return csv_file(
        ["feature", "mode", *_STATISTICS], zip(names, *(column.tolist() for column in columns), strict=True)
    )
