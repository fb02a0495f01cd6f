"""Fetal size by gestational age in exact weeks. Lengths are in millimetres.

The head's charts are those of INTERGROWTH-21st (Papageorghiou 2014 and 2016), outer to outer. So are those
of the cerebellum (Rodriguez-Sibaja 2021), and of the atrium and the cisterna magna (Napolitano 2020).
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import erf, exp, log, sqrt

CHART_WEEKS = (14.0, 40.0)
DATING_WEEKS = (14.0, 34.0)
"""Later than this, the median head grows too slowly for its size to give its age."""
CRL_DATING_MM = (15.0, 95.0)
DRAWN_CENTILES = {"3rd": -1.881, "50th": 0.0, "97th": 1.881}
"""With their z-scores."""


@dataclass(frozen=True)
class Chart:
    """The mean and standard deviation, each as a function of the age and its logarithm."""

    mean: Callable[[float, float], float]
    sd: Callable[[float, float], float]
    weeks: tuple[float, float] = CHART_WEEKS
    is_log: bool = False
    """Both are of the size's logarithm."""

    def size_mm(self, age_weeks: float, z: float = 0.0) -> float | None:
        """The size at a z-score; None outside the chart."""
        if not self.weeks[0] <= age_weeks <= self.weeks[1]:
            return None
        value = self.mean(age_weeks, log(age_weeks)) + z * self.sd(age_weeks, log(age_weeks))
        return exp(value) if self.is_log else value

    def z_score(self, size_mm: float, age_weeks: float) -> float | None:
        """None outside the chart."""
        median = self.size_mm(age_weeks)
        if median is None:
            return None
        gap = log(size_mm / median) if self.is_log else size_mm - median
        return gap / self.sd(age_weeks, log(age_weeks))


CHARTS = {
    "hc": Chart(
        lambda g, ln: -28.2849 + 1.69267 * g**2 - 0.397485 * g**2 * ln,
        lambda g, ln: 1.98735 + g**3 * (0.0136772 - 0.00726264 * ln + 0.000976253 * ln**2),
    ),
    "bpd": Chart(
        lambda g, ln: 5.60878 + 0.158369 * g**2 - 0.00256379 * g**3,
        lambda g, ln: exp(0.101242 + g**3 * (0.00150557 - 0.000771535 * ln + 0.0000999638 * ln**2)),
    ),
    "ofd": Chart(
        lambda g, ln: -12.4097 + 0.626342 * g**2 - 0.148075 * g**2 * ln,
        lambda g, ln: exp(-0.880034 + g**2 * (0.0631165 - 0.0317136 * ln + 0.00408302 * ln**2)),
    ),
    "tcd": Chart(
        lambda g, _: -13.10907 + 20.8941 * sqrt(g / 10) + 0.5035914 * (g / 10) ** 3,
        lambda g, _: 0.4719837 + 0.0500382 * (g / 10) ** 3,
    ),
    "atrium": Chart(
        lambda g, _: 4.389214 + 38.10015 / g + 0.0000020063 * g**3,
        lambda g, _: 0.6707227 + 0.034258 * g,
        weeks=(15.0, 36.0),
    ),
    "cisterna_magna": Chart(
        lambda g, _: 2.098095 - 239.0659 / g**2 - 0.0000001547 * g**3,
        lambda g, _: 0.2297936 + 8.1872 / g**2,
        weeks=(15.0, 36.0),
        is_log=True,
    ),
}


def centile(z: float) -> float:
    """From 0 to 100."""
    return 50 * (1 + erf(z / sqrt(2)))


def age_from_hc(hc_mm: float) -> float | None:
    """In weeks; None outside `DATING_WEEKS`."""
    if not 50 < hc_mm < 400:
        return None
    weeks = exp(0.05970 * log(hc_mm) ** 2 + 6.409e-9 * hc_mm**3 + 3.3258) / 7
    return weeks if DATING_WEEKS[0] <= weeks <= DATING_WEEKS[1] else None


def age_from_crl(crl_mm: float) -> float | None:
    """In weeks, from the crown-rump length (Papageorghiou 2014); None outside `CRL_DATING_MM`."""
    if not CRL_DATING_MM[0] <= crl_mm <= CRL_DATING_MM[1]:
        return None
    return (40.9041 + 3.21585 * sqrt(crl_mm) + 0.348956 * crl_mm) / 7


def hc_mm(age_weeks: float, z: float = 0.0) -> float:
    """The head circumference at a z-score, for the simulator, whose ages lie within the chart."""
    size = CHARTS["hc"].size_mm(age_weeks, z)
    assert size is not None
    return size


def skull_wall_mm(age_weeks: float) -> float:
    """Apparent thickness of one parietal wall: outer-outer less outer-inner BPD (Wong 2018)."""
    outer = CHARTS["bpd"].mean(age_weeks, log(age_weeks))
    return outer - (0.9714153 * outer - 0.403458)


WALL_SHARE = 0.062
"""That wall as a share of the outer skull's mean radius. It is within 0.006 of this from 18 to 34 weeks."""


def eye_spacing_mm(age_weeks: float) -> float:
    """Mean distance between the eyes' centres (from Sukonpan 2008; 15-40 weeks)."""
    return 2.447 + 0.965 * age_weeks


def orbit_mm(age_weeks: float) -> float:
    """Mean diameter of one orbit (from Sukonpan 2008; 15-40 weeks)."""
    return 0.143 + 0.455 * age_weeks
