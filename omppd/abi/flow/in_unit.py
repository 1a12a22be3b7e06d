"""The compile-time check of casts. What depends on other units is left to the link, as a hazard."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from omppd.abi.comparison import Comparison
from omppd.abi.demangling import demangled
from omppd.abi.dwarf_index import is_template_instance, unmangled_name
from omppd.abi.facts import Construct, Facts
from omppd.abi.flow.aliases import aliases_among
from omppd.abi.flow.effects.unseen_calls import Callee
from omppd.abi.flow.hidden.choices import choices
from omppd.abi.flow.hidden.enumerations import wrong_conversions
from omppd.abi.flow.hidden.looks import other_widths
from omppd.abi.flow.hidden.signs import other_signs
from omppd.abi.flow.hidden.written_casts import WrittenCasts
from omppd.abi.flow.lines import Counterparts
from omppd.abi.flow.link.record import ChosenReaders, Hazard
from omppd.abi.flow.mentions import Mentions, Side
from omppd.abi.flow.operations import Code, Path, Pool, symbols_in
from omppd.abi.flow.pairing import Mismatch, Pairing
from omppd.abi.flow.pools import pools_of
from omppd.abi.flow.shapes import Shapes
from omppd.abi.flow.solver import QUICK, THOROUGH, Effort, Solver, World
from omppd.abi.flow.uses import Use
from omppd.abi.report import Cast, Causes, Crossing, doubtful_type, layout_mismatch, other_function
from omppd.abi.types import UNKNOWN, VOID, Type
from omppd.support.diagnostics import Diagnostic, Location
from omppd.support.patterns import lazy_pattern
from omppd.targets.target import HOST

_UNTYPED_PARAMETER = lazy_pattern(r"PK?[vch]")  # as a symbol has it


def prototypes_of(facts: Facts) -> dict[str, tuple[int, ...]]:
    """What the parameters of each function that the unit shares with others point to."""
    types, found = facts.types, {}
    for symbol, entity in facts.entities.items():
        if types.definition(entity.type).kind == "function":
            parameters = (types.definition(member.type) for member in types.definition(entity.type).members)
            found[symbol] = tuple(each.target if each.kind == "pointer" else VOID for each in parameters)
    return found


def _solver_for(facts: Facts, side: Side, other: Side, shared: Collection[str], effort: Effort) -> Solver:
    """Of one unit, whose every other is unknown."""
    code, needs = facts.code(), set(facts.needs)

    def callee(symbol: str) -> Callee:
        return Callee.UNSEEN_WITH_VARIABLES if symbol in needs or symbol not in code.variables else Callee.LIBRARY

    counterparts = Counterparts(other, side)
    world = World(shared, prototypes_of(facts), callee, None, counterparts.have_other_type, counterparts.call_another)
    return Solver(code, side.shapes, world, effort)


def _offered_instances(code: Code) -> list[str]:
    """No object marks explicit instantiations. These are the instances that nothing calls, or that take `void *`."""
    operations = (operation for function in code.functions.values() for operation in function.operations)
    named = {symbol for operation in operations for symbol in symbols_in(operation.operands)}
    # What a compiler outlines has a dot in its symbol.
    instances = (symbol for symbol in code.functions if "." not in symbol)
    return [
        symbol
        for symbol in filter(is_template_instance, instances)
        if symbol not in named or _UNTYPED_PARAMETER.search(symbol)
    ]


class _Solution(NamedTuple):
    uses: list[Use]  # the device's, of the host's memory
    mismatches: list[Mismatch]
    choices: list[tuple[Use, ChosenReaders]]


class CastCheck:
    def __init__(
        self,
        host: Facts,
        device: Facts,
        kernels: Sequence[tuple[Construct, Construct]],
        shared: Collection[str],
        mentions: Mentions,
    ) -> None:
        """`kernels` are the host's, each with the device's. Both have the variables in `shared`."""
        self._host = host
        self._device = device
        self._kernels = kernels
        self._shared = shared
        self._mentions = mentions
        self._comparison = Comparison(host.types, device.types)

    @cached_property
    def _sides(self) -> list[Side]:
        return [Side(facts.code(), Shapes(facts.types), facts.types_named) for facts in (self._host, self._device)]

    @cached_property
    def _pairing(self) -> Pairing:
        return Pairing(self._sides[0], self._sides[1], self._mentions)

    @cached_property
    def _solution(self) -> _Solution:
        if not self._pairing.some_type_differs():
            return _Solution([], [], [])
        kernels = {theirs.symbol: mine.typed_as or mine.symbol for mine, theirs in self._kernels}
        sides, spellings = self._sides, self._pairing.spellings
        for effort in (QUICK, THOROUGH):
            host, device = self._solvers(effort)
            on_host, on_device = host.solve(), device.solve()
            mismatches = self._pairing.mismatches(on_host, on_device, device.untyped_uses(), kernels)
            written = WrittenCasts(sides[1], spellings, device)
            mismatches += list(written.mismatches([*on_device, *device.untyped_uses()], mismatches))
            mismatches += other_signs(sides[0], sides[1], on_host, on_device)
            mismatches += other_widths(sides[0], sides[1], host.looks(), device.looks())
            mismatches += wrong_conversions(sides[0], sides[1], spellings, device.conversions())
            if not any(mismatch.use.is_certain for mismatch in mismatches):
                break
        uses = (on_host + host.unseen_calls(), on_device + device.unseen_calls())
        return _Solution(on_device, mismatches, list(choices(sides[0], sides[1], spellings, uses, kernels)))

    def _solvers(self, effort: Effort) -> tuple[Solver, Solver]:
        """The host's and the device's."""
        host = _solver_for(self._host, self._sides[0], self._sides[1], self._shared, effort)
        device = _solver_for(self._device, self._sides[1], self._sides[0], self._shared, effort)
        for mine, theirs in self._kernels:
            host.launch(mine.typed_as or mine.symbol)
            device.launch(theirs.symbol)
        # Other units may call what it defines, and whatever they find in its variables.
        code = self._device.code()
        called = [symbol for symbol in self._device.defines if symbol in code.functions]
        called += _offered_instances(code)
        arities = {symbol: len(pointees) for symbol, pointees in prototypes_of(self._device).items()}
        called += [
            each for meanings in aliases_among(self._device.defines, code, arities).values() for each in meanings
        ]
        if any(symbol in code.variables for symbol in (*self._device.defines, *self._device.needs)):
            called += [symbol for symbol, function in code.functions.items() if function.is_address_taken]
        names = set(map(unmangled_name, called))
        for symbol in called:
            for solver, pointees in zip((host, device), self._agreed_pointees(symbol), strict=True):
                solver.call_from_elsewhere(symbol, pointees)
        # In C++ a function has another symbol where the types of its parameters differ.
        for symbol in self._host.code().functions:
            if unmangled_name(symbol) in names:
                host.call_from_elsewhere(symbol)
        return host, device

    def _agreed_pointees(self, symbol: str) -> tuple[list[int], list[int]]:
        """What a function's parameters point to in each pass; VOID where the passes differ."""
        mine, theirs = (side.code.functions.get(symbol) for side in self._sides)
        agreed: tuple[list[int], list[int]] = ([], [])
        if mine and theirs:
            for pair in zip(mine.pointees, theirs.pointees, strict=False):
                is_known = all(
                    len(side.shapes.types.alternatives(each)) == 1 for side, each in zip(self._sides, pair, strict=True)
                )
                is_agreed = is_known and not self._comparison.difference(*pair)
                for pointees, pointee in zip(agreed, pair, strict=True):
                    pointees.append(pointee if is_agreed else VOID)
        return agreed

    def unknown_to_host(self) -> list[Type]:
        """The types to which the device casts, and of which the host's pass has said nothing."""
        cast = dict.fromkeys(use.type for use in self._solution.uses if use.is_cast)
        return [type_ for index in cast for type_ in self._pairing.unknown_to_host(index)]

    def findings(self, target: str, causes: Causes, explained: Collection[tuple[str, str]]) -> Iterator[Diagnostic]:
        """`explained` are the kernels' symbols with the variables whose own types have been found to differ."""
        kernels = {theirs.symbol: mine for mine, theirs in self._kernels}
        told = set()
        for mismatch in sorted(self._solution.mismatches, key=lambda each: each.use.entry not in kernels):
            use = mismatch.use
            kernel = kernels.get(use.entry)
            key = (use.entry, use.trail.origin, mismatch.host, mismatch.device)
            is_explained = any((entry, use.trail.origin.name) in explained for entry in ("", use.entry))
            if use.is_certain and key not in told and not is_explained:
                told.add(key)
                user = f"the kernel in '{kernel.key[0]}'" if kernel else f"'{demangled(use.entry)}'"
                how = f"because {user} {_doing(use, 'memory from the host')} at {_line(use)}"
                how += f", reaching it through {use.trail.origin.description}"
                yield from self._diagnostics(mismatch, how, kernel.location if kernel else None, target, causes)

    def pools(self) -> list[Pool]:
        return pools_of(*self._sides)

    def hazards(self, target: str, causes: Causes) -> list[Hazard]:
        alike: dict[object, list[Mismatch]] = {}
        for mismatch in self._solution.mismatches:
            if not mismatch.use.is_certain:
                alike.setdefault((mismatch.use.place, mismatch.host, mismatch.device), []).append(mismatch)
        found = []
        for mismatches in alike.values():
            how = f"because device code {_doing(mismatches[0].use, 'memory')} at {_line(mismatches[0].use)}"
            paths = tuple(dict.fromkeys(path for each in mismatches for path in _paths_of(each.use) if path))
            found += [Hazard(paths, each) for each in self._diagnostics(mismatches[0], how, None, target, causes)]
        open_ = (each for each in self._solution.choices if self._may_take_addresses(each[1].callee))
        return found + list(dict.fromkeys(self._of_choice(*each, target, causes) for each in open_))

    def _may_take_addresses(self, callee: str) -> bool:
        """A number that a kernel gets by value looks like one, so `sqrt` and `sqrtf` would be a choice."""
        types, entity = self._device.types, self._device.entities.get(callee)
        if not entity or types.definition(entity.type).length == UNKNOWN:
            return True
        return not all(self._sides[1].shapes.is_floating(each.type) for each in types.definition(entity.type).members)

    def _of_choice(self, use: Use, choice: ChosenReaders, target: str, causes: Causes) -> Hazard:
        types, entity = self._device.types, self._device.entities.get(choice.callee)
        reached = map(types.definition, types.reachable([entity.type]) if entity else [])
        takes_untyped = any(each.kind == "pointer" and self._sides[1].shapes.is_bytes(each.target) for each in reached)
        callees = [demangled(each) for each in (choice.callee, *choice.hosts_callees[:1])]
        symbols = (choice.callee, *choice.hosts_callees)
        names = [choice.argument, *map(unmangled_name, symbols), use.trail.origin.name]
        diagnostic = other_function(callees, list(filter(None, names)), Location(*use.place), target, causes)
        return Hazard((use.path,), diagnostic, choice._replace(takes_untyped=takes_untyped))

    def _diagnostics(
        self, mismatch: Mismatch, how: str, location: Location | None, target: str, causes: Causes
    ) -> Iterator[Diagnostic]:
        use, comparison = mismatch.use, self._comparison
        spelling = mismatch.mentioned or comparison.sides[1].spelling(mismatch.device)
        mentioned = [name for name in (mismatch.mentioned, *self._pairing.spellings.names_on_trail(use)) if name]
        operand = use.trail.origin.name if use.is_certain and use.trail.origin.name else "…"
        pointer = "" if use.is_staged or use.is_copy or use.is_conversion else f"({spelling} *){operand}"
        crossing = Crossing(
            use.trail.origin.name or unmangled_name(use.entry),
            how,
            location or Location(*use.place),
            (HOST, target),
            cast=Cast(pointer, Location(*use.place), tuple(mentioned)),
        )
        if mismatch.host == VOID:
            yield doubtful_type(comparison.sides[1].spelling(mismatch.device), mismatch.mentioned, crossing, causes)
            return
        for difference in comparison.differences(mismatch.host, mismatch.device):
            yield layout_mismatch(comparison, difference, crossing, causes)


def _paths_of(use: Use) -> tuple[Path, ...]:
    """A copy may turn out to be made in another unit, where only the variable tells that it is this one."""
    return (use.copied,) if use.is_supposed else (use.path, use.copied)


def _doing(use: Use, memory: str) -> str:
    if use.is_conversion:
        return f"converts an integer in {memory} to this type"
    if use.is_staged:
        return f"uses this type for a variable or buffer that shares bits with {memory}"
    if use.is_copy:
        return f"moves bits between {memory} and a variable of this type"
    return f"uses {memory} as this type"


def _line(use: Use) -> str:
    return f"{use.place[0]}:{use.place[1]}"
