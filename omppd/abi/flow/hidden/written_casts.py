"""Casts that only the source shows, as in `memset((real *)pool, 0, n * sizeof(real))`.

Each cast on the lines that the host's address passes is taken for a cast of it, unless its operand is other memory.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from omppd.abi.flow.graph import Address, Trail
from omppd.abi.flow.mentions import Mention, Side, Spellings, Suspect
from omppd.abi.flow.operations import Kind, is_of_variable
from omppd.abi.flow.pairing import Mismatch
from omppd.abi.flow.solver import Solver
from omppd.abi.flow.uses import Use
from omppd.support.diagnostics import Place

_Held = dict[Address, Trail]
_BUFFERS = ("void", "array")


class WrittenCasts:
    def __init__(self, device: Side, spellings: Spellings, solver: Solver) -> None:
        self._shapes = device.shapes
        self._named = device.named
        self._functions = device.code.functions
        self._spellings = spellings
        self._solver = solver
        # The values on each line, by function.
        self._lines: dict[Place, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        self._types: dict[Place, set[tuple[str, int]]] = defaultdict(set)  # each with the function that uses it
        for symbol, function in device.code.functions.items():
            for operation in function.operations:
                self._lines[operation.place][symbol].update((operation.target, *operation.operands))
                self._types[operation.place].add((symbol, operation.type))

    def mismatches(self, uses: Sequence[Use], known: Sequence[Mismatch]) -> Iterator[Mismatch]:
        """`known` are those that the compiler's types have shown."""
        told = {(each.use.entry, each.use.trail.origin) for each in known if each.use.is_certain}
        explained = {(each.use.trail.origin, place) for each in known for place in each.use.trail.places()}
        typed: dict[Place, set[int]] = defaultdict(set)
        for use in (use for use in uses if use.is_cast and not self._is_untyped(use)):
            for place in use.trail.places():
                typed[place].add(use.type)
        for use in uses:
            origin = use.trail.origin
            if use.is_staged or (use.entry, origin) in told or not (use.is_certain or self._is_untyped(use)):
                continue
            for place in use.trail.places():
                for cast, suspect in self._spellings.of_written_casts(place):
                    is_decided = (origin, place) in explained or self._is_shown(cast, suspect, typed[place])
                    is_decided = is_decided or self._is_in_other_function(use, suspect, place)
                    if not is_decided and self._may_be_of(use, cast.operand, place):
                        yield Mismatch(suspect.host, suspect.device, use, suspect.name)

    def _is_shown(self, cast: Mention, suspect: Suspect, shown: Collection[int]) -> bool:
        """The name may stand for another type here, as in `n::cell` or `box<real>`, and then the compiler's decides.

        But the compiler may show only a part of the class: a later base, a bit-field's word, or what `->*` takes.
        """
        types = self._shapes.types
        names = {types.definition(each).name.partition("<")[0] for type_ in shown for each in types.alternatives(type_)}
        template = re.fullmatch(r"[\w: ]*?(\w+) <[^<>]*>(?: const)?", cast.type_)
        if template and any(map(self._shapes.is_aggregate, self._named(template[1]))):
            return template[1] in names
        if re.search(r"[<(:]", cast.type_):
            return bool(shown)
        return self._shapes.is_aggregate(suspect.device) and types.definition(suspect.device).name in names

    def _is_in_other_function(self, use: Use, suspect: Suspect, place: Place) -> bool:
        """A macro may define several functions on one line. The compiler shows which of them has the cast's type."""
        users = {symbol for symbol, type_ in self._types[place] if self._shapes.is_same(type_, suspect.device)}
        own = {symbol for symbol, _ in use.path}
        symbol, position = use.path[-1]
        # GCC counts a step to an element in bytes. Any other untyped use may hide the cast.
        hides_type = self._is_untyped(use) and self._functions[symbol].operations[position].kind is not Kind.SHIFT
        return bool(users) and not own.isdisjoint(self._lines[place]) and users.isdisjoint(own) and not hides_type

    def _is_untyped(self, use: Use) -> bool:
        return self._shapes.is_bytes(use.type)

    def _may_be_of(self, use: Use, operand: str, place: Place) -> bool:
        if use.is_certain and operand == use.trail.origin.name:
            return True
        named = self._values(use, operand, place)
        if any(address.memory.is_hosts and trail.origin == use.trail.origin for address, trail in named.items()):
            return True
        if not self._is_untyped(use):
            return False
        # The operand is other memory, a struct of the device's own, or a name that the compiler has not kept.
        within = self._reached(address for address in named if not address.memory.is_hosts)
        if named and not any(address.memory.is_hosts for address in within):
            return False
        own = list(self._own_memory(use, place))
        if not named:
            return not any(self._shapes.kind(address.type) in _BUFFERS for address in own)
        buffers = {address.memory for address in own if self._shapes.kind(address.type) in _BUFFERS}
        return buffers.isdisjoint(address.memory for address in within)

    def _values(self, use: Use, name: str, place: Place) -> _Held:
        """What a variable may point to."""
        found: _Held = {}
        for symbol in self._lines[place]:
            nodes = (node for value, node in self._solver.values_for(use, symbol) if is_of_variable(value, name))
            for address, trail in [held for node in nodes for held in node.holds.items()]:
                is_holder = not address.memory.is_hosts and self._shapes.kind(address.type) == "pointer"
                found |= self._solver.stored_at(address) if is_holder else {address: trail}
        return found

    def _reached(self, addresses: Iterable[Address]) -> set[Address]:
        pending = list(addresses)
        found = set(pending)
        while pending:
            address = pending.pop()
            if address.is_pointer and not address.memory.is_hosts:
                new = {each for each in self._solver.stored_within(address) if each.is_pointer} - found
                found |= new
                pending += new
        return found

    def _own_memory(self, use: Use, place: Place) -> Iterator[Address]:
        """That of the device's which the line has to do with."""
        for symbol, values in self._lines[place].items():
            nodes = (node for value, node in self._solver.values_for(use, symbol) if value in values)
            for address in (address for node in nodes for address in node.holds):
                if address.is_pointer and not address.memory.is_hosts and not address.memory.function:
                    yield address
