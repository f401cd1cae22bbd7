"""Run kernels that release the GIL on Python threads. No pool outlives a call, so forking stays safe."""

import os
import threading
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, TypeVar

from pyseqlab.errors import as_integer

Item = TypeVar("Item")
Output = TypeVar("Output")

_worker = threading.local()


class _Abandoned(Exception):
    """This error ends a worker whose result is no longer wanted."""


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is 1, -1 is every core, -2 all but one, and so on."""
    count = 1 if n_jobs is None else as_integer(n_jobs, "n_jobs")
    if count == 0:
        raise ValueError("n_jobs must not be 0: give a number of threads, or -1 for one per core")
    if count == 1:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # Threads beyond a few per core would only cost memory.
    return min(count, 4 * cores) if count > 0 else max(1, cores + 1 + count)


def map_threads(
    work: Callable[[Item], Output],
    items: Sequence[Item],
    n_jobs: int | None,
    then: Callable[[Output], Any] = lambda output: output,
) -> list[Any]:
    """Call `work` on each item, on `n_jobs` threads. The error raised is that of the earliest item.

    The calling thread passes each output through `then`, in order and as soon as it can.
    """
    count = min(thread_count(n_jobs), len(items))
    if count <= 1:
        return [then(work(item)) for item in items]

    from concurrent.futures import ThreadPoolExecutor, wait

    stop = threading.Event()
    pool = ThreadPoolExecutor(count, initializer=setattr, initargs=(_worker, "stop", stop))
    try:
        results, futures = [], [pool.submit(work, item) for item in items]
        while futures:
            future = futures.pop(0)  # An output that `then` has used up must not stay in memory.
            while not future.done():
                wait([future], timeout=0.2)  # On Windows, Ctrl-C cannot break a wait that has no timeout.
            results.append(then(future.result()))
        return results
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def map_slices(work: Callable[[slice], list[Output]], count: int, n_jobs: int | None) -> list[Output]:
    """Share out `count` items in slices, and join the lists that `work` makes of them."""
    n_threads = thread_count(n_jobs)
    if n_threads == 1:
        return work(slice(0, count))
    size = count // (4 * n_threads) + 64
    slices = [slice(first, first + size) for first in range(0, count, size)]
    return list(chain.from_iterable(map_threads(work, slices, n_threads)))


def stop_if_abandoned() -> None:
    """Raise in a worker of `map_threads` once its caller has failed or been interrupted."""
    stop = getattr(_worker, "stop", None)
    if stop is not None and stop.is_set():
        raise _Abandoned
