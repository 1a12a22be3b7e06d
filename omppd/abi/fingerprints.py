"""Digests of types. Equal fingerprints mean equal types; equal types may still have different ones.

Types that point to each other share one digest of their whole cycle, so the work grows with the number of types.
"""

from collections.abc import Collection, Iterator

from omppd.abi.types import Types
from omppd.support.text import digest


def fingerprints(types: Types, roots: Collection[int]) -> dict[int, str]:
    """Of these types and of all that they reach."""
    found: dict[int, str] = {}
    for cycle in _cycles(types, roots):
        numbers = _numbered(types, cycle)
        shapes = [
            (_own_shape(types, index), [numbers.get(part, found.get(part)) for part in _parts(types, index)])
            for index in numbers
        ]
        whole = digest(shapes)
        found |= {index: (digest(whole, number) if number else whole).hex() for index, number in numbers.items()}
    return found


def _parts(types: Types, index: int) -> list[int]:
    return [types[index].target, *(member.type for member in types[index].members)]


def _own_shape(types: Types, index: int) -> object:
    type_ = types[index]
    # Only a function's definition names its parameters, and it must have the fingerprint of its declarations.
    has_names = type_.kind != "function"
    members = [(member.name if has_names else "", member.offset, member.width) for member in type_.members]
    return type_.kind, type_.full_name, type_.size, type_.alignment, type_.length, members


def _numbered(types: Types, cycle: set[int]) -> dict[int, int]:
    """In an order that does not depend on where a unit's list has each type."""
    order = [max(cycle, key=lambda index: (types[index].kind, types[index].full_name))]
    numbers = {order[0]: 0}
    for index in order:
        for part in _parts(types, index):
            if part in cycle and part not in numbers:
                numbers[part] = len(order)
                order.append(part)
    return numbers


def _cycles(types: Types, roots: Collection[int]) -> Iterator[set[int]]:
    """The strongly connected components, each after those that it reaches. This is Gabow's path-based search."""
    stack: list[int] = []
    positions: dict[int, int] = {}  # in that stack
    starts: list[int] = []  # the positions at which components may begin
    done: set[int] = set()
    path = [(-1, iter(roots))]
    while path:
        index, parts = path[-1]
        part = next(parts, None)
        if part is None:
            path.pop()
            if starts and starts[-1] == positions.get(index):
                cycle = set(stack[starts[-1] :])
                del stack[starts.pop() :]
                done |= cycle
                yield cycle
        elif part not in positions:
            positions[part] = len(stack)
            starts.append(len(stack))
            stack.append(part)
            path.append((part, iter(_parts(types, part))))
        elif part not in done:
            while starts[-1] > positions[part]:
                starts.pop()
