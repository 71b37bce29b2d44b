"""The examples in the README and the manual run as typed, and the API reference is complete."""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest
from matplotlib import pyplot

import bayesreg as br

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").rglob("*.md"))
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def run_examples(page):
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        padding = "\n" * text.count("\n", 0, example.start(1))  # A traceback then gives the page's own line.
        exec(compile(padding + example[1], str(page), "exec"), names)
    return names


def test_readme_does_what_its_comments_say(capsys):
    names = run_examples(ROOT / "README.md")
    assert isinstance(names["mode"].prior, br.Laplace) and not names["mode"].prior.is_learned
    assert "species[Gentoo]" in capsys.readouterr().out
    assert "sex[female] vs male" in [label.get_text() for label in pyplot.gca().get_yticklabels()]
    assert names["post"].check().problems == []


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.relative_to(ROOT).as_posix(), marks=pytest.mark.slow)
        for page in PAGES
        if EXAMPLE.search(page.read_text(encoding="utf-8"))
    ],
)
def test_examples_run(page):
    assert run_examples(page).keys() - {"__name__", "__builtins__"}


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.relative_to(ROOT).as_posix())
def test_no_example_is_fenced_so_as_to_escape_the_run(page):
    text = page.read_text(encoding="utf-8")
    assert len(re.findall(r"(?:```|~~~) *py", text, re.IGNORECASE)) == len(EXAMPLE.findall(text))


def test_the_readme_s_links_lead_to_files():
    """Sphinx checks those of the manual, and that every page is in its navigation."""
    links = re.findall(r"\]\((?!http)([^)#]+)", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert links and [link for link in links if not (ROOT / link).exists()] == []


def test_reference_misses_no_public_name():
    entries = re.findall(r"^\.\. auto\w+:: ([\w.]+)", (ROOT / "docs/api.md").read_text(encoding="utf-8"), re.MULTILINE)
    documented = list(map(resolve_name, entries))
    documented += [getattr(value, name) for value in documented for name in getattr(value, "__all__", ())]
    public = [getattr(br, name) for name in br.__all__]
    for module in (br.plots, br.serving, br.estimators):
        own = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        public += [getattr(module, name) for name in getattr(module, "__all__", own) if not name.startswith("_")]
    public += [getattr(br.families, name) for name in br.families.__all__ if name != "Family"]
    assert [value for value in public if value not in documented] == []
    assert [value for value in documented if not inspect.getdoc(value)] == []
