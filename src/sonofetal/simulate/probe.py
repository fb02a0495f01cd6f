"""Choose a probe and its settings, as a sonographer would for one structure, and scan with it."""

import numpy as np

from sonofetal.geometry import Volume
from sonofetal.geometry.sweep import Sweep
from sonofetal.simulate.medium import Medium
from sonofetal.simulate.renderer import render


def aim_probe(
    radius_mm: float, voxels: int, rng: np.random.Generator, room: float = 1.0
) -> tuple[Sweep, np.ndarray]:
    """A sweep with about `voxels` samples a side, and a centre for a ball of that radius that it holds.

    With less `room`, the ball fills more of the field.
    """
    first_radius = rng.uniform(15, 60)
    distance = first_radius + room * rng.uniform(8, 45) + radius_mm
    distance = max(distance, radius_mm / np.sin(np.radians(40)))
    axis_z = rng.uniform(-20, 0.4 * first_radius)
    needed = np.arcsin(radius_mm / np.array([distance, distance - axis_z]))
    half = np.minimum(
        needed * (1.02 + room * (rng.uniform(0, 0.9) ** 1.5 + rng.uniform(0, 0.15, 2))), np.radians(46)
    )
    theta, phi = np.maximum(half - needed, 0) * rng.uniform(-0.8, 0.8, 2)
    depth = distance - first_radius + radius_mm * (1.05 + room * rng.uniform(0, 0.85))
    lines, samples = round(0.85 * voxels), round(1.05 * voxels)
    beams, planes = (np.linspace(-angle, angle, lines) for angle in half)
    sweep = Sweep(first_radius, depth / (samples - 1), samples, beams, planes, axis_z)
    arm = distance * np.cos(theta) - axis_z
    return sweep, np.array([distance * np.sin(theta), -arm * np.sin(phi), axis_z + arm * np.cos(phi)])


def acquire(medium: Medium, voxels: int, rng: np.random.Generator) -> tuple[Volume, np.ndarray]:
    """The scan on a grid whose longest side has `voxels`, and its samples along the beams."""
    samples = render(medium, rng)
    low, high = medium.sweep.bounds_mm()
    grid = medium.sweep.grid((high - low).max() / voxels)
    return Volume(medium.sweep.scan_convert(samples, grid)[0], grid, "simulated"), samples
