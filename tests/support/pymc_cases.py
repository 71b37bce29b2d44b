"""Runs PyMC models where a test can end them: ``python -m tests.support.pymc_cases JOB PRIOR FAMILY...``"""

import sys
import warnings

import numpy as np

import bayesreg as br

LAW = br.Gamma(2, 1)
PRIORS = {  # Every strength is learned.
    "Laplace": br.Laplace(LAW),
    "Gaussian": br.Gaussian(LAW),
    "ElasticNet": br.ElasticNet(LAW, LAW, factor=[0, 1, 2]),
    "Bridge": br.Bridge(LAW, power=0.5),
    "MaxNorm": br.MaxNorm(LAW),
    "SpikeSlab": br.SpikeSlab(LAW, LAW),
    "Horseshoe": br.Horseshoe(scale=LAW, slab_scale=2.0),
    "GroupLaplace": br.GroupLaplace(LAW, groups=[0, 1, 0]),
    "AdaptiveLaplace": br.AdaptiveLaplace(LAW, tail=br.Gamma(6, 2), slab_scale=3.0),
}
STRUCTURED = {
    "bounds": br.Blocks({0: br.Flat(upper=3)}, br.Laplace(LAW, lower=[0, -1], upper=[np.inf, 2])),
    "bounded net": br.ElasticNet(LAW, LAW, lower=[-np.inf, 0, -1], upper=[3, np.inf, 2]),
    "changes": br.Blocks({(2, 0): br.Differences(br.Laplace(LAW))}, br.Gaussian(LAW, precision=[[2.0]])),
}


def regression(prior, family, X=None):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 3)) if X is None else X
    first = X @ np.eye(X.shape[1])[0]
    y = {"gaussian": first + rng.normal(size=30), "binomial": first > rng.logistic(size=30)}
    y |= {
        "student_t": y["gaussian"],
        "gamma": np.exp(y["gaussian"]),
        "multinomial": np.digitize(y["gaussian"], [-1, 1]),
    }
    y["cox"] = np.column_stack([np.round(y["gamma"], 1), np.arange(30) % 4 > 0])
    y |= {"ordinal": y["multinomial"], "beta": 1 / (1 + 1 / y["gamma"]), "weibull": y["cox"] + [0.1, 0]}
    y["tweedie"] = y["gamma"] * (np.arange(30) % 4 > 0)
    return br.Model(X, y.get(family, rng.poisson(np.exp(first / 2))), prior, family)


def _rewritten():
    """Every rewrite of the graph, which is where compiling can loop, but no machine code, which takes the time."""
    from pytensor import config
    from pytensor.compile.mode import Mode

    return Mode("py", "fast_run") if config.linker == "py" else None


def _check_gradient(model):
    """Against central differences, away from the kinks at 0."""
    rng, names = np.random.default_rng(0), [variable.name for variable in model.continuous_value_vars]
    point = model.initial_point(random_seed=0)
    point |= {name: np.asarray(rng.uniform(0.2, 0.6, point[name].shape)) for name in names}
    both = model.compile_fn([model.logp(), model.dlogp()], inputs=model.value_vars, mode=_rewritten())
    direction = {name: rng.normal(size=point[name].shape) for name in names}
    ahead, behind = (
        both(point | {n: np.asarray(point[n] + h * direction[n]) for n in names})[0] for h in (1e-6, -1e-6)
    )
    slope = both(point)[1] @ np.concatenate([np.ravel(direction[name]) for name in names])
    assert np.isfinite(slope)
    np.testing.assert_allclose(slope, (ahead - behind) / 2e-6, rtol=1e-5)


def _check_draws(model, name):
    import pymc as pm

    with model:
        step = pm.NUTS(model.continuous_value_vars, max_treedepth=3, early_max_treedepth=3)
        options = {"progressbar": False, "compute_convergence_checks": False, "return_inferencedata": False}
        trace = pm.sample(10, tune=30, chains=1, step=step, random_seed=0, **options)
    assert len(trace[name]) == 10 and np.isfinite(trace[name]).all()
    # A coefficient may rest in the spike for ten draws, so movement is looked for in what NUTS itself moves.
    assert all(np.ptp(trace[variable.name], axis=0).any() for variable in model.continuous_value_vars)


def alone(prior):
    """The prior in a user's own model."""
    import pymc as pm

    with pm.Model() as model:
        coef = prior.to_pymc("coef", shape=3, sigma=pm.HalfNormal("sigma"))
    _check_gradient(model)
    if prior not in STRUCTURED.values() and np.all(prior.factor):
        assert np.isfinite(pm.draw(coef, 5, random_seed=0, mode=_rewritten())).all()


def graphs(prior, *families):
    """The exported model, and the one that ``method="nuts"`` samples."""
    from bayesreg.pymc.internal import internal_model

    for family in families:
        model = regression(prior, family)
        _check_gradient(exported := model.to_pymc())
        _check_draws(exported, "coef")
        if not isinstance(prior, br.SpikeSlab):
            _check_gradient(internal_model(model.specification.target, non_centred=False))
            if family == "gaussian":
                _check_gradient(internal_model(model.specification.target, non_centred=True))


def nutpie(prior, family):
    posterior = regression(prior, family).sample(20, chains=1, warmup=50, seed=0, method="nuts")
    assert ("nutpie" in repr(posterior)) == (sys.modules.get("nutpie") is not None)
    assert np.isfinite(posterior.summary()["mean"]).all() and (posterior.summary()["sd"] > 0).all()


def without_nutpie(prior, family):
    sys.modules["nutpie"] = None
    nutpie(prior, family)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # The runs are too short to mix.
    job, prior, *families = sys.argv[1:]
    {each.__name__: each for each in (alone, graphs, nutpie, without_nutpie)}[job](
        (PRIORS | STRUCTURED)[prior], *families
    )
