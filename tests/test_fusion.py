"""Multi-atlas segmentation, end to end, on analytic phantoms."""

from dataclasses import replace

import numpy as np
import pytest

import sonofetal
from sonofetal.errors import ScanError, UsageError
from sonofetal.fusion.atlas import Atlas
from sonofetal.fusion.multi_atlas import (
    PAPER_SETTINGS,
    FusionSettings,
    fuse,
    fuse_warped,
    is_compiled,
    warp_atlases,
)
from sonofetal.geometry import Grid, Volume, transforms
from sonofetal.metrics.overlap import overlap

LEFT, RIGHT = -3, 70_000
UPRIGHT = np.eye(3)


def phantom(seed, pose=UPRIGHT):
    """A bright bowl in two halves on a dark sac, bent at random, on a grid of its own."""
    rng = np.random.default_rng(seed)
    spacing = rng.uniform(1.1, 1.6, 3) * rng.choice([-1, 1], 3)
    grid = Grid.centred((56 / np.abs(spacing)).astype(int), spacing)
    grid = grid.moved(transforms.affine(transforms.random_rotation(rng)))
    points = np.moveaxis(grid.points_mm(), 0, -1) @ pose * rng.uniform(0.92, 1.08, 3) + rng.normal(0, 1.5, 3)
    x, y, z = np.moveaxis(points + 1.5 * np.sin(points[..., [1, 2, 0]] / 8 + rng.uniform(0, 6, 3)), -1, 0)
    radius = np.sqrt(x**2 + (0.85 * y) ** 2 + z**2)
    labels = np.where((radius > 10) & (radius < 17) & (z > 2), np.where(x < 0, LEFT, RIGHT), 0)
    grey = np.select([labels == LEFT, labels == RIGHT, radius < 13], [150, 200, 20], 90)
    grid = grid.moved(transforms.affine(np.eye(3), rng.normal(0, 100, 3)))
    image = rng.uniform(0.1, 10) * (grey + rng.normal(0, 10, grid.shape))
    return Atlas(f"atlas{seed}", Volume(image, grid), Volume(labels, grid))


def dice(found, truth):
    return overlap(found, truth)["dice"]


def filled(volume, value):
    return Volume(np.full(volume.grid.shape, value), volume.grid)


@pytest.fixture(scope="module")
def atlases():
    return [phantom(seed) for seed in range(1, 5)]


@pytest.fixture(scope="module")
def target():
    return phantom(0)


@pytest.mark.parametrize(
    ("settings", "least"),
    [(FusionSettings(), 0.95), (FusionSettings(method="vote"), 0.88), (PAPER_SETTINGS, 0.95)],
)
def test_each_label_is_found_on_the_scans_grid(target, atlases, settings, least):
    fusion = fuse(target.image, atlases, settings=settings)
    assert fusion.labels.grid.matches(target.image.grid)
    assert set(np.unique(fusion.labels.array)) == {LEFT, 0, RIGHT}
    for value in (LEFT, RIGHT):
        assert dice(fusion.labels.array == value, target.labels.array == value) > least
        assert dice(fusion.probability(value).array > 0.5, target.labels.array == value) > least
    anything = fusion.probability().array
    assert anything.min() == 0 and anything.max() == 1
    np.testing.assert_allclose(anything + fusion.probability(0).array, 1, atol=1e-5)
    assert not fusion.probability(5).array.any()
    assert is_compiled() or settings.method == "vote"


@pytest.mark.parametrize("pose", [np.diag([1, 1, -1.0]), transforms.rotation([1.5, 1, 0])])
def test_a_rough_prior_finds_the_structure_at_any_site_and_is_improved(atlases, pose):
    target = phantom(0, pose)
    prior = 0.8 * np.roll(target.labels.array != 0, (1, 1, -1), (0, 1, 2))
    fusion = fuse(target.image, atlases, prior=Volume(prior, target.image.grid))
    assert dice(prior, target.labels.array) < 0.85
    assert dice(fusion.labels.array, target.labels.array) > 0.93


def test_a_structure_cut_by_the_border_is_labelled_up_to_it(target, atlases):
    half = (slice(int(np.argwhere(target.labels.array)[:, 0].mean()) + 6),) + (slice(None),) * 2
    truth = target.labels.cropped(half)
    fusion = fuse(target.image.cropped(half), atlases, prior=Volume(truth.array != 0, truth.grid))
    assert dice(fusion.labels.array[-1], truth.array[-1]) > 0.9


def test_the_answer_repeats_and_the_halves_make_the_whole(target, atlases):
    warped = warp_atlases(target.image, atlases)
    first, second = fuse_warped(target.image, warped), fuse(target.image, [replace(a) for a in atlases])
    np.testing.assert_array_equal(first.probability().array, second.probability().array)
    assert all(atlas.warp.jacobians().min() > 0 for atlas in warped)
    single = fuse_warped(target.image, warped[:1], FusionSettings(method="vote"))
    np.testing.assert_array_equal(single.labels.array[single.box], warped[0].labels.array)


def test_the_most_similar_atlases_are_chosen(target, atlases):
    noise = Volume(np.random.default_rng(0).random(target.image.grid.shape), target.image.grid)
    pool = [Atlas("noise", noise, target.labels), *atlases[:2], target]
    fusion = fuse(target.image, pool, settings=FusionSettings(atlas_count=3))
    assert fusion.atlas_names[0] == target.name and set(fusion.atlas_names[1:]) == {"atlas1", "atlas2"}
    assert list(fusion.similarities) == sorted(fusion.similarities, reverse=True)
    assert warp_atlases(noise, atlases[:2])[0].similarity < 0.5 < min(fusion.similarities)


