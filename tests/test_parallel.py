import numpy  # noqa: F401  (loads the BLAS that is limited)
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fundusreg.parallel import each, one_blas_thread


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_overlapping_calls_give_the_users_threads_back():
    with threadpool_limits(2, "blas"):
        before, first, second = blas_threads(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert 1 in blas_threads()
        second.__exit__(None, None, None)
        assert blas_threads() == before


@pytest.mark.parametrize("count", [0, 1, 2, 7])
def test_each_item_is_called_once(count):
    seen = []
    each(seen.append, range(count))
    assert sorted(seen) == list(range(count))
