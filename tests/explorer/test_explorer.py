"""The explorer's frames against the solvers and quadrature, and its page in a browser."""

import io
import json
import re
from contextlib import redirect_stderr

import numpy as np
import pytest

from bayesreg.cli import main
from bayesreg.explorer import render
from bayesreg.explorer.frames import (
    CORRELATIONS,
    DRAWS,
    PRIORS,
    ROWS,
    SHOWN_DRAWS,
    STRENGTHS,
    compute_frames,
    regression,
)

WATCHER = """<script>
const errors = [];
addEventListener("error", (event) => errors.push(event.message));
addEventListener("securitypolicyviolation", (event) => errors.push(event.blockedURI));
</script>"""
VISITOR = """<pre id="report"></pre><script>
const views = {};
for (const radio of document.querySelectorAll("[name=prior]")) {
  radio.click();
  views[radio.parentNode.textContent.trim()] = [2, 11].map((step) => {
    const input = document.getElementById("strength");
    input.value = step;
    input.dispatchEvent(new Event("input", { bubbles: true }));
    const ids = ["density", "region", "cloud", "path", "mode", "mean", "now"];
    return Object.fromEntries(ids.map((id) => [id, document.getElementById(id).innerHTML]));
  });
}
document.querySelector("[name=prior]").click();
const back = document.getElementById("mode").innerHTML;
const lines = ["correlation", "rows"].map((name) => {
  document.querySelectorAll(`[name=${name}]`)[2].click();
  return document.getElementById("now").textContent;
});
document.querySelector("[name=rows]").click();
document.getElementById("strength").value = 99;
document.dispatchEvent(new Event("input"));
const strongest = document.getElementById("now").textContent;
const dots = [...document.querySelectorAll("#cloud .draw")].map((dot) => dot.getBoundingClientRect().x);
const spread = (Math.max(...dots) - Math.min(...dots)) / document.getElementById("cloud").getBoundingClientRect().width;
const report = { errors, views, back, lines, strongest, spread };
setTimeout(() => (document.getElementById("report").textContent = JSON.stringify(report)), 100);
</script>"""
# In a frame, because a headless browser never prints a page that it has gone back to.
FRAME = """<pre id="report"></pre><iframe src="left.html" width="900" height="900"></iframe>
<script>onmessage = (event) => (document.getElementById("report").textContent = event.data)</script>"""
LEAVER = """<script>
addEventListener("pageshow", () => setTimeout(() => {
  const input = document.getElementById("strength");
  if (history.state) {
    const prior = document.querySelector("[name=prior]:checked").value;
    const shown = ["value", "penalty"].map((id) => document.getElementById(id).textContent);
    parent.postMessage(JSON.stringify({ prior, step: input.value, shown }), "*");
    return;
  }
  input.value = 14;
  document.querySelectorAll("[name=prior]")[1].click();
  history.replaceState("left", "");
  location.assign("away.html");
}, 50));
</script>"""


@pytest.fixture(scope="module", params=["two priors", pytest.param("the command", marks=pytest.mark.slow)])
def page(request, tmp_path_factory):
    if request.param == "two priors":
        return render(compute_frames(["Laplace", "Gaussian"]))
    path = tmp_path_factory.mktemp("explorer") / "page.html"
    with redirect_stderr(said := io.StringIO()):
        assert main(["explore", "--out", str(path)]) == 0
    assert "Warning" not in said.getvalue()
    text = path.read_text(encoding="utf-8")
    assert [prior["name"] for prior in embedded(text)["priors"]] == list(PRIORS)
    return text


