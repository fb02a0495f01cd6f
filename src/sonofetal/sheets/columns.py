"""Which of a sheet's columns has which role."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from sonofetal.errors import UsageError
from sonofetal.sheets.cells import is_missing
from sonofetal.sheets.roles import BARE_ID, PATH_ROLES, ROLES
from sonofetal.sheets.sheet import Record, Sheet, compact

_SITE = re.compile(r"(?i)(ant|post)(?:erior)?\b")


@dataclass(frozen=True)
class SheetOptions:
    """What a user may need to say about tables. Every command that reads one takes these."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """By role, the heading of its column; or "" for none."""
    keep: Sequence[str] = ()
    """Headings of private columns that are to be passed on all the same."""

    @classmethod
    def of(cls, columns: Mapping[str, str | None] | None, keep: Sequence[str] = ()) -> "SheetOptions":
        """From the keywords of the API."""
        if not isinstance(columns, Mapping | None):
            raise UsageError(f"`columns=` must map roles to headings, as {{'age': 'GA'}}; got {columns!r}")
        known = {compact(role): role for role in ROLES}
        named = {}
        for role, heading in (columns or {}).items():
            if compact(role) not in known:
                raise UsageError(f"`columns=` has no role '{role}'. Choose from {', '.join(ROLES)}.")
            named[known[compact(role)]] = (heading or "").strip()
        return cls(named, (keep,) if isinstance(keep, str) else tuple(keep))

    def only(self, *roles: str) -> "SheetOptions":
        return SheetOptions({role: name for role, name in self.columns.items() if role in roles})

    def check_unused(self) -> None:
        """For a command that was given no table."""
        if self.columns or self.keep:
            option = "`columns=`" if self.columns else "`keep=`"
            raise UsageError(f"{option} is for a table of scans, and none was given. Give the table.")


NO_OPTIONS = SheetOptions()


class Columns:
    """The `wanted` roles, each in the column that the user named, or else that its heading shows."""

    def __init__(self, sheet: Sheet, named: Mapping[str, str], wanted: Collection[str]) -> None:
        self.sheet = sheet
        self.named = named
        self.of_role: dict[str, int] = {}
        taken = {role: self.find(named[role]) for role in wanted if named.get(role)}
        for role in wanted:
            if role in taken:
                self.of_role[role] = taken[role]
            elif role not in named:
                found = [
                    one for one in self._candidates(role) if one not in taken.values() or role == "visit"
                ]
                self._take_one(role, found)

    def __contains__(self, role: str) -> bool:
        return role in self.of_role

    def find(self, heading: str) -> int:
        """The column that the user means by a heading, in any letter case and punctuation."""
        header = self.sheet.header
        found = [number for number, text in enumerate(header) if text == heading]
        found = found or [number for number, text in enumerate(header) if compact(text) == compact(heading)]
        if len(found) != 1:
            listed = ", ".join(repr(text) for text in header if text)
            count = "two columns are" if found else "no column is"
            raise UsageError(f"{self.sheet.path}: {count} named '{heading}'. It has {listed}.")
        return found[0]

    def heading(self, role: str) -> str:
        return self.sheet.header[self.of_role[role]]

    def text(self, record: Record, role: str) -> str:
        """Empty where the sheet has no such column, or the cell says that the value is missing."""
        if role not in self.of_role:
            return ""
        text = record.cells[self.of_role[role]]
        if is_missing(text):
            return ""
        return text if role in PATH_ROLES else unicodedata.normalize("NFKC", text)  # As of full-width digits.

    def place(self, record: Record, role: str) -> str:
        return f"{self.sheet.place(record.line)}, column '{self.heading(role)}'"

    def describe(self) -> str:
        taken = ", ".join(f"{role} from '{self.heading(role)}'" for role in self.of_role)
        return f"{self.sheet.path}: {taken}."

    def _candidates(self, role: str) -> list[int]:
        found = self.sheet.matching(ROLES[role])
        if role == "site":  # It may name hospitals.
            return [one for one in found if any(map(placental_site, self._values(one)))]
        if role == "woman":
            found = found or [one for one in self.sheet.matching([BARE_ID]) if self._repeats(one)]
            # Two IDs that group the scans alike are no dilemma.
            return list({self._grouping(one): one for one in reversed(found)}.values())
        return found

    def _take_one(self, role: str, found: Sequence[int]) -> None:
        if len(found) > 1:
            first, second = (self.sheet.header[one] for one in sorted(found)[:2])
            raise UsageError(
                f"{self.sheet.path}: two columns, '{first}' and '{second}', may be the {role}. "
                f"Choose with `columns={{'{role}': '{first}'}}`."
            )
        if found:
            self.of_role[role] = found[0]

    def _values(self, column: int) -> list[str]:
        return [record.cells[column] for record in self.sheet.records]

    def _grouping(self, column: int) -> tuple[int, ...]:
        firsts: dict[str, int] = {}
        return tuple(firsts.setdefault(as_id(text), len(firsts)) for text in self._values(column))

    def _repeats(self, column: int) -> bool:
        ids = [as_id(text) for text in self._values(column) if text]
        return 1 < len(set(ids)) < len(ids)


def as_id(text: str) -> str:
    """An ID as it is compared: without case, spaces or invisible marks, or the zeros that Excel drops."""
    plain = "".join(c for c in unicodedata.normalize("NFKC", text).casefold() if c.isprintable() and c != " ")
    number = re.fullmatch(r"0*(\d+)(?:[.,]0)?", plain)
    return number[1] if number else plain


def placental_site(text: str) -> str:
    """Empty for any place but the anterior and the posterior wall."""
    match = _SITE.match(text)
    return f"{match[1].lower()}erior" if match else ""
