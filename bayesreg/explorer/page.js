"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("frames").textContent);
const slider = byId("strength");
const [LEFT, TOP, SIDE] = [44, 8, 246]; // The plotting square within each 300 by 300 panel.

function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// Clear a panel, draw its axes, and return functions that draw in the data's units.
function panel(id, x, y) {
  const svg = byId(id);
  svg.replaceChildren();
  const share = ({ range: [low, high], scale = Number }, v) => (scale(v) - scale(low)) / (scale(high) - scale(low));
  const place = ([a, b]) => [SIDE * share(x, a), SIDE * (1 - share(y, b))];
  for (const tick of x.ticks) add(svg, "text", { x: LEFT + SIDE * share(x, tick), y: TOP + SIDE + 14 }, tick);
  for (const tick of y.ticks) add(svg, "text", { x: LEFT - 22, y: TOP + SIDE * (1 - share(y, tick)) }, tick);
  add(svg, "text", { x: LEFT + SIDE / 2, y: 289 }, x.label);
  add(svg, "text", { x: LEFT + 18, y: TOP + 14 }, y.label);
  const area = add(svg, "svg", { x: LEFT, y: TOP, width: SIDE, height: SIDE }); // It clips what is drawn in it.
  add(area, "rect", { width: SIDE, height: SIDE, fill: "none", class: "guide" });
  const shape = (tag) => (points, kind) => add(area, tag, { points: points.map(place).join(" "), class: kind });
  const marker = (tag, attributes) => (point) => add(area, tag, { ...attributes, transform: `translate(${place(point)})` });
  const plot = {
    line: shape("polyline"),
    outline: shape("polygon"),
    draw: marker("circle", { r: 2.6, class: "draw" }),
    mean: marker("circle", { r: 9, class: "mean" }),
    mode: marker("path", { d: "M-7 0L0 7L7 0L0-7Z", class: "mode" }),
    openMode: marker("path", { d: "M-8 0L0 8L8 0L0-8Z", class: "open-mode" }),
    cross: marker("path", { d: "M-5 0H5M0-5V5", class: "reference" }),
    label: (point, text) => (marker("text", { dy: -20, dx: 16 })(point).textContent = text),
  };
  plot.line(x.range.map((a) => [a, 0]), "guide");
  if (x.scale === undefined) plot.line(y.range.map((b) => [0, b]), "guide");
  return plot;
}

// An axis with up to five ticks, at round numbers.
function axis(low, high, label) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 4.7));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power > (high - low) / 4.7);
  const steps = [0, 1, 2, 3, 4].map((k) => Number(((Math.ceil(low / step) + k) * step).toPrecision(6)));
  return { range: [low, high], ticks: steps.filter((tick) => tick <= high), label };
}

// The plane of the two coefficients, with one scale on both axes so that shapes are true.
function plane(id, [left, bottom], side) {
  return panel(id, axis(left, left + side, "w₁"), axis(bottom, bottom + side, "w₂"));
}

function drawDensity(density) {
  const reach = data.grid.at(-1);
  const plot = panel("density", axis(-reach, reach, "w₁"), { range: [0, 1.05], ticks: [0, 0.5, 1], label: "" });
  plot.outline([[-reach, 0], ...data.grid.map((w, i) => [w, density[i]]), [reach, 0]], "area");
}

// A ball's outline, from its radii between an axis and a diagonal.
function ball(radii) {
  const eighth = radii.length - 1;
  return Array.from({ length: 8 * eighth }, (_, k) => {
    const radius = radii[eighth - Math.abs((k % (2 * eighth)) - eighth)];
    return [Math.cos, Math.sin].map((wave) => radius * wave((k * Math.PI) / 4 / eighth));
  });
}

function drawRegion(frames, step, { unpenalised, rays, rings }) {
  const frame = frames[step];
  const side = 2.9 * Math.hypot(...unpenalised);
  const plot = plane("region", unpenalised.map((v) => 0.13 * v - side / 2), side);
  // A quadratic loss has one radius for all the rays.
  const contour = (radii) => rays.map((ray, k) => ray.map((v, j) => unpenalised[j] + radii[k % radii.length] * v));
  for (const radii of rings) plot.outline(contour(radii), "guide");
  plot.outline(ball(frame.region), "area");
  plot.outline(contour(frame.radii), "reference");
  plot.line(frames.map(({ mode }) => mode), "trail");
  plot.cross(unpenalised);
  plot.mode(frame.mode);
}

