"""Data frames, against the same models built by hand from arrays."""

import json
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats

import bayesreg as br
from bayesreg.analysis.unseen import UnseenEffects
from bayesreg.inputs.encoding import Encoding
from tests.support.datasets import read_table

NET = br.ElasticNet(1.0, 2.0)
_rng = np.random.default_rng(0)
COLUMNS = {"x": _rng.normal(size=90), "on": _rng.random(90) < 0.5, "g": _rng.choice(["b", "a", "c"], 90).tolist()}
FRAME = pd.DataFrame(COLUMNS)
BY_HAND = pd.get_dummies(FRAME).to_numpy(dtype=float)
Y = BY_HAND @ [1, 0.5, -1, 0, 2] + _rng.normal(size=90)
both_libraries = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])


def restored(model):
    return Encoding.from_dict(json.loads(json.dumps(model.specification.data.encoding.to_dict(), allow_nan=False)))


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.astype(object),
        FRAME.convert_dtypes(),
        FRAME.astype({"g": pd.CategoricalDtype(["a", "unused", "b", "c"])}),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).cast({"g": pl.Categorical}),
        pl.DataFrame(COLUMNS).cast({"g": pl.Enum(["a", "unused", "b", "c"])}),
    ],
)
def test_each_level_is_one_column(frame):
    model, expected = br.Model(frame, Y, NET), br.Model(BY_HAND, Y, NET).map()
    mode = pickle.loads(pickle.dumps(model.map()))
    assert mode.feature_names == ("x", "on", "g[a]", "g[b]", "g[c]")
    np.testing.assert_allclose(mode.coef, expected.coef)
    np.testing.assert_allclose(mode.predict(FRAME[["g", "on", "x"]].assign(extra=None)), expected.predict(BY_HAND))
    assert mode.predict(frame[:0]).shape == (0,)
    assert restored(model) == model.specification.data.encoding
    np.testing.assert_array_equal(restored(model).read(frame)[0], BY_HAND)


@pytest.mark.parametrize("X", [BY_HAND, FRAME[["x", "on"]]])
def test_plain_encodings_are_stored(X):
    model = br.Model(X, Y, NET)
    assert restored(model) == model.specification.data.encoding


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
    assert dropped.specification.data.y.tolist() == [1, 3] and dropped.specification.data.weights.tolist() == [1, 4]
    with pytest.raises(ValueError, match="'x' has 2 missing"):
        dropped.map().predict(frame)
    model = br.Model(frame, np.arange(6), NET, missing="indicate")
    assert model.specification.data.encoding.names == ("x", "g[a]", "g[b]", "g[missing]", "x[missing]")
    assert model.specification.data.X[1:3].tolist() == [[4, 0, 1, 0, 1], [3, 0, 0, 1, 0]]
    assert restored(model).read(make({"x": [None], "g": [None]}))[0].tolist() == [[4, 0, 0, 1, 1]]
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
    model = br.Model(frame, np.sin(np.arange(100_000)), NET)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (
        sparse.issparse(model.specification.data.X)
        and model.specification.data.X.shape == (100_000, 50_001)
        and peak < 60e6
    )
    assert model.specification.data.X[[50_007]].nonzero()[1].tolist() == [7, 50_000]


