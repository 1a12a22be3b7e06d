"""Checking many units, on all processors."""

import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import click

from omppd.lint.inputs import Inputs
from omppd.lint.job import Job, Settings
from omppd.lint.report import Report, UnitReport
from omppd.lint.rules import ALL
from omppd.lint.rules.missing_pass import check_binaries
from omppd.lint.target_lists import anchored
from omppd.lint.unit_check import check_unit
from omppd.support.diagnostics import Allowances
from omppd.support.errors import Interrupted, Refusal
from omppd.targets.catalog import Catalog
from omppd.targets.target import parse_list

# Enough to keep every worker busy behind one slow unit, and few enough that memory does not grow with the project.
_QUEUED_PER_WORKER = 16


def checked_settings(settings: Settings) -> Settings:
    """Refuse once what every unit would refuse, and make paths hold in every unit's directory."""
    Allowances(settings.allowed)
    specs = parse_list(settings.targets) if settings.targets is not None else []
    catalog = Catalog(settings.selectors, specs)
    for spec in specs:
        catalog.canonical(spec)
    compiler = settings.compiler
    return settings._replace(
        targets=settings.targets and anchored(settings.targets),
        selectors=tuple(map(os.path.abspath, settings.selectors)),
        compiler=os.path.abspath(compiler) if compiler and "/" in compiler else compiler,
    )


def lint(inputs: Inputs, settings: Settings) -> Report:
    report = Report(tuple(rule.name for rule in ALL if rule.needs_compiler and not settings.uses_compiler))
    report.add_failures(inputs.failures)
    _check_all(inputs.sources, settings, report)
    _check_all([job for job in inputs.headers if job.path not in report.files], settings, report)
    for unit in check_binaries(inputs.binaries, settings):
        report.add(unit)
    return report


def _check_all(jobs: Sequence[Job], settings: Settings, report: Report) -> None:
    units = _reports(jobs, settings)
    if len(jobs) > 1 and sys.stderr.isatty():
        with click.progressbar(units, len(jobs), "lint", show_pos=True, file=sys.stderr) as shown:
            for unit in shown:
                report.add(unit)
    else:
        for unit in units:
            report.add(unit)


def _reports(jobs: Sequence[Job], settings: Settings) -> Iterator[UnitReport]:
    """In the order of the jobs, so that the output does not depend on which finishes first."""
    check = partial(check_unit, settings=settings, base=os.path.realpath(os.getcwd()))
    workers = min(len(jobs), len(os.sched_getaffinity(0)))
    if workers < 2:
        yield from map(check, jobs)
        return

    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
    from multiprocessing import get_context

    pending: deque[Future[UnitReport]] = deque()
    pool = ProcessPoolExecutor(workers, get_context("fork"), initializer=_start_worker)
    handler = signal.signal(signal.SIGTERM, _interrupt)
    try:
        for job in jobs:
            pending.append(pool.submit(_in_worker, check, job))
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


def _in_worker(check: Callable[[Job], UnitReport], job: Job) -> UnitReport:
    try:
        return check(job)
    except Interrupted:
        # It has cleaned up. If it went on, it could wait for ever on a lock that a killed worker holds.
        os._exit(1)
