"""A frequency of k is k copies of the row, in every family and every result, with or without weights."""

import warnings
from dataclasses import replace

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

import bayesreg as br
from bayesreg.analysis.selection.folds import make_splits
from bayesreg.core.registry import FAMILIES
from bayesreg.estimators import BayesianRegressor
from tests.support.datasets import r_table
from tests.support.reference import assert_mean, draws_of

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning", "ignore::bayesreg.ConvergenceWarning")

ROWS = 50


def table(family):
    """A frame whose "w" are precisions, trials, exposures, or case weights, as suits the family; and the options."""
    rng = np.random.default_rng(0)
    x, z, g = rng.normal(size=ROWS), rng.normal(size=ROWS), np.resize(list("abc"), ROWS)
    eta, w, options = 0.5 + 0.8 * x + 0.5 * (g == "b"), rng.uniform(0.5, 2, ROWS), {"family": family, "weights": "w"}
    if family == "binomial":
        w = rng.integers(1, 9, ROWS)
    y = {
        "gaussian": lambda: rng.normal(eta, w**-0.5),
        "student_t": lambda: eta + rng.standard_t(4, ROWS) / w**0.5,
        "gamma": lambda: rng.gamma(2 * w, np.exp(eta) / (2 * w)),
        "binomial": lambda: rng.binomial(w, special.expit(eta)) / w,
        "poisson": lambda: rng.poisson(w * np.exp(eta)) / w,
        "negative_binomial": lambda: rng.negative_binomial(2, 2 / (2 + np.exp(eta))),
        "multinomial": lambda: np.digitize(eta + rng.logistic(size=ROWS), [0, 1.5]),
        "ordinal": lambda: np.digitize(eta + rng.logistic(size=ROWS), [0, 1.5]),
        "tweedie": lambda: rng.standard_gamma(2 * rng.poisson(np.exp(eta / 2))) * np.exp(eta / 2),
        "beta": lambda: rng.beta(8 * special.expit(eta), 8 * special.expit(-eta)),
        "weibull": lambda: rng.exponential(np.exp(eta)),
        "cox": lambda: rng.exponential(np.exp(-eta)).round(1),
    }[family]()
    frame = pd.DataFrame({"x": x, "z": z, "g": g, "w": w, "y": y, "n": rng.integers(0, 5, ROWS)})
    if family in ("cox", "weibull"):
        frame["status"], options["status"] = 1 * (rng.random(ROWS) < 0.8), "status"
    return frame, options


def written_out(frame):
    return frame.loc[frame.index.repeat(frame.n)].drop(columns="n").reset_index(drop=True)


def both(family, prior, **more):
    frame, options = table(family)
    options |= {"prior": prior} | more
    return br.Model(frame, "y", frequency="n", **options), br.Model(written_out(frame), "y", **options)


def held(family):
    """With the parameters that its loss depends on fixed, so that a mode needs no chains."""
    fixed = {"student_t": {"df": 4, "sigma": 1}, "negative_binomial": {"shape": 2}}
    fixed |= {"tweedie": {"power": 1.4, "dispersion": 2}, "beta": {"precision": 8}, "weibull": {"scale": 0.9}}
    return FAMILIES[family](**fixed.get(family, {}))


every_family = pytest.mark.parametrize("family", FAMILIES)


@every_family
def test_modes_paths_and_cross_validation(family):
    frame, options = table(family)
    options |= {"prior": br.Laplace(3.0), "family": held(family), "standardize": True}
    counted, repeated = br.Model(frame, "y", frequency="n", **options), br.Model(written_out(frame), "y", **options)
    modes = counted.map(), repeated.map()
    assert_allclose(*(mode.coef for mode in modes), atol=1e-7)
    assert modes[0].objective == pytest.approx(modes[1].objective)
    pd.testing.assert_frame_equal(*(mode.effects() for mode in modes), atol=1e-6)
    assert modes[0].strength.glmnet == pytest.approx(modes[1].strength.glmnet)
    if family == "cox":
        assert_allclose(*(mode.survival(frame[:3], [0.2, 1]).curves for mode in modes), rtol=1e-6)
    first, second = (model.cv(3, strengths=5, cores=1) for model in (counted, repeated))
    for name in ("strengths", "fold_error", "error", "se"):
        assert_allclose(getattr(first, name), getattr(second, name), rtol=1e-4)


