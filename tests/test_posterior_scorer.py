"""A posterior for serving, against the posterior itself."""

import json
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats

import bayesreg as br
from bayesreg.serving import PosteriorScorer, Scorer
from tests.families import test_variants, test_whole
from tests.support import likelihoods, variants
from tests.support.reference import assert_mean

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")


@pytest.fixture(scope="module")
def adverts():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"advert": rng.choice(list("abcdefgh"), 2000), "hour": rng.random(2000)})
    rows["click"] = rng.logistic(size=2000) < rows.hour - 2 + (rows.advert < "d")
    return br.Model.from_formula("click ~ hour + (1 | advert)", rows, family="binomial").sample(seed=0)


@pytest.mark.parametrize("name", [*likelihoods.LAWS, *sorted(variants.VARIANTS.keys() - {"student_tobit"})])
def test_it_equals_predict_in_every_family(name):
    is_variant = name in variants.VARIANTS
    post = (test_variants if is_variant else test_whole).fitted(name)
    new = variants.table(name, 5, seed=1) if is_variant else test_whole.table(name, 5, seed=1)[0]
    scorer, draws = Scorer.from_json(post.scorer().to_json()), post.predict_draws(new)
    assert isinstance(scorer, PosteriorScorer) and scorer == post.scorer()
    for X in (new, pl.from_pandas(new), new.to_dict("records")):
        np.testing.assert_allclose(scorer.score(X), post.predict(new))
    np.testing.assert_allclose(scorer.interval(new, 0.9), np.moveaxis(np.quantile(draws, [0.05, 0.95], axis=0), 0, -1))
    expected = draws[int(random.Random(1).random() * len(draws))]
    np.testing.assert_allclose(scorer.sample(new, random.Random(1)), expected)
    np.testing.assert_allclose(scorer.sample(new.iloc[0].to_dict(), random.Random(1)), expected[0])


def test_matrices_and_offsets(rng):
    X, offset = rng.random((60, 3)), rng.normal(size=60)
    post = br.Model(X, rng.poisson(np.exp(X[:, 0] + offset)), family="poisson", offset=offset).sample(seed=0)
    scorer = post.scorer()
    np.testing.assert_allclose(scorer.score(sparse.csr_array(X), offset), post.predict(X, offset))
    assert scorer.score({"x1": 2.0}, 0.5) == pytest.approx(post.predict([[0, 2, 0]], 0.5)[0])
    with pytest.raises(ValueError, match="need offset= too"):
        scorer.sample(X, rng)
    assert post.scorer(draws=100).score(X, 0) == pytest.approx(post.predict(X, 0), rel=0.05)


def test_new_adverts_are_explored_each_with_its_own_draws(adverts, rng):
    scorer, records = adverts.scorer(), [{"advert": name, "hour": 0.5} for name in ("new", "newer", "a")]
    drawn, theirs = (
        np.array([scorer.sample(records, rng) for _ in range(2000)]),
        adverts.predict_draws(pd.DataFrame(records)),
    )
    assert all(stats.ks_2samp(*pair).pvalue > 1e-4 for pair in zip(drawn.T, theirs.T, strict=True))
    assert np.corrcoef(drawn.T)[0, 1] < 0.4 and drawn[:, 0].std() > 2 * drawn[:, 2].std()
    assert_mean(np.array([[scorer.sample(records[0], rng) for _ in range(2000)]]), scorer.score(records[0]))


def test_bad_records_and_damaged_files(adverts):
    scorer = adverts.scorer(draws=20)
    with pytest.raises(ValueError, match="lacks 'hour'.*'Hour'"):
        scorer.score({"advert": "a", "Hour": 1})
    with pytest.raises(TypeError, match="rng must be a generator"):
        scorer.sample({"advert": "a", "hour": 1}, 0)
    for change in ({"draws": 7}, {"formula": "probit"}, {"predictors": []}, {"constants": ["?"]}):
        with pytest.raises(ValueError, match="damaged"):
            Scorer.from_json(json.dumps(scorer.to_dict() | change))


def test_it_imports_only_numpy(adverts, tmp_path):
    adverts.scorer(draws=50).save(tmp_path / "scorer.json")
    script = """
import sys, numpy.random
before = set(sys.modules)
from bayesreg.serving import Scorer
scorer, record = Scorer.load(sys.argv[1]), {"advert": "new", "hour": 0.5}
assert scorer.interval(record)[0] < scorer.score(record) and scorer.sample([record], numpy.random.default_rng(0)) > 0
print(*sorted({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names - {"numpy"}))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "scorer.json"]).split() == [b"bayesreg"]
