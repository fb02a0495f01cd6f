"""Scan sheets as people keep them: which column is which, ages from dates, and what stays private."""

import csv
import datetime as dt
import json
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pytest
import xlwt
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow
from odf.text import P
from phantoms import PIXEL_MM, head_image
from PIL import Image
from studies import GRID, ball, ball_scan, contents, rows, run_balls

import sonofetal
from sonofetal import UsageError, Volume
from sonofetal.datasets.labelled import find_dataset, identified
from sonofetal.progress import silent
from sonofetal.sheets.columns import SheetOptions
from sonofetal.sheets.manifest import read_manifest
from sonofetal.sheets.pixel_sizes import pixel_sizes
from sonofetal.sheets.roles import FOR_HEADS

FORMATS = [".csv", ".xlsx", ".xls", ".ods"]
SCANNED = dt.date(2024, 6, 20)
LMP = SCANNED - dt.timedelta(171)


def write(path, *table):
    """Numbers and dates keep their types in a workbook."""
    if path.suffix == ".csv":
        with path.open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream).writerows(table)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in table:
            book.active.append(row)
        book.save(path)
    elif path.suffix == ".xls":
        book = xlwt.Workbook()
        sheet = book.add_sheet("scans")
        styles = {dt.date: xlwt.easyxf(num_format_str="dd/mm/yyyy")}
        for number, row in enumerate(table):
            for column, value in enumerate(row):
                sheet.write(number, column, value, styles.get(type(value), xlwt.Style.default_style))
        book.save(path)
    else:
        write_ods(path, table)
    return path


def write_ods(path, table):
    document = OpenDocumentSpreadsheet()
    sheet = Table(name="scans")
    for row in table:
        line = TableRow()
        for value in row:
            if isinstance(value, dt.date):
                cell = TableCell(valuetype="date", datevalue=value.isoformat())
            elif isinstance(value, str):
                cell = TableCell(valuetype="string")
            else:
                cell = TableCell(valuetype="float", value=value)
            cell.addElement(P(text=str(value)))
            line.addElement(cell)
        sheet.addElement(line)
    document.spreadsheet.addElement(sheet)
    document.save(path)


def read(path, header, *cells, **columns):
    write(path, ["file", *header], *([f"{number}.png", *row] for number, row in enumerate(cells)))
    return read_manifest(path, SheetOptions.of(columns), FOR_HEADS)


def days(path, header, *cells, **columns):
    ages = [row.given.get("age_weeks") for row in read(path, header, *cells, **columns)]
    return [age and round(7 * age) for age in ages]


@pytest.fixture
def sheet(tmp_path):
    return tmp_path / "scans.csv"


@pytest.fixture
def images(tmp_path):
    """Three heads, each of the size of 21 and a half weeks."""
    for number in range(3):
        Image.fromarray(head_image(number)).save(tmp_path / f"{number}.png")
    return tmp_path


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_gives_the_same_rows(tmp_path, suffix, caplog):
    table = [
        ["Growth study"],
        [""],
        ["File name", "Subject", "Age", "LMP", "Scan date", "Pixel size (mm)", "Probe"],
        ["Zoë.png", 17, 29, LMP, SCANNED, 0.25, "RAB6"],
        ["", 18, 31, "did not attend", "", "", ""],
        ["Total", "", 60, "", "", 0.25, ""],
    ]
    (row,) = read_manifest(write(tmp_path / f"scans{suffix}", *table), use=FOR_HEADS)
    assert (row.file.name, row.study["woman"]) == ("Zoë.png", "17")
    assert row.given == {"age_weeks": pytest.approx(171 / 7), "pixel_mm": 0.25}
    assert row.passed_on == {"Subject": "17", "age": "29", "Pixel size (mm)": "0.25", "Probe": "RAB6"}
    assert "woman from 'Subject'" in caplog.messages[0]
    assert "skipped 1 with no file" in caplog.text


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        (["Gestational weeks"], ["24+3"]),
        (["EGA"], ["24w3d"]),
        (["PMA"], [24.43]),
        (["GA"], ["\uff12\uff14\uff0b\uff13"]),
        (["GA at scan (wks)", "GA at birth"], ["24+3", "39+1"]),
        (["LMP", "Scan date"], [LMP, SCANNED]),
        (["EDD", "Date of exam"], [LMP + dt.timedelta(280), SCANNED]),
        (["LMP", "Final EDD", "Date"], [LMP - dt.timedelta(9), LMP + dt.timedelta(280), SCANNED]),
        (
            ["Dating scan date", "GA at dating scan", "Scan date"],
            [SCANNED - dt.timedelta(85), "12+2", SCANNED],
        ),
        # The published median age for 58 mm is 12+2.
        (["Dating scan date", "CRL (cm)", "Scan date"], [SCANNED - dt.timedelta(85), 5.8, SCANNED]),
    ],
)
def test_the_mothers_age_is_not_taken_for_the_fetuss(sheet, header, cells):
    assert days(sheet, ["Age", *header], [29, *cells]) == [171]


