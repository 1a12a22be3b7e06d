"""Bits that cross as values, and that the device's own variables give another type.

    union { uint64_t bits; real value; } both = {from_host};
    return both.value;

No address of the host's is cast here, and yet a `real` crosses. So a cell remembers that it was assigned the host's
data, and reading it as another type counts as a cast. For the way back, an integer remembers the variable whose bits
it has.
"""

from functools import partial

from omppd.abi.flow.effects.scratch import Scratch
from omppd.abi.flow.graph import ANYWHERE, OWN, Address, Graph, Holder, Mark, State, Trail
from omppd.abi.flow.operations import Kind, Path
from omppd.abi.flow.shapes import Shapes
from omppd.abi.flow.uses import Execution, HostMemory
from omppd.abi.types import VOID


class Bits:
    def __init__(self, graph: Graph, shapes: Shapes, hosts: HostMemory, scratch: Scratch) -> None:
        self._graph = graph
        self._shapes = shapes
        self._hosts = hosts
        self._scratch = scratch
        self._watched: set[tuple[Path, Address, int]] = set()

    def note_access(self, site: Execution, address: Address, trail: Trail) -> None:
        """Of a load, a store or a step to a part, through the operation's type."""
        type_ = site.operation.type
        if address.memory.is_hosts:
            self._hosts.note_use(site, type_, address, trail)
        elif self._is_pun(type_, address):
            self._watch_values(site, address, type_)
            if site.operation.kind in (Kind.STORE, Kind.MEMBER, Kind.TRANSFER):
                self._note_overlay(type_, address)
        else:
            self._scratch.note_access(site, address)

    def note_copy(self, site: Execution, end: Address, trail: Trail) -> None:
        if end.memory.is_hosts:
            self._hosts.note_use(site, site.operation.type, end, trail)
        else:
            self._scratch.note_access(site, end)

    def _note_overlay(self, written_as: int, own: Address) -> None:
        """What is written here may leave as the variable's own numbers."""
        shapes, bits = self._shapes, own._replace(state=State.DATA, mark=Mark.OVERLAID)
        if shapes.is_struct_of_floats(own.type):
            number = shapes.starts(own.type)[-1]
            if shapes.overlays(written_as, number):
                self._graph.add(self._graph.cell(own.memory, ANYWHERE), bits._replace(loaded_as=number), OWN)
        elif shapes.overlays(written_as, own.type):
            self._graph.add(self._graph.cell_at(own), bits, OWN)

    def overlaid_number(self, bits: Address) -> int:
        """The type as which they may leave."""
        return bits.loaded_as or self._shapes.element(bits.type)

    def copy(self, site: Execution, target: Address, source: Address, size: int) -> None:
        """Between two variables of the device's."""
        shapes = self._shapes
        is_typed = not shapes.is_bytes(source.type) and "opaque" not in map(shapes.kind, (target.type, source.type))
        to_bytes = is_typed and shapes.is_bytes(target.type)
        to_other_type = is_typed and not to_bytes and shapes.are_unrelated(target.type, source.type)
        convert = partial(self._in_other_type, target.type, source.type) if to_other_type else None
        self._graph.copy_memory(target, source, size, site.place, convert)
        if to_bytes:
            self._graph.watch(self._contents(source), partial(self._stage_value, site, target, source.type))
        elif to_other_type:
            if not self._is_split(target.type, source.type):
                read_as = shapes.element(target.type) if shapes.is_words(target.type) else target.type
                self._watch_values(site, source, read_as)
            if not shapes.is_storage(source.type) or shapes.is_storage(target.type):
                self.keep_bits_of(source._replace(loaded_as=VOID), target, OWN.through(site.place))
            if shapes.is_floating(target.type):
                self._note_overlay(source.type, target)

    def _is_split(self, target: int, source: int) -> bool:
        """Whether a variable is taken apart into words, as for a shuffle. They may be put together again."""
        return self._shapes.is_storage(target) and not self._shapes.is_storage(source)

    def _in_other_type(self, target: int, source: int, held: Address) -> Address | None:
        if held.state is not State.DATA or held.mark is Mark.OVERLAID:
            return held
        if held.memory.is_hosts:
            # The words lead to the source, which still has the value.
            return Address(held.memory, state=State.NUMBER) if self._is_split(target, source) else held
        is_back_in_its_type = not self._shapes.are_unrelated(target, held.type)
        return None if is_back_in_its_type else held

    def _stage_value(self, site: Execution, buffer: Address, type_: int, held: Address, trail: Trail) -> None:
        if held.memory.is_hosts and held.state is State.DATA:
            self._hosts.add_view(site, buffer, type_, held._replace(mark=Mark.PARKED), trail)

    def copy_to_host(self, site: Execution, host: Address, trail: Trail, source: Address) -> None:
        self._graph.watch(self._contents(source), partial(self.send_bits, site, host, trail))

    def send_bits(self, site: Execution, host: Address, trail: Trail, held: Address, held_trail: Trail) -> None:
        """What is held goes to the host's memory. It may be the bits of a variable of the device's."""
        shapes = self._shapes
        if held.state is not State.DATA or held.memory.is_hosts:
            return
        # The line that took the bits is the one that names their type.
        *_, taken_at = site.place, *held_trail.places()
        trail = trail.through(site.place)
        site = site._replace(operation=site.operation._replace(place=taken_at))
        stored = site.operation.type
        is_other_float = all(map(shapes.is_floating, (held.type, stored))) and shapes.overlays(stored, held.type)
        if held.mark is Mark.OVERLAID:
            self._hosts.add_view(site, held, self.overlaid_number(held), host._replace(mark=Mark.OUTBOUND), trail)
        elif shapes.is_users_union(held.type) and held.mark is not Mark.RAW:
            for view in shapes.other_views(held.type, held.through):
                self._note_reinterpretation(site, stored, view, Address(host.memory), trail)
        elif (shapes.is_storage(held.type) and held.loaded_as == VOID) or is_other_float:
            self._hosts.note_use(site, shapes.element(held.type), host, trail, is_cast=True, is_copy=True)
        else:
            self._hosts.send(site, held._replace(state=State.EXACT, mark=Mark.NONE), host, trail)

    def keep_bits_of(self, source: Address, holder: Address, trail: Trail) -> None:
        """The integers in the holder will be known as the source's bits."""
        if self._shapes.is_all_integers(holder.type) and not self._shapes.is_bytes(holder.type):
            self._graph.add(self._graph.cell_at(holder), source._replace(state=State.DATA), trail)

    def note_value(self, site: Execution, stored_as: int, read_as: int, held: Address, trail: Trail) -> None:
        """What was stored as one type is read as another. It may be the host's value, or the bits of one."""
        if held.state is not State.DATA or held.mark is Mark.OVERLAID:
            return
        if held.memory.is_hosts:
            self._note_reinterpretation(site, stored_as, read_as, held, trail)
        elif not self._shapes.is_bytes(held.type) and self._shapes.are_unrelated(read_as, held.type):
            self._watch_values(site, held._replace(state=State.EXACT), read_as)

    def _watch_values(self, site: Execution, own: Address, read_as: int) -> None:
        if (key := (site.path, own, read_as)) not in self._watched:
            self._watched.add(key)
            self._graph.watch(self._contents(own), partial(self.note_value, site, own.type, read_as))

    def _note_reinterpretation(
        self, site: Execution, stored_as: int, read_as: int, value: Address, trail: Trail
    ) -> None:
        """The host's value was stored as one type, and is read as another."""
        shapes = self._shapes
        written = value.type if shapes.is_floating(value.type) else stored_as
        is_of_float = shapes.is_floating(written)
        if shapes.reinterprets(written, read_as):
            source = Address(value.memory, written if is_of_float else VOID, state=State.STAGED)
            self._hosts.note_use(site, read_as, source, trail, is_cast=True, is_copy=True)
        elif not (is_of_float and shapes.is_words(read_as)):
            # In the other pass it may be a cast.
            self._hosts.note_use(site, read_as, Address(value.memory, read_as, state=State.STAGED), trail)
        elif shapes.is_floating(stored_as):
            self._hosts.note_look(site, read_as, value, trail)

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

    def _contents(self, own: Address) -> Holder:
        """What is stored at an address, or anywhere near it if it is that of a struct."""
        contents = Holder()
        self._graph.read(own._replace(state=State.LOOSE) if self._shapes.is_struct(own.type) else own, contents)
        return contents
