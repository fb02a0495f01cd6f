"""What every command that runs over many scans promises; `convert` is the quickest to show it."""

import shutil

import pytest

import sonofetal
from sonofetal import Volume, load, save


@pytest.fixture
def scans(tmp_path, oblique):
    for name in ("a.nii.gz", "b.nrrd"):
        save(oblique, tmp_path / "in" / name)
    return tmp_path / "in"


def test_one_bad_file_costs_one_row(scans, tmp_path, cli, table):
    (scans / "bad.nii").write_text("no scan")
    code, printed = cli("convert", scans, "-o", tmp_path / "out")
    assert code == 1
    assert "bad.nii" in printed
    rows = table(tmp_path / "out/results.csv")
    assert [(row["case"], row["status"], row["size"]) for row in rows] == [
        ("a", "ok", "16x12x9"),
        ("b", "ok", "16x12x9"),
        ("bad", "refused", ""),
    ]


def test_two_workers_give_the_same_table(scans, tmp_path):
    for workers in (1, 2):
        sonofetal.convert(scans, tmp_path / str(workers), workers=workers)
    assert (tmp_path / "1/results.csv").read_text() == (tmp_path / "2/results.csv").read_text()


def test_a_second_run_redoes_only_what_changed(scans, tmp_path, oblique):
    out = tmp_path / "out"
    sonofetal.convert(scans, out)
    stamp = (out / "a/volume.nii.gz").stat().st_mtime_ns
    (out / "b/my notes.txt").write_text("keep")
    save(Volume(oblique.array // 2, oblique.grid), scans / "b.nrrd")
    sonofetal.convert(scans, out)
    assert (out / "a/volume.nii.gz").stat().st_mtime_ns == stamp
    assert load(out / "b/volume.nii.gz").array.max() < 128
    assert (out / "b/my notes.txt").exists()


def test_earlier_results_and_inputs_are_never_replaced(scans, tmp_path, cli, table):
    shutil.copytree(scans, scans / "a")
    assert cli("convert", scans / "a.nii.gz", "-o", scans)[0] == 0
    assert cli("convert", scans / "a/a.nii.gz", "-o", scans)[0] == 0
    assert [(row["case"], row["source"]) for row in table(scans / "results.csv")] == [
        ("a_2", "a.nii.gz"),
        ("a_3", "a/a.nii.gz"),
    ]
    code, printed = cli("brain", scans / "b.nrrd", "-o", scans)
    assert code == 2
    assert "results of `sonofetal convert`" in printed
    (tmp_path / "results.csv").write_text("mine")
    assert cli("convert", scans, "-o", tmp_path)[0] == 2
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_names_stay_text(tmp_path, cli, table):
    for name in ("=1+2", "<script>é"):
        (tmp_path / f"{name}.nii").write_text("no scan")
    cli("brain", *tmp_path.iterdir(), "-o", tmp_path / "out")
    assert {row["case"] for row in table(tmp_path / "out/results.csv")} == {"'=1+2", "<script>é"}
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;é" in page
    assert "<script>" not in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("brain", "missing.nii"), "no such file"),
        (("brain", "{}", "--spacing", "big"), "--spacing"),
        (("brain", "{}", "--voxel", "0"), "aligned voxel"),
        (("placenta", "{}"), "two choices"),
        (("train", "brain", "{}"), "not a dataset"),
        (("simulate", "brain", "-n", "0"), "-n must"),
    ],
)
def test_a_wrong_call_gets_one_message_and_code_2(scans, tmp_path, cli, arguments, message):
    code, printed = cli(*(part.format(scans) for part in arguments), "-o", tmp_path / "out")
    assert code == 2
    assert message in printed
