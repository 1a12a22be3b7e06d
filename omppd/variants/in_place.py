"""A C++ variant that every call gets takes its base's place among the overloads.

A compiler's own `declare variant` leaves calls in constant expressions, calls whose type is yet to be deduced, and some
operators to the base. GCC 12 also rejects it for a function that returns a class or a reference.
"""

from functools import cached_property
from typing import NamedTuple

from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.text import Edit, digest
from omppd.variants.by_call import is_called, qualifier_start, uses
from omppd.variants.families import Family, Variant
from omppd.variants.overloads import Overload, default_arguments, may_return_another_type, noexcept_tokens
from omppd.variants.setting import Setting

_CONSTANT = frozenset({"constexpr", "consteval"})


class Obstacle(NamedTuple):
    reason: str
    is_certain: bool  # else the compiler will object if it is real


def escapes_the_compiler(setting: Setting, variant: Variant, overload: Overload) -> bool:
    """Whether the compiler would leave some calls to the base."""
    item, tokens = variant.item, setting.unit.tokens
    if item.is_operator and not setting.of_pass.compiler_replaces_operator_calls:
        return True
    if not tokens.cxx:
        return False
    if variant.is_plain:
        return any(_CONSTANT & base.specifiers for base in overload.bases)
    is_deduced = "auto" in item.specifiers and "->" not in tokens.words[item.parameters : item.head_stop]
    return is_deduced or any(_CONSTANT & found.specifiers for found in (item, *overload.bases))


def is_a_librarys_own(setting: Setting, family: Family) -> bool:
    """Whether a C++ name is simply defined in a region, as by a header included there, and so can stay as it is."""
    tokens, selector = setting.unit.tokens, family.variants[0].selector
    if not tokens.cxx or selector.in_set("construct", "user", "target_device"):
        return False
    for variant in family.variants:
        item = variant.item
        # The linker could take any other function for a base that another unit defines.
        is_own = (
            item.is_template
            or "static" in item.specifiers
            or (item.is_inline and tokens.is_in_system_header(item.start))
        )
        if variant.is_plain or variant.selector != selector or not is_own or _may_have_standard_base(tokens, item):
            return False
    functions = (base for base in family.bases if base.is_function and not base.owner)
    return all(setting.region_at(base.start) == selector for base in functions)


def _may_have_standard_base(tokens: Tokens, item: Item) -> bool:
    reopens_std = item.scope[:1] == ("std",) and not tokens.is_in_system_header(item.start)
    return not item.is_template and (not item.scope or reopens_std) and item.name in tokens.standard_functions


class Obstacles:
    """What keeps a family's variants from taking their bases' places."""

    def __init__(self, setting: Setting, family: Family) -> None:
        self._setting = setting
        self._family = family
        self._has_friend = any("friend" in base.specifiers for base in family.bases)
        specially_named = [base for base in family.bases if base.is_qualified or base.is_specialization]
        self._special_regions = {setting.region_at(base.start) for base in specially_named if base.body >= 0}

    @cached_property
    def _is_address_taken(self) -> bool:
        return _has_address_taken(self._setting, self._family)

    def can_move(self, winner: Variant) -> bool:
        """Into a namespace of its own."""
        return not self._has_friend and not winner.item.has_c_linkage

    def of(self, overload: Overload, winner: Variant | None) -> Obstacle | None:
        tokens = self._setting.unit.tokens
        if not winner or winner.is_plain or not tokens.cxx:
            return Obstacle("it is not a region's variant that every call gets", True)
        item = winner.item
        # Prototypes in its own region are its own, as for a library that is included there.
        base_regions = {self._setting.region_at(base.start) for base in overload.bases} - {winner.selector}
        has_base = bool(base_regions) or not _is_private(item)
        if has_base and self._is_address_taken:
            return Obstacle("the base's address is taken", True)
        if not self.can_move(winner):
            return Obstacle("the base is a friend or has C linkage", any(map(_is_exported, overload.bases)))
        if _may_have_standard_base(tokens, item) or (overload.similar and not overload.bases):
            return Obstacle("the base may be spelled in another way", False)
        if has_base and self._special_regions - {winner.selector}:
            return Obstacle("the base may be defined by a qualified name, or specialized", False)
        if any(may_return_another_type(tokens, base, item) for base in overload.bases):
            return Obstacle("the return types may differ", False)
        return None


