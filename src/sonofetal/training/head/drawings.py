"""Drawn pictures: plain phantoms of a head, and round things that are no head."""

import numpy as np

from sonofetal.datasets.public_sets import NO_HEAD
from sonofetal.geometry import Grid, Volume, filters, transforms
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.head.views import prepare_image
from sonofetal.training.head.pictures import Picture

_GRID = Grid.centred((288, 240, 1), 0.4)


def drawn_pictures(count: int, seed: int) -> list[Picture]:
    """Half have a bright skull and a midline from pole to pole.

    The others are a cyst, a sac or a uterus: a faint wall, or none, or nothing in it but a short stripe.
    """
    return [_drawing(number % 2 == 0, np.random.default_rng([seed, number, 2])) for number in range(count)]


def _drawing(is_head: bool, rng: np.random.Generator) -> Picture:
    radii = rng.uniform(18, 40) * np.array([1, rng.uniform(0.68, 0.92)])
    turn = transforms.rotation((0, 0, rng.normal(0, 0.4)))[:2, :2]
    outer = Ellipse(rng.normal(0, 4, 2), turn @ np.diag(radii) @ turn.T)
    points = np.moveaxis(_GRID.points_mm()[:2], 0, -1)
    along, across = np.moveaxis((points - outer.centre_mm) @ turn / radii, -1, 0)
    has_skull = is_head or rng.random() < 0.2
    wall_mm = radii[0] * (rng.uniform(0.04, 0.09) if has_skull else rng.uniform(0.01, 0.07))
    inside = outer.grown(-wall_mm).reach(points) < 1
    tissue = rng.uniform(0.15, 0.45)
    echo = tissue * np.exp(filters.smooth_noise(_GRID.shape, 5, rng) * rng.uniform(0, 0.3))
    if rng.random() < 0.4:  # Fluid around it.
        echo[outer.grown(rng.uniform(2, 10)).reach(points) < 1] = rng.uniform(0, 0.12)
    if rng.random() < (0.15 if is_head else 0.5):  # A bladder, or a pool of fluid.
        top = outer.centre_mm[1] - radii[1] * rng.uniform(0, 0.8)
        echo[(points[..., 1] < top) & (points[..., 1] > top - rng.uniform(15, 45))] = rng.uniform(0, 0.05)
    wall = rng.uniform(0.65, 1.2) if has_skull else tissue * rng.uniform(0.8, 1.7)
    fading = 1 - rng.uniform(0, 0.7) * along**2
    echo = np.where(outer.reach(points) < 1, wall * fading, echo)
    content = rng.uniform(0.05, 0.28) if is_head else rng.uniform(0, 0.7) ** 2
    echo[inside] = content
    reach = rng.uniform(0.75, 1.1) if is_head else rng.uniform(-0.3, 0.45)
    midline = inside & (np.abs(along) < reach) & (np.abs(across) < rng.uniform(0.012, 0.035))
    echo[midline] = content + rng.uniform(0.2, 0.6)
    if is_head and rng.random() < 0.5:  # Choroid plexuses.
        echo[np.hypot((along + 0.3) / 0.25, (np.abs(across) - 0.42) / 0.12) < 1] += rng.uniform(0.1, 0.3)
    grain = (rng.uniform(0.4, 1.6), rng.uniform(0.4, 1), 1)
    power = sum(filters.blur(rng.standard_normal(_GRID.shape), grain) ** 2 for _ in range(2))
    grey = filters.blur(echo, rng.uniform(0.3, 1.2)) * (power / np.mean(power)) ** rng.uniform(0.05, 0.5)
    image = prepare_image(Volume(np.minimum(grey, rng.uniform(0.9, 1.5)), _GRID))
    return Picture(image, is_head, outer, is_head, "" if is_head else NO_HEAD)
