"""Write simulated scans as a labelled dataset."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from sonofetal.cohort.runner import in_parallel
from sonofetal.errors import UsageError
from sonofetal.io.atomic import write_json, write_text
from sonofetal.io.loadsave import FilePath, load, save
from sonofetal.io.scan_list import files_under, find_scans, stem
from sonofetal.progress import Progress, silent
from sonofetal.simulate.atlas import Atlas
from sonofetal.simulate.brain_scan import WEEKS, drawn_atlas, simulate_head, simulate_headless

VOXELS = (32, 320)
MAX_SCANS = 100_000


@dataclass(frozen=True)
class _Plan:
    folder: Path
    seed: int
    label_maps: tuple[Path, ...]
    weeks: tuple[float, float]
    voxels: int
    drawn_share: float
    headless_share: float

    def file(self, part: str, index: int, extension: str) -> Path:
        return self.folder / part / f"sim{self.seed}-{index:05d}{extension}"


def simulate_brain(
    output: FilePath,
    n: int,
    *,
    seed: int = 0,
    anatomy: FilePath | Sequence[FilePath] = (),
    weeks: tuple[float, float] = WEEKS,
    voxels: int = 160,
    drawn_share: float = 0.0,
    headless_share: float = 0.0,
    workers: int | None = None,
    progress: Progress = silent,
) -> Path:
    """Write `n` scans with their masks, eyes and poses. Each depends on the options and its own number alone.

    `anatomy` names brain label maps, or folders of them; with none, every brain is drawn. `voxels` is the
    grid's longest side. `drawn_share` of the heads are drawn even so, and `headless_share` of the scans
    have no head. Scans that an earlier call with the same options finished are kept.
    """
    for rule, holds in {
        f"-n must be 1 to {MAX_SCANS:,}": 1 <= n <= MAX_SCANS,
        "--seed must not be negative": seed >= 0,
        f"--weeks must rise, within {WEEKS[0]:g} to {WEEKS[1]:g}": WEEKS[0]
        <= weeks[0]
        <= weeks[1]
        <= WEEKS[1],
        f"--voxels must be {VOXELS[0]} to {VOXELS[1]}": VOXELS[0] <= voxels <= VOXELS[1],
        "--drawn and --headless must be 0 to 1": 0 <= drawn_share <= 1 and 0 <= headless_share <= 1,
    }.items():
        if not holds:
            raise UsageError(rule)
    label_maps = tuple(case.path.resolve() for case in find_scans(anatomy))
    plan = _Plan(Path(output).resolve(), seed, label_maps, weeks, voxels, drawn_share, headless_share)
    _claim(plan)
    missing = [(plan, index) for index in range(n) if not plan.file("imagesTr", index, ".nii.gz").exists()]
    for done, _ in enumerate(in_parallel(_write_case, missing, workers), 1):
        progress("simulate", done / len(missing), f"{done} of {len(missing)}")
    return Path(output)


def _claim(plan: _Plan) -> None:
    """Simulated scans are never mixed into a folder of other scans."""
    record, options = plan.folder / "simulation.json", asdict(plan)
    options |= {"folder": None, "label_maps": [_anatomy_name(path) for path in plan.label_maps]}
    text = json.dumps({name: value for name, value in options.items() if value is not None}, indent=2)
    if record.exists() and record.read_text() == text:
        return
    if any(files_under(plan.folder)):
        raise UsageError(f"{plan.folder}: already holds other scans. Choose an empty folder.")
    write_text(record, text)


def _anatomy_name(path: Path) -> str:
    return f"{path.parent.name}/{stem(path)}"


def _write_case(plan: _Plan, index: int) -> None:
    rng = np.random.default_rng([plan.seed, index])
    age_weeks = rng.uniform(*plan.weeks)
    if rng.random() < plan.headless_share:
        made = simulate_headless(age_weeks, plan.voxels, rng)
    else:
        made = simulate_head(_choose_atlas(plan, age_weeks, rng), age_weeks, plan.voxels, rng)
    truth = {
        "simulated": True,
        "age_weeks": round(age_weeks, 2),
        "anatomy": made.anatomy,
        "icv_ml": made.icv_ml,
        "scan_to_brain": None if made.scan_to_brain is None else made.scan_to_brain.tolist(),
        "eyes_mm": None if made.eyes_mm is None else made.eyes_mm.tolist(),
    }
    save(made.mask, plan.file("labelsTr", index, ".nii.gz"))
    write_json(plan.file("posesTr", index, ".json"), truth)
    # The image comes last, so that an interrupted run leaves no scan without its truth.
    save(made.scan, plan.file("imagesTr", index, ".nii.gz"))


def _choose_atlas(plan: _Plan, age_weeks: float, rng: np.random.Generator) -> Atlas:
    """A label map near that age, where file names give one (`week28...`), or else a drawn brain."""
    if rng.random() < plan.drawn_share or not plan.label_maps:
        return _drawn(plan.seed, 2 * round(age_weeks / 2))
    found = [re.search(r"week(\d+)", path.name, re.IGNORECASE) for path in plan.label_maps]
    gaps = np.array([abs(int(match[1]) - age_weeks) if match else 0 for match in found])
    weights = np.exp(-(((gaps - gaps.min()) / 4) ** 2))
    return _from_file(plan.label_maps[rng.choice(len(weights), p=weights / weights.sum())])


@lru_cache(maxsize=16)
def _drawn(seed: int, week: int) -> Atlas:
    return drawn_atlas(week, np.random.default_rng([seed, week, 1]))


@lru_cache(maxsize=64)
def _from_file(path: Path) -> Atlas:
    return Atlas.from_labels(_anatomy_name(path), load(path))
