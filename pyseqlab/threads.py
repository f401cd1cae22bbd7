"""Run kernels that release the GIL on Python threads. No pool outlives a call, so forking stays safe."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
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


class Threads:
    """`n_jobs` threads that last for a `with` block. One thread is the caller's own."""

    def __init__(self, n_jobs: int | None) -> None:
        self.count, self._stop = thread_count(n_jobs), threading.Event()
        self._pool: Any = None

    def __enter__(self) -> "Threads":
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def map(self, work: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
        """Call `work` on each item. The error raised is that of the earliest item."""
        return list(self.stream(work, items, ahead=len(items)) if len(items) > 1 else map(work, items))

    def stream(self, work: Callable[[Item], Output], items: Iterable[Item], ahead: int) -> Iterator[Output]:
        """Yield the outputs of `work` in order, while up to `ahead` items are under way."""
        started = (self.start(partial(work, item)) for item in items)
        waiting = deque(islice(started, ahead if self.count > 1 else 1))
        while waiting:
            yield waiting.popleft()()  # An output that has been used must not stay in memory.
            waiting.extend(islice(started, 1))

    def start(self, call: Callable[[], Output]) -> Callable[[], Output]:
        """Begin a call, and return a function that waits for its result. On one thread, that makes it."""
        if self.count == 1:
            return call

        from concurrent.futures import ThreadPoolExecutor, wait

        self._pool = self._pool or ThreadPoolExecutor(self.count, "", setattr, (_worker, "stop", self._stop))
        future = self._pool.submit(call)

        def result() -> Any:
            while not future.done():
                wait([future], timeout=0.2)  # On Windows, Ctrl-C cannot break a wait that has no timeout.
            return future.result()

        return result


def map_threads(work: Callable[[Item], Output], items: Sequence[Item], n_jobs: int | None) -> list[Output]:
    """Call `work` on each item, on `n_jobs` threads. The error raised is that of the earliest item."""
    with Threads(n_jobs) as threads:
        return threads.map(work, items)


def map_slices(work: Callable[[slice], list[Output]], count: int, n_jobs: int | None) -> list[Output]:
    """Share out `count` items in slices, and join the lists that `work` makes of them."""
    n_threads = thread_count(n_jobs)
    if n_threads == 1:
        return work(slice(0, count))
    size = count // (4 * n_threads) + 64
    slices = [slice(first, first + size) for first in range(0, count, size)]
    return list(chain.from_iterable(map_threads(work, slices, n_threads)))


def stop_if_abandoned() -> None:
    """Raise in a worker of `Threads` once its caller has failed or been interrupted."""
    stop = getattr(_worker, "stop", None)
    if stop is not None and stop.is_set():
        raise _Abandoned
