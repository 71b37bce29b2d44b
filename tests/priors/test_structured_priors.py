"""The densities of groups, bounds, differences, precisions and blocks, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesreg as br
from tests.support.reference import assert_mean, law_of

PRECISION = np.array([[2.0, 0.7], [0.7, 1.0]])
PROPER = [
    br.GroupLaplace(1.3, groups=[0, 0], factor=0.8, center=[0.5, 0]),
    br.GroupLaplace(1.3, groups=["a", "b"], factor=[1, 2]),
    br.Laplace(1.5, lower=0),
    br.Laplace(1e-9, lower=[-1, 0.5], upper=[0.5, 2]),
    br.Gaussian(2, center=1, lower=[2, -np.inf], upper=[np.inf, 0.5]),
    br.ElasticNet(1, 3, lower=-0.5, upper=[1, 0], factor=[1, 0.5]),
    br.Gaussian(1.5, precision=PRECISION, center=[1, -1]),
    br.Blocks({1: br.Laplace(2, upper=0.5)}, br.Gaussian(3)),
]


def grid(prior):
    """Gauss-Legendre points and weights over the plane, in panels that end at each kink and bound."""
    edges = np.array([-30, -12, -5, -2, -1, -0.5, -0.1, 0, 0.1, 0.4, 0.5, 0.6, 1, 2, 3, 5, 12, 30])
    t, weight = np.polynomial.legendre.leggauss(24)
    half = np.diff(edges)[:, None] / 2
    x, weight = (edges[:-1, None] + half * (t + 1)).ravel(), (half * weight).ravel()
    points = np.stack(np.meshgrid(x, x), axis=-1).reshape(-1, 2)
    return points, np.outer(weight, weight).ravel() * np.exp(prior.logpdf(points))


@pytest.mark.parametrize("prior", PROPER, ids=repr)
def test_it_integrates_to_one_and_its_draws_follow_it(prior):
    (points, mass), draws = grid(prior), prior.sample((40_000, 2), seed=0)
    assert mass.sum() == pytest.approx(1, abs=1e-6) and np.isfinite(prior.logpdf(draws)).all()
    for function in (lambda w: w, np.abs, lambda w: w * w[..., ::-1]):
        assert_mean(function(draws)[None], mass @ function(points))


@pytest.mark.parametrize("prior", PROPER[::2] + PROPER[5::2], ids=repr)
def test_pymc_has_the_same_density_and_draws(prior):
    import pymc as pm

    with pm.Model() as model:
        w = prior.to_pymc("w", shape=2)
    (points, mass), draws = grid(prior), pm.draw(w, 1500, random_seed=0, mode="FAST_COMPILE")
    assert_mean(np.abs(draws)[None], mass @ np.abs(points))
    if w in model.free_RVs:
        logp = pm.logp(w, draws[:5]).eval(mode="FAST_COMPILE")
        np.testing.assert_allclose(logp.reshape(5, -1).sum(axis=1), prior.logpdf(draws[:5]))


def test_formulas_match_independent_ones(rng):
    w, group = rng.normal(size=(4, 6)), br.GroupLaplace(0.7, groups=[5, 2, 5, 5, 9, 2])
    law, ones = law_of(group), np.ones(6)
    np.testing.assert_allclose(group.logpdf(w), -law.penalty(w, ones, 0.7) - law.log_normaliser(ones, 0.7))
    normal = stats.multivariate_normal(cov=np.linalg.inv(3 * PRECISION))
    np.testing.assert_allclose(br.Gaussian(3, precision=PRECISION).logpdf(w[:, :2]), normal.logpdf(w[:, :2]))
    trend = br.Differences(br.Laplace(2), order=2)
    np.testing.assert_allclose(trend.logpdf(w), stats.laplace.logpdf(np.diff(w, 2), scale=0.5).sum(axis=1))
    np.testing.assert_allclose(trend.penalty(w + 3 * np.arange(6)), 2 * np.abs(np.diff(w, 2)).sum(axis=1))
    assert br.Laplace(1, lower=0).penalty([1, -1]) == np.inf and br.Flat().logpdf([1, 2]) == 0


@pytest.fixture
def frame(rng):
    columns = {name: rng.normal(size=30) for name in ("y", "age", "dose", "mass")}
    return pd.DataFrame(columns | {"site": np.resize(["a", "b", "c"], 30)})


def test_values_are_matched_by_name(frame):
    def coef(prior):
        return br.Model(frame.drop(columns="site"), "y", prior).map().coef

    matrix = np.array([[3, 1, 0], [1, 2, 0.5], [0, 0.5, 9]])
    names, order = ["age", "dose", "mass"], ["mass", "age", "dose"]
    labelled = pd.DataFrame(matrix, names, names).loc[order, order[::-1]]
    np.testing.assert_allclose(coef(br.Gaussian(5, precision=labelled)), coef(br.Gaussian(5, precision=matrix)))
    by_place = coef(br.Laplace(1, lower=[None, 0.5, None]))
    assert by_place[1] == 0.5 and coef(br.Laplace(1, lower={"dose": 0.5})).tolist() == by_place.tolist()
    assert coef(br.Laplace(1, lower=pd.Series({"dose": 0.5}))).tolist() == by_place.tolist()
    by_place = coef(br.GroupLaplace(1, groups=[0, 1, 0]))
    np.testing.assert_allclose(coef(br.GroupLaplace(1, groups={"mass": "body", "age": "body"})), by_place)


def test_a_frame_s_groups_are_its_terms(frame):
    default = br.Model(frame, "y", br.GroupLaplace(1)).map().coef
    for groups in ([0, 1, 2, 3], [0, 1, 2, 3, 3, 3]):
        np.testing.assert_allclose(br.Model(frame, "y", br.GroupLaplace(1, groups=groups)).map().coef, default)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: br.Blocks({"cite": br.Flat()}), "Blocks names 'cite', which the model lacks; it has 'age'.*'site'"),
        (lambda: br.Blocks({"site": br.Flat(), "site[b]": br.Flat()}), r"'site\[b\]' is in two blocks.*leave it out"),
        (lambda: br.Blocks({range(4, 9): br.Flat()}), "column numbers 0 to 5"),
        (lambda: br.Blocks({"age": br.Laplace(center={"dose": 1})}), "block 'age', center names 'dose'.*another block"),
        (lambda: br.Blocks({"age": "flat"}), "the block 'age' needs one prior"),
        (lambda: br.Blocks({"age": br.Differences(br.Laplace())}), "more than 1 columns.*only 'age'"),
        (lambda: br.Laplace(lower={"dose": 2}, upper=1), "lower=2 must be below upper=1 for the column 'dose'; swap"),
        (lambda: br.Laplace(lower=1, upper=1), "must be below.*offset="),
        (lambda: br.Laplace(lower=np.nan), "lower is nan"),
        (lambda: br.Gaussian(precision=[[1, 2], [0, 1]]), r"symmetric.*column 0 and column 1.*\(P \+ P.T\) / 2"),
        (lambda: br.Gaussian(precision=[[1, 2], [2, 1]]), "positive definite.*column 1; add a little"),
        (lambda: br.Gaussian(precision=np.ones((6, 6))), "positive definite.*Differences"),
        (lambda: br.Gaussian(precision=np.eye(4)), "precision has 4 rows for 6 coefficients"),
        (lambda: br.GroupLaplace(groups=[0, 1]), "groups has 2 labels for 6 columns"),
        (lambda: br.GroupLaplace(factor={"site[a]": 2}), r"'site\[b\]' has factor 1.*one factor"),
        (lambda: br.Differences(br.Laplace(), order=99), "order=99"),
    ],
)
def test_mistakes_are_named(frame, make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        br.Model(frame, "y", make())


def test_an_improper_model_names_its_columns(frame):
    model = br.Model(frame.assign(twice=2 * frame["dose"]), "y", br.Blocks({("dose", "twice", "age"): br.Flat()}))
    with pytest.raises(ValueError, match="improper.*cannot tell apart 'dose', 'twice'.*Drop one"):
        model.sample()
    with pytest.raises(ValueError, match=r"cannot tell apart 'age', 's\(age\)\[2\]'"):
        br.Model.from_formula("y ~ age + s(age)", frame, br.Flat()).sample()


@pytest.mark.parametrize("prior", [br.Laplace(1, lower=0), br.GroupLaplace(1)], ids=repr)
def test_the_approximation_refuses_what_it_cannot_fit(frame, prior):
    with pytest.raises(ValueError, match="method='approx'.*method='auto'"):
        br.Model(frame, "y", prior, reference="first").sample(method="approx")
