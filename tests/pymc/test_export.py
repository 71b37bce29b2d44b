"""The exported and the internal PyMC model have the density of Model.logp."""

import numpy as np
import pymc as pm
import pytest
from scipy import sparse, stats

import bayesreg as br
from bayesreg.pymc.internal import internal_model

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
FAST = "FAST_COMPILE"
_rng = np.random.default_rng(0)
X = (_rng.normal(size=(30, 3)) * [1, 5, 0.2] + 1) * (_rng.random((30, 3)) < 0.7)
Y = X[:, 0] + _rng.normal(size=30)
TRIALS = _rng.integers(1, 6, 30)
SHARES = _rng.binomial(TRIALS, 0.4) / TRIALS
ROWS = {"weights": np.r_[0, _rng.uniform(0.5, 3, 29)], "offset": _rng.normal(size=30)}
COLUMNS = {"center": [0.5, 0, -1], "factor": [2, 0, 0.5]}
LEVEL = br.Gaussian(scale=2, center=1)
MODELS = {
    "default": lambda: br.Model(X, Y),
    "everything": lambda: br.Model(X, Y, br.ElasticNet(**COLUMNS), standardize=True, intercept_prior=LEVEL, **ROWS),
    "noise": lambda: br.Model(X, Y, br.ElasticNet(None, 2.0, units="noise"), sigma=br.Gamma(2, 1, power=-2)),
    "scale": lambda: br.Model(X, Y, br.Gaussian(scale=br.HalfStudentT(3, 1)), intercept=False),
    "explicit": lambda: br.Model(sparse.csr_array(X), Y, br.Laplace(br.Gamma(2, 1)), standardize=True, **ROWS),
    "fixed": lambda: br.Model(X, Y, br.ElasticNet(3.0, 0.0), sigma=2.0),
    "flat": lambda: br.Model(X, Y, br.Laplace(0.0)),
    "classes": lambda: br.Model(X, np.where(Y > 1, "b", "a"), br.Gaussian(), "binomial", **ROWS),
    "proportions": lambda: br.Model(X, SHARES, br.Laplace(2.0, **COLUMNS), "binomial", weights=TRIALS),
    "counts": lambda: br.Model(X, TRIALS - 1, br.Laplace(2.0), "poisson", **ROWS),
    "bridge": lambda: br.Model(X, Y, br.Bridge(power=0.5, **COLUMNS), standardize=True),
    "max_norm": lambda: br.Model(X, Y, br.MaxNorm(**COLUMNS), standardize=True),
}


@pytest.mark.parametrize("name", MODELS)
def test_export_differs_by_a_constant(name):
    model, rng = MODELS[name](), np.random.default_rng(1)
    exported = model.to_pymc()
    logp, differences = exported.compile_logp(jacobian=False, mode=FAST), []
    for _ in range(5):
        values = {"coef": rng.normal(size=3)} | ({"intercept": rng.normal()} if model.intercept else {})
        logs = {scale: rng.normal() for scale in model.specification.problem.parameters.sampled}
        theirs = logp(values | {f"{scale}_log__": value for scale, value in logs.items()})
        differences.append(theirs - model.logp(**values, **{scale: np.exp(value) for scale, value in logs.items()}))
    assert np.ptp(differences) < 1e-8
    assert {variable.name for variable in exported.free_RVs} == {*values, *logs}


@pytest.mark.parametrize("non_centred", [False, True])
@pytest.mark.parametrize(
    "name",
    [name if name in ("everything", "explicit") else pytest.param(name, marks=pytest.mark.slow) for name in MODELS],
)
def test_internal_model_differs_by_its_jacobian(name, non_centred):
    model, rng = MODELS[name](), np.random.default_rng(1)
    internal = internal_model(model.specification.target, non_centred)
    outputs = [internal.logp(), *internal.replace_rvs_by_values([internal["draw"]])]
    evaluate, differences = internal.compile_fn(outputs, inputs=internal.value_vars, mode=FAST), []
    for _ in range(5):
        point = {value.name: rng.normal(size=value.type.shape) for value in internal.value_vars}
        logp, draw = evaluate(point)
        u, z = np.split(draw, [model.specification.problem.size])
        # Given z, each element of u is a multiple of one free variable.
        steps = np.concatenate([point.get(block, []) for block in ("free_steps", "penalised_steps")])
        scales = {scale: float(value) for scale, value in model.specification.problem.parameters.to_user(z).items()}
        jacobian = np.log(u / steps).sum() + np.log(list(scales.values())).sum()
        coef, intercept = model.specification.problem.coordinates.to_user(u.copy())
        differences.append(logp - jacobian - model.logp(coef, float(intercept), **scales))
    assert np.ptp(differences) < 1e-8


@pytest.mark.parametrize(
    "name", ["everything", *(pytest.param(name, marks=pytest.mark.slow) for name in ("proportions", "counts"))]
)
def test_pymc_functions_take_our_draws(name):
    model = MODELS[name]()
    with pytest.warns(br.ConvergenceWarning):
        post = model.sample(50, chains=2, seed=0)
    data, draws = model.specification.data, post.idata.posterior
    eta = (
        draws["coef"].values @ X.T + draws["intercept"].values[..., None] + (0 if data.offset is None else data.offset)
    )
    options = {"model": model.to_pymc(), "progressbar": False}
    predicted = pm.sample_posterior_predictive(post.idata, random_seed=0, compile_kwargs={"mode": FAST}, **options)
    new = predicted.posterior_predictive["y"]
    pointwise = pm.compute_log_likelihood(post.idata, compile_kwargs={"mode": FAST}, **options).log_likelihood["y"]
    if model.family == "gaussian":
        precision = np.where(data.weights, data.weights, data.weights[data.weights > 0].mean())
        mean, sd = eta, draws["sigma"].values[..., None] / np.sqrt(precision)
        expected = (data.weights > 0) * stats.norm.logpdf(Y, mean, sd)
    elif model.family == "poisson":
        mean, sd = np.exp(eta), np.exp(eta / 2)
        expected = data.weights * stats.poisson.logpmf(data.y, mean)
    else:
        mean = 1 / (1 + np.exp(-eta))
        sd, expected = np.sqrt(mean * (1 - mean) / TRIALS), TRIALS * np.log(mean**SHARES * (1 - mean) ** (1 - SHARES))
    np.testing.assert_allclose(pointwise, expected, atol=1e-10)
    assert new.dims == pointwise.dims == ("chain", "draw", "obs")
    scores = ((new.values - mean) / sd).ravel()
    assert abs(scores.mean()) < 4 * stats.sem(scores)
    assert abs(np.mean(scores**2) - 1) < 4 * stats.sem(scores**2)
