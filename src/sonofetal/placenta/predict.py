"""From a scan to a `PlacentaSegmentation`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sonofetal.display import Pictured, brief
from sonofetal.errors import ScanError
from sonofetal.flags import Flag, Flagged
from sonofetal.geometry import Volume, filters
from sonofetal.geometry.masks import interpolated, mask_on, softness
from sonofetal.io.loadsave import FilePath, load, naming
from sonofetal.keywords import checks_keywords
from sonofetal.labels import LabelMap
from sonofetal.models.runtime import Model
from sonofetal.placenta import checks
from sonofetal.placenta.forest import Forest
from sonofetal.placenta.measure import place_on_working
from sonofetal.placenta.model import is_starter, open_placenta_model, parts_of
from sonofetal.placenta.settings import Settings
from sonofetal.placenta.stages import Stages, nothing_found, run_stages
from sonofetal.placenta.working import Working, to_working


@dataclass(frozen=True, eq=False)
class PlacentaSegmentation(Flagged, Pictured):
    mask: Volume
    """On the scan's grid, as uint8 0 or 1."""
    probability: Volume
    """On the scan's grid, as float32; `mask` is where it exceeds a half."""
    placenta_ml: float
    range_ml: tuple[float, float]
    """From the volume that all three stages claim to the volume that any of them does."""
    agreement: float
    """Dice between the network's mask and the fused one."""
    site: str | None
    """For a probe on the abdomen, "anterior" or "posterior". None if no cone tells which way is deep."""
    raised_flags: tuple[Flag, ...]
    labels: LabelMap
    """Every structure of the model, numbered from 1. One that is not found is empty."""
    doubt: float
    """From 0: how unsure the stages are of the mask's edge, and how far they disagree."""
    similarity: float
    """From -1 to 1: how like the scan its best atlas is."""
    model_sha256: str = ""
    scan: Volume | None = None

    def __repr__(self) -> str:
        return brief(self, "status", "placenta_ml", "site", "agreement", "flags")


@checks_keywords
def segment_placenta(scan: Volume | FilePath, model: Model | FilePath | None = None) -> PlacentaSegmentation:
    """Segment and measure the placenta.

    Parameters
    ----------
    scan : Volume or path
    model : Model, path or "starter"
        It is required.

    Raises
    ------
    ScanError
        Where the command would say `refused`. An empty result is never returned.

    Examples
    --------
    >>> segment_placenta("scan.vol", "my-model").placenta_ml  # doctest: +SKIP
    """
    opened = open_placenta_model(model)
    if isinstance(scan, Volume):
        with filters.one_thread():
            return _segment(scan, opened)
    volume = load(scan)
    with naming(Path(scan)):
        return segment_placenta(volume, opened)


def _segment(scan: Volume, model: Model) -> PlacentaSegmentation:
    parts = parts_of(model)
    working = to_working(scan, parts.settings)
    stages = run_stages(working.image, model, parts.atlases, parts.settings)
    result = replace(
        conclude(scan, working, stages, parts.forests, parts.settings), model_sha256=model.sha256
    )
    if is_starter(model):
        reason = "the starter model has seen simulated scans alone"
        return replace(result, raised_flags=(*result.raised_flags, Flag.review("starter_model", reason)))
    return result


def conclude(
    scan: Volume,
    working: Working,
    all_stages: Sequence[Stages | None],
    forests: Sequence[Forest],
    settings: Settings,
) -> PlacentaSegmentation:
    """From the first tier's maps to the checked result on the scan's grid."""
    stages = all_stages[settings.main]
    if stages is None or checks.is_foreign(stages, settings):
        raise nothing_found()
    combined = stages.combined(forests[settings.main])
    probability = interpolated(combined.moved(working.to_scan), scan.grid)
    mask = Volume((probability.array > 0.5).view(np.uint8), scan.grid)
    placenta_ml = mask.occupied_ml()
    if not placenta_ml:
        raise ScanError("no placenta was found. Check the scan's voxel size.")
    coarse = Volume(combined.array > 0.5, combined.grid)
    claims = [coarse.array, stages.network.array > 0.5, stages.fusion > 0.5]
    low_ml = placenta_ml * float(np.logical_and.reduce(claims).sum() / coarse.array.sum())
    high_ml = placenta_ml * float(np.logical_or.reduce(claims).sum() / coarse.array.sum())
    placement = place_on_working(scan, working, coarse)
    flags = (
        *scan.raised_flags,
        *placement.raised_flags,
        *checks.model_flags(working, stages, coarse, settings),
    )
    agreement = checks.agreement(stages)
    return PlacentaSegmentation(
        mask,
        probability,
        placenta_ml,
        (low_ml, high_ml),
        agreement,
        placement.site,
        flags,
        _all_labels(mask, working, all_stages, forests, settings),
        softness(stages.network) + 1 - agreement,
        stages.similarity,
        scan=scan,
    )


def _all_labels(
    mask: Volume,
    working: Working,
    stages: Sequence[Stages | None],
    forests: Sequence[Forest],
    settings: Settings,
) -> LabelMap:
    """The mask keeps its voxels. Where two other structures claim one, the likelier has it."""
    names = dict(enumerate(settings.segments, 1))
    if len(names) == 1:
        return LabelMap.of_names(mask, names)
    others = {}
    for number, (own, forest) in enumerate(zip(stages, forests, strict=True)):
        if own and number != settings.main:
            with suppress(ScanError):
                others[number + 1] = own.combined(forest).array
    labels = Volume.zeros(mask.grid, np.uint8)
    for value, share in others.items():
        rival = np.maximum.reduce(
            [0.5 * np.ones_like(share), *(one for one in others.values() if one is not share)]
        )
        lead = Volume(share + 0.5 - rival, working.image.grid).moved(working.to_scan)
        labels.array[mask_on(mask.grid, lead).array > 0] = value
    labels.array[mask.array > 0] = settings.main + 1
    return LabelMap.of_names(labels, names)
