"""Which operations of device code touch memory that came from the host.

Every value has a set of addresses. An address is of the device's own memory only where the code shows that: a local, a
static variable that the host lacks, or an allocation. Whatever a kernel receives, loads from the host's memory or makes
from the host's integers is the host's.

Order within a function is ignored. Each call gets its own copy of the callee's values, so that one helper may serve
both kinds of memory. An `Effort` limits the copies; calls beyond it share one.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from math import inf
from typing import NamedTuple

from omppd.abi.dwarf_index import unmangled_name
from omppd.abi.flow.effects.addresses import Addresses
from omppd.abi.flow.effects.bits import Bits
from omppd.abi.flow.effects.contents import Contents
from omppd.abi.flow.effects.scratch import Scratch
from omppd.abi.flow.effects.unseen_calls import Callee, UnseenCalls
from omppd.abi.flow.graph import ANYWHERE, OWN, Address, Graph, Holder, Memory, Origin, State, Trail
from omppd.abi.flow.operations import (
    MORE_ARGUMENTS,
    PIECE,
    RESULT,
    VIRTUAL_TABLE,
    Code,
    Kind,
    Operation,
    Path,
    Procedure,
)
from omppd.abi.flow.shapes import Shapes
from omppd.abi.flow.uses import Execution, HostMemory, Use
from omppd.abi.types import UNKNOWN, VOID, Type
from omppd.support.diagnostics import Place


class Effort(NamedTuple):
    """How far calls get copies of their callees, counted in operations."""

    depth: int
    under_one_call: int
    in_all: float


QUICK = Effort(8, 400, inf)
# For a second look before a build is refused.
THOROUGH = Effort(24, 20_000, 150_000)


class World(NamedTuple):
    """What lies outside the code."""

    shared: Collection[str]  # the variables that the host has too
    prototypes: Mapping[str, tuple[int, ...]]  # what the parameters of functions elsewhere point to
    callee: Callable[[str], Callee]  # for a variable, LIBRARY means that no unseen code has it
    # Whether a load or store of a floating number casts this memory of the device's, if only for the host.
    is_cast: Callable[[Path, Address], bool] | None = None
    has_other_type: Callable[[Operation], bool] = lambda _: False  # whether the other pass has another in its place
    # Whether the other pass calls another function at this place in this function, and both passes have one of them.
    has_other_callee: Callable[[str, Place], bool] = lambda *_: False


_OF_STD = ("_ZSt", "_ZNSt")
_NEVER_CALLED = ("__cxa_pure_virtual", "__cxa_deleted_virtual")  # they fill the gaps in a base's table
_OTHER_NUMBER = Type("float", "(another)", 3)


class _Budget:
    """Of the copies under one call in a function that is itself no copy."""

    def __init__(self, operations: int) -> None:
        self.operations = operations


class _Instance:
    """A function's values: for one call, or for all that have no copy of their own."""

    def __init__(
        self,
        symbol: str,
        entry: str,
        calls: Path = (),
        scope: Path = (),
        budget: _Budget | None = None,
        caller: "_Instance | None" = None,
        constants: Mapping[str, int] | None = None,
    ) -> None:
        self.symbol = symbol
        self.entry = entry
        self.calls = calls
        self.budget = budget
        self.caller = caller
        self.constants = constants or {}  # the parameters that its call gives a known integer
        self.scope = scope  # the call under which it shares the values of callees; empty for the whole program
        self.values: dict[str, Holder] = defaultdict(Holder)


