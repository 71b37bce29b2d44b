"""Fit the lasso and ridge to real data, and show each mode beside its posterior."""

import argparse
from pathlib import Path
from typing import Any

import bayesreg
from bayesreg.messages.labels import listing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("bayesreg-demo.png"), help="where to save the figure (default: %(default)s)"
    )


def run(options: argparse.Namespace) -> None:
    _check_destination(options.out)
    from sklearn.datasets import load_diabetes
    from sklearn.linear_model import Lasso, Ridge

    X, y = load_diabetes(return_X_y=True, as_frame=True)
    X = (X - X.mean()) / X.std(ddof=0)
    estimators = {
        "Lasso: a Laplace prior": Lasso(alpha=2, tol=1e-12, max_iter=10**6),
        "Ridge: a Gaussian prior": Ridge(50),
    }
    posteriors = {title: _sample(X, y, estimator) for title, estimator in estimators.items()}
    gaps = [abs(posteriors[title].mode.coef - each.fit(X, y).coef_).max() for title, each in estimators.items()]
    lasso, ridge = (posterior.effects() for posterior in posteriors.values())
    print(f"How diabetes progressed in {len(y)} patients: the effect of one sd more of each measurement.\n")
    print(
        " " * 6
        + "".join(f"{title:>32}" for title in posteriors)
        + "\n"
        + " " * 6
        + f"{'mode':>14}{'95% interval':>18}" * 2
    )
    for name in X.columns:
        print(f"{name:6}{_cells(lasso.loc[name])}{_cells(ridge.loc[name])}")
    print(f"\nLargest difference between the modes and scikit-learn's fits: {max(gaps):.0e}")
    _save_figure(posteriors, options.out)
    print(f"Figure: {options.out.resolve()}\n")
    dropped = lasso[lasso["mode"] == 0]
    reach = dropped[["lower", "upper"]].abs().max(axis=1)
    print(
        "Conclusion: a penalty is a prior, and the penalised fit is the posterior's mode.\n"
        f"The lasso drops {listing(list(dropped.index))}, "
        f"yet the effect of {reach.idxmax()!r} could be {reach.max():.0f} in size.\n"
        "So a zero is a choice, and the interval says what the data know.\n"
        "Try next: `bayesreg explore` shows why; `bayesreg fit --help` takes your own table."
    )


def _cells(effect: Any) -> str:
    mode = "exactly 0" if effect["mode"] == 0 else f"{effect['mode']:.1f}"
    return f"{mode:>14}{effect['lower']:9.1f} to{effect['upper']:6.1f}"


def _check_destination(path: Path) -> None:
    """Before the fits, so that a typing error costs no wait."""
    from matplotlib.backend_bases import FigureCanvasBase

    if path.is_dir() or path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"--out {path} is not the name of an image file; give one that ends in .png, .pdf or .svg")
    if not path.parent.is_dir():
        raise ValueError(f"--out {path} is in a folder that does not exist; create {path.parent} first")


def _sample(X: Any, y: Any, estimator: Any) -> Any:
    """Under the prior that is the estimator's penalty."""
    posterior = bayesreg.Model(X, y, prior=bayesreg.from_sklearn(estimator, len(y))).sample(seed=0)
    if posterior.run.interrupted:
        raise KeyboardInterrupt
    return posterior


def _save_figure(posteriors: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 5), layout="constrained")
    for ax, (title, posterior) in zip(figure.subplots(1, 2, sharex=True), posteriors.items(), strict=True):
        posterior.compare().plot(ax).set_title(title, loc="left", fontsize=11, pad=22)
    figure.savefig(path, dpi=110)
