"""Manifests, folders and datasets."""

import csv

import numpy as np
import pytest

from sonofetal import UsageError
from sonofetal.datasets.labelled import find_dataset
from sonofetal.datasets.scan_list import find_scans
from sonofetal.sheets.manifest import read_manifest


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


@pytest.mark.parametrize("seed", range(25))
def test_a_manifest_reads_the_same_however_it_is_saved(tmp_path, seed):
    rng, path = np.random.default_rng(seed), tmp_path / "list.csv"
    rows = [["Zoë, 1; b.nii", "w1"], ['say "b".vol', "w2"]]
    header = [str(rng.choice(["file", "FILE", " File Name ", "path"])), str(rng.choice(["woman", "Woman "]))]
    above = [["Study 12, spring"], []] if rng.random() < 0.5 else []
    with path.open("w", encoding=str(rng.choice(["utf-8", "utf-8-sig"])), newline="") as stream:
        dialect = {
            "delimiter": str(rng.choice(list(",;\t"))),
            "lineterminator": str(rng.choice(["\n", "\r\n", "\r"])),
        }
        csv.writer(stream, **dialect).writerows([*above, header, rows[0], ["", ""], [], [*rows[1], ""]])
    assert [[row.file.name, row.study["woman"]] for row in read_manifest(path)] == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"name,age\na,1\n", "no column"),
        (b"file,file\na,b\n", "two columns"),
        (b"file,age\na,24,5\n", "line 2"),
        (b"file,age\n,24\n", "no scans"),
        (b"file\n", "no scans"),
        ("file\né".encode("utf-16"), r"\.xlsx.*UTF-8"),
    ],
)
def test_an_ambiguous_manifest_gets_a_message(tmp_path, content, message):
    (tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        read_manifest(tmp_path / "list.csv")


def test_case_names_are_unique_and_notes_are_skipped(tmp_path):
    touch(
        tmp_path,
        "a/scan.nii.gz",
        "b/SCAN.vol",
        "b/x.nii",
        "b/x.nrrd",
        "2024.01.05.nii",
        ".hidden",
        "notes.txt",
        "results.csv.nii",
    )
    names = [scan.case for scan in find_scans([tmp_path, tmp_path / "b/x.nii"])]
    assert names == ["2024.01.05", "results.csv_2", "a_scan", "b_SCAN", "x", "x_2"]


def test_decathlon_and_nnunet_names_pair_up(tmp_path):
    touch(
        tmp_path,
        "imagesTr/a_0000.nii.gz",
        "labelsTr/a.nii.gz",
        "imagesTr/b.vol",
        "labelsTr/b.seg.nrrd",
        "imagesTr/._b.vol",
    )
    assert [(scan.path.name, scan.label.name) for scan in find_dataset(tmp_path)] == [
        ("a_0000.nii.gz", "a.nii.gz"),
        ("b.vol", "b.seg.nrrd"),
    ]
    with pytest.raises(UsageError, match="0 labels named 'c'"):
        find_dataset(touch(tmp_path, "imagesTr/c.nii"))


def test_linked_folders_are_followed_once(tmp_path):
    touch(tmp_path, "study/a.nii", "elsewhere/b.nii")
    (tmp_path / "study/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "study")
    assert [scan.case for scan in find_scans(tmp_path / "study")] == ["a", "b"]
