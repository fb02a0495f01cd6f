"""Simulated 3D scans that should not pass as `ok`."""

import numpy as np

from sonofetal import Volume
from sonofetal.geometry import transforms
from sonofetal.simulate import womb
from sonofetal.simulate.head import Head, paint_body, paint_cranium
from sonofetal.simulate.probe import acquire, aim_probe

FILLS = ("black", "noise of 0-3", "noise of 0-12", "grey 40", "markers")


def twins(heads: list[Head], voxels: int, rng: np.random.Generator) -> Volume:
    """Two heads in one womb, from touching to a third of a head apart."""
    size = max(head.size_mm for head in heads)
    sweep, centre = aim_probe(1.45 * size, voxels, rng)
    medium = womb.womb(sweep, centre, 1.6 * size, rng)
    offset = transforms.random_direction(rng) * size * rng.uniform(0.7, 0.9)
    poses = [transforms.affine(transforms.random_rotation(rng), centre + side * offset) for side in (1, -1)]
    for head, pose in zip(heads, poses, strict=True):
        paint_body(medium, head, pose, rng)
    womb.mottle(medium, size, rng)
    for head, pose in zip(heads, poses, strict=True):
        paint_cranium(medium, head, pose, rng)
    return acquire(medium, voxels, rng)[0]


def cut_off(scan: Volume, mask: Volume, share: float, fill: str, rng: np.random.Generator) -> Volume:
    """With that share of the mask beyond a slanted edge of the field of view."""
    along = np.tensordot(transforms.random_direction(rng), scan.grid.points_mm(), 1)
    return filled(scan, along > np.quantile(along[mask.array > 0], 1 - share), fill, rng)


def filled(scan: Volume, beyond: np.ndarray, fill: str, rng: np.random.Generator) -> Volume:
    """`beyond`, and all that is outside the cone, hold that fill."""
    lit = scan.array > 0
    in_cone = np.logical_or.accumulate(lit, 0) & np.logical_or.accumulate(lit[::-1], 0)[::-1]
    outside = np.zeros_like(scan.array)
    if fill.startswith("noise"):
        outside = rng.integers(0, int(fill.split("-")[1]) + 1, scan.grid.shape, np.uint8)
    elif fill == "grey 40":
        outside += 40
    elif fill == "markers":
        for corner in np.ndindex(2, 2, 2):
            outside[tuple(slice(-6, -1) if high else slice(1, 6) for high in corner)] = 255
        outside[2, 2, ::4] = outside[-3, :, -3] = 255
    return Volume(np.where(beyond | ~in_cone, outside, scan.array), scan.grid)


def shadowed(scan: Volume, mask: Volume, share: float, rng: np.random.Generator) -> Volume:
    """The beams through that share of the mask fade to 5-30% before they reach it."""
    x, y, z = scan.grid.points_mm()
    bearing = rng.uniform(0, 2 * np.pi)
    angle = np.arctan2(x * np.cos(bearing) + y * np.sin(bearing), z)
    inside = mask.array > 0
    across = np.clip((angle - np.quantile(angle[inside], 1 - share)) / 0.03 + 0.5, 0, 1)
    radius = np.sqrt(x * x + y * y + z * z)
    deep = np.clip((radius - radius[inside].min()) / 4 + 2, 0, 1)
    grey = scan.array * (1 - across * deep * rng.uniform(0.7, 0.95))
    return Volume(grey.round().astype(np.uint8), scan.grid)
