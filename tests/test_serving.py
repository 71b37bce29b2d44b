"""The scorer gives the mode's predictions, survives JSON, and needs only NumPy."""

import json
import os
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special

import bayesreg as br
from bayesreg.serving import Scorer

ROOT = Path(__file__).parents[1]
_rng = np.random.default_rng(0)
X = _rng.normal(size=(80, 6)) * (_rng.random((80, 6)) < 0.6)
FRAME = pd.DataFrame(X, columns=list("abcdef"))
ETA, OFFSET = X[:, 1] - X[:, 4], _rng.normal(0, 0.3, 80)
RESPONSES = {
    "gaussian": ETA + _rng.normal(size=80),
    "binomial": np.where(_rng.logistic(size=80) < ETA, "click", "skip"),
    "poisson": _rng.poisson(np.exp(ETA)),
}
COEF = {"price": 0.1 + 0.2, "site[é]": 2.0, "site[a[1]]": 5e-324, "hour[7]": -1 / 3, "new[True]": 0.5}
FIELDS = Scorer(COEF, positions=[0, 2, 3, 5, 8], columns=9, intercept=1.0, link="identity")


@pytest.mark.parametrize("family", RESPONSES)
def test_scores_are_the_modes_predictions(family, tmp_path):
    event = "click" if family == "binomial" else None
    mode = br.Model(FRAME, RESPONSES[family], br.Laplace(6.0), family, offset=OFFSET, event=event).map()
    mode.scorer().save(tmp_path / "model.json")
    scorer, expected = br.serving.Scorer.load(tmp_path / "model.json"), mode.predict(X, OFFSET)
    assert scorer == mode.scorer()
    assert scorer.coef == {name: value for name, value in zip("abcdef", mode.coef, strict=True) if value}
    assert 0 < len(scorer.coef) < 6
    assert scorer.classes == (event and ("skip", "click"))
    used = FRAME[list(scorer.coef)[::-1]].assign(note="text")
    for rows in (X, X.tolist(), sparse.csr_matrix(X), sparse.coo_array(X), FRAME, used):
        np.testing.assert_allclose(scorer.score(rows, OFFSET), expected, rtol=1e-12)
    records = used.to_dict("records")
    np.testing.assert_allclose(list(map(scorer.predict, records, OFFSET)), expected, rtol=1e-12)
    with pytest.raises(ValueError, match="offset="):
        scorer.score({})


@pytest.mark.parametrize("strength", [6.0, 1e6])
def test_without_names_frames_are_read_by_position(strength):
    mode = br.Model(X, RESPONSES["gaussian"], br.Laplace(strength)).map()
    scorer = Scorer.from_json(mode.scorer().to_json())
    np.testing.assert_allclose(scorer.score(FRAME), mode.predict(FRAME), rtol=1e-12)
    assert scorer.score({"x1": 2}) == pytest.approx(mode.intercept + 2 * mode.coef[1])


def test_levels_score_their_one_hot_features():
    records = [
        {"price": 10, "site": "é", "hour": 7, "new": True, "other": None},
        {"price": 0.0, "site": "unseen", "hour": np.int64(8), "new": False, "other": "text"},
    ]
    expected = [1 + 3 + 2 - 1 / 3 + 0.5, 1]
    assert [FIELDS.score(record) for record in records] == pytest.approx(expected)
    assert FIELDS.score(pd.DataFrame(records).astype({"site": "category"})) == pytest.approx(expected)
    assert FIELDS.score({"hour": "7"}) == FIELDS.score({"hour[7]": 1}) == 1 - 1 / 3


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"price": "3"}, "finite number"),
        ({"price": np.nan}, "finite number"),
        ({"hour": None}, "is missing"),
        ({0: 1.0}, "feature names"),
        (np.zeros(9), "9 columns"),
        (sparse.csr_array((2, 8)), "9 columns"),
        (np.full((1, 9), np.nan), "row 0"),
        (pd.DataFrame({"price": [1]}), "lacks the column 'site"),
        (pd.DataFrame({"price": [1], "site": ["a"], "hour": [np.nan], "new": [True]}), "'hour'] is missing"),
    ],
)
def test_bad_rows(rows, message):
    with pytest.raises((ValueError, TypeError), match=message):
        FIELDS.score(rows)


LOANS = pd.DataFrame({"balance": X[:, 1], "fee[eur]": X[:, 4], "noise": X[:, 0], "job": ["a", "b"] * 40})
DEBT = RESPONSES["gaussian"] + 2 * (LOANS["job"] == "a")
LOAN = {"balance": 1.0, "fee[eur]": 2.0, "job": "b"}


def renamed(record, old, new=None):
    return {new if key == old else key: value for key, value in record.items() if key != old or new}


@pytest.mark.parametrize("family", ["gaussian", "multinomial"])
def test_a_record_needs_the_frames_features(family):
    y = DEBT if family == "gaussian" else np.digitize(DEBT, [0, 2])
    mode = br.Model(LOANS, y, br.Laplace(1.0, factor={"noise": 100}), family, reference={"job": "b"}).map()
    scorer = Scorer.from_json(mode.scorer().to_json())
    assert scorer == mode.scorer() and scorer.to_dict()["version"] == 3
    expected = mode.predict(pd.DataFrame([LOAN | {"noise": 0.0}]))[0]  # Its coefficient is 0, so it need not be given.
    for record in LOAN, renamed(LOAN, "job") | {"job[b]": 1}:
        np.testing.assert_allclose(scorer.score(record), expected)
    for old, new, message in [
        ("balance", None, "'balance', which the model uses; add it"),
        ("balance", "Balance", "'balance'.*if 'Balance' stands for 'balance'"),
        ("balance", "balanse", "'balance'.*if 'balanse' stands for"),
        ("fee[eur]", "fee", r"'fee\[eur\]'"),
        ("job", None, "'job'"),
        ("job", "JOB ", "'job'.*if 'JOB ' stands for"),
    ]:
        for rows in renamed(LOAN, old, new), pd.DataFrame([renamed(LOAN, old, new)]):
            with pytest.raises(ValueError, match=f"lacks (the column )?{message}"):
                scorer.score(rows)


