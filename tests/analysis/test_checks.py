"""A posterior's checks: silent on right models, and each one loud on the misfit that it is for."""

import pickle
import subprocess
import sys
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import sparse, stats
from sklearn.datasets import load_diabetes

import bayesreg as br
from bayesreg.analysis.checks.mean_checks import chi_square_tail
from bayesreg.core.registry import FAMILIES
from bayesreg.messages import front_end
from bayesreg.storage.values import read_findings, write_findings
from tests.release.fits import SAVED
from tests.support.checks import failed, fit
from tests.support.right_models import respond, right_model, right_table_model


def linear(rng, rows=400):
    X = pd.DataFrame(rng.standard_normal((rows, 3)), columns=["a", "b", "c"])
    return X, (X["a"] - 0.5 * X["b"]).to_numpy()


@pytest.fixture(scope="module")
def right():
    rng = np.random.default_rng(1)
    X, eta = linear(rng)
    return fit(br.Model(X, respond(rng, "gaussian", eta)))[0]


@pytest.fixture(scope="module")
def curved():
    rng = np.random.default_rng(1)
    X, eta = linear(rng)
    y = respond(rng, "gaussian", eta + X["c"].to_numpy() ** 2)
    X = X.rename(columns={"c": "<b>$c$"})
    return fit(br.Model(X, y))[0], X, y


def test_distribution_functions_and_variances_are_scipys():
    eta, events, size = np.array([[-1.0], [0.7]]), np.array([-1.0, 0, 1, 3, 7]), np.array([1.0, 1, 1, 5, 7])
    laws = {
        "gaussian": stats.norm(size * eta, 2.0 * np.sqrt(size)),
        "binomial": stats.binom(size.astype(int), 1 / (1 + np.exp(-eta))),
        "poisson": stats.poisson(size * np.exp(eta)),
    }
    for name, law in laws.items():
        family = FAMILIES[name]()
        np.testing.assert_allclose(family.cdf(events, eta, {"sigma": 2.0}, size), law.cdf(events))
        variance = family.variance(eta, {"sigma": 2.0})
        np.testing.assert_allclose(variance * size, law.var())
        expected = np.clip(stats.norm.ppf(law.cdf(events)), -8, 8)
        np.testing.assert_allclose(family.normal_score(events, eta, {"sigma": 2.0}, size), expected)


@pytest.mark.parametrize("df", range(1, 6))
def test_chi_square_tail(df):
    assert [chi_square_tail(x, df) for x in (0, 3, 40)] == pytest.approx(stats.chi2.sf([0, 3, 40], df))


def test_a_right_model_passes_in_silence(right):
    check = right.check()
    assert check.problems == [] and not failed(check) and "no problem found" in repr(check)
    assert "problem" not in repr(right)
    assert list(check.table.columns) == ["figure", "expected", "p_value", "problem", "meaning"]
    pd.testing.assert_frame_equal(check.table, right.check().table)
    post, said = fit(br.Model(*load_diabetes(return_X_y=True), br.Laplace(900), standardize=True))
    assert said == [] == post.check().problems


@pytest.mark.parametrize(
    ("check", "words", "misfit", "options"),
    [
        ("dispersion", "Leave out sigma=", lambda X, eta, e: eta + e, {"sigma": 0.6}),
        ("dispersion", "too wide", lambda X, eta, e: eta + e, {"sigma": 2.0}),
        ("spread", "grows with the mean", lambda X, eta, e: 3 * eta + e * np.exp(0.4 * eta), {}),
        ("spread", "falls with the mean", lambda X, eta, e: 3 * eta + e * np.exp(-0.4 * eta), {}),
        ("tails", "heavy tails", lambda X, eta, e: eta + np.sign(e) * np.abs(e) ** 1.7, {}),
        ("outliers", "row 17", lambda X, eta, e: eta + e + 15 * (X.index == 17), {}),
        ("curvature by column", "a + b + s(c)", lambda X, eta, e: eta + e + 0.4 * X["c"] ** 2, {}),
        ("curvature by column", "along 'c'", lambda X, eta, e: eta + e + np.sin(2 * X["c"]), {}),
        ("curvature", "along the predictions", lambda X, eta, e: 3 * eta + e - X["a"] * X["b"], {}),
    ],
)
def test_each_planted_misfit_leads_the_one_warning(rng, check, words, misfit, options):
    X, eta = linear(rng, 600)
    post, said = fit(br.Model(X, misfit(X, eta, rng.standard_normal(eta.size)), **options))
    result = post.check()
    assert check in failed(result) and words in result.problems[0]
    assert len(said) == 1 and said[0].startswith(result.problems[0])


