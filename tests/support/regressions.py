"""Small simulated regressions."""

import numpy as np
from scipy.special import expit


def regression(rows=60, columns=6, family="gaussian", seed=0):
    """Three real effects, on columns whose means and spreads differ."""
    rng = np.random.default_rng(seed)
    standard = rng.normal(size=(rows, columns))
    eta = 0.5 + standard[:, :3] @ [2, -1.5, 1]
    y = eta + rng.normal(size=rows) if family == "gaussian" else (rng.random(rows) < expit(eta)).astype(float)
    return standard * np.linspace(0.5, 2, columns) + np.linspace(-1, 1, columns), y


def whole_weights(rows):
    """Weights from 0 to 3, and the rows repeated that often."""
    weights = np.random.default_rng(1).integers(0, 4, rows)
    return weights, np.repeat(np.arange(rows), weights)
