"""Learning in steps, against one fit of all the rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes

import bayesreg as br
from bayesreg.estimators import BayesianClassifier, BayesianRegressor
from tests.families import test_whole
from tests.support import variants
from tests.support.command_line import fails, homes, succeeds
from tests.support.datasets import r_table

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")


def assert_alike(steps, whole, new, shift=0.3, ratio=0.15):
    first, second = (fit.predict_draws(new).reshape(fit.flat.draws, -1) for fit in (steps, whole))
    assert np.abs((first.mean(axis=0) - second.mean(axis=0)) / second.std(axis=0)).max() < shift
    np.testing.assert_allclose(first.std(axis=0), second.std(axis=0), rtol=ratio)


@pytest.mark.parametrize("family", ["gaussian", pytest.param("binomial", marks=pytest.mark.slow)])
def test_ten_updates_give_one_fit_s_answer(family):
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    arrests = r_table("carData", "Arrests")[:2200].eval("y = released == 'Yes'").drop(columns="released")
    rows = X.assign(y=y) if family == "gaussian" else pd.get_dummies(arrests, drop_first=True)
    first, *later = (rows.iloc[part] for part in np.array_split(np.arange(len(rows)), 11))
    post = br.Model(first, "y", family=family).sample(seed=0)
    for seed, part in enumerate(later):
        post = post.update(part, seed=seed)
    steps, whole = post.summary(), br.Model(rows, "y", family=family).sample(seed=0).summary()
    whole = whole.loc[steps.index]
    assert (np.abs(steps["mean"] - whole["mean"]) < 0.3 * whole["sd"]).all() and ("sigma" in steps.index) == (
        family == "gaussian"
    )
    np.testing.assert_allclose(steps["sd"], whole["sd"], rtol=0.15)
    assert "earlier rows, carried as a normal approximation" in repr(post)


def test_a_conjugate_fit_is_carried_exactly_and_forgetting_weighs_the_old_rows():
    rows, options = homes(60), {"prior": br.Gaussian(scale=500), "sigma": 100}
    first = br.Model(rows[:40], "price", **options).sample(seed=0)
    for forget in (1, 0.25):
        later = first.update(rows[40:].assign(note="unused"), forget=forget, seed=0)
        whole = br.Model(rows, "price", frequency=np.where(rows.index < 40, forget, 1), **options).map()
        np.testing.assert_allclose(later.mode.predict(rows), whole.predict(rows), rtol=1e-6)
        assert "carried exactly" in repr(later)


def model_and_rows(name):
    if name in variants.VARIANTS:
        return variants.VARIANTS[name].model, variants.table(name, 900)
    return lambda rows, prior: br.Model(rows, "y", prior, name), test_whole.table(name, 900)[0]


QUICK = ["multinomial", "ordinal", "inflated_poisson", "tweedie"]
OTHERS = [name for name in (*variants.VARIANTS, "negative_binomial", "gamma", "student_t") if name not in QUICK]


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in OTHERS)])
def test_each_family_goes_on_from_a_file_as_levels_come_and_go(name, tmp_path):
    (model, rows), prior = model_and_rows(name), br.Gaussian(scale=1)
    rows = rows[np.where(rows.index < 500, rows.g != "r", (rows.index < 750) | (rows.g != "p"))]
    model(rows.loc[:499], prior).sample(seed=0).save(tmp_path / "fit.nc")
    post = br.load(tmp_path / "fit.nc").update(rows.loc[500:749], seed=0).update(rows.loc[751:751], seed=0)
    post.save(tmp_path / "fit.nc")
    post, whole = br.load(tmp_path / "fit.nc").update(rows.loc[752:], seed=0), model(rows, prior).sample(seed=0)
    assert_alike(post, whole, rows[-6:], 0.5, 0.2)
    assert post.mode.converged and post.scales.keys() == whole.scales.keys()
    for key, draws in whole.scales.items():  # Student's df and sigma are correlated, and are carried apart.
        assert (
            abs(np.median(post.scales[key]) - np.median(draws)) < (1.5 if "df" in whole.scales else 0.6) * draws.std()
        )
    assert "earlier rows" in repr(pickle.loads(pickle.dumps(post))) and len(post.effects()) and str(post.compare())


def test_formulas_keep_their_knots_roles_and_left_side():
    rows = r_table("MASS", "epil").sample(frac=1, random_state=0).assign(n=2)
    formula, options = (
        "log(y + 1) ~ trt + s(age, k=6) + (1 | subject) + offset(log(base))",
        {"frequency": "n", "sigma": "~ s(lbase, k=5)"},
    )
    first = br.Model.from_formula(formula, rows[:180], **options).sample(seed=0)
    assert_alike(
        first.update(rows[180:], seed=0),
        br.Model.from_formula(formula, rows, **options).sample(seed=0),
        rows[:5],
        1,
        0.3,
    )


def test_trials_events_and_the_approximation_are_kept(rng):
    rows = pd.DataFrame({"x": rng.normal(size=400), "n": 9})
    rows["y"] = rng.binomial(9, 1 / (1 + np.exp(-rows.x)))
    first, whole = (
        br.Model(each, "y", family="binomial", trials="n").sample(method="approx") for each in (rows[:200], rows)
    )
    assert (later := first.update(rows[200:])).run.approximate
    assert_alike(later, whole, rows[:5])
    rows["y"] = np.where(rows.y > 4, "case", "control")
    first = br.Model(rows[["x", "y"]], "y", family="binomial", event="case").sample(seed=0)
    assert first.update(rows[rows.y == "case"][:30], seed=0).predict(rows).mean() > first.predict(rows).mean()


def test_what_is_carried_of_many_sparse_columns_holds_no_rows_and_does_not_grow(rng):
    effects = rng.normal(0, 0.5, (3, 400))

    def day(rows):
        levels = (400 * rng.random((rows, 3)) ** 3).astype(int)
        eta = effects[np.arange(3), levels].sum(axis=1) - 1
        return pd.DataFrame(levels.astype(str), columns=list("abc")).assign(y=rng.logistic(size=rows) < eta)

    days, new, sizes = [day(2500) for _ in range(4)], day(5000), []
    post = br.Model(days[0], "y", family="binomial").sample(method="approx")
    for rows in days[1:]:
        sizes.append((post := post.update(rows)).training.prior.precision.entries)
    whole = br.Model(pd.concat(days), "y", family="binomial").sample(method="approx")
    losses = [-np.log(np.abs(fit.predict(new) - ~new.y)).mean() for fit in (post, whole)]
    assert max(sizes) <= 200 * 201 / 2 and losses[0] < 1.01 * losses[1]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"forget": 0}, ValueError, "forget=0 must be above 0"),
        ({"family": "poisson"}, TypeError, "keeps the model as it is, so it has no 'family'"),
        ({"y": None}, ValueError, "update needs y"),
        ({"offset": None}, ValueError, "needs offset= too"),
        ({"X": homes().drop(columns="area")}, ValueError, "no column 'area'"),
        ({"X": np.ones((40, 5))}, TypeError, "X must be one"),
    ],
)
def test_mistakes_are_named(change, error, message):
    rows = homes()
    post = br.Model(rows.drop(columns="price"), np.log(rows.price), offset=np.zeros(40)).sample(seed=0)
    with pytest.raises(error, match=message):
        post.update(**{"X": rows, "y": np.log(rows.price), "offset": 0} | change)


def test_partial_fit():
    rows = homes(200)
    X, y, stepped = rows.drop(columns="price"), rows.price, BayesianRegressor()
    for part in np.array_split(np.arange(200), 3):
        stepped.partial_fit(X.iloc[part], y.iloc[part])
    assert np.abs(stepped.predict(X) - BayesianRegressor().fit(X, y).predict(X)).max() < 20
    assert not hasattr(BayesianRegressor(inference="mode"), "partial_fit")


@pytest.mark.parametrize("classes", [2, 3])
def test_partial_fit_loses_no_rows_while_a_class_is_absent(classes):
    rows = test_whole.table("multinomial", 400)[0]
    X, y = rows.drop(columns="y"), rows.y.replace("tram", "tram" if classes == 3 else "bus")
    parts, stepped = (
        [np.flatnonzero(y[:100] != "car"), np.flatnonzero(y[:100] == "car"), np.arange(100, 400)],
        BayesianClassifier(),
    )
    for part in parts:
        assert stepped.partial_fit(X.iloc[part], y.iloc[part], np.unique(y)).predict_proba(X).shape == (400, classes)
    assert np.abs(stepped.predict_proba(X) - BayesianClassifier().fit(X, y).predict_proba(X)).max() < 0.06
    with pytest.raises(ValueError, match="give all the classes="):
        stepped.partial_fit(X[:2], ["car", "ferry"])


@pytest.mark.usefixtures("in_tmp_path")
def test_the_command_line_updates_in_place_and_a_failure_loses_nothing(tmp_path):
    rows = homes(120).assign(years=np.arange(120) % 3 + 1.0)
    rows = rows.assign(visits=np.random.default_rng(0).poisson(rows.years * rows.rooms)).drop(columns="price")
    rows[:80].to_csv("first.csv", index=False)
    rows[80:].rename(columns=str.upper).to_csv("today.csv", index=False, sep=";", decimal=",")
    rows[80:].assign(visits=np.nan).to_csv("blank.csv", index=False)
    succeeds("fit", "first.csv", "--target", "visits", "--exposure", "years", "--out", "out")
    before, first = (tmp_path / "out/model.nc").read_bytes(), br.load("out/model.nc")
    assert (
        "--missing drop" in fails("update", "out", "blank.csv") and (tmp_path / "out/model.nc").read_bytes() == before
    )
    assert "80 earlier rows" in succeeds("update", "out/model.nc", "today.csv", "--forget", "0.9")[0]
    expected = first.update(rows[80:], forget=0.9, offset=np.log(rows.years[80:]), seed=0)
    np.testing.assert_allclose(br.load("out/model.nc").mode.coef, expected.mode.coef, atol=1e-6)
    succeeds("update", "out", "today.csv", "--out", "third.nc")
    assert "years" not in succeeds("predict", "third.nc", "today.csv")[0]


@pytest.mark.parametrize("spelling", ["North", "north.", "ｎorth"])
def test_a_new_level_that_respells_an_old_one_is_pointed_out(spelling, rng):
    rows = pd.DataFrame({"side": np.resize(["north", "south"], 40), "y": rng.normal(size=40)})
    post = br.Model(rows, "y", br.Gaussian(1.0)).sample(seed=0)
    with pytest.warns(br.ModelWarning, match=r"is the fit's 'side\[north\]'"):
        post.update(rows.replace({"north": spelling}), seed=0)
