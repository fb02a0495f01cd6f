export const add = (a, b, times = 1) => a.map((value, axis) => value + times * b[axis]);
export const minus = (a, b) => add(a, b, -1);
export const scaled = (a, times) => a.map((value) => value * times);
export const dot = (a, b) => a.reduce((sum, value, axis) => sum + value * b[axis], 0);
export const distance = (a, b) => Math.hypot(...minus(a, b));
export const unit = (a) => scaled(a, 1 / Math.hypot(...a));
export const middle = (a, b) => scaled(add(a, b), 0.5);
export const cross = ([a, b, c], [x, y, z]) => [b * z - c * y, c * x - a * z, a * y - b * x];
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** A sum of three `axes` by these weights. */
export const mixed = (weights, axes) => axes.reduce((sum, axis, n) => add(sum, axis, weights[n]), [0, 0, 0]);

/** About a unit `axis`, by the right-hand rule. */
export function turned(a, axis, radians) {
  const cosine = Math.cos(radians);
  return mixed([cosine, Math.sin(radians), dot(axis, a) * (1 - cosine)], [a, cross(axis, a), axis]);
}

/** From `a` to `b`, as seen from `centre`, about a unit `axis`. */
export function angleAbout(axis, centre, a, b) {
  const [from, to] = [a, b].map((point) => cross(axis, minus(point, centre)));
  return Math.atan2(dot(cross(from, to), axis), dot(from, to));
}

export const normalOf = (plane) => cross(plane.right, plane.down);

export function projected(point, plane) {
  const normal = normalOf(plane);
  return add(point, normal, dot(minus(plane.origin, point), normal));
}
