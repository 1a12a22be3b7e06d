"""The tokens of a preprocessed text, without those of the standard headers."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

from omppd.openmp.directive import NEEDS_LOWERING, Directive, parse_directive
from omppd.support import cache
from omppd.support.diagnostics import Location, reject
from omppd.support.patterns import lazy_pattern
from omppd.support.text import (
    IDENTIFIER,
    STRING,
    Edit,
    LineMap,
    blanked,
    digest,
    encode,
    is_inside,
)
from omppd.syntax.pieces import CLOSERS, OPENERS, Piece, piece_of

NESTING_LIMIT = 1024
_WORTH_STORING = 200_000  # characters of a header
_WORDS = lazy_pattern(IDENTIFIER)
_STANDARD_WORD = lazy_pattern(rf"^#.*|{STRING}|({IDENTIFIER})", re.MULTILINE)
_CALLED = lazy_pattern(r"\b(\w++)\s*+\)?\s*\(")


@lru_cache(maxsize=1 << 16)
def is_identifier(word: str) -> bool:
    return _WORDS.fullmatch(word) is not None


# Every pass of a unit has the same standard headers.
@lru_cache(maxsize=256)
def _found_in(header: str, pattern: re.Pattern[str]) -> frozenset[str]:
    if len(header) < _WORTH_STORING:
        return frozenset(pattern.findall(header))
    return cache.remember(
        ("words", pattern.pattern, digest(encode(header))), lambda: frozenset(pattern.findall(header))
    )


class Dialect(NamedTuple):
    cxx: bool
    models: Sequence[str]  # of omp and acc, those whose directives count
    standard_folders: Sequence[str]
    own_folders: Sequence[str]  # the compiler's
    library_functions: frozenset[str] = frozenset()  # the standard headers that mention one of these are read too
    is_cxx98: bool = False


class _ByToken(dict[int, int]):
    def __init__(self, fill_in: Callable[[int], None]) -> None:
        self._fill_in = fill_in

    def __missing__(self, index: int) -> int:
        self._fill_in(index)
        if index not in self:
            raise KeyError(index)
        return self[index]


class _Starts:
    """The offset of each token in the text. A list of them would take longer to make than all that reads it."""

    def __init__(self, piece_at: Callable[[int], tuple[int, Piece]], length: int) -> None:
        self._piece_at = piece_at
        self._length = length  # of the text
        self._offsets: dict[int, int] = {}  # of each piece, by its first token
        self._count = 0

    def add(self, first: int, offset: int, count: int) -> None:
        self._offsets[first], self._count = offset, first + count

    def __len__(self) -> int:
        return self._count + 1

    def __getitem__(self, index: int) -> int:
        if not 0 <= index < self._count:
            return self._length
        first, piece = self._piece_at(index)
        return self._offsets[first] + piece.starts[index - first]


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
        self.starts = _Starts(self.piece_at, len(text))
        self.pragmas: list[int] = []
        self._pieces: list[Piece] = []
        self._firsts: list[int] = []  # the first token of each
        for start, end in self._piece_bounds():
            piece, first = piece_of(text[start:end]), len(self.words)
            if piece.words or not self._pieces:
                self._pieces.append(piece)
                self._firsts.append(first)
                self.words += piece.words
                self.starts.add(first, start, len(piece.words))
                self.pragmas += [first + index for index in piece.pragmas]
        self.count = len(self.words)
        self.words += [""] * 8
        self.partner = _ByToken(self._add_partner)  # of a bracket
        # These two are filled in for a whole piece when one of its tokens is first looked up.
        self.enclosing = _ByToken(self._add_enclosing)  # the bracket that opens around a token, or -1
        # The first token of a token's statement, or of the brackets that hold it if they are nearer.
        self.statement_start = _ByToken(self._add_statement_starts)
        self._open_before: list[tuple[int, ...]] = []  # for each piece, the brackets that are open where it starts
        self._pair_across_pieces()

    def _piece_bounds(self) -> Iterator[tuple[int, int]]:
        includes = [offset for offset, marker in self.lines.markers if marker.enters or marker.returns]
        bounds = [0, *(bound for skipped in self._skipped for bound in skipped), len(self.text)]
        for start, end in zip(bounds[::2], bounds[1::2], strict=True):
            yield from pairwise([start, *includes[bisect_right(includes, start) : bisect_left(includes, end)], end])

    def piece_at(self, index: int) -> tuple[int, Piece]:
        """The piece that holds a token, and the number of that piece's first."""
        number = bisect_right(self._firsts, index) - 1
        return self._firsts[number], self._pieces[number]

    def places(self, word: str) -> list[int]:
        """The tokens that are this word."""
        pieces = zip(self._firsts, self._pieces, strict=True)
        return [first + index for first, piece in pieces if word in piece.vocabulary for index in piece.places[word]]

    def places_in(self, word: str, first: int, stop: int) -> list[int]:
        """Those from `first` to before `stop`."""
        found = []
        for number in range(bisect_right(self._firsts, first) - 1, bisect_left(self._firsts, stop)):
            start, places = self._firsts[number], self._pieces[number].places.get(word, [])
            found += [
                start + index
                for index in places[bisect_left(places, first - start) : bisect_left(places, stop - start)]
            ]
        return found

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

    def _pair_across_pieces(self) -> None:
        unclosed: list[int] = []
        for first, piece in zip(self._firsts, self._pieces, strict=True):
            if len(unclosed) + piece.depth > NESTING_LIMIT:
                text = f"brackets nest deeper than the limit of {NESTING_LIMIT}"
                raise reject("unsupported", text, self.location(first + piece.deepest))
            self._open_before.append(tuple(unclosed))
            for index in piece.unpaired:
                if piece.words[index] in OPENERS:
                    unclosed.append(first + index)
                elif unclosed:
                    opening = unclosed.pop()
                    self.partner |= {opening: first + index, first + index: opening}
        self.partner |= dict.fromkeys(unclosed, self.count)

    def _add_partner(self, index: int) -> None:
        first, piece = self.piece_at(index)
        if index - first in piece.partners:
            self.partner[index] = first + piece.partners[index - first]

    def partner_or(self, index: int, default: int) -> int:
        """For a token that may be no bracket."""
        self._add_partner(index)
        return self.partner.get(index, default)

    def _tokens_of_piece(self, index: int) -> range:
        """The last piece has the empty tokens too, which negative numbers name as well."""
        first, piece = self.piece_at(index % len(self.words))
        return range(first, len(self.words) if first == self._firsts[-1] else first + len(piece.words))

    def _add_enclosing(self, wanted: int) -> None:
        tokens, found = self._tokens_of_piece(wanted), self.enclosing
        unclosed = [-1, *self._open_before[bisect_right(self._firsts, tokens.start) - 1]]
        for index in tokens:
            if self.words[index] in CLOSERS and len(unclosed) > 1:
                unclosed.pop()
            found[index] = unclosed[-1]
            if self.words[index] in OPENERS:
                unclosed.append(index)
        found[wanted] = found[wanted % len(self.words)]

    def _add_statement_starts(self, wanted: int) -> None:
        tokens, found = self._tokens_of_piece(wanted), self.statement_start
        start = tokens.start
        if start and not self._ends_statement(start - 1):
            start = found[start - 1]
        for index in tokens:
            if self.words[index] in CLOSERS and (opening := self.partner_or(index, -1)) >= 0:
                start = found[opening]
            found[index] = start
            if self._ends_statement(index):
                start = index + 1
        found[wanted] = found[wanted % len(self.words)]

    def _ends_statement(self, index: int) -> bool:
        word = self.words[index]
        return word in OPENERS or word == ";" or word[:1] == "#" or (word == "}" and self.words[index + 1] != ",")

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
        of_c = (found for found in self.lines.stretches() if found[2].system and "/c++/" not in found[2].file)
        return self.standard_functions & _found_in("".join(self.text[start:stop] for start, stop, _ in of_c), _CALLED)

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        return frozenset[str]().union(*(piece.vocabulary for piece in self._pieces))

    @cached_property
    def directive_names(self) -> frozenset[str]:
        return frozenset(directive.name for index in self.pragmas if (directive := self.directive(index)))

    def after(self, index: int) -> int:
        """The next token, brackets counting as one with what they hold."""
        return self.partner[index] + 1 if self.words[index] in OPENERS else index + 1

    def past(self, index: int, *words: str) -> int:
        """The next token if this is one of the words, which is optional here; else this one."""
        return index + 1 if self.words[index] in words else index

    def level(self, first: int, stop: int) -> Iterator[int]:
        """The tokens from `first` that no bracket encloses."""
        words, stop = self.words, min(stop, self.count)
        while first < stop:
            yield first
            first = self.partner[first] + 1 if words[first] in OPENERS else first + 1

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
        for start, stop in self.lines.spans_of(file, line):
            yield from range(bisect_left(self.starts, start), min(bisect_left(self.starts, stop), self.count))

    def is_in_standard_header(self, index: int) -> bool:
        """Such a token is there only because the dialect names a function of that header."""
        position = bisect_left(self._standard, (self.starts[index] + 1, 0)) - 1
        return position >= 0 and self.starts[index] < self._standard[position][1]

    def is_in_system_header(self, index: int) -> bool:
        return self.lines.at(self.starts[index]).system

    def location(self, index: int) -> Location:
        marker, column = self.lines.with_column(self.starts[index])
        return Location(marker.file, marker.line, column)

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

    def quietened(self, index: int) -> list[Edit]:
        """The compiler will give no warning about this token, however it comes to be spelled."""
        start, end, marker = self.starts[index], self.end(index), self.lines.at(self.starts[index])
        return [Edit(start, start, f"\n{marker._replace(system=True)}\n"), Edit(end, end, f"\n{marker}\n")]

    def _own_lines(self, offset: int, code: str, needed: bool) -> str:
        if not needed:
            return f" {code} "
        # Compilers give no warnings in a system header, and users can do nothing about these lines.
        marker = self.lines.at(offset)
        return f"\n{marker._replace(system=True)}\n{code}\n{marker}\n"
