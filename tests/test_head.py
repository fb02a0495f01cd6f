"""Biometry on 2D images."""

import json

import numpy as np
import pytest
from phantoms import BPD_MM, HC_MM, OFD_MM, PIXEL_MM, head_image
from PIL import Image, ImageDraw, ImageFont
from pydicom import Dataset, FileMetaDataset, uid
from scanner_files import SECRETS

import sonofetal
from sonofetal import GeometryError, Grid, ScanError, UsageError, Volume, measure_head
from sonofetal.geometry.ellipse import Ellipse
from sonofetal.sheets.pixel_sizes import pixel_sizes


@pytest.fixture
def png(tmp_path):
    (tmp_path / "in").mkdir()
    Image.fromarray(head_image()).save(tmp_path / "in/head.png")
    return tmp_path / "in/head.png"


@pytest.mark.parametrize("seed", range(10))
def test_an_ellipse_comes_back_from_most_of_its_outline(seed):
    rng = np.random.default_rng(seed)
    radii, angle, centre = np.sort(rng.uniform(5, 60, 2)), rng.uniform(0, 7), rng.normal(0, 100, 2)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    steps = np.linspace(0, 2 * np.pi, 2001)
    points = np.stack([np.cos(steps), np.sin(steps)], axis=1) * radii @ turn + centre
    found = Ellipse.through(points[:1400])
    assert (*found.radii_mm, *found.centre_mm) == pytest.approx((*radii, *centre))
    assert found.circumference_mm == pytest.approx(
        np.linalg.norm(np.diff(points, axis=0), axis=1).sum(), rel=1e-5
    )
    assert found.diameter_mm(turn[1]) == pytest.approx(2 * radii[1])


def test_points_on_a_line_are_no_ellipse():
    with pytest.raises(GeometryError):
        Ellipse.through(np.outer(np.arange(9.0), (1, 2)))


def test_a_phantom_is_measured_outer_to_outer_however_it_is_saved(png):
    picture = Image.open(png)
    copies = {
        "same.png": (picture, PIXEL_MM),
        "colour.jpg": (picture.convert("RGB"), PIXEL_MM),
        "deep.png": (Image.fromarray(np.asarray(picture).astype(np.uint16) * 200), PIXEL_MM),
        "turned.bmp": (picture.transpose(Image.Transpose.ROTATE_90), PIXEL_MM),
        "large.tif": (picture.resize((1320, 990)), PIXEL_MM / 3),
        "small.png": (picture.reduce(2), PIXEL_MM * 2),
    }
    for name, (copy, pixel_mm) in copies.items():
        copy.save(png.with_name(name))
        head = measure_head(png.with_name(name), pixel_mm=pixel_mm)
        assert head.status == "ok"
        assert head.hc_mm == pytest.approx(HC_MM, rel=0.012)
        assert (head.bpd_mm, head.ofd_mm) == pytest.approx((BPD_MM, OFD_MM), abs=1)


def test_dicom_gives_its_own_pixel_size_and_keeps_its_patient(tmp_path, table):
    dataset, region = Dataset(), Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.PatientName = uid.UltrasoundImageStorage, SECRETS[0]
    pixels = head_image()[::2, :, None].repeat(3, axis=2)
    pixels[:8, :40] = (255, 200, 0)
    dataset.set_pixel_data(pixels, "RGB", 8)
    region.RegionSpatialFormat, region.PhysicalUnitsXDirection, region.PhysicalUnitsYDirection = 1, 3, 3
    region.PhysicalDeltaX, region.PhysicalDeltaY = PIXEL_MM / 10, PIXEL_MM / 5
    dataset.SequenceOfUltrasoundRegions = [region]
    dataset.save_as(tmp_path / "IM1", enforce_file_format=True)
    (result,) = sonofetal.run_head(tmp_path / "IM1", tmp_path / "out")
    assert result.hc_mm == pytest.approx(HC_MM, rel=0.012)
    assert not any(
        SECRETS[0].encode() in path.read_bytes() for path in (tmp_path / "out").rglob("*.*") if path.is_file()
    )
    assert measure_head(tmp_path / "IM1", pixel_mm=0.1).flags == ("pixel_size_conflict",)


@pytest.mark.parametrize("seed", range(10))
def test_noise_holds_no_skull(seed):
    noise = np.random.default_rng(seed).random((300, 200, 1))
    with pytest.raises(ScanError, match="no fetal skull"):
        measure_head(Volume(noise, Grid.centred(noise.shape, 0.3)))


def test_what_cannot_be_measured_is_refused_or_doubted(png):
    with pytest.raises(ScanError, match=r"head\.png: its pixel size"):
        measure_head(png)
    assert measure_head(png, pixel_mm=2.5).flags == ("implausible_hc",)
    noise = np.random.default_rng(0).integers(0, 255, (200, 300), dtype=np.uint8)
    for array, message in ((noise, "no fetal skull"), (noise * 0, "blank"), (noise[:5], "pixels")):
        Image.fromarray(array).save(png)
        with pytest.raises(ScanError, match=message):
            measure_head(png, pixel_mm=0.2)
    png.write_bytes(png.read_bytes()[:200])
    with pytest.raises(ScanError, match="truncated"):
        measure_head(png, pixel_mm=0.2)
    Image.new("1", (9000, 9000)).save(png)
    with pytest.raises(ScanError, match="limit"):
        measure_head(png, pixel_mm=0.2)


