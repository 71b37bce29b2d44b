"""Too much penalty hurts everywhere. L1 wins big on a sparse truth and loses little on a dense one. L0 against L1."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import bayesreg as br

BLUE, ORANGE = "#0072B2", "#D55E00"
ROWS, REPEATS = 50, 15


def simulate(rng: np.random.Generator, columns: int, effects: int, noise: float) -> tuple[Any, Any, Any]:
    """X, y and the true coefficients. The signal has variance 1, however many effects share it."""
    truth = np.where(np.arange(columns) < effects, effects**-0.5, 0)
    X = rng.normal(size=(ROWS, columns))
    return X, X @ truth + rng.normal(0, noise, ROWS), truth


def excess_error(fit: Any, truth: NDArray[Any]) -> Any:
    """The expected squared error on new rows, less the noise. It is exact, as the columns are independent."""
    return np.sum((fit.coef - truth) ** 2, axis=-1) + fit.intercept**2


def too_much(rng: np.random.Generator, ax: Any) -> dict[str, Any]:
    X, y, truth = simulate(rng, 40, 5, noise=0.5)
    modes = br.Model(X, y, br.Laplace()).path()
    train = np.mean((y - modes.intercept[:, None] - modes.coef @ X.T) ** 2, axis=1)
    test = excess_error(modes, truth) + 0.5**2
    ax.semilogx(modes.strengths, train, "--", color=ORANGE, label="training rows")
    ax.semilogx(modes.strengths, test, color=BLUE, label="new rows")
    ax.set(title="Too little and too much", xlabel="strength l1", ylabel="squared error")
    for name, k in (("Too little", -1), ("The best", np.argmin(test)), ("Too much", 0)):
        print(f"{name} penalty, l1 = {modes.strengths[k]:.2g}: training error {train[k]:.2f}, test error {test[k]:.2f}")
    return {"train": train, "test": test}


def sparse_or_dense(rng: np.random.Generator) -> dict[str, Any]:
    """Cross-validation chooses each strength."""
    errors: dict[str, Any] = {}
    for case, effects in (("3 effects", 3), ("200 effects", 200)):
        errors[case] = {"L1": [], "L2": []}
        for _ in range(REPEATS):
            X, y, truth = simulate(rng, 200, effects, noise=0.5)
            for name, prior in (("L1", br.Laplace()), ("L2", br.Gaussian())):
                with warnings.catch_warnings():  # Weaker strengths would predict alike, and only predictions count.
                    warnings.filterwarnings("ignore", "Cross-validation ended at the weak edge", br.ModelWarning)
                    choice = br.Model(X, y, prior).cv(5, strengths=np.geomspace(1e4, 1e-3, 50))
                errors[case][name].append(excess_error(choice.best.map(), truth))
    return errors


def subset_or_lasso(rng: np.random.Generator) -> dict[str, Any]:
    """Each gets the best of its fits, so that luck in choosing a strength plays no part."""
    errors: dict[str, Any] = {}
    for case, noise in (("noise sd 0.3", 0.3), ("noise sd 2", 2.0)):
        errors[case] = {"L1": [], "L0": []}
        for _ in range(REPEATS):
            X, y, truth = simulate(rng, 20, 4, noise)
            subsets = br.Model(X, y, br.SpikeSlab(l2=0))
            errors[case]["L1"].append(excess_error(br.Model(X, y, br.Laplace()).path(), truth).min())
            errors[case]["L0"].append(min(excess_error(subsets.map(budget=size), truth) for size in range(9)))
    return errors


def compare(errors: dict[str, Any], title: str, ax: Any) -> None:
    for place, (case, by_prior) in enumerate(errors.items()):
        for (name, values), shift, marker, color in zip(
            by_prior.items(), [-0.15, 0.15], "os", [BLUE, ORANGE], strict=True
        ):
            spread = place + shift + np.linspace(-0.07, 0.07, REPEATS)
            ax.semilogy(spread, values, marker, color=color, fillstyle="none", label=None if place else name)
        means = ", ".join(f"{name} {np.mean(values):.3f}" for name, values in by_prior.items())
        print(f"{title}, {case}: mean excess error {means}")
    ax.set_xticks(range(len(errors)), list(errors))
    ax.set(title=title, ylabel="excess error, for each data set", xlim=(-0.5, len(errors) - 0.5))
    ax.legend(loc="lower right")


def main(path: str | Path = "lesson_08.png") -> dict[str, Any]:
    rng, figure = np.random.default_rng(0), Figure(figsize=(13, 4.2), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    numbers = {"curves": too_much(rng, left), "bet": sparse_or_dense(rng), "relaxation": subset_or_lasso(rng)}
    compare(numbers["bet"], "L1 against L2, 200 columns", middle)
    compare(numbers["relaxation"], "L1 against L0, 4 effects of 20", right)
    left.legend(frameon=False)
    figure.savefig(path, dpi=130)
    return numbers


if __name__ == "__main__":
    main()
