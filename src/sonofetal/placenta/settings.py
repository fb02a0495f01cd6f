"""What a placenta model records about how it sees scans, and what scans it has seen."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, PositiveFloat, PositiveInt

from sonofetal.fusion.settings import PAPER_SETTINGS, FusionSettings
from sonofetal.registration.deformable import DeformableSettings

Preset = Literal["default", "paper"]
MOST_ATLASES = 40
SHORTLIST = 5
_SHORTLIST_FUSION = FusionSettings(
    search_radius=2, deformable=DeformableSettings(iterations=(8, 5), step=0.8)
)
"""Atlases of nearly the right shape, laid over the networks' mask, have little way to go."""


def main_of(names: Sequence[str]) -> int:
    """The place of the structure that is the mask: the placenta, or else the first."""
    return names.index("placenta") if "placenta" in names else 0


class Settings(BaseModel):
    preset: Preset
    voxel_mm: PositiveFloat
    """Of the working grid, where the scan's own is finer."""
    cube: PositiveInt | None
    """The paper's working grid: the cone's box is stretched to this many voxels a side."""
    has_cone: bool
    """Whether the training scans were cones, which may be spun about the beam, or upright images."""
    segments: tuple[str, ...] = ("placenta",)
    """The structures, which are numbered from 1 in this order."""
    softness: float = 0.0
    """The median `softness` of the networks' maps of scans that training held out."""
    seen: dict[str, tuple[float, float]] = {}
    """The lowest and highest value in training of each of `checks.traits`."""
    shortlist: PositiveInt | None = None
    """Only this many atlases are registered: those nearest in shape to what the networks found. With None,
    as in the paper and in older models, all are."""

    @property
    def main(self) -> int:
        return main_of(self.segments)

    @property
    def fusion(self) -> FusionSettings:
        """These may never change for a stored model, whose forests were fitted on their maps."""
        if self.preset == "paper":
            return PAPER_SETTINGS
        return _SHORTLIST_FUSION if self.shortlist else FusionSettings(sparse_search=False)
