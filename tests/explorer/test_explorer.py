"""The explorer's frames against the solvers and quadrature, and its page in a browser."""

import html
import io
import itertools
import json
import re
from contextlib import redirect_stderr

import numpy as np
import pytest

import bayesreg as br
from bayesreg.cli import main
from bayesreg.explorer import Explorer
from bayesreg.explorer.frames import DRAWS, PRIORS, SHOWN_DRAWS, compute_frames
from bayesreg.explorer.scenes import CORRELATIONS, ROWS, made_up_scenes, regression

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
        return Explorer(compute_frames(made_up_scenes(), ["lasso", "ridge"])).html
    path = tmp_path_factory.mktemp("explorer") / "page.html"
    with redirect_stderr(said := io.StringIO()):
        assert main(["explore", "--out", str(path)]) == 0
    assert "Warning" not in said.getvalue()
    text = path.read_text(encoding="utf-8")
    assert [prior["key"] for prior in embedded(text)["priors"]] == list(PRIORS)
    return text


def embedded(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def frames(page):
    """Each one's prior, data and contents."""
    for series in embedded(page)["priors"]:
        for correlation, by_rows in zip(CORRELATIONS, series["frames"], strict=True):
            for rows, by_strength in zip(ROWS, by_rows, strict=True):
                for strength, frame in zip(series["strengths"], by_strength, strict=True):
                    yield PRIORS[series["key"]].at(strength), *regression(correlation, rows), frame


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
        for strength, density in zip(series["strengths"], series["densities"], strict=True):
            logs = PRIORS[series["key"]].at(strength).logpdf(np.outer(data["grid"], [1, 0]))
            np.testing.assert_allclose(density, np.exp(logs - logs.max()), atol=1e-3)
    angles = np.linspace(0, np.pi / 4, 13)
    for prior, X, y, frame in frames(page):
        mode = np.array(frame["mode"])
        scene = data["scenes"][CORRELATIONS.index(round(np.corrcoef(X.T)[0, 1], 6))][ROWS.index(y.size)]
        contour = scene["unpenalised"] + np.array(frame["radii"])[:, None] * scene["rays"]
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
    prior = embedded(page)["priors"][int(report["prior"])]
    assert report["shown"] == [f"{prior['strengths'][int(report['step'])]:g}", prior["penalty"]]


def test_every_panel_follows_the_controls_in_a_browser(visit, page, tmp_path):
    path = tmp_path / "visited.html"
    path.write_text(page.replace("<body>", "<body>" + WATCHER).replace("</body>", VISITOR + "</body>"), "utf-8")
    report = visit(path)
    lasso, ridge = (report["views"][PRIORS[key].name] for key in ("lasso", "ridge"))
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
    weak, strong = lasso
    assert "exactly 0" not in weak["mode"] + strong["mean"] + ridge[1]["mode"]
    assert "w₂ = exactly 0" in strong["mode"]
    assert report["back"] == strong["mode"]
    assert "between its corners" in weak["now"] and "meets a corner" in strong["now"]
    assert all("no corner" in view["now"] for view in ridge)
    assert "nearly copies" in report["lines"][0] and "fades" in report["lines"][1] and "fades" not in report["lines"][0]
    assert "both coefficients are exactly zero" in report["strongest"] and report["spread"] > 0.4


# It reads what the page shows, at every setting of the controls.
READER = """<pre id="report"></pre><script>
const texts = [], radios = (name) => document.querySelectorAll(`[name=${name}]`);
for (const p of radios("prior")) for (const c of radios("correlation")) for (const r of radios("rows")) {
  p.checked = c.checked = r.checked = true;
  for (let step = 0; step <= slider.max; step++) {
    slider.value = step;
    document.dispatchEvent(new Event("input"));
    texts.push(document.getElementById("now").textContent);
  }
}
const names = [...document.querySelectorAll("bdi")].map((each) => each.textContent);
const broken = document.querySelector(".panels").innerHTML.includes("NaN");
document.getElementById("report").textContent = JSON.stringify({ texts, names, broken });
</script>"""
NUMBER = r"(−?\d+(?:\.\d+|e-\d+)?)"


def about(text, value):
    """Whether the text shows this value, to its last digit."""
    number = float(text.replace("−", "-"))
    return abs(number - value) <= (0.5 * abs(number) if "e" in text else 5.01e-4 + 1e-3 * ("." not in text))


def moved_as_said(clause, before, after):
    verb, *numbers = re.fullmatch(
        rf"(stays|shrinks|grows|changes sign) (?:at|from) {NUMBER}(?: to {NUMBER})?", clause
    ).groups()
    truths = {
        "stays": abs(after - before) < 1e-3,
        "shrinks": abs(after) < abs(before) and after * before >= 0,
        "grows": abs(after) > abs(before) and after * before > 0,
        "changes sign": after * before < 0,
    }
    return truths[verb] and about(numbers[0], before) and about(numbers[1] or numbers[0], after)


def claims(data, prior, c, r, step):
    """For each sentence that the page may say, a test of it against the frame."""
    frame, start = prior["frames"][c][r][step], np.array(data["scenes"][c][r]["unpenalised"])
    mode, place = np.array(frame["mode"]), {"₁": 0, "₂": 1}
    gap, first_gap, size = np.ptp(mode), np.ptp(start), np.abs(mode)
    now, at_first = (np.linalg.norm(prior["frames"][c][k][step]["mode"] - start) for k in (r, 0))

    def held(numbers):
        return (
            about(numbers[0], now)
            and about(numbers[2], at_first)
            and numbers[1::2] == (str(data["rows"][r]), str(data["rows"][0]))
        )

    moves = rf": it moves the mode {NUMBER} with (\d+) rows, and {NUMBER} with (\d+)"
    return {
        "The penalty outweighs .* both coefficients are exactly zero at the mode": lambda: not mode.any(),
        "No draw is": lambda: not mode.any() and prior["corners"] != "none",
        "The contour meets a corner, so w(.) is exactly zero at the mode": lambda j: (
            mode[place[j]] == 0 != mode[1 - place[j]] and prior["corners"] == "axes"
        ),
        f"No draw is: its mean is {NUMBER}": lambda mean: about(mean, frame["mean"][size.argmin()]),
        "The ball has no corner, and neither coefficient is zero": lambda: mode.all() and prior["corners"] == "none",
        "The contour touches the ball between its corners, so neither .* zero": lambda: mode.all(),
        "The contour meets a corner": lambda: np.ptp(size) < 1e-6,
        "This ball's corners lie on the diagonals, so .* tie in size": lambda: prior["corners"] == "diagonals",
        "The contour touches a flat side, so only the larger coefficient, w(.), is charged": lambda j: (
            size[place[j]] > size[1 - place[j]] and prior["corners"] == "diagonals"
        ),
        "Against (least squares|maximum likelihood), w₁ (.*) and w₂ (.*)": lambda name, *clauses: (
            (name == "least squares") == data["quadratic"] and all(map(moved_as_said, clauses, start, mode))
        ),
        f"The columns are nearly copies, and the penalty (\\w+) their gap .. {NUMBER}": lambda verb, shown: (
            data["correlations"][c] >= 0.8
            and about(shown, gap)
            and {"narrows": gap < first_gap, "widens": gap > first_gap, "leaves": abs(gap - first_gap) < 1e-3}[verb]
        ),
        "The prior fades as rows arrive" + moves: lambda *numbers: now < at_first and held(numbers),
        "More rows have not yet weakened the prior" + moves: lambda *numbers: now > at_first - 1e-3 and held(numbers),
    }


def read_and_judge(visit, page, tmp_path):
    (path := tmp_path / "read.html").write_text(page.replace("</body>", READER + "</body>"), "utf-8")
    report, data = visit(path), embedded(page)
    settings = itertools.product(data["priors"], range(len(data["correlations"])), range(len(data["rows"])), range(17))
    for text, setting in zip(report["texts"], settings, strict=True):
        known = claims(data, *setting)
        for sentence in text.removesuffix(".").split(". "):
            verdicts = [
                test(*found.groups()) for form, test in known.items() if (found := re.fullmatch(form, sentence))
            ]
            assert verdicts == [True], (setting[0]["key"], setting[1:], sentence)
    assert not report["broken"]
    return report


def test_every_sentence_is_true_of_its_frame(visit, page, tmp_path):
    said = " ".join(read_and_judge(visit, page, tmp_path)["texts"])
    assert all(words in said for words in ("grows", "shrinks", "fades", "narrows", "leaves"))


# A frame of a given size stands in for the screen. It changes the settings, scrolls, and says what is then in view.
SCREEN = """<pre id="report"></pre>
<iframe src="inner.html#prior=ridge&rows=32&strength=9" width="{}" height="{}"></iframe>
<script>onmessage = (event) => (document.getElementById("report").textContent = event.data)</script>"""
DRAGGER = """<script>
const opened = [chosen("prior"), chosen("rows"), byId("value").textContent];
const box = (id) => byId(id).getBoundingClientRect();
byId("path").scrollIntoView({ block: "end" });
const views = [0, 5, 10, 16].map((step) => {
  slider.value = step;
  for (const kind of ["input", "change"]) slider.dispatchEvent(new Event(kind, { bubbles: true }));
  return [box("strength").top, box("now").bottom, box("region").top, box("path").bottom].map(Math.round);
});
const fits = document.documentElement.scrollWidth <= innerWidth;
parent.postMessage(JSON.stringify({ opened, views, fits, address: location.hash }), "*");
</script>"""


@pytest.mark.parametrize(("width", "height"), [(1366, 650), (375, 667)], ids=["laptop", "phone"])
def test_a_link_opens_its_settings_and_all_stays_in_view_while_the_slider_moves(visit, page, tmp_path, width, height):
    (tmp_path / "inner.html").write_text(page.replace("</body>", DRAGGER + "</body>"), "utf-8")
    (path := tmp_path / "screen.html").write_text(SCREEN.format(width, height))
    report = visit(path)
    assert report["opened"] == [1, 1, "9.5"] and report["fits"]
    assert report["address"] == "#prior=ridge&correlation=0.5&rows=32&strength=30"
    for slider, explanation, panels, end in report["views"]:
        assert 0 <= slider < explanation <= panels < end <= height + 1
        assert panels == report["views"][0][2]


@pytest.mark.parametrize("family", ["gaussian", pytest.param("binomial", marks=pytest.mark.slow)])
def test_a_user_s_own_columns(visit, tmp_path, rng, family):
    import pandas as pd
    import statsmodels.api as sm

    names = ["</script><b>$a$ & b", "weight"]
    X = pd.DataFrame(rng.normal(size=(150, 2)) @ [[1, 40], [0, 25]] + 3, columns=names).assign(other=rng.random(150))
    eta = 1.2 * X[names[0]] - 0.012 * X["weight"] - 3
    y = 50 * (eta + rng.normal(size=150)) if family == "gaussian" else 1.0 * (eta > rng.logistic(size=150))
    explorer = br.Model(X, y, family=family).explore(names)
    assert html.unescape(re.search('srcdoc="([^"]*)"', explorer._repr_html_())[1]) == explorer.html
    assert read_and_judge(visit, explorer.html, tmp_path)["names"] == names

    data, Z = embedded(explorer.html), X[names] / X[names].std(ddof=0) * (y.std(ddof=0) if family == "gaussian" else 1)
    law = sm.families.Gaussian() if family == "gaussian" else sm.families.Binomial()
    scene, lasso = data["scenes"][0][0], data["priors"][0]["frames"][0][0]
    np.testing.assert_allclose(scene["unpenalised"], sm.GLM(y, sm.add_constant(Z), law).fit().params[1:], atol=1e-5)
    assert [np.count_nonzero(lasso[k]["mode"]) for k in (0, -1)] == [2, 0]

    def deviance(coef):
        return sm.GLM(y, np.ones(150), law, offset=Z @ coef).fit().deviance

    least, frame = deviance(scene["unpenalised"]), lasso[8]
    for point in (scene["unpenalised"] + np.array(frame["radii"])[:, None] * scene["rays"])[::12]:
        assert deviance(point) - least == pytest.approx(deviance(frame["mode"]) - least, rel=0.05)


def test_columns_that_cannot_be_explored_are_refused(rng):
    X = rng.normal(size=(30, 3))
    model = br.Model(np.column_stack([X, 2 * X[:, 0]]), X[:, 1] + rng.normal(size=30))
    for columns, message in [(None, "name two"), ([1, 1], "name two"), ([0, 9], "below 4"), ([0, 3], "copies")]:
        with pytest.raises(ValueError, match=message):
            model.explore(columns)
    with pytest.raises(ValueError, match="explore"):
        br.Model(X, np.arange(30) % 3, family="multinomial").explore([0, 1])
