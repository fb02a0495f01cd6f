"""The names of scan files, and those that mark a folder as one of ours."""

import re
from pathlib import Path

OWN_FOLDER = ".sonofetal"
RESULT_FILE = "result.json"
RESULTS_TABLE = "results.csv"
REPORT_FILE = "report.html"
DECISIONS_FILE = "decisions.csv"
SUMMARY_PAGE = "summary.html"
EVALUATION_TABLE = "evaluation.csv"
EVALUATION_FILE = "evaluation.json"
RESERVED = (RESULTS_TABLE, REPORT_FILE, DECISIONS_FILE, EVALUATION_TABLE, EVALUATION_FILE)
"""No case's folder may have these names."""
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
SHEET_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)

_EXTENSIONS = re.compile(r"(\.seg)?\.[a-z][a-z0-9]{0,4}(\.gz)?$", re.IGNORECASE)


def stem(path: Path) -> str:
    """A file's name without its extensions. Dots that are part of the name, as in a date, stay."""
    return _EXTENSIONS.sub("", path.name).strip(". ") or "scan"
