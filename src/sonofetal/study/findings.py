"""What flows through a pipeline: the findings in a scan, and then what is measured from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sonofetal.brain.result import BrainAlignment
from sonofetal.errors import ScanError
from sonofetal.flags import Flag, Flagged
from sonofetal.geometry import Grid, Volume
from sonofetal.head.lengths import Lengths
from sonofetal.head.measure import HeadMeasurement
from sonofetal.io.digests import crc32
from sonofetal.io.labels import labels_on
from sonofetal.io.segmentation import read_segmentation
from sonofetal.labels import LabelMap
from sonofetal.placenta.shape import Shape
from sonofetal.study.kinds import Kind, Part
from sonofetal.study.result import PREDICTED_MASK, PREDICTED_STRUCTURES, PredictionRecord, Result


@dataclass(frozen=True, eq=False)
class GivenLengths:
    """What a user has said of the lengths inside the brain. All else is found as usual."""

    ends: Mapping[str, np.ndarray | None] = field(default_factory=dict)
    """In the `Kind`'s unit; None for a length that is not to be measured."""
    plane: str | None = None


@dataclass(frozen=True, eq=False)
class Findings:
    """A prediction, with any corrections laid over it. A part that was not found is None."""

    labels: LabelMap | None = None
    """On the scan's grid."""
    scan_to_brain: np.ndarray | None = None
    calipers: np.ndarray | None = None
    """The two ends of the BPD and then of the OFD, in the `Kind`'s unit."""
    reported: Mapping[str, Any] = field(default_factory=dict)
    """The model's own account, such as its confidence."""
    flags: tuple[Flag, ...] = ()
    files: Mapping[str, Volume | bytes] = field(default_factory=dict)
    """The model's own files, which a correction does not change."""
    supplied: frozenset[Part] = frozenset()
    """The parts that came from the user's files, of which the model's account and flags say nothing."""
    corrected: frozenset[Part] = frozenset()
    """Those among them that are not some model's untouched output."""
    seen_in_training: bool | None = False
    structures: LabelMap | None = None
    """Named ones beside the mask. Those of the shipped brain model are found when the scan is measured."""
    lengths: GivenLengths = field(default_factory=GivenLengths)
    planes: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The equation of each standard plane that a user has placed, in the scan's frame."""

    @property
    def is_empty(self) -> bool:
        return self.labels is None and self.calipers is None

    def record(self, settings: Mapping[str, Any]) -> PredictionRecord:
        return PredictionRecord(
            settings=dict(settings),
            segments=self.labels.names if self.labels else {},
            scan_to_brain=None if self.scan_to_brain is None else self.scan_to_brain.tolist(),
            calipers=None if self.calipers is None else self.calipers.tolist(),
            reported=dict(self.reported),
            flags=list(self.flags),
            files=[*self.files, *([PREDICTED_STRUCTURES] if self.structures else [])],
            supplied=sorted(self.supplied),
            corrected=sorted(self.corrected),
            seen_in_training=self.seen_in_training,
        )


def stored_prediction(folder: Path, result: Result, grid: Grid | None = None) -> Findings:
    """The prediction of the case in that folder. It has no labels if its mask is gone.

    Raises `ScanError` if a `grid` is given and the mask is not on it.
    """
    record = result.provenance.prediction
    if record is None or record.refusal:
        return Findings()
    labels = None
    if path := predicted_mask_file(folder, result):
        stored = read_segmentation(path)
        if grid is not None and not stored.grid.matches(grid):
            raise ScanError(
                "it is not the scan that this result was made from, or is read in another way. "
                f"Run `sonofetal {result.command}` on it again."
            )
        labels = LabelMap.of_names(labels_on(grid or stored.grid, stored).volume, record.segments)
    structures = None
    if PREDICTED_STRUCTURES in record.files and (folder / PREDICTED_STRUCTURES).is_file():
        stored = read_segmentation(folder / PREDICTED_STRUCTURES)
        structures = labels_on(grid or stored.grid, stored)
    return Findings(
        labels,
        None if record.scan_to_brain is None else np.array(record.scan_to_brain),
        None if record.calipers is None else np.array(record.calipers),
        record.reported,
        tuple(record.flags),
        supplied=frozenset(record.supplied),
        corrected=frozenset(record.corrected),
        seen_in_training=record.seen_in_training,
        structures=structures,
    )


def predicted_mask_file(folder: Path, result: Result) -> Path | None:
    """Our own copy, or else either of the outputs while it is still the model's."""
    names = [PREDICTED_MASK]
    if not result.provenance.corrections:
        names += result.kind.mask_files
    for name in names:
        if (folder / name).is_file() and crc32(folder / name) == result.checksums.get(name):
            return folder / name
    return None


@dataclass(frozen=True, eq=False)
class Measured(Flagged):
    """All that the table of measures reads its values from, and that the files are drawn from."""

    scan: Volume
    given: Mapping[str, float]
    raised_flags: tuple[Flag, ...]
    reported: Mapping[str, Any] = field(default_factory=dict)
    """Values that a pipeline has ready, by name."""
    labels: LabelMap | None = None
    brain: BrainAlignment | None = None
    head: HeadMeasurement | None = None
    lengths: Lengths = field(default_factory=Lengths)
    structures: LabelMap | None = None
    shape: Shape | None = None

    @cached_property
    def structure_ml(self) -> dict[int, float | None]:
        """By label value; None for a structure that is not seen."""
        volumes = self.structures.volumes_ml() if self.structures else {}
        return {segment.value: ml or None for segment, ml in volumes.items()}


def ends_details(kind: Kind, ends: Mapping[str, np.ndarray | None], digits: int) -> dict[str, Any]:
    """The fields of `result.json` for the ends of every length, in the kind's unit."""
    pairs = {field: ends.get(name) for name, field in kind.ends_fields.items()}
    return {field: None if pair is None else pair.round(digits).tolist() for field, pair in pairs.items()}
