"""Agreement with other libraries' and papers' definitions, or a message with the way to it."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.feature_selection import SelectFromModel

import bayesreg as br
from bayesreg.estimators import BayesianRegressor
from tests.support.regressions import regression

pytestmark = pytest.mark.filterwarnings("error::bayesreg.ModelWarning")

_i = np.arange(40)
X = np.column_stack([np.sin(_i) + 1, 2 * np.cos(2 * _i), _i % 7 / 3])
GROUP = np.array(list("abc"))[_i % 5 // 2]
Y = 3 + 2 * X[:, 0] - X[:, 1] + np.sin(5 * _i) + (GROUP == "b")
FRAME = pd.DataFrame(X, columns=list("uvw")).assign(group=GROUP)
# The coefficients below are those of glmnet 5.0 at lambda = 0.3, alpha = 0.5 and thresh = 1e-20.


@pytest.mark.parametrize(
    ("standardize", "weights", "expected"),
    [
        (False, None, [3.301346948, -0.8257477044, 1.362035522]),
        (True, None, [3.342366083, -0.7838339704, 1.385461611]),
        (True, 1 + _i % 3, [3.400147898, -0.8070558266, 1.320575662]),
    ],
)
def test_glmnet_without_an_intercept(standardize, weights, expected):
    options = {"weights": weights, "intercept": False}
    mode = br.Model(X, Y, br.from_glmnet(0.3, 0.5, Y, **options), standardize=standardize, **options).map()
    assert_allclose(mode.coef, expected, atol=1e-7)
    with pytest.warns(br.ModelWarning, match="from_glmnet intercept=False"):
        br.Model(X, Y, br.from_glmnet(0.3, 0.5, Y), **options).map()


def test_the_way_round_an_infinite_factor_gives_glmnets_fit():
    with pytest.raises(ValueError, match=r"infinite at \[1\]") as refusal:
        br.from_glmnet(0.3, 0.5, Y, penalty_factor=[3, np.inf, 0.5])
    advised = float(re.findall(r"lambda_=(.*)", str(refusal.value))[0])
    mode = br.Model(X[:, [0, 2]], Y, br.from_glmnet(advised, 0.5, Y, penalty_factor=[3, 0.5]), standardize=True).map()
    assert_allclose(mode.coef, [1.634816329, 0.09661499319], atol=1e-7)


def test_the_way_round_categories_gives_glmnets_fit():
    prior = br.from_glmnet(0.3, 0.5, Y)
    with pytest.warns(br.ModelWarning, match="get_dummies"):
        br.Model(FRAME, Y, prior, standardize=True).map()
    mode = br.Model(pd.get_dummies(FRAME, drop_first=True, dtype=float), Y, prior, standardize=True).map()
    assert_allclose(mode.coef, [1.723839795, -0.8155498943, 0, 1.488610495, 0.6300730387], atol=1e-7)


def test_scikit_learn_without_an_intercept():
    peer = linear_model.Lasso(0.1, fit_intercept=False, tol=1e-12).fit(X, Y)
    prior = br.from_sklearn(peer, 40)
    assert_allclose(br.Model(X, Y, prior, intercept=False).map().coef, peer.coef_, atol=1e-7)
    with pytest.warns(br.ModelWarning, match="intercept=False"):
        br.Model(X, Y, prior).map()


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_logistic_fits_that_are_no_mode_are_named():
    with pytest.raises(ValueError, match="refit=True"):
        br.from_sklearn(linear_model.LogisticRegressionCV(cv=2, refit=False).fit(X, _i % 2), 40)
    with pytest.warns(br.ModelWarning, match="penalises the intercept"):
        br.from_sklearn(linear_model.LogisticRegression(solver="liblinear"), 40)


@pytest.mark.filterwarnings("error::FutureWarning")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("family", "prior", "estimator"),
    [
        ("gaussian", br.Laplace(3), "ElasticNet"),
        ("gaussian", br.Gaussian(3), "Ridge"),
        ("binomial", br.Laplace(2), "LogisticRegression"),
        ("binomial", br.ElasticNet(1, 2), "LogisticRegression"),
        ("binomial", br.Gaussian(2), "LogisticRegression"),
        ("poisson", br.Gaussian(2), "PoissonRegressor"),
    ],
)
def test_reported_arguments_run_as_they_are(family, prior, estimator, intercept):
    columns, y = regression(family=family)
    mode = br.Model(columns, y, prior, family, intercept=intercept).map()
    assert f"scikit-learn {estimator} " in repr(mode.strength)
    peer = getattr(linear_model, estimator)(**mode.strength.sklearn, tol=1e-10, max_iter=10**5)
    assert_allclose(peer.fit(columns, y).coef_.ravel(), mode.coef, atol=1e-5)


def test_selectors_see_one_importance_for_each_column():
    selector = SelectFromModel(BayesianRegressor(br.Laplace(3), inference="mode"), threshold=0.3).fit(FRAME, Y)
    assert selector.get_feature_names_out().tolist() == ["u", "v", "group"]
    assert selector.transform(FRAME).shape == (40, 3) and selector.estimator_.coef_.shape == (6,)


@pytest.mark.parametrize(
    ("family", "y", "sigma", "variance"),
    [
        ("gaussian", 100 * Y, 0.5, 0.25),
        ("binomial", _i < 2, None, 1 / (0.05 * 0.95)),
        ("poisson", 99 + 2 * (_i % 2), None, 0.01),
    ],
)
def test_horseshoe_is_centred_on_piironen_and_vehtaris_scale(family, y, sigma, variance, rng):
    columns = rng.standard_normal((40, 200))
    prior = br.Horseshoe(expected_nonzero=5)
    table = br.Model(columns, y, prior, family, sigma=sigma, standardize=True).specification.problem.parameters
    assert 1 / table.group(2, table.center)["strength"] == pytest.approx(5 / 195 * np.sqrt(variance / 40))


def test_horseshoe_scale_follows_a_sampled_sigma(rng):
    prior, level = br.Horseshoe(expected_nonzero=1), br.Gaussian(scale=1)
    model = br.Model(X, Y, prior, intercept_prior=level, standardize=True)
    draws = model.sample_prior_predictive(4000, seed=0).prior
    ratio = np.log(1 / draws["strength"] / draws["sigma"]).values
    assert (ratio.mean(), ratio.std()) == pytest.approx((np.log(1 / 2 / np.sqrt(40)), 1.5), abs=0.08)
