"""Which spans of a file are elided, judging by its text alone. A right guess saves a round of preprocessing."""

from collections.abc import Callable
from typing import NamedTuple

from omppd.regions.blanking import Span
from omppd.regions.source import LineKind, Source


class Guess(NamedTuple):
    span: Span
    # Whether both pragmas stand in one branch of an `#if`. If the preprocessor then skips the first, it skips all.
    self_contained: bool


def guess_spans(source: Source, is_elided: Callable[[str], bool]) -> list[Guess]:
    if "variant" not in source.text:
        return []
    guesses = []
    branches = [0]
    depth = elided_at = begin_line = begin_branch = 0
    for line in source.lines:
        if line.kind is LineKind.IF:
            branches.append(line.number)
        elif line.kind is LineKind.ELSE:
            branches[-1] = line.number
        elif line.kind is LineKind.ENDIF and len(branches) > 1:
            branches.pop()
        elif line.kind is LineKind.BEGIN:
            depth += 1
            if not elided_at and is_elided(line.pragma):
                elided_at, begin_line, begin_branch = depth, line.number, branches[-1]
        elif line.kind is LineKind.END and depth:
            if depth == elided_at:
                guesses.append(Guess(Span(begin_line, line.number), begin_branch == branches[-1]))
                elided_at = 0
            depth -= 1
    return guesses
