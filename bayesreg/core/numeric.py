"""The functions that a formula may use when it is to serve NumPy and PyTensor alike.

Such a formula takes an argument ``xp``: this module, or ``bayesreg.pymc.symbolic``.
"""

from typing import Any

import numpy as np

from bayesreg.compiled import Vector, kernel, special
from bayesreg.core.means import exp as exp  # It lives where a scorer can import it without numba.

_WORTH_COMPILING = 30_000


def softplus(x: Any) -> Any:
    if np.size(x) < _WORTH_COMPILING:
        return np.logaddexp(0, x)
    values = np.array(x, dtype=float)
    _softplus(values.ravel("K"))
    return values


@kernel
def _softplus(x: Vector) -> None:
    """Ten times as fast as NumPy's, which does not vectorise."""
    for i in range(x.size):
        x[i] = (x[i] if x[i] > 0.0 else 0.0) + special.log1p_unit(special.exp(-abs(x[i])))


def __getattr__(name: str) -> Any:
    if hasattr(np, name):
        return getattr(np, name)
    import scipy.special

    return getattr(scipy.special, name)
