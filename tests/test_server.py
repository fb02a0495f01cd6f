"""The editor's server: whom it answers, and that what it calls saved is saved."""

import http.client
import json
import re
import resource
import signal
import socket
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from browsing import eventually, served
from studies import GRID, ball, ball_scan, contents, draw, ml, rows, run_balls

import sonofetal
from sonofetal import Grid, UsageError
from sonofetal.editor.marks import voxels_of
from sonofetal.editor.messages import Mark
from sonofetal.geometry import transforms
from sonofetal.io.work_folder import WorkFolder

AXES = GRID.affine[:3, :3] / GRID.spacing_mm
PLANE = {"origin": GRID.to_world((14, 12, 10)).tolist(), "right": [*AXES[:, 0]], "down": [*AXES[:, 1]]}


def dab(server, case, index=(24, 12, 10), about=None):
    mark = {"plane": PLANE, "points": [GRID.to_world(index).tolist()], "radius_mm": 0, "is_inside": True}
    edit = {"action": "paint", "part": "mask", "value": 1, "marks": [mark]}
    about = about or server.about(case)
    status, answer = server.ask("/preview", about | {"edit": edit})
    if status != 200:
        return status, answer
    return server.ask("/change", about | {"edit": {"action": "keep"} | answer})


def decide(server, case, **pairs):
    return server.ask("/decide", {"verdicts": [server.about(case) | pairs]})


def test_it_answers_only_its_own_page_and_only_from_the_study(balls, tmp_path):
    _, out = balls
    (tmp_path / "secret.jpg").write_text("secret")
    (out / "b/slices.jpg").unlink()
    (out / "b/slices.jpg").symlink_to(tmp_path / "secret.jpg")
    with served(out) as server:
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", server.address)
        listening = [line.split()[1] for line in Path("/proc/net/tcp").read_text().splitlines()]
        assert {one for one in listening if one.endswith(f":{server.port:04X}")} == {
            f"0100007F:{server.port:04X}"
        }
        for path in (
            "/",
            "/changes",
            "/scene",
            "/picture",
            "/cut",
            "/preview",
            "/decide",
            "/change",
            "/none",
        ):
            for token in ("", "é", server.token[:-1]):
                assert server.ask(path, token=token)[0] == server.ask(path, {"a": 1}, token=token)[0] == 403
        for headers, status in (
            ({"Host": "rebound.example"}, 403),
            ({"Host": "localhost.example"}, 403),
            ({"Origin": "http://other.example"}, 403),
            ({"Origin": "http://127.0.0.1:1"}, 403),
            ({"Origin": "null"}, 403),
            ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ):
            assert server.ask("/changes", headers=headers)[0] == status
        assert server.ask("/picture", case="a", name="slices.jpg") == (
            200,
            (out / "a/slices.jpg").read_bytes(),
        )
        for case, name in (
            ("..", "secret.jpg"),
            ("a", "../../secret.jpg"),
            ("a", "result.json"),
            ("b", "slices.jpg"),
        ):
            assert server.ask("/picture", case=case, name=name)[0] == 409
        assert server.ask("/results.csv")[0] == 404
        for header, value, status in (
            ("Content-Length", "5000000", 413),
            ("Transfer-Encoding", "chunked", 411),
        ):
            connection = http.client.HTTPConnection("127.0.0.1", server.port)
            connection.request("POST", f"/decide?token={server.token}", headers={header: value})
            assert connection.getresponse().status == status
            connection.close()
        before = contents(out)
        for edit in (
            {"action": "turn", "right": [1, 0, 0], "front": [0, 1, 0]},
            {"action": "name", "name": "x"},
        ):
            assert server.ask("/change", server.about("a") | {"edit": edit})[0] == 409
        assert server.ask("/change", server.about("a") | {"edit": {"action": "nothing"}})[0] == 400
        assert contents(out) == before


def test_a_slice_has_the_scans_own_voxels(balls):
    with served(balls[1]) as server:
        header, _, body = server.ask("/cut", server.about("a") | {"plane": PLANE})[1].partition(b"\n")
    about = json.loads(header)
    _, mask = np.frombuffer(body, np.uint8).reshape(2, about["height"], about["width"])
    assert about["box"][2:] == pytest.approx(GRID.extent_mm[:2], abs=0.2)
    across, down = (
        (np.arange(n) + 0.5) * size * about["width"] / about["box"][2] for n, size in ((30, 1), (26, 1.25))
    )
    assert np.array_equal(mask.T[np.ix_(across.astype(int), down.astype(int))], ball(6)[..., 10])