def test_crown_rump_length_gives_the_published_ages(sheet):
    assert days(sheet, ["Age", "CRL"], [29, 46], [31, 70], [33, 82], [35, 110]) == [79, 92, 99, None]


def test_a_womans_earlier_scan_dates_her_later_ones(sheet):
    table = [["woman", "Scan date", "CRL", "file"], ["a", "2024-03-27", 58, ""], ["a", SCANNED, "", "0.png"]]
    later, other = read_manifest(write(sheet, *table, ["b", SCANNED, "", "1.png"]), use=FOR_HEADS)
    assert round(7 * later.given["age_weeks"]) == 171
    assert not other.given


@pytest.mark.parametrize("seed", range(20))
def test_dates_in_any_spelling(sheet, seed):
    rng = np.random.default_rng(seed)
    forms = [
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%y",
        "%Y%m%d",
        "%Y/%m/%d",
        "%d-%b-%y",
        "%B %d, %Y",
        "%m/%d/%y %I:%M %p",
    ]
    ages = rng.integers(70, 280, 30).tolist()
    starts = [dt.date(2023, 1, 1) + dt.timedelta(int(day)) for day in rng.integers(0, 700, 30)]
    first, second = rng.choice(forms, 2)
    cells = [
        [start.strftime(first), (start + dt.timedelta(age)).strftime(second)]
        for start, age in zip(starts, ages, strict=True)
    ]
    assert days(sheet, ["LMP", "Scan date"], *cells) == ages


def test_a_heading_or_a_serial_number_settles_a_date(sheet):
    assert days(sheet, ["LMP (dd/mm/yyyy)", "Scan date"], ["01/02/2024", 45463]) == [140]
    assert days(sheet, ["LMP (MM/DD/YYYY)", "Scan date"], ["01/02/2024", 45463]) == [170]


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        (["LMP", "Scan date"], [["01/02/2024", SCANNED]], "line 2, column 'LMP': '01/02/2024' is ambiguous"),
        (["LMP", "Date"], [[one, SCANNED] for one in ("13/1/2024", "1/13/2024", "1/2/2024")], "both orders"),
        (["LMP", "Scan date"], [["31/02/2024", SCANNED]], "not a date"),
        (["LMP", "Scan date"], [["2023-01-01", SCANNED]], "77 weeks"),
        (["GA", "LMP", "Scan date"], [["39+2", LMP, SCANNED]], "15 weeks apart"),
        (["GA", "EGA"], [["20", "21"]], "two columns"),
        (["Age"], [[29], [47]], "mother's age"),
        (["Booking date", "GA at dating scan"], [[LMP, "12+2"]], "two occasions"),
        (["woman", "visit", "CRL"], [["a", 1, 58], ["a", 2, 58]], "dating scan"),
        (["Subject", "Mother ID"], [["1a", "1"], ["1b", "1"]], "may be the woman"),
    ],
)
def test_what_cannot_be_placed_safely_stops_with_its_cause(sheet, header, cells, message):
    with pytest.raises(UsageError, match=message):
        read(sheet, header, *cells)


def test_dates_that_a_spreadsheet_half_converted_are_not_trusted(tmp_path):
    with pytest.raises(UsageError, match="row 3, column 'LMP': the spreadsheet may have swapped"):
        read(tmp_path / "a.xlsx", ["LMP", "Date"], ["25/01/2024", SCANNED], [dt.date(2024, 1, 2), SCANNED])


def test_the_user_names_any_column(sheet):
    assert days(sheet, ["GA", "Schwangerschaft"], ["39", "24+3"], age="schwangerschaft") == [171]
    assert days(sheet, ["GA", "Regel", "Tag"], ["39", LMP, SCANNED], lmp="Regel", scan_date="Tag") == [171]
    assert days(sheet, ["Age"], [47], age="") == [None]
    with pytest.raises(UsageError, match="no column is named 'GAA'"):
        days(sheet, ["GA"], ["20"], age="GAA")


