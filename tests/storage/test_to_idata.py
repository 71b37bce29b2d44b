"""Posterior.to_idata() in ArviZ's own functions, and its log prior against densities written again with SciPy."""

import pickle
from importlib.metadata import version

import arviz as az
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit

import bayesreg as br
from bayesreg.guards import limits
from tests.support.regressions import regression, whole_weights

X, Y = regression(rows=40, columns=4)
WEIGHTS, OLD = whole_weights(40)[0], version("arviz").startswith("0.")
_rng = np.random.default_rng(0)
OFFSET, TRIALS, EXPOSURE = _rng.normal(0, 0.3, 40), _rng.integers(1, 9, 40), _rng.uniform(1, 5, 40)
COUNTS, SHARES = _rng.poisson(EXPOSURE * np.exp(0.3 * X[:, 0])), _rng.binomial(TRIALS, expit(X[:, 0])) / TRIALS
CASES = {
    "plain": (Y, "gaussian", {}),
    "copies": (Y, "gaussian", {"weights": WEIGHTS, "offset": OFFSET}),
    "classes": (Y > 0, "binomial", {"offset": OFFSET}),
    "trials": (SHARES, "binomial", {"weights": TRIALS}),
    "counts": (COUNTS, "poisson", {"weights": WEIGHTS, "offset": np.log(EXPOSURE)}),
    "rates": (COUNTS / EXPOSURE, "poisson", {"weights": EXPOSURE}),
}


@pytest.fixture(scope="module")
def post():
    return br.Model(X, Y).sample(seed=0)


def assert_same_loo(post):
    ours, theirs = post.loo(), az.loo(post.to_idata(), pointwise=True)
    elpd, p, pointwise = (
        getattr(theirs, n) for n in (("elpd_loo", "p_loo", "loo_i") if OLD else ("elpd", "p", "elpd_i"))
    )
    tolerance = 0.01 if OLD else 1e-8  # ArviZ 0.23 rounds the length of the smoothed tail up, and later ones down.
    assert_allclose([elpd, p], [ours.elpd, ours.p], rtol=0, atol=tolerance)
    assert_allclose(np.bincount(pointwise["obs"], pointwise, 40), ours.elpd_i, rtol=0, atol=tolerance)


@pytest.mark.filterwarnings("error::bayesreg.ModelWarning")
@pytest.mark.parametrize("case", CASES)
def test_arviz_loo_is_ours(case):
    y, family, options = CASES[case]
    assert_same_loo(br.Model(X, y, br.Laplace(2), family, **options).sample(seed=0))


@pytest.mark.parametrize("options", [{"chains": 1}, {"method": "approx"}])
def test_arviz_loo_is_ours_without_chains_to_compare(options):
    assert_same_loo(br.Model(X, Y).sample(seed=0, **options))


def test_arviz_ranks_models_as_we_do(post):
    fits = {"all": post, "some": br.Model(X[:, 1:], Y).sample(seed=0)}
    theirs = az.compare({name: fit.to_idata() for name, fit in fits.items()})
    assert list(theirs.index) == list(br.compare_models(fits).index) == ["all", "some"]


@pytest.mark.filterwarnings("ignore:.*not whole numbers")
@pytest.mark.parametrize("case", [*CASES, "frequencies", "fractions"])
def test_a_fit_is_level_with_its_own_arviz_data(case):
    frequency = WEIGHTS if case == "frequencies" else np.linspace(0.5, 2.5, 40)
    y, family, options = CASES.get(case, (SHARES, "binomial", {"weights": TRIALS, "frequency": frequency}))
    post = br.Model(X, y, br.Laplace(2), family, **options).sample(seed=0)
    table = br.compare_models({"ours": post, "exported": post.to_idata()})
    assert table.loc["exported", "elpd"] == pytest.approx(table.loc["ours", "elpd"], abs=1e-6)


@pytest.mark.skipif(OLD, reason="these plots came with ArviZ 1")
def test_arviz_draws_counts_and_survival_times():
    counts = br.Model(X, COUNTS, br.Laplace(2), "poisson").sample(seed=0).to_idata()
    assert counts.observed_data["y"].dtype.kind == counts.posterior_predictive["y"].dtype.kind == "i"
    assert az.plot_ppc_rootogram(counts, backend="none").viz
    status = EXPOSURE < 4
    times = br.Model(X, np.exp(-Y / 3), br.Laplace(2), "cox", status=status).sample(seed=0)
    idata = times.to_idata(log_likelihood=False)
    assert az.plot_ppc_dist(idata, backend="none").viz
    new = idata.posterior_predictive
    assert np.isfinite(new["y"]).all() and float(new["status"].mean()) == pytest.approx(status.mean(), abs=0.1)


def test_frequencies_that_are_not_whole_warn_and_still_sum_to_the_likelihood():
    weights = np.linspace(0.5, 1.5, 40)
    post = br.Model(X, Y, br.Laplace(1), frequency=weights).sample(seed=0)
    with pytest.warns(br.ModelWarning, match="not whole.*differs from loo"):
        found = post.to_idata().log_likelihood["y"].values[0, 0]
    coef, intercept, (sigma,) = post.flat.coef[0], post.flat.intercept[0], post.flat.parameters[0]
    assert_allclose(found, weights * stats.norm.logpdf(Y, intercept + X @ coef, sigma))


