"""The mother and all that is not the head: abdominal wall, uterus, fluid, placenta, limbs and trunk."""

import numpy as np

from sonofetal.geometry import transforms
from sonofetal.geometry.sweep import Sweep
from sonofetal.simulate.medium import Material, Medium, capsule, ellipsoid


def fluid(rng: np.random.Generator) -> Material:
    return Material(rng.uniform(-32, -12), loss_db_per_mm=rng.uniform(-0.08, 0), impedance=rng.uniform(0, 3))


def soft_tissue(rng: np.random.Generator) -> Material:
    return Material(rng.normal(0, 4), impedance=rng.uniform(0, 1))


def bone(rng: np.random.Generator) -> Material:
    return Material(rng.uniform(-8, 8), rng.uniform(8, 24), loss_db_per_mm=rng.uniform(0, 3))


def womb(sweep: Sweep, centre_mm: np.ndarray, size_mm: float, rng: np.random.Generator) -> Medium:
    """A uterus around a fetus of that size, with anything from no fluid to plenty."""
    medium = Medium(sweep, Material(rng.uniform(-7, 6)))
    wobble = medium.noise(size_mm * rng.uniform(0.5, 1.2), rng) * size_mm
    offsets = _turned(medium.points_mm - centre_mm.astype(np.float32)[:, None], rng)
    cavity = ellipsoid(offsets, rng.normal(0, 0.3 * size_mm, 3), size_mm * rng.uniform(0.6, 1.9, 3))
    cavity += wobble * rng.uniform(0.02, 0.12)
    if rng.random() < 0.7:
        medium.paint(soft_tissue(rng), medium.cover(cavity - rng.uniform(4, 14)))
    if rng.random() < 0.75:
        medium.paint(fluid(rng), medium.cover(cavity))
    if rng.random() < 0.6:
        chorion = size_mm * rng.uniform(0.3, 1) - offsets[0] + 0.1 * wobble
        medium.paint(Material(rng.uniform(-1, 9)), medium.cover(np.maximum(chorion, cavity - 5)))
    _abdominal_wall(medium, wobble, rng)
    for _ in range(rng.integers(0, 6)):
        _limb(
            medium,
            centre_mm + transforms.random_direction(rng) * size_mm * rng.uniform(0.8, 1.6),
            size_mm,
            rng,
        )
    if rng.random() < 0.35:
        _folds(medium, size_mm, rng)
    return medium


def pelvis(sweep: Sweep, centre_mm: np.ndarray, rng: np.random.Generator) -> Medium:
    """What lies around an early uterus: abdominal wall, bowel and often the bladder."""
    medium, size_mm = Medium(sweep, Material(rng.uniform(-4, 5))), 50.0
    _folds(medium, size_mm, rng)
    if rng.random() < 0.5:
        aside = transforms.rotation((0, 0, rng.uniform(0, 2 * np.pi))) @ (rng.uniform(45, 65), 0, -25)
        cyst(medium, centre_mm + aside, size_mm * rng.uniform(0.5, 0.9), rng)
    _abdominal_wall(medium, medium.noise(size_mm, rng) * size_mm, rng)
    mottle(medium, size_mm, rng)
    return medium


def mottle(medium: Medium, size_mm: float, rng: np.random.Generator) -> None:
    """Vary the brightness within each material painted so far."""
    coarse = medium.noise(size_mm * rng.uniform(0.15, 0.5), rng) * rng.uniform(0, 0.4)
    fine = medium.noise(size_mm * rng.uniform(0.04, 0.12) * np.array([2, 2, 1]), rng) * rng.uniform(0, 0.45)
    medium.properties[0] *= np.exp(coarse + fine)


