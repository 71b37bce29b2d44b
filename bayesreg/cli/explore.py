"""Write an offline web page that shows a prior, its constraint, mode, posterior and path moving together."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    default = Path("bayesreg-explorer.html")
    parser.add_argument("--out", type=Path, default=default, help="where to save the page (default: %(default)s)")


def run(options: argparse.Namespace) -> None:
    if options.out.is_dir() or not options.out.parent.is_dir():
        raise ValueError(f"--out {options.out} is not a file in a folder that exists; give one such as explorer.html")
    print("The first run compiles the solvers and samplers, which takes a minute or so.", flush=True)

    from bayesreg.explorer import render
    from bayesreg.explorer.frames import compute_frames

    options.out.write_text(render(compute_frames()), encoding="utf-8")
    print(f"Open {options.out.resolve().as_uri()} in a browser.")
