"""One Python peer's lasso path, in a process of its own: ``python path_peer.py NAME FOLDER``.

For each tolerance on its standard input it writes the intercepts and coefficients to FOLDER/answer, and prints the
CPU seconds. It needs NumPy, SciPy and the peer only, so it can run in another environment.
"""

import sys
import time
import warnings
from functools import partial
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


def scikit_learn(X, y, family, grid, tolerance):
    from sklearn.linear_model import LogisticRegression, lasso_path

    if family == "gaussian":
        coef = lasso_path(X, y - y.mean(), alphas=grid / y.size, tol=tolerance, max_iter=10**6)[1]
        return with_intercept(coef, X, y)
    estimator = LogisticRegression(l1_ratio=1, tol=tolerance, max_iter=10**5, warm_start=True)
    return warm_started(estimator, X, y, [{"alpha": strength} for strength in grid])


def celer(X, y, family, grid, tolerance):
    from celer import celer_path

    coef = celer_path(X, y - y.mean(), "lasso", alphas=grid / y.size, tol=tolerance, max_iter=1000)[1]
    return with_intercept(coef, X, y)


def skglm(X, y, family, grid, tolerance, sizes=None):
    from skglm import GroupLasso, Lasso, SparseLogisticRegression

    if family == "cox":
        return skglm_cox(X, y, grid, tolerance)
    estimator = (SparseLogisticRegression if family == "binomial" else Lasso)(max_iter=1000, warm_start=True)
    if sizes is not None:
        estimator = GroupLasso(sizes.tolist(), weights=np.sqrt(sizes), max_iter=1000, warm_start=True)
    return warm_started(estimator, X, y, [{"alpha": s / y.size, "tol": tolerance * s / y.size} for s in grid])


def skglm_cox(X, y, grid, tolerance):
    """Its estimator has no warm start, and its solver has."""
    from skglm.datafits import Cox
    from skglm.penalties import L1
    from skglm.solvers import ProxNewton

    coef, rows = np.zeros(X.shape[1]), []
    for strength in grid / len(y):
        solver = ProxNewton(tol=tolerance * strength, max_iter=1000, fit_intercept=False)
        coef = solver.solve(X, y, Cox(use_efron=True), L1(strength), coef, X @ coef)[0]
        rows.append(np.append(0, coef))
    return np.array(rows)


def glum(X, y, family, grid, tolerance, shape):
    from glum import GeneralizedLinearRegressor, NegativeBinomialDistribution

    fit = GeneralizedLinearRegressor(
        alpha=grid / y.size, alpha_search=True, l1_ratio=1, family=NegativeBinomialDistribution(1 / shape),
        gradient_tol=tolerance, max_iter=1000,
    ).fit(X, y)  # fmt: skip
    return np.column_stack([fit.intercept_path_, fit.coef_path_])


def adelie(X, y, family, grid, tolerance, sizes=None):
    import adelie as ad

    classes, options = int(y.max()) + 1 if family == "multinomial" else 1, {}
    if family == "cox":
        glm, options = (
            ad.glm.cox(np.zeros(len(y)), y[:, 0].copy(), y[:, 1].copy(), tie_method="efron"),
            {"intercept": False},
        )
    elif family == "multinomial":  # Its loss is divided by the classes, and it groups a column's coefficients unasked.
        glm, options = ad.glm.multinomial(np.eye(classes)[y.astype(int)]), {"groups": "ungrouped"}
    else:
        glm, options = getattr(ad.glm, family)(y), {} if sizes is None else {"groups": np.cumsum(sizes) - sizes}
    state = ad.grpnet(
        ad.matrix.sparse(X) if sparse.issparse(X) else X, glm, lmda_path=grid / len(y) / classes, tol=tolerance,
        irls_tol=tolerance, early_exit=False, progress_bar=False, n_threads=1, **options,
    )  # fmt: skip
    coef = state.betas.toarray().reshape(-1, X.shape[1], classes).transpose(0, 2, 1)
    return np.concatenate([np.reshape(state.intercepts, (-1, classes, 1)), coef], axis=2)


def main(name, folder):
    def read(file, dtype=float):
        return np.fromfile(folder / file, dtype)

    (rows, columns), y, grid = read("shape")[:2].astype(int), read("y"), read("grid")
    family = (folder / "family").read_text().strip()
    y = y.reshape(2, -1).T if family == "cox" else y
    if (folder / "rows").exists():
        X = sparse.csc_matrix((read("values"), read("rows", np.int32), read("starts", np.int32)), (rows, columns))
    else:
        X = read("values").reshape((rows, columns), order="F")
    fit = {"scikit-learn": scikit_learn, "celer": celer, "skglm": skglm, "adelie": adelie}.get(name)
    fit = fit or partial(glum, shape=read("shape")[2])
    fit = partial(fit, sizes=read("sizes").astype(int)) if (folder / "sizes").exists() else fit
    warnings.simplefilter("ignore")
    fit(X, y, family, grid[:2], 1e-2)  # Imports and compilation.
    print(0, flush=True)
    for line in sys.stdin:
        start = time.process_time()
        answer = fit(X, y, family, grid, float(line))
        seconds = time.process_time() - start
        answer.tofile(folder / "answer")
        print(seconds, flush=True)


if __name__ == "__main__":
    try:
        main(sys.argv[1], Path(sys.argv[2]))
    except ModuleNotFoundError:
        sys.exit(ABSENT)
