"""The volume method, from a scan to a `BrainAlignment`."""

from pathlib import Path

from sonofetal.brain import checks
from sonofetal.brain.networks import Networks
from sonofetal.brain.pose import Pose
from sonofetal.brain.result import BrainAlignment
from sonofetal.brain.search import find_brain
from sonofetal.errors import ScanError
from sonofetal.geometry import Volume, filters
from sonofetal.geometry.masks import confined, main_regions, mask_on
from sonofetal.geometry.prepare import prepare
from sonofetal.io.loadsave import FilePath, load, naming
from sonofetal.models.runtime import SHIPPED, Model, open_model

MIN_HEAD_PROBABILITY = 0.5


def align_brain(scan: Volume | FilePath, *, model: Model | FilePath | None = None) -> BrainAlignment:
    """Extract the fetal brain from a scan in any pose, and align it to the canonical frame.

    Raises `ScanError` where the command would say `refused`. `model` defaults to the shipped one.
    """
    opened = open_brain_model(model)
    if isinstance(scan, Volume):
        with filters.one_thread():
            return _align(scan, opened)
    volume = load(scan)
    with naming(Path(scan)):
        return align_brain(volume, model=opened)


def open_brain_model(model: Model | FilePath | None) -> Model:
    return open_model(SHIPPED / "brain" if model is None else model, "brain")


def _align(scan: Volume, model: Model) -> BrainAlignment:
    no_head = ScanError(
        "no fetal head was found. Check that it is a 3D ultrasound with the whole head in view."
    )
    finding = find_brain(Networks(model, prepare(scan)))
    brain = finding and main_regions(finding.look.probability)
    if not finding or not brain or finding.head < MIN_HEAD_PROBABILITY:
        raise no_head
    probability = confined(finding.look.probability, brain, fill=True)
    mask = mask_on(scan.grid, probability)
    icv_ml = mask.occupied_ml()
    if not icv_ml:
        raise no_head
    pose = Pose.of_mask(Volume(probability.array > 0.5, probability.grid), finding.look.opinion.pose.axes)
    doubts = checks.doubts(finding, checks.unseen_share(brain, finding.look.grey, scan.field_of_view), icv_ml)
    flags, reasons = (*scan.flags, *doubts), (*scan.doubts, *doubts.values())
    return BrainAlignment(
        scan, mask, pose.scan_to_brain, icv_ml, finding.confidence, flags, reasons, model.sha256
    )
