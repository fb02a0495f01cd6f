"""The mid-sagittal plane: a line in each slice, and a RANSAC plane through the lines."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sonofetal.geometry import Volume, filters
from sonofetal.geometry.resample import resample

_SLOPES = np.tan(np.radians(np.arange(-28, 29, 2)))
_STEP, _SHIFTS, _HALF_BAND, _ALONG = 0.0165, 7, 10, 40
"""A strip's step across the line, in brain sizes; how many steps the line may lie from the section's
centre; how many are compared on each side; and the samples along it."""
_MOST_LINES, _TRIALS, _TOLERANCE = 18, 200, 0.03


@dataclass(frozen=True, eq=False)
class Falx:
    normal: np.ndarray
    support: float
    """The share of the lines that lie in the plane."""


def falx_lines(grey: Volume, brain: Volume, size_mm: float) -> np.ndarray:
    """The two ends of the falx in each of the larger sections of a stack; shape (lines, 2, 3).

    The falx is taken for the bright line about which a narrow band is most nearly a mirror image. The band
    is narrow because the hemisphere nearer the probe is often hidden.
    """
    areas, step = brain.array.sum(axis=(0, 1)), _STEP * size_mm / grey.grid.spacing_mm[1]
    large = np.flatnonzero(areas > 0.35 * areas.max())
    chosen = large[np.unique(np.linspace(0, len(large) - 1, _MOST_LINES).round().astype(int))]
    inside = filters.blur(resample(brain, grey.grid).array[..., chosen], (3 * step, 3 * step, 0)) > 0.85
    fine, coarse = (filters.blur(grey.array[..., chosen], (1.5 * step, s * step, 0)) for s in (0.7, 4))
    detail, lines = (fine - coarse) / (coarse + 0.05) * inside, []
    for number, index in enumerate(chosen):
        if inside[..., number].any():
            ends = _best_line(detail[..., number], inside[..., number], step)
            lines.append(grey.grid.to_world(np.pad(ends, ((0, 0), (0, 1)), constant_values=index)))
    return np.reshape(lines, (-1, 2, 3))


def _best_line(detail: np.ndarray, inside: np.ndarray, step: float) -> np.ndarray:
    along, across = np.nonzero(inside)
    lengths = np.linspace(-1.8, 1.8, _ALONG) * along.std()
    reach = _SHIFTS + _HALF_BAND
    columns = across.mean() + (_SLOPES[:, None] * lengths)[..., None] + np.arange(-reach, reach + 1) * step
    rows = np.broadcast_to(along.mean() + lengths[:, None], columns.shape)
    strips = ndimage.map_coordinates(detail, [rows, columns], order=1)
    strips = np.tanh(strips / (1.5 * strips.std() + 1e-9))
    bands = np.lib.stride_tricks.sliding_window_view(strips, 2 * _HALF_BAND + 1, axis=2)
    mirrored = np.einsum("atsd,atsd->as", bands[..., :_HALF_BAND], bands[..., :_HALF_BAND:-1]) / _HALF_BAND
    score = mirrored + 0.2 * bands[..., _HALF_BAND].sum(axis=1)
    slope, shift = np.unravel_index(score.argmax(), score.shape)
    middle = across.mean() + (shift - _SHIFTS) * step
    return np.array([(along.mean() + t, middle + _SLOPES[slope] * t) for t in lengths[[0, -1]]])


def fit_falx(lines_mm: np.ndarray, size_mm: float, rng: np.random.Generator) -> Falx | None:
    """The plane that most lines lie in; None for fewer than three lines."""
    if len(lines_mm) < 3:
        return None
    first = rng.integers(len(lines_mm), size=_TRIALS)
    second = (first + rng.integers(1, len(lines_mm), size=_TRIALS)) % len(lines_mm)
    gaps = _gaps(lines_mm, np.concatenate([lines_mm[first], lines_mm[second]], axis=1))[1] / size_mm
    best = gaps[np.minimum(gaps, _TOLERANCE).sum(axis=1).argmin()]
    for _ in range(3):
        kept = best <= max(_TOLERANCE, np.sort(best)[1])
        normals, gaps = _gaps(lines_mm, lines_mm[kept].reshape(1, -1, 3))
        best = gaps[0] / size_mm
    return Falx(normals[0], float(np.mean(best <= _TOLERANCE)))


def _gaps(lines_mm: np.ndarray, samples_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The normal of each sample's least-squares plane, and how far each line's ends lie from it."""
    centres = samples_mm.mean(axis=1)
    normals = np.linalg.svd(samples_mm - centres[:, None], full_matrices=False).Vh[:, -1]
    distances = np.einsum("slek,sk->sle", lines_mm - centres[:, None, None], normals)
    return normals, np.abs(distances).mean(axis=2)
