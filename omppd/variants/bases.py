"""What other code knows a base by, and so what a front that takes its name must leave as it is."""

from omppd.syntax.heads import Head
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed
from omppd.variants.editor import is_private
from omppd.variants.fronts import has_static_local
from omppd.variants.overloads import Overload, has_overloads, is_instantiation
from omppd.variants.setting import Setting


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
    # Units that see no variant have the base under its own name, with its own address and static variables.
    is_in_every_unit = definition.is_inline or definition.is_template
    return may_be_used and is_in_every_unit and (_is_plain_member(overload) or has_static_local(tokens, definition))


def would_label_a_kernel(tokens: Tokens, overload: Overload) -> bool:
    """GCC names a kernel for its function, and writes invalid PTX if that has an `asm` label. Templates get none."""
    definitions = (item for item in (*overload.items, *overload.sequels) if item.body >= 0)
    bodies = (item for item in definitions if item.is_specialization or not item.is_template)
    pragmas = (index for item in bodies for index in range(item.body, item.last) if tokens.words[index][:1] == "#")
    return any(directive and directive.is_kernel for directive in map(tokens.directive, pragmas))


def may_be_instantiated_elsewhere(unit: Parsed, overload: Overload) -> bool:
    """A library that the plain compiler built may hold the instances of a class, and then no member that omppd adds."""
    instantiations = (item for item in unit.items if is_instantiation(unit.tokens, item))
    name = overload.items[0].scope[-1:]
    return _is_plain_member(overload) and any(name[0] in unit.tokens.words[at.start : at.last] for at in instantiations)


def _is_plain_member(overload: Overload) -> bool:
    """A unit can be built without its directives, which is not so for a region in a class."""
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
