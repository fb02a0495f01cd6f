"""The forms that a NIfTI, NRRD or MetaImage header may take, against ITK's own readers."""

import bz2
import gzip
import zlib

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from studies import GRID, ball, ball_scan, ml

import sonofetal
from sonofetal import ScanError, UsageError, Volume, load, load_mask, save
from sonofetal.datasets.scan_list import find_scans
from sonofetal.geometry import transforms
from sonofetal.io.itk_transform import load_transform, save_transform

TYPES = {
    "u1": ("uchar", "UCHAR"),
    "i2": ("short", "SHORT"),
    "u2": ("uint16_t", "USHORT"),
    "f4": ("float", "FLOAT"),
}


def placement(rng, steps):
    """Rotated, perhaps mirrored, and off the origin."""
    directions = transforms.rotation(rng.normal(size=3)) * rng.choice([-1, 1], 3)
    return transforms.affine(directions * steps, rng.uniform(-90, 90, 3))


def voxels_and_affine(rng):
    dtype = np.dtype(rng.choice(["<", ">"]) + rng.choice(list(TYPES)))
    return rng.integers(0, 200, rng.integers(4, 9, 3)).astype(dtype), placement(rng, rng.uniform(0.2, 2, 3))


def assert_as_itk_reads(path, voxels):
    image = sitk.ReadImage(path)
    scan = load(path)
    linear = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    assert scan.grid.affine == pytest.approx(
        transforms.RAS_TO_LPS @ transforms.affine(linear, image.GetOrigin()), abs=2e-3
    )
    assert np.array_equal(sitk.GetArrayFromImage(image).T, voxels)
    assert np.array_equal(scan.array, voxels)


@pytest.mark.parametrize("seed", range(60))
def test_nifti_forms(tmp_path, seed):
    rng = np.random.default_rng(seed)
    voxels, qform = voxels_and_affine(rng)
    unit, size_mm = [("mm", 1), ("unknown", 1), ("meter", 1000), ("micron", 0.001)][rng.integers(4)]
    qform[:3] /= size_mm
    sform = qform
    if rng.random() < 0.7:
        sform = placement(rng, np.linalg.norm(qform[:3, :3], axis=0))
        sform[:3, 3] /= size_mm
    header = nib.Nifti1Header(endianness=">" if voxels.dtype.byteorder == ">" else "<")
    image = nib.Nifti1Image(voxels, None, header, dtype=voxels.dtype)
    qform_code = int(rng.integers(3))
    if qform_code and rng.random() < 0.2:
        sform = sform @ transforms.affine([[1, 0.2, 0], [0, 1, 0], [0, 0, 1]])
    image.header.set_qform(qform, qform_code)
    image.header.set_sform(sform, int(rng.integers(5)))
    image.header.set_xyzt_units(unit)
    nib.save(image, path := tmp_path / rng.choice(["a.nii", "a.nii.gz"]))
    assert_as_itk_reads(path, voxels)


def store(rng, header, voxels, pack, key):
    """Store the voxels in one of the ways that both formats have; gives the rest of the header's file."""
    layout = rng.choice(["attached", "file", "list", "numbered"])
    if layout == "attached":
        return ("ElementDataFile = LOCAL\n" if "=" in key else "\n").encode() + pack(voxels.tobytes("F"))
    if layout == "file":
        (header.parent / "voxels.dat").write_bytes(pack(voxels.tobytes("F")) + b"\0\0\n" * rng.integers(2))
        return f"{key} voxels.dat\n".encode()
    names = [f"slice{number:03d}.dat" for number in range(2, 2 * voxels.shape[2] + 1, 2)]
    for name, plane in zip(names, voxels.T, strict=True):
        (header.parent / name).write_bytes(pack(plane.tobytes()))
    named = "\n".join(["LIST", *names]) if layout == "list" else f"slice%03d.dat 2 {2 * len(names)} 2"
    return f"{key} {named}\n".encode()


