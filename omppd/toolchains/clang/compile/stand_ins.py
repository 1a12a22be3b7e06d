"""A device's text made fit to compile as the host, which is the only way that Clang shows what a kernel maps.

No line moves, and every operand stays, so that kernels keep their names and their arguments:

    __nvvm_shfl_sync_idx_i32(mask, x, 0, 31)        ->  omppd_stand_in(0, mask, x, 0, 31)
    asm("mov.u32 %0, %1;" : "=r"(a) : "r"(b))       ->  asm("mov.u32 %0, %1;" : "=X"(a) : "X"(b))
    #pragma omp declare target device_type(nohost)  ->  #pragma omp declare target device_type(any)
"""

import re
from collections.abc import Collection

from omppd.openmp.directive import closing_parenthesis
from omppd.support.patterns import lazy_pattern
from omppd.support.text import STRING, Edit, LineMap, apply_edits, blanked
from omppd.toolchains.clang.architectures import ARCHITECTURES

_GPU_BUILTINS = "|".join(gpu.builtins for gpu in ARCHITECTURES)
_INTRINSICS = "|".join(re.escape(gpu.header) for gpu in ARCHITECTURES)
_DEVICE_HEADER = lazy_pattern(rf"/(?:openmp_wrappers/.*|__clang_\w+\.h|gpuintrin\.h|{_INTRINSICS})$")
_REGION = lazy_pattern(r"#pragma omp (begin|end) declare variant")
# A pattern that starts with plain letters is searched many times faster, so these look back for the word's start.
_ASSEMBLY = lazy_pattern(r"asm(?:(?<=\b__asm)(?:__)?|(?<=\basm))(?:\s|__volatile__|volatile|inline|goto)*\(")
_TEMPLATE = lazy_pattern(rf"(?:{STRING}|\s|(?<=\n)#.*)*:")
_UNDECLARED = lazy_pattern(
    r"error: (?:use of undeclared identifier|call to undeclared function|no member named(?= \S+ in the global)) '(\w+)'"
)
_IN_C = "extern long omppd_stand_in(int, ...);"
_IN_CXX = (
    "struct omppd_any { template <class T> operator T *() const; operator long() const; };"
    " omppd_any omppd_stand_in(int, ...);"
)


def undeclared_names(messages: str) -> set[str]:
    return set(_UNDECLARED.findall(messages))


def with_functions_everywhere(text: str) -> str:
    return re.sub(r"(\n#pragma omp .*device_type\s*\(\s*)nohost", r"\1any", text)


def with_stand_ins(text: str, cxx: bool, functions: Collection[str]) -> str:
    """GPU builtins and `functions` become calls of one that takes anything."""
    text = with_functions_everywhere(_without_device_headers(text))
    edits = _calls(text, functions)
    if edits and (first_line_of_code := re.search(r"^(?!#|module;)", text, re.MULTILINE)):
        edits.append(Edit(first_line_of_code.start(), first_line_of_code.start(), _IN_CXX if cxx else _IN_C))
    # A call may stand among the operands of an `asm`, so they are edited apart.
    text = apply_edits(text, edits)
    return apply_edits(text, _constraints(text))


def _without_device_headers(text: str) -> str:
    """Blank the regions of Clang's own device headers, but keep the standard headers that those regions include.

    A host would skip both, and then lack the standard declarations.
    """
    if "openmp_wrappers" not in text and "gpuintrin" not in text:
        return text
    lines, edits, depth = LineMap(text), [], 0
    for (offset, directive), (end, _) in zip(lines.directives, [*lines.directives[1:], (len(text), "")], strict=True):
        if _DEVICE_HEADER.search(lines.at(min(offset + len(directive) + 1, end)).file):
            region = _REGION.match(directive)
            if region:
                depth += 1 if region[1] == "begin" else -1
            if depth or region:
                stop = end if depth else offset + len(directive)
                edits.append(Edit(offset, stop, blanked(text[offset:stop])))
    return apply_edits(text, edits)


def _calls(text: str, functions: Collection[str]) -> list[Edit]:
    edits = []
    builtins = rf"__(?<=\b__)(?:{_GPU_BUILTINS})"
    names = rf"(?:{builtins}|\b(?:{'|'.join(functions)}))" if functions else builtins
    for call in re.finditer(rf"{names}\s*\((\s*\))?", text):
        word_before = re.search(r"(\w+) +$", text[max(0, call.start() - 40) : call.start()])
        is_declaration = word_before and word_before[1] not in ("return", "else", "do")
        if not is_declaration:
            breaks = "\n" * call[0].count("\n")
            edits.append(Edit(call.start(), call.end(), f"omppd_stand_in(0{')' if call[1] else ', '}{breaks}"))
    return edits


def _constraints(text: str) -> list[Edit]:
    edits = []
    for statement in _ASSEMBLY.finditer(text):
        template = _TEMPLATE.match(text, statement.end())
        close = closing_parenthesis(text, statement.end() - 1) if template else None
        if template and close:
            operands = re.sub(rf"(?m)^#.*|({STRING})(\s*\()?", _any_constraint, text[template.end() : close])
            edits.append(Edit(template.end(), close, operands))
    return edits


def _any_constraint(found: re.Match[str]) -> str:
    """A constraint becomes "X", which takes any operand, and a clobbered register becomes "memory"."""
    if not found[1] or found[1][1:-1].isdigit():
        return found[0]
    direction = "".join(mark for mark in found[1] if mark in "=+")
    return f'"{direction}X"{found[2]}' if found[2] else '"memory"'
