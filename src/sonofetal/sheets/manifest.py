"""A manifest: a table with a row for each scan."""

import hmac
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from sonofetal.errors import UsageError
from sonofetal.io.atomic import encode
from sonofetal.io.image import check_pixel_size
from sonofetal.progress import notice
from sonofetal.sheets.age_columns import DATED_ROLES, AgeDoubt
from sonofetal.sheets.ages import Ages
from sonofetal.sheets.cells import parse_mm
from sonofetal.sheets.columns import NO_OPTIONS, Columns, SheetOptions, as_id, placental_site
from sonofetal.sheets.dates import without_time
from sonofetal.sheets.paths import Locator
from sonofetal.sheets.privacy import is_private, quoting_names
from sonofetal.sheets.roles import FOR_SCANS, PATH_ROLES, ROLES, STUDY_ROLES, Use
from sonofetal.sheets.sheet import Record, Sheet, compact, read_sheet

_OWN_HEADINGS = ("woman", "visit", "age", "label", "pose")
WOMAN_CODE = "woman_code"
_MOST_LISTED = 10
_SUMMARY = re.compile(r"(?i)((grand )?totals?|sum|mean|average|median|count|sd|min|max):?|```")
"""What stands in the place of a file in the rows under a table."""


@dataclass(frozen=True)
class Row:
    manifest: Path
    place: str
    """The table and the line, for a message."""
    paths: dict[str, Path] = field(default_factory=dict)
    """Its `file`, and any `label` and `pose`."""
    study: dict[str, str] = field(default_factory=dict)
    """By role, for those of `STUDY_ROLES` that the table has, in the form in which they are compared."""
    private_roles: tuple[str, ...] = ()
    """Those of `study` that may reach no output as they are."""
    given: dict[str, float] = field(default_factory=dict)
    """Any of `age_weeks`, `crl_mm` and `pixel_mm`."""
    age_doubt: AgeDoubt | None = None
    passed_on: dict[str, str] = field(default_factory=dict)
    """The cells that go into the results, by heading."""

    @classmethod
    def restored(
        cls, stored_in: Path, passed_on: Mapping[str, str], study: Mapping[str, str] | None
    ) -> "Row":
        """From what a result keeps. One of format 1 has no `study`, and may have private cells."""
        if study is not None:
            return cls(stored_in, str(stored_in), study=dict(study), passed_on=dict(passed_on))
        record = Record(1, list(passed_on.values()))
        sheet = Sheet(stored_in, ",", [], list(passed_on), [record])
        firsts = {
            role: sheet.header[found[0]] for role in STUDY_ROLES if (found := sheet.matching(ROLES[role]))
        }
        columns = Columns(sheet, firsts, firsts)
        private = _private_roles(columns, _private_columns(columns, ()))
        return cls(stored_in, str(stored_in), {}, _study(columns, record), private, passed_on=dict(passed_on))

    @property
    def file(self) -> Path:
        return self.paths["file"]

    def coded(self, key: bytes) -> "Row":
        """With a keyed hash for each private value, so that a woman's scans stay together without her ID."""
        codes = {
            role: hmac.new(key, encode(self.study[role]), "sha256").hexdigest()[:12]
            for role in self.private_roles
            if self.study[role]
        }
        shown = {WOMAN_CODE: f"w{codes['woman']}"} if "woman" in codes else {}
        return replace(self, study=self.study | codes, private_roles=(), passed_on=self.passed_on | shown)


def open_columns(path: Path, options: SheetOptions, wanted: Collection[str]) -> Columns:
    """A table that has a `file` column, with the other roles that are wanted."""
    named = dict(options.columns)
    heading = named.pop("file", "")
    patterns = [compact(heading), *ROLES["file"]] if heading else ROLES["file"]
    sheet = read_sheet(path, heading or "file", patterns, ", or name it with `columns={'file': 'NAME'}`")
    if heading and sheet.matching([compact(heading)]):  # A command's other table may be the one that has it.
        named["file"] = heading
    files = Columns(sheet, named, ["file"])
    while sheet.records and _SUMMARY.fullmatch(files.text(sheet.records[-1], "file")):
        sheet.records.pop()
    return Columns(sheet, named, ("file", *wanted))


