"""One Python peer's lasso path, in a process of its own: ``python path_peer.py NAME FOLDER``.

For each tolerance on its standard input it writes the intercepts and coefficients to FOLDER/answer, and prints the
CPU seconds. It needs NumPy, SciPy and the peer only, so it can run in another environment.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse

ABSENT = 3  # The exit status when the peer is not installed.


def warm_started(estimator, X, y, settings):
    rows = []
    for setting in settings:
        estimator.set_params(**setting).fit(X, y)
        rows.append(np.append(estimator.intercept_, estimator.coef_))
    return np.array(rows)


def with_intercept(coef, X, y):
    return np.column_stack([y.mean() - X.mean(axis=0) @ coef, coef.T])


def scikit_learn(X, y, binomial, grid, tolerance):
    from sklearn.linear_model import LogisticRegression, lasso_path

    if not binomial:
        coef = lasso_path(X, y - y.mean(), alphas=grid / y.size, tol=tolerance, max_iter=10**6)[1]
        return with_intercept(coef, X, y)
    estimator = LogisticRegression(l1_ratio=1, tol=tolerance, max_iter=10**5, warm_start=True)
    return warm_started(estimator, X, y, [{"alpha": strength} for strength in grid])


def celer(X, y, binomial, grid, tolerance):
    from celer import celer_path

    coef = celer_path(X, y - y.mean(), "lasso", alphas=grid / y.size, tol=tolerance, max_iter=1000)[1]
    return with_intercept(coef, X, y)


def skglm(X, y, binomial, grid, tolerance):
    from skglm import Lasso, SparseLogisticRegression

    estimator = (SparseLogisticRegression if binomial else Lasso)(max_iter=1000, warm_start=True)
    return warm_started(estimator, X, y, [{"alpha": s / y.size, "tol": tolerance * s / y.size} for s in grid])


def adelie(X, y, binomial, grid, tolerance):
    import adelie as ad

    state = ad.grpnet(
        ad.matrix.sparse(X) if sparse.issparse(X) else X, (ad.glm.binomial if binomial else ad.glm.gaussian)(y),
        lmda_path=grid / y.size, tol=tolerance, irls_tol=tolerance, early_exit=False, progress_bar=False, n_threads=1,
    )  # fmt: skip
    return np.column_stack([state.intercepts, state.betas.toarray()])


def main(name, folder):
    def read(file, dtype=float):
        return np.fromfile(folder / file, dtype)

    (rows, columns, binomial), y, grid = read("shape").astype(int), read("y"), read("grid")
    if (folder / "rows").exists():
        X = sparse.csc_matrix((read("values"), read("rows", np.int32), read("starts", np.int32)), (rows, columns))
    else:
        X = read("values").reshape((rows, columns), order="F")
    fit = {"scikit-learn": scikit_learn, "celer": celer, "skglm": skglm, "adelie": adelie}[name]
    warnings.simplefilter("ignore")
    fit(X, y, binomial, grid[:2], 1e-2)  # Imports and compilation.
    print(0, flush=True)
    for line in sys.stdin:
        start = time.process_time()
        answer = fit(X, y, binomial, grid, float(line))
        seconds = time.process_time() - start
        answer.tofile(folder / "answer")
        print(seconds, flush=True)


if __name__ == "__main__":
    try:
        main(sys.argv[1], Path(sys.argv[2]))
    except ModuleNotFoundError:
        sys.exit(ABSENT)
