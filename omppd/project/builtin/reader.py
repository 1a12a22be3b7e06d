"""Follows a unit's directives, and writes what `cc -E -dD` would.

pcpp's own loop over files marks no inclusions, knows no `_Pragma` or `#include_next`, and searches the wrong folders.
"""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from omppd.process import Completed
from omppd.project.builtin.macros import Macros, Problem, spelling
from omppd.project.builtin.search import Header, Search, may_be_missing
from omppd.regions.source import Source
from omppd.support.limits import source_bytes
from omppd.support.patterns import lazy_pattern
from omppd.support.text import CHARACTER, STRING, Marker, c_string, decode
from omppd.syntax import lexer

_INCLUDE_DEPTH_LIMIT = 200
_LONGEST_GAP = 8
_HEADER_NAME = lazy_pattern(r'"[^"]*"|<[^>]*>')
_PRAGMA_OPERATOR = lazy_pattern(rf"\b_Pragma\s*\(\s*L?({STRING})\s*\)|{STRING}|{CHARACTER}")
_MACRO_STACK = lazy_pattern(r'(push|pop)_macro\s*\(\s*"(\w+)"')


class _Conditional:
    def __init__(self, line: int, is_reachable: bool) -> None:
        self.line = line
        self.is_open = is_reachable  # whether a further branch can still be taken
        self.is_active = False


