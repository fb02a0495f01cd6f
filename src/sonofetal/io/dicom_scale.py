"""A DICOM picture's pixel size, from its ultrasound regions (PS3.3 C.8.5.5) or its pixel spacing."""

import numpy as np
from pydicom.dataset import Dataset

from sonofetal.flags import Flag
from sonofetal.geometry.volume import Panel

CENTIMETRES = 3
"""DICOM's code for the unit of a physical delta."""
RESIZED = "picture_resized"
_USUAL_OVERRUN_PX = 2
_CORNERS = ("RegionLocationMinX0", "RegionLocationMinY0", "RegionLocationMaxX1", "RegionLocationMaxY1")


def panels_of(dataset: Dataset) -> list[Panel]:
    """Its 2D regions that have a scale. One that does not say where it lies is the whole picture."""
    panels = []
    whole = (0, 0, int(dataset.Columns) - 1, int(dataset.Rows) - 1)
    for region in dataset.get("SequenceOfUltrasoundRegions") or ():
        units = {region.get(f"PhysicalUnits{axis}Direction") for axis in "XY"}
        across, down = (abs(10 * float(region.get(f"PhysicalDelta{axis}") or 0)) for axis in "XY")
        corners = [region.get(keyword) for keyword in _CORNERS]
        left, top, right, bottom = whole if None in corners else corners
        if region.get("RegionSpatialFormat") == 1 and units == {CENTIMETRES} and across > 0 and down > 0:
            panels.append(Panel((left, top), (right, bottom), (across, down)))
    return panels


def stated_sizes_mm(dataset: Dataset) -> list[tuple[float, float]]:
    """Each is the step between columns, then between rows."""
    sizes = [panel.pixel_mm for panel in panels_of(dataset)]
    spacing = dataset.get("PixelSpacing")
    if spacing and min(spacing) > 0:
        sizes.append((float(spacing[1]), float(spacing[0])))
    return sizes


def pixel_size_mm(dataset: Dataset) -> tuple[float, float] | None:
    """None unless the file states one size and no other."""
    sizes = stated_sizes_mm(dataset)
    return sizes[0] if sizes and np.allclose(sizes, sizes[0], rtol=0.01, atol=0) else None


def resized_flags(dataset: Dataset) -> list[Flag]:
    """A region that overruns its picture was stated before the picture was shrunk or cropped."""
    size = np.array([dataset.Columns, dataset.Rows])
    if all((panel.last_px <= size + _USUAL_OVERRUN_PX).all() for panel in panels_of(dataset)):
        return []
    reason = (
        "its ultrasound region is larger than its picture, so the picture was shrunk or cropped and the "
        "pixel size may be wrong; give the original file or the true size"
    )
    return [Flag.review(RESIZED, reason)]
