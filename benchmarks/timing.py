"""CPU time and peak memory, in this process or of a `sonofetal` command."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median

# The kernel's own high-water mark is used because `getrusage` would include the parent's.
_MEASURED = """
import atexit, pathlib, re, resource, time
@atexit.register
def report():
    peak = int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
    workers = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(time.process_time() + workers.ru_utime + workers.ru_stime, max(peak, workers.ru_maxrss))
from sonofetal.cli import main
main()
"""


def cpu_seconds(work: Callable[[], object], repeats: int = 3, *, warm_up: bool = True) -> float:
    """The median, counting all threads."""
    if warm_up:
        work()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return median(times)


def command_cost(*arguments: object, pooled: bool = True) -> tuple[float, float]:
    """A command's CPU seconds, with start-up and workers, and its largest process's megabytes. Linux only.

    `pooled` says that the command takes `--workers`.
    """
    command = [sys.executable, "-c", _MEASURED, *map(str, arguments), *["--workers", "1"] * pooled]
    seconds, kilobytes = subprocess.run(command, capture_output=True, check=True).stdout.split()[-2:]
    return float(seconds), int(kilobytes) / 1024


def process_seconds(*command: str) -> float:
    """The median CPU time of a program."""
    times = []
    for _ in range(5):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(command, capture_output=True, check=True)
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return median(times)
