"""Which columns could identify a woman, and so reach no output unless the user keeps them."""

import re
from collections.abc import Collection, Sequence

from sonofetal.sheets.cells import is_missing
from sonofetal.sheets.dates import is_date
from sonofetal.sheets.sheet import Sheet, compact

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_PRIVATE_WORDS = {
    *(
        "initials",
        "nom",
        "prenom",
        "nombre",
        "apellido",
        "apellidos",
        "nome",
        "cognome",
        "naam",
        "navn",
        "namn",
    ),
    *(
        "mrn",
        "urn",
        "nhs",
        "chi",
        "nhi",
        "ssn",
        "bsn",
        "cpr",
        "uhid",
        "pid",
        "accession",
        "passport",
        "medicare",
    ),
    *("dob", "born", "birthday", "lmp", "lnmp", "edd", "edc", "edb", "date", "dates", "datum", "fecha"),
    *("tel", "mobile", "cell", "fax", "mail", "contact", "street", "zip", "city", "town", "kin", "gp"),
}
_PRIVATE_HEADING = re.compile(
    r"phone|telefon|email|address?|postcode|postalcode|zipcode|insurance|socialsecurity|personnummer"
    r"|birthdate|birthdt|birthyear|yearofbirth|dateof|geburtsdatum|naissance|nacimiento|lastmenstrual|datetime"
    r"|(?:scan|study|exam|visit|due)date|姓名|氏名|名前|生日|出生日期|电话|住院号|病历号|фамилия|имя|фио"
    r"|(?:patient|pat|pt|hospital|hosp|record|chart|national|nhs|health|healthcard|casenote|folder|unit|mr)"
    r"(?:id|identifier|no|nr|num|number)$|medicalrecord|idcard|idnumber|^(?:patient|mother|partner|father|first|last)$"
)
_NAME = re.compile(r"name")
_NAME_OF_A_THING = re.compile(
    r"(?:file|folder|path|image|scan|scanner|machine|device|probe|transducer|model|preset|protocol|site|centre"
    r"|center|hospital|clinic|study|cohort|group|arm|visit|label|segment|dataset|project|plane|view)s?name|unnamed"
)
_DERIVED_AGE = re.compile(r"(?:e?ga|gest\w*)(?:by|from)?(?:lmp|edd|dates)\w*")
_CONTACT = re.compile(
    r"[^\s@]+@[^\s@]+\.\w|(?<![\w+])\+\d[\d ()-]{8,}|\b\d{3}[ -]\d{3}[ -]\d{4}\b|[^\W\d]\^[^\W\d]"
)
"""An e-mail address, a telephone or NHS number, or a name as DICOM writes it."""
_LONG_NUMBER = re.compile(r"\d{7,}")
"""No measurement has so many digits, and record and telephone numbers do."""
_FULL_NAME = re.compile(r"[^\W\d_]{2,}[.,]?\s+[^\W\d_]{2,}\D*")


def is_private(heading: str, cells: Sequence[str], *, is_woman: bool = False) -> bool:
    """By its heading, or by what its cells hold under any heading."""
    name = compact(heading)
    filled = [cell[:1000] for cell in dict.fromkeys(cells) if not is_missing(cell)]
    if any(_CONTACT.search(cell) for cell in filled) or 2 * sum(map(is_date, filled)) > len(filled):
        return True
    if 2 * sum(bool(_LONG_NUMBER.fullmatch(cell)) for cell in filled) > len(filled):
        return True
    if is_woman and any(_FULL_NAME.fullmatch(cell) for cell in filled):
        return True
    if _DERIVED_AGE.fullmatch(name):
        return False
    words = {compact(word) for word in _WORD.findall(heading)}
    if words & _PRIVATE_WORDS or name in _PRIVATE_WORDS or _PRIVATE_HEADING.search(name):
        return True
    return bool(_NAME.search(_NAME_OF_A_THING.sub("", name)))


def quoting_names(sheet: Sheet, columns: Collection[int], private: Collection[int]) -> set[int]:
    """Those of the columns, such as one of notes, that repeat a name from a private column of their row."""
    names = [number for number in private if _NAME.search(compact(sheet.header[number]))]
    quoting = set()
    for _, cells in sheet.records:
        if words := _long_words(" ".join(cells[number] for number in names)):
            quoting |= {number for number in columns if words & _long_words(cells[number])}
    return quoting


def _long_words(text: str) -> set[str]:
    return set(re.findall(r"\b[^\W\d_]{3,}\b", text.casefold()))
