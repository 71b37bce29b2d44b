"""Data frames, against the same models built by hand from arrays."""

import json
import pickle
import subprocess
import sys
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import bayesreg as br
from bayesreg.data.encoding import Encoding

NET = br.ElasticNet(1.0, 2.0)
_rng = np.random.default_rng(0)
COLUMNS = {"x": _rng.normal(size=90), "on": _rng.random(90) < 0.5, "g": _rng.choice(["b", "a", "c"], 90).tolist()}
FRAME = pd.DataFrame(COLUMNS)
BY_HAND = pd.get_dummies(FRAME).to_numpy(dtype=float)
Y = BY_HAND @ [1, 0.5, -1, 0, 2] + _rng.normal(size=90)
both_libraries = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])


def restored(model):
    return Encoding.from_dict(json.loads(json.dumps(model._data.encoding.to_dict(), allow_nan=False)))


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.astype(object),
        FRAME.convert_dtypes(),
        FRAME.astype({"g": pd.CategoricalDtype(["c", "unused", "b", "a"])}),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).cast({"g": pl.Categorical}),
        pl.DataFrame(COLUMNS).cast({"g": pl.Enum(["c", "unused", "b", "a"])}),
    ],
)
def test_each_level_is_one_column(frame):
    model, expected = br.Model(frame, Y, NET), br.Model(BY_HAND, Y, NET).map()
    mode = pickle.loads(pickle.dumps(model.map()))
    assert mode.feature_names == ("x", "on", "g[a]", "g[b]", "g[c]")
    np.testing.assert_allclose(mode.coef, expected.coef)
    np.testing.assert_allclose(mode.predict(FRAME[["g", "on", "x"]].assign(extra=None)), expected.predict(BY_HAND))
    assert mode.predict(frame[:0]).shape == (0,)
    assert restored(model) == model._data.encoding
    np.testing.assert_array_equal(restored(model).transform(frame), BY_HAND)


@pytest.mark.parametrize("X", [BY_HAND, FRAME[["x", "on"]]])
def test_plain_encodings_are_stored(X):
    model = br.Model(X, Y, NET)
    assert restored(model) == model._data.encoding


def test_levels_are_not_standardised():
    sd = np.array([*BY_HAND[:, :2].std(axis=0), 1, 1, 1])
    mode = br.Model(FRAME, Y, NET, standardize=True).map()
    np.testing.assert_allclose(mode.coef, br.Model(BY_HAND / sd, Y, NET).map().coef / sd, atol=1e-6)


@both_libraries
def test_named_response_weights_and_offset(make):
    w, o = np.arange(90) % 3, np.linspace(0, 1, 90)
    frame = make(COLUMNS | {"w": w, "o": o, "y": Y})
    mode = br.Model(frame, "y", NET, weights="w", offset="o").map()
    expected = br.Model(BY_HAND, Y, NET, weights=w, offset=o).map()
    np.testing.assert_allclose(mode.predict(frame), expected.predict(BY_HAND, o))
    np.testing.assert_allclose(mode.predict(frame, offset=0), expected.predict(BY_HAND, 0))
    with pytest.raises(ValueError, match="lacks the offset's column 'o'"):
        mode.predict(FRAME)
    with pytest.raises(ValueError, match="no column 'v'"):
        br.Model(frame, "y", weights="v")
    with pytest.raises(TypeError, match="y='y' needs X to be"):
        br.Model(BY_HAND, "y")


def test_center_and_factor_by_name():
    mode = br.Model(FRAME, Y, br.Gaussian(3.0, center={"g": 1, "g[b]": 4}, factor={"x": 0, "g": 2})).map()
    expected = br.Model(BY_HAND, Y, br.Gaussian(3.0, center=[0, 0, 1, 4, 1], factor=[0, 1, 2, 2, 2])).map()
    np.testing.assert_allclose(mode.coef, expected.coef)
    assert mode.predict(pd.DataFrame({"x": [0], "on": [0], "g": ["new"]})) == pytest.approx(mode.intercept + 1)
    with pytest.raises(ValueError, match="factor names 'h'"):
        br.Model(FRAME, Y, br.Laplace(factor={"h": 0}))
    with pytest.raises(ValueError, match="only a Model"):
        br.Laplace(1.0, center={"g": 1}).penalty([1.0])


