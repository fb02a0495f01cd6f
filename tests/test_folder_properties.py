"""Whatever a user does, in any order, each scan has one row and no edit or decision is lost."""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule
from studies import ball, ball_scan, decide, draw, ml, rows, run_balls

import sonofetal
from sonofetal import UsageError, save
from sonofetal.io.digests import sha256
from sonofetal.study.reading import read_results

SCANS = st.integers(0, 2)


@dataclass
class Expected:
    """What one scan's row should say."""

    path: Path
    digest: str
    radius: int = 6
    drawn: int | None = None
    decision: str = ""


class Study(RuleBasedStateMachine):
    """A user edits and decides on what they see, so they first finish a command that was killed."""

    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.numbers = count()
        self.out = self.root / "out"
        self.scans = []
        for seed in range(3):
            path = self.root / f"scans/{'abc'[seed]}.nii"
            save(ball_scan(seed), path)
            self.scans.append(Expected(path, sha256(path)))
        self.radius = 6
        self.is_plugged_in = True
        self.was_killed = False
        self.was_all_found = True
        self.unmeasured = set()
        self.run(None)

    def teardown(self):
        try:
            if not self.is_plugged_in:
                self.plug_or_unplug()
            self.run(None)
        finally:
            shutil.rmtree(self.root)

    def case_of(self, scan):
        (case,) = (
            case for case, one in read_results(self.out).items() if one.provenance.scan.sha256 == scan.digest
        )
        return case

    def command(self):
        manifest = self.root / "list.csv"
        manifest.write_text("\n".join(["file", *(str(scan.path) for scan in self.scans)]))
        run_balls(manifest, self.out, self.radius)

    @precondition(lambda self: self.is_plugged_in)
    @rule(killed_after=st.none() | st.integers(0, 45))
    def run(self, killed_after):
        for scan in self.scans:
            if scan.radius != self.radius and scan.drawn is None:
                scan.decision = ""
            scan.radius = self.radius
        self.was_killed = True
        with pytest.MonkeyPatch.context() as patch, suppress(KeyboardInterrupt):
            if killed_after is not None:
                stop_renaming(patch, killed_after)
            self.command()
            self.was_killed = False
        if not self.was_killed:
            self.was_all_found = True
            self.unmeasured.clear()
            self.check()
            assert list(rows(self.out)) == sorted(scan.path.stem for scan in self.scans)

    @precondition(lambda self: not self.is_plugged_in)
    @rule()
    def run_unplugged(self):
        self.was_all_found = False
        try:
            self.command()
        except UsageError as error:
            assert self.unmeasured
            assert "cannot be measured" in str(error)
        if not self.unmeasured and not self.was_killed:
            self.check()

    @precondition(lambda self: not self.was_killed)
    @rule()
    def measure(self):
        try:
            sonofetal.measure(self.out)
        except UsageError as error:
            assert self.unmeasured
            assert "missing or changed" in str(error)
        else:
            self.unmeasured.clear()
            self.check()

    def check(self):
        table = rows(self.out)
        if (
            not self.was_all_found
        ):  # A missing file under a new name cannot be known, and has a row meanwhile.
            table = {case: row for case, row in table.items() if "no such file" not in row["reason"]}
        assert len(table) == len(self.scans)
        for scan in self.scans:
            row = table[self.case_of(scan)]
            assert float(row["volume_ml"]) == ml(ball(scan.drawn or scan.radius))
            assert row["origin"] == ("corrected" if scan.drawn else "predicted")
            assert row["decision"] == scan.decision

    @precondition(lambda self: not self.was_killed)
    @rule(number=SCANS, radius=st.integers(2, 5), name=st.sampled_from(["mask.nii.gz", "mask.seg.nrrd"]))
    def edit(self, number, radius, name):
        scan = self.scans[number]
        if number in self.unmeasured or radius == scan.drawn:
            return
        draw(self.out / self.case_of(scan) / name, ball(radius))
        scan.drawn = radius
        scan.decision = ""
        self.unmeasured.add(number)

    @precondition(lambda self: not self.was_killed and not self.unmeasured)
    @rule(number=SCANS, decision=st.sampled_from(["accept", "reject", ""]))
    def decide(self, number, decision):
        self.scans[number].decision = decision
        decide(self.out, **{self.case_of(scan): scan.decision for scan in self.scans})
        os.utime(self.out / "decisions.csv", (1, time.time() - 1))  # No user edits within the clock's tick.

    @precondition(lambda self: not self.was_killed)
    @rule(radius=st.integers(6, 8))
    def change_an_option(self, radius):
        self.radius = radius

    @rule(by_copy=st.booleans())
    def move_the_results(self, by_copy):
        place = self.root / f"place{next(self.numbers)}/out"
        self.out = Path((shutil.copytree if by_copy else shutil.move)(self.out, place))

    @precondition(lambda self: self.is_plugged_in)
    @rule(number=SCANS, name=st.sampled_from("abcd"), to_new_folder=st.booleans())
    def rename_a_scan(self, number, name, to_new_folder):
        scan = self.scans[number]
        if all(other.path.stem != name for other in self.scans if other is not scan):
            folder = self.root / f"scans/{next(self.numbers)}" if to_new_folder else scan.path.parent
            folder.mkdir(exist_ok=True)
            scan.path = scan.path.rename(folder / f"{name}.nii")

    @precondition(lambda self: self.is_plugged_in)
    @rule(one=SCANS, other=SCANS)
    def swap_two_names(self, one, other):
        first, second = self.scans[one], self.scans[other]
        contents = first.path.read_bytes(), second.path.read_bytes()
        first.path, second.path = second.path, first.path
        first.path.write_bytes(contents[0])
        second.path.write_bytes(contents[1])

    @rule()
    def plug_or_unplug(self):
        here, away = self.root / "scans", self.root / "unplugged"
        if self.is_plugged_in:
            here.rename(away)
        else:
            away.rename(here)
        self.is_plugged_in = not self.is_plugged_in


def stop_renaming(patch, allowed):
    """Every change to a folder ends in a rename, so this stops a command between any two of them."""
    renames = count()

    def limited(original):
        def rename(source, target):
            if next(renames) >= allowed:
                raise KeyboardInterrupt
            return original(source, target)

        return rename

    for name in ("rename", "replace"):
        patch.setattr(Path, name, limited(getattr(Path, name)))


TestStudy = Study.TestCase
TestStudy.settings = settings(
    max_examples=40,
    stateful_step_count=25,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
