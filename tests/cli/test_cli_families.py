"""Real tables of each kind, from a file to a report and predictions."""

import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from bayesreg import cli
from tests.support.datasets import r_table

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def run(capsys, command, status=0):
    assert cli.main(command.split()) == status
    return " ".join("".join(capsys.readouterr()).split())


def saved(package, name, **changes):
    (rows := r_table(package, name).assign(**changes)).to_csv("rows.csv", index=False)
    return rows


def test_overdispersed_counts_get_the_negative_binomial(capsys):
    saved("MASS", "quine")
    said = run(capsys, "fit rows.csv --target Days --out out")
    assert "Family: negative_binomial, because" in said and "The model passed its checks" in said
    assert br.load("out/model.nc").summary().loc["shape", "median"] == pytest.approx(1.2, abs=0.1)  # glm.nb has 1.27.


@pytest.mark.parametrize(("shape", "family"), [(1e9, "poisson"), (1.5, "negative_binomial")])
def test_counts_with_an_exposure_get_the_family_that_they_need(shape, family, capsys, rng):
    x, years = rng.normal(size=300), rng.uniform(1, 5, 300)
    claims = rng.poisson(years * np.exp(x / 2) * rng.gamma(shape, 1 / shape, 300))
    pd.DataFrame({"x": x, "years": years, "claims": claims}).to_csv("rows.csv", index=False)
    assert f"Family: {family}," in run(capsys, "path rows.csv --target claims --exposure years --points 3")


def test_classes(capsys):
    rows = saved("datasets", "iris")
    said = run(capsys, "fit rows.csv --target Species --out out --strength 1 --draws 500")
    assert (
        "Family: multinomial" in said
        and "picks the right class 9" in said
        and "the probability that 'Species' is" in said
    )
    fit, effects = br.load("out/model.nc"), pd.read_csv("out/effects.csv", index_col=["class", "effect"])
    np.testing.assert_allclose(effects.response_mean, fit.effects(rows, scale="response")["mean"])
    assert list(pd.read_csv("out/coefficients.csv").feature) == list(fit.summary().index)
    run(capsys, "predict out rows.csv --out new.csv")
    new = pd.read_csv("new.csv")
    np.testing.assert_allclose(new.filter(like="probability"), fit.predict(rows))
    assert (new.prediction == rows.Species).mean() > 0.95 and (new["lower[setosa]"] <= new["upper[setosa]"]).all()


def test_survival(capsys):
    rows = saved("survival", "veteran")
    said = run(capsys, "fit rows.csv --target time --status status --out out --ties breslow")
    assert "Family: cox" in said and "with 128 events" in said and "(the concordance)" in said
    assert "Where 'karno' is 10 higher, the risk of the event ('status') is 26% lower" in said  # coxph has 28%.
    run(capsys, "predict out rows.csv --times 90 --out new.csv")
    fit = br.load("out/model.nc")
    np.testing.assert_allclose(pd.read_csv("new.csv")["survival_lower[90]"], fit.survival(rows, 90).lower[:, 0])
    assert fit.training.family.ties == "breslow"


@pytest.mark.parametrize(
    ("table", "flags"),
    [
        (("datasets", "iris"), "--target Species"),
        (("survival", "veteran"), "--target time --status status"),
        (("carData", "Salaries"), "--target salary --family gamma"),
        (("datasets", "stackloss"), "--target stack.loss --family student-t --df 3"),
        (("MASS", "quine"), "--target Days --family negbin --shape 1.2"),
    ],
    ids=lambda value: value[1],
)
def test_modes_paths_and_folds(table, flags, capsys):
    saved(*table)
    said = run(capsys, f"fit rows.csv {flags} --out out --strength 1 --mode-only")
    assert "unseen rows" in said and "was not measured" not in said
    run(capsys, f"path rows.csv {flags} --strengths 5 1 --out out")
    path, mode = pd.read_csv("out/path.csv").iloc[1, 1:], pd.read_csv("out/coefficients.csv", index_col=0)["mode"]
    assert list(path.index) == list(mode.index)
    np.testing.assert_allclose(path, mode, rtol=0.02, atol=0.01)  # A parameter may be held at another short run's.
    assert "For the least error" in run(capsys, f"cv rows.csv {flags} --points 5 --folds 3")


