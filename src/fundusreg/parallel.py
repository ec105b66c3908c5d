"""How one registration uses the cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import TypeVar

import cv2
from threadpoolctl import ThreadpoolController

A = TypeVar("A")
B = TypeVar("B")


def both(first: Callable[[], A], second: Callable[[], B]) -> tuple[A, B]:
    """Return what two calls return. After `cv2.setNumThreads(1)`, they run one by one."""
    if cv2.getNumThreads() <= 1:
        return first(), second()
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(second)
        return first(), pending.result()


def each(call: Callable[[A], object], items: Sequence[A]) -> None:
    """Make a call for every item, as `both` does for two."""
    if len(items) > 1:
        both(lambda: list(map(call, items[::2])), lambda: list(map(call, items[1::2])))
    elif items:
        call(items[0])


_thread_pools = cache(ThreadpoolController)
_counting, _limit, _users = Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Within this, matrix products use one thread: ours are small, and then always sum alike.

    The limit is the whole process's, so it is lifted when the last of our threads has left.
    """
    global _users
    with _counting:
        if not _users:
            _limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _counting:
            _users -= 1
            if not _users:
                _limit.close()
