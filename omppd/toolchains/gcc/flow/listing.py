"""The functions of GCC's `ssa` dump, split into declarations and statements.

    ;; Function mass (_Z4massPv, funcdef_no=0, decl_uid=2371, cgraph_uid=1, symbol_order=0)
    __attribute__((omp declare target))
    float massD.2371 (void * pD.2370)
    {
      float _3;

      <bb 2> :
      [a.cpp:4:42] _3 = [a.cpp:4:42] MEM[(struct 4cellD.2366 *)p_2(D)].massD.2369;
      [a.cpp:4:42] return _3;
    }

A name that ends in `D.` and a number is a variable in memory, a member, a function or a type. One that ends in `_`
and a number is a value, assigned once; `(D)` marks the value that a parameter has at the start.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from omppd.support.diagnostics import Place
from omppd.support.patterns import lazy_pattern
from omppd.toolchains.gcc.compile.dump import FUNCTION_HEADER, file_named, place_pattern

DECLARED = r"[\w$.#]*?D\.\d+(?!\d|D\.\d|_\d)|<retval>"
RETURNED = "<retval>"  # the struct that a function returns, where it is built in place
UNNAMED_UNION = "<anonymous-union>"
VALUE = r"(?:[\w$.#]|<retval>)*?_\d+(?![\w$#]|\.\d)(?:\((?:D|ab)\))*"
_ON_DEVICE = lazy_pattern(
    r"^__attribute__\(\(.*\b(?:omp declare target|omp target entrypoint|oacc function)", re.MULTILINE
)
_KERNEL = lazy_pattern(r"^__attribute__\(\(.*\bomp target entrypoint", re.MULTILINE)
_UNNAMED_TYPE = lazy_pattern(r"\b(struct|union) (?:\n *\{\n[^{}]*\}|(?= \*))")
_PARAMETERS = lazy_pattern(r"D\.\d+ \((.*)\)\n\{\n")
_DECLARATION = lazy_pattern(
    rf"(?P<type>.+?) (?P<name>{DECLARED}|{VALUE})(?P<bounds>(?:\[[^]]*\])*)(?: = (?P<value>.*))?"
)
_REMARK = lazy_pattern(r"(?: \[value-expr: .*\])?;(?: \[.*\])?$")
# The mark of a name that `asm` gave, or of a label such as `*.Lubsan_data0`. Only values are dereferenced.
_ASSEMBLER_NAME = lazy_pattern(rf"\*(?=[\w$])(?!{VALUE}|\d+B)|\*\.(?=L\w+D\.\d)")
# The text of an `asm` is printed as it is, with its line breaks and quotation marks.
_ASSEMBLY = lazy_pattern(r'(__asm__[ \w]*\()".*?"(?= :[ ")]|\);$)', re.DOTALL | re.MULTILINE)
_STRING = lazy_pattern(r'"(?:[^"\\\n]|\\.)*"')
_NO_OPERATION = ("# DEBUG", "<bb", "else", "goto ", "}", "//", "GIMPLE_NOP", "resx", "eh_dispatch")


class Declaration(NamedTuple):
    name: str
    type: str
    is_static: bool = False
    initializer: str = ""


class Body(NamedTuple):
    parameters: list[Declaration]
    variables: list[Declaration]
    statements: list[tuple[Place, str]]
    is_kernel: bool


def split_functions(dump: str) -> dict[str, str]:
    """The text of each, by its symbol."""
    _, *pieces = FUNCTION_HEADER.split(dump)
    return dict(zip(pieces[::2], pieces[1::2], strict=True))


def is_device_code(function: str) -> bool:
    return _ON_DEVICE.search(function, 0, function.find("\n{\n")) is not None


@lru_cache(maxsize=1 << 14)
def without_number(name: str) -> str:
    """`p` for `pD.2370` and for `p_2(D)`."""
    return re.sub(r"(?:D\.\d+|_\d+(?:\((?:D|ab)\))*)$", "", name)


def split_list(text: str) -> list[str]:
    parts, depth, start = [], 0, 0
    for mark in re.finditer(r"->|[][(){}<>]|, ", text):
        depth += (mark[0] in "([{<") - (mark[0] in ")]}>")
        if mark[0] == ", " and not depth:
            parts.append(text[start : mark.start()])
            start = mark.end()
    return [*parts, text[start:]] if text else []


def parse_body(function: str) -> Body:
    """Raises ValueError for a text in a form that is not known."""
    function, count = _ASSEMBLY.sub(r'\1""', function), 1
    # A struct with no name is written out in full, on several lines, but left out where a pointer is meant.
    while count:
        function, count = _UNNAMED_TYPE.subn(r"\1 <anonymous-\1>", function)
    head = _PARAMETERS.search(function)
    declarations, block, code = function[head.end() if head else 0 :].partition("<bb ")
    if not head or not block:
        raise ValueError("no function")
    places = place_pattern(code)
    lines = [_REMARK.sub("", line.strip()) for line in places.sub("", declarations).splitlines()]
    parameters = [_declaration(text) or Declaration("", text) for text in split_list(head[1])]
    variables = [found for line in lines if line and (found := _declaration(line))]
    is_kernel = _KERNEL.search(function, 0, head.start()) is not None
    return Body(parameters, variables, list(_statements(block + code, places)), is_kernel)


def _declaration(text: str) -> Declaration | None:
    found = _DECLARATION.fullmatch(_STRING.sub('""', text))
    if not found:
        return None
    type_ = found["type"].removeprefix("static ").removeprefix("extern ")
    return Declaration(found["name"], type_ + found["bounds"], type_ != found["type"], found["value"] or "")


def _statements(code: str, places: re.Pattern[str]) -> Iterator[tuple[Place, str]]:
    place: Place = ("", 0)
    for line in code.splitlines():
        if "# DEBUG" in line:
            continue
        statement = _REMARK.sub("", _STRING.sub('""', places.sub("", line)).replace("[0:0] ", "").strip())
        statement = _ASSEMBLER_NAME.sub("", statement)
        if statement and not statement.startswith(_NO_OPERATION) and not statement.endswith(":"):
            # A statement with no place of its own belongs with the last that had one.
            if tag := places.search(line):
                file, number, _ = tag[0][1:].rsplit(":", 2)
                place = (file_named(file), int(number)) if int(number) else place
            yield place, statement
