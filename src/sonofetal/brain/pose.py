"""A guess at where a brain is, how it is turned and how large it is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sonofetal.anatomy import size_mm
from sonofetal.geometry import Volume, transforms

HEAD, UPRIGHT, TURN, SHIFT, GROW, DOUBT = 0, 1, slice(2, 5), slice(5, 8), 8, 9
VERDICT_LENGTH = 10
"""What a network says of a view: logits for "a head" and "near the canonical pose", the `Pose.corrected`
arguments still to be applied, and the log of the error, in radians, that it expects to leave."""
MIRRORED_CORRECTION = np.array([1, -1, -1, -1, 1, 1, 1])
"""The signs that turn, shift and scale take when a view is mirrored from left to right."""


@dataclass(frozen=True, eq=False)
class Pose:
    """`axes` has the brain's right, front and top as columns, in the scan's frame."""

    axes: np.ndarray
    centre_mm: np.ndarray
    size_mm: float

    @classmethod
    def of_mask(cls, mask: Volume, axes: np.ndarray | None = None) -> Pose:
        """The centroid and size of a mask with weights in 0-1.

        Unless given, the axes are its principal ones, with the longest as y and the shortest as z.
        """
        index = np.nonzero(mask.array)
        weights, points = mask.array[index].astype(float), mask.grid.to_world(np.stack(index, axis=1))
        centre = weights @ points / weights.sum()
        if axes is None:
            offsets = points - centre
            axes = np.linalg.eigh((offsets.T * weights) @ offsets).eigenvectors[:, [1, 2, 0]]
            axes[:, 0] *= np.sign(np.linalg.det(axes))
        return cls(axes, centre, size_mm(weights.sum() * mask.grid.voxel_ml))

    @classmethod
    def centred(cls, mask: Volume, scan_to_brain: np.ndarray) -> Pose:
        """Turned as a matrix says, with the centroid and size of a mask that is not empty."""
        return cls.of_mask(
            mask.cropped(mask.occupied_box()), transforms.nearest_rotation(scan_to_brain[:3, :3].T)
        )

    @property
    def unit_to_scan(self) -> np.ndarray:
        """From the canonical frame, in units of brain size, to the scan's millimetres."""
        return transforms.affine(self.axes * self.size_mm, self.centre_mm)

    @property
    def scan_to_brain(self) -> np.ndarray:
        return transforms.affine(self.axes.T, -self.axes.T @ self.centre_mm)

    def turned(self, rotation: np.ndarray) -> Pose:
        return Pose(self.axes @ rotation, self.centre_mm, self.size_mm)

    def corrected(self, turn: np.ndarray, shift: np.ndarray, grow: float) -> Pose:
        """After a rotation vector, a shift in brain sizes and a log scale, all in this pose's own frame."""
        centre = transforms.apply(self.unit_to_scan, shift)
        return Pose(self.axes @ transforms.rotation(turn), centre, self.size_mm * float(np.exp(grow)))

    def correction_to(self, other: Pose) -> np.ndarray:
        """The seven numbers for which `corrected` gives `other`."""
        turn = transforms.rotation_vector(self.axes.T @ other.axes)
        shift = self.axes.T @ (other.centre_mm - self.centre_mm) / self.size_mm
        return np.array([*turn, *shift, np.log(other.size_mm / self.size_mm)])