def test_arrays_and_polars_do_not_load_pandas():
    script = """
import sys, numpy as np, polars as pl, bayesreg as br
br.Model(np.eye(3), [1, 2, 4])
br.Model(pl.DataFrame({"x": [1, 2, 3], "g": ["a", "b", "a"], "y": [1, 2, 4]}), "y")
assert "pandas" not in sys.modules and "formulaic" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


NEW = pd.DataFrame({"x": 0.0, "on": False, "g": ["a", "new", "other", "new"]})


def test_unseen_levels_widen_the_interval(tmp_path):
    post = br.Model(FRAME, Y, br.Gaussian(scale=3.0, center={"g": 1}, factor={"g": 0.25})).sample(seed=0)
    interval = post.predict_interval(NEW, kind="mean")
    # The intercept's posterior plus N(1, 6^2); a 97.5% quantile of 4,000 draws has a standard error of 0.042 sd.
    mean, sd = post.intercept.mean() + 1, np.hypot(post.intercept.std(), 6)
    np.testing.assert_allclose(interval[1], stats.norm.interval(0.95, mean, sd), atol=4 * 0.042 * sd)
    assert post.predict(NEW)[1] == pytest.approx(mean, abs=4 * 6 / 4000**0.5)
    assert np.ptp(interval[1]) > 5 * np.ptp(interval[0]) and (interval[1] != interval[2]).all()
    np.testing.assert_array_equal(interval[1], interval[3])
    np.testing.assert_allclose(post.predict_interval(NEW[:1:-1], kind="mean"), interval[:1:-1])
    post.save(tmp_path / "fit.nc")
    np.testing.assert_array_equal(br.load(tmp_path / "fit.nc").predict_interval(NEW, kind="mean"), interval)


@pytest.mark.parametrize(
    "prior",
    [br.Laplace(), br.ElasticNet(units="noise"), br.Bridge(power=1.5), br.SpikeSlab(), br.Horseshoe()],
    ids=lambda prior: type(prior).__name__,
)
def test_unseen_levels_follow_each_draws_own_scales(prior):
    model, rng = br.Model(FRAME, Y, prior), np.random.default_rng(0)
    setting, z = model.specification.training, model.specification.problem.parameters.draw(rng, 3000)
    effects = UnseenEffects(
        setting, setting.encoding.read(NEW)[1], model.specification.problem.parameters.to_user(z), np.exp(z[:, 0]), None
    )
    one_by_one = np.array([model.specification.problem.densities(row)[1].draw(rng, np.ones(1))[0] for row in z])
    drawn = effects.at(slice(1, 2))[:, 0]
    for half in (z[:, 1] < np.median(z[:, 1]), z[:, 1] >= np.median(z[:, 1])):
        assert stats.ks_2samp(drawn[half], one_by_one[half]).pvalue > 1e-3


@pytest.mark.parametrize("prior", [br.MaxNorm(1.0), br.Laplace(1.0, factor={"g": 0})])
def test_unseen_levels_that_cannot_be_drawn(prior):
    setting = br.Model(FRAME, Y, prior, intercept=False).specification.training
    with pytest.raises(ValueError, match=r"'g\[new\]'.*cannot be drawn"):
        UnseenEffects(setting, setting.encoding.read(NEW)[1], {}, np.ones(5), None)


def test_the_scorer_agrees_or_says_what_it_needs():
    mode = br.Model(FRAME, Y, NET).map()
    for frame in (FRAME, NEW, pl.DataFrame(COLUMNS)):
        np.testing.assert_allclose(mode.scorer().score(frame), mode.predict(frame))
    np.testing.assert_allclose([mode.scorer().score(row) for row in NEW.to_dict("records")], mode.predict(NEW))
    with pytest.raises(ValueError, match=r"cannot compute 'x\[missing\]'"):
        br.Model(FRAME.assign(x=FRAME["x"].shift()), Y, NET, missing="indicate").map().scorer()
    with pytest.raises(ValueError, match="centres those of 'g'"):
        br.Model(FRAME, Y, br.Gaussian(1.0, center=1)).map().scorer()


@pytest.mark.parametrize(
    ("name", "response", "drop", "family"),
    [
        ("criteo_tiny", "Label", ["Id"], "binomial"),
        ("amazon_access", "ACTION", [], "binomial"),
        ("car_claims", "numclaims", [], "poisson"),
        ("prostate", "lpsa", ["train"], "gaussian"),
    ],
)
def test_real_tables_beat_a_constant_on_held_out_rows(name, response, drop, family):
    X, y = read_table(name, response, drop)
    X = X.astype("category") if name == "amazon_access" else X
    options = {"offset": "exposure"} if name == "car_claims" else {}
    X = X.assign(exposure=np.log(X["exposure"])) if options else X
    held, prior = np.arange(y.size) % 4 == 0, br.Gaussian(10.0)
    mode = br.Model(X[~held], y[~held], prior, family, standardize=True, missing="indicate", **options).map()
    assert mode.converged and mode.predict(X[~held]).sum() == pytest.approx(y[~held].sum())
    assert np.mean((y[held] - mode.predict(X[held])) ** 2) < np.mean((y[held] - y[~held].mean()) ** 2)
