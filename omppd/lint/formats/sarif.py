"""Findings as SARIF 2.1.0, which code hosts and editors read."""

from typing import Any

from omppd import __version__
from omppd.lint.reference import as_markdown, as_text
from omppd.lint.report import Finding, Report
from omppd.lint.rules import ALL
from omppd.lint.rules.rule import Rule
from omppd.project.json_output import as_json
from omppd.support import sarif
from omppd.support.diagnostics import Location

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def render(report: Report) -> str:
    notifications = [
        {
            "level": "error",
            "message": sarif.message(failure.message),
            "locations": [sarif.location(Location(failure.file))],
        }
        for failure in report.failures
    ]
    notifications += [
        {"level": "note", "message": sarif.message(f"{name} needs a compiler, and did not run")}
        for name in report.rules_not_run
    ]
    run = {
        "tool": {"driver": {"name": "omppd", "version": __version__, "rules": [_rule(rule) for rule in ALL]}},
        "originalUriBaseIds": sarif.root_of_paths(),
        "columnKind": "unicodeCodePoints",
        "invocations": [{"executionSuccessful": not report.failures, "toolExecutionNotifications": notifications}],
        "results": [_result(finding) for finding in report.findings],
    }
    return as_json({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _rule(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.name,
        "shortDescription": {"text": rule.finds},
        "fullDescription": {"text": " ".join(rule.why.split())},
        "help": {"text": as_text(rule), "markdown": as_markdown(rule)},
        "defaultConfiguration": {"level": rule.severity},
    }


def _result(finding: Finding) -> dict[str, Any]:
    diagnostic, end_column = finding.diagnostic, finding.excerpt.stop + 1 if finding.excerpt else 0
    return {
        **sarif.result(diagnostic, [f"for {', '.join(finding.targets)}"], end_column),
        "ruleIndex": [rule.name for rule in ALL].index(diagnostic.rule),
        "properties": {"targets": finding.targets},
    }
