// The skull's ellipse with its BPD and OFD, and the lengths inside the brain.
import { button, chooser } from "dom";
import { hand } from "gestures";
import { live } from "live";
import { paintLive } from "looking";
import { ACCENT, line, cross as mark, write } from "pen";
import { correct } from "saving";
import { emit } from "study";
import { add, cross, distance, dot, middle, minus, normalOf, projected, scaled, unit } from "vectors";
import { redraw, viewer } from "viewer";

const REACH_PX = 11;
const [PINK, GREEN] = ["rgb(255 110 190)", "rgb(110 255 110)"];
const COLOURS = { tcd: PINK, cisterna_magna: GREEN, atrium: PINK, cavum: GREEN };
/** The length, or "skull", that the next drag places anew. */
let placing = "";
let chosen = "";

/** By name, with their ends brought onto the pane's plane. */
function pairsIn(pane) {
  if (!pane.view.isMeasured) return {};
  const { hasSkull, lengths } = pane.view.about();
  const { skull } = live.scene;
  const pairs = lengths.map((name) => [name, live.scene.lengths[name]]);
  if (hasSkull && skull) pairs.push(["BPD", skull[0]], ["OFD", skull[1]]);
  const present = pairs.filter(([, ends]) => ends);
  return Object.fromEntries(
    present.map(([name, ends]) => [name, ends.map((end) => projected(end, pane.plane))]),
  );
}

/** As `measure_calipers` takes it: along the OFD, and centred on both. */
function ellipse(pane, { BPD, OFD }) {
  const along = unit(minus(...OFD));
  const across = cross(normalOf(pane.plane), along);
  const centre = add(middle(...OFD), across, dot(minus(middle(...BPD), middle(...OFD)), across));
  const radii = [scaled(along, distance(...OFD) / 2), scaled(across, distance(...BPD) / 2)];
  const at = (angle) => add(add(centre, radii[0], Math.cos(angle)), radii[1], Math.sin(angle));
  return Array.from({ length: 181 }, (_, n) => at((n * Math.PI) / 90));
}

/** At right angles to a pair, through its middle. */
function crossing(pane, ends, lengthMm) {
  const across = cross(normalOf(pane.plane), unit(minus(...ends)));
  return [-0.5, 0.5].map((side) => add(middle(...ends), across, side * lengthMm));
}

/** `shape` gives the ends for a point. Nothing is saved for a mere click. */
function dragging(pane, start, name, shape) {
  const isSkull = !Object.hasOwn(COLOURS, name);
  let ends = null;
  return {
    move(point) {
      if (!ends && distance(point, start) * pane.scale < 2) return;
      ends = shape(point);
      if (isSkull) live.scene.skull = ends;
      else live.scene.lengths[name] = ends;
      pane.draw();
    },
    end() {
      placing = "";
      emit("options");
      if (ends) correct(isSkull ? { action: "skull", ends } : { action: "length", name, ends });
    },
  };
}

function placeAnew(pane, start) {
  const { hasSkull, lengths } = pane.view.about();
  if (lengths.includes(placing)) return dragging(pane, start, placing, (point) => [start, point]);
  if (!hasSkull || (placing !== "skull" && live.scene.skull)) return null;
  const shape = (point) => [crossing(pane, [start, point], 0.8 * distance(start, point)), [start, point]];
  return dragging(pane, start, "skull", shape);
}

function grab(pane, start) {
  const pairs = pairsIn(pane);
  const gap = (point) => distance(point, start) * pane.scale;
  const handles = Object.entries(pairs).flatMap(([name, ends]) =>
    ends.map((end, n) => ({ name, n, gap: gap(end) })),
  );
  const [nearest] = handles.filter((one) => one.gap < REACH_PX).sort((a, b) => a.gap - b.gap);
  if (!nearest) {
    if (!pairs.BPD || !ellipse(pane, pairs).some((point) => gap(point) < REACH_PX)) return null;
    const slid = (point) =>
      [pairs.BPD, pairs.OFD].map((ends) => ends.map((end) => add(end, minus(point, start))));
    return dragging(pane, start, "skull", slid);
  }
  const { name, n } = nearest;
  const moved = (point) => pairs[name].with(n, add(pairs[name][n], minus(point, start)));
  const other = (point, kept) => crossing(pane, moved(point), distance(...kept));
  if (name === "BPD") return dragging(pane, start, name, (point) => [moved(point), other(point, pairs.OFD)]);
  if (name === "OFD") return dragging(pane, start, name, (point) => [other(point, pairs.BPD), moved(point)]);
  chosen = name;
  return dragging(pane, start, name, moved);
}

function options() {
  const { planes, lengths, lengthLabels, planeName, planeNames } = live.scene;
  const names = Object.values(planes).flatMap((plane) => plane.lengths);
  const labels = { skull: "Skull", ...Object.fromEntries(names.map((name) => [name, lengthLabels[name]])) };
  if (!Object.hasOwn(labels, chosen)) chosen = "skull";
  const set = (name, wanted) => {
    [chosen, placing] = [name, wanted];
    emit("options");
  };
  const remove = button("Remove", () => correct({ action: "length", name: chosen, ends: null }));
  remove.disabled = !lengths[chosen];
  const rename = (name) => correct({ action: "name", name });
  return [
    ...(planeName ? [chooser("The picture's plane", planeNames, planeName, rename)] : []),
    chooser("Measurement", labels, chosen, (name) => set(name, "")),
    button("Place anew", () => set(chosen, chosen)),
    remove,
  ];
}

export const calipers = {
  label: "Calipers",
  edits: true,
  isMeasuring: true,
  isFor: (scene) => Boolean(scene.planes),
  hint({ skull, planes }) {
    if (placing === "skull" || !skull) return "Drag from the front of the skull to its back, outer to outer.";
    const { title } = Object.values(planes).find((plane) => plane.lengths.includes(placing)) ?? {};
    return placing
      ? `Drag from end to end, in the ${title} picture.`
      : "Drag a cross, or the ellipse by its edge.";
  },
  options,
  begin: (pane, start) => (placing ? null : grab(pane, start)) ?? placeAnew(pane, start),
};

paintLive((pane, context) => {
  if (!viewer.hasOutlines) return;
  const pairs = pairsIn(pane);
  const onScreen = (points) => points.map((point) => pane.toScreen(point));
  if (pairs.BPD) {
    context.setLineDash([4, 4]);
    line(context, onScreen(ellipse(pane, pairs)), "rgb(255 200 40)", 1.2);
    context.setLineDash([]);
  }
  for (const [row, [name, ends]] of Object.entries(pairs).entries()) {
    const colour = COLOURS[name] ?? ACCENT;
    const label = `${live.scene.lengthLabels[name] ?? name} ${distance(...ends).toFixed(1)}`;
    for (const end of onScreen(ends)) mark(context, end, colour, hand.tool === calipers ? 5 : 3);
    if (pane.width > 240) write(context, label, [6, 28 + 13 * row], "left", colour);
  }
});

export function stopPlacing() {
  placing = "";
  redraw();
}
