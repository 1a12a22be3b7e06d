"""The tokens of a preprocessed text, without those of the standard headers."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise, takewhile
from operator import itemgetter
from typing import NamedTuple

from omppd.openmp.directive import NEEDS_LOWERING, Directive, parse_directive
from omppd.support.diagnostics import Location, reject
from omppd.support.patterns import lazy_pattern
from omppd.support.text import (
    IDENTIFIER,
    STRING,
    Edit,
    LineMap,
    Marker,
    blanked,
    is_inside,
)
from omppd.syntax.pieces import CLOSERS, OPENERS, Piece, piece_of

NESTING_LIMIT = 1024
_WORDS = lazy_pattern(IDENTIFIER)
_STANDARD_WORD = lazy_pattern(rf"^#.*|{STRING}|({IDENTIFIER})", re.MULTILINE)
_CALLED = lazy_pattern(r"\b(\w++)\s*+\)?\s*\(")


def is_identifier(word: str) -> bool:
    return _WORDS.fullmatch(word) is not None


# Every pass of a unit has the same standard headers.
@lru_cache(maxsize=256)
def _found_in(header: str, pattern: re.Pattern[str]) -> frozenset[str]:
    return frozenset(pattern.findall(header))


class Dialect(NamedTuple):
    cxx: bool
    models: Sequence[str]  # of omp and acc, those whose directives count
    standard_folders: Sequence[str]
    own_folders: Sequence[str]  # the compiler's
    library_functions: frozenset[str] = frozenset()  # the standard headers that mention one of these are read too


class Tokens:
    """A `#pragma` line is one token. Past either end, every token is empty."""

    def __init__(self, text: str, dialect: Dialect) -> None:
        self.text = text
        self.cxx = dialect.cxx
        self.models = dialect.models
        self.lines = LineMap(text)
        self._standard = self._skipped = self._standard_headers(dialect, [])
        if dialect.library_functions:
            mentions = re.finditer(rf"\b(?:{'|'.join(dialect.library_functions)})\b", text)
            self._skipped = self._standard_headers(dialect, [found.start() for found in mentions])
        self.words: list[str] = []
        self.starts: list[int] = []
        self.pragmas: list[int] = []
        self._pieces: list[tuple[int, Piece]] = []  # each with its first token
        for start, end in self._piece_bounds():
            piece, first = piece_of(text[start:end]), len(self.words)
            self._pieces.append((first, piece))
            self.words += piece.words
            self.starts += [start + offset for offset in piece.starts]
            self.pragmas += [first + index for index in piece.pragmas]
        self.count = len(self.words)
        self.words += [""] * 8
        self.starts += [len(text)] * 8
        self.partner = self._pair_brackets()

    def _piece_bounds(self) -> Iterator[tuple[int, int]]:
        includes = [offset for offset, marker in self.lines.markers if marker.enters or marker.returns]
        bounds = [0, *(bound for skipped in self._skipped for bound in skipped), len(self.text)]
        for start, end in zip(bounds[::2], bounds[1::2], strict=True):
            yield from pairwise([start, *includes[bisect_right(includes, start) : bisect_left(includes, end)], end])

    def piece_at(self, index: int) -> tuple[int, Piece]:
        """The piece that holds a token, and the number of that piece's first."""
        return self._pieces[bisect_right(self._pieces, index, key=itemgetter(0)) - 1]

    def places(self, word: str) -> list[int]:
        """The tokens that are this word."""
        return [first + index for first, piece in self._pieces for index in piece.places.get(word, ())]

    def _standard_headers(self, dialect: Dialect, wanted: list[int]) -> list[tuple[int, int]]:
        """Each standard header that, with all that it includes, holds no directive for omppd and no wanted offset."""
        pragmas = [
            offset
            for offset, line in self.lines.directives
            if NEEDS_LOWERING.match(line) and not is_inside(self.lines.at(offset).file, dialect.own_folders)
        ]
        wanted = sorted(wanted + pragmas)
        folders = [*dialect.standard_folders, *dialect.own_folders]
        skipped: list[tuple[int, int]] = []
        reading: list[tuple[int, bool]] = []
        for offset, marker in self.lines.markers:
            if marker.enters:
                # Compilers resolve links in a system header's path, which may lead out of the standard folders.
                is_included_by_one = bool(reading) and reading[-1][1]
                reading.append((offset, marker.system and (is_included_by_one or is_inside(marker.file, folders))))
            elif marker.returns and reading:
                start, standard = reading.pop()
                if standard and bisect_left(wanted, start) == bisect_left(wanted, offset):
                    while skipped and skipped[-1][0] >= start:
                        skipped.pop()
                    skipped.append((start, offset))
                elif reading:
                    reading[-1] = (reading[-1][0], False)
        return skipped

    def _pair_brackets(self) -> dict[int, int]:
        openings: list[int] = []
        closings: list[int] = []
        unclosed: list[int] = []
        for first, piece in self._pieces:
            if len(unclosed) + piece.depth > NESTING_LIMIT:
                text = f"brackets nest deeper than the limit of {NESTING_LIMIT}"
                raise reject("unsupported", text, self.location(first + piece.deepest))
            openings += [first + index for index in piece.openings]
            closings += [first + index for index in piece.closings]
            for index in piece.unpaired:
                if piece.words[index] in OPENERS:
                    unclosed.append(first + index)
                elif unclosed:
                    openings.append(unclosed.pop())
                    closings.append(first + index)
        return dict(zip(openings + closings, closings + openings, strict=True)) | dict.fromkeys(unclosed, self.count)

    def _in_standard_headers(self, pattern: re.Pattern[str]) -> frozenset[str]:
        return frozenset[str]().union(*(_found_in(self.text[start:end], pattern) for start, end in self._standard))

    @cached_property
    def standard_words(self) -> frozenset[str]:
        return self._in_standard_headers(_STANDARD_WORD)

    @cached_property
    def standard_functions(self) -> frozenset[str]:
        """Those of the standard words that stand before a parenthesis."""
        return self._in_standard_headers(_CALLED)

    @cached_property
    def c_library_functions(self) -> frozenset[str]:
        """Those of the standard functions that stand in a header of C's, and so at file scope."""
        of_c = (found for found in self._stretches() if found[2].system and "/c++/" not in found[2].file)
        return self.standard_functions & _found_in("".join(self.text[start:stop] for start, stop, _ in of_c), _CALLED)

    def _stretches(self) -> Iterator[tuple[int, int, Marker]]:
        """The text from each line marker to the next."""
        ends = [*(offset for offset, _ in self.lines.markers[1:]), len(self.text)]
        return ((start, stop, marker) for (start, marker), stop in zip(self.lines.markers, ends, strict=False))

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        return frozenset[str]().union(*(piece.places for _, piece in self._pieces))

    @cached_property
    def directive_names(self) -> frozenset[str]:
        return frozenset(directive.name for index in self.pragmas if (directive := self.directive(index)))

    @cached_property
    def enclosing(self) -> list[int]:
        """For each token, the bracket that opens around it, or -1."""
        found: list[int] = []
        opening = -1
        for index, word in enumerate(self.words):
            if word in CLOSERS and opening >= 0:
                opening = found[opening]
            found.append(opening)
            if word in OPENERS:
                opening = index
        return found

    @cached_property
    def statement_start(self) -> list[int]:
        """For each token, the first of its statement, or of the brackets that hold it if they are nearer."""
        found: list[int] = []
        start = 0
        for index, word in enumerate(self.words):
            if word in CLOSERS and index in self.partner:
                start = found[self.partner[index]]
            found.append(start)
            if word in OPENERS or word == ";" or word[:1] == "#" or (word == "}" and self.words[index + 1] != ","):
                start = index + 1
        return found

    def after(self, index: int) -> int:
        """The next token, brackets counting as one with what they hold."""
        return self.partner[index] + 1 if self.words[index] in OPENERS else index + 1

    def past(self, index: int, *words: str) -> int:
        """The next token if this is one of the words, which is optional here; else this one."""
        return index + 1 if self.words[index] in words else index

    def level(self, first: int, stop: int) -> Iterator[int]:
        """The tokens from `first` that no bracket encloses."""
        while first < min(stop, self.count):
            yield first
            first = self.after(first)

    def pragmas_in(self, first: int, last: int) -> list[int]:
        return self.pragmas[bisect_left(self.pragmas, first) : bisect_left(self.pragmas, last + 1)]

    def directive(self, index: int) -> Directive | None:
        directive = parse_directive(self.words[index]) if self.words[index][:1] == "#" else None
        return directive if directive and directive.model in self.models else None

    def mentions(self, first: int, last: int) -> set[str]:
        """Every word of a range, those inside its pragmas too."""
        words = set(self.words[first : last + 1])
        for index in self.pragmas_in(first, last):
            words.update(_WORDS.findall(self.words[index]))
        return words

    def end(self, index: int) -> int:
        return self.starts[index] + len(self.words[index])

    def spelling(self, first: int, last: int) -> str:
        return " ".join(word for word in self.words[first : last + 1] if word[:1] != "#")

    def joined(self, indexes: Sequence[int], spelled: Mapping[int, str] | None = None) -> str:
        """Some tokens on one line, those in `spelled` with other words.

        Those that touch still do, since `||` and `>>` are two tokens each.
        """
        pieces, position = [], -1
        for index in indexes:
            if self.words[index][:1] != "#":
                pieces += ["" if position == self.starts[index] else " ", (spelled or {}).get(index, self.words[index])]
                position = self.end(index)
        return "".join(pieces)

    def on_line(self, file: str, line: int) -> Iterator[int]:
        """The tokens that come from one line of a source."""
        for start, stop, marker in self._stretches():
            if marker.file == file and marker.line <= line:
                stretch = range(bisect_left(self.starts, start), bisect_left(self.starts, stop))
                first = bisect_left(stretch, line, key=lambda index: self.location(index).line)
                yield from takewhile(lambda index: self.location(index).line == line, stretch[first:])

    def is_in_standard_header(self, index: int) -> bool:
        """Such a token is there only because the dialect names a function of that header."""
        position = bisect_left(self._standard, (self.starts[index] + 1, 0)) - 1
        return position >= 0 and self.starts[index] < self._standard[position][1]

    def is_in_system_header(self, index: int) -> bool:
        return self.lines.at(self.starts[index]).system

    def location(self, index: int) -> Location:
        start = self.starts[index]
        marker = self.lines.at(start)
        return Location(marker.file, marker.line, start - self.text.rfind("\n", 0, start))

    def replace(self, index: int, replacement: str) -> Edit:
        return Edit(self.starts[index], self.end(index), replacement)

    def blank(self, first: int, last: int, replacement: str = "") -> Edit:
        """Remove tokens but no line. A standard header that is included among them goes with them."""
        start, end = self.starts[first], self.end(last)
        return Edit(start, end, replacement + blanked(self.text[start:end]))

    def before(self, index: int, code: str) -> Edit:
        start = self.starts[index]
        return Edit(start, start, self._own_lines(start, code, "#" in code or self.words[index][:1] == "#"))

    def behind(self, index: int, code: str) -> Edit:
        end = self.end(index)
        return Edit(end, end, self._own_lines(end, code, "#" in code or self.words[index][:1] == "#"))

    def quietly_before(self, index: int, code: str) -> Edit:
        start = self.starts[index]
        return Edit(start, start, self._own_lines(start, code, True))

    def declare_behind(self, index: int, declaration: str) -> Edit:
        return Edit(self.end(index), self.end(index), self._own_lines(self.end(index), declaration, True))

    def _own_lines(self, offset: int, code: str, needed: bool) -> str:
        if not needed:
            return f" {code} "
        # Compilers give no warnings in a system header, and users can do nothing about these lines.
        marker = self.lines.at(offset)
        return f"\n{marker._replace(system=True)}\n{code}\n{marker}\n"
