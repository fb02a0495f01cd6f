"""One outer fold of the paper's two-tier cross-validation."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sonofetal.crossval.folds import CASES
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import ScanError
from sonofetal.fusion.atlas import Atlas
from sonofetal.fusion.multi_atlas import fuse_warped, warp_atlases
from sonofetal.geometry import Volume
from sonofetal.geometry.filters import one_thread
from sonofetal.geometry.masks import mask_on
from sonofetal.io.atomic import write_bytes
from sonofetal.io.loadsave import save
from sonofetal.io.segmentation import write_slicer
from sonofetal.metrics.overlap import overlap, surface_distances
from sonofetal.placenta import checks
from sonofetal.placenta.forest import Forest
from sonofetal.placenta.predict import PlacentaSegmentation, conclude
from sonofetal.placenta.settings import MOST_ATLASES, Settings
from sonofetal.progress import Progress
from sonofetal.report.planes import PLANES_PICTURE, draw_around
from sonofetal.training.placenta.data import load_example, load_pair
from sonofetal.training.placenta.first_tier import FirstTier, choose_atlases, seen_ranges, usual_softness
from sonofetal.training.placenta.second_tier import HeldOut, inner_forests

_CURVE_SCANS = 3
_CURVE_COUNTS = (1, 2, 3, 5, 10, 20, 35)


def run_fold(
    tier: FirstTier,
    training: Sequence[ScanRef],
    testing: Sequence[ScanRef],
    stem: Path,
    progress: Progress,
) -> list[dict[str, Any]]:
    """A row for each test scan.

    Networks and atlases come from `training`, and forests from other test women.
    """
    segments, seed, rows = tier.options.segments, tier.options.seed, []
    main = tier.settings.main
    with one_thread():
        known, unknown = (
            [load_example(scan, segments, tier.settings) for scan in scans] for scans in (training, testing)
        )
        tier.train(known, stem, 1, progress)
        held_out = tier.predict(unknown, known, MOST_ATLASES, progress)
        atlases = [example.atlases[main] for example in choose_atlases(known, MOST_ATLASES)]
        usual = {"seen": seen_ranges(known, main), "softness": usual_softness(held_out, main)}
        settings = tier.settings.model_copy(update=usual)
        for number, (scan, forests) in enumerate(inner_forests(held_out, settings.preset, seed)):
            rows.append(
                _score(scan, forests, settings, segments, stem.parent / CASES / scan.example.scan.case)
            )
            if number < _CURVE_SCANS and scan.stages[main]:
                rows[-1]["atlas_curve"] = _atlas_curve(
                    scan, atlases, settings, np.random.default_rng([seed, number])
                )
            progress("scoring", len(rows) / len(held_out), "")
    return rows


def _score(
    held_out: HeldOut, forests: list[Forest], settings: Settings, segments: Sequence[str], folder: Path
) -> dict[str, Any]:
    """The case's masks and pictures go into `folder`."""
    example, stages = held_out.example, held_out.stages[settings.main]
    (image, labels), given = load_pair(example.scan, segments), example.scan.truth().site
    truth = labels.mask([labels.segments[settings.main]])
    site = given or (
        checks.site(example.atlas.image, example.atlases[settings.main].labels)
        if example.working.has_cone
        else None
    )
    row: dict[str, Any] = {"case": example.scan.case, "status": "refused", "reason": "no placenta was found"}
    row |= {
        "woman": example.scan.woman,
        "visit": example.scan.study.get("visit"),
        "site": site,
        "site_given": bool(given),
    }
    row["true_ml"] = round(truth.occupied_ml(), 3)
    if len(labels.segments) > 1:
        row |= {f"{segment.column}_dice": 0.0 for segment in labels.segments}
    if stages is None:
        return row
    maps = (stages.networks if len(stages.networks) > 1 else {}) | {
        "network": stages.network.array,
        "fusion": stages.fusion,
    }
    masks = {
        name: mask_on(image.grid, Volume(one, stages.grid).moved(example.working.to_scan))
        for name, one in maps.items()
    }
    with suppress(ScanError):
        if forests:
            result = conclude(image, example.working, held_out.stages, forests, settings)
            _save(folder, image, result, truth)
            for segment in labels.segments if len(labels.segments) > 1 else ():
                ours, theirs = (one.mask([segment]).array for one in (result.labels, labels))
                row[f"{segment.column}_dice"] = round(overlap(ours, theirs)["dice"], 4)
            masks["forest"] = result.mask
            row |= {"status": result.status, "reason": result.reason, "site_found": result.site}
            row |= {"low_ml": round(result.range_ml[0], 3), "high_ml": round(result.range_ml[1], 3)}
            row |= {name: round(value, 3) for name, value in surface_distances(result.mask, truth).items()}
    for name, mask in masks.items():
        row |= {
            f"dice_{name}": round(overlap(mask.array, truth.array)["dice"], 4),
            f"{name}_ml": round(mask.occupied_ml(), 3),
        }
    return row


def _save(folder: Path, image: Volume, result: PlacentaSegmentation, truth: Volume) -> None:
    save(result.mask, folder / "mask.nii.gz")
    if len(result.labels.segments) > 1:
        write_slicer(result.labels, folder / "labels.seg.nrrd", {})
    write_bytes(folder / PLANES_PICTURE, draw_around(image, result.mask, truth)[PLANES_PICTURE])


def _atlas_curve(
    held_out: HeldOut, atlases: list[Atlas], settings: Settings, rng: np.random.Generator
) -> dict[str, Any]:
    """Dice of fusion on the working grid, with the most similar atlases and with random ones."""
    stages = held_out.stages[settings.main]
    assert stages
    image, truth = held_out.example.working.image, held_out.example.atlases[settings.main].labels.array
    warped = warp_atlases(
        image, atlases, prior=stages.network, settings=replace(settings.fusion, atlas_count=None)
    )
    orders = {"best": warped, "random": [warped[n] for n in rng.permutation(len(warped))]}
    return {
        choice: {
            str(count): overlap(fuse_warped(image, order[:count], settings.fusion).labels.array, truth)[
                "dice"
            ]
            for count in _CURVE_COUNTS
            if count <= len(order)
        }
        for choice, order in orders.items()
    }