def test_her_own_file_of_decisions_keeps_its_form(balls):
    _, out = balls
    (out / "decisions.csv").write_text("My list\nWho;Case;Verdict\nJo;B;Rejected\nJo;gone;\n")
    with served(out) as server:
        assert decide(server, "a", decision=["", "accept"], note=["", "=1+1; é"])[0] == 200
        assert decide(server, "b", note=["", "two"])[0] == 200
        assert decide(server, "b", decision=["", "accept"])[0] == 409
        assert [scan["note"] for scan in server.ask("/changes")[1]["scans"]] == ["=1+1; é", "two", ""]
        server.process.send_signal(signal.SIGINT)
        assert server.end() == 0
    lines = ["My list", "Who;Case;Verdict;note", "Jo;B;reject;two", "Jo;gone;;", ';a;accept;"\'=1+1; é"']
    assert (out / "decisions.csv").read_text("utf-8-sig").splitlines() == lines
    assert [row["decision"] for row in rows(out).values()] == ["accept", "reject", ""]


def test_a_connection_that_stays_open_does_not_keep_it_running(balls, capfd):
    with served(balls[1]) as server, closing(http.client.HTTPConnection("127.0.0.1", server.port)) as stalled:
        stalled.request("POST", f"/decide?token={server.token}", headers={"Content-Length": "9"})
        assert decide(server, "a", decision=["", "accept"])[0] == 200
        server.process.send_signal(signal.SIGINT)
        assert server.end() == 0
    assert rows(balls[1])["a"]["decision"] == "accept"
    (printed,) = capfd.readouterr().err.splitlines()
    assert printed.startswith("Open that address")


def test_a_kill_straight_after_saving_loses_nothing(balls):
    _, out = balls
    with served(out) as server:
        assert dab(server, "a")[0] == decide(server, "a", decision=["", "accept"])[0] == 200
        server.kill()
    with served(out) as server:
        server.ask("/changes")
        row = rows(out)["a"]
    assert (row["decision"], float(row["volume_ml"])) == ("accept", pytest.approx(ml(ball(6)) + 0.002))


def test_a_run_and_an_editor_share_the_folder_with_it(balls):
    scans, out = balls
    with served(out) as server:
        stale = server.about("b")
        assert dab(server, "a")[0] == 200
        eventually(lambda: rows(out)["a"]["origin"] == "corrected")
        with WorkFolder(out).locked():
            status, answer = decide(server, "c", decision=["", "accept"])
        assert status == 409 and "another command is writing" in answer["message"]
        sonofetal.save(ball_scan(7), scans / "d.nii")
        run_balls(scans, out, radius=5)
        volumes = [float(scan["cells"]["volume_ml"]) for scan in server.ask("/changes")[1]["scans"]]
        assert volumes == pytest.approx([ml(ball(6)) + 0.002, *[ml(ball(5))] * 3])
        assert "changed in another tab or program" in dab(server, "b", about=stale)[1]["message"]
        draw(out / "c/mask.nii.gz", ball(7))
        assert dab(server, "c")[0] == 409, "she has not seen the mask that was saved meanwhile"
        assert dab(server, "c")[0] == 200
        assert sonofetal.load(out / "c/mask.nii.gz").array.sum() == ball(7).sum() + 1


def test_a_refused_scan_that_is_run_again_at_another_voxel_size_is_drawn_on_at_that(balls, tmp_path):
    scans, out = balls[0], tmp_path / "labelled"
    sonofetal.label(scans, out)
    with served(out) as server:
        stale = server.about("a")
        assert server.ask("/scene", case="a")[0] == 200
        sonofetal.label(scans, out, spacing_mm=2)
        assert dab(server, "a", (14, 12, 10), about=stale)[0] == 409
        assert server.about("a") != stale
        corners = np.array(server.ask("/scene", case="a")[1]["corners"])
    assert np.linalg.norm(corners[0] - corners[-1]) == pytest.approx(2 * np.linalg.norm(GRID.shape))


