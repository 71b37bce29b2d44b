"""fit, predict, path and cv give the library's answers, and keep users' text and earlier results safe."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import bayesreg as br
from bayesreg.results.posterior import Posterior
from tests.support.command_line import call, coefficients, fails, homes, predictions, succeeds
from tests.support.datasets import data_file

HOMES = homes()
FIT = "fit", "homes.csv", "--target", "price", "--out", "out"
MODE = *FIT, "--mode-only", "--strength", "40"


@pytest.fixture(autouse=True)
def homes_file(in_tmp_path):
    HOMES.to_csv("homes.csv", index=False)


def test_fit_needs_only_a_target_and_gives_the_librarys_answer():
    printed, said = succeeds(*FIT)
    post = br.Model(HOMES, "price").sample(seed=0)
    assert printed.startswith("Where 'area' is 100 higher, 'price' is") and printed.strip().endswith(
        repr(post.compare())
    )
    assert all(choice in said for choice in ("standardised", "Family: gaussian", "strength learned", "town (3)"))
    table = coefficients()
    assert list(table) == ["mode", "mean", "sd", "lower", "upper"] and table.index[0] == "intercept"
    np.testing.assert_allclose(table[1:], post.compare().table[list(table)], rtol=1e-9)

    page = Path("out/report.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == page.count("src=") == 5 and "R-hat" in page
    assert not re.search("href=|<script|url\\(|@import", page)

    HOMES.drop(columns="price").iloc[:, ::-1].assign(note="=x").to_csv("new.csv", index=False)
    succeeds("predict", "out/model.nc", "new.csv", "--out", "new/p.csv", "--prob", "0.8", "--keep", "note")
    found = pd.read_csv("new/p.csv")
    assert list(found) == ["note", "prediction", "lower", "upper", "mode"] and found["note"][0] == "'=x"
    expected = np.column_stack([post.predict(HOMES), post.predict_interval(HOMES, 0.8), post.mode.predict(HOMES)])
    np.testing.assert_allclose(found.iloc[:, 1:], expected, rtol=1e-9)


def test_odd_names_stay_text():
    names = ["=1+1", "<b>", "a/b", "$x_$", "@home, sweet"]
    HOMES.set_axis([*names, "price"], axis=1).to_csv("<i>.csv", index=False)
    for flags in ((), ("--mode-only",)):
        succeeds("fit", "<i>.csv", *FIT[2:], *flags)
        assert {"'=1+1", "<b>", "a/b[East]", "$x_$", "'@home, sweet"} <= set(coefficients().index)
        page = Path("out/report.html").read_text(encoding="utf-8")
        assert "<b>" not in page and "<i>" not in page and html.escape("<b>") in page
        assert br.load("out/model.nc").feature_names[:2] == ("=1+1", "<b>")
    succeeds("path", "<i>.csv", *FIT[2:], "--ignore", "@home, sweet")
    assert list(pd.read_csv("out/path.csv"))[2:4] == ["'=1+1", "<b>"]


@pytest.mark.parametrize(("failure", "status"), [(OSError("disk full"), 1), (KeyboardInterrupt(), 130)])
def test_earlier_results_survive_a_failed_run(failure, status, monkeypatch):
    def fail(*_):
        raise failure

    succeeds(*MODE)
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    monkeypatch.setattr(Posterior, "save", fail)
    assert call(*FIT)[0] == status
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


@pytest.mark.parametrize(
    ("flags", "prior"),
    [
        (["--prior", "ridge"], br.Gaussian(40)),
        (["--prior", "Elastic_Net", "--l1-ratio", "0.75"], br.ElasticNet(30, 10)),
        pytest.param(["--prior", "bridge", "--power", "1.5"], br.Bridge(40, power=1.5), marks=pytest.mark.slow),
        pytest.param(["--prior", "max-norm"], br.MaxNorm(40), marks=pytest.mark.slow),
    ],
)
def test_flags_choose_prior_and_columns(flags, prior):
    succeeds(*MODE, *flags, "--ignore", "garden,ÉLÉVATION", "--categorical", "rooms", "--no-standardize")
    frame = HOMES[["area", "rooms", "town", "price"]].astype({"rooms": "category"})
    mode = br.Model(frame, "price", prior).map()
    pd.testing.assert_series_equal(coefficients()["mode"], mode.summary()["mode"], rtol=1e-9)
    assert coefficients()["mean"].isna().all()


def test_two_labels_with_weights_and_gaps():
    frame = HOMES.assign(
        price=np.where(HOMES["price"] > 3000, "dear", "cheap"), area=HOMES["area"].mask(HOMES.index < 4)
    )
    frame.to_csv("homes.csv", index=False)
    said = succeeds(*MODE, "--strength", "1", "--event", "cheap", "--weights", "rooms", "--missing", "indicate")[1]
    options = {"weights": "rooms", "event": "cheap", "missing": "indicate", "standardize": True}
    mode = br.Model(frame, "price", br.Laplace(1), "binomial", **options).map()
    assert "The event is 'cheap'" in said
    np.testing.assert_allclose(predictions("out", "homes.csv")["prediction"], mode.predict(frame), rtol=1e-9)
    assert "Dropped 4 of 40 rows" in succeeds(*MODE, "--missing", "drop")[1]
    assert "first in line 2" in fails("predict", "out", "homes.csv")


def test_exposure_is_remembered(rng):
    frame = HOMES.assign(price=rng.poisson(HOMES["area"] / 500))
    frame.to_csv("homes.csv", index=False)
    succeeds(*MODE, "--strength", "2", "--exposure", "area")
    X, offset = frame.drop(columns="area"), np.log(frame["area"])
    mode = br.Model(X, "price", br.Laplace(2), "poisson", offset=offset, standardize=True).map()
    np.testing.assert_allclose(predictions("out", "homes.csv")["prediction"], mode.predict(X, offset), rtol=1e-9)
    X.to_csv("new.csv", index=False)
    assert "the exposure 'area' is not in the file" in fails("predict", "out", "new.csv")


def test_new_levels_are_matched_loosely():
    HOMES.assign(rooms=HOMES["rooms"].map("{:03}".format)).to_csv("homes.csv", index=False)
    succeeds(*MODE, "--prior", "ridge", "--categorical", "rooms")
    HOMES.assign(town=HOMES["town"].str.upper(), rooms=HOMES["rooms"] * 1.0).to_csv("new.csv", index=False)
    pd.testing.assert_frame_equal(predictions("out", "new.csv"), predictions("out", "homes.csv"))
    HOMES.assign(town="Atlantis").to_csv("new.csv", index=False)
    assert succeeds("predict", "out", "new.csv")[1].count("never saw: 'town[Atlantis]'") == 1
    expected = br.load("out/model.nc").predict(HOMES.assign(town="Atlantis", rooms=HOMES["rooms"].map("{:03}".format)))
    np.testing.assert_allclose(predictions("out", "new.csv")["prediction"], expected, rtol=1e-9)


def test_predict_reads_a_fit_made_by_formula():
    mode = br.Model.from_formula("price ~ log(area) * town + C(rooms)", HOMES, br.Gaussian(1), standardize=True).map()
    mode.save("formula.nc")
    np.testing.assert_allclose(predictions("formula.nc", "homes.csv")["prediction"], mode.predict(HOMES), rtol=1e-9)


def test_path_and_cv():
    model = br.Model(HOMES, "price", br.Laplace(1), standardize=True)
    assert "area" in succeeds("path", *FIT[1:], "--points", "30")[0]
    path = model.path(30)
    np.testing.assert_allclose(
        pd.read_csv("out/path.csv"), np.column_stack([path.strengths, path.intercept, path.coef])
    )
    cv = model.cv()
    assert f"--strength {cv.best_strength:.6g}" in succeeds("cv", *FIT[1:])[0]
    np.testing.assert_allclose(pd.read_csv("out/cv.csv")["error"], cv.error)
    assert all(imread(f"out/{name}.png").std() > 0 for name in ("path", "cv", "cv-path"))
    succeeds(*MODE, "--strength", "cv")
    np.testing.assert_allclose(coefficients()["mode"][1:], cv.best.map().coef)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("fit", "absent.csv", *FIT[2:]), "no file 'absent.csv'"),
        (("fit", "homes.csv", "--out", "out"), "--target is missing"),
        ((*FIT, "--target", "town", "--family", "binomial"), "3 different labels"),
        ((*FIT, "--ignore", "colour"), "--ignore 'colour' is not in the file"),
        ((*FIT, "--weights", "price"), "different columns"),
        ((*FIT, "--strength", "-1"), "zero or positive"),
        ((*FIT, "--family", "binomial"), "--family binomial needs two classes"),
        ((*FIT, "--prior", "bridge"), "--power"),
        ((*FIT, "--reference", "town"), "must be COLUMN=LEVEL"),
        ((*FIT, "--reference", "rooms=2"), "--categorical makes numbers one"),
        ((*FIT, "--reference", "town=North"), "choose one of 'East'"),
        ((*FIT, "--reference", "town=East", "town=West"), "both 'East' and 'West'"),
        ((*FIT, "--prior", "horseshoe", "--mode-only"), "no mode"),
        ((*FIT, "--exposure", "élévation"), "must be positive"),
        ((*FIT, "--out", "homes.csv"), "is a file"),
        (("predict", "homes.csv", "homes.csv"), "not a saved bayesreg fit"),
        (("predict", "homes.csv", "homes.csv", "--out", "homes.csv"), "would overwrite"),
    ],
)
def test_errors_take_one_line(words, cause):
    assert cause in fails(*words)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target", "flags"),
    [
        ("prostate", "lpsa", ["--ignore", "train"]),
        ("criteo_tiny", "Label", ["--ignore", "Id", "--missing", "indicate", "--method", "approx"]),
        ("amazon_access", "ACTION", ["--categorical", "all", "--strength", "1", "--method", "approx"]),
        ("car_claims", "numclaims", ["--exposure", "exposure", "--family", "poisson", "--method", "approx"]),
    ],
)
def test_public_data_go_from_file_to_predictions(name, target, flags):
    path = data_file(f"{name}.csv.gz")
    succeeds("fit", path, "--target", target, "--out", "out", *flags)
    found, y = predictions("out", path), pd.read_csv(path)[target]
    assert found["mode"].mean() == pytest.approx(y.mean(), rel=1e-6)  # The intercept's optimality condition.
    assert np.mean((found["prediction"] - y) ** 2) < y.var() and (found["lower"] <= found["upper"]).all()
