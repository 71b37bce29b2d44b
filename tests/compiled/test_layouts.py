"""The assumptions of compiled code: about memory, and about what its cache's digest covers."""

import ast
import ctypes
import inspect
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import bayesreg
from bayesreg.compiled import Struct, layouts
from bayesreg.compiled.decorators import COMPILED_PACKAGES


@ctypes.CFUNCTYPE(None, *5 * [ctypes.c_void_p])
def cholesky_with_64_bit_integers(triangle, size, matrix, stride, info):
    ctypes.c_double.from_address(matrix).value **= 0.5
    ctypes.c_int64.from_address(info).value = 0


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("_word_bytes", lambda: 4, "needs a 64-bit Python, and this one has 32"),
        ("DATA_WORD", layouts.DATA_WORD - 1, "lays out its arrays"),
        ("SHAPE_WORD", layouts.SHAPE_WORD + 1, "lays out its arrays"),
        ("CHOLESKY_ADDRESS", ctypes.cast(cholesky_with_64_bit_integers, ctypes.c_void_p).value, "64-bit integers"),
    ],
    ids=["word", "data", "shape", "lapack"],
)
def test_another_layout_is_refused(name, value, message, monkeypatch):
    layouts.require_known_layouts.__wrapped__()
    monkeypatch.setattr(layouts, name, value)
    with pytest.raises(RuntimeError, match=message):
        layouts.require_known_layouts.__wrapped__()


def test_a_fit_without_the_compiler_is_refused():
    program = "import bayesreg as br; br.Model([[0], [1], [2]], [0, 2, 1], br.Laplace(0.1)).map()"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    run = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=False)
    assert run.stderr.splitlines()[-1].startswith("RuntimeError: NUMBA_DISABLE_JIT is set")


def compiled_parts(tree, module):
    for node in tree.body:
        if isinstance(node, ast.FunctionDef):
            if {"kernel", "inner", "inline", "intrinsic"} & set(map(ast.unparse, node.decorator_list)):
                yield node
        elif isinstance(node, ast.ClassDef) and issubclass(getattr(module, node.name), Struct):
            yield node


def test_the_digest_covers_every_module_that_compiled_code_reads_a_value_from():
    root, seen = Path(bayesreg.__file__).parent, set()
    for path in root.rglob("*.py"):
        if "bayesreg.compiled" not in (text := path.read_text(encoding="utf-8")) or path.stem.startswith("__"):
            continue
        name = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        tree, module = ast.parse(text), import_module(name)
        homes = {
            alias.asname or alias.name: node.module
            for node in tree.body
            if isinstance(node, ast.ImportFrom) and node.module.startswith("bayesreg")
            for alias in node.names
        }
        for part in compiled_parts(tree, module):
            used = {node.id for node in ast.walk(part) if isinstance(node, ast.Name)} & homes.keys()
            values = {each: getattr(module, each) for each in used}
            frozen = [
                k for k, v in values.items() if isinstance(v, int | float | tuple | np.ndarray) or inspect.ismodule(v)
            ]
            seen |= {name, *(f"{homes[each]}.{each}" for each in frozen)}
    assert "bayesreg.problem.likelihood.FLOOR" in seen
    assert {each for each in seen if each.split(".")[1] not in COMPILED_PACKAGES} == set()
