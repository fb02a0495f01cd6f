"""The lengths inside the brain, on the planes of a 3D scan, and the structures that they bear out."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from sonofetal.brain.interior import Interior
from sonofetal.brain.measure import plane_and_skull
from sonofetal.brain.result import BrainAlignment
from sonofetal.errors import ScanError
from sonofetal.geometry import Volume, filters, transforms
from sonofetal.head.calipers import MIN_SEEN, Placing, Reading, open_caliper_model, read_section
from sonofetal.head.lengths import LENGTHS, LENGTHS_OF, Lengths
from sonofetal.head.views import prepare_image
from sonofetal.models.runtime import Runner

MEASURED_PLANES = ("transventricular", "transcerebellar")
_STRUCTURE_OF = {
    "tcd": ("cerebellum", 0.3),
    "cisterna_magna": ("cerebellum", 0.3),
    "atrium": ("lateral ventricles", 1.0),
    "cavum": ("cavum", 0.2),
}
"""With the softness beyond which it may not be there at all."""
_MAX_ATRIUM_GAP_MM, _STEP_MM = 2.0, 0.2
_MAX_TCD_GAP = 0.08
_LEAST_LEAN = 0.3
"""Of the beam's unit vector, across the midline. With less, neither hemisphere is the further one."""


def measure_lengths(brain: BrainAlignment) -> Lengths:
    """Measure the cerebellum, the cisterna magna, one atrium and the cavum, each on its standard plane.

    It needs no skull, so a skull-stripped scan will do.

    Parameters
    ----------
    brain : BrainAlignment

    Examples
    --------
    >>> measure_lengths(align_brain("scan.vol")).tcd_mm  # doctest: +SKIP
    """
    beam = brain.scan.beam_direction
    lean = 0.0 if beam is None else float(brain.scan_to_brain[0, :3] @ beam)
    ends_mm: dict[str, np.ndarray | None] = dict.fromkeys(LENGTHS)
    for plane in MEASURED_PLANES:
        reading = read_plane(brain, plane, open_caliper_model(), np.copysign(1, lean))
        if reading is None:
            continue
        for name in LENGTHS_OF[plane]:
            placings = reading.sound(name)
            if name == "tcd" and not placings:
                placings = [one for one in reading.placings[name] if _fits_cerebellum(brain, one)]
            if abs(lean) < _LEAST_LEAN:
                placings.sort(key=lambda placing: placing.error)
            in_scan = [_in_scan(placing, brain.planes[plane]) for placing in placings]
            ends_mm[name] = next((ends for ends in in_scan if _is_shown(brain, name, ends)), None)
    return Lengths.of_placed(ends_mm)


def find_structures(brain: BrainAlignment, lengths: Lengths | None = None) -> Interior:
    """Label the cerebellum, lateral ventricles, cavum, deep grey matter and brainstem.

    Parameters
    ----------
    brain : BrainAlignment
    lengths : Lengths, optional
        Those of `measure_lengths`, which saves taking them again.

    Returns
    -------
    Interior
        With `labels.volume` on the scan's grid, `volumes_ml` by name, and `flags`.

    Examples
    --------
    >>> find_structures(align_brain("scan.vol")).volumes_ml["cerebellum"]  # doctest: +SKIP
    """
    # A shadow between the frontal horns is as dark as a cavum, and only its two walls tell them apart.
    if (lengths or measure_lengths(brain)).cavum_mm is None:
        return replace(brain.interior, unconfirmed=("cavum",))
    return brain.interior


def read_plane(brain: BrainAlignment, plane: str, model: Runner, side: float = 1.0) -> Reading | None:
    """None if the plane is blank, or misses the brain. The first atrium is where x has the sign of `side`."""
    with filters.one_thread():
        try:
            image, _, skull = plane_and_skull(brain, plane)
            prepared = prepare_image(image)
        except ScanError:
            return None
        return read_section(model, prepared, skull, np.array([side, 0.0]), front=np.array([0.0, 1.0]))


def _in_scan(placing: Placing, plane_to_scan: np.ndarray) -> np.ndarray:
    return transforms.apply(plane_to_scan, np.pad(placing.ends_mm, ((0, 0), (0, 1))))


def _is_shown(brain: BrainAlignment, name: str, ends_mm: np.ndarray) -> bool:
    """The structure network, which sees beyond the plane, must find the structure and both ends in view."""
    sighting = brain.interior.sighting
    structure, max_softness = _STRUCTURE_OF[name]
    outline = sighting.outlines[structure]
    if outline is None or outline.softness > max_softness:
        return False
    if name == "atrium" and _atrium_gap_mm(brain, outline.probability, ends_mm) > _MAX_ATRIUM_GAP_MM:
        return False
    return bool(_sampled(sighting.hidden, ends_mm).max() < 0.5)


def _fits_cerebellum(brain: BrainAlignment, tcd: Placing) -> bool:
    """Calipers that are doubted in a noisy plane stand if the cerebellum, seen whole, is as wide."""
    sighting = brain.interior.sighting
    outline = sighting.outlines["cerebellum"]
    if outline is None or tcd.seen < MIN_SEEN["tcd"] or not sighting.is_seen("cerebellum"):
        return False
    # The outline's first axis is across the midline.
    columns = np.flatnonzero((outline.probability.array > 0.5).any(axis=(1, 2)))
    width_mm = (np.ptp(columns) + 1) * outline.probability.grid.spacing_mm[0]
    return bool(abs(np.linalg.norm(np.subtract(*tcd.ends_mm)) / width_mm - 1) < _MAX_TCD_GAP)


def _atrium_gap_mm(brain: BrainAlignment, ventricles: Volume, ends_mm: np.ndarray) -> float:
    """Between the calipers' length and the ventricle's width on their line, within their own hemisphere.

    Where a wide ventricle's walls are faint in the plane, the calipers close on its choroid plexus.
    """
    length_mm = float(np.linalg.norm(ends_mm[1] - ends_mm[0]))
    reach_mm = length_mm / 2 + 2 * _MAX_ATRIUM_GAP_MM
    steps = np.arange(-reach_mm, reach_mm, _STEP_MM)[:, None] / length_mm
    line_mm = ends_mm.mean(axis=0) + steps * (ends_mm[1] - ends_mm[0])
    x = transforms.apply(brain.scan_to_brain, line_mm)[:, 0]
    inside = (_sampled(ventricles, line_mm) > 0.5) & (x * x.mean() > 0)
    return abs(int(inside.sum()) * _STEP_MM - length_mm)


def _sampled(volume: Volume, points_mm: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(volume.array, volume.grid.to_index(points_mm).T, order=1, mode="nearest")
