"""DWARF 5 entries of one object, or of each unit of a linked file, parsed only when visited.

A C++ unit has tens of thousands of entries and a kernel reaches a few; pyelftools relocates them all first.
"""

from bisect import bisect_right
from collections.abc import Iterator
from copy import copy
from enum import IntEnum
from functools import cached_property
from typing import Any

from omppd.binary.elf import Elf, string_at
from omppd.support.errors import Refusal


class Tag(IntEnum):
    ARRAY = 0x01
    CLASS = 0x02
    ENUMERATION = 0x04
    PARAMETER = 0x05
    BLOCK = 0x0B
    MEMBER = 0x0D
    POINTER = 0x0F
    REFERENCE = 0x10
    STRUCT = 0x13
    FUNCTION_TYPE = 0x15
    TYPEDEF = 0x16
    UNION = 0x17
    INHERITANCE = 0x1C
    MEMBER_POINTER = 0x1F
    SUBRANGE = 0x21
    BASE = 0x24
    CONST = 0x26
    ENUMERATOR = 0x28
    FUNCTION = 0x2E
    VARIABLE = 0x34
    VOLATILE = 0x35
    RESTRICT = 0x37
    NAMESPACE = 0x39
    UNSPECIFIED = 0x3B
    RVALUE_REFERENCE = 0x42
    ATOMIC = 0x47


class At(IntEnum):
    SIBLING = 0x01
    NAME = 0x03
    BYTE_SIZE = 0x0B
    BIT_SIZE = 0x0D
    LOW_PC = 0x11
    CONST_VALUE = 0x1C
    CONTAINING_TYPE = 0x1D
    PROTOTYPED = 0x27
    UPPER_BOUND = 0x2F
    ABSTRACT_ORIGIN = 0x31
    ARTIFICIAL = 0x34
    COUNT = 0x37
    MEMBER_LOCATION = 0x38
    DECL_COLUMN = 0x39
    DECL_FILE = 0x3A
    DECL_LINE = 0x3B
    DECLARATION = 0x3C
    ENCODING = 0x3E
    EXTERNAL = 0x3F
    SPECIFICATION = 0x47
    TYPE = 0x49
    VIRTUALITY = 0x4C
    RANGES = 0x55
    ENDIANITY = 0x65
    DATA_BIT_OFFSET = 0x6B
    LINKAGE_NAME = 0x6E
    ALIGNMENT = 0x88
    VECTOR = 0x2107


_CONSTANT_WIDTHS = {0x0B: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x1E: 16, 0x0C: 1}
_BLOCK_LENGTH_WIDTHS = {0x0A: 1, 0x03: 2, 0x04: 4}
_STRING, _SIGNED, _STRING_OFFSET, _UNSIGNED, _REFERENCE, _EXPRESSION = 0x08, 0x0D, 0x0E, 0x0F, 0x13, 0x18
_ADDRESS, _SECTION_OFFSET, _PRESENT, _LINE_STRING_OFFSET, _IMPLICIT = 0x01, 0x17, 0x19, 0x1F, 0x21
_WHOLE_UNIT = b"\x05\x00\x01\x08"  # the version, the kind of unit, and the size of an address


class _Cursor:
    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data = data
        self.position = position

    def fixed(self, width: int) -> int:
        self.position += width
        return int.from_bytes(self.data[self.position - width : self.position], "little")

    def variable(self, signed: bool = False) -> int:
        value = shift = 0
        while True:
            byte = self.data[self.position]
            self.position += 1
            value |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return value - (1 << shift) if signed and byte & 64 else value


class _EntryOffset(int):
    """The offset of another entry."""


class StoredAddress(int):
    position: int  # in its unit


class Entry:
    """Attribute values are numbers, addresses and strings; an expression is None."""

    def __init__(self, unit: "Dwarf", offset: int, tag: int, values: dict[int, Any], end: int, nests: bool) -> None:
        self._unit = unit
        self.offset = offset
        self.tag = tag
        self.values = values
        self._end = end
        self._nests = nests

    def follow(self, attribute: At) -> "Entry | None":
        return self._unit.entry(self.values[attribute]) if attribute in self.values else None

    def is_constant(self, attribute: At) -> bool:
        return type(self.values.get(attribute)) is int

    def holder(self, attribute: At) -> "Entry":
        """This entry, or the declaration from which it inherits the attribute."""
        origin = None if attribute in self.values else self.follow(At.SPECIFICATION) or self.follow(At.ABSTRACT_ORIGIN)
        return origin.holder(attribute) if origin else self

    def get(self, attribute: At, default: Any = None) -> Any:
        return self.holder(attribute).values.get(attribute, default)

    @property
    def type(self) -> "Entry | None":
        return self.holder(At.TYPE).follow(At.TYPE)

    @property
    def scope(self) -> str:
        """What stands before its name in C++, with `()` behind a function's."""
        names = []
        for entry in self._unit.enclosing(self.holder(At.NAME)):
            if entry.tag == Tag.FUNCTION:
                names.append(entry.get(At.NAME, "").partition("<")[0] + "()")
            elif entry.get(At.NAME):
                names.append(entry.get(At.NAME))
        return "".join(f"{name}::" for name in names)

    def children(self) -> Iterator["Entry"]:
        position = self._end
        while self._nests and (child := self._unit.entry(position)):
            yield child
            position = child._next()

    def _next(self) -> int:
        if At.SIBLING in self.values or not self._nests:
            return int(self.values.get(At.SIBLING, self._end))
        position = self._end
        while child := self._unit.entry(position):
            position = child._next()
        return position + 1


