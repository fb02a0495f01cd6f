"""The compiled fusion against the published formulas, written out in plain NumPy."""

from itertools import product

import numpy as np
import pytest
from scipy import ndimage

from sonofetal.fusion import joint
from sonofetal.fusion.settings import FusionSettings


def reference(scan, images, codes, count, mask, settings):
    radius, search = settings.patch_radius, settings.search_radius
    reach = radius + search
    scan, *images = (np.pad(array.astype(float), reach, mode="edge") for array in (scan, *images))
    codes = [np.pad(array, reach, mode="edge") for array in codes]
    shifts = sorted(product(range(-search, search + 1), repeat=3), key=np.linalg.norm)
    if settings.sparse_search:
        shifts = [shift for shift in shifts if sum(shift) % 2 == 0 or np.linalg.norm(shift) == 1]

    def window(centre):
        return tuple(slice(c - radius, c + radius + 1) for c in centre)

    def patch(image, centre):
        values = image[window(centre)].ravel()
        return (values - values.mean()) / values.std(ddof=1)

    votes = np.zeros((count, *scan.shape))
    for centre in np.argwhere(mask) + reach:
        target = patch(scan, centre)
        best = [max(centre + shifts, key=lambda c, i=image: patch(i, c) @ target) for image in images]
        errors = np.abs([patch(image, c) - target for image, c in zip(images, best, strict=True)])
        matrix = (errors @ errors.T / (len(target) - 1)) ** settings.beta
        weights = np.linalg.solve(matrix + settings.alpha * np.eye(len(images)), np.ones(len(images)))
        weights = weights if settings.negative_weights else weights.clip(0)
        for code, (weight, labels, c) in product(range(count), zip(weights, codes, best, strict=True)):
            votes[code][window(centre)] += weight / weights.sum() * (labels[window(c)] == code)
    inside = votes[:, *(slice(reach, reach + n) for n in mask.shape)][:, mask]
    return inside / inside.sum(axis=0)


def random_case(shape, count, atlases=4):
    rng = np.random.default_rng(0)
    scan = ndimage.gaussian_filter(rng.normal(size=shape), 0.8)
    images = [50 + 9 * np.roll(scan, n - 1, n % 3) + rng.normal(0, 0.3 + n, shape) for n in range(atlases)]
    # Codes rise along the last axis, so that most tiles lack some.
    ramp = np.linspace(0, count - 1, shape[2])
    codes = [(ramp + rng.normal(0, 0.4, shape)).round().clip(0, count - 1).astype(np.uint8) for _ in images]
    return scan, images, codes, count


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (2, {"patch_radius": 2, "search_radius": 2}),
        (7, {"patch_radius": 1, "search_radius": 0, "alpha": 0.01, "beta": 4, "negative_weights": True}),
        (3, {"patch_radius": 3, "search_radius": 2, "negative_weights": True, "sparse_search": False}),
        (2, {"patch_radius": 5, "search_radius": 1, "beta": 1.5, "sparse_search": False}),
    ],
)
def test_joint_fusion_follows_the_formulas_up_to_the_border(count, options):
    case, settings = random_case((11, 10, 31), count), FusionSettings(**options)
    mask = np.random.default_rng(1).random(case[0].shape) < 0.012
    mask[0, 0, 0] = mask[-1, -1, -1] = mask[6:9, 7:9, 11:15] = True
    shares = joint.joint_fusion(*case, mask, settings)
    np.testing.assert_allclose(shares[:, mask], reference(*case, mask, settings), atol=1e-3)
    votes = np.mean([[atlas == code for atlas in case[2]] for code in range(count)], axis=1)
    np.testing.assert_allclose(shares[:, ~mask], votes[:, ~mask])


def test_working_in_slabs_changes_nothing(monkeypatch):
    case = random_case((27, 9, 8), 2)
    mask = np.random.default_rng(4).random(case[0].shape) < 0.3
    mask[15:24] = False
    whole = joint.joint_fusion(*case, mask, FusionSettings(search_radius=0))
    monkeypatch.setattr(joint, "_STACK_VOXELS", 1)
    np.testing.assert_allclose(
        joint.joint_fusion(*case, mask, FusionSettings(search_radius=0)), whole, atol=1e-4
    )


def test_copies_of_one_wrong_atlas_do_not_outvote_a_right_one():
    scan, other = np.random.default_rng(2).random((2, 9, 9, 9))
    everywhere = np.ones(scan.shape, bool)
    codes = [everywhere, *[~everywhere] * 5]
    shares = joint.joint_fusion(scan, [scan, *[other] * 5], codes, 2, everywhere, FusionSettings())
    assert shares[1].min() > 0.5 > joint.majority_vote(codes, 2)[1].max()


def test_flat_patches_fall_back_on_the_vote():
    scan, images, codes, count = random_case((6, 6, 30), 2)
    for image in (scan, *images):
        image[..., :22] = 0
    mask = np.zeros(scan.shape, bool)
    mask[..., :16] = True
    shares = joint.joint_fusion(scan, images, codes, count, mask, FusionSettings())
    np.testing.assert_allclose(shares, joint.majority_vote(codes, count), atol=1e-4)


@pytest.mark.parametrize("radius", [0, 1, 3])
def test_the_band_holds_the_voxels_with_two_labels_in_reach(radius):
    codes = np.random.default_rng(3).random((2, 20, 17, 15)) < 0.002
    codes[:, 9:, 8:, 7:] = True
    size = (1, *[2 * radius + 1] * 3)
    high, low = ndimage.maximum_filter(codes, size), ndimage.minimum_filter(codes, size)
    np.testing.assert_array_equal(joint.disputed(list(codes), radius), high.max(axis=0) != low.min(axis=0))
