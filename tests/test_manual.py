"""The manual that `make docs` built, opened from disk in a browser."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

SITE = Path(__file__).parents[1] / "site"
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not (SITE / "index.html").exists() and not os.environ.get("BAYESREG_REQUIRE_BROWSER"), reason="run `make docs`"
    ),
]
PAGES = [path for path in sorted(SITE.rglob("*.html")) if "_static" not in path.parts]


@pytest.fixture
def shown(browser):
    """A page's elements, once its scripts have run."""

    def open_page(address):
        command = [*browser, f"{SITE.as_uri()}/{address}"]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout

    return open_page


def test_search_finds_pages_and_names(shown):
    results = re.search(r'id="search-results"(.*?)</ul>', shown("search.html?q=horseshoe"), re.DOTALL)[1]
    assert "bayesreg.Horseshoe" in results and 'href="priors.html' in results


@pytest.mark.parametrize(
    "address", ["maths.html", "api.html", "reference/priors.html", "notebooks/lesson_01_penalty_is_prior.html"]
)
def test_all_the_maths_is_typeset(shown, address):
    page = shown(address)
    article = re.sub(r"<script.*?</script>", "", page.split("<article")[1], flags=re.DOTALL)
    assert article.count("<mjx-container") == len(re.findall(r'class="math ', article)) >= 8
    assert "<mjx-merror" not in article


def test_a_random_effect_in_a_table_has_no_backslash(shown):
    text = re.sub(r"<[^>]+>", "", shown("priors.html").split("<article")[1])
    assert "(1 | g)" in text and "\\|" not in text


def test_no_page_loads_anything_from_a_network():
    assert len(PAGES) > 40
    for page in PAGES:
        assert not re.findall(r'<(?:script|link|img|iframe)[^>]*(?:src|href)="(?:https?:)?//', page.read_text("utf-8"))


def test_the_explorer_and_the_notebooks_are_there(shown):
    assert "w₂ = exactly 0" in shown("_static/explorer.html#prior=lasso&correlation=0&strength=5.3")
    assert 'src="_static/explorer.html"' in (SITE / "explorer.html").read_text("utf-8")
    for page in SITE.glob("notebooks/*.html"):
        link = re.search(r'href="([^"]*\.ipynb)" download', page.read_text("utf-8"))[1]
        assert json.loads((page.parent / link).read_text("utf-8"))["cells"][0]["cell_type"] == "markdown"


PHONE = """<pre id="report"></pre><script>
const widths = {};
onmessage = (event) => {
  widths[event.data.name] = event.data.width;
  document.getElementById("report").textContent = JSON.stringify(widths);
};
</script>"""
MEASURE = """<script>addEventListener("load", () => setTimeout(() =>
parent.postMessage({name: "NAME", width: document.documentElement.scrollWidth}, "*"), 500))</script></body>"""


def test_pages_fit_a_phone(visit, tmp_path):
    names = ["index.html", "priors.html", "maths.html", "api.html", "notebooks/lesson_01_penalty_is_prior.html"]
    for k, name in enumerate(names):
        text = (SITE / name).read_text("utf-8").replace("<head>", f'<head><base href="{(SITE / name).as_uri()}">')
        (tmp_path / f"{k}.html").write_text(text.replace("</body>", MEASURE.replace("NAME", name)), "utf-8")
    frames = "".join(f'<iframe src="{k}.html" width="375" height="667"></iframe>' for k in range(len(names)))
    (tmp_path / "phone.html").write_text(PHONE + frames)
    widths = visit(tmp_path / "phone.html")
    assert set(widths) == set(names) and max(widths.values()) <= 375, widths
