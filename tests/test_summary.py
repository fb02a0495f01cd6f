"""`summarise`: which rows count, what it says of bad columns, and its files."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pytest
from cohorts import followed_women, write_cohort
from phantoms import PIXEL_MM, head_image
from PIL import Image
from studies import ball, ball_scan, contents, decide, draw, ml, run_balls

import sonofetal
from sonofetal import UsageError, growth, summarise
from sonofetal.datasets.scan_list import find_scans
from sonofetal.summary import files
from sonofetal.summary.references import REFERENCES

ROOT = Path(__file__).parent.parent
HC = {"hc_mm": "HC"}


@pytest.fixture
def summary_of(tmp_path, monkeypatch):
    """Of these rows, into tmp_path/paper. Drawing takes the time, so the figures are left empty."""
    monkeypatch.setattr(files, "_drawn", lambda plot: {f"figures/{plot.name}.svg": b""})

    def run(rows, decisions=None, **options):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        decide(write_cohort(tmp_path / "out", rows), **(decisions or {}))
        return summarise(tmp_path / "out", tmp_path / "paper", **options)

    return run


def pairs(cells, ours=200.0):
    return [{"hc_mm": ours + number, "sheet": {"HC": cell}} for number, cell in enumerate(cells)]


def test_only_ok_accepted_and_corrected_rows_count(summary_of):
    rows = pairs([199, 199, 199, 199, 199, 100, 100, 100, 100, "", "n/a", 0])
    rows[0] |= {"status": "review", "case": "accepted"}
    rows[1] |= {"status": "review", "origin": "corrected", "corrected": ["mask"]}
    rows[5] |= {"case": "rejected"}
    rows[6] |= {"origin": "corrected", "case": "both"}
    rows[7] |= {"status": "review", "reason": "the HC is 7 SD from the median; check the age"}
    rows[8] |= {"status": "review", "reason": "the HC is 12 SD from the median; check the age"}
    rows += [{"status": "refused", "reason": f"{name}.nii: no head was found. Look."} for name in "ab"]
    summary = summary_of(rows, {"accepted": "accept", "rejected": "reject", "both": "reject"}, reference=HC)
    found = summary["agreement"]["hc_mm"]
    reach = 1.96 * np.sqrt(2.5)
    assert [found[name] for name in ("n", "bias", "low", "high")] == pytest.approx(
        [5, 3, 3 - reach, 3 + reach]
    )
    assert (found["worst"][0]["case"], found["worst"][0]["difference"]) == ("s00004", 5)
    assert [(row["outcome"], row["scans"], row["reason"]) for row in summary["reasons"]] == [
        ("refused", 2, "no head was found"),
        ("rejected", 2, "no reason given"),
        ("not_reviewed", 2, "the HC is … SD from the median"),
        ("ok", 6, ""),
        ("accepted", 1, ""),
        ("corrected", 1, "mask"),
    ]
    assert "Of 14 scans, we analysed 8 scans of 8 women" in summary["methods"]
    assert "taken to be of a different woman" in summary["methods"]


def test_a_reference_as_people_type_it_gives_the_same(summary_of):
    clean = summary_of(pairs([199.5, 200, 203, 201, 207]), reference=HC)["agreement"]
    typed = pairs(["199,5", "200 mm", "203MM", "\uff12\uff10\uff11", "2.07e2"])
    assert summary_of(typed, reference={"HC": "manifest_hc"})["agreement"] == clean


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        ([20.1, 20.3, 20.2, 20, 20.4], {}, "5 of its 5 values seem to be in centimetres"),
        ([201, 203, 20.2, 200, 204], {}, "1 of its 5 values .* centimetres .* s00002"),
        (["20.1 cm"] * 5, {}, "is in centimetres"),
        ([55] * 5, {}, "another measure or unit"),
        ([201, 999], {}, "code for a missing value"),
        ([201, -1], {}, "'-1' of s00001 is not a positive number"),
        ([201], {"reference": {"hc_mm": "Head"}}, "no column .* 'Head'. It has 'HC'"),
        ([201], {"reference": {"placenta_ml": "HC"}}, "no measure 'placenta_ml' here. Choose from icv_ml"),
        ([201], {"by": ["Scanner"]}, "no column .* 'Scanner'"),
        (range(200, 260), {"by": "HC"}, "60 different values"),
    ],
)
def test_a_bad_column_gets_its_cause_and_no_number(summary_of, tmp_path, cells, options, cause):
    with pytest.raises(UsageError, match=cause):
        summary_of(pairs(cells), **{"reference": HC} | options)
    assert not (tmp_path / "paper").exists()


def test_a_volume_in_cubic_millimetres_is_refused(summary_of):
    with pytest.raises(UsageError, match="cubic millimetres"):
        summary_of([{"icv_ml": 80.0, "sheet": {"VOCAL": 77000}}], reference={"icv_ml": "vocal"})


@pytest.mark.parametrize("women", ["abcd", "aaabbb"])
def test_too_few_pairs_or_women_get_no_number(summary_of, women):
    rows = [{"hc_mm": 200.0 + n, "sheet": {"HC": 199, "woman": one}} for n, one in enumerate(women)]
    summary = summary_of(rows, reference=HC)
    assert summary["agreement"] == summary["repeatability"] == {}
    assert f"for hc_mm: too few pairs ({len(women)}, of {len(set(women))} women)" in summary["notes"][0]


def test_breakdowns_by_age_and_by_her_column(summary_of):
    rows = [
        {"hc_mm": 200.0 + n, "age": age, "sheet": {"HC": 200 + n - gap, "Scanner": scanner}}
        for n in range(5)
        for age, gap, scanner in ((9.9, 1, "E10"), (20, 3, "e 10."), (23.9, 5, "EPIQ"))
    ]
    rows.append({"hc_mm": 200.0, "sheet": {"HC": 190, "Scanner": "NA"}})
    groups = summary_of(rows, reference=HC, by=["scanner"])["agreement"]["hc_mm"]["groups"]
    assert [(row["group"], row["n"], row.get("bias")) for row in groups] == [
        ("8+0 to 11+6", 5, 1),
        ("20+0 to 23+6", 10, 4),
        ("(not known)", 1, None),
        ("E10", 10, 2),
        ("EPIQ", 5, 5),
        ("(empty)", 1, None),
    ]


@pytest.mark.parametrize(
    "told",
    [
        lambda visit: {"sheet": {"visit": visit}},
        lambda visit: {"age": 16 + 4 * visit},
        lambda visit: {"sheet": {"visit": "anomaly"}, "age": 16 + 4 * visit},
    ],
    ids=["by name", "by age", "by age under one name"],
)
def test_only_scans_of_one_visit_are_repeats(summary_of, told):
    rows = []
    for woman in range(5):
        for visit, hc_mm in ((1, 170.0), (1, 172.0), (2, 220.0)):
            about = told(visit)
            rows.append(about | {"hc_mm": hc_mm + woman, "sheet": about.get("sheet", {}) | {"woman": woman}})
    rows += [{"hc_mm": hc_mm, "sheet": {"woman": "undated"}} for hc_mm in (100.0, 300.0)]
    found = summary_of(rows)["repeatability"]["hc_mm"]
    assert [found[name] for name in ("n", "within_sd", "cv_pct")] == pytest.approx([5, 2**0.5, 2**0.5 / 1.73])


def test_growth_does_not_pass_for_error_where_nothing_tells_the_visit(summary_of):
    def rows(*hcs_mm):
        return [{"hc_mm": hc + woman, "sheet": {"woman": woman}} for woman in range(5) for hc in hcs_mm]

    assert summary_of(rows(170.0, 172.0))["repeatability"]["hc_mm"]["n"] == 5
    summary = summary_of(rows(170.0, 220.0))
    assert not summary["repeatability"] and "several visits" in summary["notes"][0]


def test_a_visit_is_its_median_or_its_best_scan(summary_of, table, tmp_path):
    def scan(age, hc_mm, quality, **more):
        return {"sheet": {"woman": "W01"}, "age": age, "hc_mm": hc_mm, "quality": quality, **more}

    rows = [
        scan(24, 220.0, 0.5),
        scan(20, 170.0, 0.5, tcd_mm=20.0),
        scan(20, 171.0, 0.6),
        scan(20, 176.0, 0.9),
    ]
    for per_visit, first_mm in (("median", 171), ("best", 176)):
        summary_of(rows, per_visit=per_visit)
        visits = table(tmp_path / "paper/tables/visits.csv")
        assert [(row["woman"], row["visit"], float(row["hc_mm"]), row["tcd_mm"]) for row in visits] == [
            ("W01", "1", first_mm, "20.0"),
            ("W01", "2", 220, ""),
        ]
        (velocity,) = table(tmp_path / "paper/tables/velocities.csv")
        assert float(velocity["per_week"]) == (220 - first_mm) / 4


def test_z_scores_and_centiles_of_a_large_cohort(summary_of):
    rows = followed_women(130)
    summary = summary_of(rows, reference={"hc_mm": "HC (mm)"})
    repeats = summary["repeatability"]["hc_mm"]
    assert (repeats["within_sd"], repeats["reference"]["within_sd"]) == pytest.approx((1.5, 3), rel=0.1)
    assert summary["z_scores"]["hc_mm"]["verdict"] == "no clear departure"
    assert summary["velocity"]["hc_mm"]["per_week"] == pytest.approx(
        growth.hc_mm(26.5) - growth.hc_mm(25.5), rel=0.03
    )
    assert list(summary["centiles"]) == ["icv_ml"]
    (week,) = (row for row in summary["centiles"]["icv_ml"]["by_week"] if row["age_weeks"] == 30)
    assert (week["p50"], week["p97"]) == pytest.approx((241.3, 241.3 * np.exp(0.188)), rel=0.04)
    shifted = summary_of([row | {"hc_z": 2 * row["hc_z"] + 1} for row in rows[:200]])
    assert shifted["z_scores"]["hc_mm"]["verdict"] == "mean over 0, SD over 1" and not shifted["centiles"]


def test_the_files(tmp_path, browsers, cli, table):
    names = ["=1+1", "<script>alert(1)<script>", "007", "@é $x^", "<r>&<r>"]
    rows = followed_women(5)
    for row, name in zip(rows, names, strict=False):
        row |= {"case": name, "sheet": row["sheet"] | {"Scanner": "<r>=HYPERLINK(1)&</r>", "HC (mm)": 150}}
    out, paper = write_cohort(tmp_path / "out", rows), tmp_path / "paper"
    before = contents(out)
    code, printed = cli("summarise", out, "-o", paper, "--reference", "hc_mm=HC (mm)", "--by", "scanner")
    assert code == 0 and "20 of 20 scans are used" in printed and contents(out) == before
    book = openpyxl.load_workbook(paper / "summary.xlsx")
    assert sorted(book.sheetnames) == sorted(path.stem for path in paper.glob("tables/*.csv"))
    assert {cell.value for cell in book["scans"]["A"] if cell.data_type == "s"} >= set(names)
    assert "<r>=HYPERLINK(1)&</r>" in [cell.value.strip() for cell in book["agreement_by_group"]["D"]]
    summary = json.loads((paper / "summary.json").read_text())
    assert dict(zip(*book["agreement"].values, strict=True))["icc"] == summary["agreement"]["hc_mm"]["icc"]
    assert "'=1+1" in [row["case"] for row in table(paper / "tables/scans.csv")]
    for path in paper.glob("figures/*.png"):
        with Image.open(path) as picture:
            assert picture.info["dpi"] == pytest.approx((300, 300), abs=0.01) and picture.width == 1050
        ElementTree.parse(path.with_suffix(".svg"))
    Image.new("L", (9, 9)).save(tmp_path / "scan.png")
    assert [scan.case for scan in find_scans(tmp_path, volumes=False)] == ["scan"]
    assert "(Bland and Altman 1986)" in (paper / "methods.txt").read_text()
    assert "@article{bland1986," in (paper / "references.bib").read_text()
    page = browsers("chromium").new_page()
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((paper / "summary.html").as_uri())
    assert {url[:5] for url in asked} <= {"file:", "data:"} and page.locator("script").count() == 0
    assert set(names[:4]) <= set(page.locator("td").all_text_contents())
    assert page.evaluate("[...document.images].filter((image) => image.naturalWidth).length") == 10
    links = page.evaluate("[...document.links].map((link) => link.getAttribute('href'))")
    assert all((paper / link).is_file() for link in links if link[0] != "#")


def test_a_second_summary_leaves_nothing_stale_and_nothing_of_hers_is_lost(summary_of, tmp_path):
    rows = pairs([199, 200, 203, 201, 207])
    summary_of(rows, reference=HC)
    paper = tmp_path / "paper"
    (paper / "tables/agreement_worst.csv").write_text("hers")
    summary_of(rows)
    assert [path.name for path in paper.glob("*/agreement*")] == ["agreement_worst.csv"]
    before = contents(paper)
    with pytest.raises(UsageError, match=r"agreement_worst\.csv: was edited"):
        summary_of(rows, reference=HC)
    assert contents(paper) == before
    with pytest.raises(UsageError, match="a folder of its own"):
        summarise(tmp_path / "out", tmp_path / "out")
    (tmp_path / "out/results.csv").unlink()
    assert "may be unfinished" in summarise(tmp_path / "out", paper)["notes"][0]


def test_predictions_are_compared_with_corrections(tmp_path, summary_of):
    for seed in range(7):
        sonofetal.save(ball_scan(seed), tmp_path / f"scans/{seed}.nii")
    out = tmp_path / "balls"
    run_balls(tmp_path / "scans", out)
    radii = (4, 5, 7, 8, 9)
    for case, radius in enumerate((*radii, 3)):
        draw(out / f"{case}/mask.nii.gz", ball(radius))
    sonofetal.measure(out)
    (tmp_path / "scans/5.nii").unlink()
    summary = summarise(out, tmp_path / "paper")
    found = summary["corrections"]["volume_ml"]
    assert (found["n"], found["bias"]) == pytest.approx(
        (5, np.mean([ml(ball(6)) - ml(ball(r)) for r in radii]))
    )
    assert found["worst"][0]["case"] == "4" and "1 corrected scan, such as 5" in summary["notes"][1]
    shutil.rmtree(tmp_path / "scans")
    assert summarise(out, tmp_path / "paper") == summary


def test_from_a_sheet_with_private_columns(tmp_path, summary_of):
    lines = ["File;Patient ID;Scan date;LMP;pixel size;Sonographer's HC"]
    for number in range(10):
        Image.fromarray(head_image(number)).save(tmp_path / f"{number}.png")
        size = PIXEL_MM * (1 + number / 100)
        lines.append(f"{number}.png;H55188{number // 2};20/06/2024;14/01/2024;{size};{190 + number},5")
    (tmp_path / "scans.csv").write_text("\n".join(lines))
    results = sonofetal.run_head(tmp_path / "scans.csv", tmp_path / "heads", workers=1)
    decide(tmp_path / "heads", **dict.fromkeys("0123456789", "accept"))
    summary = summarise(tmp_path / "heads", tmp_path / "paper", reference={"hc_mm": "sonographers hc"})
    hcs = np.array([result.hc_mm for result in results])
    assert summary["agreement"]["hc_mm"]["bias"] == pytest.approx(hcs.mean() - 195)
    assert summary["repeatability"]["hc_mm"]["within_sd"] ** 2 == pytest.approx(
        np.mean(np.diff(hcs)[::2] ** 2) / 2, rel=1e-5
    )
    assert results[0].model_sha256[:12] in summary["methods"]
    written = b"".join(contents(tmp_path / "paper").values()).lower()
    assert b"h55188" not in written and b"06/2024" not in written and b"2024-06" not in written
    assert results[0].manifest["woman_code"].encode() in written


@pytest.mark.parametrize("stored", ["format-1/results", "format-1/edited", "format-2/edited"])
def test_stored_results_are_summarised(tmp_path, summary_of, stored):
    shutil.copytree(ROOT / "tests/stored", tmp_path / "stored")
    summary = summarise(tmp_path / "stored" / stored, tmp_path / "paper")
    assert summary["counts"]["scans"] == len(list((tmp_path / "stored" / stored).glob("*/result.json"))) > 0
    assert "measured with sonofetal, version 0." in summary["methods"]


def test_the_manual_has_every_reference_and_the_citation_file_this_version():
    manual = (ROOT / "docs/papers.md").read_text()
    citation = (ROOT / "CITATION.cff").read_text()
    assert all(reference.text in manual for reference in REFERENCES.values())
    assert all(REFERENCES[key].doi in citation for key in ("namburete2018", "oguz2018"))
    assert f"\nversion: {sonofetal.__version__}\n" in citation
