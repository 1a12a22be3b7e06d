"""Untyped memory of the device's own that holds several types.

    char *room = malloc(64);
    ((real *)room)[1] = 2;
    for (int i = 0; i < 8; i++) from_host[i] = ((double *)room)[i];

The loop only moves the buffer's bytes, so a `real` crosses. But a buffer may also have a part for each type, or hold
them in turn. Then each is written and read, and what goes to the host has been computed there.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from omppd.abi.flow.graph import OWN, Address, Graph, Mark, Memory, State, Trail
from omppd.abi.flow.operations import PIECE, Kind, Operation, Path
from omppd.abi.flow.shapes import Shapes
from omppd.abi.flow.uses import Execution, HostMemory
from omppd.abi.types import VOID


class Scratch:
    def __init__(
        self, graph: Graph, shapes: Shapes, hosts: HostMemory, has_other_type: Callable[[Operation], bool]
    ) -> None:
        self._graph = graph
        self._shapes = shapes
        self._hosts = hosts
        self._has_other_type = has_other_type
        self._accesses: dict[Address, dict[Path, Execution]] = defaultdict(dict)
        self._typed: dict[Memory, dict[tuple[int, Path], Execution]] = defaultdict(dict)  # with their offsets
        self._followed: set[tuple[Address, Path]] = set()

    def note_access(self, site: Execution, own: Address) -> None:
        operation, is_bytes = site.operation, self._shapes.is_bytes
        is_clearing = operation.kind is Kind.STORE and operation.amount == 0
        says_nothing = operation.kind is Kind.INDEX or is_clearing or self._shapes.is_one_byte(operation.type)
        if is_bytes(own.type) and not says_nothing:
            self._accesses[Address(own.memory, own.type, own.offset)][site.path] = site
        elif not says_nothing and operation.kind in (Kind.LOAD, Kind.STORE):
            self._typed[own.memory][own.offset, site.path] = site

    def follow_copies(self) -> bool:
        """Once all else has settled. False if there are no more."""
        before = len(self._followed)
        for buffer, accesses in self._accesses.items():
            for site in self._steps_of_copies(buffer, list(accesses.values())):
                if (buffer, site.path) not in self._followed:
                    self._followed.add((buffer, site.path))
                    self._follow(site, buffer)
        return len(self._followed) > before

    def _steps_of_copies(self, buffer: Address, sites: Sequence[Execution]) -> list[Execution]:
        """The loads and stores of floating numbers that may stand for another type's bytes."""
        structs = [site.operation.type for site in sites if site.operation.kind is Kind.MEMBER]
        members = self._members(buffer, structs)
        if all(map(self._shapes.is_struct_of_floats, structs)) and len(set(map(self._shapes.sole_scalar, structs))) > 1:
            # They are as good as arrays of their numbers.
            sites, members = [*(site for site in sites if site.operation.kind is not Kind.MEMBER), *members], []
        read = {self._what(site) for site in sites if site.operation.kind is not Kind.STORE}
        written = {self._what(site) for site in sites if site.operation.kind is not Kind.LOAD}
        if len(read | written) < 2:
            return self._flat_over_structs(sites, members)
        # What one pass converts is a value in the other too.
        floating = [site for site in sites if self._shapes.is_floating(site.operation.type)]
        if any(self._what(site) in read ^ written and not self._is_piece(site, structs) for site in floating):
            floating += [site for site in members if self._shapes.is_floating(site.operation.type)]
        numbers = [site for site in floating if not self._has_other_type(site.operation)]
        stores = [site for site in numbers if site.operation.kind is Kind.STORE]
        loads = [site for site in numbers if site.operation.kind is Kind.LOAD]
        if read != written:
            return stores + loads
        computed = {self._what(site) for site in sites if _is_computed(site)}
        return [site for site in loads if self._what(site) not in computed]

    def _flat_over_structs(self, sites: Sequence[Execution], members: Sequence[Execution]) -> list[Execution]:
        """Numbers that are written in one run and read as members, or the other way, need structs of one size."""
        kinds = {site.operation.kind for site in members}
        if len(kinds) != 1 or any(site.operation.kind is Kind.TRANSFER for site in sites):
            return []
        other_way = {Kind.LOAD, Kind.STORE} - kinds
        flat = (site for site in sites if site.operation.kind in other_way and site.operation.amount != PIECE)
        floating = (site for site in flat if self._shapes.is_floating(site.operation.type))
        return [site for site in floating if not self._has_other_type(site.operation)]

    def _members(self, buffer: Address, structs: Sequence[int]) -> list[Execution]:
        """The loads and stores within the structs that lie over a buffer."""
        size = max(map(self._shapes.types.size, structs), default=0)
        typed = self._typed[buffer.memory].items() if structs else ()
        return [site for (offset, _), site in typed if 0 <= offset - buffer.offset < size]

    def _is_piece(self, site: Execution, structs: Sequence[int]) -> bool:
        """A struct is passed and returned in registers, with no step to its members."""
        number = self._shapes.element(site.operation.type)
        return any(self._shapes.holds(struct, number) for struct in structs)

    def _what(self, site: Execution) -> object:
        """The size of its numbers. An integer may stand for a floating number, as in an atomic update."""
        scalar = self._shapes.sole_scalar(site.operation.type)
        return scalar[1] if isinstance(scalar, tuple) else scalar

    def _follow(self, site: Execution, buffer: Address) -> None:
        if given := self._hosts.given_away.get(buffer.memory):
            # Only the link sees all that is done with it.
            self._hosts.add_view(site, buffer, VOID, Address(self._hosts.elsewhere), given)
        elif site.operation.kind is Kind.STORE:
            self._graph.watch(site.operands[1], partial(self._receive, site, buffer))
        else:
            bits = buffer._replace(state=State.DATA, loaded_as=site.operation.type, mark=Mark.OVERLAID)
            self._hosts.give(site, bits, OWN)

    def _receive(self, site: Execution, buffer: Address, held: Address, trail: Trail) -> None:
        if _is_hosts_value(held):
            self._hosts.add_view(site, buffer, site.operation.type, Address(held.memory), trail)


def _is_computed(site: Execution) -> bool:
    return site.operation.kind is Kind.STORE and not any(map(_is_hosts_value, site.operands[1].holds))


def _is_hosts_value(held: Address) -> bool:
    """An argument that a kernel gets by value looks like an address."""
    return held.memory.is_hosts and held.state in (State.DATA, State.EXACT)
