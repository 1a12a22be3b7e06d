"""Whether anything that crosses could differ between two passes. It may say yes wrongly, which costs a compile.

The usual difference, a function with a variant for each target, changes no type and needs no compiler.
"""

import re

from omppd.lint.view import View
from omppd.lower.sites import find_sites
from omppd.lower.syntax.outline import Item
from omppd.lower.syntax.tokens import Tokens
from omppd.lower.syntax.unit import Parsed

_GIVES_TYPES_OR_CONSTANTS = {"constexpr", "consteval", "auto", "decltype"}
_NEEDS_A_CONSTANT = frozenset(
    "[ < : if auto const constexpr using typedef decltype alignas _Alignas __attribute__".split()
)
_LONGEST_STATEMENT = 200
_TUNING = re.compile(r"\b(?:num_teams|num_threads|thread_limit|simdlen|safelen)\s*\([\d\s()*+/-]+\)")
_DECLARES_OR_CASTS = re.compile(
    r"\b(?:static|struct|class|union|u?intptr_t)\b|\b(?:void|char|byte|u?int8_t) (?:const )?\*"
)
_LOWERS_VARIANTS = re.compile(
    r"#pragma\s+(?:omppd|omp\s+(?:declare[\s_]+variant|(?:begin\s+|end\s+)?declare[\s_]+target$))"
)
_DEVICE_DATA = re.compile(r"#pragma\s+(?:acc\s+declare|omp\s+(?:begin\s+)?declare[\s_]+target)")


def types_can_differ(host: View, device: View) -> bool:
    if host.text.lowered is device.text.lowered:
        return False
    if _directives(host.text.lowered) != _directives(device.text.lowered):
        return True
    spelled = [{item: _spelling(view.unit, item) for item in view.unit.items} for view in (host, device)]
    common = set(spelled[0].values()) & set(spelled[1].values())
    changed = [[item for item, text in items.items() if text not in common] for items in spelled]
    names = {name for items in changed for item in items if _is_compile_time(item) for name in item.declares}
    names |= {
        family.name
        for view in (host, device)
        for family in view.families
        if any(_is_compile_time(variant.item) for variant in family.variants)
    }
    return any(_Pass(view).is_affected(items, names) for view, items in zip((host, device), changed, strict=True))


def _directives(unit: Parsed) -> list[str]:
    pragmas = (unit.tokens.words[index] for index in unit.tokens.pragmas)
    return [_TUNING.sub("", pragma) for pragma in pragmas if not _LOWERS_VARIANTS.match(pragma)]


def _spelling(unit: Parsed, item: Item) -> tuple[str, ...]:
    """Without the numbers that only the running code sees."""
    words = unit.tokens.words[item.first : item.last + 1]
    for position, word in enumerate(words) if not _is_compile_time(item) else ():
        if word[0] == "#":
            words[position] = _TUNING.sub("", word)
        elif word.isdigit() and not _is_in_constant(unit.tokens, item.first + position):
            words[position] = "0"
    return (*item.scope, *words)


def _is_in_constant(tokens: Tokens, index: int) -> bool:
    """Whether the statement so far has anything that could make the compiler evaluate this token."""
    for before in range(index - 1, max(index - _LONGEST_STATEMENT, -1), -1):
        if tokens.words[before] in (";", "{", "}") or tokens.words[before][0] == "#":
            return "enum" in tokens.words[max(before - 3, 0) : before]
        if tokens.words[before] in _NEEDS_A_CONSTANT:
            return True
    return True


def _is_compile_time(item: Item) -> bool:
    """Whether it can shape a type: it is no function, or one that the compiler evaluates."""
    return not item.is_function or not _GIVES_TYPES_OR_CONSTANTS.isdisjoint(item.specifiers)


class _Pass:
    def __init__(self, view: View) -> None:
        self._view = view
        self._tokens = view.tokens
        self._launching = {view.unit.item_at(site.token) for site in find_sites(view.unit)} - {None}
        self._launching |= {
            view.unit.item_at(index) for index in view.tokens.pragmas if "metadirective" in view.tokens.words[index]
        }
        # Then any function may be what instantiates a kernel.
        self._has_generic_kernels = view.tokens.cxx and any(
            item and (item.is_template or "auto" in view.tokens.mentions(item.first, item.last))
            for item in self._launching
        )
        self._has_device_data = any(_DEVICE_DATA.match(view.tokens.words[index]) for index in view.tokens.pragmas)

    def is_affected(self, changed: list[Item], changed_names: set[str]) -> bool:
        return any(map(self._change_matters, changed)) or self._uses_matter(changed_names)

    def _change_matters(self, item: Item) -> bool:
        if item.is_function:
            return item in self._launching or (not self._view.region_at(item.start) and self._may_shape_types(item))
        return (bool(item.members) and not self._launching.isdisjoint(item.members)) or self._is_device_data(item)

    def _is_device_data(self, item: Item) -> bool:
        return self._has_device_data and bool(item.name) and item.specifiers.isdisjoint({"typedef", "constexpr"})

    def _may_shape_types(self, function: Item) -> bool:
        text = self._tokens.spelling(function.first, function.last)
        return function in self._launching or self._has_generic_kernels or bool(_DECLARES_OR_CASTS.search(text))

    def _uses_matter(self, names: set[str]) -> bool:
        unit = self._view.unit
        functions = {item.name for item in unit.all_items if item.is_function}
        followed, pending = set(names), set(names)
        while pending:
            users = set()
            for index, word in enumerate(self._tokens.words):
                is_use = (
                    not pending.isdisjoint(self._tokens.mentions(index, index)) if word[:1] == "#" else word in pending
                )
                item = unit.item_at(index) if is_use else None
                if not item or index == item.name_at:
                    continue
                is_plain_call = word in functions and item.is_function and not _is_in_constant(self._tokens, index)
                if _is_compile_time(item):
                    users |= item.declares | (item.owner.declares if item.owner and not item.is_function else set())
                if not is_plain_call and self._change_matters(item):
                    return True
            pending = users - followed
            followed |= pending
        return False
