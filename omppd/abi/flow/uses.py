"""The host's memory as device code sees it, and the record of each use of it.

A part of the device's memory that is a byte-for-byte copy of the host's, or that is copied there, counts as the host's:
the graph keeps a *view* of it, and whatever uses the part uses the view too.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from sys import maxsize
from typing import NamedTuple

from omppd.abi.flow.graph import Address, Graph, Holder, Mark, Memory, State, Trail, Watcher
from omppd.abi.flow.operations import Kind, Operation, Path
from omppd.abi.flow.shapes import Shapes
from omppd.abi.types import UNKNOWN, VOID
from omppd.support.diagnostics import Place

ADDRESS_SIZE = 8


class Execution(NamedTuple):
    """An operation, in one copy of its function."""

    operation: Operation
    target: Holder
    operands: list[Holder]
    path: Path
    entry: str  # the kernel or other function from which it was reached
    reach: int = 0  # the bytes that it may copy, where the operation has no constant for that; UNKNOWN for any number

    @property
    def place(self) -> Place:
        return self.operation.place

    @property
    def used_as(self) -> int:
        return self.operation.part if self.operation.kind in (Kind.LOAD, Kind.CALL) else VOID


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
    is_copy: bool = False  # whether the type is that of a variable whose bits go to or come from the memory
    is_conversion: bool = False  # of an integer from there to the type
    callee: str = ""  # the function of another unit that gets the memory, if that is the use
    copied: Path = ()  # what makes the device's variable of a copy; then the spelling and offset of the copied part
    also_copied: tuple[Path, ...] = ()  # the same part, by each step into a struct that holds it
    is_of_rows: bool = False  # whether that copy takes several rows of an array at once
    used_as: int = VOID  # of a load or call: its operation's `part`
    is_in_copied_struct: bool = False  # whether the memory is an array in the device's copy of a struct of the host's
    is_supposed: bool = False  # whether only the link can tell that the operation copies that part


class HostMemory:
    def __init__(self, graph: Graph, shapes: Shapes) -> None:
        self._graph = graph
        self._shapes = shapes
        self.certain = Memory(is_hosts=True)  # what kernels receive
        self.elsewhere = Memory(is_hosts=True)  # what another unit gives, which may be the host's
        self.uses: dict[object, Use] = {}
        self.untyped_uses: dict[object, Use] = {}  # where only the source can show a cast
        self.conversions: dict[object, Use] = {}  # of its integers to enumerations
        self.looks: dict[object, Use] = {}  # at the bits of its floating numbers
        self.calls: dict[object, Use] = {}  # of functions whose code is not at hand
        self.given_away: dict[Memory, Trail] = {}  # the device's own memory that those can reach

    def give(self, site: Execution, address: Address, trail: Trail) -> None:
        """The operation's result may be this address."""
        if site.operation.target:
            self._graph.add(site.target, address, trail.through(site.place))

    def each_place(self, pointer: Holder, watcher: Watcher, used_as: int) -> None:
        """Tell it of all memory that a value points to, with the host's of which that is a copy."""

        def resolve(address: Address, trail: Trail) -> None:
            if address.memory.is_hosts:
                watcher(address if address.is_pointer else Address(address.memory), trail)
            elif address.is_pointer and not address.memory.function:
                address = self._cast_down(address, used_as)
                watcher(address, trail)
                is_whole = self._shapes.wrapped_bytes(used_as)
                for type_ in (address.type, *(() if is_whole else self._shapes.wrapped_bytes(address.type))):
                    self._graph.watch(self._graph.view_at(address._replace(type=type_)), watcher)

        self._graph.watch(pointer, resolve)

    def _cast_down(self, own: Address, struct: int) -> Address:
        """A local's base or first member may be cast back to the local's type, although it alone is a copy."""
        shapes = self._shapes
        if own.state is not State.EXACT or shapes.kind(own.type) != "struct" or shapes.is_declared(struct, own.type):
            return own
        whole, _ = shapes.part_at(own.memory.declared, own.offset) or (VOID, 0)
        is_between = shapes.is_declared(struct, whole) and shapes.is_declared(own.type, struct)
        is_overlaid = any(shapes.kind(each) == "union" for each in shapes.starts(whole))
        return own._replace(type=struct) if is_between and not is_overlaid else own

    def note_use(
        self,
        site: Execution,
        type_: int,
        address: Address,
        trail: Trail,
        is_cast: bool = False,
        is_copy: bool = False,
        copied: Sequence[Path] = ((),),
        is_of_rows: bool = False,
        is_supposed: bool = False,
    ) -> None:
        """Without `is_cast`, it is a cast unless the memory is declared with the type."""
        if not address.memory.is_hosts:
            return
        if type_ == VOID:
            self.note_untyped_use(site, address, trail)
            return
        is_parked, is_array = address.mark is Mark.PARKED, self._shapes.kind(address.type) == "array"
        if is_parked and self._shapes.kind(type_) == "array" and self._shapes.is_bytes(type_):
            # A copy of its bytes is judged where they arrive.
            return
        if address.array != VOID and self._is_array_or_row(type_, address.array) and not is_of_rows:
            type_ = self._shapes.item(type_)
        is_step = site.operation.kind is Kind.INDEX and address.state is State.EXACT
        is_cast = is_cast or (is_step and self._shapes.differ_in_sign(type_, address.type))
        is_cast = is_cast or not self._shapes.is_declared(type_, address.type)
        traits = (is_cast, address.state is State.STAGED, address.memory is self.certain)
        key = (site.path, site.entry, type_, self._shapes.is_bytes(address.type), traits, copied[0])
        if key not in self.uses:
            trail = trail.through(site.place)
            use = Use(site.path, site.entry, type_, address.type, *traits, trail, site.place, is_copy)
            use = use._replace(
                is_in_copied_struct=use.is_staged and is_array and address.array == VOID and not is_parked
            )
            self.uses[key] = use._replace(
                copied=copied[0],
                also_copied=tuple(copied[1:]),
                is_of_rows=is_of_rows,
                used_as=site.used_as,
                is_supposed=is_supposed,
            )

    def _is_array_or_row(self, type_: int, array: int) -> bool:
        return any(self._shapes.is_same(type_, each) for each in (array, *self._shapes.rows(array)))

    def note_untyped_use(self, site: Execution, address: Address, trail: Trail) -> None:
        """The address is moved by bytes, or goes to a routine of a library."""
        if address.state is State.EXACT:
            self._note(self.untyped_uses, site, VOID, address, trail)

    def note_conversion(self, site: Execution, enumeration: int, value: Address, trail: Trail) -> None:
        """An argument that a kernel gets by value looks like an address."""
        if value.memory.is_hosts and value.state in (State.DATA, State.NUMBER, State.EXACT):
            self._note(self.conversions, site, enumeration, value, trail)

    def note_look(self, site: Execution, integer: int, number: Address, trail: Trail) -> None:
        if self._shapes.kind(number.type) == "float" and self._shapes.is_integer(integer):
            self._note(self.looks, site, integer, number, trail)

    def note_call(self, site: Execution, callee: str, address: Address, trail: Trail) -> None:
        """The function can reach this. An integer may be an address."""
        is_wide = self._shapes.is_integer(address.type) and self._shapes.types.size(address.type) >= ADDRESS_SIZE
        if address.is_pointer or is_wide:
            self._note(self.calls, site, VOID, address, trail, callee)

    def _note(
        self, uses: dict[object, Use], site: Execution, type_: int, address: Address, trail: Trail, callee: str = ""
    ) -> None:
        is_certain, trail = address.memory is self.certain, trail.through(site.place)
        use = Use(site.path, site.entry, type_, address.type, False, False, is_certain, trail, site.place)
        use = use._replace(callee=callee, used_as=site.used_as)
        uses.setdefault((site.path, site.entry, trail.origin, is_certain, callee), use)

    def receive(self, site: Execution, own: Address, host: Address, trail: Trail, size: int = UNKNOWN) -> None:
        """This part of the device's memory is copied from the host's."""
        self._share(site, own, host if host.mark is Mark.PARKED else host._replace(mark=Mark.NONE), trail, size)

    def send(self, site: Execution, own: Address, host: Address, trail: Trail, size: int = UNKNOWN) -> None:
        """This part of the device's memory is copied to the host's."""
        self._share(site, own, host._replace(mark=Mark.OUTBOUND), trail, size)

    def exchange(self, site: Execution, own: Address, host: Address, trail: Trail) -> None:
        self.receive(site, own, host, trail)
        self.send(site, own, host, trail)

    def _share(
        self, site: Execution, own: Address, host: Address, trail: Trail, size: int, is_supposed: bool = False
    ) -> None:
        """From here on, whatever uses the one uses the other."""
        shapes = self._shapes
        is_call, later = site.operation.kind is Kind.CALL, list(self._run_into(site, own, size))
        for member in later:
            self._share(site, member, host, trail, max(shapes.types.size(member.type), 0), is_call)
        if later and not is_call and host.mark is not Mark.PARKED:
            self._note_run(site, own, later[-1], host, trail)
        copied, is_supposed = self._names_of_part(own), is_supposed or own.memory.is_stand_in
        is_assigned = site.operation.kind is Kind.STORE and not shapes.is_bytes(site.operation.type)
        row = VOID if is_assigned else self._row_in_copy(own, size)
        note_copy = partial(
            self.note_use,
            site,
            trail=trail,
            is_copy=True,
            copied=copied,
            is_of_rows=row != VOID,
            is_supposed=is_supposed,
        )
        # An array of what the host's memory holds may have any length.
        is_same = not shapes.is_bytes(own.type) and shapes.is_declared(shapes.element(own.type), host.type)
        if host.mark is Mark.PARKED and self._is_taken_back(own.type, host.type, is_same):
            return
        if is_same:
            array = own.type if shapes.kind(own.type) == "array" else VOID
            source = Address(host.memory, own.type, state=State.STAGED, array=array) if is_assigned else host
            is_cast = not is_assigned and shapes.differ_in_sign(own.type, host.type)
            note_copy(row or shapes.element(own.type), source, is_cast=is_cast)
        elif not shapes.is_bytes(own.type):
            note_copy(row or shapes.item(own.type), host)
        if is_same and shapes.kind(own.type) == "float":
            # One floating number is as good as assigned, and the device may look at its bits.
            self._graph.add(self._graph.cell_at(own), Address(host.memory, own.type, state=State.DATA), trail)
            return
        if not is_same or own.loaded_as != VOID:
            type_ = self._type_of_copy(site, own, host)
        elif shapes.kind(shapes.element(own.type)) == "pointer":
            # A copy of a pointer still points to what the host has declared.
            type_ = host.type
        else:
            type_ = own.type
        self.add_view(site, own, type_, host, trail)

    def _note_run(self, site: Execution, first: Address, last: Address, host: Address, trail: Trail) -> None:
        """A copy of several members depends on their order and distances, even if each has one type for all targets."""
        for start, struct in list(first.memory.structs):
            if run := self._shapes.run_of_members(struct, first.offset - start, last.offset - start):
                copied, is_supposed = self._names_of_part(last), first.memory.is_stand_in
                self.note_use(
                    site, run, host, trail, is_cast=True, is_copy=True, copied=copied, is_supposed=is_supposed
                )

    def _names_of_part(self, own: Address) -> list[Path]:
        """A unit that is only given a struct knows it by its own steps into it, and not by what makes the variable."""
        types = self._shapes.types
        starts = [(own.memory.made_by, 0)]
        for (start, struct), steps in own.memory.structs.items():
            if 0 <= own.offset - start < types.size(struct):
                starts += [(step, start) for step in steps]
        spelling = types.spelling(own.type)
        return [(*path, (spelling, own.offset - start)) for path, start in starts]

    def _run_into(self, site: Execution, own: Address, size: int) -> Iterator[Address]:
        """The members after this one that a copy takes too, as `memcpy(&p.x, from, 3 * sizeof p.x)` does."""
        shapes, moved = self._shapes, site.operation.type
        if size == UNKNOWN:
            # GCC turns a small `memcpy` into a load and a store of so many bytes.
            size = site.reach or (max(shapes.types.size(moved), 0) if shapes.is_bytes(moved) else 0)
        if size == UNKNOWN and not shapes.ends_a_run(own.type):
            size = maxsize
        if self.may_be_past_member(own):
            yield from self.members_after(own)
        elif own.state is State.EXACT or own.stepped:
            yield from self.members_after(own, own.stepped + size)

    def may_be_past_member(self, own: Address) -> bool:
        return 0 < self._shapes.types.size(own.type) <= own.stepped

    def members_after(self, own: Address, size: int = maxsize) -> Iterator[Address]:
        """The later members of the structs around this one, that start within so many bytes from its start."""
        taken = self._shapes.types.size(own.type)
        for start, struct in list(own.memory.structs) if 0 < taken < size else ():
            for type_, offset in self._shapes.members_after(struct, own.offset - start, taken, size):
                yield Address(own.memory, type_, start + offset)

    def _is_taken_back(self, own: int, parked: int, is_same: bool) -> bool:
        """Whether a struct is back in a variable of its type, or on its way there through registers."""
        shapes = self._shapes
        if is_same:
            return shapes.is_struct(own)
        return not shapes.is_bytes(own) and (shapes.holds(parked, own) or shapes.kind(own) == "opaque")

    def _row_in_copy(self, own: Address, size: int) -> int:
        """A copy of several rows at once depends on their length. VOID if it stays within one row."""
        rows = self._shapes.rows(own.type)
        if size == UNKNOWN:
            return rows[0] if rows and not own.is_in_row else VOID
        return next((row for row in rows if self._shapes.types.size(row) < size), VOID)

    def _type_of_copy(self, site: Execution, own: Address, host: Address) -> int:
        """The type as which a copy may be used without a cast."""
        operation, shapes = site.operation, self._shapes
        if host.state is State.STAGED:
            return host.type
        for end in (own, host):
            if not shapes.is_bytes(end.loaded_as):
                return end.loaded_as
        if operation.kind is Kind.TRANSFER and not shapes.is_bytes(operation.part):
            return operation.part if shapes.is_declared(operation.part, host.type) else VOID
        # A number that is assigned may be read back as it was written. Bytes may be anything that the host put there.
        is_assigned = operation.kind is Kind.STORE and (
            shapes.is_storage(own.type) or shapes.is_floating(operation.type)
        )
        return operation.type if is_assigned else VOID

    def add_view(self, site: Execution, own: Address, type_: int, host: Address, trail: Trail) -> None:
        if own.memory.is_stand_in:
            return
        shapes = self._shapes
        array = VOID if shapes.item(own.type) == own.type or shapes.is_bytes(own.type) else own.type
        view = Address(host.memory, type_, state=State.STAGED, mark=host.mark, array=array)
        self._graph.add(self._graph.view_at(own), view, trail.through(site.place))
