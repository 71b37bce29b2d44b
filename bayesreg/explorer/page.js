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

// The plane of the two coefficients, with one scale on both axes so that shapes are true.
function plane(id, [left, bottom], side) {
  const axis = (low, label) => {
    const power = 10 ** Math.floor(Math.log10(side / 4.7));
    const step = power * [1, 2, 5, 10].find((multiple) => multiple * power > side / 4.7);
    const steps = [0, 1, 2, 3, 4].map((k) => Number(((Math.ceil(low / step) + k) * step).toPrecision(6)));
    const ticks = steps.filter((tick) => tick < low + side);
    return { range: [low, low + side], ticks, label };
  };
  return panel(id, axis(left, "w₁"), axis(bottom, "w₂"));
}

function drawDensity(density) {
  const x = { range: [-2, 2], ticks: [-2, -1, 0, 1, 2], label: "w₁" };
  const plot = panel("density", x, { range: [0, 1.05], ticks: [0, 0.5, 1], label: "" });
  plot.outline([[-2, 0], ...data.grid.map((w, i) => [w, density[i]]), [2, 0]], "area");
}

// A ball's outline, from its radii between an axis and a diagonal.
function ball(radii) {
  const eighth = radii.length - 1;
  return Array.from({ length: 8 * eighth }, (_, k) => {
    const radius = radii[eighth - Math.abs((k % (2 * eighth)) - eighth)];
    return [Math.cos, Math.sin].map((wave) => radius * wave((k * Math.PI) / 4 / eighth));
  });
}

function drawRegion(frames, step, unitContour) {
  const frame = frames[step];
  const plot = plane("region", [-2.1, -2.3], 4.6);
  const contour = (radius) => unitContour.map((point) => point.map((v, j) => data.leastSquares[j] + radius * v));
  for (const radius of [0.4, 0.8, 1.2, 1.6, 2]) plot.outline(contour(radius), "guide");
  plot.outline(ball(frame.region), "area");
  plot.outline(contour(frame.radius), "reference");
  plot.line(frames.map(({ mode }) => mode), "trail");
  plot.cross(data.leastSquares);
  plot.mode(frame.mode);
}

function drawCloud({ window: [left, bottom, side], draws, mean, mode }) {
  const plot = plane("cloud", [left, bottom], side);
  for (let i = 0; i < draws.length; i += 2) plot.draw([left + (side * draws[i]) / 100, bottom + (side * draws[i + 1]) / 100]);
  plot.mean(mean);
  plot.openMode(mode);
}

function drawPath(frames, step) {
  const { strengths } = data;
  const x = { range: [strengths[0] / 1.2, strengths.at(-1) * 1.2], scale: Math.log, ticks: [0.3, 1, 3, 10, 30] };
  const plot = panel("path", { ...x, label: "strength" }, { range: [-0.15, 2.15], ticks: [0, 0.5, 1, 1.5, 2], label: "" });
  plot.line([[strengths[step], -1], [strengths[step], 2]], "reference");
  ["w₁", "w₂"].forEach((name, j) => {
    for (const estimate of ["mean", "mode"]) {
      const points = frames.map((frame, i) => [strengths[i], frame[estimate][j]]);
      plot.line(points, `${estimate}-line`);
      plot[estimate](points[step]);
    }
    plot.label([strengths[0], frames[0].mode[j]], name);
  });
}

const number = (v) => (v !== 0 && Math.abs(v) < 0.001 ? v.toExponential(0) : v.toFixed(3));

function describe(coefficients, zero) {
  const [first, second] = coefficients.map((v) => (v === 0 ? zero : number(v)));
  return `w₁ = ${first}, w₂ = ${second}`;
}

