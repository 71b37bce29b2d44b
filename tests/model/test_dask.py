"""Dask arrays give what the same rows give in memory, and stay where they are."""

import gc
import pickle
import re
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import bayesreg as br
from bayesreg.partitioned import likelihood as partitioned
from bayesreg.partitioned.passes import Partitions

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

FAMILIES = ["gaussian", "binomial", "poisson"]


@pytest.fixture(autouse=True)
def one_thread(request):
    with dask.config.set({} if "client" in request.fixturenames else {"scheduler": "synchronous"}):
        yield


@pytest.fixture
def passes(monkeypatch):
    """A list that grows by one at each pass."""
    seen, total = [], Partitions.total
    monkeypatch.setattr(Partitions, "total", lambda *args, **options: seen.append(1) or total(*args, **options))
    return seen


def simulate(family, rows=600, columns=8, density=0.4):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < density)
    eta = 0.3 + X[:, :3] @ [1.0, -0.7, 0.4]
    draw = {"gaussian": rng.normal, "binomial": lambda eta: rng.logistic(eta) > 0}
    return X, draw.get(family, lambda eta: rng.poisson(np.exp(eta)))(eta).astype(float)


def split(X, chunk=250, kind="dense"):
    array = da.from_array(X, chunks=(chunk, -1))
    return array.map_blocks(sparse.csr_array) if kind == "sparse" else array


def assert_same(fit, expected, tolerance=1e-7):
    assert_allclose(fit.coef, expected.coef, atol=tolerance, rtol=0)
    assert_allclose(fit.intercept, expected.intercept, atol=tolerance, rtol=tolerance)
    assert np.all(fit.converged)


@pytest.mark.parametrize("kind", ["dense", "sparse"])
@pytest.mark.parametrize("family", FAMILIES)
def test_modes_paths_and_budgets_match_memory(family, kind):
    X, y = simulate(family)
    X[:, 4] += 50
    rng = np.random.default_rng(1)
    weights, offset = rng.integers(0, 3, y.size) * (np.arange(y.size) >= 150), rng.normal(0, 0.2, y.size)
    prior = br.ElasticNet(12.0, 2.0, factor=np.arange(8) % 4, center=0.01)
    memory = br.Model(X, y, prior, family, weights=weights, offset=offset, standardize=True)
    lazy = {"weights": da.from_array(weights, 77), "offset": offset}
    model = br.Model(split(X, 150, kind), da.from_array(y, 400), prior, family, standardize=True, **lazy)
    mode, expected = model.map(), memory.map()
    assert_same(mode, expected)
    assert mode.objective == pytest.approx(expected.objective, rel=1e-10)
    assert np.array_equal(mode.coef == 0.01, expected.coef == 0.01)
    path, expected_path = model.path(5), memory.path(5)
    assert_allclose(path.strengths, expected_path.strengths, rtol=1e-6)
    assert_same(path, expected_path, 1e-5)
    assert_same(model.map(budget=0.5), memory.map(budget=0.5), 1e-6)
    at = {"intercept": 0.1} | ({"sigma": 1.3} if family == "gaussian" else {})
    assert model.logp(mode.coef, **at) == pytest.approx(memory.logp(mode.coef, **at), rel=1e-10)


@pytest.mark.parametrize("options", [{"intercept": False}, {"intercept_prior": br.Gaussian(scale=0.1, center=1)}])
def test_other_intercepts_and_pickling(options):
    X, y = simulate("poisson")
    model = pickle.loads(pickle.dumps(br.Model(split(X), y, br.Laplace(5.0), "poisson", **options)))
    memory = br.Model(X, y, br.Laplace(5.0), "poisson", **options)
    assert_same(model.map(), memory.map())
    assert_same(model.path(3), memory.path(3), 1e-5)


@pytest.mark.parametrize(
    ("family", "prior"), [("binomial", br.Laplace(0.3)), ("poisson", br.Gaussian(1.0)), ("gaussian", br.Laplace(2.0))]
)
def test_many_sparse_columns_take_few_passes(family, prior, passes, monkeypatch):
    monkeypatch.setattr(partitioned, "MOST_SUMMARISED", 100)
    X, y = simulate(family, 3000, 900, 0.01)
    mode = br.Model(split(X, 1000, "sparse"), y, prior, family).map()
    assert_same(mode, br.Model(sparse.csc_array(X), y, prior, family).map())
    assert len(passes) <= 20


def test_a_gaussian_fit_takes_two_passes_whatever_the_shift(passes):
    X, y = simulate("gaussian")
    X[:, 0] += 1e9
    X[:, 7] = 3.3
    y = 1e-6 * y + (X[:, 0] - 1e9)  # So close a fit that a difference of sums of squares would lose the residual.
    model, memory = (br.Model(rows, y, br.Laplace(1e-5), standardize=True) for rows in (split(X, 70), X))
    assert_allclose(model.map().coef, memory.map().coef, atol=1e-10)
    assert model.map().objective == pytest.approx(memory.map().objective, rel=1e-6)
    model.path(5)
    assert len(passes) == 2


