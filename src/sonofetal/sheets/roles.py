"""The headings of each role that a column can have, as patterns of `compact` text, the surest first."""

from dataclasses import dataclass

_AT_SCAN = r"(?:(?:at)?(?:the|this)?(?:scan|us|uss|ultrasound|exam|examination|visit|imaging|acquisition))?"
_GESTATION = (
    r"(?:estimated|current|fetal|scan)?"
    r"(?:e?ga|pma|ssw|gest(?:ation(?:al)?)?(?:age)?|(?:post)?menstrualage|(?:fo?etal|fo?etus|pregnancy)age)"
)
_WEEKS = r"(?:in)?(?:decimal|completed|exact)?(?:weeks?|wks?|w)(?:decimal)?"
_DAYS = r"(?:in)?(?:days?|d)"
_AGE_UNIT = rf"(?:{_WEEKS}(?:(?:and)?{_DAYS})?|decimal)?"
_FORMAT = r"(?:[dmy]{3,9})?"
_SCAN = r"(?:scan|us|uss|ultrasound|exam|examination|study|acquisition|imaging|3dscan)"
DATING = r"(?:dating|booking|firsttrimester|first|early|earlier|previous|nt|nuchal)"
_DATING_SCAN = rf"{DATING}(?:scan|us|uss|ultrasound|visit)?"
_CRL = r"(?:crl|crownrumplength)"
_LENGTH_UNIT = r"(?:(?:in)?[mc]m)?"
_EDD = r"(?:ed[dcb]|duedate|(?:estimated|expected)(?:duedate|dateof(?:delivery|birth)|deliverydate))"
_NUMBER = r"(?:id|identifier|no|nr|num|number|code)"
_PIXEL_UNIT = r"(?:(?:in)?(?:mm|cm|um|μm|microns?)(?:(?:per)?(?:pixel|px))?)?"
_SCAN_DATE = (
    rf"(?:{_SCAN}date(?:time)?|date(?:of)?{_SCAN}|scannedon){_FORMAT}",
    rf"(?:visitdate|dateofvisit){_FORMAT}",
    rf"date(?:time)?{_FORMAT}",
)

ROLES = {
    "file": (
        "file",
        r"files|(?:file|image|img|scan|volume|dicom)(?:name|path|file)|(?:image|scan)filename",
        "path|image|scan",
    ),
    "label": ("label", r"labels|mask", r"(?:label|mask|seg|segmentation)(?:file|path|filename)|segmentation"),
    "pose": ("pose", r"pose(?:file|path)"),
    "woman": (
        "woman",
        rf"(?:woman|subject|subj|participant|mother|maternal|pregnancy){_NUMBER}|subject|subj|participant",
        rf"(?:patient|pat|pt){_NUMBER}|patient|pid",
        rf"mrn|(?:medicalrecord|hospital|nhs)(?:no|nr|num|number)|(?:fo?etus|fo?etal){_NUMBER}",
        r"(?:patient|mother|woman|maternal|participant)s?name|mother",
    ),
    "visit": ("visit", rf"(?:visit|timepoint){_NUMBER}?", *_SCAN_DATE),
    "site": (r"placental?(?:site|location|position)", "site"),
    "simulated": ("simulated",),
    "age": (
        rf"{_GESTATION}{_AT_SCAN}{_AGE_UNIT}{_AT_SCAN}|{_WEEKS}(?:of)?(?:gestation|ga|pregnancy)|pregnancy{_WEEKS}",
        rf"(?:age)?{_WEEKS}(?:{_DAYS})?",
        rf"{_GESTATION}(?:by|from)?(?:edd|lmp|crl|dates){_AGE_UNIT}",
    ),
    "age_days": (rf"{_GESTATION}{_AT_SCAN}{_DAYS}{_AT_SCAN}|age{_DAYS}", _DAYS),
    "scan_date": _SCAN_DATE,
    "edd": (
        rf"(?:(?:final|agreed|best|working){_EDD}|{_EDD}(?:final|agreed)){_FORMAT}",
        rf"{_EDD}(?:date)?{_FORMAT}",
        rf"(?:{_EDD}(?:by|from)?(?:{_SCAN}|crl)|{_SCAN}{_EDD}){_FORMAT}",
        rf"(?:{_EDD}(?:by|from)?lmp|lmp{_EDD}){_FORMAT}",
    ),
    "lmp": (rf"(?:dateof|firstdayof)?(?:ln?mp|last(?:menstrual)?period)(?:lmp)?(?:date)?{_FORMAT}",),
    "dating_date": (rf"(?:{_DATING_SCAN}date|date(?:of)?{_DATING_SCAN}|datingscan|crldate){_FORMAT}",),
    "dating_age": (rf"(?:{_GESTATION}(?:at)?{_DATING_SCAN}|{_DATING_SCAN}{_GESTATION}){_AGE_UNIT}",),
    "dating_crl": (rf"(?:{_CRL}(?:at)?{_DATING_SCAN}|{_DATING_SCAN}{_CRL}){_LENGTH_UNIT}",),
    "crl": (rf"{_CRL}{_AT_SCAN}{_LENGTH_UNIT}",),
    "pixel_size": (
        rf"(?:pixel|px)(?:size|spacing){_PIXEL_UNIT}",
        rf"(?:pixel|spacing|resolution){_PIXEL_UNIT}|mm(?:per)?(?:pixel|px)",
    ),
}
BARE_AGE = rf"age{_AT_SCAN}"
"""The fetus's or the mother's."""
BARE_ID = rf"id|(?:study|record|case|research){_NUMBER}|name|fullname"
"""A woman's, a scan's or the whole study's."""

PATH_ROLES = ("file", "label", "pose")
STUDY_ROLES = ("woman", "visit", "site", "simulated")
"""A result keeps these, since its folder can be a dataset."""
_AGE_ROLES = ("age", "age_days", "scan_date", "edd", "lmp", "dating_date", "dating_age", "dating_crl", "crl")


@dataclass(frozen=True)
class Use:
    """What a command takes from a manifest, besides its files."""

    roles: tuple[str, ...]
    gives_crl: bool = False
    """Its results depend on the crown-rump length itself."""
    passes_on: bool = True
    """Columns that are not private go into its results unasked."""
    writes_results: bool = True


FOR_FILES = Use((), writes_results=False)
FOR_CONVERSION = Use((), passes_on=False)
FOR_SCANS = Use(STUDY_ROLES)
FOR_BRAINS = Use((*STUDY_ROLES, *_AGE_ROLES))
FOR_HEADS = Use((*FOR_BRAINS.roles, "pixel_size"))
FOR_PLACENTAS = Use(FOR_BRAINS.roles, gives_crl=True)
FOR_LABELS = Use(("label", "pose", *STUDY_ROLES), writes_results=False)
FOR_MEASURING = Use((*FOR_LABELS.roles, *_AGE_ROLES), gives_crl=True)