def test_atlases_that_put_the_structure_in_different_places_are_refused(target, atlases):
    scattered = []
    for number, atlas in enumerate(atlases[:3]):
        place = np.zeros(atlas.labels.grid.shape, np.uint8)
        centre = np.round(atlas.labels.grid.to_index(atlas.labels.grid.centre_mm + 14 * np.eye(3)[number]))
        place[tuple(slice(n - 4, n + 4) for n in centre.astype(int))] = 1
        scattered.append(Atlas(atlas.name, atlas.image, Volume(place, atlas.labels.grid)))
    with pytest.raises(ScanError, match="different places"):
        fuse(target.image, scattered)


def test_a_single_atlas_always_needs_review(target, atlases, tmp_path):
    sonofetal.save(target.image, tmp_path / "scan.nii")
    sonofetal.save(atlases[0].image, tmp_path / "atlases/imagesTr/a.nii")
    mask = Volume((atlases[0].labels.array != 0).astype(np.uint8), atlases[0].labels.grid)
    sonofetal.save(mask, tmp_path / "atlases/labelsTr/a.nii")
    (result,) = sonofetal.run_fuse(tmp_path / "scan.nii", tmp_path / "atlases", tmp_path / "out")
    assert (result.status, list(result.flags)) == ("review", ["single_atlas"])


def test_a_box_of_too_many_voxels_is_fused_coarsely_and_labelled_finely(target, atlases):
    settings = FusionSettings(most_voxels=12_000)
    assert np.prod(warp_atlases(target.image, atlases, settings=settings)[0].image.grid.shape) <= 12_000
    fusion = fuse(target.image, atlases, settings=settings)
    assert fusion.labels.array[fusion.box].size > 24_000
    for value in (LEFT, RIGHT):
        assert dice(fusion.labels.array == value, target.labels.array == value) > 0.85
        assert dice(fusion.probability(value).array > 0.5, target.labels.array == value) > 0.85


def test_the_work_stays_in_the_structures_box(target, atlases):
    grid = Grid([n + 100 for n in target.image.grid.shape], target.image.grid.affine)
    scan, prior = (Volume(np.pad(a, (0, 100)), grid) for a in (target.image.array, target.labels.array != 0))
    fusion = fuse(scan, atlases[:2], prior=prior)
    assert fusion.shares[0].size < 0.04 * scan.array.size
    assert dice(fusion.labels.array, prior.array) > 0.95


@pytest.mark.parametrize("kind", [bool, np.uint8, np.float32, ">i2"])
def test_labels_and_images_may_have_any_type_and_layout(target, kind):
    image = np.asfortranarray(target.image.array.astype(np.int16))
    image.flags.writeable = False
    labels = Volume((target.labels.array != 0).astype(kind), target.labels.grid)
    fusion = fuse(target.image, [Atlas("self", Volume(image, labels.grid), labels)])
    assert fusion.labels.array.dtype.kind in "ui"
    assert dice(fusion.labels.array == 1, labels.array) > 0.99


@pytest.mark.parametrize("box", [np.s_[20:21, 20:21, 20:21], np.s_[:, :, :1], np.s_[:, :, :]])
def test_odd_priors_give_finite_probabilities(target, atlases, box):
    prior = filled(target.image, False)
    prior.array[box] = True
    assert np.isfinite(fuse(target.image, atlases[:2], prior=prior).probability().array).all()


def test_a_single_slice_can_be_segmented(target):
    box = (slice(i := int(np.argwhere(target.labels.array)[:, 0].mean()), i + 1), slice(None), slice(None))
    atlas = Atlas("slice", target.image.cropped(box), target.labels.cropped(box))
    assert dice(fuse(atlas.image, [atlas]).labels.array, atlas.labels.array) > 0.95


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (np.inf, "infinite"), (3, "3 everywhere")])
def test_unusable_images_are_refused(target, atlases, value, cause):
    image = filled(target.image, 3.0)
    image.array[4, 5, 6] = value
    with pytest.raises(ScanError, match=f"the scan.*{cause}"):
        fuse(image, atlases)
    with pytest.raises(ScanError, match=f"atlas 'bad'.*{cause}"):
        Atlas("bad", image, target.labels)


@pytest.mark.parametrize(
    ("value", "cause"), [(0, "empty"), (0.4, "whole numbers"), (np.nan, "whole numbers")]
)
def test_unusable_labels_are_refused(target, value, cause):
    with pytest.raises(ScanError, match=cause):
        Atlas("bad", target.image, filled(target.labels, value))


@pytest.mark.parametrize(("value", "cause"), [(0, "empty"), (0.4, "empty"), (np.nan, "NaN")])
def test_unusable_priors_are_refused(target, atlases, value, cause):
    with pytest.raises(ScanError, match=f"prior.*{cause}"):
        fuse(target.image, atlases, prior=filled(target.image, value))


def test_wrong_calls_are_refused(target, atlases):
    with pytest.raises(ScanError, match="not on the image's grid"):
        Atlas("bad", target.image, atlases[0].labels)
    with pytest.raises(UsageError, match="not on the scan's grid"):
        fuse(target.image, atlases, prior=atlases[0].labels)
    with pytest.raises(UsageError, match="not on one box"):
        fuse_warped(atlases[0].image, warp_atlases(target.image, atlases[:1]))
    for function in (fuse, fuse_warped):
        with pytest.raises(UsageError, match="no atlases"):
            function(target.image, [])


@pytest.mark.parametrize(
    "option",
    [{"method": "mean"}, {"atlas_count": 0}, {"patch_radius": 6}, {"search_radius": 1.5}, {"alpha": np.nan}],
)
def test_wrong_settings_are_refused(option):
    with pytest.raises(UsageError, match=f"{next(iter(option))} must be"):
        FusionSettings(**option)
