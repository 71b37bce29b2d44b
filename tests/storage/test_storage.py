import datetime
import errno
import json
import os
import pickle
import subprocess
import sys
import warnings
from decimal import Decimal

import h5py
import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from bayesreg import priors
from bayesreg.core.hyperpriors import Powered
from bayesreg.guards.files import replacing
from bayesreg.storage import netcdf, values

# Short runs are enough: a file must give back whatever draws it was given.
pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning", "ignore::bayesreg.ModelWarning")

_rng = np.random.default_rng(0)
X = _rng.normal(size=(60, 4)) * [1, 2, 3, 1]
ETA = X @ [0.8, 0, -0.2, 0]
Y = {
    "gaussian": ETA + _rng.normal(size=60),
    "binomial": np.where(_rng.logistic(size=60) < ETA, "yes", "no"),
    "poisson": _rng.poisson(np.exp(ETA)),
}


def sample(model, **options):
    return model.sample(40, chains=2, warmup=50, seed=0, **options)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.nc"


@pytest.fixture(scope="module")
def post():
    return sample(br.Model(X, Y["gaussian"], standardize=True))


def reloaded(fit, path):
    fit.save(path)
    return br.load(path)


def assert_same(fit, loaded, rows=X, **options):
    assert type(loaded) is type(fit) and repr(loaded) == repr(fit) and loaded.feature_names == fit.feature_names
    np.testing.assert_array_equal(loaded.predict(rows, **options), fit.predict(rows, **options))
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary(), check_exact=True)
    assert loaded.as_prior() == fit.as_prior()
    if not hasattr(fit, "compare"):
        return
    for kind in ("observation", "mean"):
        intervals = [each.predict_interval(rows, kind=kind, **options) for each in (fit, loaded)]
        np.testing.assert_array_equal(*intervals)
    pd.testing.assert_frame_equal(loaded.compare().table, fit.compare().table, check_exact=True)
    assert repr(loaded.compare()) == repr(fit.compare())
    assert loaded.idata.posterior["coef"].equals(fit.idata.posterior["coef"])
    if fit.mode is None:
        assert loaded.mode is None
    else:
        assert_same(fit.mode, loaded.mode, rows, **options)


@pytest.mark.parametrize("family", ["gaussian", "binomial", pytest.param("poisson", marks=pytest.mark.slow)])
def test_a_loaded_fit_is_the_same_in_every_family(family, path):
    model = br.Model(X, Y[family], family=family, offset=X[:, 1] / 9, weights=np.arange(60) % 3, standardize=True)
    fit = sample(model)
    assert_same(fit, reloaded(fit, path), offset=0.3)
    assert "unpenalised" in br.load(path).compare().table
    assert_same(fit.mode, reloaded(fit.mode, path), offset=0.3)
    with pytest.raises(ValueError, match="offset"):
        br.load(path).predict(X)


@pytest.mark.parametrize(
    "prior",
    [
        br.Horseshoe(),
        br.SpikeSlab(scale=br.HalfStudentT(3, 1)),
        pytest.param(br.Bridge(power=0.5), marks=pytest.mark.slow),
        pytest.param(br.MaxNorm(), marks=pytest.mark.slow),
        br.ElasticNet(br.Gamma(2, 1), 1.0, center=[1, 0, 0, 0], factor=[1, 0, 2, 1]),
    ],
    ids=repr,
)
def test_a_loaded_posterior_is_the_same_under_other_priors(prior, path):
    fit = sample(br.Model(X, Y["gaussian"], prior, intercept=False, sigma=1.5))
    assert_same(fit, reloaded(fit, path))


PRIORS = [
    br.Laplace(),
    br.Laplace(0.1 + 0.2, center=[1, 2], factor=[0, 1 / 3], units="noise"),
    br.Laplace(scale=br.HalfStudentT(3, 2.5)),
    br.Gaussian(scale=np.float32(2)),
    br.Gaussian(Powered(br.LogNormal(0, 1), -2.0)),
    br.ElasticNet(br.Gamma(1, 2, power=2), br.LogNormal(-1, 0.5)),
    br.Bridge(2, power=0.5),
    br.MaxNorm(3),
    br.SpikeSlab(-1, 0),
    br.SpikeSlab(inclusion=0.2, scale=3),
    br.Horseshoe(expected_nonzero=2, slab_scale=np.inf),
    br.Horseshoe(scale=0.1, slab_scale=2),
    br.Flat(lower=[0, -np.inf]),
    br.Gaussian(2, precision=[[2, 0.1], [0.1, 1]]),
    br.GroupLaplace(groups=["a", "b", "a"]),
    br.GroupLaplace(1, groups={"age": "body", "height": "body"}),
    br.Differences(br.Laplace(2, lower=0), order=2, center=1),
    br.Blocks({range(2): br.Flat(), (2, 4): br.Gaussian()}, br.Horseshoe()).at_columns(
        [*map(np.array, ([0, 1], [2, 4], [3]))]
    ),
]