function drawCloud({ window: [left, bottom, side], draws, mean, mode }) {
  const plot = plane("cloud", [left, bottom], side);
  for (let i = 0; i < draws.length; i += 2) plot.draw([left + (side * draws[i]) / 100, bottom + (side * draws[i + 1]) / 100]);
  plot.mean(mean);
  plot.openMode(mode);
}

function drawPath(frames, step, strengths) {
  const power = Math.floor(Math.log10(strengths[0]));
  const rounds = [0, 1, 2, 3].flatMap((k) => [1, 3].map((digit) => Number(`${digit}e${power + k}`)));
  const ticks = rounds.filter((tick) => tick >= strengths[0] && tick <= strengths.at(-1));
  const x = { range: [strengths[0] / 1.3, strengths.at(-1) * 1.4], scale: Math.log, ticks, label: "strength" };
  const values = [0, ...frames.flatMap(({ mode, mean }) => [...mode, ...mean])];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const y = axis(low - 0.08 * (high - low), high + 0.2 * (high - low), "");
  const plot = panel("path", x, y);
  plot.line(y.range.map((v) => [strengths[step], v]), "reference");
  ["w₁", "w₂"].forEach((name, j) => {
    for (const estimate of ["mean", "mode"]) {
      const points = frames.map((frame, i) => [strengths[i], frame[estimate][j]]);
      plot.line(points, `${estimate}-line`);
      plot[estimate](points[step]);
    }
    plot.label([strengths[0], frames[0].mode[j]], name);
  });
}

const NAMES = ["w₁", "w₂"];
const START = data.quadratic ? "least squares" : "maximum likelihood";
const number = (v) => (v !== 0 && Math.abs(v) < 0.001 ? v.toExponential(0) : v.toFixed(3)).replace(/^-/, "−");
// Sentences compare numbers as they are shown, so that none claims a change that its reader cannot see.
const shown = (v) => Number(number(v).replace("−", "-"));

function describe(coefficients, zero) {
  const [first, second] = coefficients.map((v) => (v === 0 ? zero : number(v)));
  return `w₁ = ${first}, w₂ = ${second}`;
}

// Where the contour touches the ball.
function geometry({ corners }, { mode, mean }) {
  const zero = mode.indexOf(0);
  if (mode.every((v) => v === 0)) {
    return `The penalty outweighs all that the data could gain, so both coefficients are exactly zero at the mode. No draw is.`;
  }
  if (zero >= 0) {
    return `The contour meets a corner, so ${NAMES[zero]} is exactly zero at the mode. No draw is: its mean is ${number(mean[zero])}.`;
  }
  if (corners === "none") return "The ball has no corner, and neither coefficient is zero.";
  if (corners === "axes") return "The contour touches the ball between its corners, so neither coefficient is zero.";
  const [first, second] = mode.map(Math.abs);
  return Math.abs(first - second) < 1e-7 * first
    ? "The contour meets a corner. This ball's corners lie on the diagonals, so the two coefficients tie in size."
    : `The contour touches a flat side, so only the larger coefficient, ${NAMES[Number(second > first)]}, is charged.`;
}

// What the penalty did to each coefficient.
function movement({ mode }, { unpenalised }) {
  const [first, second] = NAMES.map((name, j) => {
    const [before, after] = [unpenalised[j], mode[j]].map(shown);
    if (before === after) return `${name} stays at ${number(before)}`;
    const verb = before * after < 0 ? "changes sign" : Math.abs(after) < Math.abs(before) ? "shrinks" : "grows";
    return `${name} ${verb} from ${number(before)} to ${after === 0 ? 0 : number(after)}`;
  });
  return `Against ${START}, ${first} and ${second}.`;
}

// Whether the penalty shares an effect between columns that are nearly the same.
function grouping({ mode }, { unpenalised }, correlation) {
  if (correlation < 0.8 || mode.every((v) => v === 0)) return "";
  const [before, after] = [unpenalised, mode].map(([first, second]) => shown(Math.abs(first - second)));
  const outcome = after === before ? "leaves their gap at" : after < before ? "narrows their gap to" : "widens their gap to";
  return `The columns are nearly copies, and the penalty ${outcome} ${number(after)}.`;
}

