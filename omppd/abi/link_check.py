"""The link-time check: each device symbol's definition against its uses in other units."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from omppd.abi.comparison import Comparison, Difference, Pair
from omppd.abi.facts import Entity
from omppd.abi.report import Crossing, layout_mismatch
from omppd.abi.types import AGGREGATES, Types
from omppd.support.diagnostics import Diagnostic, Location, Note

Details = tuple[Types, Mapping[str, Entity]]
# Whether the units that compiled once only hand on the pointer in this parameter of a function, or in its result (-1).
IsHandle = Callable[[str, int], bool]


class Typing(NamedTuple):
    """The types that one pass gives to symbols. Details are read only where fingerprints disagree."""

    fingerprints: Mapping[str, str]
    details: Callable[[], Details]


class Party(NamedTuple):
    """One unit's code for one target."""

    name: str
    defines: Sequence[str]
    needs: Sequence[str]
    # Both are None for a unit that compiled once, which has the host's layouts everywhere.
    device: Typing | None
    host: Typing | None


def check_link(parties: Sequence[Party], target: str, is_handle: IsHandle) -> Iterator[Diagnostic]:
    """`is_handle` is asked about a difference only where the symbol's user compiled once."""
    definers = {symbol: party for party in reversed(parties) for symbol in party.defines}
    judged: set[tuple[str, str, str, bool]] = set()
    for user in parties:
        for symbol in user.needs:
            definer = definers.get(symbol)
            if not definer:
                continue
            # A host program that works has one type for the symbol, so either unit's host pass speaks for the other.
            defined, used = definer.device or user.host, user.device or definer.host
            if not defined or not used or symbol not in defined.fingerprints or symbol not in used.fingerprints:
                continue
            prints = (symbol, defined.fingerprints[symbol], used.fingerprints[symbol], not user.device)
            if prints[1] != prints[2] and prints not in judged:
                judged.add(prints)
                names, details = (definer.name, user.name), (defined.details(), used.details())
                yield from _judge(symbol, names, details, target, None if user.device else is_handle)


def _judge(
    symbol: str, names: tuple[str, str], details: tuple[Details, Details], target: str, is_handle: IsHandle | None
) -> Iterator[Diagnostic]:
    comparison = Comparison(details[0][0], details[1][0])
    definition, use = details[0][1][symbol], details[1][1][symbol]
    how = f"on {target} through '{definition.name}', which {names[0]} defines and {names[1]} uses"
    crossing = Crossing(definition.name, how, definition.location or Location(names[0]), names)
    cause = Note("were the two units built with the same macros and headers?")
    for difference in comparison.differences(definition.type, use.type):
        positions = _pointers_to(comparison, (definition.type, use.type), difference)
        if not (is_handle and positions and all(is_handle(symbol, position) for position in positions)):
            yield layout_mismatch(comparison, difference, crossing, lambda _: [cause])


def _pointers_to(comparison: Comparison, functions: Pair, difference: Difference) -> list[int]:
    """The positions of a function's parameters and result that have a difference, if each points to a struct."""
    one, other = comparison.definitions(functions)
    if one.kind != "function" or len(one.members) != len(other.members):
        return []
    pairs = [(mine.type, theirs.type) for mine, theirs in zip(one.members, other.members, strict=True)]
    found = []
    for position, pair in enumerate([(one.target, other.target), *pairs], -1):
        if any(each.types == difference.types for each in comparison.differences(*pair)):
            if not _points_to_struct(comparison.sides[0], pair[0]):
                return []
            found.append(position)
    return found


def _points_to_struct(types: Types, index: int) -> bool:
    type_ = types.definition(index)
    if type_.kind != "pointer":
        return False
    return types.definition(type_.target).kind in AGGREGATES or _points_to_struct(types, type_.target)
