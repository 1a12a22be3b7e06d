"""The compile-time check: one device pass against the host's."""

from collections.abc import Iterator

from omppd.abi.comparison import Comparison
from omppd.abi.facts import START, Construct, Facts, Slot
from omppd.abi.pairing import pair
from omppd.abi.report import Causes, Crossing, layout_mismatch, way_out
from omppd.abi.types import UNKNOWN
from omppd.diagnostics import Diagnostic, Location, Note
from omppd.targets.target import HOST


def records_agree(host: Construct, device: Construct) -> bool:
    return host.record == device.record and [slot[:2] for slot in host.slots] == [slot[:2] for slot in device.slots]


def _describe(construct: Construct) -> str:
    return f"the {'kernel' if construct.symbol else 'data directive'} in '{construct.key[0]}'"


def _clauses(construct: Construct) -> str:
    return " ".join(dict.fromkeys(filter(None, (slot.clause for slot in construct.slots)))) or "nothing"


class UnitCheck:
    def __init__(self, host: Facts, device: Facts, target: str, causes: Causes) -> None:
        self._host = host
        self._device = device
        self._target = target
        self._causes = causes
        self._comparison = Comparison(host.types, device.types)
        self._told: set[tuple[int, int]] = set()
        self.pairs = list(zip(host.constructs, pair(host.constructs, device.constructs), strict=True))

    def missing_kernels(self) -> list[Diagnostic]:
        way_out = "keep the directive in every pass, and put what differs inside it or in a function's variants"
        return [
            Diagnostic(
                "missing-kernel",
                f"the host launches {_describe(host)}, which the pass for {self._target} lacks",
                host.location,
                (*self._causes([(host.location, host.location.line)]), Note(way_out)),
                names=(host.key[0],),
            )
            for host, device in self.pairs
            if host.symbol and not device
        ]

    def differing_records(self) -> list[tuple[Construct, Construct]]:
        return [
            (host, device) for host, device in self.pairs if host.symbol and device and not records_agree(host, device)
        ]

    def capture_mismatch(self, host: Construct, device: Construct, reason: str = "") -> Diagnostic:
        text = f"{_describe(host)} takes other arguments on {self._target} than on the host, beyond repair"
        notes = [Note(f"the host passes: {_clauses(host)}"), Note(f"{self._target} expects: {_clauses(device)}")]
        notes += [Note(reason)] * bool(reason)
        notes.append(Note("declare each variable that the kernel uses for every target, and give it the same clause"))
        names = {slot.variable for slot in set(host.slots) ^ set(device.slots)}
        return Diagnostic("capture-mismatch", text, host.location, tuple(notes), names=(host.key[0], *sorted(names)))

    def layouts(self) -> Iterator[Diagnostic]:
        for host, device in self.pairs:
            if device:
                found = list(self._crossing_types(host, device))
                yield from filter(None, found)
                if not found:
                    yield from self._extents(host, device)
        for entry in self._host.variable_table:
            mine, theirs = self._host.entities.get(entry.symbol), self._device.entities.get(entry.symbol)
            if mine and theirs:
                place = mine.location or Location(entry.symbol)
                crossing = Crossing(mine.name, "as a 'declare target' variable", place, (HOST, self._target))
                yield from filter(None, self._compare(mine.type, theirs.type, crossing))

    def _crossing_types(self, host: Construct, device: Construct) -> Iterator[Diagnostic | None]:
        for name, type_ in host.types.items():
            if name in device.types:
                clause = next((slot.clause for slot in host.slots if slot.variable == name), f"'{name}'")
                how = f"by {clause} in {_describe(host)}"
                yield from self._compare(
                    type_, device.types[name], Crossing(name, how, host.location, (HOST, self._target))
                )
        by_name = {self._device.types.spelling(type_): type_ for type_ in device.casts.values()}
        for place, type_ in host.casts.items():
            name = self._host.types.spelling(type_)
            if (theirs := by_name.get(name, device.casts.get(place))) is not None:
                how = f"because {_describe(host)} casts an untyped pointer to it at {place.rpartition('#')[0]}"
                yield from self._compare(type_, theirs, Crossing(name, how, host.location, (HOST, self._target)))

    def _compare(self, mine: int, theirs: int, crossing: Crossing) -> Iterator[Diagnostic | None]:
        """Nothing if they agree, and None for a difference that has been told."""
        difference = self._comparison.difference(mine, theirs)
        if difference:
            is_told = difference.types in self._told
            if self._host.types[self._host.types.resolved(difference.types[0])].members:
                self._told.add(difference.types)
            yield None if is_told else layout_mismatch(self._comparison, difference, crossing, self._causes)

    def _extents(self, host: Construct, device: Construct) -> Iterator[Diagnostic]:
        theirs: dict[tuple[str, str], list[Slot]] = {}
        for slot in device.slots:
            theirs.setdefault(slot[:2], []).append(slot)
        for slot in host.slots:
            other = theirs[slot[:2]].pop(0) if theirs.get(slot[:2]) else slot
            if slot.extent != other.extent and UNKNOWN not in (slot.extent, other.extent):
                what = (
                    f"'{slot.variable}' from byte {slot.extent}"
                    if slot.passing == START
                    else f"{slot.extent} bytes of '{slot.variable}'"
                )
                text = f"the host maps {what} but {self._target} expects {other.extent}"
                how = Note(f"it crosses by {slot.clause} in {_describe(host)}")
                notes = (how, *self._causes([(host.location, host.location.line)]), way_out(slot.variable))
                yield Diagnostic("layout-mismatch", text, host.location, notes, names=(slot.variable,))

    def routines(self) -> Iterator[Diagnostic]:
        advice = (Note("give every target the same clauses; the host fixes the launch for all of them"),)
        for symbol, level in self._host.routines.items():
            if self._device.routines.get(symbol, level) != level:
                entity = self._host.entities.get(symbol)
                name, place = (entity.name, entity.location) if entity else (symbol, None)
                text = (
                    f"'{name}' is a {level} routine on the host but {self._device.routines[symbol]} on {self._target}"
                )
                yield Diagnostic("routine-mismatch", text, place or Location(name), advice, names=(name,))
        for host, device in self.pairs:
            if device and host.shape != device.shape:
                text = f"{_describe(host)} is launched as '{host.shape}' but compiled as '{device.shape}' for {self._target}"
                yield Diagnostic("routine-mismatch", text, host.location, advice, names=(host.key[0],))
