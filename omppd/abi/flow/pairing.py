"""Which of the host's types stands for each type to which device code casts the host's memory.

A cast leaves only its result in the compiler's output, so there are four ways to the host's type, and all are tried:

- by name: `struct cell`, `n::Vec<int>` or `real` as the host's pass defines it;
- by place: what the host's pass casts to on the same line, as for `Vec<real>` or a macro;
- by origin: what the host's version of the kernel casts the same variable to, as where variants stand on other lines;
- by mention: a name that the passes define differently, from which the source makes the type. See mentions.py.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from omppd.abi.comparison import Comparison
from omppd.abi.dwarf_index import unmangled_name
from omppd.abi.flow.accesses import Use
from omppd.abi.flow.mentions import Mentions, Side, Spellings
from omppd.abi.flow.operations import Code, Kind, Position
from omppd.abi.namesakes import namesakes
from omppd.abi.types import INTEGER, VOID, Type
from omppd.support.diagnostics import Place

_TYPED = (Kind.MEMBER, Kind.INDEX, Kind.LOAD, Kind.STORE, Kind.TRANSFER, Kind.LOCAL)
_Typed = tuple[Position, int]  # an operation, with its type


class Mismatch(NamedTuple):
    host: int  # VOID where it is only known that the mentioned name differs
    device: int
    use: Use  # the device's
    mentioned: str = ""


class _Access(NamedTuple):
    """One operation, as called from one place."""

    type: int
    uses: list[Use]

    @property
    def casts(self) -> list[Use]:
        return [use for use in self.uses if use.is_cast]


class Pairing:
    def __init__(self, host: Side, device: Side, mentions: Mentions) -> None:
        self._host = host
        self._device = device
        self._mentions = mentions
        self._comparison = Comparison(host.shapes.types, device.shapes.types)
        self._differ = cache(lambda host, device: self._comparison.difference(host, device) is not None)
        self._by_name = cache(self._differences_by_name)
        self.spellings = Spellings(host, device, mentions, self._are_other_numbers)

    def some_type_differs(self) -> bool:
        """False only if nothing could be found, wherever the memory comes from."""
        mine, theirs = _types_by_place(self._host.code), _types_by_place(self._device.code)
        used = {type_ for types in theirs.values() for type_ in types}
        if any(self._by_name(type_) or self.unknown_to_host(type_) for type_ in used):
            return True
        for place in mine.keys() & theirs.keys():
            if all(self._left_over(*([_Access(type_, []) for type_ in side[place]] for side in (mine, theirs)))):
                return True
        alone = [
            [_Access(type_, []) for type_ in {type_ for place in one.keys() - other.keys() for type_ in one[place]}]
            for one, other in ((mine, theirs), (theirs, mine))
        ]
        return all(self._left_over(*alone)) or self._mentions.may_differ()

    def mismatches(
        self, on_host: Sequence[Use], on_device: Sequence[Use], kernels: Mapping[str, str]
    ) -> list[Mismatch]:
        """`kernels` has the host's symbol for each of the device's."""
        found = [Mismatch(*pair, use) for use in on_device if use.is_cast for pair in self._by_name(use.type)]
        mine, theirs = _by_place(self._host.code, on_host), _by_place(self._device.code, on_device)
        # The parts of a type that has been found would only repeat it.
        named = {mismatch.use.place for mismatch in found}
        theirs = {place: [] if accesses[0].uses[0].place in named else accesses for place, accesses in theirs.items()}
        touched = {(use.path[-1], use.type) for use in on_device if not use.is_staged}
        alone: dict[Hashable, tuple[list[_Access], list[_Access]]] = defaultdict(lambda: ([], []))
        for side, (one, other) in enumerate(((mine, theirs), (theirs, mine))):
            for access in (access for place in one if place not in other for access in one[place]):
                for use in access.uses:
                    entry = kernels.get(use.entry, use.entry) if side else use.entry
                    key = entry if use.is_certain else unmangled_name(entry), use.trail.origin
                    alone[key][side].append(_Access(access.type, [use]))
        for place, accesses in theirs.items():
            if place in mine:
                found += self._paired(mine[place], accesses, self._is_other_view)
            for access in accesses:
                # The host's pass may have the line and yet no such cast: there it changes nothing.
                is_paired = any(other.casts or not access.casts for other in mine.get(place, ()))
                found += self._by_mention(access, is_paired, touched)
        for host, device in alone.values():
            found += self._paired(_one_of_each_type(host), _one_of_each_type(device), self._is_other_way)
        found += self._on_host_alone(on_host, on_device, kernels)
        return [mismatch for mismatch in found if not self._is_union_of_own_numbers(mismatch)]

    def _is_union_of_own_numbers(self, mismatch: Mismatch) -> bool:
        """`union { struct { real x, y; }; real all[2]; }` reads a value as it was assigned, whatever `real` is."""
        mine, theirs, use = self._host.shapes, self._device.shapes, mismatch.use
        if not use.is_staged or not theirs.is_users_union(mismatch.device if not mismatch.mentioned else use.type):
            return False
        if mismatch.mentioned:
            return theirs.sole_scalar(use.type) is not None and theirs.is_floating(mismatch.device)
        scalars = [mine.sole_scalar(mismatch.host), theirs.sole_scalar(mismatch.device)]
        return None not in scalars and scalars[0] != scalars[1]

    # By name

    def _named_parts(self, index: int) -> Iterator[int]:
        """The device's types with names of their own that this one is, or is an array of."""
        types = self._device.shapes.types
        for each in types.alternatives(index):
            while types[each].kind in ("typedef", "array", "vector"):
                if types[each].kind == "typedef" and types[each].name:
                    yield each
                each = types[each].target
            if types[each].kind in ("struct", "union", "enum") and types[each].name[:1] not in ("", "("):
                yield each

    def _namesakes(self, type_: Type) -> list[int]:
        return namesakes(type_, self._host.shapes.types, self._host.named)

    def _differences_by_name(self, index: int) -> list[tuple[int, int]]:
        for part in self._named_parts(index):
            type_ = self._device.shapes.types[part]
            candidates = self._namesakes(type_) or self._with_other_constants(part)
            if candidates and all(self._differ(host, part) for host in candidates):
                is_plain = type_.kind == "typedef" and self._is_run_of(candidates[0], part)
                return [] if is_plain else [(candidates[0], part)]
        return []

    def _with_other_constants(self, index: int) -> list[int]:
        """`Row<8>`, if only the host has that and only the device has `Row<4>`."""
        host_types, types = self._host.shapes.types, self._device.shapes.types
        name = types[index].name.partition("<")[0]
        on_device = {types[each].full_name for each in self._device.named(name)}
        return [
            each
            for each in self._host.named(name)
            if host_types[each].full_name not in on_device
            and _without_numbers(host_types[each].full_name) == _without_numbers(types[index].full_name)
            and not self._have_one_scalar(each, index)
        ]

    def unknown_to_host(self, index: int) -> list[Type]:
        """The named types in this one for which the host's pass has given no layout."""
        parts = map(self._device.shapes.types.__getitem__, self._named_parts(index))
        return [type_ for type_ in parts if type_.location and not self._namesakes(type_)]

    # By place and by origin

    def _are_alike(self, host: int, device: int) -> bool:
        """Where a type is in doubt, both sides must have the same candidates."""
        if self._host.shapes.kind(host) == self._device.shapes.kind(device) == "pointer":
            return True
        return self._unequalled(host, device) == ([], [])

    def _unequalled(self, host: int, device: int) -> tuple[list[int], list[int]]:
        mine, theirs = self._host.shapes.types.alternatives(host), self._device.shapes.types.alternatives(device)
        return (
            [one for one in mine if all(self._differ(one, other) for other in theirs)],
            [other for other in theirs if all(self._differ(one, other) for one in mine)],
        )

    def _left_over(self, host: Sequence[_Access], device: Sequence[_Access]) -> tuple[list[_Access], list[_Access]]:
        """Those of each side that the other has no equal for."""
        mine, theirs = list(host), []
        for access in device:
            equal = next((each for each in mine if self._are_alike(each.type, access.type)), None)
            if equal:
                mine.remove(equal)
            else:
                theirs.append(access)
        return mine, theirs

    def _paired(
        self, host: Sequence[_Access], device: Sequence[_Access], is_fine: Callable[[_Access, _Access], bool]
    ) -> Iterator[Mismatch]:
        mine, theirs = self._left_over(host, device)
        for access in theirs:
            kind = self._device.shapes.kind(access.type)
            for other in sorted(mine, key=lambda each: self._host.shapes.kind(each.type) != kind):
                if is_fine(other, access) or (len(host) != len(device) and self._has_bytes(other, access)):
                    continue
                certainties = {use.is_certain for use in other.casts}
                uses = access.casts or [use for use in access.uses if use.is_certain in certainties]
                yield from (Mismatch(*self._differing_alternatives(other.type, access.type), use) for use in uses)
                if uses:
                    mine.remove(other)
                    break

    def _differing_alternatives(self, host: int, device: int) -> tuple[int, int]:
        mine, theirs = self._unequalled(host, device)
        return (
            (mine or self._host.shapes.types.alternatives(host))[0],
            (theirs or self._device.shapes.types.alternatives(device))[0],
        )

    def _has_bytes(self, host: _Access, device: _Access) -> bool:
        return self._host.shapes.is_bytes(host.type) or self._device.shapes.is_bytes(device.type)

    def _have_one_scalar(self, host: int, device: int) -> bool:
        scalar = self._host.shapes.sole_scalar(host)
        return scalar is not None and scalar == self._device.shapes.sole_scalar(device)

    def _is_run_of(self, host: int, device: int) -> bool:
        """Whether one is a number and the other several of them, as `float` and `float4` are."""
        kinds = [self._host.shapes.kind(host), self._device.shapes.kind(device)]
        return sum(kind in ("struct", "array", "vector") for kind in kinds) == 1 and self._have_one_scalar(host, device)

    def _is_other_view(self, host: _Access, device: _Access) -> bool:
        """Whether two types on one line may both be right: one side moves bytes, a number's bits or several numbers."""
        mine, theirs = self._host.shapes, self._device.shapes
        if self._has_bytes(host, device):
            is_run = "array" in (mine.kind(host.type), theirs.kind(device.type))
            return is_run or mine.is_aggregate(host.type) or theirs.is_aggregate(device.type)
        if host.casts and device.casts:
            return self._is_run_of(host.type, device.type)
        is_bits = mine.is_integer(host.type) if host.casts else theirs.is_integer(device.type)
        is_same_size = mine.types.size(host.type) == theirs.types.size(device.type)
        is_wrapper = mine.is_aggregate(host.type) != theirs.is_aggregate(device.type) and not (
            mine.is_aggregate(host.type) if host.casts else theirs.is_aggregate(device.type)
        )
        return (is_bits and is_same_size) or is_wrapper or self._is_run_of(host.type, device.type)

    def _is_other_way(self, host: _Access, device: _Access) -> bool:
        """Variants may go through memory in words or vectors of any size."""
        mine, theirs = self._host.shapes, self._device.shapes
        is_words = mine.is_integer(mine.element(host.type)) or theirs.is_integer(theirs.element(device.type))
        is_part = mine.is_aggregate(host.type) != theirs.is_aggregate(device.type)
        has_pointer = "pointer" in (mine.kind(host.type), theirs.kind(device.type))
        return is_words or is_part or has_pointer or self._have_one_scalar(host.type, device.type)

    # By mention

    def _are_other_numbers(self, host: int, device: int) -> bool:
        return self._differ(host, device) and not self._is_run_of(host, device)

    def _by_mention(self, access: _Access, is_paired: bool, touched: Collection[_Typed]) -> Iterator[Mismatch]:
        """`touched` are the device's operations that use the host's memory."""
        shapes, types = self._device.shapes, self._device.shapes.types
        # Where both passes have the cast, a difference goes unseen only in a sign that IR leaves out, or in a type
        # that is in doubt.
        is_in_doubt = len(types.alternatives(access.type)) > 1
        if is_paired and not is_in_doubt and types.definition(access.type).kind != INTEGER:
            return

        def has_other_memory(place: Place) -> bool:
            operations = self._operations_by_place[place]
            return any(each not in touched and shapes.is_same(each[1], access.type) for each in operations)

        for use in access.uses:
            suspects = (
                self.spellings.of_cast(use) if use.is_cast else self.spellings.of_idle_cast(use, has_other_memory)
            )
            for name, host, device in suspects:
                has_same_size = self._host.shapes.types.size(host) == types.size(device)
                if not is_paired or has_same_size or (is_in_doubt and host != VOID):
                    yield Mismatch(host, device, use, name)

    @cached_property
    def _operations_by_place(self) -> dict[Place, list[_Typed]]:
        """Those of the device, each with its type."""
        found = defaultdict(list)
        for symbol, function in self._device.code.functions.items():
            for position, operation in enumerate(function.operations):
                found[operation.place].append(((symbol, position), operation.type))
        return found

    def _on_host_alone(
        self, on_host: Sequence[Use], on_device: Sequence[Use], kernels: Mapping[str, str]
    ) -> Iterator[Mismatch]:
        """`*(count *)&bits` leaves nothing in the device's code if a `count` is the type of `bits` there."""
        cast_on_device = {use.place for use in on_device if use.is_cast or use.is_staged}
        entries = {mine: theirs for theirs, mine in kernels.items()}
        for use in on_host:
            is_of_bits = use.is_staged and use.is_cast and self._host.shapes.is_integer(use.type)
            is_shared_line = use.entry in entries and use.place in self._operations_by_place
            if is_of_bits and is_shared_line and use.place not in cast_on_device:
                for name, host, device in self.spellings.of_hosts_cast(use):
                    yield Mismatch(host, device, use._replace(entry=entries[use.entry], type=device), name)