class DirectiveReader:
    def __init__(self, search: Search, unread_headers: set[str]) -> None:
        self._search = search
        self._unread_headers = unread_headers
        self._lacks_headers = False
        self._macros = Macros()
        self._saved_macros: dict[str, list[Any]] = {}
        self._once: set[str] = set()
        self._output: list[str] = []
        self._errors: list[str] = []
        self._reading: list[Header] = []
        self._line = 1  # of the source, that the output has reached

    def read_unit(self, source: str, preamble: str, forced: Sequence[str]) -> Completed:
        self._output.append(f"{Marker(0, source)}\n")
        self._reading.append(Header("<command-line>"))
        self._mark(0)
        self._read(preamble)
        for name in forced:
            if header := self._search.forced(name):
                self._enter(header, 0)
            else:
                self._errors.append(f"<command-line>: fatal error: {name}: No such file or directory\n")
        self._reading = [Header(source)]
        self._mark(1)
        self._read(decode(source_bytes(source)))
        return Completed(1 if self._errors else 0, "".join(self._output), "".join(self._errors))

    def _mark(self, line: int, **flags: bool) -> None:
        file = self._reading[-1]
        self._output.append(f"{Marker(line, file.path, system=file.is_system, **flags)}\n")
        self._line = line
        self._macros.add(f"__FILE__ {c_string(file.path)}")

    def _write(self, line: int, text: str) -> None:
        self._advance(line)
        self._output.append(text + "\n")
        self._line += text.count("\n") + 1

    def _advance(self, line: int) -> None:
        if 0 <= line - self._line <= _LONGEST_GAP:
            self._output.append("\n" * (line - self._line))
            self._line = line
        else:
            self._mark(line)

    def _fail(self, line: int, problem: object) -> None:
        self._errors.append(f"{self._reading[-1].path}:{line}:1: error: {problem}\n")

    def _read(self, text: str) -> None:
        conditionals: list[_Conditional] = []
        pending: list[tuple[int, str]] = []
        for number, line in _logical_lines(text):
            directive = lexer.split_directive(line)
            is_active = not conditionals or conditionals[-1].is_active
            if not directive:
                if is_active:
                    pending.append((number, line))
                continue
            self._write_text(pending)
            pending = []
            name, rest = directive
            try:
                if name.startswith(("if", "elif")) or name in ("else", "endif"):
                    self._branch(conditionals, name, rest, number)
                elif is_active:
                    self._obey(name, rest, number, number + line.count("\n") + 1)
            except Problem as problem:
                self._fail(number, problem)
        self._write_text(pending)
        for unfinished in conditionals:
            self._fail(unfinished.line, "unterminated #if")

    def _branch(self, conditionals: list[_Conditional], name: str, rest: str, line: int) -> None:
        if name.startswith("if"):
            conditionals.append(_Conditional(line, not conditionals or conditionals[-1].is_active))
        if not conditionals:
            raise Problem(f"#{name} without #if")
        if name == "endif":
            conditionals.pop()
            return
        current = conditionals[-1]
        current.is_active = False
        if current.is_open and (name == "else" or self._holds(name, rest)):
            current.is_active, current.is_open = True, False

    def _holds(self, name: str, condition: str) -> bool:
        if name.endswith("def"):
            return self._macros.is_defined(condition.partition(" ")[0]) != name.endswith("ndef")
        try:
            return self._macros.holds(condition, lambda spelled: bool(self._search.find(spelled, self._reading[-1])))
        except Problem:
            # As in `#if __GLIBC_PREREQ(2, 30)`.
            if self._lacks_headers:
                return False
            raise

    def _obey(self, name: str, rest: str, line: int, next_line: int) -> None:
        if name == "define":
            self._macros.add(rest)
            self._write(line, f"#define {_tidy(rest)}")
        elif name == "undef":
            self._macros.macros.pop(rest, None)
            self._write(line, f"#undef {rest}")
        elif name in ("include", "include_next", "import"):
            self._include(rest, name == "include_next", line, next_line)
        elif name == "pragma":
            self._pragma(rest, line)
        elif name == "error":
            raise Problem(f"#error {rest}")
        elif name not in ("", "warning", "line", "ident") and not name.isdigit():
            raise Problem(f"invalid preprocessing directive #{name}")

    def _include(self, rest: str, resumes: bool, line: int, next_line: int) -> None:
        named = _HEADER_NAME.match(rest) or _HEADER_NAME.match(
            "".join(str(token.value) for token in self._macros.expanded(rest)).strip()
        )
        if not named:
            raise Problem('#include expects "FILENAME" or <FILENAME>')
        if header := self._search.find(named[0], self._reading[-1], resumes):
            self._advance(line)
            self._enter(header, next_line)
        elif may_be_missing(named[0]):
            self._lacks_headers = True
            self._unread_headers.add(named[0])
        else:
            raise Problem(f"{named[0][1:-1]}: No such file or directory; name its folder with -I")

    def _enter(self, header: Header, next_line: int) -> None:
        if os.path.realpath(header.path) in self._once:
            return
        if len(self._reading) > _INCLUDE_DEPTH_LIMIT:
            self._once.add(os.path.realpath(header.path))
            raise Problem(f"#include nests deeper than the limit of {_INCLUDE_DEPTH_LIMIT}")
        self._reading.append(header)
        self._mark(1, enters=True)
        self._read(decode(source_bytes(header.path)))
        self._reading.pop()
        self._mark(next_line, returns=True)

    def _pragma(self, text: str, line: int) -> None:
        table = self._macros.macros
        if text == "once":
            self._once.add(os.path.realpath(self._reading[-1].path))
        elif stacked := _MACRO_STACK.match(text):
            saved = self._saved_macros.setdefault(stacked[2], [])
            if stacked[1] == "push":
                saved.append(table.get(stacked[2]))
            elif saved:
                table.pop(stacked[2], None)
                if macro := saved.pop():
                    table[stacked[2]] = macro
                self._write(line, f"#undef {stacked[2]}")
        else:
            model, _, rest = _tidy(text).partition(" ")
            if model in ("omp", "acc"):
                rest = _tidy(spelling(self._macros.expanded(rest, line)))
            self._write(line, f"#pragma {model} {rest}".rstrip())

    def _write_text(self, lines: list[tuple[int, str]]) -> None:
        for number, text in _with_whole_invocations(lines):
            if not self._macros.mentioned_in(text):
                self._write(number, text)
                continue
            try:
                self._write_tokens(number, self._macros.expanded(text, number))
            except Problem as problem:
                self._fail(number, problem)

    def _write_tokens(self, line: int, tokens: list[Any]) -> None:
        rows: dict[int, list[Any]] = {}
        for token in tokens:
            line = max(line, token.lineno)
            rows.setdefault(line, []).append(token)
        for line, row in rows.items():
            text, written = spelling(row), 0
            for operator in _PRAGMA_OPERATOR.finditer(text):
                if operator[1]:
                    self._write(line, text[written : operator.start()])
                    self._pragma(re.sub(r'\\([\\"])', r"\1", operator[1][1:-1]).strip(), line)
                    written = operator.end()
            self._write(line, text[written:])


def _tidy(text: str) -> str:
    return "".join(" " if piece.lastgroup == "space" else piece[0] for piece in lexer.pieces(text)).strip()


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Those that hold anything, without comments and splices but with as many line breaks."""
    for line in Source(text).lines:
        written = line.text.removesuffix("\n")
        code = lexer.without_comments(lexer.without_splices(written))
        if code.strip():
            yield line.number, code + "\n" * (written.count("\n") - code.count("\n"))


def _with_whole_invocations(lines: list[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Lines joined so that no macro is parted from its arguments."""
    first = reached = depth = 0
    pieces: list[str] = []
    for number, text in lines:
        if pieces and depth <= 0 and not text.lstrip().startswith("("):
            yield first, "".join(pieces)
            pieces, depth = [], 0
        if not pieces:
            first = reached = number
        pieces += ["\n" * (number - reached), text]
        reached = number + text.count("\n")
        code = lexer.words(text) if '"' in text or "'" in text else text
        depth += code.count("(") - code.count(")")
    if pieces:
        yield first, "".join(pieces)
