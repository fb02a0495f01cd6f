"""A scan is known by its content, and no file that we did not write is replaced."""

import shutil

import pytest
from phantoms import PIXEL_MM, head_image
from PIL import Image
from studies import ball, ball_scan, contents, decide, draw, ml, rows, run_balls

import sonofetal
from sonofetal import UsageError, load, save
from sonofetal.io import digests


@pytest.fixture
def reviewed(balls):
    """Case a is corrected, and b rejected."""
    _, out = balls
    draw(out / "a/mask.nii.gz", ball(4))
    decide(out, b="reject")
    sonofetal.measure(out)
    return balls


def outline(folder):
    return {case: (row["origin"], row["decision"], row["source"]) for case, row in rows(folder).items()}


def test_moving_the_results_and_the_scans_keeps_each_row(reviewed, tmp_path):
    scans, out = reviewed
    (tmp_path / "deep").mkdir()
    out = out.rename(tmp_path / "deep/out")
    draw(out / "c/mask.nii.gz", ball(3))
    assert sonofetal.measure(out)[2].volume_ml == ml(ball(3))
    run_balls(scans.rename(tmp_path / "archive"), out)
    assert outline(out) == {
        "a": ("corrected", "", "../../archive/a.nii.gz"),
        "b": ("predicted", "reject", "../../archive/b.nii.gz"),
        "c": ("corrected", "", "../../archive/c.nii.gz"),
    }


def test_corrections_and_decisions_follow_scans_that_swap_names(reviewed):
    scans, out = reviewed
    for old, new in ("ax", "ba", "xb", "cd"):
        (scans / f"{old}.nii.gz").rename(scans / f"{new}.nii.gz")
    run_balls(scans, out)
    assert outline(out) == {
        "a": ("predicted", "reject", "../scans/a.nii.gz"),
        "b": ("corrected", "", "../scans/b.nii.gz"),
        "d": ("predicted", "", "../scans/d.nii.gz"),
    }
    assert sorted(path.name for path in out.glob("[a-z]")) == ["a", "b", "d"]


def test_copies_and_converted_files_share_their_scans_row(reviewed, tmp_path, caplog):
    scans, out = reviewed
    before = outline(out)
    copies = shutil.copytree(scans, tmp_path / "copies")
    run_balls([scans, copies], out)
    assert "is a copy of" in caplog.text
    run_balls(copies, out)
    assert outline(out) == before
    save(load(scans / "a.nii.gz"), scans / "a.nrrd")
    (scans / "a.nii.gz").unlink()
    run_balls(scans, out)
    assert outline(out) == before | {"a": ("corrected", "", "../scans/a.nrrd")}


def test_copies_that_the_user_lists_apart_keep_a_row_each(tmp_path, caplog):
    for name in "ab":
        Image.fromarray(head_image()).save(tmp_path / f"{name}.png")
    (tmp_path / "sizes.csv").write_text("file,pixel size\na.png,0.25\nb.png,0.25")
    (tmp_path / "visits.csv").write_text("file,visit\na.png,1\nb.png,2")
    assert len(sonofetal.run_head(tmp_path, tmp_path / "one", pixel_size=tmp_path / "sizes.csv")) == 2
    assert len(sonofetal.run_head(tmp_path / "visits.csv", tmp_path / "two", pixel_size=0.25)) == 2
    assert caplog.text.count("is a copy of") == 2


def test_one_file_under_two_women_stops_the_run(balls):
    scans, out = balls
    shutil.copy(scans / "a.nii.gz", scans / "d.nii.gz")
    (scans / "list.csv").write_text("file,woman\na.nii.gz,W1\nd.nii.gz,W2")
    with pytest.raises(UsageError, match="another woman's"):
        run_balls(scans / "list.csv", out)


def test_unplugged_scans_keep_their_results(reviewed, tmp_path, caplog):
    scans, out = reviewed
    (tmp_path / "list.csv").write_text("file\n" + "\n".join(f"scans/{name}.nii.gz" for name in "abc"))
    before = contents(out)
    scans.rename(tmp_path / "away")
    run_balls(tmp_path / "list.csv", out, radius=7)
    assert contents(out) == before
    assert caplog.text.count("earlier result is kept") == 3


def test_a_mistyped_file_leaves_no_row_once_its_manifest_is_mended(balls):
    scans, out = balls
    (scans / "other.csv").write_text("file\nlost.nii")
    run_balls(scans / "other.csv", out)
    for name, cases in (("aa.nii.gz", ["a", "aa", "b", "c", "lost"]), ("a.nii.gz", ["a", "b", "c", "lost"])):
        (scans / "list.csv").write_text(f"file\n{name}")
        run_balls(scans / "list.csv", out)
        assert list(rows(out)) == cases


def test_a_forgotten_pixel_size_or_manifest_loses_nothing(tmp_path, cli):
    Image.fromarray(head_image()).save(tmp_path / "a.png")
    (tmp_path / "list.csv").write_text("file,woman,visit,age\na.png,W1,2,22+0")
    out = tmp_path / "out"
    assert sonofetal.run_head(tmp_path / "list.csv", out, pixel_size=PIXEL_MM)[0].hc_z is not None
    before = contents(out)
    _, printed = cli("head", tmp_path / "list.csv", "-o", out)
    assert "earlier result is kept" in printed
    assert "--pixel-size" in printed
    cli("head", tmp_path / "a.png", "-o", out, "--pixel-size", PIXEL_MM)
    assert contents(out) == before


def test_namesakes_get_the_folder_that_tells_them_apart(tmp_path):
    for seed, woman in enumerate(("W01", "W02", "W03")):
        save(ball_scan(seed), tmp_path / woman / "visit1/IMG_1.nii.gz")
    run_balls([tmp_path / "W01", tmp_path / "W02"], tmp_path / "out")
    assert list(rows(tmp_path / "out")) == ["W01_IMG_1", "W02_IMG_1"]
    run_balls(tmp_path / "W01", tmp_path / "one")
    run_balls(tmp_path / "W03", tmp_path / "one")
    assert list(rows(tmp_path / "one")) == ["IMG_1", "W03_IMG_1"]


def test_content_is_hashed_once(balls, monkeypatch):
    scans, out = balls
    save(ball_scan(9), scans / "d.nii.gz")
    hashed = []

    def counting(path):
        hashed.append(path.name)
        return digests.sha256(path)

    monkeypatch.setattr("sonofetal.study.sources.sha256", counting)
    for _ in range(2):
        run_balls(scans, out)
    assert hashed == ["d.nii.gz"]


@pytest.mark.parametrize(
    "name", ["report.html", "evaluation.csv", "evaluation.json", "mean.nii.gz", "mean.jpg", "template.csv"]
)
def test_a_users_file_stops_the_command_that_would_replace_it(brains, heads, name):
    (brains / name).write_text("mine")
    with pytest.raises(UsageError, match=f"{name}: was edited or is not ours"):
        sonofetal.run_brain(heads, brains)
        sonofetal.evaluate(brains, heads)
        sonofetal.template(brains, brains)
    assert (brains / name).read_text() == "mine"


@pytest.mark.parametrize(("command", "name"), [("train", "forest.npz"), ("crossval", "report.html")])
def test_training_replaces_no_file_of_the_users(placentas, tmp_path, cli, command, name):
    (tmp_path / name).write_text("mine")
    code, printed = cli(command, "placenta", placentas, "-o", tmp_path)
    assert (code, (tmp_path / name).read_text()) == (2, "mine")
    assert f"{name}: is not ours" in printed
