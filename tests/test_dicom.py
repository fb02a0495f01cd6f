import gzip
import zipfile
from collections import Counter
from io import BytesIO

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image
from pydicom import encaps, uid
from scanner_files import (
    SECRETS,
    VOXELS,
    add_private,
    dicom,
    enhanced,
    item,
    kretz_bytes,
    kretz_sphere,
    philips_3d,
    qlab,
    regions,
    write,
    write_slices,
)

import sonofetal
from sonofetal import ScanError, load

IMPLICIT = {"syntax": uid.ImplicitVRLittleEndian}


def raw_voxel_philips():
    dataset = philips_3d(voxels=VOXELS[0])
    return add_private(dataset, 0x200D, "Philips US Imaging DD 033", {0x0B: ("OB", VOXELS.tobytes())})


def run_length():
    dataset = philips_3d()
    dataset.compress(uid.RLELossless)
    return dataset


def jpeg_2000():
    frames = [BytesIO() for _ in VOXELS]
    for stream, frame in zip(frames, VOXELS, strict=True):
        Image.fromarray(frame).save(stream, "JPEG2000", no_jp2=True)
    return encapsulated([stream.getvalue() for stream in frames], uid.JPEG2000Lossless)


def encapsulated(frames, syntax):
    dataset = philips_3d()
    dataset.PixelData, dataset.file_meta.TransferSyntaxUID = encaps.encapsulate(frames), syntax
    dataset["PixelData"].is_undefined_length = True
    return dataset


VOLUMES = {
    "philips": philips_3d,
    "philips, block moved": lambda: philips_3d(moved=True),
    "philips, implicit VR": lambda: philips_3d(**IMPLICIT),
    "philips, raw voxels": raw_voxel_philips,
    "qlab": qlab,
    "qlab, implicit VR": lambda: qlab(**IMPLICIT),
    "enhanced": enhanced,
    "enhanced with Doppler": lambda: enhanced(doppler=True),
    "stated step": lambda: dicom(SpacingBetweenSlices=0.5, SequenceOfUltrasoundRegions=regions()),
    "run-length": run_length,
    "JPEG 2000": jpeg_2000,
}
REFUSALS = {
    "movie": lambda: dicom(FrameTime=33, SpacingBetweenSlices=1, SequenceOfUltrasoundRegions=regions()),
    "screenshot": lambda: dicom(VOXELS[0]),
    "MovieGroup": lambda: add_private(dicom(), 0x7FE1, "GEMS_Ultrasound_MovieGroup_001", {2: ("LO", "3D")}),
    "native Philips": lambda: add_private(dicom(), 0x200D, "Philips US Imaging DD 045", {1: ("LO", "x")}),
    "picture of one": lambda: philips_3d(voxels=VOXELS[:5]),
    "missing or repeated": lambda: enhanced([0, 1, 2, 4, 5, 6]),
    "spacing": lambda: dicom(SpacingBetweenSlices=0.5),
    "limit": lambda: enhanced_with(Rows=60000, Columns=60000),
}


def enhanced_with(**values):
    dataset = enhanced()
    dataset.update(values)
    return dataset


def assert_right(scan, across=-1):
    assert np.array_equal(scan.array, VOXELS.T)
    assert scan.grid.affine[:3, :3] == pytest.approx(np.diag([0.3 * across, 0.4 * across, 0.5]))


@pytest.mark.parametrize("kind", VOLUMES)
def test_each_kind_gives_its_voxels_and_spacing(tmp_path, kind):
    # SlicerHeart gives a QLAB file RAS axes, and ITK gives the others LPS.
    assert_right(load(write(VOLUMES[kind](), tmp_path / "IM0001")), 1 if "qlab" in kind else -1)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_lossless_jpeg(tmp_path):
    frames = []
    for frame in VOXELS:
        sitk.WriteImage(
            sitk.GetImageFromArray(frame), tmp_path / "frame.dcm", useCompression=True, compressor="JPEG"
        )
        coded = pydicom.dcmread(tmp_path / "frame.dcm")
        frames.append(encaps.get_frame(coded.PixelData, 0, number_of_frames=1))
    assert coded.file_meta.TransferSyntaxUID == uid.JPEGLosslessSV1
    assert_right(load(write(encapsulated(frames, uid.JPEGLosslessSV1), tmp_path / "a.dcm")))


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_give_the_cause(tmp_path, message):
    with pytest.raises(ScanError, match=message):
        load(write(REFUSALS[message](), tmp_path / "a.dcm"))


def test_a_movie_becomes_a_volume_only_by_a_stated_slice_step(tmp_path):
    path = write(REFUSALS["movie"](), tmp_path / "a.dcm")
    assert_right(load(path, slice_step_mm=0.5))
    with pytest.raises(ScanError, match="movie"):
        load(path, spacing_mm=0.5)


def test_a_chosen_time_point(tmp_path):
    assert np.array_equal(load(write(qlab(), tmp_path / "a.dcm"), frame=1).array, 255 - VOXELS.T)


def test_truncated_pixels(tmp_path):
    path = write(philips_3d(), tmp_path / "a.dcm")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ScanError, match="truncated"):
        load(path)


def test_a_folder_of_slices(tmp_path):
    scan = load(write_slices(tmp_path / "whole"))
    assert_right(scan)
    assert scan.grid.to_world((0, 0, 0)) == pytest.approx((-5, -6, 7))
    with pytest.raises(ScanError, match="missing"):
        load(write_slices(tmp_path / "gap", [0, 1, 2, 3, 5, 6, 7]))


