"""Carrying a volume onto another grid."""

import numpy as np
import SimpleITK as sitk

from sonofetal.geometry import filters
from sonofetal.geometry.grid import Grid
from sonofetal.geometry.volume import Volume

_REVERSE_AXES = np.eye(4)[[2, 1, 0, 3]]


def resample(volume: Volume, grid: Grid, *, fill: float = 0.0) -> Volume:
    """Grey values on `grid`, as float32, by one trilinear interpolation; `fill` outside the volume."""
    return _resample(volume, grid, sitk.sitkLinear, fill, sitk.sitkFloat32)


def resample_labels(labels: Volume, grid: Grid) -> Volume:
    """Labels on `grid`, by the nearest voxel; zero outside the volume."""
    result = _resample(labels, grid, sitk.sitkNearestNeighbor, 0, sitk.sitkUnknown)
    return Volume(result.array.astype(labels.array.dtype, copy=False), grid)


def coarsen(volume: Volume, voxel_mm: float) -> Volume:
    """Area averages, as float32, along each axis finer than `voxel_mm`, so that sampling won't alias."""
    counts = np.clip(np.round(volume.grid.extent_mm / voxel_mm), 1, volume.grid.shape)
    shape = tuple(int(n) for n in counts)
    if shape == volume.grid.shape:
        return Volume(volume.array.astype(np.float32, copy=False), volume.grid)
    return Volume(filters.shrink(volume.array, shape), volume.grid.resized(shape))


def _resample(volume: Volume, grid: Grid, interpolator: int, fill: float, pixel_type: int) -> Volume:
    # ITK is given index space alone, in its reversed axis order, so shear and handedness need no care.
    array, to_source = volume.array, np.linalg.inv(volume.grid.affine) @ grid.affine @ _REVERSE_AXES
    if array.dtype in (np.bool_, np.float16) or not array.dtype.isnative:
        array = array.astype(np.uint8 if array.dtype == np.bool_ else np.float32)
    if array.flags.f_contiguous:
        array = array.T
    else:
        to_source = _REVERSE_AXES @ to_source
    sampler = sitk.ResampleImageFilter()
    sampler.SetNumberOfThreads(1)
    sampler.SetNumberOfWorkUnits(1)
    sampler.SetTransform(sitk.AffineTransform(to_source[:3, :3].ravel(), to_source[:3, 3]))
    sampler.SetSize(grid.shape[::-1])
    sampler.SetInterpolator(interpolator)
    sampler.SetDefaultPixelValue(float(fill))
    sampler.SetOutputPixelType(pixel_type)
    return Volume(sitk.GetArrayFromImage(sampler.Execute(sitk.GetImageFromArray(array))), grid)