def test_where_gaps_are_modelled_a_category_may_be_absent_but_not_misspelled():
    loans = LOANS.assign(job=LOANS["job"].mask(LOANS.index % 4 == 0))
    scorer = br.Model(loans.drop(columns="noise"), DEBT, br.Laplace(1.0), missing="indicate").map().scorer()
    assert scorer.score(renamed(LOAN, "job")) == scorer.score(LOAN | {"job": None}) != scorer.score(LOAN)
    for record in renamed(LOAN, "job", "Job"), renamed(LOAN, "balance"):
        with pytest.raises(ValueError, match="the record lacks"):
            scorer.score(record)


def test_sparse_features_may_be_absent():
    words = pd.DataFrame(np.random.default_rng(1).poisson(0.1, (80, 30))).add_prefix("word")
    frame = words.assign(balance=X[:, 1])
    y = RESPONSES["gaussian"] + 3 * words["word0"]
    for table, names in (frame, frame.columns), (sparse.csr_array(frame), [f"x{j}" for j in range(31)]):
        mode = br.Model(table, y, br.Laplace(1.0)).map()
        rows = (zip(names, row, strict=True) for row in frame.to_numpy())
        records = [{name: value for name, value in row if value or name == "balance"} for row in rows]
        np.testing.assert_allclose(list(map(mode.scorer().score, records)), mode.predict(table))
        assert mode.scorer().required == (("balance",) if table is frame else None)


def test_a_scorer_that_does_not_know_its_sparse_features_still_refuses_a_misspelling():
    scorer = Scorer.load(ROOT / "tests" / "release" / "saved" / "scorer_binomial.json")
    assert scorer.required is None and scorer.score({"age": 45}) == scorer.score({"age": 45, "dose": 0})
    with pytest.raises(ValueError, match="if 'Dose' stands for 'dose'"):
        scorer.score({"Dose": 2.0, "age": 45.0, "site": "north"})


def test_extreme_values_do_not_overflow():
    scorer = Scorer({"a": 1.0}, positions=[0], columns=1, intercept=0.0, link="logit")
    with np.errstate(over="raise"):
        assert scorer.score([[-1e6], [1e6]]) == pytest.approx([0, 1])
    assert [scorer.score({"a": a}) for a in (-1e6, 1e6)] == pytest.approx([0, 1])


def test_it_is_immutable_and_round_trips_exactly():
    for copy in (Scorer.from_json(FIELDS.to_json()), pickle.loads(pickle.dumps(FIELDS))):
        assert copy == FIELDS
        assert copy.coef == COEF
    with pytest.raises(AttributeError, match="immutable"):
        FIELDS.intercept = 0
    with pytest.raises(TypeError):
        FIELDS.coef["price"] = 0


def test_damaged_and_newer_files(tmp_path):
    stored, path = json.loads(FIELDS.to_json()), tmp_path / "model.json"
    changes = [{"coef": [1]}, {"intercept": np.nan}, {"link": "probit"}, {"columns": 3}, {"features": ["a"] * 5}]
    changes += [{"version": 3, "required": "price"}]
    texts = {json.dumps(stored | change): "damaged" for change in changes}
    texts |= {json.dumps({k: v for k, v in stored.items() if k != "needs_offset"}): "lacks 'needs_offset'"}
    texts |= {FIELDS.to_json()[:-9]: "damaged", "[]": "not a scorer", json.dumps(stored | {"version": 5}): "upgrade"}
    for text, message in texts.items():
        path.write_text(text)
        with pytest.raises(ValueError, match=f"model.json: .*{message}"):
            Scorer.load(path)


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("no space")

    (tmp_path / "model.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        FIELDS.save(tmp_path / "model.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_serving_imports_only_numpy():
    script = """
import sys, numpy.random  # Which registers the runtime modules of Cython.
before = set(sys.modules)
from bayesreg.serving import Scorer
scorer = Scorer.from_json(sys.argv[1])
assert scorer.score({}) == scorer.score(numpy.zeros((1, 9)))[0] == 1
print(*sorted({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names - {"numpy"}))
"""
    assert subprocess.check_output([sys.executable, "-c", script, FIELDS.to_json()], cwd=ROOT).split() == [b"bayesreg"]


@pytest.mark.slow
def test_the_clicks_example(tmp_path):
    numbers = runpy.run_path(str(ROOT / "examples" / "clicks.py"))["main"](tmp_path / "clicks.png")
    fits, sites = numbers["fits"], numbers["sites"]
    assert fits["L1"]["nonzero"] < fits["elastic net"]["nonzero"] < fits["L2"]["nonzero"] / 3
    assert fits["L1"]["log_loss"] < fits["L2"]["log_loss"] < numbers["baseline"]
    for fit in fits.values():
        assert np.mean(np.abs(fit["predicted"] - fit["observed"])) < 0.01
    width, impressions = special.logit(sites["upper"]) - special.logit(sites["lower"]), sites["impressions"]
    assert np.median(width[impressions < 20]) > 2 * np.median(width[impressions > 500])
    assert np.mean((sites["lower"] < sites["truth"]) & (sites["truth"] < sites["upper"])) > 0.9
    assert (tmp_path / "clicks.png").stat().st_size > 0
