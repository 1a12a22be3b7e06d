"""The pragmas in which Clang's compiler expands macros, and its preprocessor does not.

#define N 4
#pragma unroll N      ->      #pragma unroll 4
"""

from collections.abc import Callable

from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit, apply_edits, directives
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
    script, places = [], []
    for offset, line in directives(output):
        if definition := _DEFINITION.match(line):
            macros.add(definition[1])
            script.append(line)
        elif (pragma := _EXPANDING.match(line)) and not macros.isdisjoint(names_in(pragma[1])):
            script.append(f"{_SITE} {pragma[1]}")
            places.append((offset + pragma.start(1), offset + len(line)))
    if not places:
        return output
    expansions = expand("\n".join(script) + "\n").split(_SITE)[1:]
    lines = (" " + expansion.replace("\n", " ").strip() for expansion in expansions)
    return apply_edits(output, [Edit(*place, line) for place, line in zip(places, lines, strict=False)])
