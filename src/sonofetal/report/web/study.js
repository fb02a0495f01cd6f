// The study's scans, the one that is open, and the events by which the page's parts follow them.
import { byId } from "dom";

export const study = JSON.parse(byId("data").textContent);
export const scans = new Map(study.scans.map((scan) => [scan.case, scan]));
export const state = { scan: null };

const events = new EventTarget();
/** `open` and `change` have a scan. `changed` ends a set of changes, and `list` is for a new set of scans. */
export const on = (name, listener) => events.addEventListener(name, (event) => listener(event.detail));
export const emit = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

export function open(scan) {
  if (!scan || scan === state.scan) return;
  state.scan = scan;
  history.replaceState(null, "", `#${scan.folder}`);
  emit("open", scan);
}

/** Takes new fields for some scans, each with its `case`. */
export function update(changes) {
  for (const fields of changes) emit("change", Object.assign(scans.get(fields.case), fields));
  if (changes.length) emit("changed");
}

export function cell(scan, name) {
  if (name === "decision") return scan.decision;
  return Object.hasOwn(scan.cells, name) ? scan.cells[name] : "";
}

export function filledColumns() {
  const all = [...scans.values()];
  return study.columns.filter(({ name }) => all.some((scan) => cell(scan, name)));
}
