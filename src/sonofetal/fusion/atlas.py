"""A labelled scan, before and after it is carried onto another scan."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sonofetal.errors import ScanError
from sonofetal.geometry import Volume
from sonofetal.geometry.resample import coarsen
from sonofetal.registration.pyramid import Pyramid
from sonofetal.registration.region import Region, padded
from sonofetal.registration.warp import Warp

_MOST_LABELS = 1000


def check_image(image: Volume, name: str) -> None:
    """Refuse grey values that registration would turn into nonsense."""
    low, high = image.array.min(), image.array.max()
    if not np.isfinite([low, high]).all():
        raise ScanError(f"{name} has NaN or infinite voxels. Replace them, with 0 for instance.")
    if low == high:
        raise ScanError(
            f"{name} is {low:g} everywhere, so nothing can be matched. Check that it is the scan."
        )


@dataclass(frozen=True, eq=False)
class WarpedAtlas:
    """An atlas on a box of the scan's grid, coarsened to `most_voxels`. `warp` carried it there.

    `similarity` is its correlation with the scan around the structure after affine registration, from
    -1 to 1. With a prior, the correlation of its shape with the prior's is averaged in by `prior_weight`.
    """

    name: str
    image: Volume
    labels: Volume
    similarity: float
    warp: Warp


@dataclass(frozen=True, eq=False)
class Atlas:
    """A scan and its labels on one grid. Labels are whole numbers of any value, and 0 is background."""

    name: str
    image: Volume
    labels: Volume
    segment_names: Mapping[int, str] = field(default_factory=dict)
    """The structures' names, by label value, where the label file gave any."""

    def __post_init__(self) -> None:
        name = f"atlas '{self.name}'"
        if not self.labels.grid.matches(self.image.grid):
            raise ScanError(f"{name}: the labels are not on the image's grid. Resample them onto it.")
        check_image(self.image, f"{name}: the image")
        if not self.labels.array.any():
            raise ScanError(f"{name}: the labels are empty. Label the structure, or leave this atlas out.")
        values = self._found
        whole = (
            values.dtype.kind != "f"
            or ((np.abs(values, dtype=float) < 2**31) & (values == values.round())).all()
        )
        if len(values) > _MOST_LABELS or not whole:
            raise ScanError(
                f"{name}: labels must be at most {_MOST_LABELS} different whole numbers. "
                "Check that this is a label map, and not a scan or a probability."
            )

    @cached_property
    def _cropped(self) -> Volume:
        return self.labels.cropped(self.labels.occupied_box())

    @cached_property
    def _found(self) -> np.ndarray:
        array = self._cropped.array
        found = np.unique(array[array != 0])
        return found.view(np.uint8) if found.dtype == bool else found

    @cached_property
    def values(self) -> np.ndarray:
        """The label values but 0, rising, as integers."""
        return self._found.astype(np.int32) if self._found.dtype.kind == "f" else self._found

    @cached_property
    def pyramid(self) -> Pyramid:
        return Pyramid(self.image)

    @cached_property
    def region(self) -> Region:
        return Region(self._cropped)

    def warped(self, warp: Warp, similarity: float) -> WarpedAtlas:
        """The image and labels on the warp's grid, each by one interpolation."""
        image = warp.apply(coarsen(self.pyramid.part(warp.reach_mm()), warp.grid.spacing_mm.min()))
        # The rim of background is what the warp repeats beyond the labels' box.
        rimmed = padded(Volume(encode(self._cropped.array, self._found), self._cropped.grid), np.ones(3, int))
        codes = warp.apply(rimmed, labels=True).array.astype(np.uint16)
        return WarpedAtlas(self.name, image, Volume(decode(codes, self.values), warp.grid), similarity, warp)


def encode(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Labels as codes: 0 for background, and `n + 1` for `values[n]`, which rise and leave out 0."""
    codes, labelled = np.zeros(labels.shape, np.min_scalar_type(len(values))), labels != 0
    codes[labelled] = np.searchsorted(values, labels[labelled]) + 1
    return codes


def decode(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The inverse of `encode`."""
    return np.insert(values, 0, 0)[codes]
