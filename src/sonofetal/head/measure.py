"""HC, BPD and OFD from the skull's outer ellipse."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sonofetal.errors import ScanError
from sonofetal.flags import Doubted
from sonofetal.geometry import Grid, Volume, filters
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.resample import coarsen
from sonofetal.head import search, views
from sonofetal.io.image import load_image
from sonofetal.io.loadsave import FilePath, naming
from sonofetal.models.runtime import SHIPPED, Model, open_model

MIN_HEAD_PROBABILITY, SURE_HEAD_PROBABILITY = 0.2, 0.8
MAX_EXPECTED_ERROR = 0.03
MAX_OUTSIDE_SHARE = 0.2
HC_RANGE_MM = (35.0, 400.0)
"""From 10 weeks to a large head at term."""
MIN_CEPHALIC_INDEX = 0.55


@dataclass(frozen=True, eq=False)
class HeadMeasurement(Doubted):
    """All lengths are outer to outer. Points are x and y in the millimetres of `image`."""

    image: Volume
    skull: Ellipse
    across: np.ndarray
    """The direction of the BPD. The OFD is at right angles to it."""
    confidence: float
    """0 to 1: it falls as the model doubts that this is a head, or where its outline is."""
    flags: tuple[str, ...]
    doubts: tuple[str, ...]

    @property
    def calipers_mm(self) -> np.ndarray:
        """The two ends of the BPD, then of the OFD; shape (2, 2, 2)."""
        return np.array([self.skull.diameter_ends_mm(direction) for direction in (self.across, self.along)])

    @property
    def along(self) -> np.ndarray:
        return self.across[::-1] * (-1, 1)

    @property
    def hc_mm(self) -> float:
        return self.skull.circumference_mm

    @property
    def bpd_mm(self) -> float:
        return self.skull.diameter_mm(self.across)

    @property
    def ofd_mm(self) -> float:
        return self.skull.diameter_mm(self.along)


def measure_head(
    image: Volume | FilePath, *, pixel_mm: float | None = None, model: Model | FilePath | None = None
) -> HeadMeasurement:
    """Measure the head in a 2D image: a file, or a `Volume` one voxel thick.

    `pixel_mm` is for a file that does not state its pixel size. Raises `ScanError` where the command would
    say `refused`.
    """
    if not isinstance(image, Volume):
        loaded = load_image(image, pixel_mm=pixel_mm)
        with naming(Path(image)):
            return measure_head(loaded, model=model)
    flat = Grid(image.grid.shape, np.diag([*image.grid.spacing_mm[:2], 1, 1]))
    return measure_plane(Volume(image.array, flat, flags=image.flags, doubts=image.doubts), model)


def open_head_model(model: Model | FilePath | None) -> Model:
    return open_model(SHIPPED / "head" if model is None else model, "head")


def measure_plane(
    image: Volume, model: Model | FilePath | None, guess: Ellipse | None = None
) -> HeadMeasurement:
    """`image` lies in the plane z = 0. `guess` is for an aligned head, whose midline runs along y."""
    networks = open_head_model(model)
    with filters.one_thread():
        prepared = views.prepare_image(image)
        start = None if _is_noise(prepared) else guess or search.locate(networks, prepared)
        found = start and search.trace(networks, prepared, start)
    if not found or found.head < MIN_HEAD_PROBABILITY:
        raise ScanError("no fetal skull was found. Give an axial view that shows the whole skull.")
    doubts = _doubts(found, image.grid)
    return HeadMeasurement(
        image,
        found.skull,
        found.skull.axes[0] if guess is None else np.array([1.0, 0.0]),
        found.head / (1 + (found.error / (2 * MAX_EXPECTED_ERROR)) ** 2),
        (*image.flags, *doubts),
        (*image.doubts, *doubts.values()),
    )


def _is_noise(image: Volume) -> bool:
    """Whether nothing in it is larger than speckle. The networks can imagine a faint skull in that."""
    return bool(coarsen(image, image.grid.extent_mm[:2].max() / 12).array.std() < 0.12 * image.array.std())


def _doubts(found: search.Tracing, grid: Grid) -> dict[str, str]:
    doubts, (short, long), hc_mm = {}, found.skull.radii_mm, found.skull.circumference_mm
    if found.head < SURE_HEAD_PROBABILITY:
        doubts["uncertain_head"] = "this may not be an axial view of a head; check the picture"
    if found.error > MAX_EXPECTED_ERROR or short / long < MIN_CEPHALIC_INDEX:
        doubts["uncertain_outline"] = "the skull's outline is uncertain; check the ellipse"
    outline = np.pad(found.skull.points_mm(views.ANGLES[: views.RAYS]), ((0, 0), (0, 1)))
    index = grid.to_index(outline)[:, :2]
    if np.any((index < -0.5) | (index > np.array(grid.shape[:2]) - 0.5), axis=1).mean() > MAX_OUTSIDE_SHARE:
        doubts["cut_off"] = "the skull is cut off by the edge of the image"
    if not HC_RANGE_MM[0] <= hc_mm <= HC_RANGE_MM[1]:
        doubts["implausible_hc"] = f"no fetus has a head of {hc_mm:.3g} mm round; check the pixel size"
    return doubts
