"""The pragmas in which Clang's compiler expands macros, and its preprocessor does not.

#define N 4
#pragma unroll N      ->      #pragma unroll 4
"""

import os
import re
from collections.abc import Callable

from omppd.support.diagnostics import unsupported
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit, LineMap, apply_edits, directives, read_text
from omppd.syntax.lexer import names_in

_EXPANDING = lazy_pattern(
    r"#pragma\s+(?:pack|align|options|ms_struct|weak|redefine_extname|unused|float_control|comment|unroll"
    r"|unroll_and_jam|GCC\s+unroll|clang\s+(?:loop|section|attribute|fp|optimize|atomic))\b(.+)"
)
_DEFINITION = lazy_pattern(r"#(?:define|undef) ([\w$]+)")
_SITE = "@omppd@"


def with_pragmas_expanded(output: str, expand: Callable[[str], str]) -> str:
    """`output` keeps its `#define` lines. `expand` preprocesses a text that includes nothing."""
    if not _EXPANDING.search(output):
        return output
    macros: set[str] = set()
    changed: dict[str, int] = {}  # where each was last removed or defined again
    script, places, lines = [], [], LineMap(output)
    for offset, line in directives(output):
        if definition := _DEFINITION.match(line):
            if definition[1] in macros or line.startswith("#undef"):
                changed[definition[1]] = offset
            macros.add(definition[1])
            script.append(line)
        elif (pragma := _EXPANDING.match(line)) and not macros.isdisjoint(names_in(pragma[1])):
            for name in changed.keys() & names_in(pragma[1]):
                _check_not_restored(name, lines, changed[name], offset, line)
            script.append(f"{_SITE} {pragma[1]}")
            places.append((offset + pragma.start(1), offset + len(line)))
    if not places:
        return output
    expansions = expand("\n".join(script) + "\n").split(_SITE)[1:]
    texts = (" " + expansion.replace("\n", " ").strip() for expansion in expansions)
    return apply_edits(output, [Edit(*place, text) for place, text in zip(places, texts, strict=False)])


def _check_not_restored(macro: str, lines: LineMap, change: int, use: int, pragma: str) -> None:
    """The output shows that the macro was changed, and would not show that a file since then has brought it back."""
    files = {lines.at(change).file, *(marker.file for at, marker in lines.markers if change < at < use)}
    restoring = re.compile(rf'pop_macro\s*\(\s*\\?"{re.escape(macro)}\b')
    if any(restoring.search(read_text(file)) for file in files if os.path.isfile(file)):
        text = f"omppd cannot tell the value of {macro} in '{pragma}', since push_macro saves another"
        raise unsupported(text, "give the pragma a macro of its own")
