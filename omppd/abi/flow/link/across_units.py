"""The link-time check of casts: whether the host's memory reaches a unit's hazards by way of other units."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from omppd.abi.dwarf_index import is_template_instance
from omppd.abi.facts import Facts
from omppd.abi.flow.aliases import aliases_among
from omppd.abi.flow.effects.unseen_calls import Callee
from omppd.abi.flow.graph import Address
from omppd.abi.flow.in_unit import prototypes_of
from omppd.abi.flow.link.choices import misreadings
from omppd.abi.flow.link.record import ChosenReaders, Flow, Hazard
from omppd.abi.flow.operations import (
    RESULT,
    Code,
    Kind,
    Operation,
    Path,
    Pool,
    Position,
    Procedure,
    Variable,
    address_of,
)
from omppd.abi.flow.shapes import Shapes
from omppd.abi.flow.solver import QUICK, THOROUGH, Effort, Solver, World
from omppd.abi.flow.uses import Use
from omppd.abi.types import Types
from omppd.support.diagnostics import Diagnostic, Note


def flow_of(facts: Facts, shared: Sequence[str], hazards: Sequence[Hazard] = (), pools: Sequence[Pool] = ()) -> Flow:
    return Flow(facts.code(), facts.types, shared, prototypes_of(facts), hazards, pools)


class UnitCode(NamedTuple):
    """One unit's code for one target."""

    name: str
    defines: Collection[str]
    needs: Collection[str]
    has_variables: bool
    flow: Flow | None  # None where its object does not say what the code does
    has_host_layouts: bool  # it compiled once


class Program:
    """The code of all units as one. A symbol that is a unit's own gets the unit's number."""

    def __init__(self, modules: Sequence[UnitCode]) -> None:
        self.modules = modules
        self.unseen = [module for module in modules if not module.flow]
        self.needed_by_unseen = {symbol for module in self.unseen for symbol in module.needs}
        self.needed = {symbol for module in modules for symbol in module.needs}
        self.types = Types()
        self.shapes = Shapes(self.types, are_of_many_units=True)
        self.functions: dict[str, Procedure] = {}
        self.variables: dict[str, Variable] = {}
        self.shared: set[str] = set()
        self.pools: set[Pool] = set()
        self.with_host_layouts: set[str] = set()  # functions and variables
        self.prototypes: dict[str, tuple[int, ...]] = {}
        self.owners: dict[str, UnitCode] = {}
        self.hazards: dict[Position, list[tuple[Path, UnitCode, Diagnostic]]] = defaultdict(list)
        self.choices: list[tuple[Path, UnitCode, Diagnostic, ChosenReaders]] = []
        self.definers = {symbol: module for module in reversed(modules) for symbol in module.defines}
        # Only the callers of an alias may have its type.
        prototypes = (module.flow.prototypes for module in modules if module.flow)
        self._arities = {symbol: len(pointees) for of_unit in prototypes for symbol, pointees in of_unit.items()}
        for number, module in enumerate(modules):
            if module.flow:
                self._add(module, module.flow, f"#{number}")

    def _add(self, module: UnitCode, flow: Flow, suffix: str) -> None:
        flow = flow.moved_to(self.types)
        own = (flow.code.functions.keys() | flow.code.variables.keys()) - {*module.defines, *module.needs}

        def symbol_of(symbol: str) -> str:
            return symbol + suffix if symbol in own else symbol

        def renamed(operands: Sequence[str]) -> tuple[str, ...]:
            return tuple(address_of(symbol_of(each[1:])) if each.startswith("@") else each for each in operands)

        aliases = aliases_among(module.defines, flow.code, self._arities)
        forwarders = {symbol: _forwarder(meanings, flow.code) for symbol, meanings in aliases.items()}
        for symbol, function in {**flow.code.functions, **forwarders}.items():
            operations = [each._replace(operands=renamed(each.operands)) for each in function.operations]
            self.functions[symbol_of(symbol)] = function._replace(operations=operations)
            self.owners[symbol_of(symbol)] = module
        for symbol, variable in flow.code.variables.items():
            if symbol not in aliases and (symbol not in module.needs or symbol not in self.variables):
                initial = None if variable.initial is None else renamed(variable.initial)
                self.variables[symbol_of(symbol)] = variable._replace(initial=initial)
        self.shared.update(map(symbol_of, flow.shared))
        self.pools.update(((symbol_of(symbol), position), offset) for (symbol, position), offset in flow.pools)
        if module.has_host_layouts:
            self.with_host_layouts.update(map(symbol_of, (*own, *module.defines)))
        self.prototypes |= flow.prototypes
        for hazard in flow.hazards:
            for path in hazard.paths:
                whole = tuple((symbol_of(symbol), position) for symbol, position in path)
                if hazard.choice:
                    self.choices.append((whole, module, hazard.diagnostic, hazard.choice))
                else:
                    self.hazards[whole[-1]].append((whole, module, hazard.diagnostic))


def _forwarder(symbols: Sequence[str], code: Code) -> Procedure:
    """A function that hands its arguments to each of these."""
    first = code.functions[symbols[0]]
    place = first.operations[0].place if first.operations else ("", 0)
    calls = [Operation(Kind.CALL, RESULT, (address_of(symbol), *first.parameters), place) for symbol in symbols]
    return Procedure(first.parameters, first.pointees, calls)


def is_kernel(function: Procedure) -> bool:
    """Or any other function that takes nothing, which may be started as one at no loss."""
    return not function.parameters or any(operation.kind is Kind.RECEIVE for operation in function.operations)


