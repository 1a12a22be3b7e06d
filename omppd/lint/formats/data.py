"""Findings as plain JSON."""

from typing import Any

from omppd.lint.report import Finding, Report
from omppd.project.json_output import as_json
from omppd.support.diagnostics import Location


def render(report: Report) -> str:
    return as_json(
        {
            "findings": [_finding(finding) for finding in report.findings],
            "failures": [failure._asdict() for failure in report.failures],
            "rules_not_run": report.rules_not_run,
            "units": report.units,
        }
    )


def _place(location: Location | None) -> dict[str, Any]:
    if not location:
        return {}
    return location._asdict() if location.line else {"file": location.file}


def _finding(finding: Finding) -> dict[str, Any]:
    diagnostic = finding.diagnostic
    return {
        "rule": diagnostic.rule,
        "severity": diagnostic.severity,
        "message": diagnostic.text,
        **_place(diagnostic.location),
        **({"end_column": finding.excerpt.stop + 1} if finding.excerpt else {}),
        "targets": finding.targets,
        "names": diagnostic.names,
        "notes": [{"message": note.text, **_place(note.location)} for note in diagnostic.notes],
    }
