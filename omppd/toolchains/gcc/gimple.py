"""Functions as GCC's `ssa` dump has them: one operation a line, and a declared type for every temporary."""

import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from omppd.toolchains.gcc.dump import place_pattern

NAME = r"\.?[\w$#]+(?:\.\d+(?:_\d+)?)?"
LIST_SEPARATOR = re.compile(r", (?![^()<>]*[)>])")
RESULT = "return"
_HEADER = re.compile(r"^;; Function (.*) \(\*?(\S+), funcdef_no.*", re.MULTILINE)
_UNNAMED_TYPE = re.compile(r"\b(struct|union) \n *\{\n[^{}]*\}")
_PARAMETERS = re.compile(r" \(((?:[^()\n]|\((?:[^()\n]|\([^()\n]*\))*\))*)\)\n\{\n")
_DECLARATION = re.compile(rf"(?:static |extern )?(?P<type>[^=]+) (?P<name>{NAME})(?P<bounds>(?:\[\w*\])*)")
_REMARK = re.compile(r"(?: \[value-expr: .*\])?;(?: \[.*\])?$")
_VERSION = re.compile(rf"({NAME})_\d+\b(?:\((?:D|ab)\))*")
_PHI = re.compile(r"# (\S+) = PHI <(.*)>")
_ASSIGNMENT = re.compile(r"(?:(.+?) =(?:\{v\})? )?(.*)")
_QUALIFIERS = re.compile(r"\b(?:const|volatile|restrict|atomic|struct|union|enum)\b ?| ?\{ref-all\}")
_ON_DEVICE = re.compile(
    r"^__attribute__\(\(.*\b(?:omp declare target|omp target entrypoint|oacc function)", re.MULTILINE
)
_DECLARED_NAME = re.compile(r"([\w$]+)(?:\[\w*\])*(?:[;,)]| = | \[value-expr)")
_PLACE_OR_STRING = re.compile(r'\[[^][\n]*:\d+:\d+[^][\n]*\]|"(?:[^"\\\n]|\\.)*"')
_OUTER_NAME = re.compile(r"(?<![\w$.])(?<!->)(?<!struct )[^\W\d][\w$]*+(?! \()")


class Statement(NamedTuple):
    place: str  # file and line
    target: str  # RESULT for `return`
    value: str


class Body(NamedTuple):
    parameters: list[str]
    types: dict[str, str]  # of its variables, without qualifiers
    statements: list[Statement]


def unqualified(type_: str) -> str:
    return _QUALIFIERS.sub("", type_).strip()


class Function:
    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def body(self) -> Body:
        text, count = self._text, 1
        # A struct with no name is written out in full, on several lines, wherever it is mentioned.
        while count:
            text, count = _UNNAMED_TYPE.subn(r"\1 (unnamed)", text)
        head = _PARAMETERS.search(text)
        if not head:
            raise ValueError("no function")
        declarations, _, code = text[head.end() :].partition("<bb ")
        if not code:
            raise ValueError("no basic block")
        parameters = _declared(LIST_SEPARATOR.split(head[1]))
        types = parameters | _declared(declarations.splitlines())
        places = place_pattern(code)
        statements = [statement for line in code.splitlines() for statement in _statements(line, types, places)]
        return Body(list(parameters), types, statements)


def _declared(lines: list[str]) -> dict[str, str]:
    matches = (_DECLARATION.fullmatch(_REMARK.sub("", line.strip())) for line in lines)
    return {found["name"]: unqualified(found["type"]) + found["bounds"] for found in matches if found}


def _statements(line: str, types: dict[str, str], places: re.Pattern[str]) -> list[Statement]:
    tag = places.search(line)
    place = tag[0][1:].rsplit(":", 1)[0] if tag else ""
    code = _REMARK.sub("", places.sub("", line).strip())
    # Every version of a variable counts as the variable.
    code = _VERSION.sub(lambda found: found[1] if found[1] in types and found[0] not in types else found[0], code)
    if phi := _PHI.fullmatch(code):
        return [Statement(place, phi[1], choice.rpartition("(")[0]) for choice in phi[2].split(", ")]
    if code.startswith(f"{RESULT} "):
        return [Statement(place, RESULT, code.partition(" ")[2])]
    parts = _ASSIGNMENT.fullmatch(code)
    is_operation = parts and not code.startswith(("#", "<", "if ", "else", "goto ", "switch ", "}"))
    return [Statement(place, parts[1] or "", parts[2])] if parts and code and is_operation else []


class Functions:
    def __init__(self, dump: str) -> None:
        self.by_symbol: dict[str, Function] = {}
        self.by_name: dict[str, list[Function]] = defaultdict(list)  # as calls name them
        _, *pieces = _HEADER.split(dump)
        for name, symbol, text in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
            self.by_symbol[symbol] = Function(text)
            self.by_name[name].append(self.by_symbol[symbol])


def names_in_device_code(dump: str) -> frozenset[str]:
    """What the functions for devices use, besides their own locals: `table` in this one.

    __attribute__((omp declare target))
    int look_up (int at)
    {
      <bb 2> :
      [a.c:3:41] _2 = [a.c:3:41] table[at_1(D)];
    """
    names: set[str] = set()
    for function in dump.split("\n;; Function "):
        head, _, code = function.partition("<bb ")
        if _ON_DEVICE.search(head):
            names |= set(_OUTER_NAME.findall(_PLACE_OR_STRING.sub("", code))) - set(_DECLARED_NAME.findall(head))
    return frozenset(names)
