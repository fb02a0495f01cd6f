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

_LOBE_SHARE = 0.25
"""A second region of this share of the largest is kept as a lobe; smaller ones are noise."""


@dataclass(frozen=True, eq=False)
class Stages:
    """Probabilities on the working grid."""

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


def run_stages(image: Volume, runner: Runner, atlases: Sequence[Atlas], settings: Settings) -> Stages:
    """Raises `ScanError` if the networks find nothing."""
    maps = predict(runner, image, settings.has_cone)
    fusion = fuse(image, atlases, prior=network_mean(maps, image.grid), settings=settings.fusion)
    return Stages(image.grid, maps, fusion.probability().array, max(fusion.similarities))


def network_mean(maps: dict[str, np.ndarray], grid: Grid) -> Volume:
    return tidied(Volume(np.mean(list(maps.values()), axis=0), grid))


def tidied(probability: Volume) -> Volume:
    """The probability without its stray regions."""
    regions = main_regions(probability, least_share=_LOBE_SHARE)
    if regions is None or regions.array.sum() < 30:
        raise ScanError(
            "no placenta was found. Check that the scan shows it, and that the model suits such scans."
        )
    return confined(probability, regions)
