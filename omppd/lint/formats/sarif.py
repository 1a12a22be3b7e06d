"""Findings as SARIF 2.1.0, which code hosts and editors read."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from omppd import __version__
from omppd.lint.formats.data import as_json
from omppd.lint.reference import as_markdown, as_text
from omppd.lint.report import Finding, Report
from omppd.lint.rules import ALL
from omppd.lint.rules.rule import Rule
from omppd.support.diagnostics import Location

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_ROOT = "%SRCROOT%"


def render(report: Report) -> str:
    notifications = [
        {"level": "error", "message": _message(failure.message), "locations": [_location(Location(failure.file))]}
        for failure in report.failures
    ]
    notifications += [
        {"level": "note", "message": _message(f"{name} needs a compiler, and did not run")}
        for name in report.rules_not_run
    ]
    run = {
        "tool": {"driver": {"name": "omppd", "version": __version__, "rules": [_rule(rule) for rule in ALL]}},
        "originalUriBaseIds": {_ROOT: {"uri": Path.cwd().as_uri().rstrip("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "invocations": [{"executionSuccessful": not report.failures, "toolExecutionNotifications": notifications}],
        "results": [_result(finding) for finding in report.findings],
    }
    return as_json({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _message(text: str) -> dict[str, str]:
    """A brace would start a placeholder."""
    return {"text": text.strip().replace("{", "{{").replace("}", "}}")}


def _rule(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.name,
        "shortDescription": {"text": rule.finds},
        "fullDescription": {"text": " ".join(rule.why.split())},
        "help": {"text": as_text(rule), "markdown": as_markdown(rule)},
        "defaultConfiguration": {"level": rule.severity},
    }


def _location(location: Location, **more_of_region: int) -> dict[str, Any]:
    if os.path.isabs(location.file):
        artifact = {"uri": Path(location.file).as_uri()}
    else:
        artifact = {"uri": quote(os.fsencode(location.file)), "uriBaseId": _ROOT}
    region = {"region": {"startLine": location.line, "startColumn": max(1, location.column), **more_of_region}}
    return {"physicalLocation": {"artifactLocation": artifact, **(region if location.line else {})}}


def _result(finding: Finding) -> dict[str, Any]:
    diagnostic = finding.diagnostic
    remarks = [f"for {', '.join(finding.targets)}", *(note.text for note in diagnostic.notes if not note.location)]
    end = {"endColumn": finding.excerpt.stop + 1} if finding.excerpt else {}
    return {
        "ruleId": diagnostic.rule,
        "ruleIndex": [rule.name for rule in ALL].index(diagnostic.rule),
        "level": diagnostic.severity,
        "message": _message("\n".join([diagnostic.text, *remarks])),
        "locations": [_location(diagnostic.location, **end)],
        "relatedLocations": [
            {"id": number, "message": _message(note.text), **_location(note.location)}
            for number, note in enumerate(diagnostic.notes)
            if note.location
        ],
        "properties": {"targets": finding.targets},
    }
