"""Each row's gestational age: as it is written, or from its dates or its crown-rump length."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from statistics import median

from sonofetal import growth
from sonofetal.errors import UsageError
from sonofetal.progress import notice
from sonofetal.sheets.age_columns import (
    DATED_ROLES,
    AgeDoubt,
    check_not_dotted_days,
    place_bare_age,
    place_dating_scan,
)
from sonofetal.sheets.cells import DAYS, NUMBER, WEEKS, is_gestational, parse_age, parse_mm, parse_number
from sonofetal.sheets.columns import Columns, as_id
from sonofetal.sheets.dates import DateColumn
from sonofetal.sheets.sheet import Record, compact

CRL_RANGE_MM = (15.0, 130.0)
_TERM_DAYS = 280
_MAX_GAP_WEEKS = 2
Source = Callable[[Record], float | None]


@dataclass(frozen=True)
class Age:
    weeks: float
    doubt: AgeDoubt | None = None


class Ages:
    """Making it settles the columns that only their cells can place."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._path = columns.sheet.path
        self._dates = {role: DateColumn(columns, role) for role in ("scan_date", *DATED_ROLES)}
        place_dating_scan(columns)
        self._bare_doubt = place_bare_age(columns)
        self._sources: dict[str, Source] = {
            "age": self._written,
            "edd": self._from_edd,
            "dating_date": self._from_dating_scan,
            "lmp": self._from_lmp,
            "crl": self._from_crl,
            "woman": self._from_other_scan,
        }

    def of_all(self, records: Sequence[Record]) -> list[Age | None]:
        """From the first source that has one, and before all from a column that the user named."""
        check_not_dotted_days(self._columns)
        named = {role for role, heading in self._columns.named.items() if heading and role != "woman"}
        order = sorted(self._sources, key=lambda role: role not in named)
        ages: list[Age | None] = []
        used = []
        for record in records:
            role, weeks = self._first_of(order, record)
            doubt = None if role in named else self._doubt(role)
            ages.append(Age(weeks, doubt) if weeks else None)
            used.append(role)
        self._check_agreement([one for one in zip(records, used, ages, strict=True) if one[1] not in named])
        self._explain(Counter(used))
        return ages

    def crl_mm(self, record: Record, role: str = "crl") -> float | None:
        text = self._columns.text(record, role)
        if not text:
            return None
        place = self._columns.place(record, role)
        length = parse_mm(text, self._columns.heading(role), place)
        if not CRL_RANGE_MM[0] <= length <= CRL_RANGE_MM[1]:
            raise UsageError(
                f"{place}: a crown-rump length must be {CRL_RANGE_MM[0]:g} to {CRL_RANGE_MM[1]:g} mm; "
                f"got '{text}'. If it is in centimetres, add (cm) to the heading."
            )
        return length

    def _first_of(self, roles: Sequence[str], record: Record) -> tuple[str, float | None]:
        for role in roles:
            if weeks := self._sources[role](record):
                return role, weeks
        return "", None

    def _doubt(self, role: str) -> AgeDoubt | None:
        if role == "crl":
            return AgeDoubt(
                f"{self._path}: '{self._columns.heading('crl')}' may be from an earlier scan. Add a 'Dating "
                f"scan "
                "date' and a 'Scan date', or leave it unused with `columns={'crl': ''}`."
            )
        return self._bare_doubt if role == "age" else None

    def _written(self, record: Record) -> float | None:
        """From a column of weeks, a column of days, or one of each."""
        columns = self._columns
        weeks = columns.text(record, "age")
        days = columns.text(record, "age_days")
        if not weeks:
            count = parse_number(days, columns.place(record, "age_days"), DAYS) if days else 0
            is_whole_age = count >= 7 or (days and "age" not in columns)
            return parse_age(f"{count:.0f}d", columns.place(record, "age_days")) if is_whole_age else None
        is_in_days = re.fullmatch(r"\d+", weeks) and re.fullmatch(
            r"(?!.*w).*days?", compact(columns.heading("age"))
        )
        age = parse_age(f"{weeks}d" if is_in_days else weeks, columns.place(record, "age"))
        if not days:
            return age
        count = parse_number(days, columns.place(record, "age_days"), DAYS)
        if count < 7 and age.is_integer() and re.fullmatch(rf"{NUMBER}(?:e\+?0?1)? ?{WEEKS}?", weeks.lower()):
            return age + count / 7
        # Beside an age that is complete, the days may repeat its remainder or give the whole of it.
        if abs(count / 7 - age) < 1:
            return count / 7
        if abs(count - age % 1 * 7) < 1:
            return age
        raise UsageError(
            f"{columns.sheet.place(record.line)}: '{weeks}' under '{columns.heading('age')}' and '{days}' "
            f"under '{columns.heading('age_days')}' make no one age. "
            "Give days of 0 to 6, or rename the column that is not the gestational age."
        )

    def _from_edd(self, record: Record) -> float | None:
        return self._since(record, "edd", _TERM_DAYS / 7)

    def _from_lmp(self, record: Record) -> float | None:
        return self._since(record, "lmp", 0)

    def _from_dating_scan(self, record: Record) -> float | None:
        if text := self._columns.text(record, "dating_age"):
            return self._since(
                record, "dating_date", parse_age(text, self._columns.place(record, "dating_age"))
            )
        weeks = growth.age_from_crl(self.crl_mm(record, "dating_crl") or 0)
        return weeks and self._since(record, "dating_date", weeks)

    def _since(self, record: Record, role: str, weeks_then: float) -> float | None:
        columns = self._columns
        if not (columns.text(record, role) and columns.text(record, "scan_date")):
            return None
        then, now = (self._dates[one].of(record) for one in (role, "scan_date"))
        assert then and now
        weeks = weeks_then + (now - then).days / 7
        if not is_gestational(weeks):
            raise UsageError(
                f"{columns.place(record, role)}: with '{columns.heading('scan_date')}' it gives a "
                f"gestational age of {weeks:.0f} weeks. Check both dates."
            )
        return weeks

    def _from_crl(self, record: Record) -> float | None:
        length = self.crl_mm(record)
        if length is None:
            return None
        woman = as_id(self._columns.text(record, "woman"))
        if (
            len(self._visits_with_crl[woman, self._columns.text(record, "crl")]) > 1
            and "crl" not in self._columns.named
        ):
            raise UsageError(
                f"{self._columns.place(record, 'crl')}: the woman has the same length at another visit, so "
                f"it may be from her dating scan. Add a 'Dating scan date', or give it only on that scan's "
                f"row."
            )
        return growth.age_from_crl(length)

    @cached_property
    def _visits_with_crl(self) -> dict[tuple[str, str], set[str]]:
        visits = defaultdict(set)
        for record in self._columns.sheet.records:
            woman, length, visit = (self._columns.text(record, role) for role in ("woman", "crl", "visit"))
            if woman and length:
                visits[as_id(woman), length].add(visit.partition("T")[0])
        return visits

    def _from_other_scan(self, record: Record) -> float | None:
        """From the woman's earliest dated scan in the same pregnancy, which needs no file."""
        others = self._dated_scans.get(as_id(self._columns.text(record, "woman")))
        if not others or not (now := self._dates["scan_date"].of(record)):
            return None
        ages = (weeks + (now - then).days / 7 for then, weeks in sorted(others))
        return next(filter(is_gestational, ages), None)

    @cached_property
    def _dated_scans(self) -> dict[str, list[tuple[date, float]]]:
        scans = defaultdict(list)
        columns = self._columns
        own = [role for role in self._sources if role != "woman"]
        for record in columns.sheet.records:
            if self._bare_doubt or not (columns.text(record, "woman") and columns.text(record, "scan_date")):
                continue
            _, weeks = self._first_of(own, record)
            if weeks and (then := self._dates["scan_date"].of(record)):
                scans[as_id(columns.text(record, "woman"))].append((then, weeks))
        return scans

    def _check_agreement(self, rows: Sequence[tuple[Record, str, Age | None]]) -> None:
        """Single rows are redated in any clinic. Where most disagree, a column is not what it seems."""
        gaps = defaultdict(list)
        for record, used, age in rows:
            for other in DATED_ROLES:
                with suppress(UsageError):  # That cell is not needed.
                    if age and other != used and (weeks := self._sources[other](record)):
                        gaps[used, other].append(abs(weeks - age.weeks))
        for (used, other), weeks_apart in gaps.items():
            if median(weeks_apart) > _MAX_GAP_WEEKS:
                used = used if used in self._columns else "age_days"
                one, another = self._columns.heading(used), self._columns.heading(other)
                raise UsageError(
                    f"{self._path}: the ages from '{one}' and from '{another}' are "
                    f"{median(weeks_apart):.0f} weeks apart. Say which is right, as in "
                    f"`columns={{'{used}': '{one}'}}`."
                )

    def _explain(self, counts: Counter[str]) -> None:
        columns = self._columns
        parts = []
        for role, count in counts.items():
            if role in DATED_ROLES:
                parts.append(f"{count} from '{columns.heading('scan_date')}' and '{columns.heading(role)}'")
            elif role in ("crl", "woman"):
                source = f"'{columns.heading(role)}'" if role == "crl" else "another scan of the woman"
                parts.append(f"{count} from {source}")
        if parts:
            notice(f"{self._path}: gestational ages: {', '.join(parts)}.")
        unused = [role for role in DATED_ROLES if role in columns and "scan_date" not in columns]
        if unused and counts[""]:
            notice(
                f"{self._path}: '{columns.heading(unused[0])}' gives no age without the scan's date. "
                "Name its column with `columns={'scan_date': 'NAME'}`."
            )