def test_gaussian_posterior_matches_the_closed_form():
    X, y = simulate("gaussian")
    post = br.Model(split(X + 1e9), y, br.Gaussian(30.0), sigma=1.5).sample(seed=0)
    centred = X - X.mean(axis=0)
    inverse = np.linalg.inv(centred.T @ centred + 30 * np.eye(8))
    table, sd = post.summary().iloc[1:], 1.5 * np.sqrt(np.diag(inverse))
    assert np.all(np.abs(table["mean"] - inverse @ centred.T @ y) < 4 * sd / np.sqrt(4000))
    assert_allclose(table["sd"], sd, rtol=4 / np.sqrt(8000))
    assert "observed_data" not in post.idata
    assert "unpenalised" in post.compare().table


def test_gaussian_posterior_with_learned_scales_matches_memory():
    X, y = simulate("gaussian")
    weights = np.arange(y.size) % 3
    ours, theirs = (
        br.Model(rows, y, weights=weights).sample(seed=seed).summary() for seed, rows in enumerate([split(X), X])
    )
    error = np.hypot(*(table["sd"] / np.sqrt(table["ess_bulk"]) for table in (ours, theirs)))
    assert np.all(np.abs(ours["mean"] - theirs["mean"]) < 4 * error)


@pytest.mark.parametrize(("family", "kind"), [("binomial", "sparse"), ("poisson", "dense")])
def test_other_posteriors_are_the_labelled_approximation(family, kind):
    X, y = simulate(family)
    model = br.Model(split(X, kind=kind), y, family=family)
    with pytest.warns(br.ModelWarning, match="approximation"):
        post = model.sample()
    expected = br.Model(X, y, family=family).sample(method="approx")
    assert_allclose(post.summary()[["mean", "sd"]][1:], expected.summary()[["mean", "sd"]][1:], rtol=1e-3, atol=1e-4)
    assert "approximate" in repr(post)
    assert "approximation" in post.idata.attrs
    assert_same(model.map(), post.mode)


@pytest.mark.slow
def test_the_sparse_approximation_does_not_depend_on_the_partitions():
    X, y = simulate("binomial", 4000, 2100, 0.003)
    ours, theirs = (
        br.Model(rows, y, br.Laplace(2.0), "binomial").sample(100, method="approx").summary()[["mean", "sd"]]
        for rows in (split(X, 1500, "sparse"), sparse.csc_array(X))
    )
    assert_allclose(ours, theirs, atol=1e-4)


def test_labels_are_settled_across_partitions():
    X, y = simulate("binomial")
    X, labels = X[np.argsort(y)], np.where(np.sort(y), "click", "none")
    model, memory = (br.Model(rows, labels, br.Laplace(3.0), "binomial", event="click") for rows in (split(X, 100), X))
    assert_same(model.map(), memory.map())


def spoiled(values, value):
    values = values.copy()
    values[[400, 590]] = value
    return values


X0, Y0 = simulate("binomial")


@pytest.mark.parametrize(
    "change",
    [
        {"X": spoiled(X0, np.nan)},
        {"y": spoiled(Y0, np.inf)},
        {"y": spoiled(Y0, 2)},
        {"y": spoiled(Y0, -1), "family": "poisson"},
        {"y": spoiled(np.where(Y0, "a", "b").astype(object), None)},
        {"y": 0 * Y0},
        {"y": 0 * Y0 + 0.1, "family": "gaussian", "prior": br.Laplace(scale=1.0)},
        {"y": Y0[1:]},
        {"event": "yes"},
        {"weights": spoiled(Y0, -1)},
        {"weights": 0 * Y0},
        {"weights": Y0},
        {"offset": spoiled(Y0, np.nan)},
        {"X": np.column_stack([X0, Y0]), "prior": br.Laplace(1.0, factor=np.arange(9) < 8)},
    ],
)
def test_bad_input_gets_the_same_message(change):
    given = {"X": X0, "y": Y0, "prior": br.Laplace(1.0), "family": "binomial"} | change
    with pytest.raises(ValueError) as expected:
        br.Model(**given).map()
    with pytest.raises(ValueError, match=re.escape(str(expected.value))):
        br.Model(**given | {"X": split(given["X"])}).map()


def test_chunks_must_be_known_and_hold_whole_rows():
    with pytest.raises(ValueError, match="rechunk"):
        br.Model(da.from_array(X0, (100, 4)), Y0)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        br.Model(split(X0)[split(X0)[:, 0] > 0], Y0)


def test_copied_columns_are_reported():
    with pytest.warns(br.ModelWarning, match="not unique"):
        br.Model(split(X0[:, [0, 0, 1]]), Y0, br.Laplace(1.0), "binomial").map()


