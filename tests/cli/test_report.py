"""The report in a browser, at a phone's width and a desktop's, with awkward names."""

import html
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.command_line import succeeds

SCRIPT, IMAGE, HEBREW = "<script>parent.ran=1</script>", '"><img src=absent.png>', "גיל המטופל (שנים)"
NUMBERS = [SCRIPT, "W" * 75, "a rather long name, as a survey's question would be " * 4, HEBREW, "$x_$"]
# A headless window cannot be as narrow as a phone, but a frame can.
HOST = """<!doctype html><meta charset="utf-8"><pre id="report"></pre>%s<script>
onload = () => {
  const views = [...document.querySelectorAll("iframe")].map(({ contentWindow: view, contentDocument: page }) => {
    const all = (selector) => [...page.querySelectorAll(selector)];
    const box = (element) => element.getBoundingClientRect();
    const width = page.documentElement.clientWidth, ticks = all("figure:first-of-type .tick").map(box);
    return {
      width: view.innerWidth,
      overflow: page.documentElement.scrollWidth - width,
      outside: all("body *:not(table *)").filter((each) => box(each).right > width || box(each).left < 0).length,
      active: all("script, link, a, iframe, object, form, img:not([src^='data:'])").length,
      fetched: view.performance.getEntriesByType("resource").length,
      names: all("bdi").map((each) => each.textContent),
      smallest: Math.min(...all("figure div, .tick").map((each) => parseFloat(view.getComputedStyle(each).fontSize))),
      crowded: ticks.some((tick, k) => k && tick.left < ticks[k - 1].right),
      images: all("img").map((each) => box(each).width / each.naturalWidth),
      dots: all("figure:first-of-type .dot").map((each) => box(each).x - box(each.parentNode.firstChild).x),
    };
  });
  document.getElementById("report").textContent = JSON.stringify({ ran: "ran" in window, views });
};
</script>"""


@pytest.mark.parametrize("flags", [(), pytest.param(("--mode-only",), marks=pytest.mark.slow)])
def test_awkward_names_stay_text_and_nothing_overflows(flags, visit, in_tmp_path, rng):
    frame = pd.DataFrame(rng.normal(size=(150, 5)), columns=NUMBERS)
    frame["=1+1"] = rng.choice([IMAGE, "a=b", "M" * 200], 150)
    target = "<h1>" + "y" * 70
    frame[target] = 1e4 * (frame[NUMBERS] @ [9, -7, 5, -3, 2] + frame[NUMBERS[1]] ** 2 + rng.normal(size=150))
    frame.to_csv("<b>.csv", index=False)
    succeeds("fit", "<b>.csv", "--target", target, "--out", "out", "--reference", "=1+1=a=b", *flags)
    assert set(pd.read_csv("out/effects.csv")["effect"]) >= {f"'=1+1[{IMAGE}]", SCRIPT}

    page = html.escape(Path("out/report.html").read_text(encoding="utf-8"))
    frames = "".join(f'<iframe width="{width}" height="800" srcdoc="{page}"></iframe>' for width in (390, 1280))
    Path("host.html").write_text(HOST % frames, encoding="utf-8")
    found = visit(Path("host.html").resolve())
    assert not found["ran"] and [view["width"] for view in found["views"]] == [390, 1280]
    for view in found["views"]:
        assert view["overflow"] == view["outside"] == view["active"] == view["fetched"] == 0
        assert {SCRIPT, IMAGE, HEBREW, NUMBERS[1], "$x_$", "=1+1", "a=b", target, "<b>.csv"} <= set(view["names"])
        assert view["smallest"] >= 12 and not view["crowded"]
        assert len(view["images"]) == (0 if flags else 5) and all(0.48 < scale < 1 for scale in view["images"])
        assert np.sign(view["dots"][:5]).tolist() == [1, -1, 1, -1, 1]  # Largest first, each on its side of zero.
