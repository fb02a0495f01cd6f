"""The fetal head in a 2D image."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.flags import without
from sonofetal.geometry import Volume
from sonofetal.head import checks
from sonofetal.head.lengths import Lengths
from sonofetal.head.measure import measure_calipers
from sonofetal.head.panels import ACROSS_SCALES, at_scale_of
from sonofetal.head.plane import with_plane
from sonofetal.head.predict import predict_picture
from sonofetal.io.atomic import write_files
from sonofetal.io.image import read_image
from sonofetal.report.head import draw_head
from sonofetal.report.page import Page
from sonofetal.runner.job import Pipeline
from sonofetal.study.findings import Findings, Measured, ends_details
from sonofetal.study.kinds import HEAD
from sonofetal.study.measures import chart_flags


def read(ref: ScanRef) -> Volume:
    return read_image(ref.path, ref.given.get("pixel_mm"), "`pixel_size=`")


def predict(ref: ScanRef, image: Volume) -> Findings:
    """The calipers lie along the ellipse's axes, so they are all of it."""
    head = predict_picture(image)
    return Findings(
        calipers=head.calipers_px, reported={"confidence": head.confidence}, flags=head.raised_flags
    )


def measure(image: Volume, findings: Findings, given: Mapping[str, float]) -> Measured:
    assert findings.calipers is not None
    image = at_scale_of(image, findings.calipers)
    pixel_mm = image.grid.spacing_mm[:2]
    head = with_plane(measure_calipers(image, findings.calipers * pixel_mm), findings.lengths.plane)
    given_mm = {
        name: None if ends is None else ends * pixel_mm for name, ends in findings.lengths.ends.items()
    }
    head = replace(head, lengths=Lengths({**head.lengths.ends_mm, **given_mm}))
    flags = without(findings.flags, *checks.SKULL_FLAGS, ACROSS_SCALES)
    reported = findings.reported
    if "calipers" in findings.supplied:
        flags = without(flags, *checks.MODEL_FLAGS)
        reported = {}
    flags = (*flags, *head.raised_flags, *head.lengths.raised_flags, *chart_flags(head.hc_mm, given))
    return Measured(image, given, flags, reported, head=head, lengths=head.lengths)


def write(measured: Measured, findings: Findings, options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    assert measured.head is not None and findings.calipers is not None
    write_files(folder, draw_head(measured.head))
    pixel_mm = measured.scan.grid.spacing_mm[:2]
    centre_px = measured.head.skull.centre_mm / pixel_mm
    inner = {name: ends / pixel_mm for name, ends in measured.lengths.ends_mm.items() if ends is not None}
    ends = dict(zip(HEAD.caliper_fields, findings.calipers.round(2).tolist(), strict=True))
    return {"centre_px": centre_px.round(2).tolist()} | ends | ends_details(HEAD, inner, digits=2)


PIPELINE = Pipeline(
    HEAD,
    measure,
    write,
    Page(
        "Fetal head biometry",
        "The skull is measured outer to outer. Pictures show only the head, "
        "with thin screen text wiped. Look before you share.",
        views=1,
        slices=1,
    ),
    read,
)
