"""The link-time check: each device symbol's definition against its uses in other units."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from omppd.abi.comparison import Comparison
from omppd.abi.facts import Entity
from omppd.abi.report import Crossing, layout_mismatch
from omppd.abi.types import Types
from omppd.support.diagnostics import Diagnostic, Location, Note

Details = tuple[Types, Mapping[str, Entity]]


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


def check_link(parties: Sequence[Party], target: str) -> Iterator[Diagnostic]:
    definers = {symbol: party for party in reversed(parties) for symbol in party.defines}
    judged: set[tuple[str, str, str]] = set()
    for user in parties:
        for symbol in user.needs:
            definer = definers.get(symbol)
            if not definer:
                continue
            # A host program that works has one type for the symbol, so either unit's host pass speaks for the other.
            defined, used = definer.device or user.host, user.device or definer.host
            if not defined or not used or symbol not in defined.fingerprints or symbol not in used.fingerprints:
                continue
            prints = (symbol, defined.fingerprints[symbol], used.fingerprints[symbol])
            if prints[1] != prints[2] and prints not in judged:
                judged.add(prints)
                yield from _judge(symbol, (definer.name, user.name), (defined.details(), used.details()), target)


def _judge(symbol: str, names: tuple[str, str], details: tuple[Details, Details], target: str) -> Iterator[Diagnostic]:
    comparison = Comparison(details[0][0], details[1][0])
    definition, use = details[0][1][symbol], details[1][1][symbol]
    how = f"on {target} through '{definition.name}', which {names[0]} defines and {names[1]} uses"
    crossing = Crossing(definition.name, how, definition.location or Location(names[0]), names)
    cause = Note("were the two units built with the same macros and headers?")
    for difference in comparison.differences(definition.type, use.type):
        yield layout_mismatch(comparison, difference, crossing, lambda _: [cause])
