"""What priors, models and results show in a notebook."""

import re

import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from bayesreg.core.registry import PRIORS
from bayesreg.priors.typeset import Latex

NASTY = "<b>$x$ `a` \\end{b} |"
EXAMPLES = [
    br.Laplace(2.0),
    br.Gaussian(scale=2.0, center=1.0),
    br.Gaussian(1.0, precision=np.eye(2)),
    br.ElasticNet(1.0, lower=0, factor=[1, 2]),
    br.Bridge(1.0, power=1.2),
    br.MaxNorm(),
    br.SpikeSlab(),
    br.Horseshoe(),
    br.GroupLaplace(groups=[0, 0]),
    br.AdaptiveLaplace(slab_scale=2.0),
    br.Correlated(),
    br.Flat(),
    br.Differences(br.Laplace(3.0), order=2),
    br.Blocks({NASTY: br.Gaussian()}),
]


def without_code(markdown):
    return re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", markdown)


@pytest.mark.parametrize("prior", EXAMPLES, ids=lambda prior: prior.name)
def test_a_prior_shows_its_own_penalty_beside_its_density(prior):
    text = without_code(prior._repr_markdown_())
    assert r"\text{penalty}" in text and r"\text{prior density}" in text
    assert Latex().penalty[:-5] not in text and "u_*" not in text and "<b>" not in text
    assert text.count("{") == text.count("}") and text.count("$") % 2 == 0


def test_no_prior_lacks_an_example():
    assert {prior.name for prior in EXAMPLES} >= set(PRIORS)


def test_the_variable_and_the_strengths_are_explained():
    assert r"\lambda_1 \sum_j |w_j|" in (text := br.Laplace(2.0)._repr_markdown_()) and "`l1`, here 2." in text
    assert "u_j = (w_j - c_j)" in (text := EXAMPLES[1]._repr_markdown_()) and "`l2`, here 0.25." in text
    assert r"u_j = \Delta^2 w_j" in EXAMPLES[-2]._repr_markdown_()
    assert "`l1`, which is learned" in br.Laplace()._repr_markdown_()


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(120, 20))).add_prefix("x").rename(columns={"x15": NASTY})
    frame["g"] = rng.choice(list("abc"), 120)
    return frame.assign(y=3 * frame[NASTY] + (frame["g"] == "b") + rng.normal(size=120))


def test_a_model_shows_its_objective_beside_its_posterior(rows):
    text = br.Model(rows, "y", br.Laplace(2.0))._repr_markdown_()
    assert r"(y_i - \eta_i)^2" in text and r"e^{-\text{loss} / \sigma^2}" in text and r"\text{likelihood}" in text
    assert r"\sigma^2 \Big(\lambda_1" in br.Model(rows, "y", br.Laplace(scale=2.0))._repr_markdown_()
    logistic = br.Model(rows.assign(y=rows["y"] > 0), "y", family="binomial")._repr_markdown_()
    assert "sigma" not in logistic and r"\log(1 + e^{\eta_i})" in logistic and r"\mathrm{sd}_j" in logistic
    censored = br.Model(rows.assign(y=rows["y"].clip(0)), "y", censor=(0, None))._repr_markdown_()
    assert r"\log p(y \mid \eta)" in censored
    assert "<b>" not in without_code(br.Model(rows, "y", br.Blocks({NASTY: br.Flat()}))._repr_markdown_())


def cells(result):
    """The table's rows, by their first cells."""
    page = result._repr_html_()
    assert "<b>" not in page and "mathjax_ignore" in page
    found = [re.findall("<t[dh]>(.*?)</t[dh]>", row) for row in re.findall("<tr>(.*?)</tr>", page)]
    assert len(found) < 20
    return {row[0]: row[1:] for row in found}


def test_a_mode_and_a_posterior_show_their_largest_effects(rows):
    post = br.Model(rows, "y", br.Laplace(20.0)).sample(seed=0)
    summary, name = post.summary(), NASTY.replace("<", "&lt;").replace(">", "&gt;")
    table = cells(post)
    expected = [post.mode.coef[15], *summary.loc[NASTY, ["mean", "sd", "lower", "upper"]]]
    np.testing.assert_allclose(np.array(table[name], float), expected, rtol=1e-3)
    assert "sigma" in table and any(" vs " in label for label in table)
    table = cells(post.mode)
    assert float(table[name][0]) == pytest.approx(post.mode.coef[15], rel=1e-3)
    assert ["0*"] in table.values() and "intercept" in table


@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")
@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_other_shapes_of_fit_have_tables(rows, family):
    model = br.Model(rows[["x0", NASTY]], np.digitize(rows["y"], [-1, 1]), br.Laplace(2.0), family)
    post = model.sample(seed=0)
    assert all(len(cells(each)) > 3 for each in (post, post.mode, model.path(5)))


def test_a_prior_without_a_mode_has_no_such_column(rows):
    table = cells(br.Model(rows, "y", br.Horseshoe()).sample(seed=0))
    assert table[""] == ["mean", "sd", "lower", "upper"] and "strength" not in table


def test_a_path_and_a_cross_validation_show_some_strengths(rows):
    cv = br.Model(rows, "y", br.Laplace()).cv(5)
    assert float(cells(cv)["best"][0]) == pytest.approx(cv.best_strength, rel=1e-3)
    assert float(cells(cv)["best"][1]) == pytest.approx(cv.error.min(), rel=1e-3)
    header, first, *_, last = cells(cv.path).values()
    assert (first[0], int(last[0])) == ("0", cv.path.nonzero[-1]) and any("x$" in name for name in header)
