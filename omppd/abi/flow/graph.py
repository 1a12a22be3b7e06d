"""Sets of addresses that grow along edges until nothing changes.

Each address crosses each edge once, and no set grows past a fixed size, so the work stays in proportion to the edges.
A set that is large takes variables of one type to be one variable. One that is full forgets types and offsets as well.
Both can only make more memory count as the host's.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from enum import Enum
from functools import partial
from typing import NamedTuple

from omppd.abi.flow.operations import Path
from omppd.abi.types import VOID
from omppd.support.diagnostics import Place

ANYWHERE = -1  # the offset of what was stored at an unknown one
# Copies of unknown size, going round in a circle, would move an offset on without end. Past this it becomes unknown.
_FARTHEST = 256

_LARGE = 6
_FULL = 16


class State(Enum):
    EXACT = "a pointer"
    LOOSE = "a pointer into the device's memory, at an unknown offset"
    STAGED = "a pointer to the device's copy of the host's memory"
    DATA = "the bits that were read from there"
    NUMBER = "an integer that arithmetic has made from such bits"


class Mark(Enum):
    """What more is known of a STAGED pointer, or of DATA."""

    NONE = "nothing"
    OUTBOUND = "the memory goes to the host, and so does whatever is copied into it"
    PARKED = "it is a value of the device's that lies in untyped memory, and that was assigned the host's data"
    OVERLAID = "the variable has been written as another type"
    RAW = "it is a piece of a union, and none of its members"
    MEMBER = "it is a floating member of a union, and counts as bits only on its way into such a union or to the host"


class Memory:
    """A variable, an allocation or a function; or all of the host's memory at once."""

    def __init__(
        self,
        is_hosts: bool = False,
        is_lasting: bool = False,
        is_pointer_array: bool = False,
        function: str = "",
        made_by: Path = (),
        is_stand_in: bool = False,
        declared: int = VOID,
    ) -> None:
        self.is_hosts = is_hosts
        self.is_lasting = is_lasting  # whether the host could read it after the kernel
        self.is_pointer_array = is_pointer_array  # only then has each element a cell of its own
        self.function = function
        self.made_by = made_by  # the operation that makes a local; for a static variable, its symbol with 0
        self.is_stand_in = is_stand_in  # for a struct that another unit gives, and that may be the device's own
        self.declared = declared  # a local's type
        self.is_given_float = False  # whether the code stores a floating number in a union there, other than zero
        self.written_members = Holder()  # of a union there: their types
        # The operations that step to the members of a struct, by its offset and type.
        self.structs: dict[tuple[int, int], dict[Path, None]] = defaultdict(dict)
        self.merged_into: Memory | None = None
        self.is_flat = False  # whether one cell and one view stand for all
        self.contents: Holder | None = None  # all that its cells hold
        self.cells: dict[int, Holder] = {}  # what it holds, by offset
        self.views: dict[
            tuple[int, int], Holder
        ] = {}  # the host's memory of which a part is a copy, by offset and type
        self.cell_watchers: list[Callable[[int, Holder], None]] = []
        self.view_watchers: list[Callable[[tuple[int, int], Holder], None]] = []

    def merged(self) -> "Memory":
        """The memory that holds its cells now."""
        memory = self
        while memory.merged_into:
            memory = memory.merged_into
        return memory


class Address(NamedTuple):
    memory: Memory
    type: int = VOID  # with which that memory is declared
    offset: int = 0
    state: State = State.EXACT
    loaded_as: int = VOID  # for DATA from the device's untyped memory or arrays of integers: the type that it had
    through: int = VOID  # in a union: the struct whose member this is
    is_in_row: bool = False  # whether it has been stepped into an array of arrays
    stepped: int = 0  # bytes on from the start of a struct's member that is no array; its size if it may be past it
    is_byte: bool = False  # for DATA and NUMBER: whether it comes from a load of one byte
    mark: Mark = Mark.NONE
    array: int = VOID  # for STAGED: the device's array that is the copy, and that may have any length

    @property
    def is_pointer(self) -> bool:
        return self.state not in (State.DATA, State.NUMBER)


class Origin(NamedTuple):
    name: str  # of a variable, a parameter or a function
    description: str


