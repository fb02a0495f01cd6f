// Drawing over a pane, in its pixels.
import { dot, minus, normalOf } from "vectors";

export const ACCENT = "rgb(80 220 255)";

export function line(context, points, strokeStyle, lineWidth = 1) {
  Object.assign(context, { strokeStyle, lineWidth, lineCap: "round", lineJoin: "round" });
  context.beginPath();
  context.moveTo(...points[0]);
  for (const point of points) context.lineTo(...point);
  context.stroke();
}

export function write(context, text, [x, y], textAlign = "left", fillStyle = "#e8ebee") {
  Object.assign(context, {
    font: "11px system-ui, sans-serif",
    textAlign,
    fillStyle,
    strokeStyle: "black",
    lineWidth: 3,
  });
  context.lineJoin = "round";
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

export function cross(context, [x, y], colour, arm = 4) {
  line(
    context,
    [
      [x - arm, y],
      [x + arm, y],
    ],
    colour,
    1.5,
  );
  line(
    context,
    [
      [x, y - arm],
      [x, y + arm],
    ],
    colour,
    1.5,
  );
}

/** Whether something that was drawn on that plane belongs to the pane's present slice. */
export function isOn(pane, plane) {
  const normal = normalOf(pane.plane);
  return (
    dot(normal, normalOf(plane)) > 0.9999 &&
    Math.abs(dot(minus(plane.origin, pane.plane.origin), normal)) < 0.01
  );
}
