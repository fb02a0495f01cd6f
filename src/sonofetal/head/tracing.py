"""From a prepared image to the skull's outer ellipse: locate it roughly, then trace it along rays."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from sonofetal.errors import GeometryError
from sonofetal.geometry import Volume
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.masks import likeliest_region
from sonofetal.geometry.prepare import normalise
from sonofetal.head import views
from sonofetal.models.runtime import Runner

HEAD, DOUBT = 0, 1
"""In the tracer's verdict: the logit of "a head", and the log of the error it expects, in radii."""
_OWN_RAYS = slice(views.OVERLAP, -views.OVERLAP)


@dataclass(frozen=True, eq=False)
class Tracing:
    skull: Ellipse
    head: float
    """The probability that this is a fetal head."""
    error: float
    """How far the outline is expected to be off, as a share of the radius."""


def locate(networks: Runner, image: Volume) -> Ellipse | None:
    """A first guess from the whole image, and a second from a closer view."""
    centre, side = image.grid.centre_mm[:2], image.grid.extent_mm[:2].max()
    shape = networks.designs["locator"].shape
    for _ in range(2):
        view = views.cut(image, shape, centre, np.eye(2) * side / shape[0])
        (logits,) = networks.run("locator", normalise(view.array[..., 0]))
        probability = Volume(expit(logits)[..., None], view.grid)
        blob = likeliest_region(probability)
        if blob is None or blob.array.sum() < 12:
            return None
        guess = Ellipse.of_region(blob)
        centre, side = guess.centre_mm, max(3.2 * guess.radii_mm[1], side / 3)
    return guess


def trace(networks: Runner, image: Volume, skull: Ellipse) -> Tracing | None:
    """Unroll the image about an ellipse, find the skull on each ray and fit again. None if none fits."""
    for both_ways in (False, False, True, True):
        view = normalise(views.unrolled(image, skull))
        logits, verdict = networks.run("tracer", view)
        if both_ways:
            other_logits, other = networks.run("tracer", view[::-1])
            logits, verdict = (logits + other_logits[::-1]) / 2, (verdict + other) / 2
        reach = expit(logits) @ np.diff(views.EDGES)
        try:
            skull = Ellipse.through(skull.points_mm(views.ANGLES[_OWN_RAYS], reach[_OWN_RAYS]))
        except GeometryError:
            return None
    return Tracing(skull, float(expit(verdict[HEAD])), float(np.exp(verdict[DOUBT])))