@pytest.mark.parametrize("seed", range(40))
def test_nrrd_forms(tmp_path, seed):
    rng = np.random.default_rng(seed)
    voxels, affine = voxels_and_affine(rng)
    encoding, pack = [("raw", bytes), ("gzip", gzip.compress), ("gz", gzip.compress)][rng.integers(3)]
    vectors = ["({},{},{})".format(*column) for column in affine[:3].T]
    lines = ["NRRD0004", "# A comment", f"type: {TYPES[voxels.dtype.str[1:]][0]}", "dimension: 3"]
    lines += ["sizes: {} {} {}".format(*voxels.shape), f"encoding: {encoding}"]
    lines += [f"endian: {'big' if voxels.dtype.byteorder == '>' else 'little'}"]
    if rng.random() < 0.8:
        space = rng.choice(["RAS", "left-posterior-superior", "left-anterior-superior", "scanner-xyz"])
        lines += [f"space: {space}", f"space directions: {' '.join(vectors[:3])}"]
        lines += [f"space origin: {vectors[3]}"] * rng.integers(2) + [
            "kinds: space space space"
        ] * rng.integers(2)
    else:
        lines += ["spacings: {} {} {}".format(*rng.uniform(0.2, 2, 3))]
    path = tmp_path / "a.nhdr"
    path.write_bytes(("\n".join(lines) + "\n").encode() + store(rng, path, voxels, pack, "data file:"))
    assert_as_itk_reads(path, voxels)
    assert [scan.path for scan in find_scans(tmp_path)] == [path]


@pytest.mark.parametrize("seed", range(40))
def test_metaimage_forms(tmp_path, seed):
    rng = np.random.default_rng(seed)
    voxels, affine = voxels_and_affine(rng)
    steps = np.linalg.norm(affine[:3, :3], axis=0)
    is_packed = rng.random() < 0.5
    fields = {"ObjectType": "Image", "NDims": 3, "CompressedData": is_packed, "DimSize": voxels.shape}
    fields[rng.choice(["BinaryDataByteOrderMSB", "ElementByteOrderMSB"])] = voxels.dtype.byteorder == ">"
    fields[rng.choice(["TransformMatrix", "Rotation", "Orientation", "Other"])] = (affine[:3, :3] / steps).T
    fields[rng.choice(["Offset", "Position", "Origin", "Another"])] = affine[:3, 3]
    fields[rng.choice(["ElementSpacing", "ElementSize"])] = steps
    fields["ElementType"] = f"MET_{TYPES[voxels.dtype.str[1:]][1]}"
    path = tmp_path / "a.mhd"
    ending = store(rng, path, voxels, zlib.compress if is_packed else bytes, "ElementDataFile =")
    if is_packed and b"LOCAL" in ending:
        fields["CompressedDataSize"] = len(ending.partition(b"\n")[2])
    lines = [f"{name} = {' '.join(map(str, np.ravel(value).tolist()))}\n" for name, value in fields.items()]
    path.write_bytes("".join(lines).encode() + ending)
    assert_as_itk_reads(path, voxels)


def nrrd_file(path, *lines, data=b""):
    fields = ["NRRD0005", "type: uchar", "dimension: 3", "sizes: 4 3 2", *lines]
    path.write_bytes(("\n".join(fields) + "\n\n").encode() + data)
    return path


@pytest.mark.parametrize(
    ("lines", "data"),
    [
        (["encoding: ascii"], " ".join(map(str, range(24))).encode()),
        (["encoding: raw", "line skip: 1", "byte skip: 2"], b"a line\n.." + bytes(range(24))),
        (["encoding: raw", "byte skip: -1"], b"..." + bytes(range(24))),
        (["encoding: bzip2", "byte skip: 2"], bz2.compress(b".." + bytes(range(24)))),
    ],
)
def test_other_ways_to_store_voxels(tmp_path, lines, data):
    scan = load(nrrd_file(tmp_path / "a.nrrd", "spacings: 2 2 2", *lines, data=data))
    assert scan.array.ravel("F").tolist() == list(range(24))


def test_letters_outside_ascii_are_kept(tmp_path):
    (tmp_path / "données.raw").write_bytes(bytes(24))
    lines = [
        "encoding: raw",
        "spacings: 800 800 800",
        'units: "\u00b5m" "\u03bcm" "um"',
        "data file: données.raw",
    ]
    assert load(nrrd_file(tmp_path / "a.nhdr", *lines)).grid.spacing_mm == pytest.approx([0.8] * 3)
    sonofetal.save_segmentation(Volume(ball(4), GRID), tmp_path / "a.seg.nrrd", "胎盘 é")
    assert sitk.ReadImage(tmp_path / "a.seg.nrrd").GetMetaData("Segment0_Name") == "胎盘 é"
    assert load_mask(tmp_path / "a.seg.nrrd", GRID, "胎盘 É").array.any()
    with pytest.raises(ScanError, match="only '胎盘 é'"):
        load_mask(tmp_path / "a.seg.nrrd", GRID, "羊水 é")


