"""Imports run one way, what they need is declared, and what has an underscore stays in its module."""

import ast
import re
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from pathlib import Path

import bayesreg
import bayesreg.families
import bayesreg.priors
from bayesreg.core.registry import FAMILIES, PRIORS
from bayesreg.responses import Response

ROOT = Path(bayesreg.__file__).parent
LAYERS = [
    {"alerts", "guards", "messages"},
    {"compiled", "rendering"},
    {"core", "responses"},
    {"priors", "families", "matrices"},
    {"inputs"},
    {"problem"},
    {"optimize", "sampling", "approximate", "pymc"},
    {"records"},
    {"analysis", "serving"},
    {"plots", "storage", "partitioned"},
    {"results", "fitting"},
    {"explorer"},
    {"model"},
    {"report"},
    {"estimators", "cli", "__main__"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
# Of NamedTuple, sys and argparse, which have no other names for them.
STANDARD_UNDERSCORES = {"_replace", "_fields", "_asdict", "_make", "_getframe", "_ActionsContainer", "_ArgumentGroup"}


def imports():
    """(importing file, its top-level part, imported module), wherever in the file the import stands.

    Names that are imported for annotations alone do not count: so an analysis can say that it takes a Posterior.
    """
    for path in ROOT.rglob("*.py"):
        relative = path.relative_to(ROOT)
        tree = ast.parse(path.read_text(encoding="utf-8"))
        tree.body = [node for node in tree.body if not ast.unparse(node).startswith("if TYPE_CHECKING:")]
        for node in ast.walk(tree):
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
    assert not upward


def test_only_a_prior_s_export_reaches_a_later_layer_at_run_time():
    def late(path):
        return set(re.findall(r'import_module\("bayesreg\.(\w+)', path.read_text(encoding="utf-8")))

    assert {(path.name, name) for path in ROOT.rglob("*.py") for name in late(path)} == {("base.py", "pymc")}


def test_no_files_import_each_other_in_a_circle():
    def file_of(module):
        """The longest start of the dotted name that is a file."""
        starts = ("/".join(module[1:end]) for end in range(len(module), 1, -1))
        files = (name for start in starts for name in (f"{start}.py", f"{start}/__init__.py"))
        return next((name for name in files if name in sources), "__init__.py")

    sources = {path.relative_to(ROOT).as_posix() for path in ROOT.rglob("*.py")}
    graph = TopologicalSorter()
    for file, _, module in imports():
        # The one exception: a posterior's update makes another posterior.
        if module[0] == "bayesreg" and (file, file_of(module)) != ("results/posterior.py", "fitting/updating.py"):
            graph.add(file, file_of(module))
    order = list(graph.static_order())  # Its CycleError names the files.
    assert order.index("results/mode.py") < order.index("fitting/modes.py") < order.index("model.py")


def foreign_underscores(source):
    """The underscored attributes that are read from anything but self, cls or the source's own classes."""
    nodes = list(ast.walk(ast.parse(source)))
    members = [node for owner in nodes if isinstance(owner, ast.ClassDef) for node in owner.body]
    own = {node.name for node in members if isinstance(node, ast.FunctionDef)}
    own |= {ast.unparse(node.target) for node in members if isinstance(node, ast.AnnAssign)}
    own |= {ast.unparse(node.targets[0]) for node in members if isinstance(node, ast.Assign)}
    read = set()
    for node in nodes:
        if isinstance(node, ast.Attribute) and re.match("_(?!_)", node.attr):
            if ast.unparse(node.value) not in ("self", "cls", "super()"):
                read.add(node.attr)
            elif isinstance(node.ctx, ast.Store):
                own.add(node.attr)
    return read - own - STANDARD_UNDERSCORES


def test_a_foreign_underscore_is_told_from_a_modules_own():
    source = "class A:\n def _a(self, other): self._b = other._a, other._b, other._c, self._d, self.e._f, other._fields"
    assert foreign_underscores(source) == {"_c", "_f"}


def test_no_file_reads_another_modules_underscored_attribute():
    assert not {
        (path.relative_to(ROOT).as_posix(), name)
        for path in ROOT.rglob("*.py")
        if path.relative_to(ROOT).parts[0] != "compiled"  # It extends numba, partly through such names.
        for name in foreign_underscores(path.read_text(encoding="utf-8"))
    }


def test_no_code_outside_the_priors_asks_for_a_prior_s_class():
    """Among the families, Gaussian is a family."""
    names = {each.__name__ for each in PRIORS.values()}
    asked = set()
    for path in (path for path in ROOT.rglob("*.py") if path.parent.name not in ("priors", "families")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance":
                asked |= {(path.name, name) for name in names & set(re.findall(r"\w+", ast.unparse(node.args[1])))}
    assert asked == {("specification.py", "Gaussian")}  # The check of the argument intercept_prior.


def kind_tests(source):
    """Comparisons of a family's name, link or response with a particular one, and tests of their classes."""
    kinds = {each.__name__ for each in (*FAMILIES.values(), *subclasses(Response))} - {"Gaussian", "Gamma"}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare):
            sides = [ast.unparse(side) for side in (node.left, *node.comparators)]
            of_family = any(re.search(r"family(\.name|\.link(\.name)?|\.response(_type)?)?$", side) for side in sides)
            names = {word for side in sides for word in re.findall(r"\w+", side) if not re.search("family", side)}
            if of_family and names & {
                *FAMILIES,
                *kinds,
                "IDENTITY",
                "LOG",
                "LOGIT",
                "SOFTMAX",
                "identity",
                "log",
                "logit",
            }:
                yield ast.unparse(node)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "issubclass"):
            asked = ast.unparse(node.args[1])
            if kinds & set(re.findall(r"\w+", asked)) or "families." in asked:
                yield ast.unparse(node)


def subclasses(cls):
    return [each for child in cls.__subclasses__() for each in (child, *subclasses(child))]


def test_a_branch_on_a_family_s_kind_is_told_from_a_question_about_what_it_offers():
    branches = ["family.name == 'cox'", "x.family.link is LOG", "family in ('poisson',)", "isinstance(y, Proportion)"]
    questions = ["family.link.is_exponential", "family.name == earlier.family", "family is None"]
    assert list(kind_tests("\n".join(branches + questions))) == branches


def test_no_code_outside_the_families_asks_for_a_family_s_kind():
    # Its argument "family" is glmnet's, whose conventions differ between them.
    others = (
        path
        for path in ROOT.rglob("*.py")
        if path.parent.name not in ("families", "responses") and path.name != "conventions.py"
    )
    assert not {(path.name, test) for path in others for test in kind_tests(path.read_text(encoding="utf-8"))}


def test_dask_is_imported_only_by_its_own_package_its_interface_and_the_reader_of_folders():
    outside = {
        file for file, part, module in imports() if module[0] in ("dask", "distributed") and part != "partitioned"
    }
    assert outside <= {"cli/folder.py", "inputs/rows.py"}


def test_only_one_package_imports_pymc():
    assert {part for _, part, module in imports() if module[0] in ("pymc", "pytensor", "nutpie")} == {"pymc"}


def test_every_library_that_is_imported_is_declared():
    def plain(requirement):
        return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras, providers = project["optional-dependencies"], packages_distributions()
    declared = set(map(plain, project["dependencies"] + extras["dask"] + extras["nutpie"]))
    # IPython is imported only from within its own kernel.
    libraries = {module[0] for _, _, module in imports()} - sys.stdlib_module_names - {"bayesreg", "IPython"}

    assert "numpy" in libraries
    assert not {name for name in libraries if declared.isdisjoint(map(plain, providers.get(name, [name])))}
