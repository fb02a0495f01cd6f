"""The options of multi-atlas segmentation."""

from dataclasses import dataclass, field
from math import inf
from numbers import Integral
from typing import Literal

from sonofetal.errors import UsageError
from sonofetal.registration.deformable import DeformableSettings

_LARGEST_RADIUS = 5


@dataclass(frozen=True)
class FusionSettings:
    """How to register and fuse. Radii are in the scan's voxels.

    `atlas_count` atlases, the most similar after affine registration, are deformed and fused; None
    means all. `alpha` is added to the diagonal of the atlases' error matrix after it is raised to
    `beta`. Joint fusion decides the voxels within `band_radius` of a disagreement or of a label's edge,
    and the rest are unanimous. `prior_weight` is how much matching the prior's shape counts beside
    matching the image; at 0 the prior only starts and masks the affine registration. Deformable
    registration coarsens the scan until the side of a cube of an average label's volume has at most
    `voxels_across` voxels; None keeps the scan's own. Fusion uses the scan's own, unless the box around the
    structure has over `most_voxels`: then it is coarsened to that many, and the probabilities interpolated.
    `sparse_search` tries only every other patch, as on a chessboard, beyond the nearest seven.
    """

    method: Literal["jlf", "vote"] = "jlf"
    atlas_count: int | None = 10
    patch_radius: int = 2
    search_radius: int = 3
    alpha: float = 0.1
    beta: float = 2.0
    negative_weights: bool = False
    band_radius: int = 2
    prior_weight: float = 1.0
    voxels_across: int | None = 16
    deformable: DeformableSettings = field(default_factory=DeformableSettings)
    most_voxels: int | None = 128**3
    sparse_search: bool = True

    def __post_init__(self) -> None:
        def whole(value: object, least: int, most: float = _LARGEST_RADIUS) -> bool:
            return isinstance(value, Integral) and least <= int(value) <= most

        radius = f"a whole number from 0 to {_LARGEST_RADIUS}"
        for name, holds, rule in (
            ("method", self.method in ("jlf", "vote"), "'jlf' or 'vote'"),
            ("atlas_count", self.atlas_count is None or whole(self.atlas_count, 1, inf), "1 or more"),
            ("voxels_across", self.voxels_across is None or whole(self.voxels_across, 4, inf), "4 or more"),
            ("most_voxels", self.most_voxels is None or whole(self.most_voxels, 1000, inf), "1000 or more"),
            ("patch_radius", whole(self.patch_radius, 1), f"a whole number from 1 to {_LARGEST_RADIUS}"),
            ("search_radius", whole(self.search_radius, 0), radius),
            ("band_radius", whole(self.band_radius, 0), radius),
            ("alpha", 0 < self.alpha < inf, "above 0"),
            ("beta", 0 < self.beta <= 10, "above 0 and at most 10"),
            ("prior_weight", 0 <= self.prior_weight < inf, "0 or more"),
        ):
            if not holds:
                raise UsageError(f"{name} must be {rule}; got {getattr(self, name)!r}")


DEFAULT_SETTINGS = FusionSettings()

PAPER_SETTINGS = FusionSettings(
    atlas_count=None,
    patch_radius=3,
    search_radius=3,
    negative_weights=True,
    band_radius=3,
    prior_weight=0.0,
    voxels_across=None,
    deformable=DeformableSettings(iterations=(10, 15, 10), window=2.5),
    most_voxels=None,
    sparse_search=False,
)
"""Oguz et al. 2018: every atlas, registered on grey values alone, and fused with PICSL's defaults."""
