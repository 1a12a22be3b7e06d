"""The compile-time check: one device pass against the host's."""

from collections.abc import Collection, Iterable, Iterator

from omppd.abi.comparison import Comparison
from omppd.abi.demangling import demangled, have_same_template_arguments
from omppd.abi.facts import START, Construct, Facts, Slot, type_symbol
from omppd.abi.pairing import UNPAIRED, pair, take_same_lambdas
from omppd.abi.report import Causes, Crossing, layout_mismatch, way_out
from omppd.abi.types import UNKNOWN
from omppd.diagnostics import Diagnostic, Location, Note
from omppd.targets.target import HOST

# The host's type, the device's, and how it crosses.
_Compared = tuple[int, int, Crossing]


def records_agree(host: Construct, device: Construct) -> bool:
    return host.record == device.record and [slot[:2] for slot in host.slots] == [slot[:2] for slot in device.slots]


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
    return f"{clauses}, and {hidden} computed value{'s' * (hidden > 1)}" if hidden else clauses


class UnitCheck:
    def __init__(self, host: Facts, device: Facts, target: str, causes: Causes, own_constants: Collection[str]) -> None:
        """Each side has a copy of its own of `own_constants`, which therefore do not cross."""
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

    def has_same_type(self, variable: str) -> bool:
        """Whether a variable of this name crosses, and each time with a type that both passes spell alike."""
        spellings = [
            (
                self._host.types.spelling(host.types[variable], True),
                self._device.types.spelling(device.types[variable], True),
            )
            for host, device in self.pairs
            if device and variable in host.types and variable in device.types
        ]
        return bool(spellings) and all(mine == theirs for mine, theirs in spellings)

    def differing_records(self) -> list[tuple[Construct, Construct]]:
        return [
            (host, device) for host, device in self.pairs if host.symbol and device and not records_agree(host, device)
        ]

    def capture_mismatch(self, host: Construct, device: Construct, reason: str = "") -> Diagnostic:
        text = f"{_describe(host)} takes other arguments on {self._target} than on the host, beyond repair"
        notes = [Note(f"the host passes: {_clauses(host)}"), Note(f"{self._target} expects: {_clauses(device)}")]
        notes += [Note(reason)] * bool(reason)
        advice = "declare each variable that the kernel uses for every target, and give it the same clause"
        if any(not slot.variable for slot in (*host.slots, *device.slots)):
            advice += "; write 'target' and 'teams' as two directives where only some targets have a launch clause"
        notes += [*self._causes_at(host.location), Note(advice)]
        names = {slot.variable for slot in set(host.slots) ^ set(device.slots)}
        return Diagnostic("capture-mismatch", text, host.location, tuple(notes), names=(host.key[0], *sorted(names)))

    def layouts(self) -> Iterator[Diagnostic]:
        for host, device in self.pairs:
            if device:
                found = list(self._mismatches(self._crossings(host, device)))
                # Extents that differ with the types say nothing new.
                explained = {name for diagnostic in found for name in diagnostic.names}
                yield from (*found, *self._extents(host, device, explained))
        yield from self._mismatches(self._variable_crossings())

    def _mismatches(self, crossings: Iterable[_Compared]) -> Iterator[Diagnostic]:
        for mine, theirs, crossing in crossings:
            for difference in self._comparison.differences(mine, theirs):
                yield layout_mismatch(self._comparison, difference, crossing, self._causes)

    def _crossing(self, name: str, how: str, place: Location) -> Crossing:
        return Crossing(name, how, place, (HOST, self._target))

    def _crossings(self, host: Construct, device: Construct) -> Iterator[_Compared]:
        for name, type_ in host.types.items():
            if name in device.types:
                clause = next((slot.clause for slot in host.slots if slot.variable == name and slot.clause), "")
                how = f"by {clause} in {_describe(host)}" if clause else f"in {_describe(host)}"
                yield type_, device.types[name], self._crossing(name, how, host.location)
        for place, theirs in device.casts.items():
            if (mine := self._host_cast(host, place, theirs)) is not None:
                how = f"because {_describe(host)} casts an untyped pointer to it at {place.rpartition('#')[0]}"
                yield mine, theirs, self._crossing(f"({self._host.types.spelling(mine)})", how, host.location)

    def _host_cast(self, host: Construct, place: str, theirs: int) -> int | None:
        """The host's type for one that the device's code casts to: one of that name, else the one at that place."""
        spelling = self._device.types.spelling(theirs)
        at_place = host.casts.get(place)
        candidates = [*([] if at_place is None else [at_place]), *host.casts.values()]
        declared = self._host.entities.get(type_symbol(self._device.types[theirs].name))
        candidates += [declared.type] if declared else []
        return next((type_ for type_ in candidates if self._host.types.spelling(type_) == spelling), at_place)

    def _variable_crossings(self) -> Iterator[_Compared]:
        local = {entry.symbol for entry in self._host.variable_table if entry.is_local}
        for symbol in dict.fromkeys([*(entry.symbol for entry in self._host.variable_table), *self._device.needs]):
            mine, theirs = self._host.entities.get(symbol), self._device.entities.get(symbol)
            if mine and mine.name in self._own_constants and symbol in local:
                continue
            if mine and theirs and self._host.types[mine.type].kind != "function":
                place = mine.location or Location(symbol)
                yield mine.type, theirs.type, self._crossing(mine.name, "as a variable that devices have too", place)

    def _extents(self, host: Construct, device: Construct, explained: set[str]) -> Iterator[Diagnostic]:
        theirs: dict[tuple[str, str], list[Slot]] = {}
        for slot in device.slots:
            theirs.setdefault(slot[:2], []).append(slot)
        for slot in host.slots:
            other = theirs[slot[:2]].pop(0) if theirs.get(slot[:2]) else slot
            if slot.extent == other.extent or UNKNOWN in (slot.extent, other.extent) or slot.variable in explained:
                continue
            if slot.passing == START:
                maps, expects = f"'{slot.variable}' from byte {slot.extent}", f"it from byte {other.extent}"
            else:
                maps, expects = f"{slot.extent} bytes of '{slot.variable}'", str(other.extent)
            text = f"the host maps {maps} but {self._target} expects {expects}"
            how = Note(f"it crosses {f'by {slot.clause} ' if slot.clause else ''}in {_describe(host)}")
            notes = (how, *self._causes_at(host.location), way_out(slot.variable))
            yield Diagnostic("layout-mismatch", text, host.location, notes, names=(slot.variable,))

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
