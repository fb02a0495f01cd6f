"""The public sets of 2D images, in the layout of their downloads, with fixed folds by woman."""

import csv
import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sonofetal.errors import UsageError
from sonofetal.geometry import Volume
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.io.image import load_image

OUTLINE_ENDING = "_Annotation.png"
OTHER_VIEW, NO_HEAD = "Other", "Not A Brain"
_NOMINAL_PIXEL_MM = 0.4
_PLANE_NAMES = {
    "Trans-thalamic": "transthalamic",
    "Trans-ventricular": "transventricular",
    "Trans-cerebellum": "transcerebellar",
}


@dataclass(frozen=True)
class PublicImage:
    path: Path
    woman: str
    plane: str
    """"Trans-thalamic", "Trans-ventricular", "Trans-cerebellum", "Other" or "Not A Brain"."""
    pixel_mm: float | None = None
    hc_mm: float | None = None

    @property
    def is_head(self) -> bool:
        return self.plane != NO_HEAD

    @property
    def plane_name(self) -> str:
        """The plane as `head` names it."""
        return _PLANE_NAMES.get(self.plane, "other")

    def fold(self, folds: int) -> int:
        """By a hash, so that the whole set and any subset of it agree."""
        return int.from_bytes(hashlib.sha256(self.woman.encode()).digest()[:4]) % folds

    def load(self) -> Volume:
        """An image of unknown pixel size gets a nominal one, so no length in it means anything."""
        return load_image(self.path, pixel_mm=self.pixel_mm or _NOMINAL_PIXEL_MM)

    def skull(self) -> Ellipse | None:
        """The sonographer's ellipse, if there is one."""
        if self.hc_mm is None:
            return None
        outline = load_image(self.path.with_name(self.path.stem + OUTLINE_ENDING), pixel_mm=self.pixel_mm)
        return Ellipse.through(outline.grid.to_world(np.argwhere(outline.array > 127))[:, :2])


def hc18(folder: Path) -> list[PublicImage]:
    """The images of one examination share their first three digits."""
    return [
        PublicImage(folder / "training_set" / name, name[:3], "Trans-thalamic", float(pixel_mm), float(hc_mm))
        for name, pixel_mm, hc_mm in _rows(folder / "training_set_pixel_size_and_HC.csv", ",")
    ]


def fetal_planes(folder: Path) -> list[PublicImage]:
    return [
        PublicImage(folder / "Images" / f"{name}.png", patient, plane)
        for name, patient, _, plane, *_ in _rows(folder / "FETAL_PLANES_DB_data.csv", ";")
    ]


def profiles(folder: Path) -> list[PublicImage]:
    """Sagittal views of the first trimester. They name no woman, so ten files in a row count as one."""
    paths = sorted(folder.glob("*.png"))
    if not paths:
        raise UsageError(f"{folder}: has no PNG images. Give the folder of profiles.")
    return [PublicImage(path, str(number // 10), OTHER_VIEW) for number, path in enumerate(paths)]


def for_slices(
    hc18_folder: Path | None, planes_folder: Path | None, *, held_out: bool
) -> list[list[PublicImage]]:
    """Both sets under the slice model's split, which holds out a fifth of HC18 and a third of the other."""
    sets = [hc18(hc18_folder) if hc18_folder else [], fetal_planes(planes_folder) if planes_folder else []]
    return [
        [image for image in images if (image.fold(folds) == 0) == held_out]
        for images, folds in zip(sets, (5, 3), strict=True)
    ]


def _rows(table: Path, separator: str) -> list[list[str]]:
    if not table.is_file():
        raise UsageError(f"{table.parent}: has no {table.name}. Give the folder as it was downloaded.")
    return list(csv.reader(table.read_text(encoding="utf-8").splitlines()[1:], delimiter=separator))
