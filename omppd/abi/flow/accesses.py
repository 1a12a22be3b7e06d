"""What each operation on memory does to the graph, and the uses of the host's memory among them.

A part of the device's memory that is a byte-for-byte copy of the host's, or that is copied there, counts as the host's:
the graph keeps a *view* of it, and whatever uses the part uses the view too.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from omppd.abi.flow.graph import OWN, Address, Graph, Memory, Node, State, Trail, Watcher
from omppd.abi.flow.operations import Kind, Operation, Path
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
    declared: int  # the type of the memory
    is_cast: bool  # whether that is another type, or none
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
        self._loaded: dict[tuple[Node, int, bool], Node] = {}  # what a load finds in memory that is declared alike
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
        key = (site.path, site.entry, type_, self._shapes.is_bytes(address.type), traits)
        if key not in self.uses:
            trail = trail.through(site.place)
            self.uses[key] = Use(site.path, site.entry, type_, address.type, *traits, trail, site.place)

    def _note_access(self, site: Site, address: Address, trail: Trail) -> None:
        """Of a load, a store or a step to a part, through the operation's type."""
        type_ = site.operation.type
        if address.memory.is_hosts:
            self.note_use(site, type_, address, trail)
        elif self._is_pun(type_, address):
            whole = self._shapes.is_aggregate(type_) and self._shapes.is_aggregate(address.type)
            contents = address._replace(state=State.LOOSE) if whole else address
            self._each_hosts_value(contents, partial(self._note_reinterpretation, site, address.type, type_))
            if site.operation.kind in (Kind.STORE, Kind.MEMBER):
                self._keep_bits_of(address._replace(type=type_), address)

    # Bits that cross as values

    def _is_pun(self, type_: int, own: Address) -> bool:
        """Whether a variable that holds one kind of number is used as something else, as in `*(real *)&bits`."""
        shapes = self._shapes
        if shapes.is_bytes(type_) or shapes.is_bytes(own.type) or shapes.is_declared(type_, own.type):
            return False
        if "opaque" in (shapes.kind(type_), shapes.kind(own.type)) or shapes.kind(type_) == "pointer":
            return False
        if shapes.is_aggregate(own.type):
            # A base may be cast to its derived class, and a calling convention moves a struct in integers.
            is_related = own.state is State.LOOSE or shapes.is_declared(own.type, type_) or shapes.is_integer(type_)
            return not is_related and shapes.sole_scalar(own.type) is not None
        return True

    def _each_hosts_value(self, own: Address, watcher: Watcher) -> None:
        """Tell it of each value from the host that is assigned to this memory of the device's."""

        def if_from_host(held: Address, trail: Trail) -> None:
            if held.memory.is_hosts and held.state is State.DATA:
                watcher(held, trail)

        contents = Node()
        self._graph.watch(contents, if_from_host)
        self._graph.read(own, contents)

    def _note_reinterpretation(self, site: Site, stored_as: int, read_as: int, value: Address, trail: Trail) -> None:
        """The host's value was stored as one type, and is read as another."""
        shapes = self._shapes
        written = value.type if shapes.is_floating(value.type) else stored_as
        is_cast = shapes.reinterprets(written, read_as)
        if is_cast or not shapes.is_floating(written) or not shapes.is_words(read_as):
            declared = VOID if is_cast else read_as
            self.note_use(site, read_as, Address(value.memory, declared, state=State.STAGED), trail)

    def _keep_bits_of(self, source: Address, holder: Address) -> None:
        """Integers that are loaded from the holder will be known as the source's bits, in case they go to the host."""
        if self._shapes.is_words(holder.type) and not self._shapes.is_bytes(holder.type):
            self._graph.add(self._graph.cell_at(holder), source._replace(state=State.DATA), OWN)

    def _copy_to_other_type(self, site: Site, target: Address, source: Address) -> None:
        """What a copy between two variables of the device's does with the host's bits, besides moving them."""
        shapes = self._shapes
        if shapes.is_bytes(source.type) or "opaque" in (shapes.kind(target.type), shapes.kind(source.type)):
            return
        is_whole = shapes.is_aggregate(source.type)
        contents = source._replace(state=State.LOOSE) if is_whole else source
        if not shapes.is_bytes(target.type):
            if not shapes.are_unrelated(target.type, source.type):
                return
            self._each_hosts_value(contents, partial(self._note_reinterpretation, site, source.type, target.type))
            self._keep_bits_of(source, target)
        elif not is_whole:
            self._each_hosts_value(contents, partial(self.share, site, target))
        # The target may be copied on to the host.
        self._graph.watch(self._graph.view_at(target), partial(self.share, site, source))

    def give(self, site: Site, address: Address, trail: Trail) -> None:
        if site.operation.target:
            self._graph.add(site.target, address, trail.through(site.place))

    # Addresses

    def compute(self, site: Site, operand: Node, address: Address, trail: Trail) -> None:
        if address.memory.is_hosts:
            self.numbers.append((site, operand, address, trail))
        elif address.is_pointer:
            self.give(site, address._replace(state=State.LOOSE), trail)
        elif site.operation.kind is Kind.REARRANGE and len(site.operands) == 1:
            # A conversion keeps the bits of the device's variable, on their way to the host.
            self.give(site, address, trail)

    def pass_numbers(self) -> None:
        """The host's integer may be an address. Beside one of the device's own it is an offset, so those go first.

        Beside what another unit gives, the link decides.
        """
        numbers, self.numbers = self.numbers, []
        for site, operand, address, trail in numbers:
            others = (held for node in site.operands if node is not operand for held in node.holds)
            if any(held.is_pointer and held.memory not in (self.host, address.memory) for held in others):
                continue
            if site.operation.kind is Kind.COMPUTE or address.state is State.NUMBER:
                self.give(site, Address(address.memory, state=State.NUMBER), trail)
            else:
                is_of_float = address.state is State.DATA and self._shapes.is_floating(address.type)
                self.give(site, Address(address.memory, address.type if is_of_float else VOID, state=State.DATA), trail)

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
        elif address.memory.is_pointer_array:
            self.give(site, _in_pointer_array(address, amount), trail)
        elif part and part[1]:
            self.give(site, address._replace(type=part[0], offset=address.offset + part[1]), trail)
            view = self._graph.view_at(address)
            self._graph.watch(view, partial(self.shift, site))
        else:
            is_exact = part and not self._shapes.is_bytes(address.type)
            self.give(site, address if is_exact else address._replace(state=State.LOOSE), trail)

    def index(self, site: Site, address: Address, trail: Trail) -> None:
        type_ = site.operation.type
        self._note_access(site, address, trail)
        is_own_struct = not address.memory.is_hosts and self._shapes.is_aggregate(address.type)
        if address.memory.is_pointer_array:
            address = _in_pointer_array(address, site.operation.amount)
        elif is_own_struct and self._shapes.kind(type_) == "pointer":
            # A struct that is read as an array of pointers.
            address = address._replace(state=State.LOOSE)
        self.give(site, address, trail)

    def member(self, site: Site, address: Address, trail: Trail) -> None:
        operation = site.operation
        self._note_access(site, address, trail)
        # Whatever lies in a union of the device's is known as the union, since any other member may read it.
        is_in_union = not address.memory.is_hosts and self._shapes.is_users_union(address.type)
        part = address if is_in_union else address._replace(type=operation.part)
        if address.memory.is_hosts or address.state is State.LOOSE:
            self.give(site, part, trail)
        elif operation.amount == UNKNOWN or address.memory.is_pointer_array or self._is_far_cast(operation, address):
            self.give(site, part._replace(state=State.LOOSE), trail)
        else:
            self.give(site, part._replace(offset=address.offset + operation.amount), trail)

    def _is_far_cast(self, operation: Operation, address: Address) -> bool:
        is_cast = not self._shapes.is_declared(operation.type, address.type)
        return address.offset > _FARTHEST_CAST and (is_cast or self._shapes.is_users_union(address.type))

    # Contents

    def load(self, site: Site, address: Address, trail: Trail) -> None:
        self._note_access(site, address, trail)
        if address.memory.is_hosts:
            self._load_hosts(site, address, trail)
        else:
            self._load_own(site, address, trail)

    def _load_hosts(self, site: Site, address: Address, trail: Trail) -> None:
        shapes, type_ = self._shapes, site.operation.type
        is_pointer = shapes.kind(type_) == "pointer"
        if is_pointer:
            self.give(site, Address(address.memory, shapes.pointee(address.type)), trail)
        if not is_pointer or not shapes.is_declared(type_, address.type):
            # An integer may be a piece of what the memory is declared to hold.
            is_piece = shapes.is_aggregate(address.type) or not shapes.is_floating(type_)
            is_piece = is_piece and not shapes.is_bytes(address.type)
            self.give(site, Address(address.memory, address.type if is_piece else type_, state=State.DATA), trail)

    def _load_own(self, site: Site, address: Address, trail: Trail) -> None:
        shapes, type_ = self._shapes, site.operation.type
        is_of_struct = shapes.kind(address.type) == "struct"
        if self._may_load_bits(type_, address):
            self.give(site, address._replace(state=State.DATA), trail)

        def loaded(held: Address, held_trail: Trail) -> None:
            if held.memory is self._graph.initial:
                if shapes.kind(type_) == "pointer":
                    self.give(site, Address(self.host, shapes.pointee(address.type)), held_trail)
            elif held.state is not State.DATA:
                self.give(site, held, held_trail)
            elif not held.memory.is_hosts:
                if shapes.is_words(type_):
                    self.give(site, held, held_trail)
            elif is_of_struct:
                # The struct is being copied piece by piece, which takes its members' values along.
                self.give(site, Address(held.memory, state=State.NUMBER), held_trail)
            else:
                self.give(site, self._as_value(held, type_), held_trail)

        key = (site.target, shapes.pointee(address.type), is_of_struct)
        if key not in self._loaded:
            self._loaded[key] = Node()
            self._graph.watch(self._loaded[key], loaded)
        self._graph.read(address, self._loaded[key])

    def _as_value(self, held: Address, type_: int) -> Address:
        """The host's bits as a value of this type. Those of a floating number keep its type while in an integer."""
        shapes = self._shapes
        keeps_type = held.state is State.DATA and shapes.is_floating(held.type) and shapes.is_words(type_)
        return held if keeps_type else Address(held.memory, type_, state=State.DATA)

    def _may_load_bits(self, type_: int, own: Address) -> bool:
        """Whether a load may give the representation of a variable of another type."""
        shapes = self._shapes
        if shapes.is_users_union(own.type):
            return shapes.is_words(type_)
        return self._is_raw(type_, own) and (shapes.is_aggregate(own.type) or not shapes.is_floating(type_))

    def _is_raw(self, type_: int, own: Address) -> bool:
        """Whether a load or store moves a piece of a variable's representation, rather than a value."""
        shapes = self._shapes
        if shapes.is_bytes(type_):
            return True
        if shapes.is_bytes(own.type):
            return shapes.is_integer(type_)
        if shapes.is_users_union(own.type):
            return False
        return shapes.kind(own.type) == "struct" or not shapes.is_declared(type_, own.type)

    def _moves_bytes(self, type_: int, target: Address, source: Address) -> bool:
        """Whether storing what was just loaded may be one step of a copy, as a loop over bytes or words is."""
        shapes = self._shapes
        if target.memory.is_hosts:
            is_piece = shapes.is_aggregate(shapes.element(source.type)) or not shapes.is_declared(type_, source.type)
            return is_piece or shapes.is_bytes(type_)
        is_number = shapes.is_integer(target.type) and not shapes.is_bytes(target.type)
        is_look_at_bits = is_number and shapes.is_floating(source.type)
        if source.memory.is_hosts and (is_look_at_bits or shapes.is_users_union(target.type)):
            return False
        return self._is_raw(type_, target) or (source.memory.is_hosts and shapes.kind(target.type) == "array")

    def store(self, site: Site, address: Address, trail: Trail) -> None:
        self._note_access(site, address, trail)
        if address.state is not State.STAGED:
            stored = self._store_in_hosts if address.memory.is_hosts else self._store_in_own
            self._graph.watch(site.operands[1], partial(stored, site, address, trail))

    def _store_in_hosts(self, site: Site, address: Address, trail: Trail, held: Address, held_trail: Trail) -> None:
        shapes, type_ = self._shapes, site.operation.type
        if held.state is State.DATA and not held.memory.is_hosts and shapes.is_users_union(held.type):
            self._note_reinterpretation(site, type_, shapes.element(held.type), Address(address.memory), trail)
        elif held.state is State.DATA:
            self._store_data(site, address, trail, held, held_trail)
        elif held.memory.is_lasting and self._types.size(type_) >= _ADDRESS_SIZE:
            self.share(site, held, Address(address.memory), trail)
        elif address.memory is self.elsewhere:
            self._escapes(held, held_trail)

    def _store_in_own(self, site: Site, address: Address, trail: Trail, held: Address, held_trail: Trail) -> None:
        shapes, type_ = self._shapes, site.operation.type
        is_number = shapes.is_words(type_) or shapes.is_floating(type_)
        # An argument that a kernel gets by value looks like an address, and what was rearranged has no type yet.
        is_untyped = held.is_pointer or (held.state is State.DATA and held.type == VOID)
        if held.memory.is_hosts and is_untyped and is_number:
            is_bit_field = shapes.starts_with_bit_field(address.type)
            held = Address(held.memory, state=State.NUMBER) if is_bit_field else self._as_value(held, type_)
        if held.state is State.DATA:
            self._store_data(site, address, trail, held, held_trail)
            if not held.memory.is_hosts:
                self._keep_bits_of(held, address)
                return
            if shapes.is_users_union(address.type) and shapes.kind(type_) != "pointer":
                self._note_reinterpretation(site, type_, shapes.element(address.type), held, held_trail)
        self._graph.add(self._graph.cell_at(address), held, held_trail.through(site.place))

    def _store_data(self, site: Site, address: Address, trail: Trail, data: Address, data_trail: Trail) -> None:
        type_, source = site.operation.type, data._replace(state=State.EXACT)
        if self._moves_bytes(type_, address, source):
            size = self._types.size(type_) if self._shapes.kind(type_) == "array" else UNKNOWN
            self._copy(site, address, trail, source, data_trail, size)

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
            self._copy_to_other_type(site, target, source)

    def share(self, site: Site, own: Address, host: Address, trail: Trail) -> None:
        """From here on, whatever uses this part of the device's memory uses the host's."""
        shapes = self._shapes
        # An array of what the host's memory holds may have any length.
        is_same = not shapes.is_bytes(own.type) and shapes.is_declared(shapes.element(own.type), host.type)
        if not shapes.is_bytes(own.type):
            self.note_use(site, shapes.element(own.type) if is_same else own.type, host, trail)
        if is_same and shapes.kind(own.type) == "float":
            # One floating number is as good as assigned, and the device may look at its bits.
            self._graph.add(self._graph.cell_at(own), Address(host.memory, own.type, state=State.DATA), trail)
            return
        # A floating number that is assigned keeps its type. Copied bytes may be anything that the host put there.
        is_assigned = site.operation.kind is Kind.STORE and shapes.is_floating(site.operation.type)
        shared = Address(host.memory, own.type if is_same else host.type if is_assigned else VOID, state=State.STAGED)
        self._graph.add(self._graph.view_at(own), shared, trail.through(site.place))


def _in_pointer_array(address: Address, amount: int) -> Address:
    """An element's address. Only one step from the start is followed exactly, so that a loop adds few."""
    if amount < 0 or (amount and address.offset):
        return address._replace(offset=0, state=State.LOOSE)
    return address._replace(offset=address.offset + amount)
