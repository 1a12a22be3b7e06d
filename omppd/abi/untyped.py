"""Where a kernel's untyped pointers are. Each compiler's output is then searched for what they are cast to."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from omppd.abi.facts import Entity
from omppd.abi.types import Types


class Untyped(NamedTuple):
    """The names of what holds such a pointer."""

    variables: set[str]  # that the kernel receives
    globals: set[str]  # of the device's own
    members: set[str]


def cast_types(
    types: Types,
    captured: Mapping[str, int],
    device_variables: Sequence[Entity],
    follow: Callable[[Untyped], dict[str, int]],
) -> dict[str, int]:
    """`follow` gives the types at which the kernel's code uses those pointers, by the place of each use."""
    variables = {name for name, type_ in captured.items() if types.is_untyped(type_)}
    globals_ = {variable.name for variable in device_variables if types.is_untyped(variable.type)}
    roots = [*captured.values(), *(variable.type for variable in device_variables)]
    casts: dict[str, int] = {}
    members: set[str] | None = None
    # A type that is found may hold untyped pointers in its turn.
    while members != (members := _untyped_members(types, [*roots, *casts.values()])):
        if variables or globals_ or members:
            casts = follow(Untyped(variables, globals_, members))
    return casts


def _untyped_members(types: Types, roots: Sequence[int]) -> set[str]:
    members = (member for index in types.reachable(roots) for member in types[index].members)
    return {member.name for member in members if member.name and types.is_untyped(member.type)}
