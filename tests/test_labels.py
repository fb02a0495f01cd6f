import nrrd
import numpy as np
import pytest

from sonofetal import Grid, ScanError, Volume, load_mask, save, save_segmentation
from sonofetal.datasets.label_check import check_label
from sonofetal.geometry import transforms
from sonofetal.geometry.prepare import prepare

SNAP = """# ITK-SnAP Label Description File
    0     0    0    0        0  0  0    "Clear Label"
    3   255    0    0        1  1  1    "Sac"
   12     0    9    0      0.5  1  1    "Placenta bed"
"""


@pytest.fixture
def mask(oblique):
    array = np.zeros(oblique.grid.shape, np.uint8)
    array[3:9, 2:7, 4:8] = 1
    return Volume(array, oblique.grid)


def write_layers(path, layers, grid, fields):
    header = {
        "space": "RAS",
        "space directions": np.vstack([[np.nan] * 3, grid.affine[:3, :3].T]),
        "space origin": grid.affine[:3, 3],
    }
    nrrd.write(
        str(path), np.array(layers), header | {"kinds": ["list", "domain", "domain", "domain"]} | fields
    )
    return path


@pytest.mark.parametrize("old", [False, True])
def test_cropped_slicer_layers_by_name(tmp_path, mask, old):
    tight = mask.cropped(mask.occupied_box(1))
    fields = {"Segment0_Name": "sac", "Segment1_Name": "Placenta"}
    if not old:
        fields |= {
            "Segment0_Layer": "0",
            "Segment1_Layer": "1",
            "Segment0_LabelValue": "1",
            "Segment1_LabelValue": "1",
        }
    path = write_layers(tmp_path / "a.nrrd", [np.ones_like(tight.array), tight.array], tight.grid, fields)
    assert np.array_equal(load_mask(path, mask.grid, "placenta").array, mask.array)
    with pytest.raises(ScanError, match="'sac', 'Placenta'"):
        load_mask(path, mask.grid)


def test_plain_labels_by_value_or_by_itk_snap_name(tmp_path, mask):
    save(Volume(np.where(mask.array, 12, 3).astype(np.int16), mask.grid), path := tmp_path / "a.nii.gz")
    with pytest.raises(ScanError, match="`segment=`"):
        load_mask(path, mask.grid)
    assert np.array_equal(load_mask(path, mask.grid, "12").array, mask.array)
    assert load_mask(path, mask.grid, "all").array.all()
    (tmp_path / "labels.txt").write_text(SNAP.replace("\n", "\r\n"), encoding="utf-8-sig")
    assert np.array_equal(load_mask(path, mask.grid, "placenta BED").array, mask.array)


def test_a_written_segmentation_comes_back_as_a_label(tmp_path, mask):
    save_segmentation(mask, path := tmp_path / "a.seg.nrrd", "brain")
    assert nrrd.read_header(str(path))["Segment0_Name"] == "brain"
    assert np.array_equal(load_mask(path, mask.grid, "brain").array, mask.array)


def test_labels_are_matched_in_physical_space(tmp_path, mask):
    save(mask.turned(transforms.CUBE_SYMMETRIES[29]), tmp_path / "a.mha")
    assert np.array_equal(load_mask(tmp_path / "a.mha", mask.grid).array, mask.array)


@pytest.mark.parametrize(
    ("move", "word"),
    [(transforms.RAS_TO_LPS, "mirrored"), (transforms.affine(np.eye(3), (1.2, 0, 0)), "misplaced")],
)
def test_a_label_under_a_wrong_header_is_reported(tmp_path, mask, move, word):
    save(mask.moved(move), tmp_path / "a.nii")
    with pytest.raises(ScanError, match=word):
        load_mask(tmp_path / "a.nii", mask.grid)


def test_a_probability_map_is_no_label(tmp_path, mask):
    save(Volume(mask.array * np.float32(0.7), mask.grid), tmp_path / "a.nii")
    with pytest.raises(ScanError, match="whole numbers"):
        load_mask(tmp_path / "a.nii", mask.grid)


def test_a_label_whose_array_is_flipped_is_reported():
    grid = Grid.centred((60, 56, 50), 1.1)
    ball = np.linalg.norm(grid.points_mm().T - (13, -4, 2), axis=-1).T < 11
    scan = prepare(Volume(100 * ball + np.random.default_rng(0).normal(100, 15, grid.shape), grid))
    check_label(scan, Volume(ball, grid))
    with pytest.raises(ScanError, match="mirrored"):
        check_label(scan, Volume(ball[::-1], grid))
