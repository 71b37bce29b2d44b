"""Choose the strength by cross-validating the mode."""

import argparse
from pathlib import Path

from bayesreg import limits
from bayesreg.cli import flags
from bayesreg.cli.console import progress
from bayesreg.cli.output import check_destinations, csv_file, figure_file, write_all


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="a folder for cv.csv, cv.png and cv-path.png")
    model = flags.add_model(parser)
    flags.add_strengths(model)
    model.add_argument("--folds", type=flags.whole(2, limits.MOST_FOLDS), default=10, metavar="K", help="default: 10")


def run(options: argparse.Namespace) -> None:
    paths = [options.out / name for name in ("cv.csv", "cv.png", "cv-path.png")] if options.out else []
    check_destinations(paths, options.data)

    from bayesreg.cli.training import build_model, make_prior

    model = build_model(options, make_prior(options, 1.0))
    progress("Cross-validating...")
    cv = model.cv(options.folds, strengths=options.strengths or options.points, seed=options.seed)
    print(
        f"{cv!r}\n\nFor the least error, fit with --strength {cv.best_strength:.6g}; "
        f"for the simplest model within one standard error, with --strength {cv.one_se_strength:.6g}."
    )
    if paths:
        columns = {"strength": cv.strengths, "error": cv.error, "se": cv.se, "nonzero": cv.path._nonzero()}
        table = csv_file(list(columns), zip(*(values.tolist() for values in columns.values()), strict=True))
        write_all(dict(zip(paths, [table, figure_file(cv.plot), figure_file(cv.plot_path)], strict=True)))