def test_a_bare_age_that_the_heads_contradict_stops_the_run(images, sheet, cli):
    def run(*options):
        return cli("head", sheet, "-o", images / "out", "--pixel-size", PIXEL_MM, *options)

    read(sheet, ["Age"], [29], [22], [34])
    code, printed = run()
    assert code == 2
    assert printed.startswith(f"{sheet}: file from 'file', age from 'Age'.")
    assert "mother's age in years. If so, say --column age=." in printed
    assert [json.loads(path.read_text())["hc_z"] for path in images.glob("out/*/result.json")] == [None] * 3
    assert run("--column", "age=Age")[0] == 0
    assert rows(images / "out")["0"]["flags"] == "far_from_chart"
    read(sheet, ["Age"], [21], [22], [22])
    assert run()[0] == 0
    assert [row["age_weeks"] for row in rows(images / "out").values()] == ["21.0", "22.0", "22.0"]


def test_ages_with_no_head_to_bear_them_out_or_from_another_scan_stop_the_run(images, sheet):
    read(sheet, ["Age"], [29])
    with pytest.raises(UsageError, match="mother's age"):
        sonofetal.run_placenta(sheet, images / "placentas", model="starter")
    read(sheet, ["CRL"], [58])
    with pytest.raises(UsageError, match="earlier scan"):
        sonofetal.run_head(sheet, images / "out", pixel_size=PIXEL_MM)


PRIVATE = {
    "Patient name": "Zqxwife",
    "Surname": "Zqxsur",
    "MRN": "7730019",
    "Patient ID": "H5518822",
    "NHS No.": "9434765919",
    "DOB": "1990-05-17",
    "Scan date": "2024-06-20",
    "LMP": "2024-01-21",
    "Tel.": "01632960983",
    "Home address": "1 Zqx Lane",
    "Geboren": "17.05.1990",
    "Other": "zqx@example.org",
    "Hospital #": "K88-1920",
    "Ref": "55102938",
    "Comments": "Mrs Zqxsur was late",
}
PUBLIC = ["Birth weight", "GA at birth", "Scanner name", "Hospital", "Parity", "Notes", "GA by LMP", "BMI"]


def leaked(folder):
    written = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).lower()
    return [name for name, secret in PRIVATE.items() if secret.lower().encode() in written]


def test_private_columns_reach_no_output_unless_they_are_kept(images, sheet, cli):
    cells = [*PRIVATE.values(), *["21+4"] * len(PUBLIC)]
    read(sheet, [*PRIVATE, *PUBLIC], cells, cells, [*cells[:3], "H77", *cells[4:]])
    command = ("head", sheet, "-o", images / "out", "--pixel-size", PIXEL_MM)
    code, printed = cli(*command)
    assert code == 0
    assert "for privacy: " + ", ".join(map(repr, PRIVATE)) in printed
    assert leaked(images / "out") == []
    first, second, third = rows(images / "out").values()
    assert first.keys() >= set(PUBLIC)
    assert first["woman_code"] == second["woman_code"] != third["woman_code"]
    cli(*command, "--keep", "mrn")
    assert leaked(images / "out") == ["MRN"]
    cli(*command)
    assert leaked(images / "out") == []
    assert rows(images / "out")["0"] == first


def test_convert_passes_on_no_column(sheet, tmp_path):
    sonofetal.save(ball_scan(0), tmp_path / "a.nii")
    write(sheet, ["file", "woman", "Probe"], ["a.nii", "Zqxwife", "RAB6"])
    (result,) = sonofetal.convert(sheet, tmp_path / "out")
    assert result.manifest == {}
    assert leaked(tmp_path / "out") == []
    assert sonofetal.convert(sheet, tmp_path / "out", keep=["Probe"])[0].manifest == {"Probe": "RAB6"}


@pytest.fixture
def labelled(tmp_path):
    for number, seed in enumerate((0, 1, 2, 2)):
        sonofetal.save(ball_scan(seed), tmp_path / f"{number}.nii")
    sonofetal.save(Volume(ball(6), GRID), tmp_path / "label.nii")
    return tmp_path


def dataset(folder, heading, cells):
    table = [[f"{number}.nii", "label.nii", cell] for number, cell in enumerate(cells)]
    write(folder / "dataset.xlsx", ["Image", "Mask", heading], *table)
    return find_dataset(folder)


