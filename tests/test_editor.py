"""`sonofetal review` in a browser: each kind of correction, from the pointer to results.csv."""

import json

import numpy as np
import pytest
from browsing import eventually, served
from phantoms import BPD_MM, OFD_MM, PIXEL_MM, head_image
from PIL import Image
from studies import GRID, VOXEL_ML, ball, ball_scan, contents, ml, rows, run_balls

import sonofetal
from sonofetal import Grid, Volume, load, save
from sonofetal.geometry import transforms
from sonofetal.geometry.resample import resample
from sonofetal.io.segmentation import write_slicer
from sonofetal.labels import LabelMap
from sonofetal.metrics.overlap import overlap

ACROSS = "linked-2"
"""In the scan's frame it shows the layers of the third axis of `GRID`."""


def in_table(user, out, case, column):
    """The number on the page, once it has reached the table."""
    shown = user.number(column)
    eventually(lambda: rows(out)[case][column] == str(shown))
    return shown


def stored(out, case):
    return json.loads((out / case / "result.json").read_text())


def is_settled(out):
    """Whether `measure` finds nothing to change."""
    before = contents(out)
    sonofetal.measure(out)
    return contents(out) == before


@pytest.mark.parametrize("browser", ["chromium", "firefox"])
def test_looking_painting_undoing_and_deciding(balls, visit, browser):
    _, out = balls
    with served(out) as server:
        user = visit(server.address, browser)
        middle, edge = GRID.to_world([(14, 12, 10), (22, 12, 10)])
        assert user.grey_at(ACROSS, middle) > 240 and user.grey_at(ACROSS, edge) < 80
        user.press("4", "5", "[", "[", "[", "[").drag(ACROSS, *GRID.to_world([(22, 9, 10), (22, 15, 10)]))
        expected = ball(6)
        expected[22, 9:16, 10] = 1
        assert np.array_equal(load(out / "a/mask.nii.gz").array, expected)
        user.push("Eraser").drag(ACROSS, middle)
        expected[14, 12, 10] = 0
        assert in_table(user, out, "a", "volume_ml") == ml(expected)
        assert user.press("u", "u").number("volume_ml") == ml(ball(6))
        assert stored(out, "a")["origin"] == "predicted"
        user.push("Redo").push("Redo").look().press("a")
        eventually(lambda: rows(out)["a"]["decision"] == "accept")
        assert user.name == "b" and np.array_equal(load(out / "a/mask.nii.gz").array, expected)
        user.open("a").push("Back to the prediction")
        assert in_table(user, out, "a", "volume_ml") == ml(ball(6)) and user.decisions == {}
        assert user.press("u").decisions == {"a": "accept"}
        assert in_table(user, out, "a", "volume_ml") == ml(expected)
    assert is_settled(out)


def test_drawing_goes_on_while_a_save_is_slow(balls, visit):
    _, out = balls
    with served(out) as server:
        user = visit(server.address).press("5", "[", "[", "[", "[")
        held = []
        user.route("**/change?*", lambda route: held.append(route))
        expected = ball(6)
        for column in (10, 12, 14):
            expected[22, column, 10] = 1
            with user.expect_response("**/preview?*"):
                user.mouse.click(*user.pixel(ACROSS, GRID.to_world((22, column, 10))))
        user.keyboard.press("a")
        assert user.text_content("#saved") == "Saving…" and len(held) == 1 and user.name == "a"
        user.unroute("**/change?*")
        assert user.wait().decisions == {}
        assert np.array_equal(load(out / "a/mask.nii.gz").array, expected)


