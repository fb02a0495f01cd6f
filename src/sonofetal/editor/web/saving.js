// Corrections, on their way to the folder.
import { live, refresh, showLive } from "live";
import { hint } from "messages";
import { decide, post, save } from "server";
import { perform } from "steps";
import { on, scans, state } from "study";
import { markShown } from "viewer";

let waiting = 0;

/** The scene is asked for again once no correction is left to save. No decision is taken until then. */
async function whileSaving(scan, work) {
  waiting += 1;
  if (scan === state.scan) markShown(false);
  await work();
  waiting -= 1;
  if (!waiting && (scan === state.scan || live.scene)) await showLive(state.scan);
}

/** Its revision is brought up to date, for the corrections that wait behind it. */
function send(shown, edit, onDrawn) {
  return save(shown.case, async () => {
    const request = { case: shown.case, revision: shown.revision, edit };
    if (edit.marks) {
      Object.assign(shown, await post("/preview", request));
      if (live.shown === shown) await refresh();
      onDrawn();
    }
    const changes = await post("/change", request);
    shown.revision = (changes.scans.find((scan) => scan.case === shown.case) ?? shown).revision;
    return changes;
  }).finally(() => {
    shown.drawing = "";
    onDrawn();
  });
}

/** Going back also brings back a decision that the correction had ended. */
function stepOf(scan, before, decision) {
  let [present, other] = [scan.revision, before];
  async function swap() {
    let isSaved = false;
    await whileSaving(scan, async () => {
      const shown = { case: scan.case, revision: present };
      isSaved = await send(shown, { action: "restore", revision: other }, () => null);
      if (isSaved) [present, other] = [shown.revision, present];
    });
    return isSaved;
  }
  async function undo() {
    if (!(await swap())) return false;
    if (decision && !scan.decision)
      await decide([{ case: scan.case, revision: present, decision: ["", decision] }]);
    return true;
  }
  return { scan, undo, redo: swap };
}

/** `onDrawn` is called once the pen's own line is no longer needed. */
export function correct(edit, onDrawn = () => null) {
  const { shown } = live;
  const scan = scans.get(shown.case);
  const action = async () => {
    const { revision } = shown;
    const { decision } = scan;
    if (!(await send(shown, edit, onDrawn)) || shown.revision === revision) return null;
    if (decision && !scan.decision) hint(`${scan.case} has changed, so it is no longer ${decision}ed.`);
    return stepOf(scan, revision, decision);
  };
  return whileSaving(scan, () => perform(action));
}

on("shown", () => waiting || markShown(true));
on("change", (scan) => {
  if (scan !== state.scan || waiting || !live.shown || scan.revision === live.shown.revision) return;
  markShown(false);
  hint(`${scan.case} was changed in another tab or program.`);
  showLive(scan);
});
