"""What one pass's device code does on each line of the source."""

from collections import defaultdict
from collections.abc import Sequence

from omppd.abi.flow.mentions import Side
from omppd.abi.flow.operations import Kind, Position
from omppd.abi.flow.uses import Use
from omppd.support.diagnostics import Place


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
        own = (each for each in self._operations.get(place, ()) if each not in self._of_hosts_memory)
        return any(self._scalar(type_) == scalar for _, type_ in own)