def test_moving_one_plane_keeps_another_that_she_typed(brains):
    case = brains / "sim901-00000"
    planes = json.loads((case / "result.json").read_text())["planes"]
    (case / "corrections").mkdir()
    (case / "corrections/planes.json").write_text(json.dumps({"Mid-sagittal": planes["midsagittal"]}))
    with served(brains) as server:
        coronal = server.ask("/scene", case=case.name)[1]["planes"]["coronal"]
        edit = {"action": "plane", "name": "coronal", "plane": {name: coronal[name] for name in PLANE}}
        assert server.ask("/change", server.about(case.name) | {"edit": edit})[0] == 200
    kept = json.loads((case / "corrections/planes.json").read_text())
    assert kept.keys() == {"midsagittal", "coronal"}
    for name, equation in kept.items():
        sign = np.sign(np.dot(equation[:3], planes[name][:3]))  # Either names the same plane.
        assert sign * np.array(equation) == pytest.approx(planes[name], abs=1e-3)


@pytest.mark.usefixtures("no_bytecode")
def test_a_disk_that_takes_no_more_changes_nothing(balls):
    _, out = balls
    with served(out) as server:
        assert decide(server, "a", decision=["", "accept"])[0] == 200
        eventually(
            lambda: rows(out)["a"]["decision"] == "accept" and not server.ask("/changes")[1]["problem"]
        )
        before = contents(out)
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        for limit in (1500, 20):
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (limit, most))
            status, answer = dab(server, "a")
            assert status == 507 and "free space" in answer["message"]
        assert decide(server, "b", decision=["", "accept"])[0] == 507
        assert contents(out) == before
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (most, most))
        assert dab(server, "b")[0] == 200
        eventually(lambda: rows(out)["b"]["origin"] == "corrected")


def test_a_wrong_call_gets_one_message(balls, tmp_path, cli):
    scans, out = balls
    assert "holds no results" in cli("review", scans)[1]
    sonofetal.convert(scans, tmp_path / "converted")
    assert "nothing to review" in cli("review", tmp_path / "converted")[1]
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UsageError, match="is taken"):
        sonofetal.review(out, port=taken.getsockname()[1])


@pytest.mark.parametrize("seed", range(10))
def test_a_brush_takes_the_voxels_under_it_in_any_plane(seed):
    rng = np.random.default_rng(seed)
    linear = transforms.random_rotation(rng) * rng.uniform(0.5, 1.2, 3)
    grid = Grid.centred((40, 40, 40), 1).moved(transforms.affine(linear, rng.normal(0, 30, 3)))
    right, down, normal = transforms.random_rotation(rng)
    plane = {"origin": grid.centre_mm, "right": right, "down": down}
    ends = [grid.centre_mm - 3 * right, grid.centre_mm + 3 * right]
    painted = np.zeros(grid.shape, bool)
    painted[voxels_of(Mark(plane=plane, points=ends, radius_mm=4, is_inside=True), grid)] = True
    x, y, z = ((grid.to_world(np.argwhere(painted)) - grid.centre_mm) @ np.stack([right, down, normal], 1)).T
    assert np.hypot(np.maximum(abs(x) - 3, 0), y).max() < 4 + grid.spacing_mm.max()
    assert abs(z).max() <= abs(normal @ linear).sum() / 2 + 1e-6
    under = grid.centre_mm + rng.uniform(-1, 1, (500, 2)) * (4, 3) @ np.stack([right, down])
    assert painted[tuple(grid.to_index(under).round().astype(int).T)].mean() > 0.97


@pytest.mark.parametrize("seed", range(10))
def test_a_frame_is_brought_onto_a_plane_the_short_way(seed):
    rng = np.random.default_rng(seed)
    frame = transforms.affine(transforms.random_rotation(rng), rng.normal(0, 30, 3))
    equation = rng.normal(0, 5, 4)
    moved = transforms.onto_plane(frame, equation)
    assert transforms.is_rigid(moved) and equation @ moved[:, [0, 1, 3]] == pytest.approx([0] * 3, abs=1e-9)
    between = np.degrees(np.arccos(abs(frame[:3, 2] @ equation[:3]) / np.linalg.norm(equation[:3])))
    assert transforms.angle_deg(frame, moved) == pytest.approx(between)