@both_libraries
def test_seven_is_one_level(make):
    mode = br.Model(pd.DataFrame({"k": pd.Categorical([7.0, 10.0, 7.0])}), [1, 5, 2], br.Gaussian(1.0)).map()
    assert mode.feature_names == ("k[7]", "k[10]")
    for value in (7, 7.0, "7"):
        assert mode.predict(make({"k": [value]})) == pytest.approx(mode.intercept + mode.coef[0])


@both_libraries
def test_missing_values(make):
    x, g = [1.0, None, 3.0, 8.0, np.nan, 4.0], ["a", "b", None, "a", "b", "b"]
    frame, y = make({"x": x, "g": g}), np.array([1.0, 2, 4, 3, 7, np.nan])
    with pytest.raises(ValueError, match="'x' has 2 missing values.*'g' has 1 missing value "):
        br.Model(frame, np.arange(6), NET)
    with pytest.warns(br.ModelWarning, match="Dropped 4 of 6 rows"):
        dropped = br.Model(frame, y, NET, weights=np.arange(1, 7), missing="drop")
    assert dropped._data.y.tolist() == [1, 3] and dropped._data.weights.tolist() == [1, 4]
    with pytest.raises(ValueError, match="'x' has 2 missing"):
        dropped.map().predict(frame)
    model = br.Model(frame, np.arange(6), NET, missing="indicate")
    assert model._data.encoding.names == ("x", "g[a]", "g[b]", "g[missing]", "x[missing]")
    assert model._data.X[1:3].tolist() == [[4, 0, 1, 0, 1], [3, 0, 0, 1, 0]]
    assert restored(model).transform(make({"x": [None], "g": [None]})).tolist() == [[4, 0, 0, 1, 1]]
    with pytest.raises(ValueError, match="'y' has 1 missing"):
        br.Model(make({"x": x, "y": y}), "y", missing="indicate")


@both_libraries
def test_a_first_gap_at_prediction_takes_the_mean(make):
    mode = br.Model(make({"x": [1.0, 2.0, 6.0]}), [1, 2, 4], NET, missing="indicate").map()
    assert mode.feature_names == ("x",)
    assert np.ptp(mode.predict(make({"x": [None, 3.0]}))) == 0


def test_text_where_numbers_belong():
    with pytest.warns(br.ModelWarning, match="'x' holds mostly numbers but also 'oops'"):
        br.Model(FRAME.assign(x=[*map(str, range(89)), "oops"]), Y)
    with pytest.raises(TypeError, match="'x' must hold numbers"):
        br.Model(FRAME, Y, NET).map().predict(FRAME.assign(x="1"))
    with pytest.raises(TypeError, match="'day' holds datetime"):
        br.Model(FRAME.assign(day=pd.Timestamp("2020-01-01")), Y)
    with pytest.raises(ValueError, match=r"would be named 'g\[a\]'"):
        br.Model(FRAME.assign(**{"g[a]": 1.0}), Y)


def test_memory_grows_with_the_stored_entries():
    frame = pd.DataFrame({"id": pd.Categorical(np.arange(100_000) % 50_000), "x": np.linspace(0, 1, 100_000)})
    tracemalloc.start()
    model = br.Model(frame, frame["x"], NET)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sparse.issparse(model._data.X) and model._data.X.shape == (100_000, 50_001) and peak < 60e6
    assert model._data.X[[50_007]].nonzero()[1].tolist() == [7, 50_000]


def test_arrays_and_polars_do_not_load_pandas():
    script = """
import sys, numpy as np, polars as pl, bayesreg as br
br.Model(np.eye(3), [1, 2, 4])
br.Model(pl.DataFrame({"x": [1, 2, 3], "g": ["a", "b", "a"], "y": [1, 2, 4]}), "y")
assert "pandas" not in sys.modules and "formulaic" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_lopsided_penalty_warns_once():
    frame = FRAME.assign(big=FRAME["x"].to_numpy()[::-1] * 1000, rare=np.arange(90) == 0)
    with pytest.warns(br.ModelWarning, match="'big' has 1,000 times .* of 'x'.*standardize=True") as caught:
        br.Model(frame, Y, NET).cv(3, strengths=3).best.map()
    assert sum("lopsided" in str(warning.message) for warning in caught) == 1
    with warnings.catch_warnings(action="error"):
        br.Model(frame, Y, NET, standardize=True)
        br.Model(frame.drop(columns="x"), Y, NET)
        br.Model(frame, Y, br.Laplace(1.0, factor={"big": 0}))
        br.Model(frame, Y, br.Laplace(1.0, factor={"big": 1000}))
