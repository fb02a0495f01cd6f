"""The cheap first stage: lay each atlas over the structure by an affine transform, and score it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sonofetal.errors import ScanError
from sonofetal.fusion.atlas import Atlas
from sonofetal.geometry import Grid, Volume, transforms
from sonofetal.geometry.grid import Box
from sonofetal.registration.affine import FINE_STAGES, ROUGH_STAGES, AffineFit, moment_starts, register_affine
from sonofetal.registration.pyramid import Channel, Pyramid
from sonofetal.registration.region import Region

_WHOLE_POINTS = 3000


class Placement(NamedTuple):
    atlas: Atlas
    channels: list[Channel]
    fit: AffineFit

    @property
    def structure_mm(self) -> np.ndarray:
        """Points that fill the atlas's labels, shape (N, 3), in the scan's frame."""
        return transforms.apply(np.linalg.inv(self.fit.fixed_to_moving), self.atlas.region.points_mm)


def box_with_margin(grid: Grid, points_mm: np.ndarray, margin_mm: float) -> Box:
    """The box of a grid around some points, grown on every side as far as the grid allows."""
    margins = np.ceil(margin_mm / grid.spacing_mm).astype(int).tolist()
    return tuple(
        slice(max(part.start - margin, 0), min(part.stop + margin, length))
        for part, margin, length in zip(grid.box_around(points_mm), margins, grid.shape, strict=True)
    )


def place_on_prior(scan: Volume, atlases: Sequence[Atlas], prior: Region, weight: float) -> list[Placement]:
    """Match only the prior's surroundings, in any pose. `weight` is that of its shape beside the image."""
    image = Pyramid(scan.cropped(box_with_margin(scan.grid, prior.points_mm, prior.size_mm)))
    points, placements = _on_grid(prior.surroundings_mm, scan.grid), []
    for atlas in atlases:
        channels = [Channel(image, atlas.pyramid)]
        if weight:
            channels.append(Channel(prior.shape, atlas.region.shape, weight))
        fit = register_affine(channels, points, prior.size_mm, moment_starts(prior, atlas.region))
        placements.append(Placement(atlas, channels, fit))
    return placements


def place_on_image(scan: Volume, atlases: Sequence[Atlas]) -> list[Placement]:
    """Match whole images, and then the surroundings of where the atlases put the structure."""
    image, grid, rough = Pyramid(scan), scan.grid, []
    points = grid.to_world(np.random.default_rng(0).random((_WHOLE_POINTS, 3)) * (np.array(grid.shape) - 1))
    size_mm = float(np.cbrt(grid.extent_mm.prod())) / 2
    for atlas in atlases:
        # The headers may share a frame, or only the images' content may.
        centred = transforms.affine(np.eye(3), atlas.image.grid.centre_mm - grid.centre_mm)
        channels = [Channel(image, atlas.pyramid)]
        fit = register_affine(channels, points, size_mm, np.array([np.eye(4), centred]), ROUGH_STAGES)
        rough.append(Placement(atlas, channels, fit))
    region = _likely_region(grid, rough)
    points = _on_grid(region.surroundings_mm, grid)
    return [
        Placement(
            atlas,
            channels,
            register_affine(channels, points, region.size_mm, fit.fixed_to_moving[None], FINE_STAGES),
        )
        for atlas, channels, fit in rough
    ]


def _likely_region(grid: Grid, placements: Sequence[Placement]) -> Region:
    """Where at least a third as many atlases put the structure as do at its likeliest place."""
    size_mm = float(np.median([p.atlas.region.size_mm for p in placements]))
    part = grid.cropped(grid.box_around(np.concatenate([p.structure_mm for p in placements])))
    coarse = part.resized(np.clip(np.round(part.extent_mm * 8 / size_mm), 1, part.shape).astype(int))
    votes = np.zeros(coarse.shape, int)
    for placement in placements:
        index = np.round(coarse.to_index(_on_grid(placement.structure_mm, coarse))).astype(int)
        votes[*index.T] += 1  # A repeated index adds once.
    if not votes.any():
        raise ScanError("every atlas puts the structure outside the scan. Check that the scan shows it.")
    return Region(Volume(3 * votes >= votes.max(), coarse))


def _on_grid(points_mm: np.ndarray, grid: Grid) -> np.ndarray:
    last = np.array(grid.shape) - 1
    return points_mm[(np.abs(grid.to_index(points_mm) - last / 2) < last / 2 + 0.5).all(axis=1)]
