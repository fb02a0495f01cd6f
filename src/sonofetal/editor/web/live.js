// The open scan as the server cuts it: three linked planes, and the planes that are measured.
import { byId, element } from "dom";
import { fail } from "messages";
import { nextUndecided } from "queue";
import { address, ask } from "server";
import { pictureOf } from "slice";
import { showStored, showTrouble } from "stored_views";
import { emit, state } from "study";
import { add, clamp, dot, mixed, normalOf, scaled } from "vectors";
import { redraw, reload, showOutlines, showViews, viewer } from "viewer";

export const live = {
  /** The server's account of the open scan; null while there is none. */
  scene: null,
  /** The `case` and the `revision` that are shown, and the name of any unsaved `drawing`. */
  shown: null,
  /** Where the three planes cross. */
  cursor: null,
  frame: "brain",
  /** Whether the measured planes take the place of the three. */
  isMeasuring: false,
  hidden: new Set(),
};
let linked = [];
let measured = [];
let asking = Promise.resolve();

export const frameName = () => (live.scene.brainAxes && live.frame === "brain" ? "brain" : "scan");
export const frameAxes = () => (frameName() === "brain" ? live.scene.brainAxes : live.scene.scanAxes);

/** A little more than is in sight, so that panning shows no gap at once. */
function cutter(is_outlined) {
  return async (plane, pane) => {
    const { scene, shown } = live;
    const margin = 8;
    const corners = [
      pane.toWorld([-margin, -margin]),
      pane.toWorld([pane.width + margin, pane.height + margin]),
    ];
    const pixel_mm = 1 / (pane.scale * devicePixelRatio);
    const response = await ask("/cut", {}, { ...shown, plane, corners, pixel_mm, is_outlined });
    const isShown = (segment) => !live.hidden.has(segment.name);
    return pictureOf(await response.arrayBuffer(), is_outlined ? scene.layers : [], isShown);
  };
}

/** Says whether the pictures are there. */
export async function refresh(panes) {
  const { shown } = live;
  try {
    await reload(panes);
    return true;
  } catch (error) {
    if (live.shown === shown) fail(`${shown.case} cannot be shown: ${error.message}`);
    return false;
  }
}

export function moveCursor(point) {
  const moved = viewer.panes.filter(({ view, plane }) => {
    return view.slices && Math.abs(dot(normalOf(plane), add(point, live.cursor, -1))) > 1e-6;
  });
  live.cursor = point;
  for (const pane of viewer.panes.filter(({ view }) => view.slices && view !== viewer.active.view)) {
    const [x, y] = pane.toScreen(point);
    if (x >= 0 && y >= 0 && x <= pane.width && y <= pane.height) continue;
    pane.centre = point;
    moved.push(pane);
  }
  redraw();
  refresh(moved);
}

function linkedView(number) {
  const about = () => live.scene.views[frameName()][number];
  const plane = () => ({
    origin: live.cursor,
    right: mixed(about().right, frameAxes()),
    down: scaled(mixed(about().up, frameAxes()), -1),
  });
  const stepOf = (normal) => 1 / Math.hypot(...live.scene.toIndex.map((row) => dot(normal, row)));
  const placeOf = (point) => dot(point, normalOf(plane())) / stepOf(normalOf(plane()));
  const range = () => {
    const places = live.scene.corners.map(placeOf);
    return [Math.min(...places) + 0.499, Math.max(...places) - 0.499];
  };
  const goTo = (wanted) => {
    const normal = normalOf(plane());
    const steps = Math.round(clamp(wanted, ...range()) - placeOf(live.cursor));
    moveCursor(add(live.cursor, normal, steps * stepOf(normal)));
  };
  const slices = { range, goTo, place: () => placeOf(live.cursor) };
  return { name: `linked-${number}`, about, plane, slices, isWindowed: true, load: cutter(true) };
}

function measuredView(name) {
  const about = () => live.scene.planes[name];
  const plane = () => ({ origin: about().origin, right: about().right, down: about().down });
  return { name, about, plane, isMeasured: true, isWindowed: true, load: cutter(false) };
}

export function arrange() {
  const names = Object.keys(live.scene.planes ?? {});
  if (!linked.length && live.scene.views) linked = [0, 1, 2].map(linkedView);
  if (names.length !== measured.length) measured = names.map(measuredView);
  showViews(live.isMeasuring && measured.length ? measured : [...linked, ...measured]);
  return refresh();
}

function legendEntry({ name, colour }) {
  const box = element("input", { type: "checkbox", checked: !live.hidden.has(name) });
  box.style.accentColor = `rgb(${colour})`;
  box.onchange = () => {
    if (!viewer.hasOutlines) box.checked = true;
    if (box.checked) live.hidden.delete(name);
    else live.hidden.add(name);
    showOutlines(true);
  };
  return element("label", {}, box, name);
}

/** One at a time, so that running down the list does not have the server read every scan. */
function askScene(scan, isWanted) {
  const answer = asking.then(async () => isWanted() && (await ask("/scene", { case: scan.case })).json());
  asking = answer.catch(() => null);
  return answer;
}

export function forget() {
  Object.assign(live, { scene: null, shown: null });
  [linked, measured] = [[], []];
  showViews([]);
  showTrouble("");
  emit("scene");
}

/** For the scan that is open already, the view stays as she left it. */
export async function showLive(scan, isWanted = () => true) {
  const isOpen = () => scan === state.scan && isWanted();
  let scene;
  try {
    scene = await askScene(scan, isOpen);
  } catch (error) {
    if (!isOpen()) return;
    forget();
    const pictures = (name) => address("/picture", { case: scan.case, name, revision: scan.revision });
    return showStored(scan, pictures, `It cannot be corrected here: ${error.message}`);
  }
  if (!isOpen()) return;
  if (!live.scene) {
    Object.assign(viewer, { centre: scene.centre, field: scene.field, zoom: 1 });
    live.cursor = scene.centre;
    showTrouble("");
  }
  const shown = { case: scan.case, revision: scene.revision };
  Object.assign(live, { scene, shown });
  byId("legend").replaceChildren(...scene.layers.flatMap(({ segments }) => segments.map(legendEntry)));
  showOutlines(viewer.hasOutlines);
  emit("scene");
  if (!(await arrange()) || live.shown !== shown) return;
  emit("shown");
  const next = nextUndecided();
  if (next) askScene(next, isOpen).catch(() => null);
}

viewer.anchor = () => (live.scene?.views ? live.cursor : null);
