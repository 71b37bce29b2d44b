"""Write an offline web page that shows a prior, its constraint, mode, posterior and path moving together."""

import argparse
from pathlib import Path

from bayesreg.guards.files import replacing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    default = Path("bayesreg-explorer.html")
    parser.add_argument("--out", type=Path, default=default, help="where to save the page (default: %(default)s)")


def run(options: argparse.Namespace) -> None:
    if (options.out.exists() and not options.out.is_file()) or not options.out.parent.is_dir():
        raise ValueError(f"--out {options.out} is not a file in a folder that exists; give one such as explorer.html")

    from bayesreg.explorer import render
    from bayesreg.explorer.frames import compute_frames

    page = render(compute_frames())
    with replacing(options.out) as draft:
        draft.write_text(page, encoding="utf-8")
    print(f"Open {options.out.resolve().as_uri()} in a browser.")
