"""What aligning a brain gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sonofetal import anatomy
from sonofetal.brain.interior import Interior
from sonofetal.brain.pose import Pose
from sonofetal.brain.quality import scan_quality
from sonofetal.brain.slices.search import SliceFinding
from sonofetal.brain.structures import open_structure_model, sight
from sonofetal.display import Pictured, brief
from sonofetal.errors import UsageError
from sonofetal.flags import Flag, Flagged
from sonofetal.geometry import Grid, Volume, transforms
from sonofetal.geometry.resample import resample_into
from sonofetal.labels import LabelMap

ALIGNED_FIELD_MM = (120.0, 144.0, 129.6)
"""Holds a large head at term, skull included."""
VOXEL_RANGE_MM = (0.2, 5.0)


@dataclass(frozen=True, eq=False)
class BrainAlignment(Flagged, Pictured):
    """A brain found in a scan. The fetus's left and right are unverified: headers do not settle them."""

    scan: Volume
    mask: Volume
    """The inside of the skull on the scan's grid, as uint8 0 or 1."""
    scan_to_brain: np.ndarray
    """Rigid 4x4, from the scan's RAS millimetres to the canonical frame."""
    icv_ml: float
    """The volume of `mask`."""
    confidence: float
    """0 to 1: it falls as the model doubts the pose."""
    raised_flags: tuple[Flag, ...]
    model_sha256: str
    slices: SliceFinding | None = None
    """From the slice method: its answers for each slice, the four factors and the eye."""
    supplied_structures: LabelMap | None = None
    """From a user's own model or correction."""
    supplied_planes: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The equation of each standard plane that a user has placed."""

    def __repr__(self) -> str:
        return brief(self, "status", "icv_ml", "confidence", "flags")

    @classmethod
    def of(
        cls,
        scan: Volume,
        mask: Volume,
        scan_to_brain: np.ndarray,
        confidence: float,
        flags: Sequence[Flag],
        model_sha256: str,
        slices: SliceFinding | None = None,
    ) -> "BrainAlignment":
        """The scan's own flags are added to `flags`."""
        raised = (*scan.raised_flags, *flags)
        return cls(scan, mask, scan_to_brain, mask.occupied_ml(), confidence, raised, model_sha256, slices)

    @cached_property
    def interior(self) -> Interior:
        """What the structure network sees, which is found when it is first asked for."""
        sighting = sight(open_structure_model(None), self.scan, self.pose)
        return Interior(
            sighting,
            self.pose,
            self.scan.grid,
            self.supplied_structures,
            placed_planes=tuple(self.supplied_planes),
        )

    @cached_property
    def planes(self) -> dict[str, np.ndarray]:
        """The standard planes: for each, a rigid 4x4 from its own frame (z = 0) to the scan."""
        landmarks_mm = anatomy.or_usual(self.interior.landmarks_mm, self.size_mm)
        return planes_in_scan(self.scan_to_brain, landmarks_mm, self.supplied_planes)

    @property
    def pose(self) -> Pose:
        brain_to_scan = np.linalg.inv(self.scan_to_brain)
        return Pose(brain_to_scan[:3, :3], brain_to_scan[:3, 3], self.size_mm)

    @property
    def quality(self) -> float:
        """0 to 1: the share of the brain that is in the field of view and out of shadow."""
        return scan_quality(self.scan, self.mask)

    @property
    def size_mm(self) -> float:
        """The cube root of the intracranial volume."""
        return anatomy.size_mm(self.icv_ml)

    @property
    def scale(self) -> float:
        """The factor that would bring this brain to the reference volume."""
        return anatomy.size_mm(anatomy.REFERENCE_ICV_ML) / self.size_mm

    def aligned(self, voxel_mm: float = 0.6, scale: bool = False) -> Volume:
        """The scan in the canonical frame, by one trilinear resampling, with its own grey values and type.

        `scale` removes size, so that every brain has the reference volume.
        """
        grid = aligned_grid(voxel_mm)
        moved = self.scan.moved(
            transforms.affine(np.eye(3) * (self.scale if scale else 1)) @ self.scan_to_brain
        )
        background, box = self.scan.array.min(), grid.box_around(moved.grid.corners_mm)
        whole_numbers = self.scan.array.dtype.kind in "ui"
        aligned = Volume.zeros(grid, self.scan.array.dtype if whole_numbers else np.float32)
        aligned.array.fill(background)
        finish = np.rint if whole_numbers else np.asarray
        resample_into(aligned.cropped(box), moved, finish, fill=float(background))
        return replace(aligned, spacing_source="aligned")


def planes_in_scan(
    scan_to_brain: np.ndarray, landmarks_mm: np.ndarray, equations: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """The frames of the standard planes through these landmarks, or else on their given `equations`."""
    planes = anatomy.standard_planes(landmarks_mm)
    frames = {name: np.linalg.inv(scan_to_brain) @ to_brain for name, to_brain in planes.items()}
    return frames | {name: transforms.onto_plane(frames[name], one) for name, one in equations.items()}


def aligned_grid(voxel_mm: float) -> Grid:
    """The grid of every aligned volume.

    Its sides are odd, so that its middle slices pass through the origin.
    """
    if not VOXEL_RANGE_MM[0] <= voxel_mm <= VOXEL_RANGE_MM[1]:
        raise UsageError(
            f"the aligned voxel, `voxel_mm=`, must be {VOXEL_RANGE_MM[0]} to {VOXEL_RANGE_MM[1]} mm; "
            f"got {voxel_mm}"
        )
    return Grid.centred([2 * round(side / voxel_mm / 2) + 1 for side in ALIGNED_FIELD_MM], voxel_mm)
