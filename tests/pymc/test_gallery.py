"""``find_map`` on models as users write them: what it holds, and that PyMC's own log density peaks where it stops."""

import numpy as np
import pymc as pm
import pytest
from arviz_base import from_dict
from pymc.model.transform.conditioning import remove_value_transforms
from scipy.optimize import nnls

import bayesreg as br
from tests.support import gallery
from tests.support.gallery import GALLERY, GROUP, GROUPED, LINES, X, Y

QUICK = "correlated_slopes", "random_walk_smoother", "decay_curves", "positive_media_effects"


def built(case):
    with pm.Model() as model:
        return model, case()


def assert_peak(model, point):
    """No small step, along an axis or at random, raises the log density."""
    logp, rng = remove_value_transforms(model).compile_logp(mode="FAST_COMPILE"), np.random.default_rng(0)
    values = {rv.name: point[rv.name] for rv in model.free_RVs}
    moving = [name for name in values if name not in point.held]
    steps = [{name: axis.reshape(values[name].shape)} for name in moving for axis in np.eye(values[name].size)]
    steps += [{name: rng.normal(size=values[name].shape) * (values[name] != 0) for name in moving} for _ in range(20)]
    height = logp(values)
    assert np.isfinite(height)
    for step in steps:
        for name in step:
            if getattr(model.rvs_to_transforms[model[name]], "name", "") in ("simplex", "zerosum"):
                step[name] = step[name] - step[name].mean()
        for size in (1e-2, -1e-2, 1e-5, -1e-5):
            assert not logp(values | {name: values[name] + size * step[name] for name in step}) > height + 1e-9


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in GALLERY]
)
def test_scales_are_held_and_the_rest_is_at_a_peak(name):
    model, scales = built(GALLERY[name])
    if scales:
        with pytest.raises(ValueError, match=f"'{next(iter(scales))}'.* the scale of"):
            br.find_map(model)
    # Draws of every variable are on offer, and only the scales' must be taken.
    draws = dict(zip((rv.name for rv in model.free_RVs), pm.draw(model.free_RVs, mode="FAST_COMPILE"), strict=True))
    idata = from_dict({"posterior": {key: np.array([[x] * 3]) for key, x in (draws | scales).items()}})
    point = br.find_map(model, given=idata)
    assert point.converged and set(point.held) == set(scales)
    assert_peak(model, point)
    if "w" in point:
        assert point["w"][0] > 0 and not point["w"][2:].all()


def test_a_mixture_leaves_its_saddle():
    model = built(gallery.mixture_of_regressions)[0]
    for options in ({}, {"starts": 1}):
        point = br.find_map(model, **options)
        assert sorted(point["slopes"]) == pytest.approx([-2, 2], abs=0.1) and point.local
    assert point["sigma"] == pytest.approx(np.std(LINES - np.sign(gallery.NOISE) * 2 * X[:, 0]), rel=0.1)


def test_a_network_leaves_its_zeros():
    point = br.find_map(built(gallery.neural_network)[0])
    fitted = np.tanh(X[:, :2] @ point["inner"]) @ point["outer"]
    assert np.std(fitted - 2 * np.tanh(2 * X[:, 0])) < 0.1 and (point["inner"] == 0).any()


@pytest.mark.parametrize("law", ["Exponential", "HalfNormal"])
def test_positive_coefficients_have_exact_zeros(law):
    with pm.Model():
        pm.Normal("y", X @ getattr(pm, law)("w", 2, shape=4), 1, observed=Y)
        point = br.find_map()
    gram, score = X.T @ X + (law == "HalfNormal") * np.eye(4) / 4, X.T @ Y - 2 * (law == "Exponential")
    root = np.linalg.cholesky(gram)
    expected = nnls(root.T, np.linalg.solve(root, score))[0]
    assert point["w"] == pytest.approx(expected, abs=1e-7) and (point["w"] == 0).tolist() == (expected == 0).tolist()
    assert point["w"][1] == 0 and not point.local


def test_a_mode_may_lie_on_a_bound():
    with pm.Model():
        pm.Bernoulli("y", pm.Uniform("p"), observed=[1, 1])
        assert br.find_map()["p"] == 1


def test_hold_names_other_variables():
    model = built(gallery.varying_intercepts)[0]
    idata = from_dict({"posterior": {"tau": np.array([[0.1, 0.7, 9]]), "sigma": np.array([[0.1, 2, 9]])}})
    points = [br.find_map(model, given=idata, hold=hold) for hold in ("sigma", ["sigma"], {"sigma": 2})]
    assert all(set(point.held) == {"tau", "sigma"} and point["sigma"] == 2 for point in points)
    with pytest.raises(ValueError, match=r"hold names 'a'.*hold=\{'a': 1.0\}"):
        br.find_map(model, given=idata, hold="a")
    with pytest.raises(ValueError, match="starts"):
        br.find_map(model, given=idata, starts=0)


@pytest.mark.filterwarnings("ignore:The `pymc.dims` module is experimental")
def test_named_dims_give_the_plain_model_s_mode():
    from pymc import dims

    with pm.Model(coords={"row": range(len(X)), "column": list("abcd"), "group": range(8)}) as model:
        level = dims.Normal("level", 0, dims.Exponential("tau", 1), dims="group")
        mean = level.isel(group=dims.as_xtensor(GROUP, dims=("row",))) + dims.Normal("a", 0, 5)
        mean += dims.as_xtensor(X, dims=("row", "column")).dot(dims.Laplace("w", 0, 0.05, dims="column"))
        dims.Normal("y", mean, dims.HalfNormal("sigma", 2), observed=dims.as_xtensor(GROUPED, dims=("row",)))
    point, plain = (br.find_map(own, given={"tau": 0.7}) for own in (model, built(gallery.varying_intercepts)[0]))
    assert all(point[name] == pytest.approx(plain[name], abs=1e-6) for name in ("w", "level", "sigma"))
    assert point.to_dataset()["w"].sel(column="d") == 0


def test_a_bambi_model_gives_its_pymc_model():
    """Bambi is no dependency, so this stands in for the two attributes that are read."""
    model = type("Model", (), {"__module__": "bambi.models", "backend": None, "build": None})()
    with pytest.raises(ValueError, match=r"call its build\(\)"):
        br.find_map(model)
    model.backend = type("Backend", (), {"model": built(gallery.positive_media_effects)[0]})
    assert br.find_map(model)["first"][0] == pytest.approx(1, abs=0.2)
