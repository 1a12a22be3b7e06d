"""As much of textual LLVM IR as omppd reads: functions, constants and metadata.

@counter = global i32 3, align 4, !dbg !0
define dso_local i32 @twice(i32 noundef %n) #0 !dbg !12 {
  …
}
!12 = distinct !DISubprogram(name: "twice", file: !3, line: 2, type: !13)
"""

import re
from functools import cached_property
from typing import NamedTuple

from omppd.support.patterns import lazy_pattern
from omppd.support.text import decode, encode

NAME = r'(?:[-\w$.]+|"[^"]*")'
_GLOBAL = lazy_pattern(rf"^@({NAME}) = (.*)$", re.MULTILINE)
_METADATA = lazy_pattern(r"^(!\d+) = (?:distinct )?(.*)$", re.MULTILINE)
_FIELD = lazy_pattern(r'(\w+): ("[^"]*"|!\w+\([^()]*\)|[^,()]+)')
_VARIABLE = lazy_pattern(r"((?:\w+(?:\(\w+\))? )*?(?:constant|global)) (.*)")
_TYPE = lazy_pattern(rf"^(%{NAME}) = type (.*)$", re.MULTILINE)
_STRING_OR_TYPE = lazy_pattern(rf'[c@]"[^"]*"|%{NAME}')
_NESTING = dict.fromkeys("([{<", 1) | dict.fromkeys(")]}>", -1)


class Parameter(NamedTuple):
    declared: str  # its type, attributes and name
    name: str


class Function(NamedTuple):
    name: str
    is_defined: bool
    qualifiers: str  # linkage and result
    parameters: list[Parameter]
    debug: str  # its metadata
    parameter_span: tuple[int, int]
    body_start: int


class IrVariable(NamedTuple):
    head: str  # `internal addrspace(1) constant`
    contents: str  # its type, and its value if it is defined
    tail: str  # `, comdat, align 4`

    @property
    def is_constant(self) -> bool:
        return self.head.endswith("constant")

    @property
    def address_space(self) -> str:
        return "".join(re.findall(r"addrspace\(\d+\)", self.head))


class Node(dict[str, str]):
    """The fields of a metadata node. `kind` is such as DIFile, and `elements` are those of a plain list."""

    def __init__(self, text: str) -> None:
        self.kind, _, fields = text.removeprefix("!").partition("(")
        self.elements = re.findall(r"!\d+|null", text) if text.startswith("!{") else []
        super().__init__((name, unquoted(value.strip())) for name, value in _FIELD.findall(fields))


def unquoted(text: str) -> str:
    if not text.startswith('"'):
        return text
    escape = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")
    return decode(
        escape.sub(lambda found: b"\\" if found[1] == b"\\" else bytes([int(found[1], 16)]), encode(text[1:-1]))
    )


def split_operands(text: str) -> list[str]:
    parts, depth, start = [], 0, 0
    for mark in re.finditer(r'"[^"]*"|[][(){}<>,]', text):
        depth += _NESTING.get(mark[0], 0)
        if mark[0] == "," and not depth:
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*parts, text[start:].strip()] if text.strip() else []


class Module:
    def __init__(self, text: str) -> None:
        self.text = text
        self._nodes: dict[str, Node] = {}

    def functions_named(self, prefix: str) -> list[Function]:
        starts = re.finditer(rf'^(?:define|declare) [^@\n]*@"?{re.escape(prefix)}', self.text, re.MULTILINE)
        return [self._function(found.start()) for found in starts]

    def _function(self, start: int) -> Function:
        line = self.text[start : self.text.index("\n", start)]
        head = re.match(rf"(define|declare) ([^@]*)@({NAME})\(", line)
        assert head
        close = head.end() + len(up_to_closing(line[head.end() :]))
        declared = split_operands(line[head.end() : close])
        parameters = [Parameter(part, unquoted(part.rpartition(" %")[2]) if " %" in part else "") for part in declared]
        debug = re.search(r"!dbg (!\d+)", line)
        span = (start + head.end(), start + close)
        return Function(
            unquoted(head[3]),
            head[1] == "define",
            head[2],
            parameters,
            debug[1] if debug else "",
            span,
            start + len(line),
        )

    @cached_property
    def functions(self) -> dict[str, Function]:
        return {function.name: function for function in self.functions_named("")}

    def body(self, function: Function) -> str:
        if not function.is_defined:
            return ""
        return self.text[function.body_start : self.text.index("\n}", function.body_start)]

    def variables_of(self, function: Function) -> dict[str, "Node"]:
        """The debug information of its variables and parameters, by the name of the place that holds each."""
        declared = re.findall(rf"dbg[._]declare\([^%!\n]*%({NAME})[^!\n]*(!\d+)", self.body(function))
        return {unquoted(place): self.node(reference) for place, reference in declared}

    @cached_property
    def globals(self) -> dict[str, str]:
        return {unquoted(name): definition for name, definition in _GLOBAL.findall(self.text)}

    def variable(self, name: str) -> IrVariable | None:
        found = _VARIABLE.match(self.globals.get(name, ""))
        if not found:
            return None
        contents = split_operands(found[2])[0]
        return IrVariable(found[1], contents, found[2][len(contents) :])

    @cached_property
    def _types(self) -> dict[str, str]:
        return dict(_TYPE.findall(self.text))

    def with_literal_types(self, constant: str) -> str:
        """`{ i32 } { i32 4 }` for `%struct.Dim { i32 4 }`, since another module names its types otherwise."""
        return _STRING_OR_TYPE.sub(
            lambda found: self.with_literal_types(self._types[found[0]]) if found[0] in self._types else found[0],
            constant,
        )

    def string(self, name: str) -> str:
        found = re.search(r' c("[^"]*")', self.globals.get(name, ""))
        return unquoted(found[1]).removesuffix("\0") if found else ""

    @cached_property
    def metadata(self) -> dict[str, str]:
        return dict(_METADATA.findall(self.text))

    def node(self, reference: str) -> Node:
        if reference not in self._nodes:
            self._nodes[reference] = Node(self.metadata.get(reference, reference))
        return self._nodes[reference]


def up_to_closing(text: str) -> str:
    """`a, f(b)` for `a, f(b)) #0`."""
    depth = 1
    for mark in re.finditer(r'"[^"]*"|[()]', text):
        depth += _NESTING.get(mark[0], 0)
        if not depth:
            return text[: mark.start()]
    return text
