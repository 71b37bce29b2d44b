"""Learning in steps: a chain of fits through as_prior() against one fit of all the rows."""

import pickle
from dataclasses import replace
from functools import partial

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_diabetes

import bayesreg as br
from bayesreg.analysis.updating import matching_normal
from bayesreg.priors import carried

UNIT = br.Gaussian(scale=1.0)
slow = partial(pytest.param, marks=pytest.mark.slow)


@pytest.fixture(params=["dense", "sparse"])
def form(request, monkeypatch):
    """Small problems then take the form that thousands of columns do."""
    if request.param == "sparse":
        for module in ("priors.carried", "priors.elastic_net", "analysis.information"):
            monkeypatch.setattr(f"bayesreg.{module}.suits_dense", lambda columns, entries: False)
    return request.param


def table(rows, family="gaussian", seed=0, levels="abcd"):
    rng = np.random.default_rng(seed)
    x, g = rng.normal(size=rows), rng.choice(list(levels), rows)
    frame = pd.DataFrame({"x": x, "z": 5 + x + rng.normal(size=rows), "g": g})
    eta = 0.4 * x - 0.3 * (frame["z"] - 5) + np.array([ord(level) % 4 for level in g]) / 3 - 0.3
    draw = {
        "gaussian": lambda: eta + 0.7 * rng.normal(size=rows),
        "student_t": lambda: eta + 0.7 * rng.standard_t(5, rows),
        "gamma": lambda: rng.gamma(4, np.exp(eta) / 4),
        "binomial": lambda: 1.0 * (rng.random(rows) < expit(eta)),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "negative_binomial": lambda: rng.poisson(rng.gamma(2, np.exp(eta) / 2)),
        "cox": lambda: rng.exponential(np.exp(-eta)),
    }
    return frame.assign(y=draw[family]())


def in_steps(make, batches, prior, **options):
    for seed, batch in enumerate(batches):
        post = make(batch, prior).sample(seed=seed, **options)
        prior = post.as_prior()
    return post


def parts(frame, count):
    return [frame.iloc[rows] for rows in np.array_split(np.arange(len(frame)), count)]


def assert_alike(post, one, shift=0.12, stretch=0.08):
    """Means within so many sds, and sds within this share. With 2,000 effective draws each, the default limits are
    about four Monte Carlo standard errors."""
    ours, theirs = post.summary(), one.summary()
    shared = [name for name in theirs.index if name in ours.index]
    assert set(one.feature_names) <= set(shared)
    assert ((ours["mean"] - theirs["mean"]) / theirs["sd"])[shared].abs().max() < shift
    assert_allclose(ours["sd"][shared], theirs["sd"][shared], rtol=stretch)


def assert_same_mode(model, one):
    ours, theirs = (each.map().summary()["mode"] for each in (model, one))
    assert set(ours.index) == set(theirs.index)
    assert_allclose(ours[theirs.index], theirs, atol=1e-6)


def predictor(post, rows):
    """The mean and sd of eta, for rows whose levels the fit has."""
    eta = post.training.encoding.read(rows)[0] @ post.flat.coef.T + post.flat.intercept
    return eta.mean(axis=1), eta.std(axis=1)


def test_twenty_more_rows_leave_an_effect_as_certain_as_it_was(rng):
    frame = pd.DataFrame({"arm": ["control", "drug"] * 510})
    frame["y"] = 0.5 * (frame["arm"] == "drug") + rng.normal(size=1020)
    first = br.Model(frame[:1000], "y").sample(seed=0)
    second = br.Model(frame[1000:], "y", first.as_prior()).sample(seed=0)
    assert second.effects()["sd"].item() == pytest.approx(2 * frame.groupby("arm")["y"].std().mean() / 1020**0.5, 0.06)


@pytest.mark.parametrize("prior", [None, slow(br.Gaussian(0.5)), slow(br.Flat())], ids=repr)
def test_ten_batches_of_diabetes_equal_one_fit_with_sigma_learned(prior):
    frame = load_diabetes(as_frame=True).frame
    post = in_steps(lambda rows, prior: br.Model(rows, "target", prior), parts(frame, 10), prior)
    assert "sigma" in post.summary().index
    assert_alike(post, br.Model(frame, "target", prior).sample(seed=0), shift=0.15, stretch=0.12)


