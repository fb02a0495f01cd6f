// The views of a scene: three linked planes, and the planes that are measured. Each is `of` an object that
// has the fields of `live`.
import { ask } from "server";
import { pictureOf } from "slice";
import { add, clamp, dot, mixed, normalOf, scaled } from "vectors";

const MARGIN_PX = 8;
/** By request, the first pictures of the scan that she is likely to open next. */
export const cutAhead = new Map();

export const frameName = (of) => (of.scene.brainAxes && of.frame === "brain" ? "brain" : "scan");
export const frameAxes = (of) => (frameName(of) === "brain" ? of.scene.brainAxes : of.scene.scanAxes);

function cutter(of, is_outlined) {
  return async (plane, pane) => {
    const { scene, shown, hidden } = of;
    const corners = [
      pane.toWorld([-MARGIN_PX, -MARGIN_PX]),
      pane.toWorld([pane.width + MARGIN_PX, pane.height + MARGIN_PX]),
    ];
    const request = { ...shown, plane, corners, pixel_mm: 1 / (pane.scale * devicePixelRatio), is_outlined };
    const key = JSON.stringify(request);
    if (cutAhead.has(key)) return cutAhead.get(key);
    const content = await (await ask("/cut", {}, request)).arrayBuffer();
    const picture = pictureOf(content, is_outlined ? scene.layers : [], ({ name }) => !hidden.has(name));
    if (of.isAhead) cutAhead.set(key, picture);
    return picture;
  };
}

function linkedView(of, number, moveCursor) {
  const about = () => of.scene.views[frameName(of)][number];
  const plane = () => ({
    origin: of.cursor,
    right: mixed(about().right, frameAxes(of)),
    down: scaled(mixed(about().up, frameAxes(of)), -1),
  });
  const stepOf = (normal) => 1 / Math.hypot(...of.scene.toIndex.map((row) => dot(normal, row)));
  const placeOf = (point) => dot(point, normalOf(plane())) / stepOf(normalOf(plane()));
  const range = () => {
    const places = of.scene.corners.map(placeOf);
    return [Math.min(...places) + 0.499, Math.max(...places) - 0.499];
  };
  const goTo = (wanted) => {
    const normal = normalOf(plane());
    const steps = Math.round(clamp(wanted, ...range()) - placeOf(of.cursor));
    moveCursor(add(of.cursor, normal, steps * stepOf(normal)));
  };
  const slices = { range, goTo, place: () => placeOf(of.cursor) };
  return { name: `linked-${number}`, about, plane, slices, isWindowed: true, load: cutter(of, true) };
}

function measuredView(of, name) {
  const about = () => of.scene.planes[name];
  const plane = () => ({ origin: about().origin, right: about().right, down: about().down });
  return {
    name,
    about,
    plane,
    aspect: of.scene.aspect,
    isMeasured: true,
    isWindowed: true,
    load: cutter(of, false),
  };
}

export function viewsOf(of, moveCursor) {
  const linked = of.scene.views ? [0, 1, 2].map((number) => linkedView(of, number, moveCursor)) : [];
  return [...linked, ...Object.keys(of.scene.planes ?? {}).map((name) => measuredView(of, name))];
}
