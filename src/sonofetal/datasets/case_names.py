"""A scan's case name: its file's, with the folders in front that tell it from its namesakes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, zip_longest
from pathlib import Path

from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.io.names import RESERVED, stem


class FreeNames:
    """Hands out names that differ from each other and from those taken, in any letter case."""

    def __init__(self, taken: Sequence[str] = ()) -> None:
        self._taken = {name.casefold() for name in (*RESERVED, *taken)}
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))

    def __contains__(self, name: str) -> bool:
        return name.casefold() not in self._taken

    def take(self, wanted: str) -> str:
        """The name itself, or else with a number behind."""
        name = wanted
        while name not in self:
            name = f"{wanted}_{next(self._numbers[wanted.casefold()])}"
        self._taken.add(name.casefold())
        return name


def with_unique_names(scans: Sequence[ScanRef]) -> list[ScanRef]:
    namesakes = defaultdict(list)
    for number, scan in enumerate(scans):
        namesakes[scan.case.casefold()].append(number)
    names = {}
    free = FreeNames()
    # A name that only one scan has is given out first, so that no made-up name can take it.
    for numbers in sorted(namesakes.values(), key=lambda numbers: len(numbers) > 1):
        prefixes = telling_prefixes([scans[number].folder for number in numbers])
        for number, prefix in zip(numbers, prefixes, strict=True):
            names[number] = free.take(prefix + scans[number].case)
    return [replace(scan, case=names[number]) for number, scan in enumerate(scans)]


def telling_prefixes(folders: Sequence[Path]) -> list[str]:
    """For each folder, the nearest of its path's names that tell it from the others, each with `_` behind."""
    prefixes = [""] * len(folders)
    distinct = len(set(folders))
    for level in zip_longest(*(reversed(folder.parts[1:]) for folder in folders), fillvalue=""):
        if len({prefix.casefold() for prefix in prefixes}) >= distinct:
            break
        if len({name.casefold() for name in level}) > 1:
            heads = [f"{name.lstrip('.')}_" if name else "" for name in level]
            prefixes = [head + prefix for head, prefix in zip(heads, prefixes, strict=True)]
    return prefixes


def own_name(scan: ScanRef) -> str:
    """A series of slices is named after its folder."""
    return stem(scan.path.absolute().parent if scan.parts else scan.path)


def could_be_named(scan: ScanRef, name: str) -> bool:
    """Whether its present path can lead to that name."""
    folders = "".join(f"(?:{re.escape(part.lstrip('.'))}_)?" for part in scan.folder.parts[1:])
    return bool(re.fullmatch(rf"{folders}{re.escape(own_name(scan))}", name))
