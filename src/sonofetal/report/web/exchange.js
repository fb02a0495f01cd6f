// Decisions as a file, to hand to a colleague or to take in from one.
import { csvRows, csvText, fromCell } from "csv";
import { keeper, record } from "deciding";
import { byId, count, element } from "dom";
import { fail, tell } from "messages";
import { cell, scans, study } from "study";

const MAX_BYTES = 50e6;
const REVISION = "decided_on";
const HEADINGS = {
  case: /^(cases?|casename|caseid)$/,
  decision: /^(decisions?|verdict)$/,
  ownNote: /^decisionnote$/,
  note: /^(notes?|comments?)$/,
  revision: /^decidedon$/,
};

function exportDecisions() {
  const names = study.columns.map(({ name }) => name);
  const line = (scan) => [...names.map((name) => cell(scan, name)), scan.note, `r${scan.revision}`];
  const text = csvText([[...names, study.noteColumn, REVISION], ...[...scans.values()].map(line)]);
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  element("a", { href, download: "decisions.csv" }).click();
  keeper.exported?.();
}

/** The rows under the header, with their cells by the names of `HEADINGS`. */
function recordsOf(text) {
  for (const separator of [",", ";", "\t"]) {
    const rows = csvRows(text, separator);
    for (const [line, row] of rows.slice(0, 30).entries()) {
      const compact = row.map((heading) => heading.toLowerCase().replace(/[^a-z]/g, ""));
      const found = Object.entries(HEADINGS).map(([name, form]) => [
        name,
        compact.findIndex((one) => form.test(one)),
      ]);
      if (found[0][1] < 0 || found[1][1] < 0) continue;
      return rows
        .slice(line + 1)
        .map((cells) => Object.fromEntries(found.map(([name, n]) => [name, cells[n]])));
    }
  }
  return null;
}

/** Finds a scan by its name in any letter case, or without the zeros that a spreadsheet drops. */
function finder() {
  const plain = (name) => name.toLowerCase().replace(/^0+(?=\d+$)/, "");
  const spelled = new Map();
  for (const scan of scans.values())
    spelled.set(plain(scan.case), spelled.has(plain(scan.case)) ? null : scan);
  return (name) => scans.get(name) ?? spelled.get(plain(name));
}

function objection(scan, decision, revision, taken) {
  if (!scan) return "no such case here, or several";
  if (!["accept", "reject", ""].includes(decision)) return "not accept or reject";
  if (revision && revision !== `r${scan.revision}`) return "the result has changed since";
  if (decision === "accept" && scan.cells.status === "refused") return "refused, so nothing to accept";
  if (decision && (taken?.decision || scan.decision || decision) !== decision)
    return "decided otherwise here";
  return "";
}

async function importDecisions(file) {
  if (file.size > MAX_BYTES)
    return fail(`${file.name}: over the limit of 50 MB. Choose a file of decisions.`);
  const text = await file.text();
  if (text.includes("\ufffd")) return fail(`${file.name}: not UTF-8 text. Save it as "CSV UTF-8".`);
  const records = recordsOf(text);
  if (!records)
    return fail(`${file.name}: it has no columns named case and decision. Choose an exported CSV file.`);
  const find = finder();
  const changes = new Map();
  const left = {};
  for (const row of records) {
    const name = fromCell(row.case ?? "");
    const decision = (row.decision ?? "").toLowerCase().replace(/^(undecided|-)$|ed$/, "");
    const given = fromCell(row.ownNote ?? row.note ?? "").replace(/\s+/g, " ");
    if (!decision && !given) continue;
    const scan = find(name);
    const why = objection(scan, decision, row.revision, changes.get(scan));
    if (why) {
      left[why] ??= [];
      left[why].push(name);
      continue;
    }
    const note = scan.note.includes(given) ? scan.note : [scan.note, given].filter(Boolean).join("; ");
    const change = { scan, decision: decision || changes.get(scan)?.decision || scan.decision, note };
    if (change.decision !== scan.decision || note !== scan.note) changes.set(scan, change);
  }
  if (changes.size) await record([...changes.values()]);
  if (
    [...changes.values()].some(({ scan, decision, note }) => scan.decision !== decision || scan.note !== note)
  )
    return;
  const reasons = Object.entries(left).map(([why, names]) => `Left out (${why}): ${names.join(", ")}`);
  tell([`${file.name}: taken in for ${count(changes.size, "scan")}.`, ...reasons].join("\n"));
}

byId("export").onclick = exportDecisions;
byId("import").onclick = () => byId("file").click();
byId("file").onchange = async ({ target }) => {
  if (target.files.length) await importDecisions(target.files[0]);
  target.value = "";
};
