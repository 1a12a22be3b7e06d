"""Offload objects that GCC made by itself. A link uses a copy that has been given a manifest."""

from collections.abc import Sequence

from omppd import manifest as manifests
from omppd.abi.facts import TableEntry
from omppd.binary.elf import Elf, amended
from omppd.manifest import Manifest, foreign_manifest
from omppd.support.diagnostics import unsupported
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.gcc.compile.sealing import link_symbols
from omppd.toolchains.gcc.sections import (
    DEVICE_CODE,
    ENTRY_SIZES,
    device_symbols,
    module_ids,
    read_table,
    renamed_for_unit,
    table_symbol,
    unit_modules,
    used_models,
)

# In the table of a partial link, an entry that belongs to a unit with a manifest of its own.
ANOTHERS = TableEntry("")


def adopt(gcc: CompilerBase, elf: Elf, known: Sequence[Manifest]) -> str | None:
    claimed = {module for manifest in known for module in unit_modules(elf, manifest.id)}
    modules = [module for module in module_ids(elf) if module not in claimed]
    if not modules:
        return None
    is_slim = any(symbol.name == "__gnu_lto_slim" for symbol in elf.symbols)
    host = _with_host_code(gcc, elf) if is_slim else elf
    symbols, indirect = device_symbols(elf), _unclaimed(host, "indirect", known)
    if ANOTHERS in indirect and set(indirect) != {ANOTHERS}:
        text = f"{elf.name} joins 'indirect' functions that omppd compiled with others that it did not"
        raise unsupported(text, "make that partial link through omppd")
    manifest = foreign_manifest(elf.name, elf.data, "gcc", "GCC")._replace(
        models=used_models(host),
        generic=True,
        kernels=_unclaimed(host, "kernels", known),
        variables=_unclaimed(host, "variables", known),
        indirect=len(indirect) - indirect.count(ANOTHERS),
        defines=symbols.defines,
        needs=symbols.needs,
    )
    record = b"".join(map(manifests.encode, [*known, manifest]))
    # Link-time optimisation would rebuild the host's tables, so the linker must not recognise its sections.
    hidden = {name: f".unused{name}" for name in host.indexes if name.startswith(".gnu.lto_")}
    renames = hidden | renamed_for_unit(elf, modules, manifest.id)
    copy = amended(host, {manifests.SECTION: record}, link_symbols(host, manifest.id), renames)
    return gcc.runner.write("adopted.o", copy)


def _with_host_code(gcc: CompilerBase, elf: Elf) -> Elf:
    """A `-flto` object has its tables only once its host code has been generated."""
    original, generated = gcc.runner.write("original.o", elf.data), gcc.runner.temporary("host.o")
    flags = ["-r", "-nostdlib", "-flto", "-flinker-output=nolto-rel", "-foffload=disable"]
    # A wrapper such as mpicc would add shared libraries, which a partial link cannot take.
    driver = gcc.description.variables.get("COLLECT_GCC", gcc.driver)
    gcc.runner.check([driver, *gcc.description.flags, *flags, original, "-o", generated])
    device_code = {
        section.name: elf.contents(section).tobytes()
        for section in elf.sections
        if section.name.startswith(DEVICE_CODE)
    }
    return Elf(amended(Elf.open(generated), device_code, {}, {}), elf.name)


def _unclaimed(elf: Elf, table: str, known: Sequence[Manifest]) -> list[TableEntry]:
    entries = read_table(elf, table)
    offsets = {symbol.name: symbol.value for symbol in elf.symbols} if known else {}
    for manifest in known:
        if (offset := offsets.get(table_symbol(table, manifest.id))) is not None:
            counts = {"kernels": len(manifest.kernels), "variables": len(manifest.variables)}
            start, count = offset // ENTRY_SIZES[table], counts.get(table, manifest.indirect)
            entries[start : start + count] = [ANOTHERS] * count
    return entries
