"""A whole simulated scan of a fetal head, with its truth."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sonofetal import growth
from sonofetal.anatomy import STRUCTURE_NAMES
from sonofetal.geometry import Volume, transforms
from sonofetal.geometry.resample import resample_labels
from sonofetal.geometry.sweep import Sweep
from sonofetal.labels import LabelMap
from sonofetal.simulate import womb
from sonofetal.simulate.atlas import Atlas
from sonofetal.simulate.drawn_brain import draw_brain
from sonofetal.simulate.head import Head, paint_body, paint_cranium
from sonofetal.simulate.probe import acquire, aim_probe
from sonofetal.simulate.true_calipers import true_calipers

WEEKS = (16.0, 36.0)
PROTOCOL_TILT_DEG = 15.0
_TIGHT_SHARE, _TIGHT_ROOM = 0.65, 0.3
"""Sonographers mostly zoom until the head fills the field."""


@dataclass(frozen=True, eq=False)
class SimulatedScan:
    """A scan in the probe's frame. With no head in it, `mask` is empty."""

    scan: Volume
    mask: Volume
    sweep: Sweep
    samples: np.ndarray
    """The grey values along the beams, before scan conversion."""
    truth: dict[str, Any]
    """What a pose file holds; see docs/simulator.md."""
    structures: LabelMap | None = None


def drawn_atlas(age_weeks: float, rng: np.random.Generator) -> Atlas:
    return Atlas.from_labels("drawn", draw_brain(age_weeks, rng))


def simulate_head(
    head: Head, voxels: int, rng: np.random.Generator, *, protocol: bool = False, faint: bool = False
) -> SimulatedScan:
    """A head in any pose, or imaged axially, on a grid whose longest side has `voxels`."""
    room = _TIGHT_ROOM if rng.spawn(1)[0].random() < _TIGHT_SHARE else 1.0
    sweep, centre = aim_probe(0.8 * head.size_mm, voxels, rng, room)
    brain_to_scan = transforms.affine(protocol_pose(rng) if protocol else _pose(rng), centre)
    medium = womb.womb(sweep, centre, head.size_mm, rng)
    has_face = paint_body(medium, head, brain_to_scan, rng)
    womb.mottle(medium, head.size_mm, rng)
    wall_mm = paint_cranium(medium, head, brain_to_scan, rng, faint=faint)
    scan, samples = acquire(medium, voxels, rng)
    scan_to_brain = np.linalg.inv(brain_to_scan)
    mask = Volume(head.mask(scan.grid, scan_to_brain), scan.grid)
    eyes = transforms.apply(brain_to_scan, head.eyes_mm) if has_face else np.empty((0, 3))
    truth = {
        "anatomy": head.atlas.name,
        "icv_ml": head.icv_ml,
        "skull_wall_mm": wall_mm,
        "scan_to_brain": scan_to_brain.tolist(),
        "eyes_mm": eyes.tolist(),
    }
    truth |= _true_sizes(head, wall_mm, brain_to_scan)
    structures = resample_labels(head.structures.moved(brain_to_scan), scan.grid)
    return SimulatedScan(scan, mask, sweep, samples, truth, LabelMap.of_names(structures, STRUCTURE_NAMES))


def _true_sizes(head: Head, wall_mm: float, brain_to_scan: np.ndarray) -> dict[str, Any]:
    skull = head.outer_skull(head.planes["transthalamic"], wall_mm)
    sizes = {
        "hc_mm": skull.circumference_mm,
        "bpd_mm": skull.diameter_mm((1, 0)),
        "ofd_mm": skull.diameter_mm((0, 1)),
    }
    calipers = {name: transforms.apply(brain_to_scan, ends) for name, ends in true_calipers(head).items()}
    sizes |= {f"{name}_mm": float(np.linalg.norm(ends[1] - ends[0])) for name, ends in calipers.items()}
    far_atrium = "right_atrium_mm" if brain_to_scan[2, 0] > 0 else "left_atrium_mm"
    if far_atrium in sizes:
        sizes["atrium_mm"] = sizes[far_atrium]
    volumes = LabelMap.of_names(head.structures, STRUCTURE_NAMES).volumes_ml()
    sizes |= {f"{segment.column}_ml": ml for segment, ml in volumes.items()}
    planes = {name: transforms.plane_equation(brain_to_scan @ one) for name, one in head.planes.items()}
    return sizes | {
        "planes": {name: equation.tolist() for name, equation in planes.items()},
        "calipers_mm": {name: ends.tolist() for name, ends in calipers.items()},
    }


def simulate_headless(age_weeks: float, voxels: int, rng: np.random.Generator) -> SimulatedScan:
    """A uterus that is empty, or has a trunk or a cyst where the head would be."""
    size = growth.hc_mm(age_weeks) / 4.3
    sweep, centre = aim_probe(0.8 * size, voxels, rng)
    medium = womb.womb(sweep, centre, size, rng)
    decoy = rng.random()
    if decoy < 0.3:
        womb.trunk(medium, centre, transforms.random_rotation(rng), size, rng)
    elif decoy < 0.6:
        womb.cyst(medium, centre, size, rng)
    womb.mottle(medium, size, rng)
    scan, samples = acquire(medium, voxels, rng)
    return SimulatedScan(
        scan, Volume(np.zeros_like(scan.array), scan.grid), sweep, samples, {"scan_to_brain": None}
    )


def protocol_pose(rng: np.random.Generator) -> np.ndarray:
    """The beam (z) across the midline and the x-z planes axial: up or down, front or back, and some tilt."""
    front, top = np.eye(3)[:2] * rng.choice([-1, 1], (2, 1))
    tilt = transforms.rotation(
        transforms.random_direction(rng) * np.radians(rng.uniform(0, PROTOCOL_TILT_DEG))
    )
    return tilt @ np.stack([np.cross(front, top), front, top], axis=1)


def _pose(rng: np.random.Generator) -> np.ndarray:
    """Any rotation; a third of the time near the clinical view, with the beam across the midline."""
    if rng.random() > 1 / 3:
        return transforms.random_rotation(rng)
    on_its_side = transforms.rotation((0, rng.choice([-1, 1]) * np.pi / 2, 0))
    spin = transforms.rotation((0, 0, rng.uniform(0, 2 * np.pi)))
    return transforms.rotation(rng.normal(0, 0.2, 3)) @ spin @ on_its_side
