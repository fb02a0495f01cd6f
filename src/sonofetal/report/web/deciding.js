// Decisions and notes. None is made on a scan that has not been seen, or changed by a single slip.
import { byId, press } from "dom";
import { bind } from "keys";
import { hint, remind } from "messages";
import { nextUndecided } from "queue";
import { perform } from "steps";
import { on, open, state } from "study";
import { viewer } from "viewer";

const LOOK_MS = 300;
const CONFIRM_MS = 6000;
/** Its `decide` takes verdicts, as the server's `Verdict`, and says whether they were kept. */
export const keeper = {};
let asked = {};
let noted = null;

/** Each change has a `scan`, and a new `decision` or `note` or both. Together they are one step. */
export function record(changes) {
  const fields = (change) => ["decision", "note"].filter((name) => name in change);
  const planned = changes.map((change) => ({
    about: { case: change.scan.case, revision: change.scan.revision },
    pairs: fields(change).map((name) => [name, [change.scan[name], change[name]]]),
  }));
  const send = (order) =>
    keeper.decide(
      planned.map(({ about, pairs }) => ({
        ...about,
        ...Object.fromEntries(pairs.map(([name, pair]) => [name, order(pair)])),
      })),
    );
  const redo = () => send((pair) => pair);
  const undo = () => send(([before, after]) => [after, before]);
  return perform(async () => (await redo()) && { scan: changes[0].scan, undo, redo });
}

function isConfirmed(scan, decision) {
  const since = performance.now() - asked.at;
  if (asked.scan === scan && asked.decision === decision && since < CONFIRM_MS) return since > LOOK_MS;
  asked = { scan, decision, at: performance.now() };
  hint(`${scan.case} is already ${scan.decision}ed. Press again to ${decision} it.`);
  return false;
}

async function decide(decision) {
  const { scan } = state;
  if (scan.isDeciding || !(performance.now() - viewer.shownAt > LOOK_MS)) {
    return hint("Not decided: its pictures have only just been shown, or are still changing.");
  }
  if (decision === "accept" && scan.cells.status === "refused") {
    return hint("A refused scan has no result to accept.");
  }
  if (scan.decision && scan.decision !== decision && !isConfirmed(scan, decision)) return;
  asked = {};
  scan.isDeciding = true;
  const saving = scan.decision !== decision && record([{ scan, decision }]);
  const next = nextUndecided();
  if (next) open(next);
  else hint("No other scan in the list is undecided.");
  await saving;
  scan.isDeciding = false;
}

function clear() {
  if (state.scan.decision) record([{ scan: state.scan, decision: "" }]);
}

async function saveNote() {
  const [scan, note] = [noted, byId("note").value.trim().replace(/\s+/g, " ")];
  noted = null;
  remind("note", "");
  if (scan && note !== scan.note) await record([{ scan, note }]);
}

function show() {
  const { scan } = state;
  for (const name of ["accept", "reject"]) press(byId(name), scan.decision === name);
  byId("accept").disabled = scan.cells.status === "refused";
  byId("clear").disabled = !scan.decision;
  if (noted !== scan) byId("note").value = scan.note;
}

for (const name of ["accept", "reject"]) {
  byId(name).onclick = (event) => event.detail < 2 && decide(name);
  byId(name).onkeydown = (event) => {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  };
  bind(name[0], () => decide(name));
}
byId("clear").onclick = clear;
byId("note").oninput = () => {
  noted = state.scan;
  remind("note", "Press Enter to save the note");
};
byId("note").onblur = saveNote;
byId("note").onkeydown = (event) => {
  if (event.key === "Enter" && !event.isComposing) event.target.blur();
};
bind("c", clear);
bind("n", () => byId("note").focus());
on("open", () => {
  saveNote();
  show();
});
on("change", (scan) => scan === state.scan && show());
