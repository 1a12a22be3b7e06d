"""Turning the host pass's object into omppd's: the manifest, and symbols by which a link reaches its tables."""

import re

from omppd import manifest as manifests
from omppd.binary.elf import Elf
from omppd.manifest import NO_PART, Manifest
from omppd.support.text import encode, read_bytes, read_text
from omppd.toolchains.assembly import manifest_section
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.gcc.compile.compiled import GccCompiled
from omppd.toolchains.gcc.sections import (
    DEVICE_CODE,
    OPTIONS,
    TABLES,
    module_id,
    module_ids,
    recorded_options,
    renamed_for_unit,
    table_symbol,
)
from omppd.toolchains.interface import unit_symbol

_TABLE_LABELS = {
    "kernels": ".offload_func_table",
    "variables": ".offload_var_table",
    "indirect": ".offload_ind_func_table",
}


def _keeps_host_code(manifest: Manifest) -> bool:
    """Whether any GPU may be given the host pass's device code, by omppd's link or the compiler's own."""
    all_agree = bool(manifest.passes) and all(found.agrees for found in manifest.passes)
    return manifest.generic or all_agree or any(found.code == NO_PART for found in manifest.passes)


def link_symbols(elf: Elf, unit_id: str) -> dict[str, str | None]:
    """The symbols by which a link finds a unit and its tables, each with the section that it starts."""
    tables = {table_symbol(table, unit_id): name for table, name in TABLES.items() if elf.find(name)}
    return {**tables, unit_symbol(unit_id): None}


def seal_object(gcc: CompilerBase, host: GccCompiled, manifest: Manifest | None) -> bytes:
    elf = host.elf
    if not manifest:
        return elf.data.tobytes()
    record, sealed = gcc.runner.write("manifest", manifests.encode(manifest)), gcc.runner.temporary("sealed.o")
    flags = [f"--add-section={manifests.SECTION}={record}", f"--set-section-flags={manifests.SECTION}=readonly,exclude"]
    if _keeps_host_code(manifest):
        # GCC ends these names in a random number. -frandom-seed would fix that, but shows in the debug information.
        renames = renamed_for_unit(elf, module_ids(elf), manifest.id)
        flags += [f"--rename-section={old}={new}" for old, new in renames.items()]
        if elf.find(OPTIONS):
            flags.append(f"--update-section={OPTIONS}={gcc.runner.write('options', recorded_options(elf))}")
    else:
        flags.append(f"--remove-section={DEVICE_CODE}*")
    # Without its tables the object needs no image, so even a plain link gives a program that runs on the host.
    is_for_host_alone = not manifest.passes and not manifest.generic
    if is_for_host_alone:
        flags += [f"--remove-section={name}" for name in TABLES.values()]
    for symbol, section in link_symbols(elf, manifest.id).items():
        if not section:
            flags.append(f"--add-symbol={symbol}=0,global")
        elif not is_for_host_alone:
            flags.append(f"--add-symbol={symbol}={section}:0,global,object")
    gcc.runner.check([gcc.tool("objcopy"), *flags, host.path, sealed])
    return read_bytes(sealed)


def seal_assembly(gcc: CompilerBase, host: GccCompiled, manifest: Manifest | None) -> bytes:
    path = gcc.runner.temporary("host.s")
    gcc.runner.check([*host.command, "-S", "-o", path])
    text = read_text(path)
    if not manifest:
        return encode(text)
    text = re.sub(
        rf"^(\s*\.section\s+{re.escape(DEVICE_CODE)}\S*\.)[0-9a-f]+,",
        rf"\g<1>{module_id(manifest.id)},",
        text,
        flags=re.MULTILINE,
    )
    aliases = {
        table_symbol(table, manifest.id): label for table, label in _TABLE_LABELS.items() if f"\n{label}:" in text
    }
    symbols = "".join(
        f".globl {name}\n.set {name}, {value}\n" for name, value in (aliases | {unit_symbol(manifest.id): "0"}).items()
    )
    return encode(text + symbols + manifest_section(manifests.encode(manifest)))
