"""The pixel size of a 2D image, where its file has several, or one that no longer holds."""

import numpy as np
import pytest
import SimpleITK as sitk
from phantoms import BPD_MM, HC_MM, PIXEL_MM, head_image
from PIL import Image
from scanner_files import dicom, item, write

import sonofetal
from sonofetal import ScanError, measure_head

HEAD = head_image()
ROWS, COLUMNS = HEAD.shape


def region(left, top, right, bottom, pixel_mm):
    return item(
        RegionSpatialFormat=1,
        RegionLocationMinX0=left,
        RegionLocationMinY0=top,
        RegionLocationMaxX1=right,
        RegionLocationMaxY1=bottom,
        PhysicalUnitsXDirection=3,
        PhysicalUnitsYDirection=3,
        PhysicalDeltaX=pixel_mm / 10,
        PhysicalDeltaY=pixel_mm / 10,
    )


def screen(folder, pixels, *regions):
    return write(dicom(pixels, SequenceOfUltrasoundRegions=list(regions)), folder / "IM1")


def test_a_picture_smaller_than_its_region_needs_review_or_its_true_size(tmp_path):
    assert measure_head(screen(tmp_path, HEAD, region(0, 0, COLUMNS + 1, ROWS, PIXEL_MM))).status == "ok"
    shrunk = screen(tmp_path, HEAD, region(0, 0, 2 * COLUMNS - 1, 2 * ROWS - 1, PIXEL_MM / 2))
    assert (measure_head(shrunk).status, measure_head(shrunk).flags) == ("review", ("picture_resized",))
    assert measure_head(shrunk, PIXEL_MM / 2).status == "review"
    settled = measure_head(shrunk, PIXEL_MM)
    assert (settled.status, settled.hc_mm) == ("ok", pytest.approx(HC_MM, rel=0.012))


@pytest.mark.parametrize("layout", ["split", "inset"])
def test_the_scale_is_that_of_the_skulls_region(tmp_path, layout):
    if layout == "split":
        regions = (
            region(0, 0, COLUMNS + 9, ROWS - 1, 0.1),
            region(COLUMNS + 10, 0, 2 * COLUMNS - 1, ROWS - 1, PIXEL_MM),
        )
    else:
        regions = region(0, 0, 90, 70, 0.1), region(0, 0, 2 * COLUMNS - 1, ROWS - 1, PIXEL_MM)
    path = screen(tmp_path, np.hstack([HEAD * 0, HEAD]), *regions)
    (result,) = sonofetal.run_head(path, tmp_path / "out")
    assert (result.status, result.spacing_mm) == ("ok", [PIXEL_MM] * 2)
    assert result.hc_mm == pytest.approx(HC_MM, rel=0.012)
    assert measure_head(sonofetal.load_image(path)).hc_mm == pytest.approx(result.hc_mm, abs=0.05)
    assert measure_head(path, pixel_mm=0.5).flags == ("pixel_size_conflict",)


def test_a_skull_across_two_scales_needs_review(tmp_path):
    path = screen(
        tmp_path, HEAD, region(0, 0, 199, ROWS - 1, 0.2), region(200, 0, COLUMNS - 1, ROWS - 1, 0.3)
    )
    assert sonofetal.run_head(path, tmp_path / "out")[0].flags == ["across_scales"]


def test_a_pixel_aspect_ratio_is_applied_to_the_size_given(tmp_path):
    squashed = Image.fromarray(HEAD).resize((COLUMNS, ROWS * 3 // 4))
    squashed.save(tmp_path / "a.png", dpi=(400, 300))
    write(dicom(np.asarray(squashed), PixelAspectRatio=[4, 3]), tmp_path / "IM1")
    for path in tmp_path.iterdir():
        head = measure_head(path, pixel_mm=PIXEL_MM)
        assert (head.flags, head.status) == (("pixels_not_square",), "review")
        assert head.bpd_mm == pytest.approx(BPD_MM, abs=1)


@pytest.mark.parametrize("extension", [".nrrd", ".mha", ".mhd", ".nii.gz"])
@pytest.mark.parametrize("pixels", [HEAD, HEAD[None], HEAD[:, None]], ids=["2D", "one slice", "one row"])
def test_a_2d_image_in_a_volume_format(tmp_path, extension, pixels):
    image = sitk.GetImageFromArray(pixels)
    sitk.WriteImage(image, path := tmp_path / f"a{extension}")
    with pytest.raises(ScanError, match="pixel size is not known"):
        measure_head(path)
    image.SetSpacing([PIXEL_MM if size > 1 else 1 for size in image.GetSize()])
    sitk.WriteImage(image, path)
    (result,) = sonofetal.run_head(tmp_path, tmp_path / "out")
    assert (result.status, result.hc_mm) == ("ok", pytest.approx(HC_MM, rel=0.012))
    with pytest.raises(ScanError, match="2D image"):
        sonofetal.load(path)
