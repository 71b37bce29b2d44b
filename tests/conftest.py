import numpy as np
import pytest

pytest.register_assert_rewrite("tests.command_line", "tests.quadrature", "tests.reference")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
