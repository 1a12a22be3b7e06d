"""A source file with its elided lines blanked. Line numbers stay as they were."""

import sys
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from omppd.regions.source import LineKind, Source

END_OF_FILE = sys.maxsize


class Span(NamedTuple):
    """The lines strictly between two lines."""

    after: int
    before: int


class Depth(Enum):
    """How much of a span is blanked. Whatever could end the region must stay until the end has been seen."""

    DIRECTIVES = auto()  # macros or other files may end a region, so text and conditionals stay
    TEXT = auto()  # only region pragmas and the conditionals around them stay
    EVERYTHING = auto()


def blank(source: Source, spans: Sequence[Span], depth: Depth, replaced: Mapping[int, str], renumber: bool) -> str:
    """`replaced` gives lines a new text, even in a span; an empty one keeps the line as it is.

    Without `renumber`, `#line` is blanked everywhere.
    """
    lines = source.lines
    texts = [line.blanked if line.kind is LineKind.RENUMBER and not renumber else line.text for line in lines]
    for span in spans:
        first = source.index_of(span.after) + 1
        stop = len(lines) if span.before > source.last_line else source.index_of(span.before)
        for index in range(first, stop):
            if not _stays(source, index, range(first, stop), depth):
                texts[index] = lines[index].blanked
    for number, text in replaced.items():
        index = source.index_of(number)
        texts[index] = text + lines[index].blanked if text else lines[index].text
    return "".join(texts)


def _stays(source: Source, index: int, span: range, depth: Depth) -> bool:
    kind = source.lines[index].kind
    if kind in (LineKind.IF, LineKind.ELSE, LineKind.ENDIF):
        conditional = source.conditionals.get(index)
        if not conditional or conditional.first not in span or conditional.last not in span:
            return True
        return depth is Depth.DIRECTIVES or (depth is Depth.TEXT and conditional.holds_region_pragma)
    if kind in (LineKind.BEGIN, LineKind.END):
        return depth is not Depth.EVERYTHING
    return kind is LineKind.TEXT and depth is Depth.DIRECTIVES


def by_inclusion(versions: Sequence[str], key: int) -> str:
    """One file that reads as each version in turn, for a header that is elided differently each time."""
    if len(set(versions)) == 1:
        return versions[0]
    branches = []
    for turn, text in enumerate(versions[:-1]):
        keyword, was_read = "elif" if turn else "if", f"__omppd_read_{key}_{turn}"
        branches.append(f"#{keyword} !defined {was_read}\n#define {was_read}\n#line 1\n{text}\n")
    return "".join(branches) + f"#else\n#line 1\n{versions[-1]}\n#endif\n"
