"""Planes and calipers on real 2D images: python -m benchmarks.neurosonogram_images FETAL_PLANES WORK

WORK holds the folds' models, from `recipes.calipers`. A sheet of overlays for each length is written into it,
with the largest errors first: the model-labelled points are green, and the network's red.
"""

import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from recipes.calipers import FOLDS, MARKS
from sonofetal import HeadMeasurement, Model, ScanError
from sonofetal.cli.console import show_table
from sonofetal.datasets import public_sets
from sonofetal.head import views
from sonofetal.head.calipers import PLANE_CLASSES
from sonofetal.head.lengths import LENGTHS, LENGTHS_OF
from sonofetal.head.plane import with_plane
from sonofetal.head.predict import predict_picture
from sonofetal.report import drawing
from sonofetal.training.calipers.sections import read_marks

_TILE, _COLUMNS = 160, 10


@dataclass(frozen=True, eq=False)
class Pair:
    """One length in one image. Either side's ends are None if it does not see the structure."""

    head: HeadMeasurement
    marked_mm: np.ndarray | None
    found_mm: np.ndarray | None

    @property
    def error(self) -> float:
        """As a share; NaN unless both see it."""
        if self.marked_mm is None or self.found_mm is None:
            return np.nan
        return np.linalg.norm(np.subtract(*self.found_mm)) / np.linalg.norm(np.subtract(*self.marked_mm)) - 1


def tile(pair: Pair) -> Image.Image:
    ends = pair.found_mm if pair.marked_mm is None else pair.marked_mm
    field_mm = np.linalg.norm(np.subtract(*ends)) + 0.45 * pair.head.skull.radii_mm[1]
    view = views.cut(pair.head.image, (_TILE, _TILE), ends.mean(axis=0), np.eye(2) * field_mm / _TILE)
    picture = Image.fromarray(drawing.toned(view.array[..., 0].T)).convert("RGB")
    for points_mm, colour in ((pair.marked_mm, "lime"), (pair.found_mm, "red")):
        for point in () if points_mm is None else points_mm:
            ImageDraw.Draw(picture).circle(tuple(view.grid.to_index([*point, 0])[:2]), 2, colour)
    drawing.write(picture, "one sees none" if np.isnan(pair.error) else f"{pair.error:+.0%}", (3, 3), "lt")
    return picture


def write_sheet(pairs: list[Pair], path: Path) -> None:
    shown = [pair for pair in pairs if pair.marked_mm is not None or pair.found_mm is not None]
    shown.sort(key=lambda pair: -np.nan_to_num(abs(pair.error), nan=9))
    sheet = Image.new("RGB", (_COLUMNS * _TILE, -(-len(shown) // _COLUMNS) * _TILE))
    for number, pair in enumerate(shown):
        sheet.paste(tile(pair), (number % _COLUMNS * _TILE, number // _COLUMNS * _TILE))
    sheet.save(path)


def length_row(name: str, pairs: list[Pair]) -> tuple[object, ...]:
    errors = np.array([pair.error for pair in pairs])
    errors = errors[~np.isnan(errors)]
    unseen = [pair for pair in pairs if pair.marked_mm is None]
    figures = (np.median(abs(errors)), np.percentile(abs(errors), 90), np.median(errors))
    return (
        name,
        f"{len(errors)} of {len(pairs) - len(unseen)}",
        *(f"{figure:.1%}" for figure in figures),
        f"{sum(pair.found_mm is not None for pair in unseen)} of {len(unseen)}",
    )


def main(folder: Path, work: Path) -> None:
    marks = read_marks(MARKS)
    named = Counter()
    is_right = [[] for _ in range(FOLDS)]
    pairs = {name: [] for name in LENGTHS}
    for one in public_sets.fetal_planes(folder):
        if not one.is_head:
            continue
        try:
            skull = predict_picture(one.load())
        except ScanError:
            named[one.plane_name, "refused"] += 1
            continue
        model = Model(work / f"calipers-{one.fold(FOLDS)}")
        plane = with_plane(skull, model=model).plane
        named[one.plane_name, plane] += 1
        is_right[one.fold(FOLDS)].append(plane == one.plane_name)
        head = with_plane(skull, one.plane_name, model)
        ends_px = marks[one.path.stem].ends_px if one.path.stem in marks else {}
        for name in ends_px.keys() & LENGTHS_OF[one.plane_name]:
            marked_mm = None if ends_px[name] is None else ends_px[name] * head.image.grid.spacing_mm[:2]
            pairs[name].append(Pair(head, marked_mm, head.lengths.ends_mm.get(name)))
    answers = (*PLANE_CLASSES, "refused")
    show_table([("real", *answers), *((a, *(named[a, b] for b in answers)) for a in PLANE_CLASSES)])
    print(f"right: {sum(named[name, name] for name in PLANE_CLASSES)} of {named.total()}")
    print("by fold, of those not refused:", *(f"{sum(fold)} of {len(fold)}" for fold in is_right))
    header = ("given its plane", "measured", "median error", "90th centile", "bias", "measured though unseen")
    show_table([header, *(length_row(name, pairs[name]) for name in LENGTHS)])
    for name in LENGTHS:
        write_sheet(pairs[name], work / f"overlays-{name}.jpg")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
