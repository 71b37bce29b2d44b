"""The approximation includes the uncertainty of learned scales: against closed forms, quadrature and exact draws."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesreg as br
from tests.benchmarks.workloads import ipinyou_frame
from tests.release.fits_2 import SAVED

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
FORMULA = "y ~ treated + x + (1 | site)"


def trial(family="gaussian", rows=240):
    """Six sites, of which three are treated, crossed with five raters."""
    rng = np.random.default_rng(0)
    site, rater = np.arange(rows) % 6, rng.integers(0, 5, rows)
    frame = pd.DataFrame({"site": site, "rater": rater, "treated": site % 2 * 1.0, "x": rng.normal(size=rows)})
    eta = 0.8 * frame["treated"] + 0.3 * frame["x"] + rng.normal(size=6)[site] + rng.normal(0, 0.5, 5)[rater]
    responses = {
        "gaussian": eta + rng.normal(size=rows),
        "binomial": eta > rng.logistic(size=rows),
        "negative_binomial": rng.poisson(np.exp(eta)),
        "student_t": eta + rng.standard_t(4, rows),
    }
    return frame.assign(y=responses[family])


def test_six_groups_match_quadrature():
    frame = trial()
    prior = br.Blocks({"site": br.Gaussian(br.LogNormal(0, 2))}, rest=br.Flat())
    post = br.Model.from_formula(FORMULA, frame, prior, sigma=1).sample(method="approx")
    Z = np.column_stack([np.ones(len(frame)), frame[["treated", "x"]], np.eye(6)[frame["site"]]])
    logs, score = np.linspace(-12, 8, 400), Z.T @ frame["y"].to_numpy()
    precisions = Z.T @ Z + np.exp(logs)[:, None, None] * np.diag([0] * 3 + [1] * 6)
    covariances = np.linalg.inv(precisions)
    means = covariances @ score
    evidence = (means @ score + 6 * logs - np.linalg.slogdet(precisions)[1]) / 2 + stats.norm.logpdf(logs, 0, 2)
    mass = np.exp(evidence - evidence.max())
    mass /= mass.sum()
    mean = mass @ means[:, 1]
    sd = np.sqrt(mass @ (covariances[:, 1, 1] + (means[:, 1] - mean) ** 2))
    assert np.sqrt(covariances[mass.argmax(), 1, 1]) < 0.85 * sd  # One estimate would not do.
    found = post.summary().loc["treated"]
    assert abs(found["mean"] - mean) < 0.01 * sd and found["sd"] == pytest.approx(sd, rel=0.02)
    levels = np.array([0.025, 0.5, 0.975])
    expected = np.interp(levels, np.cumsum(mass) - mass / 2, logs)
    np.testing.assert_allclose(np.quantile(np.log(post.scales["site_l2"]), levels), expected, atol=0.05)
    # Each draw of the effects belongs to its own draw of their scale.
    effects = post.flat.coef[:, [name.startswith("site") for name in post.feature_names]]
    assert stats.spearmanr(np.sum(effects**2, axis=1), post.scales["site_l2"].ravel()).statistic < -0.5


def test_a_learned_sigma_gives_students_errors():
    frame = trial(rows=12)
    post = br.Model(frame[["treated", "x"]], frame["y"], br.Flat(), sigma=br.LogNormal(0, 100)).sample(method="approx")
    Z = np.column_stack([np.ones(12), frame[["treated", "x"]]])
    squares = np.linalg.lstsq(Z, frame["y"])[1][0]
    expected = np.sqrt(np.linalg.inv(Z.T @ Z).diagonal()[1:] * squares / (9 - 2))
    np.testing.assert_allclose(post.summary().loc[["treated", "x"], "sd"], expected, rtol=0.01)
    levels = [0.025, 0.5, 0.975]
    found = np.quantile(squares / post.scales["sigma"] ** 2, levels)
    np.testing.assert_allclose(found, stats.chi2.ppf(levels, 9), rtol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "binomial", "negative_binomial", "student_t"])
def test_crossed_effects_match_exact_draws(family):
    model = br.Model.from_formula(f"{FORMULA} + (1 | rater)", trial(family), br.Laplace(), family)
    exact, found = model.sample(5000, seed=0), model.sample(method="approx")
    rows = ["intercept", *exact.feature_names]
    np.testing.assert_allclose(found.summary().loc[rows, "sd"], exact.summary().loc[rows, "sd"], rtol=0.1)
    for name, draws in exact.scales.items():
        ours, theirs = np.log(found.scales[name]), np.log(draws)
        assert abs(np.median(ours) - np.median(theirs)) < 0.3 * theirs.std(), name
        assert ours.std() == pytest.approx(theirs.std(), rel=0.2), name


def test_dask_gives_the_same_and_the_seed_moves_no_moment():
    dd = pytest.importorskip("dask.dataframe")
    frame = trial("binomial")
    ours, theirs = (
        br.Model.from_formula(FORMULA, table, br.Laplace(), "binomial").sample(method="approx", seed=seed)
        for seed, table in enumerate([dd.from_pandas(frame, npartitions=3), frame])
    )
    rows = [*ours.feature_names, "site_l2", "l1"]
    pd.testing.assert_frame_equal(*(fit.summary().loc[rows, ["mean", "sd"]] for fit in (ours, theirs)), rtol=1e-4)


@pytest.mark.parametrize("draws", [1, 7])
def test_few_draws_of_a_smooth_term_are_saved_whole(draws, tmp_path):
    post = br.Model.from_formula("y ~ s(x) + (1 | site)", trial(), br.Flat()).sample(draws, chains=1, method="approx")
    post.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(br.load(tmp_path / "fit.nc").summary(), post.summary())


def test_a_saved_fit_that_held_its_scales_still_says_so():
    notes = " ".join(br.load(SAVED / "posterior_approximate.nc").compare().notes)
    assert "The uncertainty of sigma and site_l2 is left out" in notes


@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
def test_rare_events_in_many_levels_do_not_lead_the_strength_astray():
    """Exact chains put l1 between 2.7 and 10."""
    rows = ipinyou_frame("train").sample(frac=1, random_state=0)[:5355]
    post = br.Model(rows, "click", family="binomial").sample(50, method="approx")
    assert 2.7 < np.median(post.scales["l1"]) < 10 and post.predict(rows).mean() < 1.5 * rows.click.mean()
