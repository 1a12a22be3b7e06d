"""What the preprocessor did, read from its output: the files that it entered, its macros, and the pragmas.

# 1 "tuning.h" 1                                                 an inclusion starts
#pragma omp begin declare variant match(device={kind(gpu)})
#define TILE 32
# 4 "a.c" 2                                                      it ends
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from omppd.support.diagnostics import Location
from omppd.support.patterns import lazy_pattern
from omppd.support.text import directives, parse_marker
from omppd.syntax.lexer import names_in

_DEFINITION = lazy_pattern(r"#(define|undef) ([\w$]+)")
# When a macro gives the name of a directive that GCC does not know, it prints no space before the name.
_OMP = lazy_pattern(r"#pragma\s+omp(?:\s+|(?=begin\b|metadirective\b|dispatch\b|declare_variant\b))(\w*)")
# A preprocessor expands macros only in the pragmas that its compiler knows.
_MAY_BE_UNEXPANDED = ("begin", "end", "metadirective", "dispatch", "declare_variant")
_SITE = "@omppd@"
_COMMAND_LINE = ("<command-line>", "<command line>", "<built-in>")


class Inclusion:
    """One reading of one file."""

    def __init__(self, file: str, system: bool, parent: "Inclusion | None", line_in_parent: int) -> None:
        self.file = file
        self.system = system
        self.parent = parent
        self.line_in_parent = line_in_parent

    def with_includers(self) -> Iterator["Inclusion"]:
        """Innermost first."""
        inclusion: Inclusion | None = self
        while inclusion:
            yield inclusion
            inclusion = inclusion.parent


class Pragma(NamedTuple):
    text: str
    inclusion: Inclusion
    location: Location
    start: int
    end: int


class Leave(NamedTuple):
    inclusion: Inclusion


class Macro(NamedTuple):
    definition: str  # what follows the name
    location: Location
    is_defined: bool = True  # still, at the end of the unit


class Trace(NamedTuple):
    events: list[Inclusion | Leave | Pragma]
    innermost: Inclusion  # where the output ends
    macros: dict[str, Macro]  # the last definition of each
    # Where the `#define` and `#undef` lines stand. A predefined macro's line break and marker count too: targets have
    # different numbers of those, and only equal texts share a compile.
    definitions: list[tuple[int, int]]


def read_trace(output: str, source: str, expand: Callable[[str], str]) -> Trace:
    """`output` keeps its `#define` lines. `expand` preprocesses a text that includes nothing."""
    current = Inclusion(source, False, None, 0)
    events: list[Inclusion | Leave | Pragma] = [current]
    macros: dict[str, Macro] = {}
    definitions, script, unexpanded = [], [], []
    names = cache(names_in)
    file, line, counted = source, 1, 0
    for offset, text in directives(output):
        line += output.count("\n", counted, offset)
        counted = offset
        if definition := _DEFINITION.match(text):
            definitions.append((offset, offset + len(text) + (file in _COMMAND_LINE)))
            script.append(text)
            if definition[1] == "define":
                macros[definition[2]] = Macro(text[definition.end() :], Location(file, line))
            elif definition[2] in macros:
                macros[definition[2]] = macros[definition[2]]._replace(is_defined=False)
        elif marker := parse_marker(text):
            if marker.enters:
                current = Inclusion(marker.file, marker.system, current, 0 if file in _COMMAND_LINE else line)
                events.append(current)
            elif marker.returns and current.parent:
                events.append(Leave(current))
                current = current.parent
            elif marker.file == file and file in _COMMAND_LINE:
                definitions.append((offset, offset + len(text) + 1))
            file, line = marker.file, marker.line - 1
        elif omp := _OMP.match(text):
            may_be_unexpanded = omp[1] in _MAY_BE_UNEXPANDED or omp[1] in macros
            if may_be_unexpanded and not macros.keys().isdisjoint(names(text[omp.start(1) :])):
                unexpanded.append(len(events))
                script.append(f"{_SITE} {text[omp.start(1) :]};")
            spaced = text if text[omp.start(1) - 1].isspace() else f"#pragma omp {text[omp.start(1) :]}"
            events.append(Pragma(spaced, current, Location(file, line), offset, offset + len(text)))
    if unexpanded:
        expansions = expand("\n".join(script) + "\n").split(_SITE)[1:]
        for index, expansion in zip(unexpanded, expansions, strict=False):
            pragma = events[index]
            assert isinstance(pragma, Pragma)
            events[index] = pragma._replace(text="#pragma omp " + expansion.replace("\n", " ").strip().rstrip(";"))
    return Trace(events, current, macros, definitions)
