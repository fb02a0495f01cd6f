// The open scan as the server cuts it: three linked planes, and the planes that are measured.
import { byId, element } from "dom";
import { fail } from "messages";
import { Pane } from "pane";
import { nextUndecided, queue } from "queue";
import { address, ask } from "server";
import { showStored, showTrouble } from "stored_views";
import { emit, state } from "study";
import { add, dot, normalOf } from "vectors";
import { cutAhead, viewsOf } from "views";
import { reload, showOutlines, showViews, viewer } from "viewer";

export const live = {
  /** The server's account of the open scan; null while there is none. */
  scene: null,
  /** The `case` and the `revision` that are shown, and the name of any unsaved `drawing`. */
  shown: null,
  /** The revision of the stored pictures, where only those can be shown. */
  stored: null,
  /** Where the three planes cross. */
  cursor: null,
  frame: "brain",
  /** Whether the measured planes take the place of the three. */
  isMeasuring: false,
  hidden: new Set(),
};
let views = [];
let asking = Promise.resolve();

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
  refresh(moved);
  for (const pane of viewer.panes) if (pane.view.slices && !moved.includes(pane)) pane.draw();
}

export function arrange() {
  views = viewsOf(live, moveCursor).map((view) => views.find(({ name }) => name === view.name) ?? view);
  const measured = views.filter((view) => view.isMeasured);
  showViews(live.isMeasuring && measured.length ? measured : views);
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

/** Its pictures are cut for panes like the present ones. */
async function readAhead(scan, isWanted) {
  const scene = await askScene(scan, isWanted);
  if (!scene || !isWanted()) return;
  const shown = { case: scan.case, revision: scene.revision };
  cutAhead.clear();
  for (const view of viewsOf({ ...live, scene, shown, cursor: scene.centre, isAhead: true })) {
    const { width, height } = viewer.panes.find((pane) => pane.view.name === view.name) ?? {};
    const pane = new Pane(view, { centre: scene.centre, field: scene.field, zoom: 1 });
    if (width && isWanted()) await view.load(view.plane(), Object.assign(pane, { width, height }));
  }
}

export function forget() {
  Object.assign(live, { scene: null, shown: null, stored: null });
  views = [];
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
    live.stored = scan.revision;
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
  emit("scene");
  const arranging = arrange();
  showOutlines(viewer.hasOutlines);
  if (!(await arranging) || live.shown !== shown) return;
  emit("shown");
  const next = scan.decision ? queue.listed[queue.listed.indexOf(scan) + 1] : nextUndecided();
  if (next) readAhead(next, isOpen).catch(() => null);
}

viewer.anchor = () => (live.scene?.views ? live.cursor : null);