def test_itk_is_never_given_a_path_that_windows_could_not_open(tmp_path, oblique, monkeypatch):
    read = sitk.ReadTransform
    monkeypatch.setattr(sitk, "ReadTransform", lambda path: read(path.encode("ascii").decode()))
    monkeypatch.delattr(sitk, "ImageFileReader")
    save_transform(transforms.affine(np.eye(3), (1, 2, 3)), tmp_path / "Zoë/a.tfm")
    assert load_transform(tmp_path / "Zoë/a.tfm")[:3, 3] == pytest.approx([1, 2, 3])
    save(oblique, tmp_path / "Zoë/a.mha")
    assert np.array_equal(load(tmp_path / "Zoë/a.mha").array, oblique.array)


@pytest.mark.parametrize(
    "content",
    [
        "NRRD0005\ntype: uchar\ndimension: 3\nsizes: 4 3 2\nencoding: raw\nspacings: 2 2 2\nkinds: domain "
        "domain time\n\n",
        "NRRD0005\ntype: uchar\ndimension: 3\nsizes: 2 4 3\nencoding: raw\nspace dimension: 2\n"
        "space directions: none (2,0) (0,2)\n\n",
        "NDims = 3\nDimSize = 4 3 2\nKinds = domain domain list\nElementType = MET_UCHAR\nElementDataFile "
        "= LOCAL\n",
        "NDims = 3\nDimSize = 4 3 2\nSeq_Frame0000_Timestamp = 1\nElementType = MET_UCHAR\nElementDataFile "
        "= LOCAL\n",
    ],
)
def test_a_run_of_2d_frames_is_no_volume(tmp_path, content):
    (tmp_path / "sweep").write_bytes(content.encode() + bytes(24))
    with pytest.raises(ScanError, match="2 2D frames"):
        load(tmp_path / "sweep", spacing_mm=0.5)


@pytest.mark.parametrize("extension", [".mha", ".nrrd", ".nii.gz"])
@pytest.mark.parametrize("place", [0.3, 0.5, 0.7])
def test_a_compressed_file_with_a_stretch_zeroed_is_refused(tmp_path, extension, place):
    save(ball_scan(0), path := tmp_path / f"a{extension}")
    content = bytearray(path.read_bytes())
    start = int(place * len(content))
    content[start : start + 1000] = bytes(1000)
    path.write_bytes(content)
    with pytest.raises(ScanError, match="damaged"):
        load(path)


def test_labels_fit_a_scan_with_two_forms_whichever_their_program_took(tmp_path):
    shifted = transforms.affine(np.eye(3), (14, 0, 0)) @ GRID.affine
    image = nib.Nifti1Image(ball_scan(0).array, shifted)
    image.set_qform(GRID.affine, 1)
    nib.save(image, tmp_path / "scan.nii")
    drawn = sitk.GetImageFromArray(ball(5).T)
    drawn.CopyInformation(sitk.ReadImage(tmp_path / "scan.nii"))
    sitk.WriteImage(drawn, tmp_path / "itk.nii")
    nib.save(nib.Nifti1Image(ball(5), shifted), tmp_path / "nibabel.nii")
    for name in ("itk.nii", "nibabel.nii"):
        assert np.array_equal(load_mask(tmp_path / name, load(tmp_path / "scan.nii").grid).array, ball(5))


def test_a_label_saved_with_a_scale_factor_is_rounded(tmp_path):
    save(Volume(ball(6) * np.float32(0.996) + ball(3) * np.float32(1.004), GRID), tmp_path / "a.nii")
    assert load_mask(tmp_path / "a.nii", GRID, "2").occupied_ml() == pytest.approx(ml(ball(3)))


def test_a_mirrored_atlas_is_named(tmp_path):
    inside = ball(6, (9, 9, 9))
    for name, label in (("good", inside), ("flipped", inside[::-1])):
        save(Volume(ball_scan(0).array % 10 + 50 + 100 * inside, GRID), tmp_path / f"imagesTr/{name}.nii")
        save(Volume(label, GRID), tmp_path / f"labelsTr/{name}.nii")
    with pytest.raises(UsageError, match=r"1 of 2 .*\nflipped\.nii: the label is mirrored"):
        sonofetal.load_atlases(tmp_path)
