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
from functools import cache, partial
from itertools import count
from typing import NamedTuple

from omppd.abi.comparison import Comparison
from omppd.abi.dwarf_index import unmangled_name
from omppd.abi.flow.hidden.words import Words, are_other_numbers
from omppd.abi.flow.lines import Lines
from omppd.abi.flow.mentions import Mentions, Reach, Role, Side, Spellings, Suspect
from omppd.abi.flow.operations import Code, Kind, Path, Procedure, symbols_in
from omppd.abi.flow.shapes import Shapes
from omppd.abi.flow.uses import Use
from omppd.abi.namesakes import namesakes
from omppd.abi.types import INTEGER, UNKNOWN, VOID, Type
from omppd.support.diagnostics import Place

_TYPED = (Kind.MEMBER, Kind.INDEX, Kind.LOAD, Kind.STORE, Kind.TRANSFER, Kind.LOCAL, Kind.CONVERT)
_Lines = tuple[tuple[Place, ...], bool]  # and `Use.is_certain`, since what other units may give stands apart


class Mismatch(NamedTuple):
    host: int  # VOID where it is only known that the mentioned name differs
    device: int
    use: Use  # the device's
    mentioned: str = ""


class _Access(NamedTuple):
    """One operation, as called from one place."""

    type: int
    uses: list[Use]
    rank: tuple[Kind, int] | None = None  # such as the second load on its line

    @property
    def casts(self) -> list[Use]:
        return [use for use in self.uses if use.is_cast]


