"""The compiled path, judged by the lasso's optimality conditions and against the general solver."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import bayesreg as br
from bayesreg.matrices.dense import DenseDesign
from bayesreg.optimize import compiled_path, path

MEANS = {"gaussian": lambda eta: eta, "binomial": expit, "poisson": np.exp}


@pytest.fixture
def traced(monkeypatch):
    """How many strengths compiled code did, for each path."""
    counts = []

    def counting(*arguments):
        found = compiled_path.trace_path(*arguments)
        counts.append(len(found[0]))
        return found

    monkeypatch.setattr(path, "trace_path", counting)
    return counts


def correlated(family, rows, columns, rng):
    X = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    eta = X[:, :4] @ [0.8, -0.6, 0.4, -0.5]
    draw = {"gaussian": rng.normal, "binomial": lambda mean: rng.binomial(1, mean), "poisson": rng.poisson}[family]
    return X, draw(MEANS[family](eta))


@pytest.mark.parametrize("shape", [(200, 8), (150, 60), (40, 900)])
@pytest.mark.parametrize("family", MEANS)
def test_every_column_meets_the_optimality_conditions(family, shape, traced, rng):
    """Also the columns whose scores were only bounded, and never recomputed."""
    X, y = correlated(family, *shape, rng)
    weights, offset, factor = rng.integers(1, 4, len(y)), rng.normal(0, 0.2, len(y)), rng.uniform(0.5, 2, shape[1])
    factor[5] = 0
    found = br.Model(X, y, br.Laplace(1, factor=factor), family, weights=weights, offset=offset).path(30)
    assert traced == [30]
    for strength, coef, intercept in zip(found.strengths, found.coef, found.intercept, strict=True):
        score = X.T @ (weights * (y - MEANS[family](offset + intercept + X @ coef)))
        miss = np.where(coef == 0, np.abs(score) - strength * factor, np.abs(score - strength * factor * np.sign(coef)))
        assert miss.max() < 1e-5 * max(strength, 1)


@pytest.mark.parametrize("change", [{"_MOST_COLUMNS": 64}, {"_MOST_ENTRIES": 0}, {"_ENTRIES_A_CALL": 0}])
def test_the_path_is_the_same_wherever_the_general_solver_takes_over(change, traced, rng, monkeypatch):
    model = br.Model(*correlated("binomial", 100, 200, rng), br.ElasticNet(1, 1), "binomial")
    whole = model.path(grid := np.geomspace(60, 0.2, 20))
    for name, value in change.items():
        monkeypatch.setattr(compiled_path, name, value)
    other = model.path(grid)
    assert traced[0] == 20
    assert traced[1] in {"_MOST_COLUMNS": range(1, 20), "_MOST_ENTRIES": [0], "_ENTRIES_A_CALL": [20]}[name]
    assert_allclose(other.coef, whole.coef, atol=1e-5)
    assert_array_equal(other.coef == 0, whole.coef == 0)


@pytest.mark.parametrize("columns", [5, 40, 130])
@pytest.mark.parametrize("kind", ["equal", "positive", "signed"])
def test_normal_equations_by_strips(kind, columns, rng):
    X, y = rng.normal(3, 1, (1500, columns)), rng.normal(size=1500)
    weights = {"equal": np.full(1500, 2.0), "positive": rng.random(1500), "signed": rng.normal(size=1500)}[kind]
    design = DenseDesign.build(X, np.arange(columns), X.mean(axis=0), np.ones(columns), True)
    Z = np.column_stack([np.ones(1500), X - X.mean(axis=0)])
    gram, correlation = design.normal_equations(weights, y)
    assert_allclose(gram, Z.T * weights @ Z, atol=1e-9)
    assert_allclose(design.gram(weights), gram, atol=1e-9)
    assert_allclose(correlation, Z.T @ (weights * y), atol=1e-9)
