"""Kills, a full disk, dying workers and a cluster, each against an undisturbed run."""

import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from phantoms import PIXEL_MM, head_image
from PIL import Image

import sonofetal
from sonofetal import UsageError
from sonofetal.datasets.scan_list import find_scans
from sonofetal.pipelines import convert
from sonofetal.progress import silent
from sonofetal.runner import workers
from sonofetal.runner.job import Job
from sonofetal.runner.run import run

COUNT = 16


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Images, and beside them the results of one worker left in peace."""
    folder = tmp_path_factory.mktemp("study")
    (folder / "in").mkdir()
    for number in range(COUNT):
        Image.fromarray(head_image(number, number / 30)).save(folder / f"in/{number}.png")
    sonofetal.run_head(folder / "in", folder / "undisturbed", pixel_size=PIXEL_MM, workers=1)
    return folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.parent.name != ".sonofetal")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def command(study, name, *options):
    arguments = ("head", study / "in", "-o", study / name, "--pixel-size", PIXEL_MM, *options)
    return [sys.executable, "-m", "sonofetal", *map(str, arguments)]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def finished(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("[0-9]*/result.json")}


def test_killed_and_run_again_with_two_workers(study):
    with subprocess.Popen(command(study, "killed", "--workers", 2), stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: len(finished(study / "killed")) >= 3)
        process.kill()
    before = finished(study / "killed")
    assert len(before) < COUNT
    sonofetal.run_head(study / "in", study / "killed", pixel_size=PIXEL_MM, workers=2)
    assert contents(study / "killed") == contents(study / "undisturbed")
    assert before.items() <= finished(study / "killed").items()


@pytest.mark.parametrize(("count", "done"), [(1, 2), (2, 2), (2, 0)], ids=["one", "two", "two, starting"])
def test_ctrl_c_gets_one_message(study, count, done):
    folder = study / f"stopped-{count}-{done}"
    arguments = command(study, folder.name, "--workers", count)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        wait_for(lambda: (folder / ".sonofetal/scans.json").exists() and len(finished(folder)) >= done)
        time.sleep(0.05 if done else 0.3)
        os.killpg(process.pid, signal.SIGINT)
        printed = [line for line in process.stderr if not line.startswith("head: ")]
    assert process.returncode == 130
    assert printed == ["Stopped. Finished work is kept; repeat the command to go on.\n"]
    sonofetal.run_head(study / "in", folder, pixel_size=PIXEL_MM)
    assert contents(folder) == contents(study / "undisturbed")


def test_stopped_at_every_rename_while_replacing_a_result(study, monkeypatch):
    image, whole, rename = study / "in/0.png", study / "whole", Path.replace
    sonofetal.run_head(image, whole, pixel_size=PIXEL_MM)
    for allowed in range(100):
        folder, renames = study / f"stopped{allowed}", iter(range(allowed))
        sonofetal.run_head(image, folder, pixel_size=0.3)

        def until_stopped(source, target, renames=renames):
            if next(renames, None) is None:
                raise KeyboardInterrupt
            return rename(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", until_stopped)
            try:
                sonofetal.run_head(image, folder, pixel_size=PIXEL_MM)
                break
            except KeyboardInterrupt:
                pass
        sonofetal.run_head(image, folder, pixel_size=PIXEL_MM)
        assert contents(folder) == contents(whole)
    assert 5 < allowed < 99


@pytest.mark.usefixtures("no_bytecode")
def test_a_full_disk_gets_a_clear_error_and_loses_nothing(study):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    sonofetal.run_head(study / "in/0.png", study / "full", pixel_size=PIXEL_MM)
    before = contents(study / "full")
    done = subprocess.run(
        command(study, "full", "--workers", 1), preexec_fn=no_room, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "free space" in done.stderr
    assert "Traceback" not in done.stderr
    assert contents(study / "full") == before
    sonofetal.run_head(study / "in", study / "full", pixel_size=PIXEL_MM, workers=1)
    assert contents(study / "full") == contents(study / "undisturbed")


def test_a_scan_that_kills_its_worker_costs_one_row(tmp_path, oblique):
    def predict(ref, scan):
        if not scan.array.any():
            os.kill(os.getpid(), signal.SIGKILL)
        return convert.predict(ref, scan)

    for name, factor in {"a": 1, "b": 0, "c": 3, "d": 5}.items():
        scan = sonofetal.Volume(oblique.array * np.uint8(factor), oblique.grid)
        sonofetal.save(scan, tmp_path / f"in/{name}.nii")
    job = Job("test", convert.PIPELINE, predict)
    results = run(job, find_scans(tmp_path / "in"), tmp_path / "out", 2, None, silent)
    assert [result.status for result in results] == ["ok", "refused", "ok", "ok"]
    assert "b.nii: its worker died" in results[1].reason


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers on loopback; gives the address and those three."""
    import distributed

    dask, record = shutil.which("dask", path=Path(sys.executable).parent), tmp_path / "scheduler.json"
    shared = (
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        record,
    )
    worker = ("worker", "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path)
    processes = [
        subprocess.Popen([dask, *role, *shared], cwd=tmp_path, stderr=subprocess.DEVNULL)
        for role in (("scheduler", "--port", "0"), worker, worker)
    ]
    try:
        with distributed.Client(scheduler_file=record, set_as_default=False, timeout=120) as client:
            client.wait_for_workers(2, 120)
            address = client.scheduler.address
        yield address, *processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_dask_gives_the_same_files_when_a_worker_is_killed_midway(study, cluster):
    address, _, victim, _ = cluster

    def kill_one(stage, share, remark):
        if share > 0.3:
            victim.kill()

    sonofetal.run_head(
        study / "in", study / "dask", pixel_size=PIXEL_MM, scheduler=address, progress=kill_one
    )
    assert victim.wait() == -signal.SIGKILL
    assert contents(study / "dask") == contents(study / "undisturbed")


def test_a_scheduler_that_dies_midway_gets_one_message(study, cluster):
    address, scheduler, *_ = cluster
    arguments = command(study, "orphaned", "--scheduler", address)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: finished(study / "orphaned"))
        scheduler.kill()
        printed = [line for line in process.stderr if not line.startswith("head: ")]
    assert process.returncode == 2
    assert len(printed) == 1, "".join(printed)
    assert "no Dask scheduler answers" in printed[0]


def test_a_scheduler_that_is_not_there_is_named(study, monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as silent_port:
        silent_port.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent_port.getsockname()[1]}"
        with pytest.raises(UsageError, match="no Dask scheduler"):
            sonofetal.run_head(study / "in", study / "nobody", pixel_size=PIXEL_MM, scheduler=address)