def test_the_planes_are_linked_and_the_ruler_is_true(balls, visit):
    with served(balls[1]) as server:
        user = visit(server.address)
        user.drag(ACROSS, GRID.to_world((10, 15, 10))).press("ArrowRight", "ArrowRight")
        for view in ("linked-0", "linked-1", ACROSS):
            origin, _, _ = user.plane(view)
            assert abs(GRID.to_index(origin) - (10, 15, 10)) == pytest.approx((0, 0, 2), abs=0.2)
        user.evaluate("""() => {
            const write = CanvasRenderingContext2D.prototype.fillText;
            window.written = new Set();
            CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
                written.add(text);
                write.call(this, text, ...place);
            };
        }""")
        user.press("f", "+", "2").drag(ACROSS, *GRID.to_world([(12, 12, 10), (15, 15.2, 10)]))
        assert "5.0 mm" in user.evaluate("[...written]")


def test_a_scan_with_no_result_is_labelled_from_strokes(tmp_path, visit):
    for seed, name in enumerate("ab"):
        noise = np.random.default_rng(seed).normal(100, 10, GRID.shape)
        save(Volume(noise + 80 * ball(7), GRID), tmp_path / f"scans/{name}.nii")
    out = tmp_path / "out"
    sonofetal.label(tmp_path / "scans", out, structure="placenta")
    with served(out) as server:
        user = visit(server.address).push("Stroke in")
        user.hover(f"[data-view={ACROSS}]")
        for _ in range(3):
            user.push("Stroke in").drag(ACROSS, *GRID.to_world([(11, 12, 10), (17, 12, 10)]))
            loop = [(4, 2, 10), (24, 2, 10), (24, 22, 10), (4, 22, 10), (4, 2, 10)]
            user.push("Stroke out").drag(ACROSS, *GRID.to_world(loop)).press("ArrowRight", "ArrowRight")
        assert not (out / "a/corrections").exists() and "Unsaved strokes" in user.text_content("#saved")
        user.push("Make the mask")
        volume_ml = in_table(user, out, "a", "placenta_ml")
        mask = load(out / "a/mask.nii.gz").array
        assert overlap(mask, ball(7))["dice"] > 0.85 and volume_ml == round(mask.sum() * VOXEL_ML, 2)
        user.look().press("a")
        eventually(lambda: rows(out)["a"]["decision"] == "accept")
    results = sonofetal.label(tmp_path / "scans", out, structure="placenta")
    assert [result.is_vouched_for for result in results] == [True, False]


