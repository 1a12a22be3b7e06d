"""Clang's preprocessor prints the line breaks in a raw string without counting them, so later lines come too late."""

from omppd.support.patterns import lazy_pattern
from omppd.support.text import Marker, directives, parse_marker
from omppd.syntax.lexer import logical_line_at

_OPENING = lazy_pattern(r'R"[^\s()\\"]{0,16}\(')


def with_true_lines(output: str) -> str:
    """With a line marker behind each line that a raw string has carried over several."""
    pieces, copied, seen = [], 0, 0
    place = Marker(1, "")  # of the text at `copied`
    while opening := _OPENING.search(output, seen):
        start = output.rfind("\n", 0, opening.start()) + 1
        line = logical_line_at(output, start)
        seen = max(start + len(line), opening.end())
        if line.count("\n") < 2:
            continue
        before, counted = output[copied:start], 0
        for offset, directive in directives(before):
            if marker := parse_marker(directive):
                place, counted = marker, offset + len(directive) + 1
        place = Marker(place.line + before.count("\n", counted) + 1, place.file, system=place.system)
        pieces += [before, line, f"{place}\n"]
        copied = seen
    return "".join([*pieces, output[copied:]])