// Where the contour touches the ball, and what follows from that.
function geometry(prior, { mode, mean }) {
  if (mode.every((v) => v === 0)) {
    return `The penalty now outweighs all that the data could gain, and the ball has shrunk to a point. The mode is zero,
      but no draw is: the posterior still leans towards the data, with a mean of ${number(mean[0])} for w₁.`;
  }
  if (prior.corners === "none") {
    const shape = prior.name === "Gaussian" ? "This posterior is symmetric, so its mean is its mode." : "It only comes close.";
    return `The ball has no corner, so nothing reaches zero: wherever the contour touches, both coefficients are shrunk
      and neither is dropped. ${shape}`;
  }
  if (prior.corners === "diagonals") {
    return Math.abs(mode[0] - mode[1]) < 1e-9
      ? "The contour has met a corner. This ball's corners lie on the diagonals, so the two coefficients tie, and neither is zero."
      : "The contour touches a flat side, so only the larger coefficient is penalised. A stronger penalty moves it towards the corner.";
  }
  if (mode[1] === 0) {
    return `The contour has met a corner of the ball. Corners lie on the axes, so w₂ is exactly zero at the mode. But no draw
      is, and the mean of w₂ is ${number(mean[1])}: the zero is the mode's, and not a finding that w₂ does nothing.`;
  }
  return `The contour touches the ball between its corners, so both coefficients are shrunk and neither is zero. A stronger
    penalty, or fewer rows, moves the touching point towards the corner on the w₁ axis.`;
}

function grouping(prior, { mode }, correlation) {
  if (correlation < 0.8 || mode[0] === 0) return "";
  const gap = number(mode[0] - mode[1]);
  const outcome = ["Laplace", "L0.5"].includes(prior.name)
    ? `This penalty does nothing to share the effect between them: they differ by ${gap}`
    : `This penalty prefers them alike, which is grouping: they differ by ${gap}`;
  return `The columns are nearly copies, so the loss is a long valley and the draws spread along it. ${outcome}, against 1 without it.`;
}

function fading(byRows, rows, step) {
  if (rows === 0) return "";
  const moved = (k) => Math.hypot(...byRows[k][step].mode.map((v, j) => v - data.leastSquares[j])).toFixed(2);
  return `The prior fades as data arrive: with ${data.rows[rows]} rows it moves the mode ${moved(rows)} from least squares,
    and with ${data.rows[0]} it moved it ${moved(0)}.`;
}

function update() {
  const [kind, correlation, rows] = ["prior", "correlation", "rows"].map((name) =>
    Number(document.querySelector(`[name=${name}]:checked`).value),
  );
  const prior = data.priors[kind];
  const step = slider.valueAsNumber;
  const frames = prior.frames[correlation][rows];
  const frame = frames[step];
  slider.setAttribute("aria-valuetext", data.strengths[step]);
  byId("value").textContent = data.strengths[step];
  byId("penalty").textContent = prior.penalty;
  byId("mode").textContent = `◆ Mode: ${describe(frame.mode, "exactly 0")}`;
  byId("mean").textContent = `○ Mean: ${describe(frame.mean, "0.000")}`;
  byId("now").textContent = [
    geometry(prior, frame),
    grouping(prior, frame, data.correlations[correlation]),
    fading(prior.frames[correlation], rows, step),
  ].join(" ").replace(/\s+/g, " ").trim();
  drawDensity(prior.densities[step]);
  drawRegion(frames, step, data.contours[correlation]);
  drawCloud(frame);
  drawPath(frames, step);
}

function addChoices(name, labels, chosen) {
  labels.forEach((text, i) => {
    const label = add(byId(name), "label", {});
    add(label, "input", { type: "radio", name, value: i }).checked = i === chosen;
    label.append(` ${text}`);
  });
}

addChoices("prior", data.priors.map(({ name }) => name), 0);
addChoices("correlation", data.correlations, 1);
addChoices("rows", data.rows, 0);
slider.max = data.strengths.length - 1;
slider.value = Math.floor(slider.max / 2);
document.addEventListener("input", update);
byId("controls").addEventListener("submit", (event) => event.preventDefault());
// After Back, a browser may put the controls as they were, and sends no input event.
addEventListener("pageshow", () => setTimeout(update));
update();
