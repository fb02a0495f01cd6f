"""What a prepared 2D image shows: each head in it, and in which view."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from sonofetal.geometry import Volume
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.prepare import normalise
from sonofetal.head import locating, tracing, views
from sonofetal.models.runtime import Runner

NO_HEAD, OTHER_VIEW, AXIAL = range(3)
"""The judge's classes."""


@dataclass(frozen=True, eq=False)
class Sighting:
    """A rough outline, with the probabilities that it holds an axial head, and a head in another view."""

    skull: Ellipse
    axial: float
    other_view: float


def sightings(networks: Runner, image: Volume) -> list[Sighting]:
    """Of everything that may be a head, with the likeliest axial one first."""
    whole = locating.whole_map(networks, image)
    first = locating.likeliest(networks, image, whole)
    if first is None:
        return []
    tried = [first]
    found = [_look(networks, image, first)]
    for guess in locating.other_guesses(networks, image, whole):
        if any(earlier.reach(guess.centre_mm) < 1 for earlier in tried):
            continue
        tried.append(guess)
        found.append(_look(networks, image, locating.closer(networks, image, guess)))
    distinct: list[Sighting] = []
    for one in sorted(filter(None, found), key=lambda one: -one.axial):
        if all(kept.skull.reach(one.skull.centre_mm) > 1 for kept in distinct):
            distinct.append(one)
    return distinct


def _look(networks: Runner, image: Volume, guess: Ellipse) -> Sighting | None:
    traced = tracing.trace(networks, image, guess, tracing.ROUGH)
    if traced is None:
        return None
    if "judge" not in networks.designs:  # A model folder from before version 0.4.
        return Sighting(traced.skull, traced.head, 0.0)
    view = normalise(views.close_up(image, networks.designs["judge"].shape, traced.skull).array[..., 0])
    logits = [networks.run("judge", turned)[0] for turned in (view, view[::-1, ::-1])]
    shares = softmax(np.mean(logits, axis=0))
    return Sighting(traced.skull, float(shares[AXIAL]), float(shares[OTHER_VIEW]))
