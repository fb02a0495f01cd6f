"""`decisions.csv`: which results people have accepted or rejected.

People write this file too, so we change only the cells that we must, and keep its other rows and columns.
"""

import csv
import io
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from sonofetal.errors import UsageError
from sonofetal.io.atomic import encode, replacing
from sonofetal.io.digests import digest_of
from sonofetal.io.names import DECISIONS_FILE, WORKBOOK_SUFFIXES, stem
from sonofetal.io.table import as_cell, as_exact_cell, from_cell
from sonofetal.progress import notice
from sonofetal.sheets.sheet import Record, Sheet, read_sheet
from sonofetal.study.changes import size_digits
from sonofetal.study.result import Decision, Result

_HEADINGS = {
    "case": ("case", r"cases|case(?:name|id)"),
    "decision": ("decision", r"decisions|verdict"),
    "note": ("decisionnote", "note", r"notes|comments?"),
    "lapsed": ("lapsed",),
}
_WORDS: dict[str, Decision] = {
    "accept": "accept",
    "accepted": "accept",
    "reject": "reject",
    "rejected": "reject",
    "undecided": "",
    "-": "",
    "": "",
}
NOTE_COLUMN = "decision_note"
"""What the report calls the note, since it exports a manifest's columns too."""


class Decisions:
    """The file as it is now, read for a folder that has these cases."""

    def __init__(self, folder: Path, cases: Collection[str]) -> None:
        self.path = _decisions_file(folder)
        self.changed_ns = changed_ns(self.path)
        self.by_case: dict[str, Decision] = {}
        self.notes: dict[str, str] = {}
        self.once_rejected: set[str] = set()
        """The cases whose rejection has lapsed, whatever has been decided since."""
        self.strays: list[str] = []
        """A message for each decision on a case that is not here."""
        self._rows: dict[str, list[list[str]]] = defaultdict(list)
        self._sheet: Sheet | None = None
        self._columns: dict[str, int] = {}
        if self.path.exists() and self.path.stat().st_size > len("\ufeff\r\n".encode()):
            self._read(read_sheet(self.path, "case", _HEADINGS["case"]), cases)

    def _read(self, sheet: Sheet, cases: Collection[str]) -> None:
        self._sheet = sheet
        for name, patterns in _HEADINGS.items():
            found = sheet.matching(patterns)
            if len(found) > 1 and name != "note":
                raise UsageError(f"{self.path}: two columns mean '{name}'. Rename or remove one.")
            if found:
                self._columns[name] = found[0]
        if "decision" not in self._columns:
            raise UsageError(f"{self.path}: no column is named 'decision'. Add one, with accept or reject.")
        spellings = defaultdict(set)
        is_exact = all(cells[self._columns["case"]] in cases for _, cells in sheet.records)
        for known in () if is_exact else cases:
            for spelling in _spellings(known):
                spellings[spelling].add(known)
        for line, cells in sheet.records:
            named = {name: cells[number] for name, number in self._columns.items()}
            place = sheet.place(line)
            decision = _WORDS.get(named["decision"].casefold())
            if decision is None:
                raise UsageError(
                    f"{place}: '{named['decision']}' is no decision. Write accept, reject or nothing."
                )
            case = named["case"] if named["case"] in cases else _meant(named["case"], spellings, place)
            if case is None:
                if decision:
                    self.strays.append(
                        f"{place}: there is no case '{named['case']}'. Correct or delete the row."
                    )
                continue
            self._rows[case].append(cells)
            if named.get("lapsed") == "reject":
                self.once_rejected.add(case)
            if note := named.get("note"):
                self.notes[case] = from_cell(note)
            if decision and self.by_case.setdefault(case, decision) != decision:
                raise UsageError(f"{place}: '{case}' is both accepted and rejected. Delete one of its rows.")

    def of(self, case: str) -> Decision:
        return self.by_case.get(case, "")

    def rename(self, names: Mapping[str, str]) -> None:
        """Rewrite the file with these cases under their new names."""
        renamed = [(cells, new) for old, new in names.items() for cells in self._rows.get(old, ())]
        if self._sheet is None or not renamed:
            return
        for cells, new in renamed:
            cells[self._columns["case"]] = as_cell(new)
        self._write(self._sheet)

    def lapse(self, cases: Collection[str]) -> None:
        """Rewrite the file with these cases' decisions moved into a column of their own."""
        sheet = self._sheet
        if sheet is None or not cases:
            return
        self._add_column(sheet, "lapsed")
        for case in cases:
            for cells in self._rows[case]:
                cells[self._columns["lapsed"]] = self.of(case)
                cells[self._columns["decision"]] = ""
        self._write(sheet)

    def record(self, verdicts: Mapping[str, tuple[Decision, str]]) -> None:
        """Rewrite the file with a decision and a note for each of these cases."""
        sheet = self._sheet or Sheet(self.path, ",", [], [], [])
        for name in ("case", "decision", "note"):
            self._add_column(sheet, name)
        for case, (decision, note) in verdicts.items():
            if not self._rows[case]:
                self._rows[case].append([""] * len(sheet.header))
                self._rows[case][0][self._columns["case"]] = as_cell(case)
                sheet.records.append(Record(0, self._rows[case][0]))
            for cells in self._rows[case]:
                cells[self._columns["decision"]] = decision
                if note != self.notes.get(case, ""):
                    cells[self._columns["note"]] = as_exact_cell(note)
        self._write(sheet, is_newly_decided=True)

    def _add_column(self, sheet: Sheet, name: str) -> None:
        if name not in self._columns:
            self._columns[name] = len(sheet.header)
            sheet.header.append(name)
            for _, cells in sheet.records:
                cells.append("")

    def _write(self, sheet: Sheet, *, is_newly_decided: bool = False) -> None:
        """A workbook is never changed: its table goes on as a CSV file."""
        if sheet.is_workbook:
            notice(f"{self.path}: its decisions are now in {DECISIONS_FILE}. Edit that file from now on.")
        text = io.StringIO()
        if is_newly_decided or self.path.read_bytes().startswith("\ufeff".encode()):
            text.write("\ufeff")
        writer = csv.writer(text, delimiter=sheet.separator)
        writer.writerows([*sheet.titles, sheet.header, *(cells for _, cells in sheet.records)])
        with replacing(self.path.with_name(DECISIONS_FILE)) as partial:
            partial.write_bytes(encode(text.getvalue()))
            # The file's date tells whether a decision was made before a correction or after it.
            if not is_newly_decided:
                status = self.path.stat()
                os.utime(partial, ns=(status.st_atime_ns, status.st_mtime_ns))


