"""Two families that the package has never heard of get everything that its own do, judged by answers made here."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import bayesreg as br
from bayesreg import cli
from bayesreg.core.capabilities import PairingError
from bayesreg.core.registry import FAMILIES
from bayesreg.core.transforms import Ordered
from tests.support.calibration import p_value_of_ranks, rank
from tests.support.censored_spread import CensoredSpread
from tests.support.ordered_logit import OrderedLogit

GRADES = np.array(["a", "b", "c", "d"])


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    for family in (OrderedLogit, CensoredSpread):
        monkeypatch.setitem(FAMILIES, family.name, family)


def columns(rows, rng):
    """In raw units, far from 0, and with text."""
    year, site = rng.normal(2000, 10, rows), rng.choice(["north", "south", "west"], rows)
    return pd.DataFrame({"year": year, "dose": rng.normal(size=rows), "site": site})


def shift(frame):
    return (0.08 * (frame.year - 2000) - 0.7 * frame.dose + 0.8 * (frame.site == "west")).to_numpy()


def graded(rows, seed):
    frame = columns(rows, rng := np.random.default_rng(seed))
    return frame.assign(y=GRADES[np.searchsorted([0, 1, 2.5], rng.logistic(1 + shift(frame)))])


def capped(rows, seed):
    frame = columns(rows, rng := np.random.default_rng(seed))
    log_sd = 6 + 0.04 * (frame.year - 2000) + 0.5 * (frame.site == "south")
    y, limit = rng.normal(5000 + 1000 * shift(frame), np.exp(log_sd)), rng.normal(6500, 500, rows)
    return frame.assign(y=np.minimum(y, limit), capped=(y > limit) * 1)


def design(frame, names):
    dummies = pd.get_dummies(frame.site, dtype=float).rename(columns="site[{}]".format)
    return pd.concat([frame, dummies], axis=1).assign(intercept=1.0)[list(names)].to_numpy(float)


def class_probabilities(frame, names, coef, intercept, cutpoints):
    """(draws, rows, classes)"""
    eta = coef @ design(frame, names).T + intercept[:, None]
    at_most = special.expit(np.insert(cutpoints, 0, 0, axis=1)[:, None] - eta[..., None])
    return np.diff(at_most, prepend=0, append=1)


def mean_and_sd(frame, names, coef, intercept):
    """Each (draws, rows)."""
    own = np.array([name.startswith("spread~") for name in names])
    X = design(frame, [name.removeprefix("spread~") for name in names])
    return (coef * ~own) @ X.T + intercept[:, None], np.exp((coef * own) @ X.T)


@dataclass
class Case:
    """``predict`` and ``log_density`` take a frame and a posterior's variables, each with an axis for the draws."""

    make: Any
    family: Any
    options: dict

    def model(self, frame, prior=None, **options):
        return br.Model(frame, "y", prior, self.family, **self.options, **options)

    def predict(self, frame, names, coef, intercept, cutpoints=None):
        if cutpoints is None:
            return mean_and_sd(frame, names, coef, intercept)[0]
        return class_probabilities(frame, names, coef, intercept, cutpoints)

    def log_density(self, frame, names, coef, intercept, cutpoints=None):
        if cutpoints is None:
            law, y = stats.norm(*mean_and_sd(frame, names, coef, intercept)), frame.y.to_numpy()
            return np.where(frame.capped, law.logsf(y), law.logpdf(y))
        probabilities = class_probabilities(frame, names, coef, intercept, cutpoints)
        return np.log(probabilities[:, np.arange(len(frame)), np.searchsorted(GRADES, frame.y)])


ORDERED = Case(graded, OrderedLogit(), {})
SPREAD = Case(capped, CensoredSpread("~ year + site"), {"capped": "capped"})


@pytest.fixture(scope="module", params=[ORDERED, SPREAD], ids=["ordered", "spread"])
def fitted(request):
    case, frame = request.param, request.param.make(600, 0)
    with warnings.catch_warnings(action="error"):
        post = case.model(frame).sample(seed=0)
    variables = post.idata.posterior
    draws = {name: variables[name].to_numpy() for name in ("coef", "intercept", "cutpoints") if name in variables}
    return case, frame, post, {name: values.reshape(-1, *values.shape[2:]) for name, values in draws.items()}


def test_the_ordered_mode_is_that_of_statsmodels():
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    frame = graded(500, 1)
    X = frame[["year", "dose"]]
    peer = OrderedModel(np.searchsorted(GRADES, frame.y), X - X.mean(), distr="logit").fit(method="newton", disp=False)
    cuts = peer.model.transform_threshold_params(peer.params)[1:-1]
    mode = br.Model(X, frame.y, br.Flat(), OrderedLogit(cutpoints=cuts[1:] - cuts[0])).map()

    assert mode.converged
    np.testing.assert_allclose(mode.coef, peer.params[:2], rtol=1e-5)
    np.testing.assert_allclose(mode.predict(X), peer.predict(X - X.mean()), atol=1e-5)


