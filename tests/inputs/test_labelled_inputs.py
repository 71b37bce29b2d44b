"""What carries labels is matched by them, and what is marked missing stays missing, in every kind of table."""

import warnings
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import bayesreg as br

pytestmark = pytest.mark.filterwarnings("error::bayesreg.ModelWarning")
RIDGE = br.Gaussian(1.0)
_rng = np.random.default_rng(0)
X = pd.DataFrame(_rng.normal(size=(60, 2)), columns=["x", "z"], index=[f"p{i}" for i in range(60)])
Y = 2 * X["x"] - X["z"] + _rng.normal(size=60)
WEIGHTS, OFFSET = pd.Series(_rng.integers(1, 4, 60), X.index), pd.Series(_rng.normal(size=60), X.index)
LEVELS = _rng.choice(["a", "b", "c"], 60).tolist()


def fit(X, y, **options):
    return br.Model(X, y, options.pop("prior", RIDGE), **options).map()


def shuffled(values, seed):
    return values.sample(frac=1, random_state=seed)


@pytest.mark.parametrize("kind", [pd.Series.copy, pd.Series.to_frame, xr.DataArray.from_series])
def test_rows_are_matched_by_label(kind):
    expected = fit(X.to_numpy(), Y.to_numpy(), weights=WEIGHTS.to_numpy(), offset=OFFSET.to_numpy())
    y, weights, offset = (kind(shuffled(values, seed)) for seed, values in enumerate((Y, WEIGHTS, OFFSET)))
    modes = [
        fit(shuffled(X, 9), y, weights=weights, offset=offset),
        fit(X.to_numpy(), Y, weights=weights, offset=offset),
        br.Model.from_formula("y ~ .", X.assign(y=Y), RIDGE, weights=weights, offset=offset).map(),
    ]
    for mode in modes:
        np.testing.assert_allclose(mode.coef, expected.coef)
        for predict in (mode.predict, mode.scorer().score):
            np.testing.assert_allclose(predict(X, offset), expected.predict(X.to_numpy(), OFFSET.to_numpy()))


def test_row_numbers_may_be_no_labels_so_their_use_is_said():
    plain, y = X.reset_index(drop=True), Y.reset_index(drop=True)
    with pytest.warns(br.ModelWarning, match="matched by label"):
        np.testing.assert_allclose(fit(plain.sort_values("z"), y).coef, fit(X, Y).coef)
    with pytest.warns(br.ModelWarning, match=r"\('p0' against 0\), so they were paired by position"):
        np.testing.assert_allclose(fit(plain, Y).coef, fit(X, Y).coef)


def test_labels_that_cannot_be_matched_are_refused():
    with pytest.raises(ValueError, match=r"first in row 0 \('p1' against 'p0'\).*y.to_numpy"):
        fit(X[:-1], Y[1:])
    twice = pd.concat([X.assign(y=Y)] * 2)
    fit(twice[["x", "z"]], twice["y"])
    with pytest.raises(ValueError, match="cannot be matched"):
        fit(twice[["x", "z"]].sort_values("z"), twice["y"])


def test_values_for_each_column_are_matched_by_label():
    prior = br.Gaussian(30.0, center=pd.Series({"z": -1, "x": 2}), factor=pd.Series({"z": 5, "x": 0.1}))
    expected = br.Model(X, Y, br.Gaussian(30.0, center=[2, -1], factor=[0.1, 5]))
    np.testing.assert_allclose(fit(X, Y, prior=prior).coef, expected.map().coef)
    assert expected.logp(pd.Series({"z": 1, "x": 3}), 0, sigma=1) == expected.logp([3, 1], 0, sigma=1)
    with pytest.raises(ValueError, match="factor names 'w'"):
        fit(X, Y, prior=br.Gaussian(1.0, factor=pd.Series({"w": 1, "x": 2})))


def arrow(levels):
    return pa.table({"x": X["x"].to_numpy(), "g": levels})


TABLES = {
    "arrow": lambda g: arrow(g),
    "record batch": lambda g: arrow(g).to_batches()[0],
    "dictionary": lambda g: arrow(pa.array(g).dictionary_encode()),
    "null in the dictionary": lambda g: arrow(pa.array(g).dictionary_encode(null_encoding="encode")),
    "string view": lambda g: arrow(pa.array(g, pa.string_view())),
    "pandas dictionary": lambda g: arrow(pa.array(g).dictionary_encode()).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas string view": lambda g: arrow(pa.array(g, pa.string_view())).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas in chunks": lambda g: arrow(pa.chunked_array([g[:9], g[9:]])).to_pandas(types_mapper=pd.ArrowDtype),
    "arrow in chunks": lambda g: arrow(
        pa.chunked_array([pa.array(part).dictionary_encode() for part in (g[:9], g[9:])])
    ),
    "pandas sparse": lambda g: arrow(g).to_pandas().astype({"x": "Sparse[float]"}),
    "decimal": lambda g: pd.DataFrame({"x": list(map(Decimal, X["x"])), "g": g}),
    "polars": lambda g: pl.from_arrow(arrow(g)).cast({"g": pl.Categorical}),
}


