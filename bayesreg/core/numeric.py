"""The functions that a formula may use when it is to serve NumPy and PyTensor alike.

Such a formula takes an argument ``xp``: this module, or ``bayesreg.pymc.symbolic``.
"""

from typing import Any

import numpy as np


def exp(x: Any) -> Any:
    return np.exp(np.minimum(x, 700))  # It overflows a little beyond.


def softplus(x: Any) -> Any:
    return np.logaddexp(0, x)


def __getattr__(name: str) -> Any:
    if hasattr(np, name):
        return getattr(np, name)
    import scipy.special

    return getattr(scipy.special, name)
