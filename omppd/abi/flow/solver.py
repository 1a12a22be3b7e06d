"""Which operations of device code touch memory that came from the host.

Every value has a set of addresses. An address is of the device's own memory only where the code shows that: a local, a
static variable that the host lacks, or an allocation. Whatever a kernel receives, loads from the host's memory or makes
from the host's integers is the host's. A part of the device's memory that is a byte-for-byte copy of the host's, or
that is copied there, counts as the host's too.

Order within a function is ignored. A call gets a copy of its callee while the budget of its caller lasts, so a small
helper may serve both kinds of memory, and the work stays in proportion to the code.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from enum import Enum
from functools import partial
from typing import NamedTuple

from omppd.abi.dwarf_index import unmangled_name
from omppd.abi.flow.graph import ANYWHERE, OWN, Address, Graph, Memory, Node, Origin, State, Trail, Watcher
from omppd.abi.flow.operations import MORE_ARGUMENTS, RESULT, Code, Function, Kind, Operation
from omppd.abi.flow.shapes import Shapes
from omppd.abi.types import UNKNOWN, VOID
from omppd.diagnostics import Place

# How many operations may be copied for one call of a function that is itself no copy.
_COPY_BUDGET = 400
# A cast of a member's address to its own struct could move an offset on without end.
_FARTHEST_CAST = 256

_ADDRESS_SIZE = 8

Position = tuple[str, int]  # a function's symbol, and which of its operations


class Callee(Enum):
    """What is known of a function whose code is not at hand."""

    LIBRARY = "it returns at most what it was given"
    UNSEEN = "it may do anything with its arguments"
    UNSEEN_WITH_VARIABLES = "it may also reach variables that the host has"


class World(NamedTuple):
    """What lies outside the code."""

    shared: Collection[str]  # the variables that the host has too
    prototypes: Mapping[str, tuple[int, ...]]  # what the parameters of functions elsewhere point to
    callee: Callable[[str], Callee]


class Use(NamedTuple):
    path: tuple[Position, ...]  # the calls that lead to the operation, as far as they are told apart; then itself
    entry: str  # the kernel or other function from which it was reached
    type: int
    is_cast: bool  # whether the memory is declared with another type, or with none
    is_staged: bool  # whether it is the device's copy of the host's memory
    is_certain: bool  # or whether it depends on what another unit does
    trail: Trail
    place: Place


class _Instance:
    """A function's values: for one call, or for all that have no copy of their own."""

    def __init__(self, symbol: str, entry: str, calls: tuple[Position, ...], budget: list[int] | None) -> None:
        self.symbol = symbol
        self.entry = entry
        self.calls = calls
        self.budget = budget  # shared by the copies under one call
        self.values: dict[str, Node] = defaultdict(Node)


class _Site(NamedTuple):
    instance: _Instance
    position: int
    operation: Operation

    @property
    def target(self) -> Node:
        return self.instance.values[self.operation.target]

    @property
    def place(self) -> Place:
        return self.operation.place