@every_family
@pytest.mark.parametrize("prior", [br.Laplace(), br.Horseshoe()], ids=repr)
def test_the_density_and_default_hyperpriors(family, prior):
    models, rng = both(family, prior, standardize=True), np.random.default_rng(0)
    tables = [model.specification.problem.parameters for model in models]
    assert_allclose(*(each.center for each in tables), atol=1e-6)
    predictors = models[0].specification.data.family.class_axis
    for _ in range(3):
        scales = {name: float(np.exp(rng.normal())) for name in tables[0].sampled}
        coef, level = rng.normal(0, 0.3, (*predictors, 5)), rng.normal(size=predictors) if models[0].intercept else None
        scales |= {"ordinal": {"cutpoints": [-0.5, 1]}, "tweedie": {"power": 1.3}}.get(family, {})
        assert_allclose(*(model.logp(coef, level, **scales) for model in models), rtol=1e-9)


@every_family
def test_posteriors_and_what_follows_from_them(family):
    models = both(family, br.Gaussian())
    posts = [model.sample(500, chains=2, seed=k) for k, model in enumerate(models)]
    first, second = (draws_of(post)["coef"].reshape(2, 500, -1) for post in posts)
    assert_mean(first - second, 0)
    assert_mean(first**2 - second**2, 0)
    # From here on the two have the same draws, so every figure is the same.
    ours, theirs = posts[0], posts[1]
    same = ours.coef, ours.intercept, ours.scales
    theirs = replace(theirs, **dict(zip(("coef", "intercept", "scales"), same, strict=True)))
    frame, new = table(family)[0], {"status": "status"} if family == "cox" else {}
    tables = [post.check().table.drop(columns="meaning") for post in (ours, theirs)]  # It has rows' numbers.
    for each in tables:
        each.loc["width", ["p_value", "problem"]] = 1, False  # It is simulated, a row at a time.
    pd.testing.assert_frame_equal(*tables, rtol=1e-5)
    assert ours.training.rows == theirs.training.rows
    checks = ours.check(frame, "y", **new), theirs.check(written_out(frame), "y", **new)
    pd.testing.assert_frame_equal(*(check.table.drop(columns="meaning") for check in checks), rtol=1e-5)
    assert_allclose(*(post.predict_interval(frame[:3].drop(columns="w")) for post in (ours, theirs)), rtol=1e-6)
    if family != "cox":
        assert_allclose(*([post.loo().elpd, post.loo().se, post.loo().p] for post in (ours, theirs)), rtol=0.02)
    if family in ("gaussian", "gamma", "poisson"):
        assert_allclose(*(post.to_idata().log_likelihood["y"] for post in (ours, theirs)))


@pytest.mark.parametrize("family", ["gaussian", pytest.param("poisson", marks=pytest.mark.slow)])
def test_selection(family):
    first, second = (model.sample(seed=0).select() for model in both(family, br.Gaussian()))
    assert first.rows == second.rows
    assert_array_equal(first.steps[1].columns, second.steps[1].columns)
    assert_allclose(*([step.elpd for step in each.steps[:3]] for each in (first, second)), atol=1.5)


