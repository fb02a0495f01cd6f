// Corrections, on their way to the folder.
import { live, refresh, showLive } from "live";
import { hint } from "messages";
import { decide, poll, post, save } from "server";
import { perform, readyToDraw } from "steps";
import { on, scans, state } from "study";
import { markShown, viewer } from "viewer";

let waiting = 0;
let previews = Promise.resolve();
let keptDrawing = "";

/** The scene is asked for again once no correction is left to save. No decision is taken until then. */
async function whileSaving(scan, work) {
  waiting += 1;
  if (scan === state.scan) markShown(false);
  await work();
  waiting -= 1;
  if (waiting) return;
  if (live.shown) live.shown.drawing = "";
  markShown(false);
  showLive(state.scan, () => !waiting);
}

/** The revision of `shown` is brought up to date, for the corrections that wait behind this one. */
function send(shown, edit) {
  if (edit.action !== "keep") shown.drawing = "";
  return save(shown.case, async () => {
    const changes = await post("/change", { case: shown.case, revision: shown.revision, edit });
    shown.revision = (changes.scans.find((scan) => scan.case === shown.case) ?? shown).revision;
    return changes;
  });
}

/** Going back also brings back a decision that the correction had ended. */
function stepOf(scan, before, decision) {
  let [present, other] = [scan.revision, before];
  async function swap() {
    let isSaved = false;
    await whileSaving(scan, async () => {
      const isShown = live.shown?.case === scan.case && live.shown.revision === present;
      const shown = isShown ? live.shown : { case: scan.case, revision: present };
      isSaved = await send(shown, { action: "restore", revision: other });
      if (isSaved) [present, other] = [shown.revision, present];
    });
    return isSaved;
  }
  async function undo() {
    if (!(await swap())) return false;
    const verdict = { case: scan.case, revision: present, decision: ["", decision] };
    if (decision && !scan.decision) await decide([verdict]);
    return true;
  }
  return { scan, undo, redo: swap };
}

async function saveAsStep(shown, edit) {
  const scan = scans.get(shown.case);
  const { revision } = shown;
  const { decision } = scan;
  if (!(await send(shown, edit)) || shown.revision === revision) return null;
  if (decision && !scan.decision) hint(`${scan.case} has changed, so it is no longer ${decision}ed.`);
  return stepOf(scan, revision, decision);
}

export function correct(edit) {
  const { shown } = live;
  return whileSaving(state.scan, () => perform(() => saveAsStep(shown, edit)));
}

/** Gives the error, if there is one. */
async function preview(shown, edit) {
  try {
    Object.assign(shown, await post("/preview", { ...shown, edit }));
  } catch (error) {
    return error;
  }
  if (live.shown === shown) await refresh(viewer.panes.filter((pane) => pane.view.slices));
}

/**
 * A drawing shows without waiting for the last to be saved, and those that pile up are saved as one.
 * `onShown` is called once the pen's own line is no longer needed.
 */
export function draw(edit, onShown) {
  const { shown } = live;
  const showing = Promise.all([previews, readyToDraw()]).then(() => preview(shown, edit));
  previews = showing.then(onShown);
  async function keep() {
    const error = await showing;
    if (error) await save(shown.case, () => Promise.reject(error));
    if (error || shown.drawing === keptDrawing) return null;
    keptDrawing = shown.drawing;
    return saveAsStep(shown, { action: "keep", drawing: shown.drawing });
  }
  return whileSaving(state.scan, () => perform(keep, true));
}

// The pictures and the numbers must be of one result before she may decide on it.
on("shown", async () => {
  const { scan } = state;
  if (waiting) return;
  if (scan.revision === live.shown.revision) return markShown(true);
  await poll();
  showLive(scan, () => !waiting);
});
on("change", (scan) => {
  const shown = live.shown?.revision ?? live.stored;
  if (scan !== state.scan || waiting || !shown || scan.revision === shown) return;
  markShown(false);
  hint(`${scan.case} was changed in another tab or program.`);
  showLive(scan);
});
