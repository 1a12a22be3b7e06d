"""What a unit gives its devices besides kernels: whatever `declare target` and its OpenACC kin name."""

from typing import NamedTuple

from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed


class DeclaredForDevice(NamedTuple):
    items: set[Item]  # inside a `declare target` range, or under `acc routine`
    names: set[str]  # listed in a directive


def declared_for_device(unit: Parsed) -> DeclaredForDevice:
    tokens, declared, depth = unit.tokens, DeclaredForDevice(set(), set()), 0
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
