"""The explorer's frames against the solvers and quadrature, and its page in a browser."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import bayesreg as br
from bayesreg.cli import main
from bayesreg.explorer.frames import DRAWS, PRIORS, SHOWN_DRAWS, STRENGTHS, X, Y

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
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --virtual-time-budget=1000 --dump-dom"
)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    path = tmp_path_factory.mktemp("explorer") / "page.html"
    assert not main(["explore", "--out", str(path)])
    return path.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def data(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


@pytest.fixture
def chromium():
    found = shutil.which(os.environ.get("BAYESREG_CHROMIUM", "chromium"))
    if not found:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("needs chromium on PATH, or its path in BAYESREG_CHROMIUM")
    return [found, "--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else [found]


def test_page_is_small_and_refers_to_nothing(page):
    assert len(page.encode()) < 1_000_000
    assert not re.search(r"https?:|src=|href=|url\(|@import", page)


@pytest.mark.parametrize("name", PRIORS)
def test_frames_hold_the_mode_and_the_contours_through_it(data, name):
    frames = next(prior["frames"] for prior in data["priors"] if prior["name"] == name)
    for strength, frame in zip(STRENGTHS, frames, strict=True):
        prior = PRIORS[name][1](strength)
        mode = br.Model(X, Y, prior=prior, intercept=False, sigma=1).map().coef
        assert frame["mode"] == mode.tolist()
        contour = data["leastSquares"] + frame["radius"] * np.array(data["contour"])
        np.testing.assert_allclose(((contour @ X.T - Y) ** 2).sum(1), ((X @ mode - Y) ** 2).sum(), rtol=1e-3)
        edge = np.abs(frame["region"])  # Rounded to three places.
        assert (prior.penalty(np.maximum(edge - 1e-3, 0)) <= prior.penalty(mode)).all()
        assert (prior.penalty(edge + 1e-3) >= prior.penalty(mode)).all()


@pytest.mark.parametrize("name", PRIORS)
@pytest.mark.parametrize("step", [0, 14])
def test_means_and_clouds_agree_with_quadrature(data, name, step):
    frame = next(prior["frames"] for prior in data["priors"] if prior["name"] == name)[step]
    axis = np.linspace(-4, 4, 800)
    w = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    mass = np.exp(-((w @ X.T - Y) ** 2).sum(1) / 2 - PRIORS[name][1](STRENGTHS[step]).penalty(w))
    mean = np.average(w, axis=0, weights=mass)
    sd = np.sqrt(np.average((w - mean) ** 2, axis=0, weights=mass))
    assert (np.abs(frame["mean"] - mean) < 4 * sd / np.sqrt(DRAWS)).all()  # Four chains are worth at least one.
    assert (np.abs(np.mean(frame["draws"], axis=0) - mean) < 4 * sd / np.sqrt(SHOWN_DRAWS)).all()
    np.testing.assert_allclose(np.std(frame["draws"], axis=0), sd, rtol=0.3)


def test_every_panel_follows_the_controls_in_a_browser(chromium, page, tmp_path):
    path = tmp_path / "visited.html"
    path.write_text(page.replace("<body>", "<body>" + WATCHER).replace("</body>", VISITOR + "</body>"), "utf-8")
    command = [*chromium, *FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}", path.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    report = json.loads(html.unescape(re.search(r'<pre id="report">(.*?)</pre>', dom, re.DOTALL)[1]))
    assert report["errors"] == []
    assert list(report["views"]) == list(PRIORS)
    views = [view for pair in report["views"].values() for view in pair]
    for panel in ("region", "cloud", "path", "mean"):
        assert len({view[panel] for view in views}) == len(views)
    # Along one axis, the L-infinity prior is the Laplace.
    assert len({view["density"] for view in views}) == len(views) - 2
    assert all(weak["density"] != strong["density"] for weak, strong in report["views"].values())
    assert not any("NaN" in drawn for view in views for drawn in view.values())
    weak, strong = report["views"]["Laplace"]
    assert "exactly 0" not in weak["mode"] + strong["mean"] + report["views"]["Gaussian"][1]["mode"]
    assert "w₂ = exactly 0" in strong["mode"]
    assert report["back"] == strong["mode"]