class Solver:
    def __init__(self, code: Code, shapes: Shapes, world: World) -> None:
        self._code = code
        self._shapes = shapes
        self._types = shapes.types
        self._world = world
        self._graph = Graph()
        self._host = Memory(is_hosts=True)
        self._elsewhere = Memory(is_hosts=True)  # what another unit gives, which may be the host's
        self._initial = Memory()  # stands for what an initializer that is not shown points to
        self._symbols: dict[str, Node] = {}
        self._common: dict[str, _Instance] = {}
        self._unbuilt: list[_Instance] = []
        self._numbers: list[tuple[_Site, int, Address, Trail]] = []
        self._done: set[object] = set()
        self._uses: dict[object, Use] = {}
        self._by_pointer: dict[int, list[str]] = defaultdict(list)
        for symbol, function in code.functions.items():
            if function.is_address_taken:
                self._by_pointer[len(function.parameters)].append(symbol)

    def launch(self, kernel: str) -> None:
        if kernel in self._code.functions:
            self._common_instance(kernel, kernel)

    def call_from_elsewhere(self, symbol: str, pointees: Iterable[int] = ()) -> None:
        """Each argument may be the host's memory, declared with these types where they are given."""
        function = self._code.functions.get(symbol)
        if not function or not self._is_first("elsewhere", symbol):
            return
        instance, declared = self._new_instance(symbol, symbol, (), None), dict(enumerate(pointees))
        for position, name in enumerate(function.parameters):
            origin = Origin(unmangled_name(symbol), f"argument {position + 1} of '{unmangled_name(symbol)}'")
            address = Address(self._elsewhere, declared.get(position, VOID))
            self._graph.add(instance.values[name], address, Trail(origin))
        self._graph.watch(instance.values[RESULT], self._call_back)

    def solve(self) -> list[Use]:
        while self._unbuilt or self._numbers:
            while self._unbuilt:
                self._build(self._unbuilt.pop())
                self._graph.settle()
            # Only now is it known which sums have an address of the device's own in them.
            numbers, self._numbers = self._numbers, []
            for number in numbers:
                self._pass_number(*number)
            self._graph.settle()
        return list(self._uses.values())

    def _is_first(self, *key: object) -> bool:
        is_first = key not in self._done
        self._done.add(key)
        return is_first

    # Functions and variables

    def _new_instance(
        self, symbol: str, entry: str, calls: tuple[Position, ...], budget: list[int] | None
    ) -> _Instance:
        self._unbuilt.append(_Instance(symbol, entry, calls, budget))
        return self._unbuilt[-1]

    def _common_instance(self, symbol: str, entry: str) -> _Instance:
        if symbol not in self._common:
            self._common[symbol] = self._new_instance(symbol, entry, (), None)
        return self._common[symbol]

    def _node(self, site: _Site, operand: int) -> Node:
        name = site.operation.operands[operand]
        if name.startswith("@"):
            return self._symbol(name[1:])
        return site.instance.values[name] if name else Node()

    def _symbol(self, symbol: str) -> Node:
        if symbol not in self._symbols:
            self._symbols[symbol] = node = Node()
            self._graph.add(node, *self._address_of(symbol))
        return self._symbols[symbol]

    def _address_of(self, symbol: str) -> tuple[Address, Trail]:
        variable = self._code.variables.get(symbol)
        if not variable:
            return Address(Memory(function=symbol)), OWN
        name, type_ = unmangled_name(symbol), variable.type
        if symbol in self._world.shared:
            return Address(self._host, type_), Trail(Origin(name, f"the variable '{name}'"))
        if self._world.callee(symbol) is not Callee.LIBRARY:
            return Address(self._elsewhere, type_), Trail(Origin(name, f"the variable '{name}'"))
        memory = Memory()
        cell = self._graph.cell(memory, ANYWHERE)
        if variable.initial is None:
            self._graph.add(cell, Address(self._initial), Trail(Origin(name, f"what '{name}' points to")))
        for operand in variable.initial or ():
            # Later, since an initializer may name its own variable.
            self._graph.watch(self._symbols[symbol], partial(self._initialize, cell, operand[1:]))
        return Address(memory, type_), OWN

    def _initialize(self, cell: Node, symbol: str, *_: object) -> None:
        self._graph.connect(self._symbol(symbol), cell)

    # Operations

    def _build(self, instance: _Instance) -> None:
        graph = self._graph
        for position, operation in enumerate(self._code.functions[instance.symbol].operations):
            site = _Site(instance, position, operation)
            match operation.kind:
                case Kind.COPY:
                    for operand in range(len(operation.operands)):
                        graph.connect(self._node(site, operand), site.target, site.place)
                case Kind.COMPUTE:
                    for operand in range(len(operation.operands)):
                        graph.watch(self._node(site, operand), partial(self._compute, site, operand))
                case Kind.LOCAL | Kind.ALLOCATE:
                    memory = Memory(is_lasting=operation.kind is Kind.ALLOCATE)
                    graph.add(site.target, Address(memory, operation.type), OWN)
                case Kind.RECEIVE:
                    name = operation.operands[0]
                    trail = Trail(Origin(name, f"'{name}'" if name else "an argument"))
                    graph.add(site.target, Address(self._host, operation.type), trail)
                case Kind.SHIFT:
                    graph.watch(self._node(site, 0), partial(self._shift, site))
                case Kind.INDEX:
                    self._each_place(site, 0, partial(self._index, site))
                case Kind.MEMBER:
                    self._each_place(site, 0, partial(self._member, site))
                case Kind.LOAD:
                    self._each_place(site, 0, partial(self._load, site))
                case Kind.STORE:
                    self._each_place(site, 0, partial(self._store, site))
                case Kind.TRANSFER:
                    self._each_place(site, 0, partial(self._transfer_to, site))
                case Kind.CALL:
                    graph.watch(self._node(site, 0), partial(self._call, site))

    def _each_place(self, site: _Site, operand: int, watcher: Watcher) -> None:
        """Tell it of all memory that an operand points to, with the host's of which that is a copy."""

        def resolve(address: Address, trail: Trail) -> None:
            if address.memory.is_hosts:
                watcher(address if address.is_pointer else Address(address.memory), trail)
            elif address.is_pointer and not address.memory.function:
                watcher(address, trail)
                self._graph.watch(self._graph.view(address.memory, address.offset, address.type), watcher)

        self._graph.watch(self._node(site, operand), resolve)

    def _note_use(self, site: _Site, type_: int, address: Address, trail: Trail) -> None:
        if not address.memory.is_hosts or type_ == VOID:
            return
        path = (*site.instance.calls, (site.instance.symbol, site.position))
        is_cast = not self._shapes.is_declared(type_, address.type)
        traits = (is_cast, address.state is State.STAGED, address.memory is self._host)
        if (key := (site.instance, site.position, type_, traits)) not in self._uses:
            self._uses[key] = Use(path, site.instance.entry, type_, *traits, trail.through(site.place), site.place)

    def _give(self, site: _Site, address: Address, trail: Trail) -> None:
        self._graph.add(site.target, address, trail.through(site.place))

    def _compute(self, site: _Site, operand: int, address: Address, trail: Trail) -> None:
        if address.memory.is_hosts:
            self._numbers.append((site, operand, address, trail))
        elif address.is_pointer:
            self._give(site, address._replace(state=State.LOOSE), trail)

    def _pass_number(self, site: _Site, operand: int, address: Address, trail: Trail) -> None:
        """Beside an address of the device's own, the host's integer is an offset."""
        others = (self._node(site, other) for other in range(len(site.operation.operands)) if other != operand)
        if not any(held.is_pointer and not held.memory.is_hosts for node in others for held in node.holds):
            self._give(site, Address(address.memory, state=State.NUMBER), trail)

    def _shift(self, site: _Site, address: Address, trail: Trail) -> None:
        amount = site.operation.amount
        part = self._shapes.part_at(address.type, amount) if amount >= 0 and address.state is not State.LOOSE else None
        if not address.is_pointer:
            self._give(site, address, trail)
        elif address.memory.is_hosts:
            # Whole elements may be skipped by bytes, as a row of a matrix with a pitch is.
            element = self._shapes.element(address.type)
            moved = VOID if self._shapes.is_aggregate(element) else element
            self._give(site, address._replace(type=part[0] if part else moved), trail)
        elif part and part[1]:
            self._give(site, address._replace(type=part[0], offset=address.offset + part[1]), trail)
            view = self._graph.view(address.memory, address.offset, address.type)
            self._graph.watch(view, partial(self._shift, site))
        else:
            is_exact = part and not self._shapes.is_bytes(address.type)
            self._give(site, address if is_exact else address._replace(state=State.LOOSE), trail)

    def _index(self, site: _Site, address: Address, trail: Trail) -> None:
        type_ = site.operation.type
        self._note_use(site, type_, address, trail)
        is_own_struct = not address.memory.is_hosts and self._shapes.is_aggregate(address.type)
        if is_own_struct and self._shapes.kind(type_) == "pointer":
            # A struct that is read as an array of pointers.
            address = address._replace(state=State.LOOSE)
        self._give(site, address, trail)

    def _member(self, site: _Site, address: Address, trail: Trail) -> None:
        operation = site.operation
        self._note_use(site, operation.type, address, trail)
        part = address._replace(type=operation.part)
        if address.memory.is_hosts or address.state is State.LOOSE:
            self._give(site, part, trail)
        elif operation.amount == UNKNOWN or (
            address.offset > _FARTHEST_CAST and not self._shapes.is_declared(operation.type, address.type)
        ):
            self._give(site, part._replace(state=State.LOOSE), trail)
        else:
            self._give(site, part._replace(offset=address.offset + operation.amount), trail)

    def _load(self, site: _Site, address: Address, trail: Trail) -> None:
        shapes, type_ = self._shapes, site.operation.type
        is_pointer = shapes.kind(type_) == "pointer"
        self._note_use(site, type_, address, trail)
        if address.memory.is_hosts:
            if is_pointer:
                self._give(site, Address(address.memory, shapes.pointee(address.type)), trail)
            if not is_pointer or not shapes.is_declared(type_, address.type):
                self._give(site, Address(address.memory, address.type, state=State.DATA), trail)
            return
        if self._is_raw(type_, address):
            self._give(site, address._replace(state=State.DATA), trail)

        def loaded(held: Address, held_trail: Trail) -> None:
            if held.memory is not self._initial:
                self._give(site, held, held_trail)
            elif is_pointer:
                self._give(site, Address(self._host, shapes.pointee(address.type)), held_trail)

        contents = Node()
        self._graph.read(address, contents, None)
        self._graph.watch(contents, loaded)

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

    def _store(self, site: _Site, address: Address, trail: Trail) -> None:
        type_, value = site.operation.type, self._node(site, 1)
        self._note_use(site, type_, address, trail)
        if address.state is State.STAGED:
            return

        def stored(held: Address, held_trail: Trail) -> None:
            if held.state is State.DATA:
                source = held._replace(state=State.EXACT)
                if self._moves_bytes(type_, address, source):
                    size = self._types.size(type_) if self._shapes.kind(type_) == "array" else UNKNOWN
                    self._transfer(site, address, trail, source, held_trail, size)
            elif address.memory.is_hosts and held.memory.is_lasting and self._types.size(type_) >= _ADDRESS_SIZE:
                self._share(site, held, Address(address.memory), trail)
            elif address.memory is self._elsewhere:
                self._call_back(held, held_trail)
            if not address.memory.is_hosts and (held.memory.is_hosts or held.is_pointer):
                self._graph.add(self._graph.cell_at(address), held, held_trail.through(site.place))

        self._graph.watch(value, stored)

    def _transfer_to(self, site: _Site, target: Address, target_trail: Trail) -> None:
        operation = site.operation
        self._note_use(site, operation.type, target, target_trail)

        def from_source(source: Address, source_trail: Trail) -> None:
            self._note_use(site, operation.type, source, source_trail)
            self._transfer(site, target, target_trail, source, source_trail, operation.amount)

        self._each_place(site, 1, from_source)

    def _transfer(
        self, site: _Site, target: Address, target_trail: Trail, source: Address, source_trail: Trail, size: int
    ) -> None:
        target, source = (end._replace(type=self._shapes.first_part_of(end.type, size)) for end in (target, source))
        if not target.memory.is_hosts and source.memory.is_hosts:
            self._share(site, target, source, source_trail)
        elif target.memory.is_hosts and not source.memory.is_hosts:
            if target.state is not State.STAGED:
                self._share(site, source, target, target_trail)
        elif not target.memory.is_hosts and self._is_first("copy", target, source, size):
            self._graph.copy_memory(target, source, size, site.place)

    def _share(self, site: _Site, own: Address, host: Address, trail: Trail) -> None:
        """From here on, whatever uses this part of the device's memory uses the host's."""
        shapes = self._shapes
        # An array of what the host's memory holds may have any length.
        is_same = not shapes.is_bytes(own.type) and shapes.is_declared(shapes.element(own.type), host.type)
        if not shapes.is_bytes(own.type):
            self._note_use(site, shapes.element(own.type) if is_same else own.type, host, trail)
        shared = Address(host.memory, own.type if is_same else host.type, state=State.STAGED)
        self._graph.add(self._graph.view(own.memory, own.offset, own.type), shared, trail.through(site.place))

    # Calls

    def _call(self, site: _Site, callee: Address, _: Trail) -> None:
        if symbol := callee.memory.function:
            self._call_symbol(site, symbol)
        elif callee.memory.is_hosts and self._is_first("by pointer", site.instance, site.position):
            for symbol in self._by_pointer[len(site.operation.operands) - 1]:
                self._call_by_pointer(site, symbol, self._common_instance(symbol, site.instance.entry))
            if callee.memory is self._elsewhere:
                self._call_unseen(site, "", Callee.UNSEEN_WITH_VARIABLES)

    def _call_symbol(self, site: _Site, symbol: str) -> None:
        if not self._is_first("call", site.instance, site.position, symbol):
            return
        function = self._code.functions.get(symbol)
        if not function:
            self._call_unseen(site, symbol, self._world.callee(symbol))
            return
        operands = site.operation.operands
        if operands[0].startswith("@") or MORE_ARGUMENTS in function.parameters:
            callee = self._instance_for(site, symbol, function)
            for operand, name in _bound_parameters(site, function):
                self._graph.connect(self._node(site, operand), callee.values[name], site.place)
            self._graph.connect(callee.values[RESULT], site.target, site.place)
        elif len(function.parameters) == len(operands) - 1:
            self._call_by_pointer(site, symbol, self._instance_for(site, symbol, function))

    def _call_by_pointer(self, site: _Site, symbol: str, callee: _Instance) -> None:
        """A pointer may stand for several functions. One that is declared for another struct gets no such memory."""
        function, shapes = self._code.functions[symbol], self._shapes

        def passed(parameter: Node, pointee: int, address: Address, trail: Trail) -> None:
            is_typed = address.is_pointer and not shapes.is_bytes(pointee) and not shapes.is_bytes(address.type)
            is_related = shapes.is_declared(pointee, address.type) or shapes.is_declared(address.type, pointee)
            is_other_number = not shapes.is_aggregate(pointee) and not shapes.is_aggregate(address.type)
            if not address.memory.is_hosts or not is_typed or is_related or is_other_number:
                self._graph.add(parameter, address, trail.through(site.place))

        for (operand, name), pointee in zip(_bound_parameters(site, function), function.pointees, strict=False):
            self._graph.watch(self._node(site, operand), partial(passed, callee.values[name], pointee))
        self._graph.connect(callee.values[RESULT], site.target, site.place)

    def _instance_for(self, site: _Site, symbol: str, function: Function) -> _Instance:
        caller, cost = site.instance, len(function.operations) + 1
        budget = caller.budget or [_COPY_BUDGET]
        is_recursive = symbol == caller.symbol or any(symbol == call[0] for call in caller.calls)
        if cost > budget[0] or is_recursive:
            return self._common_instance(symbol, caller.entry)
        budget[0] -= cost
        return self._new_instance(symbol, caller.entry, (*caller.calls, (caller.symbol, site.position)), budget)

    def _call_back(self, address: Address, _: Trail) -> None:
        """Another unit has got this address. If it is a function's, that unit may call it."""
        if address.memory.function:
            self.call_from_elsewhere(address.memory.function)

    def _call_unseen(self, site: _Site, symbol: str, callee: Callee) -> None:
        graph, operands = self._graph, range(1, len(site.operation.operands))
        pointees = self._world.prototypes.get(symbol, ())
        declared = dict(zip(operands, pointees, strict=True)) if len(pointees) == len(operands) else {}
        for operand, pointee in declared.items():
            graph.watch(self._node(site, operand), partial(self._note_argument, site, pointee))
        if callee is Callee.LIBRARY:
            for operand in operands:
                graph.watch(self._node(site, operand), partial(self._pass_through_library, site))
            return
        name = f"'{unmangled_name(symbol)}'" if symbol else "a function that is called by pointer"
        hosts, given = Address(self._elsewhere), Trail(Origin(unmangled_name(symbol), f"what {name} gives"))
        within, reached = Node(), Node()  # what the function can get hold of, and what it can give back
        visited: set[Memory] = set()

        def reach(address: Address, trail: Trail) -> None:
            if address.memory.is_hosts:
                graph.add(reached, hosts, given)
            elif address.memory.function:
                self._call_back(address, trail)
            elif address.is_pointer and address.memory is not self._initial and address.memory not in visited:
                visited.add(address.memory)
                loose = address._replace(state=State.LOOSE)
                graph.read(loose, within, None)
                graph.connect(reached, graph.cell_at(loose), site.place)
                # Otherwise all that it gives counts as the host's already.
                if callee is Callee.UNSEEN:
                    graph.add(reached, loose, trail)

        def fill(own: Address, _: Trail) -> None:
            if own.is_pointer and not own.memory.is_hosts and not own.memory.function:
                graph.watch(reached, lambda held, trail: self._share(site, own, held, trail) if held == hosts else None)

        graph.watch(within, reach)
        if callee is Callee.UNSEEN:
            graph.add(reached, Address(Memory()), OWN)
        else:
            graph.add(reached, hosts, given)
        for operand in operands:
            graph.connect(self._node(site, operand), within)
            # Only through an untyped parameter can it copy the host's bytes into a variable of any type.
            if self._shapes.is_bytes(declared.get(operand, VOID)):
                graph.watch(self._node(site, operand), fill)
        graph.connect(reached, site.target, site.place)

    def _note_argument(self, site: _Site, pointee: int, address: Address, trail: Trail) -> None:
        if address.is_pointer and not self._shapes.is_bytes(pointee):
            self._note_use(site, pointee, address, trail)

    def _pass_through_library(self, site: _Site, address: Address, trail: Trail) -> None:
        if address.memory.function:
            self._call_back(address, trail)
        elif address.is_pointer:
            moved = Address(address.memory) if address.memory.is_hosts else address._replace(state=State.LOOSE)
            self._give(site, moved, trail)


def _bound_parameters(site: _Site, function: Function) -> list[tuple[int, str]]:
    """Each argument's position among the operands, with the parameter that gets it."""
    operands, parameters = range(1, len(site.operation.operands)), list(function.parameters)
    if MORE_ARGUMENTS in parameters:
        parameters += [MORE_ARGUMENTS] * len(operands)
    return list(zip(operands, parameters, strict=False))
