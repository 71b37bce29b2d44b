"""The comparison's table, sentences, printout and figure."""

import io
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import bayesreg as br
from bayesreg.plots.comparison import plot_estimates
from bayesreg.records.run import Run
from bayesreg.results.mode import Mode
from bayesreg.results.posterior import Posterior

NORMAL = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)


def posterior_of(mode, mean, sd=1.0, *, names=None, center=0.0, rhat=1.0, converged=True, unique=True):
    """A posterior whose draws are the quantiles of known normals, beside any mode."""
    count, prior = len(mean), br.Laplace(1.0, center=center)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(5, count)), columns=names or [f"c{j}" for j in range(count)])
    setting = replace(br.Model(X, np.arange(5.0), prior=prior).specification.training, data=None)
    if mode is not None:
        state = {"objective": 0, "optimality": 0.1, "converged": converged, "unique": unique}
        state |= {"sigma": np.nan, "local": False}
        mode = Mode(setting, prior, np.array(mode, dtype=float), 7.0, **state)
    coef = (np.array(mean) + NORMAL[:, None] * np.array(sd))[None]
    run = Run("quantiles", np.zeros((1, 2000), bool), np.full(count + 2, rhat), np.full(count + 2, 2000.0))
    scales = {"sigma": np.exp(NORMAL)[None]}
    return Posterior(setting, coef, 7 + NORMAL[None], scales, run, mode=mode)


def drawn(comparison):
    ax = Figure().add_subplot()
    assert comparison.plot(ax) is ax
    ax.figure.savefig(io.BytesIO(), format="png")
    return ax


def points(ax):
    return {line.get_label(): line.get_data() for line in ax.lines}


@pytest.mark.parametrize("intercept", [True, False])
def test_ridge_table_matches_closed_forms(intercept):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(40, 3)), rng.normal(size=40)
    X -= X.mean(axis=0)
    comparison = br.Model(X, y, prior=br.Gaussian(9), sigma=1, intercept=intercept).sample(seed=0).compare()
    table, covariance = comparison.table, np.linalg.inv(X.T @ X + 9 * np.eye(3))
    assert list(table) == ["mode", "exact_zero", "mean", "sd", "lower", "median", "upper", "p_positive", "unpenalised"]
    assert list(table.index) == ["x0", "x1", "x2"]
    np.testing.assert_allclose(table["mode"], covariance @ X.T @ y, atol=1e-7)
    np.testing.assert_allclose(table["unpenalised"], np.linalg.lstsq(X, y)[0], atol=1e-7)
    assert (abs(table["mean"] - table["mode"]) < 4 * np.sqrt(np.diag(covariance) / 4000)).all()
    assert "Mode and posterior mean agree" in str(comparison) and "Gaussian prior and likelihood" in str(comparison)
    assert ("\nintercept" in str(comparison)) == intercept


def test_table_and_notes_describe_known_normals():
    comparison = posterior_of([0, 0, 1, 5], [-1.5, 0.1, 1, 5]).compare(0.9)
    table, notes = comparison.table, " ".join(comparison.notes)
    assert table["exact_zero"].tolist() == [True, True, False, False]
    np.testing.assert_allclose(table["upper"] - table["mean"], stats.norm.ppf(0.95), atol=0.005)
    np.testing.assert_allclose(table["p_positive"], stats.norm.cdf([-1.5, 0.1, 1, 5]), atol=0.001)
    assert "2 of 4 coefficients exactly at zero" in notes
    assert "for 1 of those: c0 (93% negative)." in notes
    assert "90% interval covers zero for 1 of the 2 coefficients that the mode keeps away from it: c2." in notes
    assert "c0: 0 against -1.5, a gap of 1.50 posterior sds" in notes
    assert "unpenalised" not in table and "no unpenalised estimate" in notes
    assert str(comparison).count(" 0* ") == 2 and "\nsigma" in str(comparison)


def test_notes_judge_from_the_centre():
    comparison = posterior_of([10, 11], [8.5, 11], center=10.0).compare()
    notes = " ".join(comparison.notes)
    assert "c0 (93% below the centre)" in notes and "covers the prior's centre for 1 of" in notes
    assert "zero" not in notes
    assert comparison.table["p_positive"].tolist() == [1, 1]


