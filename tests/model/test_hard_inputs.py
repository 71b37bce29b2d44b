"""Inputs that break tools of this kind, each with its right answer."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special

import bayesreg as br
from tests.support.reference import (
    FAMILY_LAWS,
    assert_mean,
    assert_moments,
    assert_optimal,
    assert_same_mode,
    base_data,
    draws_of,
)

NET = br.ElasticNet(8, 2)
every_family = pytest.mark.parametrize("family", list(FAMILY_LAWS))


def assert_same_fit(first, second):
    assert_same_mode(first, second.coef, second.intercept, 1e-7)


def assert_same_posterior(first, second):
    for name, values in draws_of(first).items():
        other = draws_of(second)[name]
        assert_mean(values - other, 0)
        center = other.mean(axis=(0, 1))
        assert_mean((values - center) ** 2 - (other - center) ** 2, 0)


def peak_bytes(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_ten_events_in_100_000_rows():
    X, _ = base_data(rows=100_000)
    y = np.zeros(100_000)
    y[np.argsort(X[:300, 0])[-10:]] = 1
    mode = br.Model(X, y, br.Laplace(1), "binomial").map()
    assert_optimal(mode, X, y, br.Laplace(1), "binomial")
    assert mode.predict(X).sum() == pytest.approx(10, abs=1e-6)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_no_tolerance_is_absolute(unit):
    X, y = base_data()
    base = br.Model(X, y, NET).sample(seed=0)
    scaled = br.Model(X, y * unit, br.ElasticNet(8 * unit, 2)).sample(seed=1)
    assert_same_mode(scaled.mode, base.mode.coef * unit, base.mode.intercept * unit, 1e-8)
    for name, values in draws_of(base).items():
        assert_mean(draws_of(scaled)[name] / unit - values, 0)


def test_shifting_y_moves_only_the_intercept():
    X, y = base_data()
    base, shifted = (br.Model(X, y + shift, NET).sample(seed=0) for shift in (0, 100))
    assert_same_mode(shifted.mode, base.mode.coef, base.mode.intercept + 100, 1e-9)
    np.testing.assert_allclose(shifted.predict_interval(X), base.predict_interval(X) + 100, atol=1e-6)


@every_family
@pytest.mark.parametrize("matrix", [np.asarray, sparse.csr_array])
def test_shifting_a_column_by_1e9_moves_only_the_intercept(family, matrix):
    X, y = base_data(family)
    moved = X + [1e9, 0, 0, 0, 0]
    base, shifted = (
        br.Model(rows, y, NET, family).sample(seed=0) for rows in (matrix(moved - [1e9, 0, 0, 0, 0]), matrix(moved))
    )
    assert_same_mode(shifted.mode, base.mode.coef, base.mode.intercept - 1e9 * base.mode.coef[0], 1e-6)
    widths = [np.diff(post.predict_interval(rows, kind="mean")).mean() for post, rows in ((base, X), (shifted, moved))]
    assert widths[1] == pytest.approx(widths[0], rel=0.05)
    assert_mean(draws_of(shifted)["coef"] - draws_of(base)["coef"], 0, 1e-6)


@every_family
def test_columns_of_wildly_different_sizes(family):
    X, y = base_data(family)
    sizes = np.array([1e8, 1, 1e4, 1e-4, 1e-8])
    assert_optimal(br.Model(X * sizes, y, NET, family).sample(seed=0).mode, X * sizes, y, NET, family)
    base, scaled = (br.Model(rows, y, NET, family, standardize=True).sample(seed=0) for rows in (X, X * sizes))
    np.testing.assert_allclose(scaled.mode.predict(X * sizes), base.mode.predict(X), atol=1e-8)
    assert_mean(draws_of(scaled)["coef"] * sizes - draws_of(base)["coef"], 0, 1e-9)


@pytest.mark.parametrize("sigma", [1, 3])
def test_mode_does_not_depend_on_sigma(sigma):
    assert br.Model([[-1], [1]], [-2, 2], br.Laplace(1), sigma=sigma).map().coef == pytest.approx([1.5])


def test_one_row():
    post = br.Model([[1, 0]], [1], br.Gaussian(1), sigma=1, intercept=False).sample(seed=0)
    assert_moments(draws_of(post)["coef"], [0.5, 0], [0.5, 1])


@every_family
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("value", [0, 0.1])
@pytest.mark.parametrize(("kind", "variance"), [(br.Laplace, 0.5), (br.Gaussian, 0.25)])
def test_constant_column_keeps_its_prior(family, standardize, value, kind, variance):
    X, y = base_data(family)
    X[:, 3] = value
    post = br.Model(X, y, kind(scale=0.5, center=0.3), family, standardize=standardize).sample(2000, seed=0)
    assert post.mode.coef[3] == 0.3
    assert_moments(draws_of(post)["coef"][..., 3], 0.3, variance)


@pytest.mark.parametrize("prior", [br.Laplace(1), br.Gaussian(1)], ids=repr)
def test_nothing_but_an_empty_column(prior):
    post = br.Model(np.zeros((5, 1)), np.arange(5), prior, intercept=False, sigma=1).sample(seed=0)
    assert_moments(draws_of(post)["coef"], 0, 2 if prior.l1 else 1)


@every_family
def test_copied_column(family):
    X, y = base_data(family)
    twins = np.column_stack([X, X[:, 0]])
    model = br.Model(twins, y, br.Laplace(2), family)
    with pytest.warns(br.ModelWarning, match="not unique"):
        mode = model.map()
    single = br.Model(X, y, br.Laplace(2), family).map()
    assert single.unique and not mode.unique and br.Model(twins, y, NET, family).map().unique
    assert mode.coef[0] + mode.coef[5] == pytest.approx(single.coef[0])
    coef = draws_of(model.sample(2000, seed=0))["coef"]
    for power in (1, 2):
        assert_mean(coef[..., 0] ** power - coef[..., 5] ** power, 0)


@every_family
@pytest.mark.parametrize("prior", [NET, br.Gaussian(3)], ids=repr)
def test_frequencies_are_repeated_rows(family, prior, rng):
    (X, y), weights = base_data(family), rng.integers(0, 4, 200)
    weighted = br.Model(X, y, prior, family, frequency=weights, standardize=True).sample(seed=0)
    repeated = br.Model(X.repeat(weights, 0), y.repeat(weights), prior, family, standardize=True).sample(seed=1)
    assert_same_fit(weighted.mode, repeated.mode)
    assert_same_posterior(weighted, repeated)


def read_only(array):
    array = array.copy()
    array.setflags(write=False)
    return array


@every_family
@pytest.mark.parametrize(
    "convert",
    [np.float32, np.int8, np.bool_, np.copy, read_only, np.asfortranarray, lambda a: a.repeat(2, 0)[::2]],
    ids=["float32", "int8", "bool", "float64", "read-only", "fortran", "strided"],
)
def test_any_array_type_is_read_as_float64_and_left_alone(family, convert):
    X, y = base_data(family)
    given = [convert(values) for values in (X.round(), np.minimum(y.round(), 127), np.full(200, 2.0))]
    before, writeable = [values.astype(float) for values in given], [values.flags.writeable for values in given]
    first, second = (br.Model(X, y, NET, family, weights=w, standardize=True).map() for X, y, w in (given, before))
    assert_same_fit(first, second)
    np.testing.assert_allclose(first.predict(given[0]), second.predict(before[0]))
    assert all(map(np.array_equal, given, before)) and writeable == [values.flags.writeable for values in given]


@every_family
@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_untidy_sparse_matrix_is_the_dense_one(family, layout, rng):
    _, y = base_data(family)
    values, places = rng.integers(-2, 3, 800).astype(float), rng.integers(0, 200 if layout == "csc" else 5, 800)
    if layout == "coo":
        X = sparse.coo_array((values, (np.arange(800) % 200, places)))
    else:
        starts = np.arange(0, 801, 160 if layout == "csc" else 4)
        X = getattr(sparse, f"{layout}_array")((values, places, starts), shape=(200, 5))
    dense, stored = X.toarray(), X.data.copy()
    models = [br.Model(rows, y, br.Laplace(1), family, standardize=True) for rows in (X, dense)]
    first, second = (model.sample(seed=seed) for seed, model in enumerate(models))
    assert_same_fit(first.mode, second.mode)
    assert_same_posterior(first, second)
    np.testing.assert_allclose(first.predict_interval(X, kind="mean"), first.predict_interval(dense, kind="mean"))
    np.testing.assert_array_equal(X.data, stored)


@pytest.mark.parametrize("prior", [br.Laplace(1), br.Gaussian(0.1), br.ElasticNet(0.5, 0.5)], ids=repr)
def test_separable_classes(prior):
    X, _ = base_data()
    y = (X[:, 0] > X[:, 1]).astype(float)
    post = br.Model(X, y, prior, "binomial").sample(seed=0)
    assert_optimal(post.mode, X, y, prior, "binomial")
    with pytest.raises(ValueError, match="no optimum exists"):
        br.Model(X, y, br.Laplace(0), "binomial").map()


def spoiled(values, place, value):
    values = np.array(values, dtype=float)
    values[place], values[-1] = value, value
    return values


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.ones(200), "family": "binomial"}, "y has one class"),
        ({"y": ["a"] * 200, "family": "binomial"}, "y has one class"),
        ({"y": np.arange(200), "family": "binomial"}, "y has 200 distinct"),
        ({"X": spoiled(np.ones((200, 5)), (7, 2), np.nan)}, r"X\[7, 2\] is nan"),
        ({"X": sparse.csr_array(spoiled(np.ones((200, 5)), (7, 2), np.inf))}, r"X\[7, 2\] is inf"),
        ({"X": pd.DataFrame({"age": spoiled(np.ones(200), 7, np.nan)})}, "'age' has 2 missing .* row 7"),
        ({"X": pd.DataFrame({"town": [1j] * 200})}, "'town' holds complex"),
        ({"X": np.ones((200, 5), complex)}, "X must hold real"),
        ({"X": np.ones(200)}, "X must have two dimensions"),
        ({"y": spoiled(np.ones(200), 3, np.inf)}, r"y\[3\] is inf"),
        ({"offset": spoiled(np.ones(200), 3, np.nan)}, r"offset\[3\] is nan"),
        ({"weights": spoiled(np.ones(200), 4, -1)}, r"weights\[4\] is -1"),
        ({"weights": np.zeros(200)}, "weights are all 0"),
        ({"y": np.arange(199)}, r"y has shape \(199,\) but X has 200"),
        ({"weights": np.ones(3)}, r"weights has shape \(3,\)"),
        ({"prior": br.Laplace(1, factor=[1, 1])}, "factor has 2 values"),
        ({"prior": 1.0}, "prior must be"),
        ({"sigma": -1}, "sigma must be positive"),
        ({"family": "wald"}, "family must be one of"),
    ],
)
def test_bad_input_is_refused_at_once(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        br.Model(**dict(zip("Xy", base_data(), strict=True)) | change)


def test_one_event_in_10_000_rows_mixes():
    X, _ = base_data(rows=10_000)
    post = br.Model(X, np.arange(10_000) == 0, br.Laplace(1), "binomial").sample(seed=0)
    draws = draws_of(post)
    # Under a flat intercept its score has posterior mean 0, so the expected number of events is the number seen.
    assert_mean(special.expit(draws["intercept"][:, ::4, None] + draws["coef"][:, ::4] @ X.T).sum(axis=-1), 1)


def test_columns_are_matched_by_name():
    X, y = base_data()
    frame = pd.DataFrame(X, columns=list("abcde"))
    post = br.Model(frame, y, NET).sample(seed=0)
    for predict in (post.predict, post.predict_interval, post.mode.predict):
        np.testing.assert_allclose(predict(frame[list("edcba")].assign(note="text")), predict(X))
        with pytest.raises(ValueError, match="lacks the column 'c'"):
            predict(frame.drop(columns="c"))
        with pytest.raises(ValueError, match="4 columns.*5"):
            predict(X[:, :4])


def test_memory_follows_the_entries_of_a_sparse_matrix(rng):
    X = sparse.csr_array((np.ones(100_000), rng.integers(50_000, size=100_000), np.arange(100_001)), (100_000, 50_000))
    y = rng.integers(2, size=100_000).astype(float)
    br.Model(X[:2000], y[:2000], NET, "binomial").map()
    mode, peak = peak_bytes(br.Model(X, y, br.ElasticNet(0.2, 1), "binomial").map)
    assert_optimal(mode, X, y, br.ElasticNet(0.2, 1), "binomial")
    assert peak < 1000 * X.nnz


@every_family
def test_prediction_makes_no_array_of_rows_by_draws(family):
    post, (X, _) = br.Model(*base_data(family), NET, family).sample(seed=0), base_data(rows=10_000)
    for predict in (post.predict, post.predict_interval):
        result, peak = peak_bytes(lambda predict=predict: predict(X))
        assert peak < 10_000 * 4000 * 8 / 4
        np.testing.assert_allclose(result[-3:], predict(X[-3:]))
