"""Training batches for the caliper network."""

from collections.abc import Sequence

import numpy as np

from sonofetal.geometry import filters, transforms
from sonofetal.geometry.prepare import normalise
from sonofetal.head import calipers, views
from sonofetal.head.calipers import PLANE_CLASSES
from sonofetal.head.lengths import LENGTHS
from sonofetal.models.description import Design
from sonofetal.training.calipers.sections import Section
from sonofetal.training.core.augment import add_speckle, paint_screen_marks, vary_tone
from sonofetal.training.core.hiding import hide
from sonofetal.training.core.loop import Batch, stack
from sonofetal.training.head.spoiling import spoil_by_drawing

Mix = Sequence[tuple[Sequence[Section], int]]
"""Sets of sections, and how many of each go into a batch."""
_REVERSED_SHARE, _HIDDEN_SHARE, _SWOLLEN_SHARE = 0.12, 0.2, 0.7


def caliper_batch(mix: Mix, design: Design, rng: np.random.Generator) -> Batch:
    """`seen` and `facing` are 1, 0, or -1 where they are not known."""
    chosen = [pool[n] for pool, count in mix if pool for n in rng.integers(len(pool), size=count)]
    return stack([_sample(section, design.shape, rng) for section in chosen])


def _sample(section: Section, shape: Sequence[int], rng: np.random.Generator) -> Batch:
    skull = section.skull
    is_reversed = rng.random() < (0.5 if section.front is None else _REVERSED_SHARE)
    front = (skull.axes[1] if section.front is None else section.front) * (-1 if is_reversed else 1)
    side = front[::-1] * (-1, 1) * rng.choice([-1, 1])
    atria = section.ends_mm.get("atrium", ())
    if len(atria) == 1 and rng.random() < 0.7:
        side *= np.sign((atria[0].mean(axis=0) - skull.centre_mm) @ side)
    angle = rng.normal(0, 0.07 if rng.random() < 0.8 else 0.25)
    stretch = np.exp(rng.normal(0, 0.04) + rng.normal(0, 0.045, 2))
    steps_mm = transforms.rotation((0, 0, angle))[:2, :2] @ calipers.view_steps_mm(shape, skull, front, side)
    steps_mm *= stretch
    centre_mm = skull.centre_mm + rng.normal(0, 0.03 * skull.radii_mm[1], 2)

    ends = np.zeros((len(LENGTHS), 2, 2))
    seen = np.full(len(LENGTHS), -1.0)
    for number, name in enumerate(LENGTHS):
        if name in section.ends_mm and not is_reversed:
            pairs = section.ends_mm[name]
            pairs = [p for p in pairs if name != "atrium" or (p.mean(axis=0) - skull.centre_mm) @ side > 0]
            seen[number] = len(pairs)
            for pair in pairs:
                in_view = (pair - centre_mm) @ np.linalg.inv(steps_mm).T
                ends[number] = in_view[np.argsort(in_view[:, 0 if name == "cisterna_magna" else 1])]

    middle = (np.array(shape) - 1) / 2
    places = np.moveaxis(np.indices(shape), 0, -1) - middle
    if (seen > 0).any() and rng.random() < _SWOLLEN_SHARE:
        places, ends = _swollen(places, ends, ends[rng.choice(np.flatnonzero(seen > 0))], rng)
    points_mm = np.moveaxis(centre_mm + places @ steps_mm.T, -1, 0)[..., None]
    size = 0.6 * shape[0]
    grey = _restyled(views.grey_at(section.image, points_mm), size, rng)
    if (seen > 0).any() and rng.random() < _HIDDEN_SHARE:
        aim = ends[rng.choice(np.flatnonzero(seen > 0))].mean(axis=0) + middle
        grey, hidden = hide(grey, size, np.append(aim, 0), rng)
        index = np.clip(np.rint(ends + middle).astype(int), 0, np.array(shape) - 1)
        worst = hidden[index[..., 0], index[..., 1], 0].max(axis=1)
        seen = np.where(seen > 0, np.select([worst > 0.9, worst > 0.6], [0, -1], 1), seen)
    grey = paint_screen_marks(spoil_by_drawing(grey, points_mm, skull, rng), rng)
    return {
        "view": normalise(grey[..., 0]),
        "ends": ends,
        "seen": seen,
        "planes": np.isin(PLANE_CLASSES, section.planes),
        "facing": np.array(-1 if section.front is None else not is_reversed),
    }


def _swollen(
    places: np.ndarray, ends: np.ndarray, pair: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A smooth local warp that changes one length: where each pixel now samples, and where the ends are."""
    centre = pair.mean(axis=0)
    radius = np.linalg.norm(pair[1] - pair[0]) * rng.uniform(0.7, 1.2) + 6
    shrinking = np.exp(np.clip(rng.normal(0, 0.16) + rng.normal(0, 0.08, 2), -0.45, 0.45)) - 1

    def shift(points: np.ndarray) -> np.ndarray:
        offsets = points - centre
        return offsets * shrinking * np.exp(-(offsets**2).sum(axis=-1, keepdims=True) / radius**2)

    moved = ends
    for _ in range(12):
        moved = ends - shift(moved)
    return places + shift(places), moved


def _restyled(grey: np.ndarray, size: float, rng: np.random.Generator) -> np.ndarray:
    grey = add_speckle(vary_tone(grey, 0.6 * size, rng), 0.25 * size, rng)
    if rng.random() < 0.2:  # Haze, which fills in dark parts and flattens the rest.
        haze = np.clip(filters.smooth_noise(grey.shape, 4, rng) * 0.3 + 0.2, 0, 0.7)
        grey = grey + haze * (rng.uniform(0.1, 0.7) - grey)
    if rng.random() < 0.3:
        grey = np.clip(grey - rng.uniform(-0.2, 0.4) * grey.mean(), 0, rng.uniform(0.5, 1) * grey.max())
    return grey.astype(np.float32, copy=False)
