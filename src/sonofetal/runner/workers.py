"""Run calls side by side, in this machine's processes or on a Dask cluster."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from functools import partial
from math import ceil
from typing import Any, NoReturn, TypeVar

from sonofetal.errors import UsageError

T = TypeVar("T")
Call = tuple[Any, ...]
_CALLS_A_WORKER = 6
"""By default a worker is started only for this many calls, since starting it costs about as much."""
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_CONNECT_SECONDS = 15


def _give_up(*call: object) -> NoReturn:
    raise UsageError(
        "a worker was killed, most likely for lack of memory. Run again with fewer `workers=`; "
        "finished work is kept."
    )


def in_parallel(
    function: Callable[..., T],
    calls: Sequence[Call],
    workers: int | None,
    scheduler: str | None = None,
    instead: Callable[..., T] = _give_up,
) -> Iterator[T]:
    """Results as they finish. `instead` stands in, here, for a call that kills its worker again and again."""
    if workers is not None and workers < 1:
        raise UsageError(f"`workers=` must be 1 or more; got {workers}")
    if scheduler and calls:
        return _on_cluster(function, calls, scheduler, instead)
    if min(workers or ceil(len(calls) / _CALLS_A_WORKER), len(calls)) <= 1:
        return (function(*call) for call in calls)
    return _in_processes(function, deque(calls), workers, instead)


def _in_processes(
    function: Callable[..., T], waiting: deque[Call], workers: int | None, instead: Callable[..., T]
) -> Iterator[T]:
    import loky

    count = min(workers or min(loky.cpu_count(), ceil(len(waiting) / _CALLS_A_WORKER)), len(waiting))
    threads = max(loky.cpu_count() // count, 1)
    while waiting:
        suspects: list[Call] = []
        yield from _until_one_dies(function, waiting, count, threads, suspects)
        # A death breaks the whole pool, so only a second try alone tells which call caused it.
        for call in suspects:
            guilty: list[Call] = []
            yield from _until_one_dies(function, deque([call]), 1, threads, guilty)
            if guilty:
                yield instead(*call)


def _until_one_dies(
    function: Callable[..., T], waiting: deque[Call], count: int, threads: int, suspects: list[Call]
) -> Iterator[T]:
    import loky

    limits = dict.fromkeys(_THREAD_LIMITS, str(threads))
    pool = loky.ProcessPoolExecutor(count, initializer=_end_with, initargs=(os.getpid(),), env=limits)
    running: dict[Future[T], Call] = {}
    try:
        while running or (waiting and not suspects):
            while waiting and not suspects and len(running) <= count:
                call = waiting.popleft()
                try:
                    running[pool.submit(function, *call)] = call
                except loky.BrokenProcessPool:
                    suspects.append(call)
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                call = running.pop(future)
                if isinstance(future.exception(), loky.BrokenProcessPool):
                    suspects.append(call)
                else:
                    yield future.result()
    finally:
        pool.shutdown(kill_workers=bool(running))


def _end_with(parent: int) -> None:
    """A worker whose command was killed would otherwise wait for work for ever."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _on_cluster(
    function: Callable[..., T], calls: Sequence[Call], scheduler: str, instead: Callable[..., T]
) -> Iterator[T]:
    try:
        import distributed
    except ImportError:
        raise UsageError('`scheduler=` needs Dask. Add it with: pip install "sonofetal[cluster]"') from None
    lost = UsageError(
        f"{scheduler}: no Dask scheduler answers there. Start one with `dask scheduler`, and run again."
    )
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise lost from None
    with client:
        # The arguments are bound first, or Dask would search them for its own keys and tasks.
        futures = {client.submit(partial(function, *call), pure=False): call for call in calls}
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                yield future.result()
            except distributed.KilledWorker:
                yield instead(*futures[future])
            except CancelledError:
                raise lost from None
            future.release()
