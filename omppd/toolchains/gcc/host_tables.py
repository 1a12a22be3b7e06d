"""The host table for one image. libgomp pairs the two by position, so each image needs a table in its own order."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from omppd.abi.facts import TableEntry
from omppd.errors import Refusal
from omppd.manifest import Pass
from omppd.toolchains.gcc.build import UNIT_START
from omppd.toolchains.gcc.image_tables import ImageTables, is_link_pointer, source_symbol
from omppd.toolchains.gcc.sections import UNNAMED, table_symbol
from omppd.toolchains.interface import LinkTarget, LinkUnit


class Row(NamedTuple):
    """An entry of some unit's table; or, without a symbol, spare storage for what only the other side has."""

    table: str = ""
    position: int = 0
    size: int = 0
    is_link: bool = False
    teams: int | None = None


class HostTable(NamedTuple):
    kernels: list[Row]
    variables: list[Row]
    indirect: list[Row]


def uses_host_code(unit: LinkUnit, target: LinkTarget) -> bool:
    return not isinstance(unit.code_for(target), Pass)


def host_row(unit: LinkUnit, table: str, index: int) -> Row:
    entries = unit.manifest.variables if table == "variables" else unit.manifest.kernels
    return Row(table_symbol(table, unit.manifest.id), index, entries[index].size, entries[index].is_link)


class _Names:
    """An image's table, taken from the front."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = list(names)[::-1]

    def peek(self) -> str:
        return source_symbol(self._names[-1]) if self._names else ""

    def take(self) -> str:
        return self._names.pop()

    def __len__(self) -> int:
        return len(self._names)


def table_for_image(units: Sequence[LinkUnit], target: LinkTarget, image: ImageTables) -> HostTable:
    """`units` are in the image's order: those that use the host pass's code come first."""
    kernels, variables = _Names(image.kernels), _Names(image.variables)
    rows: dict[str, list[Row]] = defaultdict(list)
    # A variable that many units define, or that the host defines in another unit than the device does.
    external = {
        source_symbol(entry.symbol): host_row(unit, "variables", index)
        for unit in units
        for index, entry in enumerate(unit.manifest.variables)
        if not entry.is_local
    }
    for unit in units:
        code = unit.code_for(target)
        if isinstance(code, Pass):
            found = [*_own_kernels(unit, code, kernels), *_own_variables(unit, code, variables, external)]
        else:
            found = [
                *_in_host_order(unit, "kernels", code.kernels, kernels),
                *_in_host_order(unit, "variables", code.variables, variables),
            ]
        for name, row in found:
            rows[name].append(row)
    if kernels or variables:
        raise _unrecognised(target.label, (kernels.peek() or variables.peek()))
    used: set[Row] = set()
    variable_rows = []
    for name in image.final_variables:
        row, size = rows[name].pop(0), image.sizes.get(name, 0)
        fits = row.table and row not in used and (row.is_link or row.size == size)
        used.add(row)
        variable_rows.append(row if fits and not rows[name] else Row(size=size, is_link=is_link_pointer(name)))
    indirect = [
        Row(table_symbol("indirect", unit.manifest.id), index)
        for unit in units
        for index in range(unit.manifest.indirect)
    ]
    return HostTable([rows[name].pop(0) for name in image.final_kernels], variable_rows, indirect)


def _unrecognised(where: str, name: str) -> Refusal:
    return Refusal(
        f"the image's table does not match the objects at '{name}' in {where}",
        "were all objects made by this version of GCC?",
    )


def _in_host_order(unit: LinkUnit, table: str, entries: Sequence[TableEntry], names: _Names) -> list[tuple[str, Row]]:
    found = []
    for index, entry in enumerate(entries):
        if entry.symbol and names and entry.symbol.replace("$", ".") in (names.peek(), UNNAMED):
            found.append((names.take(), host_row(unit, table, index)))
        elif entry.symbol and entry.is_local:
            # Only a variable that another unit defines too may be missing.
            raise _unrecognised(unit.name, entry.symbol)
    return found


def _own_kernels(unit: LinkUnit, code: Pass, names: _Names) -> list[tuple[str, Row]]:
    placed = {source_symbol(kernel.symbol): kernel for kernel in code.kernels}
    if code.agrees:
        # Without a dump of the pass, `parallel` bodies could not be told from kernels; the host's table can.
        placed = {name: kernel for name, kernel in placed.items() if kernel.host_index >= 0}
    found = []
    while kernel := placed.pop(names.peek(), None):
        row = (
            host_row(unit, "kernels", kernel.host_index)._replace(teams=kernel.teams)
            if kernel.host_index >= 0
            else Row()
        )
        found.append((names.take(), row))
    if placed:
        raise _unrecognised(unit.name, next(iter(placed)))
    return found


def _own_variables(unit: LinkUnit, code: Pass, names: _Names, external: dict[str, Row]) -> list[tuple[str, Row]]:
    if names.peek() != UNIT_START:
        raise _unrecognised(unit.name, names.peek())
    found = [(names.take(), Row())]
    by_stem: dict[str, list[int]] = defaultdict(list)
    for index, entry in enumerate(unit.manifest.variables):
        by_stem[TableEntry(source_symbol(entry.symbol)).stem].append(index)
    while names and names.peek() != UNIT_START:
        indexes = by_stem[TableEntry(names.peek()).stem]
        is_external = any(source_symbol(symbol) == names.peek() for symbol in code.defines)
        row = (
            host_row(unit, "variables", indexes[0])
            if len(indexes) == 1
            else external.get(names.peek(), Row())
            if is_external
            else Row()
        )
        found.append((names.take(), row))
    return found
