"""Findings as data, and their one text form."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from omppd.support.errors import Refusal

RULES = (
    "unbalanced-region",
    "bad-selector",
    "unsupported",
    "nonstandard-selector",
    "unknown-trait",
    "host-evaluated",
    "signature-mismatch",
    "layout-mismatch",
    "capture-mismatch",
    "missing-kernel",
    "missing-pass",
    "routine-mismatch",
    "conflicting-definition",
    "missing-definition",
    "never-matches",
    "ambiguous-variant",
    "late-variant",
    "divergent-constant",
    "sharing-mismatch",
    "macro-leak",
)

Place = tuple[str, int]  # a file and a line


class Location(NamedTuple):
    file: str
    line: int = 0
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file


# Of a message that is about no file. It is shown as `omppd: error: …`.
NOWHERE = Location("omppd")


class Note(NamedTuple):
    text: str
    location: Location | None = None


class Diagnostic(NamedTuple):
    rule: str  # empty for a failure that breaks no rule
    text: str
    location: Location
    notes: tuple[Note, ...] = ()
    severity: str = "error"
    names: tuple[str, ...] = ()  # what `--omppd-allow=RULE:NAME` may call it
    subject: Hashable = None  # findings with the same subject are one problem, and only the first is shown

    def render(self) -> str:
        tag = f" [{self.rule}]" if self.rule else ""
        lines = [f"{self.location}: {self.severity}: {self.text}{tag}"]
        lines += [f"{note.location or self.location}: note: {note.text}" for note in self.notes]
        return "\n".join(lines) + "\n"


def rendered(diagnostics: Iterable[Diagnostic]) -> str:
    return "".join(diagnostic.render() for diagnostic in diagnostics)


class Rejected(Refusal):
    """The program breaks a rule."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(diagnostics[0].text)
        self.diagnostics = diagnostics

    def render(self) -> str:
        return rendered(self.diagnostics)


def reject(rule: str, text: str, location: Location, *notes: str) -> Rejected:
    return Rejected(Diagnostic(rule, text, location, tuple(map(Note, notes))))


def unsupported(text: str, way_out: str, file: str = "") -> Rejected:
    return reject("unsupported", text, Location(file) if file else NOWHERE, way_out)


def nearest(name: str, known: Iterable[str]) -> str:
    """A suggestion to append to a message, or nothing."""
    from difflib import get_close_matches

    by_lower_case = {candidate.lower(): candidate for candidate in sorted(known)}
    matches = get_close_matches(name.lower(), by_lower_case, n=1)
    return f"; did you mean '{by_lower_case[matches[0]]}'?" if matches else ""


class Allowances:
    """The findings that the user accepts, each spelled RULE or RULE:NAME."""

    def __init__(self, spellings: Sequence[str]) -> None:
        self._allowed = {spelling.partition(":")[::2] for spelling in spellings}
        for rule, _ in self._allowed:
            if rule not in RULES:
                raise Refusal(f"there is no rule '{rule}' to allow{nearest(rule, RULES)}")

    def remaining(self, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
        """What is not allowed, each finding once."""
        by_subject: dict[Hashable, Diagnostic] = {}
        for diagnostic in diagnostics:
            if not any((diagnostic.rule, name) in self._allowed for name in ("", *diagnostic.names)):
                by_subject.setdefault(diagnostic.subject or diagnostic, diagnostic)
        return list(by_subject.values())

    def enforce(self, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
        """Raise if an error remains; else return the warnings."""
        remaining = self.remaining(diagnostics)
        if any(diagnostic.severity == "error" for diagnostic in remaining):
            raise Rejected(*remaining)
        return remaining
