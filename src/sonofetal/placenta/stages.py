"""The first tier on one working scan: the networks' maps, and label fusion under their mask."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sonofetal.errors import ScanError
from sonofetal.fusion.atlas import Atlas
from sonofetal.fusion.multi_atlas import fuse
from sonofetal.geometry import Grid, Volume
from sonofetal.geometry.masks import confined, main_regions
from sonofetal.models.runtime import Runner
from sonofetal.placenta.forest import Forest
from sonofetal.placenta.networks import predict
from sonofetal.placenta.settings import Settings
from sonofetal.registration.region import Region

_LOBE_SHARE = 0.25
"""A second region of this share of the largest is kept as a lobe; smaller ones are noise."""


@dataclass(frozen=True, eq=False)
class Stages:
    """One structure's probabilities on the working grid."""

    grid: Grid
    networks: dict[str, np.ndarray]
    fusion: np.ndarray
    similarity: float
    """Of the atlas that fits best."""

    @property
    def maps(self) -> list[np.ndarray]:
        """What the forest sees, in its order."""
        return [*self.networks.values(), self.fusion]

    @property
    def network(self) -> Volume:
        return network_mean(self.networks, self.grid)

    def combined(self, forest: Forest) -> Volume:
        return tidied(Volume(forest.probability(self.maps), self.grid))


def run_stages(
    image: Volume, runner: Runner, atlases: Sequence[Sequence[Atlas]], settings: Settings
) -> list[Stages | None]:
    """For each structure, from its own atlases; None where the networks do not find it.

    Structures move apart from each other, as a fetus does in its sac, so each is registered by itself.
    """
    all_maps = predict(runner, image, settings.has_cone)
    found: list[Stages | None] = []
    for number, own_atlases in enumerate(atlases):
        maps = {name: each[number] for name, each in all_maps.items()}
        try:
            prior = network_mean(maps, image.grid)
            chosen = nearest_in_shape(own_atlases, prior, settings.shortlist)
            fusion = fuse(image, chosen, prior=prior, settings=settings.fusion)
        except ScanError:
            found.append(None)
        else:
            found.append(Stages(image.grid, maps, fusion.probability().array, max(fusion.similarities)))
    return found


def nearest_in_shape(atlases: Sequence[Atlas], prior: Volume, count: int | None) -> Sequence[Atlas]:
    """By the lengths of the principal axes, which need no registration and are the same in any pose."""
    if count is None:
        return atlases

    def log_lengths(region: Region) -> np.ndarray:
        return np.log(np.linalg.norm(region.axes_mm, axis=0))

    wanted = log_lengths(Region(Volume(prior.array >= 0.5, prior.grid)))
    return sorted(atlases, key=lambda atlas: np.square(log_lengths(atlas.region) - wanted).sum())[:count]


def by_structure(atlas: Atlas, count: int) -> list[Atlas]:
    """An atlas for each of the label values from 1."""
    masks = ((atlas.labels.array == value).view(np.uint8) for value in range(1, count + 1))
    return [Atlas(atlas.name, atlas.image, Volume(mask, atlas.labels.grid)) for mask in masks]


def nothing_found() -> ScanError:
    return ScanError(
        "no placenta was found. Check that the scan shows it, and that the model suits such scans."
    )


def network_mean(maps: dict[str, np.ndarray], grid: Grid) -> Volume:
    return tidied(Volume(np.mean(list(maps.values()), axis=0), grid))


def tidied(probability: Volume) -> Volume:
    """The probability without its stray regions."""
    regions = main_regions(probability, least_share=_LOBE_SHARE)
    if regions is None or regions.array.sum() < 30:
        raise nothing_found()
    return confined(probability, regions)
