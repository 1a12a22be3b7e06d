"""An image for the embedded device: a shared object that has the device passes' own copies of code and variables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from omppd.abi.facts import TableEntry
from omppd.binary import dropped_scopes
from omppd.binary.elf import OBJECT, Elf
from omppd.command.properties import FOR_GCC_EMBEDDED_IMAGE
from omppd.manifest import PassRecord
from omppd.support.diagnostics import Rejected
from omppd.support.patterns import lazy_pattern
from omppd.support.text import c_string
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.device_failures import explain_failure, host_only_variable
from omppd.toolchains.embedded import run_time_files
from omppd.toolchains.gcc.architectures import gpu_of
from omppd.toolchains.gcc.link.c_tables import table_definition
from omppd.toolchains.gcc.link.rows import (
    HostTable,
    Row,
    check_link_clause,
    external_variables,
    has_type_per_target,
    kernel_row,
    local_variables,
    sizes_differ,
    variable_row,
)
from omppd.toolchains.gcc.link.runtime_files import compile_generated, prebuilt
from omppd.toolchains.gcc.sections import TABLES, read_table, table_symbol
from omppd.toolchains.interface import LinkRequest, LinkTarget, LinkUnit

_LINK_FLAGS = ("-shared", "-fopenmp", "-foffload=disable", "-Wl,--gc-sections,-z,defs,-z,norelro")
# The linker joins the objects' tables in order. What no table leads to is host code, and --gc-sections drops it.
_JOINED_TABLES = f"""SECTIONS {{ .omppd.tables : ALIGN(8) {{
  device_kernels = .; KEEP(*({TABLES["kernels"]}))
  device_variables = .; KEEP(*({TABLES["variables"]}))
}} }} INSERT AFTER .data;
"""
_COMMON = 0xFFF2  # the section of a tentative definition
# Any symbol but the compiler's own, and those of static variables inside functions.
_USER_VARIABLE = lazy_pattern(r"(?!__|_Z[GTZ]|_ZStL)\w+")


class _Code(NamedTuple):
    unit: LinkUnit
    own_pass: PassRecord
    path: str
    elf: Elf
    variables: list[TableEntry]


def whole_host_table(units: Sequence[LinkUnit]) -> HostTable:
    """Every entry once. libgomp gives all devices of one plugin one host table, so each image is put in this order."""
    kernels = [
        kernel_row(unit, index) for unit in units for index, entry in enumerate(unit.manifest.kernels) if entry.symbol
    ]
    variables = [
        variable_row(unit, index)
        for unit in units
        for index, entry in enumerate(unit.manifest.variables)
        if entry.symbol and entry.is_local and not entry.is_unpaired
    ]
    return HostTable(kernels, [*variables, *external_variables(units).values()], [])


def build_cpu_image(gcc: CompilerBase, request: LinkRequest, target: LinkTarget) -> str:
    codes = [_read_code(gcc, unit, found) for unit in request.units if (found := unit.pass_for(target))]
    host = whole_host_table(request.units)
    kernels, variables = _kernel_rows(codes), _variable_rows(codes, request.units, target.label)
    table = HostTable(
        [kernels.get(row, Row()) for row in host.kernels],
        [variables.get(row) or Row(size=8 if row.is_link else row.size) for row in host.variables],
        [],
    )
    # Code reaches a `declare target link` variable through the GOT, where libgomp redirects it, only if it is exported.
    exported = [name for code in codes for name in _export_link_variables(gcc, code)]
    path = _link(gcc, request, target, codes, table, exported)
    image = Elf.open(path)
    _check_variables_are_declared(image, codes, target)
    dropped_scopes.give_addresses(image)
    return path


def _read_code(gcc: CompilerBase, unit: LinkUnit, own_pass: PassRecord) -> _Code:
    content = unit.manifest.part(own_pass.code)
    elf = Elf(content, unit.name)
    path = gcc.runner.write("device.o", content)
    # A device's pass gives each variable a section of its own, even one that -fcommon lets several units define.
    edits = [f"--weaken-symbol={symbol.name}" for symbol in unit.elf.symbols if symbol.section == _COMMON]
    if edits := [*edits, *_without_versions(elf)]:
        gcc.runner.check([gcc.tool("objcopy"), *edits, path])
    return _Code(unit, own_pass, path, elf, read_table(elf, "variables"))


def _without_versions(elf: Elf) -> Iterator[str]:
    """An image is linked without the user's version script. So `sum@@V2` becomes `sum`, and `sum@V1` `sum.V1`."""
    names = {symbol.name for symbol in elf.symbols}
    for name in (symbol.name for symbol in elf.symbols if symbol.section and "@" in symbol.name):
        default = name.partition("@@")[0]
        yield f"--redefine-sym={name}={name.replace('@', '.') if default in names else default}"


def _static_symbols(unit: LinkUnit) -> set[str]:
    """Taken from the host's table, since a device's pass makes a static `declare target link` variable external."""
    return {entry.symbol for entry in unit.manifest.variables if entry.is_local}


def _kernel_rows(codes: Sequence[_Code]) -> dict[Row, Row]:
    """The image's rows, by the host's."""
    kernels = [(code.unit, kernel) for code in codes for kernel in code.own_pass.kernels]
    return {
        kernel_row(unit, kernel.host_index): Row("device_kernels", position)
        for position, (unit, kernel) in enumerate(kernels)
        if kernel.host_index >= 0
    }