@pytest.mark.parametrize("prior", PRIORS, ids=repr)
def test_priors_survive_strict_json(prior):
    assert values.read_prior(json.loads(json.dumps(values.write_prior(prior), allow_nan=False))) == prior


def test_the_format_knows_every_prior_and_hyperprior():
    known = {*(each.__name__ for each in values.PRIORS.values()), *values._HYPERPRIORS}
    known |= {each.__name__ for each in values._STRUCTURED}
    assert set(priors.__all__) - known == {"Prior", "Hyperprior"}


def test_a_prior_from_a_posterior_keeps_its_own_units(post, path):
    mode = br.Model(X, Y["gaussian"], post.as_prior(), standardize=True, sigma=1).map()
    refits = [
        br.Model(X, Y["gaussian"], m.prior, standardize=True, sigma=1).map() for m in (mode, reloaded(mode, path))
    ]
    np.testing.assert_array_equal(refits[0].coef, refits[1].coef)


def test_a_thinned_run_keeps_its_moments(monkeypatch, path):
    monkeypatch.setattr("bayesreg.sampling.storage.DRAWS_BYTES", 1)
    fit = br.Model(X, Y["gaussian"]).sample(1000, chains=2, seed=0)
    assert "was kept" in " ".join(fit.compare().notes)
    assert_same(fit, reloaded(fit, path))


def open_with_arviz(path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        import arviz
    return arviz.from_netcdf(path)


def test_an_approximation_keeps_its_label(path):
    fit = sample(br.Model(X, Y["gaussian"]), method="approx")
    loaded = reloaded(fit, path)
    assert_same(fit, loaded)
    for idata in (loaded.idata, open_with_arviz(path)):
        assert idata.posterior.attrs["approximation"] == fit.idata.attrs["approximation"]


def test_arviz_opens_the_file(post, path):
    post.save(path)
    idata = open_with_arviz(path)
    for name in ("coef", "intercept", "sigma", "l1"):
        assert idata.posterior[name].equals(post.idata.posterior[name])
    assert idata.sample_stats["diverging"].dtype == bool
    np.testing.assert_array_equal(idata["mode"]["coef"], post.mode.coef)
    post.mode.save(path)  # While ArviZ still holds the old file.
    np.testing.assert_array_equal(open_with_arviz(path)["mode"]["coef"], post.mode.coef)


@pytest.mark.parametrize(
    "labels",
    [
        ("1", "né"),
        (-1, 2**60),
        (1.5, 2.0),
        (False, True),
        (b"a", b"\xff"),
        (Decimal("1.10"), Decimal(3)),
        (datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)),
        (datetime.datetime(2020, 1, 1, 5), datetime.datetime(2020, 1, 1, 6)),
    ],
    ids=repr,
)
def test_class_labels_keep_their_type_and_order(labels, path):
    y = [labels[int(label == "yes")] for label in Y["binomial"]]
    classes = reloaded(br.Model(X, y, br.Laplace(1), "binomial", event=labels[0]).map(), path).scorer().classes
    assert repr(classes) == repr(labels[::-1])


@pytest.mark.parametrize(
    "names", [["=1+1", "<b>", "a/b", "$x_$"], ["", "a\0b", "größe\n", "x" * 100_000]], ids=["", "odd"]
)
def test_column_names_stay_text(names, path):
    frame = pd.DataFrame(X, columns=names)
    mode = br.Model(frame, Y["gaussian"], br.Laplace(1)).map()
    assert_same(mode, reloaded(mode, path), frame[names[::-1]])
    assert list(open_with_arviz(path)["mode"]["feature"].values) == [name.replace("\0", r"\x00") for name in names]


def test_a_loaded_posterior_pickles_saves_again_and_says_what_it_lacks(post, path):
    loaded = reloaded(post, path)
    assert_same(post, reloaded(pickle.loads(pickle.dumps(loaded)), path))
    for method in (loaded.loo, loaded.select, loaded.sample_posterior_predictive):
        with pytest.raises(ValueError, match="needs the training rows"):
            method()


@pytest.mark.parametrize("failure", [OSError("No space left on device"), KeyboardInterrupt()], ids=repr)
def test_a_failed_write_leaves_the_old_file(post, path, monkeypatch, failure):
    post.mode.save(path)
    before = path.read_bytes()

    def fail(*_):
        raise failure

    monkeypatch.setattr(netcdf, "_write_variable", fail)
    with pytest.raises(type(failure)):
        post.save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")
def test_saving_over_a_file_keeps_its_links_and_permissions(post, path):
    path.touch(0o600)
    link = path.with_name("latest.nc")
    link.symlink_to(path)
    post.save(str(link))
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600 and repr(br.load(path)) == repr(post)


