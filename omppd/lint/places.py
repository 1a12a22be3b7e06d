"""Findings put where users see them: by the path that leads there from their folder, and at the right column."""

import os
import re

from omppd.lint.report import Excerpt, Finding
from omppd.lint.rules import BY_NAME
from omppd.regions.source import Source, Sources
from omppd.support.diagnostics import Location, Note
from omppd.support.text import is_inside
from omppd.syntax.lexer import without_comments


def shown_path(path: str, base: str) -> str:
    """One spelling for each file, however a unit reaches it: relative if it lies under `base`."""
    if not os.path.exists(path):
        return path
    real = os.path.realpath(path)
    return os.path.relpath(real, base) if is_inside(real, [base]) else real


def placed(finding: Finding, sources: Sources, base: str) -> Finding:
    diagnostic = finding.diagnostic
    names = diagnostic.names if BY_NAME[diagnostic.rule].points_at_name else ()

    def pinpointed(location: Location) -> tuple[Location, Excerpt | None]:
        excerpt = _excerpt(sources.get(location.file), location.line, names)
        column = excerpt.start + 1 if excerpt else location.column
        return Location(shown_path(location.file, base), location.line, column), excerpt

    location, excerpt = pinpointed(diagnostic.location)
    notes = tuple(
        Note(note.text.replace("--omppd-allow=", "--allow "), note.location and pinpointed(note.location)[0])
        for note in diagnostic.notes
    )
    return finding._replace(diagnostic=diagnostic._replace(location=location, notes=notes), excerpt=excerpt)


def _excerpt(source: Source, number: int, names: tuple[str, ...]) -> Excerpt | None:
    """Columns of preprocessed text are not the source's, so it marks the first name it finds, else all the code."""
    index = source.index_of(number)
    if index < 0:
        return None
    logical = source.lines[index]
    rows = list(zip(logical.text.split("\n"), without_comments(logical.text).split("\n"), strict=True))
    if number - logical.number >= len(rows):
        return None
    text, code = rows[number - logical.number]
    code = code.rstrip("\\ \t")
    for name in filter(None, names):
        if found := re.search(rf"(?<![\w$]){re.escape(name)}(?![\w$])", code):
            return Excerpt(text, *found.span())
    return Excerpt(text, len(code) - len(code.lstrip()), len(code)) if code else None
