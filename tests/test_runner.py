"""What every command that runs over many scans promises; `convert` is the quickest to show it."""

import pytest

import sonofetal
from sonofetal import UsageError, Volume, load, save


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


def test_earlier_results_and_inputs_are_never_replaced(scans, tmp_path, cli, table, oblique):
    save(Volume(oblique.array // 2, oblique.grid), scans / "a/a.nii.gz")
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


def test_an_edited_table_or_mask_is_never_lost(scans, tmp_path, cli, oblique):
    out = tmp_path / "out"
    sonofetal.convert(scans, out)
    (out / "a/volume.nii.gz").write_text("my correction")
    sonofetal.convert(scans, out, spacing_mm=0.7)
    assert (out / "a/edited1-volume.nii.gz").read_text() == "my correction"
    assert not list((out / "b").glob("edited*"))
    edited = (out / "results.csv").read_text().replace("review", "fine")
    (out / "results.csv").write_text(edited)
    assert "was edited" in cli("convert", scans, "-o", out)[1]
    assert (out / "results.csv").read_text() == edited


def test_a_manifests_columns_pass_through_and_change_without_a_redo(scans, tmp_path, table):
    out, manifest = tmp_path / "out", scans / "list.csv"
    manifest.write_text(
        "Study 4\nFile;WOMAN;Scan Site;status;Score\na.nii.gz;w1;Zoë;=1+2;-1,5\n\nb.nrrd;w2\n", "utf-8-sig"
    )
    sonofetal.convert(manifest, out, keep=["woman", "scan site", "status", "score"])
    first, second = table(out / "results.csv")
    assert list(first.items())[-4:] == [
        ("woman", "w1"),
        ("Scan Site", "Zoë"),
        ("manifest_status", "'=1+2"),
        ("Score", "-1,5"),
    ]
    assert (second["status"], second["woman"], second["Score"]) == ("ok", "w2", "")
    stamp = (out / "a/volume.nii.gz").stat().st_mtime_ns
    manifest.write_text("file,woman\na.nii.gz,w9\n")
    sonofetal.convert(manifest, out, keep=["woman"])
    assert [row["woman"] for row in table(out / "results.csv")] == ["w9", "w2"]
    assert (out / "a/volume.nii.gz").stat().st_mtime_ns == stamp


def test_two_commands_cannot_write_into_one_folder_at_once(scans, tmp_path):
    def second_command(*progress):
        with pytest.raises(UsageError, match="another command"):
            sonofetal.convert(scans, tmp_path / "out")
        tries.append(progress)

    tries = []
    sonofetal.convert(scans / "a.nii.gz", tmp_path / "out", progress=second_command)
    assert tries


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("brain", "missing.nii"), "no such file"),
        (("brain", "{}", "--spacing", "big"), "--spacing"),
        (("brain", "{}", "--voxel", "0"), "aligned voxel"),
        (("brain", "{}", "--age", "24+9"), "weeks+days"),
        (("head", "{}", "--pixel-size", "0"), "a pixel must"),
        (("template", "{}"), "holds no brain"),
        (("train", "brain", "{}", "--variant", "E"), "--method slices"),
        (("placenta", "{}"), "two choices"),
        (("train", "brain", "{}"), "not a dataset"),
        (("simulate", "brain", "-n", "0"), "-n must"),
    ],
)
def test_a_wrong_call_gets_one_message_and_code_2(scans, tmp_path, cli, arguments, message):
    code, printed = cli(*(part.format(scans) for part in arguments), "-o", tmp_path / "out")
    assert code == 2
    assert message in printed
