// Undo and redo. A step has its `scan`, and an `undo` and a `redo` that say whether they succeeded.
import { byId } from "dom";
import { bind } from "keys";
import { open } from "study";

const MOST_STEPS = 100;
const done = [];
const undone = [];
let last = Promise.resolve();
let lastBarrier = last;
let waiting = 0;

function showButtons() {
  byId("undo").disabled = !done.length && !waiting;
  byId("redo").disabled = !undone.length;
}

export const isBusy = () => waiting > 0;

/** Actions run one after another, in the order in which she asked for them. */
function inTurn(action, isDrawing = false) {
  waiting += 1;
  showButtons();
  const result = last.then(action).finally(() => {
    waiting -= 1;
    showButtons();
  });
  last = result.catch(reportError);
  if (!isDrawing) lastBarrier = last;
  return last;
}

/** When all that was asked for so far is done, but for the saving of drawings. */
export const readyToDraw = () => lastBarrier;

/** `action` gives its step, or nothing if it failed. */
export const perform = (action, isDrawing) =>
  inTurn(async () => {
    const step = await action();
    if (!step) return;
    done.push(step);
    done.splice(0, done.length - MOST_STEPS);
    undone.length = 0;
  }, isDrawing);

const replay = (from, to, name) =>
  inTurn(async () => {
    const step = from.pop();
    if (!step) return;
    open(step.scan);
    if (await step[name]()) to.push(step);
  });
const undo = () => replay(done, undone, "undo");
const redo = () => replay(undone, done, "redo");

byId("undo").onclick = undo;
byId("redo").onclick = redo;
for (const key of ["u", "ctrl+z"]) bind(key, (event) => (event.shiftKey ? redo() : undo()));
bind("ctrl+y", redo);
showButtons();
