"""What one pass's device code does on each line of the source."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from omppd.abi.flow.mentions import Side
from omppd.abi.flow.operations import Kind, Operation, Position, symbols_in
from omppd.abi.flow.uses import Use
from omppd.support.diagnostics import Place


class Counterparts:
    """Asks one pass about the operations of the other."""

    def __init__(self, asked: Side, other: Side) -> None:
        self._asked = asked
        self._other = other

    @cached_property
    def _scalars(self) -> dict[tuple[Place, Kind], set[object]]:
        found = defaultdict(set)
        for function in self._asked.code.functions.values():
            for each in function.operations:
                found[each.place, each.kind].add(self._asked.shapes.sole_scalar(each.type))
        return found

    def have_other_type(self, operation: Operation) -> bool:
        scalars = self._scalars.get((operation.place, operation.kind))
        return scalars is not None and self._other.shapes.sole_scalar(operation.type) not in scalars

    def call_another(self, symbol: str, place: Place) -> bool:
        """Whether a line of a function calls another function in each pass, and both passes have one of the two."""
        key = (symbol if symbol in self._in_both else "", place)
        pairs = zip(*(callees.get(key, ()) for callees in self._callees), strict=False)
        return any(one != other and not self._in_both.isdisjoint((one, other)) for one, other in pairs)

    @cached_property
    def _in_both(self) -> set[str]:
        return self._asked.code.functions.keys() & self._other.code.functions.keys()

    @cached_property
    def _callees(self) -> list[dict[tuple[str, Place], list[str]]]:
        """Each pass's, by caller and line. A kernel's symbol may differ, so such callers have none."""
        found: list[dict[tuple[str, Place], list[str]]] = [defaultdict(list), defaultdict(list)]
        for side, callees in zip((self._asked, self._other), found, strict=True):
            for symbol, function in side.code.functions.items():
                for call in (each for each in function.operations if each.kind is Kind.CALL):
                    callees[symbol if symbol in self._in_both else "", call.place] += symbols_in(call.operands[:1])
        return found


class Lines:
    def __init__(self, side: Side, uses: Sequence[Use]) -> None:
        self._scalar = side.shapes.sole_scalar
        self._operations: dict[Place, list[tuple[Position, int]]] = defaultdict(list)
        for symbol, function in side.code.functions.items():
            for position, operation in enumerate(function.operations):
                if operation.kind is not Kind.CONVERT:
                    self._operations[operation.place].append(((symbol, position), operation.type))
        direct = [use for use in uses if not use.is_staged]
        self._of_hosts_memory = {(use.path[-1], use.type) for use in direct}
        self._casts = {(use.place, self._scalar(use.type)) for use in direct if use.is_cast}
        self._with_cast = {use.place for use in uses if use.is_cast}
        self._with_copy = {use.place for use in uses if use.is_staged}

    def has(self, place: Place) -> bool:
        return place in self._operations

    def has_cast(self, place: Place) -> bool:
        return place in self._with_cast

    def uses_copy(self, place: Place) -> bool:
        """Whether the line uses a variable that is a copy of the host's data."""
        return place in self._with_copy

    def casts_to(self, place: Place, scalar: object) -> bool:
        """Whether the line casts the host's memory itself to this kind of number."""
        return (place, scalar) in self._casts

    def uses_own_memory(self, place: Place, scalar: object) -> bool:
        """Whether the line uses memory of the device's own as this kind of number."""
        return bool(self.on_own_memory(place, scalar))

    def on_own_memory(self, place: Place, scalar: object) -> list[Position]:
        """The operations that do so."""
        own = (each for each in self._operations.get(place, ()) if each not in self._of_hosts_memory)
        return [position for position, type_ in own if self._scalar(type_) == scalar]
