"""Seeing the prior of a default model."""

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import sparse, stats

import bayesreg as br
from bayesreg.core.registry import FAMILIES
from tests.model.test_structured_fits import patients
from tests.support.reference import assert_mean

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"cox"}))
def test_every_default_model_has_a_prior_predictive(family):
    options = {"status": "died"} if family == "weibull" else {}
    model = br.Model.from_formula(
        "y ~ dose + kind + s(age, k=6) + (a | site)", patients(family), None, family, **options
    )
    drawn = model.sample_prior_predictive(200, seed=0)
    assert np.isfinite(drawn.prior_predictive["y"]).all() and "At the columns' means" in drawn.prior.attrs["stand_ins"]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_intercept_is_put_where_it_says(form, rng):
    X = rng.normal(5, 1, (200, 3)) * (rng.random((200, 3)) < 0.2)
    y = rng.normal(1000, 20, 200)
    drawn = br.Model(form(X), y, br.Gaussian(scale=30)).sample_prior_predictive(4000, seed=0)
    level = drawn.prior["intercept"].to_numpy() + drawn.prior["coef"].to_numpy() @ X.mean(axis=0)
    assert stats.kstest(level.ravel(), stats.norm(y.mean(), y.std()).cdf).pvalue > 1e-3
    assert f"sd {y.std():.3g} around {y.mean():.4g}" in drawn.attrs["stand_ins"]
    assert_mean(drawn.prior["coef"].to_numpy() ** 2, 900)


@pytest.mark.filterwarnings("ignore")
def test_arviz_s_plots_and_bayes_factors_run_as_they_are(rng):
    import arviz as az

    x = rng.normal(size=(40, 1))
    post = br.Model(x, rng.normal(0.1 * x[:, 0]), br.Gaussian(scale=0.4), sigma=1).sample(seed=0)
    idata, is_old = post.to_idata(), az.__version__.startswith("0.")
    assert idata.prior_predictive["y"].shape == (1, 4000, 40)
    (az.plot_dist_comparison if is_old else az.plot_prior_posterior)(idata, var_names=["coef", "intercept"])
    one = idata.sel(feature="x0")
    found = (
        az.bayes_factor(one, "coef", 0)["BF01"]
        if is_old
        else az.bayes_factor(one, "coef", 0)["coef"].sel(bf_type="BF01")
    )
    assert float(found) == pytest.approx(
        stats.norm.pdf(0, post.coef.mean(), post.coef.std()) / stats.norm.pdf(0, 0, 0.4), rel=0.15
    )


def test_a_flat_column_gets_no_made_up_prior():
    model = br.Model.from_formula("y ~ dose + a", patients(), treatment="dose")
    with pytest.raises(ValueError, match="give 'dose' a proper one"):
        model.sample_prior_predictive()
    post = model.sample(seed=0)
    assert not hasattr(post.to_idata(), "prior")
    assert "prior (flat)" in post.plot_prior("dose")[0].get_legend_handles_labels()[1]


def test_plot_prior_draws_the_densities_and_the_mode():
    post = br.Model.from_formula("y ~ dose + a + kind", patients(), br.Laplace(scale=0.3)).sample(seed=0)
    panels = post.plot_prior(["dose", "kind"])
    (x, prior), mode = panels[0].lines[0].get_data(), panels[0].lines[1].get_xdata()[0]
    assert [each.get_xlabel() for each in panels] == [
        "dose",
        "kind[x]",
        "kind[y]",
        "kind[z]",
    ] and mode == post.mode.coef[0]
    np.testing.assert_allclose(prior[abs(x) > 0.1], stats.laplace.pdf(x, 0, 0.3)[abs(x) > 0.1], atol=0.15)
    assert len(post.plot_prior()) == 5
