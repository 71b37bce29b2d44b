"""Compiled special functions and linear algebra against NumPy and SciPy, and the cache that holds them."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import numba
import numpy as np
import pytest
from scipy import special as scipy_special
from scipy import stats

import bayesreg
from bayesreg.compiled import linalg, special
from bayesreg.compiled.random import Random


@cache
def callable_from_python(function):
    return numba.njit(lambda *arguments: function(*arguments))


def call(function, *arguments):
    return callable_from_python(function)(*arguments)


@pytest.mark.parametrize(
    ("function", "expected", "points", "tolerance"),
    [
        (special.exp, np.exp, np.r_[np.linspace(-700, 700, 2001), np.linspace(-1, 1, 501)], 1e-15),
        (special.log1p_unit, np.log1p, np.r_[np.linspace(0, 1, 501), np.logspace(-300, 0, 100)], 1e-15),
        (
            special.mills_ratio,
            lambda a: np.sqrt(np.pi / 2) * scipy_special.erfcx(a / np.sqrt(2)),
            np.r_[np.linspace(-30, 40, 701), np.logspace(2, 100, 50)],
            1e-12,
        ),
    ],
    ids=["exp", "log1p_unit", "mills_ratio"],
)
def test_special_function(function, expected, points, tolerance):
    np.testing.assert_allclose([call(function, x) for x in points], expected(points), rtol=tolerance)


def test_exp_saturates_and_keeps_nan():
    assert call(special.exp, np.inf) == pytest.approx(np.exp(700))
    assert 0 < call(special.exp, -np.inf) < 1e-300
    assert np.isnan(call(special.exp, np.nan))


@pytest.mark.parametrize("edge", [-5.0, -0.1, 0.0, 1.5, 50.0])
def test_normal_excess(edge, rng):
    draws = [call(special.normal_excess, edge, Random.of(rng)) for _ in range(4000)]
    assert stats.kstest(draws, stats.truncnorm(edge, np.inf, loc=-edge).cdf).pvalue > 1e-4


@pytest.mark.parametrize("size", [1, 5, 47, 48, 70])
def test_cholesky_and_solves_on_a_leading_block(size, rng):
    root, x = rng.standard_normal((size + 2, 2 * size + 4)), rng.standard_normal(size)
    matrix = np.tril(root @ root.T)
    block = (root @ root.T)[:size, :size]
    assert call(linalg.cholesky, matrix, size)
    np.testing.assert_allclose(np.tril(matrix[:size, :size]), np.linalg.cholesky(block), atol=1e-12)
    assert 2 * call(linalg.log_diagonal, matrix, size) == pytest.approx(np.linalg.slogdet(block)[1])
    solution = x.copy()
    call(linalg.solve_lower, matrix, solution, size)
    call(linalg.solve_upper, matrix, solution, size)
    np.testing.assert_allclose(block @ solution, x, atol=1e-11)
    assert not call(linalg.cholesky, -np.eye(size), size)


@pytest.mark.parametrize("shape", [(1, 1), (3, 7), (4, 512), (9, 1100)])
def test_products(shape, rng):
    matrix, x, weight = rng.standard_normal(shape), rng.standard_normal(shape[1]), rng.random(shape[1])
    image, total, products = np.empty(shape[0]), x.copy(), np.zeros((shape[0], shape[0]))
    call(linalg.multiply, matrix, x, image)
    np.testing.assert_allclose(image, matrix @ x, atol=1e-11)
    image[:4] = 0
    call(linalg.add_combination, matrix, image, total)
    np.testing.assert_allclose(total, x + image @ matrix, atol=1e-11)
    call(linalg.add_weighted_products, matrix, weight, 0, shape[1], products)
    np.testing.assert_allclose(np.tril(products), np.tril(matrix * weight @ matrix.T), atol=1e-11)


@pytest.mark.slow
def test_cache_is_reused_until_a_callee_in_another_file_changes(tmp_path):
    package = shutil.copytree(
        Path(bayesreg.__file__).parent, tmp_path / "bayesreg", ignore=shutil.ignore_patterns("__pycache__")
    )
    script = (
        "import numpy as np; from bayesreg.families import Binomial; family = Binomial();"
        "print(family.evaluate(np.zeros(1), np.ones(1), np.ones(1), family.values({}))[0])"
    )

    def run():
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        done = subprocess.run(
            [sys.executable, "-B", "-c", script],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        )
        return float(done.stdout), "compiling" in done.stderr

    assert run() == (pytest.approx(np.log(2)), True)
    assert run() == (pytest.approx(np.log(2)), False)
    callee = package / "compiled" / "special.py"
    callee.write_text(callee.read_text().replace("return 2.0 * s * series", "return 4.0 * s * series"))
    assert run() == (pytest.approx(2 * np.log(2)), True)
