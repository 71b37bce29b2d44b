"""Cox's model with strata, late entry and columns that change with time."""

import warnings

import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from bayesreg.families import Cox
from tests.support.calibration import SMALLEST_P_VALUE, p_value_of_ranks, rank
from tests.support.likelihoods import LAWS
from tests.support.reference import assert_mean

FORMULA = "Surv(start, stop, died) ~ a + b + strata(g)"


def spells(rows=120, seed=0):
    """Each stratum has a baseline of its own. Times are rounded, so that entries and events tie."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"]).assign(g=np.resize(list("pqr"), rows))
    start = rng.uniform(0, 1, rows).round(1) * (rng.random(rows) < 0.6)
    stay = rng.exponential(np.exp(0.5 * frame.b - 0.8 * frame.a + 1.5 * (frame.g == "q")))
    return frame.assign(start=start, stop=(start + stay + 0.06).round(1), died=rng.random(rows) < 0.8)


def partial_likelihood(rows, eta):
    total, risk = 0.0, np.exp(eta)
    for (g, time), dead in rows[rows.died].groupby(["g", "stop"]).groups.items():
        at_risk = risk[(rows.g == g) & (rows.start < time) & (rows.stop >= time)].sum()
        total += eta[dead].sum() - np.log(at_risk - np.arange(dead.size) / dead.size * risk[dead].sum()).sum()
    return total


def test_the_mode_meets_the_lasso_s_conditions():
    rows = spells()
    mode, X = br.Model.from_formula(FORMULA, rows, br.Laplace(6), "cox").map(), rows[["a", "b"]].to_numpy()
    ends = [[partial_likelihood(rows, X @ (mode.coef + sign * step)) for sign in (-1, 1)] for step in 1e-5 * np.eye(2)]
    np.testing.assert_allclose(np.diff(ends).ravel() / 2e-5, 6 * np.sign(mode.coef), rtol=1e-6)
    named = br.Model(rows, "stop", br.Laplace(6), "cox", status="died", entry="start", strata="g").map()
    np.testing.assert_allclose(named.coef, mode.coef)


def test_cutting_a_spell_in_two_changes_nothing():
    rows = spells()
    middle = (rows.start + rows.stop) / 2
    halves = pd.concat([rows.assign(stop=middle, died=False), rows.assign(start=middle)], ignore_index=True)
    whole, cut = (br.Model.from_formula(FORMULA, each, br.Laplace(2), "cox").map() for each in (rows, halves))
    np.testing.assert_allclose(cut.coef, whole.coef, rtol=1e-7)
    np.testing.assert_allclose(
        cut.survival(rows[:3], [1, 2]).curves, whole.survival(rows[:3], [1, 2]).curves, rtol=1e-6
    )


def test_a_stratum_without_events_adds_nothing_and_keeps_everyone():
    rows = spells()
    more = pd.concat([rows, rows[:10].assign(g="quiet", died=False)], ignore_index=True)
    with_it, without = (br.Model.from_formula(FORMULA, each, br.Flat(), "cox").map() for each in (more, rows))
    np.testing.assert_allclose(with_it.coef, without.coef, rtol=1e-7)
    assert (with_it.survival(more[-2:], [0.5]).curves == 1).all()
    with pytest.raises(ValueError, match="elsewhere"):
        with_it.survival(rows[:2].assign(g="elsewhere"))


def test_a_fit_is_saved_checked_and_cross_validated(tmp_path):
    rows = spells(400)
    model = br.Model.from_formula(FORMULA, rows, None, "cox")
    (post := model.sample(seed=0)).save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(br.load(tmp_path / "fit.nc").survival(rows[:3]).table, post.survival(rows[:3]).table)
    assert not post.check().problems and model.cv(3, strengths=8).best.map().coef[0] > 0.5
    assert post.effects(robust=True)["sd"]["a"] == pytest.approx(post.effects()["sd"]["a"], rel=0.25)


@pytest.mark.pymc
@pytest.mark.slow
def test_nuts_on_the_export_agrees():
    import nutpie

    model = br.Model.from_formula(FORMULA, spells(), br.Laplace(), "cox")
    theirs = nutpie.sample(nutpie.compile_pymc_model(model.to_pymc()), draws=2500, chains=4, seed=0, progress_bar=False)
    for power in (1, 2):
        assert_mean(model.sample(2500, seed=0).coef ** power - theirs.posterior["coef"].to_numpy() ** power, 0)


def smallest_p_value():
    """Within each stratum the partial likelihood is exactly that of the order of the times."""
    rng, ranks, strata = np.random.default_rng(1), [], np.arange(32) // 16
    X = rng.normal(strata[:, None], 1, (32, 2))
    for _ in range(100):
        coef = rng.laplace(0, 0.5, 2)
        y = np.vstack([LAWS["cox"].simulate(rng, X[strata == k] @ coef + 4 * k) for k in (0, 1)])
        with warnings.catch_warnings(action="ignore"):
            model = br.Model(X, y, br.Laplace(scale=0.5), "cox", strata=strata)
            draws = model.sample(200, chains=1, warmup=100, seed=rng).coef[0, ::4]
        ranks.append([rank(*pair, rng) for pair in zip(draws.T, coef, strict=True)])
    return p_value_of_ranks(np.array(ranks))


@pytest.mark.slow
def test_calibration_passes_and_catches_strata_that_are_pooled(monkeypatch):
    assert smallest_p_value() > SMALLEST_P_VALUE

    def pooled(self, y, *rest, sound=Cox.compiled_loss):
        return sound(self, y[["time", "status"]], *rest)

    monkeypatch.setattr(Cox, "compiled_loss", pooled)
    assert smallest_p_value() < SMALLEST_P_VALUE
