"""The beams of a curved probe that swings its fan about an axis, and scan conversion from them."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from sonofetal.compiling import compiled
from sonofetal.geometry.grid import Grid


@dataclass(frozen=True, eq=False)
class Sweep:
    """Where samples `[plane, beam, depth]` lie, in the probe's frame in millimetres.

    The middle fan has its apex at the origin and spreads along x, with depth along z. It swings
    about the line parallel to x through `z = axis_z_mm`. Both angle tables rise, and need not be even.
    """

    first_radius_mm: float
    step_mm: float
    depth_samples: int
    beam_rad: np.ndarray
    plane_rad: np.ndarray
    axis_z_mm: float

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.plane_rad), len(self.beam_rad), self.depth_samples

    @property
    def radii_mm(self) -> np.ndarray:
        return self.first_radius_mm + self.step_mm * np.arange(self.depth_samples)

    def points_mm(self, depths: slice | list[int] = slice(None)) -> np.ndarray:
        """The samples' positions at the chosen depths, as float32 of shape (3, planes, beams, depths)."""
        radius = self.radii_mm[depths].astype(np.float32)
        theta = self.beam_rad.astype(np.float32)[:, None]
        phi = self.plane_rad.astype(np.float32)[:, None, None]
        axis = np.float32(self.axis_z_mm)
        arm = radius * np.cos(theta) - axis
        return np.stack(
            np.broadcast_arrays(radius * np.sin(theta), -arm * np.sin(phi), axis + arm * np.cos(phi))
        )

    def bounds_mm(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest corner of the box that holds every sample."""
        ends = self.points_mm([0, -1]).reshape(3, -1).astype(float)
        return ends.min(axis=1), ends.max(axis=1)

    def grid(self, voxel_mm: float) -> Grid:
        """The isotropic grid along the probe's axes that holds every sample."""
        low, high = self.bounds_mm()
        return Grid.centred(
            np.ceil((high - low) / voxel_mm - 1e-6).astype(int).tolist(), voxel_mm, (low + high) / 2
        )

    def scan_convert(self, samples: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """Trilinear uint8 grey on a grid along the probe's axes, and the mask of voxels that beams reach."""
        x, y, z = (grid.affine[a, 3] + grid.affine[a, a] * np.arange(n) for a, n in enumerate(grid.shape))
        phi = np.arctan2(-y[:, None], z - self.axis_z_mm)
        plane = np.interp(phi, self.plane_rad, np.arange(len(self.plane_rad)), left=-1, right=-1)
        fan_depth = np.hypot(y[:, None], z - self.axis_z_mm) + self.axis_z_mm
        grey, seen = np.zeros(grid.shape, np.uint8), np.zeros(grid.shape, bool)
        beams = np.array(self.beam_rad, dtype=float)
        _convert(
            samples, x, plane, fan_depth, beams, float(self.first_radius_mm), float(self.step_mm), grey, seen
        )
        return grey, seen


@compiled(fastmath=True, error_model="numpy")
def _convert(
    samples: np.ndarray,
    xs: np.ndarray,
    plane: np.ndarray,
    fan_depth: np.ndarray,
    beams: np.ndarray,
    first_radius: float,
    step: float,
    grey: np.ndarray,
    seen: np.ndarray,
) -> None:
    planes, _, depths = samples.shape
    # The tangent of half the angle rises all the way round, so a fan may be wider than 180 degrees.
    slopes = np.tan(beams / 2)
    for b in range(grey.shape[1]):
        for a, x in enumerate(xs):
            j = 0
            for c in range(grey.shape[2]):
                depth = fan_depth[b, c]
                radius = sqrt(x * x + depth * depth)
                along = (radius - first_radius) / step
                if plane[b, c] < 0 or radius + depth <= 0 or along < 0 or along > depths - 1:
                    continue
                slope = x / (radius + depth)
                if slope < slopes[0] or slope > slopes[-1]:
                    continue
                # Neighbouring voxels share a beam or nearly so, which beats a binary search.
                while slope > slopes[j + 1]:
                    j += 1
                while slope < slopes[j]:
                    j -= 1
                # The angle past beam j is so small that three terms of the arctangent's series are exact.
                past = (slope - slopes[j]) / (1 + slope * slopes[j])
                past *= 2 * (1 - past * past * (1 / 3 - past * past / 5))
                k, i = min(int(plane[b, c]), planes - 2), min(int(along), depths - 2)
                fk, fj, fi = plane[b, c] - k, min(past / (beams[j + 1] - beams[j]), 1.0), along - i
                value = 0.5
                for dk in range(2):
                    for dj in range(2):
                        weight = (fk if dk else 1 - fk) * (fj if dj else 1 - fj)
                        near, far = samples[k + dk, j + dj, i], samples[k + dk, j + dj, i + 1]
                        value += weight * ((1 - fi) * near + fi * far)
                grey[a, b, c], seen[a, b, c] = int(value), True
