"""Sections, symbols and relocations of a 64-bit little-endian ELF file, the only kind that offloads.

It reads only what is asked for. pyelftools takes longer to import than a small compile takes to run.
"""

import struct
from collections.abc import Container, Mapping
from functools import cached_property
from typing import NamedTuple

from omppd.support.errors import Refusal

MAGIC = b"\x7fELF\x02\x01"
_MAGIC_OF_32_BITS = b"\x7fELF\x01"
_RELOCATABLE = 1
_PROGBITS, _SYMTAB, _STRTAB, _RELA, _SYMTAB_INDEX = 1, 2, 3, 4, 18
_FIRST_RESERVED_INDEX, _ESCAPED_INDEX = 0xFF00, 0xFFFF
_ABSOLUTE_INDEX = 0xFFF1
_EXCLUDED, _GLOBAL = 1 << 31, 1 << 4
_ALLOCATED, _RETAINED = 1 << 1, 1 << 21
_SECTION_ROW = struct.Struct("<IIQQQQIIQQ")
_SYMBOL_ROW = struct.Struct("<IBxHQQ")
OBJECT, FUNCTION, SECTION = 1, 2, 3


class Section(NamedTuple):
    name: str
    type: int
    flags: int
    offset: int
    size: int
    link: int
    info: int

    @property
    def writable(self) -> bool:
        return bool(self.flags & 1)


class Symbol(NamedTuple):
    name: str
    type: int
    local: bool
    section: int  # 0 when undefined
    value: int
    size: int


class Elf:
    def __init__(self, data: bytes | memoryview, name: str) -> None:
        self.data = memoryview(data)
        self.name = name
        if self.data[: len(_MAGIC_OF_32_BITS)] == _MAGIC_OF_32_BITS:
            raise Refusal("omppd cannot offload 32-bit code", "build for a 64-bit processor, without -m32")
        try:
            self.relocatable = struct.unpack_from("<H", data, 16)[0] == _RELOCATABLE
            self.sections = self._read_sections()
        except (struct.error, IndexError, ValueError):
            raise Refusal(f"{name} is damaged: its section table cannot be read", "build it again") from None

    @classmethod
    def open(cls, path: str) -> "Elf":
        with open(path, "rb") as file:
            return cls(file.read(), path)

    def section_table(self) -> tuple[memoryview, int]:
        """Its rows as stored, and the index of the section that holds the sections' names."""
        start, count, names_index = struct.unpack_from("<Q12xHH", self.data, 40)
        if not start:
            return self.data[:0], 0
        # Counts too large for the header are kept in the first section's entry.
        real_count, real_names_index = struct.unpack_from("<32xQI", self.data, start)
        end = start + _SECTION_ROW.size * (count or real_count)
        if end > len(self.data):
            raise ValueError
        return self.data[start:end], real_names_index if names_index == _ESCAPED_INDEX else names_index

    def _read_sections(self) -> list[Section]:
        table, names_index = self.section_table()
        if not table:
            return []
        rows = list(struct.iter_unpack("<IIQ8xQQII16x", table))
        names_row = rows[names_index]
        names = bytes(self.data[names_row[3] : names_row[3] + names_row[4]])
        return [Section(string_at(names, row[0]), *row[1:]) for row in rows]

    @cached_property
    def indexes(self) -> dict[str, int]:
        """Of the first section with each name."""
        return {self.sections[index].name: index for index in reversed(range(len(self.sections)))}

    def find(self, name: str) -> Section | None:
        return self.sections[self.indexes[name]] if name in self.indexes else None

    def contents(self, section: Section) -> memoryview:
        return self.data[section.offset : section.offset + section.size]

    @cached_property
    def symbols(self) -> list[Symbol]:
        table = next((section for section in self.sections if section.type == _SYMTAB), None)
        if not table:
            return []
        names = bytes(self.contents(self.sections[table.link]))
        wide = [self.contents(section).cast("I") for section in self.sections if section.type == _SYMTAB_INDEX]
        symbols = []
        for index, row in enumerate(_SYMBOL_ROW.iter_unpack(self.contents(table))):
            name, info, section, value, size = row
            section = wide[0][index] if section == _ESCAPED_INDEX else section
            symbols.append(Symbol(string_at(names, name), info & 15, info < 16, section, value, size))
        return symbols

    def relocations(self, section: Section) -> dict[int, tuple[int, int]]:
        """By offset in `section`: the index of the symbol, and the addend."""
        index = self.sections.index(section)
        return {
            offset: (symbol, addend)
            for table in self.sections
            if table.type == _RELA and table.info == index
            for offset, symbol, addend in struct.iter_unpack("<Q4xIq", self.contents(table))
        }


