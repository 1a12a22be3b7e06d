"""A diagnostic as a result of SARIF 2.1.0, the format that code hosts and editors read."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from omppd.support.diagnostics import NOWHERE, Diagnostic, Location

_ROOT = "%SRCROOT%"


def root_of_paths() -> dict[str, Any]:
    """A run's `originalUriBaseIds`, which says that relative paths start at the working folder."""
    return {_ROOT: {"uri": Path.cwd().as_uri().rstrip("/") + "/"}}


def message(text: str) -> dict[str, str]:
    """A single brace would start a placeholder."""
    return {"text": text.strip().replace("{", "{{").replace("}", "}}")}


def location(place: Location, end_column: int = 0) -> dict[str, Any]:
    if os.path.isabs(place.file):
        physical: dict[str, Any] = {"artifactLocation": {"uri": Path(place.file).as_uri()}}
    else:
        physical = {"artifactLocation": {"uri": quote(os.fsencode(place.file)), "uriBaseId": _ROOT}}
    if place.line:
        physical["region"] = {"startLine": place.line, "startColumn": max(1, place.column)}
        if end_column:
            physical["region"]["endColumn"] = end_column
    return {"physicalLocation": physical}


def result(diagnostic: Diagnostic, remarks: Sequence[str] = (), end_column: int = 0) -> dict[str, Any]:
    """A note with a place becomes a related location. Other notes, and `remarks`, are further lines of the message."""
    lines = [diagnostic.text, *remarks, *(note.text for note in diagnostic.notes if not note.location)]
    rule = {"ruleId": diagnostic.rule} if diagnostic.rule else {}
    return {
        **rule,
        "level": diagnostic.severity,
        "message": message("\n".join(lines)),
        "locations": [] if diagnostic.location == NOWHERE else [location(diagnostic.location, end_column)],
        "relatedLocations": [
            {"id": number, "message": message(note.text), **location(note.location)}
            for number, note in enumerate(diagnostic.notes)
            if note.location
        ],
    }
