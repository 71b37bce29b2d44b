"""The notes that say when one Laplace scale cannot serve both a sparse mode and its posterior."""

import numpy as np
import pytest

import bayesreg as br
from tests.support.datasets import read_table
from tests.support.regressions import regression

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8))]


def sparse_truth(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(100, 500))
    return br.Model(X, X[:, :5] @ np.linspace(1.5, 3, 5) + rng.normal(size=100))


def notes_with(words, model):
    """The notes of a comparison that have these words, once they have come as a warning."""
    with pytest.warns(br.ModelWarning) as caught:
        posterior = model.sample(200, chains=2, seed=0)
    assert any(words in str(warning.message) for warning in caught)
    return [note for note in posterior.compare().notes if words in note]


@pytest.mark.parametrize("seed", SEEDS)
def test_learned_strength_that_interpolates_is_noted(seed):
    (note,) = notes_with("interpolates", sparse_truth(seed))
    assert "cv()" in note
    with pytest.warns(br.ModelWarning, match="interpolates"):
        sparse_truth(seed).map()


@pytest.mark.parametrize("seed", SEEDS)
def test_posterior_that_over_shrinks_a_sparse_mode_is_noted(seed):
    (note,) = notes_with("over-shrinks", sparse_truth(seed).cv(5, strengths=20).one_se)
    assert "heavier-tailed" in note


# A strong penalty can also inflate sigma, which is for the checks to say.
@pytest.mark.filterwarnings("error::bayesreg.ModelWarning", "ignore:The fixed penalty dictates sigma")
@pytest.mark.parametrize(
    "read",
    [
        lambda: read_table("diabetes", "y"),
        lambda: read_table("prostate", "lpsa", ["train"]),
        lambda: regression(rows=200, columns=50),
        lambda: (regression(rows=100, columns=30)[0], np.random.default_rng(1).normal(size=100)),
    ],
    ids=["diabetes", "prostate", "sparse and tall", "noise"],
)
def test_ordinary_fits_get_neither_note(read):
    model = br.Model(*read(), standardize=True)
    cv = model.cv(strengths=30)
    for choice in (model, cv.best, cv.one_se):
        assert not any("cv()" in note for note in choice.sample(seed=0).compare().notes)
