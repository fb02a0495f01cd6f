"""An array on a grid."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from sonofetal.errors import GeometryError
from sonofetal.flags import Flag, Flagged
from sonofetal.geometry import transforms
from sonofetal.geometry.grid import Box, Grid


@dataclass(frozen=True)
class Panel:
    """A rectangle of a 2D picture that has a pixel size of its own. Each pair is across, then down."""

    first_px: tuple[int, int]
    last_px: tuple[int, int]
    pixel_mm: tuple[float, float]

    @property
    def area_px(self) -> int:
        return int(np.prod(np.subtract(self.last_px, self.first_px) + 1))

    def holds(self, point_px: np.ndarray) -> bool:
        return bool((self.first_px <= point_px + 0.5).all() and (point_px - 0.5 <= self.last_px).all())


@dataclass(frozen=True, eq=False)
class Volume(Flagged):
    """Grey values or labels, indexed `[i, j, k]` as `grid` is.

    `spacing_source` says where the voxel size came from. `flags` are facts about the file that travel
    into results, and `doubts` are the reasons among them for a person to look before trusting a measurement.

    Where the scanner's file tells them, `field_of_view` is true at the voxels that the beams reached
    (zero is also a valid echo), `beam_direction` is the middle beam's unit vector, away from the probe,
    and `power_doppler` is that channel.
    A 2D picture with several scales has `panels`, and its grid has the largest one's.
    """

    array: np.ndarray
    grid: Grid
    spacing_source: str = "given"
    raised_flags: tuple[Flag, ...] = ()
    field_of_view: Volume | None = None
    beam_direction: np.ndarray | None = None
    power_doppler: Volume | None = None
    panels: tuple[Panel, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.grid, Grid):
            raise GeometryError(f"a volume needs a Grid(shape, affine); got {type(self.grid).__name__}")
        if not isinstance(self.array, np.ndarray) or self.array.dtype.kind not in "buif":
            kind = getattr(self.array, "dtype", type(self.array).__name__)
            raise GeometryError(f"a volume needs a NumPy array of real numbers; got {kind}")
        if self.array.shape != self.grid.shape:
            raise GeometryError(
                f"the array must have the grid's shape {self.grid.shape}; got {self.array.shape}"
            )

    def __repr__(self) -> str:
        return f"<Volume of {self.array.dtype} on {self.grid}>"

    @classmethod
    def zeros(cls, grid: Grid, dtype: DTypeLike) -> Volume:
        """With the first axis fastest as in files, so that saving need not transpose them."""
        return cls(np.zeros(grid.shape, dtype, order="F"), grid)

    def occupied_ml(self) -> float:
        """The volume of the non-zero voxels."""
        return int(np.count_nonzero(self.array)) * self.grid.voxel_ml

    def occupied_box(self, margin: int = 0) -> Box:
        """The box of the non-zero voxels, `margin` voxels wider; the whole grid if there are none."""
        # One pass over the whole array, and the rest on its shadows.
        slowest = int(np.argmax(np.abs(self.array.strides)))
        shadow = self.array.any(axis=slowest, keepdims=True)
        if not shadow.any():
            return (slice(None),) * 3
        box = [slice(None)] * 3
        for axis in np.roll(range(3), 2 - slowest).tolist():
            seen = np.asarray(self.array[tuple(box)] if axis == slowest else shadow)
            used = np.flatnonzero(seen.any(axis=tuple({0, 1, 2} - {axis})))
            box[axis] = slice(max(int(used[0]) - margin, 0), int(used[-1]) + 1 + margin)
        return tuple(box)

    def cropped(self, box: Box) -> Volume:
        """`array[box]`, left where it lies in the world."""
        return replace(self, array=self.array[box], grid=self.grid.cropped(box))

    def moved(self, old_to_new: np.ndarray) -> Volume:
        """The same array, in another frame. Nothing is resampled."""
        beam = None if self.beam_direction is None else old_to_new[:3, :3] @ self.beam_direction
        return replace(
            self,
            grid=self.grid.moved(old_to_new),
            field_of_view=self.field_of_view and self.field_of_view.moved(old_to_new),
            beam_direction=None if beam is None else beam / np.linalg.norm(beam),
            power_doppler=self.power_doppler and self.power_doppler.moved(old_to_new),
        )

    def reoriented(self) -> Volume:
        """The same voxels, with the array's axes ordered and directed as near to R, A, S as can be."""
        directions = self.grid.affine[:3, :3] / self.grid.spacing_mm
        fit = np.einsum("ij,nji->n", directions, transforms.CUBE_SYMMETRIES)
        return self.turned(transforms.CUBE_SYMMETRIES[fit.argmax()])

    def turned(self, symmetry: np.ndarray) -> Volume:
        """The same voxels where they lie, with the array's axes reordered as by `transforms.turn_array`."""
        array = transforms.turn_array(self.array, symmetry)
        start = (np.array(self.grid.shape) - 1) / 2 - symmetry @ (np.array(array.shape) - 1) / 2
        grid = Grid(array.shape, self.grid.affine @ transforms.affine(symmetry, start))
        return replace(self, array=array, grid=grid)