class Trail(NamedTuple):
    """How an address first came to a node."""

    origin: Origin
    place: Place | None = None
    earlier: "Trail | None" = None

    def through(self, place: Place | None) -> "Trail":
        return self if place in (None, self.place) else Trail(self.origin, place, self)

    def places(self) -> Iterator[Place]:
        trail: Trail | None = self
        while trail and trail.place:
            yield trail.place
            trail = trail.earlier


OWN = Trail(Origin("", "the device's own memory"))
Watcher = Callable[[Address, Trail], None]
Conversion = Callable[[Address], Address | None]  # what a copy makes of each thing that a cell holds


class Holder:
    __slots__ = ("holds", "watchers")

    def __init__(self) -> None:
        self.holds: dict[Address, Trail] = {}
        self.watchers: list[Watcher] = []


class _Move(NamedTuple):
    target: Address
    source: Address
    size: int  # negative if unknown

    def takes(self, offset: int) -> bool:
        start = self.source.offset
        is_inside = start <= offset and (self.size < 0 or offset < start + self.size)
        return is_inside or offset == ANYWHERE or self.source.state is State.LOOSE

    def moved(self, offset: int) -> int:
        is_loose = any(end.state is State.LOOSE or end.memory.is_pointer_array for end in (self.target, self.source))
        new = offset - self.source.offset + self.target.offset
        return ANYWHERE if is_loose or offset == ANYWHERE or (self.size < 0 and new > max(offset, _FARTHEST)) else new


