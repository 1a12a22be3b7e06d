"""Every rule over one unit."""

import os
from collections.abc import Iterable, Iterator, Sequence, Set
from typing import NamedTuple

from omppd.lint.places import placed, shown_path
from omppd.lint.report import Finding, Linkable, UnitReport
from omppd.lint.rules.rule import Rule
from omppd.lint.shortcut import may_be_refused, may_read_unset_constant
from omppd.lint.suppression import is_suppressed
from omppd.project.configuring import Configured, configured
from omppd.project.entry import Options, Unchecked, UnitEntry
from omppd.project.named_isas import further_host_flags, open_for_reading
from omppd.support.diagnostics import Allowances, Note, Rejected
from omppd.support.errors import Refusal, ToolFailed
from omppd.support.patterns import lazy_pattern
from omppd.support.text import parse_marker
from omppd.syntax.unit import Parsed
from omppd.unit.passes import Configuration, Passes

_ENTERED = lazy_pattern(r'\n(# 1 "[^\n]*" 1[ \d]*)(?=\n)')
_COMPUTED_INCLUDE = lazy_pattern(r"#[ \t]*include[ \t]+[A-Za-z_]")


class _CheckedUnit(NamedTuple):
    report: UnitReport
    names: Set[str] = frozenset()  # of the symbols that it may share, if it had to be compiled
    host_flags: Sequence[tuple[str, ...]] = ()  # each turns on an ISA of the host's that its selectors name


def check_unit(entry: UnitEntry, given: Options, rules: Sequence[Rule], base: str) -> UnitReport:
    """`base` is the folder from which paths are shown. What goes wrong with the unit is part of its report."""
    name = shown_path(entry.path, base)
    try:
        with configured(entry, given) as unit:
            report, names, host_flags = _check(unit, rules, name, base)
            if not report.failures and unit.configuration.survey.may_have_device_code(unit.command.models):
                allowed = tuple(unit.command.own_values("allow"))
                report = report._replace(linkable=Linkable(entry, tuple(report.files), allowed, frozenset(names)))
        pending = list(host_flags)
        for flags in pending:
            with configured(entry, given._replace(flags=(*given.flags, *flags))) as unit:
                checked = _check(unit, rules, name, base)
            # They come last, since the report keeps the first of the findings that are alike.
            report.findings.extend(_with_flags(each, flags) for each in checked.report.findings)
            # A region that these flags keep may hold selectors that name further ISAs.
            known = {flag for each in pending for flag in each}
            further = (more for more in checked.host_flags if not known.issuperset(more))
            pending += [tuple(dict.fromkeys(flags + more)) for more in further]
        return report
    except Refusal as refusal:
        problem = refusal
    except OSError as error:
        problem = Refusal(f"{error.filename or name}: {error.strerror}")
    except RecursionError:
        problem = Refusal("the source nests deeper than the limit that omppd can follow")
    return UnitReport([], [Unchecked(name, problem.render())], [])


def _with_flags(finding: Finding, flags: Sequence[str]) -> Finding:
    notes = (*finding.diagnostic.notes, Note(f"this shows when the host is built with {' '.join(flags)}"))
    return finding._replace(diagnostic=finding.diagnostic._replace(notes=notes))


def _check(unit: Configured, rules: Sequence[Rule], name: str, base: str) -> _CheckedUnit:
    configuration = unit.configuration
    files = configuration.survey.files
    # What an imported module holds shows only in a compile.
    imports = configuration.unit.has_modules and configuration.survey.may_name(["module", "import"])
    if not imports and not _could_have_findings(configuration):
        return _CheckedUnit(UnitReport([], [], list(map(os.path.realpath, configuration.survey.files))))
    unit, passes = open_for_reading(unit)
    findings = list(_found_while_opening(passes))
    for rule in rules:
        if rule.check:
            findings += rule.check(passes)
    failures = {label: failure for label, failure in passes.failures.items() if isinstance(failure, ToolFailed)}
    names: set[str] = set()
    if unit.session and (doubtful := [text for text in passes.texts if imports or may_be_refused(passes, text)]):
        from omppd.lint.trial_build import trial_build

        trial = trial_build(unit, doubtful)
        findings += trial.findings
        names = trial.names
        # Where a rule has found an error, the compiler would only repeat it.
        explained = {label for found in findings if found.diagnostic.severity == "error" for label in found.targets}
        failures |= {label: failure for label, failure in trial.failures.items() if label not in explained}
    unchecked = [Unchecked(name, passes._replace(failures=dict(failures)).messages)] if failures else []
    files += [file for text in passes.texts for file in text.elided.users_files]
    shown = [placed(finding, configuration.sources, base) for finding in _to_show(passes, unit.allowances, findings)]
    report = UnitReport(shown, unchecked, list(map(os.path.realpath, files)))
    return _CheckedUnit(report, names, list(further_host_flags(unit, passes)))


def _could_have_findings(configuration: Configuration) -> bool:
    """Most units have no region and no target's macro. This tells so with one run of the preprocessor at most."""
    survey, unit = configuration.survey, configuration.unit
    if survey.may_differ or any(device.includes for device in configuration.devices):
        return True
    if not configuration.has_compiler:
        return any(_COMPUTED_INCLUDE.search(configuration.sources.get(path).text) for path in survey.files)
    completed = configuration.preprocessor.preprocess(unit, configuration.targets[0], str)
    markers = filter(None, map(parse_marker, dict.fromkeys(_ENTERED.findall(completed.stdout))))
    survey.look_at(marker.file for marker in markers)
    if survey.may_differ or completed.status:
        return True
    may_declare = unit.cxx and survey.may_declare_for_devices
    return may_declare and may_read_unset_constant(Parsed(completed.stdout, configuration.dialect), is_uniform=True)


def _found_while_opening(passes: Passes) -> Iterator[Finding]:
    for target in passes.configuration.targets:
        diagnostics = list(passes.warnings.get(target.label, ()))
        if isinstance(failure := passes.failures.get(target.label), Rejected):
            diagnostics += failure.diagnostics
        yield from (Finding(diagnostic, (target.label,)) for diagnostic in diagnostics)


def _to_show(passes: Passes, allowances: Allowances, findings: Iterable[Finding]) -> Iterator[Finding]:
    system_headers = {path for text in passes.texts for path, is_system in text.elided.files.items() if is_system}
    for finding in findings:
        diagnostic = finding.diagnostic
        is_someone_elses = diagnostic.severity == "warning" and diagnostic.location.file in system_headers
        source = passes.configuration.sources.get(diagnostic.location.file)
        if allowances.remaining([diagnostic]) and not is_someone_elses and not is_suppressed(diagnostic, source):
            yield finding
