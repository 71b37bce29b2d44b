"""Wall-clock seconds for the mode of a hand-written PyMC model, compiling included. Each side has a process of its own,
with its libraries imported and their caches on disk filled by an earlier run."""

import subprocess
import sys
import time
import warnings

import numpy as np

from tests.benchmarks.timing import figure, print_header, print_row
from tests.support.user_models import CASES


def measure(case, side):
    """Prints the seconds, and the exact zeros. PyMC gets the model with the same variables held."""
    import pymc as pm

    from bayesreg import find_map

    model, given, rates, _ = CASES[case](np.random.default_rng(0))
    start = time.perf_counter()
    if side == "ours":
        point = find_map(model, given=given)
    else:
        point = pm.find_MAP(model=pm.do(model, given) if given else model, progressbar=False)
    print(time.perf_counter() - start, sum(np.sum(point[name] == 0) for name in rates))


def compare(case):
    def once(side):
        command = [sys.executable, "-m", __name__, case, side]
        return tuple(
            map(float, subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[-2:])
        )

    (ours, zeros), (theirs, their_zeros) = (min(once(side), once(side)) for side in ("ours", "pymc"))
    print_row(case, figure(ours), figure(theirs), figure(theirs / ours), int(zeros), int(their_zeros))


def run(options):
    print_header(__doc__, "Model", "Ours", "pm.find_MAP", "Its time / ours", "Our zeros", "Its zeros")
    for case in CASES:
        yield lambda case=case: compare(case)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    measure(*sys.argv[1:])