def _without_numbers(name: str) -> str:
    return re.sub(r"-?\b\d\w*", "", name)


def _types_by_place(code: Code) -> dict[Place, list[int]]:
    """Each once."""
    found: dict[Place, dict[int, None]] = defaultdict(dict)
    for function in code.functions.values():
        for operation in function.operations:
            of_place = found[operation.place]
            if operation.kind in _TYPED and operation.type != VOID:
                of_place[operation.type] = None
    return {place: list(types) for place, types in found.items()}


def _by_place(code: Code, uses: Iterable[Use]) -> dict[Hashable, list[_Access]]:
    """By the line of the operation, and that of the call of its function."""
    accesses: dict[Hashable, dict[Hashable, _Access]] = defaultdict(dict)
    for use in uses:
        places = tuple(code.functions[symbol].operations[position].place for symbol, position in use.path[-2:])
        accesses[places].setdefault((use.path[-2:], use.type), _Access(use.type, [])).uses.append(use)
    return {places: list(found.values()) for places, found in accesses.items()}


def _one_of_each_type(accesses: Iterable[_Access]) -> list[_Access]:
    merged: dict[int, _Access] = {}
    for access in accesses:
        merged.setdefault(access.type, _Access(access.type, [])).uses.extend(access.uses)
    return list(merged.values())
