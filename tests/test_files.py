"""NIfTI, NRRD and MetaImage, with the traps that general readers fall into."""

import gzip

import nibabel as nib
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk

from sonofetal import Grid, ScanError, UsageError, Volume, load, save
from sonofetal.geometry import transforms

EXTENSIONS = (".nii", ".nii.gz", ".nrrd", ".mha")
SPACING = (0.3, 0.4, 0.5)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_round_trip_under_any_name_and_in_agreement_with_itk(tmp_path, oblique, extension):
    path = tmp_path / f"scan{extension}"
    save(oblique, path)
    image = sitk.ReadImage(path)
    lps = image.TransformIndexToPhysicalPoint((3, 5, 7))
    assert transforms.apply(transforms.RAS_TO_LPS, lps) == pytest.approx(
        oblique.grid.to_world((3, 5, 7)), abs=1e-4
    )
    assert image[3, 5, 7] == oblique.array[3, 5, 7]
    loaded = load(path.rename(tmp_path / "no extension"))
    assert np.array_equal(loaded.array, oblique.array)
    assert loaded.grid.matches(oblique.grid)
    assert not loaded.doubts


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_shear_is_kept_and_volume_is_by_the_determinant(tmp_path, oblique, extension):
    grid = Grid(oblique.grid.shape, transforms.affine([[0.3, 0.2, 0], [0, 0.4, 0], [0, 0, 0.5]]))
    save(Volume(oblique.array, grid), tmp_path / f"a{extension}")
    assert load(tmp_path / f"a{extension}").grid.voxel_ml == pytest.approx(0.06e-3, rel=1e-4)


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("kept", [0.05, 0.6, 0.99])
def test_truncated_files_are_refused(tmp_path, oblique, extension, kept):
    path = tmp_path / f"cut{extension}"
    save(oblique, path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ScanError, match=r"cut.*truncated"):
        load(path)


def test_a_truncated_uncompressed_metaimage_is_refused(tmp_path, oblique):
    sitk.WriteImage(sitk.GetImageFromArray(oblique.array), path := tmp_path / "a.mha")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ScanError, match="truncated"):
        load(path)


def test_units_are_converted(tmp_path, oblique):
    image = nib.Nifti1Image(oblique.array, np.diag([3e-4, 4e-4, 5e-4, 1]))
    image.header.set_xyzt_units("meter")
    nib.save(image, tmp_path / "m.nii")
    header = {
        "space": "RAS",
        "space directions": np.diag(SPACING) / 10,
        "space units": ["cm"] * 3,
        "encoding": "bzip2",
    }
    nrrd.write(str(tmp_path / "cm.nrrd"), oblique.array, header)
    for name in ("m.nii", "cm.nrrd"):
        assert load(tmp_path / name).grid.affine == pytest.approx(np.diag([*SPACING, 1]), abs=1e-6)


def test_voxel_size_is_never_guessed(tmp_path, oblique):
    nrrd.write(str(tmp_path / "a.nrrd"), oblique.array)
    nib.save(nib.Nifti1Image(oblique.array, None), tmp_path / "a.nii")
    text = b"NDims = 3\nDimSize = 9 12 16\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    (tmp_path / "a.mha").write_bytes(text + oblique.array.tobytes())
    for path in tmp_path.iterdir():
        with pytest.raises(ScanError, match="`spacing_mm=`"):
            load(path)
        given = load(path, spacing_mm=SPACING)
        assert given.grid.spacing_mm == pytest.approx(SPACING)
        assert (given.spacing_source, given.doubts) == ("user", ())


