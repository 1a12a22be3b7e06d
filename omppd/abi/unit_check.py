"""The compile-time check: one device pass against the host's."""

from collections.abc import Collection, Iterable, Iterator

from omppd.abi import nesting
from omppd.abi.comparison import Comparison
from omppd.abi.demangling import demangled, have_same_template_arguments
from omppd.abi.facts import START, Construct, Facts, Slot
from omppd.abi.flow.in_unit import CastCheck
from omppd.abi.flow.link.record import Hazard
from omppd.abi.flow.mentions import Mentions
from omppd.abi.member_helpers import as_written, root_of
from omppd.abi.pairing import UNPAIRED, pair, take_same_lambdas
from omppd.abi.report import Causes, Crossing, layout_mismatch, way_out
from omppd.abi.slots import records_agree, slot_partners, unmapped_sections
from omppd.abi.types import UNKNOWN
from omppd.support.diagnostics import NOWHERE, Diagnostic, Location, Note
from omppd.targets.target import HOST

# The host's type, the device's, and how it crosses.
_Compared = tuple[int, int, Crossing]


def _is_other_instance(host: Construct, device: Construct) -> bool:
    return (
        bool(host.symbol)
        and host.is_in_template
        and not have_same_template_arguments(host.parent, device.parent.removesuffix(UNPAIRED))
    )


def _describe(construct: Construct) -> str:
    return f"the {'kernel' if construct.symbol else 'data directive'} in '{construct.key[0]}'"


def _clauses(construct: Construct) -> str:
    clauses = " ".join(dict.fromkeys(slot.clause for slot in construct.slots if slot.clause)) or "no variable"
    hidden = sum(not slot.variable for slot in construct.slots)
    values = "value" if hidden == 1 else "values"
    return f"{clauses}, and {hidden} computed {values}" if hidden else clauses


def _check_nesting(facts: Facts) -> None:
    crossings = [(list(construct.types.values()), construct.location) for construct in facts.constructs]
    crossings += [([entity.type], entity.location or NOWHERE) for entity in facts.entities.values()]
    nesting.check_nesting(facts.types, crossings)