@pytest.mark.parametrize("heading", ["Patient ID", "subject", "woman_id", "PatientID", "Study ID", "Name"])
def test_a_womans_scans_are_grouped_by_her_id_and_by_content(labelled, heading):
    scans = identified(dataset(labelled, heading, ["W 17", "w\u00a017\u200b", "W18", "W19"]), silent)
    women = [scan.woman for scan in scans]
    assert women[0] == women[1] != women[2] == women[3]
    assert ("17" in women[0]) == (heading in ("subject", "woman_id", "Study ID"))


def test_a_merged_cell_is_each_rows_woman_and_an_empty_one_stops_training(labelled):
    with pytest.raises(UsageError, match="row 3: it has no woman"):
        identified(dataset(labelled, "woman", ["a", "", "b", "b"]), silent)
    book = openpyxl.load_workbook(labelled / "dataset.xlsx")
    book.active.merge_cells("C2:C3")
    book.save(labelled / "dataset.xlsx")
    assert [scan.woman for scan in find_dataset(labelled)] == ["a", "a", "b", "b"]


def test_a_results_folder_groups_women_whose_ids_it_does_not_hold(labelled, sheet):
    from sonofetal.pipelines.stored import open_dataset

    write(sheet, ["file", "MRN"], ["0.nii", "7730019"], ["2.nii", "5"])
    run_balls(sheet, labelled / "out")
    run_balls(write(sheet, ["file", "MRN"], ["1.nii", "07730019"]), labelled / "out")
    write(labelled / "out/decisions.xlsx", ["Case", "Decision"], *([case, "Accept"] for case in range(3)))
    first, second, third = (
        scan.woman for scan in open_dataset(labelled / "out", None, SheetOptions(), silent)
    )
    assert first == second != third
    assert leaked(labelled / "out") == []


def test_a_woman_is_one_woman_across_results_folders_or_they_are_refused(labelled, sheet):
    from sonofetal.pipelines.stored import open_dataset

    table = [["0.nii", "7730019"], ["1.nii", "7730019"], ["2.nii", "5"]]
    folders = [labelled / "first", labelled / "second"]
    for folder, numbers in zip(folders, ([0], [1, 2]), strict=True):
        run_balls(write(sheet, ["file", "MRN"], *(table[n] for n in numbers)), folder)
        write(folder / "decisions.csv", ["case", "decision"], *([n, "accept"] for n in numbers))
    with pytest.raises(UsageError, match=r"second: its women have codes.*all the scans"):
        open_dataset(folders, None, SheetOptions(), silent)
    run_balls(write(sheet, ["file", "MRN"], *table), folders[1])
    first, second, third = (
        scan.woman for scan in identified(open_dataset(folders, None, SheetOptions(), silent), silent)
    )
    assert first == second != third


def test_a_workbook_of_decisions_is_obeyed_and_never_changed(balls):
    scans, out = balls
    write(out / "decisions.xlsx", ["case", "decision"], ["a", "accept"])
    assert run_balls(scans, out)[0].decision == "accept"
    before = contents(out)["decisions.xlsx"]
    assert run_balls(scans, out, radius=4)[0].decision == ""
    assert run_balls(scans, out, radius=4)[0].decision == ""
    assert contents(out)["decisions.xlsx"] == before
    write(out / "decisions.xlsx", ["case", "decision"], ["b", "reject"])
    with pytest.raises(UsageError, match="Keep only the right one"):
        sonofetal.measure(out)


def test_a_site_is_the_placentas_only_if_it_names_a_wall(labelled):
    hospitals = dataset(labelled, "Site", ["Oxford", "Antwerp"])
    assert [(scan.truth().site, scan.passed_on["Site"]) for scan in hospitals] == [
        (None, "Oxford"),
        (None, "Antwerp"),
    ]
    walls = dataset(labelled, "Site", ["Anterior high", "post", "fundal"])
    assert [scan.truth().site for scan in walls] == ["anterior", "posterior", None]


def test_a_header_may_begin_as_a_comment(sheet):
    write(sheet, ["# file", "GA"], ["a.png", "24+3"])
    assert read_manifest(sheet, use=FOR_HEADS)[0].file.name == "a.png"


