"""Every rule over one unit."""

import os
from collections.abc import Iterable, Iterator, Sequence

from omppd.lint.places import placed, shown_path
from omppd.lint.report import Finding, Linkable, UnitReport
from omppd.lint.rules.rule import Rule
from omppd.lint.shortcut import may_be_refused, may_read_unset_constant
from omppd.lint.suppression import is_suppressed
from omppd.project.configuring import Configured, configured
from omppd.project.entry import Options, Unchecked, UnitEntry
from omppd.project.named_isas import open_for_reading
from omppd.support.diagnostics import Allowances, Rejected
from omppd.support.errors import Refusal, ToolFailed
from omppd.support.patterns import lazy_pattern
from omppd.support.text import parse_marker
from omppd.syntax.unit import Parsed
from omppd.unit.passes import Configuration, Passes

_ENTERED = lazy_pattern(r'\n(# 1 "[^\n]*" 1[ \d]*)(?=\n)')
_COMPUTED_INCLUDE = lazy_pattern(r"#[ \t]*include[ \t]+[A-Za-z_]")


def check_unit(entry: UnitEntry, given: Options, rules: Sequence[Rule], base: str) -> UnitReport:
    """`base` is the folder from which paths are shown. What goes wrong with the unit is part of its report."""
    name = shown_path(entry.path, base)
    try:
        with configured(entry, given) as unit:
            report, names = _check(unit, rules, name, base)
            if report.failures or not unit.configuration.survey.may_have_device_code(unit.command.models):
                return report
            allowed = tuple(unit.command.own_values("allow"))
            return report._replace(linkable=Linkable(entry, tuple(report.files), allowed, frozenset(names)))
    except Refusal as refusal:
        problem = refusal
    except OSError as error:
        problem = Refusal(f"{error.filename or name}: {error.strerror}")
    except RecursionError:
        problem = Refusal("the source nests deeper than the limit that omppd can follow")
    return UnitReport([], [Unchecked(name, problem.render())], [])


def _check(unit: Configured, rules: Sequence[Rule], name: str, base: str) -> tuple[UnitReport, set[str]]:
    """With the names of the symbols that it may share, if it had to be compiled."""
    configuration = unit.configuration
    files = configuration.survey.files
    # What an imported module holds shows only in a compile.
    imports = configuration.unit.has_modules and configuration.survey.may_name(["module", "import"])
    if not imports and not _could_have_findings(configuration):
        return UnitReport([], [], list(map(os.path.realpath, configuration.survey.files))), set()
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
    return UnitReport(shown, unchecked, list(map(os.path.realpath, files))), names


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