def cast_types(flow: Flow) -> list[int]:
    """The types to which one unit's kernels cast the host's memory."""
    solver = Solver(flow.code, Shapes(flow.types), World(flow.shared, flow.prototypes, lambda _: Callee.LIBRARY))
    for symbol, function in flow.code.functions.items():
        if is_kernel(function):
            solver.launch(symbol)
    return list(dict.fromkeys(use.type for use in solver.solve() if use.is_cast))


def _callee(program: Program, symbol: str) -> Callee:
    definer = program.definers.get(symbol)
    is_seen_variable = (
        definer and definer.flow and symbol in program.variables and symbol not in program.needed_by_unseen
    )
    # An object does not list its instances of templates.
    if is_seen_variable or not (definer or is_template_instance(symbol)):
        return Callee.LIBRARY
    return Callee.UNSEEN_WITH_VARIABLES if any(module.has_variables for module in program.unseen) else Callee.UNSEEN


def _is_cast(program: Program, path: Path, own: Address) -> bool:
    """Whether the type of an access differs by target, and that of the device's memory does not."""
    if not any(_hazards_at(program, path)):
        return False
    if program.shapes.is_bytes(own.type):
        return True
    return program.shapes.is_floating(own.type) and any(
        maker[0] in program.with_host_layouts or (maker, own.offset) in program.pools
        for maker in own.memory.made_by[-1:]
    )


def _idle_solver(program: Program, effort: Effort) -> Solver:
    is_cast = partial(_is_cast, program) if program.hazards else None
    world = World(program.shared, program.prototypes, partial(_callee, program), is_cast)
    return Solver(Code(program.functions, program.variables), program.shapes, world, effort)


def solver_for(program: Program, effort: Effort) -> Solver:
    """With every kernel launched, and every function called that unseen code may call."""
    solver, needed_by_unseen = _idle_solver(program, effort), program.needed_by_unseen
    shares_a_variable = not needed_by_unseen.isdisjoint(program.variables)
    for symbol, function in program.functions.items():
        if symbol in needed_by_unseen or (function.is_address_taken and shares_a_variable):
            solver.call_from_elsewhere(symbol)
        elif is_kernel(function):
            solver.launch(symbol)
    return solver


def _uses_in(program: Program, symbol: str) -> list[Use] | None:
    """Of whatever a function is given."""
    if symbol not in program.functions:
        is_of_library = symbol in program.needed and _callee(program, symbol) is Callee.LIBRARY
        return [] if is_of_library else None
    solver = _idle_solver(program, QUICK)
    solver.call_from_elsewhere(symbol, program.functions[symbol].pointees)
    return [use for use in solver.solve() if not use.is_certain]


def _add_hazards_of_choices(program: Program) -> None:
    shapes, uses_in = Shapes(program.types), cache(partial(_uses_in, program))
    for path, module, diagnostic, choice in program.choices:
        symbol, position = path[-1]
        operations = program.functions[symbol].operations if symbol in program.functions else ()
        for operation in operations[position : position + 1]:
            for onward, reason in misreadings(choice, operation, shapes, uses_in):
                whole, told = (*path, *onward), diagnostic._replace(notes=(Note(reason), *diagnostic.notes))
                program.hazards[whole[-1]].append((whole, module, told))


def check_casts(program: Program, target: str) -> list[Diagnostic]:
    _add_hazards_of_choices(program)
    if not program.hazards or not any(_reached_hazards(program, QUICK, target)):
        return []
    return list(_reached_hazards(program, THOROUGH, target))


def _reached_hazards(program: Program, effort: Effort, target: str) -> Iterator[Diagnostic]:
    solver = solver_for(program, effort)
    for use in (*solver.solve(), *solver.untyped_uses(), *solver.conversions(), *solver.unseen_calls()):
        paths = (use.path, use.copied, *use.also_copied)
        for module, diagnostic in (found for path in paths for found in _hazards_at(program, path)):
            if not _is_assigned(use, program.shapes, diagnostic):
                note = Note(_how_it_comes(use, module, program, target))
                notes = (*diagnostic.notes[:-1], note, diagnostic.notes[-1])
                yield diagnostic._replace(
                    notes=notes, subject=(diagnostic.text, diagnostic.notes[0], diagnostic.location.file)
                )


def _hazards_at(program: Program, reached: Path) -> Iterator[tuple[UnitCode, Diagnostic]]:
    if reached:
        for path, module, diagnostic in program.hazards.get(reached[-1], ()):
            shorter = min(len(path), len(reached))
            if path[-shorter:] == reached[-shorter:]:
                yield module, diagnostic


def _is_assigned(use: Use, shapes: Shapes, hazard: Diagnostic) -> bool:
    """Whether another unit has only assigned values to a variable that is declared with the type which differs."""
    if use.is_cast or not use.is_staged or use.is_in_copied_struct or shapes.is_member_of_union(use.type, use.declared):
        return False
    types = shapes.types
    declared = types.definition(use.declared)
    if declared.kind != "array" or types.definition(declared.target).kind not in ("signed", "unsigned"):
        return True
    # An array of `int` is no array of `count`, although the two are one type for this target.
    return any(alias.name in hazard.names for alias in types.aliases(declared.target))


def _how_it_comes(use: Use, module: UnitCode, program: Program, target: str) -> str:
    start, origin = f"on {target}, that memory in {module.name}", use.trail.origin.description
    if use.is_certain:
        return f"{start} comes from the host through {origin} in {program.owners[use.entry].name}"
    names = ", ".join(each.name for each in program.unseen) or "the library"
    return f"{start} may come from the host through {origin}: omppd cannot see what the device code of {names} does"
