"""Which reader a file's content calls for, and what to tell the user when there is none."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from sonofetal.errors import ScanError
from sonofetal.io import dicom, kretz, metaimage, nifti, nrrd_file
from sonofetal.io.reading import GZIP_MAGIC, Reading, ReadOptions, is_dicom

Reader = Callable[[Path, bytes, ReadOptions], Reading]
_FORMATS: dict[Reader | None, str] = {
    nifti.read: "NIfTI",
    nrrd_file.read: "NRRD",
    kretz.read: "Kretz",
    dicom.read: "DICOM",
    metaimage.read: "MetaImage",
}
_MOST_MEMBERS = 1000
_EXPORT = "Export the 3D volume itself (Voluson: 'Volume file', uncompressed; Philips: 3D export)."
_ADVICE = {
    "picture": f"it is a 2D image or screenshot, not a volume. {_EXPORT}",
    "movie": f"it is a movie, not a volume. {_EXPORT}",
    "archive": "it is an archive. Unpack it and give the folder. A GE .4dv opens as a zip or in 4D View.",
    "Samsung .mvl": "it is a Samsung .mvl file, whose layout and voxel size are not public. Ask Samsung "
    "for a Cartesian DICOM export, or convert it with a tool that reads .mvl.",
    "NIfTI pair": "it is half of a .hdr/.img pair. Save it as one .nii or .nii.gz file.",
    "empty": "it is empty. Copy it again.",
    "unknown": "it is truncated, or not NIfTI, NRRD, MetaImage, Kretz or DICOM. Export it as one of these.",
}
# Offset and bytes that mark each kind.
_SIGNS = {
    "picture": [
        (0, b"\x89PNG"),
        (0, b"\xff\xd8\xff"),
        (0, b"BM"),
        (0, b"GIF8"),
        (0, b"II*\0"),
        (0, b"MM\0*"),
        (8, b"WEBP"),
    ],
    "movie": [
        (8, b"AVI "),
        (4, b"ftyp"),
        (4, b"moov"),
        (0, b"\x1a\x45\xdf\xa3"),
        (0, b"\x30\x26\xb2\x75"),
        (0, b"\0\0\1\xba"),
    ],
    "archive": [
        (0, b"PK\3\4"),
        (0, b"PK\5\6"),
        (0, b"7z\xbc\xaf"),
        (0, b"Rar!"),
        (0, b"BZh"),
        (0, b"\xfd7zXZ"),
        (257, b"ustar"),
    ],
    "NIfTI pair": [(344, b"ni1\0")],
}
# No signature of these is known, so they alone go by name.
_SUFFIXES = {".mvl": "Samsung .mvl", ".4dv": "archive", ".img": "NIfTI pair", ".hdr": "NIfTI pair"}


def reader_for(path: Path, start: bytes) -> Reader:
    if reader := known_reader(start):
        return reader
    kind = next(
        (kind for kind, signs in _SIGNS.items() if any(start.startswith(sign, at) for at, sign in signs)),
        None,
    )
    if start.startswith(GZIP_MAGIC) and not path.name.lower().endswith(".nii.gz"):
        kind = "archive"
    kind = kind or _SUFFIXES.get(path.suffix.lower()) or ("unknown" if start else "empty")
    raise ScanError(_ADVICE[kind] + _archive_contents(path), kind)


def known_reader(start: bytes) -> Reader | None:
    if nifti.header_class(start):
        return nifti.read
    if start.startswith(b"NRRD000"):
        return nrrd_file.read
    if start.startswith(kretz.MAGIC):
        return kretz.read
    if is_dicom(start):
        return dicom.read
    return metaimage.read if metaimage.recognise(start) else None


def _archive_contents(path: Path) -> str:
    """A sentence that counts a zip's files by kind. Their names may be patients', and are left out."""
    counts: Counter[str] = Counter()
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            for member in members[:_MOST_MEMBERS]:
                with archive.open(member) as stream:
                    counts[_FORMATS.get(known_reader(stream.read(1024)), "other")] += 1
    except (zipfile.BadZipFile, RuntimeError, zlib.error):
        return ""
    listed = ", ".join(f"{count} {kind}" for kind, count in counts.most_common())
    first = f"Its first {_MOST_MEMBERS} of" if len(members) > _MOST_MEMBERS else "Its"
    return f" {first} {len(members)} files: {listed}." if members else ""
