"""The operations on what memory holds: loads, stores and copies."""

from collections.abc import Callable
from functools import partial

from omppd.abi.flow.effects.bits import Bits
from omppd.abi.flow.graph import OWN, Address, Graph, Holder, Mark, State, Trail, Watcher
from omppd.abi.flow.operations import PIECE, Operation
from omppd.abi.flow.shapes import Shapes
from omppd.abi.flow.uses import ADDRESS_SIZE, Execution, HostMemory
from omppd.abi.types import UNKNOWN, VOID


class Contents:
    def __init__(
        self,
        graph: Graph,
        shapes: Shapes,
        hosts: HostMemory,
        bits: Bits,
        escapes: Watcher,
        has_other_type: Callable[[Operation], bool],
    ) -> None:
        """`escapes` is told of each address that is stored where another unit may find it."""
        self._graph = graph
        self._shapes = shapes
        self._hosts = hosts
        self._bits = bits
        self._escapes = escapes
        self._has_other_type = has_other_type
        self._loaded: dict[tuple[Holder, int, bool], Holder] = {}  # what a load finds in memory that is declared alike
        self._copies: set[tuple[Address, Address, int]] = set()

    def load(self, site: Execution, address: Address, trail: Trail) -> None:
        if address.mark is not Mark.PARKED or site.operation.amount != PIECE:
            self._bits.note_access(site, address, trail)
        site = self._with_known_type(site, address)
        if address.memory.is_hosts:
            self._load_hosts(site, address, trail)
        else:
            self._load_own(site, self._as_member(site.operation, address), trail)

    def _as_member(self, access: Operation, own: Address) -> Address:
        """`p.*field` lies anywhere in `p`. If the passes differ in its type, it is a member and no piece of a copy."""
        shapes = self._shapes
        is_somewhere = own.state is State.LOOSE and shapes.kind(own.type) == "struct"
        if is_somewhere and shapes.is_floating(access.type) and shapes.holds(own.type, access.type):
            return own._replace(type=access.type) if self._has_other_type(access) else own
        return self._as_flat_struct(access, own)

    def _as_flat_struct(self, access: Operation, own: Address) -> Address:
        """`(&cell.rho)[i]` is `((double *)&cell)[i]` if a cell has only such numbers, and some of them in an array."""
        shapes = self._shapes
        if shapes.is_floating(access.type) and self._hosts.may_be_past_member(own) and not self._has_other_type(access):
            for start, struct in own.memory.structs:
                if 0 <= own.offset - start < shapes.types.size(struct) and shapes.is_struct_of_floats(struct):
                    return own._replace(type=struct, offset=start, stepped=0)
        return own

    def _with_known_type(self, site: Execution, address: Address) -> Execution:
        """Where the compiler does not show what is loaded or stored, it is what the memory is declared to hold."""
        shapes = self._shapes
        if not shapes.is_some_scalar(site.operation.type) or shapes.is_bytes(address.type):
            return site
        return site._replace(operation=site.operation._replace(type=shapes.element(address.type)))

    def _load_hosts(self, site: Execution, address: Address, trail: Trail) -> None:
        shapes, type_ = self._shapes, site.operation.type
        is_pointer = shapes.kind(type_) == "pointer"
        if is_pointer:
            self._hosts.give(site, Address(address.memory, shapes.pointee(address.type)), trail)
        if not is_pointer or not shapes.is_declared(type_, address.type):
            # An integer may be a piece of what the memory is declared to hold.
            is_piece = shapes.is_aggregate(address.type) or not shapes.is_floating(type_)
            is_piece = is_piece and not shapes.is_bytes(address.type)
            data = Address(address.memory, address.type if is_piece else type_, state=State.DATA)
            if address.state is State.STAGED and shapes.is_bytes(type_):
                data = data._replace(loaded_as=address.type)
            if address.mark is Mark.PARKED and (shapes.is_struct(address.type) or site.operation.amount == PIECE):
                data = data._replace(type=address.type, mark=Mark.PARKED)
            self._hosts.give(site, data._replace(is_byte=shapes.is_one_byte(type_)), trail)

    def _load_own(self, site: Execution, address: Address, trail: Trail) -> None:
        shapes, type_ = self._shapes, site.operation.type
        if shapes.kind(type_) == "array" and shapes.is_bytes(type_):
            # What GCC leaves of a small `memcpy` has the struct's address for that of its first member.
            address = address._replace(type=shapes.first_part_of(address.type, shapes.types.size(type_)))
        if shapes.is_storage(address.type) and shapes.is_same(shapes.as_one_word(type_), shapes.element(address.type)):
            # All the bytes of one element are its value.
            type_ = shapes.element(address.type)
        is_of_struct = shapes.is_struct(address.type) or shapes.kind(address.type) == "opaque"
        is_passed = site.operation.amount == PIECE and shapes.is_storage(address.type)
        is_raw_union = shapes.is_users_union(address.type) and self._is_raw(type_, address)
        is_piece = is_of_struct or is_passed or is_raw_union or shapes.is_bytes(type_)
        if is_passed or self._may_load_bits(type_, address) or self._is_flat_over_structs(site.operation, address):
            loaded_as = shapes.as_one_word(type_) if shapes.is_storage(address.type) else VOID
            bits = address._replace(state=State.DATA, loaded_as=loaded_as, is_byte=shapes.is_one_byte(type_))
            self._hosts.give(site, bits._replace(mark=Mark.RAW) if is_raw_union else bits, trail)
        elif shapes.is_users_union(address.type):
            read_as = VOID if self._has_other_type(site.operation) else type_
            self._hosts.give(site, address._replace(state=State.DATA, mark=Mark.MEMBER, loaded_as=read_as), trail)

        is_one_number = shapes.is_users_union(address.type) or shapes.kind(address.type) == "float"

        def loaded(held: Address, held_trail: Trail) -> None:
            if is_one_number and held.memory.is_hosts and held.state is State.DATA:
                self._hosts.note_look(site, shapes.as_one_word(type_), held, held_trail)
            if held.memory is self._graph.initial:
                if shapes.kind(type_) == "pointer":
                    self._hosts.give(site, Address(self._hosts.certain, shapes.pointee(address.type)), held_trail)
            elif held.is_pointer and shapes.is_one_byte(type_):
                self._hosts.give(site, held._replace(is_byte=True), held_trail)
            elif held.state is not State.DATA:
                self._hosts.give(site, held, held_trail)
            elif not held.memory.is_hosts:
                if self._keeps_bits(type_, address, held):
                    self._hosts.give(site, held, held_trail)
            elif held.mark is Mark.PARKED and shapes.is_bytes(type_):
                self._hosts.give(site, held, held_trail)
            elif is_piece:
                # The variable is being copied piece by piece, which takes its values along.
                self._hosts.give(site, Address(held.memory, state=State.NUMBER), held_trail)
            else:
                self._hosts.give(site, self._as_value(held, type_), held_trail)

        key = (site.target, shapes.pointee(address.type), is_piece)
        if key not in self._loaded:
            self._loaded[key] = Holder()
            self._graph.watch(self._loaded[key], loaded)
        self._graph.read(address, self._loaded[key])

    def _is_flat_over_structs(self, access: Operation, own: Address) -> bool:
        """As in `((double *)points)[i]`, which depends on the size of a point.

        Where the passes differ in that number, it is converted, and no piece of a copy.
        """
        shapes = self._shapes
        is_of_tuples = shapes.kind(own.type) == "array" and shapes.kind(shapes.item(own.type)) == "struct"
        is_number = is_of_tuples and shapes.kind(access.type) == "float" and shapes.is_struct_of_floats(own.type)
        return is_number and not self._has_other_type(access)

    def _keeps_bits(self, type_: int, own: Address, bits: Address) -> bool:
        """Whether a load gives the bits of another variable that are stored here, and not simply its value."""
        shapes = self._shapes
        if bits.mark is Mark.OVERLAID and bits.loaded_as != VOID and shapes.is_struct_of_floats(bits.type):
            return shapes.is_floating(type_) and shapes.sole_scalar(type_) == shapes.sole_scalar(bits.type)
        if bits.mark is Mark.OVERLAID:
            # A member of the struct that lies over the variable is a value.
            is_member = own.memory is bits.memory and own.type != bits.type and shapes.item(own.type) == own.type
            return not is_member and shapes.is_same(shapes.as_one_word(type_), self._bits.overlaid_number(bits))
        if not shapes.is_words(type_) or (shapes.is_storage(own.type) and self._is_raw(type_, own)):
            return False
        if shapes.is_storage(bits.type):
            # Words that were copied into a struct have become its members' values.
            return shapes.is_storage(own.type) and (bits.loaded_as == VOID or shapes.is_same(type_, bits.loaded_as))
        return not shapes.is_same(type_, shapes.element(bits.type))

    def _may_load_bits(self, type_: int, own: Address) -> bool:
        """Whether a load may give the representation of a variable of another type."""
        shapes = self._shapes
        if shapes.is_users_union(own.type):
            return shapes.is_words(type_)
        is_other_float = shapes.is_floating(own.type) and shapes.overlays(type_, own.type)
        is_value = shapes.is_floating(type_) and not shapes.is_aggregate(own.type) and not is_other_float
        return self._is_raw(type_, own) and not is_value

    def store(self, site: Execution, address: Address, trail: Trail) -> None:
        if address.mark is not Mark.PARKED:
            self._bits.note_access(site, address, trail)
        site = self._with_known_type(site, address)
        shapes, operation = self._shapes, site.operation
        address = self._as_member(operation, address)
        if shapes.is_users_union(address.type) and shapes.is_floating(operation.type) and operation.amount != 0:
            address.memory.is_given_float = True
        if shapes.is_users_union(address.type) and not address.memory.is_hosts and operation.amount != 0:
            self._graph.add(
                address.memory.written_members, Address(address.memory, address.through or operation.type), OWN
            )
        if _keeps_what_is_written(address):
            self._graph.watch(site.operands[1], partial(self._store_held, site, address, trail))

    def _store_held(self, site: Execution, address: Address, trail: Trail, held: Address, held_trail: Trail) -> None:
        if held.state is State.NUMBER and held.is_byte and self._shapes.is_one_byte(site.operation.type):
            # Bytes that are encoded one by one, as with `^ key`, keep their layout.
            held = held._replace(state=State.DATA)
        if self._moves_whole(address, held):
            whole = held._replace(
                state=State.EXACT, mark=Mark.NONE, loaded_as=VOID if held.mark is Mark.MEMBER else held.loaded_as
            )
            self._copy(site, address, trail, whole, held_trail, UNKNOWN)
        if held.mark is Mark.MEMBER:
            if address.memory.is_hosts and self._shapes.kind(held.loaded_as) == "float":
                self._graph.watch(held.memory.written_members, partial(self._send_member, site, held, address, trail))
            return
        if address.memory.is_hosts:
            self._store_in_hosts(site, address, trail, held, held_trail)
        else:
            self._store_in_own(site, address, trail, held, held_trail)

    def _send_member(
        self, site: Execution, member: Address, host: Address, trail: Trail, written: Address, _: Trail
    ) -> None:
        """A union's floating member goes to the host. If another member was written, it carries that one's bits."""
        is_other = not self._shapes.is_same(written.type, member.loaded_as)
        union = self._shapes.element(member.type)
        self._hosts.note_use(
            site, union, Address(host.memory, union, state=State.STAGED), trail, is_cast=is_other, is_copy=is_other
        )

    def _moves_whole(self, target: Address, held: Address) -> bool:
        """A union or struct is passed and returned as its members, whatever it holds. Another unit may give one."""
        shapes = self._shapes
        if held.memory is self._hosts.elsewhere and held.state is not State.NUMBER:
            return shapes.is_users_union(target.type)
        if held.state is not State.DATA:
            return False
        if not held.memory.is_hosts and shapes.kind(held.type) == "struct" and shapes.is_same(held.type, target.type):
            return True
        return shapes.is_users_union(held.type) and shapes.is_same(
            shapes.element(held.type), shapes.element(target.type)
        )

    def _store_in_hosts(
        self, site: Execution, address: Address, trail: Trail, held: Address, held_trail: Trail
    ) -> None:
        shapes, type_ = self._shapes, site.operation.type
        if held.state is State.DATA and not held.memory.is_hosts and self._is_flat_over_structs(site.operation, held):
            self._note_element(site, held, address, trail)
        if held.state is State.DATA:
            # A load of an integer from a variable of that very type gives a value.
            is_value = shapes.is_declared(type_, held.type) and not shapes.is_aggregate(shapes.element(held.type))
            is_value = is_value and not self._hosts.may_be_past_member(held)
            if not is_value or held.mark is Mark.OVERLAID or shapes.is_storage(held.type) or shapes.is_bytes(type_):
                self._bits.send_bits(site, address, trail, held, held_trail)
        elif held.is_pointer and held.memory.is_lasting and self._shapes.types.size(type_) >= ADDRESS_SIZE:
            self._hosts.exchange(site, held, Address(address.memory), trail)
        elif address.memory is self._hosts.elsewhere:
            self._escapes(held, held_trail)

    def _store_in_own(self, site: Execution, address: Address, trail: Trail, held: Address, held_trail: Trail) -> None:
        shapes, type_ = self._shapes, site.operation.type
        is_number = shapes.is_words(type_) or shapes.is_floating(type_)
        if shapes.kind(shapes.element(address.type)) == "enum":
            self._hosts.note_conversion(site, shapes.element(address.type), held, held_trail)
        # An argument that a kernel gets by value looks like an address, and what was rearranged has no type yet.
        is_untyped = held.is_pointer or (held.state is State.DATA and held.type == VOID)
        if held.is_pointer and held.is_byte:
            # A pointer that is moved byte by byte stays one, and takes nothing of what it points to along.
            held = held._replace(is_byte=False)
        elif held.memory.is_hosts and is_untyped and is_number:
            is_bit_field = shapes.starts_with_bit_field(address.type)
            held = Address(held.memory, state=State.NUMBER) if is_bit_field else self._as_value(held, type_)
        if held.state is State.DATA and held.mark is not Mark.OVERLAID:
            self._store_data(site, address, trail, held, held_trail)
            if shapes.is_users_union(address.type) and shapes.kind(type_) != "pointer":
                for view in shapes.other_views(address.type, address.through):
                    self._bits.note_value(site, type_, view, held, held_trail)
            if not held.memory.is_hosts:
                if not self._is_raw(type_, address):
                    self._bits.keep_bits_of(held, address, held_trail)
                return
            if shapes.is_bytes(address.type) and shapes.is_floating(type_):
                held = held._replace(mark=Mark.PARKED)
        self._graph.add(self._graph.cell_at(address), held, held_trail.through(site.place))

    def _store_data(self, site: Execution, address: Address, trail: Trail, data: Address, data_trail: Trail) -> None:
        is_of_copy = data.memory.is_hosts and data.loaded_as != VOID
        type_, source = site.operation.type, data._replace(state=State.STAGED if is_of_copy else State.EXACT)
        if data.memory.is_hosts and self._is_flat_over_structs(site.operation, address):
            self._note_element(site, address, data, data_trail)
        if self._moves_bytes(type_, address, source):
            size = self._shapes.types.size(type_) if self._shapes.kind(type_) == "array" else UNKNOWN
            self._copy(site, address, trail, source, data_trail, size)

    def _note_element(self, site: Execution, own: Address, host: Address, trail: Trail) -> None:
        element = self._shapes.item(own.type)
        self._hosts.note_use(site, element, Address(host.memory), trail, is_cast=True, is_copy=True)

    def _moves_bytes(self, type_: int, target: Address, source: Address) -> bool:
        """Whether storing what was just loaded may be one step of a copy, as a loop over bytes or words is."""
        shapes = self._shapes
        is_number = shapes.is_integer(target.type) and not shapes.is_bytes(target.type)
        is_look_at_bits = is_number and shapes.is_floating(source.type)
        is_to_member = shapes.is_users_union(target.type) and not self._is_raw(type_, target)
        if source.memory.is_hosts and (is_look_at_bits or is_to_member):
            return False
        is_of_tuples = shapes.kind(target.type) == "array" and shapes.is_struct_of_floats(target.type)
        if is_of_tuples and shapes.sole_scalar(type_) == shapes.sole_scalar(target.type):
            # They are filled number by number.
            return False
        return self._is_raw(type_, target) or (source.memory.is_hosts and shapes.kind(target.type) == "array")

    def _as_value(self, held: Address, type_: int) -> Address:
        """The host's bits as a value of this type. Those of a floating number keep its type while in an integer."""
        shapes = self._shapes
        keeps_type = held.state is State.DATA and shapes.is_floating(held.type) and shapes.is_words(type_)
        return held if keeps_type else Address(held.memory, type_, state=State.DATA)

    def _is_raw(self, type_: int, own: Address) -> bool:
        """Whether a load or store moves a piece of a variable's representation, rather than a value."""
        shapes = self._shapes
        if shapes.is_bytes(type_):
            return True
        if shapes.is_bytes(own.type) or self._hosts.may_be_past_member(own):
            return shapes.is_integer(type_)
        if shapes.is_users_union(own.type):
            return shapes.is_integer(type_) and not shapes.holds(own.type, type_)
        return shapes.kind(own.type) == "struct" or not shapes.is_declared(type_, own.type)

    def transfer(self, site: Execution, target: Address, target_trail: Trail) -> None:
        operation = site.operation
        self._bits.note_copy(site, target, target_trail)

        def from_source(source: Address, source_trail: Trail) -> None:
            self._bits.note_copy(site, source, source_trail)
            self._copy(site, target, target_trail, source, source_trail, operation.amount)

        self._hosts.each_place(site.operands[1], from_source, operation.type)

    def _copy(
        self, site: Execution, target: Address, target_trail: Trail, source: Address, source_trail: Trail, size: int
    ) -> None:
        wholes = target, source
        target, source = (end._replace(type=self._shapes.first_part_of(end.type, size)) for end in wholes)
        if not target.memory.is_hosts and source.memory.is_hosts:
            self._hosts.receive(site, target, source, source_trail, size)
        elif target.memory.is_hosts and not source.memory.is_hosts:
            if _keeps_what_is_written(target):
                self._hosts.send(site, source, target, target_trail, size)
                self._bits.copy_to_host(site, target, target_trail, source)
        elif not target.memory.is_hosts and (target, source, size) not in self._copies:
            self._copies.add((target, source, size))
            # Clang copies an initializer other than zero from a constant that has no type.
            if source.type == VOID and not source.memory.is_lasting and self._shapes.is_users_union(target.type):
                target.memory.is_given_float = True
            self._bits.copy(site, target, source, size)
            # The operation has not seen the views of a first member, and cannot tell a union by an untyped one.
            if target != wholes[0] or self._shapes.is_users_union(target.type):
                send = partial(self._copy, site, source=source, source_trail=source_trail, size=size)
                self._graph.watch(self._graph.view_at(target), send)
            if source != wholes[1] or self._shapes.is_users_union(source.type):
                receive = partial(self._copy, site, target, target_trail, size=size)
                self._graph.watch(self._graph.view_at(source), receive)


def _keeps_what_is_written(target: Address) -> bool:
    """Writing to the device's copy of the host's memory gives the host nothing, unless that copy goes back."""
    return target.state is not State.STAGED or target.mark is Mark.OUTBOUND
