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
  for (const tick of y.ticks) add(svg, "text", { x: LEFT - 18, y: TOP + SIDE * (1 - share(y, tick)) }, tick);
  add(svg, "text", { x: LEFT + SIDE / 2, y: 289 }, x.label);
  add(svg, "text", { x: LEFT + 18, y: TOP + 14 }, y.label);
  const area = add(svg, "svg", { x: LEFT, y: TOP, width: SIDE, height: SIDE }); // It clips what is drawn in it.
  add(area, "rect", { width: SIDE, height: SIDE, fill: "none", class: "guide" });
  const shape = (tag) => (points, kind) => add(area, tag, { points: points.map(place).join(" "), class: kind });
  const marker = (tag, attributes) => (point) => add(area, tag, { ...attributes, transform: `translate(${place(point)})` });
  const plot = {
    line: shape("polyline"),
    outline: shape("polygon"),
    draw: marker("circle", { r: 2.2, class: "draw" }),
    mean: marker("circle", { r: 9, class: "mean" }),
    mode: marker("path", { d: "M-7 0L0 7L7 0L0-7Z", class: "mode" }),
    cross: marker("path", { d: "M-5 0H5M0-5V5", class: "reference" }),
    label: (point, text) => (marker("text", { dy: -20, dx: 16 })(point).textContent = text),
  };
  plot.line(x.range.map((a) => [a, 0]), "guide");
  if (x.range[0] < 0) plot.line(y.range.map((b) => [0, b]), "guide");
  return plot;
}

// The plane of the two coefficients, with one scale on both axes so that shapes are true.
function plane(id, [left, bottom], side) {
  const axis = (low, label) => {
    const ticks = [-2, -1, 0, 1, 2].filter((tick) => low < tick && tick < low + side);
    return { range: [low, low + side], ticks, label };
  };
  return panel(id, axis(left, "w₁"), axis(bottom, "w₂"));
}

function drawDensity(frame) {
  const x = { range: [-2, 2], ticks: [-2, -1, 0, 1, 2], label: "w₁" };
  const plot = panel("density", x, { range: [0, 1.05], ticks: [0, 0.5, 1], label: "" });
  plot.outline([[-2, 0], ...data.grid.map((w, i) => [w, frame.density[i]]), [2, 0]], "area");
}

function drawRegion(frames, step) {
  const frame = frames[step];
  const plot = plane("region", [-2.1, -2.3], 4.6);
  const contour = (radius) => data.contour.map((point) => point.map((v, j) => data.leastSquares[j] + radius * v));
  for (const radius of [1, 2, 3, 4, 5]) plot.outline(contour(radius), "guide");
  plot.outline(frame.region, "area");
  plot.outline(contour(frame.radius), "reference");
  plot.line(frames.map(({ mode }) => mode), "trail");
  plot.cross(data.leastSquares);
  plot.mode(frame.mode);
}

function drawCloud(frame) {
  const plot = plane("cloud", [-0.7, -1.2], 3.4);
  frame.draws.forEach((point) => plot.draw(point));
  plot.mean(frame.mean);
  plot.mode(frame.mode);
}

function drawPath(frames, step) {
  const { strengths } = data;
  const x = { range: [strengths[0] / 1.2, strengths.at(-1) * 1.2], scale: Math.log, ticks: [0.3, 1, 3, 10, 30] };
  const plot = panel("path", { ...x, label: "strength" }, { range: [-0.15, 1.8], ticks: [0, 0.5, 1, 1.5], label: "" });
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

function describe(coefficients, zero) {
  const number = (v) => (v === 0 ? zero : Math.abs(v) < 0.001 ? v.toExponential(0) : v.toFixed(3));
  return `w₁ = ${number(coefficients[0])}, w₂ = ${number(coefficients[1])}`;
}

function update() {
  const prior = data.priors[document.querySelector("[name=prior]:checked").value];
  const step = slider.valueAsNumber;
  const frame = prior.frames[step];
  slider.setAttribute("aria-valuetext", data.strengths[step]);
  byId("value").textContent = data.strengths[step];
  byId("penalty").textContent = prior.penalty;
  byId("mode").textContent = `◆ Mode: ${describe(frame.mode, "exactly 0")}`;
  byId("mean").textContent = `○ Mean: ${describe(frame.mean, "0.000")}`;
  drawDensity(frame);
  drawRegion(prior.frames, step);
  drawCloud(frame);
  drawPath(prior.frames, step);
}

data.priors.forEach((prior, i) => {
  const label = add(byId("priors"), "label", {});
  add(label, "input", { type: "radio", name: "prior", value: i }).checked = i === 0;
  label.append(` ${prior.name}`);
});
slider.max = data.strengths.length - 1;
slider.value = Math.floor(slider.max / 2);
document.addEventListener("input", update);
update();
