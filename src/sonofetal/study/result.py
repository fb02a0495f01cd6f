"""One scan's result, as its `result.json` holds it."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from sonofetal.display import Pictured, brief
from sonofetal.flags import Flag
from sonofetal.geometry import Grid
from sonofetal.io.reading import DEFAULT_READING, ReadOptions
from sonofetal.study.kinds import KINDS, Kind, Part

FORMAT_VERSION = 2
RECORD_FILE = ".record.json"
"""Our own copy of `result.json`. It is the one that is read, and shows what a user changed in the other."""
PREDICTED_MASK = ".predicted.nii.gz"
"""The model's mask, which outlives a correction of the files beside it."""
PREDICTED_STRUCTURES = ".predicted-structures.seg.nrrd"
"""Likewise, the structures of a user's own model."""
Decision = Literal["accept", "reject", ""]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class ScanRecord(_Record):
    """Which scan a result or a correction is of, and how it was read. What is not known is empty."""

    sha256: str = ""
    """Of its files' content."""
    is_series: bool = False
    voxel_digest: str = ""
    reading: dict[str, Any] = Field(default_factory=dict)
    """The `ReadOptions` that are not at their defaults."""
    shape: list[int] | None = None
    affine: list[list[float]] | None = None

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(**self.reading)

    @property
    def grid(self) -> Grid | None:
        return None if self.shape is None else Grid(self.shape, np.array(self.affine))


def stored_options(reading: ReadOptions) -> dict[str, Any]:
    if reading == DEFAULT_READING:
        return {}
    changed = {
        name: value for name, value in asdict(reading).items() if value != getattr(DEFAULT_READING, name)
    }
    return {name: list(value) if isinstance(value, tuple) else value for name, value in changed.items()}


class PredictionRecord(_Record):
    """What the model made of the scan, so that it can be measured again without the model."""

    settings: dict[str, Any] = Field(default_factory=dict)
    refusal: str = ""
    """Why it found nothing."""
    segments: dict[int, str] = Field(default_factory=dict)
    scan_to_brain: list[list[float]] | None = None
    calipers: list[list[list[float]]] | None = None
    reported: dict[str, Any] = Field(default_factory=dict)
    flags: list[Flag] = Field(default_factory=list)
    files: list[str] = Field(default_factory=list)
    supplied: list[Part] = Field(default_factory=list)
    corrected: list[Part] = Field(default_factory=list)
    seen_in_training: bool | None = False
    """None where the model does not record its training scans."""


class CorrectionRecord(_Record):
    """A file in `corrections/`, as it was when it was last measured."""

    checksum: int
    made_on: ScanRecord
    segments: dict[int, str] = Field(default_factory=dict)
    """The names that the label values had then."""


class Provenance(_Record):
    """All that a result was made from."""

    kind: str
    scan: ScanRecord = ScanRecord()
    listed: dict[str, float] = Field(default_factory=dict)
    defaults: dict[str, float] = Field(default_factory=dict)
    """With `listed`, as in `ScanRef`."""
    study: dict[str, str] | None = None
    """As in its manifest's `Row`, with any private value coded. Format 1 does not have it."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Those that shape the files and need no new prediction."""
    prediction: PredictionRecord | None = None
    corrections: dict[str, CorrectionRecord] = Field(default_factory=dict)
    segments: dict[int, str] = Field(default_factory=dict)
    mask_checksum: int | None = None
    """With `segments`, of the mask that was measured."""
    structures: dict[int, str] = Field(default_factory=dict)
    structures_checksum: int | None = None
    """The same two for a brain's structures."""
    lapsed: Decision = ""
    """A decision on the earlier result, which is yet to be taken out of `decisions.csv`."""
    listed_in: str = ""
    """For a file that is missing, the name of the manifest that lists it."""
    is_misnamed: bool = False
    """Its scan was renamed, and the case is yet to follow."""


@dataclass(frozen=True)
class _Place:
    folder: Path | None = field(default=None, compare=False)
    """Results are equal wherever they lie."""


class Result(BaseModel, Pictured):
    """One scan's outcome. A command's measurements, such as `icv_ml`, are further attributes."""

    model_config = ConfigDict(extra="allow", frozen=True)

    case: str
    status: Literal["ok", "review", "refused"]
    reason: str
    flags: list[str] = Field(default_factory=list)
    origin: Literal["predicted", "corrected"] = "predicted"
    corrected: list[Part] = Field(default_factory=list)
    decision: Decision = ""
    command: str
    source: str
    """The scan's path, from the results folder."""
    manifest: dict[str, str] = Field(default_factory=dict)
    """The other cells of the scan's row."""
    files: list[str] = Field(default_factory=list)
    checksums: dict[str, int] = Field(default_factory=dict)
    """Each file's CRC-32, which tells whether the user has edited it."""
    fingerprint: str
    """Of all that the prediction depends on. It is empty where the next run should try again."""
    format_version: int = FORMAT_VERSION
    versions: dict[str, str]
    provenance: Provenance = Field(repr=False)
    _place: _Place = PrivateAttr(default_factory=_Place)

    def __repr__(self) -> str:
        sizes = ("icv_ml", "hc_mm", "bpd_mm", "ofd_mm", "placenta_ml", "volume_ml")
        return brief(self, "case", "status", "decision", "corrected", *sizes, "reason")

    __str__ = __repr__

    @property
    def folder(self) -> Path | None:
        """The case's own, for a result of a `Study`."""
        return self._place.folder

    def found_in(self, results: Path) -> "Result":
        placed = self.model_copy()
        placed._place = _Place(results / self.case)
        return placed

    @property
    def kind(self) -> Kind:
        return KINDS[self.provenance.kind]

    @property
    def is_placeholder(self) -> bool:
        """It stands for a file that was missing or empty, so nothing is known of its scan."""
        return self.status == "refused" and not self.fingerprint and not self.provenance.scan.sha256

    @property
    def is_vouched_for(self) -> bool:
        """A person has accepted or corrected it, and not rejected it."""
        if self.status == "refused" or self.decision == "reject":
            return False
        return self.decision == "accept" or self.origin == "corrected"

    @property
    def is_usable(self) -> bool:
        """It may go into an average."""
        return self.is_vouched_for or (self.status == "ok" and self.decision != "reject")

    @property
    def seen_in_training(self) -> bool | None:
        """Whether its model was trained on this scan; None if that was not recorded."""
        return self.provenance.prediction.seen_in_training if self.provenance.prediction else False

    def value(self, name: str) -> Any:
        """A measurement or other detail; None if it has none of that name."""
        return (self.model_extra or {}).get(name)

    def with_fields(self, **fields: Any) -> "Result":
        return self.model_copy(update=fields)

    def with_provenance(self, **fields: Any) -> "Result":
        return self.with_fields(provenance=self.provenance.model_copy(update=fields))

    def as_json(self) -> dict[str, Any]:
        """With the provenance last, out of a reader's way."""
        fields = self.model_dump(mode="json")
        fields["provenance"] = fields.pop("provenance")
        return fields
