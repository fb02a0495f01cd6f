"""Every name that the manual shows is there, and a wrong call gets a `UsageError`."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
from phantoms import PIXEL_MM, head_image
from PIL import Image
from studies import GRID, ball, ball_scan

import sonofetal
from sonofetal import UsageError, Volume

API_PAGE = (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")
CALLS = re.findall(r"^\|[^|]*?(?:\| )?`(\w+)\((.*?)\)`", API_PAGE, re.MULTILINE)


def test_each_call_in_the_manual_takes_its_keywords():
    assert len(CALLS) > 20
    for name, arguments in CALLS:
        parameters = inspect.signature(getattr(sonofetal, name)).parameters
        keywords = set(re.findall(r"(\w+)=", arguments))
        if "**reading" in arguments:
            keywords |= {"spacing_mm", "frame", "slice_step_mm", "kretz_voxel_mm", "mirror"}
        assert keywords <= parameters.keys(), name


def test_the_charts_need_no_import_of_their_own():
    subprocess.run([sys.executable, "-c", "import sonofetal; sonofetal.growth.centile(0)"], check=True)


def test_a_misspelled_keyword_names_the_right_one(tmp_path):
    with pytest.raises(UsageError, match=r"Did you mean voxel_mm\?"):
        sonofetal.run_brain(tmp_path, tmp_path, voxel=3)


def test_a_pixel_size_that_contradicts_a_volume_is_refused(tmp_path):
    Image.fromarray(head_image()).save(tmp_path / "a.png")
    image = sonofetal.load_image(tmp_path / "a.png", PIXEL_MM)
    assert sonofetal.measure_head(image, PIXEL_MM).hc_mm == sonofetal.measure_head(image).hc_mm
    with pytest.raises(UsageError, match="`pixel_mm=` says"):
        sonofetal.measure_head(image, pixel_mm=2 * PIXEL_MM)


def test_fuse_takes_a_path(tmp_path):
    sonofetal.save(ball_scan(0), tmp_path / "a.nii")
    atlases = [sonofetal.Atlas("b", ball_scan(1), Volume(ball(6), GRID))]
    by_path = sonofetal.fuse(tmp_path / "a.nii", atlases).labels.array
    assert by_path.any()
    assert (by_path == sonofetal.fuse(sonofetal.load(tmp_path / "a.nii"), atlases).labels.array).all()


def test_a_planes_name_is_taken_as_people_spell_it(heads):
    brain = sonofetal.align_brain(heads / "imagesTr/sim901-00000.nii.gz")
    planes = [sonofetal.standard_plane(brain, name) for name in ("Trans-cerebellar", "transcerebellar")]
    assert (planes[0].array == planes[1].array).all()
    with pytest.raises(UsageError, match="transthalamic"):
        sonofetal.standard_plane(brain, "axial")


@pytest.mark.parametrize("place", ["io.loadsave.to_volume", "pipelines.convert.save"])
def test_a_bug_of_ours_is_called_one_and_keeps_its_frames(tmp_path, monkeypatch, place):
    def broken(*arguments):
        raise TypeError("Jane Doe")

    sonofetal.save(ball_scan(0), tmp_path / "a.nii")
    monkeypatch.setattr(f"sonofetal.{place}", broken)
    (result,) = sonofetal.convert(tmp_path / "a.nii", tmp_path / "out")
    assert "report this as a bug" in result.reason
    assert result.trace[-2].startswith(f"sonofetal/{'/'.join(place.split('.')[:2])}.py:")
    assert "Jane" not in (tmp_path / "out/a/result.json").read_text()
