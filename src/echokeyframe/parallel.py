"""Work that runs a bounded way ahead of its reader, so that memory stays flat."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from echokeyframe.errors import EchoKeyframeError

Item = TypeVar("Item")
Output = TypeVar("Output")

_MOST_ON_WINDOWS = 61
"""Windows can wait on only 63 handles at once, and the pool itself needs two."""
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def ordered_map(
    pool: Executor,
    work: Callable[[Item], Output],
    items: Iterable[Item],
    ahead: int,
    on_crash: Callable[[Item], Output] | None = None,
) -> Iterator[Output]:
    """`work` on each item, in order, with at most `ahead` more under way.

    `on_crash` gives the output for an item that kills its worker process even when it runs alone.
    """
    pending: deque[tuple[Item, Future[Output]]] = deque()

    def finish() -> Output:
        item, future = pending.popleft()
        try:
            return future.result()
        except BrokenProcessPool:
            if on_crash is None:
                raise
        # One crash fails everything that was waiting. Only the oldest is tried alone, and the rest are queued again.
        output = _run_alone(work, item, on_crash)
        for index, (waiting, failed) in enumerate(list(pending)):
            if isinstance(failed.exception(), BrokenProcessPool):
                pending[index] = waiting, pool.submit(work, waiting)
        return output

    for item in items:
        pending.append((item, pool.submit(work, item)))
        if len(pending) > ahead:
            yield finish()
    while pending:
        yield finish()


def _run_alone(work: Callable[[Item], Output], item: Item, on_crash: Callable[[Item], Output]) -> Output:
    with WorkerPool(1) as alone:
        if alone.submit(os.getpid).exception():
            raise EchoKeyframeError(
                'a worker process cannot start. In a script, put this call under `if __name__ == "__main__":`.'
            )
        try:
            return alone.submit(work, item).result()
        except BrokenProcessPool:
            return on_crash(item)


class WorkerPool(Executor):
    """Processes of one thread each, which start again after a crash, and end when their parent does."""

    def __init__(self, size: int) -> None:
        self.size = min(size, _MOST_ON_WINDOWS) if sys.platform == "win32" else size
        self._watched_end, self._lifeline = multiprocessing.Pipe(duplex=False)
        self._start()

    def _start(self) -> None:
        # A forked child would inherit the locks of torch's or a decoder's threads, and could wait on them for ever.
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(self.size, context, _set_up_worker, (self._watched_end,))

    def submit(self, work: Callable[..., Output], /, *args: Any, **kwargs: Any) -> Future[Output]:
        try:
            return self._pool.submit(work, *args, **kwargs)
        except BrokenProcessPool:
            self._start()
            return self._pool.submit(work, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        """End the workers now, even in the middle of a long clip. Take every result that is wanted first."""
        self._lifeline.close()
        self._pool.shutdown(wait, cancel_futures=cancel_futures)
        self._watched_end.close()


def _set_up_worker(lifeline: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    threading.Thread(target=_exit_when_closed, args=(lifeline,), daemon=True).start()


def _exit_when_closed(lifeline: Connection) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv()
    os._exit(0)
