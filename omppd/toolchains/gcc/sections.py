"""What GCC's offload sections say: the host's tables, and the symbols of the device code.

.gnu.offload_funcs                            the address of each kernel
.gnu.offload_vars                             the address and size of each `declare target` variable
.gnu.offload_lto_main._omp_fn.0.7.5f2c91aa    a function's device code; the last number is that of its compile
.gnu.offload_lto_.symtab.5f2c91aa             the symbols of that code
.gnu.offload_lto_.opts                        the compile's flags: '-fopenmp' '-O2'
"""

import re
import struct
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import count, takewhile
from typing import NamedTuple

from omppd.abi.facts import TableEntry
from omppd.binary.elf import FUNCTION, OBJECT, SECTION, Elf, Section, Symbol
from omppd.support.patterns import lazy_pattern
from omppd.support.text import decode

# The keys are the words that `table_symbol` uses.
TABLES = {"kernels": ".gnu.offload_funcs", "variables": ".gnu.offload_vars", "indirect": ".gnu.offload_ind_funcs"}
ENTRY_SIZES = {"kernels": 8, "variables": 16, "indirect": 8}
DEVICE_CODE = ".gnu.offload_lto_"
OPTIONS = f"{DEVICE_CODE}.opts"
HOST_LTO = (".gnu.lto_*", ".gnu.debuglto_*")
UNNAMED = "?"
LINK_BIT = 1 << 63
_START_UP_FUNCTIONS = ("_GLOBAL__sub_I", "_Z41__static_initialization_and_destruction")
# A name, the name of its group, a byte for its kind, and 13 more.
_SYMBOL_RECORD = lazy_pattern(rb"([^\0]*)\0[^\0]*\0(.)(?s:.{13})", re.DOTALL)
_DEFINED, _WEAK, _UNDEFINED, _COMMON = b"\0", b"\1", b"\2", b"\4"
_OWN_FLAGS = lazy_pattern(
    rb" ?'(?:-f(?:dump-tree-|(?:file|debug|macro|profile)-prefix-map|random-seed=omppd|diagnostics-color)"
    rb"|-Xassembler' '--debug-prefix-map)(?:[^']|'\\'')*'"
)
# A kernel that a device sends back to the host has a stub in the device code.
_OUTLINED_BODY = lazy_pattern(rf"{re.escape(DEVICE_CODE)}(.*\._omp_fn\.\d+)(\.nohost\.\d+)?\.\d+\.\w+")
_TO_AND_FROM, _IMPLICIT = 0x03, 0x60
_CALLS = (4, 282, 283)  # the relocations for them, on x86-64 and AArch64
# The compiler's own data, the standard libraries', and the tables of classes.
_OF_THE_SYSTEM = lazy_pattern(r"\.|__|_ZT|_ZN?K?St|_ZN9__gnu|_GLOBAL_|CSWTCH|std(?:in|out|err)$|$")


def table_symbol(table: str, unit_id: str) -> str:
    return f"omppd_{table}_{unit_id}"


def module_id(unit_id: str, ordinal: int = 0) -> str:
    """What ends the names of the unit's device code sections. GCC reads it as a number.

    Only a partial link of the compiler's own objects makes a unit with more than one.
    """
    return f"{int(unit_id, 16) ^ ordinal:x}"


@cache
def module_sections(elf: Elf) -> dict[str, list[Section]]:
    """The device code of each compile that is in the file, by the number that ends its sections' names."""
    modules = defaultdict(list)
    for section in elf.sections:
        if section.name.startswith(DEVICE_CODE) and section.name != OPTIONS:
            modules[section.name.rpartition(".")[2]].append(section)
    return dict(modules)


def module_ids(elf: Elf) -> list[str]:
    return list(module_sections(elf))


def unit_modules(elf: Elf, unit_id: str) -> list[str]:
    numbers = (module_id(unit_id, ordinal) for ordinal in count())
    return list(takewhile(module_sections(elf).__contains__, numbers))


def renamed_for_unit(elf: Elf, modules: Sequence[str], unit_id: str) -> dict[str, str]:
    """New names for the sections of some modules, by the old."""
    return {
        section.name: f"{section.name.rpartition('.')[0]}.{module_id(unit_id, ordinal)}"
        for ordinal, module in enumerate(modules)
        for section in module_sections(elf)[module]
    }


def device_sections(elf: Elf, modules: Sequence[str]) -> dict[str, bytes]:
    """The device code of some modules, numbered afresh, so that equal code gives equal bytes."""
    sections = {
        f"{section.name.rpartition('.')[0]}.{number:x}": elf.contents(section).tobytes()
        for number, module in enumerate(modules, 1)
        for section in module_sections(elf)[module]
    }
    return sections | {OPTIONS: recorded_options(elf)}


@cache
def recorded_options(elf: Elf) -> bytes:
    """The flags that GCC keeps for the GPU's compiler, without those that name omppd's temporary files."""
    section = elf.find(OPTIONS)
    # A partial link has one list for each of its inputs.
    lists = _OWN_FLAGS.sub(b"", elf.contents(section).tobytes()).split(b"\0") if section else []
    return b"".join(flags + b"\0" for flags in dict.fromkeys(lists) if flags)


