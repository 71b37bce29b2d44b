"""What results say: their event, figures that exist, and doubts that matter."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import bayesreg as br
from bayesreg.analysis.prediction import mean_response
from bayesreg.analysis.selection.loo import leave_one_out
from bayesreg.core.registry import FAMILIES
from bayesreg.estimators import BayesianRegressor
from bayesreg.records.draws import FlatDraws
from bayesreg.records.run import Run
from bayesreg.results.loo import Loo
from tests.support.regressions import regression

pytestmark = pytest.mark.filterwarnings("error::bayesreg.ModelWarning", "ignore:.*levels that the fit never saw")


def test_every_printout_and_title_names_the_event():
    X, y = regression(family="binomial", columns=3)
    labels = np.where(y, "case", "control")
    model = br.Model(X, labels, br.Laplace(3), "binomial")
    post, cv = model.sample(seed=0), model.cv(3, strengths=10)
    drawn = [cv, cv.path, post.compare(), post.select()]
    for result in [post, post.mode, post.loo(), *drawn]:
        assert "event 'control'" in repr(result)
    for result in drawn:
        assert "event 'control'" in result.plot(Figure().subplots()).get_title("left")
    other = br.Model(X, labels, br.Laplace(3), "binomial", event="case").sample(seed=0)
    with pytest.raises(ValueError, match="same event"):
        br.compare_models({"one": post, "other": other})


def sprays():
    spray = np.repeat(list("ABCDEF"), 12)
    return pd.DataFrame({"spray": spray}), np.random.default_rng(0).poisson(np.repeat([14, 15, 2, 5, 3, 17], 12))


@pytest.mark.slow
def test_a_rate_without_a_mean_gives_its_median():
    fit, new = BayesianRegressor(family="poisson").fit(*sprays()), pd.DataFrame({"spray": ["G", "other", "A"]})
    with pytest.warns(br.ModelWarning, match="2 of 3 rows") as said:
        rate, sd = fit.predict(new, return_std=True)
    assert sum("draws can estimate" in str(warning.message) for warning in said) == 2
    assert rate[0] == rate[1] and sd[0] == sd[1]
    lower, upper = fit.predict_interval(new, 0.1, "mean")[0]
    assert lower < rate[0] < upper and sd[2] < sd[0] < np.ptp(fit.predict_interval(new)[0])
    assert rate[2] == pytest.approx(fit.predict(new[2:])[0])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
def test_cauchy_tails_give_a_centre_and_a_robust_spread():
    with pytest.warns(br.ModelWarning, match="The spread grows"):  # They are counts.
        fit = BayesianRegressor(br.Horseshoe(slab_scale=np.inf)).fit(*sprays())
    new = pd.DataFrame({"spray": ["G", "H"]})
    with pytest.warns(br.ModelWarning) as said:
        mean, sd = fit.predict(new, return_std=True)
    assert any("no standard deviation" in str(warning.message) for warning in said)
    assert_allclose(mean, fit.intercept_)
    assert_allclose(sd, np.ptp(fit.predict_interval(new, 0.68), axis=1) / 2, rtol=0.25)


@pytest.mark.slow
def test_a_rate_with_a_mean_gives_it():
    post = br.Model(*sprays(), br.Gaussian(scale=0.7), "poisson").sample(seed=0)
    lognormal = np.exp(post.idata.posterior["intercept"].values).mean() * np.exp(0.7**2 / 2)
    assert post.predict(pd.DataFrame({"spray": ["G"]}))[0] == pytest.approx(lognormal, rel=0.04)


def test_a_mean_that_one_draw_sets_gives_way_to_the_median(rng):
    draws = FlatDraws(rng.standard_normal((4000, 1)), np.zeros(4000), np.ones(4000))
    with pytest.warns(br.ModelWarning, match="1 of 2 rows .the first is row 1"):
        rates = mean_response(FAMILIES["poisson"](), draws, np.array([[1.0], [9.0]]), np.zeros(2))
    assert_allclose(rates, [np.exp(draws.coef).mean(), np.median(np.exp(9 * draws.coef))])


def test_loo_passes_rows_that_every_draw_fits(rng):
    data = br.Model(np.array([[3.0], [-3.0], [9.0]]), [1, 0, 1], family="binomial").specification.data
    result = Loo(**leave_one_out(data, FlatDraws(rng.normal(5, 1, (4000, 1)), np.zeros(4000), np.ones(4000)), 1))
    assert (result.pareto_k > result.good_k).any() and result.elpd > -1e-3 and not result.warning


def test_tail_ess_is_judged_and_backed_up_divergences_are_not():
    calm, good, many = np.zeros((4, 1000), bool), np.ones(2), np.full(2, 4000.0)
    trouble = Run("any", calm, good, many, ess_tail=np.array([4000, 254.0])).troubles("ab")[0]
    assert "tail effective sample size is 254 (b;" in trouble
    assert Run("any", ~calm, good, many, ess_tail=many, backed_up=calm.size).troubles("ab") == []


def test_tail_ess_is_listed_and_saved(tmp_path):
    from arviz_stats.base import array_stats

    post = br.Model(*regression(), br.Gaussian(1)).sample(seed=0)
    summary = post.summary()
    theirs = array_stats.ess(post.coef, chain_axis=0, draw_axis=1, method="tail", prob=0.05)
    assert summary.columns[-1] == "ess_tail" and f"tail ESS >= {summary['ess_tail'].min():.0f}" in repr(post)
    assert_allclose(summary["ess_tail"].iloc[1:-1], theirs)
    post.save(tmp_path / "fit.nc")
    assert_array_equal(br.load(tmp_path / "fit.nc").summary()["ess_tail"], summary["ess_tail"])


@pytest.mark.slow
def test_divergences_are_kept_where_sweeps_back_the_chain_up(rng):
    X = rng.standard_normal((60, 3))
    X[:, 0] = X[:, 0] <= 0  # Its rows have no events, so its coefficient meets a wall on one side only.
    with pytest.warns(br.ModelWarning, match="The spread falls"):  # The counts have no noise at all.
        post = br.Model(X, 5 * (1 - X[:, 0]), br.Gaussian(scale=30), "poisson").sample(seed=0)
    assert post.idata.sample_stats["diverging"].sum() == post.run.backed_up > 4
    assert "diverged" not in " ".join(post.troubles)