class UnitCheck:
    def __init__(
        self,
        host: Facts,
        device: Facts,
        target: str,
        causes: Causes,
        own_constants: Collection[str],
        mentions: Mentions,
    ) -> None:
        """Each side has a copy of its own of `own_constants`, which therefore do not cross."""
        for facts in (host, device):
            if len(facts.types.entries) > nesting.LIMIT:
                _check_nesting(facts)
        self._own_constants = own_constants
        self._host = host
        self._device = device
        self._target = target
        self._causes = causes
        self._comparison = Comparison(host.types, device.types)
        self.pairs = [
            (mine, theirs if theirs and take_same_lambdas(mine, host.types, theirs, device.types) else None)
            for mine, theirs in zip(host.constructs, pair(host.constructs, device.constructs), strict=True)
        ]
        self.shared = self._shared_variables()
        kernels = [(mine, theirs) for mine, theirs in self.pairs if mine.symbol and theirs]
        self.casts = CastCheck(host, device, kernels, self.shared, mentions)

    def missing_kernels(self) -> list[Diagnostic]:
        advice = "keep the directive in every pass, and put what differs inside it or in a function's variants"
        return [
            Diagnostic(
                "missing-kernel",
                f"the host launches {_describe(host)}, which the pass for {self._target} lacks",
                host.location,
                (*self._causes_at(host.location), Note(advice)),
                names=(host.key[0],),
            )
            for host, device in self.pairs
            if host.symbol and not device
        ]

    def unmatched(self) -> list[Construct]:
        """The host's kernels and data directives of which the device's pass has no instance, or only another."""
        return [host for host, device in self.pairs if not device or _is_other_instance(host, device)]

    def other_instances(self) -> list[Diagnostic]:
        """Where the arguments are types that cross and differ, `layouts` says more."""
        found = []
        for host, device in self.pairs:
            if device and _is_other_instance(host, device) and not any(self._mismatches(self._crossings(host, device))):
                text = f"the host launches {_describe(host)} with template arguments that {self._target} does not use"
                mine, theirs = demangled(host.parent), demangled(device.parent.removesuffix(UNPAIRED))
                advice = "give the template the same arguments for every target, and use what differs inside the kernel"
                notes = (Note(f"the host has {mine}, and {self._target} has {theirs}"), Note(advice))
                found.append(Diagnostic("missing-kernel", text, host.location, notes, names=(host.key[0],)))
        return found

    def has_same_type(self, variable: str, declared: Location) -> bool:
        """Whether the variable of this name and place crosses, each time with a type that both passes spell alike."""
        spellings = [
            (
                self._host.types.spelling(host.types[variable], True),
                self._device.types.spelling(device.types[variable], True),
            )
            for host, device in self.pairs
            if device and variable in host.types and variable in device.types
            if host.declarations.get(variable, declared[:2]) == declared[:2]
        ]
        return bool(spellings) and all(mine == theirs for mine, theirs in spellings)

    def differing_records(self) -> list[tuple[Construct, Construct]]:
        return [
            (host, device)
            for host, device in self.pairs
            if host.symbol and device and not records_agree(self._comparison.sides, host, device)
        ]

    def capture_mismatch(self, host: Construct, device: Construct, reason: str = "") -> Diagnostic:
        text = f"{_describe(host)} takes other arguments on {self._target} than on the host, beyond repair"
        notes = [Note(f"the host passes: {_clauses(host)}"), Note(f"{self._target} expects: {_clauses(device)}")]
        if reason:
            notes.append(Note(reason))
        advice = "declare each variable that the kernel uses for every target, and give it the same clause"
        if any(not slot.variable for slot in (*host.slots, *device.slots)):
            advice += "; write 'target' and 'teams' as two directives where the targets' launch clauses differ"
        notes += [*self._causes_at(host.location), Note(advice)]
        names = {slot.name for slot in set(host.slots) ^ set(device.slots)}
        return Diagnostic("capture-mismatch", text, host.location, tuple(notes), names=(host.key[0], *sorted(names)))

    def layouts(self) -> Iterator[Diagnostic]:
        # Extents and casts that differ with a variable's own type say nothing new.
        explained: set[tuple[str, str]] = set()
        for host, device in self.pairs:
            if device:
                found = list(self._mismatches(self._crossings(host, device)))
                names = {name for diagnostic in found for name in diagnostic.names}
                explained |= {(device.symbol, name.rpartition("::")[2]) for name in names if device.symbol}
                yield from (*found, *self._extents(host, device, names))
        for diagnostic in self._mismatches(self._variable_crossings()):
            explained |= {("", name) for name in diagnostic.names}
            yield diagnostic
        yield from self.casts.findings(self._target, self._causes, explained)

    def hazards(self) -> list[Hazard]:
        return self.casts.hazards(self._target, self._causes)

    def _mismatches(self, crossings: Iterable[_Compared]) -> Iterator[Diagnostic]:
        for mine, theirs, crossing in crossings:
            for difference in self._comparison.differences(mine, theirs):
                yield layout_mismatch(self._comparison, difference, crossing, self._causes)

    def _crossing(self, name: str, how: str, place: Location) -> Crossing:
        return Crossing(as_written(name), as_written(how), place, (HOST, self._target))

    def _crossings(self, host: Construct, device: Construct) -> Iterator[_Compared]:
        for name, type_ in host.types.items():
            if name in device.types:
                clause = next((slot.clause for slot in host.slots if slot.variable == name and slot.clause), "")
                how = f"by {clause} in {_describe(host)}" if clause else f"in {_describe(host)}"
                yield type_, device.types[name], self._crossing(name, how, host.location)

    def _shared_variables(self) -> list[str]:
        """The symbols of those that both host and device have, with one value."""
        local = {entry.symbol for entry in self._host.variable_table if entry.is_local}
        found = []
        for symbol in dict.fromkeys([*(entry.symbol for entry in self._host.variable_table), *self._device.needs]):
            mine = self._host.entities.get(symbol)
            is_own = mine and mine.name in self._own_constants and symbol in local
            if mine and not is_own and self._host.types[mine.type].kind != "function":
                found.append(symbol)
        return found

    def _variable_crossings(self) -> Iterator[_Compared]:
        for symbol in self.shared:
            mine, theirs = self._host.entities[symbol], self._device.entities.get(symbol)
            if theirs:
                place = mine.location or Location(symbol)
                yield mine.type, theirs.type, self._crossing(mine.name, "as a variable that devices have too", place)

    def _extents(self, host: Construct, device: Construct, explained: set[str]) -> Iterator[Diagnostic]:
        for slot, other in slot_partners(host, device):
            slot = slot._replace(variable=as_written(slot.variable), clause=as_written(slot.clause))
            if slot.extent == other.extent or UNKNOWN in (slot.extent, other.extent) or slot.variable in explained:
                continue
            if slot.passing == START:
                maps, expects = (
                    f"'{slot.variable}{slot.member}' from byte {slot.extent}",
                    f"it from byte {other.extent}",
                )
            else:
                maps, expects = f"{slot.extent} bytes of '{slot.variable}{slot.member}'", str(other.extent)
            text = f"the host maps {maps} but {self._target} expects {expects}"
            yield self._wrong_extent(text, host, slot)
        for slot in unmapped_sections(host, device):
            text = f"{self._target} expects a section of '{slot.variable}{slot.member}', which the host does not map"
            yield self._wrong_extent(text, host, slot)

    def _wrong_extent(self, text: str, host: Construct, slot: Slot) -> Diagnostic:
        how = Note(f"it crosses {f'by {slot.clause} ' if slot.clause else ''}in {_describe(host)}")
        notes = (how, *self._causes_at(host.location), way_out(slot.name))
        return Diagnostic(
            "layout-mismatch", text, host.location, notes, names=(slot.variable, slot.name, root_of(slot.name))
        )

    def _causes_at(self, place: Location) -> list[Note]:
        return self._causes([(place, place.line)])

    def routines(self) -> Iterator[Diagnostic]:
        advice = Note("give every target the same clauses; the host fixes the launch for all of them")
        for name, mine in self._host.routines.items():
            theirs = self._device.routines.get(name, mine)
            if mine.levels != theirs.levels:
                levels = [" and ".join(routine.levels) for routine in (mine, theirs)]
                text = f"'{name}' is a {levels[0]} routine on the host but a {levels[1]} routine on {self._target}"
                yield Diagnostic("routine-mismatch", text, mine.location, (advice,), names=(name,))
        for host, device in self.pairs:
            if device and host.shape != device.shape:
                shapes = [shape or "the default shape" for shape in (host.shape, device.shape)]
                text = f"the host launches {_describe(host)} with {shapes[0]}, but {self._target} expects {shapes[1]}"
                notes = (*self._causes_at(host.location), advice)
                yield Diagnostic("routine-mismatch", text, host.location, notes, names=(host.key[0],))
