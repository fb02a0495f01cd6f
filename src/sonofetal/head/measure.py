"""HC, BPD and OFD from the skull's outer ellipse and its calipers."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sonofetal.display import Pictured, brief
from sonofetal.flags import Flag, Flagged
from sonofetal.geometry import Volume
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.head import checks
from sonofetal.head.lengths import Lengths


@dataclass(frozen=True, eq=False)
class HeadMeasurement(Flagged, Pictured):
    """All lengths are outer to outer. Points are x and y in the millimetres of `image`."""

    image: Volume
    skull: Ellipse
    calipers_mm: np.ndarray
    """The two ends of the BPD, then of the OFD; shape (2, 2, 2)."""
    confidence: float
    """0 to 1: it falls as the model doubts that this is a head, or where its outline is."""
    raised_flags: tuple[Flag, ...]
    plane: str = "transthalamic"
    """Or "transventricular", "transcerebellar" or "other"."""
    lengths: Lengths = field(default_factory=Lengths)
    """Those inside the brain that belong to a 2D image's plane."""

    def __repr__(self) -> str:
        return brief(self, "status", "hc_mm", "bpd_mm", "ofd_mm", "plane", "flags")

    @property
    def calipers_px(self) -> np.ndarray:
        return self.calipers_mm / self.image.grid.spacing_mm[:2]

    @property
    def hc_mm(self) -> float:
        return self.skull.circumference_mm

    @property
    def bpd_mm(self) -> float:
        return float(np.linalg.norm(np.subtract(*self.calipers_mm[0])))

    @property
    def ofd_mm(self) -> float:
        return float(np.linalg.norm(np.subtract(*self.calipers_mm[1])))


def measure_skull(
    image: Volume, skull: Ellipse, across: np.ndarray, confidence: float, flags: Sequence[Flag]
) -> HeadMeasurement:
    """With the BPD's calipers in the direction `across`, and the OFD's at right angles to it."""
    along = across[::-1] * (-1, 1)
    calipers_mm = np.array([skull.diameter_ends_mm(across), skull.diameter_ends_mm(along)])
    raised = (*image.raised_flags, *flags, *checks.skull_flags(skull, image))
    return HeadMeasurement(image, skull, calipers_mm, confidence, raised)


def measure_calipers(image: Volume, calipers_mm: np.ndarray) -> HeadMeasurement:
    """As a scanner does: the HC is that of the ellipse whose axes are as long as the BPD and the OFD."""
    bpd, ofd = calipers_mm[:, 1] - calipers_mm[:, 0]
    along = ofd / np.linalg.norm(ofd)
    across = along[::-1] * (-1, 1)
    centre_mm = along * (along @ calipers_mm[1].mean(axis=0)) + across * (
        across @ calipers_mm[0].mean(axis=0)
    )
    stretch_mm = np.outer(along, along) * np.linalg.norm(ofd) + np.outer(across, across) * np.linalg.norm(bpd)
    skull = Ellipse(centre_mm, stretch_mm / 2)
    raised = (*image.raised_flags, *checks.skull_flags(skull, image))
    return HeadMeasurement(image, skull, calipers_mm, 1.0, raised)