def test_the_mode_of_two_predictors_meets_the_lasso_s_conditions():
    frame, strength = capped(400, 1), 20.0
    lasso = br.Laplace(strength, factor={"year": 1e-3, "dose": 1e-3, "site": 1e-3})
    mode = SPREAD.model(frame, br.Blocks({"spread~intercept": br.Flat()}, lasso)).map()
    names = mode.feature_names
    sizes = np.array([1e-7 if name.startswith("spread~") else 1e-4 for name in (*names, "intercept")])

    def log_likelihood(steps):
        theta = np.append(mode.coef, mode.intercept) + steps * sizes
        return SPREAD.log_density(frame, names, theta[None, :-1], theta[-1:]).sum()

    score = np.array([log_likelihood(step) - log_likelihood(-step) for step in np.eye(sizes.size)]) / (2 * sizes)
    limit = strength * np.array([0 if "intercept" in name else 1 if "~" in name else 1e-3 for name in names] + [0])
    coef = np.append(mode.coef, mode.intercept)

    assert mode.converged and mode.local
    assert names[-5:] == tuple(
        f"spread~{name}" for name in ("intercept", "year", "site[north]", "site[south]", "site[west]")
    )
    assert (coef == 0).any() and (np.abs(score) <= limit + 1e-3)[coef == 0].all()
    np.testing.assert_allclose(score[coef != 0], (limit * np.sign(coef))[coef != 0], rtol=1e-3, atol=1e-3)


def test_the_unpenalised_mode_of_two_predictors_is_the_maximum_likelihood():
    frame = capped(400, 2)
    mode = SPREAD.model(frame, br.Flat()).map()
    names, centred = mode.feature_names, frame.assign(year=frame.year - 2000)
    units = np.array([0.01 if "~" in name else 10 for name in (*names, "intercept")])

    def loss(theta):
        return -SPREAD.log_density(centred, names, (theta * units)[None, :-1], (theta * units)[-1:]).sum()

    start = np.append([7 * (name == "spread~intercept") for name in names], 5000) / units
    best = optimize.minimize(loss, start, method="BFGS", jac="3-point", options={"gtol": 1e-7})

    assert mode.objective + (frame.capped == 0).sum() * np.log(2 * np.pi) / 2 == pytest.approx(best.fun, abs=1e-6)
    assert mode.coef[names.index("spread~year")] == pytest.approx(
        (best.x * units)[names.index("spread~year")], rel=1e-4
    )


def test_predictions_are_those_of_the_draws(fitted):
    case, _, post, draws = fitted
    new = case.make(30, 5)
    expected = case.predict(new, post.feature_names, **draws)

    np.testing.assert_allclose(post.predict(new), expected.mean(axis=0), rtol=1e-9)
    np.testing.assert_allclose(post.predict_draws(new), expected, rtol=1e-7)
    ends = np.moveaxis(np.quantile(expected, [0.025, 0.975], axis=0), 0, -1)
    np.testing.assert_allclose(post.predict_interval(new, kind="mean"), ends, rtol=1e-7)
    assert np.abs(post.mode.predict(new) - expected.mean(axis=0)).max() < 3 * expected.std(axis=0).max()


def test_intervals_follow_the_second_predictor():
    post, new = SPREAD.model(capped(600, 0)).sample(seed=0), capped(20, 5)
    coef, intercept = (post.idata.posterior[name].to_numpy() for name in ("coef", "intercept"))
    mean, sd = mean_and_sd(new, post.feature_names, coef.reshape(intercept.size, -1), intercept.ravel())
    below = [stats.norm.cdf(end, mean, sd).mean(axis=0) for end in post.predict_interval(new).T]

    np.testing.assert_allclose(below, np.tile([[0.025], [0.975]], 20), atol=1e-4)
    assert {"l1", "spread_l1"} <= set(post.summary().index)
    with pytest.warns(br.ModelWarning, match="never saw"):
        unseen = post.predict_draws(new.assign(site="east"), kind="link")
    assert 0.1 < unseen[..., 1].std(axis=0).mean() < 3 and unseen[..., 0].std(axis=0).mean() > 100


