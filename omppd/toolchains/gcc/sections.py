"""What GCC's offload sections say: the host's tables, and the symbols of the device code."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from omppd.abi.facts import TableEntry
from omppd.binary.elf import FUNCTION, OBJECT, SECTION, Elf, Symbol

# By the word that omppd uses in symbols.
TABLES = {"kernels": ".gnu.offload_funcs", "variables": ".gnu.offload_vars", "indirect": ".gnu.offload_ind_funcs"}
DEVICE_CODE = ".gnu.offload_lto_"
OPTIONS = f"{DEVICE_CODE}.opts"
HOST_LTO = (".gnu.lto_*", ".gnu.debuglto_*")
UNNAMED = "?"
_LINK_BIT = 1 << 63
_SYMBOL_RECORD = re.compile(rb"([^\0]*)\0[^\0]*\0(.)(?s:.{13})", re.DOTALL)
_DEFINED, _UNDEFINED, _COMMON = b"\0", b"\2", b"\4"


def table_symbol(table: str, unit_id: str) -> str:
    return f"omppd_{table}_{unit_id}"


def module_ids(elf: Elf) -> list[str]:
    """One for each compile whose device code is in the file. It ends the names of that compile's sections."""
    return [
        section.name.rpartition(".")[2] for section in elf.sections if section.name.startswith(f"{DEVICE_CODE}.decls.")
    ]


def device_sections(elf: Elf, modules: Sequence[str]) -> dict[str, bytes]:
    """The device code of some modules, numbered afresh, so that equal code gives equal bytes."""
    numbers = {module: f"{position + 1:x}" for position, module in enumerate(modules)}
    parts = (
        (*section.name.rpartition("."), section) for section in elf.sections if section.name.startswith(DEVICE_CODE)
    )
    sections = {
        f"{stem}.{numbers[end]}": elf.contents(section).tobytes() for stem, _, end, section in parts if end in numbers
    }
    return sections | {OPTIONS: recorded_options(elf)}


def recorded_options(elf: Elf) -> bytes:
    """The flags that GCC keeps for the GPU's compiler, without those that name omppd's temporary files."""
    section = elf.find(OPTIONS)
    return (
        re.sub(
            rb" ?'-f(?:dump-tree-|random-seed=omppd|diagnostics-color)(?:[^']|'\\'')*'",
            b"",
            elf.contents(section).tobytes(),
        )
        if section
        else b""
    )


def read_table(elf: Elf, table: str) -> list[TableEntry]:
    section = elf.find(TABLES[table])
    if not section:
        return []
    relocations, words = elf.relocations(section), elf.contents(section).tobytes()
    by_place: dict[tuple[int, int], Symbol] = {
        (symbol.section, symbol.value): symbol for symbol in reversed(elf.symbols) if symbol.type in (OBJECT, FUNCTION)
    }
    entries = []
    for offset in range(0, section.size, 16 if table == "variables" else 8):
        index, addend = relocations[offset]
        symbol: Symbol | None = elf.symbols[index]
        if elf.symbols[index].type == SECTION:
            symbol = by_place.get((elf.symbols[index].section, addend))
        size = int.from_bytes(words[offset + 8 : offset + 16], "little") if table == "variables" else 0
        entries.append(
            TableEntry(
                symbol.name if symbol else UNNAMED, size & ~_LINK_BIT, size >= _LINK_BIT, not symbol or symbol.local
            )
        )
    return entries


class Symbols(NamedTuple):
    defines: list[str]
    needs: list[str]


def device_symbols(elf: Elf) -> Symbols:
    """Weak definitions are left out: every unit that needs one has its own."""
    tables = [section for section in elf.sections if section.name.startswith(f"{DEVICE_CODE}.symtab.")]
    records = [record for table in tables for record in _SYMBOL_RECORD.findall(elf.contents(table).tobytes())]
    return Symbols(
        [name.decode() for name, kind in records if kind in (_DEFINED, _COMMON)],
        [name.decode() for name, kind in records if kind == _UNDEFINED],
    )


def streamed_kernels(elf: Elf) -> list[TableEntry]:
    """The outlined bodies in the device code. Kernels are among them, in no useful order."""
    pattern = re.compile(rf"{re.escape(DEVICE_CODE)}(.*\._omp_fn\.\d+)\.\d+\.\w+")
    return [TableEntry(found[1]) for section in elf.sections if (found := pattern.fullmatch(section.name))]


def used_models(elf: Elf) -> list[str]:
    launchers = {symbol.name for symbol in elf.symbols if not symbol.section}
    return [model for model, name in (("omp", "GOMP_target_ext"), ("acc", "GOACC_parallel_keyed")) if name in launchers]