@pytest.mark.parametrize("kind", TABLES)
def test_every_kind_of_table_gives_one_fit(kind):
    levels, y = [*LEVELS[:7], None, *LEVELS[8:]], Y.to_numpy()
    table, plain = TABLES[kind](levels), pd.DataFrame({"x": X["x"].to_numpy(), "g": levels})
    with pytest.raises(ValueError, match=r"'g' has 1 missing value \(first in row 7\)"):
        fit(table, y)
    with pytest.warns(br.ModelWarning, match="Dropped 1 of 60"):
        np.testing.assert_allclose(fit(table, y, missing="drop").coef, fit(plain.drop(7), np.delete(y, 7)).coef)
    mode, expected = fit(table, y, missing="indicate"), fit(plain, y, missing="indicate")
    assert mode.feature_names == ("x", "g[a]", "g[b]", "g[c]", "g[missing]")
    for predict in (mode.predict, mode.scorer().score):
        np.testing.assert_allclose(predict(table), expected.predict(plain))


def test_xarray_columns_are_matched_by_name():
    mode = fit(xr.DataArray(X), Y)
    np.testing.assert_allclose(mode.predict(xr.DataArray(X[["z", "x"]])), fit(X, Y).predict(X))


def test_lazy_frames_are_told_how_to_load():
    frame = X.assign(y=Y)
    with pytest.raises(TypeError, match=r"Dask Series; give y.compute\(\)"):
        br.Model(X, dd.from_pandas(Y))
    with pytest.raises(TypeError, match=r"X.collect\(\)"):
        br.Model(pl.from_pandas(frame).lazy(), "y")
    with pytest.raises(TypeError, match=r"X.collect\(\)"):
        fit(X, Y).predict(pl.from_pandas(frame).lazy())


MARKED = {
    "masked": lambda values, gap: np.ma.array(values, mask=gap),
    "nullable": lambda values, gap: pd.Series(values, X.index).convert_dtypes().mask(gap),
    "categorical": lambda values, gap: pd.Categorical(pd.Series(values).mask(gap)),
    "polars": lambda values, gap: pl.from_arrow(pa.array(values, mask=gap)),
    "arrow": lambda values, gap: pa.array(values, mask=gap),
    "dictionary": lambda values, gap: pa.chunked_array([pa.array(values, mask=gap).dictionary_encode()]),
}


@pytest.mark.parametrize("mark", MARKED)
@pytest.mark.parametrize("role", ["y", "labels", "weights", "offset"])
def test_a_marked_gap_stays_one(role, mark):
    values = {"labels": np.where(Y > 0, "up", "down"), "y": Y.to_numpy()}.get(role, WEIGHTS.to_numpy())
    gap, family = np.arange(60) == 7, "binomial" if role == "labels" else "gaussian"
    role = role.replace("labels", "y")
    given = {"y": Y, "family": family} | {role: MARKED[mark](values, gap)}
    with pytest.raises(ValueError, match=rf"{role}\[7\] is (nan|None)"):
        br.Model(X, **given)
    with pytest.warns(br.ModelWarning, match="Dropped 1 of 60"):
        kept = br.Model(X, **given, missing="drop").specification.data
    expected = br.Model(X[~gap], **({"y": Y[~gap], "family": family} | {role: values[~gap]})).specification.data
    for name in ("X", "y", "weights", "offset", "classes"):
        np.testing.assert_array_equal(getattr(kept, name), getattr(expected, name))


def test_rows_keep_their_numbers_after_others_are_dropped():
    frame = X.assign(y=Y, w=np.where(np.arange(60) == 9, -1, 1), z=X["z"].shift(3))
    with pytest.warns(match="Dropped 3"), pytest.raises(ValueError, match=r"weights\[9\] is -1"):
        br.Model(frame, "y", weights="w", missing="drop")
    with pytest.warns(match="Dropped 3"), pytest.raises(ValueError, match="it is nan in row 9"):
        br.Model.from_formula("y ~ z + log(w)", frame, missing="drop")


@pytest.mark.parametrize("make", [pd.DataFrame, pl.from_pandas])
def test_an_ordered_response_that_disagrees_with_sort_order(make):
    status = np.where(Y > 0, "case", "control")
    frame = X.assign(y=pd.Categorical(status, ["control", "case"], ordered=True))
    frame = (
        frame if make is pd.DataFrame else make(frame).cast({"y": pl.String}).cast({"y": pl.Enum(["control", "case"])})
    )
    for arguments in ((frame, "y"), (X, frame["y"])):
        with pytest.warns(br.ModelWarning, match="The event is 'control'.*event='case'"):
            br.Model(*arguments, family="binomial")
        br.Model(*arguments, family="binomial", event="case")
    br.Model(X, pd.Categorical(status, ["case", "control"], ordered=True), family="binomial")


