"""`sonofetal template`: the mean and variance of aligned brains, as in Figure 9 of Namburete 2018."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sonofetal import anatomy
from sonofetal.brain.result import aligned_grid
from sonofetal.errors import ScanError, UsageError
from sonofetal.geometry import Grid, Volume, filters, transforms
from sonofetal.geometry.masks import within_hull
from sonofetal.geometry.resample import resample
from sonofetal.io.atomic import write_bytes
from sonofetal.io.loadsave import FilePath, load, save
from sonofetal.io.table import write_table
from sonofetal.metrics.skull import Ellipsoid
from sonofetal.progress import Progress, silent
from sonofetal.report.planes import BRAIN_PLANES, PLANES_PICTURE, draw_planes
from sonofetal.study.result import ALIGNED, read_results

Record = dict[str, Any]
_CORE = np.array([0.48, 0.58, 0.42])
"""Radii, in brain sizes, of an ellipsoid that lies inside any skull."""


def template(
    results: FilePath,
    output: FilePath,
    *,
    age_band_weeks: int | None = None,
    scale: bool = False,
    mirror: bool = False,
    normalise: bool = False,
    include_review: bool = False,
    progress: Progress = silent,
) -> dict[str, list[str]]:
    """Write `mean`, `variance` and `count` volumes, and return the cases of each group by its folder.

    With `age_band_weeks`, each band of ages gets a folder. `scale` removes size, `mirror` puts the clearer
    hemisphere at +x, and `normalise` gives each brain a grey of mean 0 and standard deviation 1.
    """
    source, folder = Path(results), Path(output)
    wanted = ("ok", "review") if include_review else ("ok",)
    records = [
        one.model_dump() for one in read_results(source) if one.command == "brain" and one.status in wanted
    ]
    if not records:
        raise UsageError(
            f"{source}: holds no brain marked {' or '.join(wanted)}. "
            "Give the output of `sonofetal brain`; --include-review takes more."
        )
    if age_band_weeks is not None and age_band_weeks < 1:
        raise UsageError(f"--weeks must be 1 or more; got {age_band_weeks}")
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(_group(record, age_band_weeks), []).append(record)
    grid, rows = aligned_grid(max(record["aligned_voxel_mm"] for record in records)), []
    for name, members in sorted(groups.items()):
        moments = _Moments(grid)
        for record in members:
            size_mm = anatomy.size_mm(anatomy.REFERENCE_ICV_ML if scale else record["icv_ml"])
            grey, seen = _on(grid, source, record, scale)
            core = Ellipsoid(np.zeros(3), np.eye(3), _CORE * size_mm).mask(grid) & seen
            if flip := mirror and _left_is_clearer(
                Volume(grey, grid), core, size_mm, record["beam_in_brain"]
            ):
                grey, seen, core = grey[::-1], seen[::-1], core[::-1]
            moments.add((grey - grey[core].mean()) / grey[core].std() if normalise else grey, seen)
            rows.append({"case": record["case"], "group": name, "mirrored": flip})
            progress("template", len(rows) / len(records), "")
        for kind, array in moments.volumes():
            save(Volume(array, grid), folder / name / f"{kind}.nii.gz")
        pictures = draw_planes(Volume(moments.mean, grid), None, BRAIN_PLANES, np.zeros(3), 2.1 * size_mm)
        write_bytes(folder / name / "mean.jpg", pictures[PLANES_PICTURE])
    write_table(folder / "template.csv", list(rows[0]), rows)
    return {name: [record["case"] for record in members] for name, members in sorted(groups.items())}


def _group(record: Record, band_weeks: int | None) -> str:
    if band_weeks is None:
        return "."
    if record["age_weeks"] is None:
        return "age_unknown"
    start = int(record["age_weeks"] // band_weeks * band_weeks)
    return f"weeks_{start}-{start + band_weeks - 1}"


def _on(grid: Grid, source: Path, record: Record, scale: bool) -> tuple[np.ndarray, np.ndarray]:
    """An aligned volume's grey at the template's size, and the voxels that its scan saw."""
    try:
        aligned = load(source / record["case"] / ALIGNED)
    except ScanError as error:
        raise UsageError(f"{source / record['case']}: {error} Then run `sonofetal brain` again.") from None
    seen = Volume(within_hull(aligned.array > aligned.array.min()), aligned.grid)
    if scale == record["scaled"] and grid.matches(aligned.grid):
        return aligned.array.astype(np.float32), seen.array
    zoom = transforms.affine(np.eye(3) * record["scale"] ** (scale - record["scaled"]))
    return resample(aligned.moved(zoom), grid).array, resample(seen.moved(zoom), grid).array > 0.999


def _left_is_clearer(grey: Volume, core: np.ndarray, size_mm: float, beam: Sequence[float] | None) -> bool:
    """The hemisphere further from the probe, if the file tells that; else the one with more structure."""
    if beam and abs(beam[0]) > 0.5:
        return beam[0] < 0
    fine, coarse = (
        filters.blur(grey.array, share * size_mm / grey.grid.spacing_mm) for share in (0.02, 0.08)
    )
    detail = np.abs(fine - coarse) * (core & core[::-1])
    return bool(detail[: len(detail) // 2].sum() > detail[len(detail) // 2 + 1 :].sum())


class _Moments:
    """Welford's running mean and variance, with a count for each voxel."""

    def __init__(self, grid: Grid) -> None:
        self.count, self.mean, self.squares = (np.zeros(grid.shape, np.float32) for _ in range(3))

    def add(self, grey: np.ndarray, seen: np.ndarray) -> None:
        self.count += seen
        gap = (grey - self.mean) * seen
        self.mean += gap / np.maximum(self.count, 1)
        self.squares += gap * (grey - self.mean)

    def volumes(self) -> Iterator[tuple[str, np.ndarray]]:
        yield "mean", self.mean
        yield "variance", self.squares / np.maximum(self.count, 1)
        yield "count", self.count.astype(np.int32)
