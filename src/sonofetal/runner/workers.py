"""Run calls side by side, in this machine's processes or on a Dask cluster."""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    wait,
)
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial
from math import ceil
from multiprocessing import resource_tracker
from typing import Any, NoReturn, TypeVar

from sonofetal.errors import UsageError

T = TypeVar("T")
Call = tuple[Any, ...]
PoolMaker = Callable[[int], AbstractContextManager[Executor]]
_CALLS_A_WORKER = 6
"""By default a worker is started only for this many calls, since starting it costs about as much."""
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_CONNECT_SECONDS = 15
_OUTLIVES_SCANS = ContextVar("outlives_scans", default=False)


@contextmanager
def outliving_scans() -> Iterator[None]:
    """Within it, even a single worker is a process of its own, so a scan that kills it costs only a row.

    It is for the command line. In a user's program a fork is not safe, and a new process would lose the
    models that earlier calls have loaded.
    """
    token = _OUTLIVES_SCANS.set(True)
    try:
        yield
    finally:
        _OUTLIVES_SCANS.reset(token)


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
    is_alone = min(workers or ceil(len(calls) / _CALLS_A_WORKER), len(calls)) <= 1
    if not calls or (is_alone and (instead is _give_up or not _OUTLIVES_SCANS.get())):
        return (function(*call) for call in calls)
    import loky

    count = min(workers or min(loky.cpu_count(), ceil(len(calls) / _CALLS_A_WORKER)), len(calls))
    # Only a command's scans are sure to come before any PyTorch threads, which a fork would leave locked.
    if sys.platform == "linux" and _OUTLIVES_SCANS.get() and instead is not _give_up:
        return _in_processes(function, deque(calls), count, _forked_pool, instead)
    pool_of = partial(_fresh_pool, threads=max(loky.cpu_count() // count, 1))
    return _in_processes(function, deque(calls), count, pool_of, instead)


@contextmanager
def _forked_pool(count: int) -> Iterator[Executor]:
    """A fork has all that this process has imported, and so starts at once."""
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _end_with, (os.getpid(),)) as pool:
        try:
            yield pool
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            raise


@contextmanager
def _fresh_pool(count: int, threads: int) -> Iterator[Executor]:
    import loky

    if os.name == "posix":  # Starting it later would undo `_interrupts_held`.
        resource_tracker.ensure_running()
    # Loky takes a worker's growth for a leak, and would restart it whenever it had cached its atlases.
    limits = dict.fromkeys(_THREAD_LIMITS, str(threads)) | {"LOKY_MAX_MEMORY_LEAK_SIZE": "2e9"}
    with loky.ProcessPoolExecutor(count, initializer=_end_with, initargs=(os.getpid(),), env=limits) as pool:
        try:
            yield pool
        except BaseException:
            pool.shutdown(kill_workers=True)
            raise


def _in_processes(
    function: Callable[..., T],
    waiting: deque[Call],
    count: int,
    pool_of: PoolMaker,
    instead: Callable[..., T],
) -> Iterator[T]:
    while waiting:
        suspects: list[Call] = []
        yield from _until_one_dies(function, waiting, count, pool_of, suspects)
        # A death breaks the whole pool, so only a second try alone tells which call caused it.
        for call in suspects:
            guilty: list[Call] = []
            yield from _until_one_dies(function, deque([call]), 1, pool_of, guilty)
            if guilty:
                yield instead(*call)


def _until_one_dies(
    function: Callable[..., T], waiting: deque[Call], count: int, pool_of: PoolMaker, suspects: list[Call]
) -> Iterator[T]:
    running: dict[Future[T], Call] = {}
    with pool_of(count) as pool:
        while running or (waiting and not suspects):
            while waiting and not suspects and len(running) <= count:
                call = waiting.popleft()
                try:
                    with _interrupts_held():
                        running[pool.submit(function, *call)] = call
                except BrokenExecutor:
                    suspects.append(call)
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                call = running.pop(future)
                if isinstance(future.exception(), BrokenExecutor):
                    suspects.append(call)
                else:
                    yield future.result()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Workers that start meanwhile inherit this, so Ctrl-C cannot reach them even while they import."""
    if sys.platform == "win32":
        yield
        return
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def _end_with(parent: int) -> None:
    """A worker leaves Ctrl-C to its command. If that is killed, it would otherwise wait for work for ever."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.freeze()  # loky searches for cycles every second, which would go through all that was imported.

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
    # Dask logs tracebacks of its own when it loses the scheduler.
    with distributed.utils.silence_logging_cmgr(logging.CRITICAL), client:
        # The arguments are bound first, or Dask would search them for its own keys and tasks.
        futures = {client.submit(partial(function, *call), pure=False): call for call in calls}
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                yield future.result()
            except distributed.KilledWorker:
                yield instead(*futures[future])
            except (CancelledError, distributed.comm.CommClosedError):
                raise lost from None
            future.release()
