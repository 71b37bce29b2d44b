"""Continue a saved fit with a file of further rows. The old file stays whole until the new one is written."""

import argparse
from pathlib import Path

from bayesreg.cli import flags
from bayesreg.cli.console import progress
from bayesreg.cli.output import check_destinations, write_all
from bayesreg.guards import limits


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    flags.add_saved_fit(parser)
    flags.add_file(parser)
    add("--out", type=Path, metavar="PATH", help="the file for the updated fit (default: the one that was read)")
    add("--forget", type=flags.number("above 0 and at most 1", lambda value: 0 < value <= 1), default=1.0,
        metavar="SHARE", help="how much of the old rows' information is kept (default: 1, all of it)")  # fmt: skip
    add("--missing", choices=("drop",), help="leave out the rows that have gaps (default: as the fit did)")
    add("--draws", type=flags.whole(1, limits.MOST_DRAWS), metavar="N", help="from each of 4 chains (default: 1000)")
    add("--seed", type=flags.whole(0, 2**63), default=0, metavar="N", help="default: 0")


def run(options: argparse.Namespace) -> None:
    path = flags.saved_fit(options)
    if options.data.is_dir():
        raise ValueError(f"update reads one file, and {str(options.data)!r} is a folder; give its files one by one")
    check_destinations([out := options.out or path], options.data)

    from bayesreg.cli.new_rows import read_further_rows
    from bayesreg.results.storage import load

    if not (fit := load(path)).has_draws:
        raise ValueError(f"{path} holds a mode alone, which has no uncertainty to update; fit without --mode-only")
    X, y = read_further_rows(options, fit.training)
    progress("Updating the posterior...")
    given = {"missing": options.missing} if options.missing else {}
    updated = fit.update(X, y, forget=options.forget, draws=options.draws, seed=options.seed, **given)
    if updated.run.interrupted:
        raise KeyboardInterrupt  # Part of a run must not replace the fit.
    write_all({out: updated.save})
    print(updated)