def test_a_prior_that_flattens_the_predictions_is_miscalibrated(rng):
    X, eta = linear(rng)
    post, _ = fit(br.Model(X, eta + rng.standard_normal(eta.size), br.Gaussian(scale=0.04)))
    assert "The prior shrinks too much" in post.check().problems[0]


def test_coverage_finds_a_spread_that_peaks_in_the_middle(rng):
    X, eta = linear(rng, 1500)
    post, _ = fit(br.Model(X, 5 * eta + rng.standard_normal(eta.size) * np.where(np.abs(eta) < 0.28, 2, 1)))
    table = post.check().table
    assert table.loc["coverage by prediction", "problem"] and not table.loc["spread", "problem"]
    assert "middle fifth" in table.loc["coverage by prediction", "meaning"]


def test_many_rows_of_a_slightly_wrong_model_stay_silent(rng):
    X, eta = linear(rng, 200_000)
    post, said = fit(br.Model(X, eta + 0.05 * X["c"] ** 2 + rng.standard_t(12, eta.size) * np.exp(0.05 * eta)))
    check = post.check()
    assert said == [] == check.problems
    assert (check.table.loc[["spread", "tails", "curvature by column"], "p_value"] < 1e-6).all()


def test_one_wild_row_is_named_although_the_sample_misses_it(rng):
    X, eta = linear(rng, 30_000)
    y = eta + rng.standard_normal(eta.size)
    y[12_345], X.loc[3, "a"] = 99_999, np.nan
    with pytest.warns(br.ModelWarning, match="Dropped 1"):
        model = br.Model(X, y, missing="drop")
    assert fit(model)[1][0].startswith("One row is an outlier (row 12345)")


def test_residuals_are_the_leave_one_out_ones_of_least_squares(rng):
    X, y = rng.standard_normal((60, 29)), rng.standard_normal(60)
    Z = np.column_stack([np.ones(60), X])
    hat = Z @ np.linalg.pinv(Z)
    exact = (y - hat @ y) / np.sqrt(1 - np.diag(hat))
    found = fit(br.Model(X, y, br.Laplace(0), sigma=1.0))[0].check().residuals.studentised
    assert np.corrcoef(found, exact)[0, 1] > 0.93 and found.std() / exact.std() == pytest.approx(1, abs=0.15)


@pytest.mark.slow
def test_many_columns_hide_neither_a_wrong_sigma_nor_an_outlier(rng):
    X, noise = rng.standard_normal((150, 120)), rng.standard_normal(150)
    post, said = fit(br.Model(X, 2 * noise, br.Gaussian(scale=3.0), sigma=1.0))
    low, high = post.predict_interval(X).T
    assert np.mean((low < 2 * noise) & (2 * noise < high)) > 0.98  # The fitted rows look well covered.
    assert "overdispersion" in said[0] and post.check().table.loc["dispersion", "figure"] > 2
    X = rng.standard_normal((100, 150))
    post, _ = fit(br.Model(X, X[:, 0] + noise[:100] + 12 * (np.arange(100) == 7)))
    assert "row 7" in " ".join(post.check().problems)


def test_weights_are_precisions(rng):
    X, eta = linear(rng)
    weights = rng.gamma(1, 1, eta.size) + 0.02
    noise = rng.standard_normal(eta.size)
    for y, options in [(eta + noise / np.sqrt(weights), {}), (eta + noise / np.sqrt(weights), {"sigma": 1.0})]:
        assert fit(br.Model(X, y, weights=weights, **options))[0].check().problems == []
    weights = rng.integers(0, 4, eta.size)
    assert fit(br.Model(X, eta + noise / np.sqrt(np.maximum(weights, 1e-6)), weights=weights))[0].check().problems == []
    (said,) = fit(br.Model(X, eta + noise, weights=rng.lognormal(0, 1, eta.size)))[1]
    assert said.startswith("The weights do not match the spread") and "frequency=" in said


def test_sparse_rows_and_offsets_give_the_same_findings(rng):
    X, offset = rng.standard_normal((500, 4)) * (rng.random((500, 4)) < 0.5), 3 * rng.standard_normal(500)
    y = offset + X[:, 0] + X[:, 2] ** 2 + rng.standard_normal(500)
    post, _ = fit(br.Model(X, y, offset=offset))
    dense, thin = (post.check(rows, y, offset=offset) for rows in (X, sparse.csr_array(X)))
    pd.testing.assert_frame_equal(dense.table, thin.table)
    assert "'x2'" in thin.problems[0] and "'x2'" in post.check().problems[0]


