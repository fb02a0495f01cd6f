"""A placenta dataset, checked and brought to the working grid, and the settings that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sonofetal.datasets.label_check import check_all, check_label
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import ScanError, UsageError
from sonofetal.fusion.atlas import Atlas
from sonofetal.geometry import Volume
from sonofetal.geometry.prepare import prepare
from sonofetal.io.labels import merged_on
from sonofetal.io.loadsave import naming
from sonofetal.labels import LabelMap, choose, has, standard_name
from sonofetal.models.description import Design
from sonofetal.placenta.settings import SHORTLIST, Preset, Settings, main_of
from sonofetal.placenta.stages import by_structure
from sonofetal.placenta.working import Working, beam_turn, to_working
from sonofetal.progress import Progress

NETWORKS = ("volume", "slices", "slices-skip")
_STRUCTURE_VOXELS = 14_000
"""The volume network's voxel is chosen so that a usual structure has this many."""
_WIDTHS = (16, 48, 96, 128)
_SMALL_SIDE = 48
"""Three levels see most of a patch of this side."""
_PAPER_SIDE = 128
_PAPER_WIDTHS = (16, 32, 64, 284)
"""The paper's figure of widths is missing; these give its number of parameters at the least cost."""


@dataclass(frozen=True, eq=False)
class Example:
    scan: ScanRef
    working: Working
    shares: tuple[Volume, ...]
    """Of each voxel that each structure fills, in that structure's own box of the working grid."""

    @cached_property
    def atlas(self) -> Atlas:
        """With the structures numbered from 1."""
        image = self.working.image
        labels = np.zeros(image.grid.shape, np.uint8)
        for value, share in enumerate(self.shares, 1):
            corner = image.grid.to_index(share.grid.to_world([0, 0, 0])).round().astype(int)
            box = tuple(slice(a, a + n) for a, n in zip(corner, share.grid.shape, strict=True))
            labels[box][share.array > 0.5] = value
        return Atlas(self.scan.case, image, Volume(labels, image.grid))

    @cached_property
    def atlases(self) -> list[Atlas]:
        return by_structure(self.atlas, len(self.shares))

    @property
    def centre_mm(self) -> np.ndarray:
        """Of the box around all the structures."""
        corners = np.concatenate([share.grid.corners_mm for share in self.shares])
        return (corners.min(axis=0) + corners.max(axis=0)) / 2


@dataclass(frozen=True)
class Survey:
    """Medians over a dataset."""

    structure_ml: float
    structure_mm: np.ndarray
    field_mm: np.ndarray
    voxel_mm: float
    has_cone: bool
    segments: tuple[str, ...] = ("placenta",)

    def settings(self, preset: Preset) -> Settings:
        voxel_mm = max(0.75 * self._network_voxel_mm, self.voxel_mm)
        # A fetus and its fluid take so many forms that only registration tells which atlases fit.
        may_move = self.has_cone and self.segments != ("placenta",)
        return Settings(
            preset=preset,
            voxel_mm=voxel_mm,
            cube=self._side if preset == "paper" else None,
            has_cone=self.has_cone,
            segments=self.segments,
            shortlist=None if preset == "paper" or may_move else SHORTLIST,
        )

    def design(self, network: str, is_short: bool = False) -> Design:
        """A short run gains more from further steps than from an enlarged scan or an idle level."""
        if network != "volume":
            return Design(
                kind="slices",
                shape=(self._side,) * 2,
                voxel=1,
                widths=_PAPER_WIDTHS,
                skips=network == "slices-skip",
            )
        voxel_mm = max(self._network_voxel_mm, round(self.voxel_mm, 4) if is_short else 0)
        sides = np.minimum(self.field_mm / voxel_mm, np.maximum(1.25 * self.structure_mm / voxel_mm, 64))
        shape = tuple(np.clip(np.round(sides / 16) * 16, 32, 96).astype(int).tolist())
        widths = _WIDTHS[:3] if is_short and max(shape) <= _SMALL_SIDE else _WIDTHS
        return Design(shape=shape, voxel=voxel_mm, widths=widths, maps=len(self.segments))

    @property
    def _network_voxel_mm(self) -> float:
        wanted = np.cbrt(1000 * self.structure_ml / _STRUCTURE_VOXELS)
        return round(float(max(wanted, 0.6 * self.voxel_mm, self.field_mm.max() / 192)), 4)

    @property
    def _side(self) -> int:
        """The paper's 128, but smaller images are not blown up."""
        return int(min(_PAPER_SIDE, 8 * np.ceil(self.field_mm.max() / self.voxel_mm / 8)))


