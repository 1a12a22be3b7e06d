"""`[[omp::directive(…)]]` rewritten as pragmas, so that everything downstream knows one spelling.

[[omp::directive(parallel for), likely]] for (…)    becomes    #pragma omp parallel for
                                                               [[likely]] for (…)
"""

import re
from collections.abc import Iterator

from omppd.openmp.directive import closing_parenthesis, parse_directive, split_outside_brackets
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit, LineMap, apply_edits, blanked, directives
from omppd.syntax.lexer import LITERAL

_NAMESPACE = r"(?:omp|__omp__)\s*"
_HINT = lazy_pattern(r"omp(?:__)?\s*::?\s*(?:__)?(?:directive|sequence|decl)")
_LANDMARK = lazy_pattern(
    rf"{LITERAL}|\n#(?!pragma).*|(?P<opening>\[\s*\[)"
    r"|(?P<boundary>[;{}]|\n#.*|\b(?:public|protected|private)\s*:)"
)
_USING = lazy_pattern(rf"\s*using\s+{_NAMESPACE}:")
_NAME = r"directive|sequence|decl(?=_*\s*\(\s*declare[\s_]+(?:variant|simd))"
_ATTRIBUTE = lazy_pattern(rf"({_NAMESPACE}::\s*)?(?:__)?({_NAME})(?:__)?\s*\((.*)\)", re.DOTALL)
_SEMICOLON = lazy_pattern(r"\s*;")
_DECLARE_SIMD = lazy_pattern(r"#pragma omp declare[\s_]+simd\b")
_DECLARATION = lazy_pattern(r"[^;{]*;")


def attributes_as_pragmas(text: str) -> str:
    if "[" not in text or not _HINT.search(text):
        return text
    lines, edits = LineMap(text), []
    for declaration, start, end in _attribute_lists(text):
        pragmas, others = _split(text[start:end])
        if not pragmas:
            continue
        last, marker = parse_directive(pragmas[-1]), lines.at(start)
        if all(map(_DECLARE_SIMD.match, pragmas)) and _has_several_declarators(text, declaration):
            # A pragma must stand before a single declaration, and omppd has no need to read this one.
            continue
        semicolon = _SEMICOLON.match(text, end)
        if semicolon and not others and not (last and (last.governs_statement or last.precedes_declaration)):
            end = semicolon.end()
        # An attribute may stand in the middle of its declaration, and a pragma may not.
        place = declaration if last and last.precedes_declaration else start
        spelled = "".join(f"\n{marker}\n{pragma}" for pragma in pragmas)
        edits.append(Edit(place, place, f"{spelled}\n{lines.at(place)}\n"))
        edits.append(Edit(start, end, (f"[[{', '.join(others)}]]" if others else "") + blanked(text[start:end])))
    return apply_edits(text, edits)


def _has_several_declarators(text: str, start: int) -> bool:
    declaration = _DECLARATION.match(text, start)
    return declaration is not None and len(split_outside_brackets(declaration[0], ",")) > 1


def _attribute_lists(text: str) -> Iterator[tuple[int, int, int]]:
    """For each `[[…]]`: where its declaration or statement starts, and its own start and end."""
    declaration = position = 0
    while landmark := _LANDMARK.search(text, position):
        position = landmark.end()
        if landmark["boundary"]:
            declaration = position
        elif landmark["opening"]:
            closing = closing_parenthesis(text, landmark.start())
            if closing is None:
                return
            position = closing + 1
            yield declaration, landmark.start(), position


def _split(attribute_list: str) -> tuple[list[str], list[str]]:
    """The pragmas that a list stands for, and its other attributes."""
    markers = [Edit(offset, offset + len(line), "") for offset, line in directives(attribute_list)]
    inside = apply_edits(attribute_list, markers).replace("\n", " ")[1:-1].strip()[1:-1]
    using = _USING.match(inside)
    pragmas, others = [], []
    for entry in filter(None, split_outside_brackets(inside[using.end() :] if using else inside, ",")):
        attribute = _ATTRIBUTE.fullmatch(entry)
        if attribute and (using or attribute[1]):
            pragmas += _pragmas(attribute)
        else:
            others.append(f"omp::{entry}" if using else entry)
    return pragmas, others


def _pragmas(attribute: re.Match[str]) -> list[str]:
    if attribute[2] != "sequence":
        # An attribute may have a comma behind the directive's name, which older compilers refuse in a pragma.
        return [f"#pragma omp {' '.join(split_outside_brackets(attribute[3], ','))}"]
    entries = map(_ATTRIBUTE.fullmatch, split_outside_brackets(attribute[3], ","))
    return [pragma for entry in entries if entry for pragma in _pragmas(entry)]
