"""Finding functions, variables and types by name in debug information."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from omppd.binary.dwarf import At, Entry, Tag
from omppd.support.patterns import lazy_pattern

_CLASSES = (Tag.STRUCT, Tag.CLASS, Tag.UNION)
_TYPES = (*_CLASSES, Tag.ENUMERATION, Tag.TYPEDEF, Tag.BASE)
_LENGTH = lazy_pattern(r"[LW]?(\d+)")
_UNNAMED_NAMESPACE = "_GLOBAL__N_1"
_HAS_NO_LINKAGE = lazy_pattern(r"<lambda|\(anonymous|\)::")  # in a template's arguments


def leading_names(symbol: str) -> tuple[str, ...]:
    """The leading names of a C++ symbol: `ns` and `x` for `_ZN2nsL1xE`. Any other symbol is its own name."""
    start = re.match(r"_ZN?[KVRO]*", symbol)
    names, position = [], start.end() if start else len(symbol)
    while length := _LENGTH.match(symbol, position):
        position = length.end() + int(length[1])
        if length[0].startswith("W"):
            # The C++20 module that the next name belongs to.
            continue
        names.append(symbol[length.end() : position])
        if not symbol.startswith("_ZN"):
            break
    return tuple(names) or (symbol,)


def unmangled_name(symbol: str) -> str:
    return leading_names(symbol)[-1]


def is_template_instance(symbol: str) -> bool:
    """Or a member of one: its leading names end where template arguments begin."""
    return symbol.startswith("_Z") and f"{unmangled_name(symbol)}I" in symbol


def described_as(symbol: str) -> str:
    """Debug information has one constructor or destructor for the several that are compiled."""
    return re.sub(r"([CD])[012](?=[EI])", r"\g<1>4", symbol)


def all_names_in(symbol: str) -> set[str]:
    """Those of a C++ symbol's scopes and template arguments too, and perhaps some that are none."""
    lengths = re.finditer(r"(?=(\d+))", symbol)
    return {symbol, *(symbol[length.end(1) :][: int(length[1])] for length in lengths)}


class DwarfIndex:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self._by_symbol: dict[str, Entry] = {}
        # A C++ variable of internal linkage has no symbol in debug information.
        self._internal: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
        self._scopes: dict[int, tuple[str, ...]] = {}
        self.by_name: dict[str, list[Entry]] = defaultdict(list)  # functions and variables
        self._types: dict[str, list[Entry]] = defaultdict(list)
        # Variables in functions, each with the function.
        self.locals: dict[str, list[tuple[Entry, Entry]]] = defaultdict(list)
        self._unlinked: list[Entry] = []  # the structs that have no mangled name
        self._add(entries, None, ())

    def _add(self, entries: Iterable[Entry], function: Entry | None, scope: tuple[str, ...]) -> None:
        for entry in entries:
            if entry.tag in _TYPES:
                self._types[entry.get(At.NAME, "").partition("<")[0]].append(entry)
            elif entry.tag == Tag.VARIABLE and function and not entry.get(At.EXTERNAL):
                self.locals[entry.get(At.NAME, "")].append((entry, function))
            elif entry.tag in (Tag.VARIABLE, Tag.FUNCTION):
                self._add_symbol(entry, scope)
            if entry.tag == Tag.FUNCTION and At.DECLARATION not in entry.values:
                self._add(entry.children(), entry, scope)
            elif entry.tag == Tag.NAMESPACE:
                self._add(entry.children(), function, (*scope, entry.get(At.NAME, _UNNAMED_NAMESPACE)))
            elif entry.tag == Tag.BLOCK:
                self._add(entry.children(), function, scope)
            elif entry.tag in _CLASSES:
                name = entry.get(At.NAME, "")
                if function or not name or _UNNAMED_NAMESPACE in scope or _HAS_NO_LINKAGE.search(name):
                    self._unlinked.append(entry)
                self._add(entry.children(), function, scope)

    def _add_symbol(self, entry: Entry, scope: tuple[str, ...]) -> None:
        name, is_definition = entry.get(At.NAME, ""), At.DECLARATION not in entry.values
        # The kernels of a function with an `asm` label have a star before their names.
        symbol = (entry.get(At.LINKAGE_NAME) or name).removeprefix("*")
        if symbol not in self._by_symbol or is_definition:
            self._by_symbol[symbol] = entry
        self.by_name[name].append(entry)
        # A definition stands outside the namespace that holds its declaration.
        scope = self._scopes.setdefault(entry.holder(At.NAME).offset, scope)
        if not entry.get(At.LINKAGE_NAME) and entry.tag == Tag.VARIABLE and is_definition:
            self._internal[*scope, name].append(entry)

    def find(self, symbol: str) -> Entry | None:
        candidates = self._internal.get(leading_names(symbol), [])
        found = self._by_symbol.get(symbol) or self._by_symbol.get(described_as(symbol))
        return found or (candidates[0] if len(candidates) == 1 else None)

    def static_function(self, symbol: str) -> Entry | None:
        """In C++ it has no symbol in debug information, so only one that is not overloaded can be found."""
        found = self.by_name.get(unmangled_name(symbol), []) if symbol.startswith("_ZL") else []
        return found[0] if len(found) == 1 and found[0].tag == Tag.FUNCTION else None

    def types_named(self, name: str) -> list[Entry]:
        """In any scope, and with any template arguments."""
        return self._types.get(name, []) if name else []

    def unlinked_types_with_member(self, name: str) -> list[Entry]:
        return self._unlinked_by_member.get(name, [])

    @cached_property
    def _unlinked_by_member(self) -> dict[str, list[Entry]]:
        found = defaultdict(list)
        for entry in self._unlinked:
            for member in entry.children():
                if member.tag == Tag.MEMBER:
                    found[member.get(At.NAME, "")].append(entry)
        return found