def embedded(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def frames(page):
    """Each one's prior, data and contents."""
    for series in embedded(page)["priors"]:
        for correlation, by_rows in zip(CORRELATIONS, series["frames"], strict=True):
            for rows, by_strength in zip(ROWS, by_rows, strict=True):
                for strength, frame in zip(STRENGTHS, by_strength, strict=True):
                    yield PRIORS[series["name"]][2](strength), *regression(correlation, rows), frame


def loss(X, y, w):
    return (np.sum(w @ (X.T @ X) * w, axis=-1) + y @ y) / 2 - w @ (X.T @ y)


@pytest.mark.parametrize("correlation", CORRELATIONS)
def test_the_data_are_as_the_page_says(correlation):
    X, y = regression(correlation, ROWS[0])
    coef, squares, *_ = np.linalg.lstsq(X, y)
    np.testing.assert_allclose(
        [*coef, squares[0] / y.size, np.corrcoef(X.T)[0, 1]], [1.5, 0.5, 1, correlation], atol=1e-12
    )


@pytest.mark.parametrize("out", ["", "absent/page.html"])
def test_a_path_that_cannot_be_written_is_refused_before_any_work(out, tmp_path, capsys):
    assert main(["explore", "--out", str(tmp_path / out)]) == 1
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "--out" in printed.err


def test_page_is_small_and_refers_to_nothing(page):
    assert len(page.encode()) < 1_000_000
    assert not re.search(r"https?:|src=|href=|url\(|@import", page)


def test_frames_hold_the_prior_the_mode_and_the_contours_through_it(page):
    data = embedded(page)
    for series in data["priors"]:
        for strength, density in zip(STRENGTHS, series["densities"], strict=True):
            logs = PRIORS[series["name"]][2](strength).logpdf(np.outer(data["grid"], [1, 0]))
            np.testing.assert_allclose(density, np.exp(logs - logs.max()), atol=1e-3)
    angles = np.linspace(0, np.pi / 4, 13)
    for prior, X, y, frame in frames(page):
        mode = np.array(frame["mode"])
        unit = data["contours"][CORRELATIONS.index(round(np.corrcoef(X.T)[0, 1], 6))]
        contour = data["leastSquares"] + frame["radius"] * np.array(unit)
        np.testing.assert_allclose(loss(X, y, contour), loss(X, y, mode), rtol=1e-3)
        radii, directions = np.array(frame["region"])[:, None], np.column_stack([np.cos(angles), np.sin(angles)])
        assert (prior.penalty(np.maximum(radii - 1e-3, 0) * directions) <= prior.penalty(mode)).all()
        assert (prior.penalty((radii + 1e-3) * directions) >= prior.penalty(mode)).all()


def test_modes_means_and_clouds_agree_with_quadrature(page):
    knots = np.linspace(-1, 1, 301)
    axis, widths = 5 * knots**3, knots**2  # Densest at zero, where a strong prior puts its mass.
    w = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    areas = np.outer(widths, widths).ravel()
    for prior, X, y, frame in list(frames(page))[::5]:
        objective, mode = loss(X, y, w) + prior.penalty(w), np.array(frame["mode"])
        assert loss(X, y, mode) + prior.penalty(mode) <= objective.min() + 1e-9, prior  # Global, for L0.5 too.
        mass = areas * np.exp(objective.min() - objective)
        mean = np.average(w, axis=0, weights=mass)
        sd = np.sqrt(np.average((w - mean) ** 2, axis=0, weights=mass))
        # Four chains are worth at least one of independent draws, except between L0.5's peaks.
        effective = 1000 if getattr(prior, "power", 1) < 1 else DRAWS
        assert (np.abs(frame["mean"] - mean) < 4 * sd / np.sqrt(effective)).all(), prior
        draws = frame["window"][:2] + frame["window"][2] * np.reshape(frame["draws"], (-1, 2)) / 100
        assert (np.abs(draws.mean(axis=0) - mean) < 4 * sd / np.sqrt(SHOWN_DRAWS)).all(), prior
        squares = (w - mean) ** 2
        error = np.sqrt(np.average((squares - sd**2) ** 2, axis=0, weights=mass) / SHOWN_DRAWS)
        assert (np.abs(np.mean((draws - mean) ** 2, axis=0) - sd**2) < 5 * error).all(), prior


def test_controls_and_panels_agree_after_going_back(visit, page, tmp_path):
    (tmp_path / "away.html").write_text("<script>onload = () => setTimeout(() => history.back(), 50)</script>")
    (tmp_path / "left.html").write_text(page.replace("</body>", LEAVER + "</body>"), "utf-8")
    (path := tmp_path / "frame.html").write_text(FRAME)
    report = visit(path)
    penalty = embedded(page)["priors"][int(report["prior"])]["penalty"]
    assert report["shown"] == [f"{STRENGTHS[int(report['step'])]:g}", penalty]


def test_every_panel_follows_the_controls_in_a_browser(visit, page, tmp_path):
    path = tmp_path / "visited.html"
    path.write_text(page.replace("<body>", "<body>" + WATCHER).replace("</body>", VISITOR + "</body>"), "utf-8")
    report = visit(path)
    assert report["errors"] == []
    assert list(report["views"]) == [prior["name"] for prior in embedded(page)["priors"]]
    views = [view for pair in report["views"].values() for view in pair]
    for panel in ("region", "cloud", "path", "mean"):
        assert len({view[panel] for view in views}) == len(views)
    # Along one axis, the L-infinity prior is the Laplace.
    densities = [view["density"] for name, pair in report["views"].items() if name != "L-infinity" for view in pair]
    assert len(set(densities)) == len(densities)
    assert all(weak["density"] != strong["density"] for weak, strong in report["views"].values())
    assert not any("NaN" in drawn for view in views for drawn in view.values())
    weak, strong = report["views"]["Laplace"]
    assert "exactly 0" not in weak["mode"] + strong["mean"] + report["views"]["Gaussian"][1]["mode"]
    assert "w₂ = exactly 0" in strong["mode"]
    assert report["back"] == strong["mode"]
    assert "between its corners" in weak["now"] and "met a corner" in strong["now"]
    assert all("no corner" in view["now"] for view in report["views"]["Gaussian"])
    assert "nearly copies" in report["lines"][0] and "fades" in report["lines"][1] and "fades" not in report["lines"][0]
    assert "The mode is zero, but no draw is" in report["strongest"] and report["spread"] > 0.4
