"""Running commands in the test's own process, and a table to run them on."""

import io
import re
from contextlib import redirect_stderr, redirect_stdout

import numpy as np
import pandas as pd

from bayesreg.cli import main


def homes(rows=40):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "area": rng.uniform(400, 2500, rows).round(2),
            "rooms": rng.integers(1, 7, rows),
            "town": rng.choice(["East", "Süd Side", "West"], rows),
            "garden": rng.random(rows) < 0.5,
            "élévation": rng.normal(size=rows).round(2),
        }
    )
    signal = 2 * frame["area"] + 300 * (frame["town"] == "West") + 100 * frame["élévation"]
    return frame.assign(price=(signal + rng.normal(0, 100, rows)).round(1))


def call(*words):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            status = main(list(map(str, words)))
        except SystemExit as stop:
            status = stop.code
    return status, out.getvalue(), err.getvalue()


def succeeds(*words):
    status, out, err = call(*words)
    assert status == 0, err
    return out, err


def fails(*words):
    """The error, which is the last line."""
    status, out, err = call(*words)
    assert status in (1, 2) and out == "" and re.search(r"^bayesreg: error: .*\n\Z", err, re.MULTILINE), err
    return err.splitlines()[-1]


def coefficients(folder="out"):
    return pd.read_csv(f"{folder}/coefficients.csv", index_col="feature")


def predictions(*words):
    return pd.read_csv(io.StringIO(succeeds("predict", *words)[0]))