def test_successes_out_of_trials(capsys):
    rows = saved("MASS", "menarche")
    run(capsys, "fit rows.csv --target Menarche --trials Total --out out --strength 0 --mode-only")
    assert br.load("out/model.nc").coef == pytest.approx([1.632], abs=1e-3)  # Venables and Ripley's.
    rows.assign(Menarche=rows.Menarche / rows.Total).to_csv("shares.csv", index=False)
    said = run(capsys, "path shares.csv --target Menarche --family binomial --ignore Total --points 2")
    assert "holds proportions" in said and "--trials" in said


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target time --family cox", "--family cox needs --status"),
        ("--target time --status trt", "a status is 1 for an event"),
        ("--target prior --family gamma", "the target in line 2"),
        ("--target time --ties efron", "--ties needs --family cox"),
    ],
)
def test_refusals(flags, message, capsys):
    saved("survival", "veteran")
    assert cli.main(f"fit rows.csv {flags} --out out".split()) != 0
    assert message in " ".join(capsys.readouterr().err.split())


def test_ordered_labels_are_ordinal(capsys):
    rows = saved("MASS", "housing")
    levels = ["Low", "Medium", "High"]
    rows.assign(Sat=pd.Categorical(rows.Sat, levels, ordered=True)).to_parquet("rows.parquet")
    for source, out in [("rows.csv --order Low Medium High", "one"), ("rows.parquet", "two")]:
        said = run(capsys, f"fit {source} --target Sat --frequency Freq --out {out}")
        assert "Family: ordinal, because the target's labels are ordered" in said
        assert list(br.load(f"{out}/model.nc").classes) == levels
    run(capsys, "predict one/model.nc rows.csv --out new.csv")
    np.testing.assert_allclose(
        pd.read_csv("new.csv")["probability[High]"], br.load("one/model.nc").predict(rows)[:, 2], rtol=1e-5
    )
    assert "--order LOWEST" in run(capsys, "fit rows.csv --target Sat --family ordinal --out out", 1)


@pytest.mark.parametrize(
    ("table", "flags", "words"),
    [
        (("MASS", "mcycle"), "--formula accel~s(times)", "gaussian with --sigma"),
        (("ISLR", "Credit"), "--formula Balance~Income+Limit+Cards+Student", "gaussian with --censor 0 none"),
        (("Ecdat", "Tobacco"), "--formula salcohol~lnx+age+nkids", "tweedie,"),
    ],
)
def test_a_remedy_that_unseen_rows_prefer_is_followed(table, flags, words, capsys):
    saved(*table)
    assert f"Family: {words}" in run(capsys, f"fit rows.csv {flags} --out out")
    assert "Family: gaussian, " in run(capsys, f"fit rows.csv {flags} --family gaussian --mode-only --out out")


@pytest.mark.parametrize(
    ("table", "flags", "predicting"),
    [
        (("pscl", "bioChemists"), "--target art --zero ~ment", ""),
        (("datasets", "swiss"), "--formula I(Agriculture/100)~Catholic+Education --family beta", ""),
        (("survival", "veteran"), "--formula Surv(time,status==1)~karno+celltype --family weibull", "--times 30"),
        (("survival", "heart"), "--formula Surv(start,stop,event)~age+year+strata(surgery)", "--times 30"),
        (("lme4", "sleepstudy"), "--formula Reaction~Days+(Days|Subject) --family gaussian", ""),
        (("MASS", "Insurance"), "--formula Claims~C(District)+offset(log(Holders))", ""),
    ],
)
def test_from_a_file_to_predictions(table, flags, predicting, capsys):
    rows = saved(*table)
    run(capsys, f"fit rows.csv {flags} --out out")
    run(capsys, f"predict out/model.nc rows.csv {predicting} --out new.csv")
    found, post = pd.read_csv("new.csv"), br.load("out/model.nc")
    np.testing.assert_allclose(found["prediction"], post.predict(rows), rtol=1e-5)
    if predicting:
        np.testing.assert_allclose(found["survival[30]"], post.survival(rows, [30]).curves[:, 0], rtol=1e-5)
