"""Running one task per file or scene, on all cores or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from typing import Any, TypeVar

import numpy as np
import rasterio
from numpy.typing import NDArray

from .constants import CORES
from .errors import ParcelCropError
from .threads import in_threads, threads

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Output = TypeVar("Output")

_BLOCK_CACHE = 48 * 2**20  # a thread; blocks are read once, so this only spans uneven grids


def in_parts(work: Callable[[NDArray[Any]], NDArray[Any]], values: NDArray[Any]) -> NDArray[Any]:
    """`work(values)` for elementwise work that releases the GIL, on all cores."""
    return np.concatenate(in_threads(work, np.array_split(values, 4 * CORES)))


def run_tasks(
    work: Callable[[Shared, Item], Output],
    shared: Shared,
    items: Sequence[Item],
    scheduler: str | None = None,
) -> Iterator[tuple[int, Output]]:
    """Each item's position and `work(shared, item)`, as they finish. They start in order."""
    if scheduler and items:
        yield from _on_cluster(work, shared, items, scheduler)
        return
    decoders = max(CORES // max(len(items), 1), 1)
    with threads() as pool, rasterio.Env(GDAL_CACHEMAX=_BLOCK_CACHE * CORES):
        futures = {
            pool.submit(_task, work, shared, item, decoders): n for n, item in enumerate(items)
        }
        for future in as_completed(futures):
            yield futures.pop(future), future.result()


def _task(
    work: Callable[[Shared, Item], Output], shared: Shared, item: Item, decoders: int = 1
) -> Output:
    with rasterio.Env(GDAL_NUM_THREADS=str(decoders)):
        return work(shared, item)


def _on_cluster(
    work: Callable[[Shared, Item], Output], shared: Shared, items: Sequence[Item], address: str
) -> Iterator[tuple[int, Output]]:
    try:
        import distributed
    except ImportError:
        raise ParcelCropError("dask_missing") from None
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ParcelCropError("no_scheduler", address=address, error=error) from None
    with client:
        # As a task's result, unlike scattered data, it is made again if its worker dies.
        common = client.submit(_same, shared, pure=False)
        futures = {
            client.submit(_task, work, common, item, pure=False, priority=-n): n
            for n, item in enumerate(items)
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                yield futures.pop(future), future.result()
            except distributed.KilledWorker as error:
                raise ParcelCropError("workers_dying", address=address, error=error) from None


def _same(shared: Shared) -> Shared:
    return shared
