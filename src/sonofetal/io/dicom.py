"""Tell what a DICOM file holds, and hand it to the reader of that kind, or refuse it with advice."""

import warnings
from io import BytesIO
from pathlib import Path

from pydicom.dataset import Dataset

from sonofetal.errors import ScanError
from sonofetal.flags import Flag
from sonofetal.io import dicom_planes, kretz, philips
from sonofetal.io.dicom_parts import frame_count, grey_frames, has_creator, open_dicom, private
from sonofetal.io.dicom_scale import pixel_size_mm, resized_flags
from sonofetal.io.reading import Reading, ReadOptions, truncated

_KRETZ = (0x7FE1, "KRETZ_US")


def read(path: Path, start: bytes, options: ReadOptions) -> Reading:
    # pydicom's warnings quote the values that it dislikes, and those may be a patient's.
    with warnings.catch_warnings(action="ignore"):
        return _read(path, open_dicom(path), options)


def _read(path: Path, dataset: Dataset, options: ReadOptions) -> Reading:
    if inner := private(dataset, *_KRETZ, 0x01):
        if not inner.startswith(kretz.MAGIC):
            raise truncated()
        reading = kretz.read_stream(BytesIO(inner), options)
        reading.kind += ", in DICOM"
        return reading
    if has_creator(dataset, 0x7FE1, "GEMS_Ultrasound_MovieGroup_001"):
        raise ScanError(
            "it is a GE MovieGroup file, which only GE's own library reads. Export the volume as an "
            "uncompressed Kretz .vol, or convert it to NRRD with SlicerHeart on Windows.",
            "GE MovieGroup",
        )
    if volume := philips.read(dataset, options):
        return volume
    if "PixelData" not in dataset:
        raise ScanError(
            "it is DICOM with no image: an index, a report or a truncated file. Give the volume's file.",
            "DICOM",
        )
    if "PerFrameFunctionalGroupsSequence" in dataset:
        return dicom_planes.read_enhanced(dataset, options)
    if frame_count(dataset) > 1:
        return _read_multiframe(dataset, options)
    if dicom_planes.is_slice(dataset):
        return dicom_planes.read_series(path, options)
    raise ScanError(
        "it is a 2D image or screenshot with no 3D data. Export the volume itself (Voluson: 'Volume file', "
        "uncompressed; Philips: 3D export), and keep private tags when anonymising.",
        "DICOM screenshot",
    )


def _read_multiframe(dataset: Dataset, options: ReadOptions) -> Reading:
    """Frames are slices only if the user says so, or the file states a step and no frame timing."""
    timed = "FrameTime" in dataset or "FrameTimeVector" in dataset
    stated = None if timed else dataset.get("SpacingBetweenSlices")
    step = options.slice_step_mm or float(stated or 0)
    if not step:
        raise ScanError(
            "it is a movie (cine loop) of 2D frames, not a volume. Export the 3D volume instead. "
            "If the frames really are parallel slices, give their distance with `slice_step_mm=`.",
            "DICOM movie",
        )
    pixel = pixel_size_mm(dataset)
    orientation = dataset.get("ImageOrientationPatient")
    affine = dicom_planes.plane_affine(
        orientation, dataset.get("ImagePositionPatient"), pixel or (1, 1), step
    )
    source = "DICOM pixel size and " + ("--slice-step" if options.slice_step_mm else "SpacingBetweenSlices")
    flags = [] if orientation else [Flag("orientation_unknown")]
    flags += resized_flags(dataset)
    return Reading(
        "DICOM multi-frame", grey_frames(dataset).T, affine, source if pixel else None, flags=flags
    )
