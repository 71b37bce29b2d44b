"""Structs carry their fields into compiled code, and one compiled algorithm serves every implementation."""

import os
import pickle
import subprocess
import sys
import threading
from abc import abstractmethod
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba.core import event

from bayesreg.compiled import Interface, Matrix, Struct, Vector, kernel
from bayesreg.compiled.random import Random


class Shape(Interface):
    @abstractmethod
    def area(self, scale: float) -> float: ...

    def corners(self) -> int:
        return 0


class Rectangle(Shape):
    sides: Matrix
    calls: int = 0

    def area(self, scale):
        self.calls += 1
        if scale < 0:
            raise ValueError("a negative scale")
        return scale * self.sides[0, 1] * self.sides[1, 2]

    def corners(self):
        return 4


class Disc(Shape):
    radius: float
    half: bool

    def area(self, scale):
        return scale * np.pi * self.radius**2 / (1 + self.half)


class Drawing(Struct):
    shapes: tuple[Shape, ...]


@kernel
def measure(drawing: Drawing, scale: float) -> tuple[float, int]:
    area, corners = 0.0, 0
    for shape in drawing.shapes:
        area, corners = area + shape.area(scale), corners + shape.corners()
    return area, corners


def rectangle():
    return Rectangle(np.arange(6.0).reshape(2, 3))


def test_a_new_implementation_compiles_only_itself():
    assert measure(Drawing((rectangle(),)), 2.0) == (10.0, 4)
    with event.install_recorder("numba:compile") as recorder:
        found = measure(Drawing((Disc(1.0, False), rectangle(), Disc(2.0, True))), 1.0)
    assert found == (pytest.approx(3 * np.pi + 5), 4)
    assert not any("measure" in each.data["dispatcher"].py_func.__name__ for _, each in recorder.buffer)


def test_changes_and_errors_cross_in_both_directions():
    drawing = Drawing((shape := rectangle(),))
    shape.sides = 2 * shape.sides
    assert measure(drawing, 1.0)[0] == 20 and shape.calls == 1
    with pytest.raises(ValueError, match="a negative scale"):
        measure(drawing, -1.0)


def test_a_pickled_struct_points_at_its_own_copy():
    copy = pickle.loads(pickle.dumps(Drawing((original := rectangle(),))))
    original.sides[:] = 0
    assert measure(copy, 1.0)[0] == 5


@pytest.mark.parametrize("sides", [np.ones((2, 6))[:, ::2], np.ones((2, 3), np.float32), np.ones(6)])
def test_an_array_that_would_be_misread_is_refused(sides):
    with pytest.raises(TypeError, match="Rectangle.sides must be"):
        Rectangle(sides)


def test_a_struct_of_another_interface_is_refused():
    with pytest.raises(TypeError, match="expected a Shape"):
        Drawing((Drawing(()),))


@kernel
def draw(rng: Random, out: Vector) -> None:
    out[0], out[1], out[2], out[3] = rng.uniform(), rng.normal(), rng.exponential(), rng.gamma(2.5)


def test_random_numbers_are_numpy_s_own():
    ours, theirs, out = np.random.default_rng(5), np.random.default_rng(5), np.empty(4)
    draw(Random.of(ours), out)
    assert out.tolist() == [theirs.random(), theirs.normal(), theirs.exponential(), theirs.gamma(2.5)]
    assert ours.random() == theirs.random()


EVERY_KIND_OF_FIT = """
import warnings, numpy as np, bayesreg as br
from scipy import sparse
from bayesreg.core.registry import FAMILIES
from tests.support.pymc_cases import PRIORS, regression
warnings.simplefilter("ignore")
for family in FAMILIES:
    for prior in PRIORS.values():
        regression(prior, family).sample(50, chains=2)
    X = np.random.default_rng(0).integers(2, size=(30, 600))
    for matrix in (X, sparse.csr_array(X)):
        regression(br.Laplace(), family, matrix).sample(50, chains=2)
        regression(br.Gaussian(1.0), family, matrix).path(3)
"""


@pytest.mark.slow
def test_after_bayesreg_compile_no_fit_compiles(tmp_path):
    def run(*words):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True, check=True)

    assert "compiling" in run("-c", "import bayesreg as br; br.Model([[0], [1]], [0, 1], br.Laplace(1)).map()").stderr
    built = run("-m", "bayesreg", "compile")
    assert "100%" in built.stderr and "Everything is compiled" in built.stderr
    assert "compiling" not in run("-c", EVERY_KIND_OF_FIT).stderr


def test_threads_that_first_use_a_class_at_once_share_its_one_table_of_methods():
    """A second table would be freed while an instance still pointed to it."""

    class Dot(Shape):
        def area(self, scale):
            return 0.0

    together = threading.Barrier(4)

    def make(_):
        together.wait()
        return Dot()

    with ThreadPoolExecutor(4) as pool:
        dots = list(pool.map(make, range(4)))
    assert {dot._words[0] for dot in dots} == {Dot()._words[0]}