def test_each_series_is_one_case(tmp_path, cli, table):
    write_slices(write_slices(tmp_path / "in" / "visit"), series="1.2.4")
    assert cli("convert", tmp_path / "in", "-o", tmp_path / "out")[0] == 0
    assert [(row["case"], row["size"]) for row in table(tmp_path / "out/results.csv")] == [
        ("visit", "16x12x8"),
        ("visit_2", "16x12x8"),
    ]


def test_inspect_says_what_each_file_is(tmp_path, cli, table):
    for name, dataset in {"a": philips_3d(), "b": qlab(), "c": REFUSALS["movie"]()}.items():
        write(dataset, tmp_path / "in" / name)
    code, printed = cli("inspect", tmp_path / "in", "-o", tmp_path / "files.csv")
    first, second, third = table(tmp_path / "files.csv")
    assert code == 1
    assert "Philips QLAB" in printed
    assert (first["kind"], first["size"], first["spacing_mm"]) == ("Philips 3D", "16x12x8", "0.3x0.4x0.5")
    assert (second["frames"], second["duplicate_of"]) == ("2", first["file"])
    assert (third["kind"], third["usable"]) == ("DICOM movie", "False")


def test_no_patient_detail_reaches_any_output(tmp_path, cli, caplog):
    scans = write_slices(tmp_path / "in" / "slices").parent
    for number, build in enumerate((VOLUMES | REFUSALS).values()):
        write(build(), scans / f"{number}.dcm")
    (scans / "kretz.vol").write_bytes(kretz_bytes(kretz_sphere()))
    (scans / "broken.nrrd").write_text(f"NRRD0004\n{SECRETS[0]}\nsizes: {SECRETS[1]}\n\n")
    (scans / "odd.dcm").write_bytes(
        (scans / "0.dcm").read_bytes().replace(b"1.2.3\0", SECRETS[0][:6].encode())
    )
    seen = "".join(
        cli(command, scans, "-o", tmp_path / "out" / command, "--kretz-voxel", 2)[1]
        for command in ("convert", "inspect", "brain")
    )
    outputs = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert sum(path.name == "volume.nii.gz" for path in outputs) > len(VOLUMES)
    contents = [
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in outputs
    ]
    for content in (*contents, seen.encode(), caplog.text.encode()):
        assert not any(secret[:6].encode() in content for secret in SECRETS)


def test_time_points_are_in_order_when_the_first_is_at_zero(tmp_path):
    dataset = enhanced(slices=[*range(8)] * 3)
    pixels = dataset.pixel_array.copy()
    seen = Counter()
    for frame, plane in zip(dataset.PerFrameFunctionalGroupsSequence, pixels, strict=True):
        depth = frame.PlanePositionVolumeSequence[0].ImagePositionVolume[2]
        frame.TemporalPositionSequence = [item(TemporalPositionTimeOffset=seen[depth] / 4)]
        frame.FrameContentSequence = [item(TemporalPositionIndex=seen[depth] + 1)]
        plane[:] = seen[depth]
        seen[depth] += 1
    dataset.PixelData = pixels.tobytes()
    path = write(dataset, tmp_path / "IM1")
    assert [np.unique(load(path, frame=frame).array).tolist() for frame in range(3)] == [[0], [1], [2]]


@pytest.mark.parametrize("across", [1, -1], ids=["SlicerHeart", "0.2.0"])
def test_a_mask_drawn_on_a_qlab_file_fits_it(tmp_path, across):
    drawn = (VOXELS.T > 200).astype(np.uint8)
    grid = sonofetal.Grid(drawn.shape, np.diag([0.3 * across, 0.4 * across, 0.5, 1]))
    sonofetal.save_segmentation(sonofetal.Volume(drawn, grid), tmp_path / "a.seg.nrrd", "brain")
    scan = load(write(qlab(), tmp_path / "IM1"), frame=0)
    assert np.array_equal(sonofetal.load_mask(tmp_path / "a.seg.nrrd", scan.grid).array, drawn)


def test_many_series_in_one_folder_are_each_opened_a_few_times(tmp_path, monkeypatch):
    for number in range(10):
        write_slices(tmp_path / "in", series=f"1.2.{number}")
    opened = Counter()
    read = pydicom.dcmread
    monkeypatch.setattr(
        pydicom, "dcmread", lambda path, **how: opened.update([path.name]) or read(path, **how)
    )
    assert [row.usable for row in sonofetal.inspect(tmp_path / "in")] == [True] * 10
    assert max(opened.values()) <= 4  # To list it, to group it, to tell its kind, and to read it.


def test_inspect_tells_the_probes_sampling_and_what_an_archive_holds(tmp_path):
    (tmp_path / "a.vol").write_bytes(kretz_bytes(kretz_sphere()))
    with zipfile.ZipFile(tmp_path / "b.4dv", "w") as archive:
        archive.write(tmp_path / "a.vol", f"{SECRETS[0]}.vol")
        archive.writestr("screen.bmp", "BM")
    native, packed = sonofetal.inspect(tmp_path)
    assert native.native_sampling == "100 samples of 0.8 mm, 72 beams over 69 deg, 60 planes over 80 deg"
    assert packed.reason.endswith("Its 2 files: 1 Kretz, 1 other.")
    assert SECRETS[0] not in packed.reason