class Dwarf:
    def __init__(self, elf: Elf, prefix: str) -> None:
        self._elf = elf
        self._prefix = prefix
        self._info, self._info_relocations = self._load("info")
        self._strings = {_STRING_OFFSET: self._load("str")[0], _LINE_STRING_OFFSET: self._load("line_str")[0]}
        self._entries: dict[int, Entry] = {}
        self._children: dict[Entry | None, list[Entry]] = {}
        if self._info and self._info[4:6] != b"\x05\x00":
            raise Refusal("the compiler's type information is not 32-bit DWARF 5, so layouts cannot be checked")
        self._abbreviations = _read_abbreviations(self._load("abbrev")[0], 0)

    def units(self) -> Iterator[tuple[int, "Dwarf"]]:
        """Each whole unit of DWARF 5 in a linked file, and where it starts in its section."""
        abbreviations, start = self._load("abbrev")[0], 0
        while start < len(self._info):
            header = _Cursor(self._info, start)
            end = start + 4 + header.fixed(4)
            if header.fixed(4).to_bytes(4, "little") == _WHOLE_UNIT:
                unit = copy(self)
                unit._info, unit._entries, unit._children = self._info[start:end], {}, {}
                unit._abbreviations = _read_abbreviations(abbreviations, header.fixed(4))
                yield start, unit
            start = end

    def _load(self, name: str) -> tuple[bytes, dict[int, tuple[int, int]]]:
        section = self._elf.find(f"{self._prefix}.debug_{name}")
        return (bytes(self._elf.contents(section)), self._elf.relocations(section)) if section else (b"", {})

    def top_level(self) -> Iterator[Entry]:
        root = self.entry(12) if self._info else None
        return root.children() if root else iter(())

    def enclosing(self, entry: Entry) -> list[Entry]:
        """The namespaces, classes, functions and blocks around it, outermost first."""
        found: list[Entry] = []
        while True:
            holder = found[-1] if found else None
            if holder not in self._children:
                self._children[holder] = list(holder.children() if holder else self.top_level())
            children = self._children[holder]
            child = children[bisect_right(children, entry.offset, key=lambda each: each.offset) - 1]
            if child is entry:
                return found
            found.append(child)

    def entry(self, offset: int) -> Entry | None:
        if offset not in self._entries:
            cursor = _Cursor(self._info, offset)
            code = cursor.variable()
            if not code:
                return None
            tag, nests, layout = self._abbreviations[code]
            values = {
                attribute: constant if form == _IMPLICIT else self._value(cursor, form, self._info_relocations)
                for attribute, form, constant in layout
            }
            self._entries[offset] = Entry(self, offset, tag, values, cursor.position, nests)
        return self._entries[offset]

    def _relocated(self, cursor: _Cursor, width: int, relocations: dict[int, tuple[int, int]]) -> int:
        found, stored = relocations.get(cursor.position), cursor.fixed(width)
        return self._elf.symbols[found[0]].value + found[1] if found else stored

    def _value(self, cursor: _Cursor, form: int, relocations: dict[int, tuple[int, int]]) -> Any:
        if form in _CONSTANT_WIDTHS:
            return cursor.fixed(_CONSTANT_WIDTHS[form])
        if form == _REFERENCE:
            return _EntryOffset(cursor.fixed(4))
        if form == _ADDRESS:
            address = StoredAddress(self._relocated(cursor, 8, relocations))
            address.position = cursor.position - 8
            return address
        if form == _SECTION_OFFSET:
            return self._relocated(cursor, 4, relocations)
        if form in self._strings:
            return string_at(self._strings[form], self._relocated(cursor, 4, relocations))
        if form == _STRING:
            start, cursor.position = cursor.position, cursor.data.index(0, cursor.position) + 1
            return string_at(cursor.data, start)
        if form in (_SIGNED, _UNSIGNED):
            return cursor.variable(signed=form == _SIGNED)
        if form == _PRESENT:
            return True
        if form == _EXPRESSION or form in _BLOCK_LENGTH_WIDTHS:
            length = cursor.variable() if form == _EXPRESSION else cursor.fixed(_BLOCK_LENGTH_WIDTHS[form])
            cursor.position += length
            return None
        raise Refusal(f"the compiler's type information uses DWARF form {form:#x}, which omppd cannot read")

    @cached_property
    def files(self) -> list[str]:
        """The paths that `At.DECL_FILE` counts, as the compiler was given them."""
        data, relocations = self._load("line")
        if not data:
            return []
        cursor = _Cursor(data, 17 + data[17])

        def table() -> list[dict[int, Any]]:
            layout = [(cursor.variable(), cursor.variable()) for _ in range(cursor.fixed(1))]
            rows = range(cursor.variable())
            return [{field: self._value(cursor, form, relocations) for field, form in layout} for _ in rows]

        path, folder = 1, 2
        folders = table()
        # Folder 0 is the working directory.
        return [f"{folders[row[folder]][path]}/{row[path]}" if row.get(folder) else row[path] for row in table()]


def _read_abbreviations(data: bytes, start: int) -> dict[int, tuple[int, bool, list[tuple[int, int, int]]]]:
    cursor = _Cursor(data, start)
    abbreviations = {}
    while data and (code := cursor.variable()):
        tag, nests, layout = cursor.variable(), bool(cursor.fixed(1)), []
        while (pair := (cursor.variable(), cursor.variable())) != (0, 0):
            layout.append((*pair, cursor.variable(signed=True) if pair[1] == _IMPLICIT else 0))
        abbreviations[code] = (tag, nests, layout)
    return abbreviations
