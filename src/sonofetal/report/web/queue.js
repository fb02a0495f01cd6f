// The list of scans. Its order and its members change only when she asks, never under her hands.
import { byId, choices, count, element, tag } from "dom";
import { bind } from "keys";
import { rowsIn } from "rows";
import { cell, filledColumns, on, open, scans, state, study } from "study";

const FILTERS = {
  All: () => true,
  Undecided: (scan) => !scan.decision,
  "To review": (scan) => scan.cells.status === "review",
  Refused: (scan) => scan.cells.status === "refused",
  Accepted: (scan) => scan.decision === "accept",
  Rejected: (scan) => scan.decision === "reject",
  Corrected: (scan) => scan.cells.origin === "corrected",
  "With a note": (scan) => scan.note,
};
const URGENCY = { review: 0, refused: 1, ok: 2 };
const DECIDED = { accept: "accepted", reject: "rejected" };
const collator = new Intl.Collator(undefined, { numeric: true });
const rows = rowsIn(byId("queue"), 48, rowOf);
let chosen = null;

/** With no `column`, the least certain undecided scan is first. */
export const queue = { listed: [], column: "", sign: 1 };

function comparison() {
  if (queue.column) {
    return (one, other) => {
      const [a, b] = [cell(one, queue.column), cell(other, queue.column)];
      return !a - !b || queue.sign * (Number.isNaN(a - b) ? collator.compare(a, b) : a - b);
    };
  }
  const certainty = study.columns.find((column) => column.isCertainty)?.name;
  return (a, b) =>
    !!a.decision - !!b.decision ||
    URGENCY[a.cells.status] - URGENCY[b.cells.status] ||
    (a.cells[certainty] ?? 2) - (b.cells[certainty] ?? 2);
}

function matches(scan, words) {
  if (!words.length) return true;
  const text = [...Object.values(scan.cells), scan.note].join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}

function rowOf(scan, place) {
  const { status, origin, reason } = scan.cells;
  const size = study.columns.find((column) => column.isSize && scan.cells[column.name]);
  const remark = scan.note || reason || (size ? `${size.label} ${scan.cells[size.name]} ${size.unit}` : "");
  const tags = [scan.decision ? tag(scan.decision, DECIDED[scan.decision]) : tag(status)];
  const edited =
    origin === "corrected" ? [element("span", { className: "corrected", title: origin }, "✎")] : [];
  const heading = element("div", { className: "row" }, element("b", {}, scan.case), ...edited, ...tags);
  const isChosen = scan === state.scan;
  const properties = {
    role: "option",
    ariaSelected: isChosen,
    ariaPosInSet: place + 1,
    ariaSetSize: queue.listed.length,
  };
  const row = element(
    "div",
    properties,
    heading,
    element("p", { className: "quiet", title: remark }, remark),
  );
  return Object.assign(row, { id: isChosen ? "chosen" : "", onclick: () => open(scan) });
}

function showChosen() {
  for (const scan of [chosen, state.scan]) rows.redraw(scan);
  chosen = state.scan;
  rows.scrollTo(chosen);
}

export function list() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const passing = [...scans.values()].filter(FILTERS[byId("filter").value]);
  const named = passing.filter((scan) => words.length && scan.case.toLowerCase() === words.join(" "));
  const others = passing.filter((scan) => !named.includes(scan) && matches(scan, words));
  queue.listed = [...named, ...others.sort(comparison())];
  rows.set(queue.listed);
  byId("listed").textContent = `${queue.listed.length} of ${count(scans.size, "scan")} listed`;
  const orders = Object.fromEntries(filledColumns().map(({ name, heading }) => [name, `By ${heading}`]));
  choices(byId("order"), { "": "Least certain", ...orders }, queue.column);
  showChosen();
}

export function sortBy(column, sign) {
  Object.assign(queue, { column, sign });
  list();
}

/** The first after the open scan, and else from the top. */
export function nextUndecided() {
  const place = queue.listed.indexOf(state.scan) + 1;
  const isWaiting = (scan) => !scan.decision && !scan.isDeciding && scan !== state.scan;
  return queue.listed.slice(place).find(isWaiting) ?? queue.listed.find(isWaiting);
}

function showProgress() {
  const all = [...scans.values()];
  const value = all.filter((scan) => scan.decision).length;
  const doubted = all.filter((scan) => !scan.decision && scan.cells.status === "review").length;
  Object.assign(byId("progress"), { max: all.length, value });
  byId("tally").textContent = `${value} of ${all.length} decided${doubted ? `; ${doubted} to review` : ""}`;
}

const step = (by) => open(queue.listed[queue.listed.indexOf(state.scan) + by]);

choices(byId("filter"), Object.fromEntries(Object.keys(FILTERS).map((name) => [name, name])));
byId("filter").onchange = list;
byId("order").onchange = (event) => sortBy(event.target.value, 1);
byId("search").oninput = list;
byId("search").onkeydown = (event) => {
  if (event.key !== "Enter") return;
  open(queue.listed[0]);
  event.target.blur();
};
bind("arrowdown", () => step(1), { repeats: true });
bind("arrowup", () => step(-1), { repeats: true });
bind("/", () => {
  byId("search").focus();
  byId("search").select();
});
on("open", showChosen);
on("change", rows.redraw);
on("changed", showProgress);
on("list", list);
on("list", showProgress);
