"""From a rough ellipse to the skull's outer one, by finding the skull along rays."""

from dataclasses import dataclass
from itertools import cycle

import numpy as np
from scipy.special import expit

from sonofetal.errors import GeometryError
from sonofetal.geometry import Volume
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.prepare import normalise
from sonofetal.head import views
from sonofetal.models.runtime import Runner

HEAD, DOUBT = 0, 1
"""In the tracer's verdict: the logit of "a head", and the log of the error it expects, in radii."""
ROUGH, FINE = (1, 1, 1), (1, 5)
"""How many opinions are averaged in each round."""
PLANE_TRACER = "plane-tracer"
"""The network for planes of 3D scans, in a model that has one."""


@dataclass(frozen=True, eq=False)
class Tracing:
    skull: Ellipse
    head: float
    """The probability that this is a fetal head."""
    error: float
    """How far the outline is expected to be off, as a share of the radius."""


def trace(
    networks: Runner,
    image: Volume,
    skull: Ellipse,
    rounds: tuple[int, ...] = ROUGH + FINE,
    *,
    is_plane: bool = False,
) -> Tracing | None:
    """Unroll the image about an ellipse, find the skull on each ray and fit again. None if none fits.

    The opinions of a round come from each tracer in turn, each way round, and start at different rays.
    """
    tracers = [name for name in networks.designs if name.startswith("tracer")]
    if is_plane and PLANE_TRACER in networks.designs:
        tracers = [PLANE_TRACER]
    rays = views.Rays(networks.designs[tracers[0]].shape[0])
    own_rows = slice(rays.overlap, -rays.overlap)
    turns = cycle(tracers)
    smoothed = views.smoothed_for_rays(image, skull)
    for opinions in rounds:
        grey = views.unrolled(smoothed, skull, rays)
        reach = np.zeros(rays.count)
        verdicts = []
        for number in range(opinions):
            order = rays.order(first=number * rays.count // opinions, step=(-1) ** number)
            logits, verdict = networks.run(next(turns), normalise(grey[order]))
            reach[order[own_rows]] += expit(logits[own_rows]) @ np.diff(views.EDGES) / opinions
            verdicts.append(verdict)
        try:
            skull = Ellipse.through(skull.points_mm(rays.angles, reach))
        except GeometryError:
            return None
    verdict = np.mean(verdicts, axis=0)
    return Tracing(skull, float(expit(verdict[HEAD])), float(np.exp(verdict[DOUBT])))
