"""Run benchmarks and print their tables. Everything runs on one thread unless a table says otherwise."""

import argparse
import platform
import sys
from importlib import import_module

import pytest
from threadpoolctl import threadpool_limits

from tests.benchmarks.moves import CASES

PARTS = ["mode", "posterior", "approximation", "startup", "scaling", "held_out", "moves", "structure", "find_map"]
PARTS += ["prediction", "parquet", "defaults", "families", "learning", "tall"]
PRIORS = ["fixed", "learned", "horseshoe", "default"]

parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
parser.add_argument(
    "--against", metavar="REVISION", help="time this git revision beside the working tree, and no peers"
)
parser.add_argument("--only", nargs="+", choices=CASES, help="workloads to run (default: all)")
parser.add_argument("--priors", nargs="+", choices=PRIORS, default=PRIORS)
parser.add_argument("--cap", type=float, default=120, help="CPU seconds allowed to one run of a peer")
parser.add_argument("--pymc-cap", type=float, default=20, help="the same for PyMC's own NUTS; 0 leaves it out")
parser.add_argument("--path-cap", type=float, default=20, help="the same for one path")
parser.add_argument("--rows", type=int, default=20_000_000, help="of the larger folder of Parquet files")
parser.add_argument("--python", default=sys.executable, help="the interpreter that has the Python peers")
parser.add_argument("--adelie-python", default=sys.executable, help="the one that has adelie, which needs NumPy 1")
parser.add_argument("--rscript", default="Rscript", help="the Rscript that has glmnet")
parser.add_argument("--lme4-rscript", default="Rscript", help="the one that has lme4 and susieR")

if __name__ == "__main__":
    options = parser.parse_args()

    print(f"Python {platform.python_version()} on {platform.machine()}")
    for part in ["revision"] if options.against else options.parts:
        for measurement in import_module(f"tests.benchmarks.{part}").run(options):
            try:
                with threadpool_limits(1):
                    measurement()
            except pytest.skip.Exception as reason:
                print(f"Skipped: {reason}")
