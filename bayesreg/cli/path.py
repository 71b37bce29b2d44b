"""Trace the mode from the strength that zeroes every coefficient down to a weak one."""

import argparse
from pathlib import Path

from bayesreg.cli import flags
from bayesreg.cli.console import progress
from bayesreg.cli.output import check_destinations, csv_file, figure_file, write_all
from bayesreg.messages.labels import short_label

_PRINTED_ROWS, _PRINTED_NAMES = 20, 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="a folder for path.csv and path.png")
    flags.add_strengths(flags.add_model(parser))


def run(options: argparse.Namespace) -> None:
    paths = [options.out / name for name in ("path.csv", "path.png")] if options.out else []
    check_destinations(paths, options.data)

    import numpy as np

    from bayesreg.cli.training import build_model, make_prior

    model = build_model(options, make_prior(options, 1.0))
    progress("Tracing the path...")
    path = model.path(options.strengths or options.points, seed=options.seed)
    training, coef = path.training, path.coef.reshape(len(path.coef), -1)
    names, before = training.for_each_class(path.feature_names), np.zeros(coef.shape[1], bool)
    print(f"{path!r}\n\n  strength  nonzero  newly nonzero")
    for k in np.unique(np.linspace(0, path.strengths.size - 1, _PRINTED_ROWS).round().astype(int)):
        nonzero = coef[k] != 0
        new, before = np.flatnonzero(nonzero & ~before), nonzero
        listed = ", ".join(short_label(names[j]) for j in new[:_PRINTED_NAMES])
        more = f" and {new.size - _PRINTED_NAMES:,} more" if new.size > _PRINTED_NAMES else ""
        print(f"{path.strengths[k]:10.4g} {nonzero.sum():8,}  {listed}{more}".rstrip())
    if paths:
        rows = (
            [float(each), *training.with_intercept(path.intercept[k], coef[k]).tolist()]
            for k, each in enumerate(path.strengths)
        )
        write_all({paths[0]: csv_file(["strength", *training.row_labels()], rows), paths[1]: figure_file(path.plot)})
