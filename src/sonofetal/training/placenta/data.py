"""A placenta dataset, checked and brought to the working grid, and the settings that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sonofetal.datasets.label_check import check_all, check_label
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import UsageError
from sonofetal.fusion.atlas import Atlas
from sonofetal.geometry import Volume
from sonofetal.geometry.prepare import prepare
from sonofetal.io.loadsave import naming
from sonofetal.models.description import Design
from sonofetal.placenta.settings import Preset, Settings
from sonofetal.placenta.working import Working, beam_turn, to_working
from sonofetal.progress import Progress

NETWORKS = ("volume", "slices", "slices-skip")
_STRUCTURE_VOXELS = 14_000
"""The volume network's voxel is chosen so that a usual structure has this many."""
_PAPER_SIDE = 128
_PAPER_WIDTHS = (16, 32, 64, 284)
"""The paper's figure of widths is missing; these give its number of parameters at the least cost."""


@dataclass(frozen=True, eq=False)
class Example:
    scan: ScanRef
    working: Working
    share: Volume
    """Of each voxel that the structure fills, in its own box of the working grid."""

    @cached_property
    def atlas(self) -> Atlas:
        image = self.working.image
        labels = np.zeros(image.grid.shape, np.uint8)
        corner = image.grid.to_index(self.share.grid.to_world([0, 0, 0])).round().astype(int)
        labels[tuple(slice(a, a + n) for a, n in zip(corner, self.share.grid.shape, strict=True))] = (
            self.share.array > 0.5
        )
        return Atlas(self.scan.case, image, Volume(labels, image.grid))


@dataclass(frozen=True)
class Survey:
    """Medians over a dataset."""

    structure_ml: float
    structure_mm: np.ndarray
    field_mm: np.ndarray
    voxel_mm: float
    has_cone: bool

    def settings(self, preset: Preset) -> Settings:
        voxel_mm = max(0.75 * self._network_voxel_mm, self.voxel_mm)
        return Settings(
            preset=preset,
            voxel_mm=voxel_mm,
            cube=self._side if preset == "paper" else None,
            has_cone=self.has_cone,
        )

    def design(self, network: str) -> Design:
        if network != "volume":
            return Design(
                kind="slices",
                shape=(self._side,) * 2,
                voxel=1,
                widths=_PAPER_WIDTHS,
                skips=network == "slices-skip",
            )
        voxel_mm = self._network_voxel_mm
        sides = np.minimum(self.field_mm / voxel_mm, np.maximum(1.25 * self.structure_mm / voxel_mm, 64))
        shape = tuple(np.clip(np.round(sides / 16) * 16, 32, 96).astype(int).tolist())
        return Design(shape=shape, voxel=voxel_mm, widths=(16, 48, 96, 128))

    @property
    def _network_voxel_mm(self) -> float:
        wanted = np.cbrt(1000 * self.structure_ml / _STRUCTURE_VOXELS)
        return round(float(max(wanted, self.voxel_mm / 2, self.field_mm.max() / 192)), 4)

    @property
    def _side(self) -> int:
        """The paper's 128, but smaller images are not blown up."""
        return int(min(_PAPER_SIDE, 8 * np.ceil(self.field_mm.max() / self.voxel_mm / 8)))


def load_pair(scan: ScanRef, segment: str | None) -> tuple[Volume, Volume]:
    image = scan.load()
    return image, scan.load_mask(image.grid, segment, "placenta")


def survey(scans: Sequence[ScanRef], segment: str | None, least_women: int, progress: Progress) -> Survey:
    """Check every label against its scan, and measure the dataset."""
    if (women := len({scan.woman for scan in scans})) < least_women:
        raise UsageError(
            f"too few scans: this needs labelled scans of at least {least_women} women, and got {women}."
        )

    def measure(scan: ScanRef) -> list[float]:
        image, mask = load_pair(scan, segment)
        with naming(scan.path):
            content = prepare(image)
        with naming(scan.label):
            check_label(content, mask)
        turn = beam_turn(content, image.beam_direction)
        field, structure = (
            (box if turn is None else box.turned(turn)).grid.extent_mm
            for box in (content, mask.cropped(mask.occupied_box()).reoriented())
        )
        return [mask.occupied_ml(), image.grid.spacing_mm.min(), turn is not None, *structure, *field]

    median = np.median(check_all(scans, measure, progress), axis=0)
    return Survey(float(median[0]), median[3:6], median[6:], float(median[1]), bool(median[2] > 0.5))


def load_example(scan: ScanRef, segment: str | None, settings: Settings) -> Example:
    image, mask = load_pair(scan, segment)
    working = to_working(image, settings)
    share = working.take(mask)
    if (share.array > 0.5).sum() < 30:
        raise UsageError(f"{scan.label}: the label is tiny beside the others. Check it and its voxel size.")
    share = share.cropped(share.occupied_box(2))
    return Example(scan, working, Volume(share.array.copy(), share.grid))
