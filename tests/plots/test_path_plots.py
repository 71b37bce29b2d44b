"""The figures of paths and of cross-validation."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import bayesreg as br
from tests.support.regressions import regression


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def marked(ax):
    return [line.get_xdata()[0] for line in ax.lines if ":" in line.get_label()]


def test_error_curve_is_drawn_with_both_choices(ax):
    cv = br.Model(*regression()).cv(4, strengths=20)
    cv.plot(ax)
    assert np.array_equal(ax.lines[0].get_data(), [cv.strengths, cv.error])
    assert marked(ax) == [cv.best_strength, cv.one_se_strength]


def test_path_is_drawn_with_both_choices(ax):
    cv = br.Model(*regression()).cv(4, strengths=20)
    cv.plot_path(ax)
    assert {tuple(column) for column in cv.path.coef.T} <= {tuple(line.get_ydata()) for line in ax.lines}
    assert marked(ax) == [cv.best_strength, cv.one_se_strength]


def test_names_stay_text(ax):
    X, y = regression(columns=4)
    br.Model(pd.DataFrame(X, columns=[r"$\nonsense{$", "a\nb", "_hidden", "z" * 300]), y).path(5).plot(ax)
    ax.figure.savefig(io.BytesIO())
    assert {text.get_text() for text in ax.texts} == {r"$\nonsense{$", r"a\nb", "_hidden", f"{'z' * 13}...{'z' * 13}"}


def test_path_of_zeros_is_drawn_without_names(ax):
    br.Model(*regression()).path([1e6]).plot(ax).figure.savefig(io.BytesIO())
    assert not ax.texts


def test_columns_are_named_for_their_effect_and_not_their_units(ax):
    X, y = regression(columns=30)
    X[:, :3] *= 1000
    br.Model(pd.DataFrame(X).add_prefix("c"), y, standardize=True).path(20).plot(ax)
    assert {"c0", "c1", "c2"} <= {text.get_text() for text in ax.texts}


@pytest.mark.parametrize("chosen", [0, -1, np.nan, "best"])
def test_bad_mark_is_named(chosen, ax):
    with pytest.raises((ValueError, TypeError), match="chosen"):
        br.Model(*regression()).path(3).plot(ax, chosen=chosen)
