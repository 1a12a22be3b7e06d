"""Text in and out. Sources and tool output are bytes in any encoding; they pass through unchanged."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from omppd.support.patterns import lazy_pattern

RAW_STRING = r'(?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\((?s:.*?)\)(?P=fence)"'
STRING = r'"(?:[^"\\\n]|\\\r?(?s:.))*+"'
CHARACTER = r"'(?:[^'\\\n]|\\\r?(?s:.))*+'"
NUMBER = r"\.?\d(?:[eEpP][+-]|'\w|[\w.])*+"
IDENTIFIER = r"(?:[^\W\d]|\$|\\[uU])[\w$]*+(?:\\[uU][\w$]*+)*+"

_DIRECTIVE = lazy_pattern(r"\n(#[^\n]*)")
_DIRECTIVE_OR_LITERAL = lazy_pattern(rf"^#.*|{STRING}|{CHARACTER}|(?P<raw>\b{RAW_STRING})", re.MULTILINE)
_MARKER = lazy_pattern(r'# (\d+) "((?:[^"\\]|\\.)*)"([ \d]*)')
_MARKERS_AND_EMPTY_LINES = lazy_pattern(r'\n(?:# \d+ ".*\n|[^\S\n]*+\n)++')
_RAW_STRING_START = lazy_pattern(r'R"[^\s()\\]{0,16}\(')
_HIDDEN_BREAK = "\ud800"  # no decoded text has it
_ESCAPE = lazy_pattern(r"\\([0-7]{3}|.)")


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def read_bytes(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def read_text(path: str) -> str:
    return decode(read_bytes(path))


def write_file(path: str, content: str | bytes | memoryview) -> None:
    with open(path, "wb") as file:
        file.write(encode(content) if isinstance(content, str) else content)


def is_inside(path: str, folders: Sequence[str]) -> bool:
    return _is_inside(path, tuple(folders))


@lru_cache(maxsize=1 << 14)
def _is_inside(path: str, folders: tuple[str, ...]) -> bool:
    return os.path.normpath(path).startswith(tuple(os.path.join(folder, "") for folder in folders))


def digest(*values: object) -> bytes:
    """A fingerprint of bytes, and of values whose `repr` says all about them."""
    # The same function as hashlib's, without loading OpenSSL.
    from _blake2 import blake2b

    state = blake2b(digest_size=12)
    for value in values:
        data = value if isinstance(value, bytes | memoryview) else repr(value).encode()
        state.update(len(data).to_bytes(8))
        state.update(data)
    return state.digest()


def c_string(text: str) -> str:
    """`text` as a C string literal, which also serves in line markers."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    if not escaped.isascii():
        # Clang warns of a byte that is not UTF-8.
        escaped = re.sub("[\udc80-\udcff]", lambda byte: f"\\{encode(byte[0])[0]:o}", escaped)
    return f'"{escaped}"'


def _unescape(body: str) -> str:
    def byte(match: re.Match[str]) -> str:
        if len(match[1]) == 3:
            return decode(bytes([int(match[1], 8)]))
        return {"n": "\n", "t": "\t"}.get(match[1], match[1])

    return decode(encode(_ESCAPE.sub(byte, body))) if "\\" in body else body


class Marker(NamedTuple):
    """A line marker of preprocessed text, such as `# 7 "a.h" 1`: the next line is `line` of `file`."""

    line: int
    file: str
    enters: bool = False
    returns: bool = False
    system: bool = False

    def __str__(self) -> str:
        flags = {" 1": self.enters, " 2": self.returns, " 3": self.system}
        return f"# {self.line} {c_string(self.file)}" + "".join(flag for flag, is_set in flags.items() if is_set)


@lru_cache(maxsize=1 << 14)
def parse_marker(directive: str) -> Marker | None:
    match = _MARKER.match(directive)
    if not match:
        return None
    return Marker(int(match[1]), _unescape(match[2]), "1" in match[3], "2" in match[3], "3" in match[3])