@pytest.mark.slow
def test_effects_that_the_first_batch_cannot_see_are_found_by_later_ones(rng, tmp_path):
    X = rng.normal(size=(150, 60))
    y, prior = X[:, :3] @ [2, -1.5, 1] + rng.normal(size=150), br.Horseshoe()
    one = br.Model(X, y, prior).sample(seed=0).summary().iloc[[1, 2, 3, 61]]
    for rows in np.split(np.arange(150), 10):
        br.Model(X[rows], y[rows], prior).sample(seed=0).save(tmp_path / "fit.nc")
        prior = (post := br.load(tmp_path / "fit.nc")).as_prior()
    found = post.summary().loc[one.index]
    assert ((found["mean"] - one["mean"]) / one["sd"]).abs().max() < 0.25
    assert_allclose(found["sd"], one["sd"], rtol=0.12)


@pytest.mark.parametrize("family", ["binomial", *map(slow, ["poisson", "gamma", "student_t", "negative_binomial"])])
def test_batches_of_other_families_come_close_to_one_fit(family, form):
    """A normal is no exact summary of these likelihoods, so the limits are wider."""
    frame = table(1200, family)
    post = in_steps(lambda rows, prior: br.Model(rows, "y", prior, family), parts(frame, 3), UNIT)
    one = br.Model(frame, "y", UNIT, family).sample(seed=0)
    rows = table(20, seed=1)
    (mean, sd), (wanted, wanted_sd) = predictor(post, rows), predictor(one, rows)
    assert np.abs((mean - wanted) / wanted_sd).max() < 0.3
    assert_allclose(sd, wanted_sd, rtol=0.1)
    assert_alike(post, one, shift=0.6, stretch=0.25)  # These include the family's parameters.


@pytest.mark.slow
def test_cox_in_steps_is_close_to_one_fit(form):
    frame = table(600, "cox").assign(died=np.arange(600) % 5 > 0)
    post = in_steps(lambda rows, prior: br.Model(rows, "y", prior, "cox", status="died"), parts(frame, 2), UNIT)
    assert_alike(post, br.Model(frame, "y", UNIT, "cox", status="died").sample(seed=0), shift=0.35, stretch=0.12)


@pytest.mark.parametrize("formula", ["y ~ g * x + z", *map(slow, ["y ~ x + z + g", "y ~ 0 + g + x", "y ~ 1"])])
@pytest.mark.parametrize("reference", [None, {"g": "b"}])
def test_levels_that_come_and_go_give_exactly_one_fit(formula, reference, form):
    """The first batch has fewer rows than columns, and the third has one row."""
    batches = [table(4, levels="ab", seed=2), table(30, levels="cd").iloc[:, ::-1], table(1), table(30, levels="ae")]
    options = {"sigma": 0.7, "reference": reference if "g" in formula else None}
    make = lambda rows, prior: br.Model.from_formula(formula, rows, prior, **options)  # noqa: E731
    prior = in_steps(make, batches[:-1], UNIT).as_prior()
    if form == "dense":
        assert_same_mode(make(batches[-1], prior), make(pd.concat(batches), UNIT))
    else:  # Rows of tiny leverage are sampled.
        assert_alike(make(batches[-1], prior).sample(seed=0), make(pd.concat(batches), UNIT).sample(seed=0))


def clicks(rng, rates, rows):
    site = np.repeat(list(rates), rows)
    return pd.DataFrame({"site": site, "y": np.where(rng.random(site.size) < [rates[s] for s in site], "yes", "no")})


@pytest.mark.parametrize("fit", ["sample", "map"])
def test_an_absent_level_keeps_its_click_rate_and_a_new_one_is_learned(fit, rng):
    days = [{"a": 0.05, "b": 0.1, "c": 0.3}, {"a": 0.05, "d": 0.2}, {"b": 0.1, "e": 0.4}]
    days, prior = [clicks(rng, rates, 1500) for rates in days], br.Laplace(1.0)
    for day in days:
        result = getattr(br.Model(day, "y", prior, "binomial"), fit)(seed=0)
        prior = pickle.loads(pickle.dumps(result.as_prior()))
    seen = (pd.concat(days)["y"] == "yes").groupby(pd.concat(days)["site"].to_numpy()).mean()
    assert_allclose(result.predict(pd.DataFrame({"site": list("cde")})), seen[list("cde")], atol=0.03)


def test_a_new_level_is_learned_though_the_old_ones_were_alike(rng):
    first, later = clicks(rng, dict.fromkeys("abc", 0.1), 1500), clicks(rng, {"a": 0.1, "d": 0.3}, 1500)
    post = in_steps(lambda rows, prior: br.Model(rows, "y", prior, "binomial"), [first, later], None)
    assert post.predict(later[-1:]).item() == pytest.approx(np.mean(later["y"][1500:] == "yes"), abs=0.025)


