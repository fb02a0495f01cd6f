"""Structures found by multi-atlas label fusion."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from sonofetal.datasets.label_check import check_all, check_label
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import ScanError, UsageError
from sonofetal.flags import Flag
from sonofetal.fusion.atlas import Atlas
from sonofetal.fusion.multi_atlas import fuse
from sonofetal.fusion.settings import FusionSettings
from sonofetal.geometry import Volume
from sonofetal.geometry.prepare import MIN_VOXELS, prepare
from sonofetal.io.labels import labels_on, structure_on
from sonofetal.io.loadsave import naming
from sonofetal.labels import LabelMap, on_common_values
from sonofetal.pipelines.labels import ATLASES_DISAGREE, PROBABILITY, SINGLE_ATLAS, UNLIKE_ATLASES
from sonofetal.placenta.measure import place_placenta
from sonofetal.progress import silent
from sonofetal.study.findings import Findings

MIN_SIMILARITY = 0.3
MIN_CERTAINTY = 0.75


@dataclass(frozen=True)
class AtlasSet:
    """Compared by `stamp` and `segment` alone, so that a worker knows the set that it has already read."""

    scans: Sequence[ScanRef] = field(compare=False)
    stamp: str
    segment: str | None
    is_checked: bool = field(default=False, compare=False)
    """The labels are known to fit their scans, so a worker need not check them again."""


def read_atlases(scans: Sequence[ScanRef], segment: str | None, *, is_checked: bool = False) -> list[Atlas]:
    """With one value for each name. Raises one error that lists every label that cannot be used."""

    def read(scan: ScanRef) -> tuple[Atlas, LabelMap]:
        image = scan.load()
        if "spacing_overridden" in image.flags:  # The option was for the scans; this header is sound.
            scan = replace(scan, reading=replace(scan.reading, spacing_mm=None))
            image = scan.load()
        file = scan.read_label(image.grid)
        with naming(scan.label):
            labels = structure_on(image.grid, file, segment) if segment else labels_on(image.grid, file)
            if not is_checked and labels.volume.array.any() and min(image.grid.shape) >= MIN_VOXELS:
                check_label(prepare(image), labels.mask())
        return Atlas(scan.case, image, labels.volume), labels

    read_pairs = check_all(scans, read, silent)
    try:
        common = on_common_values({atlas.name: labels for atlas, labels in read_pairs})
    except ScanError as error:
        raise UsageError(str(error)) from None
    atlases = []
    for atlas, _ in read_pairs:
        labels = common[atlas.name]
        names = {segment.value: segment.name for segment in labels.segments if segment.is_named}
        atlases.append(replace(atlas, labels=labels.volume, segment_names=names))
    return atlases


@lru_cache(maxsize=1)
def atlases_of(source: AtlasSet) -> list[Atlas]:
    """Once a process, for as long as the files do not change."""
    return read_atlases(source.scans, source.segment, is_checked=source.is_checked)


def predict(source: AtlasSet, settings: FusionSettings, ref: ScanRef, scan: Volume) -> Findings:
    # A scan that is also an atlas would get its own label back, and a score that means nothing.
    others = [atlas for atlas in atlases_of(source) if not np.array_equal(atlas.image.array, scan.array)]
    if not others:
        raise ScanError("it is the only atlas. Give other labelled scans as atlases.")
    fusion = fuse(scan, others, settings=settings)
    if not fusion.labels.array[fusion.box].any():
        raise ScanError(
            "the atlases agree on no labelled voxel. Check that they show the same structure and view."
        )
    view_flags = _view_flags(scan, fusion.labels)  # Before the largest array is made.
    probability = fusion.probability()
    similarity = max(fusion.similarities)
    inside = fusion.shares[1:].max(axis=0) >= fusion.shares[0]
    certainty = float(np.mean(1 - fusion.shares[0][inside].clip(0, 1), dtype=float))
    flags = []
    if similarity < MIN_SIMILARITY:
        flags.append(
            Flag.review(UNLIKE_ATLASES, f"no atlas resembles the scan (best correlation {similarity:.2f})")
        )
    if certainty < MIN_CERTAINTY:
        reason = f"the atlases disagree (mean probability in the mask {certainty:.2f})"
        flags.append(Flag.review(ATLASES_DISAGREE, reason))
    if len(fusion.atlas_names) == 1:
        flags.append(Flag.review(SINGLE_ATLAS, "only one atlas was used, so no other confirms the mask"))
    known = {value: name for atlas in reversed(others) for value, name in atlas.segment_names.items()}
    return Findings(
        LabelMap.of_values(fusion.labels, fusion.values, known),
        reported={"similarity": similarity, "certainty": certainty, "atlases": list(fusion.atlas_names)},
        flags=(*flags, *view_flags),
        files={PROBABILITY: probability},
    )


def _view_flags(scan: Volume, labels: Volume) -> tuple[Flag, ...]:
    """The placenta's checks for the field's edge and for shadow, in a scan that has a cone."""
    if min(scan.grid.shape) < MIN_VOXELS:
        return ()
    placement = place_placenta(scan, Volume(labels.array != 0, labels.grid))
    return placement.raised_flags if placement.site else ()
