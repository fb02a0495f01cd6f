"""Find the skull's outer ellipse in a 2D image, or in a plane of a 3D scan."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sonofetal.errors import ScanError, UsageError
from sonofetal.geometry import Volume, filters
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.resample import coarsen
from sonofetal.head import checks, search, tracing, views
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
    """The one axial head in a 2D image, at the scale of the panel that it lies in."""
    head = _predict_at_one_scale(image, open_head_model(model))
    if not image.panels:
        return head
    return _predict_at_one_scale(at_scale_of(image, head.calipers_px), open_head_model(model))


def _predict_at_one_scale(image: Volume, networks: Model) -> HeadMeasurement:
    with filters.one_thread():
        prepared, seen = _axial_head(networks, image)
        found = _traced(networks, prepared, seen.skull, tracing.FINE)
    found = replace(found, head=min(found.head, seen.axial))
    return measure_skull(
        image, found.skull, found.skull.axes[0], checks.confidence(found), checks.model_flags(found)
    )


def open_head_model(model: Model | FilePath | None) -> Model:
    return open_model(SHIPPED / "head" if model is None else model, "head")


def predict_plane(image: Volume, guess: Ellipse, model: Model | FilePath | None = None) -> HeadMeasurement:
    """For a plane of an aligned head, whose midline runs along y. `image` lies in the plane z = 0."""
    with filters.one_thread():
        prepared = views.prepare_image(image)
        if _is_noise(prepared):
            raise _no_skull()
        found = _traced(open_head_model(model), prepared, guess, tracing.ROUGH + tracing.FINE)
    across = np.array([1.0, 0.0])
    return measure_skull(image, found.skull, across, checks.confidence(found), checks.model_flags(found))


def _axial_head(networks: Model, image: Volume) -> tuple[Volume, search.Sighting]:
    """With the prepared image that it was seen in. A bright picture may be in inverted grey."""
    prepared = views.prepare_image(image)
    if _is_noise(prepared):
        raise _no_skull()
    versions = [prepared]
    if np.median(prepared.array) > 0.5:
        versions.append(views.prepare_image(Volume(-prepared.array, prepared.grid)))
    prepared, seen = max(
        ((version, search.sightings(networks, version)) for version in versions),
        key=lambda pair: max((one.axial for one in pair[1]), default=0),
    )
    heads = [one for one in seen if one.axial > checks.MIN_AXIAL_PROBABILITY]
    if not heads and any(one.other_view > checks.MIN_AXIAL_PROBABILITY for one in seen):
        raise ScanError("it does not show a head in an axial view. Give the trans-thalamic view.")
    if not heads:
        raise _no_skull()
    sure = [one for one in heads if one.axial > checks.SURE_HEAD_PROBABILITY] or heads[:1]
    largest = max(sure, key=lambda one: one.skull.circumference_mm)
    least_mm = checks.INSET_SHARE * largest.skull.circumference_mm
    if sum(one.skull.circumference_mm > least_mm for one in heads) > 1:
        raise ScanError("it shows more than one head, as of twins or on a split screen. Crop it to one.")
    return prepared, largest


def _traced(networks: Model, prepared: Volume, start: Ellipse, rounds: tuple[int, ...]) -> tracing.Tracing:
    found = tracing.trace(networks, prepared, start, rounds)
    if found is None or found.head < checks.MIN_HEAD_PROBABILITY:
        raise _no_skull()
    return found


def _no_skull() -> ScanError:
    return ScanError("no fetal skull was found. Give an axial view that shows the whole skull.")


def _is_noise(image: Volume) -> bool:
    """Whether nothing in it is larger than speckle. The networks can imagine a faint skull in that."""
    return bool(coarsen(image, image.grid.extent_mm[:2].max() / 12).array.std() < 0.12 * image.array.std())