def test_new_rows(right, rng):
    X, eta = linear(rng, 3000)
    y = pd.Series(eta + rng.standard_normal(eta.size))
    check = right.check(X, y)
    low, high = right.predict_interval(X).T
    assert check.problems == [] and "3,000 new rows" in repr(check)
    assert check.table.loc["coverage", "figure"] == pytest.approx(np.mean((low < y) & (y < high)), abs=0.002)
    pd.testing.assert_frame_equal(right.check(X.assign(y=y), "y").table, check.table)
    with pytest.warns(br.ModelWarning, match="matched by label"):
        pd.testing.assert_frame_equal(right.check(X, y[::-1]).table, check.table)
    assert "miscalibrated" in right.check(X, y + 1).problems[0]
    assert "miscalibrated" in right.check(X, y + 1000).problems[0]
    assert right.check(X, y + 1, offset=1).problems == []
    assert "overdispersion" in right.check(X, 2 * y - eta).problems[0]
    assert right.check(X[:1], y[:1]).problems == []


def test_new_rows_that_cannot_be_read_are_refused(right, rng):
    X, y = linear(rng, 20)
    for arguments, options, words in [
        ((X,), {}, "both X and y"),
        ((), {"weights": y}, "both X and y"),
        ((X, "y"), {}, "lacks the response's column 'y'"),
        ((X, y[1:]), {}, "y"),
        ((X, np.where(y > 0, y, np.nan)), {}, "finite"),
        ((X, y), {"weights": 0}, "weights are all 0"),
    ]:
        with pytest.raises(ValueError, match=words):
            right.check(*arguments, **options)


def test_memory_is_not_rows_by_draws(right, rng):
    X, eta = linear(rng, 60_000)
    tracemalloc.start()
    right.check(X, eta + rng.standard_normal(eta.size))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 90e6  # All 2,000 draws would take 960 MB an array.


def test_findings_are_printed_saved_and_worded_for_either_front_end(curved, tmp_path):
    post, X, y = curved
    post.save(tmp_path / "fit.nc")
    loaded, check = br.load(tmp_path / "fit.nc"), post.check()
    assert loaded.check().problems == check.problems == pickle.loads(pickle.dumps(loaded)).check().problems != []
    pd.testing.assert_frame_equal(loaded.check().table, check.table)
    assert repr(loaded) == repr(post) and "problem: The relation is not linear" in repr(post)
    assert "no plot" in repr(loaded.check())
    with pytest.raises(ValueError, match=r"check\(X, y\)"):
        loaded.check().plot()
    assert "curvature by column" in failed(loaded.check(X, y))
    assert "<b>" not in check._repr_html_() and "&lt;b&gt;$c$" in check._repr_html_()
    with front_end.command_line():
        problem = loaded.check().problems[0]
        assert "with --formula 'y ~ a + b + s(" in problem and "in a formula" not in problem


def test_findings_that_cannot_be_worded_are_not_half_read(curved):
    stored = write_findings(curved[0].findings)
    unknown = stored["checks"][0] | {"check": "autocorrelation"}
    assert (
        read_findings(
            stored | {"checks": [*stored["checks"], unknown]}, FAMILIES["gaussian"](), curved[0].training.encoding
        )
        is None
    )


def test_a_file_without_findings_does_not_pass_for_checked():
    loaded = br.load(SAVED / "posterior_horseshoe.nc")
    assert loaded.findings is None and "problem" not in repr(loaded)
    with pytest.raises(ValueError, match="saved without findings"):
        loaded.check()


def test_a_fit_on_dask_is_checked(rng):
    array = pytest.importorskip("dask.array")
    X, eta = linear(rng)
    X, y = X.to_numpy(), eta + X["c"].to_numpy() ** 2 + rng.standard_normal(eta.size)
    post, said = fit(br.Model(array.from_array(X, chunks=(200, 3)), array.from_array(y, chunks=200)))
    assert "'x2'" in said[0] and "'x2'" in post.check().problems[0]
    with pytest.raises(TypeError, match="compute"):
        post.check(array.from_array(X), y)
    assert "'x2'" in post.check(X, y).problems[0]


