"""The structures and the lengths inside the brain, in 3D.

python -m benchmarks.neurosonogram real TEMPLATE.nii.gz
python -m benchmarks.neurosonogram simulated LABEL_MAPS WORK
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

import sonofetal
from benchmarks.brain_accuracy import degrade
from recipes.brain import label_maps
from sonofetal import BrainAlignment, Grid, ScanError, Volume
from sonofetal.anatomy import STRUCTURE_NAMES
from sonofetal.cli.console import show_table
from sonofetal.datasets.labelled import find_dataset
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.geometry import transforms
from sonofetal.geometry.resample import resample
from sonofetal.head.lengths import LENGTHS, WIDE_ATRIUM_MM
from sonofetal.metrics.overlap import overlap

POSES, SCANS, SHADOWED = 20, 150, 30
SHRUNK = 0.85


def shrunk(template: Volume) -> Volume:
    """With the cerebellum's surroundings pulled in: evenly as far as its ends, and then fading."""
    ends_mm = sonofetal.measure_lengths(sonofetal.align_brain(template)).ends_mm["tcd"]
    offsets = np.moveaxis(template.grid.points_mm(), 0, -1) - ends_mm.mean(axis=0)
    beyond = np.linalg.norm(offsets, axis=-1, keepdims=True) / np.linalg.norm(np.subtract(*ends_mm)) - 0.45
    sources = offsets * (1 + (1 / SHRUNK - 1) * np.exp(-((np.maximum(beyond, 0) / 0.25) ** 2)))
    index = np.moveaxis(template.grid.to_index(sources + ends_mm.mean(axis=0)), -1, 0)
    return Volume(ndimage.map_coordinates(template.array.astype(np.float32), index, order=1), template.grid)


def real(template: Volume) -> None:
    rows = [("real template", *(f"{name}: n, median (range)" for name in LENGTHS))]
    volumes = [("mL", *STRUCTURE_NAMES.values())]
    for name, source in (("as it is", template), ("degraded", template), ("shrunk", shrunk(template))):
        rng = np.random.default_rng(15)
        found = defaultdict(list)
        for _ in range(POSES):
            turn = transforms.random_rotation(rng)
            move = transforms.affine(turn, rng.uniform(-10, 10, 3) - turn @ source.grid.centre_mm)
            scan = resample(source.moved(move), Grid.centred((160,) * 3, 0.85))
            brain = sonofetal.align_brain(
                Volume(degrade(scan.array, rng), scan.grid) if name == "degraded" else scan
            )
            lengths = sonofetal.measure_lengths(brain)
            for length in LENGTHS:
                found[length].append(lengths.mm(length))
            for structure, ml in sonofetal.find_structures(brain, lengths).volumes_ml.items():
                found[structure, "ml"].append(ml)
        rows.append((name, *(_spread(found[length]) for length in LENGTHS)))
        volumes.append((name, *(_spread(found[structure, "ml"]) for structure in STRUCTURE_NAMES.values())))
    show_table(rows)
    show_table(volumes)


def _spread(values: list[float | None]) -> str:
    known = [value for value in values if value]
    return f"{len(known)}, {np.median(known):.1f} ({min(known):.1f}-{max(known):.1f})" if known else "0"


def scored(scan: ScanRef, brain: BrainAlignment) -> dict[str, object]:
    """Lengths and volumes are pairs of ours and the true one, with NaN for none."""
    truth = scan.truth()
    start = time.process_time()
    lengths = sonofetal.measure_lengths(brain)
    structures = sonofetal.find_structures(brain, lengths)
    labels = structures.labels.volume.array
    row = {"seconds": time.process_time() - start, "size": brain.size_mm, "group": truth.group}
    true_labels = sonofetal.load(scan.structures).array
    for value, name in STRUCTURE_NAMES.items():
        true_ml = np.sum(true_labels == value) * brain.scan.grid.voxel_ml
        row[value] = np.array([structures.volumes_ml[name], true_ml or None], float)
        if not np.isnan(row[value]).any():
            row[f"{name} Dice"] = overlap(labels == value, true_labels == value)["dice"]
    for name in LENGTHS:
        true_name = name
        if name == "atrium" and lengths.atrium_mm:
            is_right = transforms.apply(np.array(truth.scan_to_brain), lengths.ends_mm[name][1])[0] > 0
            true_name = "right_atrium" if is_right else "left_atrium"
        row[name] = np.array([lengths.mm(name), truth.size(f"{true_name}_mm")], float)
    try:
        row["hc"] = abs(sonofetal.measure_brain(brain).hc_mm / truth.size("hc_mm") - 1)
    except ScanError:
        row["hc"] = np.nan
    return row