def test_weeks_and_days_under_one_heading(sheet):
    write(sheet, ["file", "GA", ""], ["", "weeks", "days"], ["a.png", 24, 3])
    assert read_manifest(sheet, use=FOR_HEADS)[0].given == {"age_weeks": pytest.approx(171 / 7)}


def test_paths_typed_on_another_machine_find_their_files(tmp_path):
    for name in ("W01/1.png", "W02/1.png"):
        (tmp_path / "study" / name).parent.mkdir(parents=True)
        (tmp_path / "study" / name).touch()
    cells = [r"D:\Study\W02\1.png", "w01/1.PNG", "W01/1", r"D:\other\W01\1.png"]
    listed = read_manifest(write(tmp_path / "study/scans.csv", ["file"], *([cell] for cell in cells)))
    assert [row.file.parent.name for row in listed if row.file.exists()] == ["W02", "W01", "W01"]


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("listed", "image", "size"),
    [
        ([r"D:\study\W01\1.png"], "W02/1.png", None),
        ([r"D:\study\Smith\1.png"], "Jones/1.png", None),
        ([r"D:\study\W01\visit1\1.png"], "W02/visit1/1.png", None),
        ([r"D:\study\Smith\visit1\1.png"], "study/Jones/visit1/1.png", None),
        ([r"D:\study\W01\1.png", r"D:\study\W03\1.png", r"D:\study\W02\1.png"], "W02/1.png", 0.3),
        ([r"D:\export\1.png"], "1.png", 0.1),
        ([417], "0417.png", 0.1),
    ],
)
def test_another_womans_pixel_size_is_never_taken(tmp_path, suffix, listed, image, size):
    table = write(
        tmp_path / f"sizes{suffix}", ["Image", "Pixel size"], *zip(listed, (0.1, 0.2, 0.3), strict=False)
    )
    assert pixel_sizes(table, [tmp_path / image]) == [size]


def test_the_table_is_found_among_a_workbooks_sheets(tmp_path):
    book = openpyxl.load_workbook(write(tmp_path / "a.xlsx", ["About this study"]))
    book.create_sheet("Scans").append(["file"])
    book["Scans"].append(["a.png"])
    book.save(tmp_path / "a.xlsx")
    assert read_manifest(tmp_path / "a.xlsx")[0].file.name == "a.png"
    book.copy_worksheet(book["Scans"])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(UsageError, match="'Scans' and 'Scans Copy'"):
        read_manifest(tmp_path / "a.xlsx")
    (tmp_path / "a.xlsx").write_bytes((tmp_path / "a.xlsx").read_bytes()[:900])
    with pytest.raises(UsageError, match="damaged"):
        read_manifest(tmp_path / "a.xlsx")


def with_far_cell(path):
    book = openpyxl.load_workbook(write(path, ["file"], ["a.png"]))
    book.active["XFD1048576"] = "x"
    book.save(path)


def with_far_old_cell(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("scans")
    sheet.write(0, 0, "file")
    sheet.write(65535, 255, "x")
    book.save(path)


def with_repeats(path):
    document = OpenDocumentSpreadsheet()
    sheet = Table(name="scans")
    line = TableRow(numberrowsrepeated=1_000_000)
    line.addElement(TableCell(valuetype="float", value=1, numbercolumnsrepeated=50))
    sheet.addElement(line)
    document.spreadsheet.addElement(sheet)
    document.save(path)


def with_long_text(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("scans")
    for number in range(30_000):
        sheet.write(number, 0, "x" * 30_000)
    book.save(path)


def with_large_part(path):
    write(path, ["file"], ["a.png"])
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/x.xml", "w") as part,
    ):
        for _ in range(201):
            part.write(bytes(10**6))


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.xlsx", with_far_cell),
        ("a.xls", with_far_old_cell),
        ("a.ods", with_repeats),
        ("a.xls", with_long_text),
        ("a.xlsx", with_large_part),
    ],
)
def test_a_workbook_past_the_limit_is_refused_within_a_cap_on_memory(tmp_path, name, make):
    make(tmp_path / name)
    program = """
import pathlib, resource, sys
from sonofetal.sheets.workbook import UsageError, read_workbook
resource.setrlimit(resource.RLIMIT_AS, (600_000_000,) * 2)
try:
    read_workbook(pathlib.Path(sys.argv[1]))
except UsageError as error:
    print(error)
"""
    done = subprocess.run([sys.executable, "-c", program, tmp_path / name], capture_output=True, text=True)
    assert "over the limit for a workbook of 2,000,000 cells" in done.stdout
