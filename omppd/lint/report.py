"""What a run found, each thing once."""

from collections.abc import Iterable
from typing import NamedTuple

from omppd.project.entry import Unchecked, UnitEntry
from omppd.support.diagnostics import Diagnostic
from omppd.unit.passes import PassText


class Excerpt(NamedTuple):
    """The source line of a finding, and the characters that it is about."""

    text: str
    start: int
    stop: int


class Finding(NamedTuple):
    diagnostic: Diagnostic
    targets: tuple[str, ...]
    excerpt: Excerpt | None = None


def found_in(text: PassText, diagnostic: Diagnostic) -> Finding:
    return Finding(diagnostic, (text.label,))


class Linkable(NamedTuple):
    """A source that may have device code."""

    entry: UnitEntry
    files: tuple[str, ...]
    allowed: tuple[str, ...]  # by its own command
    names: frozenset[str]  # of the symbols that it may share with others; none unless the lint had to compile it


class UnitReport(NamedTuple):
    findings: list[Finding]
    failures: list[Unchecked]
    files: list[str]  # the real paths of the user's files that it reads
    units: int = 1
    linkable: Linkable | None = None


class Report:
    def __init__(self, rules_not_run: tuple[str, ...]) -> None:
        self.rules_not_run = rules_not_run
        self.units = 0
        self.files: set[str] = set()
        self.linkable: list[Linkable] = []
        self._findings: dict[object, Finding] = {}
        self._failures: set[Unchecked] = set()

    def add_failures(self, failures: Iterable[Unchecked]) -> None:
        self._failures.update(failures)

    def add(self, unit: UnitReport) -> None:
        self.units += unit.units
        self.files.update(unit.files)
        self.add_failures(unit.failures)
        if unit.linkable:
            self.linkable.append(unit.linkable)
        for finding in unit.findings:
            # One finding may be worded differently for each target or unit, so its text is no part of the key.
            key = (finding.diagnostic.rule, finding.diagnostic.location, finding.diagnostic.names[:1])
            first = self._findings.get(key, finding)
            self._findings[key] = first._replace(targets=tuple(dict.fromkeys(first.targets + finding.targets)))

    @property
    def findings(self) -> list[Finding]:
        return sorted(self._findings.values(), key=lambda found: (found.diagnostic.location, found.diagnostic.rule))

    @property
    def failures(self) -> list[Unchecked]:
        return sorted(self._failures)

    @property
    def status(self) -> int:
        if self._failures:
            return 2
        return 1 if self._findings else 0
