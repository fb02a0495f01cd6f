"""Machines that are not a developer's: read-only, without locks, or with Windows's habits."""

import errno
import fcntl
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scanner_files import kretz_bytes, kretz_sphere
from studies import GRID, ball_scan, rows, run_balls

import sonofetal
from sonofetal import UsageError
from sonofetal.io.work_folder import WorkFolder

MAIN = "\nfrom sonofetal.cli import main\nmain()"


def command(*arguments, before="", **environment):
    """Run in a new process, after the statements `before`."""
    program = [sys.executable, "-c", before + MAIN, *map(str, arguments)]
    return subprocess.run(program, env=os.environ | environment, capture_output=True, check=False)


def test_compiled_code_runs_where_nothing_can_be_cached(tmp_path):
    (tmp_path / "a.vol").write_bytes(kretz_bytes(kretz_sphere()))
    # Permissions would not stop root, so numba's test for a folder that it can write to is made to fail.
    read_only = """
import tempfile
def refuse(*arguments, **options):
    raise OSError(30, "Read-only file system")
tempfile.TemporaryFile = refuse
import sonofetal.placenta.forest
from sonofetal.fusion.multi_atlas import is_compiled
assert not is_compiled()
"""
    done = command("convert", tmp_path / "a.vol", "-o", tmp_path / "out", before=read_only)
    assert done.returncode == 0, done.stderr
    assert rows(tmp_path / "out")["a"]["status"] == "ok"


def test_output_redirected_under_a_windows_code_page(tmp_path):
    sonofetal.save(ball_scan(0), tmp_path / "胎盘.nii")
    done = command("inspect", tmp_path, PYTHONIOENCODING="cp1252")
    assert done.returncode == 0, done.stderr
    assert rb"\u80ce\u76d8.nii" in done.stdout


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_still_keeps_two_commands_apart(balls, monkeypatch, code):
    def refuse(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", refuse)
    scans, out = balls
    with WorkFolder(out).locked(), pytest.raises(UsageError, match="another command"):
        run_balls(scans, out)
    assert len(run_balls(scans, out, radius=4)) == 3


def test_a_killed_command_leaves_no_lock_where_there_are_none(tmp_path):
    sonofetal.save(ball_scan(0), tmp_path / "a.nii")
    no_locks = """
import errno, fcntl, os
def refuse(*arguments):
    raise OSError(errno.ENOSYS, "Function not implemented")
fcntl.flock = refuse
"""
    killed = "import sonofetal.runner.run as run\nrun.place = lambda *arguments: os._exit(9)"
    arguments = ("convert", tmp_path / "a.nii", "-o", tmp_path / "out")
    assert command(*arguments, before=no_locks + killed).returncode == 9
    assert command(*arguments, before=no_locks).returncode == 0


def test_a_table_that_is_open_in_excel_is_to_be_closed(tmp_path, cli, monkeypatch):
    def as_on_windows(source, target):
        if Path(target).name == "results.csv":
            raise PermissionError(errno.EACCES, "Access is denied", str(source), None, str(target))
        return os.replace(source, target)  # noqa: PTH105

    for number in range(2):
        sonofetal.save(ball_scan(number), tmp_path / f"in/{number}.nii")
    cli("convert", tmp_path / "in/0.nii", "-o", tmp_path / "out")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        code, printed = cli("convert", tmp_path / "in", "-o", tmp_path / "out")
    assert code == 2
    assert f"{tmp_path}/out/results.csv: Access is denied. If it is open in Excel" in printed
    assert cli("convert", tmp_path / "in", "-o", tmp_path / "out")[0] == 0


@pytest.mark.skipif(sys.platform != "linux", reason="only a fork inherits the fault")
def test_a_scan_that_kills_the_only_worker_costs_one_row(tmp_path):
    for name, scan in (
        ("a", ball_scan(0)),
        ("b", sonofetal.Volume(np.zeros(GRID.shape), GRID)),
        ("c", ball_scan(1)),
    ):
        sonofetal.save(scan, tmp_path / f"in/{name}.nii")
    deadly = """
import os, sonofetal.pipelines.convert as convert
save = convert.save
convert.save = lambda scan, path: save(scan, path) if scan.array.any() else os.kill(os.getpid(), 9)
"""
    for _ in range(2):
        done = command("convert", tmp_path / "in", "-o", tmp_path / "out", "--workers", 1, before=deadly)
        assert (done.returncode, b"Traceback" in done.stderr) == (1, False)
        assert [row["status"] for row in rows(tmp_path / "out").values()] == ["ok", "refused", "ok"]
