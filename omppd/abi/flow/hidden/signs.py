"""One call reaches a function that reads `int` on the host, and one that reads `unsigned` on the device.

Variants may move memory in words of any type, so this is only for functions that store nothing.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from omppd.abi.flow.mentions import Side
from omppd.abi.flow.operations import Kind
from omppd.abi.flow.pairing import Mismatch
from omppd.abi.flow.uses import Use
from omppd.abi.types import INTEGER

_OPPOSITE = {"signed": "unsigned", "unsigned": "signed"}
_Loads = dict[tuple[str, int], Use]  # by sign and size


def other_signs(host: Side, device: Side, on_host: Sequence[Use], on_device: Sequence[Use]) -> Iterator[Mismatch]:
    mine = _loads_by_call(host, on_host)
    for call, loads in _loads_by_call(device, on_device).items():
        for (sign, size), use in loads.items():
            opposite = (_OPPOSITE[sign], size)
            other = mine[call].get(opposite)
            if other and other.place != use.place and (sign, size) not in mine[call] and opposite not in loads:
                yield Mismatch(other.type, use.type, use)


def _loads_by_call(side: Side, uses: Sequence[Use]) -> dict[Hashable, _Loads]:
    found: dict[Hashable, _Loads] = defaultdict(dict)
    shapes, functions = side.shapes, side.code.functions
    for use in uses:
        if use.is_cast and not use.is_staged and len(use.path) > 1 and shapes.is_integer(use.type):
            call, load = (functions[symbol].operations[position] for symbol, position in use.path[-2:])
            type_ = use.used_as or use.type
            if use.used_as and shapes.kind(type_) == INTEGER:
                type_ = call.part
            stores = any(each.kind is Kind.STORE for each in functions[use.path[-1][0]].operations)
            if load.kind is Kind.LOAD and not stores and shapes.kind(type_) in _OPPOSITE:
                loads = found[call.place, use.trail.origin]
                loads[shapes.kind(type_), shapes.types.size(type_)] = use._replace(type=type_)
    return found
