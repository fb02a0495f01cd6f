"""Rough ellipses around whatever in a prepared image may be a head."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from scipy.special import expit

from sonofetal.geometry import Volume
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.masks import likeliest_region
from sonofetal.geometry.prepare import normalise
from sonofetal.head import views
from sonofetal.models.runtime import Runner

_LEAST_PIXELS = 8
_MOST_BLOBS = 4


def locate(networks: Runner, image: Volume) -> Ellipse | None:
    """The likeliest head: a first guess from the whole image, and a second from a closer view."""
    return likeliest(networks, image, whole_map(networks, image))


def whole_map(networks: Runner, image: Volume) -> Volume:
    """The probability of a head, all over the image."""
    return _probability(networks, image, image.grid.centre_mm[:2], image.grid.extent_mm[:2].max())


def likeliest(networks: Runner, image: Volume, whole: Volume) -> Ellipse | None:
    blob = likeliest_region(whole)
    if blob is None or blob.array.sum() < _LEAST_PIXELS:
        return None
    return closer(networks, image, Ellipse.of_region(blob))


def other_guesses(networks: Runner, image: Volume, whole: Volume) -> Iterator[Ellipse]:
    """Every blob in the whole image, and in each half of it, where a split screen's heads are larger."""
    centre, extent = image.grid.centre_mm[:2], image.grid.extent_mm[:2]
    quarter = np.eye(2)[extent.argmax()] * extent / 4
    half_side = max(extent.min(), extent.max() / 2)
    yield from _blobs(whole)
    for middle in (centre - quarter, centre + quarter):
        yield from _blobs(_probability(networks, image, middle, half_side))


def closer(networks: Runner, image: Volume, guess: Ellipse) -> Ellipse:
    """The guess again, from a view that it fills. A neighbour in that view does not take its place."""
    side = max(3.2 * guess.radii_mm[1], image.grid.extent_mm[:2].max() / 5)
    blobs = _blobs(_probability(networks, image, guess.centre_mm, side))
    return next((blob for blob in blobs if blob.reach(guess.centre_mm) < 1), guess)


def _probability(networks: Runner, image: Volume, centre_mm: np.ndarray, side_mm: float) -> Volume:
    shape = networks.designs["locator"].shape
    view = views.cut(image, shape, centre_mm, np.eye(2) * side_mm / shape[0])
    (logits,) = networks.run("locator", normalise(view.array[..., 0]))
    return Volume(expit(logits)[..., None], view.grid)


def _blobs(probability: Volume) -> list[Ellipse]:
    """The largest first."""
    regions = ndimage.label(probability.array > 0.5)[0]
    sizes = np.bincount(regions.ravel())
    sizes[0] = 0
    largest = [number for number in np.argsort(-sizes)[:_MOST_BLOBS] if sizes[number] >= _LEAST_PIXELS]
    return [Ellipse.of_region(Volume(regions == number, probability.grid)) for number in largest]
