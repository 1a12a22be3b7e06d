"""Bits that cross as values, and that the device's own variables give another type.

    union { uint64_t bits; real value; } both = {from_host};
    return both.value;

No address of the host's is cast here, and yet a `real` crosses. So a cell remembers that it was assigned the host's
data, and reading it as another type counts as a cast. For the way back, an integer remembers the variable whose bits
it has.
"""

from functools import partial

from omppd.abi.flow.graph import OWN, Address, Graph, Node, State, Trail, Watcher
from omppd.abi.flow.operations import Kind
from omppd.abi.flow.shapes import Shapes
from omppd.abi.flow.uses import HostMemory, Site
from omppd.abi.types import VOID


class Bits:
    def __init__(self, graph: Graph, shapes: Shapes, hosts: HostMemory) -> None:
        self._graph = graph
        self._shapes = shapes
        self._hosts = hosts

    def note_access(self, site: Site, address: Address, trail: Trail) -> None:
        """Of a load, a store or a step to a part, through the operation's type."""
        type_ = site.operation.type
        if address.memory.is_hosts:
            self._hosts.note_use(site, type_, address, trail)
        elif self._is_pun(type_, address):
            self._each_hosts_value(address, partial(self.note_reinterpretation, site, address.type, type_))
            if site.operation.kind in (Kind.STORE, Kind.MEMBER):
                # What is written here may leave as the variable's own integers.
                self.keep_bits_of(address._replace(loaded_as=self._shapes.element(address.type)), address)

    def copy_to_other_type(self, site: Site, target: Address, source: Address) -> None:
        """What a copy between two variables of the device's does with the host's bits, besides moving them."""
        shapes = self._shapes
        if shapes.is_bytes(source.type) or "opaque" in (shapes.kind(target.type), shapes.kind(source.type)):
            return
        if shapes.is_bytes(target.type):
            self._each_hosts_value(source, partial(self._hosts.add_view, site, target, source.type))
        elif shapes.are_unrelated(target.type, source.type):
            self._each_hosts_value(source, partial(self.note_reinterpretation, site, source.type, target.type))
            # Words may hold any type's bits, but have none of their own.
            if not shapes.is_storage(source.type) or shapes.is_storage(target.type):
                self.keep_bits_of(source, target)
        else:
            return
        # The target may be copied on to the host.
        self._graph.watch(self._graph.view_at(target), partial(self._hosts.share, site, source))

    def copy_to_host(self, site: Site, host: Address, trail: Trail, source: Address) -> None:
        self._graph.watch(self._contents(source), partial(self.send_bits, site, host, trail))

    def send_bits(self, site: Site, host: Address, trail: Trail, held: Address, _: Trail) -> None:
        """What is held goes to the host's memory. It may be the bits of a variable of the device's."""
        shapes = self._shapes
        if held.state is not State.DATA or held.memory.is_hosts:
            return
        if shapes.is_users_union(held.type):
            union = shapes.element(held.type)
            self.note_reinterpretation(site, site.operation.type, union, Address(host.memory), trail)
        else:
            self._hosts.share(site, held._replace(state=State.EXACT), host, trail)

    def keep_bits_of(self, source: Address, holder: Address) -> None:
        """Integers that are loaded from the holder will be known as the source's bits, in case they go to the host."""
        if self._shapes.is_all_integers(holder.type) and not self._shapes.is_bytes(holder.type):
            self._graph.add(self._graph.cell_at(holder), source._replace(state=State.DATA), OWN)

    def note_reinterpretation(self, site: Site, stored_as: int, read_as: int, value: Address, trail: Trail) -> None:
        """The host's value was stored as one type, and is read as another."""
        shapes = self._shapes
        written = value.type if shapes.is_floating(value.type) else stored_as
        is_of_float = shapes.is_floating(written)
        if shapes.reinterprets(written, read_as):
            source = Address(value.memory, written if is_of_float else VOID, state=State.STAGED)
            self._hosts.note_use(site, read_as, source, trail, is_cast=True)
        elif not (is_of_float and shapes.is_words(read_as)):
            # In the other pass it may be a cast.
            self._hosts.note_use(site, read_as, Address(value.memory, read_as, state=State.STAGED), trail)

    def _is_pun(self, type_: int, own: Address) -> bool:
        """Whether a variable that holds one kind of number is used as something else, as in `*(real *)&bits`."""
        shapes = self._shapes
        if shapes.is_bytes(type_) or shapes.is_bytes(own.type) or shapes.is_declared(type_, own.type):
            return False
        if "opaque" in (shapes.kind(type_), shapes.kind(own.type)) or shapes.kind(type_) == "pointer":
            return False
        if not shapes.is_aggregate(own.type):
            return True
        if own.state is State.LOOSE or shapes.sole_scalar(own.type) is None:
            return False
        if shapes.is_aggregate(type_):
            # A base may be cast to its derived class.
            return not shapes.is_declared(own.type, type_)
        # A calling convention moves a struct in integers, or in vectors of its own numbers.
        return not shapes.is_integer(type_) and shapes.sole_scalar(type_) != shapes.sole_scalar(own.type)

    def _each_hosts_value(self, own: Address, watcher: Watcher) -> None:
        """Tell it of each value from the host that is assigned to this memory of the device's."""

        def if_from_host(held: Address, trail: Trail) -> None:
            if held.memory.is_hosts and held.state is State.DATA:
                watcher(held, trail)

        self._graph.watch(self._contents(own), if_from_host)

    def _contents(self, own: Address) -> Node:
        """What is stored at an address, or anywhere near it if it is that of a struct."""
        contents = Node()
        self._graph.read(own._replace(state=State.LOOSE) if self._shapes.is_struct(own.type) else own, contents)
        return contents
