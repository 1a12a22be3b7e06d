"""Findings as a compiler shows them, with the source line and carets."""

from unicodedata import combining, east_asian_width

from click import style

from omppd.lint.report import Excerpt, Finding, Report
from omppd.support.patterns import lazy_pattern

_COLOURS = {"error": "red", "warning": "magenta"}
_WIDEST = 160
# A source line must not steer the terminal.
_CONTROL = lazy_pattern(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\udc80-\udcff]")


def render(report: Report) -> str:
    """In colour, which `click.echo` removes where there is no terminal."""
    return "".join(map(_finding, report.findings))


def closing_remarks(report: Report) -> str:
    """For standard error, whatever the format: what was not checked, and the tally."""
    files_by_message: dict[str, list[str]] = {}
    for failure in report.failures:
        files_by_message.setdefault(failure.message, []).append(failure.file)
    lines = []
    for message, files in files_by_message.items():
        others = f" and {len(files) - 3} more" if len(files) > 3 else ""
        lines.append(f"{message}omppd: note: could not check {', '.join(files[:3])}{others}")
    if report.rules_not_run:
        lines.append(f"omppd: note: without a compiler, these rules did not run: {', '.join(report.rules_not_run)}")
    if report.findings:
        tally = f"{_count(len(report.findings), 'finding')} in {_count(report.units, 'unit')}"
        lines.append(f"omppd: {tally}; 'omppd rule NAME' explains a rule")
    return "".join(line + "\n" for line in lines)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)


def _finding(finding: Finding) -> str:
    diagnostic = finding.diagnostic
    colour = _COLOURS[diagnostic.severity]

    def line(place: object, kind: str, kind_colour: str, text: str) -> str:
        return f"{style(f'{place}:', bold=True)} {style(f'{kind}:', fg=kind_colour, bold=True)} {text}"

    headline = f"{_printable(diagnostic.text)} [{style(diagnostic.rule, fg=colour)}]"
    lines = [line(diagnostic.location, diagnostic.severity, colour, headline)]
    if finding.excerpt:
        lines += _quoted(finding.excerpt, diagnostic.location.line, colour)
    lines.append(line(diagnostic.location, "note", "cyan", f"for {', '.join(finding.targets)}"))
    for note in diagnostic.notes:
        lines.append(line(note.location or diagnostic.location, "note", "cyan", _printable(note.text)))
    return "\n".join(lines) + "\n"


def _quoted(excerpt: Excerpt, number: int, colour: str) -> list[str]:
    left = max(0, excerpt.start - _WIDEST // 2) if len(excerpt.text) > _WIDEST else 0
    text = _printable(excerpt.text[left : left + _WIDEST])
    indent, end = (_width(text[: column - left].expandtabs()) for column in (excerpt.start, excerpt.stop))
    carets = style("^".ljust(end - indent, "~"), fg=colour, bold=True)
    gutter = f"{number:>5}"
    return [f"{gutter} | {text.expandtabs()}", f"{' ' * len(gutter)} | {' ' * indent}{carets}"]


def _width(text: str) -> int:
    return sum(0 if combining(letter) else 2 if east_asian_width(letter) in "WF" else 1 for letter in text)
