"""The tutorial's commands run, and the manual's links lead somewhere."""

import json
import re
import shlex
import statistics
from pathlib import Path

from phantoms import HC_MM, write_hc18

import sonofetal
from sonofetal.io.digests import voxel_digest

ROOT = Path(__file__).parent.parent


def test_the_tutorial(tmp_path, monkeypatch, cli, table):
    monkeypatch.chdir(tmp_path)
    write_hc18(tmp_path / "hc18", 10, HC_MM + 5)
    names = {}
    for language, block in re.findall(
        r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL
    ):
        if language == "python":
            exec(block, names)
            continue
        for line in block.splitlines():
            code, printed = cli(*shlex.split(line)[1:])
            assert code == (1 if " label " in line else 0), printed
    # The picture is of the predicted plane, and the table's row is by now of the corrected mask's.
    in_3d = sonofetal.measure_brain(sonofetal.align_brain("heads/imagesTr/sim21-00000.nii.gz")).hc_mm
    in_2d = float(table(tmp_path / "measured/results.csv")[0]["hc_mm"])
    assert abs(in_2d - in_3d) < 1
    assert all(float(row["dice"]) > 0.8 for row in table(tmp_path / "placentas/evaluation.csv")[8:])
    assert [row["status"] for row in table(tmp_path / "labelled/results.csv")].count("refused") == 2
    checked = table(tmp_path / "check/results.csv")
    assert len(checked) == 9 and statistics.mean(float(row["dice_forest"]) for row in checked) > 0.8
    brains = table(tmp_path / "brains/results.csv")
    assert [row["origin"] for row in brains] == ["corrected", "predicted", "predicted"]
    assert [row["decision"] for row in brains] == ["", "accept", "reject"]
    model = sonofetal.Model(tmp_path / "my-brain")
    scans = [sonofetal.load(path) for path in sorted(tmp_path.glob("heads/imagesTr/*"))]
    assert [model.has_seen(voxel_digest(scan)) for scan in scans] == [True, True, False]
    summary = json.loads((tmp_path / "paper/summary.json").read_text())
    assert -7 < summary["agreement"]["hc_mm"]["bias"] < -3 and summary["repeatability"]["hc_mm"]["n"] == 5


def test_every_link_and_named_module_exists():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings
                ], (page.name, anchor)
    maps = (ROOT / "docs/papers.md").read_text() + (ROOT / "CONTRIBUTING.md").read_text()
    for name in re.findall(r"`([\w/]+\.py)`", maps):
        assert (ROOT / ("tests" if name.startswith("test_") else "src/sonofetal") / name).exists(), name