// Whether more rows have weakened the prior's hold.
function fading(byRows, scenes, rows, step) {
  if (rows === 0) return "";
  const moved = (k) => shown(Math.hypot(...byRows[k][step].mode.map((v, j) => v - scenes[k].unpenalised[j])));
  const claim = moved(rows) < moved(0) ? "The prior fades as rows arrive" : "More rows have not yet weakened the prior";
  return `${claim}: it moves the mode ${number(moved(rows))} with ${data.rows[rows]} rows, and ${number(moved(0))} with ${data.rows[0]}.`;
}

function explanation(prior, correlation, rows, step) {
  const [byRows, scenes] = [prior.frames[correlation], data.scenes[correlation]];
  const frame = byRows[rows][step];
  const sentences = [
    geometry(prior, frame),
    movement(frame, scenes[rows]),
    grouping(frame, scenes[rows], data.correlations[correlation]),
    fading(byRows, scenes, rows, step),
  ];
  return sentences.filter(Boolean).join(" ");
}

// For each control, the words that stand for its choices in the address.
const CHOICES = { prior: data.priors.map(({ key }) => key), correlation: data.correlations.map(String), rows: data.rows.map(String) };
const chosen = (name) => Number(document.querySelector(`[name=${name}]:checked`).value);

function update() {
  const [prior, correlation, rows, step] = [data.priors[chosen("prior")], chosen("correlation"), chosen("rows"), slider.valueAsNumber];
  const frames = prior.frames[correlation][rows];
  const frame = frames[step];
  slider.setAttribute("aria-valuetext", prior.strengths[step]);
  byId("value").textContent = prior.strengths[step];
  byId("penalty").textContent = prior.penalty;
  byId("mode").textContent = `◆ Mode: ${describe(frame.mode, "exactly 0")}`;
  byId("mean").textContent = `○ Mean: ${describe(frame.mean, "0.000")}`;
  byId("now").textContent = explanation(prior, correlation, rows, step);
  byId("others").replaceChildren();
  frames.forEach((_, k) => add(byId("others"), "p", {}, explanation(prior, correlation, rows, k)));
  drawDensity(prior.densities[step]);
  drawRegion(frames, step, data.scenes[correlation][rows]);
  drawCloud(frame);
  drawPath(frames, step, prior.strengths);
}

function writeAddress() {
  if (location.protocol === "about:") return; // Inline in a notebook, the page has no address of its own.
  const settings = Object.entries(CHOICES).filter(([, words]) => words.length > 1).map(([name, words]) => [name, words[chosen(name)]]);
  const strength = data.priors[chosen("prior")].strengths[slider.valueAsNumber];
  history.replaceState(history.state, "", `#${new URLSearchParams([...settings, ["strength", strength]])}`);
}

// A setting that the address lacks, or misspells, stays as it is. A strength goes to the nearest that was computed.
function readAddress() {
  const settings = new URLSearchParams(location.hash.slice(1));
  for (const [name, words] of Object.entries(CHOICES)) {
    const radio = document.querySelectorAll(`[name=${name}]`)[words.indexOf(settings.get(name))];
    if (radio) radio.checked = true;
  }
  const gaps = data.priors[chosen("prior")].strengths.map((each) => Math.abs(Math.log(each / settings.get("strength"))));
  if (gaps.every(Number.isFinite)) slider.value = gaps.indexOf(Math.min(...gaps));
  update();
}

function addChoices(name, labels, first) {
  byId(name).hidden = labels.length === 1;
  labels.forEach((text, i) => {
    const label = add(byId(name), "label", {});
    add(label, "input", { type: "radio", name, value: i }).checked = i === first;
    label.append(` ${text}`);
  });
}

addChoices("prior", data.priors.map(({ name }) => name), 0);
addChoices("correlation", data.correlations, Math.floor(data.correlations.length / 2));
addChoices("rows", data.rows, 0);
byId("about").textContent = data.about;
byId("columns").hidden = data.names.length === 0;
[byId("first").textContent, byId("second").textContent] = data.names;
for (const each of data.quadratic ? [] : document.querySelectorAll(".start")) {
  each.textContent = each.textContent.startsWith("L") ? "Maximum likelihood" : START;
}
slider.max = data.priors[0].strengths.length - 1;
slider.value = Math.floor(slider.max / 2);
document.addEventListener("input", update);
// Not on every input event, as browsers limit how often the address may change.
document.addEventListener("change", writeAddress);
byId("controls").addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", readAddress);
// After Back, a browser may put the controls as they were, and sends no input event.
addEventListener("pageshow", () => setTimeout(update));
readAddress();
