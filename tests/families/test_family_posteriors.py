"""Posteriors against importance sampling from the prior, calibration, NUTS on the export, and held-out real rows."""

import warnings

import numpy as np
import pytest
from scipy import sparse

import bayesreg as br
from bayesreg.sampling.moves.walls import wall_sweep
from bayesreg.sampling.samplers import hmc_warmup
from tests.support.calibration import SMALLEST_P_VALUE, p_value_of_ranks, rank
from tests.support.datasets import PATIENTS, R_ANSWERS, r_table
from tests.support.likelihoods import LAWS, every_law, simulated
from tests.support.reference import absolute_strengths, assert_mean, draws_of, law_of

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
STRENGTH, LEVEL = br.LogNormal(1.0, 0.3), br.Gaussian(scale=0.6, center=0.4)
PRIORS = {
    "laplace": br.Laplace(STRENGTH),
    "ridge": br.Gaussian(4.0),
    "net": br.ElasticNet(STRENGTH, 2.0),
    "bridge": br.Bridge(STRENGTH, power=1.5),
    "max": br.MaxNorm(12.0),
    "spike": br.SpikeSlab(0.5, 3.0, units="absolute"),
    "horseshoe": br.Horseshoe(scale=0.3, slab_scale=0.7),
}


def prior_draw(name, prior, columns, rng):
    law, given = LAWS[name], {key: getattr(prior, key) for key in law_of(prior).degrees}
    fixed = {key: each for key, each in given.items() if not isinstance(each, br.LogNormal)}
    parameters = {key: rng.lognormal(each.mu, each.sd) for key, each in law.hyperpriors.items()}
    strengths = {key: rng.lognormal(each.mu, each.sd) for key, each in given.items() if key not in fixed}
    absolute = absolute_strengths(prior, fixed | strengths | {"sigma": law.dispersion(**parameters) ** 0.5})
    coef = law_of(prior).draw(rng, np.ones(int(np.prod((*law.predictors, columns)))), **absolute)
    intercept = rng.normal(0.4, 0.6, law.predictors) * law.has_intercept
    intercept -= intercept.mean() * bool(law.predictors)
    return {"coef": coef.reshape(*law.predictors, columns), "intercept": intercept} | parameters | strengths


def learning(name, X, y, prior):
    law = LAWS[name]
    return br.Model(X, y, prior, law.family(**law.hyperpriors), intercept_prior=LEVEL if law.has_intercept else None)


def smallest_p_value(name, prior, shape, replicates, form=np.asarray):
    law, rng, ranks = LAWS[name], np.random.default_rng(5), []
    X = rng.normal(0.2, (4 / max(shape[1], 4)) ** 0.5, shape) * (rng.random(shape) < 0.8)

    def quantities(values, y):
        eta = values["intercept"] + X @ values["coef"].T
        fit = law.log_likelihood(eta, y, **{key: values[key] for key in law.hyperpriors})
        scales = [values[key] for key in sorted(values.keys() - {"coef", "intercept"})]
        level = [np.ravel(values["intercept"])[0]] * law.has_intercept
        return [values["coef"].flat[0], values["coef"].flat[-1], np.abs(values["coef"]).sum(), fit, *scales, *level]

    while len(ranks) < replicates:
        truth = prior_draw(name, prior, shape[1], rng)
        y = law.simulate(rng, truth["intercept"] + X @ truth["coef"].T, **{key: truth[key] for key in law.hyperpriors})
        if law.predictors and np.unique(y).size < law.predictors[0]:  # Choosing by y leaves the ranks uniform.
            continue
        with warnings.catch_warnings(action="ignore", category=br.ConvergenceWarning):
            draws = draws_of(learning(name, form(X), y, prior).sample(200, chains=1, warmup=100, seed=rng))
        found = np.array([quantities({key: each[0, k] for key, each in draws.items()}, y) for k in range(0, 200, 8)])
        ranks.append([rank(*pair, rng) for pair in zip(found.T, quantities(truth, y), strict=True)])
    return p_value_of_ranks(np.array(ranks))


