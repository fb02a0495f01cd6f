// The open scan's pictures, with one zoom and one contrast for all.
import { byId } from "dom";
import { bind } from "keys";
import { Pane } from "pane";
import { add, clamp, minus, scaled } from "vectors";

export const viewer = {
  panes: [],
  active: null,
  /** What fills a pane before zooming, in millimetres. */
  centre: [0, 0, 0],
  field: 1,
  zoom: 1,
  hasOutlines: true,
  /** Each gets a pane and its context, and draws over the picture. */
  painters: [],
  /** The point that stays in sight while zooming, if there is one. */
  anchor: () => null,
  /** When all the pictures of the open result were first there; NaN until then. */
  shownAt: Number.NaN,
};

const sizes = new ResizeObserver((entries) => {
  for (const { target } of entries) target.pane.resized();
});

export function redraw() {
  for (const pane of viewer.panes) pane.draw();
}

export const reload = (panes = viewer.panes) => Promise.all(panes.map((pane) => pane.load()));

export function markShown(isShown) {
  viewer.shownAt = isShown ? performance.now() : Number.NaN;
  byId("panes").setAttribute("aria-busy", !isShown);
}

export function activate(pane) {
  viewer.active = pane;
  for (const one of viewer.panes) one.element.classList.toggle("active", one === pane);
}

export function enlarge(pane = viewer.active) {
  activate(pane);
  byId("panes").classList.toggle("enlarged");
}

/** Panes whose views are kept stay as she left them. The last scan's pictures never stand under this one's name. */
export function showViews(views) {
  const activeName = viewer.active?.view.name ?? viewer.activeName;
  const kept = (view) => viewer.panes.find((pane) => pane.view === view);
  viewer.panes = views.map((view) => kept(view) ?? new Pane(view, viewer));
  sizes.disconnect();
  byId("panes").replaceChildren(...viewer.panes.map((pane) => pane.element));
  byId("panes").dataset.layout = { 1: "one", 3: "three", 5: "five", 8: "eight" }[views.length] ?? "rows";
  for (const pane of viewer.panes) {
    sizes.observe(pane.element);
    pane.enlarge.onclick = () => enlarge(pane);
    pane.enlarge.hidden = views.length === 1;
  }
  viewer.activeName = activeName;
  activate(viewer.panes.find((pane) => pane.view.name === activeName) ?? viewer.panes[0]);
}

/** `fixed` is a point of the active pane that stays where it is. */
export function zoomBy(factor, fixed = null) {
  const zoom = clamp(viewer.zoom * factor, 0.25, 40);
  for (const pane of viewer.panes) {
    const point = (pane === viewer.active && fixed) || viewer.anchor() || pane.centre;
    pane.centre = add(point, scaled(minus(pane.centre, point), viewer.zoom / zoom));
  }
  viewer.zoom = zoom;
  for (const pane of viewer.panes) pane.follow();
}

export function showTone() {
  const [brightness, contrast] = ["brightness", "contrast"].map((name) => 2 ** byId(name).valueAsNumber);
  const isPlain = brightness === 1 && contrast === 1;
  byId("panes").style.setProperty(
    "--tone",
    isPlain ? "none" : `brightness(${brightness}) contrast(${contrast})`,
  );
}

export function showOutlines(isShown) {
  viewer.hasOutlines = isShown;
  for (const box of byId("legend").querySelectorAll("input")) box.indeterminate = !isShown;
  redraw();
}

function reset() {
  viewer.zoom = 1;
  for (const pane of viewer.panes) pane.centre = viewer.centre;
  for (const name of ["brightness", "contrast"]) byId(name).value = 0;
  showTone();
  for (const pane of viewer.panes) pane.follow();
}

byId("brightness").oninput = showTone;
byId("contrast").oninput = showTone;
byId("zoom-in").onclick = () => zoomBy(1.25);
byId("zoom-out").onclick = () => zoomBy(0.8);
byId("reset").onclick = reset;
for (const key of ["+", "="]) bind(key, () => zoomBy(1.25), { repeats: true });
bind("-", () => zoomBy(0.8), { repeats: true });
bind("0", reset);
bind("o", () => showOutlines(!viewer.hasOutlines));
bind("f", () => enlarge());
bind("v", () => activate(viewer.panes[(viewer.panes.indexOf(viewer.active) + 1) % viewer.panes.length]));
addEventListener("pageshow", showTone);
showTone();
