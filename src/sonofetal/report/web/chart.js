// One size against age, for the whole study, with the open scan marked.
import { byId, choices, drawn } from "dom";
import { on, open, scans, state, study } from "study";

const [WIDTH, HEIGHT] = [226, 134];
const points = new Map();
let plottedAs = new Map();
let isOutdated = false;
const ring = drawn("circle", { r: 5.5 });

/** Round numbers that span the values. */
function ticks(values) {
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const power = 10 ** Math.floor(Math.log10((high - low || 1) / 5));
  const step = power * [1, 2, 5, 10].find((times) => high - low <= 5.001 * times * power);
  const first = Math.floor(low / step);
  const length = Math.max(Math.ceil(high / step) - first, 1) + 1;
  return Array.from({ length }, (_, n) => Number(((first + n) * step).toPrecision(6)));
}

const text = (x, y, anchor, words) => drawn("text", { x, y, "text-anchor": anchor }, words);
const isPlotted = (scan, name) => scan.cells.age_weeks && scan.cells[name] && scan.decision !== "reject";

function point(scan, cx, cy, words) {
  const isHollow = scan.cells.age_source === "HC";
  const title = `${scan.case}: ${words}${isHollow ? ". Its age is from its HC, so it says nothing of growth." : ""}`;
  const className = `${scan.cells.status}${isHollow ? " hollow" : ""}`;
  const circle = drawn("circle", { cx, cy, r: 2.5, class: className }, drawn("title", {}, title));
  circle.onclick = () => open(scan);
  points.set(scan, circle);
  return circle;
}

function plot({ name, unit, curves }) {
  const plotted = [...scans.values()].filter((scan) => isPlotted(scan, name));
  plotted.sort((a, b) => (a.cells.status === "review") - (b.cells.status === "review"));
  const pairs = plotted.map(({ cells }) => [Number(cells.age_weeks), Number(cells[name])]);
  const all = [...pairs, ...Object.values(curves).flat()];
  const [across, up] = [0, 1].map((axis) => ticks(all.map((pair) => pair[axis])));
  const x = (week) => (WIDTH * (week - across[0])) / (across.at(-1) - across[0]);
  const y = (size) => (HEIGHT * (up.at(-1) - size)) / (up.at(-1) - up[0]);
  const grid = [
    ...across.map((week) => `M${x(week)} 0V${HEIGHT}`),
    ...up.map((size) => `M0 ${y(size)}H${WIDTH}`),
  ];
  const chart = byId("chart");
  chart.replaceChildren(
    drawn("path", { d: grid.join("") }),
    ...across.map((week) => text(x(week), HEIGHT + 12, "middle", week)),
    ...up.map((size) => text(-5, y(size) + 3, "end", size)),
    text(WIDTH / 2, HEIGHT + 24, "middle", "Gestational age, weeks"),
  );
  for (const [order, [label, curve]] of Object.entries(curves).entries()) {
    const line = curve.map(([week, size]) => `${x(week)} ${y(size)}`).join("L");
    const height = Math.max(y(curves["50th"].at(-1)[1]), 10) + 13 - 10 * order;
    chart.append(drawn("path", { class: "centile", d: `M${line}` }), text(WIDTH + 4, height, "start", label));
  }
  for (const [n, [week, size]] of pairs.entries()) {
    chart.append(point(plotted[n], x(week), y(size), `${size} ${unit} at ${week} weeks`));
  }
}

function markOpen() {
  const circle = points.get(state.scan);
  ring.remove();
  if (!circle) return;
  for (const name of ["cx", "cy"]) ring.setAttribute(name, circle.getAttribute(name));
  byId("ring").append(ring);
}

const signature = (scan) => `${scan.revision} ${scan.cells.age_weeks} ${scan.decision === "reject"}`;

function show() {
  isOutdated = false;
  plottedAs = new Map([...scans.values()].map((scan) => [scan, signature(scan)]));
  const all = [...scans.values()];
  const sizes = study.columns.filter(
    ({ name, isSize }) => isSize && all.some((scan) => isPlotted(scan, name)),
  );
  sizes.sort((a, b) => !a.stem - !b.stem);
  choices(byId("measure"), Object.fromEntries(sizes.map(({ name, heading }) => [name, heading])));
  byId("growth").hidden = !sizes.length;
  points.clear();
  if (sizes.length) plot(sizes[byId("measure").selectedIndex]);
  markOpen();
}

byId("measure").onchange = show;
on("list", show);
on("change", (scan) => {
  isOutdated ||= plottedAs.get(scan) !== signature(scan);
});
on("changed", () => isOutdated && show());
on("open", markOpen);
