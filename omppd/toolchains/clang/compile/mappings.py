"""What each launch and data directive maps, from host IR with debug information.

    @1 = private unnamed_addr constant [22 x i8] c";x.p[0:16];a.c;4;32;;\\00"
    @.offload_sizes = private unnamed_addr constant [1 x i64] [i64 64]
    @.offload_maptypes = private unnamed_addr constant [1 x i64] [i64 35]
    @.offload_mapnames = private constant [1 x ptr] [ptr @1]

A mapper is a function, which names each of its items in a call:

    call void @__tgt_push_mapper_component(ptr %0, ptr %p, ptr %arrayidx, i64 64, i64 %omp.maptype, ptr @1)
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from omppd.abi.facts import SECTION, START, Slot, at_elements
from omppd.abi.types import UNKNOWN
from omppd.kernels.sites import base_variable, member_path
from omppd.support.diagnostics import Location
from omppd.support.patterns import lazy_pattern
from omppd.toolchains.clang.compile.kernels import LAUNCH
from omppd.toolchains.clang.compile.marking import data_site
from omppd.toolchains.clang.ir import Module, unquoted

_DATA_CALL = lazy_pattern(r"@__tgt_target_data_\w+\(ptr @(\S+),")
_ARRAY = lazy_pattern(r"@(\.offload_(sizes|maptypes|mapnames)[.\d]*)")
_MAPPER_POSITION = lazy_pattern(r"(%\d+) = getelementptr .*%\.offload_mappers\d*, i64 0, i64 (\d+)")
_MAPPER = lazy_pattern(r'store ptr @("?\.omp_mapper\.[^,]*), ptr (%\d+)')
_COMPONENT = lazy_pattern(r"call void @(\S+?)\(ptr %0, ptr \S+, ptr \S+, i64 (\S+), i64 \S+, ptr @(\S+?)\)")
_DIRECTIONS = ("alloc", "to", "from", "tofrom")
_PRIVATE, _LITERAL, _ATTACH = 0x80, 0x100, 0x4000


class Mapping(NamedTuple):
    function: str
    kernel: str  # empty for a data directive
    location: Location | None  # of a data directive
    slots: tuple[Slot, ...]
    by_mappers: tuple[Slot, ...]


def find_mappings(module: Module) -> Iterator[Mapping]:
    for function in module.functions.values():
        body = module.body(function)
        if "@__tgt_target_" not in body:
            continue
        arrays: dict[str, str] = {}
        mappers: dict[int, str] = {}  # by the position of the item
        positions = dict(_MAPPER_POSITION.findall(body)) if ".omp_mapper." in body else {}
        for line in body.splitlines():
            arrays |= {kind: name for name, kind in _ARRAY.findall(line)}
            mappers |= {
                int(positions[place]): unquoted(name) for name, place in _MAPPER.findall(line) if place in positions
            }
            if launch := LAUNCH.search(line):
                yield Mapping(function.name, launch["kernel"], None, *_slots(module, arrays, mappers))
            elif call := _DATA_CALL.search(line):
                place = module.string(re.findall(r"ptr @(\S+)", module.globals[call[1]])[0])
                file, _, line_number, column = place[1:-2].rsplit(";", 3)
                yield Mapping(
                    function.name, "", data_site(file, int(line_number), int(column)), *_slots(module, arrays, mappers)
                )
            if launch or call:
                arrays, mappers = {}, {}


def _slots(module: Module, arrays: dict[str, str], mappers: dict[int, str]) -> list[tuple[Slot, ...]]:
    """Those of the clauses, and those that mappers add."""

    def values(kind: str, pattern: str) -> list[str]:
        return re.findall(pattern, module.globals.get(arrays.get(kind, ""), "").partition("] ")[2])

    # A size that is known only at run time stands as 0, or the whole array is missing.
    sizes = dict(enumerate(map(int, values("sizes", r"i64 (\d+)"))))
    types = dict(enumerate(map(int, values("maptypes", r"i64 (-?\d+)"))))
    slots: list[Slot] = []
    added: list[Slot] = []
    for position, name in enumerate(values("mapnames", r"ptr @([^\s,\]]+)")):
        item, flags = _item(module, name), types.get(position, 0)
        if item != "unknown" and not flags & (_PRIVATE | _LITERAL | _ATTACH):
            direction = _DIRECTIONS[flags & 3]
            slot = Slot(base_variable(item), direction, f"map({direction}: {item})", member=member_path(item))
            slot = slot._replace(passing=at_elements(direction, item)) if slot.member else slot
            slots += _with_extents(slot, item, sizes.get(position) or UNKNOWN)
            if position in mappers:
                added += _of_mapper(module, mappers[position], slot, set())
    return [tuple(sorted(slots, key=lambda slot: (slot.variable, slot.member))), tuple(added)]


def _item(module: Module, name: str) -> str:
    return module.string(name).split(";")[1]


def _with_extents(slot: Slot, item: str, size: int) -> Iterator[Slot]:
    yield slot._replace(extent=size)
    if size != UNKNOWN and (section := re.fullmatch(r"[^[]*\[(\d*):([1-9]\d*)\]", item)):
        yield slot._replace(passing=START, clause="", extent=int(section[1] or 0) * size // int(section[2]))


def _of_mapper(module: Module, mapper: str, holder: Slot, visited: set[str]) -> Iterator[Slot]:
    """The array sections that it maps. A mapper may use others, and itself."""
    if mapper in visited or mapper not in module.functions:
        return
    visited.add(mapper)
    for callee, size, name in _COMPONENT.findall(module.body(module.functions[mapper])):
        item = _item(module, name)
        slot = holder._replace(
            passing=SECTION, clause=f"a mapper's map({item})", member=holder.member + member_path(item)
        )
        if "[" in item:
            yield from _with_extents(slot, item, int(size) if size.isdigit() else UNKNOWN)
        yield from _of_mapper(module, unquoted(callee), slot, visited)
