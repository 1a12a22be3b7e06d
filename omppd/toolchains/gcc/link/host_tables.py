"""The host table for one GPU image. libgomp pairs the two by position, so each image needs a table in its own order.

An image's tables are those of its units, one after the other. They are walked beside the units, and any name that is
not the expected one stops the link.
"""

from collections import deque
from collections.abc import Iterator, Sequence

from omppd.abi.dwarf_index import unmangled_name
from omppd.abi.facts import TableEntry
from omppd.manifest import PassRecord
from omppd.support.diagnostics import unsupported
from omppd.support.errors import Refusal
from omppd.toolchains.gcc.compile.commands import UNIT_START
from omppd.toolchains.gcc.link.gpu_code import GpuCode
from omppd.toolchains.gcc.link.image_tables import ImageTables, is_link_pointer, source_symbol
from omppd.toolchains.gcc.link.rows import (
    HostTable,
    Row,
    check_link_clause,
    external_variables,
    kernel_row,
    local_variables,
    variable_row,
)
from omppd.toolchains.gcc.sections import UNNAMED, table_symbol
from omppd.toolchains.interface import LinkTarget, LinkUnit

# A name in the image, with the host's row for it.
_Pairs = Iterator[tuple[str, Row]]


def table_for_image(codes: Sequence[GpuCode], target: LinkTarget, image: ImageTables) -> HostTable:
    """`codes` are in the image's order."""
    kernels, variables = deque(image.compiled["kernels"]), deque(image.compiled["variables"])
    external = external_variables(code.unit for code in codes)
    kernel_rows: dict[str, Row] = {}
    variable_rows: dict[str, Row] = {}
    for code in codes:
        unit = code.unit
        if code.own_pass:
            kernel_rows.update(_own_kernels(unit, code.own_pass, kernels))
            variable_rows.update(_own_variables(code, variables, external, target.label))
        else:
            for name, index in _in_host_order(unit, unit.manifest.kernels, kernels):
                kernel_rows[name] = kernel_row(unit, index)
            for name, index in _in_host_order(unit, unit.manifest.variables, variables):
                entry = unit.manifest.variables[index]
                is_shared = not entry.is_local and not entry.is_unpaired
                variable_rows[name] = external[entry.symbol] if is_shared else variable_row(unit, index)
    if left_over := kernels or variables:
        raise _unrecognised(left_over[0], target.label)
    indirect_rows = _indirect(codes, image.compiled["indirect"], target.label)
    return HostTable(
        [kernel_rows[name] for name in image.final["kernels"]],
        [_take_variable(name, variable_rows, image.sizes[name], target.label) for name in image.final["variables"]],
        [indirect_rows[name] for name in image.final["indirect"]],
    )


def _take_variable(name: str, rows: dict[str, Row], size: int, label: str) -> Row:
    """A variable that many units define is in the image's table once for each, but libgomp takes an address once."""
    row = rows.pop(name, None)
    if row:
        check_link_clause(row, is_link_pointer(name), source_symbol(name), label)
    # If the sizes differ, the variable never crosses, or the check would have refused it. Each side keeps its own.
    return row if row and (row.is_link or row.size == size) else Row(size=size, is_link=is_link_pointer(name))


def _unrecognised(name: str, where: str) -> Refusal:
    text = f"the image's table does not match the objects at '{source_symbol(name)}' in {where}"
    return Refusal(text, "were all objects made by this version of GCC?")


def _next(names: deque[str]) -> str:
    return source_symbol(names[0]) if names else ""


def _is_at_unit_start(names: deque[str]) -> bool:
    return unmangled_name(_next(names)) == UNIT_START


def _in_host_order(unit: LinkUnit, entries: Sequence[TableEntry], names: deque[str]) -> Iterator[tuple[str, int]]:
    for index, entry in enumerate(entries):
        if not entry.symbol:
            continue
        if not names or source_symbol(entry.symbol) not in (_next(names), UNNAMED):
            raise _unrecognised(entry.symbol, unit.name)
        yield names.popleft(), index


def _own_kernels(unit: LinkUnit, own: PassRecord, names: deque[str]) -> _Pairs:
    # A twin's record also lists the bodies of `parallel` regions. Its kernels are those that the host has too.
    placed = {
        source_symbol(kernel.symbol): kernel for kernel in own.kernels if kernel.host_index >= 0 or not own.agrees
    }
    while kernel := placed.pop(_next(names), None):
        is_paired = kernel.host_index >= 0
        yield names.popleft(), kernel_row(unit, kernel.host_index)._replace(teams=kernel.teams) if is_paired else Row()
    if placed:
        raise _unrecognised(next(iter(placed)), unit.name)


def _own_variables(code: GpuCode, names: deque[str], external: dict[str, Row], label: str) -> _Pairs:
    if not _is_at_unit_start(names):
        raise _unrecognised(UNIT_START, code.unit.name)
    names.popleft()
    local = []
    while names and not _is_at_unit_start(names):
        symbol, name = _next(names), names.popleft()
        if symbol not in code.definitions:
            local.append(name)
        elif symbol in external:
            yield name, external[symbol]
    for position, row in local_variables(code.unit, list(map(source_symbol, local)), label).items():
        yield local[position], row


def _indirect(codes: Sequence[GpuCode], names: Sequence[str], label: str) -> dict[str, Row]:
    """Only a unit whose device code is the host's has such functions, so they are in the host's order."""
    rows = [
        Row(table_symbol("indirect", manifest.id), index)
        for manifest in (code.unit.manifest for code in codes)
        for index in range(manifest.indirect)
    ]
    if len(rows) != len(names):
        text = f"the host has {len(rows)} 'indirect' functions, and {label} has {len(names)}"
        raise unsupported(text, "define them in a unit with no variants")
    return dict(zip(names, rows, strict=True))
