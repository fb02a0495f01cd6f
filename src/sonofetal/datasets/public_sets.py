"""The two public sets of 2D images, in the layout of their downloads, each with one fixed split by woman."""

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
_NOMINAL_PIXEL_MM = 0.4


@dataclass(frozen=True)
class PublicImage:
    path: Path
    plane: str
    """"Trans-thalamic", "Trans-ventricular", "Trans-cerebellum", "Other" or "Not A Brain"."""
    pixel_mm: float | None = None
    hc_mm: float | None = None

    @property
    def is_head(self) -> bool:
        return self.plane != "Not A Brain"

    def load(self) -> Volume:
        """An image of unknown pixel size gets a nominal one, so no length in it means anything."""
        return load_image(self.path, pixel_mm=self.pixel_mm or _NOMINAL_PIXEL_MM)

    def skull(self) -> Ellipse | None:
        """The sonographer's ellipse, if there is one."""
        if self.hc_mm is None:
            return None
        outline = load_image(self.path.with_name(self.path.stem + OUTLINE_ENDING), pixel_mm=self.pixel_mm)
        return Ellipse.through(outline.grid.to_world(np.argwhere(outline.array > 127))[:, :2])


def hc18(folder: Path, *, held_out: bool) -> list[PublicImage]:
    """A fifth is held out, by the three digits that the images of one examination share."""
    return [
        PublicImage(folder / "training_set" / name, "Trans-thalamic", float(pixel_mm), float(hc_mm))
        for name, pixel_mm, hc_mm in _rows(folder / "training_set_pixel_size_and_HC.csv", ",")
        if _is_held_out(name[:3], 5) == held_out
    ]


def fetal_planes(folder: Path, *, held_out: bool) -> list[PublicImage]:
    """A third of the patients are held out."""
    return [
        PublicImage(folder / "Images" / f"{name}.png", plane)
        for name, patient, _, plane, *_ in _rows(folder / "FETAL_PLANES_DB_data.csv", ";")
        if _is_held_out(patient, 3) == held_out
    ]


def _rows(table: Path, separator: str) -> list[list[str]]:
    if not table.is_file():
        raise UsageError(f"{table.parent}: has no {table.name}. Give the folder as it was downloaded.")
    return list(csv.reader(table.read_text(encoding="utf-8").splitlines()[1:], delimiter=separator))


def _is_held_out(woman: str, one_in: int) -> bool:
    """By a hash, so that the whole set and any subset of it agree."""
    return int.from_bytes(hashlib.sha256(woman.encode()).digest()[:4]) % one_in == 0
