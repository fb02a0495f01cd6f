// What the pointer, the wheel and the arrows do in the viewer.
import { byId } from "dom";
import { bind } from "keys";
import { on } from "study";
import { add, minus } from "vectors";
import { activate, enlarge, showTone, viewer, zoomBy } from "viewer";

const WHEEL_STEP = 80;
/** The tool's `begin` gets a pane and a point, and gives a drag: its `move` and `end` get points too. */
export const hand = { tool: null, hover: null };
let drag = null;
let rolled = 0;

const paneOf = (event) => event.target.matches("canvas") && event.target.parentElement.pane;

function panning(pane, start) {
  return {
    move(point) {
      pane.centre = add(pane.centre, minus(start, point));
      pane.follow();
    },
  };
}

function toning(first) {
  const [brightness, contrast] = ["brightness", "contrast"].map((name) => byId(name).valueAsNumber);
  return {
    move(_, event) {
      byId("brightness").value = brightness + (first.clientY - event.clientY) / 150;
      byId("contrast").value = contrast + (event.clientX - first.clientX) / 150;
      showTone();
    },
  };
}

function stepSlices(by) {
  const { slices } = (viewer.active?.view.slices ? viewer.active : viewer.panes[0])?.view ?? {};
  if (!drag) slices?.goTo(slices.place() + by);
}

const panes = byId("panes");
panes.onpointerdown = (event) => {
  const pane = paneOf(event);
  if (!pane?.picture) return;
  activate(pane);
  document.activeElement.blur();
  const point = pane.pointOf(event);
  const isTool = event.button === 0 && !event.shiftKey;
  const gesture = event.button === 2 ? toning(event) : isTool && hand.tool?.begin(pane, point);
  drag = { pane, ...(gesture || panning(pane, point)) };
  event.target.setPointerCapture(event.pointerId);
  event.preventDefault();
};
panes.onpointermove = (event) => {
  const pane = drag?.pane ?? paneOf(event);
  if (!pane?.picture) return;
  if (!drag && pane !== viewer.active) activate(pane);
  hand.hover = pane.pointOf(event);
  drag?.move(hand.hover, event);
  if (hand.tool?.followsPointer) pane.draw();
};
panes.onpointerleave = () => {
  hand.hover = null;
  viewer.active?.draw();
};
panes.onpointerup = () => {
  const ended = drag;
  drag = null;
  ended?.end?.();
};
panes.onpointercancel = panes.onpointerup;
panes.oncontextmenu = (event) => event.preventDefault();
panes.ondblclick = (event) => paneOf(event) && !hand.tool?.edits && enlarge(paneOf(event));

// A trackpad sends many small turns, which add up to a step; a mouse's notch is one step.
function onWheel(event) {
  const pane = paneOf(event);
  if (!pane?.picture) return;
  event.preventDefault();
  activate(pane);
  const turn = (event.deltaY || event.deltaX) * (event.deltaMode ? WHEEL_STEP : 1);
  if (event.ctrlKey || event.metaKey || !pane.view.slices) {
    return zoomBy(1.25 ** -Math.max(-1, Math.min(1, turn / WHEEL_STEP)), pane.pointOf(event));
  }
  rolled = turn + (rolled * turn > 0 ? rolled : 0);
  if (Math.abs(rolled) < WHEEL_STEP) return;
  stepSlices(Math.sign(rolled) * (event.shiftKey ? 5 : 1));
  rolled = 0;
}
panes.addEventListener("wheel", onWheel, { passive: false });

bind("arrowright", (event) => stepSlices(event.shiftKey ? 5 : 1), { repeats: true });
bind("arrowleft", (event) => stepSlices(event.shiftKey ? -5 : -1), { repeats: true });
for (const [key, x, y] of [
  ["left", -1, 0],
  ["right", 1, 0],
  ["up", 0, -1],
  ["down", 0, 1],
]) {
  const pan = () => {
    const pane = viewer.active;
    if (!pane) return;
    pane.centre = pane.toWorld([pane.width / 2 + 30 * x, pane.height / 2 + 30 * y]);
    pane.follow();
  };
  bind(`ctrl+arrow${key}`, pan, { repeats: true });
}
// What was begun on one scan is never finished on another.
on("open", () => {
  drag = null;
});
