// The tools that change nothing, and what is written on every pane.
import { live, moveCursor } from "live";
import { isOn, line, cross, write } from "pen";
import { on } from "study";
import { distance } from "vectors";
import { redraw, viewer } from "viewer";

let measuring = null;

export const look = {
  label: "Look",
  isFor: () => true,
  hint: (scene) =>
    scene.views
      ? "Click to move the three planes there. Wheel: slices. Ctrl+wheel: zoom. Shift+drag: pan. Right-drag: contrast."
      : "Drag to pan. Wheel: zoom. Right-drag: contrast.",
  begin(pane, point) {
    if (!pane.view.slices) return null;
    moveCursor(point);
    return { move: moveCursor };
  },
};

export const ruler = {
  label: "Ruler",
  isFor: () => true,
  hint: () => "Drag to measure. It is not saved.",
  begin(pane, start) {
    const move = (point) => {
      measuring = { plane: pane.plane, ends: [start, point] };
      redraw();
    };
    return { move };
  },
};

function paintRuler(pane, context) {
  if (!measuring || !isOn(pane, measuring.plane)) return;
  const ends = measuring.ends.map((end) => pane.toScreen(end));
  line(context, ends, "white");
  for (const end of ends) cross(context, end, "white");
  write(context, `${distance(...measuring.ends).toFixed(1)} mm`, [ends[1][0] + 8, ends[1][1] - 8]);
}

function paintCursor(pane, context) {
  if (!pane.view.slices || !viewer.hasOutlines) return;
  const [x, y] = pane.toScreen(live.cursor);
  for (const [right, down] of [
    [1, 0],
    [-1, 0],
    [0, 1],
    [0, -1],
  ]) {
    line(
      context,
      [7, 17].map((reach) => [x + reach * right, y + reach * down]),
      "#ffffffa0",
    );
  }
}

function paintLabels(pane, context) {
  const { title, marks } = pane.view.about();
  const bottom = pane.height - (pane.view.slices ? 20 : 7);
  const power = 10 ** Math.floor(Math.log10(pane.width / 4 / pane.scale));
  const right = pane.width - 7;
  line(
    context,
    [
      [right - power * pane.scale, bottom],
      [right, bottom],
    ],
    "#e8ebee",
    2,
  );
  write(context, `${Number(power.toPrecision(1))} mm`, [right, bottom - 5], "right");
  write(context, title, [6, bottom + 1]);
  write(context, marks[0], [pane.width / 2, 13], "center");
  write(context, marks[1], [right, pane.height / 2], "right");
}

/** For a painter that has nothing to draw on stored pictures. */
export function paintLive(...painters) {
  viewer.painters.push(...painters.map((painter) => (pane, context) => live.scene && painter(pane, context)));
}

paintLive(paintLabels, paintCursor, paintRuler);
on("open", () => {
  measuring = null;
});
