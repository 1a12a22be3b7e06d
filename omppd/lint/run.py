"""Checking many units, on all processors."""

import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import click

from omppd.lint.report import Report, UnitReport
from omppd.lint.rules import ALL
from omppd.lint.unit_check import check_unit
from omppd.project.entry import Options, UnitEntry
from omppd.project.inputs import Inputs
from omppd.support.errors import Interrupted, Refusal

# Enough to keep every worker busy behind one slow unit, and few enough that memory does not grow with the project.
_QUEUED_PER_WORKER = 16
_Check = Callable[[UnitEntry], UnitReport]


def lint(inputs: Inputs, given: Options, is_portable: bool) -> Report:
    report = Report(tuple(rule.name for rule in ALL if rule.needs_compiler and not given.uses_compiler))
    report.add_failures(inputs.failures)
    rules = [rule for rule in ALL if is_portable or not rule.only_if_portable]
    check = partial(check_unit, given=given, rules=rules, base=os.path.realpath(os.getcwd()))
    _check_all(inputs.sources, check, report)
    _check_all([entry for entry in inputs.headers if entry.path not in report.files], check, report)
    if inputs.binaries:
        from omppd.lint.binaries import check_binaries

        for unit in check_binaries(inputs.binaries, given):
            report.add(unit)
    return report


def _check_all(entries: Sequence[UnitEntry], check: _Check, report: Report) -> None:
    units = _reports(entries, check)
    if len(entries) > 1 and sys.stderr.isatty():
        with click.progressbar(units, len(entries), "lint", show_pos=True, file=sys.stderr) as shown:
            for unit in shown:
                report.add(unit)
    else:
        for unit in units:
            report.add(unit)


def _reports(entries: Sequence[UnitEntry], check: _Check) -> Iterator[UnitReport]:
    """In the order of the entries, so that the output does not depend on which finishes first."""
    workers = min(len(entries), len(os.sched_getaffinity(0)))
    if workers < 2:
        yield from map(check, entries)
        return

    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
    from multiprocessing import get_context

    pending: deque[Future[UnitReport]] = deque()
    pool = ProcessPoolExecutor(workers, get_context("fork"), initializer=_start_worker)
    handler = signal.signal(signal.SIGTERM, _interrupt)
    try:
        for entry in entries:
            pending.append(pool.submit(_in_worker, check, entry))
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


def _in_worker(check: _Check, entry: UnitEntry) -> UnitReport:
    try:
        return check(entry)
    except Interrupted:
        # The unit's files are removed by now. If this worker went on, it could wait for ever for a killed one's lock.
        os._exit(1)
