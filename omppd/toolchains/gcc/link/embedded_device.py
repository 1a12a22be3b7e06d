"""What a link gains for the embedded device, besides its images."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from omppd.binary.elf import Elf
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.embedded import run_time_files
from omppd.toolchains.gcc import quirks
from omppd.toolchains.gcc.architectures import Gpu
from omppd.toolchains.gcc.compile.clause_names import PassNotes, read_notes
from omppd.toolchains.gcc.link import glue
from omppd.toolchains.gcc.link.aligned_accesses import has_aligned_accesses
from omppd.toolchains.gcc.link.cpu_image import whole_host_table
from omppd.toolchains.gcc.link.rows import HostTable, kernel_row
from omppd.toolchains.interface import LinkRequest, LinkTarget, LinkUnit


def embedded_parts(
    gcc: CompilerBase, request: LinkRequest, images: Mapping[LinkTarget, str], slots: Sequence[Gpu]
) -> tuple[str, list[str]]:
    """C text, and objects. The device takes the first slot in libgomp, and a plugin with no devices any second."""
    names = [f"libgomp-plugin-{gpu.plugin}.so.1" for gpu in slots]
    builds = [
        partial(run_time_files.host_library, gcc, "gcc", f"-DSLOT_{slots[0].plugin}", f"-Wl,-soname,{names[0]}"),
        partial(run_time_files.device_program, gcc, request.flags),
        partial(run_time_files.linked_object, gcc, "attach_gcc"),
        *(partial(run_time_files.empty_plugin, gcc, name) for name in names[1:]),
    ]
    library, program, attaching, *empty = gcc.runner.map(lambda build: build(), builds)

    table = whole_host_table(request.units)
    notes = {target: [_notes(unit, target) for unit in request.units] for target in images}
    definitions, common = run_time_files.module_text(
        library,
        program,
        request.flags,
        assumes_alignment=any(not each or each.assumes_alignment for found in notes.values() for each in found),
        unified=[_is_unified(gcc, request.units, target, notes[target]) for target in images],
        clauses="".join(_clause_lines(request.units, next(iter(notes.values())), table)),
        aligns_variables=any(each and each.aligns_variables for found in notes.values() for each in found),
        aligns_accesses=gcc.machine == "x86_64" and any(map(has_aligned_accesses, map(Elf.open, images.values()))),
    )
    labelled = {target.label: path for target, path in images.items()}
    text = definitions + glue.embedded_glue(table, labelled, dict(zip(names[1:], empty, strict=True)), common)
    return text, [attaching, *run_time_files.hooks(gcc, request.flags)]


def _notes(unit: LinkUnit, target: LinkTarget) -> PassNotes | None:
    found = unit.pass_for(target)
    return read_notes(Elf(unit.manifest.part(found.code), unit.name)) if found else None


def _is_unified(
    gcc: CompilerBase, units: Sequence[LinkUnit], target: LinkTarget, notes: Sequence[PassNotes | None]
) -> bool:
    """Code with no notes may require unified memory, if the compiler knows that directive."""
    if any(each.requires_unified_memory if each else gcc.has(quirks.UNIFIED_MEMORY) for each in notes):
        return True
    return run_time_files.has_unified_memory(units, target)


def _clause_lines(units: Sequence[LinkUnit], notes: Sequence[PassNotes | None], table: HostTable) -> Iterator[str]:
    """As runtime/gcc/clauses.c reads them."""
    rows = {row: number for number, row in enumerate(table.kernels)}
    for unit, found in zip(units, notes, strict=True):
        by_symbol = {entry.symbol: kernel_row(unit, index) for index, entry in enumerate(unit.manifest.kernels)}
        for construct in found.constructs if found else []:
            row = rows.get(by_symbol[construct.kernel]) if construct.kernel in by_symbol else None
            if row is not None or not construct.kernel:
                yield "\t".join([str(row if construct.kernel else -1), construct.place, *construct.items]) + "\n"