def _is_private(item: Item) -> bool:
    """Whether other units that call the function have a definition of their own."""
    return item.is_inline or item.is_template or "static" in item.specifiers or "" in item.scope


def _is_exported(item: Item) -> bool:
    return item.body >= 0 and not _is_private(item) and "auto" not in item.specifiers


def _has_address_taken(setting: Setting, family: Family) -> bool:
    tokens = setting.unit.tokens
    words = tokens.words
    has_namesake = any(not base.is_function for base in family.bases)
    for index in uses(setting.unit, family):
        start = qualifier_start(tokens, index)
        before = ("&",) if has_namesake else ("&", "=", "(", ",", "{", "return", "?", ":")
        is_operand = words[start - 1] in before and words[index + 1] not in ("::", "=") and words[index][:1] != "#"
        if is_operand and not is_called(tokens, index):
            return True
    return False


def take_the_place(tokens: Tokens, overload: Overload, variant: Variant, can_move: bool) -> list[Edit]:
    """What remains of each base declares the winner, for the code that stands before it."""
    winner = variant.item
    declarations = sorted([*overload.bases, winner], key=lambda item: item.first)
    first = declarations[0]
    # The base may be defined in another unit, where the linker must not take the one for the other.
    namespace = f"omppd_{digest(variant.name).hex()[:8]}"
    edits = [tokens.quietly_before(item.first, f"inline namespace {namespace} {{") for item in declarations if can_move]
    if any("static" in item.specifiers for item in declarations) and "static" not in first.specifiers:
        edits.append(tokens.before(first.start, "static"))
    if not _is_private(winner):
        edits.append(tokens.before(winner.start, "inline"))
    defaults = [found for item in declarations if (found := default_arguments(tokens, item))]
    edits += [tokens.replace(index, "") for repeated in defaults[1:] for index in repeated]
    for base in overload.bases:
        edits += _as_declaration_of(tokens, base, winner)
    for item in declarations if can_move else ():
        edits.append(tokens.declare_behind(item.last, "}"))
        if item is not winner and _is_exported(item):
            edits.append(_for_other_units(tokens, item))
    return edits


def _as_declaration_of(tokens: Tokens, base: Item, winner: Item) -> list[Edit]:
    edits = [tokens.blank(base.body, base.last, ";")] if base.body >= 0 else []
    if _CONSTANT & base.specifiers != _CONSTANT & winner.specifiers:
        keywords = [index for index in tokens.level(base.start, base.name_at) if tokens.words[index] in _CONSTANT]
        edits += [tokens.replace(index, "") for index in keywords]
        edits.append(tokens.before(base.start, " ".join(_CONSTANT & winner.specifiers)))
    if bool(noexcept_tokens(tokens, base)) != bool(noexcept_tokens(tokens, winner)):
        edits += [tokens.replace(index, "") for index in noexcept_tokens(tokens, base)]
        edits.append(tokens.behind(tokens.partner[base.parameters], tokens.joined(noexcept_tokens(tokens, winner))))
    return edits


def _for_other_units(tokens: Tokens, base: Item) -> Edit:
    """A friend that is defined in a class keeps its symbol, and no lookup finds it."""
    start = base.start + (tokens.words[base.start] == "extern")
    definition = tokens.text[tokens.starts[start] : tokens.end(base.last)]
    holder = f"omppd_base_{digest(tokens.spelling(base.start, base.body)).hex()[:8]}"
    place = tokens.lines.at(tokens.starts[start])
    return tokens.declare_behind(
        base.last, f"struct {holder} {{ __attribute__((used)) friend\n{place}\n{definition} }};"
    )
