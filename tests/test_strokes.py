"""Masks from strokes: a new study, mending, and strokes as corrections."""

import shutil

import numpy as np
import pytest
from scipy import ndimage
from studies import contents, rows

import sonofetal
from sonofetal import Grid, ScanError, UsageError, Volume, load, mask_from_strokes, save
from sonofetal.datasets.labelled import find_dataset
from sonofetal.geometry import transforms
from sonofetal.io.segmentation import write_slicer
from sonofetal.labels import LabelMap
from sonofetal.metrics.overlap import overlap
from sonofetal.simulate.strokes import Style, correct, draw_strokes

GRID = Grid(
    (56, 64, 40), transforms.affine(transforms.rotation((0.3, 0.2, -0.5)) * (0.8, 0.7, 1.2), (5, 9, -3))
)
OFFSETS = (np.moveaxis(np.indices(GRID.shape), 0, -1) - (28, 32, 20)) * GRID.spacing_mm
EGG = np.linalg.norm(OFFSETS / (12, 17, 14), axis=-1) < 1
SCAN = Volume(
    ndimage.gaussian_filter(60.0 + 50 * EGG + np.random.default_rng(0).normal(0, 25, GRID.shape), 0.7), GRID
)


def by_hand():
    """On three slices, a line inside and a rectangle outside."""
    strokes = np.zeros(GRID.shape, np.uint8)
    for k in (14, 20, 26):
        strokes[[7, 49], 4:61, k] = strokes[7:50, [4, 60], k] = 2
        strokes[28, 20:44, k] = 1
    return strokes


def dice(mask, truth=EGG):
    return overlap(mask.array, truth)["dice"]


@pytest.fixture
def study(tmp_path):
    save(SCAN, tmp_path / "scans/a.nii")
    save(Volume(by_hand(), GRID), tmp_path / "strokes/a.nii.gz")
    return tmp_path


def label(study, **options):
    return sonofetal.label(study / "scans", study / "out", **{"strokes": study / "strokes"} | options)


def test_strokes_give_the_structure_in_any_grey_and_are_always_obeyed():
    strokes = by_hand()
    strokes[2, 2, 2] = 1
    strokes[20, 32, 20] = 2
    for grey in (SCAN.array, 5 - SCAN.array / 1000):
        mask = mask_from_strokes(Volume(grey, GRID), Volume(strokes, GRID))
        assert dice(mask) > 0.92
        assert mask.array[strokes == 1].all() and not mask.array[strokes == 2].any()


def test_a_simulated_placenta_comes_from_strokes_and_improves_with_more(placentas):
    case = find_dataset(placentas)[0]
    scan = case.load()
    truth = load(case.label).array > 0
    rng = np.random.default_rng(0)
    strokes = draw_strokes(Volume(truth, scan.grid), Style(), rng)
    first = mask = mask_from_strokes(scan, Volume(strokes, scan.grid))
    for _ in range(3):
        correct(strokes, mask.array > 0, truth, rng)
        mask = mask_from_strokes(scan, Volume(strokes, scan.grid), mask)
    assert 0.9 < dice(first, truth) < dice(mask, truth)


def test_one_stroke_mends_one_place_and_leaves_the_rest():
    y = OFFSETS[..., 1]
    earlier = Volume(EGG & (abs(y) < 11), GRID)
    strokes = np.zeros(GRID.shape, np.uint8)
    assert np.array_equal(mask_from_strokes(SCAN, Volume(strokes, GRID), earlier).array, earlier.array)
    strokes[24:33, 52, 20] = 1
    mask = mask_from_strokes(SCAN, Volume(strokes, GRID), earlier).array > 0
    assert mask[EGG & (y > 11)].mean() > 0.7
    assert np.array_equal(mask[y < 5], earlier.array[y < 5])
    assert mask[earlier.array].all(), "an inside stroke takes nothing away"


