"""Asking the compiler about an edited text, and tracing what it says back to the tokens of the text.

The text's line markers are renumbered, so that each message names a line of the text itself:

    <omppd text>: In instantiation of 'int heavy(T) [with T = int]':
    <omppd text>:912:7:   required from here
    <omppd text>:640:3: error: 'cout' is not a member of 'std'

Clang puts the same chain behind the error, as notes.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

from omppd.process import Completed
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit, apply_edits, decode, effective_edits, encode, parse_marker
from omppd.syntax.unit import Parsed

# Compiles a text for its messages alone.
Examiner = Callable[[str], Completed]

_FILE = "<omppd text>"
_MESSAGE = lazy_pattern(rf"^{_FILE}:(\d+):(?:(\d+):)? +(.*)", re.MULTILINE)
_HEADLINE = lazy_pattern(r"(?:fatal )?(error|warning): (.*)")
_CHAIN_BEFORE = lazy_pattern(r"(?:recursively )?required (?:from|by)|in 'constexpr' expansion")
_CHAIN_BEHIND = lazy_pattern(r"note: (?:in |while |.*(?:first required|requested) here)")


class Remark(NamedTuple):
    is_error: bool
    text: str
    tokens: list[int]  # where it stands, then the uses that instantiated that code; none of a standard header


def ask(examine: Examiner, unit: Parsed, edits: list[Edit]) -> list[Remark]:
    """A compile that fails with no message that can be read gives one error with no place."""
    tokens = unit.tokens
    # GCC stops counting columns on a very long line.
    breaks = [
        Edit(tokens.end(index), tokens.end(index), "\n") for index, word in enumerate(tokens.words) if word == ";"
    ]
    applied = list(effective_edits([*edits, *breaks]))
    lines = apply_edits(unit.text, applied).split("\n")
    completed = examine("\n".join(_renumbered(lines)))
    remarks = _read(completed.stderr, _Places(unit, applied, lines))
    if completed.status and not any(remark.is_error for remark in remarks):
        remarks.append(Remark(True, completed.stderr, []))
    return remarks


def _renumbered(lines: list[str]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        marker = parse_marker(line) if line.startswith("# ") else None
        if marker:
            yield str(marker._replace(line=number + 1, file=_FILE, enters=False, returns=False))
        else:
            yield line


class _Places:
    def __init__(self, unit: Parsed, applied: list[Edit], lines: list[str]) -> None:
        self._tokens = unit.tokens
        self._applied = applied
        self._lines = lines
        self._line_starts = [0, *accumulate(len(line) + 1 for line in lines)]
        growths = accumulate((len(edit.replacement) - (edit.end - edit.start) for edit in applied), initial=0)
        self._edit_starts = [edit.start + growth for edit, growth in zip(applied, growths, strict=False)]

    def tokens_at(self, line: int, column: int) -> list[int]:
        """The token there, or none if that is inside a standard header. New text counts as where it was put."""
        if not 0 < line <= len(self._lines):
            return []
        text = self._lines[line - 1]
        before = len(decode(encode(text)[: column - 1])) if column else len(text) - len(text.lstrip())
        offset = self._line_starts[line - 1] + before
        if position := bisect_right(self._edit_starts, offset):
            edit = self._applied[position - 1]
            behind = offset - self._edit_starts[position - 1] - len(edit.replacement)
            offset = edit.end + behind if behind >= 0 else edit.start
        token = bisect_right(self._tokens.starts, offset, hi=self._tokens.count) - 1
        return [token] if token >= 0 and offset <= self._tokens.end(token) else []


def _read(messages: str, places: _Places) -> list[Remark]:
    remarks: list[Remark] = []
    chain: list[int] = []
    for line, column, text in _MESSAGE.findall(messages):
        here = places.tokens_at(int(line), int(column or 0))
        if headline := _HEADLINE.match(text):
            remarks.append(Remark(headline[1] == "error", headline[2], here + chain))
            chain = []
        elif _CHAIN_BEFORE.match(text):
            chain += here
        elif remarks and _CHAIN_BEHIND.match(text):
            remarks[-1].tokens.extend(here)
    return remarks
