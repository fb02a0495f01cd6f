"""From a scan to a `BrainAlignment`, by either method."""

from dataclasses import replace
from pathlib import Path

from sonofetal.brain import checks
from sonofetal.brain.networks import Networks
from sonofetal.brain.pose import Pose
from sonofetal.brain.result import BrainAlignment
from sonofetal.brain.search import find_brain, find_other_brains
from sonofetal.brain.slices.search import find_by_slices
from sonofetal.brain.structures import open_structure_model, sight
from sonofetal.errors import ScanError, UsageError
from sonofetal.flags import Flag
from sonofetal.geometry import Volume, filters
from sonofetal.geometry.masks import confined, main_regions, mask_on
from sonofetal.geometry.prepare import prepare
from sonofetal.io.loadsave import FilePath, load, naming
from sonofetal.keywords import checks_keywords
from sonofetal.models.runtime import SHIPPED, Model, open_model

_MODEL_TASKS = {"volume": "brain", "slices": "brain-slices"}


@checks_keywords
def align_brain(
    scan: Volume | FilePath,
    method: str = "volume",
    model: Model | FilePath | None = None,
    *,
    structure_model: Model | FilePath | None = None,
) -> BrainAlignment:
    """Extract the fetal brain from a scan, and align it to the canonical frame.

    Parameters
    ----------
    scan : Volume or path
    method : {"volume", "slices"}
        "volume" takes any pose; "slices" needs the head imaged axially.
    model : Model or path, optional
        In place of the method's shipped one.
    structure_model : Model or path, optional
        From `train_structures`. Its structures take the place of the shipped ones of the same names.

    Raises
    ------
    ScanError
        Where the command would say `refused`.

    Examples
    --------
    >>> align_brain("scan.vol").icv_ml  # doctest: +SKIP
    """
    opened = open_brain_model(model, method)
    if not isinstance(scan, Volume):
        volume = load(scan)
        with naming(Path(scan)):
            return align_brain(volume, method=method, model=opened, structure_model=structure_model)
    with filters.one_thread():
        brain = _by_slices(scan, opened) if method == "slices" else _by_volume(scan, opened)
    if structure_model is None:
        return brain
    sighting = sight(open_structure_model(structure_model), scan, brain.pose)
    return replace(brain, supplied_structures=sighting.labels_on(scan.grid))


def model_task(method: str) -> str:
    if method not in _MODEL_TASKS:
        raise UsageError(f"there is no method '{method}'. Choose from {', '.join(_MODEL_TASKS)}.")
    return _MODEL_TASKS[method]


def open_brain_model(model: Model | FilePath | None, method: str = "volume") -> Model:
    task = model_task(method)
    return open_model(SHIPPED / task if model in (None, "shipped") else model, task)


def _by_volume(scan: Volume, model: Model) -> BrainAlignment:
    networks = Networks(model, prepare(scan))
    finding = find_brain(networks)
    if finding is None or not checks.is_head(finding):
        raise _no_head()
    brain = main_regions(finding.look.probability)
    if brain is None:
        raise _no_head()
    probability = confined(finding.look.probability, brain, fill=True)
    mask = _mask(scan, probability)
    pose = Pose.of_mask(Volume(probability.array > 0.5, probability.grid), finding.look.opinion.pose.axes)
    flags = checks.model_flags(finding)
    flags += checks.predicted_mask_flags(brain, finding.look.grey, scan.field_of_view)
    flags += _second_head_flags(networks, pose)
    return BrainAlignment.of(scan, mask, pose.scan_to_brain, checks.confidence(finding), flags, model.sha256)


def _by_slices(scan: Volume, model: Model) -> BrainAlignment:
    finding = find_by_slices(model, scan)
    if finding is None:
        raise _no_head()
    mask = _mask(scan, finding.probability)
    brain = Volume(_mask(finding.grey, finding.probability).array > 0, finding.grey.grid)
    flags = finding.flags + checks.predicted_mask_flags(brain, finding.grey, scan.field_of_view)
    flags += _second_head_flags(
        Networks(open_brain_model(None), prepare(scan)),
        Pose.of_mask(brain, finding.factors.scan_to_brain[:3, :3].T),
    )
    scan_to_brain = finding.factors.scan_to_brain
    return BrainAlignment.of(scan, mask, scan_to_brain, finding.confidence, flags, model.sha256, finding)


def _second_head_flags(networks: Networks, known: Pose) -> list[Flag]:
    others = find_other_brains(networks, known)
    if any(other.head > checks.SECOND_HEAD_PROBABILITY for other in others):
        return [checks.second_head_flag()]
    return []


def _mask(scan: Volume, probability: Volume) -> Volume:
    mask = mask_on(scan.grid, probability)
    if not mask.array.any():
        raise _no_head()
    return mask


def _no_head() -> ScanError:
    return ScanError("no fetal head was found. Check that it is a 3D ultrasound with one whole head in view.")