def _with_raw_strings_on_one_line(preprocessed: str) -> str:
    """Every offset stays. Only a line on which one may start is read closely, since that is slow."""
    edits, position = [], 0
    while candidate := _RAW_STRING_START.search(preprocessed, position):
        line_start = preprocessed.rfind("\n", position, candidate.start()) + 1
        found = _DIRECTIVE_OR_LITERAL.finditer(preprocessed, max(line_start, position))
        holder = next((each for each in found if each.end() > candidate.start()), None)
        if not holder:
            break
        if holder["raw"] and "\n" in holder[0]:
            edits.append(Edit(*holder.span(), holder[0].replace("\n", _HIDDEN_BREAK)))
        position = holder.end()
    return apply_edits(preprocessed, edits)


def directives(preprocessed: str) -> list[tuple[int, str]]:
    """The offset and text of each line of preprocessed text that starts with `#`."""
    lines = _DIRECTIVE.finditer("\n" + _with_raw_strings_on_one_line(preprocessed))
    return [(line.start(), line[1]) for line in lines]


class LineMap:
    """Where each offset of a preprocessed text came from."""

    def __init__(self, preprocessed: str) -> None:
        self._text = preprocessed
        self.directives = directives(preprocessed)
        self.markers = [
            (offset + len(line) + 1, marker) for offset, line in self.directives if (marker := parse_marker(line))
        ]
        self._offsets = [offset for offset, _ in self.markers]
        self._line_starts: dict[int, list[int]] = {}
        self._spans: dict[str, dict[int, list[tuple[int, int]]]] = {}

    def at(self, offset: int) -> Marker:
        """A marker that resumes the text at `offset`."""
        return self.with_column(offset)[0]

    def with_column(self, offset: int) -> tuple[Marker, int]:
        index = bisect_right(self._offsets, offset)
        start, marker = self.markers[index - 1] if index else (0, Marker(1, "<input>"))
        starts = self._starts_of_lines(start, self._offsets[index] if index < len(self._offsets) else len(self._text))
        lines = min(bisect_right(starts, offset), len(starts) - 1) - 1
        return Marker(marker.line + lines, marker.file, system=marker.system), offset - starts[lines] + 1

    def stretches(self) -> Iterator[tuple[int, int, Marker]]:
        """The text from each marker to the next."""
        ends = [*self._offsets[1:], len(self._text)]
        return ((start, stop, marker) for (start, marker), stop in zip(self.markers, ends, strict=False))

    def spans_of(self, file: str, line: int) -> list[tuple[int, int]]:
        """Where the text has one line of a source."""
        if file not in self._spans:
            spans: dict[int, list[tuple[int, int]]] = {}
            for start, stop, marker in self.stretches():
                if marker.file == file:
                    for number, (first, last) in enumerate(pairwise(self._starts_of_lines(start, stop)), marker.line):
                        spans.setdefault(number, []).append((first, min(last, stop)))
            self._spans[file] = spans
        return self._spans[file].get(line, [])

    def _starts_of_lines(self, start: int, stop: int) -> list[int]:
        """For the text from one marker to the next. A last entry stands behind its end."""
        if start not in self._line_starts:
            lengths = (len(line) + 1 for line in self._text[start:stop].split("\n"))
            self._line_starts[start] = list(accumulate(lengths, initial=start))
        return self._line_starts[start]


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str


def effective_edits(edits: list[Edit]) -> Iterator[Edit]:
    """In the order of the text. Insertions at one offset keep their order, and an edit inside another is dropped."""
    position = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end > edit.start, -edit.end)):
        if edit.start >= position:
            yield edit
            position = edit.end


def apply_edits(text: str, edits: list[Edit]) -> str:
    pieces, position = [], 0
    for edit in effective_edits(edits):
        pieces += [text[position : edit.start], edit.replacement]
        position = edit.end
    return "".join([*pieces, text[position:]])


def blanked(preprocessed: str) -> str:
    """Only the line markers and line breaks of a stretch of preprocessed text."""
    pieces, position = [], 0
    for offset, line in directives(preprocessed):
        if parse_marker(line):
            pieces += ["\n" * preprocessed.count("\n", position, offset), line]
            position = offset
    return "".join(pieces) + "\n" * preprocessed.count("\n", position)


# Each pass is compared with the host's several times.
@lru_cache(maxsize=16)
def without_markers(preprocessed: str) -> str:
    """With no line markers and no empty lines, except inside raw strings."""
    code = _MARKERS_AND_EMPTY_LINES.sub("\n", "\n" + _with_raw_strings_on_one_line(preprocessed))
    return code[1:].replace(_HIDDEN_BREAK, "\n")
