"""NIfTI-1 and NIfTI-2 single files, plain or gzipped."""

import zlib
from contextlib import nullcontext
from math import prod
from pathlib import Path

import nibabel as nib
import numpy as np
from isal import igzip

from sonofetal.errors import ScanError
from sonofetal.flags import Flag
from sonofetal.geometry import Volume
from sonofetal.geometry.transforms import RAS_TO_LPS
from sonofetal.io.reading import GZIP_MAGIC, Reading, ReadOptions, check_size, in_colour, truncated

_PIECE = 1 << 18
_MM_PER_UNIT = {1: 1000.0, 2: 1.0, 3: 0.001}


def unzipped(start: bytes) -> bytes:
    """A file's first bytes; of a gzipped one, as many as the longest NIfTI header has."""
    if not start.startswith(GZIP_MAGIC):
        return start
    try:
        return zlib.decompressobj(wbits=31).decompress(start, 540)
    except zlib.error:
        return b""


def header_class(start: bytes) -> type[nib.Nifti1Header] | None:
    """The kind of NIfTI header that a file's first bytes hold, if any."""
    start = unzipped(start)
    if start[344:348] == b"n+1\0":
        return nib.Nifti1Header
    if start[4:8] == b"n+2\0":
        return nib.Nifti2Header
    return None


def read(path: Path, start: bytes, options: ReadOptions) -> Reading:
    header_type = header_class(start)
    assert header_type is not None
    with igzip.open(path) if start.startswith(GZIP_MAGIC) else path.open("rb") as stream:
        # Unchecked, because nibabel's repairs turn a missing voxel size into 1 mm.
        header = header_type(stream.read(header_type.sizeof_hdr), check=False)
        shape, dtype = header.get_data_shape(), header.get_data_dtype()
        check_size(shape)
        shape = (*shape, 1, 1)[: max(len(shape), 3)]
        if dtype.kind not in "uif" or prod(shape[4:]) > 1:
            raise in_colour()
        frames, length = prod(shape[3:]), prod(shape[:3]) * dtype.itemsize
        index = options.frame_of(frames)
        offset = max(header.get_data_offset(), header_type.single_vox_offset)
        stream.seek(offset + index * length)
        array = np.empty(shape[2::-1], dtype)
        # In pieces, because a gzip stream makes a copy of all that it is asked for.
        room = array.reshape(-1).view(np.uint8).data
        complete = sum(stream.readinto(room[at : at + _PIECE]) for at in range(0, length, _PIECE)) == length
        # Reading the last byte and past it finds a missing frame, and makes gzip check its CRC.
        if index < frames - 1:
            stream.seek(offset + frames * length - 1)
            complete = complete and bool(stream.read(1))
        stream.read(1)
    if not complete:
        raise truncated()
    slope, intercept = header.get_slope_inter()
    if slope is not None and (slope, intercept or 0) != (1, 0):
        array = array * np.float32(slope) + np.float32(intercept or 0)
    reading = Reading("NIfTI", array.T, np.eye(4), None, frames)
    _place(reading, header)
    return reading


def _place(reading: Reading, header: nib.Nifti1Header) -> None:
    """As ITK does, so that results overlay the scan in Slicer and ITK-SNAP."""
    is_used = np.array(reading.array.shape) > 1
    pixdim = np.abs(header["pixdim"][1:4].astype(float))
    is_valid = np.isfinite(pixdim) & (pixdim > 0)
    has_pixdim = bool(is_valid[is_used].all())
    header["pixdim"][:4] = (-1 if header["pixdim"][0] < 0 else 1, *np.where(is_valid, pixdim, 1))
    sform = header.get_sform() if header["sform_code"] > 0 else None
    if header["qform_code"] > 0 and (sform is None or (has_pixdim and _prefers_qform(header, sform))):
        reading.affine = header.get_qform()
        reading.spacing_source = "NIfTI qform" if has_pixdim else None
        reading.other_affine = sform
    elif sform is not None:
        reading.affine = sform
        reading.spacing_source = "NIfTI sform"
    else:
        reading.affine = RAS_TO_LPS @ np.diag([*header["pixdim"][1:4], 1.0])
        reading.spacing_source = "NIfTI pixdim" if has_pixdim and (pixdim[is_used] != 1).any() else None
        reading.flags.append(Flag("orientation_unknown"))
    steps = pixdim if sform is None else np.linalg.norm(sform[:3, :3], axis=0)
    if has_pixdim and not np.allclose(steps[is_used], pixdim[is_used], rtol=0.01, atol=0):
        reason = (
            f"the header gives two voxel sizes (sform {steps.round(4).tolist()} and pixdim "
            f"{pixdim.round(4).tolist()}), and the {reading.spacing_source} was used; "
            "settle it with `spacing_mm=`"
        )
        reading.flags.append(Flag.review("spacing_conflict", reason))
    unit = int(header["xyzt_units"]) % 8
    if unit not in (0, *_MM_PER_UNIT):
        raise ScanError("its header has an unknown unit of length. Save it again in millimetres.")
    for affine in (reading.affine, reading.other_affine):
        if affine is not None:
            affine[:3] *= _MM_PER_UNIT.get(unit, 1.0)


def _prefers_qform(header: nib.Nifti1Header, sform: np.ndarray) -> bool:
    """An sform that differs from the qform is the scanner's only with code 1, and without shear."""
    if header["sform_code"] == 1 and _is_square(sform):
        return False
    qform = header.get_qform()
    return not np.allclose(sform, qform, rtol=0, atol=1e-3 * np.abs(qform[:3, :3]).max())


def _is_square(affine: np.ndarray) -> bool:
    products = affine[:3, :3].T @ affine[:3, :3]
    lengths = np.sqrt(np.diag(products))
    return bool(lengths.all() and np.allclose(products / np.outer(lengths, lengths), np.eye(3), atol=1e-4))


def write(volume: Volume, path: Path, description: str = "") -> None:
    image = nib.Nifti1Image(volume.array, volume.grid.affine, dtype=volume.array.dtype)
    image.set_sform(volume.grid.affine, "scanner")
    # A qform cannot hold shear, and one that disagreed with the sform would mislead other programs.
    image.set_qform(volume.grid.affine, "scanner" if _is_square(volume.grid.affine) else "unknown")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = description
    with path.open("wb") as file:
        # A name or a date in the gzip header would make equal volumes differ.
        zipped = path.suffix.lower() == ".gz"
        with igzip.IGzipFile("", "wb", 1, file, mtime=0) if zipped else nullcontext(file) as stream:
            image.to_stream(stream)
