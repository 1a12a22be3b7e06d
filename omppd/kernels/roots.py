"""What a unit gives its devices besides kernels: whatever `declare target` and its OpenACC kin name."""

from functools import lru_cache
from typing import NamedTuple

from omppd.kernels.index import index_of
from omppd.syntax.declarators import declarators
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed


class DeclaredForDevice(NamedTuple):
    items: set[Item]  # inside a `declare target` range, or under `acc routine`
    names: set[str]  # listed in a directive

    def covers(self, item: Item) -> bool:
        return item in self.items or not self.names.isdisjoint(item.declares)


@lru_cache(maxsize=32)
def declared_for_device(unit: Parsed) -> DeclaredForDevice:
    tokens, declared, depth = unit.tokens, DeclaredForDevice(set(), set()), 0
    if not any("declare" in tokens.words[index] or "acc" in tokens.words[index] for index in tokens.pragmas):
        return declared
    for item in unit.all_items:
        for index in tokens.pragmas_in(item.first, item.head):
            directive = tokens.directive(index)
            if not directive:
                continue
            has_list = directive.argument is not None or bool(directive.arguments("to", "enter", "link"))
            if directive.name == "end declare target":
                depth -= 1
            elif directive.name in ("declare target", "begin declare target") and not has_list:
                depth += 1
            elif directive.name == "declare target" or (directive.model == "acc" and index == item.last):
                declared.names.update(tokens.mentions(index, index))
            elif directive.model == "acc":
                declared.items.add(item)
        if depth > 0:
            declared.items.add(item)
    return declared


def variables_of(unit: Parsed, item: Item) -> list[str]:
    """Those with static storage that it declares."""
    is_type = bool(item.specifiers & {"typedef", "using"}) or item.name_at < 0
    if item.body >= 0 or is_type or (item.owner and "static" not in item.specifiers):
        return []
    # A constructor's arguments read like parameters, but no function returns a `const` class in practice.
    may_be_constructed = unit.tokens.cxx and "const" in item.specifiers and item.specifiers.isdisjoint({"*", "&"})
    if "constexpr" in item.specifiers and item.parameters >= 0 and not item.owner:
        # A `constexpr` function is of no use without its body.
        may_be_constructed = all(other.body < 0 for other in index_of(unit).by_name.get(item.name, ()))
    parts = declarators(unit.tokens, item.start, item.last)
    return [unit.tokens.words[part.name] for part in parts if part.parameters < 0 or may_be_constructed]


@lru_cache(maxsize=32)
def exported_to_devices(unit: Parsed) -> frozenset[Item]:
    """The definitions that devices get even if no kernel of this unit uses them."""
    declared = declared_for_device(unit)
    functions = {item.name for item in declared.items if item.is_function} | declared.names
    exported = set()
    for item in unit.items:
        if item.body < 0:
            is_exported = declared.covers(item) and "extern" not in item.specifiers and bool(variables_of(unit, item))
        else:
            is_made_on_use = "static" in item.specifiers or (unit.tokens.cxx and (item.is_inline or item.is_template))
            is_exported = item.name in functions and not is_made_on_use
        if is_exported:
            exported.add(item)
    return frozenset(exported)