def test_the_response_is_never_a_feature():
    frame = X.assign(y=Y)
    labelled = X.assign(y=np.where(Y > 0, "up", "down"))
    given = [(frame, y) for y in (frame["y"], frame[["y"]], np.exp(frame["y"]), frame["y"] > 0)]
    for rows, y in [*given, (labelled, labelled["y"] == "up")]:
        with pytest.warns(br.ModelWarning, match="response's own column 'y', which was left out"):
            assert fit(rows, y).feature_names == ("x", "z")
    with pytest.raises(ValueError, match="offset='y' is the response"):
        br.Model(frame, "y", offset="y")
    for rows, name in ((frame, "y"), (frame.to_numpy(), "x2")):
        with pytest.warns(br.ModelWarning, match=f"'{name}' equals the response"):
            br.Model(rows, Y.to_numpy())
    assert fit(frame, frame["y"].shift(fill_value=0)).feature_names == ("x", "z", "y")


@pytest.mark.parametrize(("value", "name"), [(7.3, "c"), (0, "c"), ("same", r"c\[same\]")])
def test_a_constant_column_is_named(value, name):
    with pytest.warns(br.ModelWarning, match=f"'{name}' has the same value in every row"):
        br.Model(X.assign(c=value), Y)


def test_a_term_that_is_never_true_is_named():
    with pytest.warns(br.ModelWarning, match=r"'I\(x > 100\)' has the same value"):
        br.Model.from_formula("y ~ z + I(x > 100)", X.assign(y=Y))


def test_masked_rows_in_a_list_are_refused():
    with pytest.raises(ValueError, match="X has masked entries"):
        br.Model(list(np.ma.masked_greater(X.to_numpy(), 1)), Y)


def test_ordinary_constants_are_not_warned_of():
    br.Model(X.assign(one=1), Y, intercept=False)
    br.Model(X.assign(empty=0).to_numpy(), Y)


def test_a_constant_response_needs_sigma_only_to_sample():
    model = br.Model(X, np.full(60, 4.0), br.Laplace(1.0))
    assert model.map().intercept == 4 and not model.map().coef.any()
    with pytest.raises(ValueError, match="y - offset is constant"):
        model.sample()


def test_new_rows_unlike_the_training_rows():
    frame = X.assign(code=pd.Categorical(np.where(Y > 0, "01001", "01002")))
    mode = fit(frame, Y, missing="indicate")
    mode.predict(frame)
    mode.predict(frame.assign(x=3 * frame["x"]))
    for x in (100 * frame["x"], frame["x"] + 20):
        with pytest.warns(br.ModelWarning, match="Column 'x' runs from .* Check the units"):
            mode.predict(frame.assign(x=x))
    with pytest.warns(
        br.ModelWarning, match=r"60 of 60 rows .* never saw.*'code\[1001\]' is the fit's 'code\[01001\]'"
    ):
        mode.predict(frame.assign(code=1001))
    with pytest.warns(br.ModelWarning, match="2 of 60 rows lack a value of 'x'.* too narrow"):
        mode.predict(frame.assign(x=frame["x"].shift(2)))


@pytest.mark.parametrize(
    "levels",
    [
        pd.Categorical(np.arange(60) % 3 + 7.0),
        pd.Categorical(np.arange(60) % 3 + 0.5),
        pd.Categorical(np.where(np.arange(60) % 4, np.arange(60) % 4, np.nan)),
        pd.cut(X["z"].to_numpy(), 3),
        pd.Categorical(np.arange(60) % 3 == 0),
        pd.Categorical(pd.to_datetime(np.arange(60) % 3, unit="D")),
        [None, "a", "b"] * 20,
    ],
)
def test_the_scorer_reads_levels_as_predict_does(levels):
    frame = X.assign(g=levels)
    mode = fit(frame, Y, missing="indicate")
    scorer, expected = br.serving.Scorer.from_json(mode.scorer().to_json()), mode.predict(frame)
    records = frame.to_dict("records")
    without_gaps = [{key: value for key, value in row.items() if not pd.isna(value)} for row in records]
    with warnings.catch_warnings(action="error"):
        for scores in (scorer.score(frame), list(map(scorer.score, records)), list(map(scorer.score, without_gaps))):
            np.testing.assert_allclose(scores, expected)


def test_conventions_match_labels_too():
    by_label = br.from_glmnet(0.1, 0.5, Y, weights=shuffled(WEIGHTS, 2), penalty_factor=pd.Series({"z": 3, "x": 1}))
    in_order = br.from_glmnet(0.1, 0.5, Y, weights=WEIGHTS, penalty_factor=[1, 3])
    np.testing.assert_allclose(fit(X, Y, prior=by_label).coef, fit(X, Y, prior=in_order).coef)
