"""How one registration uses the cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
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


_thread_pools = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[object]:
    """Within this, matrix products use one thread: ours are small, and then always sum alike."""
    return _thread_pools().limit(limits=1, user_api="blas")
