"""Each conversion to and from scikit-learn and glmnet, for every family, against the other library's own fit."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model

import bayesreg as br
from bayesreg.families import NegativeBinomial

pytestmark = pytest.mark.filterwarnings("error::bayesreg.ModelWarning")

GLMNET = json.loads((Path(__file__).parents[1] / "support/glmnet_answers.json").read_text())  # From glmnet_answers.R.
ROWS = {name: np.array(values) for name, values in GLMNET["rows"].items()}
X, WEIGHTS = ROWS["x"], ROWS["weights"]
GLM_HAS_L1 = "l1_ratio" in linear_model.PoissonRegressor().get_params()  # From scikit-learn 1.10.


def model(family, prior, **options):
    likelihood = NegativeBinomial(2) if family == "negative_binomial" else family
    return br.Model(X, ROWS[family], prior, likelihood, status=ROWS["status"] if family == "cox" else None, **options)


def fitted(peer, y, weights=WEIGHTS):
    tight = {"tol": 1e-11, "max_iter": 10**5, "random_state": 0}
    return peer.set_params(**{name: tight[name] for name in tight.keys() & peer.get_params()}).fit(X, y, weights)


def assert_same_fit(mode, peer):
    assert_allclose(np.ravel(mode.coef), np.ravel(peer.coef_), atol=2e-6)
    assert_allclose(mode.intercept, np.squeeze(peer.intercept_), atol=2e-6)


def reported_peer(mode):
    return getattr(linear_model, mode.strength.sklearn.estimator)(**mode.strength.sklearn)


@pytest.mark.parametrize(("family", "case"), [(family, case) for family, own in GLMNET["fits"].items() for case in own])
def test_glmnet_both_ways(family, case):
    alpha, factor = {"lasso": 1, "ridge": 0}.get(case, 0.4), [0, 1, 2, 4] if case == "factors" else None
    shared = {"weights": WEIGHTS if case in ("weights", "offset", "origin") else None, "intercept": case != "origin"}
    offset = ROWS["offset"] if case == "offset" else None
    y = ROWS[family] - offset if (family, case) == ("gaussian", "offset") else ROWS[family]
    prior = br.from_glmnet(0.05, alpha, y, family=family, penalty_factor=factor, **shared)
    mode = model(family, prior, offset=offset, standardize=case != "unscaled", **shared).map()
    expected = np.array(GLMNET["fits"][family][case])
    assert_allclose(mode.coef, expected[..., -4:], atol=1e-6)
    if family != "cox":
        assert_allclose(mode.intercept, expected[..., 0], atol=1e-6)
    if (family, case) == ("gaussian", "origin"):
        assert mode.strength.glmnet == {}
    else:
        assert mode.strength.glmnet == pytest.approx({"lambda": 0.05, "alpha": alpha})
        printed = repr(mode.strength)
        assert ("intercept = FALSE" in printed, "penalty.factor" in printed) == (case == "origin", case == "factors")
        assert ('cox.ties = "efron"' in printed) == (family == "cox")


def test_a_ridge_term_converted_for_another_family_says_so():
    y = ROWS["poisson"]
    with pytest.warns(br.ModelWarning, match="Give from_glmnet family='poisson'"):
        model("poisson", br.from_glmnet(0.05, 0.4, y)).map()
    lasso = model("poisson", br.from_glmnet(0.05, 1, y), standardize=True).map()
    assert_allclose(lasso.coef, GLMNET["fits"]["poisson"]["lasso"][1:], atol=1e-6)


def test_glmnet_with_trials():
    prior = br.from_glmnet(0.05, 0.4, ROWS["successes"] / ROWS["trials"], family="binomial", weights=ROWS["trials"])
    mode = br.Model(X, ROWS["successes"], prior, "binomial", trials=ROWS["trials"], standardize=True).map()
    assert_allclose([mode.intercept, *mode.coef], GLMNET["trials"], atol=1e-6)
    assert mode.strength.glmnet == pytest.approx({"lambda": 0.05, "alpha": 0.4})


@pytest.mark.filterwarnings("error::FutureWarning")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("prior", [br.Laplace(4), br.Gaussian(4), br.ElasticNet(1, 2, factor=2), br.Flat()], ids=repr)
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "gamma", "multinomial"])
def test_scikit_learn_both_ways(family, prior, intercept):
    mode = model(family, prior, weights=WEIGHTS, intercept=intercept).map()
    if family in ("poisson", "gamma") and prior.l1 and not GLM_HAS_L1:
        assert mode.strength.sklearn == {}
        return
    peer = fitted(reported_peer(mode), ROWS[family])
    assert_same_fit(mode, peer)
    assert_same_fit(
        model(family, br.from_sklearn(peer, WEIGHTS.sum()), weights=WEIGHTS, intercept=intercept).map(), peer
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("family", "peer"),
    [
        ("gaussian", linear_model.LinearRegression(positive=True)),
        ("gaussian", linear_model.Lasso(0.1, positive=True)),
        ("gaussian", linear_model.Ridge(3, positive=True)),
        ("gaussian", linear_model.RidgeCV()),
        ("gaussian", linear_model.LassoCV(cv=2, alphas=[0.1, 0.3])),
        ("gaussian", linear_model.ElasticNetCV(cv=2, alphas=[0.1, 0.3], l1_ratio=[0.3, 0.8])),
        ("binomial", linear_model.LogisticRegression(C=0.3, l1_ratio=0.5, solver="saga")),
        ("binomial", linear_model.LogisticRegressionCV(Cs=[0.1, 0.3], cv=2, l1_ratios=[0.3, 0.8], solver="saga")),
        ("multinomial", linear_model.LogisticRegressionCV(Cs=[0.1, 0.3], cv=2)),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_bounds_and_cross_validated_strengths(family, peer):
    prior = br.from_sklearn(fitted(peer, ROWS[family]), WEIGHTS.sum())
    assert_same_fit(model(family, prior, weights=WEIGHTS).map(), peer)


def test_two_classes_as_a_multinomial():
    mode = br.Model(X, ROWS["binomial"], br.ElasticNet(1, 6), "multinomial").map()
    assert_allclose(fitted(reported_peer(mode), ROWS["binomial"], None).predict_proba(X), mode.predict(X), atol=1e-6)


def test_a_gamma_prior_in_absolute_units_is_converted_at_the_shape():
    mode = br.Model(X, ROWS["gamma"], br.Gaussian(scale=0.2), br.families.Gamma(3)).map()
    assert_same_fit(mode, fitted(reported_peer(mode), ROWS["gamma"], None))


@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
def test_a_learned_shape_is_stated_for_glmnet():
    post = br.Model(X, ROWS["negative_binomial"], br.Gaussian(1), "negative_binomial").sample(100, chains=2, seed=0)
    shape = np.median(post.idata.posterior["shape"])
    assert all(f"negative.binomial({shape:.4g})" in repr(fit.strength) for fit in (post, post.mode))


def test_a_model_that_the_peer_lacks_has_no_arguments():
    assert model("poisson", br.Gaussian(1), offset=ROWS["offset"]).map().strength.sklearn == {}
    assert model("cox", br.Gaussian(1)).map().strength.sklearn == {}
    assert model("negative_binomial", br.Gaussian(1)).map().strength.sklearn == {}
    for prior in br.Laplace(1, upper=0.1), br.Gaussian(1, precision=np.eye(4) + 1), br.Differences(br.Laplace(1)):
        report = model("gaussian", prior).map().strength
        assert report.sklearn == report.glmnet == {}


@pytest.mark.parametrize(
    "peer", [linear_model.TweedieRegressor(power=1.5), linear_model.SGDRegressor(), linear_model.RidgeClassifier()]
)
def test_other_estimators_are_refused(peer):
    with pytest.raises(TypeError, match="estimator must be"):
        br.from_sklearn(peer, 50)


def test_a_parameter_that_a_later_scikit_learn_adds_is_refused():
    class Ridge(linear_model.Ridge):
        __module__ = "sklearn.linear_model"

        def __init__(self, alpha=1.0, huber=None):
            super().__init__(alpha)
            self.huber = huber

    assert br.from_sklearn(Ridge(2), 50) == br.Gaussian(2)
    with pytest.raises(ValueError, match="huber=1"):
        br.from_sklearn(Ridge(huber=1), 50)
