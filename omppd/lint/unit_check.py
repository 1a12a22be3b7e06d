"""Every rule over one unit."""

import os
from collections.abc import Iterable

from omppd.lint.job import Job, Settings
from omppd.lint.places import placed, shown_path
from omppd.lint.report import Failure, Finding, UnitReport
from omppd.lint.rules import ALL
from omppd.lint.subject import Subject
from omppd.lint.suppression import is_suppressed
from omppd.lint.workbench import Workbench, opened
from omppd.support.diagnostics import Allowances
from omppd.support.errors import Refusal


def check_unit(job: Job, settings: Settings, base: str) -> UnitReport:
    """`base` is the folder from which paths are shown. What goes wrong with the unit is part of its report."""
    name = shown_path(job.path, base)
    try:
        with opened(job, settings) as bench:
            return _check(bench, name, base)
    except Refusal as refusal:
        message = refusal.render()
    except OSError as error:
        message = f"omppd: error: {error.filename or name}: {error.strerror}\n"
    except RecursionError:
        message = "omppd: error: the source nests deeper than the limit that omppd can follow\n"
    return UnitReport([], [Failure(name, message)], [])


def _check(bench: Workbench, name: str, base: str) -> UnitReport:
    files = [os.path.realpath(path) for path in bench.survey.files]
    if not bench.can_differ():
        return UnitReport([], [], files)
    subject = Subject(bench)
    findings = list(subject.findings)
    for rule in ALL:
        findings += rule.check(subject) if rule.check else ()
    if bench.session and subject.host and subject.has_device_code:
        from omppd.lint.layouts import layout_findings

        broken = {label for found in findings if found.diagnostic.severity == "error" for label in found.targets}
        findings += layout_findings(subject)
        # Where a rule has found an error, the compiler would only repeat it.
        subject.failures = {label: said for label, said in subject.failures.items() if label not in broken}
    files += [
        os.path.realpath(path) for view in subject.views for path, system in view.elided.files.items() if not system
    ]
    failures = [Failure(name, subject.failure_messages)] if subject.failures else []
    return UnitReport([placed(found, bench.sources, base) for found in _to_tell(subject, findings)], failures, files)


def _to_tell(subject: Subject, findings: Iterable[Finding]) -> Iterable[Finding]:
    allowances = Allowances(subject.bench.allowed)
    system = {path for view in subject.views for path, is_system in view.elided.files.items() if is_system}
    for finding in findings:
        diagnostic = finding.diagnostic
        is_someone_elses = diagnostic.severity == "warning" and diagnostic.location.file in system
        source = subject.bench.sources.get(diagnostic.location.file)
        if allowances.remaining([diagnostic]) and not is_someone_elses and not is_suppressed(diagnostic, source):
            yield finding
