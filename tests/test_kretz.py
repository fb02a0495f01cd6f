import struct

import numpy as np
import pytest
from scanner_files import (
    RADIUS_MM,
    SECRETS,
    SPHERE_ML,
    SPHERE_MM,
    VOXELS,
    add_private,
    dicom,
    kretz_bytes,
    kretz_common,
    kretz_native,
    kretz_sphere,
    write,
)
from scipy import ndimage

import sonofetal
from sonofetal import ScanError, load
from sonofetal.geometry import transforms
from sonofetal.simulate.brain_scan import drawn_atlas, simulate_head
from sonofetal.simulate.head import Head

UNEVEN = np.sin(np.linspace(-1.1, 0.9, 80)) * 0.75


@pytest.fixture
def read(tmp_path):
    def write_and_load(records, end=True, **options):
        (tmp_path / "scan").write_bytes(kretz_bytes(records, end))
        return load(tmp_path / "scan", **{"kretz_voxel_mm": 1} | options)

    return write_and_load


def assert_sphere(volume, centre=SPHERE_MM):
    inside = np.clip((volume.array - 109.0) / 2, 0, 1)
    assert inside.sum() * volume.grid.voxel_ml == pytest.approx(SPHERE_ML, rel=0.01)
    assert np.linalg.norm(volume.grid.to_world(ndimage.center_of_mass(inside)) - centre) < 0.3


@pytest.mark.parametrize(
    "tables", [{}, {"theta": UNEVEN, "phi": UNEVEN}, {"phi": UNEVEN[::-1]}], ids=["even", "uneven", "falling"]
)
def test_a_sphere_has_its_volume_and_place(read, tables):
    assert_sphere(read(kretz_sphere(**tables)))


def test_records_may_come_in_any_order_with_strangers_and_no_end(read):
    records = kretz_sphere() | {(0x1234, 7): b"unknown"}
    assert np.array_equal(read(dict(reversed(records.items())), end=False).array, read(records).array)


def test_the_field_of_view_and_beam_are_kept(read):
    scan = read(kretz_sphere())
    assert np.array_equal(scan.field_of_view.array, scan.array > 0)
    assert scan.beam_direction == pytest.approx((0, 0, 1))


def test_mirror_flips_x(read):
    assert_sphere(read(kretz_sphere(), mirror=True), SPHERE_MM * (-1, 1, 1))


def test_power_doppler_has_its_own_geometry_and_shares_the_grid(read):
    power = kretz_sphere(
        np.linspace(-0.4, 0.4, 50), np.linspace(-0.4, 0.4, 44), (0, 5, 80), 1.0, channel=0x200
    )
    scan = read(kretz_sphere() | power)
    assert_sphere(scan)
    assert_sphere(scan.power_doppler, (0, 5, 80))


def test_a_chosen_frame(read):
    records, moved = kretz_sphere(), SPHERE_MM + np.array([-RADIUS_MM, 0, 0])
    records[0xD600, 1] = records[0xD000, 1] + kretz_sphere(centre=moved)[0xD000, 1]
    assert_sphere(read(records, frame=1), moved)
    assert "2 volumes" in read(records).doubts[0]


def test_cartesian_exports_need_one_voxel_size(read):
    records, size = kretz_common(VOXELS), {(0x10, 0x22): struct.pack("<d", 0.8)}
    scan = read(records | size)
    assert np.array_equal(scan.array, VOXELS.T)
    assert scan.grid.spacing_mm == pytest.approx([0.8] * 3)
    conflict = records | size | {(0xC100, 1): struct.pack("<d", 0.0005)}
    for doubtful in (records, conflict):
        with pytest.raises(ScanError, match="`spacing_mm=`"):
            read(doubtful)
    assert read(conflict, spacing_mm=0.5).grid.spacing_mm == pytest.approx([0.5] * 3)


@pytest.mark.parametrize("moved", [False, True])
def test_inside_dicom_whatever_the_maker_or_block(tmp_path, moved):
    dataset = dicom(VOXELS[0], Manufacturer="Anyone")
    add_private(
        dataset, 0x7FE1, "KRETZ_US", {1: ("OB", kretz_bytes(kretz_sphere() | {(0x1234, 1): b"x"}))}, moved
    )
    assert_sphere(load(write(dataset, tmp_path / "IM0001"), kretz_voxel_mm=1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({(0xD000, 1): b"", (0xD100, 1): b"WTCompression"}, "wavelet compression off"),
        ({(0xC300, 1): b""}, "C300"),
        ({(0xC300, 2): np.ones(72).tobytes()}, "angle table"),
        ({(0xC200, 2): struct.pack("<d", -200)}, "geometry"),
        ({(0xC000, n): struct.pack("<H", 60000) for n in (1, 2, 3)}, "limit"),
    ],
)
def test_refusals_give_the_cause(read, change, message):
    with pytest.raises(ScanError, match=message):
        read(kretz_sphere() | change)


def test_a_cut_or_altered_file_loads_or_is_refused_cleanly(tmp_path):
    rng, path, outcomes = np.random.default_rng(3), tmp_path / "scan.vol", set()
    angles = np.linspace(-0.5, 0.5, 6)
    whole = kretz_bytes(kretz_native(np.full((6, 6, 8), 99, np.uint8), 5.0, 40, -10, angles, angles))
    for _ in range(400):
        content = bytearray(whole[: rng.integers(len(whole))] if rng.random() < 0.3 else whole)
        for place in rng.integers(0, len(whole), rng.integers(4)):
            content[place : place + 1] = rng.bytes(1)
        path.write_bytes(content)
        try:
            assert load(path, kretz_voxel_mm=4).array.size < 250**3
            outcomes.add("loaded")
        except ScanError as error:
            # The catch-all message would mean that the parser let an unexpected exception out.
            assert "cannot be read" not in str(error)
            assert not any(secret in str(error) for secret in SECRETS)
            outcomes.add("refused")
    assert outcomes == {"loaded", "refused"}


def test_a_head_in_a_native_file_aligns_as_its_nifti_twin(read, tmp_path):
    rng = np.random.default_rng(4)
    made = simulate_head(Head.draw(drawn_atlas(26, rng), 26, rng), 128, rng)
    sweep = made.sweep
    records = kretz_native(
        made.samples, sweep.step_mm, sweep.first_radius_mm, sweep.axis_z_mm, sweep.beam_rad, sweep.plane_rad
    )
    sonofetal.save(made.scan, tmp_path / "twin.nii.gz")
    native, twin = (
        sonofetal.align_brain(read(records, kretz_voxel_mm=0.7)),
        sonofetal.align_brain(tmp_path / "twin.nii.gz"),
    )
    assert transforms.angle_deg(native.scan_to_brain, twin.scan_to_brain) < 2
    assert native.icv_ml == pytest.approx(twin.icv_ml, rel=0.02)


@pytest.mark.parametrize("centre", [SPHERE_MM, (90, 0, 19)], ids=["ahead", "beside the probe"])
def test_a_fan_of_over_180_degrees(read, centre):
    theta = np.radians(np.linspace(-92, 92, 240))
    assert_sphere(read(kretz_sphere(theta, np.linspace(-0.9, 0.9, 90), np.array(centre))), centre)


def test_inside_dicom_with_no_end_record_and_a_padding_byte(tmp_path):
    inner = kretz_bytes(kretz_sphere(), end=False)
    dataset = add_private(dicom(VOXELS[0]), 0x7FE1, "KRETZ_US", {1: ("OB", inner + b"\0")})
    assert_sphere(load(write(dataset, tmp_path / "IM1"), kretz_voxel_mm=1))
