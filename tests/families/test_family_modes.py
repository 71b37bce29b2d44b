"""Modes against R (tests/support/answers.R), scikit-learn, statsmodels and the optimality conditions."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, sparse, stats
from sklearn.linear_model import GammaRegressor, LogisticRegression

import bayesreg as br
from bayesreg.families import Cox, NegativeBinomial, StudentT
from tests.support.datasets import PATIENTS, r_table
from tests.support.datasets import R_ANSWERS as R
from tests.support.likelihoods import BY_ROWS, LAWS, every_law, score, simulated

FLAT = br.Laplace(0)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5 * np.abs(expected).max())
    np.testing.assert_array_equal(np.equal(found, 0), np.equal(expected, 0))


@pytest.mark.parametrize("case", ["efron", "breslow", "efron_weighted", "efron_whole"])
def test_coxph(case):
    rows, answer = r_table("survival", "veteran"), R[case]
    weights = {"efron_weighted": 0.5 + np.arange(1, 138) % 4 / 3, "efron_whole": 1 + np.arange(1, 138) % 3}.get(case)
    family = Cox(case.split("_")[0])
    mode = br.Model(rows[PATIENTS], rows.time, FLAT, family, status=rows.status, weights=weights).map()
    assert_close(mode.coef, answer["coef"])
    assert_close(mode.survival(rows[:2], [10, 100, 300]).curves, answer["survival"])
    assert_close(mode.predict(rows[:2]), answer["risk"])
    assert mode.objective == pytest.approx(-answer["loglik"]) and mode.intercept == 0


@pytest.mark.parametrize("role", ["weights", "frequency"])
def test_cox_does_not_jump_at_whole_numbers(role):
    X, y, _ = simulated("cox", 30, 2)
    whole = 1.0 + np.arange(30) % 4
    below, at, above = (br.Model(X, y, FLAT, "cox", **{role: whole + step}).map().coef for step in (-1e-4, 0, 1e-4))
    np.testing.assert_allclose([below, above], [at, at], atol=1e-4)


@pytest.mark.parametrize(("case", "ties"), [("cox_lasso", "breslow"), ("cox_net", "efron")])
def test_glmnet_s_cox(case, ties):
    rows, answer = r_table("survival", "veteran"), R[case]
    prior = br.from_glmnet(answer["lambda"], answer["alpha"], rows.time, family="cox")
    mode = br.Model(rows[PATIENTS], rows[["time", "status"]], prior, Cox(ties), standardize=True).map()
    assert_close(mode.coef, answer["coef"])
    assert mode.strength.glmnet == pytest.approx({"lambda": answer["lambda"], "alpha": answer["alpha"]})


@pytest.mark.parametrize(
    ("case", "table", "y", "family"),
    [
        ("iris", ("datasets", "iris"), "Species", "multinomial"),
        ("glass", ("MASS", "fgl"), "type", "multinomial"),  # Six classes, so the L1 penalty has ties.
        ("gamma", ("MASS", "Boston"), "medv", "gamma"),
    ],
)
def test_glmnet(case, table, y, family):
    rows, answer = r_table(*table), R[case]
    prior = br.from_glmnet(answer["lambda"], answer["alpha"], rows[y], family=family)
    mode = br.Model(rows, y, prior, family, standardize=True).map()
    assert_close(mode.coef, np.array(answer["coef"])[..., 1:])
    assert_close(mode.intercept, np.array(answer["coef"])[..., 0])
    assert mode.unique and not mode.local


def test_glm_nb():
    answer = R["glm_nb"]
    model = br.Model(r_table("MASS", "quine"), "Days", FLAT, NegativeBinomial(answer["theta"]), reference="first")
    mode = model.map()
    assert_close([mode.intercept, *mode.coef], answer["coef"])
    assert model.logp(mode.coef, mode.intercept) == pytest.approx(answer["loglik"])


@pytest.mark.parametrize("name", ["gamma", "multinomial"])
def test_scikit_learn(name):
    X, y, _ = simulated(name)
    peer = (GammaRegressor(alpha=0.1) if name == "gamma" else LogisticRegression()).set_params(
        tol=1e-12, solver="newton-cholesky"
    )
    mode = br.Model(X, y, br.from_sklearn(peer.fit(X, y), len(y)), name).map()
    assert_close(mode.coef, peer.coef_)
    assert_close(mode.intercept, peer.intercept_)
    assert_close(type(peer)(**mode.strength.sklearn, tol=1e-12, solver="newton-cholesky").fit(X, y).coef_, mode.coef)


def test_statsmodels_without_a_penalty():
    X, y, _ = simulated("multinomial")
    mode, peer = br.Model(X, y, FLAT, "multinomial").map(), sm.MNLogit(y, sm.add_constant(X)).fit(disp=0)
    both = np.column_stack([mode.intercept, mode.coef])
    assert_close(both[1:] - both[0], peer.params.T)
    assert np.abs(both.sum(axis=0)).max() < 1e-12 and mode.unique
    X, y, _ = simulated("cox")
    assert_close(br.Model(X, y, FLAT, "cox").map().coef, sm.PHReg(y[:, 0], X, y[:, 1], ties="efron").fit().params)


@every_law
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def test_optimality_with_weights_offsets_centres_and_a_free_column(name, form, rng):
    law, (X, y, _) = LAWS[name], simulated(name, 60, 6)
    X, weights, offset = X * (X > 0), rng.integers(0, 4, 60), rng.normal(0, 0.3, (60, *law.predictors))
    prior = br.ElasticNet(4, 1, center=[0, 0, 0.1, 0, 0, 0], factor=[1, 0, 1, 2, 1, 1])
    mode = br.Model(form(X), y, prior, law.fixed(), weights=weights, offset=offset).map()
    (pull, level), u = score(name, X, y, mode, weights, offset), mode.coef - prior.center
    miss = np.where(u == 0, np.abs(pull) - 4 * prior.factor, np.abs(pull - prior.factor * (4 * np.sign(u) + u)))
    assert mode.converged and miss.max() < 1e-5 and np.abs(level).max() < 1e-5
    assert (u == 0).any() and mode.local == (name == "student_t")


@pytest.mark.parametrize("name", ["multinomial", "cox"])
@pytest.mark.parametrize("prior", [br.Gaussian(2), br.ElasticNet(0.05, 1)], ids=repr)
def test_coupled_losses_with_too_many_columns_to_factorise(name, prior):
    X, y, _ = simulated(name, 30, 600)
    mode = br.Model(X, y, prior, name).map()
    some = mode.coef[..., :8]
    pull = score(
        name, X[:, :8], y, SimpleNamespace(coef=some, intercept=mode.intercept), offset=X[:, 8:] @ mode.coef[..., 8:].T
    )[0]
    assert mode.converged and np.count_nonzero(mode.coef) > 300
    np.testing.assert_allclose(pull[some != 0], (prior.l1 * np.sign(some) + prior.l2 * some)[some != 0], atol=1e-6)


@every_law
@pytest.mark.parametrize(
    "prior", [br.Bridge(3, power=1.5), br.Bridge(3, power=0.5), br.MaxNorm(8), br.SpikeSlab(2, 0.5)], ids=repr
)
def test_no_small_step_improves_the_mode_under_other_priors(name, prior, rng):
    law, (X, y, _) = LAWS[name], simulated(name)
    mode = br.Model(X, y, prior, law.fixed()).map()

    def objective(coef):
        loss = -law.log_likelihood(mode.intercept + X @ coef.T, y, **law.parameters)
        return law.dispersion(**law.parameters) * loss + prior.penalty(coef.ravel())

    assert mode.converged and mode.coef.any()
    steps = 1e-4 * rng.normal(size=(20, *mode.coef.shape)) * (mode.coef != 0)
    assert min(objective(mode.coef + step) for step in steps) > objective(mode.coef) - 1e-9


@every_law
def test_a_path_is_its_modes_and_cv_finds_the_signal(name):
    law, (X, y, truth) = LAWS[name], simulated(name, 150, 6)
    model = br.Model(X, y, br.Laplace(1), law.fixed())
    path, cv = model.path(8), model.cv(3, strengths=8)
    assert path.converged.all() and not path.coef[0].any() and path.coef.shape == (8, *truth.shape)
    assert_close(path.coef[3], br.Model(X, y, br.Laplace(path.strengths[3]), law.fixed()).map().coef)
    assert np.corrcoef(cv.best.map().coef.ravel(), truth.ravel())[0, 1] > 0.8 and cv.error.min() < cv.error[0]


@pytest.mark.parametrize("name", ["multinomial", "cox"])
@pytest.mark.parametrize("prior", [br.Laplace(1.5), FLAT], ids=repr)
@pytest.mark.filterwarnings("error")
def test_a_category_s_coding_is_no_doubt_about_the_mode(name, prior, rng):
    X, y, _ = simulated(name, 120)
    frame = pd.DataFrame({"a": X[:, 0], "g": np.where(X[:, 1] > 0.3, "hi", "lo"), "h": rng.choice(list("pqrs"), 120)})
    mode = br.Model(frame, y, prior, name).map()
    dummies = br.Model(pd.get_dummies(frame, dtype=float, drop_first=prior is FLAT), y, prior, name)
    assert mode.unique and mode.objective == pytest.approx(_objective(dummies) if prior.l1 else dummies.map().objective)


def _objective(model):
    with pytest.warns(br.ModelWarning, match="not unique"):
        return model.map().objective


@pytest.mark.parametrize("name", ["multinomial", "cox", "negative_binomial"])
def test_a_free_column_that_separates_is_refused(name):
    X, y, _ = simulated(name)
    X[:, 3] = y[:, 1] == 0 if name == "cox" else y == 0
    with pytest.raises(ValueError, match="no optimum exists"):
        br.Model(X, y, br.Laplace(1, factor=[1, 1, 1, 0]), LAWS[name].fixed()).map()


def test_cox_s_held_out_scores():
    (X, y, _), law = simulated("cox", 90), LAWS["cox"]
    model, folds = (
        br.Model(X, y, br.Laplace(1), "cox"),
        [(np.arange(60), np.arange(60, 90)), (np.arange(30, 90), np.arange(30))],
    )
    eta = X @ br.Model(X[:60], y[:60], br.Laplace(2), "cox").map().coef
    added = law.log_likelihood(eta, y) - law.log_likelihood(eta[:60], y[:60])
    assert model.cv(folds, strengths=[3.0]).fold_error[0, 0] == pytest.approx(-2 * added / 30, rel=1e-6)
    cv = model.cv(3, strengths=8, scoring="concordance")
    assert cv.error[0] < 0.65 < cv.error.max() == cv.error[cv.strengths == cv.best_strength]


def contaminated(kind, rows=120):
    rng = np.random.default_rng(3)
    X, truth, bad = rng.normal(size=(rows, 4)), np.array([2, -1, 0, 0.5]), slice(rows // 6)
    y = 1 + X @ truth + 0.5 * rng.normal(size=rows)
    y[bad] = {"shifted": y[bad] + 60, "in other units": 1e6 * y[bad], "opposed": -20 * X[bad, 0], "far in X": -30}[kind]
    X[bad, 0] += 12 * (kind == "far in X")
    return X, y, truth


@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
@pytest.mark.parametrize("kind", ["shifted", "in other units", "opposed", "far in X"])
def test_student_t_withstands_a_sixth_of_the_rows_grossly_wrong(kind):
    X, y, truth = contaminated(kind)
    mode = br.Model(X, y, br.Laplace(1), StudentT(3, 0.5)).map()

    def objective(w):
        return np.abs(w[1:]).sum() - 0.25 * stats.t.logpdf(y, 3, w[0] + X @ w[1:], 0.5).sum()

    best = optimize.minimize(objective, [1, *truth], method="Powell", tol=1e-10).fun
    assert (
        mode.local and "a local mode" in repr(mode) and objective(np.append(mode.intercept, mode.coef)) <= best + 1e-6
    )
    post = br.Model(X, y, family="student_t").sample(seed=0)
    for coef in (mode.coef, post.mode.coef, post.flat.coef.mean(axis=0)):
        assert np.abs(coef - truth).max() < 0.2


@pytest.mark.parametrize("name", BY_ROWS)
@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
def test_dask_and_the_approximation(name):
    import dask.array as da

    law, (X, y, _) = LAWS[name], simulated(name, 600)
    lazy = da.from_array(X, chunks=(300, -1))
    assert_close(*(br.Model(each, y, br.Laplace(20), law.fixed()).map().coef for each in (lazy, X)))
    exact = br.Model(X, y, br.Laplace(2), name).sample(seed=0).summary()
    for rows in (X, lazy):
        near = br.Model(rows, y, br.Laplace(2), name).sample(method="approx").summary()
        assert (np.abs(near["median"] - exact["median"]) < 0.4 * exact["sd"]).all()
        np.testing.assert_allclose(near["sd"][:5], exact["sd"][:5], rtol=0.15)
