"""`sonofetal simulate brain`."""

import inspect
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from sonofetal.commands.simulated_dataset import fill_dataset, save_case
from sonofetal.datasets.scan_list import find_scans
from sonofetal.errors import UsageError
from sonofetal.io.atomic import write_json
from sonofetal.io.loadsave import FilePath, load
from sonofetal.io.names import stem
from sonofetal.keywords import checks_keywords
from sonofetal.progress import Progress, silent
from sonofetal.simulate.atlas import Atlas
from sonofetal.simulate.brain_scan import WEEKS, drawn_atlas, simulate_head, simulate_headless
from sonofetal.simulate.head import Head


@dataclass(frozen=True)
class _Plan:
    folder: Path
    seed: int
    label_maps: tuple[Path, ...]
    weeks: tuple[float, float]
    voxels: int
    drawn_share: float
    headless_share: float
    faint_share: float
    protocol: bool


@checks_keywords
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
    faint_share: float = 0.0,
    protocol: bool = False,
    workers: int | None = None,
    progress: Progress = silent,
) -> Path:
    """Write `n` scans with their masks and their truth. Each depends on the options and its own number alone.

    Scans that an earlier call with the same options finished are kept.

    Parameters
    ----------
    anatomy : path or paths
        Brain label maps, or folders of them. With none, every brain is drawn.
    weeks : two floats
        The range of gestational ages.
    voxels : int
        The grid's longest side.
    drawn_share : float
        The share of heads that are drawn even though there is `anatomy`.
    headless_share : float
        The share of scans with no head.
    faint_share : float
        The share of skulls that hardly echo, besides the eighth that never do.
    protocol : bool
        Images each head axially.

    Examples
    --------
    >>> dataset = simulate_brain("simulated", 10, weeks=(20, 24))  # doctest: +SKIP
    """
    if not WEEKS[0] <= weeks[0] <= weeks[1] <= WEEKS[1]:
        raise UsageError(
            f"`weeks=` must rise, within {WEEKS[0]:g} to {WEEKS[1]:g}; got {weeks[0]:g} {weeks[1]:g}"
        )
    shares = drawn_share, headless_share, faint_share
    if not all(0 <= share <= 1 for share in shares):
        raise UsageError("`drawn_share=`, `headless_share=` and `faint_share=` must be shares from 0 to 1")
    label_maps = tuple(case.path.resolve() for case in find_scans(anatomy))
    plan = _Plan(Path(output).resolve(), seed, label_maps, weeks, voxels, *shares, protocol)
    options = asdict(plan) | {"label_maps": [_anatomy_name(path) for path in label_maps]}
    del options["folder"]
    defaults = inspect.unwrap(simulate_brain).__kwdefaults__
    fill_dataset(plan.folder, options, defaults, n, partial(_write_case, plan), workers, progress)
    return Path(output)


def _anatomy_name(path: Path) -> str:
    return f"{path.parent.name}/{stem(path)}"


def _write_case(plan: _Plan, index: int, case: str) -> None:
    rng = np.random.default_rng([plan.seed, index])
    age_weeks = rng.uniform(*plan.weeks)
    if rng.random() < plan.headless_share:
        made = simulate_headless(age_weeks, plan.voxels, rng)
    else:
        head = Head.draw(_choose_atlas(plan, age_weeks, rng), age_weeks, rng)
        faint = plan.faint_share > 0 and rng.random() < plan.faint_share
        made = simulate_head(head, plan.voxels, rng, protocol=plan.protocol, faint=faint)
    truth = {"simulated": True, "age_weeks": round(age_weeks, 2)} | made.truth
    write_json(plan.folder / "posesTr" / f"{case}.json", truth)
    save_case(plan.folder, case, made.scan, made.mask, made.structures)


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
