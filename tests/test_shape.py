"""Shape and power Doppler, against analytic solids."""

import numpy as np
import pytest
from scipy import ndimage

import sonofetal
from sonofetal import Grid, Volume, measure_shape, save
from sonofetal.geometry import transforms
from sonofetal.placenta.vascularity import vascular_indices

SPACINGS = [(0.6, 0.8, 1.1), (1.0, 0.5, -0.7)]
CENTRE_MM = np.array([20.0, -35, 60])


def frame(spacing, seed):
    """An oblique grid, and each voxel's distance from a ball's centre and its height along a slanted axis."""
    rng = np.random.default_rng(seed)
    axis = transforms.random_direction(rng)
    grid = Grid.centred(np.ceil(104 / np.abs(spacing)).astype(int).tolist(), 1)
    grid = grid.moved(transforms.affine(transforms.random_rotation(rng) * spacing, CENTRE_MM + 25 * axis))
    offsets = np.moveaxis(grid.points_mm(), 0, -1) - CENTRE_MM
    return grid, np.linalg.norm(offsets, axis=-1), offsets @ axis


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize(("radius", "height"), [(50, 20), (40, 28), (60, 14)])
def test_a_solid_cap(spacing, radius, height):
    grid, distance, along = frame(spacing, radius)
    mask = Volume((distance < radius) & (along > radius - height), grid)
    base = np.pi * height * (2 * radius - height)
    dome = 2 * np.pi * radius * height
    volume = np.pi * height**2 * (3 * radius - height) / 3
    shape = measure_shape(mask)
    assert mask.occupied_ml() == pytest.approx(volume / 1000, rel=0.01)
    surfaces = shape.surface_cm2, shape.fetal_surface_cm2, shape.maternal_surface_cm2
    assert surfaces == pytest.approx(np.array([base + dome, base, dome]) / 100, rel=0.04)
    assert shape.thickness_max_mm == pytest.approx(height, rel=0.05)
    assert shape.diameter_max_mm == pytest.approx(2 * np.sqrt(base / np.pi), rel=0.02)
    assert shape.sphericity == pytest.approx(np.cbrt(36 * np.pi * volume**2) / (base + dome), rel=0.04)


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize(("inner", "thickness", "degrees"), [(30, 15, 60), (36, 9, 80), (26, 20, 50)])
def test_a_cap_of_a_hollow_ball(spacing, inner, thickness, degrees):
    grid, distance, along = frame(spacing, inner)
    outer = inner + thickness
    angle = np.radians(degrees)
    mask = Volume((distance > inner) & (distance < outer) & (along > distance * np.cos(angle)), grid)
    sides = 2 * np.pi * (1 - np.cos(angle)) * np.array([inner, outer]) ** 2 / 100
    rim = np.pi * (inner + outer) * np.sin(angle) * thickness / 100
    shape = measure_shape(mask)
    assert shape.surface_cm2 == pytest.approx(sides.sum() + rim, rel=0.04)
    assert (shape.fetal_surface_cm2, shape.maternal_surface_cm2) == pytest.approx(sides, rel=0.04)
    assert (shape.thickness_max_mm, shape.thickness_mean_mm) == pytest.approx((thickness,) * 2, rel=0.05)


def test_the_side_that_faces_fluid_is_the_fetal_one():
    grid, distance, along = frame(SPACINGS[0], 0)
    mask = Volume((distance < 45) & (along > 25), grid)
    for fluid, is_dome in ((along > 25, True), (along < 25, False)):
        shape = measure_shape(mask, Volume(np.where(mask.array, 100, np.where(fluid, 10, 80)), grid))
        assert (shape.fetal_surface_cm2 > shape.maternal_surface_cm2) == is_dome


def test_a_ball_has_no_sides_and_a_speck_has_a_shape():
    grid, distance, _ = frame(SPACINGS[0], 0)
    shape = measure_shape(Volume(distance < 20, grid))
    assert (shape.sphericity, shape.thickness_max_mm) == pytest.approx((1, 40), rel=0.02)
    assert shape.thickness_mean_mm is shape.fetal_surface_cm2 is None
    assert 0 < measure_shape(Volume(distance == distance.min(), grid)).diameter_max_mm < 2


@pytest.mark.parametrize("spacing", SPACINGS)
def test_own_labels_get_their_shape_and_a_mesh_in_slicers_frame(spacing, tmp_path):
    grid, distance, along = frame(np.multiply(spacing, 2), 1)
    mask = Volume(((distance < 45) & (along > 20)).astype(np.uint8), grid)
    save(Volume(mask.array * 100 + 20, grid), tmp_path / "set/imagesTr/a.nii")
    sonofetal.save_segmentation(mask, tmp_path / "set/labelsTr/a.seg.nrrd", "placenta")
    (result,) = sonofetal.measure(tmp_path / "set", tmp_path / "out")
    assert result.thickness_max_mm == pytest.approx(25, rel=0.05)
    assert result.vi_pct is None
    header, _, body = (tmp_path / "out/a/mesh.ply").read_bytes().partition(b"end_header\n")
    assert b"comment SPACE=LPS" in header
    count = int(header.split(b"element vertex ")[1].split()[0])
    vertices = np.frombuffer(body, "<f4", 3 * count).reshape(-1, 3).astype(float)
    corners = vertices[np.frombuffer(body, "u1, 3<i4", offset=12 * count)["f1"]]
    volumes = np.linalg.det(corners) / 6
    assert volumes.sum() / 1000 == pytest.approx(result.placenta_ml, rel=0.01), "closed, and facing outwards"
    centroid_ras = grid.to_world(ndimage.center_of_mass(mask.array))
    assert volumes @ corners.sum(axis=1) / 4 / volumes.sum() == pytest.approx(
        centroid_ras * (-1, -1, 1), abs=0.1
    )


def test_the_vascular_indices_follow_their_definitions():
    grid = Grid.centred((10, 10, 10), 1)
    mask = Volume(np.indices(grid.shape)[0] < 5, grid)
    power = np.zeros(grid.shape, np.uint8)
    power[0, :5] = 51
    power[1, :5] = 153
    power[7] = 255
    scan = Volume(power, grid, power_doppler=Volume(power, grid))
    assert vascular_indices(scan, mask) == pytest.approx({"vi_pct": 20, "fi": 40, "vfi": 8})
    partly = Volume(power, grid, field_of_view=Volume(np.indices(grid.shape)[1] < 8, grid))
    assert vascular_indices(Volume(power, grid, power_doppler=partly), mask) is None
