"""Fit the lasso, ridge and elastic net to real data, and show each mode beside its posterior."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bayesreg

if TYPE_CHECKING:
    from bayesreg.results.comparison import Comparison


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("bayesreg-demo.png"), help="where to save the figure (default: %(default)s)"
    )


def run(options: argparse.Namespace) -> None:
    _check_destination(options.out)
    print("The first run compiles the solver and samplers, which takes a minute or so. Later runs reuse them.")
    comparisons = {title: _fit(title, *example) for title, example in _examples().items()}
    _save_figure(comparisons, options.out)
    print(f"\nSaved the figure to {options.out.resolve()}")


def _check_destination(path: Path) -> None:
    """Before the fits, so that a typing error costs no wait."""
    from matplotlib.backend_bases import FigureCanvasBase

    if path.is_dir() or path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"--out {path} is not the name of an image file; give one that ends in .png, .pdf or .svg")
    if not path.parent.is_dir():
        raise ValueError(f"--out {path} is in a folder that does not exist; create {path.parent} first")


def _examples() -> dict[str, tuple[Any, Any, str, Any]]:
    """X, y, the family, and the scikit-learn estimator whose penalty becomes the prior."""
    from sklearn.datasets import load_breast_cancer, load_diabetes
    from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression, Ridge

    def standardised(load: Any) -> tuple[Any, Any]:
        X, y = load(return_X_y=True, as_frame=True)
        return (X - X.mean()) / X.std(ddof=0), y

    diabetes, cancer = standardised(load_diabetes), standardised(load_breast_cancer)
    tight = {"tol": 1e-12, "max_iter": 1_000_000}
    logistic = LogisticRegression(l1_ratio=1, solver="saga", random_state=0, **tight)
    # scikit-learn 1.10 replaces C with its inverse, alpha.
    logistic.set_params(**({"alpha": 5.0} if "alpha" in logistic.get_params() else {"C": 0.2}))
    return {
        "Diabetes, lasso": (*diabetes, "gaussian", Lasso(alpha=2, **tight)),
        "Diabetes, ridge": (*diabetes, "gaussian", Ridge(alpha=50)),
        "Diabetes, elastic net": (*diabetes, "gaussian", ElasticNet(alpha=1, l1_ratio=0.9, **tight)),
        "Breast cancer, logistic lasso": (*cancer, "binomial", logistic),
    }


def _fit(title: str, X: Any, y: Any, family: str, estimator: Any) -> "Comparison":
    print(f"\n=== {title}: {X.shape[0]} rows, {X.shape[1]} standardised columns ===", flush=True)
    model = bayesreg.Model(X, y, prior=bayesreg.from_sklearn(estimator, len(y)), family=family)
    posterior = model.sample(draws=2000, seed=0)
    if posterior.record.run.interrupted:
        raise KeyboardInterrupt
    comparison = posterior.compare()
    print(comparison, flush=True)
    difference = abs(posterior.mode.coef - estimator.fit(X, y).coef_.ravel()).max()
    print(f"\nLargest difference between the mode and scikit-learn's {type(estimator).__name__}: {difference:.1e}")
    return comparison


def _save_figure(comparisons: dict[str, "Comparison"], path: Path) -> None:
    """The last comparison has the most rows, so it gets a column to itself."""
    from matplotlib.figure import Figure

    *small, large = comparisons
    figure = Figure(figsize=(14, 11), layout="constrained")
    panels = figure.subplot_mosaic([[title, large] for title in small])  # type: ignore[arg-type]
    for title, comparison in comparisons.items():
        ax = comparison.plot(panels[title])
        ax.set_title(f"{title}: {ax.get_title('left')}", loc="left", fontsize=11, pad=22)
    figure.savefig(path, dpi=110)
