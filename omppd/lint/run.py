"""One run of the lint: each unit alone, and then those that a link would put together."""

import os
import sys
from collections.abc import Callable, Sequence
from functools import partial

import click

from omppd.lint.report import Report, UnitReport
from omppd.lint.rules import ALL
from omppd.lint.unit_check import check_unit
from omppd.lint.workers import in_workers
from omppd.project.entry import Options, UnitEntry
from omppd.project.inputs import Inputs

_Check = Callable[[UnitEntry], UnitReport]


def lint(inputs: Inputs, given: Options, is_portable: bool) -> Report:
    report = Report(tuple(rule.name for rule in ALL if rule.needs_compiler and not given.uses_compiler))
    report.add_failures(inputs.failures)
    rules = [rule for rule in ALL if is_portable or not rule.only_if_portable]
    base = os.path.realpath(os.getcwd())
    check = partial(check_unit, given=given, rules=rules, base=base)
    _check_all(inputs.sources, check, report)
    _check_together(report, given, base)
    _check_all([entry for entry in inputs.headers if entry.path not in report.files], check, report)
    if inputs.binaries:
        from omppd.lint.binaries import check_binaries

        for unit in check_binaries(inputs.binaries, given):
            report.add(unit)
    return report


def _check_together(report: Report, given: Options, base: str) -> None:
    if len(report.linkable) < 2 or not any(unit.names for unit in report.linkable):
        return
    from omppd.lint.partners import units_with_partners

    if first := units_with_partners(report.linkable):
        from omppd.lint.between_units import check_together

        report.add(check_together(first, report.linkable, given, base))


def _check_all(entries: Sequence[UnitEntry], check: _Check, report: Report) -> None:
    units = in_workers(check, entries)
    if len(entries) > 1 and sys.stderr.isatty():
        with click.progressbar(units, len(entries), "lint", show_pos=True, file=sys.stderr) as shown:
            for unit in shown:
                report.add(unit)
    else:
        for unit in units:
            report.add(unit)