def test_a_study_begins_from_strokes_and_is_a_dataset(study, cli):
    save(Volume(SCAN.array + 1, GRID), study / "scans/b.nii")
    code, printed = cli("label", study / "scans", "-o", study / "out", "--strokes", study / "strokes")
    assert code == 1 and "b.nii: it has no strokes yet" in printed
    first = load(study / "out/a/mask.nii.gz")
    assert dice(first) > 0.92
    assert rows(study / "out")["a"]["origin"] == "corrected"
    strokes = by_hand()
    strokes[26:31, 12, 20] = 2
    save(Volume(strokes, GRID), study / "strokes/a.nii.gz")
    label(study)
    second = load(study / "out/a/mask.nii.gz").array
    assert not second[strokes == 2].any() and np.array_equal(second[:, 36:], first.array[:, 36:])
    label(study, strokes=None)
    assert np.array_equal(load(study / "out/a/mask.nii.gz").array, second), (
        "forgetting the option loses nothing"
    )
    (measured,) = sonofetal.measure(study / "out", study / "again")
    assert measured.volume_ml == pytest.approx(second.sum() * GRID.voxel_ml, abs=0.001)


def test_named_strokes_count_by_name_and_not_by_value(study):
    label(study)
    expected = load(study / "out/a/mask.nii.gz").array
    (study / "strokes/a.nii.gz").unlink()
    swapped = Volume(np.array([0, 2, 1], np.uint8)[by_hand()], GRID)
    write_slicer(LabelMap.of_names(swapped, {1: "Outside", 2: "INSIDE"}), study / "strokes/A.seg.nrrd", {})
    (result,) = sonofetal.label(
        study / "scans", study / "new", strokes=study / "strokes", structure="placenta"
    )
    assert np.array_equal(load(study / "new/a/mask.nii.gz").array, expected)
    assert result.placenta_ml == pytest.approx(expected.sum() * GRID.voxel_ml, abs=0.01)


@pytest.mark.parametrize(
    ("strokes", "cause"),
    [
        (Volume(by_hand() & 2, GRID), "no inside stroke"),
        (Volume(by_hand() * 3, GRID), "no kind of stroke"),
        (Volume(by_hand(), GRID.moved(transforms.affine(np.eye(3), (80, 0, 0)))), "does not lie on its scan"),
    ],
)
def test_unusable_strokes_are_named_and_the_earlier_mask_stays(study, strokes, cause):
    label(study)
    before = contents(study / "out")
    save(strokes, study / "strokes/a.nii.gz")
    with pytest.raises(UsageError, match=f"a.nii.gz: .*{cause}"):
        label(study)
    assert contents(study / "out") == before


def test_the_api_refuses_strokes_on_another_grid():
    with pytest.raises(ScanError, match="not on the scan's grid"):
        mask_from_strokes(
            SCAN, Volume(by_hand()[1:], GRID.cropped((slice(1, None), slice(None), slice(None))))
        )


def test_strokes_correct_a_brains_mask_and_its_structures_once_and_for_all(brains):
    case = brains / "sim901-00000"
    (case / "corrections").mkdir()
    marks = {}
    for name, file, value in (("strokes", "brain_mask", 1), ("strokes-Deep_Grey", "labels", 4)):
        shown = load(case / f"{file}.nii.gz")
        depth = ndimage.distance_transform_edt(shown.array == value)
        marks[file] = tuple(np.argwhere(depth >= 2)[0])
        strokes = np.zeros(shown.grid.shape, np.uint8)
        strokes[marks[file]] = 2
        save(Volume(strokes, shown.grid), case / f"corrections/{name}.nii.gz")
    before = rows(brains)[case.name]
    result = sonofetal.measure(brains)[0]
    assert result.corrected == ["mask", "structures"]
    assert [load(case / f"{file}.nii.gz").array[place] for file, place in marks.items()] == [0, 0]
    assert 0.9 < result.icv_ml / float(before["icv_ml"]) < 1
    settled = contents(brains)
    sonofetal.measure(brains)
    assert contents(brains) == settled
    shutil.copy(case / "corrections/strokes.nii.gz", case / "corrections/strokes-liver.nii.gz")
    with pytest.raises(UsageError, match=r"no structure here.*cerebellum"):
        sonofetal.measure(brains)
