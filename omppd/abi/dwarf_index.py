"""Finding functions, variables and types by name in debug information."""

import re
from collections import defaultdict
from collections.abc import Iterable

from omppd.binary.dwarf import At, Dwarf, Entry, Tag

_CLASSES = (Tag.STRUCT, Tag.CLASS, Tag.UNION)
_TYPES = (*_CLASSES, Tag.ENUMERATION, Tag.TYPEDEF, Tag.BASE)
_LENGTH = re.compile(r"L?(\d+)")
_UNNAMED_NAMESPACE = "_GLOBAL__N_1"


def _names_in(symbol: str) -> tuple[str, ...]:
    """The leading names of a C++ symbol: `ns` and `x` for `_ZN2nsL1xE`. Any other symbol is its own name."""
    start = re.match(r"_ZN?[KVRO]*", symbol)
    names, position = [], start.end() if start else len(symbol)
    while length := _LENGTH.match(symbol, position):
        position = length.end() + int(length[1])
        names.append(symbol[length.end() : position])
        if not symbol.startswith("_ZN"):
            break
    return tuple(names) or (symbol,)


def unmangled_name(symbol: str) -> str:
    return _names_in(symbol)[-1]


def all_names_in(symbol: str) -> set[str]:
    """Those of a C++ symbol's scopes and template arguments too, and perhaps some that are none."""
    lengths = re.finditer(r"(?=(\d+))", symbol)
    return {symbol, *(symbol[length.end(1) :][: int(length[1])] for length in lengths)}


class DwarfIndex:
    def __init__(self, dwarf: Dwarf, look_in_classes: bool) -> None:
        """Classes are most of a C++ unit, and hold definitions only in the odd case of a lambda outside a function."""
        self._look_in_classes = look_in_classes
        self._by_symbol: dict[str, Entry] = {}
        # A C++ variable of internal linkage has no symbol in debug information.
        self._internal: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
        self._scopes: dict[int, tuple[str, ...]] = {}
        self.by_name: dict[str, list[Entry]] = defaultdict(list)  # functions and variables
        self.types: dict[str, list[Entry]] = defaultdict(list)
        # Variables in functions, each with the function.
        self.locals: dict[str, list[tuple[Entry, Entry]]] = defaultdict(list)
        self._add(dwarf.top_level(), None, ())

    def _add(self, entries: Iterable[Entry], function: Entry | None, scope: tuple[str, ...]) -> None:
        for entry in entries:
            if entry.tag in _TYPES:
                self.types[entry.get(At.NAME, "").partition("<")[0]].append(entry)
            elif entry.tag == Tag.VARIABLE and function and not entry.get(At.EXTERNAL):
                self.locals[entry.get(At.NAME, "")].append((entry, function))
            elif entry.tag in (Tag.VARIABLE, Tag.FUNCTION):
                self._add_symbol(entry, scope)
            if entry.tag == Tag.FUNCTION and At.DECLARATION not in entry.values:
                self._add(entry.children(), entry, scope)
            elif entry.tag == Tag.NAMESPACE:
                self._add(entry.children(), function, (*scope, entry.get(At.NAME, _UNNAMED_NAMESPACE)))
            elif entry.tag == Tag.BLOCK or (entry.tag in _CLASSES and (function or self._look_in_classes)):
                self._add(entry.children(), function, scope)

    def _add_symbol(self, entry: Entry, scope: tuple[str, ...]) -> None:
        name, is_definition = entry.get(At.NAME, ""), At.DECLARATION not in entry.values
        symbol = entry.get(At.LINKAGE_NAME) or name
        if symbol not in self._by_symbol or is_definition:
            self._by_symbol[symbol] = entry
        self.by_name[name].append(entry)
        # A definition stands outside the namespace that holds its declaration.
        scope = self._scopes.setdefault(entry.holder(At.NAME).offset, scope)
        if not entry.get(At.LINKAGE_NAME) and entry.tag == Tag.VARIABLE and is_definition:
            self._internal[*scope, name].append(entry)

    def find(self, symbol: str) -> Entry | None:
        candidates = self._internal.get(_names_in(symbol), [])
        return self._by_symbol.get(symbol) or (candidates[0] if len(candidates) == 1 else None)
