"""Offload objects that GCC made by itself. A link uses a copy that has been given a manifest."""

from collections.abc import Sequence

from omppd import manifest as manifests
from omppd.abi.facts import TableEntry
from omppd.binary.elf import Elf
from omppd.manifest import NO_PART, Manifest
from omppd.text import digest
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.gcc.sealing import module_id, symbol_flags
from omppd.toolchains.gcc.sections import (
    DEVICE_CODE,
    HOST_LTO,
    device_symbols,
    module_ids,
    read_table,
    table_symbol,
    used_models,
)

# In the table of a partial link, an entry that belongs to a unit with a manifest of its own.
ANOTHERS = TableEntry("")


def foreign_modules(elf: Elf, known: Sequence[Manifest]) -> list[str]:
    own = {module_id(manifest.id) for manifest in known}
    return [number for number in module_ids(elf) if number not in own]


def adopt(gcc: CompilerBase, elf: Elf, known: Sequence[Manifest]) -> str | None:
    if not foreign_modules(elf, known):
        return None
    original, copy = gcc.runner.write("original.o", elf.data), gcc.runner.temporary("adopted.o")
    real = (
        _with_host_code(gcc, original) if any(symbol.name == "__gnu_lto_slim" for symbol in elf.symbols) else original
    )
    host = elf if real == original else Elf.open(real)
    manifest = Manifest(
        id=digest(elf.name, elf.data).hex()[:16],
        source=elf.name,
        language="",
        models=used_models(host),
        compiler="gcc",
        made_by="GCC alone",
        targets_given=False,
        generic=True,
        kernels=_unclaimed(host, "kernels", known),
        variables=_unclaimed(host, "variables", known),
        indirect=len(read_table(host, "indirect")) * (not known),
        defines=device_symbols(elf).defines,
        needs=device_symbols(elf).needs,
        fingerprints={},
        details=NO_PART,
        passes=[],
    )
    record = gcc.runner.write("manifest", b"".join(map(manifests.encode, [*known, manifest])))
    section = manifests.SECTION
    flags = [
        f"--{'update' if known else 'add'}-section={section}={record}",
        f"--set-section-flags={section}=readonly,exclude",
    ]
    flags += [f"--remove-section={name}" for name in HOST_LTO]
    gcc.runner.check([gcc.tool("objcopy"), *flags, *symbol_flags(host, manifest.id), real, copy])
    return copy


def _with_host_code(gcc: CompilerBase, path: str) -> str:
    """A `-flto` object has its tables only once its host code has been generated."""
    host, both = gcc.runner.temporary("host.o"), gcc.runner.temporary("both.o")
    generate = ["-r", "-nostdlib", "-flto", "-flinker-output=nolto-rel", "-foffload=disable"]
    gcc.runner.check([gcc.driver, *gcc.probe.flags, *generate, path, "-o", host])
    gcc.runner.check([gcc.tool("objcopy"), f"--remove-section={DEVICE_CODE}*", host])
    device = gcc.runner.temporary("device.o")
    gcc.runner.check([gcc.tool("objcopy"), f"--only-section={DEVICE_CODE}*", "--strip-all", path, device])
    gcc.runner.check([gcc.tool("ld"), "-r", "-z", "noexecstack", host, device, "-o", both])
    return both


def _unclaimed(elf: Elf, table: str, known: Sequence[Manifest]) -> list[TableEntry]:
    entries = read_table(elf, table)
    starts = {symbol.name: symbol.value // (16 if table == "variables" else 8) for symbol in elf.symbols}
    for manifest in known:
        if (start := starts.get(table_symbol(table, manifest.id))) is not None:
            count = len(manifest.variables if table == "variables" else manifest.kernels)
            entries[start : start + count] = [ANOTHERS] * count
    return entries
