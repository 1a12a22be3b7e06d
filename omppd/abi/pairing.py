"""Which construct of another pass stands for each of the host's."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from omppd.abi.facts import Construct, Facts
from omppd.abi.types import LAMBDA, Types
from omppd.support.diagnostics import Location
from omppd.support.patterns import lazy_pattern

_KEYS: tuple[Callable[[Construct], Hashable], ...] = (
    lambda construct: (construct.key, construct.parent),
    # One statement, under a directive that `#if` spells differently for each target.
    lambda construct: (construct.statement_key, construct.parent),
    # One function, whose parameters differ by target. The check refuses two instances of a template that pair so.
    lambda construct: construct.key,
    lambda construct: construct.statement_key,
)
# In a mangled name: a lambda's turn in its function, and the number of one that is numbered as it is first used.
_LAMBDA_TURN = lazy_pattern(r"(?<=E)(\d*)_")
_LAMBDA_USE = lazy_pattern(r"\d\$_(\d+)")
_SPELLED_LAMBDA = lazy_pattern(r"\{lambda(\(.*?\))#\d+\}")
# Behind the name of an instance whose lambdas could not be matched, so that it equals none of the host's.
UNPAIRED = "?"


def pair(host: Sequence[Construct], other: Sequence[Construct]) -> list[Construct | None]:
    """A looser key counts only where it leaves no choice."""
    partners: dict[int, int] = {}
    for key in _KEYS:
        taken = set(partners.values())
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (constructs, used) in enumerate(((host, partners), (other, taken))):
            for position, construct in enumerate(constructs):
                if position not in used:
                    groups[bool(construct.symbol), key(construct)][side].append(position)
        partners |= {mine[0]: theirs[0] for mine, theirs in groups.values() if len(mine) == len(theirs) == 1}
    return [other[partners[position]] if position in partners else None for position in range(len(host))]


def with_host_lambdas(host: Sequence[Construct], other: Sequence[Construct], turns_differ: bool) -> list[Construct]:
    """Give template instances the host's names where the lambdas that they take have other numbers in this pass.

    That is so where their turns differ, and for those that are numbered by use. Only their
    order then tells them apart, so they get no partner unless both passes have as many.
    """
    groups: dict[Hashable, tuple[list[Construct], list[Construct]]] = defaultdict(lambda: ([], []))
    for side, constructs in enumerate((host, other)):
        for construct in constructs:
            if numbers := _doubtful_numbers(construct, turns_differ):
                groups[construct.statement_key, numbers.sub("", construct.parent)][side].append(construct)
    parents = {}
    for mine, theirs in groups.values():
        for constructs in (mine, theirs):
            constructs.sort(key=lambda construct: _numbers(construct, turns_differ))
        for turn, construct in enumerate(theirs):
            parents[construct.parent] = mine[turn].parent if len(mine) == len(theirs) else construct.parent + UNPAIRED
    return [construct._replace(parent=parents.get(construct.parent, construct.parent)) for construct in other]


def with_host_signatures(host: Facts, device: Facts) -> Facts:
    """The same where a lambda's parameters, which are part of its name, differ by target. Its line then tells it."""
    if not any("Ul" in construct.parent for construct in host.constructs):
        return device
    from omppd.abi.demangling import demangled, without_parameters

    groups: dict[Hashable, tuple[list[Construct], list[Construct]]] = defaultdict(lambda: ([], []))
    signatures: tuple[list[str], list[str]] = ([], [])
    for side, facts in enumerate((host, device)):
        for construct in facts.constructs:
            if "Ul" in construct.parent and (places := _lambda_places(construct, facts.types)):
                name = demangled(construct.parent)
                signatures[side].extend(_SPELLED_LAMBDA.findall(name))
                groups[construct.key, without_parameters(_SPELLED_LAMBDA.sub("", name)), places][side].append(construct)
    if sorted(signatures[0]) == sorted(signatures[1]):
        return device
    parents = {theirs[0].parent: mine[0].parent for mine, theirs in groups.values() if len(mine) == len(theirs) == 1}
    return device._replace(
        constructs=[each._replace(parent=parents.get(each.parent, each.parent)) for each in device.constructs]
    )


def _lambda_places(construct: Construct, types: Types) -> frozenset[Location | None]:
    reached = map(types.__getitem__, types.reachable(list(construct.types.values())))
    return frozenset(type_.location for type_ in reached if type_.name == LAMBDA)


def take_same_lambdas(one: Construct, one_types: Types, other: Construct, other_types: Types) -> bool:
    """Lambdas that are numbered by use can have one name in two passes and yet be two lambdas."""
    mine, theirs = _lambda_places(one, one_types), _lambda_places(other, other_types)
    return not _LAMBDA_USE.search(one.parent) or not mine or not theirs or mine == theirs


def _doubtful_numbers(construct: Construct, turns_differ: bool) -> re.Pattern[str] | None:
    if _LAMBDA_USE.search(construct.parent):
        return _LAMBDA_USE
    return _LAMBDA_TURN if turns_differ and "Ul" in construct.parent else None


def _numbers(construct: Construct, turns_differ: bool) -> list[int]:
    pattern = _doubtful_numbers(construct, turns_differ)
    return [int(number or -1) for number in pattern.findall(construct.parent)] if pattern else []
