"""A device's text made fit to compile as the host, which is the only way that Clang shows what a kernel maps."""

import re
from collections.abc import Collection

from omppd.selector.directive import closing_parenthesis, split_outside_brackets
from omppd.text import STRING, Edit, apply_edits

_GPU_BUILTINS = r"__nvvm_\w+|__builtin_(?:amdgcn|nvptx|ptx|r600)_\w+"
_ASSEMBLY = re.compile(r"\b(?:__asm__|__asm|asm)(?:\s|volatile|__volatile__|inline|goto)*\(")
_UNDECLARED = re.compile(r"error: (?:use of undeclared identifier|call to undeclared function) '(\w+)'")
_C = "extern long omppd_stand_in(int, ...);"
_CXX = "struct omppd_any { template <class T> operator T *() const; operator long() const; }; omppd_any omppd_stand_in(int, ...);"


def undeclared_names(messages: str) -> set[str]:
    return set(_UNDECLARED.findall(messages))


def with_stand_ins(text: str, cxx: bool, functions: Collection[str]) -> str:
    """GPU builtins and `functions` become calls of one that takes anything. No line moves, and every operand stays."""
    calls = re.compile(rf"\b(?:{'|'.join([_GPU_BUILTINS, *functions])})\s*\((\s*\))?")
    edits = [
        Edit(call.start(), call.end(), "omppd_stand_in(0" + (")" if call[1] else ", ") + "\n" * call[0].count("\n"))
        for call in calls.finditer(text)
        if not _is_declaration(text, call.start())
    ]
    if edits:
        first_line_of_code = re.search(r"^(?!#)", text, re.MULTILINE)
        assert first_line_of_code
        edits.append(Edit(first_line_of_code.start(), first_line_of_code.start(), _CXX if cxx else _C))
    for statement in _ASSEMBLY.finditer(text):
        close = closing_parenthesis(text, statement.end() - 1) or statement.end()
        inside = text[statement.end() : close]
        template, *operands = (
            re.split(r"(?<=[\s\"]):", inside, maxsplit=1)
            if len(split_outside_brackets(inside.replace("::", ": :"), ":")) > 1
            else [inside]
        )
        if operands:
            edits.append(
                Edit(
                    statement.end() + len(template),
                    close,
                    ":" + re.sub(rf"({STRING})(\s*\()?", _any_constraint, operands[0]),
                )
            )
    return apply_edits(text, edits)


def _is_declaration(text: str, offset: int) -> bool:
    before = re.search(r"(\w+)[ *]+$", text[max(0, offset - 40) : offset])
    return bool(before and "*" not in before[0] and before[1] not in ("return", "else", "do"))


def _any_constraint(found: re.Match[str]) -> str:
    """An operand may be anywhere, and a clobber is memory."""
    if not found[2]:
        return '"memory"'
    return (
        found[0] if found[1][1:-1].isdigit() else f'"{"".join(mark for mark in found[1] if mark in "=+")}X"{found[2]}'
    )