def test_a_batch_whose_response_does_not_vary_is_taken(rng, form):
    first = clicks(rng, {"a": 0.6, "b": 0.8}, 200)
    quiet = pd.DataFrame({"site": ["a"] * 10, "y": "yes"})
    prior = br.Model(first, "y", UNIT, "binomial", event="no").sample(seed=0).as_prior()
    one = br.Model(pd.concat([first, quiet]), "y", UNIT, "binomial", event="no").sample(seed=0)
    assert_alike(br.Model(quiet, "y", prior, "binomial").sample(seed=0), one, shift=0.15)
    frame = pd.concat([table(200), table(3, seed=1).assign(y=0.0)])
    post = in_steps(lambda rows, prior: br.Model(rows, "y", prior), [frame[:200], frame[200:]], UNIT)
    assert_alike(post, br.Model(frame, "y", UNIT).sample(seed=0), shift=0.15)


@pytest.mark.parametrize("fit", ["sample", "map"])
def test_transforms_and_fills_are_the_first_fits(fit):
    """Two rows could not even make a cubic of their own, and they have no gaps."""
    first, later = table(200), table(2, seed=1)
    first.loc[:20, "z"] = np.nan
    formula, rows = "y ~ poly(x, 3) + scale(z) + g", first[15:30]
    before = getattr(br.Model.from_formula(formula, first, br.Laplace(3.0), missing="indicate"), fit)(seed=0)
    after = getattr(br.Model.from_formula(formula, later, before.as_prior()), fit)(seed=0)
    assert after.feature_names == before.feature_names
    read = [each.training.encoding.read(rows)[0] for each in (before, after)]
    assert_allclose(*read)


def test_gaps_that_first_appear_later_are_learned():
    first, later = table(200), table(200, seed=1)
    later.loc[:99, ["z", "y"]] = np.column_stack([np.full(100, np.nan), later["y"][:100] + 1])
    for options in ({}, {"missing": "indicate"}):
        prior = br.Model(first, "y", UNIT, **options).sample(seed=0).as_prior()
        found = br.Model(later, "y", prior, missing="indicate").sample(seed=0).summary().loc["z[missing]"]
        assert abs(found["mean"] - 1) < 3 * found["sd"] < 0.4


def test_random_effects_and_a_smooth_term_are_carried(form):
    frame = table(900, levels="abcdefghijklmnop")
    frame["y"] += np.sin(2 * frame["x"])
    frame = frame.iloc[np.argsort(~((frame["x"].abs() > 2) | (frame.index < 600)), kind="stable")]
    late = (frame["g"] == "p") | (np.arange(900) >= 700)
    make = lambda rows, prior: br.Model.from_formula("y ~ s(x) + z + (1 | g)", rows, prior)  # noqa: E731
    batches = [frame[~late], frame[late & (frame["g"] == "a")], frame[late & (frame["g"] != "a")]]
    post, one = in_steps(make, batches, UNIT), make(frame, UNIT).sample(seed=0)
    (mean, sd), (wanted, wanted_sd) = predictor(post, frame[::9]), predictor(one, frame[::9])
    assert np.sqrt(np.mean(((mean - wanted) / wanted_sd) ** 2)) < 0.2
    assert np.sqrt(np.mean(np.log(sd / wanted_sd) ** 2)) < 0.06


@pytest.mark.filterwarnings("ignore:.*levels that the fit never saw")
def test_the_prior_of_an_unseen_level_survives_steps_and_files(tmp_path, form):
    prior, new = br.Gaussian(scale=2.0, center={"g": 3.0}), table(1).assign(g="never")
    batches, make = parts(table(120), 3), lambda rows, prior: br.Model(rows, "y", prior, sigma=0.7)
    one = make(pd.concat(batches), prior).sample(seed=0)
    for batch in batches:
        (post := make(batch, prior).sample(seed=0)).save(tmp_path / "fit.nc", sparse_rows=True)
        prior = (loaded := br.load(tmp_path / "fit.nc")).as_prior()
        assert prior == post.as_prior() and loaded.mode.prior == post.mode.prior
    assert_alike(loaded, one)
    assert_allclose(loaded.predict_interval(new), one.predict_interval(new), atol=0.35)


