// Choosing a tool and a frame, and going back to the prediction.
import { calipers, stopPlacing } from "calipers";
import { button, byId, press, quiet } from "dom";
import { pens } from "drawing";
import { hand } from "gestures";
import { bind } from "keys";
import { arrange, live } from "live";
import { look, ruler } from "looking";
import { planes } from "planes";
import { pose } from "pose";
import { correct } from "saving";
import { on, study } from "study";
import { frameName } from "views";

const TOOLS =
  study.sheets.views === 1 ? [look, ruler, calipers] : [look, ruler, ...pens, pose, planes, calipers];
const FRAMES = { brain: "Brain", scan: "Scan" };
let wanted = look;

function choose(tool) {
  if (!live.scene || !tool.isFor(live.scene)) return;
  wanted = tool;
  if (tool.needsBrainFrame) live.frame = "brain";
  stopPlacing();
  show();
  arrange();
}

function chooseFrame(name) {
  if (!live.scene?.brainAxes) return;
  live.frame = name;
  choose(hand.tool.needsBrainFrame || hand.tool.isMeasuring ? look : hand.tool);
}

const toolButtons = TOOLS.map((tool, n) => button(tool.label, () => choose(tool), `Key ${n + 1}`));
const frameButtons = Object.entries(FRAMES).map(([name, label]) =>
  button(label, () => chooseFrame(name), `Slices in the ${name}'s frame ( B )`),
);

/** Whichever control had the keys keeps them. */
function showOptions() {
  const controls = () => [...byId("options").querySelectorAll("button, select, input")];
  const focused = controls().indexOf(document.activeElement);
  const shown = live.scene ? [...(hand.tool.options?.() ?? []), quiet(hand.tool.hint(live.scene))] : [];
  byId("options").replaceChildren(...shown);
  controls()[focused]?.focus();
}

function showCorrected() {
  const parts = live.scene?.corrected ?? [];
  const revert = (chosen) => () => correct({ action: "revert", parts: chosen });
  const each = parts.map((part) => button(`${part} ✕`, revert([part]), `Go back to the predicted ${part}`));
  const all = parts.length ? [button("Back to the prediction", revert(live.scene.parts))] : [];
  byId("corrected").replaceChildren(...all, ...(parts.length > 1 ? each : []));
}

function show() {
  const { scene } = live;
  hand.tool = scene && (wanted.isFor(scene) ? wanted : look);
  live.isMeasuring = Boolean(hand.tool?.isMeasuring);
  for (const [n, tool] of TOOLS.entries()) {
    press(toolButtons[n], tool === (hand.tool ?? wanted));
    toolButtons[n].disabled = !scene || !tool.isFor(scene);
    if (scene)
      toolButtons[n].hidden = [pose, planes, calipers].includes(tool) && !scene.parts.includes("calipers");
  }
  if (scene) {
    byId("frames").hidden = !scene.brainAxes;
    for (const [n, name] of Object.keys(FRAMES).entries()) press(frameButtons[n], name === frameName(live));
  }
  showOptions();
  showCorrected();
}

byId("tools").append(...toolButtons);
byId("frames").append(...frameButtons);
byId("frames").hidden = true;
for (const [n, tool] of TOOLS.entries()) bind(`${n + 1}`, () => choose(tool));
bind("escape", () => choose(look));
bind("b", () => chooseFrame(live.frame === "brain" ? "scan" : "brain"));
on("scene", show);
on("options", showOptions);
// A stray click on the next scan must not correct it.
on("open", () => {
  wanted = look;
  stopPlacing();
});
