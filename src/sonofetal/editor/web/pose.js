// Turning the brain until its three planes look right.
import { button } from "dom";
import { live, refresh } from "live";
import { correct } from "saving";
import { angleAbout, normalOf, turned } from "vectors";
import { viewer } from "viewer";
import { frameAxes } from "views";

function show(axes) {
  live.scene.brainAxes = axes;
  refresh(viewer.panes.filter((pane) => pane.view.slices));
}

const keep = ([right, front]) => correct({ action: "turn", right, front });

/** The picture turns one way as its axes turn the other. */
const afterTurning = (axes, normal, radians) => axes.map((axis) => turned(axis, normal, -radians));

function turnBy(normal, degrees) {
  const axes = afterTurning(frameAxes(live), normal, (degrees * Math.PI) / 180);
  show(axes);
  keep(axes);
}

function turnActive(degrees) {
  const pane = viewer.active.view.slices ? viewer.active : viewer.panes[0];
  turnBy(normalOf(pane.plane), degrees);
}

export const pose = {
  label: "Pose",
  edits: true,
  needsBrainFrame: true,
  isFor: (scene) => scene.parts.includes("pose") && !scene.layers[0].isEmpty,
  hint: () => "Drag round the middle of a picture to turn the brain.",
  options: () => [
    button("↺ 5°", () => turnActive(-5), "Turn the marked picture anticlockwise"),
    button("↻ 5°", () => turnActive(5), "Turn the marked picture clockwise"),
    button("↻ 90°", () => turnActive(90), "Turn the marked picture clockwise"),
    button("Flip top and bottom", () => turnBy(frameAxes(live)[1], 180)),
    button("Flip front and back", () => turnBy(frameAxes(live)[2], 180)),
  ],
  begin(pane, start) {
    if (!pane.view.slices) return null;
    const [before, normal, from] = [frameAxes(live), normalOf(pane.plane), pane.toScreen(start)];
    const centre = [pane.width / 2, pane.height / 2, 0];
    let axes = null;
    return {
      move(point) {
        const radians = angleAbout([0, 0, 1], centre, [...from, 0], [...pane.toScreen(point), 0]);
        if (!axes && Math.abs(radians) < 0.02) return;
        axes = afterTurning(before, normal, radians);
        show(axes);
      },
      end: () => axes && keep(axes),
    };
  },
};