@pytest.mark.parametrize("prior", [None, *map(slow, [br.Horseshoe(), br.SpikeSlab(), br.Flat(lower=-0.3)])], ids=repr)
def test_a_prior_that_is_not_normal_is_replaced_by_one_with_the_same_posterior(prior, rng):
    X = rng.normal(size=(80, 8)) + 0.5 * rng.normal(size=(80, 1))
    post = br.Model(X, X[:, 0] - 0.3 * X[:, 1] + rng.normal(size=80), prior).sample(seed=0)
    found, summary = post.as_prior(), post.summary()[1:9]
    assert_allclose(found.center, summary["mean"])
    # A coefficient that wavers between 0 and its estimate is less certain than any normal prior would leave it.
    centred = X - X.mean(axis=0)
    widest = np.diag(np.linalg.inv(centred.T @ centred)) ** 0.5 * post.summary()["mean"]["sigma"]
    sd = np.diag(np.linalg.inv(found.precision)) ** 0.5
    assert (sd < 1.05 * summary["sd"]).all() and (sd > 0.85 * np.minimum(summary["sd"], widest)).all()


def test_a_saved_fit_holds_rows_of_a_sparse_x_only_if_asked(tmp_path, rng):
    X = sparse.random_array((300, 600), density=0.01, format="csr", rng=rng)
    post = br.Model(X, rng.normal(size=300), br.Gaussian(1.0)).sample(200, seed=0)
    for asked in False, True:
        post.save(tmp_path / "fit.nc", sparse_rows=asked)
        with h5py.File(tmp_path / "fit.nc") as file:
            sizes = [file["as_prior"][name].size for name in file["as_prior"]]
        assert (X.nnz in sizes or X.nnz + 300 in sizes) == asked, sizes
        assert (br.load(tmp_path / "fit.nc").as_prior() == post.as_prior()) == asked


def test_a_fit_saved_without_its_normal_goes_by_its_draws():
    frame = table(200)
    for draws, shift in ((1000, 0.15), (10, 2.5)):
        with np.testing.suppress_warnings() as caught:
            caught.filter(br.ConvergenceWarning)
            record = br.Model(frame[:100], "y", UNIT, sigma=0.7).sample(draws, seed=0)
        prior = matching_normal(replace(record, specification=None), True)
        one, mode = br.Model(frame, "y", UNIT, sigma=0.7).sample(seed=0), br.Model(frame[100:], "y", prior).map()
        assert ((mode.summary()["mode"] - one.mode.summary()["mode"]) / one.summary()["sd"]).abs().max() < shift


@pytest.mark.parametrize("family", [slow("gaussian"), "binomial"])
def test_the_approximation_and_dask_take_and_give_the_prior(family, form):
    import dask.dataframe as dd

    first, later = table(600, family, levels="abc"), table(600, family, seed=1, levels="bcd")
    one = br.Model(pd.concat([first, later]), "y", UNIT, family).sample(method="approx")
    for wrap in (lambda rows: rows, lambda rows: dd.from_pandas(rows, 2)):
        make = lambda rows, prior, wrap=wrap: br.Model(wrap(rows), "y", prior, family)  # noqa: E731
        post = in_steps(make, [first, later[:300], later[300:]], UNIT, method="approx")
        ours, theirs = (each.summary().drop("sigma", errors="ignore") for each in (post, one))
        assert ((ours["mean"] - theirs["mean"]) / theirs["sd"]).abs().max() < 0.15
        assert_allclose(ours["sd"], theirs["sd"], rtol=0.06)
        assert_allclose(post.mode.coef, one.mode.coef, atol=0.02)


