// The decisions of a page on disk, which can only keep them in the browser. They are filed under the scan's
// content and its result, so that moving or renaming things loses none.
import { record } from "deciding";
import { button, byId, count } from "dom";
import { fail, showSaved } from "messages";
import { on, scans, state, update } from "study";

const inFolder = new Map(
  [...scans.values()].map((scan) => [scan, { decision: scan.decision, note: scan.note }]),
);
const entries = new Map();
/** By scan: what was decided on another result for it. */
const earlier = new Map();
let isKept = true;

const copies = new Map();
for (const scan of scans.values()) copies.set(scan.content, copies.has(scan.content));
const nameOf = (scan) => `sonofetal/${scan.content}${copies.get(scan.content) ? `+${scan.folder}` : ""}`;
const keyOf = (scan) => `${nameOf(scan)}/${scan.revision}`;
const differs = (a, b) => a.decision !== b.decision || a.note !== b.note;

function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    isKept = false;
  }
}

/** Pages up to 0.6.0 filed a decision under "sonofetal <path> <case> <fingerprint> ...". */
function recallOldPages(stored) {
  for (const [key, decision] of stored) {
    const [, path, name, rest] = key.match(/^sonofetal (\S+) (.*?) ([0-9a-f]{16}\b.*)$/s) ?? [];
    const scan = scans.get(name);
    if (!scan || !["accept", "reject"].includes(decision) || entries.has(scan)) continue;
    const over = inFolder.get(scan);
    const isPossible = decision === "reject" || scan.cells.status !== "refused";
    if (rest === scan.oldKey && isPossible) keep(scan, { decision, note: over.note, over });
    else if (path === location.pathname) earlier.set(scan, { decision });
  }
}

function recall() {
  const stored = withStorage(Object.entries) ?? [];
  const named = new Map([...scans.values()].map((scan) => [nameOf(scan), scan]));
  for (const [key, text] of stored) {
    const scan = named.get(key.slice(0, key.lastIndexOf("/")));
    if (!scan) continue;
    const entry = JSON.parse(text);
    if (key === keyOf(scan)) entries.set(scan, entry);
    else if (entry.decision) earlier.set(scan, entry);
  }
  recallOldPages(stored);
  for (const [scan, entry] of entries) {
    // Where the folder has since changed its mind, it is the later word.
    const now = inFolder.get(scan);
    for (const name of ["decision", "note"]) if (now[name] !== entry.over[name]) entry[name] = now[name];
    entry.over = now;
    earlier.delete(scan);
  }
  show();
}

const unsaved = () => [...entries].filter(([scan, entry]) => differs(entry, inFolder.get(scan)));
const unexported = () => unsaved().filter(([, entry]) => !entry.isExported).length;

function show() {
  const changed = [...entries].filter(([scan, entry]) => differs(scan, entry));
  update(changed.map(([scan, { decision, note }]) => ({ case: scan.case, decision, note })));
  const waiting = count(unexported(), "change");
  if (!isKept && unexported())
    showSaved(`Unsaved: ${waiting}, which this browser cannot keep. Export them.`, "refused");
  else if (unexported()) showSaved(`Unsaved: ${waiting}, only in this browser. Export them.`, "review");
  else if (unsaved().length)
    showSaved("Exported. Save that file as decisions.csv beside this page.", "accept");
  else showSaved("Decided elsewhere, or before this folder moved? Import them.", "quiet");
  if (state.scan) showEarlier();
}

const lapsed = () => [...earlier].filter(([scan]) => !scan.decision && !entries.has(scan));

function useEarlier(pairs) {
  const possible = pairs.filter(
    ([scan, { decision }]) => decision === "reject" || scan.cells.status !== "refused",
  );
  if (possible.length)
    record(possible.map(([scan, { decision, note }]) => ({ scan, decision, note: note || scan.note })));
}

function showEarlier() {
  const all = lapsed();
  const own = all.find(([scan]) => scan === state.scan);
  const words = own ? `It was ${own[1].decision}ed before its result was made anew.` : "";
  byId("earlier").hidden = !all.length;
  byId("earlier").replaceChildren(
    `${count(all.length, "decision")} in this browser ${all.length === 1 ? "is" : "are"} on earlier results. ${words} `,
    button("Use them all", () => useEarlier(all)),
  );
}

function keep(scan, entry) {
  entries.set(scan, entry);
  withStorage((storage) => storage.setItem(keyOf(scan), JSON.stringify(entry)));
}

export function decide(verdicts) {
  const isStale = (verdict) =>
    ["decision", "note"].some(
      (name) => verdict[name] && !verdict[name].includes(scans.get(verdict.case)[name]),
    );
  const stale = verdicts.find(isStale);
  if (stale) {
    fail(`${stale.case}: not changed, as another tab has changed it since.`);
    return false;
  }
  for (const { case: name, decision, note } of verdicts) {
    const scan = scans.get(name);
    keep(scan, {
      decision: decision?.[1] ?? scan.decision,
      note: note?.[1] ?? scan.note,
      over: inFolder.get(scan),
    });
  }
  show();
  return true;
}

export function exported() {
  for (const [scan, entry] of unsaved()) keep(scan, { ...entry, isExported: true });
  show();
}

export const wouldLoseWork = () => !isKept && unexported() > 0;

addEventListener("storage", recall);
addEventListener("pageshow", recall);
on("open", showEarlier);
recall();