def test_a_path_is_not_checked_point_by_point(curved):
    with warnings.catch_warnings():
        warnings.simplefilter("error", br.ModelWarning)
        br.Model(*curved[1:]).path(2, posterior=True)


def test_the_plot_shows_the_curved_column(curved):
    pyplot.switch_backend("agg")
    post, X, _ = curved
    axes = post.check().plot()
    axes[0].figure.canvas.draw()
    assert axes[2].get_xlabel() == "<b>$c$"
    np.testing.assert_array_equal(axes[2].lines[1].get_xdata(), X["<b>$c$"])
    pyplot.close("all")


@pytest.mark.slow
def test_a_gaussian_fit_imports_nothing_heavy_for_its_checks():
    program = (
        "import sys, numpy as np, bayesreg as br; X = np.random.default_rng(0).normal(size=(200, 40));"
        "print(br.Model(X[:, 1:], X[:, 0] + X[:, 1] ** 2, br.Laplace()).sample(seed=0));"
        "assert not {'pandas', 'scipy.stats', 'scipy.special', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, timeout=300)


def test_poisson_zeros_and_exposures(rng):
    X, eta = linear(rng)
    exposure = rng.uniform(0.5, 4, eta.size)
    rates = respond(rng, "poisson", 0.5 * eta + 1, exposure)
    post, said = fit(br.Model(X, rates, family="poisson", weights=exposure))
    assert said == [] == post.check(X, rates, weights=exposure).problems
    assert post.check(X, np.round(rates * exposure), offset=np.log(exposure)).problems == []
    post, said = fit(br.Model(X, rates * (rng.random(eta.size) < 0.75), family="poisson", weights=exposure))
    assert "excess zeros" in said[0]
    assert post.check().table.loc["zeros", "figure"] == pytest.approx(0.28, abs=0.05)


def test_binomial_trials_labels_and_tables(rng):
    X, eta = linear(rng)
    trials = rng.integers(5, 40, eta.size)
    assert fit(br.Model(X, respond(rng, "binomial", eta, trials), family="binomial", weights=trials))[1] == []
    y = respond(rng, "binomial", eta + 0.7 * rng.standard_normal(eta.size), trials)
    assert "overdispersion" in fit(br.Model(X, y, family="binomial", weights=trials))[1][0]

    labels = np.where(respond(rng, "binomial", eta) == 1, "ill", "well")
    post, said = fit(br.Model(X, labels, family="binomial", event="ill"))
    assert said == [] == post.check(X, labels).problems
    assert "probabilities are miscalibrated" in post.check(X, np.full(eta.size, "well")).problems[0]
    with pytest.raises(ValueError, match="fitted to the labels 'well' and 'ill'"):
        post.check(X, np.full(eta.size, "sick"))

    # A table of frequencies has few rows, but its counts are all observations.
    dose = np.linspace(-2, 2, 7)
    for bend, problems in [(0, 0), (0.5, 1)]:
        events = rng.binomial(300, 1 / (1 + np.exp(-dose - bend * dose**2)))
        rows = np.tile(dose, 2)[:, None], np.repeat([1, 0], 7)
        post, _ = fit(br.Model(*rows, family="binomial", weights=np.append(events, 300 - events)))
        assert len(post.check().problems) == problems


@pytest.mark.slow
@pytest.mark.parametrize("model", [right_model, right_table_model])
def test_at_most_one_right_model_in_twenty_reports_a_problem(model):
    alarms = []
    for seed in range(200):
        post, said = fit(model(seed), 200, chains=2, warmup=150)
        if problems := said + post.check().problems:
            alarms.append((seed, problems[0]))
    print(f"{len(alarms)} of 200 right models report a problem: {alarms}")
    assert len(alarms) <= 10


def test_a_measurement_that_piles_up_at_zero(rng):
    x = rng.normal(size=(600, 1))
    hours = np.maximum(x[:, 0] + 2 * rng.normal(size=600), 0) * 500
    with pytest.warns(br.ModelWarning, match="excess zeros"):
        table = br.Model(x, hours, br.Gaussian(1.0)).sample(seed=0).check().table
    assert table.loc["zeros", "figure"] == pytest.approx(np.mean(hours == 0)) and table.loc["zeros", "problem"]
    scores = np.round(np.maximum(x[:, 0] + rng.normal(size=600) + 2.4, 0))
    assert not br.Model(x, scores, br.Gaussian(1.0)).sample(seed=0).check().table.loc["zeros", "problem"]
