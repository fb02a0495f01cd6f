// The queue with all of its columns, over the whole window.
import { button, byId, element } from "dom";
import { bind } from "keys";
import { queue, sortBy } from "queue";
import { cell, filledColumns, open, state } from "study";

function heading({ name, heading }) {
  const isSorted = queue.column === name;
  const made = element(
    "th",
    {},
    button(heading, () => {
      sortBy(name, isSorted ? -queue.sign : 1);
      fill();
      byId("sheet").querySelector("[aria-sort] button").focus();
    }),
  );
  if (isSorted) made.setAttribute("aria-sort", queue.sign > 0 ? "ascending" : "descending");
  return made;
}

function row(scan, columns) {
  const texts = [...columns.slice(1).map(({ name }) => cell(scan, name)), scan.note];
  const onclick = () => {
    byId("table").close();
    open(scan);
  };
  const cells = texts.map((text) => element("td", text.length > 40 ? { title: text } : {}, text));
  const name = element("th", {}, element("button", {}, scan.case));
  return element("tr", { onclick, className: scan === state.scan ? "chosen" : "" }, name, ...cells);
}

function fill() {
  const columns = filledColumns();
  const head = element("thead", {}, element("tr", {}, ...columns.map(heading), element("th", {}, "note")));
  const body = element("tbody");
  for (const scan of queue.listed) body.append(row(scan, columns));
  byId("sheet").replaceChildren(element("table", {}, head, body));
}

function show() {
  fill();
  byId("table").showModal();
  byId("sheet").querySelector(".chosen")?.scrollIntoView({ block: "center" });
}

byId("show-table").onclick = show;
byId("table").onclose = () => byId("table").open || byId("sheet").replaceChildren();
bind("t", show);
