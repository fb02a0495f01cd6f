"""Registration against transforms that are known exactly, on oblique and anisotropic grids."""

import numpy as np
import pytest
from scipy import ndimage

from sonofetal.errors import UsageError
from sonofetal.geometry import Grid, Volume, transforms
from sonofetal.registration.affine import moment_starts, register_affine
from sonofetal.registration.deformable import DeformableSettings, register_deformable, unfolded
from sonofetal.registration.pyramid import Channel, Pyramid
from sonofetal.registration.region import Region
from sonofetal.registration.warp import Warp, cells_of

FIXED = Grid.centred((41, 36, 33), (1.0, 1.2, 1.3)).moved(
    transforms.affine(transforms.rotation([0.3, -0.2, 0.5]), (1, -2, 1))
)
MOVING = Grid.centred((56, 64, 60), (-1.3, 1.1, 1.2)).moved(transforms.affine(transforms.rotation([1, 0, 2])))


def points_of(grid):
    return np.moveaxis(grid.points_mm(), 0, -1).astype(float)


def texture(points):
    rng = np.random.default_rng(1)
    return np.sin(points @ rng.normal(0, 0.25, (3, 24)) + rng.uniform(0, 6, 24)).sum(axis=-1)


def mapped_mm(warp):
    """Where a warp sends each voxel, found by warping a wide grid's own coordinates."""
    wide = Grid.centred((3, 3, 3), 200.0)
    return np.stack([warp.apply(Volume(axis, wide)).array for axis in wide.points_mm()], axis=-1)


def least_determinant(warp):
    index = warp.grid.to_index(transforms.apply(np.linalg.inv(warp.fixed_to_moving), mapped_mm(warp)))
    return np.linalg.det(np.stack(np.gradient(index, axis=(0, 1, 2)), axis=-1)).min()


def rough_warp(size):
    field = np.random.default_rng(2).normal(0, size, (3, *cells_of(FIXED).shape)).astype(np.float32)
    return Warp(FIXED, transforms.affine(transforms.rotation([0, 0.4, 0]), (9, 0, 0)), field)


def test_a_warp_samples_as_scipy_does_up_to_and_beyond_the_edge():
    warp, moving = rough_warp(1.0), Volume(texture(points_of(MOVING)), MOVING).cropped(np.s_[15:40, :, :])
    index = np.indices(FIXED.shape, dtype=float)
    shift = [ndimage.map_coordinates(part, index / 2 - 0.25, order=1, mode="nearest") for part in warp.field]
    places = transforms.apply(warp.fixed_to_moving, FIXED.to_world(np.moveaxis(index + shift, 0, -1)))
    places = np.moveaxis(moving.grid.to_index(places), -1, 0)
    expected = ndimage.map_coordinates(moving.array, places, order=1, mode="nearest")
    np.testing.assert_allclose(warp.apply(moving).array, expected, atol=1e-3)


def test_labels_take_the_value_with_the_largest_share():
    warp, values = rough_warp(0.5), np.array([0, 4, 90])
    labels = np.random.default_rng(3).choice(values, MOVING.shape)
    shares = [warp.apply(Volume(labels == value, MOVING)).array for value in values]
    agree = warp.apply(Volume(labels, MOVING), labels=True).array == values[np.argmax(shares, axis=0)]
    assert agree.mean() > 0.999


def test_a_warp_keeps_its_meaning_on_another_grid():
    field = np.broadcast_to(np.float32([1, -2, 0.5])[:, None, None, None], (3, *cells_of(FIXED).shape))
    other = FIXED.resized((20, 30, 11))
    moved = mapped_mm(Warp(FIXED, np.eye(4), field).on(other)) - points_of(other)
    assert np.abs(moved - FIXED.affine[:3, :3] @ [1, -2, 0.5]).max() < 1e-3


