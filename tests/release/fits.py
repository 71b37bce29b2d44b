"""Saved fits and scorers of simulated data, and what is asked of each.

The files in ``saved`` stand for those that users hold: the first release wrote them, and they are never written again.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy import sparse

import bayesreg as br

SAVED = Path(__file__).with_name("saved")

_MATRIX = [[0.5, -1.0, 0.0], [0.0, 2.0, 1.5], [-1.5, 0.0, -0.5]]
_FRAME = {"dose": [0.5, 2.0, 3.5], "age": [30.0, 45.0, 70.0], "site": ["north", "süd", "west"]}
NEW_ROWS = {
    "matrix": {"X": np.array(_MATRIX)},
    "sparse": {"X": sparse.csr_array(_MATRIX)},
    "offset": {"X": np.array(_MATRIX), "offset": np.array([0.0, 0.5, -1.0])},
    "frame": {"X": pd.DataFrame(_FRAME)},
    "unseen": {"X": pd.DataFrame(_FRAME | {"site": ["north", "süd", "unseen"]})},
    "gaps": {"X": pd.DataFrame(_FRAME | {"dose": [np.nan, 2.0, 3.5], "site": ["north", None, "west"]})},
    "exposed": {"X": pd.DataFrame(_FRAME | {"log_time": [0.0, 0.5, -1.0]})},
}
RECORD = {"dose": 2.0, "age": 45.0, "site": "north"}


def answers(fit, rows):
    """What a user can read off a fit, by name. A table gives one entry for each column."""
    if isinstance(fit, br.serving.Scorer):
        found = {"score": fit.score(**rows), "coef names": list(fit.coef), "coef": list(fit.coef.values())}
        found |= {"record": fit.score(RECORD)} if fit.named else {}
        return found | {name: getattr(fit, name) for name in ("intercept", "link", "classes", "needs_offset")}
    found = {"type": type(fit).__name__, "features": fit.feature_names, "predict": fit.predict(**rows)}
    found |= _columns("summary", fit.summary())
    if not hasattr(fit, "compare"):
        attributes = ("coef", "intercept", "objective", "optimality", "converged", "unique", "local")
        return found | {name: getattr(fit, name) for name in attributes} | {"prior": repr(fit.prior)}
    found |= {f"{kind} interval": fit.predict_interval(kind=kind, **rows) for kind in ("observation", "mean")}
    found |= _columns("compare", fit.compare().table) | {"inclusion": fit.inclusion}
    found |= {f"last draws of {name}": np.array(values)[:, -1] for name, values in fit.idata.posterior.items()}
    return found | ({} if fit.mode is None else {f"mode: {k}": v for k, v in answers(fit.mode, rows).items()})


def _columns(title, table):
    return {f"{title} rows": list(table.index)} | {f"{title}[{name}]": table[name].tolist() for name in table}


def _draws(model, draws=40, **options):
    return model.sample(draws, chains=2, seed=0, **options)


def _fits() -> Iterator[tuple[str, str, object]]:
    """The file's name, the key of its new rows, and the fit."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3)) * (rng.random((80, 3)) < 0.7)
    eta, offset = X @ [1.0, 0.0, -0.5], rng.normal(size=80) / 3
    y, counts = eta + rng.normal(size=80), rng.poisson(np.exp(eta + offset))
    table = pd.DataFrame({"dose": rng.uniform(0.2, 4, 80), "age": rng.uniform(20, 80, 80)})
    table["site"] = rng.choice(["north", "süd", "west"], 80)
    effect = np.log(table["dose"]) + (table["site"] == "north") - ((table["age"] - 50) / 30) ** 2
    response, cured = effect + rng.normal(size=80) / 2, np.where(effect > rng.logistic(size=80), "yes", "no")
    gaps = table.assign(dose=table["dose"].mask(table.index % 9 == 0), site=table["site"].mask(table.index % 7 == 1))
    terms, everything = "log(dose) + poly(age, 2) + site + dose:site", table.assign(y=response, cured=cured)

    yield "mode_laplace_sparse.nc", "sparse", br.Model(sparse.csr_array(X), y, br.Laplace(12.0)).map()
    prior = br.ElasticNet(0.2, 0.5, factor={"site": 2})
    model = br.Model.from_formula(f"cured ~ {terms}", everything, prior, "binomial", event="no", standardize=True)
    yield "mode_binomial_formula.nc", "unseen", model.map()
    exposed = table.assign(log_time=offset)
    visits = br.Model(exposed, counts, br.Gaussian(3.0), "poisson", offset="log_time", standardize=True)
    yield "mode_poisson_named_offset.nc", "exposed", visits.map()
    model = br.Model(gaps, response, br.Laplace(1.0), missing="indicate", standardize=True)
    yield "mode_indicated_gaps.nc", "gaps", model.map()
    yield (
        "scorer_binomial.json",
        "frame",
        br.Model(table, cured, br.Laplace(0.5), "binomial", standardize=True).map().scorer(),
    )
    poisson = br.Model(X, counts, br.Laplace(5.0), "poisson", offset=offset)
    yield "scorer_poisson_offset.json", "offset", poisson.map().scorer()

    yield "posterior_indicated_gaps.nc", "gaps", _draws(model)
    model = br.Model.from_formula(f"y ~ {terms}", everything, br.Laplace(br.Gamma(2, 1)), standardize=True)
    yield "posterior_formula.nc", "unseen", _draws(model)
    with mock.patch("bayesreg.sampling.storage.DRAWS_BYTES", 1):
        prior = br.ElasticNet(br.LogNormal(0, 1), 2.0, center=[0.5, 0, 0], factor=[1, 2, 0])
        yield "posterior_elastic_net_thinned.nc", "matrix", _draws(br.Model(X, y, prior, intercept=False), 200)
    model = br.Model(sparse.csr_array(X), y, br.Gaussian(scale=br.HalfStudentT(3, 1)), weights=1 + np.arange(80) % 3)
    yield "posterior_gaussian_sparse_approximate.nc", "sparse", _draws(model, method="approx")
    yield (
        "posterior_binomial.nc",
        "frame",
        _draws(br.Model(table, cured, br.Laplace(0.5), "binomial", standardize=True)),
    )
    yield "posterior_poisson_offset.nc", "offset", _draws(poisson)
    priors = {
        "bridge": br.Bridge(4.0, power=0.5),
        "max_norm": br.MaxNorm(10.0),
        "spike_slab": br.SpikeSlab(),
        "horseshoe": br.Horseshoe(expected_nonzero=1, slab_scale=2.0),
    }
    for name, prior in priors.items():
        yield f"posterior_{name}.nc", "matrix", (posterior := _draws(br.Model(X, y, prior)))
        if posterior.mode is not None:
            yield f"mode_{name}.nc", "matrix", posterior.mode


def write(folder, fits, ask):
    """The answers are those of each fit before it is saved."""
    folder.mkdir()
    lines = []
    for name, rows, fit in fits:
        fit.save(folder / name)
        expected = {"rows": rows, "answers": ask(fit, NEW_ROWS[rows])}
        lines.append(f"{json.dumps(name)}: {json.dumps(expected, default=lambda value: value.tolist())}")
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write(SAVED, _fits(), answers)
