"""What each launch and data directive maps, from host IR with debug information."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from omppd.abi.facts import START, Slot
from omppd.abi.types import UNKNOWN
from omppd.diagnostics import Location
from omppd.kernels.sites import base_variable, member_path
from omppd.toolchains.clang.ir import Module
from omppd.toolchains.clang.kernels import LAUNCH
from omppd.toolchains.clang.marking import data_site

_DATA_CALL = re.compile(r"@__tgt_target_data_\w+\(ptr @(\S+),")
_ARRAY = re.compile(r"@(\.offload_(sizes|maptypes|mapnames)[.\d]*)")
_DIRECTIONS = ("alloc", "to", "from", "tofrom")
_PRIVATE, _LITERAL, _ATTACH = 0x80, 0x100, 0x4000


class Mapping(NamedTuple):
    function: str
    kernel: str  # empty for a data directive
    location: Location | None  # of a data directive
    slots: tuple[Slot, ...]


def find_mappings(module: Module) -> Iterator[Mapping]:
    for function in module.functions.values():
        body = module.body(function)
        arrays: dict[str, str] = {}
        for line in body.splitlines() if "@__tgt_target_" in body else ():
            arrays |= {kind: name for name, kind in _ARRAY.findall(line)}
            if launch := LAUNCH.search(line):
                yield Mapping(function.name, launch[3], None, _slots(module, arrays))
            elif call := _DATA_CALL.search(line):
                place = module.string(re.findall(r"ptr @(\S+)", module.globals[call[1]])[0])
                file, _, line_number, column = place[1:-2].rsplit(";", 3)
                yield Mapping(function.name, "", data_site(file, int(line_number), int(column)), _slots(module, arrays))
            if launch or call:
                arrays = {}


def _slots(module: Module, arrays: dict[str, str]) -> tuple[Slot, ...]:
    def values(kind: str, pattern: str) -> list[str]:
        return re.findall(pattern, module.globals.get(arrays.get(kind, ""), "").partition("] ")[2])

    # A size that is known only at run time stands as 0, or the whole array is missing.
    sizes = dict(enumerate(map(int, values("sizes", r"i64 (\d+)"))))
    types = dict(enumerate(map(int, values("maptypes", r"i64 (-?\d+)"))))
    slots = []
    for position, name in enumerate(values("mapnames", r"ptr @([^\s,\]]+)")):
        item, flags = module.string(name).split(";")[1], types.get(position, 0)
        if item != "unknown" and not flags & (_PRIVATE | _LITERAL | _ATTACH):
            direction = _DIRECTIONS[flags & 3]
            variable, size = base_variable(item), sizes.get(position) or UNKNOWN
            slots.append(Slot(variable, direction, f"map({direction}: {item})", size, member=member_path(item)))
            if size != UNKNOWN and (section := re.fullmatch(r"[^[]*\[(\d*):([1-9]\d*)\]", item)):
                slots.append(
                    Slot(variable, START, "", int(section[1] or 0) * size // int(section[2]), member=member_path(item))
                )
    return tuple(sorted(slots, key=lambda slot: (slot.variable, slot.member)))
