"""What other code knows a base by, and so what a front that takes its name must leave as it is."""

import re
from functools import lru_cache

from omppd.syntax.heads import Head
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed
from omppd.variants.mentions import imports_of
from omppd.variants.overloads import Overload, has_overloads, instantiations_of_class, is_instantiation
from omppd.variants.rewriting.editor import is_private
from omppd.variants.rewriting.fronts import has_own_entities
from omppd.variants.setting import Setting

_USED = {"used", "__used__"}


def has_base(setting: Setting, overload: Overload) -> bool:
    """Whether there is, or another unit may have, a function besides the variants for an address to mean."""
    if overload.base_definition:
        return True
    if any("static" in item.specifiers for item in overload.bases) and not overload.is_member:
        return False
    tokens = setting.unit.tokens
    if not all(_is_unit_local(tokens, variant.item) and not variant.is_plain for variant in overload.variants):
        return bool(overload.bases) or not overload.is_member
    # A region may hold prototypes of its own functions.
    selectors = {variant.selector for variant in overload.variants}
    return any(setting.region_at(item.start) not in selectors for item in overload.bases)


def _is_unit_local(tokens: Tokens, item: Item) -> bool:
    return is_private(item) if tokens.cxx else "static" in item.specifiers


def is_ordinary(setting: Setting, overload: Overload) -> bool:
    """A `static` function or a member that one region alone defines is no variant of anything."""
    only, *others = overload.variants
    is_local = "static" in overload.items[0].specifiers or overload.is_member
    return not others and not only.is_plain and is_local and not has_base(setting, overload)


def would_show_new_name(setting: Setting, overload: Overload, may_be_used: bool) -> bool:
    """Whether a C++ program could tell that the base was renamed. `may_be_used` is about this unit's own code."""
    unit, tokens, definition = setting.unit, setting.unit.tokens, overload.base_definition
    # No `asm` label can keep the symbols of a template's instances.
    if any(item.is_specialization or is_instantiation(tokens, item) for item in overload.sequels):
        return True
    if not definition:
        return bool(overload.bases) and overload.bases[0].is_template and may_be_used and has_base(setting, overload)
    # What it calls may ask for its caller's name too, in a default argument.
    asks_for_callers = not unit.tokens.vocabulary.isdisjoint({"__builtin_FUNCTION", "source_location"})
    if asks_for_callers or "__PRETTY_FUNCTION__" in tokens.words[definition.body : definition.last]:
        return may_be_used or not is_private(definition)
    # Units that see no variant have the base under its own name, with its own address and static variables. An `asm`
    # label is no way out: GCC cannot give AMD's assembler an inline function that has one.
    is_local = "static" in definition.specifiers and not overload.is_member
    is_in_every_unit = (definition.is_inline or definition.is_template) and not is_local
    # Access that is granted to a name, by `friend` or `using`, reaches a variant only if that takes the name.
    is_friend = overload.is_befriended or any("friend" in item.specifiers for item in overload.sequels)
    is_granted = is_friend or (overload.is_member and bool(imports_of(tokens, overload.family)))
    is_pressing = not is_granted or _is_plain_member(overload) or has_own_entities(tokens, definition)
    return may_be_used and is_in_every_unit and is_pressing


def is_symbol_spelled(tokens: Tokens, overload: Overload) -> bool:
    """Whether an attribute, a pragma or assembly may ask for the base by its symbol, which no edit follows."""
    if any(not _USED.isdisjoint(tokens.words[item.head : item.head_stop]) for item in overload.bases):
        return True
    spellings = (overload.name, f"{len(overload.name)}{overload.name}")
    words = _words_for_symbols(tokens)
    return spellings[0] in words or any(word.startswith("_Z") and spellings[1] in word for word in words)


@lru_cache(maxsize=8)
def _words_for_symbols(tokens: Tokens) -> set[str]:
    in_pragmas = (tokens.words[index] for index in tokens.pragmas)
    lines = [line for line in in_pragmas if re.match(r"#pragma\s+(weak|redefine_extname)\b", line)]
    strings = [word for word in tokens.vocabulary if word[:1] == '"' and "_Z" in word]
    return set(re.findall(r"\w+", " ".join(lines + strings)))


def would_label_a_kernel(tokens: Tokens, overload: Overload) -> bool:
    """GCC names a kernel for its function, and writes invalid PTX if that has an `asm` label. Templates get none."""
    definitions = (item for item in (*overload.items, *overload.sequels) if item.body >= 0)
    bodies = (item for item in definitions if item.is_specialization or not item.is_template)
    pragmas = (index for item in bodies for index in range(item.body, item.last) if tokens.words[index][:1] == "#")
    return any(directive and directive.is_kernel for directive in map(tokens.directive, pragmas))


def may_be_instantiated_elsewhere(unit: Parsed, overload: Overload) -> bool:
    """Whether its class's members may come from a library that the plain compiler built, which has no front."""
    return _is_plain_member(overload) and bool(instantiations_of_class(unit, overload.items[0]))


def _is_plain_member(overload: Overload) -> bool:
    """Whether only plain directives give it variants. Unlike a region, they leave the class valid without omppd."""
    return overload.is_member and all(variant.is_plain for variant in overload.variants)


def is_mangled(tokens: Tokens, overload: Overload) -> bool:
    return has_overloads(tokens, overload.family) and not overload.has_c_linkage


def needs_symbol(tokens: Tokens, overload: Overload, is_used: bool, is_address_taken: bool) -> bool:
    """Whether other units know the base by its symbol, and this one defines or uses it."""
    if not is_mangled(tokens, overload):
        return True
    first, definition = (overload.bases or overload.items)[0], overload.base_definition
    is_static = any("static" in item.specifiers for item in overload.bases) and not overload.is_member
    is_template = (first.is_template and not first.is_specialization) or Head(tokens, first).is_template
    if is_static or "" in first.scope or is_template:
        return False
    if definition and definition.is_inline:
        # Each unit has its own copy, but all must agree on its address.
        return is_address_taken and not definition.owner
    return bool(definition) or is_used