def test_thousands_of_sparse_columns_stay_sparse_and_keep_their_correlations(rng):
    """Each of 2,500 ads belongs to one of 500 campaigns, so neither's effect is known without the other's."""
    ad = rng.integers(0, 2500, 6000)
    X = sparse.csr_array((np.ones(12000), (np.tile(np.arange(6000), 2), np.append(ad, 2500 + ad // 5))), (6000, 3000))
    y = X @ rng.normal(size=3000) + rng.normal(size=6000)
    prior = br.Model(X[:5000], y[:5000], UNIT, sigma=1).sample(50, method="approx").as_prior()
    assert isinstance(prior.precision, carried.CarriedNormal) and prior.precision.entries <= 3 * 5000
    second, one = br.Model(X[5000:], y[5000:], prior, sigma=1), br.Model(X, y, UNIT, sigma=1)
    assert second.specification.problem.likelihood.design.entries <= 3 * 6000
    assert_allclose(second.map().coef, one.map().coef, atol=1e-4)
    sds = [predictor(model.sample(100, method="approx"), X[:500])[1] for model in (second, one)]
    assert np.mean(sds[0] / sds[1]) == pytest.approx(1, abs=0.03)


def test_rows_far_beyond_the_parameters_are_sampled(rng, monkeypatch):
    monkeypatch.setattr("bayesreg.analysis.information.suits_dense", lambda columns, entries: False)
    X = sparse.csr_array((rng.normal(size=50_000), rng.integers(0, 5, 50_000), np.arange(50_001)))
    normal = br.Model(X, rng.normal(size=50_000), UNIT, sigma=1).sample(seed=0).as_prior().provenance.carried
    assert 2000 < normal.data.rows.shape[0] < 2800  # 400 for each of 6 parameters.
    assert_allclose(normal.toarray(), (X.T @ X).toarray(), atol=0.2 * 10_000)


def test_a_column_may_be_dropped_or_added_and_the_intercept_given_afresh(form):
    first, later = table(100), table(100, seed=1)
    post = br.Model(first, "y", UNIT, sigma=0.7).sample(seed=0)
    prior, covariance = post.as_prior(), np.linalg.inv(post.as_prior().precision)
    fewer = br.Model(later.drop(columns="x"), "y", prior, sigma=0.7, intercept_prior=UNIT)
    assert_allclose(np.linalg.inv(fewer.prior.precision), covariance[1:, 1:], atol=1e-9)
    assert fewer.intercept_prior == UNIT and not fewer.prior.provenance.carried.has_intercept
    more = later.assign(w=np.linspace(-1, 1, 100))
    with pytest.raises(ValueError, match="without the feature 'w'.*Blocks"):
        br.Model(more, "y", prior)
    added = br.Model(more, "y", br.Blocks({"w": UNIT}, rest=prior), sigma=0.7).sample(seed=0)
    one = br.Model(pd.concat([first.assign(w=0.0), more]), "y", UNIT, sigma=0.7)
    assert_alike(added, one.sample(seed=0))
    last = more[:5]
    both = br.Model(pd.concat([first.assign(w=0.0), more, last]), "y", UNIT, sigma=0.7).sample(seed=0)
    assert_alike(br.Model(last, "y", added.as_prior(), sigma=0.7).sample(seed=0), both)


def test_a_modes_prior_gives_that_mode_again(form):
    prior = br.Model(table(100), "y", UNIT, sigma=0.7).sample(seed=0).as_prior()
    later = table(20, levels="ae")
    mode = br.Model(later, "y", prior, sigma=0.7).map()
    assert_allclose(br.Model(later, "y", mode.prior, sigma=0.7).map().coef, mode.coef, atol=1e-8)
    assert br.Model(table(20, levels="f"), "y", mode.as_prior(), sigma=0.7).map().coef.size == mode.coef.size + 1


def test_effects_stay_differences_from_the_same_level(tmp_path):
    first = br.Model(table(100, levels="aaab"), "y", UNIT).sample(seed=0)
    br.Model(table(20, levels="b"), "y", first.as_prior()).sample(seed=0).save(tmp_path / "fit.nc")
    third = br.Model(table(20, levels="bc"), "y", br.load(tmp_path / "fit.nc").as_prior()).sample(seed=0)
    assert third.effects()["reference"].dropna().to_dict() == {"g[b]": "a", "g[c]": "a"}


def test_a_change_of_coding_is_refused():
    prior = br.Model(table(100), "y", UNIT, reference={"g": "a"}).sample(seed=0).as_prior()
    with pytest.raises(ValueError, match="had the reference level 'a'"):
        br.Model(table(50), "y", prior, reference={"g": "b"})
    with pytest.raises(ValueError, match="'g' holds numbers here, but held levels"):
        br.Model(table(50).assign(g=np.linspace(0, 1, 50)), "y", prior)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_pymc_has_the_same_density_and_nuts_the_same_posterior(family, form, rng):
    prior = br.Model(table(200, family), "y", UNIT, family).sample(seed=0).as_prior()
    model = br.Model(table(30, family, levels="ae"), "y", prior, family)
    exported, gaps = model.to_pymc(), []
    outputs = exported.replace_rvs_by_values(exported.free_RVs)
    evaluate = exported.compile_fn([exported.logp(jacobian=False), *outputs], inputs=exported.value_vars)
    for _ in range(3):
        point = {name: np.asarray(x + 0.1 * rng.normal(size=x.shape)) for name, x in exported.initial_point(0).items()}
        logp, *values = evaluate(point)
        gaps.append(logp - model.logp(**{rv.name: x[()] for rv, x in zip(exported.free_RVs, values, strict=True)}))
    assert np.ptp(gaps) < 1e-6
    assert_alike(model.sample(method="nuts", chains=2, cores=1, seed=0), model.sample(seed=0), shift=0.25, stretch=0.2)
