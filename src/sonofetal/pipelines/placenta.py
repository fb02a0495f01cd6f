"""The placenta in a 3D scan."""

from collections.abc import Mapping
from pathlib import Path

from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.flags import not_seen, without
from sonofetal.geometry import Volume
from sonofetal.labels import LabelMap
from sonofetal.pipelines.labels import PROBABILITY, with_shape, write
from sonofetal.placenta import checks
from sonofetal.placenta.measure import place_placenta
from sonofetal.placenta.model import open_placenta_model
from sonofetal.placenta.predict import segment_placenta
from sonofetal.report.page import Page
from sonofetal.runner.job import Pipeline
from sonofetal.study.findings import Findings, Measured
from sonofetal.study.kinds import PLACENTA


def predict(model: Path, ref: ScanRef, scan: Volume) -> Findings:
    opened = open_placenta_model(model)
    found = segment_placenta(scan, opened)
    low_ml, high_ml = found.range_ml
    return Findings(
        LabelMap.of_mask(found.mask, "placenta"),
        reported={
            "placenta_low_ml": low_ml,
            "placenta_high_ml": high_ml,
            "site": found.site,
            "agreement": found.agreement,
            "doubt": found.doubt,
            "similarity": found.similarity,
        },
        flags=found.raised_flags,
        files={PROBABILITY: found.probability},
        seen_in_training=opened.has_seen(ref.voxel_digest),
        structures=found.labels if len(found.labels.segments) > 1 else None,
    )


def measure(scan: Volume, findings: Findings, given: Mapping[str, float]) -> Measured:
    assert findings.labels is not None
    flags = findings.flags
    reported = findings.reported
    if "mask" in findings.supplied:
        placement = place_placenta(scan, findings.labels.volume)
        flags = (*without(flags, *checks.MASK_FLAGS), *placement.raised_flags)
        reported = {"site": placement.site}
    structures = findings.structures
    if structures:
        flags = (*flags, *(not_seen(one.column) for one, ml in structures.volumes_ml().items() if not ml))
    return with_shape(Measured(scan, given, flags, reported, findings.labels, structures=structures))


PIPELINE = Pipeline(
    PLACENTA,
    measure,
    write,
    Page(
        "Placenta segmentation",
        "Slices lie along the scan's own axes, around the middle of the mask, which is yellow.",
    ),
)