def shadowed(scan: ScanRef, brain: BrainAlignment, rng: np.random.Generator) -> dict[str, bool]:
    """By each length, whether it is still given once its structure lies in a ball of shadow."""
    given = {}
    truth = scan.truth()
    for name, structure in (("tcd", "cerebellum"), ("cavum", "cavum")):
        if name not in truth.calipers_mm:
            continue
        ends_mm = np.array(truth.calipers_mm[name])
        radius_mm = np.linalg.norm(np.subtract(*ends_mm)) / 2 + 0.15 * brain.size_mm
        points = np.moveaxis(brain.scan.grid.points_mm(), 0, -1)
        shade = np.clip((radius_mm - np.linalg.norm(points - ends_mm.mean(axis=0), axis=-1)) / 3, 0, 1)
        grey = brain.scan.array * (1 - shade) + shade * rng.rayleigh(rng.uniform(0, 6), shade.shape)
        dark = replace(brain, scan=Volume(grey.astype(np.float32), brain.scan.grid))
        lengths = sonofetal.measure_lengths(dark)
        given[f"{name}_mm"] = lengths.mm(name) is not None
        given[f"{structure}_ml"] = sonofetal.find_structures(dark, lengths).volumes_ml[structure] is not None
    return given


def _counts(pairs: np.ndarray) -> tuple[str, str]:
    """How many of those that exist are given, and how many of those that are absent."""
    given, exists = ~np.isnan(pairs).T
    return f"{np.sum(given & exists)} of {exists.sum()}", f"{np.sum(given & ~exists)} of {np.sum(~exists)}"


def report(rows: list[dict]) -> None:
    table = [("simulated", "given", "given though absent", "mean error, mm", "mean error", "slope")]
    for name in LENGTHS:
        pairs = np.array([row[name] for row in rows])
        both = ~np.isnan(pairs).any(axis=1)
        ours, true = pairs[both].T
        # With the head's size as a second term, the slope is that at a fixed head size.
        terms = np.stack([true, np.array([row["size"] for row in rows])[both], np.ones(len(true))], axis=1)
        errors = f"{np.mean(abs(ours - true)):.2f}", f"{np.mean(abs(ours / true - 1)):.1%}"
        table.append((name, *_counts(pairs), *errors, f"{np.linalg.lstsq(terms, ours)[0][0]:.2f}"))
    show_table(table)
    table = [("simulated", "given", "given though absent", "Dice", "median volume error")]
    for value, name in STRUCTURE_NAMES.items():
        dice = np.mean([row[f"{name} Dice"] for row in rows if f"{name} Dice" in row])
        pairs = np.array([row[value] for row in rows])
        error = np.nanmedian(abs(pairs[:, 0] / pairs[:, 1] - 1))
        table.append((name, *_counts(pairs), f"{dice:.3f}", f"{error:.0%}"))
    show_table(table)
    atria = np.array([row["atrium"] for row in rows])
    found, is_wide = (atria[~np.isnan(atria).any(axis=1)].round(1) >= WIDE_ATRIUM_MM).T
    print(f"of measured atria, wide ones found: {found[is_wide].sum()} of {is_wide.sum()}")
    print(f"false alarms: {found[~is_wide].sum()} of {np.sum(~is_wide)}")
    print(f"wide and not measured: {np.sum(np.isnan(atria[:, 0]) & (atria[:, 1] >= WIDE_ATRIUM_MM))}")
    for group in sorted({row["group"] for row in rows}):
        print(f"HC error, {group}: {np.nanmean([row['hc'] for row in rows if row['group'] == group]):.2%}")
    print(*(f"{key}: {np.median([row[key] for row in rows]):.3f} CPU s" for key in ("aligning", "seconds")))


def simulated(folder: Path) -> None:
    rows = []
    in_shadow = defaultdict(list)
    rng = np.random.default_rng(0)
    scans = find_dataset(folder)
    for scan in scans:
        image = scan.load()
        start = time.process_time()
        try:
            brain = sonofetal.align_brain(image)
        except ScanError:
            continue
        rows.append({"aligning": time.process_time() - start} | scored(scan, brain))
        for name, is_given in shadowed(scan, brain, rng).items() if len(rows) <= SHADOWED else ():
            in_shadow[name].append(is_given)
    print(f"{len(scans) - len(rows)} of {len(scans)} refused")
    report(rows)
    print("given in shadow:", {name: f"{sum(given)} of {len(given)}" for name, given in in_shadow.items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", choices=("real", "simulated"))
    parser.add_argument("paths", type=Path, nargs="+")
    arguments = parser.parse_args()
    if arguments.data == "real":
        real(sonofetal.load(arguments.paths[0]))
    else:
        labels, work = arguments.paths
        simulated(
            sonofetal.simulate_brain(
                work / "inner", SCANS, seed=34, anatomy=label_maps(labels, held_out=True)
            )
        )
