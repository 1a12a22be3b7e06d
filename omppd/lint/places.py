"""Findings put where users see them: by the path that leads there from their folder, and at the right column."""

import os
import re

from omppd.diagnostics import Location
from omppd.lint.report import Excerpt, Finding
from omppd.regions.source import Source, Sources
from omppd.text import is_inside


def shown_path(path: str, base: str) -> str:
    """One spelling for each file, however a unit reaches it: relative if it lies under `base`."""
    if not os.path.exists(path):
        return path
    real = os.path.realpath(path)
    return os.path.relpath(real, base) if is_inside(real, [base]) else real


def placed(finding: Finding, sources: Sources, base: str) -> Finding:
    def shown(location: Location) -> Location:
        return location._replace(file=shown_path(location.file, base))

    diagnostic = finding.diagnostic
    location, excerpt = _pinpoint(diagnostic.location, diagnostic.names, sources.get(diagnostic.location.file))
    notes = tuple(
        note._replace(location=shown(_pinpoint(note.location, diagnostic.names, sources.get(note.location.file))[0]))
        if note.location
        else note
        for note in diagnostic.notes
    )
    return finding._replace(diagnostic=diagnostic._replace(location=shown(location), notes=notes), excerpt=excerpt)


def _pinpoint(location: Location, names: tuple[str, ...], source: Source) -> tuple[Location, Excerpt | None]:
    """Columns of preprocessed text are not the source's, so look for the name, on continued lines too."""
    index = source.index_of(location.line)
    if index < 0:
        return location, None
    logical = source.lines[index]
    rest = logical.text.split("\n")[location.line - logical.number :]
    if not rest or not rest[0].strip():
        return location, None
    for name in filter(None, names):
        for further, text in enumerate(rest):
            if found := re.search(rf"(?<![\w$]){re.escape(name)}(?![\w$])", _without_comments(text)):
                return Location(location.file, location.line + further, found.start() + 1), Excerpt(text, *found.span())
    code = _without_comments(rest[0]).rstrip("\\ \t") or rest[0]
    start = len(code) - len(code.lstrip())
    return location._replace(column=start + 1), Excerpt(rest[0], start, len(code))


def _without_comments(line: str) -> str:
    return re.sub(r"/\*.*?(?:\*/|$)|//.*", lambda comment: " " * len(comment[0]), line)
