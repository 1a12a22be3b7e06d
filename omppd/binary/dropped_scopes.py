"""Lets gdb find a function whose debug information lies inside that of one that the linker has dropped.

GCC describes a kernel or a lambda inside the function where it is written. The linker puts a dropped function at
address zero, and gdb skips all that is inside a scope at that address.
"""

from collections.abc import Iterable
from contextlib import suppress

from omppd.binary.dwarf import At, Dwarf, Entry, StoredAddress, Tag
from omppd.binary.elf import Elf
from omppd.support.errors import Refusal

# The padding in the ELF header: gdb can put a breakpoint there, and nothing runs or reads it.
_UNUSED_ADDRESS = (9).to_bytes(8, "little")
_SCOPES = (Tag.FUNCTION, Tag.BLOCK, Tag.STRUCT, Tag.CLASS)


def give_addresses(linked: Elf) -> None:
    """Changes the file that `linked` was read from. Debug information of another form stays as it is."""
    section = linked.find(".debug_info")
    if not section:
        return
    with suppress(Refusal), open(linked.name, "r+b") as file:
        for start, unit in Dwarf(linked, "").units():
            hiding: list[StoredAddress] = []
            _has_kept_code((entry for entry in unit.top_level() if entry.tag == Tag.FUNCTION), hiding)
            for address in hiding:
                file.seek(section.offset + start + address.position)
                file.write(_UNUSED_ADDRESS)


def _has_kept_code(entries: Iterable[Entry], hiding: list[StoredAddress]) -> bool:
    """Adds to `hiding` the address of each dropped scope around such code."""
    found = False
    for entry in entries:
        address = entry.values.get(At.LOW_PC)
        if entry.tag == Tag.FUNCTION and (address or At.RANGES in entry.values):
            found = True
        elif entry.tag in _SCOPES and _has_kept_code(entry.children(), hiding):
            found = True
            hiding += [] if address is None else [address]
    return found