def read_table(elf: Elf, table: str) -> list[TableEntry]:
    section = elf.find(TABLES[table])
    if not section:
        return []
    relocations, words = elf.relocations(section), elf.contents(section).tobytes()
    by_place: dict[tuple[int, int], Symbol] = {
        (symbol.section, symbol.value): symbol for symbol in reversed(elf.symbols) if symbol.type in (OBJECT, FUNCTION)
    }
    entries = []
    for offset in range(0, section.size, ENTRY_SIZES[table]):
        index, addend = relocations[offset]
        named = elf.symbols[index]
        symbol = by_place.get((named.section, addend)) if named.type == SECTION else named
        word = int.from_bytes(words[offset + 8 : offset + 16], "little") if table == "variables" else 0
        name, is_local = (symbol.name, symbol.local) if symbol else (UNNAMED, True)
        entries.append(TableEntry(name, word & ~LINK_BIT, word >= LINK_BIT, is_local))
    return entries


def start_up_touches_table(elf: Elf) -> bool:
    """Whether the functions that initialize a C++ unit's variables refer to one in its table."""
    listed = {entry.symbol for entry in read_table(elf, "variables")}
    return bool(listed) and _start_up_touches(elf, [symbol for symbol in elf.symbols if symbol.name in listed])


def may_compute_constant(elf: Elf) -> bool:
    """Whether those functions refer to any variable of the user's. An object does not show which are `const`."""
    own = (symbol for symbol in elf.symbols if symbol.type == OBJECT and not _OF_THE_SYSTEM.match(symbol.name))
    return _start_up_touches(elf, [symbol for symbol in own if symbol.section])


def _start_up_touches(elf: Elf, variables: Sequence[Symbol]) -> bool:
    for function in (symbol for symbol in elf.symbols if symbol.name.startswith(_START_UP_FUNCTIONS)):
        for offset, (index, addend) in elf.relocations(elf.sections[function.section]).items():
            named = elf.symbols[index]
            # A relocation may name the variable's section, and its addend may be up to 8 short of the variable.
            is_touched = any(
                named.section == variable.section and -8 <= named.value + addend - variable.value < variable.size
                for variable in variables
            )
            if is_touched and 0 <= offset - function.value < function.size:
                return True
    return False


def runs_device_function_unasked(elf: Elf) -> bool:
    """Whether a function that devices have too is run when the program starts or ends."""
    lists = [section for section in elf.sections if section.name.startswith((".init_array", ".fini_array"))]
    entries = (entry for section in lists for entry in elf.relocations(section).values())
    places = {(elf.symbols[index].section, elf.symbols[index].value + addend) for index, addend in entries}
    names = (symbol.name for symbol in elf.symbols if (symbol.section, symbol.value) in places) if places else ()
    bodies = tuple(f"{DEVICE_CODE}{name}." for name in names if name)
    return any(section.name.startswith(bodies) for section in elf.sections)


class Symbols(NamedTuple):
    defines: list[str]
    needs: list[str]


def _device_symbols(elf: Elf, *kinds: bytes) -> list[str]:
    tables = [section for section in elf.sections if section.name.startswith(f"{DEVICE_CODE}.symtab.")]
    records = (record for table in tables for record in _SYMBOL_RECORD.findall(elf.contents(table).tobytes()))
    return [decode(name) for name, kind in records if kind in kinds]


def device_symbols(elf: Elf) -> Symbols:
    """Weak definitions are left out: every unit that needs one has its own."""
    return Symbols(_device_symbols(elf, _DEFINED, _COMMON), _device_symbols(elf, _UNDEFINED))


def external_definitions(elf: Elf) -> set[str]:
    """Of the device code, weak ones too."""
    return set(_device_symbols(elf, _DEFINED, _COMMON, _WEAK))


def _outlined_bodies(elf: Elf) -> list[re.Match[str]]:
    return [found for section in elf.sections if (found := _OUTLINED_BODY.fullmatch(section.name))]


def streamed_kernels(elf: Elf) -> list[TableEntry]:
    """The outlined bodies in the device code. Kernels are among them, in no useful order."""
    return [TableEntry(found[1]) for found in _outlined_bodies(elf)]


def has_reverse_offload(elf: Elf) -> bool:
    return any(found[2] for found in _outlined_bodies(elf))


def used_models(elf: Elf) -> list[str]:
    launchers = {symbol.name for symbol in elf.symbols if not symbol.section}
    return [model for model, name in (("omp", "GOMP_target_ext"), ("acc", "GOACC_parallel_keyed")) if name in launchers]


def may_map_constant(elf: Elf) -> bool:
    """Whether a construct maps something `tofrom` with no clause, and the code takes the address of a constant."""
    kinds: set[int] = set()
    for symbol in elf.symbols:
        if ".omp_data_kinds" in symbol.name and symbol.section:
            # Each kind is the first of two bytes.
            kinds.update(elf.contents(elf.sections[symbol.section])[symbol.value : symbol.value + symbol.size : 2])
    # OpenACC's kinds do not show whether a clause gave them.
    is_openacc = _TO_AND_FROM in kinds and any(symbol.name.startswith("GOACC_parallel") for symbol in elf.symbols)
    if _TO_AND_FROM | _IMPLICIT not in kinds and not is_openacc:
        return False
    if any(_is_constant(elf, symbol) for symbol in elf.symbols):
        return True
    # Another unit's variable may be a constant. A function is reached by a call.
    tables = (elf.contents(section) for section in elf.sections if section.name.startswith(".rela.text"))
    used = {number for table in tables for kind, number in struct.iter_unpack("<8xII8x", table) if kind not in _CALLS}
    undefined = (elf.symbols[number] for number in used if not elf.symbols[number].section)
    return any(not _OF_THE_SYSTEM.match(symbol.name) for symbol in undefined)


def _is_constant(elf: Elf, symbol: Symbol) -> bool:
    if symbol.type != OBJECT or not 0 < symbol.section < len(elf.sections) or _OF_THE_SYSTEM.match(symbol.name):
        return False
    section = elf.sections[symbol.section]
    return not section.writable or section.name.startswith(".data.rel.ro")
