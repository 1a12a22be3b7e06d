"""The host table for one GPU image. libgomp pairs the two by position, so each image needs a table in its own order.

An image's tables are those of its units, one after the other. They are walked beside the units, and any name that is
not the expected one stops the link.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence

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
    has_type_per_target,
    kernel_row,
    local_variables,
    sizes_differ,
    variable_row,
)
from omppd.toolchains.gcc.sections import UNNAMED, table_symbol
from omppd.toolchains.interface import LinkTarget, LinkUnit

# A name in the image, with the host's row for it.
_Pairs = Iterator[tuple[str, Row]]


def table_for_image(
    codes: Sequence[GpuCode], target: LinkTarget, image: ImageTables
) -> tuple[HostTable, dict[str, int]]:
    """`codes` are in the image's order. With the true size of each variable that the image has padded, by its name."""
    kernels, variables = deque(image.compiled["kernels"]), deque(image.compiled["variables"])
    sizes = {source_symbol(name): size for name, size in image.sizes.items()}
    external = _external_variables(codes, sizes)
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
                variable_rows[name] = external[source_symbol(entry.symbol)] if is_shared else variable_row(unit, index)
    if left_over := kernels or variables:
        raise _unrecognised(left_over[0], target.label)
    indirect_rows = _indirect(codes, image.compiled["indirect"], target.label)
    pairing = _Pairing(codes, target.label, variable_rows, image)
    table = HostTable(
        [kernel_rows[name] for name in image.final["kernels"]],
        [pairing.take(name) for name in image.final["variables"]],
        [indirect_rows[name] for name in image.final["indirect"]],
    )
    return table, pairing.padded


def _external_variables(codes: Sequence[GpuCode], sizes: Mapping[str, int]) -> dict[str, Row]:
    """Weak and common definitions of one variable may differ in size. The one that the image took counts."""
    rows: dict[str, Row] = {}
    for code in codes:
        for symbol, row in external_variables([code.unit]).items():
            name = source_symbol(symbol)
            if name not in rows or rows[name].size != sizes.get(name):
                rows[name] = row
    return rows


class _Pairing:
    """A variable that many units define is in the image's table once for each, but libgomp takes an address once."""

    def __init__(self, codes: Sequence[GpuCode], label: str, rows: dict[str, Row], image: ImageTables) -> None:
        self._owners = {table_symbol("variables", code.unit.manifest.id): code for code in codes}
        self._label = label
        self._rows = rows
        self._image = image
        self.padded: dict[str, int] = {}

    def take(self, name: str) -> Row:
        row, size = self._rows.pop(name, None), self.padded.get(name, self._image.sizes[name])
        spare = Row(size=size, is_link=is_link_pointer(name))
        if not row:
            return spare
        check_link_clause(row, spare.is_link, source_symbol(name), self._label)
        if row.is_link or row.size == size:
            return row
        # An empty variable has nothing to pair.
        if not row.table or not row.size or self._is_each_sides_own(row):
            return spare
        if not 0 < size - row.size < self._image.word_sizes.get(name, 1):
            raise sizes_differ(source_symbol(name), row.size, size, self._label)
        self.padded[name] = row.size
        return row

    def _is_each_sides_own(self, row: Row) -> bool:
        code = self._owners[row.table]
        return has_type_per_target(code.unit, code.own_pass, row.position)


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
        row = kernel_row(unit, kernel.host_index)._replace(teams=kernel.teams, threads=kernel.threads)
        yield names.popleft(), row if kernel.host_index >= 0 else Row()
    if placed:
        raise _unrecognised(next(iter(placed)), unit.name)


def _own_variables(code: GpuCode, names: deque[str], external: dict[str, Row], label: str) -> _Pairs:
    if not _is_at_unit_start(names):
        raise _unrecognised(UNIT_START, code.unit.name)
    names.popleft()
    local, definitions = [], set(map(source_symbol, code.definitions))
    while names and not _is_at_unit_start(names):
        symbol, name = _next(names), names.popleft()
        if symbol not in definitions:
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
