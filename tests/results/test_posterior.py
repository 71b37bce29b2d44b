"""Running the chains, judging them, and what the results offer."""

import pickle
from concurrent.futures import wait

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import signal, special, stats

import bayesreg as br
from bayesreg.records.run import Run
from bayesreg.sampling import run
from bayesreg.sampling.diagnostics import mixing
from tests.support.reference import FAMILY_LAWS, base_data, draws_of

every_family = pytest.mark.parametrize("family", list(FAMILY_LAWS))
short_run = pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")


def base_model(family="gaussian", **options):
    return br.Model(*base_data(family), br.Laplace(2), family, **options)


@short_run
@every_family
@pytest.mark.parametrize("prior", [br.Laplace(2), br.Gaussian(2)], ids=repr)
@pytest.mark.parametrize("rows", [slice(None), slice(4, 8)], ids=["tall", "wide"])
def test_seed_gives_the_same_draws_on_any_number_of_cores(family, prior, rows):
    X, y = base_data(family)
    y[4:6] = 0, 1
    model = br.Model(X[rows], y[rows], prior, family)
    one, two, other = (draws_of(model.sample(200, cores=cores, seed=seed)) for cores, seed in ((1, 5), (2, 5), (2, 6)))
    np.testing.assert_equal(one, two)
    assert not np.isin(one["coef"], other["coef"]).any() and not np.isin(one["coef"][0], one["coef"][1:]).any()


def press_ctrl_c_after(monkeypatch, blocks):
    """The chains stall after so many blocks of 100 iterations, and the main thread is interrupted once they have."""

    def work(waiting, stop):
        for _ in range(blocks):
            next(waiting[0])
            waiting.rotate(-1)

    def interrupt(running, **options):
        wait(running)
        monkeypatch.setattr(run, "wait", wait)
        raise KeyboardInterrupt

    monkeypatch.setattr(run, "_BLOCK_NUMBERS", 600)
    monkeypatch.setattr(run, "_work", work)
    monkeypatch.setattr(run, "wait", interrupt)


def test_ctrl_c_keeps_the_draws_so_far(monkeypatch):
    whole = base_model().sample(warmup=100, seed=0)
    press_ctrl_c_after(monkeypatch, 4 + 4 * 3 + 1)
    with pytest.warns(br.ConvergenceWarning, match="interrupted; the first 300 draws"):
        part = base_model().sample(warmup=100, seed=0, cores=1)
    np.testing.assert_allclose(draws_of(part)["coef"], draws_of(whole)["coef"][:, :300])


