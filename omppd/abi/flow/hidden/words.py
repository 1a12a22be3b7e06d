"""Whether variants that use integers of different sizes go through memory in words, or take those for its numbers.

((uint64_t *)to)[i] = ((uint64_t *)from)[i];     moves the same bytes in words of any size
sum = ((long *)from)[i];                         gives another number than `((int *)from)[i]`
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property

from omppd.abi.dwarf_index import unmangled_name
from omppd.abi.flow.mentions import Side
from omppd.abi.flow.operations import Kind, Operation, Position
from omppd.abi.flow.uses import Use


class Words:
    """One pass's loads and stores of the host's memory."""

    def __init__(self, side: Side, uses: Sequence[Use]) -> None:
        self._side = side
        self._uses = uses
        self._makers = cache(self._find_makers)

    @cached_property
    def _of_hosts_memory(self) -> set[Position]:
        return {use.path[-1] for use in self._uses}

    def _operation(self, position: Position) -> Operation:
        return self._side.code.functions[position[0]].operations[position[1]]

    def accesses(self, uses: Sequence[Use]) -> list[Use]:
        kinds = (Kind.LOAD, Kind.STORE)
        return [use for use in uses if not use.is_staged and self._operation(use.path[-1]).kind in kinds]

    def are_signed(self, uses: Sequence[Use]) -> bool:
        return any(self._side.shapes.kind(use.used_as or use.type) == "signed" for use in uses)

    def are_indexed(self, uses: Sequence[Use]) -> bool:
        for use in uses:
            operations = self._side.code.functions[use.path[-1][0]].operations
            sources = self._sources(use.path[-1][0], self._operation(use.path[-1]).operands[0])
            if any(operations[each].kind in (Kind.INDEX, Kind.SHIFT) for each in sources):
                return True
        return False

    def only_move(self, uses: Sequence[Use], is_within_hosts: bool) -> bool:
        """Whether each stores a constant, or is one end of a copy."""
        for symbol, position in (use.path[-1] for use in uses):
            access = self._operation((symbol, position))
            ends = self._other_ends(symbol, position)
            is_constant = access.kind is Kind.STORE and not access.operands[1]
            if not is_constant and (not ends or (is_within_hosts and not ends <= self._of_hosts_memory)):
                return False
        return True

    def _other_ends(self, symbol: str, position: int) -> set[Position]:
        operations, ends = self._side.code.functions[symbol].operations, set()
        for store, operation in enumerate(operations):
            for load in self._sources(symbol, operation.operands[1]) if operation.kind is Kind.STORE else ():
                is_copy = operations[load].kind is Kind.LOAD and position in (load, store)
                if is_copy and self._side.shapes.is_same(operations[load].type, operation.type):
                    ends.add((symbol, store if position == load else load))
        return ends

    def _sources(self, symbol: str, value: str) -> set[int]:
        """The operations that make a value, past those that only copy it."""
        values, pending, found = {value}, [value], set()
        while pending:
            for position, operation in self._makers(symbol).get(pending.pop(), ()):
                if operation.kind is Kind.COPY:
                    pending += set(operation.operands) - values
                    values.update(operation.operands)
                else:
                    found.add(position)
        return found

    def _find_makers(self, symbol: str) -> dict[str, list[tuple[int, Operation]]]:
        makers = defaultdict(list)
        for position, operation in enumerate(self._side.code.functions[symbol].operations):
            if operation.target:
                makers[operation.target].append((position, operation))
        return makers


def are_other_numbers(host: Words, on_host: Sequence[Use], device: Words, on_device: Sequence[Use]) -> bool:
    """Of the uses of two types of different sizes, on lines that only one pass has."""
    mine, theirs = host.accesses(on_host), device.accesses(on_device)
    both = ((host, mine), (device, theirs))
    if not mine or not theirs or all(words.only_move(uses, is_within_hosts=True) for words, uses in both):
        return False
    if _are_overloads(*({use.path[-1][0] for use in uses} for uses in (mine, theirs))):
        return True
    if any(words.are_signed(uses) and not words.only_move(uses, is_within_hosts=True) for words, uses in both):
        return True
    are_casts = all(any(use.is_cast for use in uses) and words.are_indexed(uses) for words, uses in both)
    return are_casts and not all(words.only_move(uses, is_within_hosts=False) for words, uses in both)


def _are_overloads(mine: set[str], theirs: set[str]) -> bool:
    """Then a type has made the choice. What a compiler outlines has a dot in its symbol."""
    names = [
        {unmangled_name(symbol) for symbol in alone if symbol.startswith("_Z") and "." not in symbol}
        for alone in (mine - theirs, theirs - mine)
    ]
    return not names[0].isdisjoint(names[1])
