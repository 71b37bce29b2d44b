"""Every callable in the API reference has a full docstring, and its example prints what it says."""

import doctest
import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest
from matplotlib import pyplot

REFERENCE = (Path(__file__).parents[1] / "docs/api.md").read_text(encoding="utf-8")


INTERNAL = ".from_specification", ".from_dict", ".sum_over"  # They have no docstring, and so are not in the manual.


def documented():
    """Each callable that the reference shows, once. Results are returned, and so have no call of their own."""
    found = {}
    for entry, is_result, options in re.findall(r"^\.\. auto\w+:: ([\w.]+)(\(\))?\n(.*)", REFERENCE, re.MULTILINE):
        value = resolve_name(entry)
        if inspect.ismodule(value):
            found |= {getattr(value, name): name for name in value.__all__}
            continue
        if not is_result and not entry.endswith("Warning"):
            found[value] = value.__name__
        if listed := re.search(r":members: ?(.*)", options):
            for name in listed[1].split(", ") if listed[1] else dir(value):
                member = getattr(getattr(value, name, None), "__func__", getattr(value, name, None))
                if name[0] != "_" and inspect.isfunction(member) and member.__module__.startswith("bayesreg"):
                    found[member] = f"{value.__name__}.{name}"
    return [pytest.param(value, id=name) for value, name in found.items() if not name.endswith(INTERNAL)]


@pytest.mark.parametrize("value", documented())
def test_it_has_its_sections(value):
    text, signature = inspect.getdoc(value), inspect.signature(value)
    sections = re.findall(r"^(\w+)\n-{3,}$", text, re.MULTILINE)
    assert "Examples" in sections
    if not inspect.isclass(value):
        assert "Returns" in sections or signature.return_annotation is None
        names = [name for name in signature.parameters if name not in ("self", "cls")]
        assert "Parameters" in sections or not names
        assert [name for name in names if not re.search(rf"\b{name}\b", text)] == []


@pytest.mark.slow
@pytest.mark.usefixtures("in_tmp_path")
@pytest.mark.parametrize("value", documented())
def test_its_example_runs(value):
    pyplot.switch_backend("agg")
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(value), {}, value.__qualname__, None, 0)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    pyplot.close("all")
    assert result.attempted and not result.failed