@pytest.mark.slow
@every_law
@pytest.mark.parametrize(
    ("prior", "shape", "form"),
    [("laplace", (16, 3), np.asarray), ("net", (8, 12), np.asarray), ("spike", (16, 3), sparse.csc_array)],
    ids=["tall", "wide", "sweeps"],
)
def test_calibration(name, prior, shape, form):
    assert smallest_p_value(name, PRIORS[prior], shape, 100, form) > SMALLEST_P_VALUE


def miscounted(loss):
    loss.total_weight *= 0.6


def short_of_frequencies(loss):
    loss.frequencies *= 0.5


def counted_thrice(loss):
    loss.weights = 3 * loss.weights


def deaf_to_the_order(loss):
    loss.slots = np.roll(loss.slots, 1)
    loss.y = np.roll(loss.y, 1)


BUGS = {
    "negative_binomial": short_of_frequencies,
    "gamma": miscounted,
    "student_t": miscounted,
    "multinomial": counted_thrice,
    "cox": deaf_to_the_order,
}


@pytest.mark.slow
@every_law
def test_calibration_catches_a_planted_bug(name, monkeypatch):
    sound = LAWS[name].family.compiled_loss

    def planted(*arguments):
        BUGS[name](loss := sound(*arguments))
        return loss

    monkeypatch.setattr(LAWS[name].family, "compiled_loss", planted)
    assert smallest_p_value(name, PRIORS["laplace"], (16, 3), 100) < SMALLEST_P_VALUE


@every_law
@pytest.mark.parametrize(
    "prior", [key if key == "laplace" else pytest.param(key, marks=pytest.mark.slow) for key in PRIORS]
)
def test_the_posterior_is_the_prior_weighted_by_the_likelihood(name, prior):
    law, (X, y, _), rng = LAWS[name], simulated(name, 9, 2, seed=2), np.random.default_rng(0)
    truths = [prior_draw(name, PRIORS[prior], 2, rng) for _ in range(2500)]
    logs = np.array(
        [
            law.log_likelihood(each["intercept"] + X @ each["coef"].T, y, **{key: each[key] for key in law.hyperpriors})
            for each in truths
        ]
    )
    weights = np.exp(logs - logs.max()) / np.exp(logs - logs.max()).sum()
    assert 1 / (weights @ weights) > 40
    for key, draws in draws_of(learning(name, X, y, PRIORS[prior]).sample(1000, seed=0)).items():
        if key != "intercept" or law.has_intercept:
            values = np.array([each[key] for each in truths]).T
            mean = values @ weights
            assert_mean(draws, mean.T, np.sqrt((values - mean[..., None]) ** 2 @ weights**2).T)


@pytest.mark.pymc
@every_law
def test_nuts_on_the_export_agrees(name, rng):
    import nutpie

    law, (X, y, _) = LAWS[name], simulated(name, 60, 3)
    offset = rng.normal(0, 0.3, (60, *law.predictors))
    model = br.Model(X, y, br.Laplace(factor=[1, 1, 0]), name, weights=rng.integers(1, 3, 60), offset=offset)
    ours = model.sample(2500, seed=0).idata.posterior
    theirs = nutpie.sample(nutpie.compile_pymc_model(model.to_pymc()), draws=2500, chains=4, seed=0, progress_bar=False)
    for key, draws in ours.items():
        other = theirs.posterior[key].transpose(*draws.dims).to_numpy()
        for power in (1, 2):
            assert_mean(
                (draws.to_numpy() - other.mean(axis=(0, 1))) ** power - (other - other.mean(axis=(0, 1))) ** power, 0
            )


