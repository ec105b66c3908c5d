"""Where jobs run: processes on this computer, or a Dask cluster. Both outlive a crashed worker."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Protocol, TypeVar

import cv2

from fundusreg import __version__
from fundusreg.errors import InputError, MissingExtraError

T = TypeVar("T")

_ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS")},
    "VECLIB_MAXIMUM_THREADS": "1",
    # glibc then reuses one pair's memory for the next, and does not ask the kernel for it again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}
_CONNECT_SECONDS = 15


class Workers(Protocol):
    """Runs calls elsewhere."""

    crash: type[BaseException]
    """What a call's future raises if its worker died."""

    def capacity(self) -> int:
        """How many calls should be under way at once."""

    def submit(self, call: Callable[[], T]) -> Future[T]:
        """Start a call."""


class _Processes:
    """A pool of one for each process, so that a crash takes only its own call with it."""

    def __init__(self, count: int, threads: int) -> None:
        from loky import BrokenProcessPool

        self.crash: type[BaseException] = BrokenProcessPool
        self._count, self._threads = count, threads
        self._last: dict[Any, Future[Any]] = {}

    def capacity(self) -> int:
        return self._count

    def submit(self, call: Callable[[], T]) -> Future[T]:
        from loky import ProcessPoolExecutor

        for pool in [pool for pool, last in self._last.items() if last.done()]:
            try:
                self._last[pool] = pool.submit(_run, call, self._threads)
                return self._last[pool]
            except self.crash:
                del self._last[pool]
                pool.shutdown(wait=False)
        pool = ProcessPoolExecutor(
            1, initializer=_follow, initargs=(os.getpid(),), env=_ENVIRONMENT
        )
        self._last[pool] = pool.submit(_run, call, self._threads)
        return self._last[pool]

    def close(self) -> None:
        for pool, last in self._last.items():
            pool.shutdown(kill_workers=not last.done())


class _Cluster:
    """The workers of a Dask scheduler, however many there are at the moment."""

    def __init__(self, client: Any) -> None:
        from distributed import KilledWorker

        self.crash: type[BaseException] = KilledWorker
        self._client, self._executor = client, client.get_executor(pure=False)
        self._threads, self._counted = 0, -float("inf")

    def capacity(self) -> int:
        if time.monotonic() > self._counted + 5:
            self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return 2 * self._threads + 8  # A queue keeps workers busy, and lets a cluster adapt.

    def submit(self, call: Callable[[], T]) -> Future[T]:
        return self._executor.submit(_run, call, 1, __version__)


@contextmanager
def local_workers(cores: int | None, jobs: int) -> Iterator[Workers]:
    """Processes that share `cores`, or all that this process may use, between `jobs` jobs."""
    from loky import cpu_count

    cores = cores or cpu_count()
    count = min(cores, jobs)
    processes = _Processes(count, cores // count)
    try:
        yield processes
    finally:
        processes.close()


@contextmanager
def cluster_workers(address: str) -> Iterator[Workers]:
    """The cluster of the scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise MissingExtraError.of("--scheduler", "cluster") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there ({error}).") from None
    with client:
        try:
            yield _Cluster(client)
        except CancelledError:
            raise InputError(
                f"{address}: the scheduler has gone. Run the same command again to resume."
            ) from None


def _run(call: Callable[[], T], threads: int, version: str = __version__) -> T:
    if version != __version__:
        raise InputError(f"A worker has fundusreg {__version__}, and this computer {version}.")
    _limit_threads(threads)
    return call()


@cache
def _limit_threads(threads: int) -> None:
    from threadpoolctl import threadpool_limits

    cv2.setNumThreads(threads)
    threadpool_limits(1)


def _follow(parent: int) -> None:
    """End this worker when its parent is killed, so that it never writes beside a resumed run."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