class Solver:
    def __init__(self, code: Code, shapes: Shapes, world: World, effort: Effort = QUICK) -> None:
        self._code = code
        self._shapes = shapes
        self._effort = effort
        self._copied = 0  # operations
        self._instances: dict[str, list[_Instance]] = defaultdict(list)
        self._world = world._replace(shared=set(world.shared))
        self._graph = Graph()
        self._hosts = HostMemory(self._graph, shapes)
        self._scratch = Scratch(self._graph, shapes, self._hosts, world.has_other_type)
        self._bits = bits = Bits(self._graph, shapes, self._hosts, self._scratch)
        self._addresses = Addresses(self._graph, shapes, self._hosts, bits)
        self._contents = Contents(self._graph, shapes, self._hosts, bits, self._escapes, world.has_other_type)
        self._unseen = UnseenCalls(self._graph, self._hosts, shapes, world.prototypes, self._escapes)
        self._symbols: dict[str, Holder] = {}
        self._common: dict[tuple[str, Path], _Instance] = {}
        self._called_from_elsewhere: set[str] = set()
        self._unbuilt: list[_Instance] = []
        self._tables: dict[int, _Instance] = {}
        self._casts: set[Path] = set()
        self._some_virtual = Memory(function="(virtual)")  # what a table holds whose initializer is not shown

    def launch(self, kernel: str) -> None:
        if kernel in self._code.functions:
            self._common_instance(kernel, kernel)

    def call_from_elsewhere(self, symbol: str, pointees: Iterable[int] = ()) -> None:
        """Each argument may be the host's memory, declared with these types where they are given."""
        if symbol not in self._code.functions or symbol in self._called_from_elsewhere:
            return
        self._called_from_elsewhere.add(symbol)
        instance, declared = self._to_build(_Instance(symbol, symbol)), dict(enumerate(pointees))
        name = unmangled_name(symbol.partition("#")[0])
        for position, parameter in enumerate(self._code.functions[symbol].parameters):
            address = Address(self._hosts.elsewhere, declared.get(position, VOID))
            origin = Origin(name, f"argument {position + 1} of '{name}'")
            self._graph.add(instance.values[parameter], address, Trail(origin))
        self._graph.watch(instance.values[RESULT], self._escapes)

    def solve(self) -> list[Use]:
        while self._unbuilt or self._addresses.numbers or self._scratch.follow_copies():
            if self._unbuilt:
                self._build(self._unbuilt.pop())
            else:
                self._addresses.pass_numbers()
            self._graph.settle()
        return list(self._hosts.uses.values())

    # Once all is solved

    def untyped_uses(self) -> list[Use]:
        return list(self._hosts.untyped_uses.values())

    def conversions(self) -> list[Use]:
        return list(self._hosts.conversions.values())

    def looks(self) -> list[Use]:
        return list(self._hosts.looks.values())

    def unseen_calls(self) -> list[Use]:
        return list(self._hosts.calls.values())

    def addresses(self, symbol: str, operand: str) -> list[Address]:
        """What an operand of a function may hold."""
        return [held for instance in self._instances[symbol] for held in self._node(instance, operand).holds]

    def values_for(self, use: Use, symbol: str) -> list[tuple[str, Holder]]:
        """Those of a function, in the copies of it that are nearest to the use."""
        all_ = self._instances[symbol]
        of_entry = [each for each in all_ if each.entry == use.entry]
        on_path = [each for each in of_entry if use.path[: len(each.calls)] == each.calls]
        return [value for instance in on_path or of_entry or all_ for value in instance.values.items()]

    def stored_at(self, address: Address) -> dict[Address, Trail]:
        contents = Holder()
        self._graph.read(address, contents)
        self._graph.settle()
        return contents.holds

    def stored_within(self, address: Address) -> dict[Address, Trail]:
        return self.stored_at(address._replace(state=State.LOOSE))

    def _escapes(self, address: Address, _: Trail) -> None:
        """Another unit has got this address. If it is a function's, that unit may call it."""
        self.call_from_elsewhere(address.memory.function)

    # Functions and variables

    def _to_build(self, instance: _Instance) -> _Instance:
        self._unbuilt.append(instance)
        self._instances[instance.symbol].append(instance)
        return instance

    def _common_instance(self, symbol: str, entry: str, scope: Path = ()) -> _Instance:
        if (symbol, scope) not in self._common:
            self._common[symbol, scope] = self._to_build(_Instance(symbol, entry, scope, scope))
        return self._common[symbol, scope]

    def _node(self, instance: _Instance, name: str) -> Holder:
        if name.startswith("@"):
            return self._symbol(name[1:])
        return instance.values[name] if name else Holder()

    def _symbol(self, symbol: str) -> Holder:
        if symbol not in self._symbols:
            self._symbols[symbol] = node = Holder()
            self._graph.add(node, *self._address_of(symbol))
        return self._symbols[symbol]

    def _address_of(self, symbol: str) -> tuple[Address, Trail]:
        variable, name = self._code.variables.get(symbol), unmangled_name(symbol.partition("#")[0])
        if not variable:
            return Address(Memory(function=symbol)), OWN
        if symbol in self._world.shared or self._world.callee(symbol) is not Callee.LIBRARY:
            memory = self._hosts.certain if symbol in self._world.shared else self._hosts.elsewhere
            return Address(memory, variable.type), Trail(Origin(name, f"the variable '{name}'"))
        memory = Memory(made_by=((symbol, 0),), is_lasting=variable.type != VOID)
        cell = self._graph.cell(memory, ANYWHERE)
        if variable.initial is None and symbol.startswith(VIRTUAL_TABLE):
            self._graph.add(cell, Address(self._some_virtual), OWN)
        elif variable.initial is None:
            self._graph.add(cell, Address(self._graph.initial), Trail(Origin(name, f"what '{name}' points to")))
        for operand in variable.initial or ():
            # Not at once, since a chain of initializers may be long.
            self._graph.watch(self._symbols[symbol], partial(self._initialize, cell, operand[1:]))
        return Address(memory, variable.type), OWN

    def _initialize(self, cell: Holder, symbol: str, *_: object) -> None:
        self._graph.connect(self._symbol(symbol), cell)

    def _build(self, instance: _Instance) -> None:
        graph, addresses, contents = self._graph, self._addresses, self._contents
        through_pointer = {
            Kind.INDEX: addresses.index,
            Kind.MEMBER: addresses.member,
            Kind.LOAD: contents.load,
            Kind.STORE: contents.store,
            Kind.TRANSFER: contents.transfer,
        }
        function = self._code.functions[instance.symbol]
        for position, operation in enumerate(function.operations):
            if operation.kind is Kind.TRANSFER and function.pointees and instance.symbol.startswith(_OF_STD):
                # `std::copy` calls `memmove` only where that does the same as to assign each element.
                operation = operation._replace(part=function.pointees[0])
            operands = [self._node(instance, name) for name in operation.operands]
            path = (*instance.calls, (instance.symbol, position))
            site = Execution(operation, self._node(instance, operation.target), operands, path, instance.entry)
            if operation.kind is Kind.TRANSFER and operation.lengths:
                site = site._replace(reach=operation.lengths[0].given(instance.constants))
            match operation.kind:
                case Kind.COPY:
                    for operand in operands:
                        graph.connect(operand, site.target, site.place)
                case Kind.COMPUTE | Kind.REARRANGE:
                    for operand in operands:
                        graph.watch(operand, partial(addresses.compute, site, operand))
                case Kind.LOCAL | Kind.ALLOCATE:
                    is_pointer_array = self._shapes.is_pointer_array(operation.type)
                    is_lasting = operation.kind is Kind.ALLOCATE
                    memory = Memory(
                        is_lasting=is_lasting, is_pointer_array=is_pointer_array, made_by=path, declared=operation.type
                    )
                    graph.add(site.target, Address(memory, operation.type), OWN)
                case Kind.RECEIVE:
                    name = operation.operands[0]
                    trail = Trail(Origin(name, f"'{name}'" if name else "an argument"))
                    graph.add(site.target, Address(self._hosts.certain, operation.type), trail)
                case Kind.SHIFT:
                    graph.watch(operands[0], partial(addresses.shift, site))
                case Kind.CONVERT:
                    graph.watch(operands[0], partial(self._hosts.note_conversion, site, operation.type))
                case Kind.CALL:
                    graph.watch(operands[0], partial(self._call, instance, site, set()))
                case Kind.LOAD | Kind.STORE if self._world.is_cast and self._is_of_one_number(operation):
                    access = partial(self._maybe_cast, through_pointer[operation.kind], site)
                    self._hosts.each_place(operands[0], access, operation.type)
                case _:
                    self._hosts.each_place(operands[0], partial(through_pointer[operation.kind], site), operation.type)

    def _is_of_one_number(self, access: Operation) -> bool:
        return self._shapes.is_floating(access.type) and (access.kind, access.amount) != (Kind.LOAD, PIECE)

    def _maybe_cast(
        self, access: Callable[[Execution, Address, Trail], None], site: Execution, address: Address, trail: Trail
    ) -> None:
        """A cast that changes nothing in this pass is taken for one to some other floating type."""
        if not address.memory.is_hosts and self._world.is_cast and self._world.is_cast(site.path, address):
            self._casts.add(site.path)
        elif address.state is not State.STAGED or site.path not in self._casts:
            access(site, address, trail)
            return
        operation = site.operation._replace(type=self._shapes.types.shared(_OTHER_NUMBER))
        self._bits.note_access(site._replace(operation=operation), address, trail)

    # Calls

    def _call(self, caller: _Instance, site: Execution, called: set[Memory], callee: Address, _: Trail) -> None:
        if callee.memory in called or callee.memory.function in _NEVER_CALLED:
            return
        called.add(callee.memory)
        symbol, count = callee.memory.function, len(site.operands) - 1
        function = self._code.functions.get(symbol)
        if function and (site.operation.operands[0].startswith("@") or MORE_ARGUMENTS in function.parameters):
            instance = self._instance_for(caller, site, symbol)
            for argument, name in _bound_parameters(site, function):
                self._graph.connect(argument, instance.values[name], site.place)
            self._graph.connect(instance.values[RESULT], site.target, site.place)
        elif function:
            if len(function.parameters) == count:
                self._call_by_pointer(site.operands[1:], site.target, self._instance_for(caller, site, symbol))
        elif symbol and callee.memory is not self._some_virtual:
            self._unseen.call(site, symbol, self._world.callee(symbol))
        elif symbol or callee.memory.is_hosts:
            table = self._table(count, site.entry)
            for position, argument in enumerate(site.operands[1:]):
                self._graph.connect(argument, table.values[str(position)], site.place)
            self._graph.connect(table.values[RESULT], site.target, site.place)
            if callee.memory is self._hosts.elsewhere:
                self._unseen.call(site, "", Callee.UNSEEN_WITH_VARIABLES)

    def _table(self, count: int, entry: str) -> _Instance:
        """Stands for every function with so many parameters that an unknown pointer may hold."""
        if count not in self._tables:
            self._tables[count] = table = _Instance("", entry)
            arguments = [table.values[str(position)] for position in range(count)]
            for symbol, function in self._code.functions.items():
                if function.is_address_taken and len(function.parameters) == count:
                    self._call_by_pointer(arguments, table.values[RESULT], self._common_instance(symbol, entry))
        return self._tables[count]

    def _call_by_pointer(self, arguments: list[Holder], result: Holder, callee: _Instance) -> None:
        for argument, name in zip(arguments, self._code.functions[callee.symbol].parameters, strict=True):
            self._graph.connect(argument, callee.values[name])
        self._graph.connect(callee.values[RESULT], result)

    def _instance_for(self, caller: _Instance, site: Execution, symbol: str) -> _Instance:
        lengths = (length.given(caller.constants) for length in site.operation.lengths)
        given = zip(self._code.functions[symbol].parameters, lengths, strict=False)
        constants = {name: value for name, value in given if value != UNKNOWN}
        # A function that calls itself stays in its copy, once it has one that assumes no other integers.
        active: _Instance | None = caller
        while active and active.symbol != symbol:
            active = active.caller
        if active and active.constants.items() <= constants.items():
            return active
        cost, effort = len(self._code.functions[symbol].operations) + 1, self._effort
        budget = caller.budget or _Budget(
            effort.under_one_call if self._copied < effort.in_all else QUICK.under_one_call
        )
        # What `sum<real>` does must stay apart from what `sum<double>` does for another caller, however large it is.
        is_chosen = not caller.scope and self._world.has_other_callee(caller.symbol, site.place)
        scope = site.path if is_chosen else caller.scope
        if cost > budget.operations or len(site.path) > effort.depth:
            return self._common_instance(symbol, caller.entry, scope)
        budget.operations -= cost
        self._copied += cost
        return self._to_build(
            _Instance(symbol, caller.entry, site.path, scope, budget, caller, None if active else constants)
        )


def _bound_parameters(site: Execution, function: Procedure) -> list[tuple[Holder, str]]:
    """Each argument, with the parameter that gets it."""
    arguments, parameters = site.operands[1:], list(function.parameters)
    if MORE_ARGUMENTS in parameters:
        parameters += [MORE_ARGUMENTS] * len(arguments)
    return list(zip(arguments, parameters, strict=False))
