"""Sections, symbols and relocations of a 64-bit little-endian ELF file, the only kind that offloads.

It reads only what is asked for. pyelftools takes longer to import than a small compile takes to run.
"""

import struct
from functools import cached_property
from typing import NamedTuple

from omppd.errors import Refusal

MAGIC = b"\x7fELF\x02\x01"
_RELOCATABLE = 1
_PROGBITS, _SYMTAB, _STRTAB, _RELA, _SYMTAB_INDEX = 1, 2, 3, 4, 18
_FIRST_RESERVED_INDEX, _ESCAPED_INDEX = 0xFF00, 0xFFFF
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
        try:
            self.relocatable = struct.unpack_from("<H", data, 16)[0] == _RELOCATABLE
            self.sections = self._read_sections()
        except (struct.error, IndexError, ValueError):
            raise Refusal(f"{name} is damaged: its section table cannot be read", "build it again") from None

    @classmethod
    def open(cls, path: str) -> "Elf":
        with open(path, "rb") as file:
            return cls(file.read(), path)

    def _read_sections(self) -> list[Section]:
        start, count, names_index = struct.unpack_from("<Q12xHH", self.data, 40)
        if not start:
            return []
        # Counts too large for the header are kept in the first section's entry.
        real_count, real_names_index = struct.unpack_from("<32xQI", self.data, start)
        table = self.data[start : start + 64 * (count or real_count)]
        rows = list(struct.iter_unpack("<IIQ8xQQII16x", table))
        names_row = rows[real_names_index if names_index == _ESCAPED_INDEX else names_index]
        names = bytes(self.data[names_row[3] : names_row[3] + names_row[4]])
        return [Section(string_at(names, row[0]), *row[1:]) for row in rows]

    def find(self, name: str) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)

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
        for index, row in enumerate(struct.iter_unpack("<IBxHQQ", self.contents(table))):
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


def with_only(model: Elf, sections: dict[str, bytes]) -> bytes:
    """An object for `model`'s machine that has these sections and nothing else."""
    names = [b"", *(name.encode("utf-8", "surrogateescape") for name in sections), b".shstrtab"]
    contents = [b"", *sections.values(), b"".join(name + b"\0" for name in names)]
    rows, name_offset, offset = [], 0, 64
    for name, content in zip(names, contents, strict=True):
        kind = _STRTAB if name == b".shstrtab" else _PROGBITS
        rows.append(struct.pack("<IIQQQQIIQQ", name_offset, kind, 0, 0, offset, len(content), 0, 0, 1, 0))
        name_offset, offset = name_offset + len(name) + 1, offset + len(content)
    counts = (len(rows), len(rows) - 1) if len(rows) < _FIRST_RESERVED_INDEX else (0, _ESCAPED_INDEX)
    rows[0] = bytes(64) if counts[0] else struct.pack("<32xQI20x", len(rows), len(rows) - 1)
    header = model.data[:40].tobytes() + struct.pack("<QIHHHHHH", offset + -offset % 8, 0, 64, 0, 0, 64, *counts)
    return b"".join([header, *contents, bytes(-offset % 8), *rows])