def test_new_responses_are_fixed_and_idata_is_left_alone(post):
    idata, bare = post.to_idata(), pickle.loads(pickle.dumps(post)).to_idata(log_likelihood=False, log_prior=False)
    new = idata.posterior_predictive["y"].values
    assert_array_equal(new, bare.posterior_predictive["y"])
    coef, intercept, sigma = post.flat.coef, post.flat.intercept, post.sigma
    noise = (new.reshape(-1, 40) - intercept[:, None] - coef @ X.T) / sigma[:, None]
    assert stats.kstest(noise.ravel(), "norm").pvalue > 1e-3
    assert not any(hasattr(each, group) for each in (bare, post.idata) for group in ("log_prior", "log_likelihood"))


def first_draws(post):
    idata = post.to_idata()
    return [
        {name: v.values[0, :20] for name, v in each.data_vars.items()} for each in (idata.posterior, idata.log_prior)
    ]


def test_each_factor_of_the_prior_is_normalised():
    prior = br.Laplace(br.Gamma(2, 3), center=0.1, factor=[0, 1, 2, 1])
    options = {"sigma": br.LogNormal(0, 0.5), "intercept_prior": br.Gaussian(scale=3, center=1), "standardize": True}
    draws, found = first_draws(br.Model(X, Y, prior, **options).sample(seed=0))
    scale = (draws["sigma"] ** 2 / draws["l1"])[:, None] / ([1, 2, 1] * X.std(axis=0)[1:])
    assert_allclose(found["coef"], stats.laplace.logpdf(draws["coef"][:, 1:], 0.1, scale).sum(axis=1))
    assert_allclose(found["intercept"], stats.norm.logpdf(draws["intercept"], 1, 3))
    assert_allclose(found["sigma"], stats.lognorm.logpdf(draws["sigma"], 0.5))
    assert_allclose(found["l1"], stats.gamma.logpdf(draws["l1"], 2, scale=1 / 3))


def slow(*priors):
    return [pytest.param(prior, marks=pytest.mark.slow) for prior in priors]


@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
@pytest.mark.parametrize(
    "prior",
    [br.Laplace(), br.Gaussian(units="noise"), br.Laplace(0),
     *slow(br.ElasticNet(), br.Bridge(power=0.7), br.MaxNorm(), br.SpikeSlab(), br.Horseshoe(factor=[0, 1, 2, 1]),
           br.Horseshoe(slab_scale=np.inf), br.Horseshoe(scale=0.1, units="noise"))],
    ids=repr,
)  # fmt: skip
def test_prior_and_likelihood_sum_to_logp(prior):
    model = br.Model(X, Y, prior, weights=WEIGHTS, standardize=not isinstance(prior, br.SpikeSlab))
    idata = model.sample(100, seed=0).to_idata()
    total = sum(idata.log_prior.data_vars.values()) + idata.log_likelihood["y"].sum("obs")
    for k in range(0, 100, 10):
        draw = {name: values.values[0, k] for name, values in idata.posterior.data_vars.items()}
        expected = model.logp(**draw)
        if "l0" in draw:  # logp's measure leaves out the slab's normaliser.
            expected += np.count_nonzero(draw["coef"]) * np.log(draw["l2"] / draw["sigma"] ** 2 / (2 * np.pi)) / 2
        assert total.values[0, k] == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
def test_a_zero_has_its_probability_and_other_values_their_density():
    prior = br.SpikeSlab(inclusion=0.3, scale=2)
    draws, found = first_draws(br.Model(X, Y, prior, standardize=True).sample(seed=0))
    slab = np.log(0.3) + stats.norm.logpdf(draws["coef"], 0, 2 / X.std(axis=0))
    assert (draws["coef"] == 0).any()
    assert_allclose(found["coef"], np.where(draws["coef"] == 0, np.log(0.7), slab).sum(axis=1))


@pytest.mark.skipif(OLD, reason="prior sensitivity came with ArviZ 1")
def test_sensitivity_tells_a_tight_prior_from_a_wide_one():
    tight, wide = (
        az.psense_summary(br.Model(X, Y, br.Gaussian(scale=scale), sigma=1.0).sample(seed=0).to_idata(), "coef")
        for scale in (0.1, 100)
    )
    assert tight["prior"].max() > 0.05 > wide["prior"].max()


def test_what_does_not_fit_in_memory_is_refused(monkeypatch):
    post = br.Model(X, Y, br.Laplace(1), frequency=np.full(40, 90)).sample(seed=0)
    monkeypatch.setattr(limits, "usable_memory", lambda: 10**8)
    with pytest.raises(ValueError, match=r"3,600 copies.*0\.12 GB.*log_likelihood=False"):
        post.to_idata()
    assert post.to_idata(log_likelihood=False).posterior_predictive["y"].shape == (4, 1000, 40)


def test_a_loaded_fit_says_what_it_lacks(post, tmp_path):
    post.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    with pytest.raises(ValueError, match=r"saved fit does not hold.*use idata"):
        loaded.to_idata()
    assert_array_equal(loaded.to_idata(log_likelihood=False, log_prior=False).posterior["coef"], post.coef)


def test_a_dask_fit_gives_its_log_prior():
    array = pytest.importorskip("dask.array")
    post = br.Model(array.from_array(X, chunks=(20, 4)), Y, br.Laplace(scale=2)).sample(seed=0)
    with pytest.raises(ValueError, match="on Dask; give log_likelihood=False"):
        post.to_idata()
    found = post.to_idata(log_likelihood=False).log_prior["coef"]
    assert_allclose(found, stats.laplace.logpdf(post.coef, 0, 2).sum(axis=-1))