def test_effects_are_differences_of_predictions(fitted):
    _, frame, post, _ = fitted
    effects = post.effects(scale="response", reference={"site": "north"})["mean"]

    def change(low, high):
        return (post.predict(frame.assign(**high)) - post.predict(frame.assign(**low))).mean(axis=0)

    for name in ("year", "dose"):
        slope = change({name: frame[name] - 1e-3}, {name: frame[name] + 1e-3}) / 2e-3
        np.testing.assert_allclose(effects[effects.index.get_level_values(-1) == name], slope, rtol=1e-4)
    west = effects[effects.index.get_level_values(-1) == "site[west]"]
    np.testing.assert_allclose(west, change({"site": "north"}, {"site": "west"}), rtol=1e-6)
    link = post.effects(columns="year")["mean"]
    assert link.tolist() == pytest.approx([post.summary()["mean"]["year"]])
    assert post.plot_effect("dose").lines


def test_checks_pass_the_right_model_and_find_a_curve(fitted):
    case, frame, post, _ = fitted
    new = case.make(400, 7)
    bent = case.make(2000, 8).eval("dose = exp(1.5 * dose)")

    assert post.check().problems == post.check(new, "y", **case.options).problems == []
    assert post.check().plot().size == 4
    with pytest.warns(br.ModelWarning, match="curvature along 'dose'"):
        case.model(bent).sample(seed=0)


def test_loo_is_importance_sampling_of_the_density(fitted):
    case, frame, post, draws = fitted
    log_density = case.log_density(frame, post.feature_names, **draws)
    plain = np.log(len(log_density)) - special.logsumexp(-log_density, axis=0)

    np.testing.assert_allclose(
        post.to_idata().log_likelihood["y"].to_numpy().reshape(log_density.shape), log_density, rtol=1e-6, atol=1e-9
    )
    assert post.loo().elpd == pytest.approx(plain.sum(), abs=0.2)


def test_a_saved_fit_gives_the_same_answers(fitted, tmp_path):
    case, frame, post, _ = fitted
    post.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")

    np.testing.assert_array_equal(loaded.predict(frame), post.predict(frame))
    np.testing.assert_array_equal(loaded.mode.predict(frame), post.mode.predict(frame))
    pd.testing.assert_frame_equal(loaded.summary(), post.summary())
    pd.testing.assert_frame_equal(loaded.effects(frame, scale="response"), post.effects(scale="response"))
    assert repr(loaded) == repr(post) and repr(loaded.compare()) == repr(post.compare())


def test_cross_validation_and_the_command_line_work(fitted, tmp_path, capsys):
    case, frame, post, _ = fitted
    cv = case.model(frame).cv(5, strengths=12)
    assert cv.error.min() < cv.error[0] and cv.best.map().coef[post.feature_names.index("dose")] < 0

    frame.to_csv(tmp_path / "rows.csv", index=False)
    flags = [part for role in case.options for part in (f"--{role}", role)] or ["--family", case.family.name]
    assert not cli.main(["fit", str(tmp_path / "rows.csv"), "--target", "y", "--out", str(tmp_path), *flags])
    assert f"{case.family.name} family" in capsys.readouterr().out