def _decisions_file(folder: Path) -> Path:
    """The CSV file, or a workbook of the same name in its place."""
    text = folder / DECISIONS_FILE
    present = [path for path in (text, *map(text.with_suffix, WORKBOOK_SUFFIXES)) if path.exists()]
    for other in present[1:]:
        if other.stat().st_mtime_ns > present[0].stat().st_mtime_ns:
            raise UsageError(f"{other}: is newer than {present[0].name} beside it. Keep only the right one.")
    return present[0] if present else text


def changed_ns(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def revision(result: Result) -> str:
    """Of what a person sees when they decide. A new path, name or age leaves it as it is."""
    record = result.provenance
    sizes = [result.value(name) for name in size_digits(result.kind)]
    corrections = sorted(one.checksum for one in record.corrections.values())
    masks = (record.mask_checksum, record.structures_checksum)
    scan = (record.scan.voxel_digest, record.scan.affine)
    return digest_of(scan, result.status == "refused", masks, sizes, corrections)[:12]


def _spellings(case: str) -> Iterator[str]:
    """What may stand for a case: any letter case, our escaped cell, and a spreadsheet's lost zeros."""
    yield case.casefold()
    yield as_cell(case).casefold()
    if case.isdecimal():
        yield str(int(case))


def _meant(cell: str, spellings: Mapping[str, set[str]], place: str) -> str | None:
    """The case that a cell names, perhaps by its scan's file name."""
    found = spellings.get(cell.casefold()) or spellings.get(stem(Path(cell)).casefold(), set())
    if len(found) > 1:
        raise UsageError(
            f"{place}: '{cell}' may be {' or '.join(sorted(found))}. Write the case's name in full."
        )
    return next(iter(found), None)
