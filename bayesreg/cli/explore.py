"""Write an offline web page that shows a prior, its constraint, mode, posterior and path moving together."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    default = Path("bayesreg-explorer.html")
    parser.add_argument("--out", type=Path, default=default, help="where to save the page (default: %(default)s)")


def run(options: argparse.Namespace) -> None:
    if (options.out.exists() and not options.out.is_file()) or not options.out.parent.is_dir():
        raise ValueError(f"--out {options.out} is not a file in a folder that exists; give one such as explorer.html")

    from bayesreg.explorer import Explorer
    from bayesreg.explorer.frames import compute_frames
    from bayesreg.explorer.scenes import made_up_scenes

    Explorer(compute_frames(made_up_scenes())).save(options.out)
    print(f"Open {options.out.resolve().as_uri()} in a browser.")
