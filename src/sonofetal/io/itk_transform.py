"""Transforms as ITK text files, which 3D Slicer, ITK-SNAP and ANTs read."""

from pathlib import Path

import numpy as np

from sonofetal.geometry.transforms import RAS_TO_LPS
from sonofetal.io.atomic import write_text


def save_transform(moving_to_fixed: np.ndarray, path: Path) -> None:
    """Write a RAS matrix so that applying the file to the moving image brings it into the fixed frame.

    ITK stores the resampling direction, from fixed to moving, and in LPS.
    """
    matrix = RAS_TO_LPS @ np.linalg.inv(moving_to_fixed) @ RAS_TO_LPS
    parameters = " ".join(map(repr, [*matrix[:3, :3].ravel().tolist(), *matrix[:3, 3].tolist()]))
    write_text(
        path,
        "#Insight Transform File V1.0\n#Transform 0\nTransform: AffineTransform_double_3_3\n"
        f"Parameters: {parameters}\nFixedParameters: 0 0 0\n",
    )
