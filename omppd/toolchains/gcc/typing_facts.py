"""The types of what crosses, from the early debug information of a `-flto` object."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from omppd.abi.dwarf_index import DwarfIndex, unmangled_name
from omppd.abi.dwarf_types import TypeReader
from omppd.abi.facts import Construct, Entity
from omppd.abi.types import Type
from omppd.abi.untyped import Untyped, cast_types
from omppd.binary.dwarf import At, Dwarf, Entry, Tag
from omppd.binary.elf import Elf
from omppd.kernels.probes import EXTERN_PROBE, PROBE
from omppd.toolchains.gcc.casts import Flow, Use
from omppd.toolchains.gcc.dump import unreadable
from omppd.toolchains.gcc.gimple import Functions

# One that stands only in a cast gets no debug information.
_ARITHMETIC = {
    "float": ("float", 4),
    "double": ("float", 8),
    "long double": ("float", 16),
    "complex float": ("complex", 8),
    "complex double": ("complex", 16),
    "short int": ("signed", 2),
    "int": ("signed", 4),
    "long int": ("signed", 8),
    "long long int": ("signed", 8),
    "__int128": ("signed", 16),
    "short unsigned int": ("unsigned", 2),
    "unsigned int": ("unsigned", 4),
    "long unsigned int": ("unsigned", 8),
    "long long unsigned int": ("unsigned", 8),
    "__int128 unsigned": ("unsigned", 16),
}


class TypeFacts:
    def __init__(
        self, elf: Elf, flags: Sequence[str], kernels: Sequence[str], read_accesses: Callable[[], str]
    ) -> None:
        dwarf = Dwarf(elf, ".gnu.debuglto_")
        self._reader = TypeReader([_unmapped(file, flags) for file in dwarf.files])
        self.types = self._reader.types
        self._read_accesses = read_accesses
        self._index = DwarfIndex(dwarf, look_in_classes=False)
        if not all(map(self._index.find, kernels)):
            self._index = DwarfIndex(dwarf, look_in_classes=True)

    @cached_property
    def _functions(self) -> Functions:
        return Functions(self._read_accesses())

    def entities(self, symbols: Iterable[str]) -> dict[str, Entity]:
        return {symbol: entity for symbol in symbols if (entity := self._entity(symbol))}

    def _entity(self, symbol: str) -> Entity | None:
        name, reader = unmangled_name(symbol), self._reader
        if entry := self._index.find(symbol):
            type_ = reader.read(entry) if entry.tag == Tag.FUNCTION else reader.read(entry.type)
            return Entity(entry.get(At.NAME) or name, type_, reader.location(entry))
        probes = self._index.by_name.get(EXTERN_PROBE + name, [])
        if probes and (pointer := probes[-1].type):
            return Entity(name, reader.read(pointer.type), reader.location(probes[-1]))
        return None

    def typed(self, construct: Construct, device_variables: Sequence[Entity]) -> Construct:
        if not construct.symbol:
            return construct._replace(types=self._probes(construct))
        function = self._index.find(construct.symbol)
        if not function:
            raise unreadable("this kernel's types", construct.location)
        # The outlined function has a copy of each variable that it receives.
        crossing = {slot.variable for slot in construct.slots}
        copies = [
            child for child in function.children() if child.tag == Tag.VARIABLE and child.get(At.NAME) in crossing
        ]
        types = {copy.get(At.NAME): self._reader.read_declared(copy) for copy in copies}
        if not types and crossing - {"", *(variable.name for variable in device_variables)}:
            raise unreadable("this kernel's variables", construct.location)
        casts = cast_types(
            self.types, types, device_variables, lambda found: self._by_place(self._uses(construct, found))
        )
        return construct._replace(types=types, casts=casts)

    def _probes(self, directive: Construct) -> dict[str, int]:
        found = {}
        for name, candidates in self._probes_by_line.get(directive.location.line, ()):
            instances = [probe for probe, function in candidates if _is(function, directive.parent)]
            # A thread's body is outlined under another name, but outside a template there is only one probe.
            for probe in instances[:1] or [probe for probe, _ in candidates[:1]]:
                found[name] = self._reader.read(probe.type and probe.type.type)
        return found

    @cached_property
    def _probes_by_line(self) -> dict[int, list[tuple[str, list[tuple[Entry, Entry]]]]]:
        found: dict[int, list[tuple[str, list[tuple[Entry, Entry]]]]] = {}
        for name, candidates in self._index.locals.items():
            if line := re.match(rf"{PROBE}(\d+)_", name):
                found.setdefault(int(line[1]), []).append((name, candidates))
        return found

    def _uses(self, kernel: Construct, untyped: Untyped) -> list[Use]:
        # What a lambda captures has lost its underscores.
        members = untyped.members | {f"__{name}" for name in untyped.members}
        try:
            flow = Flow(self._functions, untyped.globals, members)
            return flow.uses(self._functions.by_symbol[kernel.symbol], untyped.variables)
        except (KeyError, ValueError):
            raise unreadable("this kernel's code", kernel.location) from None

    def _by_place(self, uses: list[Use]) -> dict[str, int]:
        turns: Counter[str] = Counter()
        casts = {}
        for use in uses:
            for type_ in self._named(use.name) if use.argument is None else self._pointees(use.name, use.argument):
                if self.types.size(type_) != 1 or self.types.definition(type_).members:
                    turns[use.place] += 1
                    casts[f"{use.place}#{turns[use.place]}"] = type_
        return casts

    def _named(self, spelling: str) -> list[int]:
        """The dump leaves out namespaces and template arguments, so a name may stand for several types."""
        name = spelling.partition("[")[0]
        found = [self._reader.read(entry) for entry in self._index.types.get(name, [])]
        if not found and name in _ARITHMETIC:
            found = [self.types.add(Type(_ARITHMETIC[name][0], name, _ARITHMETIC[name][1]))]
        for bound in reversed(re.findall(r"\[(\d+)\]", spelling)):
            found = [self.types.add(Type("array", target=element, length=int(bound))) for element in found]
        return found

    def _pointees(self, function: str, position: int) -> list[int]:
        """What the functions of a name take a pointer to."""
        entries = self._index.by_name.get(function.rpartition("::")[2], [])
        signatures = [self.types[self._reader.read(entry)] for entry in entries if entry.tag == Tag.FUNCTION]
        parameters = [member.type for signature in signatures for member in signature.members[position : position + 1]]
        pointers = [self.types.definition(type_) for type_ in parameters if not self.types.is_untyped(type_)]
        return [pointer.target for pointer in pointers if pointer.kind == "pointer"]


def _unmapped(file: str, flags: Sequence[str]) -> str:
    """Messages need a file's own path, and not the one that a prefix map puts in debug information."""
    for flag in reversed(flags):
        mapping = re.fullmatch(r"-f(?:debug|file)-prefix-map=(.*)=(.*)", flag)
        if mapping and file.startswith(mapping[2]) and os.path.exists(path := mapping[1] + file[len(mapping[2]) :]):
            return file if os.path.exists(file) else path
    return file


def _is(function: Entry, symbol: str) -> bool:
    linkage_name = function.get(At.LINKAGE_NAME)
    if not linkage_name:
        return bool(function.get(At.NAME, "").partition("<")[0] in symbol)
    # Debug information has one constructor or destructor for the several that are compiled.
    return bool(linkage_name == symbol or linkage_name == re.sub(r"([CD])[012](?=[EI])", r"\g<1>4", symbol))
