"""Labelled datasets: a folder in Decathlon or nnU-Net layout, or a manifest."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ValidationError, model_validator

from sonofetal.datasets.manifest import read_manifest
from sonofetal.datasets.scan_list import Case, files_under, gather_cases, stem, unique_names
from sonofetal.errors import ScanError, UsageError
from sonofetal.geometry import transforms
from sonofetal.io.loadsave import FilePath

DATASET_MANIFEST = "dataset.csv"


class Truth(BaseModel):
    """What is known of a scan besides its label. A brain's `result.json` is such a file too."""

    scan_to_brain: list[tuple[float, float, float, float]] | None = None
    simulated: bool = False
    age_weeks: float | None = None
    anatomy: str | None = None
    site: str | None = None
    eyes_mm: list[tuple[float, float, float]] | None = None
    """The centres of the eyes that the scan shows, in its own frame. None says that nobody looked."""
    skull_wall_mm: float | None = None
    hc_mm: float | None = None
    bpd_mm: float | None = None
    ofd_mm: float | None = None
    planes: dict[str, tuple[float, float, float, float]] | None = None
    """Each standard plane's equation in the scan's frame."""

    @model_validator(mode="before")
    @classmethod
    def _without_estimates(cls, fields: Any) -> Any:
        """Whoever uses a result as a pose file vouches for its pose, and not for what we measured from it."""
        if not isinstance(fields, dict) or "fingerprint" not in fields:
            return fields
        kept = ["scan_to_brain", "simulated", "eyes_mm"]
        if fields.get("age_source") == "given":
            kept.append("age_weeks")
        return {name: fields[name] for name in kept if name in fields}

    @property
    def headless(self) -> bool:
        """A `scan_to_brain` that is given as null says that the scan has no head."""
        return "scan_to_brain" in self.model_fields_set and self.scan_to_brain is None

    @property
    def eyes(self) -> np.ndarray | None:
        """`eyes_mm` as an array of shape (n, 3)."""
        return None if self.eyes_mm is None and not self.headless else np.reshape(self.eyes_mm or [], (-1, 3))

    @property
    def group(self) -> str | None:
        """The placenta's site, or the folder of the label map that a simulated head came from."""
        return self.site or (self.anatomy and self.anatomy.partition("/")[0])


@dataclass(frozen=True)
class LabelledScan:
    case: str
    image: Path
    label: Path
    pose: Path | None
    cells: Mapping[str, str] = field(default_factory=dict)
    """Its row of the manifest."""

    @property
    def woman(self) -> str:
        """Without a manifest that says otherwise, each scan is of another woman."""
        return self.cells.get("woman", "").casefold() or f"case {self.case}"

    def truth(self) -> Truth:
        """What the pose file says, or else the manifest."""
        if self.pose is None:
            simulated = self.cells.get("simulated", "").lower() in ("true", "yes", "1")
            return Truth(simulated=simulated, site=self.cells.get("site", "").lower() or None)
        rule = "It needs `scan_to_brain`: a rigid 4x4 matrix, as nested lists, without mirroring or scale."
        try:
            truth = Truth.model_validate_json(self.pose.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise ScanError(f"{self.pose.name}: cannot be read ({error.strerror}). Check the path.") from None
        except (ValidationError, UnicodeDecodeError):
            raise ScanError(f"{self.pose.name}: not a pose file in UTF-8 JSON. {rule}") from None
        if truth.scan_to_brain is not None and not transforms.is_rigid(np.array(truth.scan_to_brain)):
            raise ScanError(f"{self.pose.name}: not a rotation and shift. {rule}")
        return truth


Dataset = FilePath | list[LabelledScan]


def find_dataset(source: Dataset) -> list[LabelledScan]:
    """A folder that holds a `dataset.csv` is read through it: that says whose scan is whose."""
    if isinstance(source, list):
        return source
    source = Path(source)
    source = source / DATASET_MANIFEST if (source / DATASET_MANIFEST).is_file() else source
    return _from_manifest(source) if source.is_file() else _from_folder(source)


def dataset_stamp(scans: Sequence[LabelledScan]) -> str:
    """Changes when a file's name, size or date does, or whose scan it is."""
    files = [path for scan in scans for path in (scan.image, scan.label, scan.pose) if path and path.exists()]
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    women = [scan.woman for scan in scans if "woman" in scan.cells]
    return hashlib.sha256(json.dumps([*stamps, *women]).encode()).hexdigest()


def data_kind(scans: Iterable[LabelledScan]) -> Literal["simulated", "real", "mixed"]:
    simulated = [scan.truth().simulated for scan in scans]
    return "simulated" if all(simulated) else "mixed" if any(simulated) else "real"


def _from_manifest(path: Path) -> list[LabelledScan]:
    rows = read_manifest(path)
    cases, scans = unique_names([Case(stem(row.file), row.file) for row in rows]), []
    for row, case in zip(rows, cases, strict=True):
        if (label := row.path("label")) is None:
            raise UsageError(f"{row.place}: no label. A dataset needs a filled 'label' column.")
        scans.append(LabelledScan(case.name, case.path, label, row.path("pose"), row.cells))
    return scans


def _from_folder(folder: Path) -> list[LabelledScan]:
    cases = gather_cases(list(files_under(folder / "imagesTr")))
    if not cases:
        raise UsageError(
            f"{folder}: not a dataset. Give a folder with scans in imagesTr/ and labelsTr/, or a CSV."
        )
    labels: dict[Path, list[Path]] = {}
    for path in files_under(folder / "labelsTr"):
        labels.setdefault(path.relative_to(folder / "labelsTr").with_name(stem(path)), []).append(path)
    scans = []
    for case in cases:
        key = (place := case.path.parent if case.parts else case.path).relative_to(
            folder / "imagesTr"
        ).parent / stem(place)
        key = key if key in labels else key.with_name(key.name.removesuffix("_0000"))
        if len(found := labels.get(key, [])) != 1:
            raise UsageError(
                f"{case.path}: has {len(found)} labels named '{key}' in labelsTr/. It needs exactly one."
            )
        pose = folder / "posesTr" / f"{key}.json"
        scans.append(LabelledScan(case.name, case.path, found[0], pose if pose.exists() else None))
    return scans
