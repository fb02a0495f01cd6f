"""A corrected mask, pose or pair of calipers is an input, and all else follows from it."""

import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from phantoms import PIXEL_MM, head_image
from PIL import Image
from scipy import ndimage
from studies import GRID, ball, ball_scan, contents, draw, edit_json, ml, rows, run_balls

import sonofetal
from sonofetal import UsageError, Volume, load, save
from sonofetal.geometry import transforms
from sonofetal.io.itk_transform import save_transform

CASE = "sim901-00000"


@pytest.mark.parametrize("name", ["mask.nii.gz", "mask.seg.nrrd", "corrections/mask.nrrd"])
def test_an_edited_mask_reaches_the_table_and_outlives_a_new_model(balls, name):
    scans, out = balls
    before = contents(out)
    draw(out / "a" / name, ball(4))
    drawn = (out / "a" / name).read_bytes()
    for radius in (6, 7):
        run_balls(scans, out, radius)
        table = rows(out)
        assert (float(table["a"]["volume_ml"]), table["a"]["origin"]) == (ml(ball(4)), "corrected")
        assert (float(table["b"]["volume_ml"]), table["b"]["origin"]) == (ml(ball(radius)), "predicted")
        for output in ("mask.nii.gz", "mask.seg.nrrd"):
            assert np.array_equal(load(out / "a" / output).array, ball(4))
        assert list(contents(out / "a/corrections").values()) == [drawn]
    assert contents(out)["a/outline.png"] != before["a/outline.png"]


def test_a_second_edit_keeps_the_first_and_removing_them_brings_back_the_prediction(balls, cli):
    _, out = balls
    for name, radius in (("mask.nii.gz", 4), ("mask.seg.nrrd", 5)):
        draw(out / "a" / name, ball(radius))
        code, printed = cli("measure", out)
        assert (code, float(rows(out)["a"]["volume_ml"])) == (0, ml(ball(radius)))
        assert f"a: adopted corrections/{name}" in printed
    assert np.array_equal(load(out / "a/corrections/earlier/1-mask.nii.gz").array, ball(4))
    shutil.rmtree(out / "a/corrections")
    result = sonofetal.measure(out)[0]
    assert (result.volume_ml, result.origin) == (ml(ball(6)), "predicted")


def test_a_mask_saved_again_unchanged_is_no_correction(balls):
    _, out = balls
    sitk.WriteImage(sitk.ReadImage(out / "a/mask.nii.gz", sitk.sitkInt16), out / "a/mask.nii.gz")
    assert sonofetal.measure(out)[0].origin == "predicted"
    assert not (out / "a/corrections").exists()


def test_an_editor_that_keeps_the_header_and_crops_still_corrects(balls):
    _, out = balls
    image = sitk.ReadImage(out / "a/mask.seg.nrrd")
    image[:14] = 0
    cropped = image[10:25, 3:22, 2:20]
    for key in image.GetMetaDataKeys():
        cropped.SetMetaData(key, image.GetMetaData(key))
    sitk.WriteImage(cropped, out / "a/mask.seg.nrrd")
    result = sonofetal.measure(out)[0]
    assert (result.volume_ml, result.origin) == (ml(ball(6)[14:]), "corrected")


SPOILED = {
    "truncated": lambda case: (case / "mask.nii.gz").write_bytes((case / "mask.nii.gz").read_bytes()[:150]),
    "empty": lambda case: draw(case / "mask.nii.gz", 0 * ball(4)),
    "misplaced": lambda case: save(
        Volume(ball(4), GRID).moved(transforms.affine(np.eye(3), (8, 0, 0))), case / "mask.nii.gz"
    ),
    "another scan": lambda case: shutil.copy(case.parent / "b/mask.nii.gz", case),
    "not whole": lambda case: draw(case / "mask.nii.gz", ball(4) * np.float32(0.4)),
    "they differ": lambda case: (draw(case / "mask.nii.gz", ball(4)), draw(case / "mask.seg.nrrd", ball(5))),
    "not a correction": lambda case: draw(case / "corrections/mine.nii.gz", ball(4)),
    "not valid JSON": lambda case: (case / "result.json").write_text('{"volume_ml": 3,'),
}


@pytest.mark.parametrize("cause", SPOILED)
def test_a_bad_correction_is_named_and_stays_with_the_earlier_result(balls, cli, cause):
    scans, out = balls
    SPOILED[cause](out / "a")
    draw(out / "c/mask.nii.gz", ball(3))
    before = contents(out / "a")
    code, printed = cli("measure", out)
    assert code == 2
    assert cause in printed
    assert str(out / "a") in printed
    with pytest.raises(UsageError, match=cause):
        run_balls(scans, out, radius=7)
    assert contents(out / "a") == before
    volumes = [float(row["volume_ml"]) for row in rows(out).values()]
    assert volumes == [ml(ball(6)), ml(ball(7)), ml(ball(3))]


