"""Finding functions, variables and types by name in debug information."""

import re
from collections import defaultdict
from collections.abc import Iterable

from omppd.binary.dwarf import At, Dwarf, Entry, Tag

_CLASSES = (Tag.STRUCT, Tag.CLASS, Tag.UNION)
_TYPES = (*_CLASSES, Tag.ENUMERATION, Tag.TYPEDEF, Tag.BASE)


def unmangled_name(symbol: str) -> str:
    """The last name in a C++ symbol that is not a template's: `x` for `_ZN2nsL1xE`. Any other symbol as it is."""
    found = re.match(r"_ZN?[KVRO]*", symbol)
    name, position = symbol, found.end() if found else len(symbol)
    while length := re.compile(r"L?(\d+)").match(symbol, position):
        position = length.end() + int(length[1])
        name = symbol[length.end() : position]
    return name


class DwarfIndex:
    def __init__(self, dwarf: Dwarf, look_in_classes: bool) -> None:
        """Classes are most of a C++ unit, and hold definitions only in the odd case of a lambda outside a function."""
        self._look_in_classes = look_in_classes
        self._by_symbol: dict[str, Entry] = {}
        self._internal: dict[str, list[Entry]] = defaultdict(list)
        self.types: dict[str, list[Entry]] = defaultdict(list)
        # Variables in functions, each with the function.
        self.locals: dict[str, list[tuple[Entry, Entry]]] = defaultdict(list)
        self._add(dwarf.top_level(), None)

    def _add(self, entries: Iterable[Entry], function: Entry | None) -> None:
        for entry in entries:
            if entry.tag in _TYPES:
                self.types[entry.get(At.NAME, "").partition("<")[0]].append(entry)
            elif entry.tag == Tag.VARIABLE and function and not entry.get(At.EXTERNAL):
                self.locals[entry.get(At.NAME, "")].append((entry, function))
            elif entry.tag in (Tag.VARIABLE, Tag.FUNCTION):
                self._add_symbol(entry)
            if entry.tag == Tag.FUNCTION and At.DECLARATION not in entry.values:
                self._add(entry.children(), entry)
            elif entry.tag in (Tag.NAMESPACE, Tag.BLOCK) or (
                entry.tag in _CLASSES and (function or self._look_in_classes)
            ):
                self._add(entry.children(), function)

    def _add_symbol(self, entry: Entry) -> None:
        symbol = entry.get(At.LINKAGE_NAME) or entry.get(At.NAME, "")
        if symbol not in self._by_symbol or At.DECLARATION not in entry.values:
            self._by_symbol[symbol] = entry
        if not entry.get(At.LINKAGE_NAME) and entry.tag == Tag.VARIABLE and At.DECLARATION not in entry.values:
            self._internal[symbol].append(entry)

    def find(self, symbol: str) -> Entry | None:
        """A C++ variable that is `static` has no symbol in debug information, so its name must do where it is unique."""
        candidates = self._internal.get(unmangled_name(symbol), [])
        return self._by_symbol.get(symbol) or (candidates[0] if len(candidates) == 1 else None)