class Graph:
    def __init__(self) -> None:
        self._pending: deque[tuple[Watcher, Address, Trail]] = deque()
        self.initial = Memory()  # stands for what an initializer that is not shown points to
        self._first_alike: dict[tuple[object, ...], Memory] = {}
        self._edges: set[tuple[Holder, Holder]] = set()

    def add(self, node: Holder, address: Address, trail: Trail) -> None:
        if address in node.holds:
            return
        if len(node.holds) >= _LARGE and not address.memory.function:
            address = self._widened(node, address)
        if address not in node.holds:
            node.holds[address] = trail
            self._pending.extend((watcher, address, trail) for watcher in node.watchers)

    def _widened(self, node: Holder, address: Address) -> Address:
        """An address that stands for this one, and that the set probably has already."""
        memory, is_full = address.memory, len(node.holds) >= _FULL
        if memory.is_hosts:
            return Address(memory, state=State.EXACT if address.is_pointer else State.DATA) if is_full else address
        if is_full:
            address = Address(memory, state=State.LOOSE if address.is_pointer else State.DATA)
        if memory is not self.initial:
            alike = self._first_alike.setdefault(
                (node, memory.is_stand_in, memory.is_lasting, memory.is_pointer_array, *address[1:]), memory
            )
            self._merge(alike.merged(), memory.merged())
            address = address._replace(memory=alike)
        if is_full:
            self._flatten(memory.merged())
        return address

    def _flatten(self, memory: Memory) -> None:
        if not memory.is_flat:
            memory.is_flat = True
            self._unite([(cell, self.cell(memory, ANYWHERE)) for cell in list(memory.cells.values())])
            self._unite([(view, self.view(memory, 0, VOID)) for view in list(memory.views.values())])

    def _unite(self, pairs: list[tuple[Holder, Holder]]) -> None:
        for one, other in pairs:
            self.connect(one, other)
            self.connect(other, one)

    def _merge(self, kept: Memory, other: Memory) -> None:
        if kept is other:
            return
        other.merged_into = kept
        pairs = [(cell, self.cell(kept, offset)) for offset, cell in other.cells.items()]
        pairs += [(view, self.view(kept, *key)) for key, view in other.views.items()]
        self._unite(pairs)
        if other.is_flat:
            self._flatten(kept)
        for cell_watcher in other.cell_watchers:
            self._each_cell(kept, cell_watcher)
        for view_watcher in other.view_watchers:
            self._each_view(kept, view_watcher)

    def watch(self, node: Holder, watcher: Watcher) -> None:
        """It will be told of every address that the node has, or gets."""
        node.watchers.append(watcher)
        self._pending.extend((watcher, address, trail) for address, trail in node.holds.items())

    def connect(self, source: Holder, target: Holder, place: Place | None = None) -> None:
        if source is not target and (source, target) not in self._edges:
            self._edges.add((source, target))
            self.watch(source, lambda address, trail: self.add(target, address, trail.through(place)))

    def settle(self) -> None:
        while self._pending:
            watcher, address, trail = self._pending.popleft()
            watcher(address, trail)

    def cell(self, memory: Memory, offset: int) -> Holder:
        memory = memory.merged()
        offset = ANYWHERE if memory.is_flat else offset
        if offset not in memory.cells:
            memory.cells[offset] = Holder()
            for watcher in list(memory.cell_watchers):
                watcher(offset, memory.cells[offset])
        return memory.cells[offset]

    def view(self, memory: Memory, offset: int, type_: int) -> Holder:
        memory = memory.merged()
        offset, type_ = (0, VOID) if memory.is_flat else (offset, type_)
        if (offset, type_) not in memory.views:
            memory.views[offset, type_] = Holder()
            for watcher in list(memory.view_watchers):
                watcher((offset, type_), memory.views[offset, type_])
        return memory.views[offset, type_]

    def read(self, address: Address, target: Holder) -> None:
        """Whatever is stored at an address of the device's own goes to the node."""
        memory = address.memory.merged()
        if address.state is not State.LOOSE:
            for offset in (address.offset, ANYWHERE):
                self.connect(self.cell(memory, offset), target)
            return
        if not memory.contents:
            memory.contents = contents = Holder()
            self._each_cell(memory, lambda _, cell: self.connect(cell, contents))
        self.connect(memory.contents, target)

    def view_at(self, address: Address) -> Holder:
        return self.view(address.memory, 0 if address.memory.is_pointer_array else address.offset, address.type)

    def cell_at(self, address: Address) -> Holder:
        return self.cell(address.memory, ANYWHERE if address.state is State.LOOSE else address.offset)

    def copy_memory(
        self, target: Address, source: Address, size: int, place: Place, convert: Conversion | None
    ) -> None:
        """Between two addresses of the device's own. A negative size is unknown."""
        move = _Move(target, source, size)

        def add_converted(copy: Holder, held: Address, trail: Trail) -> None:
            if convert and (converted := convert(held)):
                self.add(copy, converted, trail.through(place))

        def copy_cell(offset: int, cell: Holder) -> None:
            if not move.takes(offset):
                return
            copy = self.cell(target.memory, move.moved(offset))
            if convert:
                self.watch(cell, partial(add_converted, copy))
            else:
                self.connect(cell, copy, place)

        self._each_cell(source.memory, copy_cell)
        self._copy_views(move, place, are_outbound=False)
        self._copy_views(_Move(source, target, size), place, are_outbound=True)

    def _copy_views(self, move: _Move, place: Place, are_outbound: bool) -> None:
        """Those of the parts. What comes from the host goes along with a copy, and what goes there against it."""
        source = move.source

        def copy_address(offset: int, type_: int, address: Address, trail: Trail) -> None:
            is_of_enclosing_value = address.mark is Mark.PARKED and type_ == VOID and source.type != VOID
            if (address.mark is Mark.OUTBOUND) == are_outbound and not is_of_enclosing_value:
                self.add(self.view(move.target.memory, offset, type_), address, trail.through(place))

        def copy_view(key: tuple[int, int], view: Holder) -> None:
            if move.takes(key[0]) and key != (source.offset, source.type) and not source.memory.merged().is_flat:
                offset = move.moved(key[0])
                self.watch(view, partial(copy_address, key[0] if offset == ANYWHERE else offset, key[1]))

        self._each_view(source.memory, copy_view)

    def _each_cell(self, memory: Memory, watcher: Callable[[int, Holder], None]) -> None:
        memory = memory.merged()
        memory.cell_watchers.append(watcher)
        for offset, cell in list(memory.cells.items()):
            watcher(offset, cell)

    def _each_view(self, memory: Memory, watcher: Callable[[tuple[int, int], Holder], None]) -> None:
        memory = memory.merged()
        memory.view_watchers.append(watcher)
        for key, view in list(memory.views.items()):
            watcher(key, view)