def listed_records(columns: Columns) -> list[Record]:
    """Those that name a file."""
    sheet = columns.sheet
    listed = [record for record in sheet.records if columns.text(record, "file")]
    if not listed:
        raise UsageError(f"{sheet.path}: it lists no scans. Add a row for each under the header.")
    skipped = [str(record.line) for record in sheet.records if not columns.text(record, "file")]
    if skipped:
        lines = ", ".join(skipped[:_MOST_LISTED]) + (", ..." if len(skipped) > _MOST_LISTED else "")
        unit = "row" if sheet.is_workbook else "line"
        notice(f"{sheet.path}: skipped {len(skipped)} with no file: {unit} {lines}.")
    return listed


def read_manifest(path: Path, options: SheetOptions = NO_OPTIONS, use: Use = FOR_SCANS) -> list[Row]:
    """It says which column it takes for what, and which it drops."""
    columns = open_columns(path, options, use.roles)
    ages = Ages(columns) if "age" in use.roles else None
    notice(columns.describe())
    records = listed_records(columns)
    kept = {columns.find(heading) for heading in options.keep}
    private = _private_columns(columns, kept)
    headings = _headings(columns, {*range(len(columns.sheet.header))} - private if use.passes_on else kept)
    shown = {*headings, columns.of_role["file"]}
    dropped = [text for number, text in enumerate(columns.sheet.header) if text and number not in shown]
    if dropped and use.writes_results:
        notice(
            f"{path}: dropped from all outputs, for privacy: {', '.join(map(repr, dropped))}. "
            "`keep=` keeps a column."
        )
    locator = Locator(path)
    private_roles = _private_roles(columns, private)
    rows = []
    for record, age in zip(records, ages.of_all(records) if ages else [None] * len(records), strict=True):
        given = {
            "age_weeks": age.weeks if age else None,
            "crl_mm": ages.crl_mm(record) if ages and use.gives_crl else None,
            "pixel_mm": pixel_mm(columns, record),
        }
        rows.append(
            Row(
                path,
                columns.sheet.place(record.line),
                {role: locator.path(text) for role in PATH_ROLES if (text := columns.text(record, role))},
                _study(columns, record),
                private_roles,
                {name: value for name, value in given.items() if value is not None},
                age.doubt if age else None,
                {heading: record.cells[number] for number, heading in headings.items()},
            )
        )
    return rows


def pixel_mm(columns: Columns, record: Record) -> float | None:
    text = columns.text(record, "pixel_size")
    if not text:
        return None
    place = columns.place(record, "pixel_size")
    return check_pixel_size(parse_mm(text, columns.heading("pixel_size"), place), place)


def _study(columns: Columns, record: Record) -> dict[str, str]:
    plain = {
        "woman": as_id,
        "visit": lambda text: as_id(without_time(text)),
        "site": placental_site,
        "simulated": str.lower,
    }
    return {role: plain[role](columns.text(record, role)) for role in STUDY_ROLES if role in columns}


def _private_columns(columns: Columns, kept: Collection[int]) -> set[int]:
    sheet = columns.sheet
    paths = [columns.of_role.get(role) for role in PATH_ROLES]
    dates = [columns.of_role.get(role) for role in ("scan_date", *DATED_ROLES)]
    private = set()
    for number, heading in enumerate(sheet.header):
        if number in kept or number in paths:
            continue
        cells = [record.cells[number] for record in sheet.records]
        if number in dates or is_private(heading, cells, is_woman=number == columns.of_role.get("woman")):
            private.add(number)
    others = [number for number in range(len(sheet.header)) if number not in (*private, *kept, *paths)]
    return private | quoting_names(sheet, others, private)


def _private_roles(columns: Columns, private: Collection[int]) -> tuple[str, ...]:
    return tuple(role for role in ("woman", "visit") if columns.of_role.get(role) in private)


def _headings(columns: Columns, numbers: Collection[int]) -> dict[int, str]:
    """As they go into the results: as the user wrote them, unless they are our own or are repeated."""
    headings: dict[int, str] = {}
    for number, text in enumerate(columns.sheet.header):
        if text and number in numbers and number != columns.of_role["file"]:
            heading = text.lower() if text.lower() in _OWN_HEADINGS else text
            headings[number] = f"{heading}_{number + 1}" if heading in headings.values() else heading
    return headings
