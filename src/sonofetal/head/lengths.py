"""The lengths of a neurosonogram that lie inside the brain."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from sonofetal.display import brief
from sonofetal.flags import Flag, Flagged, not_seen

LENGTHS = ("tcd", "cisterna_magna", "atrium", "cavum")
LABELS = {"tcd": "TCD", "cisterna_magna": "Cisterna magna", "atrium": "Atrium", "cavum": "Cavum"}
LENGTHS_OF = {
    "transthalamic": ("cavum",),
    "transventricular": ("atrium", "cavum"),
    "transcerebellar": ("tcd", "cisterna_magna"),
    "other": (),
}
"""What is measured on a 2D image of each plane."""
HC_PLANES = ("transthalamic", "transventricular")
"""Those on which the skull's sizes can be compared with the charts."""
WIDE_ATRIUM_MM = 10.0


@dataclass(frozen=True, eq=False)
class Lengths(Flagged):
    """Each is None where it is not seen, or does not belong to the image's plane."""

    ends_mm: Mapping[str, np.ndarray | None] = field(default_factory=dict)
    """For each that was looked for, its two ends: x and y in an image, or x, y and z in a scan's frame."""

    def __repr__(self) -> str:
        return brief(self, "tcd_mm", "atrium_mm", "cisterna_magna_mm", "cavum_mm")

    @classmethod
    def of_placed(cls, ends_mm: Mapping[str, np.ndarray | None]) -> "Lengths":
        """From a network's calipers. The cisterna magna starts at the cerebellum, so it goes with the TCD."""
        if "tcd" in ends_mm and ends_mm["tcd"] is None:
            return cls({**ends_mm, "cisterna_magna": None})
        return cls(ends_mm)

    @property
    def raised_flags(self) -> tuple[Flag, ...]:  # type: ignore[override]
        flags = [not_seen(name) for name, ends in self.ends_mm.items() if ends is None]
        if round(self.atrium_mm or 0, 1) >= WIDE_ATRIUM_MM:
            flags.append(Flag("wide_atrium"))
        return tuple(flags)

    def mm(self, name: str) -> float | None:
        ends = self.ends_mm.get(name)
        return None if ends is None else float(np.linalg.norm(ends[1] - ends[0]))

    @property
    def tcd_mm(self) -> float | None:
        """The transcerebellar diameter, outer to outer."""
        return self.mm("tcd")

    @property
    def cisterna_magna_mm(self) -> float | None:
        """From the back of the vermis to the inside of the occipital bone."""
        return self.mm("cisterna_magna")

    @property
    def atrium_mm(self) -> float | None:
        """The width of one lateral ventricle at the back of its choroid plexus, inner to inner."""
        return self.mm("atrium")

    @property
    def cavum_mm(self) -> float | None:
        """The width of the cavum septi pellucidi, inner to inner."""
        return self.mm("cavum")
