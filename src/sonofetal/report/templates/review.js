const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const body = document.querySelector("tbody");
const rows = [...body.rows];
const scanOf = new Map(rows.map((row, number) => [row, { ...data.scans[number], number }]));
const DECISION = 2;
let chosen;

const storageKey = (row) => `sonofetal ${location.pathname} ${scanOf.get(row).key}`;
const decisionOf = (row) => row.cells[DECISION].textContent;

function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    byId("unsaved").hidden = false;
  }
}

function recall() {
  for (const row of rows) row.cells[DECISION].textContent = scanOf.get(row).decision;
  withStorage((storage) => {
    for (const row of rows) row.cells[DECISION].textContent = storage.getItem(storageKey(row)) ?? decisionOf(row);
  });
}

function choose(row) {
  const scan = scanOf.get((chosen = row));
  for (const old of document.querySelectorAll(".chosen")) old.classList.remove("chosen");
  for (const one of [row, ...document.querySelectorAll(`[data-row="${scan.number}"]`)]) one.classList.add("chosen");
  byId("name").textContent = row.cells[0].textContent;
  byId("status").replaceChildren(row.cells[1].firstChild.cloneNode(true));
  byId("reason").textContent = scan.reason;
  byId("spacing").textContent = scan.spacing ? `Spacing ${scan.spacing}.` : "";
  byId("viewer").hidden = !scan.viewer;
  if (scan.viewer) {
    byId("viewer").querySelectorAll("img").forEach((image, n) => {
      // A new element, so that the last scan's picture never stands under this scan's name.
      const fresh = Object.assign(new Image(), { alt: image.alt, className: image.className });
      image.replaceWith(Object.assign(fresh, { src: `./${scan.folder}/${data.layers[n % 2]}` }));
    });
  }
  const names = scan.pictures.map((number) => data.pictures[number]);
  byId("pictures").replaceChildren(...names.map((alt) => Object.assign(new Image(), { alt, src: `./${scan.folder}/${alt}` })));
  for (const name of ["accept", "reject"]) byId(name).ariaPressed = decisionOf(row) === name;
  byId("tally").textContent = `${rows.filter(decisionOf).length} of ${rows.length} decided.`;
}

function go(row) {
  choose(row ?? chosen);
  chosen.scrollIntoView({ block: "nearest" });
}

function decide(decision) {
  chosen.cells[DECISION].textContent = decision;
  withStorage((storage) => storage.setItem(storageKey(chosen), decision));
  go(decision ? chosen.nextElementSibling : chosen);
}

function showSlice(step) {
  byId("slice").valueAsNumber += step;
  byId("viewer").style.setProperty("--slice", byId("slice").value);
}

function sortBy(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const collator = new Intl.Collator(undefined, { numeric: true });
  const keyed = rows.map((row) => [row.cells[heading.cellIndex].textContent.trim(), row]);
  keyed.sort(([a], [b]) => !a - !b || sign * (isNaN(a - b) ? collator.compare(a, b) : a - b));
  body.replaceChildren();
  body.append(...keyed.map(([, row]) => row));
  go(body.rows[0]);
}

function exportDecisions() {
  const line = (cells) => cells.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(",") + "\r\n";
  const column = data.header.indexOf("decision");
  const lines = [line(data.header), ...rows.map((row) => line(scanOf.get(row).cells.with(column, decisionOf(row))))];
  const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "decisions.csv" }).click();
}

const keys = {
  a: () => decide("accept"),
  r: () => decide("reject"),
  u: () => decide(""),
  o: () => byId("outline").click(),
  arrowdown: () => go(chosen.nextElementSibling),
  arrowup: () => go(chosen.previousElementSibling),
  arrowright: () => showSlice(1),
  arrowleft: () => showSlice(-1),
};
addEventListener("keydown", (event) => {
  const action = keys[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
addEventListener("storage", () => (recall(), choose(chosen)));
body.onclick = (event) => choose(event.target.closest("tr") ?? chosen);
for (const heading of document.querySelectorAll("th")) heading.onclick = () => sortBy(heading);
byId("plots")?.addEventListener("click", (event) => event.target.dataset.row && go(rows[event.target.dataset.row]));
byId("accept").onclick = keys.a;
byId("reject").onclick = keys.r;
byId("export").onclick = exportDecisions;
byId("slice").oninput = () => showSlice(0);
byId("outline").onchange = (event) => byId("viewer").classList.toggle("plain", !event.target.checked);
if (data.slices > 1) byId("viewer").onwheel = (event) => (event.preventDefault(), showSlice(Math.sign(event.deltaY)));

recall();
showSlice(0);
if (rows.length) go(rows.find((row) => !decisionOf(row)) ?? rows[0]);
