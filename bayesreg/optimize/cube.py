"""The shortest point that can be reached along given directions without leaving a cube."""

import numpy as np
from scipy import sparse

from bayesreg.guards.arguments import Array

_SLACK = 1e-10  # Relative. Where opposite faces both hold the point, rounding alone could leave no room at all.


def shortest_in_cube(w: Array, directions: Array) -> Array:
    """The t that minimises |w + directions @ t|, with no element larger in size than the largest of ``w``."""
    from scipy.sparse.csgraph import connected_components

    bound, steps = np.abs(w).max(), np.zeros(directions.shape[1])
    used = sparse.csc_array(np.abs(directions) > 1e-12 * np.abs(directions).max(axis=0))
    # Directions that share no element are separate problems, and most are alone.
    count, parts = connected_components(used.T @ used, directed=False)
    for own in (np.flatnonzero(parts == part) for part in range(count)):
        if (rows := np.unique(used[:, own].indices)).size:
            steps[own] = bound * _shortest(w[rows] / bound, directions[np.ix_(rows, own)])
    return steps


def _shortest(w: Array, directions: Array) -> Array:
    """In the unit cube. With Q an orthonormal basis of the directions, and ``nearest`` the shortest point of all, this
    is the least |x| with G x >= h, where G = (Q, -Q). Lawson and Hanson's least distance programming turns that into
    non-negative least squares."""
    from scipy.optimize import nnls

    basis, sizes, turn = np.linalg.svd(directions, full_matrices=False)
    rank = np.count_nonzero(sizes > 1e-9 * sizes[0])
    basis, free = basis[:, :rank], -basis[:, :rank].T @ w
    nearest = w + basis @ free
    system = np.vstack([np.hstack([basis.T, -basis.T]), np.append(-nearest, nearest) - 1 - _SLACK])
    target = np.append(np.zeros(rank), 1.0)
    residual = system @ nnls(system, target, maxiter=30 * system.shape[1])[0] - target
    return turn[:rank].T @ ((free - residual[:-1] / residual[-1]) / sizes[:rank])
