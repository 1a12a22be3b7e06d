"""The host's floating number is read as an integer, which has another width on each side.

union { double number; count_t count; } slot = {from_host};
if (slot.count) …

A look at a number's bits is no cast by itself, and the integer need not go anywhere.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from omppd.abi.flow.mentions import Side
from omppd.abi.flow.pairing import Mismatch
from omppd.abi.flow.uses import Use


def other_widths(host: Side, device: Side, on_host: Sequence[Use], on_device: Sequence[Use]) -> Iterator[Mismatch]:
    """The uses are the looks, with the integer as their type and the number as what is declared."""
    mine = _by_line(host, on_host)
    for key, theirs in _by_line(device, on_device).items():
        if key in mine and mine[key].keys().isdisjoint(theirs):
            use = next(iter(theirs.values()))
            yield Mismatch(next(iter(mine[key].values())).type, use.type, use._replace(is_staged=True))


def _by_line(side: Side, looks: Sequence[Use]) -> dict[Hashable, dict[int, Use]]:
    """And by the number's size; then by the integer's."""
    found: dict[Hashable, dict[int, Use]] = defaultdict(dict)
    size = side.shapes.types.size
    for use in looks:
        found[use.place, use.trail.origin, size(use.declared)][size(use.type)] = use
    return found
