"""Findings as plain JSON."""

import json
from typing import Any

from omppd.lint.report import Finding, Report
from omppd.support.diagnostics import Location
from omppd.support.text import encode


def as_json(document: object) -> str:
    """Bytes that are not UTF-8 become U+FFFD, since strict readers refuse lone surrogates."""
    return encode(json.dumps(document, indent=2, ensure_ascii=False)).decode("utf-8", "replace") + "\n"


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
