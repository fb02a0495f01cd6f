"""The readers of the public 2D sets, on small folders in the layouts of their downloads."""

import numpy as np
import pytest
from phantoms import BPD_MM, HC_MM, OFD_MM, PIXEL_MM, write_fetal_planes, write_hc18
from PIL import Image

from sonofetal import UsageError
from sonofetal.datasets import public_sets
from sonofetal.datasets.public_sets import PublicImage


def test_hc18_gives_each_images_woman_size_and_drawn_skull(tmp_path):
    images = public_sets.hc18(write_hc18(tmp_path, 3))
    assert [(image.path.name, image.woman) for image in images] == [
        ("000_HC.png", "000"),
        ("000_2HC.png", "000"),
        ("001_HC.png", "001"),
    ]
    for image in images:
        assert (image.pixel_mm, image.hc_mm, image.plane_name) == (PIXEL_MM, HC_MM, "transthalamic")
    grid = images[0].load().grid
    assert grid.shape == (440, 330, 1) and grid.spacing_mm[:2] == pytest.approx(PIXEL_MM)
    skull = images[0].skull()
    assert 2 * skull.radii_mm == pytest.approx((BPD_MM, OFD_MM), abs=0.2)
    assert skull.centre_mm == pytest.approx(grid.to_world((215, 170, 0))[:2], abs=0.1)
    assert skull.diameter_mm(np.array([np.cos(0.3), np.sin(0.3)])) == pytest.approx(OFD_MM, abs=0.2)


def test_fetal_planes_gives_each_images_woman_and_plane_and_no_length(tmp_path):
    images = public_sets.fetal_planes(write_fetal_planes(tmp_path))
    assert [(image.woman, image.is_head, image.plane_name) for image in images] == [
        ("168", True, "transthalamic"),
        ("168", True, "transventricular"),
        ("169", True, "transcerebellar"),
        ("170", True, "other"),
        ("171", False, "other"),
    ]
    for image in images:
        assert image.load().grid.shape == (440, 330, 1)
        assert (image.pixel_mm, image.hc_mm, image.skull()) == (None, None, None)


def test_ten_profiles_in_a_row_count_as_one_woman(tmp_path):
    for number in reversed(range(12)):
        Image.new("L", (9, 9)).save(tmp_path / f"{number:02}.png")
    (tmp_path / "notes.txt").touch()
    images = public_sets.profiles(tmp_path)
    assert [int(image.path.stem) for image in images] == list(range(12))
    assert [image.woman for image in images] == ["0"] * 10 + ["1"] * 2
    assert {(image.is_head, image.plane_name) for image in images} == {(True, "other")}


def test_the_folds_are_those_that_the_shipped_models_were_tested_on(tmp_path):
    """SHA-256 of "abc" begins ba7816bf (FIPS 180-2)."""
    image = PublicImage(tmp_path, "abc", "Other")
    assert [image.fold(folds) for folds in (3, 5, 1000)] == [0xBA7816BF % folds for folds in (3, 5, 1000)]


def test_the_slice_models_split_holds_out_whole_women(tmp_path):
    heads = [f"{woman:03}_{again}HC.png,0.1,100" for woman in range(600) for again in ("", "2")]
    (tmp_path / "training_set_pixel_size_and_HC.csv").write_text("\n".join(["filename,size,hc", *heads]))
    others = [f"{woman}_{again};{woman};Other;Not A Brain" for woman in range(600) for again in "ab"]
    (tmp_path / "FETAL_PLANES_DB_data.csv").write_text("\n".join(["name;patient;plane;brain", *others]))
    trained, tested = (public_sets.for_slices(tmp_path, tmp_path, held_out=one) for one in (False, True))
    for known, apart, share in zip(trained, tested, (1 / 5, 1 / 3), strict=True):
        assert len(known) + len(apart) == 1200
        assert len(apart) / 1200 == pytest.approx(share, abs=0.05)
        assert {image.woman for image in known}.isdisjoint(image.woman for image in apart)
    assert public_sets.for_slices(None, tmp_path, held_out=True) == [[], tested[1]]


@pytest.mark.parametrize(
    ("read", "missing"),
    [
        (public_sets.hc18, "training_set_pixel_size_and_HC.csv"),
        (public_sets.fetal_planes, "FETAL_PLANES_DB_data.csv"),
        (public_sets.profiles, "PNG images"),
    ],
)
def test_a_folder_of_something_else_is_named(tmp_path, read, missing):
    with pytest.raises(UsageError, match=f"{tmp_path.name}: has no {missing}"):
        read(tmp_path)
