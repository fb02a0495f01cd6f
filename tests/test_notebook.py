"""Results in Python: reprs, pictures, the table, planes as files, and the schema of `result.json`."""

import json
from dataclasses import replace
from pathlib import Path

import jsonschema
import nibabel
import numpy as np
import pandas as pd
import pytest
from phantoms import PIXEL_MM, head_image
from PIL import Image
from studies import check_schema, decide, edit_json, outline_pixels

import sonofetal
from sonofetal import Grid, UsageError, Volume, open_study, save_plane
from sonofetal.geometry import transforms


@pytest.fixture(scope="module")
def brain(heads):
    return sonofetal.align_brain(heads / "imagesTr/sim901-00000.nii.gz")


@pytest.fixture(scope="module")
def flat_heads(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flat")
    Image.fromarray(head_image()).save(folder / "<b>a.png")
    (folder / "empty.png").touch()
    return sonofetal.run_head(folder, folder / "out", pixel_size=PIXEL_MM)


def test_reprs_are_one_line_with_the_numbers(brain, results, flat_heads):
    study = open_study(results)
    assert f"icv_ml={study[0].icv_ml:g}" in repr(study[0]) and f"icv_ml={brain.icv_ml:.5g}" in repr(brain)
    assert repr(flat_heads) == "<Study of 2 scans: 1 ok, 0 review, 1 refused>"
    parts = (sonofetal.measure_brain, sonofetal.measure_lengths, sonofetal.find_structures)
    for shown in (
        study[0],
        brain,
        brain.mask,
        sonofetal.measure_shape(brain.mask),
        *(one(brain) for one in parts),
    ):
        assert len(repr(shown)) < 250 and "\n" not in repr(shown)


def test_a_result_has_a_picture_with_its_outline(brain, results, flat_heads):
    for shown in (brain, sonofetal.measure_brain(brain), open_study(results)[0], flat_heads[0]):
        assert outline_pixels(shown) > 100
    assert "&lt;b&gt;a" in flat_heads[0]._repr_html_() and "<img" not in flat_heads[1]._repr_html_()


def test_pandas_takes_the_table(brains):
    decide(brains, **{"sim901-00001": "reject"})
    frame = pd.DataFrame(open_study(brains).table())
    written = pd.read_csv(brains / "results.csv")
    assert list(frame) == [*written, "used"] and frame.hc_mm.tolist() == written.hc_mm.tolist()
    assert frame.decision[1] == "reject" and frame.used.tolist() == [True, False, True]


def test_a_plane_is_saved_at_full_resolution_where_it_lies(brain, tmp_path):
    """Grey is the distance to the front, so each pixel tells where it was cut."""
    grid = Grid.centred((400, 24, 24), (0.2, 6, 6)).moved(
        transforms.affine(np.eye(3), brain.scan.grid.centre_mm)
    )
    frame = brain.planes["transthalamic"]
    forward_mm = (grid.to_world(np.indices(grid.shape).reshape(3, -1).T) - frame[:3, 3]) @ frame[:3, 1]
    ramp = replace(brain, scan=Volume((128 + forward_mm).reshape(grid.shape).round().astype(np.uint8), grid))
    vars(ramp)["planes"] = brain.planes
    pixel_mm = save_plane(ramp, "Trans-thalamic", tmp_path / "plane.PNG")
    assert 0.199 < pixel_mm <= 0.2
    with Image.open(tmp_path / "plane.PNG") as picture:
        assert picture.mode == "L" and 25.4 / picture.info["dpi"][0] == pytest.approx(pixel_mm, rel=1e-3)
        middle = picture.width // 2
        ahead, behind = (picture.getpixel((middle, middle + rows)) for rows in (-100, 100))
    assert (ahead, behind) == pytest.approx((128 + 100 * pixel_mm, 128 - 100 * pixel_mm), abs=1)
    save_plane(ramp, "transthalamic", tmp_path / "plane.nii.gz")
    saved = nibabel.load(tmp_path / "plane.nii.gz")
    index = (middle + 30, middle + 80, 0)
    place = transforms.apply(np.linalg.inv(frame) @ saved.affine, np.array(index))
    assert (place[2], 128 + place[1]) == pytest.approx((0, saved.dataobj[index]), abs=0.5)


def test_a_stored_results_plane_is_the_corrected_one(brains, flat_heads, tmp_path):
    case = brains / "sim901-00000"
    moved = np.add(json.loads((case / "result.json").read_text())["planes"]["transthalamic"], (0, 0, 0, 6))
    (case / "corrections").mkdir()
    (case / "corrections/planes.json").write_text(json.dumps({"transthalamic": moved.tolist()}))
    save_plane(open_study(brains)[0], "transthalamic", tmp_path / "plane.nii")
    assert moved @ nibabel.load(tmp_path / "plane.nii").affine[:, [0, 1, 3]] == pytest.approx(
        [0] * 3, abs=1e-3
    )
    with pytest.raises(UsageError, match=r"End the name with \.png"):
        save_plane(open_study(brains)[0], "transthalamic", tmp_path / "plane.jpg")
    with pytest.raises(UsageError, match="no standard planes"):
        save_plane(flat_heads[0], "transthalamic", tmp_path / "none.png")


def test_the_published_schema_describes_every_result(results, flat_heads, balls, tmp_path):
    schema = sonofetal.result_schema()
    assert json.loads((Path(__file__).parents[1] / "docs/result.schema.json").read_text()) == schema
    sonofetal.convert(balls[0] / "a.nii.gz", tmp_path / "converted")
    for folder in (results, flat_heads[0].folder.parent, balls[1], tmp_path / "converted"):
        check_schema(folder)
    edit_json(balls[1] / "a/result.json", volume_ml="2")
    with pytest.raises(jsonschema.ValidationError):
        check_schema(balls[1])
