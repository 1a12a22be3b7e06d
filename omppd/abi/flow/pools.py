"""The floating numbers in the device's own variables whose type is the same on the host.

Where `real` is `double`, the device's code does not tell `double pool[2]` from `real all[2]`. To use the first as
`real` is a cast, and that may be done in another unit. So the link is told which is which.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator

from omppd.abi.flow.mentions import Side
from omppd.abi.flow.operations import Kind, Pool, Position
from omppd.abi.types import Types


def pools_of(host: Side, device: Side) -> list[Pool]:
    namesakes: dict[Hashable, list[int]] = defaultdict(list)
    for name, _, type_ in _variables(host):
        namesakes[name].append(type_)
    pools = []
    for name, position, type_ in _variables(device):
        for part, offset in _floating_parts(device.shapes.types, type_).items():
            if name in namesakes and all(part in _floating_parts(host.shapes.types, each) for each in namesakes[name]):
                pools.append((position, offset))
    return pools


def _variables(side: Side) -> Iterator[tuple[Hashable, Position, int]]:
    """Each with a name that the other pass gives it too, and with its type."""
    for symbol, variable in side.code.variables.items():
        yield _without_number(symbol), (symbol, 0), variable.type
    for symbol, function in side.code.functions.items():
        for position, operation in enumerate(function.operations):
            if operation.kind is Kind.LOCAL:
                yield (operation.place, _without_number(operation.target)), (symbol, position), operation.type


def _without_number(name: str) -> str:
    return re.sub(r"(?:D?\.|[_#%]|^)\d+$", "", name)


def _floating_parts(types: Types, index: int) -> dict[tuple[object, ...], int]:
    """Their offsets, with each array's index taken as 0; by the members that lead to each, and its size."""
    type_ = types.definition(index)
    if type_.kind in ("array", "vector"):
        return _floating_parts(types, type_.target)
    if type_.kind == "float":
        return {(type_.size,): 0}
    return {
        (member.name, *part): member.offset // 8 + offset
        for member in (type_.members if type_.kind == "struct" else ())
        for part, offset in _floating_parts(types, member.type).items()
    }
