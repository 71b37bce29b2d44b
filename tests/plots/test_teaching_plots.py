"""What the public figures draw, against closed forms and SciPy."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from scipy import integrate, optimize, special, stats
from sklearn.linear_model import ElasticNet, Lasso, Ridge

import bayesreg as br
from bayesreg.plots.geometry import profiled_loss

LOSSES = {
    "gaussian": lambda eta, y: (y - eta) ** 2 / 2,
    "binomial": lambda eta, y: np.logaddexp(0, eta) - y * eta,
    "poisson": lambda eta, y: np.exp(eta) - y * eta,
}


@pytest.fixture(autouse=True)
def headless():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def drawn(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}


def region(ax):
    return ax.patches[0].get_xy()


def touching_contour(ax):
    (contour,) = [each for each in ax.collections if isinstance(each, ContourSet) and len(each.levels) == 1]
    return np.vstack(contour.allsegs[0])


def two_columns(rng, family="gaussian", rows=60):
    X = rng.normal(size=(rows, 2)) @ [[1, 0.8], [0, 2]] + [1, -2]
    eta = 0.5 + X @ [0.8, 0.25]
    responses = {
        "gaussian": eta + rng.normal(size=rows),
        "binomial": rng.random(rows) < special.expit(eta),
        "poisson": rng.poisson(np.exp(eta)),
    }
    return X, responses[family].astype(float)


def test_importing_the_plots_loads_nothing_heavy():
    code = "import sys, bayesreg.plots; print(*{'matplotlib', 'numba', 'scipy', 'pandas'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split() == []


def test_penalties_and_densities():
    priors = {"a": br.Laplace(2.0, center=1), "b": br.Gaussian(scale=0.5), "c": br.Bridge(1.0, power=0.5)}
    given = Figure().subplots(1, 2)
    axes = br.plots.penalty_and_density(priors, limits=(-2, 3), ax=given)
    assert list(axes) == list(given)
    for label, law in {"a": stats.laplace(1, 0.5), "b": stats.norm(0, 0.5), "c": stats.gennorm(0.5)}.items():
        (w, penalty), (_, density) = (drawn(ax)[label].T for ax in axes)
        assert (w[0], w[-1]) == (-2, 3)
        np.testing.assert_allclose(density, law.pdf(w))
        np.testing.assert_allclose(penalty, law.logpdf(law.median()) - law.logpdf(w), atol=1e-12)


def test_the_default_range_holds_most_of_each_prior():
    lines = drawn(br.plots.penalty_and_density()[1])
    assert len(lines) == 3
    assert all(0.95 < integrate.trapezoid(line[:, 1], line[:, 0]) < 1.001 for line in lines.values())


def test_a_spike_is_a_stem_beside_its_share_of_the_slab():
    lines = drawn(br.plots.penalty_and_density({"a": br.SpikeSlab(inclusion=0.3, scale=2)})[1])
    w, density = lines["a"][lines["a"][:, 0] != 0].T
    np.testing.assert_allclose(density, 0.3 * stats.norm.pdf(w, scale=2))
    np.testing.assert_allclose(lines["point mass 0.7"], [[0, 0], [0, 0.7]])


def test_unit_balls_have_size_one():
    lines = drawn(br.plots.unit_balls())
    for label, power in {"L0.5": 0.5, "L1": 1, "L1.2": 1.2, "L2": 2, "L-infinity": np.inf}.items():
        np.testing.assert_allclose(np.linalg.norm(lines[label], power, axis=1), 1)
        x, y = lines[label].T
        area = 4 * special.gamma(1 + 1 / power) ** 2 / special.gamma(1 + 2 / power)
        assert (x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2 == pytest.approx(area, rel=1e-3)
    net = lines["elastic net"]
    np.testing.assert_allclose(np.sum(np.abs(net) + net**2 / 2, axis=1), 1.5)


def test_balls_follow_center_and_factor_and_l0_is_the_axes():
    lines = drawn(br.plots.unit_balls({"a": br.Laplace(7.0, center=[1, 2], factor=[1, 4]), "b": br.SpikeSlab()}))
    np.testing.assert_allclose(np.abs(lines["a"] - [1, 2]) @ [1, 4], 1)
    assert not lines["b"].prod(axis=1).any()
    assert (np.ptp(lines["b"], axis=0) > 2).all()


@pytest.mark.parametrize("family", LOSSES)
def test_the_contour_touches_the_region_at_the_mode(rng, family):
    X, y = two_columns(rng, family)
    weights, offset = rng.uniform(0.5, 2, y.size), rng.normal(0, 0.2, y.size)
    center, factor = np.array([0.1, -0.2]), np.array([1, 0.5])
    prior = br.ElasticNet(6.0, 4.0, center=center, factor=factor)
    model = br.Model(X, y, prior, family, weights=weights, offset=offset, standardize=True)
    ax = br.plots.loss_contours(model, draws=0)
    sd = np.sqrt(np.diag(np.cov(X.T, aweights=weights, ddof=0)))

    def penalty(coef):
        u = (coef - center) * sd
        return (6 * np.abs(u) + 2 * u**2) @ factor

    def loss(coef):
        return optimize.minimize_scalar(lambda level: weights @ LOSSES[family](offset + level + X @ coef, y)).fun

    mode, contour, optimum = drawn(ax)["mode"][0], touching_contour(ax), drawn(ax)["unpenalised"][0]
    np.testing.assert_allclose(mode, model.map().coef)
    np.testing.assert_allclose(penalty(region(ax)), penalty(mode))
    np.testing.assert_allclose(optimum, optimize.minimize(loss, mode).x, atol=1e-4)
    excess = np.array([loss(point) for point in contour[::5]]) - loss(optimum)
    np.testing.assert_allclose(excess, loss(mode) - loss(optimum), rtol=0.02)
    assert min(loss(point) for point in region(ax)[::10]) >= loss(mode) - 1e-8
    assert np.abs(contour - mode).sum(axis=1).min() < 1e-8


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_the_intercept_is_found_from_far_away(rng, family):
    X, y = two_columns(rng, family)
    coef = np.array([[0, 0], [300.0, -200], [-40, 90], [1, 0]])
    losses = profiled_loss(br.Model(X, y, br.Laplace(1.0), family).specification.problem, 0.0, coef)
    expected = []
    for eta in coef @ X.T:
        if family == "poisson":
            level = np.log(y.sum()) - special.logsumexp(eta)
        else:
            level = optimize.brentq(lambda a, eta=eta: np.sum(special.expit(a + eta) - y), -1e4, 1e4)
        expected.append(LOSSES[family](level + eta, y).sum())
    np.testing.assert_allclose(losses - losses[0], np.array(expected) - expected[0], rtol=1e-8)


@pytest.mark.parametrize("options", [{"intercept": False}, {"intercept_prior": br.Gaussian(scale=0.2, center=2)}])
def test_contours_without_a_free_intercept(rng, options):
    X, y = two_columns(rng)
    ax = br.plots.loss_contours(br.Model(X, y, br.Laplace(40.0), sigma=2, **options), draws=0)
    # An intercept with a normal prior is a shared random effect.
    shared, mean = (0.2**2 / 2**2, 2) if "intercept_prior" in options else (0, 0)
    points = np.vstack([drawn(ax)["unpenalised"], drawn(ax)["mode"], touching_contour(ax)])
    residuals = y - mean - points @ X.T
    losses = np.sum(residuals * np.linalg.solve(np.eye(y.size) + shared, residuals.T).T, axis=1)
    np.testing.assert_allclose(losses[2:] - losses[0], losses[1] - losses[0], rtol=0.02)


def test_a_budget_sets_the_region_and_the_draws(rng):
    X, y = two_columns(rng)
    ax = br.plots.loss_contours(br.Model(X, y, br.Gaussian(), sigma=1, standardize=False), budget=0.5, draws=4000)
    np.testing.assert_allclose(np.hypot(*region(ax).T), 0.5, rtol=1e-6)
    cloud, mode, centred = drawn(ax)["posterior draws"], drawn(ax)["mode"][0], X - X.mean(axis=0)
    l2 = (centred.T @ (y - centred @ mode))[0] / mode[0]
    sd = np.sqrt(np.diag(np.linalg.inv(centred.T @ centred + l2 * np.eye(2))))
    assert cloud.shape == (4000, 2)
    assert (np.abs(cloud.mean(axis=0) - mode) < 4 * sd / np.sqrt(4000)).all()
    np.testing.assert_allclose(cloud.std(axis=0), sd, rtol=4 / np.sqrt(2 * 4000))


def test_an_unpenalised_coefficient_makes_a_strip(rng):
    ax = br.plots.loss_contours(br.Model(*two_columns(rng), br.Laplace(20.0, factor=[1, 0])), draws=0)
    assert region(ax)[:, 0].max() == pytest.approx(drawn(ax)["mode"][0, 0])
    assert region(ax)[:, 1].min() < ax.get_ylim()[0] < ax.get_ylim()[1] < region(ax)[:, 1].max()


def test_copied_columns_give_two_whole_lines_however_close(rng):
    X, y = two_columns(rng)
    ax = br.plots.loss_contours(br.Model(X[:, [0, 0]] * [1, 2], y, br.Gaussian(0.1)), draws=0)
    contour, total = touching_contour(ax), drawn(ax)["mode"][0] @ [1, 2]
    slope = np.polyfit(X[:, 0], y, 1)[0]
    np.testing.assert_allclose(np.abs(contour @ [1, 2] - slope), abs(total - slope), rtol=0.02)
    assert contour[:, 0].min() < ax.get_xlim()[0] < ax.get_xlim()[1] < contour[:, 0].max()


def test_separable_classes_have_no_unpenalised_point(rng):
    X, _ = two_columns(rng)
    ax = br.plots.loss_contours(br.Model(X, X[:, 0] > 1, br.Laplace(2.0), "binomial"), draws=0)
    assert "unpenalised" not in drawn(ax)
    assert np.abs(touching_contour(ax) - drawn(ax)["mode"]).sum(axis=1).min() < 1e-8


def test_paths_match_scikit_learn_and_share_colours_and_scale(rng):
    X = rng.normal(size=(40, 3))
    y, strengths = X @ [1, -3, 2] + rng.normal(size=40), np.array([90.0, 20, 1])
    axes = br.plots.compare_paths(br.Model(X, y, standardize=False), strengths=strengths)
    peers = [lambda s: Lasso(s / 40, tol=1e-12), lambda s: ElasticNet(s / 40, l1_ratio=0.3 / 1.3, tol=1e-12), Ridge]
    assert axes[1].get_title("left") == "Elastic net (l1 / l2 = 0.3)"
    for ax, peer in zip(axes, peers, strict=True):
        expected = np.array([peer(strength).fit(X, y).coef_ for strength in strengths])
        np.testing.assert_allclose([line.get_ydata() for line in ax.lines[:3]], expected.T[[1, 2, 0]], atol=1e-5)
    assert len({ax.get_ylim() for ax in axes}) == 1
    assert len({tuple(line.get_color() for line in ax.lines) for ax in axes}) == 1


def test_paths_keep_the_models_center_and_take_priors_by_column_name(rng):
    X, y = two_columns(rng)
    model = br.Model(pd.DataFrame(X, columns=["a", "b"]), y, br.Laplace(center={"a": 5.0}))
    default = br.plots.compare_paths(model, strengths=[1e9, 1])[0]
    (given,) = br.plots.compare_paths(model, br.Laplace(center={"b": 7.0}), strengths=[1e9, 1])
    assert [sorted(line.get_ydata()[0] for line in ax.lines[:2]) for ax in (default, given)] == [[0, 5], [0, 7]]


def test_names_stay_plain_text(rng):
    X, y = two_columns(rng)
    names = [r"$\nonsense$", "a\nb"]
    model = br.Model(pd.DataFrame(X, columns=names), y, br.Laplace(5.0))
    ax = br.plots.loss_contours(model, draws=0)
    labelled = {names[0]: br.Laplace(1.0)}
    for each in (ax, br.plots.unit_balls(labelled), *br.plots.compare_paths(model, labelled)):
        each.figure.canvas.draw()
    assert (ax.get_xlabel(), ax.get_ylabel()) == (names[0], r"a\nb")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: br.plots.penalty_and_density(br.Laplace()), ValueError, "no number for l1"),
        (lambda: br.plots.penalty_and_density(br.Laplace(0.0)), ValueError, "is flat"),
        (lambda: br.plots.penalty_and_density(br.Laplace(1.0, center=[0, 1])), ValueError, "one number each"),
        (lambda: br.plots.penalty_and_density(limits=(1, 0)), ValueError, "low < high"),
        (lambda: br.plots.penalty_and_density(ax=Figure().subplots()), ValueError, "must hold 2 Axes"),
        (lambda: br.plots.unit_balls([]), ValueError, "is empty"),
        (lambda: br.plots.unit_balls("L1"), TypeError, "got 'L1'"),
        (lambda: br.plots.unit_balls(br.Horseshoe()), ValueError, "no unit ball"),
        (lambda: br.plots.unit_balls(br.Laplace(factor=[1, 0])), ValueError, "unpenalised"),
        (lambda: br.plots.loss_contours(br.Laplace()), TypeError, "bayesreg.Model"),
        (lambda: br.plots.loss_contours(br.Model(np.eye(3), [1, 2, 4])), ValueError, "model has 3"),
        (lambda: br.plots.compare_paths(np.eye(3)), TypeError, "got ndarray"),
    ],
)
def test_bad_input_is_refused_before_a_figure_opens(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert not pyplot.get_fignums()
