"""Small studies that run in milliseconds, and the things that users do to their results."""

import csv
import io
import json

import jsonschema
import numpy as np
from PIL import Image
from scipy import ndimage

import sonofetal
from sonofetal import Grid, Volume, load, save
from sonofetal.datasets.scan_list import find_scans
from sonofetal.geometry import transforms
from sonofetal.labels import LabelMap
from sonofetal.pipelines import labels
from sonofetal.progress import silent
from sonofetal.runner.job import Job
from sonofetal.runner.run import run
from sonofetal.study.findings import Findings

GRID = Grid(
    (30, 26, 22),
    transforms.affine(transforms.rotation((0.2, -0.4, 0.5)) @ np.diag([1, 1.25, 1.6]), (9, -4, 7)),
)
VOXEL_ML = 0.002


def ball(radius, centre=(14, 12, 10)):
    """In voxels."""
    offsets = np.indices(GRID.shape) - np.reshape(centre, (3, 1, 1, 1))
    return (np.linalg.norm(offsets, axis=0) <= radius).astype(np.uint8)


def ml(mask):
    return round(np.count_nonzero(mask) * VOXEL_ML, 3)


def ball_scan(seed):
    """Grey falls by 10 with each voxel from the middle, so a threshold finds a ball."""
    grey = 100 + sum(10 * ball(radius).astype(np.int16) for radius in range(1, 10))
    return Volume((grey + np.random.default_rng(seed).integers(0, 5, GRID.shape)).astype(np.int16), GRID)


def run_balls(scans, output, radius=6, alter=np.asarray):
    """A command whose model, set by `radius`, finds `ball(radius)` in each `ball_scan`.

    `alter` changes the mask of what still counts as the same model.
    """

    def predict(ref, scan):
        mask = Volume(alter((scan.array >= 200 - 10 * radius).astype(np.uint8)), scan.grid)
        if not mask.array.any():
            raise sonofetal.ScanError("nothing was found.")
        return Findings(LabelMap.of_mask(mask, "label"))

    job = Job("fuse", labels.PIPELINE, predict, {"radius": radius})
    return run(job, find_scans(scans), output, 1, None, silent)


def draw(path, array):
    """Save a mask over a result's, as an editor does."""
    grid = load(path).grid if path.exists() else GRID
    if path.name.endswith(".seg.nrrd"):
        sonofetal.save_segmentation(Volume(array, grid), path, "brain" if "brain" in path.name else "label")
    else:
        save(Volume(array, grid), path)


def edit_json(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def decide(folder, **decisions):
    lines = [f"{case},{decision}" for case, decision in decisions.items()]
    (folder / "decisions.csv").write_text("\n".join(["case,decision", *lines]))


def rows(folder, name="results.csv"):
    """By case, of which none may be listed twice."""
    with (folder / name).open(encoding="utf-8-sig", newline="") as stream:
        listed = list(csv.DictReader(stream))
    by_case = {row["case"]: row for row in listed}
    assert len(by_case) == len(listed)
    return by_case


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".sonofetal" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def outline_pixels(result):
    """How many are yellow in its picture for a notebook."""
    red, _, blue = np.asarray(Image.open(io.BytesIO(result._repr_png_())).convert("RGB"), int).T
    return np.count_nonzero(red - blue > 100)


def check_schema(folder):
    """Every field of every result must be described."""
    schema = sonofetal.result_schema() | {"additionalProperties": False}
    paths = list(folder.glob("*/result.json"))
    assert paths
    for path in paths:
        fields = json.loads(path.read_text())
        fields.pop("radius", None)  # Of `run_balls`.
        jsonschema.validate(fields, schema)


def with_false_skull(case):
    """A bright reverberation just inside the skull, which the shipped model takes for the skull."""
    scan, mask = case.load(), load(case.label).array
    depth = ndimage.distance_transform_edt(mask) / np.cbrt(mask.sum())
    ring = (depth > 0.07) & (depth < 0.13)
    return Volume(np.where(ring, np.percentile(scan.array, 99.8), scan.array), scan.grid)
