"""A case in memory: its scan and its labels, ready to be cut and drawn on."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from sonofetal.editor.slices import Greys, Outlined
from sonofetal.geometry import Grid, Volume
from sonofetal.head.panels import at_scale_of
from sonofetal.io.labels import labels_on
from sonofetal.io.segmentation import read_segmentation
from sonofetal.labels import LabelMap
from sonofetal.study.kinds import HEAD, PLACENTA, STRUCTURE_FILES, Part
from sonofetal.study.result import Result


@dataclass(frozen=True, eq=False)
class Scan:
    volume: Volume

    @cached_property
    def greys(self) -> Greys:
        return Greys(self.volume)


@dataclass(frozen=True, eq=False)
class Layer:
    labels: LabelMap

    @cached_property
    def outlined(self) -> Outlined:
        return Outlined(self.labels.volume, list(self.labels.names))


@dataclass(frozen=True, eq=False)
class OpenCase:
    result: Result
    scan: Scan
    layers: dict[Part, Layer]
    """A mask that was not found is empty."""
    drawn: frozenset[Part] = frozenset()
    """The layers that differ from the result's."""

    @classmethod
    def read(cls, folder: Path, result: Result, scan: Scan) -> "OpenCase":
        """The case's edits are all measured, so its outputs are what it is."""
        kind = result.kind
        record = result.provenance
        grid = scan.volume.grid
        layers: dict[Part, Layer] = {}
        if STRUCTURE_FILES[0] in result.files:
            layers["structures"] = Layer(_labels(folder / STRUCTURE_FILES[1], record.structures, grid))
        # A placenta is one of its structures. An output that has a correction's name is the user's own file.
        if kind.mask_files and not (kind == PLACENTA and layers):
            ours = [
                name for name in kind.mask_files if name in result.files and name not in record.corrections
            ]
            if ours:
                layers["mask"] = Layer(_labels(folder / ours[-1], record.segments, grid))
            else:
                layers["mask"] = Layer(
                    LabelMap.of_mask(Volume.zeros(grid, np.uint8), kind.structure or "label")
                )
        return cls(result, scan, layers)

    @cached_property
    def shown(self) -> Scan:
        """A picture that has several scales is shown at that of its head."""
        if self.result.kind != HEAD or not self.scan.volume.panels or self.result.status == "refused":
            return self.scan
        calipers_px = np.array([self.result.value(name) for name in HEAD.caliper_fields])
        return replace(self.scan, volume=at_scale_of(self.scan.volume, calipers_px))

    def ready(self) -> "OpenCase":
        """With all worked out that its first slice would otherwise wait for."""
        self.on(Grid.centred((1, 1, 1), 1))
        return self

    def on(self, grid: Grid, is_outlined: bool = True) -> list[np.ndarray]:
        """The greys, and then each layer."""
        layers = self.layers.values() if is_outlined else ()
        return [self.shown.greys.on(grid), *(layer.outlined.on(grid) for layer in layers)]

    @property
    def grid(self) -> Grid:
        return self.shown.volume.grid

    def to_mm(self, ends: object) -> np.ndarray:
        """From the unit in which its kind stores calipers."""
        points = np.array(ends, float)
        if self.result.kind.caliper_unit == "mm":
            return points
        return self.grid.to_world(np.concatenate([points, np.zeros_like(points[..., :1])], axis=-1))

    def from_mm(self, ends_mm: object) -> np.ndarray:
        points = np.array(ends_mm, float)
        return points if self.result.kind.caliper_unit == "mm" else self.grid.to_index(points)[..., :2]


def _labels(path: Path, names: dict[int, str], grid: Grid) -> LabelMap:
    labels = labels_on(grid, read_segmentation(path))
    return LabelMap.of_names(labels.volume, names) if names else labels
