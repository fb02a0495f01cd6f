// Strokes, which spread in 3D, and the brush and the eraser, which change only what they touch.
import { button, chooser, element } from "dom";
import { hand } from "gestures";
import { bind } from "keys";
import { live } from "live";
import { paintLive } from "looking";
import { hint, remind } from "messages";
import { isOn, line } from "pen";
import { draw } from "saving";
import { emit, on, state } from "study";
import { clamp, distance } from "vectors";
import { redraw, viewer } from "viewer";

const COLOURS = { true: "#6eff6eb0", false: "#ff6e6eb0" };
const MOST_EARLIER = 40;
/** Marks that are drawn, and not yet part of the outlines. */
const wet = new Set();
/** By scan with no mask: its strokes so far. They are used together, since each alone says too little. */
const gathered = new Map();
let earlier = [];
let targetName = "";
let sizePx = 8;

function targets() {
  return live.scene.layers.flatMap(({ part, segments }) => segments.map((segment) => ({ part, ...segment })));
}
const target = () => targets().find((one) => one.name === targetName) ?? targets().find((one) => one.isMain);
const hasNoMask = () => live.scene.layers.every((layer) => layer.isEmpty);
const waitingMarks = () => gathered.get(state.scan) ?? [];

function apply(action, marks) {
  const { part, value, name } = target();
  const before = earlier.filter((one) => one.name === name).map((one) => one.mark);
  if (action === "stroke")
    earlier = [...earlier, ...marks.map((mark) => ({ name, mark }))].slice(-MOST_EARLIER);
  for (const mark of marks) wet.add(mark);
  return draw({ action, part, value, marks, earlier: action === "stroke" ? before : [] }, () => {
    for (const mark of marks) wet.delete(mark);
    redraw();
  });
}

function gather(marks, scan = state.scan) {
  if (marks.length) gathered.set(scan, marks);
  else gathered.delete(scan);
  const [first] = gathered.keys();
  remind("strokes", first && `Unsaved strokes on ${first.case}: make its mask`);
  emit("options");
  redraw();
}

async function makeMask() {
  const { scan } = state;
  if (!live.scene || !waitingMarks().length) return;
  if (!waitingMarks().some((mark) => mark.is_inside))
    return hint("Draw a stroke inside the structure first.");
  await apply("stroke", waitingMarks());
  if (scan.cells.status !== "refused") gather([], scan);
}

function options(action) {
  const names = Object.fromEntries(targets().map(({ name }) => [name, name]));
  const choose = (name) => {
    targetName = name;
  };
  const shown = targets().length > 1 ? [chooser("Structure", names, target().name, choose)] : [];
  if (action === "paint") {
    const size = element("input", { type: "range", min: 1, max: 40, value: sizePx });
    size.oninput = () => resize(size.valueAsNumber);
    return [...shown, element("label", {}, "Size", size)];
  }
  if (!hasNoMask()) return shown;
  const buttons = [
    button("Make the mask", makeMask, "Enter"),
    button("Take one back", () => gather(waitingMarks().slice(0, -1))),
  ];
  return buttons.map((one) => Object.assign(one, { disabled: !waitingMarks().length }));
}

function penTool(label, action, isInside, advice) {
  return {
    label,
    edits: true,
    followsPointer: action === "paint",
    isFor: (scene) => scene.layers.length > 0,
    hint: () =>
      action === "stroke" && hasNoMask()
        ? "On about five slices, draw a stroke inside it and a loose loop outside. They are not saved until you make the mask."
        : advice,
    options: () => options(action),
    begin(pane, start) {
      if (!pane.view.slices) return null;
      const radius = action === "paint" ? sizePx / pane.scale : 0;
      const mark = {
        plane: pane.plane,
        points: [start],
        radius_mm: Math.min(radius, 100),
        is_inside: isInside,
      };
      wet.add(mark);
      pane.draw();
      return {
        move(point) {
          if (distance(point, mark.points.at(-1)) * pane.scale > 1.5) mark.points.push(point);
          pane.draw();
        },
        end() {
          wet.delete(mark);
          if (action === "stroke" && hasNoMask()) gather([...waitingMarks(), mark]);
          else apply(action, [mark]);
        },
      };
    },
  };
}

export const pens = [
  penTool("Stroke in", "stroke", true, "Draw through a part that the outline misses. It grows there, in 3D."),
  penTool(
    "Stroke out",
    "stroke",
    false,
    "Draw through a part that does not belong. It shrinks there, in 3D.",
  ),
  penTool("Brush", "paint", true, "Paints this slice alone."),
  penTool("Eraser", "paint", false, "Rubs out in this slice alone."),
];

function resize(size) {
  sizePx = clamp(size, 1, 40);
  for (const slider of document.querySelectorAll("#options input[type=range]")) slider.value = sizePx;
  redraw();
}

paintLive((pane, context) => {
  for (const mark of new Set([...waitingMarks(), ...wet])) {
    const width = Math.max(2 * mark.radius_mm * pane.scale, 2.5);
    const points = mark.points.map((point) => pane.toScreen(point));
    if (isOn(pane, mark.plane)) line(context, points, COLOURS[mark.is_inside], width);
  }
  if (!hand.tool?.followsPointer || !hand.hover || pane !== viewer.active || !pane.view.slices) return;
  Object.assign(context, { strokeStyle: "white", lineWidth: 1 });
  context.beginPath();
  context.arc(...pane.toScreen(hand.hover), sizePx, 0, 2 * Math.PI);
  context.stroke();
});
bind("[", () => resize(sizePx - 2), { repeats: true });
bind("]", () => resize(sizePx + 2), { repeats: true });
bind("enter", makeMask);
on("open", () => {
  earlier = [];
  wet.clear();
});
