"""Dask data frames give what the same table gives in memory."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesreg as br
from bayesreg.guards.arguments import seed_sequence
from bayesreg.partitioned import rows as partitioned
from bayesreg.partitioned.folds import folds_of, in_step
from tests.model.test_dask import assert_same, one_thread, passes  # noqa: F401

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")

CUTS = [0, 150, 150, 400, 401, 600]  # One part is empty, and one has a single row.


def visits(rows=600):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.uniform(20, 80, rows), "member": rng.random(rows) < 0.4})
    frame["town"] = rng.choice(["east", "north", "west"], rows, p=[0.2, 0.5, 0.3])
    frame["shop"] = [f"s{k}" for k in rng.integers(0, 30, rows)]
    frame.loc[rows - 20 :, "town"] = "south"  # Only the last part has it.
    eta = (frame["age"] - 50) / 30 + (frame["town"] == "west") - 0.5 * frame["member"]
    frame["spent"], frame["calls"] = eta + rng.normal(size=rows), rng.poisson(np.exp(eta))
    frame["bought"] = np.where(eta + rng.logistic(size=rows) > 0, "yes", "no")
    return frame.assign(w=rng.integers(0, 3, rows), shift=rng.normal(0, 0.1, rows))


def in_parts(frame, change=lambda k, part: part):
    parts = [change(k, frame[start:stop]) for k, (start, stop) in enumerate(zip(CUTS, CUTS[1:], strict=False))]
    text = dict.fromkeys(frame.select_dtypes(exclude=["number", "bool", "category"]), "string")
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed([dask.delayed(part.copy)() for part in parts], frame[:0].astype(text), verify_meta=False)


FRAME = visits()
FEATURES = ["age", "member", "town", "shop"]
RESPONSES = {"gaussian": "spent", "binomial": "bought", "poisson": "calls"}
RIDGE = br.Gaussian(3.0)


def both(make, frame=FRAME):
    return make(in_parts(frame)), make(frame)


@pytest.mark.parametrize("family", RESPONSES)
def test_a_frame_gives_the_same_mode_effects_and_predictions(family):
    frame, options = FRAME[[*FEATURES, RESPONSES[family], "w", "shift"]], {"weights": "w", "offset": "shift"}
    prior = br.ElasticNet(2.0, 0.5, factor={"member": 0})
    ours, theirs = both(
        lambda X: br.Model(X, RESPONSES[family], prior, family, standardize=True, **options).map(), frame
    )
    assert ours.feature_names == theirs.feature_names and "town[south]" in ours.feature_names
    assert_same(ours, theirs)
    pd.testing.assert_frame_equal(ours.effects(scale="response"), theirs.effects(scale="response"), atol=1e-6)
    later = dd.from_pandas(frame.assign(k=range(len(frame))), npartitions=4).query(f"k > {len(frame) // 3}")
    assert_allclose(ours.predict(later).compute(), theirs.predict(frame[len(frame) // 3 + 1 :]), atol=1e-6)


@pytest.mark.parametrize(
    ("formula", "prior", "options"),
    [
        ("bought ~ log(age) * town + C(w)", RIDGE, {}),
        ("I(spent > 0) ~ town:member + scale(age, center=50, scale=10)", RIDGE, {"reference": {"town": "west"}}),
        ("bought ~ town + age + (1 | shop)", br.Blocks({"shop": RIDGE}, br.Flat()), {}),
        ("bought ~ . - calls - spent", br.Laplace(2.0), {"standardize": True, "event": "no"}),
    ],
)
def test_formulas_give_the_same(formula, prior, options):
    ours, theirs = both(lambda X: br.Model.from_formula(formula, X, prior, "binomial", **options).map())
    assert ours.feature_names == theirs.feature_names
    assert_same(ours, theirs, 1e-6)
    for scale in ("link", "response"):
        pd.testing.assert_frame_equal(ours.effects(scale=scale), theirs.effects(scale=scale), atol=1e-5)


@pytest.mark.parametrize("missing", ["drop", "indicate"])
def test_gaps_are_treated_alike_even_where_a_part_has_nothing_else(missing):
    frame = FRAME[[*FEATURES, "spent"]].copy()
    frame.loc[:149, "age"], frame.loc[400:420, "town"] = np.nan, None
    with warnings.catch_warnings(record=True, action="always") as said:
        ours, theirs = both(lambda X: br.Model(X, "spent", RIDGE, missing=missing).map(), frame)
    assert ours.feature_names == theirs.feature_names
    assert_same(ours, theirs)
    assert sum("Dropped 171 of 600 rows" in str(each.message) for each in said) == 2 * (missing == "drop")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda part: part.drop(columns="town"), "no column 'town'"),
        (lambda part: part.assign(extra=1), "a column 'extra'"),
        (lambda part: part.assign(age="old"), "'age' must hold numbers"),
        (
            lambda part: part.assign(age=part["age"].mask(part.index == 153)),
            r"'age' has 1 missing value \(first in row 3",
        ),
        (lambda part: part.assign(calls=-1), r"y\[0\] is -1"),
    ],
)
def test_a_partition_that_differs_is_named(change, message):
    X = in_parts(FRAME[[*FEATURES, "calls"]], lambda k, part: change(part) if k == 2 else part)
    with pytest.raises((TypeError, ValueError), match=f"in partition 2, .*{message}"):
        br.Model(X, "calls", RIDGE, "poisson")


def test_types_that_differ_harmlessly_give_the_right_answer():
    frame = FRAME[["w", "town", "spent"]]
    X = in_parts(frame, lambda k, part: part.astype({"w": float, "town": "category"}).iloc[:, ::-1] if k % 2 else part)
    assert_same(br.Model(X, "spent", RIDGE).map(), br.Model(frame, "spent", RIDGE).map())


def test_what_cannot_work_says_why():
    X = in_parts(FRAME)
    with pytest.raises(TypeError, match="y must be the name"):
        br.Model(X, FRAME["spent"])
    with pytest.raises(ValueError, match=r"'poly\(age, 2\)' learns constants.*raw=True"):
        br.Model.from_formula("spent ~ poly(age, 2)", dd.from_pandas(FRAME, npartitions=3))
    with pytest.raises(ValueError, match="no rows"):
        br.Model(X[X["age"] < 0], "spent")
    model = br.Model.from_formula("bought ~ age", X, RIDGE, "binomial")
    for options in ({"groups": "shop"}, {"scoring": "auc"}, {"folds": [([0], [1]), ([1], [0])]}):
        with pytest.raises(ValueError, match="needs the rows in memory"):
            model.cv(**options)


def test_suspect_columns_are_warned_of():
    with pytest.warns(br.ModelWarning, match="'id'"):
        br.Model(in_parts(FRAME[["age", "spent"]].assign(id=np.arange(600))), "spent", RIDGE)


def test_the_checks_find_what_they_find_in_memory(tmp_path):
    frame = FRAME.assign(spent=FRAME["spent"] + ((FRAME["age"] - 50) / 12) ** 2)
    with pytest.warns(br.ModelWarning, match="age"):
        ours, theirs = both(
            lambda X: br.Model.from_formula("spent ~ age + town", X, RIDGE).sample(method="approx"), frame
        )
    assert_allclose(ours.check().table["figure"], theirs.check().table["figure"].drop("width by cluster"), rtol=0.02)
    assert "'age'" in ours.check().problems[0]
    assert_allclose(ours.unpenalised.coef, theirs.unpenalised.coef, atol=1e-7)
    ours.save(tmp_path / "fit.nc")
    assert br.load(tmp_path / "fit.nc").check().problems == ours.check().problems
    assert_allclose(pickle.loads(pickle.dumps(ours)).predict(frame), ours.predict(frame))


def test_a_sample_is_bounded_and_the_same_for_any_partitioning(monkeypatch):
    monkeypatch.setattr(partitioned, "_SAMPLED_ROWS", 50)
    monkeypatch.setattr(partitioned, "_FEWEST_SAMPLED", 50)
    tables = in_parts(FRAME), dd.from_pandas(FRAME, npartitions=7)
    a, b = (br.Model.from_formula("spent ~ age:town", X, RIDGE, weights="w").specification.data.sample for X in tables)
    assert a.y.size == 50 and np.array_equal(a.places, b.places)
    assert_allclose(a.y, FRAME["spent"][a.places])
    codes, names = a.held.levels("town")
    assert np.array(names)[codes].tolist() == FRAME["town"][a.places].tolist()


@pytest.mark.parametrize("case", ["gaussian", "binomial", "rates"])
def test_cv_equals_that_in_memory_on_the_same_folds_which_share_their_passes(case, passes):  # noqa: F811
    frame = FRAME.assign(exposure=1.5 + FRAME["w"], rate=FRAME["calls"] / (1.5 + FRAME["w"]))
    response, family, weights = (RESPONSES[case], case, None) if case in RESPONSES else ("rate", "poisson", "exposure")
    formula, grid = f"{response} ~ age + member + town", [30.0, 8.0, 2.0]
    model, memory = both(
        lambda X: br.Model.from_formula(formula, X, br.Laplace(1), family, standardize=True, weights=weights), frame
    )
    data, entropy = memory.specification.data, seed_sequence(3).generate_state(4).tolist()
    parts = [(data.take(np.arange(start, stop)), start) for start, stop in zip(CUTS, CUTS[1:], strict=False)]
    fold = np.concatenate([folds_of(5, entropy, *part) for part in parts if part[0].y.size])
    expected = memory.cv([(fold != k, fold == k) for k in range(5)], strengths=grid)
    before = len(passes)
    model.path(grid)
    alone, found = len(passes) - before, model.cv(5, strengths=grid, seed=3)
    assert len(passes) - before - alone <= 2 * alone + 10  # The folds' passes, and then those of all the rows.
    assert_allclose(found.fold_error, expected.fold_error, rtol=1e-5)
    assert_allclose(found.error, expected.error, rtol=1e-3)  # Here a fold counts by its size, however slightly.
    assert_allclose(found.se, expected.se, rtol=0.03)
    assert found.best_strength == expected.best_strength


@pytest.mark.parametrize("failing", ["job", "pass"])
def test_jobs_in_step_all_end_when_anything_fails(failing):
    def job(ask):
        return [ask(1) for _ in range(1000)]

    def bad_job(ask):
        return ask(1) / 0

    def serve(requests):
        if failing == "pass":
            raise KeyboardInterrupt
        return requests

    with pytest.raises(ZeroDivisionError if failing == "job" else KeyboardInterrupt):
        in_step([job, bad_job, job], serve)
