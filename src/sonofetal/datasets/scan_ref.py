"""A reference to one scan: where it is, how to read it, and all that the user has said of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from sonofetal.datasets.truth import Truth, read_truth
from sonofetal.errors import ScanError, UsageError
from sonofetal.geometry import Grid, Volume
from sonofetal.io.digests import scan_files
from sonofetal.io.labels import structure_on
from sonofetal.io.loadsave import naming, read_scan
from sonofetal.io.reading import DEFAULT_READING, ReadOptions
from sonofetal.io.segmentation import Segmentation, read_segmentation
from sonofetal.labels import has
from sonofetal.sheets.manifest import Row

SIMULATION_FILE = "simulation.json"
"""Marks a dataset's folder as simulated."""


def place_of(path: Path) -> Path:
    """The absolute path with its folders resolved. A link keeps its own name."""
    return path.parent.resolve() / path.name


@dataclass(frozen=True)
class Annotation:
    label: Path
    pose: Path | None = None
    is_predicted: bool = False
    """The label is known to be a model's output. Its own header may say so too."""
    structures: Path | None = None
    """Further named structures, where `label` is one mask."""


@dataclass(frozen=True)
class ScanRef:
    case: str
    path: Path
    parts: tuple[Path, ...] = ()
    """All the files of a series of DICOM slices; `path` is the first."""
    reading: ReadOptions = DEFAULT_READING
    row: Row | None = None
    defaults: Mapping[str, float] = field(default_factory=dict)
    """Values that a result depends on, such as `age_weeks`. They hold where the row says nothing."""
    has_own_line: bool = False
    """A table of pixel sizes names this very file, so it gets a row even if it is a copy of another."""
    annotation: Annotation | None = None
    same_woman_as: str = ""
    """Stands for the row's woman, where she has another scan of the same voxels or her ID is private."""
    voxel_digest: str = ""
    """Known once `identified` has read the scan."""

    @property
    def listed(self) -> dict[str, float]:
        return self.row.given if self.row else {}

    @property
    def given(self) -> dict[str, float]:
        return {**self.defaults, **self.listed}

    def with_default(self, name: str, value: float | None) -> "ScanRef":
        return self if value is None else replace(self, defaults={**self.defaults, name: value})

    @property
    def study(self) -> dict[str, str]:
        return self.row.study if self.row else {}

    @property
    def passed_on(self) -> dict[str, str]:
        return self.row.passed_on if self.row else {}

    @property
    def woman(self) -> str:
        """Without a manifest that says otherwise, each scan is of another woman."""
        return self.same_woman_as or self.study.get("woman") or f"case {self.case}"

    @property
    def folder(self) -> Path:
        """Where the file, or the folder of slices, is."""
        parent = self.path.absolute().parent
        return parent.parent if self.parts else parent

    @property
    def label(self) -> Path:
        if self.annotation is None:
            raise UsageError(f"{self.path}: has no label. Give a dataset.")
        return self.annotation.label

    @property
    def structures(self) -> Path:
        """The file that names all of its structures."""
        return (self.annotation and self.annotation.structures) or self.label

    @property
    def pose(self) -> Path | None:
        return self.annotation.pose if self.annotation else None

    def absolute(self) -> "ScanRef":
        """With paths that any worker finds, and one spelling for each place."""
        annotation = self.annotation
        if annotation is not None:
            pose = annotation.pose.absolute() if annotation.pose else None
            structures = annotation.structures.absolute() if annotation.structures else None
            annotation = replace(
                annotation, label=annotation.label.absolute(), pose=pose, structures=structures
            )
        return replace(
            self, path=place_of(self.path), parts=tuple(map(place_of, self.parts)), annotation=annotation
        )

    def files(self) -> list[Path]:
        """Those that exist, of all that the scan is read from."""
        try:
            return scan_files(self.path, self.parts)
        except OSError:
            return []

    def load(self) -> Volume:
        return read_scan(self.path, self.reading)

    def read_label(self, grid: Grid, path: Path | None = None) -> Segmentation:
        """The label file, or that at `path`, in the frame of the scan as it is read, on that grid."""
        path = path or self.label
        if self.reading.spacing_mm is None:
            return read_segmentation(path, options=ReadOptions(frame=self.reading.frame))
        resized = ReadOptions(spacing_mm=self.reading.spacing_mm, frame=self.reading.frame)
        labels = read_segmentation(path, options=resized)
        if labels.grid.shape == grid.shape:
            return labels
        # A cropped or resampled label was drawn either on the right voxel size or on the header's.
        labels = read_segmentation(path, options=ReadOptions(frame=self.reading.frame))
        if np.allclose(labels.grid.spacing_mm, grid.spacing_mm, rtol=0.01):
            return labels
        stated = read_scan(self.path, replace(self.reading, spacing_mm=None)).grid
        return labels.moved(grid.affine @ np.linalg.inv(stated.affine))

    def load_mask(
        self, grid: Grid, segment: str | None, usual: str | None, *, may_be_empty: bool = False
    ) -> Volume:
        """One structure of the label, as `labels.choose` picks it, or else of the further structures."""
        path = self.label
        labels = self.read_label(grid)
        if segment and self.structures != path and not has(labels.segments, segment):
            path = self.structures
            labels = self.read_label(grid, path)
        with naming(path):
            mask = structure_on(grid, labels, segment, usual).volume
            if not may_be_empty and not mask.array.any():
                raise ScanError("the label is empty. Fill it in, or leave the scan out.")
        return mask

    def label_is_predicted(self, grid: Grid) -> bool:
        """Whether it is a model's untouched output, which can be learned from but tests nothing."""
        return bool(self.annotation and self.annotation.is_predicted) or self.read_label(grid).is_predicted

    def truth(self) -> Truth:
        """What the pose file says, and the manifest besides."""
        truth = Truth() if self.pose is None else read_truth(self.pose)
        simulated = (
            truth.simulated
            or self.study.get("simulated") in ("true", "yes", "y", "1")
            or (self.folder.name == "imagesTr" and (self.folder.parent / SIMULATION_FILE).exists())
        )
        site = truth.site or self.study.get("site") or None
        return truth.model_copy(update={"simulated": simulated, "site": site})
