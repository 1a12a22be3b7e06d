"""Working on many units, on all processors."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from omppd.process import ending
from omppd.project.entry import UnitEntry
from omppd.support.errors import Refusal

# Enough to keep every worker busy behind one slow unit, and few enough that memory does not grow with the project.
_QUEUED_PER_WORKER = 16
_SET_PARENT_DEATH_SIGNAL = 1
_Result = TypeVar("_Result")


def in_workers(work: Callable[[UnitEntry], _Result], entries: Sequence[UnitEntry]) -> Iterator[_Result]:
    """In the order of the entries, so that the output does not depend on which finishes first."""
    workers = min(len(entries), len(os.sched_getaffinity(0)))
    if workers < 2:
        yield from map(work, entries)
        return

    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
    from multiprocessing import get_context

    pending: deque[Future[_Result]] = deque()
    pool = ProcessPoolExecutor(workers, get_context("fork"), initializer=_start_worker, initargs=(os.getpid(),))
    handlers = ending.catch_signals()
    ending.clean_ups.append(_stop_workers)
    try:
        for entry in entries:
            pending.append(pool.submit(work, entry))
            if len(pending) > workers * _QUEUED_PER_WORKER:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenExecutor:
        raise Refusal("a worker process was killed", "the machine may be short of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)
        ending.clean_ups.remove(_stop_workers)
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _stop_workers() -> None:
    """Each removes its own files, and stops its own compilers."""
    from multiprocessing import active_children

    workers = active_children()
    for worker in workers:
        worker.terminate()
    for worker in workers:
        worker.join()


def _start_worker(parent: int) -> None:
    """A lint that is killed outright cannot stop its workers, so the kernel is asked to."""
    from ctypes import CDLL, c_ulong

    ending.clean_ups.clear()
    ending.children.clear()
    signal.signal(signal.SIGTERM, ending.undisturbed.on_signal)
    CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, c_ulong(signal.SIGTERM))
    if os.getppid() != parent:
        os._exit(1)
