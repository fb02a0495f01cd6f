"""From a scan to a `PlacentaSegmentation`."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sonofetal.errors import ScanError
from sonofetal.flags import Flag, Flagged
from sonofetal.geometry import Volume, filters
from sonofetal.geometry.masks import interpolated
from sonofetal.io.loadsave import FilePath, load, naming
from sonofetal.keywords import checks_keywords
from sonofetal.models.runtime import Model
from sonofetal.placenta import checks
from sonofetal.placenta.forest import Forest
from sonofetal.placenta.measure import place_on_working
from sonofetal.placenta.model import is_starter, open_placenta_model, parts_of
from sonofetal.placenta.settings import Settings
from sonofetal.placenta.stages import Stages, run_stages
from sonofetal.placenta.working import Working, to_working


@dataclass(frozen=True, eq=False)
class PlacentaSegmentation(Flagged):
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
    model_sha256: str = ""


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
    result = replace(conclude(scan, working, stages, parts.forest, parts.settings), model_sha256=model.sha256)
    if is_starter(model):
        reason = "the starter model has seen simulated scans alone"
        return replace(result, raised_flags=(*result.raised_flags, Flag.review("starter_model", reason)))
    return result


def conclude(
    scan: Volume, working: Working, stages: Stages, forest: Forest, settings: Settings
) -> PlacentaSegmentation:
    """From the first tier's maps to the checked result on the scan's grid."""
    combined = stages.combined(forest)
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
    return PlacentaSegmentation(
        mask, probability, placenta_ml, (low_ml, high_ml), checks.agreement(stages), placement.site, flags
    )
