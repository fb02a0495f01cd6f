"""Build vendor files from the published layouts, with a patient's details in their headers."""

import struct

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

SECRETS = ("Zqxwife", "ID-774411", "19870405")
SPHERE_MM, RADIUS_MM = np.array([10.0, -15.0, 85.0]), 20.0
SPHERE_ML = 4 / 3 * np.pi * RADIUS_MM**3 / 1000
VOXELS = np.random.default_rng(1).integers(0, 255, (8, 12, 16), dtype=np.uint8)
"""[slice, row, column], at 0.5, 0.4 and 0.3 mm."""


def kretz_bytes(records, end=True):
    items = list(records.items()) + [((0xFFFF, 0xFFFF), b"")] * end
    return b"KRETZFILE 1.0   " + b"".join(struct.pack("<HHI", *tag, len(data)) + data for tag, data in items)


def kretz_common(samples, channel=0):
    records = {(0x0110, n + 1): secret.encode() + b"\0" for n, secret in enumerate(SECRETS)}
    records |= {
        (0xC000, channel + n + 1): struct.pack("<H", size) for n, size in enumerate(samples.shape[::-1])
    }
    return records | {(0xD000, channel + 1): samples.tobytes()}


def kretz_native(samples, step_mm, first_mm, axis_mm, theta, phi, channel=0):
    numbers = {(0xC100, 1): step_mm / 1000, (0xC200, 1): first_mm / step_mm, (0xC200, 2): -axis_mm / step_mm}
    numbers |= {(0xC300, 1): phi + np.pi / 2, (0xC300, 2): theta + np.pi / 2}
    geometry = {
        (group, channel + n): np.asarray(value, "<f8").tobytes() for (group, n), value in numbers.items()
    }
    return kretz_common(samples, channel) | geometry


def kretz_sphere(theta=None, phi=None, centre=SPHERE_MM, step_mm=0.8, channel=0):
    """Grey 200 on 20, with a soft edge whose middle is the sphere's surface."""
    theta = np.linspace(-0.6, 0.6, 72) if theta is None else theta
    phi = np.linspace(-0.7, 0.7, 60) if phi is None else phi
    r, axis = 41.6 + step_mm * np.arange(int(80 / step_mm)), -19.17
    t, p = theta[:, None], phi[:, None, None]
    w = r * np.cos(t) - axis
    x, y, z = r * np.sin(t) - centre[0], -w * np.sin(p) - centre[1], axis + w * np.cos(p) - centre[2]
    inside = np.clip(0.5 + (RADIUS_MM - np.sqrt(x**2 + y**2 + z**2)) / 4, 0, 1)
    return kretz_native((20.5 + 180 * inside).astype(np.uint8), step_mm, 41.6, axis, theta, phi, channel)


def item(**values):
    dataset = Dataset()
    dataset.update(values)
    return dataset


def dicom(voxels=VOXELS, syntax=uid.ExplicitVRLittleEndian, **values):
    dataset = item(PatientName=SECRETS[0], PatientID=SECRETS[1], PatientBirthDate=SECRETS[2], Modality="US")
    dataset.SOPClassUID = uid.UltrasoundMultiFrameImageStorage
    dataset.SeriesInstanceUID = "1.2.3"
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.set_pixel_data(voxels, "MONOCHROME2", 8)
    dataset.update(values)
    return dataset


def add_private(dataset, group, creator, elements, moved=False):
    if moved:
        dataset.private_block(group, "SOMEONE ELSE", create=True).add_new(0x01, "LO", "x")
    block = dataset.private_block(group, creator, create=True)
    for element, (vr, value) in elements.items():
        block.add_new(element, vr, value)
    return dataset


def regions():
    units = {"PhysicalUnitsXDirection": 3, "PhysicalUnitsYDirection": 3}
    trace = item(RegionSpatialFormat=3, PhysicalDeltaX=0.5, PhysicalDeltaY=0.9, **units)
    return [trace, item(RegionSpatialFormat=1, PhysicalDeltaX=0.03, PhysicalDeltaY=0.04, **units)]


def philips_3d(moved=False, **values):
    elements = {1: ("LO", ["16", "12", "8"]), 3: ("LO", ["0.3", "0.4", "0.5"])}
    return add_private(dicom(**values), 0x200D, "Philips US Imaging DD 036", elements, moved)


def qlab(**values):
    dataset = dicom(
        np.concatenate([VOXELS, 255 - VOXELS]), PhysicalDeltaX=0.03, PhysicalDeltaY=0.04, **values
    )
    dataset.SOPClassUID, dataset.NumberOfFrames = "1.2.840.113543.6.6.1.3.10002", 2
    return add_private(dataset, 0x3001, "Philips3D", {1: ("UL", 8), 3: ("FD", 0.05)})


def enhanced(slices=range(8), doppler=False):
    """The planes are stored in a shuffled order."""
    frames = [(n, kind) for n in slices for kind in ("TISSUE_INTENSITY", "FLOW_POWER")[: 1 + doppler]]
    frames = [frames[n] for n in np.random.default_rng(2).permutation(len(frames))]
    voxels = np.array([VOXELS[n] * (kind == "TISSUE_INTENSITY") for n, kind in frames], np.uint8)
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[0.4, 0.3])],
        PlaneOrientationVolumeSequence=[item(ImageOrientationVolume=[1.0, 0, 0, 0, 1, 0])],
    )
    each = [
        item(
            PlanePositionVolumeSequence=[item(ImagePositionVolume=[0, 0, n / 2])],
            ImageDataTypeSequence=[item(DataType=kind)],
        )
        for n, kind in frames
    ]
    return dicom(voxels, SharedFunctionalGroupsSequence=[shared], PerFrameFunctionalGroupsSequence=each)


def write(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_slices(folder, slices=range(8), series="1.2.3"):
    """File names run against the slices' order."""
    for n in slices:
        place = {"ImagePositionPatient": [5, 6, 7 + n / 2], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
        write(
            dicom(VOXELS[n], PixelSpacing=[0.4, 0.3], SeriesInstanceUID=series, **place),
            folder / f"IM{series[-1]}{9 - n}",
        )
    return folder
