"""An image for the embedded device: a shared object that has the device passes' own copies of code and variables."""

import re
from collections.abc import Iterator, Sequence

from omppd.abi.dwarf_index import unmangled_name
from omppd.binary.elf import OBJECT, Elf
from omppd.errors import ToolFailed
from omppd.manifest import Pass
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.device_failures import explain_failure
from omppd.toolchains.gcc.c_tables import table_definition
from omppd.toolchains.gcc.host_tables import HostTable, Row, host_row
from omppd.toolchains.gcc.offload import gpu_of
from omppd.toolchains.gcc.runtime_files import compile_generated, prebuilt
from omppd.toolchains.gcc.sections import TABLES, read_table
from omppd.toolchains.interface import LinkJob, LinkTarget, LinkUnit

_FOR_IMAGE = re.compile(r"-f(?:no-)?sanitize|-fuse-ld=|-static-lib")


def _entries(units: Sequence[LinkUnit], table: str) -> Iterator[tuple[LinkUnit, int]]:
    """Every host entry once, though many units may define one variable."""
    seen = set()
    for unit in units:
        for index, entry in enumerate(unit.manifest.variables if table == "variables" else unit.manifest.kernels):
            if entry.symbol and (entry.is_local or entry.symbol not in seen):
                seen.add("" if entry.is_local else entry.symbol)
                yield unit, index


def whole_host_table(units: Sequence[LinkUnit]) -> HostTable:
    """libgomp gives all devices of one plugin one host table, so each image is put in this order."""
    kernels, variables = (
        [host_row(unit, table, index) for unit, index in _entries(units, table)] for table in ("kernels", "variables")
    )
    return HostTable(kernels, variables, [])


def build_cpu_image(gcc: CompilerBase, job: LinkJob, target: LinkTarget) -> str:
    units = [unit for unit in job.units if unit.serves(target)]
    passes = {unit.manifest.id: code for unit in units if isinstance(code := unit.code_for(target), Pass)}
    objects = {
        unit.manifest.id: gcc.runner.write("device.o", unit.manifest.part(passes[unit.manifest.id].code))
        for unit in units
    }
    elves = {unit_id: Elf.open(path) for unit_id, path in objects.items()}
    table = HostTable(
        _device_rows(job.units, passes, elves, "kernels"), _device_rows(job.units, passes, elves, "variables"), []
    )
    gpu = gpu_of(target)
    glue = (
        table_definition("table", table)
        + f"OMPPD_VISIBLE struct omppd_image omppd_image = {{&table, {gpu.device_type if gpu else 0}, {{0}}}};\n"
    )

    def prepare(unit_id: str) -> None:
        flags = [
            f"--add-symbol=device_{table}_{unit_id}={name}:0,global,object"
            for table, name in TABLES.items()
            if elves[unit_id].find(name)
        ]
        gcc.runner.check([gcc.tool("objcopy"), *flags, objects[unit_id]])

    gcc.runner.map(prepare, objects)
    path = gcc.runner.temporary("image.so")
    # Code reaches a `declare target link` variable through the GOT, where libgomp can redirect it, only if it is exported.
    exported = [
        "omppd_image",
        *(entry.symbol for elf in elves.values() for entry in read_table(elf, "variables") if entry.is_link),
    ]
    script = gcc.runner.write("exports", f"{{ global: {' '.join(f'{name};' for name in exported)} local: *; }};\n")
    flags = [
        "-shared",
        "-fopenmp",
        "-foffload=disable",
        "-Wl,--gc-sections,-z,defs,-z,norelro",
        "-Xlinker",
        f"--version-script={script}",
    ]
    libraries = [
        "-Wl,--as-needed",
        *["-lstdc++"] * any(unit.manifest.language == "c++" for unit in units),
        "-lm",
        "-latomic",
    ]
    inputs = [*objects.values(), compile_generated(gcc, "image", glue), prebuilt(gcc, "image")]
    completed = gcc.runner.run(
        [gcc.driver, *gcc.probe.flags, *flags, *filter(_FOR_IMAGE.match, job.flags), *inputs, *libraries, "-o", path]
    )
    if completed.status:
        messages = completed.stderr
        for unit in units:
            messages = messages.replace(objects[unit.manifest.id], unit.name)
        raise ToolFailed(explain_failure(messages, units, target, lambda _: None), completed.status)
    _check_variables_are_declared(Elf.open(path), units, elves, target)
    return path


def _device_rows(units: Sequence[LinkUnit], passes: dict[str, Pass], elves: dict[str, Elf], table: str) -> list[Row]:
    rows: dict[tuple[str, int], Row] = {}
    by_symbol: dict[str, Row] = {}
    for unit_id, code in passes.items():
        for position, (placed, entry) in enumerate(
            zip(
                code.variables if table == "variables" else code.kernels, read_table(elves[unit_id], table), strict=True
            )
        ):
            rows[unit_id, placed.host_index] = Row(f"device_{table}_{unit_id}", position, entry.size, entry.is_link)
            by_symbol |= {} if entry.is_local else {entry.symbol: rows[unit_id, placed.host_index]}
    found = []
    for unit, index in _entries(units, table):
        host = (unit.manifest.variables if table == "variables" else unit.manifest.kernels)[index]
        row = rows.get((unit.manifest.id, index)) or (None if host.is_local else by_symbol.get(host.symbol))
        found.append(
            row
            if row and (row.size, row.is_link) == (host.size, host.is_link)
            else Row(size=8 if host.is_link else host.size)
        )
    return found


def _check_variables_are_declared(
    image: Elf, units: Sequence[LinkUnit], elves: dict[str, Elf], target: LinkTarget
) -> None:
    """A GPU's compiler refuses these. Here each would silently be a copy that never sees the host's value."""

    def variables(elf: Elf) -> set[str]:
        placed = (symbol for symbol in elf.symbols if symbol.type == OBJECT and 0 < symbol.section < len(elf.sections))
        return {
            s.name
            for s in placed
            if elf.sections[s.section].name.startswith((".data", ".bss"))
            and ".rel.ro" not in elf.sections[s.section].name
        }

    declared = {entry.symbol for elf in elves.values() for entry in read_table(elf, "variables")}
    reached = {name for name in variables(image) - declared if re.fullmatch(r"(?!__|_Z[GTZ]|_ZStL)\w+", name)}
    for unit in units:
        for name in sorted(reached & variables(elves[unit.manifest.id])):
            place = unit.manifest.source
            raise ToolFailed(
                f"{place}: error: a function that runs on {target.label} uses the variable '{unmangled_name(name)}', which only the host has\n"
                f"{place}: note: put it under '#pragma omp declare target', or pass it as an argument\n",
                1,
            )
