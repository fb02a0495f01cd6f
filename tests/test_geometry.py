import numpy as np
import pytest
from scipy import ndimage

from sonofetal import GeometryError, Grid, Volume
from sonofetal.geometry import filters, masks, transforms
from sonofetal.geometry.resample import coarsen, resample, resample_into, resample_labels
from sonofetal.geometry.sweep import Sweep

SEEDS = range(8)


def random_grid(rng, spacing=(0.3, 1.5)):
    linear = transforms.random_rotation(rng) @ np.diag(rng.uniform(*spacing, 3) * rng.choice([-1, 1], 3))
    return Grid(
        rng.integers(9, 20, 3), transforms.affine(linear + rng.normal(0, 0.01, (3, 3)), rng.normal(0, 30, 3))
    )


def ramp(grid):
    """A linear function of position, which trilinear interpolation must reproduce."""
    return Volume(np.tensordot([1.0, -2.0, 0.5], grid.points_mm(), 1), grid)


@pytest.mark.parametrize(
    ("shape", "affine"),
    [
        ((4, 4), np.eye(4)),
        ((4, 0, 4), np.eye(4)),
        ((4, 4, 4), np.eye(3)),
        ((4, 4, 4), np.diag([1, 0, 1, 1])),
        ((4, 4, 4), np.full((4, 4), np.nan)),
    ],
)
def test_impossible_grids_are_refused(shape, affine):
    with pytest.raises(GeometryError, match="got"):
        Grid(shape, affine)


def test_an_array_must_fit_its_grid(oblique):
    with pytest.raises(GeometryError, match="shape"):
        Volume(oblique.array[1:], oblique.grid)


@pytest.mark.parametrize("seed", SEEDS)
def test_crops_flips_and_turns_leave_voxels_where_they_lie(seed):
    rng = np.random.default_rng(seed)
    volume = ramp(random_grid(rng))
    box = (slice(2, 7), slice(None, None, -1), slice(1, None, 2))
    for changed in (
        volume.cropped(box),
        volume.reoriented(),
        volume.turned(rng.choice(transforms.CUBE_SYMMETRIES)),
    ):
        assert changed.array == pytest.approx(ramp(changed.grid).array, abs=1e-3)
    assert (np.diag(volume.reoriented().grid.affine)[:3] > 0).all()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("order", "CF")
def test_resampling_reproduces_a_linear_function(seed, order):
    rng = np.random.default_rng(seed)
    source, target = random_grid(rng, (1, 2)), random_grid(rng, (0.1, 0.2))
    target = target.moved(transforms.affine(np.eye(3), source.centre_mm - target.centre_mm))
    volume = Volume(np.asarray(ramp(source).array, order=order), source)
    assert resample(volume, target).array == pytest.approx(ramp(target).array, abs=1e-3)


@pytest.mark.parametrize("seed", SEEDS)
def test_resampling_in_slabs_into_any_layout_matches_scipy(seed, monkeypatch):
    monkeypatch.setattr("sonofetal.geometry.resample._SLAB_VOXELS", 300)
    rng = np.random.default_rng(seed)
    grid, turn = random_grid(rng), transforms.CUBE_SYMMETRIES[rng.integers(48)]
    source = Volume(rng.random(grid.shape), grid).turned(turn)
    inner = Grid.centred(rng.permutation([1, 20, 40]), 0.03, grid.centre_mm)
    target = Volume.zeros(inner, np.float32).turned(turn)
    resample_into(target, source)
    index = source.grid.to_index(np.moveaxis(target.grid.points_mm(), 0, -1))
    expected = ndimage.map_coordinates(source.array, np.moveaxis(index, -1, 0), order=1)
    assert target.array == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_resampling_matches_scipy_up_to_the_faces_and_fills_beyond_them(seed):
    rng = np.random.default_rng(seed)
    grid = random_grid(rng)
    grid = grid.resized(rng.permutation([1 + seed % 3, 5, 9]))
    source = Volume(rng.integers(1, 256, grid.shape).astype(np.uint8), grid)
    target = Grid.centred((30, 31, 32), grid.extent_mm.max() / 20, grid.centre_mm)
    index = grid.to_index(np.moveaxis(target.points_mm(), 0, -1))
    inside = ((index >= -0.5) & (index < np.subtract(grid.shape, 0.5))).all(axis=-1)
    nearest, linear = (
        ndimage.map_coordinates(source.array, np.moveaxis(index, -1, 0), float, order, "nearest")
        for order in (0, 1)
    )
    assert 0 < inside.mean() < 0.5
    assert np.abs(resample(source, target, fill=-7).array - np.where(inside, linear, -7)).max() < 1e-3
    assert np.mean(resample_labels(source, target).array != nearest * inside) < 1e-4


