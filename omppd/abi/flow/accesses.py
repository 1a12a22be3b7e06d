"""What each operation on memory does to the graph, and the uses of the host's memory among them.

A part of the device's memory that is a byte-for-byte copy of the host's, or that is copied there, counts as the host's:
the graph keeps a *view* of it, and whatever uses the part uses the view too.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from omppd.abi.flow.graph import Address, Graph, Memory, Node, State, Trail, Watcher
from omppd.abi.flow.operations import Operation, Path
from omppd.abi.flow.shapes import Shapes
from omppd.abi.types import UNKNOWN, VOID
from omppd.support.diagnostics import Place

# A cast of a member's address to its own struct could move an offset on without end.
_FARTHEST_CAST = 256
_ADDRESS_SIZE = 8


class Site(NamedTuple):
    """An operation, in one copy of its function."""

    operation: Operation
    target: Node
    operands: list[Node]
    path: Path
    entry: str  # the kernel or other function from which it was reached

    @property
    def place(self) -> Place:
        return self.operation.place


class Use(NamedTuple):
    path: Path
    entry: str
    type: int
    is_cast: bool  # whether the memory is declared with another type, or with none
    is_staged: bool  # whether it is the device's copy of the host's memory
    is_certain: bool  # or whether it depends on what another unit does
    trail: Trail
    place: Place


class Accesses:
    def __init__(self, graph: Graph, shapes: Shapes, escapes: Callable[[Address, Trail], None]) -> None:
        """`escapes` is told of each address that is stored where another unit may find it."""
        self._graph = graph
        self._shapes = shapes
        self._types = shapes.types
        self._escapes = escapes
        self.host = Memory(is_hosts=True)
        self.elsewhere = Memory(is_hosts=True)  # what another unit gives, which may be the host's
        self.uses: dict[object, Use] = {}
        self.numbers: list[tuple[Site, Node, Address, Trail]] = []  # that wait for `pass_numbers`
        self._loaded: dict[tuple[Node, int], Node] = {}  # what a load finds in memory that is declared alike
        self._copies: set[tuple[Address, Address, int]] = set()

    def each_place(self, pointer: Node, watcher: Watcher) -> None:
        """Tell it of all memory that a value points to, with the host's of which that is a copy."""

        def resolve(address: Address, trail: Trail) -> None:
            if address.memory.is_hosts:
                watcher(address if address.is_pointer else Address(address.memory), trail)
            elif address.is_pointer and not address.memory.function:
                watcher(address, trail)
                self._graph.watch(self._graph.view_at(address), watcher)

        self._graph.watch(pointer, resolve)

    def note_use(self, site: Site, type_: int, address: Address, trail: Trail) -> None:
        if not address.memory.is_hosts or type_ == VOID:
            return
        is_cast = not self._shapes.is_declared(type_, address.type)
        traits = (is_cast, address.state is State.STAGED, address.memory is self.host)
        if (key := (site.path, site.entry, type_, traits)) not in self.uses:
            self.uses[key] = Use(site.path, site.entry, type_, *traits, trail.through(site.place), site.place)

    def give(self, site: Site, address: Address, trail: Trail) -> None:
        if site.operation.target:
            self._graph.add(site.target, address, trail.through(site.place))

    # Addresses

    def compute(self, site: Site, operand: Node, address: Address, trail: Trail) -> None:
        if address.memory.is_hosts:
            self.numbers.append((site, operand, address, trail))
        elif address.is_pointer:
            self.give(site, address._replace(state=State.LOOSE), trail)

    def pass_numbers(self) -> None:
        """The host's integer may be an address. Beside one of the device's own it is an offset, so those go first."""
        numbers, self.numbers = self.numbers, []
        for site, operand, address, trail in numbers:
            others = (held for node in site.operands if node is not operand for held in node.holds)
            if not any(held.is_pointer and not held.memory.is_hosts for held in others):
                self.give(site, Address(address.memory, state=State.NUMBER), trail)

    def shift(self, site: Site, address: Address, trail: Trail) -> None:
        amount = site.operation.amount
        part = self._shapes.part_at(address.type, amount) if amount >= 0 and address.state is not State.LOOSE else None
        if not address.is_pointer:
            self.give(site, address, trail)
        elif address.memory.is_hosts:
            # Whole elements may be skipped by bytes, as a row of a matrix with a pitch is.
            element = self._shapes.element(address.type)
            moved = VOID if self._shapes.is_aggregate(element) else element
            self.give(site, address._replace(type=part[0] if part else moved), trail)
        elif part and part[1]:
            self.give(site, address._replace(type=part[0], offset=address.offset + part[1]), trail)
            view = self._graph.view_at(address)
            self._graph.watch(view, partial(self.shift, site))
        else:
            is_exact = part and not self._shapes.is_bytes(address.type)
            self.give(site, address if is_exact else address._replace(state=State.LOOSE), trail)

    def index(self, site: Site, address: Address, trail: Trail) -> None:
        type_ = site.operation.type
        self.note_use(site, type_, address, trail)
        is_own_struct = not address.memory.is_hosts and self._shapes.is_aggregate(address.type)
        if is_own_struct and self._shapes.kind(type_) == "pointer":
            # A struct that is read as an array of pointers.
            address = address._replace(state=State.LOOSE)
        self.give(site, address, trail)

    def member(self, site: Site, address: Address, trail: Trail) -> None:
        operation = site.operation
        self.note_use(site, operation.type, address, trail)
        part = address._replace(type=operation.part)
        if address.memory.is_hosts or address.state is State.LOOSE:
            self.give(site, part, trail)
        elif operation.amount == UNKNOWN or (
            address.offset > _FARTHEST_CAST and not self._shapes.is_declared(operation.type, address.type)
        ):
            self.give(site, part._replace(state=State.LOOSE), trail)
        else:
            self.give(site, part._replace(offset=address.offset + operation.amount), trail)

    # Contents

    def load(self, site: Site, address: Address, trail: Trail) -> None:
        shapes, type_ = self._shapes, site.operation.type
        is_pointer = shapes.kind(type_) == "pointer"
        self.note_use(site, type_, address, trail)
        if address.memory.is_hosts:
            if is_pointer:
                self.give(site, Address(address.memory, shapes.pointee(address.type)), trail)
            if not is_pointer or not shapes.is_declared(type_, address.type):
                self.give(site, Address(address.memory, address.type, state=State.DATA), trail)
            return
        if self._is_raw(type_, address):
            self.give(site, address._replace(state=State.DATA), trail)

        def loaded(held: Address, held_trail: Trail) -> None:
            if held.memory is not self._graph.initial:
                self.give(site, held, held_trail)
            elif is_pointer:
                self.give(site, Address(self.host, shapes.pointee(address.type)), held_trail)

        pointee = shapes.pointee(address.type)
        if (site.target, pointee) not in self._loaded:
            self._loaded[site.target, pointee] = Node()
            self._graph.watch(self._loaded[site.target, pointee], loaded)
        self._graph.read(address, self._loaded[site.target, pointee])

    def _is_raw(self, type_: int, own: Address) -> bool:
        """Whether a load or store moves a piece of a variable's representation, rather than a value."""
        shapes = self._shapes
        if shapes.is_bytes(type_):
            return True
        if shapes.is_bytes(own.type):
            return shapes.is_integer(type_)
        return shapes.kind(own.type) == "struct" or not shapes.is_declared(type_, own.type)

    def _moves_bytes(self, type_: int, target: Address, source: Address) -> bool:
        """Whether storing what was just loaded may be one step of a copy, as a loop over bytes or words is."""
        shapes = self._shapes
        if target.memory.is_hosts:
            is_piece = not shapes.is_bytes(source.type) and not shapes.is_declared(type_, source.type)
            return is_piece or shapes.is_bytes(type_)
        return self._is_raw(type_, target) or (source.memory.is_hosts and shapes.kind(target.type) == "array")

    def store(self, site: Site, address: Address, trail: Trail) -> None:
        type_, value = site.operation.type, site.operands[1]
        self.note_use(site, type_, address, trail)
        if address.state is State.STAGED:
            return

        def stored(held: Address, held_trail: Trail) -> None:
            if held.state is State.DATA:
                source = held._replace(state=State.EXACT)
                if self._moves_bytes(type_, address, source):
                    size = self._types.size(type_) if self._shapes.kind(type_) == "array" else UNKNOWN
                    self._copy(site, address, trail, source, held_trail, size)
            elif address.memory.is_hosts and held.memory.is_lasting and self._types.size(type_) >= _ADDRESS_SIZE:
                self.share(site, held, Address(address.memory), trail)
            elif address.memory is self.elsewhere:
                self._escapes(held, held_trail)
            if not address.memory.is_hosts and (held.memory.is_hosts or held.is_pointer):
                self._graph.add(self._graph.cell_at(address), held, held_trail.through(site.place))

        self._graph.watch(value, stored)

    def transfer(self, site: Site, target: Address, target_trail: Trail) -> None:
        operation = site.operation
        self.note_use(site, operation.type, target, target_trail)

        def from_source(source: Address, source_trail: Trail) -> None:
            self.note_use(site, operation.type, source, source_trail)
            self._copy(site, target, target_trail, source, source_trail, operation.amount)

        self.each_place(site.operands[1], from_source)

    def _copy(
        self, site: Site, target: Address, target_trail: Trail, source: Address, source_trail: Trail, size: int
    ) -> None:
        target, source = (end._replace(type=self._shapes.first_part_of(end.type, size)) for end in (target, source))
        if not target.memory.is_hosts and source.memory.is_hosts:
            self.share(site, target, source, source_trail)
        elif target.memory.is_hosts and not source.memory.is_hosts:
            if target.state is not State.STAGED:
                self.share(site, source, target, target_trail)
        elif not target.memory.is_hosts and (target, source, size) not in self._copies:
            self._copies.add((target, source, size))
            self._graph.copy_memory(target, source, size, site.place)

    def share(self, site: Site, own: Address, host: Address, trail: Trail) -> None:
        """From here on, whatever uses this part of the device's memory uses the host's."""
        shapes = self._shapes
        # An array of what the host's memory holds may have any length.
        is_same = not shapes.is_bytes(own.type) and shapes.is_declared(shapes.element(own.type), host.type)
        if not shapes.is_bytes(own.type):
            self.note_use(site, shapes.element(own.type) if is_same else own.type, host, trail)
        shared = Address(host.memory, own.type if is_same else host.type, state=State.STAGED)
        self._graph.add(self._graph.view_at(own), shared, trail.through(site.place))
