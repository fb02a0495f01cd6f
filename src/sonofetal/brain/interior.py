"""A brain's structures and landmarks: the shipped network's, with any that a user supplies laid over them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sonofetal import anatomy
from sonofetal.anatomy import STRUCTURE_NAMES, Structure
from sonofetal.brain.pose import Pose
from sonofetal.brain.structures import Sighting
from sonofetal.display import brief
from sonofetal.flags import Flag, Flagged, not_seen
from sonofetal.geometry import Grid, Volume
from sonofetal.geometry.resample import resample_labels
from sonofetal.labels import LabelMap, Segment
from sonofetal.landmarks import find_landmarks

_MAX_HIDDEN_FOR_LANDMARK = {Structure.LATERAL_VENTRICLES: 0.7}
_MAX_OTHER_HIDDEN = 0.3
"""A landmark needs less than a volume does. One hemisphere's ventricle is enough."""
_MAX_COVERED_SHARE = 0.1
_PLANES_THROUGH = {
    "cavum": ("transthalamic", "transventricular", "transcerebellar"),
    "thalami": ("transthalamic", "coronal"),
    "atria": ("transventricular",),
    "cerebellum": ("transcerebellar",),
}


@dataclass(frozen=True, eq=False)
class Interior(Flagged):
    sighting: Sighting
    """The shipped network's."""
    pose: Pose
    grid: Grid
    """The scan's."""
    supplied: LabelMap | None = None
    """From a user's model or correction, numbered by `label_values`."""
    unconfirmed: tuple[str, ...] = ()
    """The shipped network's structures that are to count as not seen."""
    placed_planes: tuple[str, ...] = ()
    """Those that a user has placed, which need no landmark."""

    def __repr__(self) -> str:
        return brief(self, "volumes_ml")

    @cached_property
    def labels(self) -> LabelMap:
        """On the scan's grid. A supplied structure takes the place of one of its name, or that it covers."""
        outlines = {**self.sighting.outlines, **dict.fromkeys(self.unconfirmed)}
        found = replace(self.sighting, outlines=outlines).labels_on(self.grid)
        if self.supplied is None:
            return found
        merged = self.supplied.volume.array.astype(np.uint8)
        for value in found.names.keys() - self.supplied.names.keys():
            inside = found.volume.array == value
            if np.count_nonzero(merged[inside]) <= _MAX_COVERED_SHARE * np.count_nonzero(inside):
                merged[inside & (merged == 0)] = value
        names = dict(sorted((found.names | self.supplied.names).items()))
        return LabelMap.of_names(Volume(merged, self.grid), names)

    @cached_property
    def volumes_ml(self) -> dict[str, float | None]:
        """By name; None for a structure that is not seen."""
        return {segment.name: ml or None for segment, ml in self.labels.volumes_ml().items()}

    @cached_property
    def landmarks_mm(self) -> np.ndarray:
        """Those of `anatomy.LANDMARKS` in the canonical frame, or NaN for one that is not seen."""
        view = self.sighting.hidden.grid
        located = Volume.zeros(view, np.uint8)
        supplied = resample_labels(self.supplied.volume, view).array if self.supplied else None
        for value, name in STRUCTURE_NAMES.items():
            if supplied is not None and (supplied == value).any():
                located.array[supplied == value] = value
            else:
                located.array[self._visible_part(Structure(value), name)] = value
        return find_landmarks(located.moved(np.linalg.inv(self.pose.unit_to_scan))) * self.pose.size_mm

    @property
    def estimated_planes(self) -> list[str]:
        """Those that pass through the usual place of a landmark, as this scan does not show it."""
        missing = np.compress(np.isnan(self.landmarks_mm[:, 1]), anatomy.LANDMARKS)
        unsure = {plane for name in missing for plane in _PLANES_THROUGH[name]} - set(self.placed_planes)
        return [plane for plane in anatomy.PLANES if plane in unsure]

    @property
    def raised_flags(self) -> tuple[Flag, ...]:  # type: ignore[override]
        unseen = [not_seen(Segment(name, 0).column) for name, ml in self.volumes_ml.items() if ml is None]
        return (*unseen, *(Flag(f"{plane}_estimated") for plane in self.estimated_planes))

    def _visible_part(self, structure: Structure, name: str) -> np.ndarray:
        hidden = self.sighting.hidden
        outline = self.sighting.outlines[name]
        limit = _MAX_HIDDEN_FOR_LANDMARK.get(structure, _MAX_OTHER_HIDDEN)
        inside = np.zeros(hidden.grid.shape, bool)
        if outline is not None and outline.hidden_share <= limit:
            inside[outline.box] = outline.probability.array > 0.5
        return inside & (hidden.array < 0.5) if structure == Structure.LATERAL_VENTRICLES else inside
