"""Find the skull's outer ellipse in a 2D image, or in a plane of a 3D scan."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sonofetal.errors import UsageError
from sonofetal.geometry import Volume, filters
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.resample import coarsen
from sonofetal.head import checks, search, tracing, views
from sonofetal.head.measure import HeadMeasurement, measure_skull
from sonofetal.head.panels import at_scale_of
from sonofetal.head.plane import with_plane
from sonofetal.io.image import flat_grid, load_image
from sonofetal.io.loadsave import FilePath, naming
from sonofetal.keywords import checks_keywords
from sonofetal.models.runtime import SHIPPED, Model, open_model


@checks_keywords
def measure_head(
    image: Volume | FilePath, pixel_mm: float | None = None, *, model: Model | FilePath | None = None
) -> HeadMeasurement:
    """Name the plane of a 2D image, and measure the head in it.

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
    flat = replace(image, grid=flat_grid(image.grid.shape, own_mm.tolist()))
    head = with_plane(predict_picture(flat, model))
    return replace(head, raised_flags=(*head.raised_flags, *head.lengths.raised_flags))


def predict_picture(image: Volume, model: Model | FilePath | None = None) -> HeadMeasurement:
    """The one axial head in a 2D image, at the scale of the panel that it lies in."""
    networks = open_head_model(model)
    head = _predict_at_one_scale(image, networks)
    rescaled = at_scale_of(image, head.calipers_px)
    if rescaled.grid.matches(image.grid) and rescaled.raised_flags == image.raised_flags:
        return head
    return _predict_at_one_scale(rescaled, networks)


def _predict_at_one_scale(image: Volume, networks: Model) -> HeadMeasurement:
    with filters.one_thread():
        prepared, seen = _look_at(networks, image)
        head, flags = checks.the_one_head(seen)
        found = _on_a_skull(tracing.trace(networks, prepared, head.skull, tracing.FINE))
    found = replace(found, head=min(found.head, head.axial))
    flags += checks.picture_flags(found)
    return measure_skull(image, found.skull, found.skull.axes[0], checks.confidence(found), flags)


def open_head_model(model: Model | FilePath | None) -> Model:
    return open_model(SHIPPED / "head" if model is None else model, "head")


def predict_plane(image: Volume, guess: Ellipse, model: Model | FilePath | None = None) -> HeadMeasurement:
    """For a plane of an aligned head, whose midline runs along y. `image` lies in the plane z = 0."""
    with filters.one_thread():
        prepared = views.prepare_image(image)
        if _is_noise(prepared):
            raise checks.no_skull()
        found = _on_a_skull(
            tracing.trace(open_head_model(model), prepared, guess, tracing.FINE, is_plane=True)
        )
        flags = checks.plane_flags(found, prepared)
    return measure_skull(image, found.skull, np.array([1.0, 0.0]), checks.confidence(found), flags)


def _look_at(networks: Model, image: Volume) -> tuple[Volume, list[search.Sighting]]:
    """The prepared image, and what is seen in it. A bright picture may be in inverted grey."""
    prepared = views.prepare_image(image)
    if _is_noise(prepared):
        return prepared, []
    versions = [prepared]
    if views.may_be_inverted(prepared):
        versions.append(views.inverted(prepared))
    return max(
        ((version, search.sightings(networks, version)) for version in versions),
        key=lambda pair: max((one.axial for one in pair[1]), default=0),
    )


def _on_a_skull(found: tracing.Tracing | None) -> tracing.Tracing:
    if found is None or found.head < checks.MIN_HEAD_PROBABILITY:
        raise checks.no_skull()
    return found


def _is_noise(image: Volume) -> bool:
    """Whether nothing in it is larger than speckle. The networks can imagine a faint skull in that."""
    return bool(coarsen(image, image.grid.extent_mm[:2].max() / 12).array.std() < 0.12 * image.array.std())
