"""Training batches for the head networks."""

from collections.abc import Sequence

import numpy as np

from sonofetal.geometry import filters, transforms
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.geometry.prepare import normalise
from sonofetal.geometry.resample import coarsen
from sonofetal.head import search, views
from sonofetal.models.description import Design
from sonofetal.training.core.augment import add_speckle, augment, paint_screen_marks, vary_tone
from sonofetal.training.core.loop import Batch, stack
from sonofetal.training.head.pictures import Picture
from sonofetal.training.head.spoiling import spoil

Mix = Sequence[tuple[Sequence[Picture], int]]
"""Sets of pictures, and how many of each go into a batch."""
_MISSED_SHARE, _PAIRED_SHARE, _INVERTED_SHARE = 0.05, 0.2, 0.03


def draw(mix: Mix, rng: np.random.Generator) -> list[Picture]:
    return [
        pictures[n] for pictures, count in mix if pictures for n in rng.integers(len(pictures), size=count)
    ]


def locator_batch(mix: Mix, design: Design, rng: np.random.Generator) -> Batch:
    """Whole pictures and closer views. Some are split screens, with a head on each side."""
    samples = []
    for picture in draw(mix, rng):
        if rng.random() < _PAIRED_SHARE:
            half = (design.shape[0] // 2, design.shape[1])
            (neighbour,) = draw([(mix[0][0], 1)], rng)
            halves = [_located(one, half, 0.3, rng) for one in (picture, neighbour)]
            grey, mask = (np.concatenate(parts) for parts in zip(*halves, strict=True))
            if rng.random() < 0.3:
                grey, mask = grey.T, mask.T
        else:
            grey, mask = _located(picture, design.shape, 0.8, rng)
        samples.append({"view": normalise(grey), "mask": mask})
    return stack(samples)


def _located(
    picture: Picture, shape: Sequence[int], margin: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A view and its mask. `margin` is the mean room around the head, in its diameters."""
    skull = picture.skull
    assert skull
    side = 2 * skull.radii_mm[1] * (1 + rng.exponential(margin))
    centre = skull.centre_mm + rng.normal(0, 0.13 * side - 0.14 * skull.radii_mm[1], 2)
    angle = rng.normal(0, 0.3) if rng.random() < 0.75 else rng.uniform(0, 2 * np.pi)
    stretch = np.exp(rng.normal(0, 0.06, 2)) * (rng.choice([-1, 1]), 1) * side / shape[0]
    view = views.cut(picture.image, shape, centre, transforms.rotation((0, 0, angle))[:2, :2] * stretch)
    mask, size = views.filled(skull, view.grid), skull.radii_mm[1] / abs(stretch[0])
    grey = augment(view.array, mask, 1.3 * size, False, rng) if rng.random() < 0.4 else view.array
    grey = spoil(grey, view.grid.points_mm()[:2], skull, rng)
    return paint_screen_marks(grey, rng)[..., 0], mask[..., 0]


def tracer_batch(mix: Mix, design: Design, rng: np.random.Generator) -> Batch:
    """Views unrolled about an ellipse near the skull, and about ellipses where there is none.

    The pictures are already `smoothed_for_rays`.
    """
    rays = views.Rays(design.shape[0])
    samples = []
    for picture in draw(mix, rng):
        start, is_head = _aim(picture, 0.055, rng)
        image = picture.image
        if rng.random() < 0.15:
            image = coarsen(image, start.radii_mm.mean() / rng.uniform(16, 70))
        points_mm = views.ray_points_mm(start, rays)
        grey = spoil(views.grey_at(image, points_mm), points_mm, picture.skull or start, rng).mean(axis=1)
        reach = _reach(start, picture.skull, rays) if is_head and picture.skull else np.ones(rays.count)
        order = rays.order(int(rng.integers(rays.count)), int(rng.choice([-1, 1])))
        flags = {"head": np.array(is_head), "drawn": np.array(is_head and picture.drawn)}
        samples.append({"view": normalise(_vary(grey, rng)[order]), "reach": reach[order]} | flags)
    return stack(samples)


def judge_batch(mix: Mix, design: Design, rng: np.random.Generator) -> Batch:
    """Close views with their class. An ellipse that misses the skull, or inverted grey, counts as no head."""
    samples = []
    for picture in draw(mix, rng):
        aim, is_head = _aim(picture, 0.04, rng)
        turn = transforms.rotation((0, 0, rng.normal(0, 0.15)))[:2, :2]
        aim = Ellipse(aim.centre_mm, turn @ aim.stretch_mm @ turn.T)
        image = picture.image
        if rng.random() < 0.25:  # The sets differ in sharpness, which must not tell them apart.
            image = coarsen(image, aim.radii_mm[1] / rng.uniform(14, 35))
        view = views.close_up(image, design.shape, aim)
        size = design.shape[0] / views.JUDGED_FIELD
        grey = add_speckle(vary_tone(view.array, size, rng), size, rng)
        grey = spoil(grey, view.grid.points_mm()[:2], picture.skull or aim, rng)
        grey = paint_screen_marks(grey, rng)[:: rng.choice([-1, 1]), :: rng.choice([-1, 1]), 0]
        if rng.random() < _INVERTED_SHARE:
            grey, is_head = grey.max() - grey, False
        shown = search.AXIAL if picture.is_axial else search.OTHER_VIEW
        samples.append({"view": normalise(grey), "class": np.array(shown if is_head else search.NO_HEAD)})
    return stack(samples)


def _aim(picture: Picture, spread: float, rng: np.random.Generator) -> tuple[Ellipse, bool]:
    """An ellipse to look at, and whether it is near a skull. It is up to `spread` radii off."""
    skull, grid = picture.skull, picture.image.grid
    if skull and rng.random() > (_MISSED_SHARE if picture.is_head else 0.3):
        return _jitter(skull, rng.uniform(0.01, spread if picture.is_head else 0.1), rng), picture.is_head
    if skull and picture.is_head:
        # A part of the head, or all that is around it, as its sac is.
        scale = 0.45 if rng.random() < 0.5 else rng.uniform(1.5, 2.4)
        centre_mm = skull.points_mm(rng.uniform(0, 7), rng.uniform(0, 1.3))
        return _jitter(Ellipse(centre_mm, skull.stretch_mm * scale), 0.12, rng), False
    side = grid.extent_mm[:2].min()
    return _jitter(Ellipse(grid.centre_mm[:2], np.eye(2) * side * rng.uniform(0.2, 0.45)), 0.12, rng), False


def _jitter(ellipse: Ellipse, spread: float, rng: np.random.Generator) -> Ellipse:
    grow, wide, askew, *shift = np.clip(rng.normal(0, spread, 5), -2.2 * spread, 2.2 * spread)
    change = grow * ellipse.stretch_mm + 0.7 * ellipse.radii_mm[0] * np.array([[wide, askew], [askew, -wide]])
    return Ellipse(ellipse.centre_mm + ellipse.stretch_mm @ shift, ellipse.stretch_mm + change)


def _reach(start: Ellipse, skull: Ellipse, rays: views.Rays) -> np.ndarray:
    """Where each ray of `start` crosses the skull, in the radii of `start`."""
    to_circle = np.linalg.inv(skull.stretch_mm)
    origin = (start.centre_mm - skull.centre_mm) @ to_circle
    steps = (start.points_mm(rays.angles) - start.centre_mm) @ to_circle
    a, b = (steps * steps).sum(axis=1), steps @ origin
    return (np.sqrt(b * b - a * (origin @ origin - 1)) - b) / a


def _vary(rays: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    grey = add_speckle(vary_tone(rays[..., None], 30, rng), 25, rng)
    if rng.random() < 0.3:  # Shadows.
        shade = filters.smooth_noise(grey.shape, (rng.uniform(4, 13), 2, 2), rng)
        grey = grey * np.exp(-np.maximum(shade - 0.5, 0) * rng.uniform(0, 3))
    if rng.random() < 0.2:
        grey = np.clip(grey - rng.uniform(-0.2, 0.4) * grey.mean(), 0, rng.uniform(0.5, 1) * grey.max())
    return paint_screen_marks(grey, rng)[..., 0]