def test_doubts_come_first():
    notes = posterior_of([1], [1], rhat=1.3, converged=False, unique=False).compare().notes
    assert "did not mix" in notes[0] and "did not converge" in notes[1] and "not unique" in notes[2]


@pytest.mark.parametrize("count", [3, 100])
def test_a_prior_without_a_mode(count):
    comparison = posterior_of(None, [5.0] + [0.0] * (count - 1)).compare()
    assert comparison.table["mode"].isna().all() and not comparison.table["exact_zero"].any()
    assert f"excludes zero for 1 of {count}" in comparison.notes[0] and "nan" not in str(comparison)
    assert not any(label.startswith("mode") for label in points(drawn(comparison)))


def test_many_coefficients_show_the_notable_ones_whatever_their_units():
    mode, sd = np.zeros(500), np.ones(500)
    mode[321], sd[321] = 4e-6, 1e-6
    comparison = posterior_of(mode, mode / 2, sd).compare()
    assert str(comparison).splitlines()[4].startswith("c321") and "480 more" in str(comparison)
    assert len(comparison.table) == 500
    ax = drawn(comparison)
    np.testing.assert_allclose(points(ax)["mode (1)"], [[321], [4]], rtol=1e-3)
    assert ax.texts[0].get_text() == "c321"


def test_rows_mark_zeros_and_turn_logarithmic_for_unlike_scales():
    ax = drawn(posterior_of([0, 3], [1, 2]).compare())
    assert ax.get_xscale() == "linear"
    assert points(ax)["mode exactly 0"][0].tolist() == [0] and points(ax)["mode"][0].tolist() == [3]
    assert drawn(posterior_of([0, 3e4], [1, 2e4]).compare()).get_xscale() == "symlog"


def test_a_wild_unpenalised_estimate_does_not_squash_the_rest():
    estimates = posterior_of([0, 3], [1, 2]).compare().shown
    wild = replace(estimates, columns=estimates.columns | {"unpenalised": np.array([1e4, 3.5])})
    ax = plot_estimates(wild, "", Figure().add_subplot())
    assert ax.get_xlim()[1] < 10
    assert points(ax)["unpenalised"][0].tolist() == [3.5] and len(points(ax)["unpenalised, off scale"][0]) == 1


@pytest.mark.parametrize("padding", [0, 60])
def test_names_stay_text(padding):
    names = ["$x_$", "<b>", "two\nlines", *map(str, range(padding))]
    mean = [9, -9, 5] + [0] * padding
    comparison = posterior_of(mean, mean, names=names).compare()
    assert "<b>" not in comparison._repr_html_() and "&lt;b&gt;" in comparison._repr_html_()
    assert r"two\nlines" in str(comparison) and list(comparison.table.index) == names
    ax = drawn(comparison)
    assert "$x_$" in [text.get_text() for text in [*ax.texts, *ax.get_yticklabels()]]


def test_pickles_and_outlives_edits_to_its_table():
    comparison = posterior_of([0, 3], [1, 2]).compare()
    before, table = str(comparison), comparison.table
    table.iloc[0, 2] = 99
    assert str(pickle.loads(pickle.dumps(comparison))) == before


def test_bad_arguments_are_named():
    posterior = posterior_of([0], [1])
    with pytest.raises(ValueError, match="prob"):
        posterior.compare(95)
    with pytest.raises(TypeError, match="ax must be"):
        posterior.compare().plot("left")


def test_printing_imports_nothing_heavy():
    script = """
import sys, numpy as np, bayesreg as br, bayesreg.plots.comparison
X = np.random.default_rng(0).normal(size=(30, 3))
str(br.Model(X[:, :2], X[:, 2], prior=br.Gaussian(9), sigma=1).sample(seed=0).compare())
print(sorted({"pandas", "matplotlib", "arviz", "pymc"} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.stdout.strip() == "[]", done.stderr


@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
def test_a_failed_check_leads_the_notes(rng):
    x = rng.normal(size=300)
    post = br.Model(x[:, None], x**2 + rng.normal(size=300) / 4, br.Gaussian(1.0)).sample(seed=0)
    assert post.compare().notes[0] == post.check().problems[0] and "curvature" in post.compare().notes[0]
