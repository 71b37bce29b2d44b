"""Weights as copies, trials and exposures, and weights that are none of them."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit, xlogy
from sklearn.model_selection import KFold

import bayesreg as br
from bayesreg.analysis.prediction import simulate_responses
from bayesreg.analysis.selection.columns import select_columns, size_curve
from bayesreg.analysis.selection.folds import make_splits
from bayesreg.analysis.selection.loo import leave_one_out
from bayesreg.core.registry import FAMILIES
from bayesreg.fitting.weights import warn_if_not_counts
from bayesreg.records.draws import FlatDraws
from bayesreg.results.loo import Loo
from bayesreg.results.selection import Selection

pytestmark = pytest.mark.filterwarnings("error::bayesreg.ModelWarning")

_rng = np.random.default_rng(0)
X = _rng.standard_normal((100, 4))
Y = X[:, 0] + _rng.standard_normal(100)
EXPOSURE, TRIALS = _rng.uniform(2, 60, 100), _rng.integers(150, 250, 100)
COUNTS = _rng.poisson(EXPOSURE * np.exp(0.5 * X[:, 0] - 1.5))
SHARES = _rng.binomial(TRIALS, expit(0.3 * X[:, 0])) / TRIALS
DRAWS = FlatDraws(
    _rng.normal([0.5, 0, 0, 0], 0.03, (400, 4)), _rng.normal(-1.5, 0.03, 400), np.ones(400, [("sigma", float)])
)
PROPER = {"prior": br.Gaussian(4.0), "family": "poisson", "intercept_prior": br.Gaussian(scale=1)}


def spellings(**options):
    options = options or PROPER
    return (
        br.Model(X, COUNTS / EXPOSURE, weights=EXPOSURE, **options),
        br.Model(X, COUNTS, offset=np.log(EXPOSURE), **options),
    )


@pytest.mark.parametrize(
    ("family", "y", "weights", "expected"),
    [
        ("poisson", [1.5, 0, 2, 0.3], [2, 0.7, 3, 0], ([3, 0, 6, 0], [2, 0.7, 3, 1], [1, 1, 1, 0])),
        ("poisson", [4, 2], [0.25, 1], ([1, 2], [0.25, 1], [1, 1])),
        ("poisson", [0.333, 0.286], [3, 7], ([1, 2], [3, 7], [1, 1])),
        ("poisson", [4, 2], [3, 5], ([4, 2], [1, 1], [3, 5])),
        ("poisson", [3, 2], [0.5, 1.2], ([3, 2], [1, 1], [0.5, 1.2])),
        ("binomial", [0.25, 1], [4, 0.5], ([1, 1], [4, 1], [1, 0.5])),
        ("gaussian", [0.5, 1], [2, 3], ([1, 3], [2, 3], [1, 1])),
    ],
)
def test_tally_says_what_the_weights_count(family, y, weights, expected):
    assert_allclose(FAMILIES[family]().response.tally(np.array(y, float), np.array(weights, float)), expected)


def test_rates_are_left_out_and_selected_as_their_counts():
    rates, counts = (Loo(**leave_one_out(model.specification.data, DRAWS, 1)) for model in spellings())
    assert_allclose([rates.elpd_i, rates.pareto_k], [counts.elpd_i, counts.pareto_k], atol=1e-8)
    probability = stats.poisson.pmf(COUNTS, EXPOSURE * np.exp(DRAWS.coef @ X.T + DRAWS.intercept[:, None]))
    assert rates.elpd == pytest.approx(-np.log(np.mean(1 / probability, axis=0)).sum(), abs=0.2)
    assert_allclose(br.compare_models({"rates": rates, "counts": counts})["elpd_diff"], 0, atol=1e-8)
    rates, counts = (
        Selection(own, *select_columns(own, own.data, DRAWS, lambda *_: DRAWS, 1))
        for own in (model.specification.training for model in spellings())
    )
    assert_allclose(size_curve(rates)["elpd"], size_curve(counts)["elpd"])


def test_replicates_of_rates_are_counts_over_exposure():
    rates, counts = (
        simulate_responses(model.specification.data, DRAWS, np.random.default_rng(0)) for model in spellings()
    )
    assert_allclose(rates * EXPOSURE, counts)
    rates, counts = (model.sample_prior_predictive(20, seed=0).prior_predictive["y"] for model in spellings())
    assert_allclose(rates * EXPOSURE, counts)


def test_rates_are_cross_validated_as_their_counts():
    rates, counts = (model.cv(4, strengths=20) for model in spellings(family="poisson", standardize=False))
    for name in ("strengths", "error", "se", "best_strength", "one_se_strength"):
        assert_allclose(getattr(rates, name), getattr(counts, name), rtol=1e-5)


@pytest.mark.slow
def test_exported_rates_have_the_law_of_their_counts():
    import pymc as pm

    exported, mean = spellings()[0].to_pymc(), EXPOSURE * np.exp(0.5 * X[:, 0] - 1.5)
    point = {"coef": np.array([0.5, 0, 0, 0]), "intercept": np.array(-1.5)}
    pointwise = exported.compile_logp(exported["y"], sum=False)(point)[0]
    assert_allclose(pointwise, stats.poisson.logpmf(COUNTS, mean))
    new = pm.draw(pm.do(exported, point)["y"], 200, random_seed=0) * EXPOSURE
    assert_allclose(new, new.round(), atol=1e-9)
    assert np.mean((new - mean) ** 2 / mean) == pytest.approx(1, abs=0.05)


def test_rates_that_give_no_counts_are_named():
    data = br.Model(X, (COUNTS + 0.3) / EXPOSURE, family="poisson", weights=EXPOSURE).specification.data
    with pytest.warns(br.ModelWarning, match="log.exposure. as the offset"):
        simulate_responses(data, DRAWS, np.random.default_rng(0))


def test_proportions_are_cross_validated_by_their_deviance():
    y = np.random.default_rng(1).binomial(TRIALS, expit(0.3 * X[:, 0] + 2 * X[:, 1])) / TRIALS
    folds = list(KFold(5).split(X))
    cv = br.Model(X, y, family="binomial", weights=TRIALS).cv(folds, strengths=40)
    entropy, size = -xlogy(y, y) - xlogy(1 - y, 1 - y), [TRIALS[test].sum() for _, test in folds]
    deviance = cv.fold_error - [np.average(entropy[test], weights=TRIALS[test]) for _, test in folds]
    assert_allclose(cv.error, np.average(cv.fold_error, axis=1, weights=size))
    assert_allclose(cv.se, np.sqrt(np.diag(np.cov(deviance, aweights=size, ddof=0)) / 4))
    assert 0.2 < cv.one_se.map().coef[0] < 0.33


def test_folds_share_out_the_heavy_events():
    y, weights = np.arange(100) < 20, np.where(np.arange(100) < 5, 500, 1)
    data = br.Model(X, y, family="binomial", weights=weights).specification.data
    for seed in range(5):
        assert_array_equal([weights[test] @ y[test] for _, test in make_splits(data, 5, seed)], 503)


@pytest.mark.parametrize(
    ("family", "y", "weights", "message"),
    [
        ("binomial", Y > 0, np.linspace(1500, 2500, 100), "100 rows count as 200,000.*frequency=.*narrow"),
        ("binomial", Y > 0, np.full(100, 0.01), "count as 1\\..*10 times too wide"),
        ("cox", np.column_stack([np.exp(Y), X[:, 1] < 1]), np.full(100, 2000), "count as 200,000"),
        ("binomial", Y > 0, 10 * TRIALS, "divide them by their mean"),
        ("poisson", COUNTS, EXPOSURE, "logarithm as the offset"),
        ("binomial", SHARES, None, "Give the trials"),
        ("poisson", COUNTS / EXPOSURE, None, "Give the exposures"),
    ],
)
def test_weights_that_are_not_counts_are_named(family, y, weights, message):
    with pytest.warns(br.ModelWarning, match=message):
        warn_if_not_counts(br.Model(X, y, family=family, weights=weights).specification)


@pytest.mark.parametrize(
    ("family", "columns", "y", "weights"),
    [
        ("gaussian", X, Y, 100 * EXPOSURE),
        ("binomial", X, Y > 0, TRIALS % 20),
        ("binomial", X, Y > 0, EXPOSURE / EXPOSURE.mean()),
        ("binomial", X > 0, Y > 0, 10 * TRIALS),
        ("binomial", X, SHARES.round(2), TRIALS),
        ("poisson", X, COUNTS / EXPOSURE, EXPOSURE),
        ("poisson", X, 1e4 * COUNTS / EXPOSURE, EXPOSURE / 1e4),
    ],
)
def test_counts_trials_exposures_and_precisions_pass(family, columns, y, weights):
    with warnings.catch_warnings(record=True) as said:
        warn_if_not_counts(br.Model(columns, y, family=family, weights=weights).specification)
    assert not said


def test_the_scale_of_weights_matters_only_where_rows_are_counted():
    survey = 100 * EXPOSURE
    br.Model(X, Y > 0, br.Laplace(1.0), "binomial", weights=survey).map()
    br.Model(X, Y > 0, br.Gaussian(), "binomial", frequency=survey).map()
    learned = br.Model(X, Y > 0, br.Gaussian(), "binomial", weights=survey)
    for ask in (learned.map, lambda: learned.sample(seed=0)):
        with pytest.warns(br.ModelWarning) as said:
            ask()
        assert any("rows count as" in str(each.message) for each in said)


@pytest.mark.parametrize(
    ("one", "other", "message"),
    [
        ({"y": Y > 0, "family": "binomial"}, {"y": 1.0 * (Y > 0)}, "density"),
        ({"y": COUNTS, "family": "poisson"}, {"y": COUNTS}, "density"),
        ({"y": np.exp(Y)}, {"y": Y}, "logarithm"),
        ({"y": Y}, {"y": Y, "frequency": 2}, "same weights, frequency"),
        (*({"y": SHARES, "family": "binomial", "weights": k * TRIALS} for k in (1, 2)), "trials"),
    ],
)
def test_scores_of_different_things_are_not_compared(one, other, message):
    with warnings.catch_warnings(action="ignore"):  # The draws are not these models' own.
        scores = {
            k: Loo(**leave_one_out(br.Model(X, **options).specification.data, DRAWS, 1))
            for k, options in enumerate([one, other])
        }
    with pytest.raises(ValueError, match=message):
        br.compare_models(scores)
