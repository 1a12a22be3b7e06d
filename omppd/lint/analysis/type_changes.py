"""Whether anything that crosses could differ between two passes. It may say yes wrongly, which costs a compile.

The usual difference, a function with a variant for each target, changes no type and needs no compiler.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from omppd.kernels.sites import find_sites
from omppd.lint.view import View
from omppd.support.text import IDENTIFIER
from omppd.syntax.declarators import after_angles, starts_declaration
from omppd.syntax.outline import Item, with_members
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed

_GIVES_TYPES_OR_CONSTANTS = {"constexpr", "consteval", "auto", "decltype"}
# In a declaration, what can make the compiler evaluate a number that follows.
_NEEDS_A_CONSTANT = frozenset(
    "[ < : auto const constexpr using typedef decltype alignas _Alignas __attribute__ enum".split()
)
_TUNING = re.compile(r"\b(?:num_teams|num_threads|thread_limit|simdlen|safelen)\s*\([\d\s()*+/-]+\)")
_UNTYPED = re.compile(r"intptr_t|\b(?:void|char|byte|u?int8_t) (?:const )?\*")
_CONFIGURES_THE_LIBRARY = re.compile(r"_\w+_(?:SOURCE|BITS)$|_GLIBCXX_|_LIBCPP_")
_LOWERS_VARIANTS = re.compile(
    r"#pragma\s+(?:omppd|omp\s+(?:declare[\s_]+variant|(?:begin\s+|end\s+)?declare[\s_]+target$))"
)
_MAY_CHOOSE_A_KERNEL = re.compile(r"metadirective.*[:(]\s*target\b(?!\s*[,}])")
_DEVICE_DATA = re.compile(r"#pragma\s+(?:acc\s+declare|omp\s+(?:begin\s+)?declare[\s_]+target)")


def types_can_differ(host: View, device: View) -> bool:
    if _library_settings(host) != _library_settings(device):
        return True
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


def _library_settings(view: View) -> dict[str, str]:
    """The user's macros that change the standard headers' types, which are not in the text."""
    files = view.elided.files
    return {
        name: macro.definition
        for name, macro in view.elided.macros.items()
        if _CONFIGURES_THE_LIBRARY.match(name) and files.get(macro.location.file) is False
    }


def _directives(unit: Parsed) -> list[str]:
    pragmas = (unit.tokens.words[index] for index in unit.tokens.pragmas)
    return [_TUNING.sub("", pragma) for pragma in pragmas if not _LOWERS_VARIANTS.match(pragma)]


def _spelling(unit: Parsed, item: Item) -> tuple[str, ...]:
    """Without the numbers that only the running code sees."""
    words = unit.tokens.words[item.first : item.last + 1]
    for position, word in enumerate(words) if not _is_compile_time(item) else ():
        if word[0] == "#":
            words[position] = _TUNING.sub("", word)
        elif word.isdigit() and not _is_in_constant(unit, item.first + position):
            words[position] = "0"
    return (*item.scope, *words)


def _is_in_constant(unit: Parsed, index: int) -> bool:
    """Whether the compiler may evaluate this token of a function, to make a type or to drop a branch."""
    tokens, item = unit.tokens, unit.item_at(index)
    if not item or index < item.body:
        return True
    # The build brings back a kernel that an ordinary function has in a dead branch; it may fail to in these.
    keeps_its_branches = tokens.cxx and (
        item.is_template or item.is_inline or "auto" in tokens.words[item.first : item.body]
    )
    while index > item.body:
        first, opening = tokens.statement_start[index], tokens.enclosing[index]
        before = [tokens.words[found] for found in tokens.level(first, index) if found != index]
        # A bracket that holds the token is met on the way out, as the last word before it.
        before += [tokens.words[index]] * (tokens.words[index] == "[")
        if _needs_a_constant(tokens, first, index, before) or ("if" in before and keeps_its_branches):
            return True
        if tokens.words[opening] == "{":
            return "enum" in tokens.words[max(opening - 3, 0) : opening]
        index = opening
    return False


def _needs_a_constant(tokens: Tokens, first: int, index: int, before: list[str]) -> bool:
    if starts_declaration(tokens, first):
        # Behind the `=` of an ordinary variable stands an expression like any other.
        declared = before[: before.index("=")] if "=" in before else before
        if not (_NEEDS_A_CONSTANT - {"[", "<", ":"} if "=" in before else _NEEDS_A_CONSTANT).isdisjoint(declared):
            return True
    angles = (found for found in tokens.level(first, index) if tokens.words[found] == "<" and tokens.cxx)
    is_array_type = tokens.words[index] == "[" and tokens.words[index - 2 : index] == ["*", ")"]
    return "constexpr" in before or is_array_type or any(after_angles(tokens, found) > index for found in angles)


def _is_compile_time(item: Item) -> bool:
    """Whether it can shape a type: it is no function, or one that the compiler evaluates."""
    return not item.is_function or not _GIVES_TYPES_OR_CONSTANTS.isdisjoint(item.specifiers)


def _clause_words(tokens: Tokens, index: int) -> list[str]:
    return re.findall(IDENTIFIER, tokens.words[index].partition("(")[2])


class _Pass:
    def __init__(self, view: View) -> None:
        self._view = view
        self._tokens = tokens = view.tokens
        self._places: dict[str, list[int]] = defaultdict(list)
        for index, word in enumerate(tokens.words):
            for name in _clause_words(tokens, index) if word[:1] == "#" else (word,):
                self._places[name].append(index)
        self._launching = self._find_launching()
        self._has_device_data = any(_DEVICE_DATA.match(tokens.words[index]) for index in tokens.pragmas)
        self._has_untyped_pointers = bool(_UNTYPED.search(" ".join(tokens.words)))

    def _uses(self, names: Iterable[str]) -> Iterator[tuple[Item, int]]:
        for index in (index for name in names for index in self._places.get(name, ())):
            if (item := self._view.unit.item_at(index)) and index != item.name_at:
                yield item, index

    def _find_launching(self) -> set[Item]:
        """What holds a kernel or a data directive, or instantiates a template that does."""
        unit = self._view.unit
        directives = [site.token for site in find_sites(unit)]
        directives += [
            index for index in self._tokens.pragmas if _MAY_CHOOSE_A_KERNEL.search(self._tokens.words[index])
        ]
        pending = {item for index in directives if (item := unit.item_at(index))}
        found = set(pending)
        while pending and self._tokens.cxx:
            generic = [item for item in pending if item.is_template or "auto" in self._head(item) or item.body < 0]
            names = {name for item in generic for name in item.declares | (item.owner or item).declares}
            pending = {item for item, _ in self._uses(names)} - found
            found |= pending
        return found

    def _head(self, item: Item) -> list[str]:
        return self._tokens.words[item.first : item.body if item.body >= 0 else item.last]

    def is_affected(self, changed: list[Item], changed_names: set[str]) -> bool:
        # A variant has no counterpart in the other pass to be compared with.
        compared = (item for item in changed if not (item.is_function and self._view.region_at(item.start)))
        return (
            not self._launching.isdisjoint(changed)
            or any(self._crosses(item) or self._may_cast(item) for item in compared)
            or self._uses_matter(changed_names)
        )

    def _crosses(self, item: Item) -> bool:
        """Whether something that it declares may cross."""
        if item.is_function:
            body = self._tokens.words[item.body : item.last] if item.body >= 0 else []
            return item in self._launching or ("static" in body and self._has_device_data)
        is_variable = bool(item.name) and item.specifiers.isdisjoint({"typedef", "constexpr"})
        is_device_data = self._has_device_data and is_variable and (not item.owner or "static" in item.specifiers)
        # A kernel in a member function gets the whole object.
        return is_device_data or not self._launching.isdisjoint(with_members([item.owner or item]))

    def _may_cast(self, item: Item) -> bool:
        return self._has_untyped_pointers and item.body >= 0 and "*" in self._tokens.words[item.first : item.last]

    def _uses_matter(self, names: set[str]) -> bool:
        """Follows the changed names into whatever is declared in terms of them."""
        functions = {item.name for item in self._view.unit.all_items if item.is_function}
        followed, pending = set(names), set(names)
        while pending:
            users: set[str] = set()
            for item, index in self._uses(pending):
                is_call = self._tokens.words[index] in functions
                if _is_compile_time(item) or index < item.name_at:
                    users |= item.declares | (item.owner.declares if item.owner and not item.is_function else set())
                if is_call and item.is_function and not _is_in_constant(self._view.unit, index):
                    continue
                if self._crosses(item) or (not is_call and self._may_cast(item)):
                    return True
            pending = users - followed
            followed |= pending
        return False