def test_a_mask_drawn_for_a_refused_scan_is_measured(tmp_path):
    save(Volume(ball_scan(0).array // 2, GRID), tmp_path / "faint.nii.gz")
    out = tmp_path / "out"
    assert run_balls(tmp_path / "faint.nii.gz", out)[0].status == "refused"
    draw(out / "faint/mask.nii.gz", ball(5))
    for radius in (6, 7):
        (result,) = run_balls(tmp_path / "faint.nii.gz", out, radius)
        assert (result.status, result.origin, result.volume_ml) == ("ok", "corrected", ml(ball(5)))


def test_a_correction_is_not_used_on_another_scan_saved_under_the_same_name(balls, caplog):
    scans, out = balls
    draw(out / "a/mask.nii.gz", ball(4))
    save(ball_scan(9), scans / "a.nii.gz")
    result = run_balls(scans, out)[0]
    assert (result.volume_ml, result.flags) == (ml(ball(6)), ["correction_unused"])
    assert np.array_equal(load(out / "a/corrections/mask.nii.gz").array, ball(4))
    assert "made on another scan" in caplog.text


def test_a_typed_number_is_kept_aside_and_never_reaches_the_table(balls, caplog):
    scans, out = balls
    edit_json(out / "a/result.json", volume_ml=99, comment="mine")
    for radius in (6, 7):
        assert run_balls(scans, out, radius)[0].volume_ml == ml(ball(radius))
    assert "comment, volume_ml is no correction" in caplog.text
    assert json.loads((out / "a/edited1-result.json").read_text())["comment"] == "mine"


def test_a_brains_numbers_follow_its_mask_without_the_model(brains, heads, monkeypatch):
    before = rows(brains)
    mask = load(brains / CASE / "brain_mask.nii.gz")
    smaller = ndimage.binary_erosion(mask.array).astype(np.uint8)
    draw(brains / CASE / "brain_mask.seg.nrrd", smaller)
    with monkeypatch.context() as patch:
        patch.delattr("sonofetal.pipelines.brain.align_brain")
        measured = sonofetal.measure(brains)[0]
        rerun = sonofetal.run_brain(heads, brains, age=26, voxel_mm=2)[0]
    for result in (measured, rerun):
        assert result.icv_ml == pytest.approx(smaller.sum() * mask.grid.voxel_ml, abs=0.005)
        assert result.hc_mm == pytest.approx(float(before[CASE]["hc_mm"]), rel=0.03)
        assert result.corrected == ["mask"]
    assert rerun.hc_z == pytest.approx(sonofetal.growth.CHARTS["hc"].z_score(rerun.hc_mm, 26), abs=0.02)
    assert load(brains / CASE / "aligned.nii.gz").grid.spacing_mm == pytest.approx(2)


def test_a_corrected_mask_follows_its_voxels_to_a_new_voxel_size(brains, heads):
    mask = load(brains / CASE / "brain_mask.nii.gz")
    smaller = ndimage.binary_erosion(mask.array).astype(np.uint8)
    draw(brains / CASE / "brain_mask.nii.gz", smaller)
    spacing_mm = 1.1 * mask.grid.spacing_mm
    (result,) = sonofetal.run_brain(heads / f"imagesTr/{CASE}.nii.gz", brains, spacing_mm=spacing_mm)
    assert result.icv_ml == pytest.approx(smaller.sum() * spacing_mm.prod() / 1000, abs=0.01)


@pytest.mark.parametrize("name", ["result.json", "scan_to_brain.tfm", "corrections/pose.json"])
def test_a_corrected_pose_moves_the_planes_and_the_aligned_volume(brains, name):
    case = brains / CASE
    before = json.loads((case / "result.json").read_text())
    aligned = load(case / "aligned.nii.gz").array
    turned = np.diag([-1, -1, 1, 1]) @ before["scan_to_brain"]
    (case / "corrections").mkdir()
    if name.endswith(".tfm"):
        save_transform(turned, case / name)
    else:
        (case / name).write_text(
            json.dumps((before if name == "result.json" else {}) | {"scan_to_brain": turned.tolist()})
        )
    result = sonofetal.measure(brains)[0]
    assert (result.corrected, result.icv_ml) == (["pose"], before["icv_ml"])
    assert np.array(result.scan_to_brain) == pytest.approx(turned, abs=1e-5)
    assert result.planes["midsagittal"] == pytest.approx(-np.array(before["planes"]["midsagittal"]), abs=1e-4)
    assert np.abs(load(case / "aligned.nii.gz").array - aligned[::-1, ::-1].astype(int)).mean() < 0.01


@pytest.mark.parametrize(
    ("change", "cause"),
    [(np.diag([-1, 1, 1, 1]), "rigid"), (transforms.affine(np.eye(3), (60, 0, 0)), "origin")],
)
def test_a_mirrored_or_misplaced_pose_is_refused(brains, change, cause):
    path = brains / CASE / "result.json"
    edit_json(path, scan_to_brain=(change @ json.loads(path.read_text())["scan_to_brain"]).tolist())
    before = contents(brains)
    with pytest.raises(UsageError, match=cause):
        sonofetal.measure(brains)
    assert contents(brains) == before


def test_calipers_moved_in_a_3d_scan_give_their_lengths(brains):
    path = brains / CASE / "result.json"
    before = json.loads(path.read_text())
    ends = np.array(before["bpd_ends_mm"])
    edit_json(path, bpd_ends_mm=(ends.mean(axis=0) + 0.9 * (ends - ends.mean(axis=0))).tolist())
    result = sonofetal.measure(brains)[0]
    assert (result.bpd_mm, result.ofd_mm) == pytest.approx(
        (0.9 * before["bpd_mm"], before["ofd_mm"]), abs=0.1
    )


def test_calipers_moved_in_an_image_give_its_lengths_at_any_pixel_size(tmp_path):
    image = tmp_path / "head.png"
    Image.fromarray(head_image(angle=0)).save(image)
    out = tmp_path / "out"
    sonofetal.run_head(image, out, pixel_size=PIXEL_MM, age=22)
    edit_json(
        out / "head/result.json", bpd_ends_px=[[215, 70], [215, 270]], ofd_ends_px=[[115, 170], [315, 170]]
    )
    (result,) = sonofetal.measure(out)
    assert (result.bpd_mm, result.ofd_mm, result.hc_mm, result.origin) == (50, 50, 157.1, "corrected")
    assert result.hc_z == pytest.approx(sonofetal.growth.CHARTS["hc"].z_score(157.08, 22), abs=0.01)
    assert sonofetal.run_head(image, out, pixel_size=0.3)[0].bpd_mm == 60
    edit_json(out / "head/result.json", bpd_ends_px=[[215, 70], [215, 2700]])
    with pytest.raises(UsageError, match="outside the scan"):
        sonofetal.measure(out)


def test_a_corrected_placenta_loses_the_models_doubts(placentas, tmp_path):
    (tmp_path / "list.csv").write_text(f"file,crl_mm\n{placentas}/imagesTr/sim902-00000.nii.gz,60")
    out = tmp_path / "out"
    assert "starter_model" in sonofetal.run_placenta(tmp_path / "list.csv", out, model="starter")[0].flags
    label = load(placentas / "labelsTr/sim902-00000.nii.gz")
    draw(out / "sim902-00000/mask.nii.gz", label.array)
    (result,) = sonofetal.measure(out)
    true_ml = label.array.sum() * label.grid.voxel_ml
    assert (result.placenta_ml, result.placental_quotient) == pytest.approx(
        (true_ml, true_ml / 60), abs=0.005
    )
    assert (result.agreement, result.placenta_low_ml) == (None, None)
    assert "starter_model" not in result.flags


def test_a_plane_is_corrected_by_a_file(brains):
    case = brains / "sim901-00000"
    *normal, offset = json.loads((case / "result.json").read_text())["planes"]["transthalamic"]
    (case / "corrections").mkdir()
    for fields, cause in (
        ({"axial": [0, 0, 1, 0]}, "needs some of"),
        ({"coronal": [0, 0, 0, 1]}, "is no plane"),
        ({"coronal": "front"}, "is no plane"),
        ({"transthalamic": [*normal, offset + 500]}, "not on the head"),
    ):
        (case / "corrections/planes.json").write_text(json.dumps(fields))
        with pytest.raises(UsageError, match=f"planes.json: .*{cause}"):
            sonofetal.measure(brains)
    scaled = [-2 * number for number in (*normal, offset + 3)]
    (case / "corrections/planes.json").write_text(json.dumps({"Trans-thalamic": scaled}))
    result = sonofetal.measure(brains)[0]
    assert result.planes["transthalamic"] == pytest.approx([*normal, offset + 3], abs=1e-4)
    assert np.array(result.bpd_ends_mm) @ normal + offset == pytest.approx([-3, -3], abs=0.01)