def test_the_jacobian_of_a_linear_field_is_its_determinant():
    slope = np.array([[0.2, 0.1, 0], [-0.3, 0, 0.2], [0.1, 0.4, -0.5]])
    field = np.tensordot(slope, 2 * np.indices(cells_of(FIXED).shape), 1).astype(np.float32)
    inner = Warp(FIXED, np.eye(4), field).jacobians()[1:-1, 1:-1, 1:-1]
    np.testing.assert_allclose(inner, np.linalg.det(np.eye(3) + slope), atol=1e-4)


def test_folds_are_ironed_out():
    assert least_determinant(rough_warp(3.0)) < 0 < least_determinant(unfolded(rough_warp(3.0)))


def test_affine_recovers_a_known_matrix_whatever_the_grey_scale():
    truth = transforms.affine(transforms.rotation([0.1, -0.1, 0.15]) @ np.diag([1.08, 0.95, 1]), (2, -2, 1))
    fixed = Volume(texture(transforms.apply(truth, points_of(FIXED))), FIXED)
    channel = Channel(Pyramid(fixed), Pyramid(Volume(900 + 40 * texture(points_of(MOVING)), MOVING)))
    points = np.random.default_rng(4).uniform(-12, 12, (3000, 3))
    fit = register_affine([channel], points, 20.0, np.eye(4)[None])
    errors = transforms.apply(fit.fixed_to_moving, points) - transforms.apply(truth, points)
    assert np.linalg.norm(errors, axis=1).mean() < 0.3
    assert fit.correlation > 0.98


@pytest.mark.parametrize("linear", [np.diag([1, 1, -1.0]), 1.2 * transforms.rotation([2, 0.5, -1])])
def test_moment_starts_find_a_bowl_that_is_flipped_or_turned(linear):
    def bowl(points):
        radius = np.linalg.norm(points * [1, 0.8, 1] + [0, 0, 8], axis=-1)
        return (np.abs(radius - 13) < 3) & (points[..., 2] > -3)

    fixed = Region(Volume(bowl(points_of(FIXED)), FIXED))
    moving = Region(Volume(bowl(points_of(MOVING) @ np.linalg.inv(linear).T), MOVING))
    starts = moment_starts(fixed, moving)
    fit = register_affine([Channel(fixed.shape, moving.shape)], fixed.surroundings_mm, fixed.size_mm, starts)
    inside = points_of(FIXED)[bowl(points_of(FIXED))]
    assert bowl(transforms.apply(fit.fixed_to_moving, inside) @ np.linalg.inv(linear).T).mean() > 0.93


def test_deformable_recovers_a_known_bend_under_uneven_gain():
    points = points_of(FIXED)
    truth = points + 2 * np.sin(points[..., [1, 2, 0]] / 9)
    fixed = Volume((texture(truth) + 20) * (1 + points[..., 0] / 150), FIXED)
    channel = Channel(Pyramid(fixed), Pyramid(Volume(texture(points_of(MOVING)), MOVING)))
    warp = register_deformable([channel], FIXED, np.eye(4))
    errors = np.linalg.norm(mapped_mm(warp) - truth, axis=-1)
    assert np.linalg.norm(points - truth, axis=-1).mean() > 2
    assert errors[4:-4, 4:-4, 4:-4].mean() < 0.5
    np.testing.assert_array_equal(warp.field, register_deformable([channel], FIXED, np.eye(4)).field)


def test_unrelated_images_and_loose_settings_give_no_folds():
    rng = np.random.default_rng(5)
    channel = Channel(*(Pyramid(Volume(rng.random(grid.shape), grid)) for grid in (FIXED, MOVING)))
    settings = DeformableSettings(iterations=(30, 30), step_sigma=0.5, field_sigma=0, step=1.5)
    assert least_determinant(register_deformable([channel], FIXED, np.eye(4), settings)) > 0


def test_a_flat_image_moves_nothing():
    flat = Pyramid(Volume(np.full(MOVING.shape, 7.3), MOVING))
    channel = Channel(Pyramid(Volume(texture(points_of(FIXED)), FIXED)), flat)
    assert not register_deformable([channel], FIXED, np.eye(4)).field.any()


def test_wrong_settings_are_refused():
    with pytest.raises(UsageError, match="iterations"):
        DeformableSettings(iterations=(5, -1))