def _variable_rows(codes: Sequence[_Code], units: Sequence[LinkUnit], label: str) -> dict[Row, Row]:
    """The image's rows, by the host's."""
    external = external_variables(units)
    rows, start = {}, 0
    for code in codes:
        static = _static_symbols(code.unit)
        symbols = [entry.symbol if entry.is_local or entry.symbol in static else "?" for entry in code.variables]
        local = local_variables(code.unit, symbols, label)
        for position, entry in enumerate(code.variables):
            host = local.get(position) or (None if entry.is_local else external.get(entry.symbol))
            if host:
                check_link_clause(host, entry.is_link, entry.symbol, label)
            if host and host.size == entry.size:
                rows[host] = Row("device_variables", start + position)
            elif host and host.size and _has_one_type(codes, host):
                raise sizes_differ(entry.symbol, host.size, entry.size, label)
        start += len(code.variables)
    return rows


def _has_one_type(codes: Sequence[_Code], host: Row) -> bool:
    owners = (code for code in codes if table_symbol("variables", code.unit.manifest.id) == host.table)
    return any(not has_type_per_target(code.unit, code.own_pass, host.position) for code in owners)


def _export_link_variables(gcc: CompilerBase, code: _Code) -> list[str]:
    """Their names, after those that were static have been given names that no other unit has."""
    names = [entry.symbol for entry in code.variables if entry.is_link]
    renamed = {name: f"{name}.{code.unit.manifest.id}" for name in _static_symbols(code.unit).intersection(names)}
    if renamed:
        flags = [f"--redefine-sym={old}={new}" for old, new in renamed.items()]
        gcc.runner.check([gcc.tool("objcopy"), *flags, code.path])
    return [renamed.get(name, name) for name in names]


def _room_for_dropped_code(codes: Sequence[_Code]) -> str:
    """Debug information puts each dropped function at address zero, so kept code must start above the longest."""
    sizes = (section.size for code in codes for section in code.elf.sections if section.name.startswith(".text"))
    return f"SECTIONS {{ . += {max(sizes, default=0)}; }} INSERT BEFORE .init;\n"


def _link(
    gcc: CompilerBase,
    request: LinkRequest,
    target: LinkTarget,
    codes: Sequence[_Code],
    table: HostTable,
    exported: list[str],
) -> str:
    runner, gpu = gcc.runner, gpu_of(target)
    descriptor = f"OMPPD_VISIBLE struct omppd_image omppd_image = {{&omppd_rows, {gpu.device_type if gpu else 0}}};\n"
    own = [compile_generated(gcc, "image", table_definition("omppd_rows", table) + descriptor), prebuilt(gcc, "image")]
    own += run_time_files.hooks(gcc, request.flags, in_image=True)
    names = " ".join(f"{c_string(name)};" for name in ["omppd_image", "omppd_hooks", *exported])
    scripts = ["-Xlinker", f"--version-script={runner.write('exports', f'{{ global: {names} local: *; }};')}"]
    scripts += ["-T", runner.write("layout.ld", _JOINED_TABLES + _room_for_dropped_code(codes))]
    cxx = ["-lstdc++"] if any(code.unit.manifest.language == "c++" for code in codes) else []
    flags = [*gcc.description.flags, *_LINK_FLAGS, *scripts, *request.flags.only(FOR_GCC_EMBEDDED_IMAGE)]
    inputs = [*(code.path for code in codes), *own, "-Wl,--as-needed", *cxx, "-lm", "-latomic"]
    path = runner.temporary("image.so")
    command = [gcc.driver, *flags, *inputs, "-o", path]
    runner.log.command(command)
    completed = runner.run(command, {"LC_ALL": "C"})
    if completed.status:
        messages = completed.stderr
        for code in codes:
            messages = messages.replace(code.path, code.unit.name)
        units = [code.unit for code in codes]
        raise explain_failure(messages, completed.status, units, target)
    return path


def _writable_variables(elf: Elf) -> list[str]:
    homes = {
        index
        for index, section in enumerate(elf.sections)
        if section.name.startswith((".data", ".bss")) and ".rel.ro" not in section.name
    }
    return [symbol.name for symbol in elf.symbols if symbol.type == OBJECT and symbol.section in homes]


def _check_variables_are_declared(image: Elf, codes: Sequence[_Code], target: LinkTarget) -> None:
    """Refuse a variable that device code uses without `declare target`, as a GPU's compiler does.

    The image would get a copy of it, which would never see the host's value.
    """
    entries = [entry for code in codes for entry in code.variables]
    declared = Counter(entry.symbol for entry in entries if entry.is_local)
    declared.update({entry.symbol for entry in entries if not entry.is_local})
    undeclared = set(filter(_USER_VARIABLE.fullmatch, Counter(_writable_variables(image)) - declared))
    if not undeclared:
        return
    for code in codes:
        names = undeclared.intersection(_writable_variables(code.elf)) - {entry.symbol for entry in code.variables}
        if names:
            raise Rejected(host_only_variable(min(names), code.unit, target))
