"""Find the skull's outer ellipse in a 2D image, or in a plane of a 3D scan."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sonofetal.errors import ScanError, UsageError
from sonofetal.geometry import Volume, filters
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.resample import coarsen
from sonofetal.head import checks, search, views
from sonofetal.head.measure import HeadMeasurement, measure_skull
from sonofetal.head.panels import at_scale_of
from sonofetal.io.image import flat_grid, load_image
from sonofetal.io.loadsave import FilePath, naming
from sonofetal.keywords import checks_keywords
from sonofetal.models.runtime import SHIPPED, Model, open_model


@checks_keywords
def measure_head(
    image: Volume | FilePath, pixel_mm: float | None = None, *, model: Model | FilePath | None = None
) -> HeadMeasurement:
    """Measure the head in a 2D image.

    Parameters
    ----------
    image : Volume or path
        A file, or a volume one voxel thick.
    pixel_mm : float, optional
        For a file that does not state its pixel size. A volume has its own, which this must not contradict.
    model : Model or path, optional
        In place of the shipped one.

    Raises
    ------
    ScanError
        Where the command would say `refused`.

    Examples
    --------
    >>> measure_head("head.png", pixel_mm=0.2).hc_mm  # doctest: +SKIP
    """
    if not isinstance(image, Volume):
        loaded = load_image(image, pixel_mm=pixel_mm)
        with naming(Path(image)):
            return measure_head(loaded, model=model)
    own_mm = image.grid.spacing_mm[:2]
    if pixel_mm is not None and not np.allclose(own_mm, pixel_mm, rtol=1e-3, atol=0):
        raise UsageError(
            f"the volume's grid has pixels of {own_mm.round(4).tolist()} mm, "
            f"and `pixel_mm=` says {pixel_mm}. "
            "Give the grid the right size, and leave that option out."
        )
    return predict_picture(replace(image, grid=flat_grid(image.grid.shape, own_mm.tolist())), model)


def predict_picture(image: Volume, model: Model | FilePath | None = None) -> HeadMeasurement:
    """The head in a 2D image, at the scale of the panel that it lies in."""
    head = predict_head(image, model)
    if not image.panels:
        return head
    return predict_head(at_scale_of(image, head.calipers_px), model)


def open_head_model(model: Model | FilePath | None) -> Model:
    return open_model(SHIPPED / "head" if model is None else model, "head")


def predict_head(
    image: Volume, model: Model | FilePath | None = None, guess: Ellipse | None = None
) -> HeadMeasurement:
    """`image` lies in the plane z = 0. `guess` is for an aligned head, whose midline runs along y."""
    networks = open_head_model(model)
    with filters.one_thread():
        prepared = views.prepare_image(image)
        start = None if _is_noise(prepared) else guess or search.locate(networks, prepared)
        found = None if start is None else search.trace(networks, prepared, start)
    if found is None or found.head < checks.MIN_HEAD_PROBABILITY:
        raise ScanError("no fetal skull was found. Give an axial view that shows the whole skull.")
    across = found.skull.axes[0] if guess is None else np.array([1.0, 0.0])
    return measure_skull(image, found.skull, across, checks.confidence(found), checks.model_flags(found))


def _is_noise(image: Volume) -> bool:
    """Whether nothing in it is larger than speckle. The networks can imagine a faint skull in that."""
    return bool(coarsen(image, image.grid.extent_mm[:2].max() / 12).array.std() < 0.12 * image.array.std())