def test_bad_paths_are_named(post, path):
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        post.save(path / "model.nc")
    with pytest.raises(ValueError, match="is a folder"):
        post.save(path.parent)
    with pytest.raises(FileNotFoundError, match="model.nc"):
        br.load(path)


def test_foreign_and_truncated_files_are_refused(post, path):
    post.save(path)
    whole = path.read_bytes()
    for content in (b"", b"a,b\n1,2\n", pickle.dumps(post.mode), whole[:100], whole[: len(whole) // 2], whole[:-1]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="model.nc.* damaged, cut short or not a saved"):
            br.load(path)
    post.idata.to_netcdf(path, engine="h5netcdf")
    with pytest.raises(ValueError, match="is not a saved bayesreg fit"):
        br.load(path)


def test_a_newer_format_is_refused(post, path):
    post.save(path)
    with h5py.File(path, "r+") as file:
        file.attrs["bayesreg_format"] = 5
    with pytest.raises(ValueError, match="version 5, from a newer bayesreg.*Upgrade"):
        br.load(path)


def test_a_changed_draw_is_noticed(post, path):
    post.save(path)
    with h5py.File(path, "r+") as file:
        file["posterior/coef"][1, 7, 2] += 1e-12
    with pytest.raises(ValueError, match="checksum"):
        br.load(path)


def test_a_changed_byte_is_refused_or_harmless(post, path):
    post.save(path)
    whole, refused = path.read_bytes(), 0
    for place in range(0, len(whole), 331):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        try:
            loaded = br.load(path)
        except ValueError as error:
            refused += 1
            assert "model.nc" in str(error)
        else:
            assert loaded.summary().equals(post.summary())
    assert refused


def test_a_file_cannot_name_a_class_of_its_own(post, path, monkeypatch):
    monkeypatch.setattr("bayesreg.storage.values.write_prior", lambda _: {"kind": "os.system"})
    post.save(path)
    with pytest.raises(ValueError, match="os.system"):
        br.load(path)


def test_a_users_own_prior_is_refused_before_writing(path):
    class Mine(br.Laplace):
        pass

    with pytest.raises(TypeError, match="cannot save a fit that uses Mine"):
        br.Model(X, Y["gaussian"], Mine(1)).map().save(path)
    assert not path.exists()


def test_a_frames_levels_gaps_and_named_offset_survive(path):
    frame = pd.DataFrame({"a": np.where(X[:, 0] > 1, np.nan, X[:, 0]), "g": Y["binomial"], "o": X[:, 1]})
    prior = br.Laplace(center={"g": 0.5}, factor={"a": 0})
    fit = sample(br.Model(frame, Y["gaussian"], prior, offset="o", missing="indicate"))
    assert_same(fit, reloaded(fit, path), frame.replace({"g": {"no": "unseen"}}))


ON_A_FULL_DISK = """
import gc, resource, sys
import bayesreg as br

post = br.load(sys.argv[1])
for fit, room in ((post, 0), (post, 3000), (post, 15000), (post.mode, 3000)):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))
    try:
        fit.save(sys.argv[1])
    except OSError as error:
        print(error)
    gc.collect()
"""


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_full_disk_gives_an_error_with_the_path_and_leaves_the_process_and_the_old_file(post, path):
    post.save(path)
    before = path.read_bytes()
    done = subprocess.run([sys.executable, "-c", ON_A_FULL_DISK, path], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count(f"File too large: {str(path)!r}") == 4
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_of_several_files_the_error_names_the_one_that_failed(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    with pytest.raises(OSError) as raised, replacing(first), replacing(second) as draft, replacing(draft):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert (raised.value.errno, raised.value.filename) == (errno.ENOSPC, str(second))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("family", Y)
def test_fewer_draws_keep_the_summary_and_the_mode(family, path):
    whole = br.Model(X, Y[family], br.Laplace(), family).sample(400, chains=2, seed=0)
    whole.save(path, draws=50)
    thin = br.load(path)
    np.testing.assert_array_equal(thin.predict_draws(X), whole.predict_draws(X)[::8])
    columns = ["mean", "sd", "ess_bulk", "r_hat"]
    pd.testing.assert_frame_equal(thin.summary().loc[:, columns].iloc[1:4], whole.summary().loc[:, columns].iloc[1:4])
    np.testing.assert_array_equal(thin.mode.coef, whole.mode.coef)


def test_fewer_draws_give_a_smaller_file_and_no_false_alarm(path, rng):
    wide = rng.normal(size=(400, 150))
    whole = br.Model(wide, wide[:, 0] + rng.normal(size=400), br.Gaussian()).sample(seed=0)
    whole.save(path)
    size = path.stat().st_size
    whole.save(path, draws=50)
    assert path.stat().st_size < size / 10
    with warnings.catch_warnings(action="error"):
        assert "effective sample size is" not in repr(br.load(path))
    with pytest.raises(ValueError, match="draws"):
        whole.save(path, draws=3)
