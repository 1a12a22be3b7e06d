"""Working on many units, on all processors."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from omppd.project.entry import UnitEntry
from omppd.support.errors import Interrupted, Refusal

# Enough to keep every worker busy behind one slow unit, and few enough that memory does not grow with the project.
_QUEUED_PER_WORKER = 16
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
    pool = ProcessPoolExecutor(workers, get_context("fork"), initializer=_start_worker)
    handler = signal.signal(signal.SIGTERM, _interrupt)
    try:
        for entry in entries:
            pending.append(pool.submit(_in_worker, work, entry))
            if len(pending) > workers * _QUEUED_PER_WORKER:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenExecutor:
        raise Refusal("a worker process was killed", "the machine may be short of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)
        signal.signal(signal.SIGTERM, handler)


def _interrupt(number: int, _frame: object) -> None:
    raise Interrupted(number)


def _start_worker() -> None:
    """An idle worker would answer Ctrl-C with a traceback. A busy one has its runner's handlers."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)


def _in_worker(work: Callable[[UnitEntry], _Result], entry: UnitEntry) -> _Result:
    try:
        return work(entry)
    except Interrupted:
        # The unit's files are removed by now. If this worker went on, it could wait for ever for a killed one's lock.
        os._exit(1)