def test_what_needs_the_rows_says_so():
    model = br.Model(split(X0), Y0, br.Gaussian(1.0), sigma=1.0)
    post = model.sample(seed=0)
    calls = {
        "to_pymc": model.to_pymc,
        "nuts": lambda: model.sample(method="nuts"),
        "sample_prior_predictive": model.sample_prior_predictive,
        "loo": post.loo,
        "select": post.select,
        "sample_posterior_predictive": post.sample_posterior_predictive,
        "MaxNorm": br.Model(split(X0), Y0, br.MaxNorm(1.0), "binomial").map,
        "Horseshoe": br.Model(split(X0), Y0, br.Horseshoe(), "binomial").sample,
    }
    for name, call in calls.items():
        with pytest.raises(ValueError, match=f"{name}.* needs the rows in memory, but X is on Dask"):
            call()


@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_predictions_are_lazy(kind):
    post, rows = br.Model(X0, Y0, br.Gaussian(1.0), offset=X0[:, 0], sigma=1.0).sample(seed=0), split(X0, kind=kind)
    for predict in (post.mode.predict, post.predict, post.predict_interval):
        lazy = predict(rows, offset=da.from_array(X0[:, 0], 99))
        assert lazy.chunks[0] == rows.chunks[0]
        assert_allclose(lazy.compute(), predict(X0, offset=X0[:, 0]), atol=1e-9)
        with pytest.raises(ValueError, match="offset="):
            predict(rows)
    with pytest.raises(ValueError, match=r"X\[400, 0\] is nan"):
        post.predict(split(spoiled(X0, np.nan))[:500], offset=0).compute()


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_rows_are_never_gathered(family):
    def fit(rows):
        rng = da.random.default_rng(0)
        X = rng.standard_normal((rows, 20), chunks=(2000, -1))
        y = (X[:, 0] + rng.standard_normal(rows, chunks=2000) > 0).astype(float)
        return br.Model(X, y, br.Laplace(10.0), family).map()

    fit(4000)  # Compiling takes memory too.
    sizes = []
    record = dask.callbacks.Callback(posttask=lambda key, result, *_: sizes.append(len(pickle.dumps(result))))
    tracemalloc.start()
    try:
        with record:
            assert fit(60_000).converged
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert max(sizes) < 8 * 60_000  # No task makes so much as one column.
    assert peak < 0.5 * 8 * 60_000 * 20


def test_dask_is_not_imported_for_other_input():
    code = "import sys, bayesreg; bayesreg.Model([[0], [1]], [0, 1]); assert 'dask' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture
def client():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.slow
@pytest.mark.parametrize("lose_worker", [False, True])
def test_a_cluster_matches_memory(client, lose_worker, passes, monkeypatch):
    X, y = simulate("binomial", 4000)
    rows = split(X, 250, "sparse").persist()
    model, counted, lost = br.Model(rows, y, br.Laplace(5.0), "binomial"), Partitions.total, []

    def total(*args, **options):
        if lose_worker and len(passes) == 4:  # Two to read, and two of the fit.
            held = client.has_what()
            lost.append(max(held, key=lambda address: len(held[address])))
            assert held[lost[0]]
            nanny = next(nanny for nanny in client.cluster.workers.values() if nanny.worker_address == lost[0])
            nanny.process.process.kill()  # Its partitions go with it.
        return counted(*args, **options)

    monkeypatch.setattr(Partitions, "total", total)
    assert_same(model.map(), br.Model(X, y, br.Laplace(5.0), "binomial").map(), 1e-6)
    assert len(lost) == lose_worker
    assert not set(lost) & set(client.nthreads())
    post = model.sample(method="approx")
    assert_allclose(post.predict(rows).compute(), post.predict(X))


@pytest.mark.parametrize("chunk", [250, 170], ids=["same chunks", "other chunks"])
def test_persisted_arrays_live_as_long_as_what_was_made_from_them(chunk):
    distributed = pytest.importorskip("distributed")
    X, y = simulate("gaussian")
    weights, offset = 1.0 + np.arange(600) % 3, X[:, 3] / 2
    expected = br.Model(X, y, br.Laplace(5.0), weights=weights, offset=offset).map()

    def held(values):
        return da.from_array(values, chunks=chunk).persist()

    def release_what_is_unused():
        gc.collect()
        client.submit(int, pure=False).result()  # The scheduler hears messages in order.

    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.Client(processes=False, protocol="tcp://", n_workers=1, **local) as client:
        model = br.Model(split(X).persist(), held(y), br.Laplace(5.0), weights=held(weights), offset=held(offset))
        release_what_is_unused()
        assert_same(mode := model.map(), expected)
        lazy = 2 * mode.predict(split(X[:400]).persist(), offset=held(offset[:400]))
        release_what_is_unused()
        assert_allclose(lazy.compute(), 2 * expected.predict(X[:400], offset=offset[:400]), atol=1e-6)
