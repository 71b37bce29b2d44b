"""The explorer's frames against the solvers and quadrature, and its page in a browser."""

import json
import re

import numpy as np
import pytest

import bayesreg as br
from bayesreg.cli import main
from bayesreg.explorer import render
from bayesreg.explorer.frames import DRAWS, PRIORS, SHOWN_DRAWS, STRENGTHS, X, Y, compute_frames

WATCHER = """<script>
const errors = [];
addEventListener("error", (event) => errors.push(event.message));
addEventListener("securitypolicyviolation", (event) => errors.push(event.blockedURI));
</script>"""
VISITOR = """<pre id="report"></pre><script>
const views = {};
for (const radio of document.querySelectorAll("[name=prior]")) {
  radio.click();
  views[radio.parentNode.textContent.trim()] = [4, 16].map((step) => {
    const input = document.getElementById("strength");
    input.value = step;
    input.dispatchEvent(new Event("input", { bubbles: true }));
    const ids = ["density", "region", "cloud", "path", "mode", "mean"];
    return Object.fromEntries(ids.map((id) => [id, document.getElementById(id).innerHTML]));
  });
}
document.querySelector("[name=prior]").click();
const back = document.getElementById("mode").innerHTML;
setTimeout(() => (document.getElementById("report").textContent = JSON.stringify({ errors, views, back })), 100);
</script>"""


@pytest.fixture(scope="module", params=["two priors", pytest.param("the command", marks=pytest.mark.slow)])
def page(request, tmp_path_factory):
    if request.param == "two priors":
        return render(compute_frames(["Laplace", "Gaussian"]))
    path = tmp_path_factory.mktemp("explorer") / "page.html"
    assert main(["explore", "--out", str(path)]) == 0
    text = path.read_text(encoding="utf-8")
    assert [prior["name"] for prior in embedded(text)["priors"]] == list(PRIORS)
    return text


def embedded(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def frames(page):
    for series in embedded(page)["priors"]:
        for strength, frame in zip(STRENGTHS, series["frames"], strict=True):
            yield PRIORS[series["name"]][1](strength), frame


def loss(w):
    return ((w @ X.T - Y) ** 2).sum(-1) / 2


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
    along_first_axis = np.outer(data["grid"], [1, 0])
    for prior, frame in frames(page):
        np.testing.assert_allclose(frame["density"], np.exp(-prior.penalty(along_first_axis)), atol=1e-3)
        mode = br.Model(X, Y, prior=prior, intercept=False, sigma=1).map().coef
        assert frame["mode"] == mode.tolist()
        contour = data["leastSquares"] + frame["radius"] * np.array(data["contour"])
        np.testing.assert_allclose(loss(contour), loss(mode), rtol=1e-3)
        edge = np.abs(frame["region"])  # Rounded to three places.
        assert (prior.penalty(np.maximum(edge - 1e-3, 0)) <= prior.penalty(mode)).all()
        assert (prior.penalty(edge + 1e-3) >= prior.penalty(mode)).all()


def test_modes_means_and_clouds_agree_with_quadrature(page):
    knots = np.linspace(-1, 1, 401)
    axis, widths = 4 * knots**3, knots**2  # Densest at zero, where a strong prior puts its mass.
    w = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    areas, losses = np.outer(widths, widths).ravel(), loss(w)
    for prior, frame in frames(page):
        objective, mode = losses + prior.penalty(w), np.array(frame["mode"])
        assert loss(mode) + prior.penalty(mode) <= objective.min() + 1e-9, prior  # Global, for L0.5 too.
        mass = areas * np.exp(-objective)
        mean = np.average(w, axis=0, weights=mass)
        sd = np.sqrt(np.average((w - mean) ** 2, axis=0, weights=mass))
        # Four chains are worth at least one of independent draws, except between L0.5's two peaks.
        effective = DRAWS / 10 if getattr(prior, "power", 1) < 1 else DRAWS
        assert (np.abs(frame["mean"] - mean) < 4 * sd / np.sqrt(effective)).all(), prior
        assert (np.abs(np.mean(frame["draws"], axis=0) - mean) < 4 * sd / np.sqrt(SHOWN_DRAWS)).all(), prior
        squares = (w - mean) ** 2
        error = np.sqrt(np.average((squares - sd**2) ** 2, axis=0, weights=mass) / SHOWN_DRAWS)
        assert (np.abs(np.mean((frame["draws"] - mean) ** 2, axis=0) - sd**2) < 5 * error).all(), prior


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
