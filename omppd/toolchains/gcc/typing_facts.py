"""The types of what crosses, from the early debug information of a `-flto` object."""

from collections.abc import Callable, Sequence
from functools import cached_property

from omppd.abi.dwarf_index import DwarfIndex, unmangled_name
from omppd.abi.dwarf_types import TypeReader
from omppd.abi.facts import Construct, Entity
from omppd.abi.types import Type
from omppd.binary.dwarf import At, Dwarf, Entry, Tag
from omppd.binary.elf import Elf
from omppd.errors import Refusal
from omppd.lower.prune import PROBE
from omppd.toolchains.gcc.casts import Accesses

# A type that stands only in a cast gets no debug information if it is one of these.
_ARITHMETIC = {
    "float": ("float", 4),
    "double": ("float", 8),
    "long double": ("float", 16),
    "int": ("signed", 4),
    "unsigned int": ("unsigned", 4),
}
_ARITHMETIC |= {
    f"{size}{' unsigned' * unsigned} int": ("unsigned" if unsigned else "signed", width)
    for size, width in (("short", 2), ("long", 8), ("long long", 8))
    for unsigned in (0, 1)
}


class TypeFacts:
    def __init__(self, elf: Elf, kernels: Sequence[str], read_accesses: Callable[[], Accesses]) -> None:
        dwarf = Dwarf(elf, ".gnu.debuglto_")
        self._reader = TypeReader(dwarf)
        self.types = self._reader.types
        self._read_accesses = read_accesses
        self._index = DwarfIndex(dwarf, look_in_classes=False)
        if not all(map(self._index.find, kernels)):
            self._index = DwarfIndex(dwarf, look_in_classes=True)

    @cached_property
    def _accesses(self) -> Accesses:
        return self._read_accesses()

    def entities(self, symbols: Sequence[str]) -> dict[str, Entity]:
        entries = {symbol: entry for symbol in symbols if (entry := self._index.find(symbol))}
        return {
            symbol: Entity(
                entry.get(At.NAME) or unmangled_name(symbol),
                self._reader.read(entry if entry.tag == Tag.FUNCTION else entry.type),
                self._reader.location(entry),
            )
            for symbol, entry in entries.items()
        }

    def typed(self, construct: Construct) -> Construct:
        if not construct.symbol:
            return construct._replace(types=self._probes(construct))
        function = self._index.find(construct.symbol)
        if not function:
            raise Refusal(
                f"{construct.location}: this version of GCC gives no types for this kernel, so it cannot be checked"
            )
        # The outlined function has a copy of each variable that it receives.
        crossing = {slot.variable for slot in construct.slots}
        copies = [
            child for child in function.children() if child.tag == Tag.VARIABLE and child.get(At.NAME) in crossing
        ]
        types = {copy.get(At.NAME): self._reader.read(copy.type) for copy in copies}
        return construct._replace(types=types, casts=self._casts(construct, types))

    def _probes(self, directive: Construct) -> dict[str, int]:
        found: dict[str, int] = {}
        for name, candidates in self._index.locals.items():
            if name.startswith(f"{PROBE}{directive.location.line}_"):
                probe = next((entry for entry, function in candidates if _is(function, directive.parent)), None)
                found |= {name: self._reader.read(probe.type.type)} if probe and probe.type else {}
        return found

    def _casts(self, kernel: Construct, captured: dict[str, int]) -> dict[str, int]:
        types = self.types
        untyped = {name for name, type_ in captured.items() if types.is_untyped(type_)}
        members = (member for index in types.reachable(list(captured.values())) for member in types[index].members)
        untyped |= {
            prefix + member.name for member in members if types.is_untyped(member.type) for prefix in ("", "__")
        }
        if not untyped:
            return {}
        casts = {}
        for place, name in self._accesses.cast_types(str(kernel.location), untyped).items():
            entries = self._index.types.get(name, [])
            for turn, entry in enumerate(entries):
                casts[place + "'" * turn] = self._reader.read(entry)
            if not entries and name in _ARITHMETIC:
                types.entries.append(Type(_ARITHMETIC[name][0], name, _ARITHMETIC[name][1]))
                casts[place] = len(types.entries) - 1
        return casts


def _is(function: Entry, symbol: str) -> bool:
    linkage_name = function.get(At.LINKAGE_NAME)
    return linkage_name == symbol or (not linkage_name and function.get(At.NAME, "").partition("<")[0] in symbol)
