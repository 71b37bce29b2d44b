"""Saved fits and scorers of format 3, which are asked what those of format 2 are.

The third release wrote the files in ``saved_3``, with the defaults that it had. They are never written again.
"""

import numpy as np
import pandas as pd

import bayesreg as br
from tests.release import fits, fits_2

SAVED = fits.SAVED.with_name("saved_3")


def _fits():
    """The file's name, the key of its new rows, and the fit."""
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"dose": rng.uniform(0.2, 4, 60), "age": rng.uniform(20, 80, 60)})
    table["site"] = rng.choice(["north", "süd", "west"], 60)
    eta = (np.log(table["dose"]) + (table["site"] == "north") - ((table["age"] - 50) / 30) ** 2).to_numpy()
    score, ends, censored = eta + rng.normal(size=60) / 2, rng.exponential(2 * np.exp(-eta)), rng.uniform(0, 6, 60)
    grade = np.array(["low", "mid", "top"])[np.digitize(eta + rng.logistic(size=60) / 2, [0, 0.8])]
    formula = "y ~ s(age, k=8) + (dose || site)"
    for name, rows, model in [
        ("default_prior", "unseen", br.Model(table, score)),
        ("treatment", "frame", br.Model(table, score, treatment="dose")),
        ("precisions", "frame", br.Model(table, np.exp(score), family="gamma", weights=rng.uniform(0.5, 4, 60))),
        ("terms", "unseen", br.Model.from_formula(formula, table.assign(y=score))),
        ("multinomial", "frame", br.Model(table, grade, family="multinomial")),
        ("cox", "frame", br.Model(table, np.minimum(ends, censored), family="cox", status=ends < censored)),
    ]:
        posterior = model.sample(30, chains=2, seed=0)
        yield f"posterior_{name}.nc", rows, posterior
        if name == "cox":
            yield f"mode_{name}.nc", rows, posterior.mode
        if name in ("default_prior", "multinomial"):
            yield f"scorer_{name}.json", "frame", posterior.mode.scorer()


if __name__ == "__main__":
    fits.write(SAVED, _fits(), fits_2.answers)