def test_terms_and_fills_learn_from_the_copies():
    frame = table("gaussian")[0]
    frame.loc[::7, "z"] = np.nan
    frame.loc[[frame.x.argmin(), frame.x.argmax()], "n"] = 2
    formula, options = "y ~ poly(x, 2) + scale(z) + bs(x, df=5) + s(z, k=5)", {"missing": "indicate", "sigma": 1}
    prior = br.Blocks({"s(z, k=5)": br.Gaussian(1.0)}, rest=br.Gaussian(1.0))
    counted = br.Model.from_formula(formula, frame, prior, frequency="n", **options).map()
    assert_allclose(counted.coef, br.Model.from_formula(formula, written_out(frame), prior, **options).map().coef)
    frame.loc[frame.x.argmax(), "n"] = 0
    assert br.Model.from_formula(formula, frame, prior, frequency="n", **options).map().converged
    counted, repeated = (
        br.Model(rows, "y", br.Gaussian(1.0), missing="indicate", **more).map().coef
        for rows, more in [(dd.from_pandas(frame, npartitions=2), {"frequency": "n"}), (written_out(frame), {})]
    )
    assert_allclose(counted, repeated, atol=1e-8)


def test_a_table_of_counts_is_cross_validated_person_by_person():
    cells = r_table("datasets", "Titanic").rename(columns={"Freq": "n"})
    options = {"prior": br.Laplace(), "family": "binomial"}
    counted, repeated = (
        br.Model(cells, "Survived", frequency="n", **options),
        br.Model(written_out(cells), "Survived", **options),
    )

    def brier(y, prediction):
        return np.mean((y - prediction) ** 2)

    for scoring in (None, brier):
        assert_allclose(*(model.cv(40, strengths=4, scoring=scoring).error for model in (counted, repeated)), rtol=1e-4)
    on_dask = br.Model(dd.from_pandas(cells, npartitions=2), "Survived", frequency="n", **options)
    assert_allclose(on_dask.cv(3, strengths=4).error, counted.cv(3, strengths=4).error, rtol=0.02)


def test_huge_frequencies_are_shared_out_without_being_repeated():
    frequency = np.array([10**12 + 1, 3, 10**11, 0, 2.5])
    data = br.Model(np.arange(5.0)[:, None], [1, 3, 2, 5, 4], frequency=frequency).specification.data
    splits = make_splits(data, 4, 0)
    tested = np.array([np.bincount(*test, 5) for _, test in splits])
    assert_array_equal(tested.sum(axis=0), frequency)
    assert np.ptp(tested, axis=0).max() <= 3
    assert_array_equal([np.bincount(*train, 5) for train, _ in splits], frequency - tested)


def test_arrays_of_every_kind_and_the_estimators():
    frame = table("gaussian")[0]
    X, y, n = frame[["x", "z"]].to_numpy(), frame.y.to_numpy(), frame.n.to_numpy()
    expected = br.Model(np.repeat(X, n, axis=0), np.repeat(y, n), br.Gaussian(1.0)).sample(method="approx").summary()
    for rows in (sparse.csr_array(X), da.from_array(X, chunks=(20, 2))):
        found = br.Model(rows, y, br.Gaussian(1.0), frequency=n).sample(method="approx").summary()
        assert_allclose(found["mean"], expected["mean"], atol=0.005)
    found = BayesianRegressor(br.Gaussian(1.0), method="approx").fit(X, y, sample_weight=n).posterior_.summary()
    assert_allclose(found[["mean", "sd"]], expected[["mean", "sd"]], rtol=0.02, atol=1e-3)


def test_an_estimator_takes_the_weights_of_rates_as_exposures():
    frame = table("poisson")[0]
    with warnings.catch_warnings(action="error", category=br.ModelWarning):
        fit = BayesianRegressor(br.Gaussian(1.0), family="poisson").fit(frame[["x", "g"]], frame.y, frame.w)
        assert fit.posterior_.check().problems == [] and np.isfinite(fit.posterior_.loo().elpd)


@pytest.mark.parametrize(
    ("frequency", "message"),
    [
        (-1, "frequency counts copies"),
        (0, "positive frequency"),
        ([1, 2], "frequency"),
        (np.nan, "frequency"),
        ("m", "no column 'm'"),
    ],
)
def test_bad_frequencies_are_named(frequency, message):
    with pytest.raises(ValueError, match=message):
        br.Model(table("gaussian")[0], "y", frequency=frequency)