def test_a_stroke_mends_in_3d_and_one_that_is_refused_changes_nothing(tmp_path, visit):
    save(Volume(ball_scan(0).array // 2 + 100 * ball(8), GRID), tmp_path / "scans/a.nii")
    out = tmp_path / "out"
    run_balls(tmp_path / "scans", out)
    save(Volume(ball(8) * (np.indices(GRID.shape)[0] < 18).astype(np.uint8), GRID), out / "a/mask.nii.gz")
    with served(out) as server:
        user = visit(server.address)
        before = load(out / "a/mask.nii.gz").array
        user.push("Stroke in").drag(ACROSS, *GRID.to_world([(20, 10, 10), (20, 14, 10)]))
        after = load(out / "a/mask.nii.gz").array
        assert in_table(user, out, "a", "volume_ml") == ml(after)
        assert after[19, 12, 7:14].all() and after[before > 0].all()
        files = contents(out / "a")
        user.press("-", "-", "-").drag(ACROSS, GRID.to_world((-4, 12, 10)))
        assert "not saved: that was drawn outside the scan" in user.message and contents(out / "a") == files


@pytest.fixture(scope="module")
def oblique_brain(heads, tmp_path_factory):
    folder = tmp_path_factory.mktemp("oblique")
    scan = load(heads / "imagesTr/sim901-00000.nii.gz")
    linear = transforms.rotation((0.4, -0.3, 0.5)) * (1.0, 1.2, 1.5)
    grid = Grid.centred((130, 110, 88), 1).moved(transforms.affine(linear, scan.grid.centre_mm))
    save(Volume(resample(scan, grid).array.astype(np.uint8), grid), folder / "a.nii")
    sonofetal.run_brain(folder / "a.nii", folder / "out")
    return folder / "out"


def test_a_brains_pose_planes_calipers_and_structures(oblique_brain, visit):
    out = oblique_brain
    predicted = stored(out, "a")
    pose = np.array(predicted["scan_to_brain"])

    def turn():
        return np.array(stored(out, "a")["scan_to_brain"])[:3, :3] @ pose[:3, :3].T

    with served(out) as server:
        user = visit(server.address).push("Calipers")
        first, second = np.array(predicted["bpd_ends_mm"])
        along = (second - first) / predicted["bpd_mm"]
        user.drag("transthalamic", second, second + 6 * along)
        near = 1.5 * user.pixel_mm("transthalamic")
        assert in_table(user, out, "a", "bpd_mm") == pytest.approx(predicted["bpd_mm"] + 6, abs=near)
        assert user.number("ofd_mm") == predicted["ofd_mm"] and user.number("hc_mm") > predicted["hc_mm"] + 7

        user.get_by_label("Measurement").select_option("tcd")
        origin, right, down = user.push("Place anew").plane("transcerebellar")
        user.drag("transcerebellar", *(origin + 15 * down + side * right for side in (-13, 13)))
        assert in_table(user, out, "a", "tcd_mm") == pytest.approx(26, abs=near)
        user.push("Remove")
        eventually(lambda: rows(out)["a"]["tcd_mm"] == "")

        normal, offset = np.split(predicted["planes"]["transthalamic"], [3])
        centre = np.linalg.inv(pose)[:3, 3]
        on_line = centre - normal * (normal @ centre + offset)
        user.push("Plane").drag("midsagittal", on_line, on_line + 8 * normal)
        moved = stored(out, "a")
        assert moved["planes"]["transthalamic"] == pytest.approx([*normal, *(offset - 8)], abs=near)
        assert np.array(moved["bpd_ends_mm"]) @ normal + offset == pytest.approx([8, 8], abs=near)
        assert in_table(user, out, "a", "hc_mm") != predicted["hc_mm"]
        assert moved["corrected"] == ["lengths", "planes"]
        user.push("planes ✕")
        assert in_table(user, out, "a", "hc_mm") == predicted["hc_mm"]

        # What lay 20 degrees to the right of the front is dragged to the front.
        wrong = pose[:3, :3].T @ transforms.rotation((0, 0, np.radians(-20))) @ (0, 40, 0)
        user.push("Pose").drag("linked-0", centre + wrong, centre + 40 * pose[1, :3])
        assert turn() == pytest.approx(transforms.rotation((0, 0, np.radians(20))), abs=0.03)
        user.press("u").push("Flip front and back")
        assert turn() == pytest.approx(np.diag([-1, -1, 1]), abs=1e-6)
        user.push("Back to the prediction")

        user.push("Brush").get_by_label("Structure").select_option("deep grey")
        user.drag("linked-0", centre + 25 * pose[0, :3], centre + 25 * pose[0, :3] + 15 * pose[1, :3])
        assert in_table(user, out, "a", "deep_grey_ml") > predicted["deep_grey_ml"] + 0.1
        assert user.number("icv_ml") == predicted["icv_ml"]
    assert is_settled(out)


def test_a_refused_brain_gets_a_mask_and_a_pose_and_loses_them_again(tmp_path, visit):
    save(ball_scan(0), tmp_path / "a.nii")
    out = tmp_path / "out"
    assert sonofetal.run_brain(tmp_path / "a.nii", out, voxel_mm=3)[0].status == "refused"
    with served(out) as server:
        user = visit(server.address).push("Stroke in")
        user.drag(ACROSS, *GRID.to_world([(10, 12, 10), (18, 12, 10)])).push("Make the mask")
        assert in_table(user, out, "a", "icv_ml") > 0 and "no_pose" in rows(out)["a"]["flags"]
        user.push("Pose").push("↻ 90°")
        assert stored(out, "a")["corrected"] == ["mask", "pose"] and user.locator(".pane").count() == 8
        assert user.press("u").press("u").locator(".pane").count() == 3
        eventually(lambda: rows(out)["a"]["status"] == "refused")


def test_a_2d_ellipse_is_dragged_and_a_refused_picture_gets_one(tmp_path, visit):
    Image.fromarray(head_image(angle=0)).save(tmp_path / "a.png")
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (330, 440), np.uint8)).save(tmp_path / "b.png")
    out = tmp_path / "out"
    first, refused = sonofetal.run_head(tmp_path, out, pixel_size=PIXEL_MM)
    assert refused.status == "refused"
    with served(out) as server:
        user = visit(server.address).open("a").push("Calipers")
        near = 2 * user.pixel_mm("picture")
        ends = np.pad(np.array(first.ofd_ends_px) * PIXEL_MM, ((0, 0), (0, 1)))
        user.drag("picture", ends[1], ends[1] + (ends[1] - ends[0]) / 10)
        assert in_table(user, out, "a", "ofd_mm") == pytest.approx(1.1 * OFD_MM, abs=1)
        assert user.number("bpd_mm") == first.bpd_mm == pytest.approx(BPD_MM, abs=1)
        centre = np.pad(np.array(stored(out, "a")["centre_px"]) * PIXEL_MM, (0, 1))
        edge = centre + np.sqrt(0.125) * np.array([1.1 * OFD_MM, BPD_MM, 0])
        user.drag("picture", edge, edge + np.array([3, -2, 0]))
        assert np.array(stored(out, "a")["centre_px"]) * PIXEL_MM - centre[:2] == pytest.approx(
            [3, -2], abs=near
        )
        user.get_by_label("The picture's plane").select_option("transcerebellar")
        eventually(lambda: rows(out)["a"]["plane"] == "transcerebellar")
        user.wait().open("b").push("Calipers").drag("picture", (20, 40, 0), (80, 40, 0))
        assert in_table(user, out, "b", "ofd_mm") == pytest.approx(60, abs=near)


