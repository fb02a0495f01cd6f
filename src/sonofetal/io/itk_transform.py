"""Transforms as ITK text files, which 3D Slicer, ITK-SNAP and ANTs read."""

from pathlib import Path

import numpy as np

from sonofetal.errors import ScanError
from sonofetal.geometry.transforms import RAS_TO_LPS, affine
from sonofetal.io.atomic import write_text
from sonofetal.io.itk_paths import path_for_itk
from sonofetal.io.loadsave import reading_from


def load_transform(path: Path) -> np.ndarray:
    """The inverse of `save_transform`, for any linear transform that ITK reads."""
    import SimpleITK as sitk

    with reading_from(path), path_for_itk(path) as readable:
        transform = sitk.ReadTransform(readable)
        if not transform.IsLinear() or transform.GetDimension() != 3:
            raise ScanError("it is not a linear transform in 3D. Save a rigid one.")
        origin, *ends = (np.array(transform.TransformPoint(point)) for point in np.eye(4, 3, -1).tolist())
        fixed_to_moving = affine(np.transpose(ends - origin), origin)
        return RAS_TO_LPS @ np.linalg.inv(fixed_to_moving) @ RAS_TO_LPS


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
