"""Training batches for the two head networks."""

from collections.abc import Sequence

import numpy as np

from sonofetal.geometry import filters, transforms
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.prepare import normalise
from sonofetal.geometry.resample import coarsen
from sonofetal.head import views
from sonofetal.models.description import Design
from sonofetal.training.core.augment import add_speckle, augment, paint_screen_marks, vary_tone
from sonofetal.training.core.loop import Batch, stack
from sonofetal.training.head.pictures import Picture

Mix = Sequence[tuple[Sequence[Picture], int]]
"""Sets of pictures, and how many of each go into a batch."""
_MISSED_SHARE = 0.04


def draw(mix: Mix, rng: np.random.Generator) -> list[Picture]:
    return [
        pictures[n] for pictures, count in mix if pictures for n in rng.integers(len(pictures), size=count)
    ]


def locator_batch(mix: Mix, design: Design, rng: np.random.Generator) -> Batch:
    samples = []
    for picture in draw(mix, rng):
        assert picture.skull
        side = 2 * picture.skull.radii_mm[1] * (1 + rng.exponential(0.8))
        centre = picture.skull.centre_mm + rng.normal(0, 0.07 * side, 2)
        angle = rng.normal(0, 0.3) if rng.random() < 0.75 else rng.uniform(0, 2 * np.pi)
        stretch = np.exp(rng.normal(0, 0.06, 2)) * (rng.choice([-1, 1]), 1) * side / design.shape[0]
        view = views.cut(
            picture.image, design.shape, centre, transforms.rotation((0, 0, angle))[:2, :2] * stretch
        )
        mask, size = views.filled(picture.skull, view.grid), picture.skull.radii_mm[1] / abs(stretch[0])
        grey = augment(view.array, mask, 1.3 * size, False, rng) if rng.random() < 0.7 else view.array
        samples.append({"view": normalise(paint_screen_marks(grey, rng)[..., 0]), "mask": mask[..., 0]})
    return stack(samples)


def tracer_batch(mix: Mix, rng: np.random.Generator) -> Batch:
    """Views unrolled about an ellipse near the skull, and about ellipses where there is none."""
    samples = []
    for picture in draw(mix, rng):
        start, is_head = _aim(picture, rng)
        image = picture.image
        if rng.random() < 0.3:
            image = coarsen(image, start.radii_mm.mean() / rng.uniform(16, 70))
        reach = _reach(start, picture.skull) if is_head and picture.skull else np.ones(len(views.ANGLES))
        # Any ray may come first, and they may go either way round.
        rays = (np.arange(len(reach)) + rng.integers(views.RAYS))[:: rng.choice([-1, 1])] % views.RAYS
        grey = _vary(views.unrolled(image, start)[rays], rng)
        flags = {"head": np.array(is_head), "drawn": np.array(is_head and picture.drawn)}
        samples.append({"view": normalise(grey), "reach": reach[rays]} | flags)
    return stack(samples)


def _aim(picture: Picture, rng: np.random.Generator) -> tuple[Ellipse, bool]:
    """An ellipse to unroll about, and whether it is near a skull."""
    skull, grid = picture.skull, picture.image.grid
    if skull and rng.random() > (_MISSED_SHARE if picture.is_head else 0.3):
        return _jitter(skull, rng.uniform(0.015, 0.055 if picture.is_head else 0.1), rng), picture.is_head
    if skull and picture.is_head:
        part = Ellipse(skull.points_mm(rng.uniform(0, 7), rng.uniform(0, 1.3)), skull.stretch_mm * 0.45)
        return _jitter(part, 0.12, rng), False
    side = grid.extent_mm[:2].min()
    return _jitter(Ellipse(grid.centre_mm[:2], np.eye(2) * side * rng.uniform(0.2, 0.45)), 0.12, rng), False


def _jitter(ellipse: Ellipse, spread: float, rng: np.random.Generator) -> Ellipse:
    grow, wide, askew, *shift = np.clip(rng.normal(0, spread, 5), -2.2 * spread, 2.2 * spread)
    change = grow * ellipse.stretch_mm + 0.7 * ellipse.radii_mm[0] * np.array([[wide, askew], [askew, -wide]])
    return Ellipse(ellipse.centre_mm + ellipse.stretch_mm @ shift, ellipse.stretch_mm + change)


def _reach(start: Ellipse, skull: Ellipse) -> np.ndarray:
    """Where each ray of `start` crosses the skull, in the radii of `start`."""
    to_circle = np.linalg.inv(skull.stretch_mm)
    origin = (start.centre_mm - skull.centre_mm) @ to_circle
    rays = (start.points_mm(views.ANGLES) - start.centre_mm) @ to_circle
    a, b = (rays * rays).sum(axis=1), rays @ origin
    return (np.sqrt(b * b - a * (origin @ origin - 1)) - b) / a


def _vary(rays: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    grey = add_speckle(vary_tone(rays[..., None], 30, rng), 25, rng)
    if rng.random() < 0.3:  # Shadows.
        shade = filters.smooth_noise(grey.shape, (rng.uniform(4, 16), 2, 2), rng)
        grey = grey * np.exp(-np.maximum(shade - 0.5, 0) * rng.uniform(0, 3))
    if rng.random() < 0.2:
        grey = np.clip(grey - rng.uniform(-0.2, 0.4) * grey.mean(), 0, rng.uniform(0.5, 1) * grey.max())
    return paint_screen_marks(grey, rng)[..., 0]