def test_the_fluid_of_her_own_labels_is_painted_over_the_placenta(tmp_path, visit):
    sac = Volume(ball(9) + ball(5), GRID)
    save(ball_scan(0), tmp_path / "set/imagesTr/a.nii")
    sonofetal.save_segmentation(
        Volume(ball(9) - ball(5), GRID), tmp_path / "set/labelsTr/a.seg.nrrd", "placenta"
    )
    write_slicer(
        LabelMap.of_names(sac, {1: "placenta", 2: "fluid"}), tmp_path / "set/structuresTr/a.seg.nrrd", {}
    )
    out = tmp_path / "out"
    sonofetal.measure(tmp_path / "set", out)
    with served(out) as server:
        user = visit(server.address)
        before = [user.number(name) for name in ("placenta_ml", "fluid_ml")]
        user.push("Brush").get_by_label("Structure").select_option("fluid")
        user.drag(ACROSS, *GRID.to_world([(21, 9, 10), (21, 15, 10)]))
        assert in_table(user, out, user.name, "placenta_ml") < before[0]
        assert user.number("fluid_ml") > before[1]


def test_two_tabs_a_missing_scan_and_a_server_that_is_gone(balls, visit):
    scans, out = balls
    (scans / "c.nii.gz").unlink()
    with served(out) as server:
        user = visit(server.address)
        other = visit(server.address)
        other.route("**/changes*", lambda route: route.abort())
        user.look().press("a")
        other.look().press("r")
        assert "a was not saved: its decision was changed in another tab" in other.message
        other.unroute("**/changes*")
        eventually(lambda: other.decisions == {"a": "accept"})
        user.open("c")
        assert "c.nii.gz is missing" in user.inner_text("#trouble") and user.locator(".pane").count() == 3
        user.look().press("r").look()
        server.kill()
        user.press("a")
        assert "b was not saved: the server does not answer" in user.message
        assert user.decisions == {"a": "accept", "c": "reject"}
    assert [result.decision for result in sonofetal.measure(out)] == ["accept", "", "reject"]
