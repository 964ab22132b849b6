"""Sharing NumPy work among the cores."""

import warnings
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from .constants import CORES

_MOST = 8  # each thread holds a few tasks' worth of memory


@contextmanager
def threads() -> Iterator[Executor]:
    """Our threads instead of the libraries', which would compete and round by the machine."""
    pool = ThreadPoolExecutor(min(CORES, _MOST))
    try:
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            yield pool
    finally:
        pool.shutdown(cancel_futures=True)