def string_at(table: bytes, offset: int) -> str:
    return table[offset : table.index(0, offset)].decode("utf-8", "surrogateescape")


class _Writer:
    """An object that grows at its end, so that every section and symbol it began with keeps its index."""

    def __init__(self, start: bytes | memoryview, rows: list[list[int]], names: bytes) -> None:
        self._data = bytearray(start)
        self._rows = rows
        self._names = bytearray(names)

    def name(self, index: int, name: str) -> None:
        self._rows[index][0] = len(self._names)
        self._names += name.encode("utf-8", "surrogateescape") + b"\0"

    def fill(self, index: int, content: bytes | bytearray) -> None:
        self._data += bytes(-len(self._data) % 8)
        self._rows[index][4:6] = len(self._data), len(content)
        self._data += content

    def add(self, name: str, content: bytes, kind: int = _PROGBITS, flags: int = 0) -> int:
        index = len(self._rows)
        self._rows.append([0, kind, flags, 0, 0, 0, 0, 0, 1, 0])
        self.name(index, name)
        self.fill(index, content)
        return index

    def finish(self, names_index: int) -> bytes:
        self.fill(names_index, self._names)
        self._data += bytes(-len(self._data) % 8)
        counts = (len(self._rows), names_index)
        if len(self._rows) >= _FIRST_RESERVED_INDEX:
            self._rows[0][5:7], counts = counts, (0, _ESCAPED_INDEX)
        struct.pack_into("<Q", self._data, 40, len(self._data))
        struct.pack_into("<HH", self._data, 60, *counts)
        return b"".join([self._data, *(_SECTION_ROW.pack(*row) for row in self._rows)])


def with_only(model: Elf, sections: Mapping[str, bytes]) -> bytes:
    """An object for `model`'s machine that has these sections and nothing else."""
    header = model.data[:40].tobytes() + struct.pack("<QIHHHHHH", 0, 0, 64, 0, 0, _SECTION_ROW.size, 0, 0)
    writer = _Writer(header, [[0] * 10], b"\0")
    for name, content in sections.items():
        writer.add(name, content)
    return writer.finish(writer.add(".shstrtab", b"", _STRTAB))


def amended(
    elf: Elf, sections: Mapping[str, bytes], symbols: Mapping[str, str | None], renames: Mapping[str, str]
) -> bytes:
    """What `objcopy` could do, without a process for each of a link's objects.

    `sections` are replaced, or added so that links leave them out. Each of `symbols` is a new global one at the start
    of the named section, or absolute. `renames` are of sections.
    """
    table, names_index = elf.section_table()
    rows = [list(row) for row in _SECTION_ROW.iter_unpack(table)]
    writer = _Writer(elf.data, rows, elf.contents(elf.sections[names_index]).tobytes())
    for index, section in enumerate(elf.sections):
        if section.name in renames:
            writer.name(index, renames[section.name])
    for name, content in sections.items():
        if name in elf.indexes:
            writer.fill(elf.indexes[name], content)
        else:
            writer.add(name, content, flags=_EXCLUDED)
    for index, content in _with_symbols(elf, symbols).items():
        writer.fill(index, content)
    return writer.finish(names_index)


def with_kept_data(elf: Elf, names: Container[str]) -> bytes:
    """Those of these sections that a program loads become ordinary data, which `--gc-sections` keeps."""
    table, names_index = elf.section_table()
    rows = [list(row) for row in _SECTION_ROW.iter_unpack(table)]
    for row, section in zip(rows, elf.sections, strict=True):
        if section.name in names and section.flags & _ALLOCATED:
            row[1:3] = _PROGBITS, section.flags | _RETAINED
    return _Writer(elf.data, rows, elf.contents(elf.sections[names_index]).tobytes()).finish(names_index)


def _with_symbols(elf: Elf, symbols: Mapping[str, str | None]) -> dict[int, bytes]:
    """The new contents of the sections that hold symbols, by index."""
    by_type = {section.type: index for index, section in enumerate(elf.sections)}
    table, wide = by_type[_SYMTAB], by_type.get(_SYMTAB_INDEX)
    names = elf.sections[table].link
    contents = {index: elf.contents(elf.sections[index]).tobytes() for index in (table, names, wide) if index}
    for name, section in symbols.items():
        index = elf.indexes[section] if section else 0
        stored = _ABSOLUTE_INDEX if not section else index if index < _FIRST_RESERVED_INDEX else _ESCAPED_INDEX
        contents[table] += _SYMBOL_ROW.pack(len(contents[names]), _GLOBAL | OBJECT, stored, 0, 0)
        contents[names] += name.encode() + b"\0"
        if wide:
            contents[wide] += struct.pack("<I", index if stored == _ESCAPED_INDEX else 0)
    return contents
