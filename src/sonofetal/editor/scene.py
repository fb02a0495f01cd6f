"""What the viewer needs to know of an open case: where to look, and what can be moved."""

from typing import Any

import numpy as np

from sonofetal import anatomy
from sonofetal.brain.lengths import MEASURED_PLANES
from sonofetal.brain.measure import PLANE_FIELD
from sonofetal.editor.open_case import OpenCase
from sonofetal.geometry import transforms
from sonofetal.head.lengths import LABELS, LENGTHS_OF
from sonofetal.placenta.settings import main_of
from sonofetal.report import drawing
from sonofetal.report.head import PLANE_TITLES
from sonofetal.report.planes import BRAIN_PLANES, SCAN_PLANES
from sonofetal.study.kinds import BRAIN
from sonofetal.study.planes import stored_planes


def scene_of(case: OpenCase) -> dict[str, Any]:
    result = case.result
    kind = result.kind
    grid = case.grid
    skull = [result.value(name) for name in kind.caliper_fields]
    lengths = {name: result.value(field) for name, field in kind.ends_fields.items()}
    scene = {
        "parts": kind.parts,
        "corrected": result.corrected if result.provenance.corrections else [],
        "corners": grid.corners_mm.tolist(),
        "toIndex": np.linalg.inv(grid.affine)[:3].tolist(),
        "layers": _layers(case),
        "skull": case.to_mm(skull).tolist() if skull and all(skull) else None,
        "lengths": {name: ends and case.to_mm(ends).tolist() for name, ends in lengths.items()},
        "lengthLabels": LABELS,
    }
    if kind.caliper_unit == "px":
        return scene | _flat(case)
    return scene | _solid(case) | (_brain(case) if kind == BRAIN else {})


def _layers(case: OpenCase) -> list[dict[str, Any]]:
    """The mask is yellow, as in the stored pictures."""
    layers = []
    for part, layer in case.layers.items():
        segments = layer.labels.segments
        has_main = part == "mask" or "mask" not in case.layers
        main = segments[main_of([one.name for one in segments])] if has_main else None
        listed = [
            {
                "name": one.name,
                "value": one.value,
                "isMain": one == main,
                "colour": drawing.OUTLINE if one == main else drawing.structure_colour(one.value),
            }
            for one in segments
        ]
        is_empty = case.result.status == "refused"
        layers.append({"part": part, "segments": listed, "isEmpty": is_empty})
    return layers


def _flat(case: OpenCase) -> dict[str, Any]:
    name = case.result.value("plane")
    picture = {"title": "", "marks": ("", ""), "right": (1, 0, 0), "down": (0, 1, 0), "origin": (0, 0, 0)}
    return {
        "centre": case.grid.centre_mm.tolist(),
        "field": 1.04 * float(case.grid.extent_mm[1]),
        "aspect": float(case.grid.extent_mm[0] / case.grid.extent_mm[1]),
        "planes": {"picture": picture | {"hasSkull": True, "lengths": LENGTHS_OF.get(name, ())}},
        "planeName": name,
        "planeNames": {one: PLANE_TITLES.get(one, (one,))[0] for one in LENGTHS_OF},
    }


def _solid(case: OpenCase) -> dict[str, Any]:
    """The scan's frame follows its voxels, so that a slice of it is a layer of them."""
    upright = case.shown.volume.reoriented().grid
    axes = transforms.nearest_rotation(upright.affine[:3, :3] / upright.spacing_mm)
    layer = case.layers.get("mask") or case.layers["structures"]
    around = layer.outlined.grid
    if "mask" not in case.layers:
        main = layer.labels.segments[main_of(list(layer.labels.names.values()))]
        around = case.grid.cropped(layer.labels.mask([main]).occupied_box())
    return {
        "centre": case.grid.to_world(case.grid.to_index(around.centre_mm).round()).tolist(),
        "field": float(min(1.6 * around.extent_mm.max(), case.grid.extent_mm.max())),
        "scanAxes": axes.T.tolist(),
        "views": {"scan": [*map(vars, SCAN_PLANES)], "brain": [*map(vars, BRAIN_PLANES)]},
    }


def _brain(case: OpenCase) -> dict[str, Any]:
    result = case.result
    if result.value("scan_to_brain") is None:
        return {}
    scan_to_brain = np.array(result.value("scan_to_brain"))
    size_mm = anatomy.size_mm(result.value("icv_ml"))
    planes = {
        name: {
            "title": PLANE_TITLES[name][0],
            "marks": PLANE_TITLES[name][1],
            "right": frame[:3, 0].tolist(),
            "down": (-frame[:3, 1]).tolist(),
            "origin": frame[:3, 3].tolist(),
            "hasSkull": name == "transthalamic",
            "lengths": LENGTHS_OF[name] if name in MEASURED_PLANES else (),
        }
        for name, frame in stored_planes(result).items()
    }
    return {
        "centre": np.linalg.inv(scan_to_brain)[:3, 3].tolist(),
        "brainAxes": scan_to_brain[:3, :3].tolist(),
        "field": 0.8 * PLANE_FIELD * size_mm,
        "planes": planes,
    }
