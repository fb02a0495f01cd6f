"""Fetal size by gestational age in exact weeks. Lengths are in millimetres."""

from math import log


def hc_mm(age_weeks: float, z: float = 0.0) -> float:
    """Outer head circumference at a z-score (INTERGROWTH-21st, Papageorghiou 2014; 14-40 weeks)."""
    g, ln = age_weeks, log(age_weeks)
    mean = -28.2849 + 1.69267 * g**2 - 0.397485 * g**2 * ln
    sd = 1.98735 + g**3 * (0.0136772 - 0.00726264 * ln + 0.000976253 * ln**2)
    return mean + z * sd


def bpd_mm(age_weeks: float) -> float:
    """Median outer-to-outer biparietal diameter (INTERGROWTH-21st; 14-40 weeks)."""
    return 5.60878 + 0.158369 * age_weeks**2 - 0.00256379 * age_weeks**3


def skull_wall_mm(age_weeks: float) -> float:
    """Apparent thickness of one parietal wall: outer-outer less outer-inner BPD (Wong 2018)."""
    outer = bpd_mm(age_weeks)
    return outer - (0.9714153 * outer - 0.403458)


def eye_spacing_mm(age_weeks: float) -> float:
    """Mean distance between the eyes' centres (from Sukonpan 2008; 15-40 weeks)."""
    return 2.447 + 0.965 * age_weeks


def orbit_mm(age_weeks: float) -> float:
    """Mean diameter of one orbit (from Sukonpan 2008; 15-40 weeks)."""
    return 0.143 + 0.455 * age_weeks
