"""Tables that a link puts together from the units' own, and which of the host's variables a device's stands for."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from omppd.abi.demangling import demangled
from omppd.abi.facts import TableEntry
from omppd.manifest import NO_PART, PassRecord
from omppd.support.diagnostics import NOWHERE, Rejected, reject, unsupported
from omppd.toolchains.gcc.link.image_tables import source_symbol
from omppd.toolchains.gcc.sections import table_symbol
from omppd.toolchains.interface import LinkUnit


class Row(NamedTuple):
    """An entry of the table at a symbol; or, without one, spare storage for what only the other side has."""

    table: str = ""
    position: int = 0
    size: int = 0
    is_link: bool = False
    teams: int | None = None  # that a launch of this kernel must ask for
    threads: int | None = None


class HostTable(NamedTuple):
    kernels: list[Row]
    variables: list[Row]
    indirect: list[Row]


def kernel_row(unit: LinkUnit, index: int) -> Row:
    return Row(table_symbol("kernels", unit.manifest.id), index)


def variable_row(unit: LinkUnit, index: int) -> Row:
    entry = unit.manifest.variables[index]
    if entry.is_unpaired:
        return Row(size=entry.size)
    return Row(table_symbol("variables", unit.manifest.id), index, entry.size, entry.is_link)


def external_variables(units: Iterable[LinkUnit]) -> dict[str, Row]:
    """By symbol. Many units may define one, and the host may define it in another unit than a device does."""
    return {
        entry.symbol: variable_row(unit, index)
        for unit in units
        for index, entry in enumerate(unit.manifest.variables)
        if not entry.is_local and not entry.is_unpaired
    }


def local_variables(unit: LinkUnit, device_symbols: Sequence[str], label: str) -> dict[int, Row]:
    """The host's rows for a pass's variables of internal linkage, by position in `device_symbols`.

    Static variables in two functions may be `count.0` and `count.1` on the host, but `count.3` and `count.4` on a
    device. So those of one name are paired in their order.
    """
    on_host, on_device = defaultdict(list), defaultdict(list)
    for index, entry in enumerate(unit.manifest.variables):
        if entry.is_local:
            on_host[TableEntry(source_symbol(entry.symbol)).stem].append(variable_row(unit, index))
    for position, symbol in enumerate(device_symbols):
        on_device[TableEntry(source_symbol(symbol)).stem].append(position)
    rows: dict[int, Row] = {}
    for stem, positions in on_device.items():
        if len(positions) == len(on_host[stem]):
            rows.update(zip(positions, on_host[stem], strict=True))
        elif on_host[stem] and (name := stem.removesuffix(".")) in _moved_names(unit):
            text = f"several static variables are named '{name}', and the host and {label} do not have the same ones"
            raise unsupported(text, "give each a name of its own", unit.manifest.source)
    return rows


def _moved_names(unit: LinkUnit) -> set[str]:
    manifest = unit.manifest
    constructs = manifest.facts(manifest).constructs if manifest.details != NO_PART else []
    return {slot.variable for construct in constructs for slot in construct.slots}


def check_link_clause(host: Row, is_link_on_device: bool, symbol: str, label: str) -> None:
    if host.is_link != is_link_on_device:
        side, other = ("the host", label) if host.is_link else (label, "the host")
        text = f"'{demangled(symbol)}' is 'declare target link' for {side} but not for {other}"
        raise reject("layout-mismatch", text, NOWHERE, "declare it in one way for every target")


def has_type_per_target(unit: LinkUnit, own: PassRecord | None, index: int) -> bool:
    """Whether a variable's type may differ in that pass. It then never crosses, or the check would have refused it."""
    if not own or own.agrees:
        return False
    symbol = unit.manifest.variables[index].symbol
    on_host, on_device = unit.manifest.fingerprints.get(symbol), own.fingerprints.get(symbol)
    return on_host != on_device or on_host is None


def sizes_differ(symbol: str, on_host: int, on_device: int, label: str) -> Rejected:
    text = f"'{demangled(symbol)}' has {on_host} bytes on the host and {on_device} for {label}, so it cannot be paired"
    return reject("layout-mismatch", text, NOWHERE, "give it one size for every target")
