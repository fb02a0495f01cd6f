"""`sonofetal template`: the mean and variance of aligned brains, as in Figure 9 of Namburete 2018."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sonofetal import anatomy
from sonofetal.brain.result import aligned_grid
from sonofetal.errors import ScanError, UsageError
from sonofetal.geometry import Grid, Volume, filters, transforms
from sonofetal.geometry.masks import within_hull
from sonofetal.geometry.resample import resample
from sonofetal.io.atomic import encode
from sonofetal.io.loadsave import FilePath, load, save
from sonofetal.io.table import table_text
from sonofetal.io.work_folder import WorkFolder
from sonofetal.keywords import checks_keywords
from sonofetal.metrics.skull import Ellipsoid
from sonofetal.pipelines.stored import current_results
from sonofetal.progress import Progress, notice, silent
from sonofetal.report.planes import BRAIN_PLANES, PLANES_PICTURE, draw_planes
from sonofetal.study.kinds import ALIGNED, BRAIN
from sonofetal.study.result import Result

_TABLE = "template.csv"
_PICTURE = "mean.jpg"
_NO_AGE = "age_unknown"
_VOLUMES = ("mean.nii.gz", "variance.nii.gz", "count.nii.gz")
_CORE = np.array([0.48, 0.58, 0.42])
"""Radii, in brain sizes, of an ellipsoid that lies inside any skull."""


@checks_keywords
def template(
    results: FilePath,
    output: FilePath,
    *,
    age_band_weeks: int | None = None,
    age_from_hc: bool = False,
    scale: bool = False,
    mirror: bool = False,
    normalise: bool = False,
    include_review: bool = False,
    progress: Progress = silent,
) -> dict[str, list[str]]:
    """Average the brains that are `ok`, accepted or corrected, and not rejected.

    It writes their `mean`, `variance` and `count` volumes.

    Parameters
    ----------
    results : path
        The output folder of `run_brain`.
    output : path
    age_band_weeks : int, optional
        Gives each band of so many weeks a folder of its own.
    age_from_hc : bool
        Puts a scan with no given age in the band that its HC suggests, which sorts it by size.
    scale : bool
        Removes size.
    mirror : bool
        Puts the clearer hemisphere at +x.
    normalise : bool
        Gives each brain a grey of mean 0 and standard deviation 1.
    include_review : bool
        Also takes the undecided results that are marked `review`.

    Returns
    -------
    dict
        The cases of each group, by its folder.

    Examples
    --------
    >>> template("out", "templates", age_band_weeks=2)  # doctest: +SKIP
    """
    if age_band_weeks is not None and age_band_weeks < 1:
        raise UsageError(f"`age_band_weeks=` must be 1 or more; got {age_band_weeks}")
    source = Path(results)
    brains = _chosen(source, include_review, progress)
    groups: dict[str, list[Result]] = {}
    for brain in brains:
        groups.setdefault(_group(brain, age_band_weeks, age_from_hc), []).append(brain)
    if groups.keys() == {_NO_AGE} and not age_from_hc:
        raise UsageError(
            f"{source}: none of its scans has a given age. Run `sonofetal brain` again with a table of ages "
            f"or dates, or sort them by the size of the head with `age_from_hc=True`."
        )
    groups = dict(sorted(groups.items()))
    grid = aligned_grid(max(brain.value("aligned_voxel_mm") for brain in brains))
    rows = []
    with WorkFolder(Path(output)).locked() as folder:
        folder.check_free(
            [_TABLE, *(f"{group}/{name}" for group in groups for name in (*_VOLUMES, _PICTURE))]
        )
        for group, members in groups.items():
            moments = _Moments(grid)
            for brain in members:
                size_mm = anatomy.size_mm(anatomy.REFERENCE_ICV_ML if scale else brain.value("icv_ml"))
                grey, seen = _on(grid, source, brain, scale)
                core = Ellipsoid(np.zeros(3), np.eye(3), _CORE * size_mm).mask(grid) & seen
                beam = brain.value("beam_in_brain")
                flip = mirror and _left_is_clearer(Volume(grey, grid), core, size_mm, beam)
                if normalise:
                    grey = (grey - grey[core].mean()) / grey[core].std()
                step = -1 if flip else 1
                moments.add(grey[::step], seen[::step])
                rows.append({"case": brain.case, "group": group, "mirrored": flip})
                progress("template", len(rows) / len(brains), "")
            for name, array in zip(_VOLUMES, moments.volumes(), strict=True):
                with folder.writing(f"{group}/{name}") as partial:
                    save(Volume(array, grid), partial)
            pictures = draw_planes(
                Volume(moments.mean, grid), None, BRAIN_PLANES, np.zeros(3), 2.1 * size_mm, has_size=not scale
            )
            folder.write(f"{group}/{_PICTURE}", pictures[PLANES_PICTURE])
        folder.write(_TABLE, encode(table_text(list(rows[0]), rows)))
    return {group: [brain.case for brain in members] for group, members in groups.items()}


def _chosen(source: Path, include_review: bool, progress: Progress) -> list[Result]:
    aligned = [one for one in current_results(source, progress) if one.kind == BRAIN and ALIGNED in one.files]
    kept = [brain for brain in aligned if brain.decision != "reject"]
    if len(kept) < len(aligned):
        notice(f"{len(aligned) - len(kept)} of the scans are rejected, and are left out.")
    chosen = [brain for brain in kept if brain.is_usable or (include_review and brain.status == "review")]
    if not chosen:
        raise UsageError(
            f"{source}: holds no brain that is ok, accepted or corrected. "
            "Give the output of `sonofetal brain`; `include_review=True` takes more."
        )
    return chosen


def _group(brain: Result, band_weeks: int | None, age_from_hc: bool) -> str:
    if band_weeks is None:
        return "."
    if brain.value("age_weeks") is None or (brain.value("age_source") == "HC" and not age_from_hc):
        return _NO_AGE
    start = int(brain.value("age_weeks") // band_weeks * band_weeks)
    return f"weeks_{start}-{start + band_weeks - 1}"


def _on(grid: Grid, source: Path, brain: Result, scale: bool) -> tuple[np.ndarray, np.ndarray]:
    """An aligned volume's grey at the template's size, and the voxels that its scan saw."""
    try:
        aligned = load(source / brain.case / ALIGNED)
    except ScanError as error:
        raise UsageError(f"{source / brain.case}: {error} Then run `sonofetal brain` again.") from None
    seen = Volume(within_hull(aligned.array > aligned.array.min()), aligned.grid)
    was_scaled = brain.value("scaled")
    if scale == was_scaled and grid.matches(aligned.grid):
        return aligned.array.astype(np.float32), seen.array
    zoom = transforms.affine(np.eye(3) * brain.value("scale") ** (scale - was_scaled))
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

    def volumes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean, the variance and the count."""
        return self.mean, self.squares / np.maximum(self.count, 1), self.count.astype(np.int32)
