"""Saved fits and a scorer of format 2, and what is asked of each beyond the answers of format 1.

The second release wrote the files in ``saved_2``, with the defaults that it had. They are never written again.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

import bayesreg as br
from tests.release import fits

SAVED = fits.SAVED.with_name("saved_2")
TIMES = [0.2, 1.0, 3.0]


def answers(fit, rows):
    if isinstance(fit, br.serving.ClassScorer):
        return {"score": fit.score(**rows), "record": fit.score(fits.RECORD), "classes": fit.classes}
    if isinstance(fit, br.serving.Scorer):
        return fits.answers(fit, rows)
    found = fits.answers(fit, rows) | {"classes": fit.classes}
    try:
        survival = fit.survival(rows["X"], TIMES)
    except ValueError:  # Only a Cox fit has survival curves.
        return found
    return found | {f"survival {name}": getattr(survival, name) for name in ("curves", "lower", "upper")}


def _both(name, rows, model, **options):
    posterior = model.sample(30, chains=2, seed=0, **options)
    yield f"posterior_{name}.nc", rows, posterior
    yield f"mode_{name}.nc", rows, posterior.mode


def _posterior(name, rows, model, **options):
    """Its file holds its mode too."""
    return next(_both(name, rows, model, **options))


def _fits() -> Iterator[tuple[str, str, object]]:
    """The file's name, the key of its new rows, and the fit."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(60, 3)) * (rng.random((60, 3)) < 0.7)
    y = X @ [1.0, 0.8, -0.5] + rng.normal(size=60)
    table = pd.DataFrame({"dose": rng.uniform(0.2, 4, 60), "age": rng.uniform(20, 80, 60)})
    table["site"] = rng.choice(["north", "süd", "west"], 60)
    eta = (np.log(table["dose"]) + (table["site"] == "north") - ((table["age"] - 50) / 30) ** 2).to_numpy()
    score, outlying, costs = eta + rng.normal(size=60) / 2, eta + rng.standard_t(3, 60), rng.gamma(3, np.exp(eta) / 3)
    counts, cured = rng.poisson(3 * costs), eta > rng.logistic(size=60)
    grade = np.array(["low", "mid", "top"])[np.digitize(eta + rng.logistic(size=60) / 2, [0, 0.8])]
    ends, censored = np.ceil(10 * rng.exponential(2 * np.exp(-eta))) / 10, rng.uniform(0, 6, 60)  # Some ends are tied.
    times, died = np.minimum(ends, censored), ends < censored
    whole, uneven = 1 + np.arange(60) % 3, rng.uniform(0.5, 4, 60)
    lasso, scaled, everything = br.Laplace(1.0), {"standardize": True}, table.assign(y=score, cured=cured)

    yield from _both("student_t", "frame", br.Model(table, outlying, lasso, "student_t", **scaled))
    yield from _both("gamma", "frame", br.Model(table, costs, lasso, "gamma", **scaled))
    exposed = table.assign(log_time=rng.normal(size=60) / 3)
    model = br.Model(exposed, counts, lasso, "negative_binomial", offset="log_time", **scaled)
    yield from _both("negative_binomial", "exposed", model)
    model = br.Model(table, grade, lasso, "multinomial", **scaled)
    yield from _both("multinomial", "frame", model)
    yield "scorer_multinomial.json", "frame", model.map().scorer()
    yield from _both("cox", "frame", br.Model(table, times, lasso, "cox", status=died, **scaled))

    model = br.Model(table.assign(n=whole), score, lasso, weights="n", reference="first", **scaled)
    yield _posterior("gaussian_named_weights", "frame", model)
    yield _posterior("gamma_weights", "frame", br.Model(table, costs, lasso, "gamma", weights=whole, **scaled))
    model = br.Model(table, outlying, lasso, br.families.StudentT(df=4), weights=uneven, **scaled)
    yield _posterior("student_t_weights", "frame", model)
    model = br.Model(table, times, lasso, "cox", status=died, weights=whole, **scaled)
    yield _posterior("cox_whole_weights", "frame", model)
    model = br.Model(table, times, lasso, br.families.Cox(ties="breslow"), status=died, weights=uneven, **scaled)
    yield "mode_cox_breslow_weights.nc", "frame", model.map()

    prior = br.Blocks({"dose": br.Flat(), "site": br.Gaussian()}, rest=br.Laplace(2.0))
    yield from _both("blocks", "unseen", br.Model(table, score, prior, **scaled))
    yield from _both("bounds", "sparse", br.Model(sparse.csr_array(X), y, br.Laplace(2.0, lower=0, upper=0.9)))
    yield from _both("differences", "matrix", br.Model(X, y, br.Differences(br.Laplace(15.0))))
    yield from _both("group_laplace", "frame", br.Model(table, score, br.GroupLaplace(3.0), **scaled))
    first = br.Model(X[:30], y[:30], br.Gaussian(scale=1), sigma=1).sample(200, chains=2, seed=0)
    yield from _both("correlated_prior", "matrix", br.Model(X[30:], y[30:], first.as_prior(correlated=True), sigma=1))
    model = br.Model(table, cured, lasso, "binomial", reference={"site": "west"}, **scaled)
    yield from _both("reference", "frame", model)
    model = br.Model.from_formula("y ~ age + (dose || site)", everything, br.Flat())
    yield from _both("random_effects", "unseen", model)
    yield from _both("smooth", "frame", br.Model.from_formula("y ~ site + s(age, k=8)", everything, lasso))
    model = br.Model.from_formula("y ~ dose + (1 | site)", everything, br.Flat())
    yield _posterior("approximate", "unseen", model, method="approx")
    yield _posterior("default_prior", "unseen", br.Model(table, counts, family="negative_binomial"))


if __name__ == "__main__":
    fits.write(SAVED, _fits(), answers)