def test_scores_need_a_given_age_within_the_chart(png, tmp_path, cli, table):
    def row(*options):
        assert cli("head", png, "-o", tmp_path / "out", "--pixel-size", "0,25", *options)[0] == 0
        return table(tmp_path / "out/results.csv")[0]

    dated = row("--age", "22+0")
    # At 22 weeks the published median HC is 196.3 mm, and +2 SD is 212.1.
    assert float(dated["hc_z"]) == pytest.approx((float(dated["hc_mm"]) - 196.3) / 7.9, abs=0.03)
    assert 5 < float(dated["hc_centile"]) < 35
    undated = row()
    assert (undated["hc_z"], undated["age_source"]) == ("", "HC")
    assert float(undated["age_weeks"]) == pytest.approx(21.4, abs=0.4)
    assert (row("--age", "41")["hc_z"], row("--age", "41")["flags"]) == ("", "age_outside_chart")
    assert row("--age", "30")["status"] == "review"


def test_screen_text_cannot_be_seen_in_the_report(png, tmp_path):
    picture = Image.open(png)
    for place in ((5, 5), (20, 240), (160, 130), (170, 200)):
        ImageDraw.Draw(picture).text(place, "ZQXWIFE 1987", 255, ImageFont.load_default(13))
    picture.save(png.with_name("named.png"))
    sonofetal.run_head(png.parent, tmp_path / "out", pixel_size=PIXEL_MM)
    plain, named = (
        np.asarray(Image.open(tmp_path / "out" / case / "slices.jpg").convert("L"), float)
        for case in ("head", "named")
    )
    assert named[:90, :90].max() < 5
    assert named[150:300, 130:320].max() < plain[150:300, 130:320].max() + 25
    ends = np.array(json.loads((tmp_path / "out/head/result.json").read_text())["ofd_ends_px"])
    assert ends.mean(axis=0) == pytest.approx((215, 170), abs=3)


@pytest.mark.parametrize(
    "text",
    [
        "filename,pixel size(mm),head circumference (mm)\nx.png,0.1,44\ny.png,0.2,50\n",
        "Sizes\n\nFile Name;Pixel Size (mm)\nY.PNG;0,2\n;\nX.PNG;0,1\n",
        "file,pixel size (cm)\nx.png,0.01\ny.png,0.02\n",
        "image\tpixel_size\nx\t1e-1\ny\t0.2 mm\nother\t0.3",
        "file,mm per pixel\nC:\\study\\a\\x.png,0.1\nb/y.png,0.2\nb/y.png,0.2\n",
    ],
)
def test_a_table_of_pixel_sizes_as_people_save_it(tmp_path, text):
    (tmp_path / "sizes.csv").write_text(text)
    images = [tmp_path / name for name in ("a/x.png", "b/y.png", "b/z.png")]
    assert pixel_sizes(tmp_path / "sizes.csv", images) == [0.1, 0.2, None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,pixel size\nx.png,0.1\n", "several images"),
        ("file,pixel size\na/x.png,0.1\na/x.png,0.2\n", "two pixel sizes"),
        ("file,depth (cm)\na/x.png,0.01\n", "no column"),
        ("file,pixel size\na/x.png,120\n", "line 2, column 'pixel size': a pixel must"),
    ],
)
def test_an_ambiguous_table_of_pixel_sizes_gets_a_message(tmp_path, text, message):
    (tmp_path / "sizes.csv").write_text(text)
    with pytest.raises(UsageError, match=message):
        pixel_sizes(tmp_path / "sizes.csv", [tmp_path / "a/x.png", tmp_path / "b/x.png"])


def measured(pixels):
    return measure_head(Volume(pixels.T[..., None], Grid.centred((*pixels.T.shape, 1), PIXEL_MM)))


@pytest.mark.parametrize("fill", [0, 40, 255])
@pytest.mark.parametrize("part", [np.s_[235:], np.s_[:, :135]], ids=["bottom", "side"])
def test_a_head_that_the_sector_cuts_off_needs_review(part, fill):
    pixels = head_image()
    pixels[part] = fill
    # A scale bar beyond the cut is no part of the lit area.
    pixels[-6:-4, 5::8] = pixels[5::8, 4:6] = 200
    assert "cut_off" in measured(pixels).flags


def test_inverted_grey_is_measured_as_the_original_is():
    head = measured(255 - head_image())
    assert (head.status, head.hc_mm) == ("ok", pytest.approx(HC_MM, rel=0.012))


@pytest.mark.parametrize("join", [np.hstack, np.vstack])
def test_two_heads_get_no_number(join):
    with pytest.raises(ScanError, match="more than one head"):
        measured(join([head_image(0), head_image(1, angle=-0.4)]))


def test_a_thumbnail_of_the_head_is_no_second_head():
    pixels = np.pad(head_image(), ((0, 0), (0, 120)))
    pixels[-83:, -110:] = Image.fromarray(head_image()).reduce(4)
    assert measured(pixels).hc_mm == pytest.approx(HC_MM, rel=0.012)


def test_a_uterus_under_a_bladder_is_no_head():
    rng = np.random.default_rng(0)
    y, x = np.indices((300, 360))
    reach = np.hypot((x - 180) / 120, (y - 195) / 80)
    echo = np.where((y > 45) & (y < 180), 0.02, 0.4)
    echo[reach < 1] = 0.5
    echo[reach < 0.95] = 0.22
    echo[194:197, 155:205] = 0.55
    with pytest.raises(ScanError, match="no fetal skull"):
        measured(echo * rng.rayleigh(size=echo.shape))


def test_a_coronal_or_sagittal_view_gets_no_number(heads):
    for path in sorted(heads.glob("imagesTr/*")):
        brain = sonofetal.align_brain(path)
        for name in ("coronal", "midsagittal"):
            with pytest.raises(ScanError, match="axial view"):
                measure_head(sonofetal.standard_plane(brain, name))