def load_pair(scan: ScanRef, segments: Sequence[str]) -> tuple[Volume, LabelMap]:
    """The scan, and the chosen structures numbered from 1. With no choice, that is the placenta."""
    image = scan.load()
    if len(segments) < 2:
        mask = scan.load_mask(image.grid, segments[0] if segments else None, "placenta")
        return image, LabelMap.of_mask(mask, "placenta")
    file = scan.read_label(image.grid, scan.structures)
    labels = Volume.zeros(image.grid, np.uint8)
    names = {}
    with naming(scan.structures):
        for value, wanted in enumerate(segments, 1):
            chosen = choose(file.segments, wanted) if has(file.segments, wanted) else []
            inside = merged_on(image.grid, file, chosen, wanted).volume.array > 0
            if not inside.any():
                raise ScanError(
                    f"it has no '{wanted}'. Every label needs each: draw it, or leave the scan out."
                )
            if labels.array[inside].any():
                raise ScanError(
                    f"its '{wanted}' overlaps an earlier `segment=`. Part them, or name each once."
                )
            labels.array[inside] = value
            names[value] = standard_name(chosen[0])
    return image, LabelMap.of_names(labels, names)


def survey(scans: Sequence[ScanRef], segments: Sequence[str], least_women: int, progress: Progress) -> Survey:
    """Check every label against its scan, and measure the dataset."""
    if (women := len({scan.woman for scan in scans})) < least_women:
        raise UsageError(
            f"too few scans: this needs labelled scans of at least {least_women} women, and got {women}. "
            "Label, correct or accept scans of more women."
        )
    names: dict[tuple[str, ...], ScanRef] = {}

    def measure(scan: ScanRef) -> list[float]:
        image, labels = load_pair(scan, segments)
        names.setdefault(tuple(labels.names.values()), scan)
        mask = labels.mask()
        with naming(scan.path):
            content = prepare(image)
        with naming(scan.label):
            check_label(content, mask)
        turn = beam_turn(content, image.beam_direction)
        field, structure = (
            (box if turn is None else box.turned(turn)).grid.extent_mm
            for box in (content, mask.cropped(mask.occupied_box()).reoriented())
        )
        structure_ml = list(labels.volumes_ml().values())[main_of(tuple(labels.names.values()))]
        return [structure_ml, image.grid.spacing_mm.min(), turn is not None, *structure, *field]

    median = np.median(check_all(scans, measure, progress), axis=0)
    if len(names) > 1:
        found = "; ".join(f"{', '.join(own)} in {scan.structures.name}" for own, scan in names.items())
        raise UsageError(
            f"`segment=` means other structures in different labels: {found}. Choose them by name."
        )
    has_cone = bool(median[2] > 0.5)
    return Survey(float(median[0]), median[3:6], median[6:], float(median[1]), has_cone, next(iter(names)))


def load_example(scan: ScanRef, segments: Sequence[str], settings: Settings) -> Example:
    image, labels = load_pair(scan, segments)
    working = to_working(image, settings)
    shares = []
    for segment in labels.segments:
        share = working.take(labels.mask([segment]))
        if (share.array > 0.5).sum() < 30:
            raise UsageError(
                f"{scan.label}: the label is tiny beside the others. Check it and its voxel size."
            )
        share = share.cropped(share.occupied_box(2))
        shares.append(Volume(share.array.copy(), share.grid))
    return Example(scan, working, tuple(shares))
