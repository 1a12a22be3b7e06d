"""The host's type of the same name as a device's, with the same scope and template arguments."""

from collections.abc import Callable, Sequence

from omppd.abi.facts import Entity, Facts
from omppd.abi.types import AGGREGATES, VOID, Type, Types


def namesakes(type_: Type, types: Types, named: Callable[[str], Sequence[int]]) -> list[int]:
    """Those with a layout. C may have a tag and a typedef of one name, and then each stands for its own kind."""
    found = [
        index
        for index in named(type_.name.partition("<")[0])
        if types[index].full_name == type_.full_name and types.definition(index).kind != "opaque"
    ]
    return [index for index in found if (types[index].kind == "typedef") == (type_.kind == "typedef")] or found


class HostView:
    """The types that the host would give to functions which only a device's code calls.

    The link needs them where such a function is in a unit that compiled once, and so has the host's layouts.
    """

    def __init__(self, host: Facts, device: Facts) -> None:
        self._host = host
        self._device = device
        self.unknown: list[Type] = []  # of which the host's pass has said nothing

    def entities(self) -> dict[str, Entity]:
        lacked = (symbol for symbol in self._device.needs if symbol not in self._host.entities)
        found = {symbol: self._device.entities[symbol] for symbol in lacked if symbol in self._device.entities}
        return {
            symbol: entity._replace(type=self._on_host(entity.type))
            for symbol, entity in found.items()
            if self._device.types[entity.type].kind == "function"
        }

    def _on_host(self, index: int) -> int:
        types, type_ = self._host.types, self._device.types[index]
        is_defined_by_text = type_.kind in (*AGGREGATES, "enum")
        if index == VOID:
            return VOID
        if type_.name and (is_defined_by_text or type_.kind == "typedef"):
            if found := namesakes(type_, types, self._host.types_named):
                return found[0]
            self.unknown.append(type_)
        if is_defined_by_text:
            return types.shared(Type("opaque", type_.name))
        members = tuple(member._replace(type=self._on_host(member.type)) for member in type_.members)
        return types.shared(type_._replace(target=self._on_host(type_.target), members=members))
