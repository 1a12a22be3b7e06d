"""The types of what crosses, from the early debug information of a `-flto` object."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from omppd.abi.demangling import outer_variable
from omppd.abi.dwarf_index import DwarfIndex, described_as, unmangled_name
from omppd.abi.dwarf_types import TypeReader
from omppd.abi.facts import START, Construct, Entity, Slot
from omppd.abi.flow.operations import Code
from omppd.binary.dwarf import At, Dwarf, Entry, Tag
from omppd.binary.elf import Elf
from omppd.kernels.probes import EXTERN_PROBE, PROBE
from omppd.support.patterns import lazy_pattern
from omppd.toolchains.gcc.compile.dump import COMPUTED_START, unreadable
from omppd.toolchains.gcc.flow.reader import read_code
from omppd.toolchains.gcc.flow.type_names import TypeNames

_OUTER = lazy_pattern(r"(?<![\w$.#])(?<!->)([^\W\d][\w$]*?)D\.(\d+)(?![\w$]| \()")


def outer_symbols(accesses: str) -> dict[str, str]:
    """The symbols of the C++ variables outside functions that launchers use, by their numbers.

    Only the `ssa` dump has them: `tile.20_30 = _ZN3gpu4tileED.2507;`
    """
    found: dict[str, str] = {}
    for function in accesses.split("\n;; Function "):
        if "GOMP_target_" in function or "GOACC_" in function:
            head, _, code = function.partition("<bb ")
            own = {number for _, number in _OUTER.findall(head)}
            used = _OUTER.findall(code)
            found |= {number: symbol for symbol, number in used if number not in own and outer_variable(symbol)}
    return found


class TypeFacts:
    def __init__(self, elf: Elf, flags: Sequence[str], accesses: str, is_cxx: bool, outer: Iterable[str]) -> None:
        """`accesses` is the `ssa` dump, and `outer` are its `outer_symbols`."""
        dwarf = Dwarf(elf, ".gnu.debuglto_")
        self._reader = TypeReader([_unmapped(file, flags) for file in dwarf.files])
        self.types = self._reader.types
        self._index = DwarfIndex(dwarf.top_level())
        self._accesses = accesses
        self._is_cxx = is_cxx
        self._symbols = {outer_variable(symbol): symbol for symbol in outer}

    def code(self) -> Code:
        return read_code(self._accesses, TypeNames(self._reader, self._index, self._is_cxx))

    def types_named(self, name: str) -> list[int]:
        return list(map(self._reader.read_known, self._index.types_named(name)))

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

    def typed(self, construct: Construct) -> Construct:
        if not construct.symbol:
            return construct._replace(types=self._probes(construct))
        function = self._index.find(construct.symbol)
        if not function:
            raise unreadable("this kernel's types", construct.location)
        # The outlined function has a copy of each variable that it receives and uses.
        copies: dict[str, list[Entry]] = {}
        for child in function.children():
            if child.tag == Tag.VARIABLE:
                copies.setdefault(child.get(At.NAME, "").partition("<")[0], []).append(child)
        types, declarations = {}, {}
        variables = {slot.variable: slot for slot in construct.slots if slot.name in copies}
        for slot in sorted(variables.values(), key=lambda slot: not slot.is_outer):
            if copy := self._take_copy(slot, copies[slot.name]):
                types[slot.variable] = self._reader.read_declared(copy)
                if location := self._reader.location(copy):
                    declarations[slot.variable] = location[:2]
        is_used = (slot.variable and slot.passing in (START, COMPUTED_START) for slot in construct.slots)
        if not copies and any(is_used):
            raise unreadable("this kernel's variables", construct.location)
        return construct._replace(
            types={name: types[name] for name in variables if name in types}, declarations=declarations
        )

    def _take_copy(self, slot: Slot, namesakes: list[Entry]) -> Entry | None:
        """A copy has its variable's name and place, but not its scope."""
        declared = self._index.find(self._symbols.get(slot.variable.removeprefix("::"), "")) if slot.is_outer else None
        if declared and len(namesakes) > 1:
            places = [self._reader.location(each) for each in (declared, declared.holder(At.NAME))]
            namesakes.sort(key=lambda copy: (self._reader.location(copy) in places, copy.type is declared.type))
        return namesakes.pop() if namesakes else None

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
    return linkage_name in (symbol, described_as(symbol))
