"""Several datasets as one, with each woman's scans still together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sonofetal.datasets.case_names import with_unique_names
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import UsageError
from sonofetal.sheets.manifest import WOMAN_CODE
from sonofetal.study.reading import case_folders, read_results
from sonofetal.study.sources import Sources


def joined(datasets: Mapping[Path, Sequence[ScanRef]]) -> list[ScanRef]:
    """A scan that is in several gets its last label.

    Each results folder codes private IDs under its own key, so codes from two cannot be compared.
    """
    scans = {scan.path.resolve(): scan for own in datasets.values() for scan in own}
    for source in reversed(list(datasets)):
        women = _women_in(source)
        if all(women.get(path) for path in scans):
            return with_unique_names(
                [replace(scan, same_woman_as=women[path]) for path, scan in scans.items()]
            )
    named = [source for source, own in datasets.items() if any(scan.study.get("woman") for scan in own)]
    coded = [source for source in named if any(WOMAN_CODE in scan.passed_on for scan in datasets[source])]
    if coded and len(named) > 1:
        raise UsageError(
            f"{coded[-1]}: its women have codes of its own, which match no other dataset's. "
            "Run its command into it on a manifest of all the scans, and try again."
        )
    return with_unique_names(list(scans.values()))


def _women_in(source: Path) -> dict[Path, str]:
    """Of every scan in a results folder, labelled or not."""
    if not source.is_dir() or not case_folders(source):
        return {}
    sources = Sources(source)
    return {
        sources.absolute(result).resolve(): (result.provenance.study or {}).get("woman", "")
        for result in read_results(source).values()
    }
