"""Which scans a model has learned from, and so which can still test it."""

from collections.abc import Sequence

from sonofetal.datasets.labelled import data_kind
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.models.description import TrainingData
from sonofetal.models.runtime import Model
from sonofetal.progress import notice


def training_history(base: Model | None, scans: Sequence[ScanRef], seed: int) -> list[TrainingData]:
    """That of a model trained on these `identified` scans, from `base` if it is fine-tuned."""
    seen = sorted({scan.voxel_digest for scan in scans})
    data = TrainingData(kind=data_kind(scans), scans=len(scans), seed=seed, scans_seen=seen)
    return [*(base.training_data if base else ()), data]


def fair_tests(scans: Sequence[ScanRef], base: Model | None) -> set[str]:
    """The cases, among `identified` scans, that can be scored when they are held out."""
    known_women = {scan.woman for scan in scans if base and _may_have_seen(base, scan)}
    unknown = [scan for scan in scans if scan.woman not in known_women]
    tests = {scan.case for scan in unknown if scan.annotation and not scan.annotation.is_predicted}
    if len(unknown) < len(scans):
        notice(
            f"{len(scans) - len(unknown)} of the scans are of women that the starting model may have seen. "
            "They are not scored."
        )
    if len(tests) < len(unknown):
        notice(
            f"{len(unknown) - len(tests)} of the labels are a model's untouched output. "
            "They are learned from, and not scored."
        )
    return tests


def _may_have_seen(model: Model, scan: ScanRef) -> bool:
    """A model that does not record its scans still says whether they were real or simulated."""
    kinds = ("mixed", data_kind([scan]))
    unrecorded = any(data.scans_seen is None and data.kind in kinds for data in model.training_data)
    return unrecorded or bool(model.has_seen(scan.voxel_digest))
