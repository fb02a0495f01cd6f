// Moving a standard plane by the line in which it crosses another.
import { button, chooser } from "dom";
import { hand } from "gestures";
import { live, refresh } from "live";
import { paintLive } from "looking";
import { ACCENT, line, write } from "pen";
import { correct } from "saving";
import { emit } from "study";
import { add, angleAbout, cross, distance, dot, minus, normalOf, projected, turned, unit } from "vectors";
import { redraw, viewer } from "viewer";

const REACH_PX = 12;
/** Of a pane's side: the line is shifted within this of its middle, and tilted beyond. */
const SHIFTING = 0.16;
let chosen = "transthalamic";

/** The middle and the direction of a plane's line in a pane; null where the two are nearly parallel. */
function crossing(pane, name) {
  const plane = live.scene.planes[name];
  const [own, other] = [normalOf(pane.plane), normalOf(plane)];
  if (Math.abs(dot(own, other)) > 0.7) return null;
  const along = unit(cross(own, other));
  const across = cross(along, own);
  const centre = projected(pane.centre, pane.plane);
  return { along, middle: add(centre, across, dot(minus(plane.origin, centre), other) / dot(across, other)) };
}

function show(name, plane) {
  Object.assign(live.scene.planes[name], plane);
  redraw();
  refresh(viewer.panes.filter((pane) => pane.view.name === name));
}

const keep = (name, { origin, right, down }) =>
  correct({ action: "plane", name, plane: { origin, right, down } });

const tilted = ({ origin, right, down }, centre, axis, radians) => ({
  origin: add(centre, turned(minus(origin, centre), axis, radians)),
  right: turned(right, axis, radians),
  down: turned(down, axis, radians),
});
const shifted = ({ origin, right, down }, mm) => ({
  origin: add(origin, cross(right, down), mm),
  right,
  down,
});

function nudge(move) {
  const plane = move(live.scene.planes[chosen]);
  show(chosen, plane);
  keep(chosen, plane);
}

const tiltBy = (degrees) =>
  nudge((plane) => tilted(plane, plane.origin, plane.right, (degrees * Math.PI) / 180));

function grabbed(pane, point) {
  const near = Object.keys(live.scene.planes).flatMap((name) => {
    const found = crossing(pane, name);
    if (!found) return [];
    const gap = Math.hypot(...cross(minus(point, found.middle), found.along)) * pane.scale;
    return gap < REACH_PX ? [{ name, gap: name === chosen ? -1 : gap, ...found }] : [];
  });
  return near.sort((a, b) => a.gap - b.gap)[0];
}

const sideMm = (pane) => Math.min(pane.width, pane.height) / pane.scale;

export const planes = {
  label: "Plane",
  edits: true,
  isMeasuring: true,
  isFor: (scene) => Boolean(scene.brainAxes && scene.planes),
  hint: () => "Drag a line's thick middle to shift that plane, or an end to tilt it.",
  options() {
    const titles = Object.fromEntries(
      Object.entries(live.scene.planes).map(([name, { title }]) => [name, title]),
    );
    const choose = (name) => {
      chosen = name;
      redraw();
    };
    return [
      chooser("Plane", titles, chosen, choose),
      button("−1 mm", () => nudge((plane) => shifted(plane, 1))),
      button("+1 mm", () => nudge((plane) => shifted(plane, -1))),
      button("−2°", () => tiltBy(-2)),
      button("+2°", () => tiltBy(2)),
    ];
  },
  begin(pane, start) {
    const { name, middle } = grabbed(pane, start) ?? {};
    if (!name) return null;
    const [before, axis] = [{ ...live.scene.planes[name] }, normalOf(pane.plane)];
    const isShifting = distance(start, middle) < SHIFTING * sideMm(pane);
    let plane = null;
    chosen = name;
    emit("options");
    redraw();
    return {
      move(point) {
        if (!plane && distance(point, start) * pane.scale < 2) return;
        plane = isShifting
          ? shifted(before, dot(minus(point, start), normalOf(before)))
          : tilted(before, middle, axis, angleAbout(axis, middle, start, point));
        show(name, plane);
      },
      end: () => plane && keep(name, plane),
    };
  },
};

paintLive((pane, context) => {
  if (hand.tool !== planes) return;
  for (const [name, { title }] of Object.entries(live.scene.planes)) {
    const found = crossing(pane, name);
    if (!found) continue;
    const colour = name === chosen ? ACCENT : "#ffffff70";
    const ends = (share) =>
      [-share, share].map((one) => pane.toScreen(add(found.middle, found.along, one * sideMm(pane))));
    line(context, ends(2), colour);
    line(context, ends(SHIFTING), colour, 3);
    if (name === chosen) write(context, title, [6, 14], "left", ACCENT);
  }
});