def test_a_role_has_its_place_in_a_formula():
    frame = capped(200, 3)
    written = br.Model.from_formula("AtLeast(y, capped) ~ .", frame, br.Flat(), SPREAD.family).map()
    np.testing.assert_array_equal(written.coef, SPREAD.model(frame, br.Flat()).map().coef)


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda: br.Model(capped(50, 0), "y", family=SPREAD.family), ValueError, "needs capped=: 1 where y"),
        (
            lambda: br.Model(capped(50, 0), "y", capped="capped"),
            ValueError,
            "capped= applies to family='censored_spread'",
        ),
        (lambda: br.Model(capped(50, 0), "y", caped="capped"), TypeError, "unexpected keyword argument 'caped'"),
        (
            lambda: br.Model(capped(50, 0), "y", None, CensoredSpread("~ y"), capped="capped"),
            ValueError,
            "predict itself",
        ),
        (
            lambda: br.Model(capped(50, 0), "y", None, CensoredSpread("dose"), capped="capped"),
            ValueError,
            "no left side",
        ),
        (
            lambda: br.Model(np.eye(3), [1, 2, 3], None, SPREAD.family, capped=[0, 0, 0]),
            ValueError,
            "they have 'x0', 'x1', 'x2'$",
        ),
        (lambda: OrderedLogit(cutpoints=[2, 1]), ValueError, "cutpoints must be increasing from above 0"),
        (lambda: br.Model(graded(99, 0), "y", None, OrderedLogit([1, 2, 3])), ValueError, "has 3 values; give 2"),
        (
            lambda: br.Model(graded(99, 0), "y", br.Flat(), OrderedLogit([1, 2])).map().scorer(),
            PairingError,
            "use predict",
        ),
    ],
)
def test_what_cannot_work_is_refused_by_name(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.pymc
def test_the_export_has_the_same_density_and_predicts_from_our_draws(fitted):
    import pymc as pm

    case, frame, post, _ = fitted
    model = case.model(frame, br.Laplace(scale=1.0, factor={"site": 1e-3, "dose": 1e-3, "year": 1e-3}))
    post, export = _quietly(model), model.to_pymc()
    variables = post.idata.posterior
    points = [{name: variables[name].to_numpy()[0, k] for name in variables.data_vars} for k in (0, 50, 99)]
    bare = pm.model.transform.conditioning.remove_value_transforms(export).compile_logp()
    gaps = [bare(point) - model.logp(**point) for point in points]

    assert {each.name for each in export.free_RVs} == set(variables.data_vars)
    assert np.ptp(gaps) < 1e-6
    new = case.make(300, 9)
    with export:
        pm.set_data(model.pymc_data(new), coords={"obs": range(300)})
        theirs = pm.sample_posterior_predictive(post.idata, random_seed=0, progressbar=False).posterior_predictive["y"]
    ours = post.predict_draws(new, kind="observation", seed=0)
    errors = (theirs.to_numpy().reshape(ours.shape) - ours).mean(axis=0) / (ours.std(axis=0) * np.sqrt(2 / len(ours)))
    assert abs(errors.mean()) < 0.25 and errors.std() < 1.2


def _quietly(model, **options):
    with warnings.catch_warnings(action="ignore"):
        return model.sample(**{"draws": 100, "seed": 0} | options)


@pytest.mark.pymc
@pytest.mark.slow
def test_nuts_agrees(fitted):
    case, frame, _, _ = fitted
    model = case.model(frame.drop(columns="site") if case is ORDERED else frame, br.Gaussian())
    ours, nuts = (_quietly(model, draws=1000, method=method).summary() for method in ("auto", "nuts"))
    errors = np.hypot(*(each["sd"] / np.sqrt(each["ess_bulk"]) for each in (ours, nuts)))
    assert (np.abs(ours["median"] - nuts["median"]) < 4.5 * 1.25 * errors).all()


def calibration_p_value(case, replicates):
    """Truths come from the prior. The ranks of each among its posterior's draws should be uniform."""
    rng, ranks, unit = np.random.default_rng(3), [], br.Gaussian(scale=0.5)
    frame = pd.DataFrame({"dose": rng.normal(0.5, 1, 25)})
    while len(ranks) < replicates:
        intercept, coef = rng.normal(0, 0.5), rng.normal(0, 0.5, 1 if case is ORDERED else 3)
        truth, eta = [intercept, *coef], intercept + coef[0] * frame.dose.to_numpy()
        if case is ORDERED:
            truth += [*(cuts := np.cumsum(rng.lognormal(0, 0.7, 2)))]
            rows, family = frame.assign(y=np.searchsorted([0, *cuts], rng.logistic(eta))), OrderedLogit()
            if rows.y.nunique() < 4:  # Choosing data sets by y alone leaves the ranks uniform.
                continue
            model = br.Model(rows, "y", unit, family, intercept_prior=unit)
        else:
            y, family = rng.normal(eta, np.exp(coef[1] + coef[2] * frame.dose)), CensoredSpread("~ dose")
            rows, prior = (
                frame.assign(y=np.minimum(y, 1), capped=(y > 1) * 1),
                br.Blocks({"spread~intercept": unit}, unit),
            )
            if rows.y.nunique() < 3:
                continue
            model = br.Model(rows, "y", prior, family, capped="capped", intercept_prior=unit)
        variables = _quietly(model, draws=300, chains=1, seed=len(ranks)).idata.posterior
        names = [name for name in ("intercept", "coef", "cutpoints") if name in variables]
        draws = np.column_stack([variables[name].to_numpy()[0, ::5] for name in names])
        ranks.append([rank(own, true, rng) for own, true in zip(draws.T, truth, strict=True)])
    return p_value_of_ranks(np.array(ranks))


@pytest.mark.parametrize("case", [ORDERED, SPREAD], ids=["ordered", "spread"])
def test_the_posterior_is_calibrated(case):
    assert calibration_p_value(case, 120) > 1e-4


def test_calibration_catches_a_sampler_whose_cutpoints_are_not_those_reported(monkeypatch):
    wrong = Ordered(above=0.5)
    monkeypatch.setattr(Ordered, "compiled", lambda self, values, own=Ordered.compiled: own(wrong, values))
    assert calibration_p_value(ORDERED, 120) < 1e-4


def test_calibration_catches_a_loss_that_ignores_the_further_column(monkeypatch):
    def ignoring(self, y, *rest, own=CensoredSpread.compiled_loss):
        y = y.copy()
        y["capped"] = 0
        return own(self, y, *rest)

    monkeypatch.setattr(CensoredSpread, "compiled_loss", ignoring)
    assert calibration_p_value(SPREAD, 120) < 1e-4
