"""What is measured of a placenta, from its mask and its scan alone."""

from dataclasses import dataclass

from sonofetal.flags import Flag, Flagged
from sonofetal.geometry import Volume, filters
from sonofetal.placenta import checks
from sonofetal.placenta.settings import Settings
from sonofetal.placenta.working import Working, to_working

_WORKING_VOXELS = 128
"""Across the scan, where no model says how finely to look."""


@dataclass(frozen=True, eq=False)
class Placement(Flagged):
    """Where a placenta lies in its scan."""

    site: str | None
    raised_flags: tuple[Flag, ...]


def place_placenta(scan: Volume, mask: Volume) -> Placement:
    """For a mask on the scan's grid that is not empty."""
    voxel_mm = float(scan.grid.extent_mm.max()) / _WORKING_VOXELS
    with filters.one_thread():
        working = to_working(scan, Settings(preset="default", voxel_mm=voxel_mm, cube=None, has_cone=True))
        share = working.take(mask)
        return place_on_working(
            scan, working, Volume(share.array > min(0.5, share.array.max() / 2), share.grid)
        )


def place_on_working(scan: Volume, working: Working, mask: Volume) -> Placement:
    """`mask` is boolean, on the working grid."""
    site = checks.site(working.image, mask) if working.has_cone and mask.array.any() else None
    return Placement(site, (*checks.cut_off_flags(scan, working, mask), *checks.shadow_flags(working, mask)))
