"""Preprocessed text with the standard headers cut down to the names that the user's text shares with them.

They are nearly all of a C++ unit, and neither the lint nor explain reads them. The result cannot be compiled:

    # 1 "/usr/include/stdio.h" 1 3    becomes    # 1 "/usr/include/stdio.h" 1 3
    (hundreds of lines)                          #define EOF (-1)
                                                 FILE; printf();
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from omppd.openmp.directive import NEEDS_LOWERING
from omppd.support.patterns import lazy_pattern
from omppd.support.text import is_inside, parse_marker
from omppd.syntax.lexer import names_in
from omppd.syntax.tokens import Dialect

_MARKER = lazy_pattern(r'\n# \d+ "[^\n]*')
_ENTERS_OR_LEAVES = lazy_pattern(r'\n# \d+ "([^\n"]*(?:(?<=\\)"[^\n"]*)*)" ([12])( 3)?')
_MACRO = lazy_pattern(r"\n#(?:define|undef) (\w+)[^\n]*")
_DIRECTIVE = lazy_pattern(r"\n#[^\n]*")
_ONLY_WORDS = bytes(byte if bytes([byte]).isalnum() or byte in b"_(" else ord(" ") for byte in range(256))
_HEADERS_REMEMBERED = 32
_FILES_REMEMBERED = 4096


class StandardHeader(NamedTuple):
    """One that the user's text includes, with all that it includes in turn."""

    text: str
    words: frozenset[str]  # a word that stands before a parenthesis is kept with it, as `printf(`
    macros: dict[str, list[tuple[int, int]]]  # where each `#define` and `#undef` starts and ends
    files: list[str]

    def has_function(self, name: str) -> bool:
        return f"{name}(" in self.words

    def provides(self, name: str) -> bool:
        """Whether it has a macro, a function or a type such as `size_t` of this name."""
        return name in self.macros or (name in self.words if name.endswith("_t") else self.has_function(name))


def abridged(text: str, dialect: Dialect) -> tuple[str, list[StandardHeader]]:
    """The shorter text, and what was cut out."""
    stretches = _standard_stretches(text, (*dialect.standard_folders, *dialect.own_folders))
    bounds = [0, *(bound for stretch in stretches for bound in stretch), len(text)]
    # The user's pieces and the standard ones take turns.
    pieces = [text[start:end] for start, end in pairwise(bounds)]
    headers = list(map(_read, pieces[1::2]))
    words = {word.rstrip("(") for word in _words("".join(pieces[::2]))}
    macros = _needed_macros(words, headers)
    spellings = words | {f"{word}(" for word in words}
    pieces[1::2] = [_stand_in(header, spellings, macros) for header in headers]
    return "".join(pieces), headers


def _standard_stretches(text: str, folders: tuple[str, ...]) -> Iterator[tuple[int, int]]:
    """From the marker that enters a standard header to before the one that leaves it."""
    depth = start = 0
    is_all_standard = False
    for marker in _ENTERS_OR_LEAVES.finditer(text):
        enters = marker[2] == "1"
        is_standard = enters and bool(marker[3]) and _is_standard(marker[1], folders)
        if depth:
            depth += 1 if enters else -1
            is_all_standard &= is_standard or not enters
            if not depth and is_all_standard and not NEEDS_LOWERING.search(text, start, marker.start()):
                yield start, marker.start()
        elif is_standard:
            depth, start, is_all_standard = 1, marker.start(), True


@lru_cache(_FILES_REMEMBERED)
def _is_standard(file: str, folders: tuple[str, ...]) -> bool:
    return is_inside(file, folders)


def _words(text: str) -> frozenset[str]:
    """More than the lexer would give, since literals count too, but many times faster."""
    spaced = text.encode("ascii", "ignore").translate(_ONLY_WORDS).decode()
    return frozenset(spaced.replace(" (", "(").replace("(", "( ").split())


# The passes of a unit, and the units of a project, mostly include the same headers.
@lru_cache(_HEADERS_REMEMBERED)
def _read(stretch: str) -> StandardHeader:
    macros: dict[str, list[tuple[int, int]]] = {}
    for directive in _MACRO.finditer(stretch):
        macros.setdefault(directive[1], []).append(directive.span())
    files = [file for file, flag, _ in _ENTERS_OR_LEAVES.findall(stretch) if flag == "1"]
    return StandardHeader(stretch, _words(_DIRECTIVE.sub("", stretch)), macros, files)


def _needed_macros(words: set[str], headers: Sequence[StandardHeader]) -> set[str]:
    """Those that the user's text names, and those that they expand to."""
    needed, pending = set(words), words
    while pending:
        lines = (
            header.text[start:end]
            for header in headers
            for name in header.macros.keys() & pending
            for start, end in header.macros[name]
        )
        pending = set(names_in("".join(lines))) - needed
        needed |= pending
    return needed


def _stand_in(header: StandardHeader, spellings: set[str], macros: set[str]) -> str:
    text = header.text
    entering_marker = "\n" + text[1:].partition("\n")[0]
    pieces = [entering_marker]
    for start, end in sorted(span for name in header.macros.keys() & macros for span in header.macros[name]):
        # Each definition keeps its file and line, which messages show.
        last_marker = _MARKER.match(text, max(text.rfind("\n# ", 0, start), 0))
        if last_marker and (marker := parse_marker(last_marker[0][1:])):
            line = marker.line + text.count("\n", last_marker.end(), start)
            pieces.append(f"\n{marker._replace(line=line, enters=False, returns=False)}")
        pieces.append(text[start:end])
    shared = sorted(header.words & spellings, key=lambda word: (word.endswith("("), word))
    return "".join(pieces) + "\n" + "; ".join(shared).replace("(", "()") + ";"
