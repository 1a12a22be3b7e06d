"""`[[omp::directive(…)]]` rewritten as pragmas, so that everything downstream knows one spelling."""

import re

from omppd.selector.directive import closing_parenthesis, parse_directive, split_outside_brackets
from omppd.text import CHARACTER, RAW_STRING, STRING, Edit, LineMap, apply_edits, blanked, directives

_OPENING = r"\[\s*\[\s*(?:using\s+(?:omp|__omp__)\s*:|(?=(?:omp|__omp__)\s*::))"
_OPENING_OR_LITERAL = re.compile(rf"\b{RAW_STRING}|{STRING}|{CHARACTER}|\n#.*|(?P<opening>{_OPENING})")
_ATTRIBUTE = re.compile(r"(?:\s|,|(?<=\n)#.*)*(?:(?:omp|__omp__)\s*::\s*)?(?:__)?(directive|sequence)(?:__)?\s*(?=\()")
_CLOSING = re.compile(r"\s*\]\s*\](\s*;)?")


def attributes_as_pragmas(text: str) -> str:
    if not re.search(_OPENING, text):
        return text
    lines, edits = LineMap(text), []
    for opening in _OPENING_OR_LITERAL.finditer(text):
        pragmas, end = _pragmas(text, opening.end()) if opening["opening"] else ([], 0)
        closing = _CLOSING.match(text, end)
        if not pragmas or not closing:
            continue
        last = parse_directive(pragmas[-1])
        keeps_semicolon = bool(closing[1] and last and last.governs_statement)
        marker = lines.at(opening.start())
        spelled = "".join(f"\n{marker}\n{pragma}" for pragma in pragmas)
        breaks = blanked(text[opening.start() : closing.end()])
        edits.append(Edit(opening.start(), closing.end(), f"{spelled}\n{marker}\n{breaks}{';' * keeps_semicolon}"))
    return apply_edits(text, edits)


def _pragmas(text: str, position: int) -> tuple[list[str], int]:
    pragmas = []
    while (attribute := _ATTRIBUTE.match(text, position)) and (close := closing_parenthesis(text, attribute.end())):
        inside = text[attribute.end() + 1 : close]
        inside = apply_edits(inside, [Edit(offset, offset + len(line), "") for offset, line in directives(inside)])
        if attribute[1] == "sequence":
            pragmas += [pragma for part in split_outside_brackets(inside, ",") for pragma in _pragmas(part, 0)[0]]
        else:
            pragmas.append("#pragma omp " + inside.replace("\n", " ").strip())
        position = close + 1
    return pragmas, position