_Verdict = Callable[[_Access, _Access], bool]  # on one of the host's and one of the device's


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
        if _unseen_calls(self._host.code) != _unseen_calls(self._device.code):
            return True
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
        if _signs(self._host, theirs) != _signs(self._device, mine) and all(alone):
            return True
        return all(self._left_over(*alone)) or self._mentions.may_differ()

    def mismatches(
        self, on_host: Sequence[Use], on_device: Sequence[Use], untyped: Sequence[Use], kernels: Mapping[str, str]
    ) -> list[Mismatch]:
        """`untyped` are the device's uses with no type. `kernels` has the host's symbol for each of the device's."""
        found = [Mismatch(*pair, use) for use in on_device if use.is_cast for pair in self._by_name(use.type)]
        mine, theirs = _by_place(self._host.code, on_host), _by_place(self._device.code, on_device)
        # The parts of a type that has been found would only repeat it.
        # But a copy that another unit may make is no reason to pass over the rest of its line.
        # Nor is its struct for the other casts there, since the link may clear it and not what it points to.
        named = {(use.place, use.is_certain) for _, _, use, _ in found if use.is_certain or not use.is_copy}
        for place, accesses in theirs.items():
            if (accesses[0].uses[0].place, accesses[0].uses[0].is_certain) in named:
                theirs[place] = [each for each in accesses if each.casts and not place[1]]
        host_lines, lines = Lines(self._host, on_host), Lines(self._device, on_device)
        for place, accesses in theirs.items():
            if place in mine:
                found += self._paired(mine[place], accesses, self._is_other_view)
            for access in accesses:
                # The host's pass may have the line and yet no such cast: there it changes nothing.
                is_paired = any(other.casts or not access.casts for other in mine.get(place, ()))
                found += self._by_mention(access, is_paired, lines)
                for use in access.uses:
                    constants = self.spellings.of_copied_constant(use)
                    found += [Mismatch(host, device, use, name) for name, host, device in constants[:1]]
        is_other_way = partial(self._is_other_way, Words(self._host, on_host), Words(self._device, on_device))
        on_host_alone, on_device_alone = _by_origin(mine, theirs, {}), _by_origin(theirs, mine, kernels)
        for origin, accesses in on_device_alone.items():
            found += self._paired(on_host_alone.get(origin, []), accesses, is_other_way)
        told = {(each.use.entry, each.use.trail.origin) for each in found}
        by_calls = dict.fromkeys(self._by_calls(on_host, on_device, kernels, is_other_way))
        found += [each for each in by_calls if (each.use.entry, each.use.trail.origin) not in told]
        found += self._of_hosts_casts(on_host, lines, kernels)
        found += self._of_hosts_copies(on_host, [*untyped, *on_device], kernels, {each.use.place for each in found})
        return [
            mismatch
            for mismatch in found
            if not self._is_assigned_value(mismatch.use, host_lines) and not self._is_union_of_own_numbers(mismatch)
        ]

    def _by_calls(
        self, on_host: Sequence[Use], on_device: Sequence[Use], kernels: Mapping[str, str], is_other_way: _Verdict
    ) -> Iterator[Mismatch]:
        """Both passes may have all the types of a helper, and yet another one for some call."""
        mine, theirs = _by_place(self._host.code, on_host, depth=0), _by_place(self._device.code, on_device, depth=0)
        in_both = [lines for lines in theirs if lines in mine]
        under: dict[_Lines, list[_Lines]] = defaultdict(list)
        for lines in in_both:
            if len(lines[0]) > 2:
                yield from self._paired(mine[lines], theirs[lines], self._is_other_view)
            for start in _starts(lines):
                under[start].append(lines)
        for group in dict.fromkeys(map(tuple, under.values())):
            host, device = ([access for lines in group for access in side[lines]] for side in (mine, theirs))
            yield from self._one_by_one(host, device, kernels)
        host_forks = _by_fork(mine, theirs)
        for fork, by_place in _by_fork(theirs, mine).items():
            on_host_alone = _by_origin(host_forks[fork], (), {})
            for origin, accesses in _by_origin(by_place, (), kernels).items():
                yield from self._paired(on_host_alone.get(origin, []), accesses, is_other_way)

    def _is_assigned_value(self, use: Use, host_lines: Lines) -> bool:
        """`real own = floats[0]` looks like a copy where `real` is `float`. The host's pass shows that it converts."""
        shapes = self._device.shapes
        if not use.is_staged or not shapes.is_floating(use.declared) or not host_lines.has(use.place):
            return False
        has_same_variable = host_lines.uses_own_memory(use.place, shapes.sole_scalar(use.declared))
        return not has_same_variable and not host_lines.uses_copy(use.place)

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
        mine, theirs = list(host), list(device)
        # A cast goes with a cast if it can, best with the same one on the line, and only then with any access.
        traits: list[Callable[[_Access], object]] = [
            lambda each: (bool(each.casts), each.rank),
            lambda each: bool(each.casts),
            lambda _: None,
        ]
        for trait in traits:
            for access in list(theirs):
                candidates = (each for each in mine if trait(each) == trait(access))
                if equal := next((each for each in candidates if self._are_alike(each.type, access.type)), None):
                    mine.remove(equal)
                    theirs.remove(access)
        return mine, theirs

    def _paired(self, host: Sequence[_Access], device: Sequence[_Access], is_fine: _Verdict) -> Iterator[Mismatch]:
        mine, theirs = self._left_over(host, device)
        for access in theirs:
            kind = self._device.shapes.kind(access.type)
            for other in sorted(mine, key=lambda each: self._host.shapes.kind(each.type) != kind):
                if is_fine(other, access) or (len(host) != len(device) and self._has_bytes(other, access)):
                    continue
                certainties = {use.is_certain for use in other.casts}
                uses = access.casts or [use for use in access.uses if use.is_certain in certainties]
                uses = uses or self._other_members(other, access)
                yield from (Mismatch(*self._differing_alternatives(other.type, access.type), use) for use in uses)
                if uses:
                    mine.remove(other)
                    break

    def _one_by_one(
        self, host: Sequence[_Access], device: Sequence[_Access], kernels: Mapping[str, str]
    ) -> Iterator[Mismatch]:
        """`get<real>(p) + get<wide>(p)` may have the same types in both passes, but in another order."""
        runs = _in_order(host, self._host.shapes, {})
        for key, theirs in _in_order(device, self._device.shapes, kernels).items():
            for one, other in zip(runs[key], theirs, strict=True) if len(runs[key]) == len(theirs) else ():
                # In the same code, a conversion may only have changed which side of an assignment comes first.
                mine, its = ([symbol for symbol, _ in each.uses[0].path] for each in (one, other))
                is_same_code = mine == [kernels.get(symbol, symbol) for symbol in its]
                for each in self._paired([one], [other], self._is_other_view):
                    if not is_same_code or self.spellings.of_written_casts(each.use.place):
                        yield each

    def _other_members(self, host: _Access, device: _Access) -> list[Use]:
        """The device's uses, if each side takes another member of a union. That needs no cast."""
        mine, theirs = (
            [use for use in access.uses if side.shapes.is_member_of_union(use.type, use.declared)]
            for side, access in ((self._host, host), (self._device, device))
        )
        return theirs if mine else []

    def _differing_alternatives(self, host: int, device: int) -> tuple[int, int]:
        mine, theirs = self._unequalled(host, device)
        return (
            self._host.shapes.whole_of((mine or self._host.shapes.types.alternatives(host))[0]),
            self._device.shapes.whole_of((theirs or self._device.shapes.types.alternatives(device))[0]),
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
        is_bits = is_bits and {mine.kind(host.type), theirs.kind(device.type)} != {"signed", "unsigned"}
        is_same_size = mine.types.size(host.type) == theirs.types.size(device.type)
        is_wrapper = mine.is_aggregate(host.type) != theirs.is_aggregate(device.type) and not (
            mine.is_aggregate(host.type) if host.casts else theirs.is_aggregate(device.type)
        )
        return (is_bits and is_same_size) or is_wrapper or self._is_run_of(host.type, device.type)

    def _is_other_way(self, host_words: Words, words: Words, host: _Access, device: _Access) -> bool:
        """Variants may go through memory in words or vectors of any size."""
        mine, theirs = self._host.shapes, self._device.shapes
        are_integers = mine.is_integer(host.type) and theirs.is_integer(device.type)
        if are_integers and not self._has_bytes(host, device) and not self._have_one_scalar(host.type, device.type):
            is_for_own_number = any(map(self.spellings.of_line, words.accesses(device.uses)))
            return not is_for_own_number and not are_other_numbers(host_words, host.uses, words, device.uses)
        is_words = mine.is_integer(mine.element(host.type)) or theirs.is_integer(theirs.element(device.type))
        is_part = mine.is_aggregate(host.type) != theirs.is_aggregate(device.type)
        has_pointer = "pointer" in (mine.kind(host.type), theirs.kind(device.type))
        return is_words or is_part or has_pointer or self._have_one_scalar(host.type, device.type)

    # By mention

    def _are_other_numbers(self, host: int, device: int) -> bool:
        return self._differ(host, device) and not self._is_run_of(host, device)

    def _by_mention(self, access: _Access, is_paired: bool, lines: Lines) -> Iterator[Mismatch]:
        shapes, types = self._device.shapes, self._device.shapes.types
        is_paired = is_paired and not shapes.is_some_scalar(access.type)
        # Where both passes have the cast, a difference goes unseen only in a sign that IR leaves out, in a type that
        # one side takes for bytes, or in a type that is in doubt.
        is_in_doubt = len(types.alternatives(access.type)) > 1
        if is_paired and not is_in_doubt and not shapes.is_integer(access.type):
            return
        hides_sign = types.definition(access.type).kind == INTEGER
        for use in access.uses:
            for name, host, device in self._suspects(use, lines):
                sizes = {self._host.shapes.types.size(host), shapes.types.size(device)}
                is_unseen = (host != VOID and 1 in sizes) or (len(sizes) == 1 and hides_sign)
                if not is_paired or is_unseen or (is_in_doubt and host != VOID):
                    yield Mismatch(host, device, use, name)

    def _suspects(self, use: Use, lines: Lines) -> list[Suspect]:
        shapes = self._device.shapes
        scalar = shapes.sole_scalar(use.type)
        if not use.is_cast:
            return self.spellings.of_idle_cast(use, lambda place: lines.uses_own_memory(place, scalar))
        # A number that was copied from the host's memory has been judged where it was copied.
        is_copy = use.is_staged and use.is_certain and not shapes.is_aggregate(use.type)
        if is_copy and any(lines.casts_to(place, scalar) for place in use.trail.places()):
            return []
        return self.spellings.of_cast(use)

    def _of_hosts_copies(
        self, on_host: Sequence[Use], on_device: Sequence[Use], kernels: Mapping[str, str], told: Collection[Place]
    ) -> Iterator[Mismatch]:
        """`memcpy(&record, bytes, 12)` may take the host's whole struct, and only the device's longer first array."""
        code = self._device.code
        copies = {(kernels.get(use.entry, use.entry), use.place, _bytes_copied(code, use)): use for use in on_device}
        for use in on_host:
            size = _bytes_copied(self._host.code, use)
            twin = copies.get((use.entry, use.place, size)) if use.is_copy and size > 0 else None
            if not twin or use.place in told:
                continue
            if use.is_of_rows:
                bounds = (
                    each for each in self._mentions.at(use.place, Reach.DECLARATIONS) if each.role is Role.INNER_BOUND
                )
                yield from (Mismatch(VOID, twin.type, twin, each.name) for each in bounds)
            elif self._host.shapes.is_aggregate(use.type) and not self._host.shapes.is_or_wraps_array(use.type):
                struct = self._host.shapes.types.definition(use.type)
                others = namesakes(struct, self._device.shapes.types, self._device.named)
                if others and all(self._differ(use.type, other) for other in others):
                    yield Mismatch(use.type, others[0], twin._replace(is_copy=True))

    def _of_hosts_casts(self, on_host: Sequence[Use], lines: Lines, kernels: Mapping[str, str]) -> Iterator[Mismatch]:
        """`*(count *)&bits` leaves nothing in the device's code if a `count` is the type of `bits` there."""
        entries = {mine: theirs for theirs, mine in kernels.items()}
        for use in on_host:
            shapes = self._host.shapes
            is_of_bits = shapes.is_words(use.type) or shapes.is_floating(use.declared)
            is_idle_on_device = (
                lines.has(use.place) and not lines.has_cast(use.place) and not lines.uses_copy(use.place)
            )
            is_on_device = use.entry in entries or use.entry in self._device.code.functions
            if use.is_staged and use.is_cast and is_of_bits and is_idle_on_device and is_on_device:
                for name, host, device in self.spellings.of_hosts_cast(use):
                    if shapes.is_floating(use.declared) and not self._have_one_scalar(use.declared, device):
                        # `real own[4]` looks like a copy where `real` is the host's number. The device converts them.
                        continue
                    idle = use._replace(entry=entries.get(use.entry, use.entry), type=device, declared=VOID, copied=())
                    # The link looks for the device's operations.
                    positions = lines.on_own_memory(use.place, self._device.shapes.sole_scalar(device))
                    paths: list[Path] = [(position,) for position in positions]
                    for path in paths or [use.path]:
                        yield Mismatch(host, device, idle._replace(path=path), name)


def _bytes_copied(code: Code, use: Use) -> int:
    """UNKNOWN unless the use is a copy of a constant length."""
    symbol, position = use.path[-1]
    operation = code.functions[symbol].operations[position]
    return operation.amount if operation.kind is Kind.TRANSFER else UNKNOWN


def _without_numbers(name: str) -> str:
    return re.sub(r"-?\b\d\w*", "", name)


def _unseen_calls(code: Code) -> set[tuple[Place, str]]:
    """Where the code names functions that it does not define."""
    operations = (operation for function in code.functions.values() for operation in function.operations)
    named = ((each.place, symbol) for each in operations for symbol in symbols_in(each.operands))
    return {each for each in named if each[1] not in code.functions and each[1] not in code.variables}


def _signs(side: Side, other_lines: Collection[Place]) -> set[str]:
    """Where IR hides them: those of all calls, and of the loads on lines that the other pass lacks."""
    operations = (operation for function in side.code.functions.values() for operation in function.operations)
    alone = (each for each in operations if each.kind is Kind.CALL or each.place not in other_lines)
    return {side.shapes.kind(each.part) for each in alone if each.kind in (Kind.LOAD, Kind.CALL) and each.part}


def _types_by_place(code: Code) -> dict[Place, list[int]]:
    """Each once."""
    found: dict[Place, dict[int, None]] = defaultdict(dict)
    for function in code.functions.values():
        for operation in function.operations:
            of_place = found[operation.place]
            if operation.kind in _TYPED and operation.type != VOID:
                of_place[operation.type] = None
    return {place: list(types) for place, types in found.items()}


def _by_place(code: Code, uses: Iterable[Use], depth: int = 2) -> dict[_Lines, list[_Access]]:
    """By the line of the operation and that of the call of its function; with a depth of 0, by those of all calls."""
    accesses: dict[_Lines, dict[Hashable, _Access]] = defaultdict(dict)
    ranks = cache(lambda symbol: _ranks(code.functions[symbol]))
    for use in uses:
        places = tuple(code.functions[symbol].operations[position].place for symbol, position in use.path[-depth:])
        access = _Access(use.type, [], ranks(use.path[-1][0])[use.path[-1][1]])
        accesses[places, use.is_certain].setdefault((use.path[-depth:], use.type), access).uses.append(use)
    return {places: list(found.values()) for places, found in accesses.items()}


def _starts(lines: _Lines) -> list[_Lines]:
    """The lines of the outermost call, then of the two outermost, and so on."""
    return [(lines[0][:count], lines[1]) for count in range(1, len(lines[0]) + 1)]


def _by_fork(
    by_place: Mapping[_Lines, list[_Access]], of_other_pass: Collection[_Lines]
) -> dict[_Lines | None, dict[_Lines, list[_Access]]]:
    """Those that the other pass lacks, by the last call on their way that it has too."""
    shared = {start for lines in of_other_pass for start in _starts(lines)}
    found: dict[_Lines | None, dict[_Lines, list[_Access]]] = defaultdict(dict)
    for lines, accesses in by_place.items():
        if lines not in of_other_pass:
            found[next((start for start in reversed(_starts(lines)) if start in shared), None)][lines] = accesses
    return found


def _in_order(accesses: Iterable[_Access], shapes: Shapes, kernels: Mapping[str, str]) -> dict[Hashable, list[_Access]]:
    """The typed ones as the code has them, by kind and by where their calls start. Those of copies stand apart."""
    found: dict[Hashable, list[_Access]] = defaultdict(list)
    for access in sorted(accesses, key=lambda each: [position for _, position in each.uses[0].path]):
        start = access.uses[0].path[0][0]
        kind = access.rank[0] if access.rank else None
        if not shapes.is_bytes(access.type) and kind is not Kind.INDEX:
            found[kernels.get(start, start), kind, access.uses[0].is_staged].append(access)
    return found


def _ranks(function: Procedure) -> list[tuple[Kind, int]]:
    counters: dict[tuple[Place, Kind], Iterator[int]] = defaultdict(count)
    return [(each.kind, next(counters[each.place, each.kind])) for each in function.operations]


def _by_origin(
    by_place: Mapping[_Lines, list[_Access]], of_other_pass: Collection[Hashable], kernels: Mapping[str, str]
) -> dict[Hashable, list[_Access]]:
    """The accesses on lines that the other pass lacks, by kernel and variable. Those of one type become one."""
    found: dict[Hashable, dict[int, _Access]] = defaultdict(dict)
    alone = (access for place, accesses in by_place.items() if place not in of_other_pass for access in accesses)
    for use in (use for access in alone for use in access.uses):
        entry = kernels.get(use.entry, use.entry)
        origin = entry if use.is_certain else unmangled_name(entry), use.trail.origin
        found[origin].setdefault(use.type, _Access(use.type, [])).uses.append(use)
    return {origin: list(by_type.values()) for origin, by_type in found.items()}
