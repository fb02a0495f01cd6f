"""Whether a new result differs from the one that a person decided on."""

from functools import cache
from typing import NamedTuple

import numpy as np

from sonofetal.geometry import transforms
from sonofetal.study.kinds import Kind
from sonofetal.study.measures import measures_of
from sonofetal.study.result import Result


class _Tolerance(NamedTuple):
    turn_deg: float
    shift_mm: float
    point: float
    """In millimetres or pixels."""


_USUAL = _Tolerance(0.1, 0.5, 0.05)
_BETWEEN_VERSIONS = _Tolerance(0.5, 0.5, 0.5)
_SIZE_SHARE_BETWEEN_VERSIONS = 0.01


@cache
def size_digits(kind: Kind) -> dict[str, int | None]:
    """The digits that each size is rounded to, by its name."""
    return {measure.name: measure.digits for measure in measures_of(kind) if measure.is_size}


def really_changed(earlier: Result, later: Result) -> bool:
    """Whether the outline, the pose or a size differs. A new age, name or version alone is no change."""
    if "refused" in (earlier.status, later.status):
        return earlier.status != later.status
    # A size that a later release adds is no change in what was decided on.
    sizes = (earlier.model_extra or {}).keys() & size_digits(later.kind)
    if _differs_in_version_alone(earlier, later):
        is_resized = not all(_is_near(name, earlier, later) for name in sizes)
        return is_resized or _has_moved(earlier, later, _BETWEEN_VERSIONS)
    marks = [
        (earlier.provenance.scan.voxel_digest, later.provenance.scan.voxel_digest),
        (earlier.provenance.mask_checksum, later.provenance.mask_checksum),
        (earlier.provenance.structures_checksum, later.provenance.structures_checksum),
    ]
    if any(old and old != new for old, new in marks):
        return True
    is_resized = any(earlier.value(name) != later.value(name) for name in sizes)
    return is_resized or _has_moved(earlier, later, _USUAL)


def _differs_in_version_alone(earlier: Result, later: Result) -> bool:
    """Other versions round differently, which moves a few voxels of the same model's mask."""
    old, new = earlier.provenance, later.provenance
    if earlier.versions == later.versions or old.prediction is None or new.prediction is None:
        return False
    if new.prediction.supplied:  # The user's own labels or strokes may be new too.
        return False
    is_same_model = old.prediction.settings == new.prediction.settings
    return is_same_model and old.scan == new.scan and old.corrections == new.corrections


def _is_near(size: str, earlier: Result, later: Result) -> bool:
    old, new = earlier.value(size), later.value(size)
    if old is None or new is None:
        return old is new
    last_digit = 10.0 ** -(size_digits(later.kind)[size] or 0)
    return bool(abs(new - old) <= _SIZE_SHARE_BETWEEN_VERSIONS * abs(old) + last_digit)


def _has_moved(earlier: Result, later: Result, tolerance: _Tolerance) -> bool:
    for name in later.kind.editable_fields:
        old, new = earlier.value(name), later.value(name)
        if old is not None and (new is None or not _is_same(name, np.array(old), np.array(new), tolerance)):
            return True
    return False


def _is_same(field: str, old: np.ndarray, new: np.ndarray, tolerance: _Tolerance) -> bool:
    if field == "plane":
        return bool(old == new)
    if field != "scan_to_brain":
        return bool(np.abs(old - new).max() < tolerance.point)
    shift_mm = np.linalg.norm((np.linalg.inv(old) - np.linalg.inv(new))[:3, 3])
    return bool(shift_mm < tolerance.shift_mm and transforms.angle_deg(old, new) < tolerance.turn_deg)
