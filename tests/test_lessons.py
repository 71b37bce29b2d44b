"""Each lesson's claim holds, in the numbers that its script computes."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.datasets import data_file

ROOT = Path(__file__).parents[1]
slow = pytest.mark.slow


def script(number):
    (path,) = (ROOT / "examples").glob(f"lesson_{number:02}_*.py")
    return runpy.run_path(str(path))


@pytest.fixture
def lesson(tmp_path, monkeypatch, capsys):
    """Runs one in an empty folder, where it must leave its figure."""
    monkeypatch.chdir(tmp_path)

    def run(number, **options):
        numbers = script(number)["main"](**options)
        assert (tmp_path / f"lesson_{number:02}.png").read_bytes().startswith(b"\x89PNG")
        assert capsys.readouterr().out.count("\n") >= 2
        return numbers

    return run


@slow
def test_a_penalty_is_a_prior(lesson):
    fits = lesson(1)
    for fit in fits.values():
        np.testing.assert_allclose(fit["mode"], fit["optimiser"], atol=1e-8)
    assert np.sum(fits["L1"]["mode"] == 0) == 1
    assert fits["L1"]["zero_draws"] == 0
    assert fits["L1"]["gap"] > 0.5
    assert fits["L2"]["gap"] < 4 / np.sqrt(40_000)


@slow
def test_a_prior_tames_a_polynomial(lesson):
    numbers = lesson(2)
    largest, error, bias, variance = (numbers[name] for name in ("largest", "error", "bias", "variance"))
    assert largest["no prior"] > 20 * largest["Gaussian prior"]
    assert error["no prior"] > 2 * error["Gaussian prior"]
    assert numbers["covered"] > 0.9
    assert (np.diff(variance) > 0).all()  # The strengths fall.
    best = np.argmin(bias + variance)
    assert bias[0] > bias[best] > bias[-1]
    assert (bias + variance)[best] < (bias + variance)[[0, -1]].min() / 3


def test_only_soft_thresholding_lands_on_zero(lesson):
    numbers = lesson(3)
    plain, decay, sign, soft = numbers["trails"].values()
    np.testing.assert_allclose(plain, decay, atol=1e-12)
    np.testing.assert_allclose(decay[-1], numbers["ridge"], atol=1e-8)
    np.testing.assert_allclose(soft[-1], numbers["lasso"], atol=1e-8)
    assert numbers["lasso"][1] == 0
    assert not soft[100:, 1].any()
    assert sign[:, 1].all()
    assert -0.1 < sign[-50:, 1].min() < 0 < sign[-50:, 1].max() < 0.1


@slow
def test_corners_give_zeros_and_strict_convexity_groups(lesson):
    numbers = lesson(4)
    lasso, net, bridge = numbers["modes"].values()
    assert np.count_nonzero(lasso) == 1
    assert not net[3:].any()
    assert bridge.all()
    for coef in (net, bridge):
        assert np.ptp(coef[:3]) < 0.1 * coef[:3].mean()
    for name, fit in numbers["constrained"].items():
        np.testing.assert_allclose(fit.coef, numbers["modes"][name], atol=1e-7)
        assert fit.prior.penalty([1, 2]) == pytest.approx(script(4)["PRIORS"][name].penalty([1, 2]))


@slow
def test_redundant_columns(lesson):
    numbers, k = lesson(5), script(5)["K"]
    assert numbers["lasso"][0] == 0
    assert numbers["lasso"][1] == pytest.approx(1 / k, abs=1e-5)
    np.testing.assert_allclose(numbers["ridge"], np.array([1, k]) / (k**2 + 1), atol=1e-5)
    assert not numbers["posterior"].mode.unique
    assert np.ptp(numbers["heights"]) < 1e-10
    assert abs(numbers["larger"] - 0.5) < 4 * 0.5 / np.sqrt(numbers["posterior"].summary()["ess_bulk"].min())


@slow
def test_simulated_genes(lesson):
    lasso, net, ridge = lesson(6).values()
    assert 50 < lasso["sizes"].max() <= 60 < net["sizes"].max()
    assert (ridge["sizes"] == 10_000).all()
    assert set(lasso["by_group"]) <= {1, 2}
    assert (net["by_group"] == 10).all()
    assert net["overlap"] > 2 * lasso["overlap"]


@slow
def test_leukemia_genes(lesson):
    data = script(6)["read_arguments"]([str(data_file("leukemia.csv.gz")), "--response", "aml", "--drop", "train"])
    lasso, net, ridge = lesson(6, data=data).values()
    assert lasso["sizes"].max() <= 72 < net["sizes"].max()
    assert (ridge["sizes"] == 7129).all()
    assert net["overlap"] > lasso["overlap"]


@slow
def test_genes_from_a_file_with_named_classes(lesson, rng, capsys):
    table = pd.DataFrame(rng.normal(size=(30, 80))).add_prefix("gene")
    table.assign(y=np.where(table["gene7"] > 0, "ill", "well"), id=[f"s{k}" for k in range(30)]).to_csv(
        "genes.csv", index=False
    )
    read = script(6)["read_arguments"]
    assert np.argmax(np.abs(lesson(6, data=read(["genes.csv", "--drop", "id"]))["lasso"]["coef"])) == 7
    for arguments, message in [
        (["absent.csv"], "No such file"),
        (["genes.csv"], "--drop"),
        (["genes.csv", "--response", "aml"], "'aml'"),
        (["genes.csv", "--response", "id", "--drop", "y"], "exactly two classes"),
    ]:
        with pytest.raises(SystemExit):
            read(arguments)
        assert message in capsys.readouterr().err.splitlines()[-1]


@slow
def test_fading_centres_and_the_intercept(lesson):
    fading, errors, slopes = lesson(7).values()
    assert (np.diff(fading["shrinkage"]) < 0).all()
    assert fading["shrinkage"][-1] == pytest.approx(20 / (20 + fading["sizes"][-1]), rel=0.1)
    assert errors["the old study"].min() < errors["zero"].min() / 2
    assert np.ptp(slopes["free"]) < 1e-9
    assert np.ptp(slopes["penalised"]) > 10


@slow
def test_too_much_penalty_and_the_bet_on_sparsity(lesson):
    curves, bet, relaxation = lesson(8).values()
    train, test, best = curves["train"], curves["test"], np.argmin(curves["test"])
    assert (np.diff(train) < 0).all()  # The strengths fall.
    assert train[0] > 2 * train[best]
    assert min(test[0], test[-1]) > 2 * test[best]
    sparse, dense = (np.mean(case["L1"]) / np.mean(case["L2"]) for case in bet.values())
    assert sparse < 1 / 3
    assert 1 < dense < 1.3
    clear, noisy = (np.mean(case["L0"]) / np.mean(case["L1"]) for case in relaxation.values())
    assert clear < 1 < noisy


@slow
def test_the_laplace_posterior_is_not_the_lasso(lesson):
    coverage, error = lesson(9).values()
    assert coverage["Laplace posterior"] < 0.6
    assert coverage["adaptive Laplace posterior"] > 0.85
    assert error["adaptive Laplace posterior"] < error["cross-validated lasso"] < error["Laplace posterior"] / 2


@slow
def test_priors_inside_a_hierarchy(lesson):
    numbers = lesson(10)
    alone, pooled, hierarchical = numbers["error"].values()
    assert hierarchical < 0.8 * min(alone, pooled)
    assert numbers["interval"][0] < numbers["spread"] < numbers["interval"][1] < 3 * numbers["interval"][0]
    assert numbers["trace"].sample_stats["diverging"].values.mean() < 0.005


def test_a_random_effect_is_a_ridge_penalty(lesson):
    numbers = lesson(11)
    np.testing.assert_allclose(numbers["pooled"], numbers["ridge"], atol=1e-3)  # The median's last digits differ.
    assert numbers["error"]["pooled"] < 0.85 * numbers["error"]["alone"]
    assert 2 < numbers["strength"] < 8


@slow
def test_smoothing_is_a_prior(lesson):
    error, covered = lesson(12).values()
    assert error["learned"] < 0.7 * min(error["weak"], error["strong"])
    assert covered["strong"] < 0.5 < 0.85 < covered["learned"]


def test_the_group_lasso_keeps_or_drops_whole_groups(lesson):
    lasso, grouped = lesson(13).values()
    assert grouped.tolist() == [4, 4, 0, 0, 0, 0]
    assert set(lasso) - {0, 4} and lasso[2:].any()
