"""Which of the host's types stands for each type to which device code casts the host's memory.

A cast leaves only its result in the compiler's output, so there are four ways to the host's type, and all are tried:

- by name: `struct cell`, `n::Vec<int>` or `real` as the host's pass defines it;
- by place: what the host's pass casts to on the same line, as for `Vec<real>` or a macro;
- by origin: what the host's version of the kernel casts the same variable to, as where variants stand on other lines;
- by mention: a name that the passes define differently, written as a pointer's type on the way to the cast.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from omppd.abi.comparison import Comparison
from omppd.abi.dwarf_index import unmangled_name
from omppd.abi.flow.accesses import Use
from omppd.abi.flow.operations import Code, Kind
from omppd.abi.flow.shapes import Shapes
from omppd.abi.namesakes import namesakes
from omppd.abi.types import VOID, Type, arithmetic_type
from omppd.support.diagnostics import Place

_TYPED = (Kind.MEMBER, Kind.INDEX, Kind.LOAD, Kind.STORE, Kind.TRANSFER, Kind.LOCAL)


class Mention(NamedTuple):
    """A word that may be the type in `(real *)pool`, `real *p` or `Vec<real>`."""

    name: str
    on_host: str  # how each pass spells it: the name itself, unless it is a macro
    on_device: str
    operand: str  # of the cast, if it is one


class Side(NamedTuple):
    code: Code
    shapes: Shapes
    named: Callable[[str], Sequence[int]]  # the types of a name, whatever their scopes and template arguments


class Mismatch(NamedTuple):
    host: int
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
    def __init__(self, host: Side, device: Side, mentions: Callable[[Place], Sequence[Mention]]) -> None:
        self._host = host
        self._device = device
        self._mentions = mentions
        self._comparison = Comparison(host.shapes.types, device.shapes.types)
        self._differ = cache(lambda host, device: self._comparison.difference(host, device) is not None)
        self._by_name = cache(self._differences_by_name)
        self._mentioned = cache(self._differing_mentions)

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
        return all(self._left_over(*alone)) or any(map(self._mentioned, theirs))

    def mismatches(
        self, on_host: Sequence[Use], on_device: Sequence[Use], kernels: Mapping[str, str]
    ) -> list[Mismatch]:
        """`kernels` has the host's symbol for each of the device's."""
        found = [Mismatch(*pair, use) for use in on_device if use.is_cast for pair in self._by_name(use.type)]
        mine, theirs = _by_place(self._host.code, on_host), _by_place(self._device.code, on_device)
        # The parts of a type that has been found would only repeat it.
        named = {mismatch.use.place for mismatch in found}
        theirs = {place: [] if accesses[0].uses[0].place in named else accesses for place, accesses in theirs.items()}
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
            found += (each for access in accesses for each in self._by_mention(access, is_paired=place in mine))
        for host, device in alone.values():
            found += self._paired(_one_of_each_type(host), _one_of_each_type(device), self._is_other_way)
        return found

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

    def _differing_mentions(self, place: Place) -> list[tuple[Mention, int, int]]:
        found = []
        for mention in self._mentions(place):
            mine, theirs = _meanings(self._host, mention.on_host), _meanings(self._device, mention.on_device)
            for scope in mine.keys() & theirs.keys():
                if self._differ(mine[scope], theirs[scope]) and not self._is_run_of(mine[scope], theirs[scope]):
                    found.append((mention, mine[scope], theirs[scope]))
        return found

    def names_on_trail(self, use: Use) -> list[str]:
        """Of the types that the passes define differently, those that the source names on the way to a use."""
        return [mention.name for place in use.trail.places() for mention, _, _ in self._mentioned(place)]

    def _by_mention(self, access: _Access, is_paired: bool) -> Iterator[Mismatch]:
        shapes, types = self._device.shapes, self._device.shapes.types
        # Where both passes have the line, a difference goes unseen only between integers or in a type that is in doubt.
        is_in_doubt = len(types.alternatives(access.type)) > 1
        if is_paired and not is_in_doubt and not shapes.is_integer(access.type):
            return
        arguments = {
            " ".join(argument.split())
            for each in types.alternatives(access.type)
            for argument in re.split(r"[<>,*&]|\bconst\b", types.definition(each).name)[1:]
        }
        for use in access.uses:
            for mention, host, device in (each for place in use.trail.places() for each in self._mentioned(place)):
                is_used = shapes.is_declared(access.type, device) and shapes.is_declared(device, access.type)
                is_used = is_used or types.definition(device).full_name in arguments
                is_unseen = is_in_doubt or not is_paired or self._host.shapes.types.size(host) == types.size(device)
                if is_used and is_unseen and (use.is_cast or mention.operand == use.trail.origin.name):
                    yield Mismatch(host, device, use, mention.name)


def _meanings(side: Side, spelling: str) -> dict[str, int]:
    """The types of this name, by their scopes. The name of a pointer's type stands for what it points to."""
    types = side.shapes.types
    if arithmetic := arithmetic_type(spelling):
        return {"": types.shared(arithmetic)}
    found = {}
    for index in side.named(spelling.split()[-1]) if spelling else ():
        if "<" not in types[index].full_name:
            type_ = types.definition(index)
            found[types[index].scope] = type_.target if type_.kind == "pointer" else index
    return found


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