def test_resampling_onto_its_own_grid_changes_nothing_and_a_distant_grid_is_all_fill():
    rng = np.random.default_rng(0)
    grid = random_grid(rng)
    source = Volume(rng.integers(1, 256, grid.shape).astype(np.uint8), grid)
    assert np.array_equal(resample(source, grid).array, source.array)
    assert np.array_equal(resample_labels(source, grid).array, source.array)
    assert not resample(source, grid.moved(transforms.affine(np.eye(3), 1e15))).array.any()


@pytest.mark.parametrize("seed", SEEDS)
def test_enlarging_by_slabs_matches_scipy(seed, monkeypatch):
    monkeypatch.setattr(filters, "_SLAB_VOXELS", 2000)
    rng = np.random.default_rng(seed)
    array = rng.random(rng.integers(2, 12, 3))
    shape = tuple(rng.integers(40, 70, 3))
    slabs = [filters.enlarge(array, shape, slab) for slab in filters.slabs(shape)]
    expected = ndimage.zoom(array, np.divide(shape, array.shape), order=1, mode="nearest", grid_mode=True)
    assert len(slabs) > 1
    assert np.abs(np.concatenate(slabs, axis=2) - expected).max() < 1e-5


@pytest.mark.parametrize("seed", SEEDS)
def test_boxes_holes_and_outlines_match_the_plain_ways(seed):
    rng = np.random.default_rng(seed)
    grid = random_grid(rng)
    blob = np.pad(filters.smooth_noise(np.subtract(grid.shape, 4), 5, rng), [(3, 1), (1, 3), (2, 2)]) + 0.45
    probability = Volume(blob, grid).turned(transforms.CUBE_SYMMETRIES[rng.integers(48)])
    inside = Volume(probability.array > 0.5, probability.grid)
    assert inside.occupied_box() == ndimage.find_objects(inside.array.view(np.uint8))[0]
    shell = Volume(inside.array | ndimage.binary_dilation(inside.array), inside.grid)
    filled = masks.confined(probability, shell, fill=True).array > 0.5
    assert np.array_equal(filled, ndimage.binary_fill_holes(shell.array))
    fine = Grid.centred((60, 50, 70), 0.5, grid.centre_mm)
    assert np.sum(masks.mask_on(fine, probability).array != (resample(probability, fine).array > 0.5)) <= 1


def test_labels_keep_their_values_and_outside_is_filled(oblique):
    labels = Volume((oblique.array > 128).astype(np.int16) * 700, oblique.grid)
    wide = Grid.centred((30, 30, 30), 0.4, oblique.grid.centre_mm)
    assert set(np.unique(resample_labels(labels, wide).array)) == {0, 700}
    assert resample(oblique, wide, fill=-5).array[0, 0, 0] == -5


@pytest.mark.parametrize("seed", SEEDS)
def test_coarsening_keeps_the_integral_and_the_edges(seed):
    rng = np.random.default_rng(seed)
    grid = random_grid(rng)
    fine = Volume(rng.random(grid.shape), grid)
    coarse = coarsen(fine, 1.7)
    assert coarse.array.sum() * coarse.grid.voxel_ml == pytest.approx(
        fine.array.sum() * grid.voxel_ml, rel=1e-5
    )
    assert coarse.grid.corners_mm == pytest.approx(grid.corners_mm)


def test_blur_matches_scipy_away_from_the_border():
    array, inner = np.random.default_rng(0).random((30, 28, 26)), (slice(8, -8),) * 3
    assert filters.blur(array, (1, 2, 1.5))[inner] == pytest.approx(
        ndimage.gaussian_filter(array, (1, 2, 1.5))[inner], abs=1e-3
    )


def test_a_coarse_probability_gives_a_sphere_of_the_right_volume():
    coarse = Grid.centred((24, 24, 24), 2.0)
    probability = Volume(np.clip(0.5 + (15 - np.linalg.norm(coarse.points_mm(), axis=0)) / 6, 0, 1), coarse)
    fine = Grid.centred((90, 70, 60), (0.5, 0.7, 0.8)).moved(
        transforms.affine(transforms.rotation((0.4, 0.2, 1)))
    )
    assert masks.mask_on(fine, probability).occupied_ml() == pytest.approx(4 / 3 * np.pi * 1.5**3, rel=0.015)


@pytest.mark.parametrize(
    ("radius", "theta", "phi", "expected"),
    [(100, 0.3, 0.2, (29.5520, -22.7881, 93.2472)), (80, -0.5, -0.6, (-38.3540, 50.4658, 54.5957))],
)
def test_beam_geometry_gives_the_check_values(radius, theta, phi, expected):
    sweep = Sweep(radius, 1.0, 1, np.array([theta]), np.array([phi]), -19.17)
    assert sweep.points_mm().ravel() == pytest.approx(expected, abs=1e-3)