@every_law
def test_the_export_and_nuts_s_own_model_have_the_density(name, rng):
    from bayesreg.pymc.internal import internal_model

    law, (X, y, _), weights = LAWS[name], simulated(name, 30, 3), rng.integers(1, 3, 30)
    model, gaps = br.Model(sparse.csr_array(X), y, br.Gaussian(scale=2), law.fixed(), weights=weights), []
    exported, internal = model.to_pymc(), internal_model(model.specification.target)

    def compiled(graph, outputs):
        return graph.compile_fn(outputs, inputs=graph.value_vars, on_unused_input="ignore", mode="FAST_COMPILE")

    names = ["coef", "intercept"][: 1 + law.has_intercept]
    first = compiled(exported, [exported.logp(), *exported.replace_rvs_by_values([exported[key] for key in names])])
    second = compiled(internal, [internal.logp(), *internal.replace_rvs_by_values([internal["draw"]])])
    for _ in range(3):
        points = [
            {key: rng.normal(0, 0.3, each.shape) for key, each in graph.initial_point().items()}
            for graph in (exported, internal)
        ]
        (density, *values), (inner, u) = first(points[0]), second(points[1])
        for found, (coef, intercept) in [
            (density, (*values, 0)[:2]),
            (inner, model.specification.problem.coordinates.to_user(u.copy())),
        ]:
            expected = law.weighted(intercept + X @ coef.T, y, 1, weights, **law.parameters) - np.sum(coef**2) / 8
            gaps += [found - expected, model.logp(coef, intercept if law.has_intercept else None) - expected]
    assert np.ptp(np.reshape(gaps, (3, 4)), axis=0).max() < 1e-8


@pytest.mark.parametrize(
    ("table", "y", "dropped", "folds"),
    [
        (("MASS", "quine"), "Days", [], 5),
        pytest.param(
            ("AER", "NMES1988"), "visits", ["nvisits", "ovisits", "novisits", "emergency"], 1, marks=pytest.mark.slow
        ),
    ],
    ids=["quine", "visits"],
)
def test_negative_binomial_intervals_cover_held_out_rows(table, y, dropped, folds):
    rows, inside = r_table(*table).drop(columns=dropped), []
    fold = np.random.default_rng(0).permutation(len(rows)) % 5
    for k in range(folds):
        post = br.Model(rows[fold != k], y, family="negative_binomial", standardize=True).sample(seed=k)
        inside += list(rows[y][fold == k].between(*post.predict_interval(rows[fold == k]).T))
    assert 0.92 <= np.mean(inside) < 0.995


def test_loo_prefers_student_t_on_boston():
    rows = r_table("MASS", "Boston")
    fits = {
        name: br.Model(rows, "medv", family=name, standardize=True).sample(seed=0) for name in ("gaussian", "student_t")
    }
    table = br.compare_models(fits)
    assert table.index[0] == "student_t" and table.elpd_diff["gaussian"] < -3 * table.dse["gaussian"]
    assert any("heavy tails" in problem for problem in fits["gaussian"].check().problems)


def test_survival_bands_are_as_wide_as_coxph_s():
    rows = r_table("survival", "veteran")
    post = br.Model(rows[PATIENTS], rows.time, br.Laplace(0), "cox", status=rows.status).sample(seed=0)
    curves, answer = post.survival(rows[:2], [10, 100, 300], prob=0.6827), R_ANSWERS["efron"]
    np.testing.assert_allclose(post.summary()["sd"], answer["se"], rtol=0.08)
    np.testing.assert_allclose(curves.curves, answer["survival"], atol=0.02)
    np.testing.assert_allclose((curves.upper - curves.lower) / 2, answer["survival_se"], rtol=0.1)


@pytest.mark.parametrize("name", ["multinomial", "cox"])
def test_slice_steps_at_walls_keep_the_posterior(name, monkeypatch):
    X, y, _ = simulated(name, 40, 3)
    X[:, 2] = 15 * (np.arange(40) == 3)
    model, made = br.Model(X, y, br.Laplace(1), name), []
    plain = model.sample(2500, seed=0).coef
    monkeypatch.setattr(hmc_warmup, "_SHORT_STEP", 10)
    monkeypatch.setattr(hmc_warmup, "wall_sweep", lambda *given: made.append(wall_sweep(*given)) or made[-1])
    walled = model.sample(2500, seed=1).coef
    assert made[0][0].columns.size == plain[0, 0, ..., 2].size
    for power in (1, 2):
        assert_mean(walled**power - plain**power, 0)
