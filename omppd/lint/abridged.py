"""Preprocessed text with the standard headers cut down to the names that the user's text shares with them.

They are nearly all of a C++ unit, and no rule reads them. The result cannot be compiled.
"""

import re
import string
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from omppd.process import Completed
from omppd.support.text import is_inside, parse_marker
from omppd.targets.target import Target
from omppd.unit.source import Preprocessor, Unit

_MARKER = re.compile(r'\n# \d+ "[^\n]*')
_ENTERS_OR_LEAVES = re.compile(r'\n# \d+ "([^\n"]*(?:(?<=\\)"[^\n"]*)*)" ([12])( 3)?')
_MACRO = re.compile(r"\n#(?:define|undef) (\w+)[^\n]*")
_DIRECTIVE = re.compile(r"\n#[^\n]*")
_FOR_OMPPD = re.compile(r"#pragma (?:acc|omp (?!declare simd|simd))")
_WORD = re.compile(r"[A-Za-z_]\w*")
_ONLY_WORDS = bytes(c if chr(c) in f"{string.ascii_letters}{string.digits}_(" else ord(" ") for c in range(256))
_HEADERS_REMEMBERED = 32
_FILES_REMEMBERED = 4096


class _Header(NamedTuple):
    """A standard header, with all that it includes."""

    words: frozenset[str]  # one that stands before a `(` ends in it
    macros: dict[str, list[tuple[int, int]]]  # where each `#define` and `#undef` starts and ends
    files: list[str]


class Abridging:
    """A preprocessor like the one it is given, but for its text."""

    def __init__(self, whole: Preprocessor) -> None:
        self._whole = whole
        self.files: set[str] = set()  # that were cut out
        self._headers: dict[str, list[_Header]] = {}

    def provides(self, label: str, name: str) -> bool:
        """Whether the standard headers of a pass have a macro, function or type of this name."""
        word = name if name.endswith("_t") else f"{name}("
        return any(name in header.macros or word in header.words for header in self._headers.get(label, ()))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._whole, name)

    def preprocess(self, unit: Unit, target: Target, locate: Callable[[str], str]) -> Completed:
        completed = self._whole.preprocess(unit, target, locate)
        text, folders = completed.stdout, (*self._whole.standard_folders(unit.cxx), *self._whole.own_folders())
        bounds = [0, *(bound for stretch in _standard_stretches(text, folders) for bound in stretch), len(text)]
        pieces = [text[start:end] for start, end in pairwise(bounds)]
        users, standard = pieces[::2], pieces[1::2]
        headers = [_read(stretch) for stretch in standard]
        words = {word.rstrip("(") for word in _words("".join(users))}
        macros = _needed_macros(words, standard, headers)
        pieces[1::2] = [_stand_in(*found, words, macros) for found in zip(standard, headers, strict=True)]
        self._headers[target.label] = headers
        self.files.update(file for header in headers for file in header.files)
        return completed._replace(stdout="".join(pieces))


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
            if not depth and is_all_standard and not _FOR_OMPPD.search(text, start, marker.start()):
                yield start, marker.start()
        elif is_standard:
            depth, start, is_all_standard = 1, marker.start(), True


@lru_cache(_FILES_REMEMBERED)
def _is_standard(file: str, folders: tuple[str, ...]) -> bool:
    return is_inside(file, folders)


def _words(text: str) -> frozenset[str]:
    spaced = text.encode("ascii", "ignore").translate(_ONLY_WORDS).decode()
    return frozenset(spaced.replace(" (", "(").replace("(", "( ").split())


@lru_cache(_HEADERS_REMEMBERED)
def _read(stretch: str) -> _Header:
    """The passes of a unit, and the units of a project, mostly include the same."""
    macros: dict[str, list[tuple[int, int]]] = {}
    for found in _MACRO.finditer(stretch):
        macros.setdefault(found[1], []).append(found.span())
    files = [file for file, flag, _ in _ENTERS_OR_LEAVES.findall(stretch) if flag == "1"]
    return _Header(_words(_DIRECTIVE.sub("", stretch)), macros, files)


def _needed_macros(words: set[str], stretches: Sequence[str], headers: Sequence[_Header]) -> set[str]:
    """Those that the user's text names, and those that they expand to."""
    needed, pending = set(words), words
    while pending:
        lines = (
            stretch[start:end]
            for stretch, header in zip(stretches, headers, strict=True)
            for name in header.macros.keys() & pending
            for start, end in header.macros[name]
        )
        pending = set(_WORD.findall("".join(lines))) - needed
        needed |= pending
    return needed


def _stand_in(stretch: str, header: _Header, words: set[str], macros: set[str]) -> str:
    entering_marker = "\n" + stretch[1:].partition("\n")[0]
    pieces = [entering_marker]
    for start, end in sorted(span for name in header.macros.keys() & macros for span in header.macros[name]):
        found = _MARKER.match(stretch, max(stretch.rfind("\n# ", 0, start), 0))
        marker = found and parse_marker(found[0][1:])
        if found and marker:
            line = marker.line + stretch.count("\n", found.end(), start)
            pieces.append(f"\n{marker._replace(line=line, enters=False, returns=False)}")
        pieces.append(stretch[start:end])
    shared = sorted(header.words & words) + sorted(f"{word})" for word in header.words & {f"{word}(" for word in words})
    return "".join(pieces) + "\n" + "; ".join(shared) + ";"
