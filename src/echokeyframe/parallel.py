"""Work that runs a bounded way ahead of its reader, so that memory stays flat."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

import cv2

Item = TypeVar("Item")
Output = TypeVar("Output")


def ordered_map(
    pool: Executor,
    work: Callable[[Item], Output],
    items: Iterable[Item],
    ahead: int,
    on_crash: Callable[[Item], Output] | None = None,
) -> Iterator[Output]:
    """`on_crash` gives the output for an item that kills its worker process even when it runs alone."""
    pending: deque[tuple[Item, Future[Output]]] = deque()

    def finish() -> Output:
        item, future = pending.popleft()
        try:
            return future.result()
        except BrokenProcessPool:
            if on_crash is None:
                raise
        with WorkerPool(1) as alone:
            try:
                return alone.submit(work, item).result()
            except BrokenProcessPool:
                return on_crash(item)

    for item in items:
        pending.append((item, pool.submit(work, item)))
        if len(pending) > ahead:
            yield finish()
    while pending:
        yield finish()


class WorkerPool(Executor):
    """Processes that start again after a crash, and end when their parent does."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._start()

    def _start(self) -> None:
        self._pool = ProcessPoolExecutor(self.size, multiprocessing.get_context("spawn"), _set_up_worker)

    def submit(self, work: Callable[..., Output], /, *args: Any, **kwargs: Any) -> Future[Output]:
        try:
            return self._pool.submit(work, *args, **kwargs)
        except BrokenProcessPool:
            self._start()
            return self._pool.submit(work, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        self._pool.shutdown(wait, cancel_futures=cancel_futures)


def _set_up_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    cv2.setNumThreads(1)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
