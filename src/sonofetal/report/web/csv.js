// As in `io/table.py`, text that a spreadsheet would run as a formula gets an apostrophe in front.

const FORMULA = /^\s*(?!-\d*[.,]?\d+$)[-=+@]/;

export const asCell = (text) => (FORMULA.test(text) ? `'${text}` : text);
export const fromCell = (text) => (text[0] === "'" && FORMULA.test(text.slice(1)) ? text.slice(1) : text);

/** With the byte-order mark by which Excel knows UTF-8. */
export function csvText(rows) {
  const quoted = (text) => `"${asCell(text).replaceAll('"', '""')}"`;
  return `\ufeff${rows.map((row) => `${row.map(quoted).join(",")}\r\n`).join("")}`;
}

export function csvRows(text, separator) {
  const rows = [[""]];
  let isQuoted = false;
  for (let n = 0; n < text.length; n++) {
    const row = rows.at(-1);
    const letter = text[n];
    if (isQuoted && letter === '"' && text[n + 1] === '"') row[row.length - 1] += text[n++];
    else if (letter === '"' && (isQuoted || !row.at(-1))) isQuoted = !isQuoted;
    else if (!isQuoted && letter === separator) row.push("");
    else if (!isQuoted && (letter === "\n" || letter === "\r")) rows.push([""]);
    else row[row.length - 1] += letter;
  }
  return rows.map((row) => row.map((one) => one.trim())).filter((row) => row.some(Boolean));
}
