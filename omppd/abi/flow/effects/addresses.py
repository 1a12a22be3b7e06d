"""The operations that make one address from another: arithmetic, and steps to an element or a member."""

from functools import partial

from omppd.abi.flow.effects.bits import Bits
from omppd.abi.flow.graph import OWN, Address, Graph, Holder, Mark, Memory, State, Trail
from omppd.abi.flow.operations import PIECE, Kind, Operation, Path
from omppd.abi.flow.shapes import Shapes
from omppd.abi.flow.uses import Execution, HostMemory
from omppd.abi.types import UNKNOWN, VOID

# A cast of a member's address to its own struct could move an offset on without end.
_FARTHEST_CAST = 256


class Addresses:
    def __init__(self, graph: Graph, shapes: Shapes, hosts: HostMemory, bits: Bits) -> None:
        self._graph = graph
        self._shapes = shapes
        self._hosts = hosts
        self._bits = bits
        self._stood_in: set[Path] = set()  # the steps into another unit's struct for which one of the device's stands
        self.numbers: list[tuple[Execution, Holder, Address, Trail]] = []  # that wait for `pass_numbers`

    def compute(self, site: Execution, operand: Holder, address: Address, trail: Trail) -> None:
        if address.state is State.STAGED:
            self._hosts.give(site, address, trail)
        elif address.memory.is_hosts:
            self.numbers.append((site, operand, address, trail))
        elif address.is_pointer:
            self._hosts.give(site, address._replace(state=State.LOOSE), trail)
        elif site.operation.kind is Kind.REARRANGE:
            # The bits of the device's variable may be on their way to the host. But a bit-field is a value, and untyped
            # memory may hold integers.
            is_bit_field = site.operation.amount == PIECE and self._shapes.is_struct(address.type)
            is_value = is_bit_field or (self._shapes.is_bytes(address.type) and not address.is_byte)
            if len(site.operands) == 1 or not is_value:
                self._hosts.give(site, address, trail)
        elif address.is_byte:
            self._hosts.give(site, address._replace(state=State.NUMBER), trail)

    def pass_numbers(self) -> None:
        """The host's integer may be an address. But added to an address of the device's own, it is only an offset.

        So these wait until all other addresses have arrived. With one that another unit gives, the link decides.
        """
        numbers, self.numbers = self.numbers, []
        for site, operand, address, trail in numbers:
            others = [held for node in site.operands if node is not operand for held in node.holds]
            pointers = (held.memory for held in others if held.is_pointer)
            if any(memory not in (self._hosts.certain, address.memory) for memory in pointers):
                continue
            is_arithmetic = site.operation.kind is Kind.COMPUTE or any(map(self._is_own_float, others))
            if is_arithmetic or address.state is State.NUMBER:
                self._hosts.give(site, Address(address.memory, state=State.NUMBER, is_byte=address.is_byte), trail)
            else:
                is_of_float = address.state is State.DATA and self._shapes.is_floating(address.type)
                bits = Address(address.memory, address.type if is_of_float else VOID, state=State.DATA)
                self._hosts.give(site, bits._replace(is_byte=address.is_byte), trail)

    def _is_own_float(self, held: Address) -> bool:
        """Whoever joins bits with those of a floating number of their own makes a new number."""
        if held.state is not State.DATA or held.memory.is_hosts:
            return False
        is_of_union = held.memory.is_given_float and self._shapes.is_users_union(held.type)
        return is_of_union or self._shapes.is_floating(held.type)

    def shift(self, site: Execution, address: Address, trail: Trail) -> None:
        amount = site.operation.amount
        part = self._shapes.part_at(address.type, amount) if amount >= 0 and address.state is not State.LOOSE else None
        if not address.is_pointer:
            self._hosts.give(site, address, trail)
        elif address.memory.is_hosts:
            self._hosts.note_untyped_use(site, address, trail)
            # Whole elements may be skipped by bytes, as a row of a matrix with a pitch is.
            element = self._shapes.element(address.type)
            moved = VOID if self._shapes.is_aggregate(element) and address.state is not State.STAGED else element
            self._hosts.give(site, address._replace(type=part[0] if part else moved), trail)
        elif address.memory.is_pointer_array:
            self._hosts.give(site, _in_pointer_array(address, amount), trail)
        elif part and part[1]:
            address.memory.structs[address.offset, self._shapes.item(address.type)][site.path] = None
            self._hosts.give(site, address._replace(type=part[0], offset=address.offset + part[1]), trail)
            view = self._graph.view_at(address)
            self._graph.watch(view, partial(self.shift, site))
        else:
            is_exact = part and not self._shapes.is_bytes(address.type)
            moved_on = address if is_exact else self._stepped(address, amount)._replace(state=State.LOOSE)
            self._hosts.give(site, moved_on, trail)

    def _stepped(self, own: Address, amount: int) -> Address:
        """`((char *)&p.x)[i]` may lie in a later member of `p`. So may a second step, which is how a loop looks."""
        types = self._shapes.types
        size = types.size(own.type)
        if not amount or not own.memory.structs or self._shapes.ends_a_run(own.type):
            return own
        # Among members of one type, as in a vector's `operator[]`, any stands for all.
        if all(types.spelling(each.type) == types.spelling(own.type) for each in self._hosts.members_after(own)):
            return own
        return own._replace(stepped=amount if 0 < amount < size and not own.stepped else size)

    def index(self, site: Execution, address: Address, trail: Trail) -> None:
        type_ = site.operation.type
        self._bits.note_access(site, address, trail)
        is_own_struct = not address.memory.is_hosts and self._shapes.is_aggregate(address.type)
        if address.memory.is_pointer_array:
            address = _in_pointer_array(address, site.operation.amount)
        elif is_own_struct and self._shapes.kind(type_) == "pointer":
            # A struct that is read as an array of pointers.
            address = address._replace(state=State.LOOSE)
        elif is_own_struct and site.operation.amount == UNKNOWN and self._is_among_others(type_, address.type):
            # GCC writes `p.*field` as a step from the struct's address.
            address = address._replace(state=State.LOOSE)
        elif site.operation.amount and not address.memory.is_hosts and self._shapes.rows(address.type):
            address = address._replace(is_in_row=True)
        elif self._shapes.is_integer(type_) or self._shapes.kind(type_) == "float":
            address = self._stepped(address, site.operation.amount)
        self._hosts.give(site, address, trail)

    def _is_among_others(self, number: int, struct: int) -> bool:
        shapes = self._shapes
        is_mixed = shapes.kind(struct) == "struct" and shapes.sole_scalar(struct) is None
        return is_mixed and shapes.kind(number) == "float" and shapes.holds(struct, number)

    def member(self, site: Execution, address: Address, trail: Trail) -> None:
        operation = site.operation
        self._bits.note_access(site, address, trail)
        if self._may_be_own(operation, address) and address.state is State.EXACT and site.path not in self._stood_in:
            # Only the link knows. If it is, a member that is copied crosses by itself.
            self._stood_in.add(site.path)
            self.member(site, Address(Memory(made_by=site.path, is_stand_in=True), operation.type), OWN)
        if address.mark is Mark.PARKED and self._shapes.is_bytes(operation.part):
            # What is parked in this member has a view of its own.
            return
        # Whatever lies in a union of the device's is known as the union, since any other member may read it.
        is_in_union = not address.memory.is_hosts and self._shapes.is_users_union(address.type)
        if is_in_union:
            part = address._replace(through=address.through or operation.type)
        elif self._may_be_own(operation, address) and self._shapes.has_pointer(operation.part):
            # It may yet point to the host's memory.
            part = address._replace(type=VOID)
        else:
            part = address._replace(type=operation.part, stepped=0)
        if address.memory.is_hosts or address.state is State.LOOSE:
            self._hosts.give(site, part, trail)
        elif operation.amount == UNKNOWN or address.memory.is_pointer_array or self._is_far_cast(operation, address):
            self._hosts.give(site, part._replace(state=State.LOOSE), trail)
        else:
            address.memory.structs[address.offset, operation.type][site.path] = None
            self._hosts.give(site, part._replace(offset=address.offset + operation.amount), trail)

    def _may_be_own(self, operation: Operation, address: Address) -> bool:
        """Another unit's struct may be the device's own, which nobody checks."""
        return address.memory is self._hosts.elsewhere and not self._shapes.is_declared(operation.type, address.type)

    def _is_far_cast(self, operation: Operation, address: Address) -> bool:
        is_cast = not self._shapes.is_declared(operation.type, address.type)
        return address.offset > _FARTHEST_CAST and (is_cast or self._shapes.is_users_union(address.type))


def _in_pointer_array(address: Address, amount: int) -> Address:
    """An element's address. Only one step from the start is followed exactly, so that a loop adds few."""
    if amount < 0 or (amount and address.offset):
        return address._replace(offset=0, state=State.LOOSE)
    return address._replace(offset=address.offset + amount)