def test_doubtful_voxel_sizes_ask_for_review(tmp_path, oblique):
    nib.save(nib.Nifti1Image(oblique.array, np.eye(4)), tmp_path / "default.nii")
    conflict = nib.Nifti1Image(oblique.array, np.diag([*SPACING, 1]))
    conflict.header["pixdim"][1:4] = 1
    nib.save(conflict, tmp_path / "conflict.nii")
    save(oblique, tmp_path / "good.nii")
    assert "exactly 1 mm" in load(tmp_path / "default.nii").doubts[0]
    assert not load(tmp_path / "default.nii", spacing_mm=1).doubts
    assert load(tmp_path / "conflict.nii").grid.spacing_mm == pytest.approx(SPACING)
    assert load(tmp_path / "conflict.nii").flags == ("spacing_conflict",)
    assert "replaced" in load(tmp_path / "good.nii", spacing_mm=0.6).doubts[0]


def test_without_forms_the_scan_lies_where_itk_puts_it(tmp_path, oblique):
    image = nib.Nifti1Image(oblique.array, None)
    image.header.set_zooms(SPACING)
    nib.save(image, path := tmp_path / "a.nii")
    scan, lps = load(path), sitk.ReadImage(path).TransformIndexToPhysicalPoint((3, 5, 7))
    assert scan.grid.to_world((3, 5, 7)) == pytest.approx(
        transforms.apply(transforms.RAS_TO_LPS, lps), abs=1e-5
    )
    assert "orientation_unknown" in scan.flags


def test_frames(tmp_path, oblique):
    frames = np.stack([oblique.array, oblique.array // 2], axis=-1)
    nib.save(nib.Nifti1Image(frames, oblique.grid.affine), tmp_path / "two.nii.gz")
    header = {"space directions": np.vstack([[np.nan] * 3, np.diag(SPACING)]), "space": "RAS"}
    nrrd.write(str(tmp_path / "one.nrrd"), oblique.array[None], header)
    assert np.array_equal(load(tmp_path / "one.nrrd").array, oblique.array)
    assert "first was taken" in load(tmp_path / "two.nii.gz").doubts[0]
    assert np.array_equal(load(tmp_path / "two.nii.gz", frame=1).array, frames[..., 1])
    with pytest.raises(ScanError, match="no frame 2"):
        load(tmp_path / "two.nii.gz", frame=2)


def test_scaled_big_endian_values(tmp_path):
    image = nib.Nifti1Image(
        np.arange(24, dtype=">i2").reshape(2, 3, 4), np.diag([*SPACING, 1]), nib.Nifti1Header(endianness=">")
    )
    image.set_data_dtype(">i2")
    image.header.set_slope_inter(2, -3)
    nib.save(image, tmp_path / "a.nii")
    assert np.array_equal(load(tmp_path / "a.nii").array, nib.load(tmp_path / "a.nii").get_fdata())


def test_declared_sizes_past_the_limit_are_refused(tmp_path):
    header = nib.Nifti1Header()
    header.set_data_shape((3000, 3000, 3000))
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock))
    (tmp_path / "a.nrrd").write_text(
        "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 3000 3000 3000\nencoding: raw\n\n"
    )
    (tmp_path / "a.mha").write_text(
        "NDims = 3\nDimSize = 3000 3000 3000\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    )
    for path in tmp_path.iterdir():
        with pytest.raises(ScanError, match="limit"):
            load(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.dcm", b"\x89PNG\r\n", "2D image"),
        ("a.vol", b"PK\x03\x04", "archive"),
        ("a", b"RIFF\0\0\0\0AVI LIST", "movie"),
        ("a.MVL", b"\x01" * 99, "Samsung"),
        ("a.nii", b"", "empty"),
        ("a.nii", b"hello", "not NIfTI"),
    ],
)
def test_other_files_are_named_for_what_they_are(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ScanError, match=message):
        load(tmp_path / name)


def test_wrong_calls(tmp_path, oblique):
    with pytest.raises(UsageError, match="format"):
        save(oblique, tmp_path / "a.png")
    with pytest.raises(UsageError, match="`spacing_mm=`"):
        load(tmp_path / "a.nii", spacing_mm=(1, -1, 1))
    with pytest.raises(ScanError, match="no such file"):
        load(tmp_path / "a.nii")
