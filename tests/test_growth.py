"""The charts, and the ages that are set against them."""

import pytest

from sonofetal import UsageError, growth
from sonofetal.datasets.scan_list import find_scans, with_age
from sonofetal.sheets.cells import parse_age
from sonofetal.sheets.roles import FOR_BRAINS

# INTERGROWTH-21st's published -2 SD, median and +2 SD of HC, BPD and OFD.
PUBLISHED = {
    14: (86.7, 97.9, 109.0, 26.1, 29.6, 33.1, 29.9, 33.8, 37.6),
    18: (134.1, 147.9, 161.7, 37.7, 42.0, 46.2, 46.8, 51.9, 56.9),
    22: (180.5, 196.3, 212.1, 50.0, 55.0, 59.9, 63.2, 69.2, 75.2),
    26: (223.2, 240.5, 257.8, 62.0, 67.6, 73.2, 78.0, 84.9, 91.8),
    30: (259.9, 278.4, 296.9, 72.8, 78.9, 85.1, 90.3, 98.0, 105.8),
    34: (287.9, 308.1, 328.3, 81.3, 87.9, 94.5, 99.1, 108.0, 117.0),
    40: (308.1, 333.9, 359.8, 87.1, 94.9, 102.7, 103.4, 115.8, 128.2),
}


@pytest.mark.parametrize("week", PUBLISHED)
def test_the_charts_match_the_published_table(week):
    sizes = [growth.CHARTS[name].size_mm(week, z) for name in ("hc", "bpd", "ofd") for z in (-2, 0, 2)]
    assert sizes == pytest.approx(PUBLISHED[week], abs=0.1)
    assert growth.CHARTS["hc"].z_score(PUBLISHED[week][2], week) == pytest.approx(2, abs=0.02)


@pytest.mark.parametrize(
    ("week", "centiles"),
    [
        (14, (11.85, 13.0, 14.14)),
        (21, (20.07, 21.83, 23.59)),
        (29, (31.57, 34.75, 37.94)),
        (33, (38.68, 42.94, 47.21)),
    ],
)
def test_the_cerebellums_chart_matches_its_published_centiles(week, centiles):
    sizes = [growth.CHARTS["tcd"].size_mm(week, z) for z in (-1.881, 0, 1.881)]
    assert sizes == pytest.approx(centiles, abs=0.02)


def test_the_cisterna_magnas_chart_is_of_its_logarithm_and_ends_at_36_weeks():
    chart = growth.CHARTS["cisterna_magna"]
    low, median, high = (chart.size_mm(24, z) for z in (-2, 0, 2))
    assert 2 < low < high < 10, "the textbook range"
    assert high / median == pytest.approx(median / low)
    assert chart.z_score(high, 24) == pytest.approx(2)
    assert chart.z_score(6, 36.1) is growth.CHARTS["atrium"].z_score(6, 36.1) is None


def test_age_from_hc_is_the_papers_example_and_no_chart_is_extrapolated():
    assert 7 * growth.age_from_hc(250) == pytest.approx(189.8, abs=0.05)
    assert growth.centile(-1.881) == pytest.approx(3, abs=0.01)
    assert [growth.age_from_hc(hc) for hc in (0.1, 80, 330, 1e9)] == [None] * 4
    assert [growth.CHARTS["hc"].z_score(200, week) for week in (13.99, 40.01)] == [None] * 2


@pytest.mark.parametrize(
    "text", ["24+3", " 24 + 3 ", "24w3d", "24W 3D", "24 weeks, 3 days", "24 3/7", "24+3/7", "171d", "24,4286"]
)
def test_ways_to_write_one_age(text):
    assert parse_age(text) == pytest.approx(24 + 3 / 7, abs=1e-4)


@pytest.mark.parametrize("text", ["24+7", "24.3+1", "171", "0", "-24", "24-3", "soon", "nan", ""])
def test_what_is_no_age(text):
    with pytest.raises(UsageError, match="gestational age"):
        parse_age(text)


def ages(tmp_path, header, *rows, default=None):
    lines = [f"file;{header}", *(f"{n}.nii;{row}" for n, row in enumerate(rows))]
    (tmp_path / "list.csv").write_text("\n".join(lines))
    return [
        case.given.get("age_weeks")
        for case in with_age(find_scans(tmp_path / "list.csv", use=FOR_BRAINS), default)
    ]


@pytest.mark.parametrize(
    ("header", "row", "weeks"),
    [
        ("Age", "24.3", 24.3),
        ("GA (weeks)", "24,5", 24.5),
        ("Gestational age", "24+3", 24 + 3 / 7),
        ("ga_weeks;ga_days", "24;3", 24 + 3 / 7),
        ("Weeks;Days", "24;3", 24 + 3 / 7),
        ("ga_weeks;ga_days", "24.0;3.0", 24 + 3 / 7),
        ("ga_weeks;ga_days", "2.4E+01;3.0E+00", 24 + 3 / 7),
        ("ga_weeks;ga_days", "24;171", 171 / 7),
        ("ga_weeks;ga_days", "24+3;3", 24 + 3 / 7),
        ("GA days", "171", 171 / 7),
        ("age;GA", "31;20", 20),
        ("age;GA days", "31;140", 20),
        ("age", "NA", None),
    ],
)
def test_a_manifests_age_column(tmp_path, header, row, weeks):
    assert ages(tmp_path, header, row) == [weeks and pytest.approx(weeks)]


def test_the_option_fills_in_for_an_empty_cell_and_a_bad_cell_is_named(tmp_path):
    assert ages(tmp_path, "age", "20", "", default="30") == [20, 30]
    with pytest.raises(UsageError, match=r"line 3, column 'age': '24\+8'"):
        ages(tmp_path, "age", "20", "24+8")


@pytest.mark.parametrize("row", ["24;7", "24;140", "24+1;5", "24+0;3", "24;x"])
def test_weeks_and_days_that_contradict_each_other_are_refused(tmp_path, row):
    with pytest.raises(UsageError, match="line 2"):
        ages(tmp_path, "weeks;days", row)


def test_days_written_as_decimals_are_noticed(tmp_path):
    cells = [f"{20 + n}.{n % 7}" for n in range(14)]
    with pytest.raises(UsageError, match="24 weeks and 3 days"):
        ages(tmp_path, "age", *cells)
    assert ages(tmp_path, "age_weeks", *cells)[3] == 23.3