def test_ctrl_c_in_warm_up_is_passed_on(monkeypatch):
    press_ctrl_c_after(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        base_model().sample(seed=0, cores=1)


def test_ctrl_c_stops_the_workers(monkeypatch):
    def interrupt(running, **options):
        monkeypatch.setattr(run, "wait", wait)
        raise KeyboardInterrupt

    monkeypatch.setattr(run, "wait", interrupt)
    with pytest.raises(KeyboardInterrupt):
        base_model().sample(warmup=10**7, seed=0)


@pytest.mark.parametrize("progress", [True, False, None])
def test_progress_bar_shows_off_a_terminal_only_if_asked_for(progress, capsys):
    base_model().sample(seed=0, progress=progress)
    out, err = capsys.readouterr()
    assert not out and ("Sampling" in err and "100%" in err) == bool(progress)


@pytest.mark.parametrize(("draws", "message"), [(20, r"effective sample size.*draws=\d+"), (1, "cannot be judged")])
def test_short_run_warns_with_a_remedy(draws, message):
    with pytest.warns(br.ConvergenceWarning, match=message):
        post = base_model().sample(draws, seed=0)
    assert np.isfinite(post.summary()["mean"]).all() and f"of {draws} draws" in repr(post)


def test_each_trouble_names_its_parameter():
    calm, good, many = np.zeros((4, 1000), bool), np.ones(2), np.full(2, 4000.0)
    assert Run("any", calm, good, many).troubles("ab") == []
    assert "1.200 (b;" in Run("any", calm, np.array([1, 1.2]), many).troubles("ab")[0]
    assert "30 (b;" in Run("any", calm, good, np.array([4000, 30])).troubles("ab")[0]
    assert "diverged" in Run("any", ~calm, good, many).troubles("ab")[0]
    assert "R-hat is inf (a;" in Run("any", calm, np.array([np.inf, 1]), many).troubles("ab")[0]


@pytest.mark.parametrize(
    ("name", "value"), [("draws", 0), ("chains", 1.5), ("warmup", -1), ("cores", 0), ("seed", -1), ("method", "gibbs")]
)
def test_bad_sampling_option_is_named(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        base_model().sample(**{name: value})


@pytest.mark.parametrize("shape", [(4, 500), (2, 101), (3, 20), (4, 9)])
@pytest.mark.parametrize("tied", [False, True])
def test_diagnostics_match_arviz(shape, tied, rng):
    draws = np.dstack(
        [signal.lfilter([1], [1, -rho], rng.standard_normal(shape)) for rho in (0, 0.5, 0.95, -0.6, 0, 0)]
    )
    draws[0, :, 4] += 2
    draws[0, :, 5] *= 3
    draws = draws.round() if tied else draws
    figures, axes = mixing(draws), {"chain_axis": 0, "draw_axis": 1}
    np.testing.assert_allclose(figures.rhat, array_stats.rhat(draws, **axes), rtol=1e-8)
    np.testing.assert_allclose(figures.ess, array_stats.ess(draws, method="bulk", **axes), rtol=1e-8)
    np.testing.assert_allclose(figures.ess_tail, array_stats.ess(draws, method="tail", prob=0.05, **axes), rtol=1e-8)


@every_family
def test_predictions_and_summary_describe_the_draws(family):
    X, offset = base_data(rows=7, seed=2)[0], np.linspace(-1, 1, 7)
    post = base_model(family, offset=0.5).sample(seed=0)
    draws, mean = draws_of(post), FAMILY_LAWS[family].mean
    eta = (draws["intercept"][..., None] + draws["coef"] @ X.T + offset).reshape(-1, 7)
    np.testing.assert_allclose(post.predict(X, offset), mean(eta).mean(axis=0))
    np.testing.assert_allclose(post.mode.predict(X, offset), mean(offset + post.mode.intercept + X @ post.mode.coef))
    np.testing.assert_allclose(
        post.predict_interval(X, 0.8, "mean", offset), mean(np.quantile(eta, [0.1, 0.9], axis=0)).T
    )
    values = draws["coef"][..., 3].ravel()
    expected = [values.mean(), values.std(ddof=1), *np.quantile(values, [0.025, 0.5, 0.975]), np.mean(values > 0)]
    np.testing.assert_allclose(
        post.summary().loc["x3", ["mean", "sd", "lower", "median", "upper", "p_positive"]], expected
    )
    assert post.predict(X[:0], 0).shape == (0,) and post.predict_interval(X[:0], offset=0).shape == (0, 2)
    for predict in (post.predict, post.predict_interval, post.mode.predict):
        with pytest.raises(ValueError, match="offset"):
            predict(X)


def test_observation_interval_matches_the_closed_form():
    X, y = base_data(rows=12)
    post = br.Model(X, y, br.Gaussian(2), sigma=1.5, intercept=False).sample(10_000, seed=0)
    inverse = np.linalg.inv(X.T @ X + 2 * np.eye(5))
    sd = 1.5 * np.sqrt(1 + np.diag(X @ inverse @ X.T))
    expected = np.column_stack(stats.norm.interval(0.95, X @ inverse @ X.T @ y, sd))
    # Plain quantiles of as many draws have a larger standard error, 2.67 sd / sqrt(draws).
    assert np.all(np.abs(post.predict_interval(X) - expected) < 4 * 2.67 * sd[:, None] / 200)


def test_binomial_interval_is_a_proportion_of_the_trials():
    post, X = base_model("binomial").sample(seed=0), np.zeros((2, 5))
    rate = special.expit(draws_of(post)["intercept"].ravel())
    cdf = stats.binom.cdf(np.arange(51)[:, None], 50, rate).mean(axis=1)
    np.testing.assert_allclose(
        post.predict_interval(X, trials=[1, 50]), [[0, 1], np.searchsorted(cdf, [0.025, 0.975]) / 50]
    )
    for name, value in (("trials", 0.5), ("prob", 95), ("kind", "median")):
        with pytest.raises(ValueError, match=name):
            post.predict_interval(X, **{name: value})


def test_labels_choose_the_event():
    X, y = base_data("binomial")
    labels, expected = np.where(y == 1, "yes", "no"), base_model("binomial").map().coef
    for given, event, sign in ((labels, None, 1), (pd.Categorical(labels), "no", -1), (2 * y - 1, None, 1), (y, 0, -1)):
        np.testing.assert_allclose(
            br.Model(X, given, br.Laplace(2), "binomial", event=event).map().coef, sign * expected
        )


@every_family
def test_models_and_results_pickle_and_are_immutable(family):
    model, X = base_model(family), base_data()[0]
    post = model.sample(seed=0)
    copies = pickle.loads(pickle.dumps((model, post, post.mode)))
    for original, copy in zip((model, post, post.mode), copies, strict=True):
        assert repr(copy) == repr(original)
        with pytest.raises(AttributeError, match="immutable"):
            copy.prior = None
    np.testing.assert_equal(draws_of(copies[0].sample(seed=0)), draws_of(post))
    np.testing.assert_allclose(copies[1].predict_interval(X), post.predict_interval(X))
    pd.testing.assert_frame_equal(copies[2].summary(), post.mode.summary())
    with pytest.raises(ValueError, match="read-only"):
        copies[2].coef[0] = 1
