"""The standard planes of a stored result."""

import numpy as np

from sonofetal import anatomy
from sonofetal.brain.result import planes_in_scan
from sonofetal.study.result import Result


def stored_planes(result: Result) -> dict[str, np.ndarray]:
    """As `BrainAlignment.planes`, for a brain that has a pose."""
    landmarks_mm = anatomy.usual_landmarks_mm(anatomy.size_mm(result.value("icv_ml")))
    equations = {name: np.array(one) for name, one in (result.value("planes") or {}).items()}
    return planes_in_scan(np.array(result.value("scan_to_brain")), landmarks_mm, equations)
