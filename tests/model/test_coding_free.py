"""What a difference, a bound or a smooth term means does not depend on how the categories and columns are coded."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.optimize import isotonic_regression, minimize

import bayesreg as br
from bayesreg.inputs.terms import common_order

pytestmark = pytest.mark.filterwarnings("error::bayesreg.ModelWarning")
DOSES = ["none", "low", "medium", "high"]
RISING = br.Differences(br.Flat(lower=0))
CODES = np.repeat(np.arange(4), 20)


def doses(kind):
    text, y = np.array(DOSES)[CODES], CODES * 1.0
    if kind == "enum":
        return pl.DataFrame({"dose": pl.Series(text, dtype=pl.Enum(DOSES)), "y": y})
    if kind == "arrow":
        return pa.table({"dose": pa.DictionaryArray.from_arrays(CODES, DOSES, ordered=True), "y": y})
    columns = {"cut": pd.cut(CODES * 5 + 1, [0, 5, 10, 15, 100]), "numbers": np.array([-2, 5, 10, 100])[CODES]}
    dose = columns.get(kind, pd.Categorical(text, ["unused", *DOSES], ordered=kind == "ordered"))
    frame = pd.DataFrame({"dose": dose, "y": y})
    return pa.Table.from_pandas(frame) if kind == "converted" else frame


@pytest.mark.parametrize("kind", ["ordered", "listed", "cut", "enum", "arrow", "converted", "numbers"])
def test_differences_follow_the_declared_order(kind, tmp_path):
    frame = doses(kind)
    mode = br.Model.from_formula("y ~ C(dose)", frame, br.Differences(br.Laplace(2, lower=0))).map()
    assert mode.intercept + mode.coef == pytest.approx([0.1, 1, 2, 2.9])
    mode.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert loaded.feature_names == mode.feature_names
    assert loaded.predict(frame) == pytest.approx(np.array([0.1, 1, 2, 2.9])[CODES])


def test_an_order_that_is_only_an_accident_is_not_followed():
    text, y = ["10", "9", "b", "a"] * 2, np.arange(8.0)
    frames = [
        pd.DataFrame({"g": pd.Series(text).astype("category")}),
        pl.DataFrame({"g": pl.Series(text, dtype=pl.Categorical)}),
        pa.table({"g": pa.array(text).dictionary_encode()}),
    ]
    for frame in frames:
        assert br.Model(frame, y, br.Gaussian(1)).map().feature_names == ("g[9]", "g[10]", "g[a]", "g[b]")


def test_the_declared_order_sets_the_first_level_and_interactions():
    frame = doses("ordered").assign(g=["b", "a"] * 40)
    names = br.Model.from_formula("y ~ dose + g:dose", frame, br.Gaussian(1), reference={"g": "a"}).map().feature_names
    assert names == (*(f"dose[{dose}]" for dose in DOSES), *(f"g[b]:dose[{dose}]" for dose in DOSES))
    mode = br.Model(frame[["dose", "y"]], "y", br.Flat(), reference="first").map()
    assert mode.feature_names == ("dose[low]", "dose[medium]", "dose[high]")
    assert mode.coef == pytest.approx([1, 2, 3])


def test_a_later_level_takes_its_declared_place():
    frame = doses("ordered")
    first = br.Model(frame[CODES != 1], "y", br.Gaussian(1)).map()
    assert br.Model(frame, "y", first.as_prior()).map().feature_names == tuple(f"dose[{dose}]" for dose in DOSES)


@pytest.mark.parametrize("parts_list_all", [True, False])
def test_the_declared_order_is_kept_on_dask(parts_list_all):
    dd = pytest.importorskip("dask.dataframe")
    frame = doses("ordered")
    parts = [frame[:30], frame[30:50], frame[50:]]
    if not parts_list_all:
        parts = [part.assign(dose=part["dose"].cat.remove_unused_categories()) for part in parts]
    mode = br.Model(dd.from_map(lambda k: parts[k], range(3), enforce_metadata=False), "y", br.Gaussian(1)).map()
    assert mode.feature_names == tuple(f"dose[{dose}]" for dose in DOSES)
    assert mode.coef == pytest.approx(br.Model(frame, "y", br.Gaussian(1)).map().coef)


def grades():
    counts = [10, 10, 20, 10]
    return pd.DataFrame({"grade": np.repeat([1, 2, 3, 4], counts), "y": np.repeat([1.0, 3, 0, 4], counts)})


@pytest.mark.parametrize("reference", [None, 1, 2, 3, 4])
@pytest.mark.parametrize("standardize", [None, True])
def test_an_isotonic_fit_keeps_its_reference_in_the_chain(reference, standardize):
    options = {"reference": reference and {"grade": reference}, "standardize": standardize}
    mode = br.Model.from_formula("y ~ C(grade)", grades(), RISING, **options).map()
    assert mode.predict(pd.DataFrame({"grade": [1, 2, 3, 4]})) == pytest.approx([1, 1, 1, 4])
    assert f"grade[{reference or 3}]" not in mode.feature_names


@pytest.mark.parametrize("prior", [br.Laplace(6), br.Gaussian(6), br.Laplace(6, factor=[1, 2, 0])], ids=repr)
@pytest.mark.parametrize("order", [1, 2])
def test_no_reference_changes_a_fit_under_differences(prior, order):
    prior = br.Differences(prior.take(np.arange(4 - order)), order=order)
    full = br.Model.from_formula("y ~ C(grade)", grades(), prior).map()
    for level in (1, 3, 4):
        mode = br.Model.from_formula("y ~ C(grade)", grades(), prior, reference={"grade": level}).map()
        assert mode.predict(grades()) == pytest.approx(full.predict(grades()))
        assert mode.objective == pytest.approx(full.objective)
        assert mode.prior.penalty(mode.coef) == pytest.approx(full.prior.penalty(full.coef))


def test_the_posterior_of_differences_is_the_same_from_any_reference():
    prior, new = br.Differences(br.Gaussian(scale=0.5)), pd.DataFrame({"grade": [1, 2, 3, 4]})
    with pytest.warns(br.ModelWarning, match="exactly 0"):  # The table has no noise at all.
        post = br.Model.from_formula("y ~ C(grade)", grades(), prior, reference={"grade": 2}, sigma=2).sample(seed=0)
    differences = np.diff(np.eye(4), axis=0)
    covariance = np.linalg.inv(np.diag([10, 10, 20, 10]) / 4 + differences.T @ differences / 0.25)
    error = np.sqrt(np.diag(covariance) / post.summary()["ess_bulk"].min())
    assert (abs(post.predict(new) - covariance @ [10, 30, 0, 40] / 4) < 4 * error).all()


def test_standardising_leaves_an_isotonic_fit_of_dummies_as_it_is():
    X, y = pd.get_dummies(grades()["grade"]).to_numpy(float), grades()["y"]
    mode = br.Model(X, y, RISING, standardize=True).map()
    assert mode.predict(np.eye(4)) == pytest.approx([1, 1, 1, 4])


def two_factors():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"dose": pd.Categorical(np.tile(DOSES, 30), DOSES), "g": np.repeat(list("abc"), 40)})
    means = np.array([[1, 3, 0, 4], [5, 2, 2, 6], [0, 1, 3, 2.0]])
    return frame.assign(x=rng.normal(size=120), y=means[np.repeat(range(3), 40), np.tile(range(4), 30)]), means


@pytest.mark.parametrize("reference", [None, "first", {"dose": "medium", "g": "c"}])
def test_each_category_and_each_group_has_its_own_chain(reference):
    frame, means = two_factors()
    mode = br.Model.from_formula("y ~ dose + g", frame, RISING, reference=reference).map()
    by_dose, by_g = (isotonic_regression(means.mean(axis=axis)).x for axis in (0, 1))
    expected = by_g[:, None] + by_dose - means.mean()
    assert mode.predict(frame).reshape(3, 10, 4)[:, 0] == pytest.approx(expected)
    prior = br.Blocks({"g:dose": RISING}, br.Flat())
    mode = br.Model.from_formula("y ~ g + g:dose", frame, prior, reference=reference).map()
    expected = np.array([isotonic_regression(own).x for own in means])
    assert mode.predict(frame).reshape(3, 10, 4)[:, 0] == pytest.approx(expected)


def test_a_chain_that_a_reference_would_remove_is_refused():
    with pytest.raises(ValueError, match=r"write g \+ g:dose"):
        br.Model.from_formula("y ~ g * dose", two_factors()[0], br.Blocks({"g:dose": RISING}, br.Flat()))


def test_slopes_are_chained_whatever_carries_their_level():
    frame, _ = two_factors()
    frame["y"] *= frame["x"]
    prior = br.Blocks({"x:dose": br.Differences(br.Laplace(5))}, br.Flat())
    alone = br.Model.from_formula("y ~ x:dose", frame, prior).map()
    for reference in (None, {"dose": "medium"}):
        mode = br.Model.from_formula("y ~ x + x:dose", frame, prior, reference=reference).map()
        assert mode.predict(frame) == pytest.approx(alone.predict(frame))


@pytest.mark.parametrize("reference", [None, "none", "medium"])
def test_a_key_that_lists_levels_gives_their_order(reference):
    frame = doses("ordered").astype({"dose": str})
    prior = br.Blocks({tuple(f"dose[{dose}]" for dose in DOSES): br.Differences(br.Laplace(2, lower=0))})
    mode = br.Model(frame, "y", prior, reference=reference and {"dose": reference}).map()
    assert mode.predict(frame) == pytest.approx(np.array([0.1, 1, 2, 2.9])[CODES])


@pytest.mark.parametrize("prior", [RISING, br.Differences(br.Laplace(1e-9, lower=0))], ids=repr)
def test_gaps_are_not_the_highest_level(prior):
    frame = doses("ordered")
    frame.loc[:4, ["dose", "y"]] = np.nan, -3.0
    assert br.Model(frame, "y", prior, missing="indicate").map().predict(frame) == pytest.approx(frame["y"], abs=1e-6)


def test_a_monotone_spline_is_monotone_from_its_start():
    frame = pd.DataFrame({"x": np.linspace(0, 1, 100)}).eval("y = (x - 0.3) ** 2")
    fits = [
        br.Model.from_formula(f"y ~ {basis}", frame, RISING).map().predict(frame)
        for basis in ("bs(x, df=6)", "bs(x, df=7, include_intercept=True)")
    ]
    assert np.diff(fits[0]).min() > -1e-12
    assert fits[0] == pytest.approx(fits[1])


def arms():
    frame = pd.DataFrame({"arm": ["drug"] * 30 + ["placebo"] * 20, "x": np.tile([-1.0, 1], 25)})
    return frame.assign(y=-1.0 * (frame["arm"] == "drug") - frame["x"])


@pytest.mark.parametrize(
    ("formula", "prior"),
    [
        ("y ~ arm", br.Laplace(0.1, lower={"arm[drug]": 0})),
        ("y ~ arm", br.Flat(lower={"arm[drug]": 0})),
        ("y ~ arm + x", br.Gaussian(0.1, lower=0)),
        ("y ~ arm + x", br.Blocks({"arm": br.Flat(lower=0)}, br.Flat())),
        ("y ~ x + x:arm", br.Laplace(0.1, lower={"x": 0})),
        ("y ~ x + x:arm", br.Laplace(0.1, lower={"x:arm[drug]": 0, "x": 0})),
    ],
)
def test_a_bound_that_other_levels_could_take_up_needs_a_reference(formula, prior):
    with pytest.raises(ValueError, match="reference={'arm': "):
        br.Model.from_formula(formula, arms(), prior)
    mode = br.Model.from_formula(formula, arms(), prior, reference={"arm": "placebo"}).map()
    before = arms().assign(arm="placebo")
    after = before.assign(x=before["x"] + 1) if "x:" in formula else before.assign(arm="drug")
    assert mode.predict(after) == pytest.approx(mode.predict(before))


def test_bounds_that_need_no_reference():
    assert br.Model.from_formula("y ~ arm + x", arms(), br.Laplace(0.1, lower={"x": 0})).map().coef[-1] == 0
    assert br.Model.from_formula("y ~ arm - 1", arms(), br.Flat(lower=-0.5)).map().coef == pytest.approx([-0.5, 0])
    with pytest.raises(ValueError, match="it is a reference level"):
        br.Model(arms(), "y", br.Flat(lower={"arm[drug]": 0}), reference={"arm": "drug"})


@pytest.mark.parametrize("prior", [br.Flat(), br.Gaussian(1e-6)], ids=repr)
@pytest.mark.parametrize("terms", ["c + s(z)", "s(z) + c", "a + b + d + s(z)"])
def test_a_curve_is_centred_where_levels_can_carry_the_intercept(terms, prior):
    codes, z = np.tile(range(3), 40), np.repeat(np.linspace(-1, 1, 40), 3)
    frame = pd.DataFrame(np.eye(3)[codes], columns=list("abd")).assign(c=np.array(list("abd"))[codes], z=z)
    prior = br.Blocks({"s(z)": br.Differences(br.Gaussian(1), order=2)}, prior)
    mode = br.Model.from_formula(f"y ~ {terms} - 1", frame.assign(y=10 + codes + np.sin(3 * z)), prior).map()
    levels = [not name.startswith("s(") for name in mode.feature_names]
    assert mode.coef[levels] == pytest.approx([10, 11, 12], abs=1e-4)
    assert mode.unique


def test_a_curve_alone_carries_the_level():
    frame = pd.DataFrame({"z": np.linspace(0, 1, 50)}).eval("y = 10 + z")
    mode = br.Model.from_formula("y ~ s(z) - 1", frame, br.Blocks({"s(z)": br.Differences(br.Gaussian(1), order=2)}))
    assert mode.map().predict(frame) == pytest.approx(frame["y"])


def years():
    rng, year = np.random.default_rng(0), np.repeat(np.arange(10), 8)
    frame = pd.DataFrame({"year": year, "f": ["u", "v"] * 40, "a": rng.uniform(1, 2, 80)})
    return frame.assign(y=0.5 * year + rng.normal(size=10)[year] + rng.normal(size=80))


@pytest.mark.parametrize(
    ("effect", "remedy"),
    [
        ("(0 + C(a > 1.5) | year)", "write I\\(x == 'level'\\) for each"),
        ("(0 + poly(a, 2) || year)", r"\(0 \+ x \+ I\(x\*\*2\) \|\| year\)"),
        ("(bs(a, df=4) || year)", "4 slopes in each group"),
    ],
)
def test_random_effects_that_would_share_one_variance_are_refused(effect, remedy):
    with pytest.raises(ValueError, match=remedy):
        br.Model.from_formula(f"y ~ {effect}", years())


@pytest.mark.parametrize("key", ["(1 | year)", "C(year)"])
def test_a_number_may_also_be_a_set_of_groups(key):
    frame, prior = years(), br.Blocks({key: br.Gaussian(2)}, br.Flat())
    mode = br.Model.from_formula("y ~ year + (1 | year)", frame, prior).map()
    X = np.column_stack([np.ones(80), frame["year"], np.eye(10)[frame["year"]]])
    expected = np.linalg.solve(X.T @ X + np.diag([0, 0] + [2] * 10), X.T @ frame["y"])
    assert np.append(mode.intercept, mode.coef) == pytest.approx(expected)
    assert mode.predict(frame) == pytest.approx(X @ expected)
    with pytest.raises(ValueError, match="both an ordinary term and a random effect"):
        br.Model.from_formula("y ~ f + (1 | f)", frame)


@pytest.mark.parametrize(
    "formula",
    ["y ~ s({a}, k=5)", "log({a}) ~ y", "y ~ {a} + I({a}**2)", "y ~ C({year}):log({a})", "y ~ {year} + (1 | {year})"],
)
def test_a_column_may_have_the_name_of_a_keyword(formula):
    frame, renamed = years(), years().rename(columns={"a": "yield", "year": "class"})
    plain = br.Model.from_formula(formula.format(a="a", year="year"), frame, br.Gaussian(1)).map()
    odd = br.Model.from_formula(formula.format(a="`yield`", year="`class`"), renamed, br.Gaussian(1)).map()
    assert odd.predict(renamed) == pytest.approx(plain.predict(frame))
    assert not any("column" in name for name in odd.feature_names)


def test_a_bound_stops_a_coefficient_that_separates():
    x = np.linspace(-1, 1, 20)
    X, y = x[:, None], x > 0
    assert br.Model(X, y, br.Flat(upper=5), "binomial").map().coef == [5]
    assert br.Model(-X, y, br.Flat(lower=-5), "binomial").map().coef == [-5]
    assert br.Model(X, 2 - x, br.Flat(upper=5), "cox", status=np.ones(20)).map().coef == [5]
    assert br.Model(X > 0, 3 * y, br.Flat(upper=5), "poisson").map().coef == [5]
    for columns, prior in [(X, br.Flat(lower=0)), (np.hstack([X, X]), br.Flat(upper=[5, None]))]:
        with pytest.raises(ValueError, match="no optimum"):
            br.Model(columns, y, prior, "binomial").map()


def test_a_bound_stops_separation_on_dask():
    da, x = pytest.importorskip("dask.array"), np.linspace(-1, 1, 20)
    X, y = da.from_array(x[:, None], chunks=(10, 1)), da.from_array((x > 0) * 1.0, chunks=10)
    assert br.Model(X, y, br.Flat(upper=5), "binomial").map().coef == [5]
    with pytest.raises(ValueError, match="no optimum"):
        br.Model(X, y, br.Flat(lower=-5), "binomial").map()


def test_monotone_risks_exist_though_a_middle_level_has_no_events():
    frame = doses("ordered").assign(y=(np.tile(range(20), 4) < np.array([4, 0, 8, 12])[CODES]) * 1)
    mode = br.Model(frame, "y", RISING, "binomial").map()
    assert mode.predict(frame)[::20] == pytest.approx([0.1, 0.1, 0.4, 0.6])


@pytest.mark.parametrize("seed", range(3))
def test_a_multinomial_under_the_max_norm_has_one_answer(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 5)) * (rng.random((150, 5)) < 0.5)
    y = np.argmax(X @ rng.normal(size=(5, 3)) + rng.gumbel(size=(150, 3)), axis=1)
    dense, thin = (br.Model(own, y, br.MaxNorm(3), "multinomial").map() for own in (X, sparse.csr_array(X)))
    assert dense.unique and dense.converged
    assert thin.coef == pytest.approx(dense.coef, abs=1e-6)
    bound = abs(dense.coef).max()
    for own in dense.coef.T:
        room = [(-bound - own.min() - 1e-12, bound - own.max() + 1e-12)]
        assert minimize(lambda t, own=own: np.sum((own + t) ** 2), [0.0], bounds=room).x == pytest.approx(0, abs=1e-6)


def test_levels_under_the_max_norm_have_one_answer():
    frame, _ = two_factors()
    frame["y"] += 9 * frame["x"]
    modes = [br.Model.from_formula("y ~ x + dose * g", own, br.MaxNorm(5)).map() for own in (frame, frame[::-1])]
    X = np.column_stack([frame["x"], modes[0].training.encoding.read(frame)[0][:, 1:]])
    assert modes[0].coef == pytest.approx(modes[1].coef, abs=1e-6)
    levels = X[:, 1:] - X[:, 1:].mean(axis=0)
    assert modes[0].coef[1:] == pytest.approx(np.linalg.pinv(levels) @ levels @ modes[0].coef[1:], abs=1e-6)


def test_columns_named_as_parameters_keep_their_names(tmp_path):
    rng = np.random.default_rng(0)
    names = ["sigma", "l1", "intercept", "(intercept)"]
    frame = pd.DataFrame(rng.normal(size=(60, 4)), columns=names)
    post = br.Model(frame, frame["l1"].to_numpy() + rng.normal(size=60), br.Laplace()).sample(seed=0)
    post.save(tmp_path / "fit.nc")
    for fit in (post, br.load(tmp_path / "fit.nc")):
        assert list(fit.summary().index) == ["((intercept))", *names, "(sigma)", "(l1)"]
        assert list(fit.mode.summary().index) == ["((intercept))", *names]
        assert fit.summary().loc["(sigma)", "mean"] == pytest.approx(float(fit.idata.posterior["sigma"].mean()))
        assert all(name in str(fit.compare()) for name in ("((intercept))", "(sigma)", "(l1)"))


@pytest.mark.parametrize(
    "parts, merged", [(["cb", "ba"], "cba"), (["da", "c", "db"], "cdab"), (["ab", "ba"], ""), (["ab", "bc"], "")]
)
def test_the_orders_of_a_table_s_parts_are_merged(parts, merged):
    assert common_order(map(tuple, parts)) == tuple(merged)
