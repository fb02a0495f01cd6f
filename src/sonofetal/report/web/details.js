// The open scan's name, reason and numbers.
import { byId, element, tag } from "dom";
import { cell, filledColumns, on, state, study } from "study";

const SHOWN_ELSEWHERE = ["case", "status", "reason", "origin", "decision"];

function numberRow(scan, { name, label, unit, stem }) {
  const z = stem && cell(scan, `${stem}_z`);
  const title = z ? `Centile ${cell(scan, `${stem}_centile`)}` : "";
  const value = cell(scan, name);
  const row = element(
    "tr",
    {},
    element("th", {}, label),
    element("td", {}, value || "–"),
    element("td", { className: "quiet" }, unit),
    element(
      "td",
      { className: Math.abs(z) > 2 ? "review" : "", title },
      z ? `z ${Number(z).toFixed(1)}` : "",
    ),
  );
  row.dataset.column = name;
  return row;
}

function show() {
  const { scan } = state;
  const scores = study.columns.flatMap(({ stem }) => (stem ? [`${stem}_z`, `${stem}_centile`] : []));
  const columns = filledColumns().filter(({ name }) => ![...SHOWN_ELSEWHERE, ...scores].includes(name));
  const isMeasure = (column) => "unit" in column;
  const numbers = columns.filter((one) => isMeasure(one) && (one.isSize || cell(scan, one.name)));
  const facts = columns.filter((one) => !isMeasure(one)).map(({ name }) => [name, cell(scan, name)]);
  const tags = [scan.cells.status, ...(scan.cells.origin === "corrected" ? ["corrected"] : [])];
  Object.assign(byId("name"), { textContent: scan.case, title: scan.case });
  byId("status").replaceChildren(...tags.flatMap((name) => [tag(name), " "]));
  byId("reason").textContent = cell(scan, "reason");
  byId("numbers").replaceChildren(...numbers.map((column) => numberRow(scan, column)));
  byId("facts").replaceChildren(
    ...[...facts, ["spacing", scan.spacing]]
      .filter(([, text]) => text)
      .flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]),
  );
}

on("open", show);
on("change", (scan) => scan === state.scan && show());
