"""A source file as logical lines, read without preprocessing it."""

import os
import re
from bisect import bisect_right
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from omppd.openmp.directive import parse_directive
from omppd.support.limits import check_size
from omppd.support.patterns import lazy_pattern
from omppd.support.text import read_text
from omppd.syntax.lexer import logical_lines, split_directive

_INCLUDED_NAME = lazy_pattern(r'include\s*["<](?:[^">]*/)?([^">/]+)[">]')
# These two search a whole file without splitting it into lines. They only choose how cautious elision is.
_ANY_REGION = lazy_pattern(r"\b(?:begin|end)\W+declare[\W_]+variant\b")
_SPELLED_OUT_REGION = lazy_pattern(r"^[ \t]*#[ \t]*pragma[ \t]+omp[ \t]+(begin|end)\W+declare[\W_]+variant\b", re.M)
_CLIMB = lazy_pattern(r"\.\./.*")
_DOTS_IN_A_MACRO = lazy_pattern(r"(?m)\.\.(?<!\.\.\.)[ \t]*$")
_ANY_LEVELS = 64


def levels_climbed(text: str) -> int:
    """At most how many folders a header's name in this text goes up: 2 for `#include "../../a.h"`."""
    for dots in _DOTS_IN_A_MACRO.finditer(text):
        if "define" in text[text.rfind("\n", 0, dots.start()) + 1 : dots.start()]:
            return _ANY_LEVELS
    return max((line.count("../") for line in _CLIMB.findall(text)), default=0)


class LineKind(Enum):
    TEXT = auto()
    IF = auto()
    ELSE = auto()
    ENDIF = auto()
    BEGIN = auto()
    END = auto()
    RENUMBER = auto()
    OTHER_DIRECTIVE = auto()


_KINDS = {
    **dict.fromkeys(("if", "ifdef", "ifndef"), LineKind.IF),
    **dict.fromkeys(("else", "elif", "elifdef", "elifndef"), LineKind.ELSE),
    "endif": LineKind.ENDIF,
    "line": LineKind.RENUMBER,
}


class Line(NamedTuple):
    number: int
    text: str
    kind: LineKind
    pragma: str = ""  # of a BEGIN, on one line and without comments

    @property
    def blanked(self) -> str:
        """Just its line breaks."""
        return "\n" * self.text.count("\n")


class Conditional(NamedTuple):
    """An `#if` … `#endif`, as indexes of lines."""

    first: int
    last: int
    holds_region_pragma: bool


def _classify(number: int, text: str) -> Line:
    split = split_directive(text)
    if not split:
        return Line(number, text, LineKind.TEXT)
    word, rest = split
    if word == "pragma" and rest.startswith("omp"):
        directive = parse_directive(f"#pragma {rest}") if "variant" in rest else None
        if directive and directive.bounds_region:
            return Line(
                number, text, LineKind.BEGIN if directive.words[0] == "begin" else LineKind.END, f"#pragma {rest}"
            )
        # Other OpenMP pragmas count as text: they define no macro, and a macro in one may expand to a region's end.
        return Line(number, text, LineKind.TEXT)
    return Line(number, text, LineKind.RENUMBER if word.isdigit() else _KINDS.get(word, LineKind.OTHER_DIRECTIVE))


class Source:
    def __init__(self, text: str) -> None:
        self.text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

    @cached_property
    def hides_region_pragmas(self) -> bool:
        """Whether a macro, `_Pragma` or attribute may begin or end a region."""
        if "variant" not in self.text:
            return False
        return len(_ANY_REGION.findall(self.text)) > len(_SPELLED_OUT_REGION.findall(self.text))

    @cached_property
    def levels_climbed(self) -> int:
        return levels_climbed(self.text)

    @cached_property
    def shares_a_region(self) -> bool:
        """Whether it seems to begin a region that another file ends, or the reverse."""
        if "variant" not in self.text:
            return False
        depth = 0
        for word in _SPELLED_OUT_REGION.findall(self.text):
            depth += 1 if word == "begin" else -1
            if depth < 0:
                break
        return depth != 0

    @cached_property
    def lines(self) -> list[Line]:
        lines, number = [], 1
        for text in logical_lines(self.text):
            lines.append(_classify(number, text))
            number += text.count("\n")
        return lines

    @cached_property
    def _numbers(self) -> list[int]:
        return [line.number for line in self.lines]

    @cached_property
    def last_line(self) -> int:
        return self.text.removesuffix("\n").count("\n") + 1

    def lines_including(self, names: set[str]) -> list[int]:
        """The `#include` lines that name one of these files, in any folder."""
        if not names:
            return []
        directives = (line for line in self.lines if line.kind is LineKind.OTHER_DIRECTIVE)
        return [line.number for line in directives if not names.isdisjoint(_INCLUDED_NAME.findall(line.text))]

    def index_of(self, number: int) -> int:
        """The logical line that holds a physical one; -1 for line 0."""
        return bisect_right(self._numbers, number) - 1

    def line_at(self, number: int) -> str:
        """The text of the logical line that holds a physical one. Empty if there is none."""
        index = self.index_of(number)
        return self.lines[index].text if index >= 0 else ""

    @cached_property
    def conditionals(self) -> dict[int, Conditional]:
        """By the index of each of its directives."""
        found: dict[int, Conditional] = {}
        unfinished: list[list[int]] = []
        last_pragma = -1
        for index, line in enumerate(self.lines):
            if line.kind in (LineKind.BEGIN, LineKind.END):
                last_pragma = index
            elif line.kind is LineKind.IF:
                unfinished.append([index])
            elif line.kind is LineKind.ELSE and unfinished:
                unfinished[-1].append(index)
            elif line.kind is LineKind.ENDIF and unfinished:
                members = [*unfinished.pop(), index]
                found |= dict.fromkeys(members, Conditional(members[0], index, last_pragma > members[0]))
        return found


class Sources:
    """Each file is read once a unit, so every pass sees the same text."""

    def __init__(self, piped: dict[str, str] | None = None) -> None:
        self.piped = {os.path.realpath(name): Source(text) for name, text in (piped or {}).items()}
        self._read = dict(self.piped)
        self._real_paths: dict[str, str] = {}

    def real_path(self, path: str) -> str:
        if path not in self._real_paths:
            # Resolving a path costs a system call for each step, and most files share their folders.
            folder, name = os.path.split(path)
            is_plain = name not in ("", ".", "..") and not os.path.islink(path)
            self._real_paths[path] = os.path.join(self.real_path(folder), name) if is_plain else os.path.realpath(path)
        return self._real_paths[path]

    def put(self, path: str, text: str) -> None:
        """From now on the file reads as this text."""
        self._read[self.real_path(path)] = Source(text)

    def get(self, path: str) -> Source:
        """Empty for a name that is no file, such as one that a generated source's line markers give."""
        real = self.real_path(path)
        if real not in self._read:
            readable = os.path.isfile(real) and os.access(real, os.R_OK)
            if readable:
                check_size(path, os.path.getsize(real))
            self._read[real] = Source(read_text(real) if readable else "")
        return self._read[real]