def trunk(
    medium: Medium, centre_mm: np.ndarray, axes: np.ndarray, size_mm: float, rng: np.random.Generator
) -> None:
    """A chest and abdomen, with ribs, spine and stomach; `axes` has its right, front and top as columns."""
    index, offsets = medium.near(centre_mm, 1.3 * size_mm)
    points = axes.T.astype(np.float32) @ offsets / size_mm
    body = ellipsoid(points, 0, np.array([0.62, 0.56, 1.05]) * rng.uniform(0.85, 1.15, 3)) * size_mm
    skeleton, stripes = bone(rng), np.sin(points[2] * rng.uniform(35, 55)) > 0
    medium.paint(soft_tissue(rng), medium.cover(body), index)
    ribs = medium.cover(np.abs(body + 0.08 * size_mm) - 0.8) * (points[2] > rng.uniform(-0.5, 0.2))
    spine = medium.cover(capsule(points, (0, -0.38, -0.7), (0, -0.3, 0.9), 0.07) * size_mm)
    medium.paint(skeleton, np.maximum(ribs, spine) * stripes, index)
    for _ in range(rng.integers(1, 4)):
        organ = ellipsoid(points, rng.normal(0, (0.15, 0.12, 0.35)), rng.uniform(0.07, 0.22, 3))
        medium.paint(fluid(rng), medium.cover(organ * size_mm), index)


def cyst(medium: Medium, centre_mm: np.ndarray, size_mm: float, rng: np.random.Generator) -> None:
    """A head-sized ball with a bright wall and no brain: a bladder, an empty sac or a fibroid."""
    index, offsets = medium.near(centre_mm, size_mm)
    wall = ellipsoid(_turned(offsets, rng), 0, size_mm * rng.uniform(0.45, 0.85, 3))
    medium.paint(
        Material(rng.uniform(2, 10), rng.uniform(-5, 14)), medium.cover(wall - rng.uniform(1, 4)), index
    )
    medium.paint(fluid(rng) if rng.random() < 0.7 else soft_tissue(rng), medium.cover(wall), index)


def _turned(offsets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return transforms.random_rotation(rng).astype(np.float32) @ offsets


def _abdominal_wall(medium: Medium, wobble: np.ndarray, rng: np.random.Generator) -> None:
    depth = np.resize(np.arange(medium.sweep.depth_samples, dtype=np.float32), len(wobble))
    depth = depth * medium.sweep.step_mm + 0.03 * wobble
    index = np.flatnonzero(depth < rng.uniform(5, 28))
    medium.paint(soft_tissue(rng), np.ones(len(index), np.float32), index)
    fascia = medium.noise((40, 40, rng.uniform(1.5, 4)), rng)[index]
    medium.paint(Material(rng.uniform(3, 13)), np.clip(fascia - 0.2, 0, 1), index)


def _limb(medium: Medium, centre_mm: np.ndarray, size_mm: float, rng: np.random.Generator) -> None:
    half = transforms.random_direction(rng) * size_mm * rng.uniform(0.2, 0.5)
    radius = size_mm * rng.uniform(0.07, 0.22)
    index, offsets = medium.near(centre_mm, np.abs(half).max() + radius)
    distance = capsule(offsets, -half, half, radius)
    medium.paint(soft_tissue(rng), medium.cover(distance), index)
    # A rod with a dark core is a loop of cord.
    core, share = (bone(rng), 0.75) if rng.random() < 0.7 else (fluid(rng), 0.3)
    medium.paint(core, medium.cover(distance + share * radius), index)


def _folds(medium: Medium, size_mm: float, rng: np.random.Generator) -> None:
    """Winding bright membranes and dark pockets, as of bowel, so that clutter is not taken for sulci."""
    wavelength = size_mm * rng.uniform(0.2, 0.6)
    field, patches = medium.noise(wavelength, rng), medium.noise(wavelength * 1.5, rng)
    lines = medium.cover(np.abs(field) * wavelength * 0.8 - rng.uniform(0.3, 1.2))
    medium.paint(
        Material(rng.uniform(0, 12), rng.uniform(0, 14)), lines * np.clip(patches + rng.normal(), 0, 1)
    )
    medium.paint(fluid(rng), np.clip((field - rng.uniform(1, 2.5)) * 5, 0, 1))
