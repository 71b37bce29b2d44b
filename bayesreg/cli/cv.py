"""Choose the strength by cross-validating the mode."""

import argparse
import shlex
from pathlib import Path
from typing import Any

from bayesreg.cli import flags
from bayesreg.cli.console import progress
from bayesreg.cli.output import check_destinations, csv_file, figure_file, write_all
from bayesreg.guards import limits


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="a folder for cv.csv, cv.png and cv-path.png")
    model = flags.add_model(parser)
    flags.add_strengths(model)
    model.add_argument("--folds", type=flags.whole(2, limits.MOST_FOLDS), default=10, metavar="K", help="default: 10")
    model.add_argument("--groups", metavar="COLUMN", help="rows that share its value stay in one fold; not a feature")
    model.add_argument("--scoring", metavar="NAME", help="deviance, squared-error, absolute-error, auc or concordance")


def run(options: argparse.Namespace) -> None:
    paths = [options.out / name for name in ("cv.csv", "cv.png", "cv-path.png")] if options.out else []
    check_destinations(paths, options.data)

    from bayesreg.cli.training import build_model, make_prior

    table, groups = (None, None) if options.groups is None else _set_groups_aside(options)
    model = build_model(options, make_prior(options, 1.0), table)
    progress("Cross-validating...")
    strengths = options.strengths or options.points
    cv = model.cv(options.folds, strengths=strengths, groups=groups, scoring=options.scoring, seed=options.seed)
    aim = f"largest {cv.measure}" if cv.larger_is_better else "least error"
    print(
        f"{cv!r}\n\nFor the {aim}, fit with --strength {cv.best_strength:.6g}; "
        f"for the simplest model within one standard error, with --strength {cv.one_se_strength:.6g}."
    )
    if groups is not None and options.ignore[-1] not in model.specification.data.encoding.columns:
        print(f"Give fit --ignore {shlex.quote(options.ignore[-1])} too, so that it has the same features.")
    if paths:
        measure = cv.measure.lower() if cv.larger_is_better else "error"
        columns = {"strength": cv.strengths, measure: cv.error, "se": cv.se, "nonzero": cv.path.nonzero}
        curve = csv_file(list(columns), zip(*(values.tolist() for values in columns.values()), strict=True))
        write_all(dict(zip(paths, [curve, figure_file(cv.plot), figure_file(cv.plot_path)], strict=True)))


def _set_groups_aside(options: argparse.Namespace) -> tuple[Any, Any]:
    """The file's table and each row's group. The groups' column joins those that are ignored."""
    from bayesreg.cli.cells import read_cells
    from bayesreg.cli.formats import format_of, read_table
    from bayesreg.cli.formula import read_formula

    if format_of(options) == "svmlight":
        raise ValueError("--groups names a column, and an svmlight file has no names; leave it out")
    if options.data.is_dir():
        raise ValueError("--groups needs the rows in memory, but the data are a folder; leave it out, or give one file")
    read_formula(options)
    table = read_table(options, [options.target or options.groups])
    name = table.find(options.groups, "--groups")
    if options.target is not None and name == table.find(options.target, "--target"):
        raise ValueError("--target and --groups must name different columns")
    options.ignore = [*options.ignore, name]
    return table, read_cells(table, [], options).levels(name)
