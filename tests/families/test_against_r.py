"""Modes and weakly informed posteriors of ordered, zero-heavy, censored and bounded responses, beside R's fits."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayesreg as br
from bayesreg.core.registry import FAMILIES
from tests.support.datasets import FAMILY_ANSWERS, r_table

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
ARTICLES, MENTORS, HOMES = "art ~ kid5 + phd + ment", "ment ~ kid5 + phd", "medv ~ rm + ptratio"
SPELLS = "Surv(start, stop, event) ~ age + year + transplant + strata(surgery)"
CHEMISTS, BOSTON, HEART = ("pscl", "bioChemists"), ("MASS", "Boston"), ("survival", "heart")
FLAT = br.Flat()
CASES = {
    "ordinal": (("MASS", "housing"), "Sat ~ Infl + Type + Cont", "ordinal", {"weights": "Freq", "reference": "first"}),
    "inflated_poisson": (CHEMISTS, ARTICLES, "poisson", {"zero": "~ ment"}),
    "inflated_negative_binomial": (CHEMISTS, ARTICLES, "negative_binomial", {"zero": "~ ment"}),
    "hurdle": (CHEMISTS, MENTORS, "gamma", {"zero": "~ phd"}),
    "spread": (BOSTON, HOMES, "gaussian", {"sigma": "~ lstat"}),
    "student_spread": (BOSTON, HOMES, "student_t", {"sigma": "~ lstat"}),
    "tweedie": (CHEMISTS, MENTORS, "tweedie", {}),
    "beta": (("datasets", "swiss"), "I(Agriculture / 100) ~ Examination + Catholic", "beta", {}),
    "weibull": (("survival", "veteran"), "Surv(time, status == 1) ~ trt + karno + age", "weibull", {}),
    "tobit": (BOSTON, HOMES, "gaussian", {"censor": (None, 50)}),
    "student_tobit": (BOSTON, HOMES, "student_t", {"censor": (None, 50)}),
    "efron": (HEART, SPELLS, "cox", {}),
    "breslow": (HEART, SPELLS, "cox", {}),
}
GIVEN = {"student_tobit": {"df": 4}, "breslow": {"ties": "breslow"}}
ESTIMATED = {  # glmmTMB's come after its coefficients, as free numbers.
    "inflated_negative_binomial": lambda r: {"shape": r["shape"]},
    "hurdle": lambda r: {"shape": np.exp(r["coef"][5])},
    "student_spread": lambda r: {"df": np.exp(r["coef"][5])},
    "tweedie": lambda r: {"dispersion": np.exp(r["coef"][3]), "power": 1 + expit(r["coef"][4])},
    "beta": lambda r: {"precision": r["precision"]},
    "weibull": lambda r: {"scale": r["scale"]},
    **dict.fromkeys(["tobit", "student_tobit"], lambda r: {"sigma": r["scale"]}),
}
LEVELS = {
    "Sat": "Low Medium High",
    "Infl": "Low Medium High",
    "Type": "Tower Apartment Atrium Terrace",
    "Cont": "Low High",
}


def rows_of(name):
    rows = r_table(*CASES[name][0])
    declared = {
        key: pd.Categorical(rows[key], each.split(), key == "Sat") for key, each in LEVELS.items() if key in rows
    }
    return rows.assign(**declared)


def model_of(name, estimated=False, prior=FLAT):
    (_, formula, family, options), parameters = CASES[name], GIVEN.get(name, {})
    if estimated and name in ESTIMATED:
        parameters = parameters | ESTIMATED[name](FAMILY_ANSWERS[name])
    return br.Model.from_formula(formula, rows_of(name), prior, FAMILIES[family](**parameters), **options)


def in_r_s_order(name, intercept, coef, cutpoints):
    if name == "ordinal":
        return np.concatenate([coef, cutpoints], axis=-1)
    return coef if CASES[name][2] == "cox" else np.concatenate([np.expand_dims(intercept, -1), coef], axis=-1)


@pytest.mark.parametrize("name", CASES)
def test_the_mode_is_r_s(name):
    mode = model_of(name, estimated=True).map()
    found = in_r_s_order(name, mode.intercept, mode.coef, getattr(mode.training.family, "cutpoints", None))
    assert mode.converged
    assert mode.local == (name.startswith(("inflated", "student")) or name in ("spread", "beta"))
    np.testing.assert_allclose(found, FAMILY_ANSWERS[name]["coef"][: found.size], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", CASES)
def test_the_posterior_has_r_s_estimates_and_errors(name):
    """The log odds of an extra zero are left out. Their likelihood is skewed and levels off, so they need a prior."""
    answer, is_inflated = FAMILY_ANSWERS[name], name.startswith("inflated")
    weak = br.Blocks({"zero~ment": br.Gaussian(scale=0.5), "zero~intercept": br.Gaussian(scale=3)}, FLAT)
    post = model_of(name, prior=weak if is_inflated else FLAT).sample(seed=0)
    cutpoints = post.idata.posterior["cutpoints"].to_numpy() if name == "ordinal" else None
    draws = in_r_s_order(name, post.intercept, post.coef, cutpoints)
    draws = draws.reshape(-1, draws.shape[-1])[:, : 4 if is_inflated else None]
    coef, se = (np.array(answer[key])[: draws.shape[1]] for key in ("coef", "se"))
    assert np.abs((np.median(draws, axis=0) - coef) / se).max() < 0.35
    np.testing.assert_allclose(draws.std(axis=0), se, rtol=0.12)
    summary = post.summary()
    for key, value in ESTIMATED.get(name, lambda r: {})(answer).items():
        assert abs(summary["median"][key] - value) < 0.6 * summary["sd"][key]


def test_predictions_are_r_s():
    probabilities = model_of("ordinal").map().predict(rows_of("ordinal").iloc[[0, 39]])
    np.testing.assert_allclose(probabilities, FAMILY_ANSWERS["ordinal"]["probabilities"], rtol=1e-5)
    for name in ("inflated_poisson", "inflated_negative_binomial"):
        means = model_of(name, estimated=True).map().predict(rows_of(name)[:5])
        np.testing.assert_allclose(means, FAMILY_ANSWERS[name]["mean"], rtol=1e-5)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_each_stratum_has_survfit_s_curve(ties):
    new = pd.DataFrame({"age": [-5, 4], "year": [2, 4], "transplant": [0, 1], "surgery": [0, 1]})
    model, answer, times = model_of(ties), FAMILY_ANSWERS[ties], [30, 100, 300]
    np.testing.assert_allclose(model.map().survival(new, times).curves.ravel(), answer["survival"], rtol=1e-5)
    assert -model.map().objective == pytest.approx(answer["loglik"])
    bands = model.sample(seed=0).survival(new, times, prob=0.6827)
    np.testing.assert_allclose((bands.upper - bands.lower).ravel() / 2, answer["survival_se"], rtol=0.25)


@pytest.mark.parametrize("power", [1.1, 1.5, 1.9])
def test_the_tweedie_ridge_is_scikit_learn_s(power):
    from sklearn.linear_model import TweedieRegressor

    rows = r_table(*CHEMISTS)
    X, weights = rows[["kid5", "phd", "art"]], 1 + np.arange(len(rows)) % 3
    peer = TweedieRegressor(power=power, alpha=0.3, solver="newton-cholesky", tol=1e-12).fit(X, rows.ment, weights)
    family = br.families.Tweedie(power, dispersion=2.0)
    mode = br.Model(X, rows.ment, br.Gaussian(0.3 * weights.sum()), family, weights=weights).map()
    np.testing.assert_allclose([mode.intercept, *mode.coef], [peer.intercept_, *peer.coef_], rtol=1e-6)


HELD_OUT = {
    "mcycle": (("MASS", "mcycle"), "accel ~ s(times)", "gaussian", {"sigma": "~ s(times)"}),
    "trips": (
        ("AER", "RecreationDemand"),
        "trips ~ .",
        "negative_binomial",
        {"zero": "~ quality + income"},
    ),
    "credit": (("ISLR", "Credit"), "Balance ~ . - ID", "gaussian", {"censor": (0, None)}),
    "medical": (("Ecdat", "MedExp"), "med ~ .", "tweedie", {}),
}


@pytest.mark.parametrize(
    "name", ["credit", *(pytest.param(name, marks=pytest.mark.slow) for name in ("mcycle", "trips", "medical"))]
)
def test_intervals_cover_held_out_rows_in_each_fifth_of_the_predictions(name):
    table, formula, family, options = HELD_OUT[name]
    rows = r_table(*table)
    y, fold = rows[formula.split()[0]].to_numpy(), np.random.default_rng(0).permutation(len(rows)) % 5
    means, inside = np.empty((2, y.size))
    for k in range(5):
        post, new = (
            br.Model.from_formula(formula, rows[fold != k], None, family, **options).sample(seed=k),
            rows[fold == k],
        )
        low, high = post.predict_interval(new).T
        means[fold == k], inside[fold == k] = post.predict(new), (low <= y[fold == k]) & (y[fold == k] <= high)
    assert min(inside[fifth].mean() for fifth in np.array_split(np.argsort(means), 5)) >= 0.9
    # One of the trips is so far out in its costs that it is predicted at 370, where the most is 88.
    assert abs(means.clip(max=y.max()).mean() - y.mean()) < 2 * y.std() / np.sqrt(y.size)
