"""Imports run one way, and what they need is declared."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import bayesreg

ROOT = Path(bayesreg.__file__).parent
LAYERS = [
    {"alerts", "alignment", "arguments", "labels", "files", "front_end", "limits", "memory"},
    {"compiled"},
    {"core"},
    {"priors", "families", "matrices"},
    {"inputs"},
    {"problem"},
    {"optimize", "sampling", "approximate", "pymc"},
    {"analysis", "selection", "plots", "storage", "serving"},
    {"results"},
    {"model"},
    {"estimators", "explorer", "cli", "__main__"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def imports():
    """(importing file, its top-level part, imported module), wherever in the file the import stands."""
    for path in ROOT.rglob("*.py"):
        relative = path.relative_to(ROOT)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    module = alias.name if isinstance(node, ast.Import) else f"{node.module}.{alias.name}"
                    yield relative.as_posix(), relative.parts[0].removesuffix(".py"), module.split(".")


def test_no_layer_imports_a_later_one():
    upward = {
        (file, module[1])
        for file, part, module in imports()
        if module[0] == "bayesreg" and module[1:] and part != "__init__" and DEPTH.get(module[1], 0) > DEPTH[part]
    }
    assert upward == {("priors/base.py", "pymc")}  # prior.to_pymc, on first use.


def test_only_one_package_imports_pymc():
    assert {part for _, part, module in imports() if module[0] in ("pymc", "pytensor", "nutpie")} == {"pymc"}


def test_every_library_that_is_imported_is_declared():
    def plain(requirement):
        return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras, providers = project["optional-dependencies"], packages_distributions()
    declared = set(map(plain, project["dependencies"] + extras["dask"] + extras["nutpie"]))
    libraries = {module[0] for _, _, module in imports()} - sys.stdlib_module_names - {"bayesreg"}

    assert "numpy" in libraries
    assert not {name for name in libraries if declared.isdisjoint(map(plain, providers.get(name, [name])))}
